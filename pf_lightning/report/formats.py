"""The table in the terminal, Markdown and CSV. Users' text stays text in each."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from rich.cells import cell_len

from pf_lightning.core.labels import printable
from pf_lightning.experiments.scores import MEAL_FIGURES
from pf_lightning.files.spreadsheet import csv_text
from pf_lightning.files.terminal import console, print_table, say
from pf_lightning.report.columns import COUNTS, FIGURES, GAP_FIGURES, TEXTS
from pf_lightning.report.comparison import Comparison
from pf_lightning.report.rows import Row
from pf_lightning.report.table import Best, Table

_COLUMN_GAP = 2
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|&$~#]")


def show(table: Table) -> None:
    say(table.title)
    for grid in table.grids:
        if grid.caption:
            say(grid.caption)
        for heading, rows in grid.sections:
            if heading:
                say(f"\n{heading}")
            for columns in _parts([grid.header, *rows], console().width):
                say("")
                print_table([grid.header[i] for i in columns], [[row[i] for i in columns] for row in rows])
        notes = [*(() if grid.caption else table.cautions), *grid.footnotes]
        say("\n".join(["", *map(printable, notes), ""]) if notes else "")


def as_markdown(table: Table) -> str:
    def line(cells: Sequence[str]) -> str:
        marked = (f"**{_markdown(cell)}**" if isinstance(cell, Best) else _markdown(cell) for cell in cells)
        return f"| {' | '.join(marked)} |"

    lines = [f"## {_markdown(table.title)}", ""]
    for grid in table.grids:
        lines += [f"### {_markdown(grid.caption)}", ""] if grid.caption else []
        rule = "|" + "".join("---|" if column.is_text else "--:|" for column in grid.columns)
        for heading, rows in grid.sections:
            lines += [f"#### {_markdown(heading)}", ""] if heading else []
            lines += [line(grid.header), rule, *map(line, rows), ""]
        if notes := [*(() if grid.caption else table.cautions), *grid.footnotes]:
            lines += [*(f"- {_markdown(note)}" for note in notes), ""]
    return "\n".join(lines)


def as_csv(comparisons: Sequence[Comparison], tables: Sequence[Table]) -> str:
    """A line for each row, with every figure as a number and the table's cautions in the last column."""
    steps = sorted({step for comparison in comparisons for step in comparison.steps})
    meals = any(comparison.several_foods for comparison in comparisons)
    figures = [key for key in FIGURES if meals or key not in MEAL_FIGURES]
    figures += [key for keys in GAP_FIGURES.values() for key in keys]
    lines = [
        {"diary": table.title, "group": group, **_fields(row, comparison, steps, figures)}
        | {"folders": printable(" ".join(run.name for run in row.runs)), "notes": " ".join(table.cautions)}
        for comparison, table in zip(comparisons, tables, strict=True)
        for group, block in enumerate(comparison.blocks, 1)
        for row in block.rows
    ]
    return csv_text(pd.DataFrame(lines))


def _fields(row: Row, comparison: Comparison, steps: Sequence[int], figures: Sequence[str]) -> dict[str, Any]:
    fields: dict[str, Any] = {key: printable(text(row)) for key, text in TEXTS.items()}
    fields |= {key: count(row) for key, count in COUNTS.items()}
    for step in steps:
        values = 100 * row.at(step)
        fields |= {f"mean_t{step}": values.mean(), f"std_t{step}": values.std(), f"people_t{step}": len(values)}
    gap = comparison.differences.get(row)
    return fields | {
        **{key: 100 * row.figures[key] if key in row.figures else None for key in figures},
        "baseline": gap and printable(gap.baseline.label),
        "difference": gap and 100 * gap.mean,
        "difference_low": gap and 100 * gap.low,
        "difference_high": gap and 100 * gap.high,
        "difference_people": gap and gap.people,
        "p_uncorrected": gap and gap.p,
        "p": comparison.p_values.get(row),
    }


def _parts(rows: Sequence[Sequence[str]], width: int) -> Iterator[list[int]]:
    """Sets of columns that each fit the terminal, since folding a number over lines makes it unreadable."""
    widths = [max(cell_len(printable(cell)) for cell in column) + _COLUMN_GAP for column in zip(*rows, strict=True)]
    names = [column for column, heading in enumerate(rows[0]) if heading in ("method", "run")]
    part: list[int] = []
    for column in (column for column in range(len(widths)) if column not in names):
        if part and sum(widths[i] for i in (*names, *part, column)) > width:
            yield sorted(names + part)
            part = []
        part.append(column)
    yield sorted(names + part)


def _markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", printable(text))
