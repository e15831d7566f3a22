"""Printing that treats users' text as text."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table

from pf_lightning.core.labels import printable

SECONDS_UNANNOUNCED = 2.0
_UNLIMITED_WIDTH = 1000
_NAMES_SHOWN = 8

_progress_shown = ContextVar("progress_shown", default=True)


def console(stderr: bool = False) -> Console:
    plain = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not plain.is_terminal:
        plain.width = _UNLIMITED_WIDTH
    return plain


def say(message: str, stderr: bool = False) -> None:
    console(stderr).print("\n".join(printable(line) for line in message.split("\n")), soft_wrap=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for name in header:
        table.add_column(printable(name), overflow="fold")
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    console().print(table)


@cache
def note_once(message: str) -> None:
    say(f"note: {message}", stderr=True)


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count} {one if count == 1 else many or one + 's'}"


def listed(names: Iterable[str]) -> str:
    unique = list(dict.fromkeys(names))
    more = len(unique) - _NAMES_SHOWN
    return ", ".join(unique[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


@contextmanager
def progress_shown(shown: bool) -> Iterator[None]:
    before = _progress_shown.set(shown)
    try:
        yield
    finally:
        _progress_shown.reset(before)


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the count done. If the work turns out to be a wait, it shows a bar."""
    columns = TextColumn(description, markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    bar = Progress(*columns, console=console(stderr=True), refresh_per_second=2, redirect_stdout=False)
    task, due = bar.add_task(description, total=total), time.monotonic() + SECONDS_UNANNOUNCED

    def reached(done: int) -> None:
        bar.update(task, completed=done)
        if _progress_shown.get() and not bar.live.is_started and time.monotonic() > due:
            if not bar.console.is_terminal:  # A log gets the bar only at the end.
                say(f"{description}: {done} of {total} ...", stderr=True)
            bar.start()

    try:
        yield reached
    finally:
        if bar.live.is_started:
            bar.stop()


def track[T](items: Iterable[T], description: str, total: int) -> Iterator[T]:
    with progress(description, total) as reached:
        for done, item in enumerate(items, 1):
            yield item
            reached(done)
