"""Self-supervised updates of the encoder."""

from pf_lightning.ssl.barlow_twins import BarlowTwins
from pf_lightning.ssl.base import SSLMethod, mlp_head
from pf_lightning.ssl.byol import BYOL
from pf_lightning.ssl.invariance import Invariance
from pf_lightning.ssl.sampling import Consecutive, DualInstance, History, RandomDualInstance, RandomSampling, Sampler
from pf_lightning.ssl.simclr import SimCLR
from pf_lightning.ssl.simsiam import SimSiam
from pf_lightning.ssl.supcon import SupCon
from pf_lightning.ssl.vicreg import VICReg
from pf_lightning.ssl.views import Views

__all__ = [
    "BYOL",
    "BarlowTwins",
    "Consecutive",
    "DualInstance",
    "History",
    "Invariance",
    "RandomDualInstance",
    "RandomSampling",
    "SSLMethod",
    "Sampler",
    "SimCLR",
    "SimSiam",
    "SupCon",
    "VICReg",
    "Views",
    "mlp_head",
]
