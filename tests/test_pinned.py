"""Predictions of release 0.1.0, in small. Record them again (run this file) only when a method is meant to change."""

import json
import sys
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from torch import nn

from pf_lightning.cli import main
from pf_lightning.data import vocabulary
from pf_lightning.encoders.base import Encoder, Preprocessing
from pf_lightning.experiments.results import load_run
from pf_lightning.ssl import BarlowTwins, SimSiam

PINNED = Path(__file__).parent / "fixtures/pinned"
SIDE = 24
RELEASED = {"weights": str(PINNED.parent / "weights-v1.json")}
KINDS = {kind: {"class_path": "Personal", "init_args": RELEASED | {"candidates": kind}} for kind in ("seen", "known")}
PERSONAL = f"--model.classifiers={json.dumps(KINDS)}"
COMMON_NAMES = Path(vocabulary.__file__).with_name("common_names.txt")
MOVING = "--model.classifiers={window: {class_path: SlidingWindow, init_args: {start: 5}}, blend: BlendedPersonal}"
CASES = {
    "baselines": ["--config=frozen_baselines", "--data.base=base", "--model.classifiers.window.start=5"],
    "tuned": ["--config=frozen_baselines", "--data.base=base", "--data.tuning=tuning.csv"],
    "personal": ["--model.classifiers={personal: Personal}"],
    "names": [PERSONAL, "--model.encoder.reads_names=true", f"--data.vocabulary={COMMON_NAMES}"],
    "simsiam": [MOVING, "--model.ssl=test_pinned.ExactSimSiam"],
    "barlow": [MOVING, "--model.ssl=test_pinned.ExactBarlowTwins", "--config=reduced"],
}


def fill_exactly(network):
    """Whole numbers over 256 are the same on every processor, which torch's own draws are not."""
    numbers = np.random.RandomState(1)
    for weight in network.parameters():
        weight.data.copy_(torch.from_numpy(numbers.randint(-48, 49, weight.shape) / 256))


class Small(Encoder):
    def __init__(self, reads_names: bool = False):
        super().__init__("small", 24, Preprocessing(16), "fp32")
        self.reads_names = reads_names
        self.stem, self.block = nn.Conv2d(3, 6, 2, stride=2), nn.Conv2d(6, self.dim, 3)
        fill_exactly(self)

    def forward(self, images):
        return F.silu(self.block(F.silu(self.stem(images)))).mean((2, 3))

    def embed_names(self, texts, device, dtype):
        return torch.tensor(np.array([np.random.RandomState(list(text.encode())).rand(self.dim) for text in texts]))


class ExactHeads:
    def build(self, encoder):
        super().build(encoder)
        fill_exactly(self)


class ExactSimSiam(ExactHeads, SimSiam):
    def __init__(self):
        super().__init__(0.02, width=16)


class ExactBarlowTwins(ExactHeads, BarlowTwins):
    def __init__(self):
        super().__init__(1.0, width=16)


def write_inputs():
    """Two scored people, one of them with times and a repeated photo; one to tune on; and a base set."""
    strip, labels = Image.open(PINNED / "plates.png"), (PINNED / "plates.txt").read_text().split()
    for number, label in enumerate(labels):
        path = Path(f"{number}.png") if number < 90 else Path("base", label, f"{number}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        strip.crop((number * SIDE, 0, (number + 1) * SIDE, SIDE)).save(path)
    rows = pd.DataFrame({"image": [f"{number}.png" for number in range(90)], "label": labels[:90]})
    rows.loc[20] = rows.loc[3]
    rows["person"] = np.repeat(["timed", "untimed", "other"], 30)
    rows["eaten_at"] = [datetime(2024, 1, 1) + timedelta(minutes=n // 2 * 400) if n < 30 else "" for n in range(90)]
    rows[:60].to_csv("diary.csv", index=False)
    rows[60:].to_csv("tuning.csv", index=False)


def run(case):
    config, options = [[word for word in CASES[case] if word.startswith("--config") == wanted] for wanted in (1, 0)]
    common = ["--model.encoder=test_pinned.Small", "--model.batch_size=4", "--trainer.accelerator=cpu"]
    assert main(["fit", *config, *common, *options, "--data.path=diary.csv", f"--out={case}"]) == 0
    done = load_run(case)
    rows = done.predictions.merge(done.diagnostics, "left", ["person", "step"])
    return rows[["prediction", "rank", "probability", "unknown", "loss"]].astype({"rank": float})


@pytest.mark.parametrize("case", CASES)
def test_predictions_are_those_of_the_release(case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_inputs()
    pinned = pd.read_csv(PINNED / f"{case}.csv", dtype={"rank": float}).fillna({"prediction": ""})
    assert pinned.prediction.nunique() > 5
    pd.testing.assert_frame_equal(run(case), pinned, atol=1e-3, check_dtype=False)


if __name__ == "__main__":
    write_inputs()
    for name in sys.argv[1:] or CASES:
        run(name).to_csv(PINNED / f"{name}.csv", index=False, float_format="%.5g")
