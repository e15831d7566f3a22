"""A column, as its heading and a sample of its cells."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from pf_lightning.core.labels import food_key
from pf_lightning.data.times import plain_time

ID = "(id|uuid|name|code|key|no|nr|num|number|initials)"
IDENTIFIER = re.compile(rf"\b{ID}$|(record|study|case|device|account|first|last|nick|sur){ID}$")
WHOLE = re.compile(r"\d{1,20}(\.0)?")
_SAMPLE = 50  # cells, from which a column's kind is judged


@dataclass(frozen=True)
class Column:
    name: str
    cells: list[str]

    @property
    def heading(self) -> str:
        """Its name as lower-case words with spaces between."""
        words = food_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name).replace("#", " no "))
        return " ".join(re.sub(r"[!-/:-@[-`{-~]", " ", words).split())

    def named(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(self.heading))

    def sample(self) -> list[str]:
        filled = [cell for cell in self.cells if cell]
        return [plain_time(cell[:200]) for cell in filled[:: 1 + len(filled) // _SAMPLE]]

    def holds(self, test: Callable[[str], object]) -> bool:
        """Whether most of the filled cells pass the test."""
        sample = self.sample()
        return 2 * sum(bool(test(cell)) for cell in sample) > len(sample)
