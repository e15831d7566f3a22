"""How often re-embedding lazily predicts what re-embedding everything would. It takes `fit`'s options.

The training does not read the memory, so one training serves both.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace

from pf_lightning.data.options import DataOptions
from pf_lightning.data.sources import Sources
from pf_lightning.encoders import Embedder
from pf_lightning.experiments.config import instantiate, parse_fit
from pf_lightning.files.terminal import print_table, track
from pf_lightning.learning.learner import Learner
from pf_lightning.learning.method import Method, PreparedMethod
from pf_lightning.learning.streams import Stream

HEADER = ["person", "classifier", "predictions", "equal", "right, lazily", "right, exactly"]


def rows(person: str, stream: Stream, learner: Learner) -> Iterator[list[object]]:
    adapter, memory = learner.adapter, learner.memory
    assert adapter is not None
    counts: dict[str, list[tuple[bool, ...]]] = {name: [] for name in learner.classifiers}
    for query, record in track(stream.shown_to(learner), person, len(stream.records)):
        if len(memory):
            whole = memory.with_features(adapter.embed(adapter.positions)[memory.photos])
            for name, scores in learner.answer(query).items():
                exact = replace(learner.classifiers[name].predict(query, whole), size=scores.size)
                lazily, exactly, truth = set(scores.meal), set(exact.meal), set(record.foods)
                counts[name].append((lazily == exactly, lazily == truth, exactly == truth))
    for name, own in counts.items():
        yield [person, name, len(own), *map(sum, zip(*own, strict=True))]


if __name__ == "__main__":
    config = parse_fit(sys.argv[1:])
    method, sources = Method(**instantiate(config, "model")), Sources(DataOptions(**config.data.as_dict()))
    prepared = PreparedMethod(method, Embedder(method.encoder), sources.prior)
    table = []
    for person, pattern in sources.diary.patterns.items():
        learner = prepared.learner((config.seed_everything, person), person)
        table += rows(person, Stream.of(pattern, prepared.embedder), learner)
    print(method.describe_update())
    print_table(HEADER, table)
