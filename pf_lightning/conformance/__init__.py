"""Checks that tell the author of a plug-in what it gets wrong. They run on the CPU, with no data and no download."""

from pf_lightning.conformance.classifiers import check_classifier
from pf_lightning.conformance.encoders import check_encoder
from pf_lightning.conformance.findings import ConformanceError
from pf_lightning.conformance.samplers import check_sampler
from pf_lightning.conformance.ssl import check_ssl_method

__all__ = ["ConformanceError", "check_classifier", "check_encoder", "check_sampler", "check_ssl_method"]
