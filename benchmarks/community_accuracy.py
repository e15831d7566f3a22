"""The accuracy tables of docs/community.md, from folders with the diaries that docs/personal.md names."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.personal_accuracy import fitted, read_table
from pf_lightning.experiments.scores import by_person
from pf_lightning.files.terminal import print_table

FIRST_PHOTOS, TINY_RECORDS = 20, 8


def last_people(table: pd.DataFrame, count: int) -> pd.DataFrame:
    """A scored person who is among them has one fewer."""
    return table[table["person"].isin(table["person"].unique()[-count:])]


def tiny(table: pd.DataFrame) -> pd.DataFrame:
    return last_people(table[table["step"].astype(int) <= TINY_RECORDS], 2)


def at_random(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(label=np.random.default_rng(0).permutation(table["label"]))


def swapped(table: pd.DataFrame) -> pd.DataFrame:
    """Each label stands for another food, as where two studies use the same codes."""
    labels = np.random.default_rng(0).permutation(table["label"].unique())
    return table.assign(label=table["label"].map(dict(zip(labels, np.roll(labels, 1), strict=True))))


def one_food(table: pd.DataFrame) -> pd.DataFrame:
    return table.drop_duplicates(["person", "step"], keep=False)


def row(config: str, diary: pd.DataFrame, name: str, community: pd.DataFrame | None, *options: str) -> list[str]:
    run = fitted(config, diary, *options, community=community)
    (ours,), rows = run.summary.methods.values(), run.predictions
    first = by_person(rows[rows["step"] <= FIRST_PHOTOS]).mean()
    return [name, f"{100 * ours.final:.1f}", f"{100 * first:.1f}", f"{ours.calibration_error:.3f}"]


def rows_of(config: str, diary: pd.DataFrame, foreign: pd.DataFrame | None) -> list[list[str]]:
    """With a `foreign` diary, also under small communities and useless ones."""
    communities = {"nobody": None, "everyone else": diary}
    if foreign is not None:
        communities |= {f"{count} people": last_people(diary, count) for count in (2, 4)}
        communities |= {"tiny": tiny(diary), "another cuisine": foreign}
        communities |= {"at random": at_random(diary), "swapped": swapped(diary)}
    return [row(config, diary, name, community) for name, community in communities.items()]


def main(data: Path, meals: Path, configs: list[str]) -> None:
    diaries = {name: read_table(data / f"{name}.csv") for name in ("patterns", "tuning")}
    diaries |= {name: read_table(meals / f"{name}.csv") for name in ("indonesian", "cafeteria", "vietnamese")}
    diaries["vietnamese, one food"] = one_food(diaries["vietnamese"])
    for config, name, foreign in (
        ("personal_open", "indonesian", "tuning"),
        ("personal", "cafeteria", "vietnamese"),
        ("personal_open", "patterns", None),
        ("personal_open", "vietnamese, one food", None),
        ("personal_resnet50", "patterns", "indonesian"),
    ):
        if config in configs:
            rows = rows_of(config, diaries[name], diaries.get(foreign))
            if config == "personal_resnet50":
                rows.append(row(config, diaries[name], "the base set", None, f"--data.base={data / 'base'}"))
            print_table([f"{config}, {name}", "F1", f"first {FIRST_PHOTOS}", "ECE"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("meals", type=Path)
    parser.add_argument("--configs", nargs="+", default=["personal_open", "personal", "personal_resnet50"])
    main(**vars(parser.parse_args()))
