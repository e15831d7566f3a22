"""Shared by the tests that run `fit`."""

import json

import pandas as pd
from pytorch_lightning import Callback, Trainer

from pf_lightning.cli import main

# The paper's config with narrow heads, at a rate at which the update changes predictions.
SSL = [
    *("--config", "paper_barlow_twins"),
    *("--model.ssl.width", "32", "--model.ssl.lr", "1.0", "--model.batch_size", "4"),
    *("--model.classifiers.window.start", "6", "--model.classifiers.window.alpha", "0.5"),
]
LATE = ["--data.label_delay", 2, "--data.label_share", 0.8, "--data.label_noise", 0.3]


def fit_arguments(weights, diary, out, *options):
    return ["fit", *map(str, [*options, "--model.encoder.weights", weights, "--data.path", diary, "--out", out])]


def fit(weights, diary, out, *options):
    """Run the real command, and return its predictions as text."""
    assert main(fit_arguments(weights, diary, out, *options)) == 0
    return read(out / "predictions.csv")


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def summary(out):
    return json.loads((out / "summary.json").read_text())


def rows_of(diary):
    """The diary with absolute image paths, ready to be changed and written elsewhere."""
    rows = read(diary)
    return rows.assign(image=[str(diary.parent / image) for image in rows["image"]], step=rows["step"].astype(int))


def write(rows, path):
    rows.to_csv(path, index=False)
    return path


def quiet_trainer(**options):
    quiet = ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary")
    return Trainer(**(dict.fromkeys(quiet, False) | {"devices": 1} | options))


class Interrupt(Callback):
    """Ctrl-C at the (person, step) in `at`. It is set on the class, so the config stays the same on a resume."""

    at = None
    started = []  # noqa: RUF012

    def on_train_batch_start(self, trainer, pl_module, batch, batch_idx):
        Interrupt.started.append((batch.person, batch.step))
        if (batch.person, batch.step) == Interrupt.at:
            raise KeyboardInterrupt
