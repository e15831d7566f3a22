"""Reading real short diaries: who ate what, in what order, with no photos."""

from collections.abc import Callable
from pathlib import Path

from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key
from pf_lightning.data.description import reading_line
from pf_lightning.data.entries import put_in_order
from pf_lightning.data.meals import check_steps
from pf_lightning.data.options import DataOptions
from pf_lightning.data.people import read_people
from pf_lightning.data.problems import diary_problems
from pf_lightning.files.terminal import say
from pf_lightning.simulation.settings import Settings
from pf_lightning.simulation.short_patterns import Patterns


def read_survey(
    survey: DataOptions, class_of: Callable[[str], str | None], settings: Settings
) -> tuple[Patterns, list[str]]:
    """The short patterns of those with at least `settings.short_records` records, and the names of the rest.

    Args:
        survey: A table with `person` and `label`, ordered as a diary is: by `step`, else `eaten_at`, else row.
        class_of: The collection's class for a label, if it has one.
        settings: A pattern longer than its `records` is cut.
    """
    problems = diary_problems(survey.all_problems)
    path = Path(survey.path or "").expanduser()
    entries = read_people(path, survey, problems, ("person", "label"))
    unknown = set()
    for row in sorted((entry.row for own in entries.values() for entry in own), key=lambda row: row.number):
        if not food_key(label := row.cells["label"]):
            problems.add(row.file, row.number, "the label is empty")
        elif class_of(label) is None and label not in unknown:
            unknown.add(label)
            problems.add(row.file, row.number, f"the collection has no class {label!r}")
    ordered, ordered_by = {}, {}
    for person in sorted(entries):
        ordered[person], ordered_by[person] = put_in_order(entries[person], problems)
        check_steps(ordered[person], problems)
    problems.raise_any()
    say(reading_line(path, ordered_by, next(iter(entries.values()))[0].row.header.used["person"]))
    patterns = {
        person: [str(class_of(entry.row.cells["label"])) for entry in pattern[: settings.records]]
        for person, pattern in ordered.items()
        if len(pattern) >= settings.short_records
    }
    if not patterns:
        raise InputError(f"{survey.path}: nobody has {settings.short_records} records; lower `short_records`")
    return patterns, [person for person in ordered if person not in patterns]
