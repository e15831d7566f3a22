"""A comparison as cells of text, which each format then escapes and lays out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from pf_lightning.experiments.scores import MEAL_FIGURES
from pf_lightning.files.terminal import counted, listed
from pf_lightning.report.comparison import FROZEN, Block, Comparison, Row
from pf_lightning.report.notes import baseline_notes, cautions

TEXT_COLUMNS = ("method", "run", "encoder", "update", "candidates")
_NOTHING = "–"


@dataclass(frozen=True)
class Table:
    """One diary's Table I.

    Attributes:
        sections: A heading and rows for each set of people. The heading is empty where there is only one set.
        cautions: What could mislead.
        footnotes: The updates in full, the baselines, and what the columns mean.
    """

    title: str
    header: list[str]
    sections: list[tuple[str, list[list[str]]]]
    cautions: list[str]
    footnotes: list[str]


def build_table(comparison: Comparison, notes: Sequence[str]) -> Table:
    updates = list(dict.fromkeys(row.run.summary.update for row in comparison.rows if row.run.summary.update != FROZEN))
    steps = [f"t={step}" for step in comparison.steps]
    meals = MEAL_FIGURES.values() if comparison.several_foods else ()
    header = [*TEXT_COLUMNS, "people", *steps, *meals, "first-time", "repeat", f"Δ from {comparison.baseline} [95%]"]
    sections = [
        (
            people_heading(block) if len(comparison.blocks) > 1 else "",
            [_cells(row, comparison, updates) for row in block.rows],
        )
        for block in comparison.blocks
    ]
    footnotes = [
        *(f"[{number}] {update}." for number, update in enumerate(updates, 1)),
        *baseline_notes(comparison),
        f"Cumulative {comparison.headline} in %, mean ± std over people. "
        "First-time: photos with a food that the person had not logged before.",
        "Δ: points at each person's last record that both scored, with a 95% t-interval over the people they share.",
        "Candidates: seen is the person's earlier foods; known adds a base set or a vocabulary.",
    ]
    return Table(comparison.title, header, sections, [*notes, *cautions(comparison)], footnotes)


def people_heading(block: Block) -> str:
    return f"{counted(len(block.people), 'person', 'people')}: {listed(block.people)}"


def percent(share: float) -> str:
    return _NOTHING if math.isnan(share) else f"{100 * share:.1f}"


def _cells(row: Row, comparison: Comparison, updates: list[str]) -> list[str]:
    update = row.run.summary.update
    return [
        row.method,
        row.run.name,
        row.run.summary.encoder,
        update if update == FROZEN else f"{update.partition(' ')[0].rstrip(',')} [{updates.index(update) + 1}]",
        row.candidates,
        str(len(row.lengths)),
        *(_accuracy(row, step) for step in comparison.steps),
        *map(percent, row.meal_figures.values() if comparison.several_foods else ()),
        percent(row.share(first_time=True)),
        percent(row.share(first_time=False)),
        _difference(row),
    ]


def _accuracy(row: Row, step: int) -> str:
    values = row.at(step)
    if values.empty:
        return _NOTHING
    spread = f" ± {percent(values.std())}" if len(values) > 1 else ""
    return percent(values.mean()) + spread + _count(len(values), row)


def _difference(row: Row) -> str:
    if (gap := row.difference) is None:
        return "baseline" if row.is_baseline else _NOTHING
    interval = f" [{100 * gap.low:+z.1f}, {100 * gap.high:+z.1f}]" if gap.people > 1 else ""
    return f"{100 * gap.mean:+z.1f}{interval}{_count(gap.people, row)}"


def _count(people: int, row: Row) -> str:
    return "" if people == len(row.lengths) else f" (n={people})"
