"""Figures from one method's rows of `predictions.csv`."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

_CALIBRATION_BINS = 15


def report_steps(length: int) -> list[int]:
    """The quarters of the longest pattern: 75, 150, 225 and 300 for the paper's."""
    return sorted({max(1, round(length * quarter / 4)) for quarter in (1, 2, 3, 4)})


def curves(rows: pd.DataFrame, hits: "pd.Series[Any] | None" = None) -> pd.DataFrame:
    """C(t) with a row for each step and a column for each person, NaN after a person's last record."""
    table = rows.assign(hit=rows["hit"] if hits is None else hits).pivot(index="step", columns="person", values="hit")
    return table.astype(float).cumsum().div(table.index, axis=0)


def final_accuracy(rows: pd.DataFrame, hits: "pd.Series[Any] | None" = None) -> "pd.Series[float]":
    """Each person's C(t) at their own last record."""
    return (rows["hit"] if hits is None else hits).astype(float).groupby(rows["person"], sort=False).mean()


def calibration_error(confidence: ArrayLike, hits: ArrayLike) -> float:
    """Expected calibration error of the top prediction, over 15 bins of equal width."""
    confidence = np.asarray(confidence, float)
    bins = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - np.asarray(hits, float))).sum() / len(bins))


def auroc(scores: ArrayLike, positives: ArrayLike) -> float | None:
    """The chance that a positive outscores a negative; None without both."""
    from sklearn.metrics import roc_auc_score  # Slow to import, and only calibrated methods need it.

    return float(roc_auc_score(positives, scores)) if len(np.unique(positives)) == 2 else None


def method_figures(rows: pd.DataFrame) -> dict[str, Any]:
    """What `summary.json` says of a method. Shares run from 0 to 1; `std` is the sample one, over people."""
    accuracy, ceiling = curves(rows), curves(rows, rows["rank"].notna())
    figures: dict[str, Any] = {
        "accuracy": {
            str(step): {
                "mean": accuracy.loc[step].mean(),
                "std": accuracy.loc[step].std() if accuracy.loc[step].count() > 1 else None,
                "ceiling": ceiling.loc[step].mean(),
                "people": int(accuracy.loc[step].count()),
            }
            for step in report_steps(len(accuracy))
        },
        "final": final_accuracy(rows).mean(),
        "top5": final_accuracy(rows, rows["rank"].le(5).fillna(False)).mean(),
    }
    if len(answered := rows.dropna(subset="probability")):
        figures["calibration_error"] = calibration_error(answered["probability"], answered["hit"])
        figures["unknown_auroc"] = auroc(answered["unknown"], answered["rank"].isna())
    return figures
