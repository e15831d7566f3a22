"""Collecting what is wrong with a plug-in into one error."""

import inspect
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pf_lightning.core.errors import InputError, first_line


class ConformanceError(InputError):
    """A plug-in breaks its base class's contract.

    Attributes:
        problems: One sentence for each thing that is wrong.
    """

    problems: list[str]


class Findings:
    """The problems found so far in `part`, which must be an instance of `base`."""

    def __init__(self, part: object, base: type) -> None:
        if not isinstance(part, base):
            raise InputError(f"give an instance of a subclass of {base.__name__}, not {part!r}")
        self.problems: list[str] = []
        self._name = type(part).__name__
        self._files = {
            member.__code__.co_filename for member in vars(type(part)).values() if inspect.isfunction(member)
        }
        self._crashes: dict[str, Exception] = {}

    def require(self, holds: object, problem: str) -> bool:
        if not holds and problem not in self.problems:
            self.problems.append(problem)
        return bool(holds)

    @contextmanager
    def trying(self, situation: str) -> Iterator[None]:
        """Record an exception as a problem, once, so that the other checks still run."""
        try:
            yield
        except Exception as error:
            own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in self._files]
            place = f" in {own[-1].name} ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
            crash = f"{type(error).__name__}{place}: {first_line(error)}"
            if crash not in self._crashes:
                self._crashes[crash] = error
                self.problems.append(f"it fails {situation}, with {crash}")

    def conclude(self) -> None:
        if self.problems:
            error = ConformanceError("\n- ".join([f"{self._name} does not conform:", *self.problems]))
            error.problems = self.problems
            raise error from next(iter(self._crashes.values()), None)
