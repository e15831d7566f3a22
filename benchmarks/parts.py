"""Our side and the floors, each measured in its own process: `python -m benchmarks.parts NAME DIARY ...`."""

import sys
from collections import deque
from itertools import cycle, islice
from pathlib import Path

import pandas as pd
import torch
from pytorch_lightning import Trainer

from benchmarks.measuring import median_seconds, now
from benchmarks.step_clock import StepClock
from pf_lightning import PatternDataModule, PersonalFoodModule
from pf_lightning.classifiers import NearestNeighbour
from pf_lightning.core.meal import Photo
from pf_lightning.data.diary import read_diary
from pf_lightning.data.options import DataOptions
from pf_lightning.encoders import Embedder, MovingEncoder, TimmEncoder
from pf_lightning.encoders.hardware import choose_device
from pf_lightning.experiments.config import instantiate, parse_fit
from pf_lightning.learning.learner import Learner
from pf_lightning.learning.streams import Stream


def embedding_floor(diary: str) -> list[float]:
    """Decode and embed each distinct photo once, with no checks, cache or classifier. Start-up is left out."""
    embedder = Embedder(TimmEncoder())
    photos = [(Path(diary).parent / image, "") for image in pd.read_csv(diary)["image"].unique()]
    started = now()
    deque(embedder.look_each(photos), maxlen=0)
    return [now() - started]


def step(diary: str, first: str, steps: str, *configs: str) -> list[float]:
    """The paper's step in mid-stream, through the real module and Trainer, after a first re-embedding that warms up."""
    config = parse_fit([f"--config={name}" for name in configs])
    config.model.update_from = max(2, int(first) + 1 - config.model.refresh_every)
    module = PersonalFoodModule(**instantiate(config, "model"))
    data, clock = (
        PatternDataModule(diary, people=_first_person(diary), max_records=int(first) + int(steps)),
        StepClock(),
    )
    Trainer(devices=1, logger=False, enable_checkpointing=False, enable_progress_bar=False, callbacks=[clock]).fit(
        module, data
    )
    return [clock.mean_of_last(int(steps))]


def step_floor(diary: str, records: str) -> list[float]:
    """The bare encoder on ready tensors: 64 photos forward and backward, and the history forward."""
    encoder = MovingEncoder(TimmEncoder(), None, choose_device())
    pixels = torch.randint(256, (max(64, int(records)), 3, 224, 224), dtype=torch.uint8, device=encoder.device)

    def work(_: int) -> None:
        encoder(pixels[:64]).sum().backward()
        with torch.no_grad():
            encoder(pixels[: int(records)])

    return [median_seconds(work, range(4))]


def neighbours(diary: str, records: str) -> list[float]:
    """Predict and learn one feature after `records` others: ours, then River's exact 1-NN with a NumPy distance."""
    from river import evaluate, metrics
    from river import neighbors as river_neighbours

    stream = Stream.of(list(read_diary(DataOptions(diary)).records()), Embedder(TimmEncoder()))
    history, learner = int(records), Learner({"1nn": NearestNeighbour()})
    pairs = list(islice(cycle(zip(stream.features, (r.label for r in stream.records), strict=True)), history + 200))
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
    measurements = {work.__name__: work for work in (embedding_floor, step, step_floor, neighbours)}
    print(*measurements[sys.argv[1]](*sys.argv[2:]))
