import json
import os
import subprocess
import sys

import pandas as pd
import pytest
import torch
import yaml
from fitting import Interrupt
from pytorch_lightning.loggers import CSVLogger
from wandb_files import offline_runs, read_run, wandb_home  # noqa: F401

from pf_lightning.classifiers import NearestNeighbour, Scores
from pf_lightning.cli import main
from pf_lightning.experiments.tracking import keep_wandb_offline

TWO = "{1nn: {class_path: NearestNeighbour}, frequent: {class_path: MostFrequent}}"
SSL = ["--model.ssl=BarlowTwins", "--model.ssl.width=16", "--model.batch_size=4", "--model.train_from=last"]


class BreaksOnce(NearestNeighbour):
    """Fails the first person who reaches step 3."""

    broken = False

    def predict(self, query, memory):
        scores = super().predict(query, memory)
        if len(memory) == 2 and not BreaksOnce.broken:
            BreaksOnce.broken = True
            return Scores(scores.labels, scores.values * torch.nan)
        return scores


class LosesConnection(CSVLogger):
    def log_metrics(self, metrics, step=None):
        raise ConnectionError("the server went away")


def csv_logger(folder, kind="CSVLogger"):
    return {"class_path": kind, "init_args": {"save_dir": folder}}


@pytest.fixture
def fit(tmp_path, monkeypatch, plates, tiny_weights):
    monkeypatch.chdir(tmp_path)
    common = [f"--data.path={plates}", f"--model.encoder.weights={tiny_weights}", "--data.max_records=8", "--out=run"]
    return lambda *options: main(["fit", *common, *options])


def hits(method):
    rows = pd.read_csv("run/predictions.csv").query("method == @method")
    return rows.pivot(index="step", columns="person", values="hit")


def test_one_wandb_run_holds_the_whole_fit(fit, tmp_path):
    assert fit("--config=wandb", f"--model.classifiers={TWO}", *SSL) == 0
    (run,) = offline_runs(tmp_path)
    logged = read_run(run, "summary")
    config = yaml.safe_load((tmp_path / "run/config.yaml").read_text())
    assert (logged["config"]["model"], logged["config"]["data"]) == (config["model"], config["data"])
    assert logged["exit_code"] == 0

    history = pd.DataFrame(read_run(run, "history", "--keys", "accuracy/*,ssl/*")["rows"])
    history = history.groupby("trainer/global_step").first()
    for method in ("1nn", "frequent"):
        curve = hits(method).expanding().mean().mean(axis=1)
        assert curve[8] > 0
        assert history[f"accuracy/{method}"].to_dict() == pytest.approx(curve.to_dict())
    final = (hits("1nn").mean(axis=None) + hits("frequent").mean(axis=None)) / 2
    assert history["accuracy/final"].dropna().to_dict() == pytest.approx({8: final})
    diagnostics = pd.read_csv("run/diagnostics.csv").groupby("step")
    for name in ("loss", "spread", "drift"):
        assert history[f"ssl/{name}"].dropna().to_dict() == pytest.approx(diagnostics[name].mean().to_dict())

    (file,) = run.glob("files/media/table/people*")
    table = json.loads(file.read_text())
    people = pd.DataFrame(table["data"], columns=table["columns"]).query("method == '1nn'").set_index("person")
    assert people["accuracy"].to_dict() == pytest.approx(hits("1nn").mean().to_dict())
    assert not list(run.rglob("*.png"))


def test_each_person_is_logged_as_they_finish_under_wandb_dir(fit, tmp_path, monkeypatch):
    read_already = set()

    def newly_logged():
        (run,) = set(offline_runs(tmp_path / "logs")) - read_already  # Two that start in one second sort at random.
        read_already.add(run)
        history = pd.DataFrame(read_run(run, "history", "--keys", "person/*/accuracy/1nn")["rows"])
        return history.groupby("trainer/global_step").first().filter(like="person/")

    monkeypatch.setenv("WANDB_DIR", "logs")
    monkeypatch.setattr(Interrupt, "at", ("synthetic3", 2))
    options = ["--config=wandb", "--trainer.callbacks+=fitting.Interrupt", "--resume"]
    assert fit(*options) == 130
    assert sorted(newly_logged()) == ["person/synthetic1/accuracy/1nn", "person/synthetic2/accuracy/1nn"]
    Interrupt.at = None
    assert fit(*options) == 0 and not (tmp_path / "wandb").exists()
    assert newly_logged().sort_index(axis=1).to_numpy() == pytest.approx(hits("1nn").expanding().mean().to_numpy())


def test_photos_on_request_and_a_failed_person_counts_as_zero(fit, tmp_path, monkeypatch):
    monkeypatch.setattr(BreaksOnce, "broken", False)
    assert fit("--config=wandb", "--log_photos=2", "--model.classifiers={a: test_tracking.BreaksOnce}") == 1
    (run,) = offline_runs(tmp_path)
    logged = read_run(run, "summary")
    assert hits("a").shape[1] == 2 and hits("a").any(axis=None)
    assert logged["history_keys"]["accuracy/final"]["last"] == pytest.approx(hits("a").mean().sum() / 3)
    assert logged["history_keys"]["failed_people"]["last"] == 1
    assert logged["exit_code"] == 1
    assert "not numbers" in next(run.glob("files/media/table/people*")).read_text()
    assert len(list(run.rglob("*.png"))) == 2


def test_a_broken_logger_costs_neither_the_results_nor_the_other_loggers(fit, capsys):
    loggers = [csv_logger("broken", "test_tracking.LosesConnection"), csv_logger("logs")]
    assert fit(f"--trainer.logger={json.dumps(loggers)}") == 1
    assert "the server went away" in capsys.readouterr().err
    final = pytest.approx([hits("1nn").mean(axis=None)])
    assert pd.read_csv("logs/lightning_logs/version_0/metrics.csv")["accuracy/final"].dropna().tolist() == final
    assert len(pd.read_csv("logs/lightning_logs/version_0/people.csv")) == 3

    assert fit("--resume", "--trainer.logger=true") == 0
    assert pd.read_csv("lightning_logs/version_0/metrics.csv")["accuracy/final"].dropna().tolist() == final


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--trainer.logger=WandLogger"], "WandLogger"),
        (["--log_photos=2"], "--config wandb"),
        (["--config=wandb", "--log_photos=-1"], "negative"),
        (["--config=wandb"], "WandbLogger could not start: No API key configured"),
        (["--trainer.logger=true", "--model.classifiers={final: NearestNeighbour}"], "another name"),
    ],
)
def test_logger_mistakes_stop_before_any_work(fit, tmp_path, monkeypatch, capsys, options, message):
    import wandb

    def refuse(**settings):
        raise wandb.UsageError("No API key configured")

    monkeypatch.setattr(wandb, "init", refuse)
    assert fit(*options) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_offline_settings_reach_wandb(monkeypatch):
    import wandb

    environment = {"WANDB_MODE": "online"}
    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", environment)
        keep_wandb_offline()
        assert not wandb.env.error_reporting_enabled()
    settings = wandb.Settings()
    settings.update_from_env_vars(environment)
    assert (settings.mode, settings.docker) == ("offline", "")
    assert settings.x_disable_stats is settings.x_disable_meta is settings.x_disable_machine_info is True


def test_without_a_logger_wandb_is_not_imported(tmp_path, plates, tiny_weights):
    script = "import sys, pf_lightning.cli as c; sys.exit(c.main(sys.argv[1:]) or 'wandb' in sys.modules)"
    options = [f"--data.path={plates}", f"--model.encoder.weights={tiny_weights}", "--data.max_records=2"]
    assert subprocess.run([sys.executable, "-c", script, "fit", *options], cwd=tmp_path).returncode == 0
