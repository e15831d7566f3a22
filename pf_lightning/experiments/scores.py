"""Figures from one method's rows of `predictions.csv`. Rows with no `f1` are in none of them."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from pf_lightning.core.accuracy import cumulative_share
from pf_lightning.core.labels import food_key
from pf_lightning.experiments.confidence import Acceptance, Bin, acceptance, auroc, calibration_error, reliability

_LATEST_STEPS = 50
NEVER, NOTHING = "never", "–"
GAPS = {
    "days": {"<1": 0, "1-3": 1, "3-7": 3, "7-30": 7, "30+": 30},
    "photos": {"1": 1, "2-3": 2, "4-10": 4, "11-30": 11, "31-100": 31, "101+": 101},
}
"""For each unit of the time since a food was last eaten, its ranges and where they start."""
MEAL_FIGURES = {"precision": "precision", "recall": "recall", "wholly_right": "wholly right"}
FURTHER_FIGURES = {"balanced": "balanced", "top5": "top-5", "last50": "last 50"}
"""Each one's field, and its heading in a table."""


@dataclass(frozen=True)
class AtStep:
    """C(t) over the `people` who reached t. Shares run from 0 to 1, and `std` is the sample one."""

    mean: float
    std: float | None
    ceiling: float
    people: int


@dataclass(frozen=True)
class MethodFigures:
    """One classifier's results. A figure is None where no record gives it.

    Attributes:
        accuracy: Cumulative F1, which with one food a photo is the share of hits.
        final: That at each person's last record, as a mean over people. One who failed counts as 0.
        top5: The same for a right food being among the first five.
        precision: The same for the share of the predicted foods that were eaten.
        recall: The same for the share of the eaten foods that were predicted.
        wholly_right: The same for the predicted foods being just those eaten.
        balanced: The same for the share of a food's photos on which it was predicted, as a mean over their foods.
        last50: The same for F1 over their last 50 steps, less anyone who has no score in those.
        since_last_eaten: For each unit and range of `GAPS`, the share of the foods that were predicted.
        accepted: By the precision in %.
        first_time_calibration_error: On the photos with a food that the person had not logged before.
        labels_matched: How many of the diary's foods it knew beforehand, if it knew any foods.
        tuned: The settings chosen on the tuning diary.
    """

    candidates: str
    accuracy: dict[int, AtStep] = field(default_factory=dict)
    final: float | None = None
    top5: float | None = None
    precision: float | None = None
    recall: float | None = None
    wholly_right: float | None = None
    balanced: float | None = None
    last50: float | None = None
    since_last_eaten: dict[str, dict[str, float]] = field(default_factory=dict)
    reliability: list[Bin] = field(default_factory=list)
    accepted: dict[int, Acceptance] = field(default_factory=dict)
    calibration_error: float | None = None
    first_time_calibration_error: float | None = None
    unknown_auroc: float | None = None
    labels_matched: int | None = None
    tuned: dict[str, Any] = field(default_factory=dict)


def method_figures(rows: pd.DataFrame, candidates: str, people: int) -> MethodFigures:
    """`people` is the diary's number of them. Those with no rows failed; those with no scored row do not count."""
    if (scored := rows.dropna(subset="f1")).empty:
        return MethodFigures(candidates)
    accuracy, ceiling = curves(rows), curves(rows, "ceiling")
    at_steps = {}
    for step in report_steps(len(accuracy)):
        if len(values := accuracy.loc[step].dropna()):
            std = values.std() if len(values) > 1 else None
            at_steps[step] = AtStep(values.mean(), std, ceiling.loc[step].mean(), len(values))
    foods = food_scores(rows)
    each, failed = person_figures(rows, foods), people - rows["person"].nunique()
    means = {str(name): own.sum() / (own.count() + failed) for name, own in each.items() if own.count()}
    figures = MethodFigures(candidates, at_steps, since_last_eaten=since_last_eaten(foods), **means)
    if (answered := scored.dropna(subset="probability")).empty:
        return figures
    new = answered[answered["first_time"] == 1]
    return replace(
        figures,
        reliability=reliability(answered["probability"], answered["hit"]),
        accepted=acceptance(rows),
        calibration_error=calibration_error(answered["probability"], answered["hit"]),
        first_time_calibration_error=calibration_error(new["probability"], new["hit"]) if len(new) else None,
        unknown_auroc=auroc(answered["unknown"], answered["ceiling"] < 1),
    )


def person_figures(rows: pd.DataFrame, foods: pd.DataFrame) -> pd.DataFrame:
    """A row for each scored person, with the shares that `MethodFigures` averages. `foods` is `food_scores(rows)`."""
    scored = rows.dropna(subset="f1").reset_index(drop=True)
    latest = scored["step"] > scored["person"].map(rows.groupby("person")["step"].max()) - _LATEST_STEPS
    each = meal_scores(scored).assign(
        final=scored["f1"], top5=scored["rank"].le(5).fillna(False), last50=scored["f1"].where(latest)
    )
    balanced = foods.groupby(["person", "food"])["predicted"].mean().groupby("person").mean()
    return each.astype(float).groupby(scored["person"]).mean().assign(balanced=balanced)


def food_scores(rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each food of each scored record: whether it was `predicted`, and the time since it was last eaten.

    That is in each unit of `GAPS`. It is infinite for a new food, and NaN where either record has no time.
    """
    texts = {*rows["foods"].unique(), *rows["predicted_foods"].unique()}
    keys = {text: set(map(food_key, json.loads(text))) for text in texts}
    times = pd.to_datetime(rows["eaten_at"], utc=True, format="ISO8601", errors="coerce")
    records = rows[["person", "step", "f1", "foods", "predicted_foods"]].assign(
        days=(times - times.min()).dt.total_seconds() / 86400 if times.notna().any() else np.nan
    )
    foods = pd.DataFrame(
        [
            (person, food, f1, float(food in keys[predicted]), step, days)
            for person, step, f1, eaten, predicted, days in records.sort_values("step").itertuples(index=False)
            for food in sorted(keys[eaten])
        ],
        columns=["person", "food", "f1", "predicted", "photos", "days"],
    )
    gaps = foods.groupby(["person", "food"])[list(GAPS)].diff().round(6).clip(lower=0)
    gaps[gaps["photos"].isna()] = np.inf
    return foods.assign(**gaps).dropna(subset="f1")


def since_last_eaten(foods: pd.DataFrame) -> dict[str, dict[str, float]]:
    """From `food_scores`, as means over the people who have foods in a range. Days are left out without times."""
    found = {}
    for unit, starts in GAPS.items():
        if np.isfinite(foods[unit]).any():
            ranges = pd.cut(foods[unit], [*starts.values(), np.inf], right=False, labels=list(starts))
            ranges = ranges.cat.add_categories(NEVER).mask(np.isinf(foods[unit]), NEVER)
            each = foods["predicted"].groupby([ranges, foods["person"]], observed=True).mean()
            found[unit] = {str(name): float(own.mean()) for name, own in each.groupby(level=0, observed=True)}
    return found


def food_lists(column: pd.Series[str]) -> pd.Series[Any]:
    """`foods` or `predicted_foods`, as lists."""
    lists = {text: json.loads(text) for text in column.unique()}
    return pd.Series([lists[text] for text in column.tolist()], column.index, object)


def meal_scores(scored: pd.DataFrame) -> pd.DataFrame:
    """Each row's `MEAL_FIGURES`. Predicting nothing has a precision of 0, so that it gains nothing."""
    eaten, predicted = (food_lists(scored[name]).map(len) for name in ("foods", "predicted_foods"))
    right = (scored["f1"] * (eaten + predicted) / 2).round()
    return pd.DataFrame(
        {"precision": right / predicted.clip(lower=1), "recall": right / eaten, "wholly_right": scored["f1"] == 1}
    )


def has_several_foods(rows: pd.DataFrame) -> bool:
    return any(len(json.loads(text)) > 1 for text in rows["foods"].unique())


def headline(several_foods: bool) -> str:
    """What C(t) is called."""
    return "F1" if several_foods else "accuracy"


def percent(share: float | None) -> str:
    return NOTHING if share is None or math.isnan(share) else f"{100 * share:.1f}"


def report_steps(length: int) -> list[int]:
    """The quarters of the longest pattern: 75, 150, 225 and 300 for the paper's."""
    return sorted({max(1, round(length * quarter / 4)) for quarter in (1, 2, 3, 4)})


def curves(rows: pd.DataFrame, column: str = "f1") -> pd.DataFrame:
    """C(t) with a row for each step and a column for each person who was scored.

    It is NaN before a person's first scored record and after their last record.
    """
    rows = rows[rows["person"].isin(rows.loc[rows[column].notna(), "person"].unique())]
    scores, steps = (
        rows.assign(cell=rows[name]).pivot(index="step", columns="person", values="cell") for name in (column, "step")
    )
    return scores.apply(cumulative_share).where(steps.notna()) if len(rows) else scores


def mean_of(seeds: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Of tables with the same rows and columns."""
    return sum(seeds[1:], seeds[0]) / len(seeds)


def by_person(rows: pd.DataFrame) -> pd.Series[float]:
    """The mean F1 of each person who has a score in these rows."""
    return rows.groupby("person", sort=False)["f1"].mean().dropna()
