"""What `Personalizer.predict` returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import overload

from pf_lightning.classifiers import Scores
from pf_lightning.data.vocabulary import Food


@dataclass(frozen=True)
class Suggestion:
    """One candidate food.

    Attributes:
        probability: None under a classifier that is not calibrated.
        score: The classifier's own value, which orders the suggestions.
        code: The food's in the caller's food list, if it has one there.
        name: Its main name there, if it is listed.
    """

    label: str
    probability: float | None
    score: float
    name: str | None = None
    code: str | None = None


@dataclass(frozen=True)
class Suggestions(Sequence[Suggestion]):
    """Foods, likeliest first. There are none while the classifier knows no food.

    Attributes:
        unknown: The probability of a food that the classifier does not know; None if it is not calibrated.
        meal: The set of foods that is predicted to be in the photo, the likeliest first.
    """

    foods: tuple[Suggestion, ...]
    unknown: float | None
    meal: tuple[str, ...] = ()

    @classmethod
    def of(cls, scores: Scores, top_k: int | None, listed: Callable[[str], Food | None]) -> Suggestions:
        values, positions = (part[:top_k].tolist() for part in scores.values.sort(descending=True, stable=True))
        labels = [scores.labels[position] for position in positions]
        foods = tuple(
            Suggestion(label, None if scores.unknown is None else value, value, *listed(label) or ())
            for value, label in zip(values, labels, strict=True)
        )
        return cls(foods, scores.unknown, scores.meal)

    def __len__(self) -> int:
        return len(self.foods)

    @overload
    def __getitem__(self, index: int) -> Suggestion: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Suggestion]: ...
    def __getitem__(self, index: int | slice) -> Suggestion | Sequence[Suggestion]:
        return self.foods[index]
