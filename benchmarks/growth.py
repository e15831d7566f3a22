"""Time and memory at ten and a hundred times the usual size. All its inputs are generated."""

import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from PIL import Image

from benchmarks.measuring import measure, median_seconds
from pf_lightning.classifiers import Context, NearestNeighbour, Personal, Query, SlidingWindow
from pf_lightning.core.meal import Photo
from pf_lightning.core.memory import Memory
from pf_lightning.data.vocabulary import common_names
from pf_lightning.encoders import Embedder, SiglipEncoder, TimmEncoder
from pf_lightning.files.terminal import print_table
from pf_lightning.learning.learner import Learner

SMALL_ENCODER = ("--model.encoder.name", "timm/resnet18.a1_in1k", "--model.encoder.image_size", 32)
SHORT_SSL = ("--config", "paper_simsiam", "--model.train_from", "last", "--model.batch_size", 2)


def classifier_rows() -> Iterator[list[str]]:
    """Predict and remember one 768-long feature, among up to 1,000 foods."""
    rules = {"1-NN": NearestNeighbour(), "window": SlidingWindow(), "personal_open": Personal("known")}
    context = Context(Embedder(SiglipEncoder()))
    names = [*common_names()[:500], *(f"dish {number}" for number in range(500))]
    generator = torch.Generator().manual_seed(0)
    centres = torch.randn(len(names), 768, generator=generator)
    for name, rule in rules.items():
        rule.prepare(context)
        times = []
        for records, foods in ((300, 40), (3000, 300), (30_000, 1000)):
            eaten = torch.randint(foods, (records + 40,), generator=generator)
            features = F.normalize(centres[eaten] + torch.randn(len(eaten), 768, generator=generator), dim=1)
            labels = [names[food] for food in eaten.tolist()]
            clock = [datetime(2020, 1, 1) + timedelta(hours=5 * index) for index in range(len(eaten))]
            learner = Learner({name: rule})
            learner.memory = Memory.of(features[:records], labels[:records], clock[:records])
            for feature in features[records:]:  # A label's name is embedded once, which is the encoder's cost.
                learner.answer(Query(feature, feature))

            def step(record: tuple[torch.Tensor, str, datetime], learner: Learner = learner) -> None:
                shown = learner.show(Photo(), record[0], record[2])
                learner.answer(shown.query)
                learner.tell(shown, [record[1]])

            times.append(median_seconds(step, zip(features[records:], labels[records:], clock[records:], strict=True)))
        yield [
            f"{name}, a step at 300 / 3,000 / 30,000 records",
            " / ".join(f"{1000 * t:.2f}" for t in times) + " ms",
            "",
        ]


def fit_rows(scratch: Path) -> Iterator[list[str]]:
    """Whole `fit` processes on 8-pixel noise through a small encoder, so that all the rest shows."""
    noise = np.random.default_rng(0)
    for number in range(30_000):
        Image.fromarray(noise.integers(256, size=(8, 8, 3), dtype=np.uint8)).save(scratch / f"{number}.png")
    shapes = [
        ("1-NN", 1, 3000),
        ("1-NN", 1, 30_000),
        ("1-NN", 20, 300),
        ("1-NN", 200, 300),
        ("SimSiam", 3, 3),
        ("SimSiam", 30, 3),
    ]
    for method, people, records in shapes:
        rows = [(f"p{p}", f"{r}.png", f"food {noise.integers(1000)}") for p in range(people) for r in range(records)]
        name = f"{people}x{records}"
        pd.DataFrame(rows, columns=["person", "image", "label"]).to_csv(scratch / f"{name}.csv", index=False)
        options = (*(SHORT_SSL if method == "SimSiam" else ()), *SMALL_ENCODER, "--data.path", scratch / f"{name}.csv")
        done = measure("pf_lightning", "fit", *options, "--out", scratch / name, cache=scratch / "cache")
        yield [f"fit, {method}, {people} × {records:,} records", f"{done.seconds:.1f} s", f"{done.gigabytes:.2f} GB"]


def phone_photo_rows(scratch: Path) -> Iterator[list[str]]:
    noise, embedder = np.random.default_rng(0), Embedder(TimmEncoder())
    texture = Image.fromarray(noise.integers(256, size=(300, 400, 3), dtype=np.uint8))
    texture.resize((4000, 3000), Image.Resampling.BICUBIC).save(scratch / "phone.jpg", quality=92)
    reduced = median_seconds(embedder.embed, [scratch / "phone.jpg"] * 10)
    whole = median_seconds(lambda path: embedder.embed(Image.open(path).convert("RGB")), [scratch / "phone.jpg"] * 10)
    yield [
        "a 12-megapixel JPEG through ResNet-50: ours / decoded whole",
        f"{1000 * reduced:.0f} / {1000 * whole:.0f} ms",
        "",
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        measured = [*classifier_rows(), *phone_photo_rows(Path(folder)), *fit_rows(Path(folder))]
    print_table(["work", "time", "peak memory"], measured)
