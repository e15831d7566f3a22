"""Run folders of format 1, which every later release must open. Never regenerate these fixtures."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch.nn.functional as F
from fitting import Interrupt
from test_pinned import PINNED, write_inputs

from pf_lightning.cli import main
from pf_lightning.encoders import Encoder
from pf_lightning.encoders.base import Preprocessing
from pf_lightning.experiments.results import load_run

FIXTURE = Path(__file__).parent / "fixtures" / "run-v1"
PREDICTIONS = ["", "007", "007", "=麻婆", "007", "=麻婆"]


class Colours(Encoder):
    """Has no weights, so the fixture needs none."""

    def __init__(self):
        super().__init__("colours", 3, Preprocessing(size=4), precision="fp32")

    def forward(self, images):
        return F.adaptive_avg_pool2d(images, 1).flatten(1)


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURE, tmp_path / "copy"))


def test_a_finished_run_opens_and_reports(stored):
    run = load_run("finished")
    nearest = run.predictions[run.predictions.method == "1nn"]
    assert list(nearest.prediction) == PREDICTIONS * 2
    assert run.summary.methods["1nn"].final == pytest.approx(4 / 6)
    assert main(["report", "finished", "--out", "page"]) == 0
    assert "66.7" in Path("page/table.md").read_text()


def test_an_interrupted_run_goes_on_from_its_checkpoint(stored):
    assert Path("interrupted/people/0002.ckpt").exists()
    assert main(["fit", "--config", "interrupted/config.yaml", "--out", "interrupted", "--resume"]) == 0
    assert load_run("interrupted").predictions.equals(load_run("finished").predictions)


def test_an_interrupted_training_goes_on_to_the_releases_predictions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_inputs()
    shutil.copytree(FIXTURE.with_name("run-v1-ssl"), "run")
    monkeypatch.setattr(Interrupt, "at", None)
    monkeypatch.setattr(Interrupt, "started", [])
    assert main(["fit", "--config", "run/config.yaml", "--out", "run", "--resume"]) == 0
    assert Interrupt.started[0] == ("timed", 16)
    pinned, rows = pd.read_csv(PINNED / "barlow.csv"), load_run("run").predictions
    assert list(rows.prediction) == list(pinned.prediction.fillna(""))
    assert list(rows.probability) == pytest.approx(list(pinned.probability), abs=1e-3, nan_ok=True)


def test_a_failed_person_of_format_1_counts_in_final(stored):
    summary = json.loads(Path("finished/summary.json").read_text())
    summary["diary"]["patterns"]["c"], summary["failed"] = "digest", {"c": "the loss is nan"}
    Path("finished/summary.json").write_text(json.dumps(summary))
    assert load_run("finished").summary.methods["1nn"].final == pytest.approx(4 / 6 * 2 / 3)
