"""Code a study's photos: folders in, a checked spreadsheet out."""

import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from jsonargparse import Namespace

from pf_lightning.cli.states import method_of, method_parser
from pf_lightning.core.errors import InputError
from pf_lightning.files.terminal import counted, listed, say
from pf_lightning.learning.config import Config
from pf_lightning.learning.parser import Parser
from pf_lightning.personalizer.recipe import Options
from pf_lightning.study import Added, Review, Study

_LINES_SHOWN = 20
_READING = ("root", "people", "columns", "day_first", "time_format", "food_separator", "all_problems", "num_workers")


@dataclass(frozen=True)
class Call:
    options: Namespace
    configs: list[Config]
    method: Options

    def open(self) -> Study:
        return Study(self.existing(), self.configs, **self.method)

    def existing(self) -> Path:
        if not (path := Path(self.options.study).expanduser()).exists():
            raise InputError(f"{path}: no such study. Start one with: study add {path} PHOTOS")
        return path


def main(arguments: list[str]) -> int:
    action, *rest = arguments or ["--help"]
    if action in ("-h", "--help"):
        actions = "\n".join(f"  {name:<9} {run.__doc__}" for name, run in _ACTIONS.items())
        say(f"usage: python -m pf_lightning study ACTION STUDY [options]\n\n{__doc__}\n\n{actions}")
        sys.exit(0)
    if action not in _ACTIONS:
        raise InputError(f"study has no action {action!r}. The actions are: {', '.join(_ACTIONS)}")
    return _ACTIONS[action](rest) or 0


def add(arguments: list[str]) -> None:
    """Take what is new in a folder of photos, a diary or a corrected sheet."""
    parser = _parser("add", data=(*_READING, "closed_list"))
    option = parser.add_argument
    option("source", help="A folder with a subfolder a person, one person's folder, a diary or an exported sheet.")
    option("--person", type=str, help="Whose all these photos are.")
    option("--overwrite", action="store_true", help="Take a table's label even if the study has a later answer.")
    option("--restore_withdrawn", action="store_true", help="Also take the photos of someone who has withdrawn.")
    call = _parse(parser, arguments)
    options, path = call.options, Path(call.options.study).expanduser()
    if not Path(options.source).expanduser().exists():
        raise InputError(f"{options.source}: no such folder or file")
    reading = {name: options.data[name] for name in _READING}
    is_new, people = not path.exists(), {}
    try:
        with Study(path, call.configs, **call.method) as study:
            try:
                added = study.add(
                    options.source, options.person, options.overwrite, options.restore_withdrawn, **reading
                )
            finally:
                people = study.people()
            _report(added, options.data.all_problems)
            if not people:
                raise InputError(f"none of the photos in {options.source} could be added")
            study.guesses.bring_up_to_date(unreviewed := study.unreviewed(), only_missing=True)
    except InputError:
        if is_new and not people and path.is_file():
            path.unlink()
        raise
    held = f"{counted(sum(people.values()), 'photo')} of {counted(len(people), 'person', 'people')} ({listed(people)})"
    say(f"{path} holds {held}, {len(unreviewed)} not reviewed")


def review(arguments: list[str]) -> None:
    """Check the suggested foods in your browser, the least sure first."""
    from pf_lightning.study.server import serve

    parser = _parser("review")
    parser.add_argument("--port", type=int, default=0, help="By default any free one.")
    parser.add_argument("--browser", type=bool, default=True, help="false only prints the page's address.")
    call = _parse(parser, arguments)
    with call.open() as study:
        _ = study.embedder  # It loads now, and not at the first key press.
        serve(Review(study), call.options.port, call.options.browser)


def export(arguments: list[str]) -> None:
    """Write a sheet with a row for each food of each photo."""
    parser = _parser("export")
    parser.add_argument("--out", type=str, required=True, help="An .xlsx, .csv or .tsv file.")
    parser.add_argument("--overwrite", action="store_true", help="Replace --out if it exists.")
    call = _parse(parser, arguments)
    with call.open() as study:
        rows = study.export(call.options.out, call.options.overwrite)
        photos, unreviewed = sum(study.people().values()), len(study.unreviewed())
    say(f"{call.options.out}: {counted(rows, 'row')} for {counted(photos, 'photo')}, {unreviewed} not reviewed")


def rename(arguments: list[str]) -> None:
    """Rename a food everywhere, or merge it into another."""
    parser = _parser("rename")
    parser.add_argument("old", help="The food's name or code.")
    parser.add_argument("new", help="Its new one.")
    call = _parse(parser, arguments)
    with call.open() as study:
        photos = len(study.table.having(study.names().food(call.options.old).name))
        study.rename(call.options.old, call.options.new)
    say(f"{call.options.old!r} is now {call.options.new!r} in {counted(photos, 'photo')}. study undo takes this back")


def undo(arguments: list[str]) -> None:
    """Take back the latest answer, rename or sheet of corrections."""
    with _parse(_parser("undo"), arguments).open() as study:
        meals = study.undo()
    now = listed(repr(meal.label) if meal.origin else "not reviewed" for meal in meals)
    say(f"{counted(len(meals), 'photo')} put back{now and f', and now {now}'}")


def withdraw(arguments: list[str]) -> int:
    """Delete a person from the study, the cache and everyone's suggestions."""
    parser = _parser("withdraw")
    parser.add_argument("person", help="Their name in the study.")
    parser.add_argument("--yes", action="store_true", help="Do not ask first.")
    call = _parse(parser, arguments)
    person = call.options.person
    with call.open() as study:
        loss = f"{person!r}, with {counted(len(study.meals(person)), 'photo')} and their labels"
        if not call.options.yes:
            if not sys.stdin.isatty():
                raise InputError(f"this would delete {loss}, for good. Add --yes to go on")
            say(f"This deletes {loss}, and cannot be undone. Type yes to go on.")
            if sys.stdin.readline().strip().casefold() != "yes":
                say("Nothing was deleted.")
                return 1
        photos = study.withdraw(person)
    folders = [f"  their photos in {folder}" for folder in dict.fromkeys(path.parent for path in photos)]
    others = ["  their rows in diaries and in sheets that you exported", "  backups and copies of the study file"]
    say("\n".join([f"Deleted {loss}, from {study.path} and the cache. Left for you to delete:", *folders, *others]))
    return 0


def reembed(arguments: list[str]) -> None:
    """Move to the encoder of --config. Every label stays."""
    call = _parse(_parser("reembed", data=("skip_bad_photos",)), arguments)
    if not any(word.startswith(("--config", "--model.", "--weights")) for word in arguments):
        raise InputError("give the new encoder's `config` or `weights`")
    with Study(call.existing()) as study:
        study.reembed(call.configs, call.options.data.skip_bad_photos, **call.method)
        say(f"{study.path} now runs {study.embedder.encoder.name}")


def demo(arguments: list[str]) -> None:
    """Start a study of drawn plates, if it is missing, and review it."""
    from pf_lightning.simulation.plates import write_plates_study

    path = Path(_parse(_parser("demo"), arguments[:1]).options.study).expanduser()
    if not path.exists():
        photos, labels, foods = write_plates_study(path.with_name(f"{path.stem}-photos"))
        with Study(path, _DEMO, vocabulary=foods) as study:
            study.add(photos)
            study.add(labels)
    review(arguments)


_DEMO: list[Config] = [
    "personal_resnet50",
    {"model.encoder.name": "timm/resnet18.a1_in1k@491b427b45c94c7fb0e78b5474cc919aff584bbf"},
]
_ACTIONS: dict[str, Callable[[list[str]], int | None]] = {
    run.__name__: run for run in (add, review, export, rename, undo, withdraw, reembed, demo)
}


def _parser(action: str, data: Collection[str] = ()) -> Parser:
    parser = method_parser(f"study {action}", _ACTIONS[action].__doc__, "study", data)
    parser.add_argument("study", help="The study's file, such as study.db.")
    return parser


def _parse(parser: Parser, arguments: list[str]) -> Call:
    options = parser.parse(arguments)
    configs, method = method_of(options, arguments)
    return Call(options, [config for config in configs if config], method)


def _report(added: Added, complete: bool) -> None:
    for lines, prefix in ((added.corrections, ""), (added.conflicts, "not taken: "), (added.skipped, "skipped ")):
        shown = lines if complete or prefix else lines[:_LINES_SHOWN]
        for line in shown:
            say(prefix + line.replace("`restore_withdrawn`", "--restore_withdrawn"), stderr=bool(prefix))
        if len(shown) < len(lines):
            say(f"and {len(lines) - len(shown)} more corrections")
    if added.unlisted:
        say(f"not on the food list, and taken as new foods: {listed(map(repr, added.unlisted))}", stderr=True)
    counts = {
        "newly labelled": added.labelled,
        "corrections (study undo takes them back)": len(added.corrections),
        "not taken (--overwrite takes them)": len(added.conflicts),
        "skipped": len(added.skipped),
    }
    others = (f"{count} {what}" for what, count in counts.items() if count)
    say(", ".join([counted(added.new, "new photo"), f"{added.known} added before", *others]))
