"""Which unused columns seem to give the order of eating."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime, time
from itertools import groupby
from typing import Any

from pf_lightning.core.errors import InputError
from pf_lightning.data.overlooked.column import ID, IDENTIFIER, Column
from pf_lightning.data.overlooked.ordinary import accounts_for_names, is_ordinary_heading
from pf_lightning.data.times import AmbiguousDateError, parse_moment, settle_day_first

# These match a heading.
_WHEN = re.compile(r"\b(date|date ?time|time ?stamp|when|datum|fecha)\b|^(meal ?(time|date)|time|\w+(ed|en) ?at)$")
_NOT_WHEN = re.compile(r"\b(duration|prep|cook|version|barcode|expir|best before)")
_HOUR = re.compile(r"^(meal ?|start |local )?(time|hour|uhrzeit|zeit|heure|hora|ora|tijd)( of day| eaten)?$")
_ORDER = re.compile(r"^(order|sequence|seq|time ?step|day)$")
_PERIOD = re.compile(r"(time|day|week|moment|period|visit|session|event|instance|tag|jour|d[ií]a|giorno|dag)\b")
_THE_FOOD = re.compile(rf"^(food|dish)s?( {ID})?( \d+)?$")
_COUNTER = re.compile(rf"^((meal|entry|record|row) ?)?({ID}|index|order|)$")
# These match a cell.
_CLOCK = re.compile(
    r"\d\d?([:h時时]\d\d(:\d\d(\.\d+)?|分| Uhr)?( ?[ap]\.?m\.?)?| ?[ap]\.?m\.?)( ?(Z|[+-][\d:]+))?", re.IGNORECASE
)
_UNIX_TIME = re.compile(r"1[2-9]\d{8}(\d{3})?(\.\d+)?")
_WEEKDAY = r"([^\W\d]+\.?,? )?"
_DATE = re.compile(
    rf"{_WEEKDAY}(\d{{4}}[-./]\d\d?[-./]\d\d?|\d\d?[-./ ]+(de )?\w{{1,9}}[-./ ]+(de )?(19|20)\d\d)([ ,T].{{0,25}})?"
)
_DAY = r"(0?[1-9]|[12]\d|3[01])(st|nd|rd|th)?"
_MONTH = r"(jan|ene|gen|f[eé][bv]|m[aä][rigyj]|mei|a[pbv]r|ju[nil]|giu|lug|a[ugo]|se[pt]|o[ckut]t|nov|d[eéi][cz])\w*\.?"
# Each could also be something else, such as a fraction, a duration or a postcode.
_PART_OF_DATE = re.compile(
    rf"{_WEEKDAY}({_DAY}[-/]{_DAY}|{_DAY}\. ?{_DAY}\.|[0-3]\d\.(0\d|1[0-2])|{_DAY}[月월] ?{_DAY}[日일]"
    rf"|{_DAY}[-. ]*(de )?{_MONTH}|{_MONTH}[- ]{_DAY}|(?!0?0:){_CLOCK.pattern}|(3[6-9]|4\d)\d{{3}}([.,]\d+)?"
    r"|.{1,12} ago)([ ,]+.{0,12}\d.{0,12}| ?\(.*\))?",
    re.IGNORECASE,
)
_SHORTEST_RUN = 3  # numbers


def order_columns(
    unused: list[Column], ours: Mapping[str, Column], given: Mapping[str, str], people: list[str]
) -> dict[str, Column]:
    if "step" in ours or "time" in given:
        return {}
    numeric = [column for column in unused if column.holds(re.compile(r"\d").search)]
    numeric = [column for column in numeric if not column.named(_NOT_WHEN)]
    # A date of birth is the same on all of a person's rows.
    varying = [column for column in numeric if any(len(set(own)) > 1 for own in _by_person(column, people))]
    hours = [column for column in varying if column.holds(_CLOCK.fullmatch) or column.named(_HOUR)]
    hours = sorted((column for column in hours if not column.holds(is_date)), key=lambda hour: not hour.named(_HOUR))
    dates = [column for column in numeric if column.holds(is_date) and (hours or column in varying)]
    dates.sort(key=lambda column: (column not in varying, not column.holds(_has_hour), not column.named(_WHEN)))
    if "eaten_at" in ours:
        if dates and ours["eaten_at"].holds(_CLOCK.fullmatch):
            return {"eaten_at": dates[0], "time": ours["eaten_at"]}
        return {"time": hours[0]} if hours and not ours["eaten_at"].holds(_has_hour) else {}
    if "eaten_at" in given or "step" in given:
        return {}
    if steps := [column for column in varying if column.holds(_UNIX_TIME.fullmatch) and not dates]:
        return {"step": steps[0]}
    named = [column for column in varying if column.named(_WHEN) or column.named(_HOUR)]
    partial = [column for column in varying if column.holds(_PART_OF_DATE.fullmatch) and _may_order(column)]
    if dates := dates or sorted(named + partial, key=lambda column: column in hours):
        hours = [column for column in hours if column is not dates[0] and not dates[0].holds(_has_hour)]
        return {"eaten_at": dates[0]} | ({"time": hours[0]} if hours else {})
    steps = [column for column in varying if column.named(_ORDER)]
    return {"step": steps[0]} if steps else {}


def counts_otherwise(column: Column, people: list[str]) -> bool:
    """Whether the column numbers the rows in another order than the file's, as in a newest-first export."""
    if not _may_order(column) or len({re.sub(r"\d+", "0", cell) for cell in column.cells if cell}) != 1:
        return False
    for cells in _by_person(column, people):
        texts = [cell for cell, _ in groupby(cells)]
        parts = [tuple(map(int, re.findall(r"\d{1,20}", text))) for text in texts]
        if len(parts) < (2 if column.named(_COUNTER) else _SHORTEST_RUN):
            continue
        # In 1.3 and 28.2 the last number counts most, and parts of a day such as 0.5 and 0.375 sort as text.
        readings: list[list[Any]] = [parts, [numbers[::-1] for numbers in parts], texts]
        falls = any(numbers == sorted(set(numbers), reverse=True) for numbers in readings)
        rising = sorted(parts)
        if falls or parts != rising == [(rising[0][0] + place,) for place in range(len(parts))]:
            return True
    return False


def read_clock(columns: Mapping[str, Column]) -> list[Any]:
    """Each row's place in the order of eating, or nothing if some cannot be read."""
    with suppress(KeyError, ValueError):
        if "step" in columns:
            return [float(cell) for cell in columns["step"].cells]
        day_first = settle_day_first(columns["eaten_at"].cells) is not False
        moments: list[date] = [parse_moment(cell, day_first) for cell in columns["eaten_at"].cells]
        return [moment.timetuple()[:6] for moment in moments]
    return []


def is_date(text: str) -> bool:
    # Not every number is one of Excel's days, but a price or a postcode has no long fraction.
    return not re.fullmatch(r"\d{5}([.,]\d\d?)?", text) and (is_readable(text) or bool(_DATE.fullmatch(text)))


def is_readable(text: str) -> bool:
    try:
        return bool(parse_moment(text))
    except InputError as error:
        return isinstance(error, AmbiguousDateError)


def _has_hour(text: str) -> bool:
    for day_first in (True, False):
        with suppress(InputError):
            return isinstance(moment := parse_moment(text, day_first), datetime) and moment.time() != time()
    return ":" in text


def _may_order(column: Column) -> bool:
    """Whether the heading leaves room for that, as `portion` and `calories` do not."""
    if column.named(_NOT_WHEN) or column.named(_THE_FOOD) or accounts_for_names(column.heading):
        return False
    return column.named(_PERIOD) or column.named(IDENTIFIER) or not is_ordinary_heading(column.heading)


def _by_person(column: Column, people: list[str]) -> list[list[str]]:
    own: dict[str, list[str]] = {}
    for person, cell in zip(people, column.cells, strict=True):
        own.setdefault(person, []).extend([cell] if cell else [])
    return list(own.values())
