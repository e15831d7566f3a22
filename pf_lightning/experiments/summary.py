"""`summary.json`, and its form on a terminal."""

import platform
from importlib.metadata import version
from typing import Any

import pandas as pd

from pf_lightning import __version__
from pf_lightning.data.records import pattern_digest
from pf_lightning.encoders import Encoder
from pf_lightning.experiments.person import PersonRunner
from pf_lightning.experiments.results import RUN_FORMAT, Run
from pf_lightning.experiments.scores import method_figures
from pf_lightning.hardware import precision_name
from pf_lightning.labels import food_key
from pf_lightning.module import PersonalFoodModule
from pf_lightning.terminal import print_table, say

_LIBRARIES = ("torch", "torchvision", "pytorch-lightning", "timm", "transformers", "lightly", "pillow")


def summarise(
    runner: PersonRunner, predictions: pd.DataFrame, seconds: dict[str, float], failed: dict[str, str], threads: int
) -> dict[str, Any]:
    diary, module = runner.data.diary, runner.module
    embedder = module.context.embedder
    foods = {food_key(record.label) for record in diary.records()}
    methods = {}
    for name, rows in predictions.groupby("method", sort=False):
        classifier = module.prepared[str(name)]
        methods[name] = {"candidates": classifier.candidates, **method_figures(rows)}
        if known := next(filter(None, (getattr(part, "known", None) for part in classifier.modules())), None):
            methods[name]["labels_matched"] = len(foods.intersection(known.keys))
        if module.tuned.get(str(name)):
            methods[name]["tuned"] = module.tuned[str(name)]
    return {
        "format": RUN_FORMAT,
        "methods": methods,
        "failed": failed,
        "diary": {
            "path": str(diary.path.resolve()),
            "synthetic": runner.data.synthetic,
            "records": sum(map(len, diary.patterns.values())),
            "foods": len(foods),
            "repeated_photos": sum(record.repeated_photo for record in diary.records()),
            "skipped_records": len(diary.skipped),
            "skipped": list(diary.skipped),
            "patterns": {person: pattern_digest(records) for person, records in diary.patterns.items()},
        },
        "encoder": describe_encoder(embedder.encoder),
        "encoder_fingerprint": embedder.fingerprint,
        "update": describe_update(module),
        "seed": module.seed,
        "device": embedder.device.type,
        "precision": precision_name(embedder.dtype),
        "threads": threads,
        "seconds": seconds,
        "versions": {"pf_lightning": __version__, "python": platform.python_version()}
        | {library: version(library) for library in _LIBRARIES},
    }


def describe_encoder(encoder: Encoder) -> str:
    size, power = encoder.preprocessing.size, encoder.power
    return encoder.name + (f" at {size} px" if size != 224 else "") + (f", power {power:g}" if power != 1 else "")


def describe_update(module: PersonalFoodModule) -> str:
    """`frozen`, or the SSL method and every way in which its training is reduced."""
    if module.ssl is None:
        return "frozen"
    schedule = module.schedule
    layers = {None: "all layers", "last": "last block only"}.get(schedule.train_from, f"from {schedule.train_from} on")
    parts = [f"{type(module.ssl).__name__} at rate {module.ssl.lr:g}", type(module.sampler).__name__, layers]
    if schedule.refresh_every > 1:
        parts.append(f"re-embedding every {schedule.refresh_every}")
    if schedule.stored_views is not None:
        parts.append(f"{schedule.stored_views} stored views a photo" if schedule.stored_views else "no augmentation")
    if schedule.update_from > 2:
        parts.append(f"updates from t = {schedule.update_from}")
    return ", ".join(parts)


def print_summary(run: Run) -> None:
    summary, diary = run.summary, run.summary["diary"]
    if diary["synthetic"]:
        say("The diary is synthetic: drawn plates, not photos of food.")
    say(f"Cumulative accuracy in %, mean ± std over people. {summary['encoder']}, {summary['update']}.")
    if methods := summary["methods"]:
        steps = next(iter(methods.values()))["accuracy"]
        rows = [
            [name, method["candidates"], *map(_mean_and_std, method["accuracy"].values())]
            for name, method in methods.items()
        ]
        ceilings: dict[tuple[str, ...], list[str]] = {}
        for name, method in methods.items():
            ceiling = (method["candidates"], *(f"{100 * at['ceiling']:.1f}" for at in method["accuracy"].values()))
            ceilings.setdefault(ceiling, []).append(name)
        for ceiling, names in ceilings.items():
            shared = [other[0] for other in ceilings].count(ceiling[0]) == 1
            rows.append(["ceiling" if shared else f"ceiling ({', '.join(names)})", *ceiling])
        rows.append(["people", "", *(at["people"] for at in steps.values())])
        print_table(["method", "candidates", *(f"t={step}" for step in steps)], rows)
    for name, method in methods.items():
        if "labels_matched" in method:
            say(
                f"{name}: {method['labels_matched']} of the diary's {diary['foods']} labels match a name that it knows."
            )
    if diary["repeated_photos"]:
        say(f"{diary['repeated_photos']} records repeat a photo that the person had logged; each counts as a miss.")
    if diary["skipped"]:
        say(f"{len(diary['skipped'])} records were skipped for their photos; summary.json lists them.")
    if summary["failed"]:
        say(f"INCOMPLETE: {len(summary['failed'])} of {len(diary['patterns'])} people failed and are in no figure.")
    say(f"Results: {run.folder}")


def _mean_and_std(at: dict[str, Any]) -> str:
    return f"{100 * at['mean']:.1f}" + ("" if at["std"] is None else f" ± {100 * at['std']:.1f}")
