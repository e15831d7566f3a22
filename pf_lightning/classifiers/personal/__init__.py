"""The personal classifier: photos, habits and names, weighed by a few hundred general weights."""

from pf_lightning.classifiers.personal.classifier import Personal

__all__ = ["Personal"]
