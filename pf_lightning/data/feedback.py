"""Labels that come late, never, or wrong."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace

from pf_lightning.core.errors import InputError
from pf_lightning.data.records import Diary, Record


@dataclass(frozen=True)
class Feedback:
    """How a learner is given a diary's labels. `DataOptions` documents the fields."""

    label_delay: int = 0
    label_share: float = 1.0
    label_noise: float = 0.0

    def __post_init__(self) -> None:
        if self.label_delay < 0:
            raise InputError(f"`data.label_delay` cannot be negative, and is {self.label_delay}")
        for name in ("label_share", "label_noise"):
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(f"`data.{name}` must be from 0 to 1, not {getattr(self, name)}")

    @property
    def settings(self) -> dict[str, float]:
        """Under the names that they have as options."""
        return {f"data.{name}": value for name, value in asdict(self).items()}

    def __str__(self) -> str:
        """A sentence, or nothing under the paper's protocol."""
        changes = {
            f"came {self.label_delay} photo{'s' * (self.label_delay > 1)} late": self.label_delay,
            f"were withheld with a chance of {100 * (1 - self.label_share):.4g}%": self.label_share < 1,
            f"were wrong with a chance of {100 * self.label_noise:.4g}%": self.label_noise,
        }
        said = ", and ".join(text for text, applies in changes.items() if applies)
        return said and f"Labels {said}. Scores are against the true ones."

    def given(
        self, pattern: Sequence[Record], seed: object, same_food: Callable[[str], str]
    ) -> Iterator[tuple[str, ...]]:
        """The foods that each record is said to have: none if its label is withheld.

        A wrong food comes from an earlier label that was not withheld, so it gives away nothing hidden or later.
        Each record draws the same numbers at any setting, so a harsher one only adds to the labels that are affected.
        """
        earlier: dict[str, str] = {}
        for record in pattern:
            draw = random.Random(repr((seed, record.person, record.step))).random
            foods = list(record.foods) if draw() < self.label_share else []
            own = {same_food(food): food for food in foods}
            if foods and draw() < self.label_noise and (others := [earlier[key] for key in earlier if key not in own]):
                foods[int(draw() * len(foods))] = others[int(draw() * len(others))]
            earlier |= own
            yield tuple(foods)

    def as_logged(self, diary: Diary, same_food: Callable[[str], str]) -> Diary:
        """A community's diary with the labels that its people would have given. No seed changes it."""
        patterns = {
            person: tuple(
                replace(record, foods=foods)
                for record, foods in zip(pattern, self.given(pattern, "community", same_food), strict=True)
            )
            for person, pattern in diary.patterns.items()
        }
        return replace(diary, patterns=patterns)
