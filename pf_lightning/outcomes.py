"""How one prediction fared."""

from typing import NamedTuple

import numpy as np

from pf_lightning.classifiers import Scores
from pf_lightning.data.records import Record
from pf_lightning.errors import TrainingError


class Outcome(NamedTuple):
    """One method's answer at one step.

    Attributes:
        rank: The right food's place among the candidates, from 1; None if it was not one.
        first_time: The person had not logged this food before.
        probability: Of the prediction, for a calibrated classifier.
        unknown: The probability of a food that is no candidate, likewise.
    """

    method: str
    step: int
    label: str
    prediction: str | None
    rank: int | None
    first_time: bool
    repeated_photo: bool
    probability: float | None
    unknown: float | None


def judge(method: str, scores: Scores, record: Record, first_time: bool) -> Outcome:
    values = scores.values.numpy()
    if np.isnan(values).any():
        raise TrainingError(f"{method} gave scores that are not numbers at step {record.step}")
    probability = float(values.max()) if scores.unknown is not None and len(values) else None
    rank = scores.rank(record.label)
    return Outcome(
        method,
        record.step,
        record.label,
        scores.best,
        rank,
        first_time,
        record.repeated_photo,
        probability,
        scores.unknown,
    )
