"""Memory and feature to scores."""

from pf_lightning.classifiers.base import Classifier, Query, Scores
from pf_lightning.classifiers.blend import BlendedPersonal
from pf_lightning.classifiers.cnn import FixedCNN
from pf_lightning.classifiers.context import Context, KnownFoods
from pf_lightning.classifiers.neighbours import MostFrequent, NearestClassMean, NearestNeighbour
from pf_lightning.classifiers.personal import Personal
from pf_lightning.classifiers.spc import SPC, SPCPlusPlus
from pf_lightning.classifiers.svmil import SVMIL
from pf_lightning.classifiers.window import SlidingWindow

__all__ = [
    "SPC",
    "SVMIL",
    "BlendedPersonal",
    "Classifier",
    "Context",
    "FixedCNN",
    "KnownFoods",
    "MostFrequent",
    "NearestClassMean",
    "NearestNeighbour",
    "Personal",
    "Query",
    "SPCPlusPlus",
    "Scores",
    "SlidingWindow",
]
