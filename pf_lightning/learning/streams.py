"""Taking a learner through a pattern."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from torch import Tensor

from pf_lightning.classifiers import Classifier, Query
from pf_lightning.core.labels import food_key
from pf_lightning.core.memory import Memory
from pf_lightning.data.feedback import Feedback
from pf_lightning.data.records import Record
from pf_lightning.encoders import Embedder
from pf_lightning.learning.learner import Learner, Shown
from pf_lightning.learning.outcomes import Outcome, judge, scored_foods


@dataclass(frozen=True)
class Stream:
    """One person's records, with what the encoder makes of each photo. `seed` decides the feedback's chances."""

    records: Sequence[Record]
    features: Tensor | Sequence[Tensor]
    feedback: Feedback = field(default_factory=Feedback)
    seed: int = 0

    @classmethod
    def of(cls, pattern: Sequence[Record], embedder: Embedder) -> Stream:
        return cls(pattern, embedder.look_at([record.photo for record in pattern]))

    @property
    def foods(self) -> list[str]:
        return [food for record in self.records for food in record.foods]

    def shown_to(self, learner: Learner) -> Iterator[tuple[Query, Record]]:
        """Pauses at each record after the learner is shown its photo, and before it is told any more foods."""
        return Course(self, learner).pauses()

    def steps(self, same_food: Callable[[str], str] = food_key) -> Iterator[tuple[Query, Memory, Record]]:
        """What a classifier would be asked at each record that is scored. The memory is one object, which grows."""
        learner = Learner({}, same_food=same_food)
        return ((query, learner.memory, record) for query, record in self.shown_to(learner) if scored_foods(record))

    def some_steps(self, most: int, chance: random.Random) -> Iterator[tuple[Query, Memory, Record, float]]:
        """A bounded number of the steps, each with its share of the person."""
        chosen = set(chance.sample(range(len(self.records)), min(len(self.records), most)))
        return ((*step, 1 / len(chosen)) for number, step in enumerate(self.steps()) if number in chosen)

    def outcomes(self, prepared: Mapping[str, Classifier], same_food: Callable[[str], str] = food_key) -> list[Outcome]:
        course = Course(self, Learner(prepared, same_food=same_food))
        return [outcome for query, _ in course.pauses() for outcome in course.judge(query)]


class Course:
    """A learner's way through a stream: it is scored against the true foods, and told those that the feedback gives.

    Where it has got to is the learner's count of photos shown, so a restored learner needs nothing more.
    """

    def __init__(self, stream: Stream, learner: Learner) -> None:
        self._stream, self._learner = stream, learner
        self._given = list(stream.feedback.given(stream.records, stream.seed, learner.same_food))
        backwards = reversed(list(enumerate(stream.records)))
        self._first_times = {*{learner.same_food(food): at for at, one in backwards for food in one.foods}.values()}

    def show(self) -> Shown:
        """Show the next photo."""
        record = self._stream.records[at := self._learner.shown]
        return self._learner.show(record.photo, self._stream.features[at], record.eaten_at)

    def judge(self, query: Query) -> list[Outcome]:
        """Score the answers to the latest photo."""
        at = self._learner.shown - 1
        return judge(self._learner, query, self._stream.records[at], at in self._first_times)

    def lesson(self, latest: Shown) -> tuple[Shown, tuple[str, ...]] | None:
        """The photo whose foods are due once `latest` is answered, and those foods."""
        stream = self._stream
        if (due := latest.position - stream.feedback.label_delay) < 0:
            return None
        if due == latest.position:
            return latest, self._given[due]
        return self._learner.recall(due, stream.features[due], stream.records[due].eaten_at), self._given[due]

    def pauses(self) -> Iterator[tuple[Query, Record]]:
        for record in self._stream.records[self._learner.shown :]:
            shown = self.show()
            yield shown.query, record
            if lesson := self.lesson(shown):
                self._learner.tell(*lesson)
