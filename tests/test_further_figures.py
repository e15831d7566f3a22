"""Figures beyond cumulative accuracy, on records whose answers can be worked out by hand."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fitting import fit, read, rows_of, summary, write

from pf_lightning.cli import main
from pf_lightning.core.accuracy import f1_score
from pf_lightning.experiments.confidence import Acceptance, Bin, acceptance, reliability
from pf_lightning.experiments.results import load_run
from pf_lightning.experiments.scores import method_figures
from pf_lightning.experiments.tables import food_list


def records(person, eaten, predicted, times=""):
    """A letter is a food, and a word a meal."""
    f1 = [f1_score(set(guess), set(meal.lower())) for meal, guess in zip(eaten, predicted, strict=True)]
    cells = {"foods": map(food_list, eaten), "predicted_foods": map(food_list, predicted)}
    table = pd.DataFrame({name: list(own) for name, own in cells.items()})
    return table.assign(
        person=person, step=table.index + 1, f1=f1, ceiling=f1, rank=1, probability=np.nan, eaten_at=times
    )


def test_balanced_accuracy_counts_each_food_once_and_a_failed_person_as_zero():
    rows = pd.concat([records("x", "aAaab", "aaaaa"), records("y", ["ab", "", "b"], ["ac", "b", "b"])])
    assert method_figures(rows, "seen", 2).balanced == pytest.approx((1 / 2 + 3 / 4) / 2)
    assert method_figures(rows, "seen", 3).balanced == pytest.approx((1 / 2 + 3 / 4) / 3)


def test_the_last_50_steps_are_each_persons_own():
    rows = pd.concat([records("x", "a" * 70, "b" * 21 + "a" * 49), records("y", "aaaa", "baaa")])
    assert method_figures(rows, "seen", 2).last50 == pytest.approx((49 / 50 + 3 / 4) / 2)


def test_someone_who_stopped_labelling_is_no_zero_in_the_last_50_steps():
    stopped = records("x", ["a"] + [""] * 50, "a" * 51)
    assert method_figures(pd.concat([stopped, records("y", "aaaa", "baaa")]), "seen", 2).last50 == 3 / 4
    assert (alone := method_figures(stopped, "seen", 1)).last50 is None and alone.final == 1


def test_accuracy_by_the_time_since_a_food_was_last_eaten():
    days = ["01T08:00+02:00", "01T20:00+02:00", "02T07:00+01:00", "10T08:00+01:00", "", "11T09:00+01:00"]
    rows = records("x", "abaabb", "aaabbb", [day and f"2024-01-{day}" for day in days])
    assert method_figures(rows, "seen", 1).since_last_eaten == {
        "photos": {"1": 0.5, "2-3": 1, "never": 0.5},
        "days": {"1-3": 1, "7-30": 0, "never": 0.5},
    }
    assert list(method_figures(rows.assign(eaten_at=""), "seen", 1).since_last_eaten) == ["photos"]


def test_a_threshold_cannot_split_equal_probabilities_and_unanswered_photos_count():
    probability = [0.99] * 10 + [0.9] * 10 + [0.5] * 2 + [np.nan] * 3
    rows = pd.DataFrame({"probability": probability, "hit": [1] * 19 + [0, 1, 0] + [0] * 3}).eval("f1 = hit")
    assert acceptance(rows) == {95: Acceptance(20 / 25, 0.9), 98: Acceptance(10 / 25, 0.99)}
    assert acceptance(rows.assign(hit=0))[95] == Acceptance(0, None) and not acceptance(rows[22:])
    assert reliability([1, 0.95, 0.1], [1, 0, 0]) == [Bin(0.1, 0, 1), Bin(0.975, 0.5, 2)]


def test_a_run_and_its_report_agree_and_a_run_without_times_in_its_table_goes_on(tiny_weights, plates, tmp_path):
    rows = rows_of(plates)[:40]
    diary = write(rows.assign(eaten_at=pd.Timestamp("2024") + rows["step"] * pd.Timedelta(hours=9)), tmp_path / "d.csv")
    options = [tiny_weights, diary, out := tmp_path / "run", "--model.classifiers={p: Personal}", "--resume"]
    whole, stored = fit(*options), summary(out)["methods"]["p"]
    assert main(["report", str(out), f"--out={out}"]) == 0
    row = pd.read_csv(out / "table.csv").iloc[0]
    expected = {name: stored[name] for name in ("balanced", "top5", "last50")}
    expected |= {"accepted95": stored["accepted"]["95"]["share"], "days_1-3": stored["since_last_eaten"]["days"]["1-3"]}
    assert (row[list(expected)] / 100).to_dict() == pytest.approx(expected, abs=1e-5)
    assert sum(one["photos"] for one in stored["reliability"]) == 38 and (out / "calibration.png").exists()
    assert b"/Type3" not in (pdf := (out / "reliability.pdf").read_bytes()) and pdf.startswith(b"%PDF")
    assert "by the days since" in (out / "table.md").read_text()

    for file in (out / "predictions.csv", out / "people/0001.predictions.csv"):
        read(file).drop(columns="eaten_at").to_csv(file, index=False)
    record = json.loads(Path(out, "people/0001.json").read_text())
    del record["digests"][".predictions.csv"]
    Path(out, "people/0001.json").write_text(json.dumps(record))
    Path(out, "people/0002.json").unlink()
    assert set(load_run(out).predictions["eaten_at"]) == {""}
    assert fit(*options).equals(whole)
