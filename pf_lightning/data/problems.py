"""Collecting everything that is wrong with a diary, to report it at once."""

from dataclasses import dataclass, field
from pathlib import Path

from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import printable


@dataclass
class Problems:
    found: list[tuple[Path, int, str]] = field(default_factory=list)

    def add(self, file: Path, row: int, cause: str) -> None:
        """Note a problem. Row 0 stands for the whole file."""
        self.found.append((file, row, cause))

    def lines(self) -> tuple[str, ...]:
        in_order = sorted(self.found, key=lambda problem: problem[:2])
        return tuple(printable(f"{file}{f', row {row}' if row else ''}: {cause}") for file, row, cause in in_order)

    def raise_any(self) -> None:
        if self.found:
            raise InputError("\n".join(self.lines()))
