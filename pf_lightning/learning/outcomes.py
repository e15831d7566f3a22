"""How an answer fared."""

from dataclasses import dataclass

from pf_lightning.classifiers import Query, Scores
from pf_lightning.core.errors import TrainingError
from pf_lightning.core.labels import food_key
from pf_lightning.data.records import Record
from pf_lightning.learning.learner import Learner


@dataclass(frozen=True)
class Outcome:
    """One method's answer to one record.

    Attributes:
        rank: The right food's place among the candidates, from 1; None if it was not one.
        first_time: The person had not logged this food before.
        probability: Of the prediction, for a calibrated classifier.
        unknown: The probability of a food that is no candidate, likewise.
    """

    record: Record
    method: str
    prediction: str | None
    rank: int | None
    first_time: bool
    probability: float | None
    unknown: float | None

    @property
    def step(self) -> int:
        return self.record.step

    @property
    def label(self) -> str:
        return self.record.label


def judge(learner: Learner, query: Query, record: Record) -> list[Outcome]:
    """Ask the learner, which has not yet been told the record's foods, and score each classifier."""
    # A photo logged before would find itself, in the memory or in the weights, so it is not asked about.
    answers = dict.fromkeys(learner.classifiers, Scores.nothing()) if record.repeated_photo else learner.answer(query)
    first_time = any(food_key(food) not in learner.memory.index for food in record.foods)
    outcomes = []
    for method, scores in answers.items():
        if scores.values.isnan().any():
            raise TrainingError(f"{method} gave scores that are not numbers at step {record.step}")
        probability = float(scores.values.max()) if scores.unknown is not None and scores.labels else None
        rank = min(filter(None, map(scores.rank, record.foods)), default=None)
        outcomes.append(Outcome(record, method, scores.best, rank, first_time, probability, scores.unknown))
    return outcomes
