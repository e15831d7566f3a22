"""Parts of our side, each measured in its own process: `python -m benchmarks.parts NAME DIARY ...`."""

import sys
from itertools import cycle, islice

import pandas as pd
from pytorch_lightning import Trainer

from benchmarks.measuring import now, seconds_of
from benchmarks.step_clock import StepClock
from pf_lightning import PatternDataModule, PersonalFoodModule
from pf_lightning.classifiers import NearestNeighbour
from pf_lightning.core.meal import Photo
from pf_lightning.data.diary import read_diary
from pf_lightning.data.options import DataOptions
from pf_lightning.encoders import Embedder, TimmEncoder
from pf_lightning.experiments.config import instantiate, parse_fit
from pf_lightning.learning.learner import Learner


def step(diary: str, first: str, steps: str, *options: str) -> list[float]:
    """The paper's step in mid-stream, through the real module and Trainer, after a first update that warms up."""
    config = parse_fit(["--config=paper_simsiam", *options])
    config.model.update_from = max(2, int(first) + 1 - config.model.refresh_every)
    module, clock = PersonalFoodModule(**instantiate(config, "model")), StepClock()
    data = PatternDataModule(diary, people=_first_person(diary), max_records=int(first) + int(steps))
    trainer = Trainer(devices=1, logger=False, enable_checkpointing=False, enable_progress_bar=False, callbacks=[clock])
    trainer.fit(module, data)
    seconds, adapter = clock.mean_of_last(int(steps)), module.adapter
    if int(adapter.updates) < adapter.schedule.updates_a_refresh:  # None fell in these steps, so add their share.
        seconds += seconds_of(adapter.embed, adapter.positions) / adapter.schedule.updates_a_refresh
    return [seconds]


def neighbours(diary: str, records: str) -> list[float]:
    """Predict and learn one feature after `records` others: ours, then River's exact 1-NN with a NumPy distance."""
    from river import evaluate, metrics
    from river import neighbors as river_neighbours

    meals = list(read_diary(DataOptions(diary, people=[_first_person(diary)])).records())
    features = Embedder(TimmEncoder()).embed_photos([meal.photo for meal in meals])
    history, learner = int(records), Learner({"1nn": NearestNeighbour()})
    pairs = list(islice(cycle(zip(features, (meal.label for meal in meals), strict=True)), history + 200))
    engine = river_neighbours.LazySearch(len(pairs), dist_func=lambda a, b: 1 - float(a["f"] @ b["f"]))
    peer = river_neighbours.KNNClassifier(n_neighbors=1, engine=engine)
    for feature, label in pairs[:history]:
        learner.tell(learner.show(Photo(), feature), [label])
        peer.learn_one({"f": feature.numpy()}, label)
    started = now()
    for feature, label in pairs[history:]:
        shown = learner.show(Photo(), feature)
        _ = learner.answer(shown.query)["1nn"].best
        learner.tell(shown, [label])
    between = now()
    evaluate.progressive_val_score(
        [({"f": f.numpy()}, label) for f, label in pairs[history:]], peer, metrics.Accuracy()
    )
    return [(between - started) / 200, (now() - between) / 200]


def _first_person(diary: str) -> str:
    return str(pd.read_csv(diary)["person"].min())


if __name__ == "__main__":
    measurements = {work.__name__: work for work in (step, neighbours)}
    print(*measurements[sys.argv[1]](*sys.argv[2:]))
