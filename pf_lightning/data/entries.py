"""A diary's rows as entries: whose they are, their steps and times, and their order."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal

from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import plain_text
from pf_lightning.data.problems import Problems
from pf_lightning.data.tables import Row
from pf_lightning.data.times import AmbiguousDateError, parse_formatted, parse_moment, plain_time

_NOON = time(12)
_PLACEHOLDER_YEAR = 1970  # Programs count from the years 1, 1899, 1904 or this one.
_WHOLE_NUMBER = re.compile(r"([+-]?\d+)(?:[.,](?!000$)0*)?")
_EXPONENT = re.compile(r"\d(?:\.\d+)?[eE]\+?\d\d?")
_GROUPED_NUMBER = re.compile(r"[1-9]\d{0,2}(?:[,. ']\d{3})+")


@dataclass(frozen=True)
class Entry:
    """A row whose photo has not been looked at yet. A blank or unreadable step or time is None."""

    row: Row
    step: Decimal | None
    moment: date | datetime | None

    @property
    def eaten_at(self) -> datetime | None:
        """A bare date orders records, but is not a meal at midnight."""
        return self.moment if isinstance(self.moment, datetime) else None

    @property
    def occasions(self) -> set[Hashable]:
        """Rows with one photo are one meal if they share any of these. A date is less exact than a step."""
        marks = (self.step, self.moment if self.step is None else self.eaten_at)
        return {mark for mark in marks if mark is not None}


def read_entries(rows: list[Row], day_first: bool | None, time_format: str | None, problems: Problems) -> list[Entry]:
    """The entries of one file's rows."""
    entries, ambiguous = [], []
    for row in rows:
        step = moment = None
        if (text := row.cells.get("step")) and (step := _parse_step(text)) is None:
            problems.add(row.file, row.number, f"step {text!r} is not a whole number")
        try:
            moment = _moment(row, day_first, time_format)
        except AmbiguousDateError as error:
            ambiguous.append((row, error))
        except InputError as error:
            problems.add(row.file, row.number, str(error))
        entries.append(Entry(row, step, moment))
    if ambiguous:  # one cause and one cure, so one line
        row, cause = ambiguous[0]
        others = f", and {len(ambiguous) - 1} more like it" if len(ambiguous) > 1 else ""
        cure = "Give `data.day_first` true or false, or write dates as 2024-01-31"
        problems.add(row.file, row.number, f"{cause}{others}. {cure}")
    return entries


def _moment(row: Row, day_first: bool | None, time_format: str | None) -> date | datetime | None:
    day, hour = row.cells.get("eaten_at", ""), row.cells.get("time", "")
    if hour and not day:
        raise InputError(f"the time {hour!r} has no date in eaten_at")
    if time_format and day:
        return parse_formatted(f"{day} {hour}", time_format)
    moment = parse_moment(day, day_first) if day else None
    if moment and moment.year <= _PLACEHOLDER_YEAR:
        raise InputError(f"eaten_at {day!r} is what a program writes for a missing date. Give the meal's own")
    return parse_moment(f"{moment:%Y-%m-%d} {plain_time(hour)}") if hour else moment


def _parse_step(text: str) -> Decimal | None:
    text = plain_text(text)
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return Decimal(whole[1])
    if _EXPONENT.fullmatch(text):
        return Decimal(int(number)) if (number := Decimal(text)) == int(number) else None
    # Steps are whole, so 1,234 and 1.234 can only be a thousand and more.
    return Decimal(re.sub(r"\D", "", text)) if _GROUPED_NUMBER.fullmatch(text) else None


def put_in_order(entries: list[Entry], problems: Problems) -> tuple[list[Entry], str]:
    """One person's entries in the order of eating, and what gave it: a column, as the file names it, or `row`."""
    for column, order in (("step", _by_step), ("eaten_at", _by_time)):
        blank = [entry.row for entry in entries if not entry.row.cells.get(column)]
        if len(blank) < len(entries):
            for row in blank:
                problems.add(row.file, row.number, f"{column} is empty, and this person's records are ordered by it")
            used = entries[0].row.header.used
            names = [used[column], *([used["time"]] if column == "eaten_at" and "time" in used else [])]
            # The rows of one day may be newest first too, which only their owner can tell.
            days = [day for day, _ in {(one.moment, one.row.cells.get("image")) for one in entries if not one.eaten_at}]
            tied = column == "eaten_at" and len(set(days)) < len(days)
            return order(entries, problems), " and ".join(names) + (", then row" if tied else "")
    return entries, "row"


def _by_step(entries: list[Entry], problems: Problems) -> list[Entry]:
    return sorted(entries, key=lambda entry: entry.step or 0)


def _by_time(entries: list[Entry], problems: Problems) -> list[Entry]:
    timed = [(entry.row, entry.eaten_at) for entry in entries if entry.eaten_at]
    zoned = [row for row, when in timed if when.tzinfo]
    days = {when.date(): row for row, when in timed}
    unclear = [
        (row, f"has no UTC offset, unlike row {zoned[0].number}") for row, when in timed if zoned and not when.tzinfo
    ]
    unclear += [
        (entry.row, f"has no time of day, unlike row {days[entry.moment].number} of the same day")
        for entry in entries
        if entry.moment in days
    ]
    for row, cause in unclear:
        problems.add(row.file, row.number, f"eaten_at {row.cells['eaten_at']!r} {cause}, so their order is unknown")
    if unclear or not all(entry.moment for entry in entries):
        return entries
    zone = timed[0][1].tzinfo if timed else None
    return sorted(entries, key=lambda entry: entry.eaten_at or datetime.combine(entry.moment or date.min, _NOON, zone))
