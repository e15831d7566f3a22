"""The table that ends a sweep."""

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd

from pf_lightning.files.spreadsheet import csv_text
from pf_lightning.files.terminal import print_table, say
from pf_lightning.report.naming import short_value
from pf_lightning.sweeps.definition import Sweep
from pf_lightning.sweeps.folder import SweepFolder
from pf_lightning.sweeps.trials import SEED, Trial


def describe_trial(trial: Trial) -> str:
    parts = [f"{name.rpartition('.')[2]}={short_value(value)}" for name, value in _parameters(trial).items()]
    return " ".join([*parts, *([f"seed={trial.settings[SEED[0]]}"] if trial.settings else [])])


def report_ranking(sweep: Sweep, trials: Sequence[Trial], folder: SweepFolder) -> None:
    """Print and save a row for each parameter set. One with a failed seed has no score, and comes last."""
    by_parameters: dict[str, list[Trial]] = {}
    for trial in trials:
        by_parameters.setdefault(repr(_parameters(trial)), []).append(trial)
    table = pd.DataFrame([_row(seeds, sweep.metric, folder) for seeds in by_parameters.values()])
    table = table.sort_values("mean", ascending=not sweep.maximise, kind="stable")
    # Rounded, so that the order of a sum cannot break a tie.
    table.insert(0, "rank", table["mean"].round(12).rank(method="min", ascending=not sweep.maximise).astype("Int64"))
    names = list(_parameters(trials[0]))
    say(f"{sweep.metric} in %, mean ± std over seeds, {'highest' if sweep.maximise else 'lowest'} first.")
    rows = [
        ["" if row["failure"] else row["rank"], *(short_value(row[name]) for name in names), _score(row), row["seeds"]]
        for row in table.to_dict("records")
    ]
    print_table(["rank", *names, sweep.metric, "seeds"], rows)
    for name in names:
        table[name] = table[name].map(lambda value: json.dumps(value) if isinstance(value, dict | list) else value)
    say(f"Ranking: {folder.save_ranking(csv_text(table))}")


def _row(seeds: Sequence[Trial], metric: str, folder: SweepFolder) -> dict[str, Any]:
    records = [record for trial in seeds if (record := folder.record(trial))]
    complete = records if len(records) == len(seeds) else []
    scores = pd.Series([record.metrics[metric] for record in complete], dtype=float)
    return {
        **{name: "null" if value is None else value for name, value in _parameters(seeds[0]).items()},
        "mean": scores.mean(),
        "std": scores.std(),
        "seeds": len(seeds),
        "trials": " ".join(trial.key for trial in seeds).strip(),
        "fits": " ".join(record.fit for record in records),
        "failure": next((trial.failure for trial in seeds if trial.failure), ""),
    }


def _parameters(trial: Trial) -> dict[str, Any]:
    return {".".join(name): value for name, value in trial.point.items() if name != SEED}


def _score(row: dict[Any, Any]) -> str:
    if row["failure"]:
        return "failed"
    return f"{100 * row['mean']:.2f}" + ("" if pd.isna(row["std"]) else f" ± {100 * row['std']:.2f}")
