"""A whole report: from run folders to the terminal and its files."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pf_lightning.core.errors import InputError
from pf_lightning.experiments.figures import Panel, Series, calibrated, draw_accuracy, draw_panels, draw_reliability
from pf_lightning.files.folders import claim, new_folder
from pf_lightning.files.terminal import counted, listed, say
from pf_lightning.report.baselines import find_baselines
from pf_lightning.report.comparison import Comparison, compare
from pf_lightning.report.folder import refuse_foreign_files, write_files
from pf_lightning.report.formats import as_csv, as_markdown, show
from pf_lightning.report.latex import as_latex
from pf_lightning.report.naming import called, choices, name_rows, rename
from pf_lightning.report.page import render_page
from pf_lightning.report.rows import Row, gather_rows
from pf_lightning.report.runs import NamedRun, group_by_diary, holds_runs, read_runs
from pf_lightning.report.table import build_table

FILES = (
    *("table.md", "table.tex", "table.csv", "report.html"),
    *("figure3.png", "figure3.pdf", "reliability.png", "reliability.pdf"),
)


def write_report(
    folders: Sequence[Path],
    out: Path | None = None,
    note: str = "",
    *,
    baseline: str | Path | None = None,
    names: Mapping[str, str] | None = None,
    rows: Sequence[str] = (),
    columns: Sequence[str] = (),
    person: str | None = None,
    method: str | None = None,
    photos: bool = True,
) -> Path:
    """Print a table for each diary, write `FILES`, and return their folder.

    Args:
        folders: Run folders, or folders with runs anywhere below them.
        out: By default a new folder under `reports`. Only an earlier report's files are replaced.
        note: Printed on every form of the table.
        baseline: The method, run or folder that differences are taken from; by default a frozen 1nn.
        names: What to call methods and runs. `baseline` and `rows` use the names that they had before.
        rows: The methods and runs to show, in this order. They may have wildcards.
        columns: Those of the first table.
        person: Whose timeline the page shows.
        method: Whose predictions the timeline shows.
        photos: Whether the timeline has thumbnails.
    """
    out = new_folder("reports") if out is None else Path(out)
    with claim(out, "report", marker=None):
        refuse_foreign_files(out, FILES)
        comparisons, notes = _comparisons(folders, None if baseline is None else str(baseline), rows, names or {})
        _refuse_unknown_timeline(comparisons, person, method)
        tables = [build_table(comparison, [*filter(None, [note]), *notes], columns) for comparison in comparisons]
        for table in tables:
            show(table)
        panels = [_panels(comparison) for comparison in comparisons]
        figures = [_figures(own) for own in panels]
        contents = {
            "table.md": "\n".join(map(as_markdown, tables)).encode(),
            "table.tex": "\n".join(map(as_latex, tables)).encode(),
            "table.csv": as_csv(comparisons, tables).encode(),
            "report.html": render_page(comparisons, tables, figures, person, method, photos).encode(),
            **(figures[0] if len(figures) == 1 else _figures([panel for own in panels for panel in own])),
        }
        replaced = any((out / name).exists() for name in FILES)
        write_files(out, contents, FILES)
    say(f"Report: {out} ({', '.join(contents)}){', in place of the earlier one' if replaced else ''}")
    if photos:
        say("The page embeds the diary's photos; report --photos false makes one without them.")
    return out


def _comparisons(
    folders: Sequence[Path], baseline: str | None, chosen: Sequence[str], names: Mapping[str, str]
) -> tuple[list[Comparison], list[str]]:
    """One for each diary, and notes on what is in none of them."""
    runs, unfinished = read_runs(folders)
    diaries = [rows for group in group_by_diary(runs) if (rows := gather_rows(group))]
    if not (everything := [row for rows in diaries for row in rows]):
        raise InputError("nothing to report: these runs have no finished person with a scored record")
    for rows in diaries:
        name_rows(rows)
    baselines = [find_baselines(rows, baseline) for rows in diaries]
    if baseline is not None and not any(baselines):
        if (elsewhere := Path(baseline).expanduser()) not in folders and holds_runs(elsewhere):
            return _comparisons([elsewhere, *folders], baseline, chosen, names)
        raise InputError(f"`baseline`: no method, run or run folder is called {baseline!r}. {choices(everything)}")
    shown = _chosen(everything, chosen)
    rename(everything, names)
    tables = [([row for row in shown if row in rows], own) for rows, own in zip(diaries, baselines, strict=True)]
    tables = [(rows, own) for rows, own in tables if rows]
    several = len(tables) > 1
    comparisons = [compare(_title(rows, f" {n}" * several), rows, own) for n, (rows, own) in enumerate(tables, 1)]
    apart = "These runs scored different diaries. Each has its own table, and the tables are not comparable."
    return comparisons, [apart] * several + _left_out(runs, unfinished)


def _chosen(rows: Sequence[Row], patterns: Sequence[str]) -> list[Row]:
    if unknown := [pattern for pattern in patterns if not called(rows, pattern)]:
        raise InputError(f"`rows`: no row is called {unknown[0]!r}. {choices(rows)}")
    return list(dict.fromkeys(row for pattern in patterns for row in called(rows, pattern)) or rows)


def _left_out(runs: Sequence[NamedRun], unfinished: Sequence[str]) -> list[str]:
    reasons = {
        "as unfinished": unfinished,
        "because every person failed": [run.name for run in runs if not run.summary.methods],
        "because no record was scored": [
            run.name for run in runs if run.summary.methods and run.predictions["f1"].isna().all()
        ],
    }
    return [f"Left out {reason}: {', '.join(names)}." for reason, names in reasons.items() if names]


def _title(rows: Sequence[Row], number: str) -> str:
    """Only the file's name, since a path says more than a shared page should."""
    diary = max((row.run.summary.diary for row in rows), key=lambda diary: len(diary.patterns))
    return f"Diary{number}: {Path(diary.path).name}"


def _refuse_unknown_timeline(comparisons: Sequence[Comparison], person: str | None, method: str | None) -> None:
    everything = [row for comparison in comparisons for row in comparison.rows]
    if not (rows := called(everything, method or "*")):
        raise InputError(f"`method`: no run has {method!r}. {choices(everything)}")
    people = [name for row in rows for name in row.lengths]
    if person not in (None, *people):
        raise InputError(f"`person`: {person!r} was not scored. The people are {listed(people)}")


def _figures(panels: Sequence[Panel]) -> dict[str, bytes]:
    drawings = {"figure3": (panels, draw_accuracy), "reliability": (calibrated(panels), draw_reliability)}
    return {
        f"{name}.{kind}": content
        for name, (own, draw) in drawings.items()
        if own
        for kind, content in draw_panels(own, draw, ("png", "pdf")).items()
    }


def _panels(comparison: Comparison) -> list[Panel]:
    panels = []
    for block in comparison.blocks:
        runs = [row.run for row in block.rows]
        kind = " (synthetic)" if any(run.summary.diary.synthetic for run in runs) else ""
        people = counted(len(block.people), "person", "people")
        series = [Series(label, row.candidates, row.seeds) for label, row in zip(block.labels, block.rows, strict=True)]
        setting = listed(run.summary.encoder for run in runs)
        setting += f", {runs[0].summary.update}" if len({run.summary.update for run in runs}) == 1 else ""
        panels.append(Panel(f"{comparison.title}{kind}, {people}. {setting}", series))
    return panels
