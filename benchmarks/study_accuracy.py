"""The accuracy tables of docs/study-reference.md: a reviewer who is always right works through a study with no labels.

The food list is the diary's foods. Between answers, a few photos are guessed again, as the page's server does while the
reviewer looks at the next one.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from pf_lightning.core.accuracy import f1_score
from pf_lightning.core.labels import food_key
from pf_lightning.files.terminal import print_table, progress_shown
from pf_lightning.study import Review, Study

HEADER = ["diary", "people", "photos", "order", "reviewed", "right", "F1", "wrong", "estimate", "once up to date"]


def curve(diary: Path, order: str, options: argparse.Namespace) -> Iterator[list[object]]:
    rows = pd.read_csv(diary, dtype=str)
    foods = sorted(set(rows["label"]))
    rows = rows[rows["person"].isin(rows["person"].unique()[: options.people])]
    if options.distinct:
        first = rows.drop_duplicates("image")[["person", "step"]]
        rows = rows.merge(first.sort_values("step", key=pd.to_numeric))
    eaten = rows.groupby(["person", rows["step"].astype(int)])["label"].agg(list)
    with (
        tempfile.TemporaryDirectory() as folder,
        Study(Path(folder, "s.db"), options.config, vocabulary=foods) as study,
    ):
        rows.drop(columns="label").to_csv(Path(folder, "photos.csv"), index=False)
        study.add(Path(folder, "photos.csv"), root=str(diary.parent))
        meals = [(step, meal) for person in study.people() for step, meal in enumerate(study.meals(person))]
        truth = {meal.id: eaten[meal.person].iloc[step] for step, meal in meals}
        in_order = (meal for _, meal in sorted(meals, key=lambda one: one[0]))
        review, answered = Review(study), 0
        for share in options.shares:
            while answered < share * len(meals) / 100:
                meal = review.next() if order == "least sure" else next(in_order)
                review.suggestions(meal)
                review.answer(meal, truth[meal.id])
                answered, guessed = answered + 1, 0
                while order == "least sure" and guessed < options.guesses and (more := review.refresh()):
                    guessed += more
            shown = review.progress().likely_wrong
            while review.refresh():  # as an export does
                pass
            scores = [
                f1_score({*map(food_key, one.foods or review.suggestions(one).meal)}, {*map(food_key, truth[one.id])})
                for one in study.meals()
            ]
            wrong = sum(score < 1 for score in scores)
            shares = [f"{100 * value / len(meals):.1f}" for value in (len(meals) - wrong, sum(scores))]
            estimates = [f"{shown:.0f}" if order == "least sure" else "", f"{review.progress().likely_wrong:.0f}"]
            yield [diary.name, len(study.people()), len(meals), order, f"{share}%", *shares, wrong, *estimates]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("diaries", nargs="+", type=Path, help="With person, step, image and label.")
    add("--config", default="personal_open")
    add("--people", type=int, help="Only the first few.")
    add("--shares", nargs="+", type=int, default=[0, 5, 10, 20], help="Percentages reviewed.")
    add("--orders", nargs="+", choices=["least sure", "in order"], default=["least sure", "in order"])
    add("--guesses", type=int, default=12, help="Between two answers.")
    add("--distinct", action="store_true", help="Use each photo once, though simulated people share them.")
    arguments = parser.parse_args()
    with progress_shown(False):
        runs = [(diary, order) for diary in arguments.diaries for order in arguments.orders]
        print_table(HEADER, [row for diary, order in runs for row in curve(diary, order, arguments)])
