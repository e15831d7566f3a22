"""Reading real short diaries: who ate what, in what order, with no photos."""

import unicodedata
from collections.abc import Callable
from pathlib import Path

from pf_lightning.data.entries import Entry, put_in_order, read_entries
from pf_lightning.data.problems import Problems
from pf_lightning.data.tables import read_table
from pf_lightning.data.times import settle_day_first
from pf_lightning.errors import InputError
from pf_lightning.simulation.settings import Settings
from pf_lightning.simulation.short_patterns import Patterns


def read_survey(path: Path, class_of: Callable[[str], str | None], settings: Settings) -> tuple[Patterns, list[str]]:
    """The short patterns of those with at least `settings.short_records` records, and the names of the rest.

    Args:
        path: A table with `person` and `label`, ordered as a diary is: by `step`, else `eaten_at`, else row.
        class_of: The collection's class for a label, if it has one.
        settings: A pattern longer than its `records` is cut.
    """
    problems = Problems()
    # A diary requires `image` and a survey requires `person`, so the one is read in the other's place.
    rows = read_table(path, {"image": "person"}, problems)
    entries: dict[str, list[Entry]] = {}
    unknown = set()
    for entry in read_entries(rows, settle_day_first(row.cells.get("eaten_at", "") for row in rows), problems):
        person, label = unicodedata.normalize("NFC", entry.row.cells["image"]), entry.row.cells["label"]
        if not person:
            problems.add(path, entry.row.number, "the person is empty")
        if label and class_of(label) is None and label not in unknown:
            unknown.add(label)
            problems.add(path, entry.row.number, f"the collection has no class {label!r}")
        entries.setdefault(person, []).append(entry)
    ordered = {person: put_in_order(entries[person], problems)[0] for person in sorted(entries)}
    problems.raise_any()
    patterns = {
        person: [str(class_of(entry.row.cells["label"])) for entry in pattern[: settings.records]]
        for person, pattern in ordered.items()
        if len(pattern) >= settings.short_records
    }
    if not patterns:
        raise InputError(f"{path}: nobody has {settings.short_records} records; lower --short_records")
    return patterns, [person for person in ordered if person not in patterns]
