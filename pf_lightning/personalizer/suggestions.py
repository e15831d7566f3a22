"""What `Personalizer.predict` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import overload

from pf_lightning.classifiers import Scores


@dataclass(frozen=True)
class Suggestion:
    """One candidate food.

    Attributes:
        probability: None under a classifier that is not calibrated.
        score: The classifier's own value, which orders the suggestions.
    """

    label: str
    probability: float | None
    score: float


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
    def of(cls, scores: Scores, top_k: int | None) -> "Suggestions":
        values, positions = (part[:top_k].tolist() for part in scores.values.sort(descending=True, stable=True))
        foods = tuple(
            Suggestion(scores.labels[position], None if scores.unknown is None else value, value)
            for value, position in zip(values, positions, strict=True)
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
