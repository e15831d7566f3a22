"""What each column of a table shows."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from pf_lightning.core.errors import InputError
from pf_lightning.experiments.confidence import PRECISIONS
from pf_lightning.experiments.scores import FURTHER_FIGURES, GAPS, MEAL_FIGURES, NEVER, NOTHING, percent
from pf_lightning.files.terminal import counted
from pf_lightning.report.comparison import Comparison
from pf_lightning.report.rows import Row

TEXTS: dict[str, Callable[[Row], str]] = {
    "method": lambda row: row.method,
    "run": lambda row: row.name,
    "encoder": lambda row: row.run.summary.encoder,
    "update": lambda row: row.run.summary.update,
    "candidates": lambda row: row.candidates,
}
COUNTS: dict[str, Callable[[Row], int]] = {"people": lambda row: len(row.lengths), "seeds": lambda row: len(row.runs)}
FIGURES = {
    "final": "final",
    **MEAL_FIGURES,
    "first_time": "first-time",
    "repeat": "repeat",
    **FURTHER_FIGURES,
    **{f"accepted{precision}": f"accepted at {precision}%" for precision in PRECISIONS},
}
"""The heading of each of `Row.figures`."""
GAP_FIGURES = {unit: {f"{unit}_{gap}": gap for gap in (*ranges, NEVER)} for unit, ranges in GAPS.items()}

_NOTES = {
    "candidates": "Candidates: seen is the person's earlier foods; known adds a base set or a vocabulary.",
    "final": "Final: over all of a person's records.",
    "first_time": "First-time: photos with a food that the person had not logged before.",
    "balanced": "Balanced: each of a person's foods counts equally.",
    "last50": "Last 50: over each person's last 50 steps.",
    **dict.fromkeys(
        (f"accepted{precision}" for precision in PRECISIONS),
        "Accepted: the share of photos, surest first, that can be taken at that precision. "
        "The threshold is chosen on these same photos.",
    ),
}
_SMALLEST_P = 0.001


@dataclass(frozen=True)
class Column:
    """`score` is given where the highest value is the best."""

    heading: str
    cell: Callable[[Row], str]
    score: Callable[[Row], float] | None = None
    is_text: bool = False
    note: str = ""


def columns_for(key: str, comparison: Comparison) -> list[Column]:
    """`steps` stands for a column at each quarter of the longest pattern, and any other key for one column."""
    if key == "steps":
        return [_at_step(step, comparison) for step in comparison.steps]
    if step := re.fullmatch(r"t=?([1-9]\d*)", key):
        return [_at_step(int(step[1]), comparison)]
    if key in TEXTS:
        return [Column(key, TEXTS[key], is_text=True, note=_NOTES.get(key, ""))]
    if key in COUNTS:
        return [Column(key, lambda row: str(COUNTS[key](row)))]
    if key in FIGURES:
        return [figure(key, FIGURES[key])]
    if key in ("difference", "p"):
        return [_difference(comparison) if key == "difference" else _p_value(comparison)]
    known = [*TEXTS, *COUNTS, "steps", "t=N", *FIGURES, "difference", "p"]
    raise InputError(f"`columns`: there is no {key!r}. The columns are {', '.join(known)}")


def figure(key: str, heading: str) -> Column:
    def score(row: Row) -> float:
        return row.figures.get(key, math.nan)

    return Column(heading, lambda row: percent(score(row)), score, note=_NOTES.get(key, ""))


def _at_step(step: int, comparison: Comparison) -> Column:
    def cell(row: Row) -> str:
        if (values := row.at(step)).empty:
            return NOTHING
        spread = f" ± {percent(values.std())}" if len(values) > 1 else ""
        return percent(values.mean()) + spread + _count(len(values), row)

    seeds = ", each of them a mean over the seeds" if _has_seeds(comparison) else ""
    note = f"Cumulative {comparison.headline} in %, mean ± std over people{seeds}."
    return Column(f"t={step}", cell, lambda row: row.at(step).mean(), note=note)


def _difference(comparison: Comparison) -> Column:
    def cell(row: Row) -> str:
        if (gap := comparison.differences.get(row)) is None:
            return "baseline" if row in comparison.baselines else NOTHING
        interval = f" [{100 * gap.low:+z.1f}, {100 * gap.high:+z.1f}]" if gap.is_tested else ""
        return f"{100 * gap.mean:+z.1f}{interval}{_count(gap.people, row)}"

    over = "the people they share" + (" and over seeds" if _has_seeds(comparison) else "")
    note = f"Δ: points gained at each person's last record that both scored, with a 95% t-interval over {over}."
    return Column("Δ [95%]", cell, note=note)


def _p_value(comparison: Comparison) -> Column:
    def cell(row: Row) -> str:
        p = comparison.p_values.get(row)
        return NOTHING if p is None else f"<{_SMALLEST_P}" if p < _SMALLEST_P else f"{p:.3f}"

    tests = counted(len(comparison.p_values), "comparison")
    note = f"p: paired two-sided t-test, with Holm's correction for {tests}. Δ's interval is not corrected."
    return Column("p", cell, note=note)


def _has_seeds(comparison: Comparison) -> bool:
    return any(len(row.runs) > 1 for row in (*comparison.rows, *comparison.baselines))


def _count(people: int, row: Row) -> str:
    return "" if people == len(row.lengths) else f" (n={people})"
