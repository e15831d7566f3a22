"""The table in the terminal, Markdown, LaTeX and CSV. Users' text stays text in each."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from rich.cells import cell_len

from pf_lightning.core.labels import printable
from pf_lightning.files.spreadsheet import csv_text
from pf_lightning.files.terminal import console, print_table, say
from pf_lightning.report.comparison import Comparison, Row
from pf_lightning.report.table import TEXT_COLUMNS, Table

_KEY_COLUMNS = [0, 1]
_COLUMN_GAP = 2
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|&$~#]")
_LATEX = str.maketrans(
    {special: "\\" + special for special in "&%$#_{}"}
    | {special: f"{{{special}}}" for special in "[]*-`"}  # Options of a line break, and ligatures.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "Δ": r"$\Delta$",
        "–": "--",
    }
)


def show(table: Table) -> None:
    say(table.title)
    for heading, rows in table.sections:
        if heading:
            say(f"\n{heading}")
        for columns in _parts([table.header, *rows], console().width):
            say("")
            print_table([table.header[i] for i in columns], [[row[i] for i in columns] for row in rows])
    say("\n".join(["", *map(printable, [*table.cautions, *table.footnotes]), ""]))


def as_markdown(table: Table) -> str:
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(_markdown, cells))} |"

    numbers = len(table.header) - len(TEXT_COLUMNS)
    lines = [f"## {_markdown(table.title)}", ""]
    for heading, rows in table.sections:
        lines += [f"### {_markdown(heading)}", ""] if heading else []
        lines += [line(table.header), "|" + "---|" * len(TEXT_COLUMNS) + "--:|" * numbers, *map(line, rows), ""]
    lines += [f"- {_markdown(note)}" for note in (*table.cautions, *table.footnotes)]
    return "\n".join(lines) + "\n"


def as_latex(table: Table) -> str:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(_latex, cells)) + r" \\"

    width = len(table.header)
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}.",
        r"\begin{table*}",
        rf"\caption{{{_latex(table.title)}}}",
        r"\resizebox{\linewidth}{!}{%",
        rf"\begin{{tabular}}{{{('l' * len(TEXT_COLUMNS)).ljust(width, 'r')}}}",
        r"\toprule",
        line(table.header),
    ]
    for heading, rows in table.sections:
        lines.append(r"\midrule")
        lines += [rf"\multicolumn{{{width}}}{{l}}{{\emph{{{_latex(heading)}}}}} \\"] if heading else []
        lines += map(line, rows)
    lines += [r"\bottomrule", r"\end{tabular}}", r"\par\smallskip\footnotesize\raggedright"]
    lines += [rf"{_latex(note)}\par" for note in (*table.cautions, *table.footnotes)]
    return "\n".join([*lines, r"\end{table*}", ""])


def as_csv(comparisons: Sequence[Comparison], tables: Sequence[Table]) -> str:
    """A line for each row, with numbers as numbers and the table's cautions in the last column."""
    steps = sorted({step for comparison in comparisons for step in comparison.steps})
    meals = any(comparison.several_foods for comparison in comparisons)
    lines = [
        {"diary": table.title, "group": group, **_fields(row, steps, meals), "notes": " ".join(table.cautions)}
        for comparison, table in zip(comparisons, tables, strict=True)
        for group, block in enumerate(comparison.blocks, 1)
        for row in block.rows
    ]
    return csv_text(pd.DataFrame(lines))


def _fields(row: Row, steps: Sequence[int], meals: bool) -> dict[str, Any]:
    texts = (row.method, row.run.name, row.run.summary.encoder, row.run.summary.update, row.candidates)
    fields: dict[str, Any] = {**dict(zip(TEXT_COLUMNS, map(printable, texts), strict=True)), "people": len(row.lengths)}
    for step in steps:
        values = 100 * row.at(step)
        fields |= {f"mean_t{step}": values.mean(), f"std_t{step}": values.std(), f"people_t{step}": len(values)}
    if meals:
        fields |= {name: 100 * share for name, share in row.meal_figures.items()}
    gap = row.difference
    return fields | {
        "first_time": 100 * row.share(first_time=True),
        "repeat": 100 * row.share(first_time=False),
        "baseline": row.baseline and printable(f"{row.baseline.method} ({row.baseline.run.name})"),
        "difference": gap and 100 * gap.mean,
        "difference_low": gap and 100 * gap.low,
        "difference_high": gap and 100 * gap.high,
        "difference_people": gap and gap.people,
    }


def _parts(rows: Sequence[Sequence[str]], width: int) -> Iterator[list[int]]:
    """Sets of columns that each fit the terminal, since folding a number over lines makes it unreadable."""
    widths = [max(cell_len(printable(cell)) for cell in column) + _COLUMN_GAP for column in zip(*rows, strict=True)]
    part: list[int] = []
    for column in range(len(_KEY_COLUMNS), len(widths)):
        if part and sum(widths[i] for i in (*_KEY_COLUMNS, *part, column)) > width:
            yield _KEY_COLUMNS + part
            part = []
        part.append(column)
    yield _KEY_COLUMNS + part


def _markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", printable(text))


def _latex(text: str) -> str:
    return printable(text).translate(_LATEX)
