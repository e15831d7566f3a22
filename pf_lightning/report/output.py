"""A whole report: from run folders to the terminal and five files."""

from collections.abc import Sequence
from pathlib import Path

from pf_lightning.core.errors import InputError
from pf_lightning.experiments.figures import Panel, Series, draw_panels
from pf_lightning.files.folders import claim, new_folder
from pf_lightning.files.terminal import counted, listed, say
from pf_lightning.report.comparison import Comparison, compare
from pf_lightning.report.folder import refuse_foreign_files, write_files
from pf_lightning.report.formats import as_csv, as_latex, as_markdown, show
from pf_lightning.report.page import render_page
from pf_lightning.report.runs import NamedRun, group_by_diary, read_runs
from pf_lightning.report.table import build_table

DEFAULT_BASELINE = "1nn"
FILES = ("table.md", "table.tex", "table.csv", "figure3.png", "report.html")


def write_report(
    folders: Sequence[Path],
    out: Path | None = None,
    note: str = "",
    *,
    baseline: str = DEFAULT_BASELINE,
    person: str | None = None,
    method: str | None = None,
    photos: bool = True,
) -> Path:
    """Print a table for each diary, write `FILES`, and return their folder.

    Args:
        folders: Run folders, or folders with runs anywhere below them.
        out: By default a new folder under `reports`. Only an earlier report's files are replaced.
        note: Printed on every form of the table.
        baseline: The method that differences are taken from, in a run with a frozen encoder.
        person: Whose timeline the page shows.
        method: Whose predictions the timeline shows.
        photos: Whether the timeline has thumbnails.
    """
    out = new_folder("reports") if out is None else Path(out)
    with claim(out, "report", marker=None):
        refuse_foreign_files(out, FILES)
        contents = _contents(folders, note, baseline, person, method, photos)
        replaced = any((out / name).exists() for name in FILES)
        write_files(out, dict(zip(FILES, contents, strict=True)))
    say(f"Report: {out} ({', '.join(FILES)}){', in place of the earlier one' if replaced else ''}")
    if photos:
        say("The page embeds the diary's photos; report --photos false makes one without them.")
    return out


def _contents(
    folders: Sequence[Path], note: str, baseline: str, person: str | None, method: str | None, photos: bool
) -> tuple[bytes, ...]:
    runs, unfinished = read_runs(folders)
    groups = group_by_diary(runs)
    scored = [group for group in groups if any(run.predictions["f1"].notna().any() for run in group)]
    if not scored:
        raise InputError("nothing to report: these runs have no finished person with a scored record")
    comparisons = [compare(_title(group, scored), group, baseline) for group in scored]
    _refuse_unknown_names(comparisons, baseline, person, method)

    notes = [note] if note else []
    if len(scored) > 1:
        notes.append("These runs scored different diaries. Each has its own table, and the tables are not comparable.")
    if unfinished:
        notes.append(f"Left out as unfinished: {', '.join(unfinished)}.")
    shown = {row.run for comparison in comparisons for row in comparison.rows}
    if failed := [run.name for run in runs if not run.summary.methods]:
        notes.append(f"Left out because every person failed: {', '.join(failed)}.")
    if unscored := [run.name for run in runs if run.summary.methods and run not in shown]:
        notes.append(f"Left out because no record was scored: {', '.join(unscored)}.")
    tables = [build_table(comparison, notes) for comparison in comparisons]
    for table in tables:
        show(table)

    panels = [_panels(comparison) for comparison in comparisons]
    figures = [draw_panels(own) for own in panels]
    return (
        "\n".join(map(as_markdown, tables)).encode(),
        "\n".join(map(as_latex, tables)).encode(),
        as_csv(comparisons, tables).encode(),
        figures[0] if len(figures) == 1 else draw_panels([panel for own in panels for panel in own]),
        render_page(comparisons, tables, figures, person, method, photos).encode(),
    )


def _title(runs: Sequence[NamedRun], groups: Sequence[Sequence[NamedRun]]) -> str:
    """Only the file's name, since a path says more than a shared page should."""
    name = Path(max(runs, key=lambda run: len(run.summary.diary.patterns)).summary.diary.path).name
    return f"Diary{f' {groups.index(runs) + 1}' if len(groups) > 1 else ''}: {name}"


def _refuse_unknown_names(
    comparisons: Sequence[Comparison], baseline: str, person: str | None, method: str | None
) -> None:
    rows = [row for comparison in comparisons for row in comparison.rows]
    methods = listed(row.method for row in rows)
    if baseline != DEFAULT_BASELINE and not any(row.is_baseline for row in rows):
        raise InputError(f"`baseline`: no run with a frozen encoder has {baseline!r}. The methods are {methods}")
    if not (rows := [row for row in rows if method in (None, row.method)]):
        raise InputError(f"`method`: no run has {method!r}. The methods are {methods}")
    people = [name for row in rows for name in row.lengths]
    if person not in (None, *people):
        raise InputError(f"`person`: {person!r} was not scored. The people are {listed(people)}")


def _panels(comparison: Comparison) -> list[Panel]:
    panels = []
    for block in comparison.blocks:
        runs = [row.run for row in block.rows]
        kind = " (synthetic)" if any(run.summary.diary.synthetic for run in runs) else ""
        people = counted(len(block.people), "person", "people")
        series = [
            Series(label, row.candidates, row.predictions) for label, row in zip(block.labels, block.rows, strict=True)
        ]
        setting = listed(run.summary.encoder for run in runs)
        setting += f", {runs[0].summary.update}" if len({run.summary.update for run in runs}) == 1 else ""
        panels.append(Panel(f"{comparison.title}{kind}, {people}. {setting}", series))
    return panels
