"""The tables of docs/personal.md, from a folder with patterns.csv, tuning.csv, diaries.csv and vocabulary.txt."""

import argparse
import random
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from pf_lightning.classifiers import Classifier, Context, NearestNeighbour
from pf_lightning.classifiers.personal import Personal
from pf_lightning.classifiers.personal.background import Background
from pf_lightning.classifiers.personal.evidence import Comparison
from pf_lightning.classifiers.personal.fitting import Examples, fit_scorers
from pf_lightning.classifiers.personal.names import Lexicon
from pf_lightning.classifiers.personal.scoring import Weights
from pf_lightning.core.labels import food_key
from pf_lightning.data.diary import read_diary
from pf_lightning.data.options import DataOptions
from pf_lightning.data.vocabulary import read_vocabulary, shipped_vocabulary
from pf_lightning.encoders import Embedder, TimmEncoder
from pf_lightning.experiments.config import instantiate, parse_fit
from pf_lightning.experiments.person import prediction_table
from pf_lightning.experiments.results import MethodFigures
from pf_lightning.experiments.summary import method_figures
from pf_lightning.files.terminal import print_table
from pf_lightning.learning.calibration import choose_patterns, examples_of
from pf_lightning.learning.streams import Stream

PEOPLE = {
    "patterns": (["patterns.csv"], ["*"]),
    "d12-d23": (["diaries.csv"], ["d1[2-9]", "d2*"]),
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
read_once = cache(lambda path: read_diary(DataOptions(str(path))))


@cache
def embedder_of(config: str) -> Embedder:
    if config == "resnet18":
        return Embedder(TimmEncoder("timm/resnet18.a1_in1k"))
    return Embedder(instantiate(parse_fit(["--config", config]), "model.encoder"))


@cache
def streams_of(data: Path, people: str, config: str) -> list[Stream]:
    files, names = PEOPLE[people]
    patterns = choose_patterns([read_once(data / file) for file in files], names)
    return [Stream.of(pattern, embedder_of(config)) for pattern in patterns]


def figures(classifier: Classifier, context: Context, streams: Sequence[Stream]) -> MethodFigures:
    """Through the learner, the scoring and the metric that `fit` uses."""
    classifier.prepare(context)
    rows = pd.concat([prediction_table(stream.outcomes({"only": classifier}), Path()) for stream in streams])
    return method_figures(rows.reset_index(), classifier.candidates, len(streams))


def targets(data: Path) -> None:
    patterns = streams_of(data, "patterns", "personal")
    foods = sorted({food_key(record.label) for stream in patterns for record in stream.records})
    chance = random.Random(0)
    removed = set(chance.sample(foods, round(0.3 * len(foods))))
    codes = {food: f"f{code:03}" for code, food in enumerate(chance.sample(foods, len(foods)))}
    coded = [
        replace(stream, records=[replace(r, foods=(codes[food_key(r.label)],)) for r in stream.records])
        for stream in patterns
    ]
    vocabulary = read_vocabulary(data / "vocabulary.txt")
    reduced = [name for name in vocabulary if food_key(name) not in removed]
    cases = [
        ("personal_resnet50", "patterns", "seen", None, None),
        ("personal_resnet50", "d12-d23", "seen", None, None),
        ("resnet18", "patterns", "seen", None, None),
        ("personal_dinov2", "patterns", "seen", None, None),
        ("personal", "patterns", "seen", None, None),
        ("personal", "d12-d23", "seen", None, None),
        ("personal", "patterns, labels as codes", "seen", None, coded),
        ("personal", "patterns, vocabulary.txt", "known", vocabulary, patterns),
        ("personal", "patterns, shipped vocabulary", "known", None, patterns),
        ("personal", "patterns, 30% of foods removed", "known", reduced, patterns),
    ]
    rows = []
    for config, diary, candidates, names, given in cases:
        streams = given or streams_of(data, diary, config)
        context = Context(embedder_of(config), vocabulary=names)
        nearest = figures(NearestNeighbour(), context, streams).final if given is None else None
        ours = figures(Personal(candidates), context, streams)
        last = list(ours.accuracy.values())[-1]
        shares = [nearest, ours.final, last.std, last.ceiling, ours.top5]
        rows.append(
            [config, diary, candidates]
            + ["" if share is None else f"{100 * share:.1f}" for share in shares]
            + ["" if value is None else f"{value:.3f}" for value in (ours.calibration_error, ours.unknown_auroc)]
        )
    print_table(
        ["encoder of", "diary", "candidates", "1-NN", "accuracy", "sd", "ceiling", "top-5", "ECE", "AUROC"], rows
    )


def ablation(data: Path) -> None:
    rows = []
    for config in ("personal_resnet50", "personal_dinov2", "personal"):
        context = Context(embedder_of(config), vocabulary=read_vocabulary(data / "vocabulary.txt"))
        lexicon = None
        if context.embedder.encoder.reads_names:
            lexicon = Lexicon(context, shipped_vocabulary(), Background(context.embedder, shipped_vocabulary()))
        examples = Examples(examples_of(streams_of(data, "tuning", config), context))
        kept: tuple[str, ...] = ()
        fitted = []
        for prefixes in list(KINDS.values())[: None if lexicon else -2]:
            kept += prefixes
            fitted.append(Weights(config, fit_scorers(examples, lambda column, kept=kept: column.startswith(kept))))
        for people in ("patterns", "d12-d23"):
            streams = streams_of(data, people, config)
            shares = np.mean([accuracies(stream, fitted, lexicon) for stream in streams], 0)
            nearest = figures(NearestNeighbour(), context, streams).final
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
    parser.add_argument("--ablation", action="store_true", help="Refit with each kind of evidence added in turn.")
    options = parser.parse_args()
    (ablation if options.ablation else targets)(options.data)
