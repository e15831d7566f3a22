"""The study's method, and a learner for each person who is asked about."""

from collections.abc import Callable, Hashable
from datetime import datetime
from typing import Any

import torch
from cachetools import LRUCache
from torch import Tensor

from pf_lightning.classifiers import Query, Scores
from pf_lightning.classifiers.base import reads_community
from pf_lightning.core.errors import InputError
from pf_lightning.core.tally import Tally
from pf_lightning.learning.learner import Learner
from pf_lightning.learning.method import PreparedMethod
from pf_lightning.personalizer.recipe import Configs, Options, make_recipe, without_community
from pf_lightning.personalizer.sharing import loaded_encoder
from pf_lightning.personalizer.state import State
from pf_lightning.study.meals import Meals, StudyMeal
from pf_lightning.study.tally import by_person

_PEOPLE_KEPT = 32
_TEACHING = "person = ? AND origin != 'bulk' AND foods != '[]'"


def load_method(
    config: Configs | None, options: Options, stored: State | None = None, source: str = ""
) -> tuple[PreparedMethod, State]:
    """The method that these choose, and how a study stores it."""
    if options.get("community") is not None:
        raise InputError("a study takes no `community`: its people help each other")
    recipe = make_recipe(without_community(config), options, stored, source)
    loaded = loaded_encoder(recipe)
    encoder = loaded.stored or (stored.encoder if stored and stored.space == loaded.embedder.space else None)
    return loaded.prepared(recipe), recipe.blank_state(loaded.embedder, encoder)


class Predictor:
    """It follows the file, whichever process changes it.

    Attributes:
        choice: What the caller gave in place of the stored method's settings.
        loaded: `prepared`, if that has been needed.
    """

    def __init__(self, meals: Meals, config: Configs | None, options: Options) -> None:
        self._meals, self._database, self.choice = meals, meals.database, (config, options)
        self._made: LRUCache[Hashable, tuple[object, Any]] = LRUCache(2 * _PEOPLE_KEPT)
        self.loaded: PreparedMethod | None = None
        self._stored, self._epoch = self._database.method(), self._database.epoch

    @property
    def stored(self) -> State:
        with self._database.transaction():
            if self._epoch != (epoch := self._database.epoch):
                self._made.clear()
                self._stored, self.loaded, self._epoch = self._database.method(), None, epoch
            return self._stored

    @property
    def in_force(self) -> tuple[Configs | None, Options]:
        """`choice` with the food list that the file has now, whatever has become of the caller's."""
        (config, options), stored = self.choice, self.stored
        return config, options | Options(
            vocabulary=stored.food_list, aliases=stored.aliases, closed_list=stored.closed_list
        )

    @property
    def prepared(self) -> PreparedMethod:
        """The encoder is loaded only once it is needed."""
        with self._database.lock:
            stored, source = self.stored, str(self._database.path)
            if self.loaded is None:
                prepared = load_method(*self.in_force, stored, source)[0]
                prepared.embedder.require_space(stored.space, source, stored.encoder_name)
                self.loaded = prepared
            return self.loaded

    def scores(self, name: str, features: Tensor, eaten_at: datetime | None, without: int | None = None) -> Scores:
        """By the person's meals, but for the one with the id `without`, and by everyone else's."""
        with self._database.lock:
            helped = any(map(reads_community, self.prepared.classifiers.values()))
            with self._database.transaction():
                learner = self._learner(name) if without is None else self._learn(name, without)
                others = self._others(name) if helped else None
            (scores,) = learner.answer(Query.of(features, eaten_at, others)).values()
            return scores

    def lessons(self, name: str) -> list[tuple[StudyMeal, Tensor]]:
        """The person's meals that teach, in the order of eating."""
        features, meals = self._meals.features(_TEACHING, name), self._meals.where(_TEACHING, name)
        return [(meal, features[meal.id]) for meal in sorted(meals, key=lambda meal: meal.place) if meal.id in features]

    def _learner(self, name: str) -> Learner:
        version = self._database.rows(f"SELECT max(revision), count(*) FROM meals WHERE {_TEACHING}", name)
        return self._kept(("learner", name), version, lambda: self._learn(name))

    def _others(self, name: str) -> Tally | None:
        def all_but_their_own() -> Tally | None:
            statement = f"SELECT person, point, foods FROM meals JOIN features ON meal = id WHERE {_TEACHING}"
            everyone, own = self._meals.tally.current(), by_person(self._database.rows(statement, name))
            return everyone.minus(own) if everyone and own else everyone

        return self._kept(("others", name), self._meals.tally.version_without(name), all_but_their_own)

    def _kept[T](self, key: Hashable, version: object, make: Callable[[], T]) -> T:
        if key not in self._made or self._made[key][0] != version:
            self._made[key] = (version, make())
        return self._made[key][1]

    # Tensors made under a caller's inference mode could not grow once it has ended.
    @torch.inference_mode(False)
    def _learn(self, name: str, without: int | None = None) -> Learner:
        learner = self.prepared.learner()
        for meal, features in self.lessons(name):
            if meal.id != without:
                learner.tell(learner.show(meal.photo, features, meal.eaten_at), meal.foods)
        return learner
