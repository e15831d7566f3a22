import os
import shutil
import time
from concurrent.futures import Future
from contextlib import nullcontext
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml
from pytorch_lightning import Callback
from wandb_files import offline_runs, read_run, wandb_home  # noqa: F401

from pf_lightning.classifiers import Scores, SlidingWindow
from pf_lightning.cli import main
from pf_lightning.experiments import workers
from pf_lightning.experiments.results import load_run
from pf_lightning.sweeps import fits as sweeping

ALPHA, K = "model.classifiers.window.alpha", "model.classifiers.window.k"
WINDOW = "--model.classifiers={window: {class_path: SlidingWindow, init_args: {start: 3, k: 2}}}"
UNLOGGED = "--trainer.logger=false"


@pytest.fixture
def fits(monkeypatch):
    """The config of each fit that a sweep starts."""
    started, run_fit = [], sweeping.run_fit
    monkeypatch.setattr(sweeping, "run_fit", lambda config: started.append(config) or run_fit(config))
    return started


@pytest.fixture
def data(tmp_path, monkeypatch, plates, tiny_weights):
    monkeypatch.chdir(tmp_path)
    return ["--data.path", str(plates), f"--model.encoder.weights={tiny_weights}", "--data.max_records=10"]


@pytest.fixture
def sweep(data):
    def run(parameters, *options):
        values = {name: {"values": given} for name, given in parameters.items()}
        file = {"method": "grid", "project": "mine", "parameters": values, "command": ["fit", WINDOW, "${args}"]}
        Path("sweep.yaml").write_text(yaml.safe_dump(file))
        return main(["sweep", "sweep.yaml", "--out", "out", *data, *options])

    return run


def ranking():
    return pd.read_csv("out/ranking.csv")


def test_trials_share_a_fit_and_are_logged_once_each(sweep, data, fits, tmp_path):
    assert sweep({ALPHA: [0.0, -50.0]}) == 0
    assert len(fits) == 1
    scores = ranking().set_index(ALPHA)["mean"]
    assert scores.iloc[0] > scores.iloc[1]
    assert main(["fit", *data, WINDOW, f"--{ALPHA}=-50", "--out=alone"]) == 0
    assert scores[-50] == pytest.approx(load_run("alone").summary.methods["window"].final, abs=1e-6)

    assert sweep({ALPHA: [0.0, -50.0, 1.0]}) == 0
    assert [len(config.model.classifiers) for config in fits] == [2, 1]
    assert len(pd.read_csv("out/ranking-1.csv")) == 2
    logged = [read_run(run, "summary") for run in offline_runs(tmp_path / "out")]
    assert len(logged) == 3
    finals = {}
    for run in logged:
        alpha = run["config"]["model"]["classifiers"]["window"]["init_args"]["alpha"]
        assert run["project"] == "mine" and run["history_keys"]["accuracy/window"]["count"] == 10
        finals[alpha] = run["history_keys"]["accuracy/final"]["last"]
    assert finals == pytest.approx(ranking().set_index(ALPHA)["mean"].to_dict(), abs=1e-6)


def test_a_changed_diary_or_option_is_run_again(sweep, fits, plates):
    diary = Path(shutil.copytree(plates.parent, "copy"), plates.name)
    options = [UNLOGGED, f"--data.path={diary}"]
    assert sweep({K: [2]}, *options) == 0
    assert sweep({K: [2]}, *options, "--processes=2") == 0
    assert len(fits) == 1 and ranking()["mean"][0] < 0.9
    pd.read_csv(diary).assign(label="soup").to_csv(diary, index=False)
    assert sweep({K: [2]}, *options) == 0
    assert ranking()["mean"][0] == pytest.approx(0.9)
    assert sweep({K: [2]}, *options, "--data.max_records=5") == 0
    assert ranking()["mean"][0] == pytest.approx(0.8)
    assert not Path("out/wandb").exists()


class AtOnce(workers.Workers):
    """Runs each person as they are handed over."""

    places = 8

    def submit(self, job, tasks):
        futures = {Future(): task for task in tasks}
        for future, task in futures.items():
            future.set_result(workers._run_task(job, task))
        return futures

    def result(self, future, task):
        return future.result()


@pytest.mark.parametrize("pool", [None, AtOnce()], ids=["in turn", "side by side"])
def test_failed_trials_leave_the_others_ranked(sweep, monkeypatch, capsys, pool):
    monkeypatch.setattr("pf_lightning.sweeps.run.workers_for", lambda config: nullcontext(pool))
    predict = SlidingWindow.predict

    def breaking(self, query, memory):
        scores = predict(self, query, memory)
        return Scores(scores.labels, scores.values * torch.nan) if self.k == 3 else scores

    monkeypatch.setattr(SlidingWindow, "predict", breaking)
    assert sweep({K: [0, 3, 2]}, UNLOGGED) == 1
    table = ranking().set_index(K)
    assert table.index[0] == 2 and table["mean"].notna().tolist() == [True, False, False]
    assert "at least 1" in table["failure"][0] and "not numbers" in table["failure"][3]
    assert "2 of 3 trials failed" in capsys.readouterr().err


def test_the_ablation_trains_once_for_both_classifiers_and_averages_seeds(data, fits, plates_base):
    small = ["--config", "reduced", "--model.ssl.width=16", "--model.batch_size=4", "--data.max_records=5"]
    options = [*data, *small, f"--data.base={plates_base}", UNLOGGED, "--count=2", "--seeds", "3", "4", "--out=out"]
    assert main(["sweep", "sweeps/ablation", *options]) == 0
    assert [(fit.seed_everything, fit.model.train_from, fit.model.ssl.init_args.width) for fit in fits] == [
        (3, "last", 16),
        (4, "last", 16),
    ]
    assert len(ranking()) == 2
    for row in ranking().itertuples():
        finals = [
            method.final
            for trial, fit in zip(row.trials.split(), row.fits.split(), strict=True)
            for name, method in load_run(Path("out", fit)).summary.methods.items()
            if name.startswith(trial)
        ]
        assert len(finals) == 2 and row.mean == pytest.approx(sum(finals) / 2, abs=1e-6)


class Meeting(Callback):
    """No person starts until another fit's has. With seed 2, the process then dies."""

    def on_train_start(self, trainer, pl_module):
        Path(f"seed{pl_module.seed}").touch()
        deadline = time.monotonic() + 120
        while len(list(Path().glob("seed*"))) < 2:
            assert time.monotonic() < deadline, "the fits did not run side by side"
            time.sleep(0.05)
        if pl_module.seed == 2:
            os._exit(1)


@pytest.mark.slow
def test_fits_run_side_by_side_and_give_the_same_ranking(sweep):
    options = [UNLOGGED, "--data.people=synthetic1", "--data.label_share=0.6", "--threads=1", "--seeds", "0", "1"]
    options += ["--data.max_records=20"]
    assert sweep({K: [2, 3]}, *options, "--out=alone") == 0
    assert sweep({K: [2, 3]}, *options, "--processes=2", "--trainer.callbacks+=test_sweep.Meeting") == 0
    assert ranking()["std"].min() > 0
    assert ranking()[[K, "mean", "std"]].equals(pd.read_csv("alone/ranking.csv")[[K, "mean", "std"]])


@pytest.mark.slow
def test_a_killed_worker_fails_only_the_fits_under_way(sweep):
    options = [UNLOGGED, "--data.people=synthetic1", "--processes=2", "--trainer.callbacks+=test_sweep.Meeting"]
    assert sweep({"seed_everything": [2, 3, 4, 5, 6, 7]}, *options) == 1
    assert "was killed" in ranking()["failure"][0] and len(list(Path("out/trials").iterdir())) >= 3


def test_a_report_joins_a_sweeps_seeds_and_names_its_settings(sweep, monkeypatch, tmp_path):
    monkeypatch.setenv("WANDB_DIR", "logs")
    both = "--model.classifiers={1nn: NearestNeighbour, window: {class_path: SlidingWindow, init_args: {start: 3}}}"
    parameters = {K: [2, 3], "data.label_delay": [0, 1]}
    assert sweep(parameters, both, "--data.people=synthetic1", "--seeds", "0", "1", "--name=mine") == 0
    assert len(offline_runs(tmp_path / "logs")) == 8 and not Path("out/wandb").exists()
    assert main(["report", "out", "--out=report"]) == 0
    table = pd.read_csv("report/table.csv").set_index(["run", "method"]).sort_index()
    runs, methods = ["mine label_delay=0", "mine label_delay=1"], ["1nn", "window k=2", "window k=3"]
    assert list(table.index) == [(run, method) for run in runs for method in methods] and set(table["seeds"]) == {2}
    assert table["baseline"]["mine label_delay=1", "window k=2"] == "1nn (mine label_delay=1)"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([f"--{K}=4"], "is a parameter of this sweep"),
        (["--data.pth=x"], "data.pth"),
        (["--data.path=missing.csv"], "missing.csv"),
        (["--seeds", "[1, 2]", "--seed=3"], "--seeds cannot be combined"),
        (["--out=."], "holds no sweep"),
    ],
)
def test_mistakes_stop_the_sweep_before_any_fit(sweep, fits, capsys, options, message):
    assert sweep({K: [2]}, UNLOGGED, *options) == 2
    assert message in capsys.readouterr().err
    assert not fits and not Path("out").exists()


@pytest.mark.parametrize("name", ["base.weight", "init_args.base.init_args.weight"])
def test_a_setting_cannot_be_both_swept_and_tuned(sweep, fits, capsys, name):
    window = "--model.classifiers.window={class_path: SlidingWindow, init_args: {base: {class_path: SPC}}}"
    assert sweep({f"model.classifiers.window.{name}": [0.5, 0.85]}, window, "--data.tuning=others.csv") == 2
    assert "model.classifiers.window.base.weight is swept, and --data.tuning" in capsys.readouterr().err
    assert not fits
