"""Self-supervised updates of the encoder."""

from pf_lightning.ssl.barlow_twins import BarlowTwins
from pf_lightning.ssl.base import SSLMethod, mlp_head
from pf_lightning.ssl.sampling import Consecutive, DualInstance, History, RandomDualInstance, RandomSampling, Sampler
from pf_lightning.ssl.simsiam import SimSiam
from pf_lightning.ssl.views import Views

__all__ = [
    "BarlowTwins",
    "Consecutive",
    "DualInstance",
    "History",
    "RandomDualInstance",
    "RandomSampling",
    "SSLMethod",
    "Sampler",
    "SimSiam",
    "Views",
    "mlp_head",
]
