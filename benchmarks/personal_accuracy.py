"""The tables of docs/personal.md, from folders with the diaries that it names."""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from pf_lightning.classifiers import Context, NearestNeighbour
from pf_lightning.classifiers.personal.background import Background
from pf_lightning.classifiers.personal.evidence import Comparison
from pf_lightning.classifiers.personal.fitting import Examples, Schedule, fit_scorers
from pf_lightning.classifiers.personal.lexicon import Lexicon
from pf_lightning.classifiers.personal.scoring import Weights
from pf_lightning.cli import main
from pf_lightning.core.labels import food_key
from pf_lightning.data.diary import read_diary
from pf_lightning.data.options import DataOptions
from pf_lightning.data.vocabulary import common_names, read_food_list, shipped_food_list
from pf_lightning.encoders import Embedder
from pf_lightning.experiments.config import instantiate, parse_fit
from pf_lightning.experiments.results import Run, load_run
from pf_lightning.experiments.scores import method_figures
from pf_lightning.files.terminal import print_table
from pf_lightning.learning.calibration import choose_patterns, examples_of
from pf_lightning.learning.streams import Stream

PEOPLE = {
    "patterns": (["patterns.csv"], ["*"]),
    "d12-d23": (["diaries.csv"], [f"d{number}" for number in range(12, 24)]),
    "tuning": (["tuning.csv", "diaries.csv"], ["t*", "d0*", "d10", "d11"]),
}
# Each row of the ablation adds the evidence whose names start so.
KINDS = {
    "photos": ("photos", "kernel", "whitened"),
    "+ counts": ("counts",),
    "+ order": ("order",),
    "+ times": ("time",),
    "+ name profiles": ("profile",),
    "+ the labels' names": ("names",),
}
LABELS = {
    "own": lambda labels: labels,
    "reworded": lambda labels: "a plate of " + labels.str.replace("_", " ") + ", at home",
    "coded": lambda labels: "F" + labels.rank(method="dense").astype(int).astype(str),
}
read_once = cache(lambda path: read_diary(DataOptions(str(path))))


@cache
def embedder_of(config: str) -> Embedder:
    return Embedder(instantiate(parse_fit(["--config", config]), "model.encoder"))


@cache
def streams_of(data: Path, people: str, config: str) -> list[Stream]:
    files, names = PEOPLE[people]
    patterns = choose_patterns([read_once(data / file) for file in files], names)
    return [Stream.of(pattern, embedder_of(config)) for pattern in patterns]


def read_table(diary: Path) -> pd.DataFrame:
    """With full paths, so that it can be saved anywhere."""
    table = pd.read_csv(diary, dtype=str, keep_default_na=False)
    return table.assign(image=[str(diary.resolve().parent / image) for image in table["image"]])


def fitted(config: str, diary: pd.DataFrame, *options: str, community: pd.DataFrame | None = None) -> Run:
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        for option, table in (("path", diary), ("community", community)):
            if table is not None:
                table.to_csv(file := Path(folder, f"{option}.csv"), index=False)
                options += (f"--data.{option}={file}",)
        if main(["fit", f"--config={config}", f"--out={Path(folder, 'run')}", *options]):
            sys.exit(1)
        return load_run(Path(folder, "run"))


def row(config: str, diary: Path, *options: str, labels: str = "own") -> list[str]:
    """One `fit`, with the diary's labels spelt in one of the ways of `LABELS`."""
    table = read_table(diary)
    spelling = LABELS[labels](table["label"])
    meant = dict(zip(spelling, table["label"], strict=True))
    run = fitted(config, table.assign(label=spelling), *options)
    (ours,), rows = run.summary.methods.values(), run.predictions
    if labels != "own":  # A new food that is named rightly, though not in the person's words, counts as right.
        key = shipped_food_list().key
        same = rows["prediction"].map(lambda label: key(meant.get(label, label))) == rows["label"].map(meant).map(key)
        ours = method_figures(rows.assign(hit=same, f1=same * 1.0), ours.candidates, rows["person"].nunique())
    last = list(ours.accuracy.values())[-1]
    shares = (ours.final, last.std, last.ceiling, ours.precision, ours.recall, ours.wholly_right)
    errors = (ours.calibration_error, ours.first_time_calibration_error)
    cells = [" ".join([config, *options]), diary.name, labels]
    return cells + [f"{100 * (share or 0):.1f}" for share in shares] + [f"{error:.3f}" for error in errors]


def targets(data: Path, meals: Path, configs: Sequence[str]) -> None:
    patterns, timed = (
        data / "patterns.csv",
        (data / "diaries.csv", f"--data.people=[{', '.join(PEOPLE['d12-d23'][1])}]"),
    )
    rows = []
    for config in configs:
        if config == "personal_open":
            rows += [row(config, diary, labels=how) for diary in (patterns, meals / "indonesian.csv") for how in LABELS]
        else:
            rows += [row(config, patterns), row(config, *timed)]
            rows += [row(config, meals / f"{name}.csv") for name in ("cafeteria", "vietnamese")]
    figures = ["F1", "sd", "ceiling", "precision", "recall", "wholly right", "ECE", "first time"]
    print_table(["config", "diary", "labels", *figures], rows)


def ablation(data: Path) -> None:
    rows = []
    for config in ("personal_resnet50", "personal_dinov2", "personal"):
        context = Context(embedder_of(config), vocabulary=read_food_list(data / "vocabulary.txt"))
        lexicon = None
        if context.embedder.encoder.reads_names:
            lexicon = Lexicon(context, shipped_food_list(), Background(context.embedder, common_names()))
        examples = Examples(examples_of(streams_of(data, "tuning", config), context))
        kept: tuple[str, ...] = ()
        fitted = []
        for prefixes in list(KINDS.values())[: None if lexicon else -2]:
            kept += prefixes
            fitted.append(
                Weights(config, fit_scorers(examples, Schedule(), lambda column, kept=kept: column.startswith(kept)))
            )
        for people in ("patterns", "d12-d23"):
            streams = streams_of(data, people, config)
            shares = np.mean([accuracies(stream, fitted, lexicon) for stream in streams], 0)
            nearest = np.mean([one.f1 for own in streams for one in own.outcomes({"1nn": NearestNeighbour()})])
            rows.append([config, people] + [f"{100 * share:.1f}" for share in (nearest, *shares)])
    print_table(["config", "diary", "1-NN", *KINDS], rows)


def accuracies(stream: Stream, fitted: Sequence[Weights], lexicon: Lexicon | None) -> np.ndarray:
    """One person's accuracy among seen foods under each set of weights, from evidence gathered once."""
    hits = np.zeros(len(fitted))
    for query, memory, record in stream.steps():
        if (food := memory.index.get(food_key(record.label))) is not None:
            comparison = Comparison(query, memory, lexicon and lexicon.background)
            evidence = comparison.evidence(query.eaten_at, memory.labels, lexicon)
            hits += comparison.support.foods[[int(one.logits(evidence)["logged"].argmax()) for one in fitted]] == food
    return hits / len(stream.records)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("meals", type=Path)
    parser.add_argument("--ablation", action="store_true", help="Refit with each kind of evidence added in turn.")
    parser.add_argument(
        "--configs", nargs="+", default=["personal_open", "personal", "personal_dinov2", "personal_resnet50"]
    )
    options = parser.parse_args()
    ablation(options.data) if options.ablation else targets(options.data, options.meals, options.configs)
