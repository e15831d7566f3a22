"""Teach one person's diary to their saved state, which is made if it is missing. No record is learnt twice."""

from pf_lightning.data.diary import read_diary
from pf_lightning.errors import InputError
from pf_lightning.personalizer import Personalizer
from pf_lightning.personalizer.arguments import method_options, state_and_rest, state_parser
from pf_lightning.personalizer.batches import only_pattern, teach
from pf_lightning.personalizer.config import read_settings
from pf_lightning.terminal import say

_DIARY_OPTIONS = {
    "path": (str | None, "The diary, if it is not the second PATH: a CSV, TSV or .xlsx file."),
    "root": (str | None, "The folder that relative image paths start from, if not the diary's."),
    "people": (list[str] | str | None, "The person, in a diary of several."),
    "columns": (dict[str, str] | None, "The file's column names, as in '{image: file}'."),
    "day_first": (bool | None, "Whether 01/02/2024 is in February."),
    "skip_bad_photos": (bool | None, "Leave out records whose photo cannot be read."),
    "max_records": (int | None, "Read only the first records."),
}


def main(arguments: list[str]) -> int:
    parser = state_parser("learn", __doc__, "their diary")
    for name, (kind, text) in _DIARY_OPTIONS.items():
        parser.add_argument(f"--data.{name}", type=kind, help=text)
    configured = read_settings(parser.parse_args(arguments).config or [])
    parser.set_defaults({key: value for key, value in configured if key.removeprefix("data.") in _DIARY_OPTIONS})
    options = parser.parse_args(arguments)
    state, diaries = state_and_rest(options)
    reading = {name: options.data[name] for name in _DIARY_OPTIONS}
    path = reading.pop("path")
    if len(diaries) > 1 or not (diaries or path):
        raise InputError("give one state and one diary, as in: learn me.pf --data.path diary.csv")

    diary = read_diary(diaries[0] if diaries else path, **reading)
    pattern = only_pattern(diary)
    with Personalizer.editing(state, options.config, **method_options(options)) as me:
        lesson = teach(me, pattern)
    for line in diary.skipped:
        say(f"skipped {line}", stderr=True)
    counts = f"{lesson.added} new, {lesson.known} learnt before, {len(diary.skipped)} skipped"
    total = f"{state} holds {len(me.records())} records under {me.method}: {counts}"
    say("\n".join([*lesson.corrections, *lesson.notes, total]))
    return 0
