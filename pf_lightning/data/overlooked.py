"""Noticing an unused column that gives the person or the order, without which a result would be silently wrong."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from itertools import groupby, pairwise
from typing import Any

from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key
from pf_lightning.data.ordinary import are_ordinary, could_be_name, is_ordinary_heading
from pf_lightning.data.tables import Row
from pf_lightning.data.times import AmbiguousDateError, parse_moment, plain_time, settle_day_first

# These match a column's name as lower-case words with spaces between.
_ID = "(id|uuid|name|code|key|no|nr|num|number|initials)"
_PERSON = re.compile(
    r"(?<!per )\b(person|user|participant|subject|patient|respondent|client|member|volunteer|student|child|sender"
    r"|author|owner|eater|diner|resident|athlete|who|e ?mail|[up]id|subj|ppt|(logged|created|submitted|eaten) by"
    rf"|teilnehmer|proband|benutzer|participante|usuario|persona|utilisateur) ?{_ID}?$"
    r"|^who (?!.*(with|cook|made|prepar))|^(participant|subject|patient) (label|tag)$"
)
_IDENTIFIER = re.compile(rf"\b{_ID}$|(record|study|case|device|account|first|last|nick|sur){_ID}$")
# Every column is about the meal, so these say what one holds only if they come last: `meal_for` is a person.
_THE_MEAL = re.compile(rf"\b(meal|food|dish|image|photo)s?( ?{_ID}| group)?( \d+)?$")
_WHEN = re.compile(r"\b(date|date ?time|time ?stamp|when|datum|fecha)\b|^(meal ?(time|date)|time|\w+(ed|en) ?at)$")
_NOT_WHEN = re.compile(r"\b(duration|prep|cook|version|barcode|expir|best before)")
_HOUR = re.compile(r"^(meal ?|start |local )?(time|hour)( of day| eaten)?$")
_ORDER = re.compile(r"^(order|sequence|seq|time ?step|day)$")
_COUNTER = re.compile(rf"^((meal|entry|record|row) ?)?({_ID}|index|order|)$")
# These match a cell.
_CODE = re.compile(r"[^\W\d]{1,12}[ -]?\d{1,6}|\S+@\S+\.\w+|(?=.*[a-f])[\da-f-]{8,}|\+\d[\d -]{8,}|0\d\d?(-\d+)?")
_CLOCK = re.compile(r"\d\d?([:h]\d\d(:\d\d(\.\d+)?)?( ?[ap]\.?m\.?)?| ?[ap]\.?m\.?)( ?(Z|[+-][\d:]+))?", re.IGNORECASE)
_UNIX_TIME = re.compile(r"1[2-9]\d{8}(\d{3})?(\.\d+)?")
_MONTH = r"(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DATE = re.compile(
    r"(\d{4}[-./]\d\d?[-./]\d\d?|\d\d?[-./ ]+(de )?\w{1,9}[-./ ]+(de )?(19|20)\d\d"
    rf"|\d\d?[-. ]+{_MONTH}|{_MONTH}[- ]\d\d?)([ ,T].{{0,25}})?",
    re.IGNORECASE,
)
_SAMPLE = 50  # cells, from which a column's kind is judged
_BEYOND_CHANCE = 6  # numbers in a run
_FEW_PEOPLE = 3  # so few may each have logged one food only


@dataclass(frozen=True)
class _Column:
    name: str
    cells: list[str]

    @property
    def heading(self) -> str:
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


def overlooked(rows: Sequence[Row], given: Mapping[str, str], person_known: bool) -> str | None:
    """What to do about such columns, unless the user's `given` names settle it."""
    header = rows[0].header
    ours = {key: _Column(name, [row.cells[key] for row in rows]) for key, name in header.used.items()}
    ours = {key: column for key, column in ours.items() if any(column.cells) or key == "person"}
    unused = [
        _Column(name, [row.others[place] if place < len(row.others) else "" for row in rows])
        for place, name in enumerate(header.unused[: max(len(row.others) for row in rows)])
    ]
    people = ours["person"].cells if "person" in ours else [""] * len(rows)
    meant = _order_columns([column for column in unused if column.name], ours, given, people)
    if not (person_known or "person" in ours or "person" in given):
        others = [column for column in unused if column not in meant.values()]
        clock = _clock(ours | meant) if others else []
        found = [column for column in others if column.named(_PERSON) and len(set(column.cells) - {""}) > 1]
        found += [column for column in others if _tells_people_apart(column, rows, clock)]
        meant = ({"person": found[0]} if found else {}) | meant
    if not meant:
        return None
    names = {key: column.name for key, column in meant.items()}
    if names.get("person") == "":
        ignoring = json.dumps({**given, "person": ""}, ensure_ascii=False)
        return f"a column with no heading may be person. If so, head it so; if not, give `data.columns` '{ignoring}'"
    guesses = " and ".join(f"{name!r} may be {key}" for key, name in names.items())
    using, ignoring = (json.dumps({**given, **more}, ensure_ascii=False) for more in (names, dict.fromkeys(names, "")))
    return f"column {guesses}. If so, give `data.columns` '{using}'; if not, '{ignoring}'"


def _order_columns(
    unused: list[_Column], ours: Mapping[str, _Column], given: Mapping[str, str], people: list[str]
) -> dict[str, _Column]:
    if "step" in ours or "time" in given:
        return {}
    numeric = [column for column in unused if column.holds(re.compile(r"\d").search)]
    numeric = [column for column in numeric if not column.named(_NOT_WHEN)]
    # A date of birth is the same on all of a person's rows.
    varying = [column for column in numeric if any(len(set(own)) > 1 for own in _by_person(column, people))]
    hours = [column for column in varying if column.holds(_CLOCK.fullmatch) or column.named(_HOUR)]
    hours = sorted((column for column in hours if not column.holds(_is_date)), key=lambda hour: not hour.named(_HOUR))
    dates = [column for column in numeric if column.holds(_is_date) and (hours or column in varying)]
    dates.sort(key=lambda column: (column not in varying, not column.holds(_has_hour), not column.named(_WHEN)))
    if "eaten_at" in ours:
        if dates and ours["eaten_at"].holds(_CLOCK.fullmatch):
            return {"eaten_at": dates[0], "time": ours["eaten_at"]}
        return {"time": hours[0]} if hours and not ours["eaten_at"].holds(_has_hour) else {}
    if "eaten_at" in given or "step" in given:
        return {}
    if steps := [column for column in varying if column.holds(_UNIX_TIME.fullmatch) and not dates]:
        return {"step": steps[0]}
    if dates := dates or [column for column in varying if column.named(_WHEN)]:
        hours = [column for column in hours if column is not dates[0] and not dates[0].holds(_has_hour)]
        return {"eaten_at": dates[0]} | ({"time": hours[0]} if hours else {})
    steps = [column for column in varying if column.named(_ORDER) or _counts_otherwise(column, people)]
    return {"step": steps[0]} if steps else {}


def _by_person(column: _Column, people: list[str]) -> list[list[str]]:
    own: dict[str, list[str]] = {}
    for person, cell in zip(people, column.cells, strict=True):
        own.setdefault(person, []).extend([cell] if cell else [])
    return list(own.values())


def _is_date(text: str) -> bool:
    try:
        # Not every number is one of Excel's days, but a price or a postcode has no long fraction.
        return not re.fullmatch(r"\d{5}([.,]\d\d?)?", text) and bool(parse_moment(text))
    except InputError as error:
        return isinstance(error, AmbiguousDateError) or bool(_DATE.fullmatch(text))


def _has_hour(text: str) -> bool:
    for day_first in (True, False):
        with suppress(InputError):
            return isinstance(moment := parse_moment(text, day_first), datetime) and moment.time() != time()
    return ":" in text


def _counts_otherwise(column: _Column, people: list[str]) -> bool:
    """Whether the column numbers the rows in another order than the file's, as in a newest-first export."""
    if not all(cell.isdecimal() and len(cell) < 20 for cell in column.cells):
        return False
    for cells in _by_person(column, people):
        numbers = [int(cell) for cell, _ in groupby(cells)]
        rising = sorted(set(numbers))
        counts = numbers == rising[::-1] or len(numbers) == len(rising) == rising[-1] - rising[0] + 1
        if counts and numbers != rising and (len(numbers) >= _BEYOND_CHANCE or column.named(_COUNTER)):
            return True
    return False


def _clock(columns: Mapping[str, _Column]) -> list[Any]:
    """Each row's place in the order of eating, or nothing if some cannot be read."""
    with suppress(KeyError, ValueError):
        if "step" in columns:
            return [float(cell) for cell in columns["step"].cells]
        day_first = settle_day_first(columns["eaten_at"].cells) is not False
        moments: list[date] = [parse_moment(cell, day_first) for cell in columns["eaten_at"].cells]
        return [moment.timetuple()[:6] for moment in moments]
    return []


def _tells_people_apart(column: _Column, rows: Sequence[Row], clock: list[Any]) -> bool:
    """A column of people recurs over photos, and holds names or codes, or restarts the clock."""
    values = set(column.cells) - {""}
    if len(values) < 2 or column.named(_THE_MEAL) or is_ordinary_heading(column.heading):
        return False
    filled = [(cell, row) for cell, row in zip(column.cells, rows, strict=True) if cell]
    if len({(cell, row.cells.get("image")) for cell, row in filled}) < 1.5 * len(values):
        return False
    pairs = {(cell, food_key(row.cells["label"])) for cell, row in filled if row.cells["label"]}
    labels = {label for _, label in pairs}
    names_the_food = 0 < len(pairs) <= 1.25 * min(len(values), len(labels))
    identifier, codes = column.named(_IDENTIFIER), column.holds(_CODE.fullmatch)
    if not codes and column.holds(could_be_name) and (identifier or 2 * len(filled) > len(rows)):
        return not (names_the_food and len(values) > _FEW_PEOPLE) and not are_ordinary(values, labels)
    return not names_the_food and (identifier or codes or _restarts(column, clock))


def _restarts(column: _Column, clock: list[Any]) -> bool:
    """Whether each value has one block of rows, and every block is in order, though the whole file is not."""
    if not clock:
        return False
    blocks = [[at for _, at in block] for _, block in groupby(zip(column.cells, clock, strict=True), lambda x: x[0])]
    if len(blocks) > len(set(column.cells)) or sum(len(set(block)) > 1 for block in blocks) < 2:
        return False
    return any(all(_runs(block, back) for block in blocks) and not _runs(clock, back) for back in (False, True))


def _runs(clock: list[Any], backwards: bool) -> bool:
    return all(later <= earlier if backwards else earlier <= later for earlier, later in pairwise(clock))
