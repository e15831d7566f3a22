"""Figures from one method's rows of `predictions.csv`. Rows with no `f1` are in none of them."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pf_lightning.core.accuracy import cumulative_share

_CALIBRATION_BINS = 15
MEAL_FIGURES = {"precision": "precision", "recall": "recall", "wholly_right": "wholly right"}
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
    calibration_error: float | None = None
    first_time_calibration_error: float | None = None
    unknown_auroc: float | None = None
    labels_matched: int | None = None
    tuned: dict[str, Any] = field(default_factory=dict)


def method_figures(rows: pd.DataFrame, candidates: str, people: int) -> MethodFigures:
    """`people` is the diary's number of them. Those with no rows failed; those with no scored row do not count."""
    if (scored := rows.dropna(subset="f1")).empty:
        return MethodFigures(candidates)
    people -= rows["person"].nunique() - scored["person"].nunique()
    accuracy, ceiling = curves(rows), curves(rows, "ceiling")
    at_steps = {}
    for step in report_steps(len(accuracy)):
        if len(values := accuracy.loc[step].dropna()):
            std = values.std() if len(values) > 1 else None
            at_steps[step] = AtStep(values.mean(), std, ceiling.loc[step].mean(), len(values))
    each = meal_scores(scored).assign(final=scored["f1"], top5=scored["rank"].le(5).fillna(False)).astype(float)
    figures = MethodFigures(candidates, at_steps, **(each.groupby(scored["person"]).mean().sum() / people).to_dict())
    if (answered := scored.dropna(subset="probability")).empty:
        return figures
    new = answered[answered["first_time"] == 1]
    return replace(
        figures,
        calibration_error=calibration_error(answered["probability"], answered["hit"]),
        first_time_calibration_error=calibration_error(new["probability"], new["hit"]) if len(new) else None,
        unknown_auroc=auroc(answered["unknown"], answered["ceiling"] < 1),
    )


def food_lists(column: "pd.Series[str]") -> "pd.Series[Any]":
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


def by_person(rows: pd.DataFrame) -> "pd.Series[float]":
    """The mean F1 of each person who has a score in these rows."""
    return rows.groupby("person", sort=False)["f1"].mean().dropna()


def calibration_error(confidence: ArrayLike, hits: ArrayLike) -> float:
    """Expected calibration error of the top prediction, over 15 bins of equal width."""
    confidence = np.asarray(confidence, float)
    bins = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - np.asarray(hits, float))).sum() / len(bins))


def auroc(scores: ArrayLike, positives: ArrayLike) -> float | None:
    """The chance that a positive outscores a negative; None without both."""
    from sklearn.metrics import roc_auc_score  # Slow to import, and only calibrated methods need it.

    return float(roc_auc_score(positives, scores)) if len(np.unique(positives)) == 2 else None
