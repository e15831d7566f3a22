"""The accuracy tables of docs/community.md, from folders with the diaries that docs/personal.md names."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.personal_accuracy import fitted, read_table
from pf_lightning.experiments.scores import by_person
from pf_lightning.files.terminal import print_table

FIRST_PHOTOS, TINY_RECORDS = 20, 8
Change = Callable[[pd.DataFrame], pd.DataFrame]


def last_people(count: int) -> Change:
    """A scored person who is among them has one fewer."""
    return lambda table: table[table["person"].isin(table["person"].unique()[-count:])]


def tiny(table: pd.DataFrame) -> pd.DataFrame:
    return last_people(2)(table[table["step"].astype(int) <= TINY_RECORDS])


def at_random(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(label=np.random.default_rng(0).permutation(table["label"]))


def swapped(table: pd.DataFrame) -> pd.DataFrame:
    """Each label stands for another food, as where two studies use the same codes."""
    labels = np.random.default_rng(0).permutation(table["label"].unique())
    return table.assign(label=table["label"].map(dict(zip(labels, np.roll(labels, 1), strict=True))))


def row(config: str, diary: Path, name: str, community: pd.DataFrame | None, *options: str) -> list[str]:
    run = fitted(config, read_table(diary), *options, community=community)
    (ours,), rows = run.summary.methods.values(), run.predictions
    first = by_person(rows[rows["step"] <= FIRST_PHOTOS]).mean()
    figures = [f"{100 * ours.final:.1f}", f"{100 * first:.1f}", f"{ours.calibration_error:.3f}"]
    print(config, diary.name, name, *figures, flush=True)
    return [config, diary.name, name, *figures]


def main(data: Path, meals: Path) -> None:
    patterns, indonesian, cafeteria = data / "patterns.csv", meals / "indonesian.csv", meals / "cafeteria.csv"
    rows = []
    for config, diary, foreign in (
        ("personal_open", indonesian, data / "tuning.csv"),
        ("personal_resnet50", patterns, indonesian),
        ("personal_open", patterns, indonesian),
        ("personal", cafeteria, meals / "vietnamese.csv"),
    ):
        table = read_table(diary)
        communities = {"nobody": None, "everyone else": table, "another cuisine": read_table(foreign)}
        communities |= {f"{count} people": last_people(count)(table) for count in (1, 2, 4)}
        communities |= {"tiny": tiny(table), "at random": at_random(table), "swapped": swapped(table)}
        rows += [row(config, diary, name, community) for name, community in communities.items()]
    rows.append(row("personal_resnet50", patterns, "the base set", None, f"--data.base={data / 'base'}"))
    print_table(["config", "diary", "community", "F1", f"first {FIRST_PHOTOS}", "ECE"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("meals", type=Path)
    main(**vars(parser.parse_args()))
