"""Whole commands and single calls, at a usual size and at ten times that. The drawn photos are in the cache."""

import argparse
import os
import random
import tempfile
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from pathlib import Path

import pandas as pd

from benchmarks.measuring import measure, seconds_of
from pf_lightning import Community, Personalizer
from pf_lightning.data.vocabulary import common_names
from pf_lightning.files.terminal import print_table, progress_shown
from pf_lightning.simulation.plates import write_plates_diary

PEOPLE, MEALS, UNLABELLED, PHOTOS = 5, 300, 30, 600
FOODS, FOODS_A_PERSON = common_names()[:200], 40
Timings = Iterator[tuple[str, float]]


def write_diary(path: Path, photos: list[Path], people: int, meals: int) -> Path:
    """Meals of one to three foods. Each person's last few have no label."""
    chance, rows = random.Random(0), []
    for person in range(people):
        foods, own = chance.sample(FOODS, FOODS_A_PERSON), chance.sample(photos, len(photos))
        for meal in range(meals):
            eaten = chance.sample(foods, chance.randint(1, 3)) if meal < meals - UNLABELLED else [""]
            eaten_at = datetime(2020, 1, 1) + timedelta(hours=7 * meal)
            rows += [(f"p{person}", eaten_at, own[meal % len(own)], food) for food in eaten]
    pd.DataFrame(rows, columns=["person", "eaten_at", "image", "label"]).to_csv(path, index=False)
    return path


def command(*words: object) -> float:
    return measure("pf_lightning", *words).seconds


def timings(folder: Path, photos: list[Path], scale: int) -> Timings:
    many = write_diary(folder / "many.csv", photos, scale * PEOPLE, MEALS)
    one = write_diary(folder / "one.csv", photos, 1, scale * MEALS)
    state, shared, study, sheet = (folder / name for name in ("me.pf", "all.pfc", "study.db", "sheet.xlsx"))
    yield "`check`", command("check", many)
    scored = ("--config=personal", "--data.path", many, "--data.people=p0", "--data.community", many)
    yield "`fit` of one person, the rest as a community", command("fit", *scored, "--out", folder / "run")
    yield "`learn`", command("learn", state, one)
    yield "`learn` again", command("learn", state, one)

    community = Community()
    yield "`Community.add_diary`", seconds_of(community.add_diary, many)
    yield "`Community.save`", seconds_of(community.save, shared)
    yield "`predict --community`, one photo", command("predict", state, photos[0], "--community", shared)

    yield "`study add`", command("study", "add", study, many)
    yield "`study add` again", command("study", "add", study, many)
    yield "`study export` as .xlsx", command("study", "export", study, "--out", sheet)
    yield "`study add` of that sheet", command("study", "add", study, sheet)
    yield "`study rename`", command("study", "rename", study, pd.read_csv(many)["label"][0], "stew of the day")
    yield "`study undo`", command("study", "undo", study)
    yield "`study withdraw`", command("study", "withdraw", study, "p0", "--yes")
    yield "`cache`", command("cache")

    yield "`Personalizer.load`", seconds_of(Personalizer.load, state)
    me = Personalizer.load(state)
    first, embedding = me.records()[0], me.embed(photos[0])

    def and_an_answer(change: Callable[..., object], *arguments: object) -> float:
        return seconds_of(change, *arguments) + seconds_of(me.predict, embedding)

    me.predict(embedding)
    yield "`learn`, and an answer", and_an_answer(me.learn, embedding, first.foods, datetime(2030, 1, 1))
    yield "`relabel`, and an answer", and_an_answer(me.relabel, first, FOODS[0])
    yield "`rename`, and an answer", and_an_answer(me.rename, FOODS[0], FOODS[1])
    yield "`forget`, and an answer", and_an_answer(me.forget, first)
    yield "`save`", seconds_of(me.save, state)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scales", nargs="+", type=int, default=[1, 10])
    scales, columns = parser.parse_args().scales, []
    with tempfile.TemporaryDirectory() as scratch, progress_shown(False):
        os.environ["PF_CACHE_DIR"] = str(Path(scratch, "cache"))
        drawn = write_plates_diary(scratch, 1, PHOTOS)
        for scale in scales:
            (folder := Path(scratch, str(scale))).mkdir()
            command("learn", folder / "warm-up.pf", drawn)  # Each time, as withdrawing takes photos out of the cache.
            columns.append(dict(timings(folder, sorted(Path(scratch, "plates").iterdir()), scale)))
    rows = [[name, *(f"{column[name]:.2f}" for column in columns)] for name in columns[0]]
    print_table(["seconds", *(f"{scale} × the size" for scale in scales)], rows)
