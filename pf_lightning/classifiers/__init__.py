"""Memory and feature to scores."""

from pf_lightning.classifiers.base import Classifier, Query, Scores
from pf_lightning.classifiers.context import Context, KnownFoods, Stream
from pf_lightning.classifiers.neighbours import MostFrequent, NearestClassMean, NearestNeighbour
