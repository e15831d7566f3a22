"""Accuracy curves."""

from pathlib import Path

from matplotlib.figure import Figure

from pf_lightning.experiments.results import Run
from pf_lightning.experiments.scores import curves
from pf_lightning.files import replacing


def save_accuracy_curve(run: Run, path: Path) -> None:
    figure = Figure()
    axes = figure.subplots()
    for name, rows in run.predictions.groupby("method", sort=False):
        axes.plot(100 * curves(rows).mean(axis=1), label=name)
    axes.legend()
    with replacing(path) as scratch:
        figure.savefig(scratch, format="png")
