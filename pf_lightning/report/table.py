"""A comparison as cells of text, which each format then escapes and lays out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from pf_lightning.experiments.scores import MEAL_FIGURES, percent
from pf_lightning.files.terminal import counted, listed
from pf_lightning.report.columns import COUNTS, FIGURES, GAP_FIGURES, Column, columns_for, figure
from pf_lightning.report.comparison import Block, Comparison
from pf_lightning.report.notes import baseline_notes, cautions, run_notes

_NAMES = ("method", "run")


class Best(str):
    """A cell with the highest value of its column, among the rows on the same people."""


@dataclass(frozen=True)
class Grid:
    """Cells under their columns.

    Attributes:
        sections: A heading and rows for each set of people. The heading is empty where there is only one set.
    """

    caption: str
    columns: list[Column]
    sections: list[tuple[str, list[list[str]]]]
    footnotes: list[str]

    @property
    def header(self) -> list[str]:
        return [column.heading for column in self.columns]


@dataclass(frozen=True)
class Table:
    """One diary's Table I, and then further figures.

    Attributes:
        cautions: What could mislead.
    """

    title: str
    grids: list[Grid]
    cautions: list[str]


def build_table(comparison: Comparison, notes: Sequence[str], chosen: Sequence[str] = ()) -> Table:
    """`chosen` has the keys of the first grid's columns. By default, one that every row agrees on is a footnote."""
    rows, keys = comparison.rows, list(chosen)
    same = {}
    for key in ("run", "candidates", *COUNTS):
        if len(cells := set(map(columns_for(key, comparison)[0].cell, rows))) == 1:
            same[key] = cells.pop()
    if not keys:
        keys = [key for key in (*_NAMES, "candidates", "seeds", "steps") if key not in same]
        keys += ["difference"] * bool(comparison.differences) + ["p"] * bool(comparison.p_values)
    footnotes = run_notes(rows) + (baseline_notes(comparison) if not chosen or {"difference", "p"} & {*keys} else [])
    if facts := [f"{key}: {value}" for key, value in same.items() if key not in (*keys, "run")]:
        footnotes.insert(0, f"In every row, {'; '.join(facts)}.")
    grids = [_grid("", [column for key in keys for column in columns_for(key, comparison)], comparison, footnotes)]

    names = [columns_for(key, comparison)[0] for key in [key for key in keys if key in _NAMES] or _NAMES]
    left_out = {*keys, "final", *(() if comparison.several_foods else MEAL_FIGURES)}
    unit = "days" if all(GAP_FIGURES["days"].keys() & row.figures.keys() for row in rows) else "photos"
    for caption, figures in {
        "Further figures in %, as means over people": {key: FIGURES[key] for key in FIGURES if key not in left_out},
        f"Foods named rightly in %, by the {unit} since the person last ate them": GAP_FIGURES[unit],
    }.items():
        known = [key for key in figures if any(not math.isnan(row.figures.get(key, math.nan)) for row in rows)]
        if known:
            grids.append(_grid(caption, [*names, *(figure(key, figures[key]) for key in known)], comparison, []))
    return Table(comparison.title, grids, [*notes, *cautions(comparison)])


def people_heading(block: Block) -> str:
    return f"{counted(len(block.people), 'person', 'people')}: {listed(block.people)}"


def _grid(caption: str, columns: list[Column], comparison: Comparison, footnotes: list[str]) -> Grid:
    sections = [
        (
            people_heading(block) if len(comparison.blocks) > 1 else "",
            [list(cells) for cells in zip(*(_cells(column, block) for column in columns), strict=True)],
        )
        for block in comparison.blocks
    ]
    return Grid(caption, columns, sections, [*dict.fromkeys(one.note for one in columns if one.note), *footnotes])


def _cells(column: Column, block: Block) -> list[str]:
    """Values that are printed alike tie, and where every row ties none is the best."""
    cells = [column.cell(row) for row in block.rows]
    scores = [column.score(row) for row in block.rows] if column.score else []
    if len({percent(score) for score in scores if not math.isnan(score)}) < 2:
        return cells
    best = percent(max(score for score in scores if not math.isnan(score)))
    return [Best(cell) if percent(score) == best else cell for cell, score in zip(cells, scores, strict=True)]
