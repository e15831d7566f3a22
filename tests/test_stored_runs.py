"""Run folders of format 1, which every later release must open. Never regenerate these fixtures."""

import shutil
from pathlib import Path

import pytest
import torch.nn.functional as F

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
    assert run.summary["methods"]["1nn"]["final"] == pytest.approx(4 / 6)
    assert main(["report", "finished", "--out", "page"]) == 0
    assert "66.7" in Path("page/table.md").read_text()


def test_an_interrupted_run_goes_on_from_its_checkpoint(stored):
    assert Path("interrupted/people/0002.ckpt").exists()
    assert main(["fit", "--config", "interrupted/config.yaml", "--out", "interrupted", "--resume"]) == 0
    assert load_run("interrupted").predictions.equals(load_run("finished").predictions)
