"""Run folders of format 1, which every later release must open. Never regenerate these fixtures."""

import hashlib
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
import torch.nn.functional as F
import yaml
from fitting import Interrupt
from test_pinned import PINNED, write_inputs

from pf_lightning.classifiers import NearestNeighbour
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


def resume(run):
    return main(["fit", "--config", f"{run}/config.yaml", "--out", run, "--resume"])


def test_an_interrupted_run_goes_on_from_its_checkpoint(stored, capsys):
    assert Path("interrupted/people/0002.ckpt").exists()
    assert resume("interrupted") == 0
    assert "starts again" not in capsys.readouterr().err
    assert load_run("interrupted").predictions.equals(load_run("finished").predictions)


def test_a_run_of_format_1_cannot_go_on_with_other_labels(stored, capsys):
    assert main(["fit", "--config=finished/config.yaml", "--out=finished", "--resume", "--data.label_noise=0.5"]) == 2
    assert "data.label_noise was 0.0" in capsys.readouterr().err


class Weighted(NearestNeighbour):
    def __init__(self, weights: str):
        super().__init__()


def test_a_run_that_names_a_file_at_home_goes_on(stored, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    Path("w.json").write_text("{}")
    spec = {"class_path": "test_stored_runs.Weighted", "init_args": {"weights": "~/w.json"}}
    config = yaml.safe_load(Path("finished/config.yaml").read_text())
    config["model"]["classifiers"]["1nn"] = spec
    Path("finished/config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    record = json.loads(Path("finished/run.json").read_text())
    record["identity"] |= {"model.classifiers.1nn": spec["class_path"], "model.classifiers.1nn.weights": "~/w.json"}
    Path("finished/run.json").write_text(json.dumps(record))
    assert resume("finished") == 0


def released_digest(rows):
    photos = [hashlib.sha256(Path(image).read_bytes()).hexdigest() for image in rows.image]
    times = [time.replace(" ", "T") or None for time in rows.eaten_at]
    return hashlib.sha256(repr(list(zip(photos, rows.label, times, strict=True))).encode()).hexdigest()[:24]


def test_an_interrupted_training_goes_on_to_the_releases_predictions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_inputs()
    shutil.copytree(FIXTURE.with_name("run-v1-ssl"), "run")
    # The stored digests cover PNG files, whose bytes depend on Pillow's zlib. So they are made anew, by the same rule.
    record, checkpoint = json.loads(Path("run/run.json").read_text()), torch.load("run/people/0001.ckpt")
    diary = pd.read_csv("diary.csv", keep_default_na=False)
    record["identity"] |= {f"the diary of {person}": released_digest(own) for person, own in diary.groupby("person")}
    checkpoint["pattern"]["identity"]["diary"] = released_digest(diary[: checkpoint["pattern"]["records"]])
    Path("run/run.json").write_text(json.dumps(record))
    torch.save(checkpoint, "run/people/0001.ckpt")
    monkeypatch.setattr(Interrupt, "at", None)
    monkeypatch.setattr(Interrupt, "started", [])
    assert main(["fit", "--config", "run/config.yaml", "--out", "run", "--resume"]) == 0
    assert Interrupt.started[0] == ("timed", 16)
    pinned, rows = pd.read_csv(PINNED / "barlow.csv"), load_run("run").predictions
    assert list(rows.prediction) == list(pinned.prediction.fillna(""))
    assert list(rows.probability) == pytest.approx(list(pinned.probability), abs=1e-3, nan_ok=True)


@pytest.mark.parametrize("resumed", [False, True])
def test_a_repeated_photo_of_format_1_is_no_miss(stored, resumed):
    for file in ("finished/predictions.csv", "finished/people/0001.predictions.csv"):
        Path(file).write_bytes(Path(file).read_bytes().replace(b"a,1,007,,0,,1,0", b"a,1,007,,0,,1,1"))
    if resumed:
        assert resume("finished") == 0
    assert load_run("finished").summary.methods["1nn"].final == pytest.approx((4 / 5 + 4 / 6) / 2)


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: b"",
        lambda text: text[:-3],
        lambda text: b"".join(text.splitlines(True)[:-2]),
        lambda text: text.replace(b"007,007,1,1", b"007,007,0,1"),
        lambda text: text.replace(b"a,4,'=", b"a,4,x"),
    ],
)
@pytest.mark.parametrize("merged", [False, True])
def test_a_damaged_person_of_format_1_is_run_again(stored, capsys, damage, merged):
    file = Path("interrupted/people/0001.predictions.csv")
    file.write_bytes(damage(file.read_bytes()))
    if not merged:
        Path("interrupted/predictions.csv").unlink()
    assert resume("interrupted") == 0
    assert file.name in capsys.readouterr().err
    assert load_run("interrupted").predictions.equals(load_run("finished").predictions)


def test_a_run_of_format_1_that_scored_a_copy_is_compared_without_it(stored):
    shutil.copytree("finished", "other")
    file = Path("other/predictions.csv")
    file.write_bytes(file.read_bytes().replace(b"a,1,007,,0,,1,0", b"a,1,007,,0,,1,1"))
    assert main(["report", "finished", "other", "--out", "page"]) == 0
    assert list(pd.read_csv("page/table.csv").query("method == '1nn'").mean_t6.round(1)) == [73.3]


def test_a_failed_person_of_format_1_counts_in_final(stored):
    summary = json.loads(Path("finished/summary.json").read_text())
    summary["diary"]["patterns"]["c"], summary["failed"] = "digest", {"c": "the loss is nan"}
    Path("finished/summary.json").write_text(json.dumps(summary))
    assert load_run("finished").summary.methods["1nn"].final == pytest.approx(4 / 6 * 2 / 3)
