"""Taking a learner through a pattern under a frozen encoder, for tuning, calibration and checks."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from torch import Tensor

from pf_lightning.classifiers import Classifier, Query
from pf_lightning.core.labels import food_key
from pf_lightning.core.memory import Memory
from pf_lightning.data.records import Record
from pf_lightning.encoders import Embedder
from pf_lightning.learning.learner import Learner
from pf_lightning.learning.outcomes import Outcome, judge, scored_foods


@dataclass(frozen=True)
class Stream:
    """One person's records, with what the encoder makes of each photo."""

    records: Sequence[Record]
    features: Tensor | Sequence[Tensor]

    @classmethod
    def of(cls, pattern: Sequence[Record], embedder: Embedder) -> "Stream":
        return cls(pattern, embedder.look_at([record.photo for record in pattern]))

    @property
    def foods(self) -> list[str]:
        return [food for record in self.records for food in record.foods]

    def shown_to(self, learner: Learner) -> Iterator[tuple[Query, Record]]:
        """Pauses at each record after the learner is shown its photo, and before it is told the foods."""
        for record, feature in zip(self.records, self.features, strict=True):
            shown = learner.show(record.photo, feature, record.eaten_at)
            yield shown.query, record
            learner.tell(shown, record.foods)

    def steps(self, same_food: Callable[[str], str] = food_key) -> Iterator[tuple[Query, Memory, Record]]:
        """What a classifier would be asked at each record that is scored. The memory is one object, which grows."""
        learner = Learner({}, same_food=same_food)
        return ((query, learner.memory, record) for query, record in self.shown_to(learner) if scored_foods(record))

    def some_steps(self, most: int, chance: random.Random) -> Iterator[tuple[Query, Memory, Record, float]]:
        """A bounded number of the steps, each with its share of the person."""
        chosen = set(chance.sample(range(len(self.records)), min(len(self.records), most)))
        return ((*step, 1 / len(chosen)) for number, step in enumerate(self.steps()) if number in chosen)

    def outcomes(self, prepared: Mapping[str, Classifier], same_food: Callable[[str], str] = food_key) -> list[Outcome]:
        learner = Learner(prepared, same_food=same_food)
        return [outcome for query, record in self.shown_to(learner) for outcome in judge(learner, query, record)]
