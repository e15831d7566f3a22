"""Running a sweep's fits, one after another or side by side."""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from jsonargparse import Namespace

from pf_lightning.experiments.person import Task
from pf_lightning.experiments.results import MARKER, Run
from pf_lightning.experiments.run import Fit, run_fit, started_fit
from pf_lightning.experiments.workers import Result, Workers
from pf_lightning.files.folders import claim

_MOST_FITS_AT_ONCE = 16  # This process holds an encoder for each.


@dataclass(eq=False)
class _Running[T]:
    item: T
    fit: Fit
    futures: dict[Future[Result], Task]
    held: ExitStack
    error: Exception | None = None

    def take_finished(self, workers: Workers) -> None:
        """After an error its other people still finish, so that none writes in a folder that was let go."""
        for future in [future for future in self.futures if future.done()]:
            try:
                self.fit.take(workers.result(future, self.futures.pop(future)))
            except Exception as error:
                self.error = self.error or error

    def conclude(self) -> Run:
        with self.held:
            if self.error:
                raise self.error
            return self.fit.conclude()


def run_fits[T](
    waiting: deque[T], config_of: Callable[[T], Namespace], workers: Workers | None
) -> Generator[tuple[T, Run | Exception]]:
    """Yield each item with its fit, or with what stopped that. The caller may add to `waiting` meanwhile.

    The next fit starts whenever a worker would otherwise have nobody to run.
    """
    running: list[_Running[T]] = []
    try:
        while waiting or running:
            futures = [future for one in running for future in one.futures]
            if workers is None:
                item = waiting.popleft()
                yield item, _tried(run_fit, config_of(item))
            elif over := next((one for one in running if not one.futures), None):
                running.remove(over)
                yield over.item, _tried(over.conclude)
            elif waiting and len(futures) <= workers.places and len(running) < _MOST_FITS_AT_ONCE:
                item = waiting.popleft()
                if isinstance(started := _tried(_start, item, config_of(item), workers), Exception):
                    yield item, started
                else:
                    running.append(started)
            else:
                wait(futures, return_when=FIRST_COMPLETED)
                for one in running:
                    one.take_finished(workers)
    finally:
        for one in running:
            one.held.close()


def _start[T](item: T, config: Namespace, workers: Workers) -> _Running[T]:
    with ExitStack() as held:
        held.enter_context(claim(out := Path(config.out), "run", MARKER))
        fit = held.enter_context(started_fit(config, out, workers))
        return _Running(item, fit, workers.submit(fit.job, fit.tasks), held.pop_all())


def _tried[T](work: Callable[..., T], *arguments: object) -> T | Exception:
    try:
        return work(*arguments)
    except Exception as error:
        return error
