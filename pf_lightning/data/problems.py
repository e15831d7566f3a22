"""Collecting everything that is wrong with a table, to report it at once."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import printable

SHOWN_OF_A_KIND = 5
_LONGEST_CAUSE = 800  # characters
# What tells two problems of one kind apart: a leading path, quoted values and numbers.
_PARTICULARS = re.compile(r"""^(?:/|\w:\\).*: |['"].*['"]|\(.*\)|\d+""", re.DOTALL)


@dataclass
class Problems:
    """Unless `complete`, the error gives only the first few of each kind. `more` says how to see the others."""

    complete: bool = False
    more: str = ""
    found: list[tuple[Path, int, str]] = field(default_factory=list)

    def add(self, file: Path, row: int, cause: str) -> None:
        """Note a problem. Row 0 stands for the whole file."""
        if len(cause) > _LONGEST_CAUSE:
            cause = f"{cause[: _LONGEST_CAUSE // 2]} ... {cause[-_LONGEST_CAUSE // 2 :]}"
        self.found.append((file, row, cause))

    def lines(self) -> tuple[str, ...]:
        return tuple(_line(*problem) for problem in self._in_order())

    def shown(self) -> tuple[str, ...]:
        return self.lines() if self.complete else tuple(self._first_few())

    def raise_any(self) -> None:
        if self.found:
            raise InputError("\n".join(self.shown()))

    def _in_order(self) -> list[tuple[Path, int, str]]:
        return sorted(self.found, key=lambda problem: (str(problem[0]), problem[1]))

    def _first_few(self) -> Iterator[str]:
        problems = self._in_order()
        kinds = [_PARTICULARS.sub("", cause) for *_, cause in problems]
        totals, passed = Counter(kinds), Counter[str]()
        for problem, kind in zip(problems, kinds, strict=True):
            passed[kind] += 1
            if passed[kind] <= SHOWN_OF_A_KIND:
                yield _line(*problem)
            if passed[kind] == SHOWN_OF_A_KIND < totals[kind]:
                yield f"  and {totals[kind] - SHOWN_OF_A_KIND} more like it"
        if max(totals.values(), default=0) > SHOWN_OF_A_KIND:
            yield f"{len(problems)} problems in all. {self.more}".strip()


def diary_problems(complete: bool) -> Problems:
    return Problems(complete, "`data.all_problems` true lists every one")


def _line(file: Path, row: int, cause: str) -> str:
    return printable(f"{file}{f', row {row}' if row else ''}: {cause}")
