"""One person's predicting and learning. Every driver, from `fit` to an application, goes through it."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import Any

import torch
from torch import Tensor

from pf_lightning.classifiers import Classifier, Query, Scores
from pf_lightning.core.labels import food_key
from pf_lightning.core.meal import Photo, PhotoFile
from pf_lightning.core.memory import Memory
from pf_lightning.core.tally import Tally
from pf_lightning.learning.contenders import with_contenders_renewed
from pf_lightning.ssl.update import Adapter, Backward, Stepper, refuse_collapse, spread

_RECORDS_WATCHED = 32


@dataclass(frozen=True)
class Shown:
    """A photo that a learner has been shown, and its position among them, from 0."""

    position: int
    query: Query


class Learner:
    """Is shown a photo, answers, and is told that photo's foods: then, later or never.

    Args:
        classifiers: Prepared ones, by name. It learns on copies.
        adapter: Trains the encoder; None keeps it frozen.
        same_food: Gives equal keys to labels that are one food. The first of them to be told names it.
        community: What other people have taught.

    Attributes:
        memory: A row for each food that it has been told, in the order of telling.
        shown: How many photos it has been shown.
        told: For how many of them it has been told the foods.
        diagnostics: The step, loss, embedding spread and weight drift of each update.
    """

    def __init__(
        self,
        classifiers: Mapping[str, Classifier],
        adapter: Adapter | None = None,
        same_food: Callable[[str], str] = food_key,
        community: Tally | None = None,
    ) -> None:
        self.classifiers = copy.deepcopy(dict(classifiers))
        self.adapter = adapter
        self.memory = Memory()
        self.memory.pretrained = None if adapter is None else Memory()
        self.shown = self.told = 0
        self.diagnostics: list[dict[str, float]] = []
        self.same_food, self._community = same_food, community
        self._labels: dict[str, str] = {}
        self._positions: list[int] = []
        self._loss: float | None = None

    def show(self, photo: Photo, features: Tensor, eaten_at: datetime | None = None) -> Shown:
        """Take the next photo, with what the pretrained encoder makes of it. An adapter needs its file too."""
        self.shown += 1
        if self.adapter is not None:
            assert isinstance(photo, PhotoFile)
            self.adapter.see(photo)
        return self.recall(self.shown - 1, features, eaten_at)

    def recall(self, position: int, features: Tensor, eaten_at: datetime | None = None) -> Shown:
        """A photo that it has been shown, as its encoder sees it now. Use this for foods that are told late."""
        query = Query.of(features, eaten_at, self._community)
        if self.adapter is not None:
            current = query.feature if self.adapter.as_pretrained else self.adapter.embed([position])[0]
            query = replace(query, feature=current, regions=None)
        return Shown(position, query)

    @torch.no_grad()
    def answer(self, query: Query) -> dict[str, Scores]:
        """Each classifier's scores. Nothing changes."""
        memory, adapter = self.memory, self.adapter
        if adapter is not None and adapter.schedule.refresh_lazily and not adapter.refresh_due:
            memory = with_contenders_renewed(memory, query.feature, adapter)
        answers = {name: classifier.predict(query, memory) for name, classifier in self.classifiers.items()}
        for name, scores in answers.items():
            same_food = self.same_food if scores.same_food is food_key else scores.same_food
            answers[name] = replace(scores, size=scores.size or round(self.memory.mean_size), same_food=same_food)
        return answers

    def tell(self, shown: Shown, foods: Sequence[str]) -> None:
        self.adapt(shown, foods)
        self.remember(shown, foods)

    def adapt(
        self, shown: Shown, foods: Sequence[str], optimizer: Stepper | None = None, backward: Backward = Tensor.backward
    ) -> float | None:
        """The first half of `tell`: the encoder's update, if one is due. Returns its loss."""
        if self.adapter is not None and foods:
            self.adapter.tell(shown.position, self._spelt(foods))
            self._loss = self.adapter.update(optimizer, backward)
        return self._loss

    @torch.no_grad()
    def remember(self, shown: Shown, foods: Sequence[str]) -> None:
        """The second half of `tell`: the memory takes the foods and follows the encoder; the classifiers learn."""
        query, memory, foods = shown.query, self.memory, self._spelt(foods)
        for number, food in enumerate(foods, 1):
            memory.add(query.feature, food, query.eaten_at, number > 1, query.regions)
            self._positions.append(shown.position)
            if memory.pretrained is not None:
                memory.pretrained.add(query.pretrained_feature, food, query.eaten_at, same_photo=number > 1)
            if number == len(foods):
                self._follow_update()
            for classifier in self.classifiers.values():
                classifier.learn(memory)
        self.told += 1

    def _spelt(self, foods: Sequence[str]) -> list[str]:
        """Each food once, under the label that it first had."""
        return list(dict.fromkeys(self._labels.setdefault(self.same_food(food), food) for food in foods))

    def _follow_update(self) -> None:
        loss, self._loss = self._loss, None
        if loss is None or self.adapter is None or self.memory.pretrained is None:
            return
        if self.adapter.refresh_due:
            self.memory.replace_features(self.adapter.embed(self.adapter.positions)[self.memory.photos])
        latest = self.memory.features[-_RECORDS_WATCHED:]
        refuse_collapse(latest, self.memory.pretrained.features[-_RECORDS_WATCHED:], self.shown)
        self.diagnostics.append(
            {"step": self.shown, "loss": loss, "spread": spread(latest), "drift": self.adapter.drift()}
        )

    def state_dict(self) -> dict[str, Any]:
        """All but the adapter's weights and optimiser, which are a Module's and an Optimizer's to save."""
        return {
            "memory": self.memory.state_dict(),
            "positions": self._positions,
            "told": self.told,
            "diagnostics": self.diagnostics,
            "classifiers": {name: classifier.state_dict() for name, classifier in self.classifiers.items()},
        }

    def restore(self, state: dict[str, Any], photos: Sequence[PhotoFile], features: Tensor | Sequence[Tensor]) -> None:
        """Take up a `state_dict`, given the photos that had been shown and their pretrained features."""
        positions, labels = state["positions"], state["memory"]["labels"]
        queries = [Query.of(features[position]) for position in positions]
        self.memory = Memory.from_state_dict(state["memory"], () if self.adapter else [one.regions for one in queries])
        self._spelt(labels)
        self._positions = positions
        self.shown, self.told, self.diagnostics = len(photos), state["told"], state["diagnostics"]
        for name, classifier in self.classifiers.items():
            classifier.load_state_dict(state["classifiers"][name])
        if self.adapter is not None:
            wholes = [query.feature for query in queries]
            self.memory.pretrained = Memory.of(wholes, labels, self.memory.times, self.memory.photos)
            for photo in photos:
                self.adapter.see(photo)
            for position, rows in groupby(zip(positions, labels, strict=True), itemgetter(0)):
                self.adapter.tell(position, [label for _, label in rows])
