"""All the evidence on one photo, as tables with a row for each candidate."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F

from pf_lightning.classifiers.base import Query
from pf_lightning.classifiers.personal.background import Background
from pf_lightning.classifiers.personal.habits import habit_evidence, novelty_evidence
from pf_lightning.classifiers.personal.lexicon import Lexicon
from pf_lightning.classifiers.personal.meals import Plates
from pf_lightning.classifiers.personal.names import Offers, weigh_names
from pf_lightning.classifiers.personal.photos import photo_evidence
from pf_lightning.classifiers.personal.support import Columns, Support
from pf_lightning.core.memory import Memory

# The logged foods' best values here tell how likely the photo is to be none of them.
_SUMMARISED = (
    "photos.nearest",
    "photos.usual_tightness",
    "kernel.fit",
    "kernel.standing",
    "kernel.explained",
    "whitened.cosine",
    "time.known",
)
_SUMMARISED_WITH_NAMES = ("profile.nearest", "profile.fit", "profile.best_overlap", "profile.peak")


@dataclass(frozen=True)
class Table:
    rows: int
    columns: Columns

    def matrix(self, names: Sequence[str]) -> np.ndarray:
        matrix = np.empty((len(names), self.rows), dtype=np.float32)
        for position, name in enumerate(names if self.rows else ()):
            matrix[position] = self.columns[name]
        return matrix.T


@dataclass(frozen=True)
class Evidence:
    """Tables for the `logged` foods, the `offered` ones (only with names) and the `unknown` food, in that order."""

    tables: dict[str, Table]
    offers: Offers | None


class Comparison:
    """A photo beside a memory. This is the costly part, and it depends on neither the labels' text nor times.

    With `whole_photos`, the evidence on a photo's only food comes from whole photos, and not from the food in them.
    """

    def __init__(self, query: Query, memory: Memory, background: Background | None, whole_photos: bool = False) -> None:
        self.query, self.memory, self.background = query, memory, background
        if whole_photos or query.regions is None:
            self.support, for_names = Support.of(query.feature, memory), query.pretrained_feature
            contrasts = torch.zeros(2, len(for_names))
        else:
            self.support = Support.of(query.look, memory.looks(query.feature, query.look))
            for_names = F.normalize(query.feature + query.look, dim=0)  # The dish and the table help to name a food.
            windows = query.regions[min(1, len(query.regions) - 1) :]
            contrasts = torch.stack([query.feature, windows.mean(0)]) - query.look
        self.reading = background.read(self.support, for_names, contrasts) if background else None
        self.columns = photo_evidence(self.support) | (self.reading.columns if self.reading else {})
        self.novelty = novelty_evidence(memory)

    def evidence(self, eaten_at: datetime | None, labels: Sequence[str], lexicon: Lexicon | None) -> Evidence:
        """On which food is the photo's only one. `labels` are those of the memory's foods."""
        logged = self.columns | habit_evidence(self.memory, self.support.foods, eaten_at)
        summarised = _SUMMARISED + (_SUMMARISED_WITH_NAMES if self.reading else ())
        unknown = self.novelty | {name: float(np.max(logged.get(name, 0.0))) for name in summarised}
        logged |= {name: self.novelty[name] for name in ("counts.history", "counts.little_history")}
        size = len(self.support.foods)
        if lexicon is None or self.reading is None:
            return Evidence({"logged": Table(size, logged), "unknown": Table(1, unknown)}, None)
        named, offers, shared = weigh_names(lexicon, self.support, self.reading, labels)
        tables = {
            "logged": Table(size, logged | named | {name: shared[name] for name in ("names.trust", "names.clarity")}),
            "offered": Table(offers.size, offers.columns | unknown | shared),
            "unknown": Table(1, unknown | shared),
        }
        return Evidence(tables, offers)

    def meal_evidence(self, alone: np.ndarray, labels: Sequence[str], lexicon: Lexicon | None) -> Evidence:
        """On each logged food being `present`, and on any `new` one. `alone` is their chances as the only food."""
        names = lexicon.vectors_of([labels[food] for food in self.support.foods]) if lexicon else None
        present = self._plates.evidence(alone, names, self.background)
        new = self._plates.overall | {name: self.novelty[name] for name in ("counts.eaten_once", "counts.new_lately")}
        new |= {"meal.best_fit": np.max(present["meal.fit"]), "meal.log_alone": np.log(max(1 - alone.sum(), 1e-3))}
        return Evidence({"present": Table(len(alone), present), "new": Table(1, new)}, None)

    @cached_property
    def _plates(self) -> Plates:
        return Plates(self.query, self.memory, self.support)
