"""Which unused column seems to say who ate."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Any

from pf_lightning.core.labels import food_key
from pf_lightning.data.overlooked.column import ID, IDENTIFIER, WHOLE, Column
from pf_lightning.data.overlooked.order import is_date
from pf_lightning.data.overlooked.ordinary import (
    accounts_for_names,
    are_ordinary,
    is_name_alone,
    is_ordinary_heading,
    starts_with_name,
)
from pf_lightning.data.tables import Row

# These match a heading.
_PERSON = re.compile(
    r"(?<!per )\b(person|user|participant|subject|patient|respondent|client|member|volunteer|student|child|sender"
    r"|author|owner|eater|diner|resident|athlete|who|e ?mail|[up]id|subj|ppt|(logged|created|submitted|eaten) by"
    rf"|account|household|teilnehmer|proband|benutzer|participante|usuario|persona"
    rf"|utilisateur) ?{ID}?$"
    r"|^who (?!.*(with|cook|made|prepar))|^(participant|subject|patient) (label|tag)$"
    rf"|\binitials\b|\byour ((first|last|full|study) )?{ID}\b"
)
# Every column is about the meal, so these say what one holds only if they come last: `meal_for` is a person.
_THE_MEAL = re.compile(rf"\b(meal|food|dish|image|photo)s?( ?{ID}| group)?( \d+)?$")
# These match a cell.
_PERSON_CODE = re.compile(r"(?i)(p[pt]?|vp|u|id|s(?=\d\d)|sub[a-z]*|user|person|pa[a-z]+nt)[ _-]?\d+|\S+@\S+\.\w+")
_AMOUNT = re.compile(r"[-~<>$€£¥]? ?\d[\d.,/ ]*([gx%€]|[^\W\d]{2}\D*| \D+|[^\x00-\x7f]+|[eE]-\d+)?")
_LONGEST_NAME = 4  # words
_FEW_PEOPLE = 3  # so few may each have logged one food only, or have round numbers


def person_column(unused: Sequence[Column], rows: Sequence[Row], clock: list[Any]) -> Column | None:
    named = (column for column in unused if column.named(_PERSON) and len(set(column.cells) - {""}) > 1)
    return next(named, None) or next((column for column in unused if _tells_people_apart(column, rows, clock)), None)


def _tells_people_apart(column: Column, rows: Sequence[Row], clock: list[Any]) -> bool:
    """A column that puts the photos in groups is taken for people, unless its heading or its cells say otherwise."""
    values = set(column.cells) - {""}
    if len(values) < 2 or accounts_for_names(column.heading):
        return False
    filled = [(cell, row) for cell, row in zip(column.cells, rows, strict=True) if cell]
    recurs = len({(cell, row.cells.get("image")) for cell, row in filled}) >= 1.5 * len(values)
    usual = 2 * len(filled) > len(rows)
    pairs = {(cell, food_key(row.cells["label"])) for cell, row in filled if row.cells.get("label")}
    labels = {label for _, label in pairs}
    if column.named(_THE_MEAL) or is_ordinary_heading(column.heading):
        coded = column.holds(_PERSON_CODE.fullmatch) and not column.named(_THE_MEAL)
        return recurs and usual and (coded or column.holds(is_name_alone)) and not are_ordinary(values, labels)
    if column.holds(starts_with_name):
        return True
    if not recurs or column.holds(is_date):
        return False
    if len(values) > _FEW_PEOPLE and 0 < len(pairs) <= 1.25 * min(len(values), len(labels)):
        return False  # another name or a code for the food
    identifier = column.named(IDENTIFIER)
    if column.holds(_could_stand_for_someone):
        return (identifier or usual) and not are_ordinary(values, labels)
    return identifier or (usual and _numbers_people([cell for cell, _ in filled])) or _restarts(column, clock)


def _could_stand_for_someone(text: str) -> bool:
    """Anything may, but for a sentence, a time, a link or an amount."""
    return len(text.split()) <= _LONGEST_NAME and ":" not in text and not _AMOUNT.fullmatch(text)


def _numbers_people(cells: list[str]) -> bool:
    """Whole numbers that come in blocks, or recur and are neither tick boxes nor amounts, which may be 0 or round."""
    if not all(map(WHOLE.fullmatch, cells)):
        return False
    numbers = [int(cell.removesuffix(".0")) for cell in cells]
    counts = Counter(numbers)
    if len(list(groupby(numbers))) == len(counts):
        return True
    if 0 in counts:
        return len(counts) == max(counts) + 1 > 2
    rounded = len(counts) > _FEW_PEOPLE and not any(number % 5 for number in counts)
    return not rounded and 2 * sum(count > 1 for count in counts.values()) >= len(counts)


def _restarts(column: Column, clock: list[Any]) -> bool:
    """Whether each value has one block of rows, and every block is in order, though the whole file is not."""
    if not clock:
        return False
    blocks = [[at for _, at in block] for _, block in groupby(zip(column.cells, clock, strict=True), lambda x: x[0])]
    if len(blocks) > len(set(column.cells)) or sum(len(set(block)) > 1 for block in blocks) < 2:
        return False
    return any(all(_runs(block, back) for block in blocks) and not _runs(clock, back) for back in (False, True))


def _runs(clock: list[Any], backwards: bool) -> bool:
    return all(later <= earlier if backwards else earlier <= later for earlier, later in pairwise(clock))
