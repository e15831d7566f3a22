"""How an answer fared."""

from dataclasses import dataclass

from pf_lightning.classifiers import Query, Scores
from pf_lightning.core.accuracy import best_f1, f1_score
from pf_lightning.core.errors import TrainingError
from pf_lightning.core.labels import food_key
from pf_lightning.data.records import Record
from pf_lightning.learning.learner import Learner


@dataclass(frozen=True)
class Outcome:
    """One method's answer to one record.

    Attributes:
        prediction: The best food.
        rank: The best place of a right food among the candidates, from 1; None if none was one.
        first_time: One of these foods is in none of the person's earlier records, whatever the learner was told.
        probability: Of the prediction, for a calibrated classifier.
        unknown: The probability of a food that is no candidate, likewise.
        meal: The predicted set of foods, the best first.
        reachable: How many of the right foods were candidates.
    """

    record: Record
    method: str
    prediction: str | None
    rank: int | None
    first_time: bool
    probability: float | None
    unknown: float | None
    meal: tuple[str, ...]
    reachable: int

    @property
    def step(self) -> int:
        return self.record.step

    @property
    def label(self) -> str:
        return self.record.label

    @property
    def repeated_photo(self) -> bool:
        return self.record.repeated_photo

    @property
    def f1(self) -> float:
        """Between the predicted and the right foods; NaN where the record is not scored."""
        return f1_score(set(map(food_key, self.meal)), set(map(food_key, scored_foods(self.record))))

    @property
    def ceiling(self) -> float:
        """The F1 of predicting just those right foods that were candidates; NaN likewise."""
        return best_f1(self.reachable, len(scored_foods(self.record)))


def scored_foods(record: Record) -> tuple[str, ...]:
    """The foods that an answer is scored against: none for a repeated photo, as for a record with no label."""
    return () if record.repeated_photo else record.foods


def judge(learner: Learner, query: Query, record: Record, first_time: bool) -> list[Outcome]:
    """Ask the learner, which has not yet been told the record's foods, and score each classifier."""
    # A photo logged before would find itself, in the memory or in the weights, so it is not asked about.
    answers = dict.fromkeys(learner.classifiers, Scores.nothing()) if record.repeated_photo else learner.answer(query)
    outcomes = []
    for method, scores in answers.items():
        if scores.values.isnan().any():
            raise TrainingError(f"{method} gave scores that are not numbers at step {record.step}")
        # A checkpoint that held one of NumPy's floats could not be loaded.
        unknown = None if scores.unknown is None else float(scores.unknown)
        probability = float(scores.values.max()) if unknown is not None and scores.labels else None
        ranks = list(filter(None, map(scores.rank, record.foods)))
        # A right food that was named by a synonym is right under the record's own label.
        own = {scores.same_food(food): food for food in record.foods}
        meal = tuple(dict.fromkeys(own.get(scores.same_food(food), food) for food in scores.meal))
        fared = (min(ranks, default=None), first_time, probability, unknown, meal, len(ranks))
        outcomes.append(Outcome(record, method, meal[0] if meal else None, *fared))
    return outcomes
