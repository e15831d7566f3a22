"""The stored suggestions for the photos that nobody has reviewed. They are never labels."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from pf_lightning.classifiers import Scores
from pf_lightning.files.terminal import track
from pf_lightning.personalizer.suggestions import Suggestion, Suggestions
from pf_lightning.study.meals import Meals, StudyMeal
from pf_lightning.study.predictor import Predictor

_ALTERNATIVES = 5
_UNSAVED_AT_MOST = 500
_SHIFT_VARIANCE = 1.0


@dataclass(frozen=True)
class Guess:
    """`made` is the study's clock at the time, and `sure` the probability that `suggestions.meal` is wholly right."""

    made: int
    sure: float
    suggestions: Suggestions


def sureness(scores: Scores) -> float:
    """A wrong food mostly stands in for one that was missed, so the two kinds of mistake are not added up.

    With one food a photo this is the best probability. A classifier that is not calibrated gives its best score.
    """
    values = np.sort(scores.values.double().numpy())[::-1]
    if not len(values) or scores.unknown is None:
        return float(values[0]) if len(values) else 0.0
    size = scores.size or 1
    return float(min(values[:size].prod(), (1 - values[size:]).prod() * (1 - scores.unknown)))


def expected_errors(sure: np.ndarray, verdicts: np.ndarray) -> float:
    """Among photos of this sureness, given how sure the guesses on reviewed photos were and whether they were right."""
    odds, seen = (logit(values.clip(1e-4, 1 - 1e-4)) for values in (sure, verdicts[:, 0]))
    shift = brentq(lambda by: (verdicts[:, 1] - expit(seen + by)).sum() - by / _SHIFT_VARIANCE, -30, 30)
    return float(expit(-odds - shift).sum())


class Guesses:
    """New ones are saved many at a time, as each write waits for the disk and a lost one is only made again."""

    def __init__(self, meals: Meals, predictor: Predictor) -> None:
        self._meals, self._database, self._predictor = meals, meals.database, predictor
        self._held: dict[int, Guess] = {}
        self._unsaved: set[int] = set()
        self._epoch = (-1, -1)

    def held(self) -> dict[int, Guess]:
        """By meal."""
        with self._database.transaction():
            if self._epoch != (epoch := self._database.epoch):
                rows = self._database.rows("SELECT meal, made, sure, content FROM guesses")
                self._held = {number: Guess(made, sure, _read(content)) for number, made, sure, content in rows}
                self._unsaved, self._epoch = set(), epoch
            return self._held

    def is_fresh(self, meal: StudyMeal, taught: int) -> bool:
        return meal.id in self._held and self._held[meal.id].made >= max(taught, meal.revision)

    def make(self, meal: StudyMeal) -> Guess:
        """For a meal that teaches nothing."""
        with self._database.lock:
            with self._database.transaction():
                held, now = self.held(), self._database.clock.now
                features = self._meals.features("id = ?", meal.id).get(meal.id)
            scores = Scores.nothing(1.0)
            if features is not None:
                scores = self._predictor.scores(meal.person, features, meal.eaten_at)
            suggestions = Suggestions.of(scores, (scores.size or 1) + _ALTERNATIVES, lambda label: None)
            guess = held[meal.id] = Guess(now, sureness(scores), suggestions)
            self._unsaved.add(meal.id)
            if len(self._unsaved) >= _UNSAVED_AT_MOST:
                self.save()
            return guess

    def bring_up_to_date(self, meals: Iterable[StudyMeal], only_missing: bool = False) -> None:
        held, taught = self.held(), self._database.clock.taught
        due = [meal for meal in meals if not (meal.id in held if only_missing else self.is_fresh(meal, taught))]
        for meal in track(sorted(due, key=lambda meal: meal.person), "suggesting foods", len(due)):
            self.make(meal)
        self.save()

    def save(self) -> None:
        if self._unsaved:
            with self._database.transaction(write=True):
                held = self.held()  # Those from before a withdrawal are dropped.
                for number in self._unsaved:
                    guess, foods = held[number], held[number].suggestions
                    content = json.dumps([[(one.label, one.score) for one in foods], foods.unknown, foods.meal])
                    self._database.run(
                        "REPLACE INTO guesses VALUES (?, ?, ?, ?)", number, guess.made, guess.sure, content
                    )
                self._unsaved = set()


def _read(content: str) -> Suggestions:
    foods, unknown, meal = json.loads(content)
    each = (Suggestion(label, None if unknown is None else score, score) for label, score in foods)
    return Suggestions(tuple(each), unknown, tuple(meal))
