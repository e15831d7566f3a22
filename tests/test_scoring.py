"""Meals of several foods, and the records that are left out of the score."""

import json

import pandas as pd
import pytest
from fitting import fit, fit_arguments, rows_of, summary, write
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

from pf_lightning import CumulativeAccuracy, PatternDataModule
from pf_lightning.classifiers import NearestNeighbour
from pf_lightning.cli import main
from pf_lightning.encoders import Embedder
from pf_lightning.experiments.results import load_run
from pf_lightning.experiments.tracking import person_table, step_metrics
from pf_lightning.learning.streams import Stream
from pf_lightning.learning.tuning import mean_accuracy
from pf_lightning.simulation.plates import write_plates_diary

PERSONAL = "--model.classifiers={personal: Personal}"


def report(run, out):
    assert main(["report", str(run), "--out", str(out)]) == 0
    return pd.read_csv(out / "table.csv").iloc[0]


def test_the_figures_of_meals_are_scikit_learns(tiny_weights, tiny_encoder, tmp_path, capsys):
    diary = write_plates_diary(tmp_path, people=1, records=24, foods_a_plate=3)
    rows = fit(tiny_weights, diary, tmp_path / "run")
    eaten, predicted = (list(rows[name].map(json.loads)) for name in ("foods", "predicted_foods"))
    assert eaten == list(rows_of(diary).groupby("step").label.agg(list)) and max(map(len, predicted)) > 1
    assert list(rows.prediction) == [meal[0] if meal else "" for meal in predicted]
    assert list(rows.hit == "1") == [best in foods for best, foods in zip(rows.prediction, eaten, strict=True)]
    encode = MultiLabelBinarizer().fit(eaten).transform
    logged = [[food for food in foods if any(food in meal for meal in eaten[:at])] for at, foods in enumerate(eaten)]
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        encode(eaten), encode(predicted), average="samples", zero_division=0
    )
    whole = metrics.accuracy_score(encode(eaten), encode(predicted))
    figures, row = summary(tmp_path / "run")["methods"]["1nn"], report(tmp_path / "run", tmp_path / "report")
    names, expected = ["precision", "recall", "wholly_right"], [precision, recall, whole]
    assert [figures[name] for name in ["final", *names]] == pytest.approx([f1, *expected], abs=1e-5)
    assert list(row[["mean_t24", *names]] / 100) == pytest.approx([f1, *expected], abs=1e-5)
    ceiling = metrics.f1_score(encode(eaten), encode(logged), average="samples")
    assert figures["accuracy"]["24"]["ceiling"] == pytest.approx(ceiling, abs=1e-5)
    printed = capsys.readouterr().out
    assert printed.count("Cumulative F1") == printed.count("wholly right") == 2
    stream = Stream.of(PatternDataModule(str(diary)).pattern, Embedder(tiny_encoder))
    assert mean_accuracy(NearestNeighbour(), [stream]) == pytest.approx(f1)


def test_repeats_and_unlabelled_records_change_no_figure(tiny_weights, plates, tmp_path, capsys):
    rows = rows_of(plates)
    before, after = rows[20:22].assign(label=""), rows[:3]
    padded = pd.concat([before, rows[:20], after]).assign(person="synthetic1", step=range(1, 26))
    padded = pd.concat([padded, rows[40:].assign(label="")])
    fit(tiny_weights, write(rows[:20], tmp_path / "plain.csv"), tmp_path / "plain", PERSONAL)
    written = fit(tiny_weights, write(padded, tmp_path / "padded.csv"), tmp_path / "padded", PERSONAL)
    assert list(written.f1 != "") == [False] * 2 + [True] * 20 + [False] * 23
    printed = capsys.readouterr().out
    assert "22 records with no label" in printed and "3 records with a photo" in printed and "F1" not in printed
    plain, padded = (summary(tmp_path / name)["methods"]["personal"] for name in ("plain", "padded"))
    assert padded.pop("accuracy")["25"] == plain.pop("accuracy")["20"]
    assert padded == plain and plain["first_time_calibration_error"] > 0
    run = load_run(tmp_path / "padded")
    logged = step_metrics(run.predictions, run.diagnostics)
    assert logged["accuracy/personal"][25] == person_table(run).accuracy[0] == pytest.approx(plain["final"])
    row = report(tmp_path / "padded", tmp_path / "report")
    assert (row.people, row.mean_t25) == (1, pytest.approx(100 * plain["final"], abs=1e-3))


def test_an_unlabelled_record_is_predicted(tiny_weights, plates, tmp_path):
    rows = rows_of(plates)[:20].copy()
    labelled = fit(tiny_weights, write(rows, tmp_path / "labelled.csv"), tmp_path / "labelled").iloc[9]
    rows.loc[9, "label"] = ""
    unlabelled = fit(tiny_weights, write(rows, tmp_path / "unlabelled.csv"), tmp_path / "unlabelled").iloc[9]
    assert unlabelled.prediction == labelled.prediction != "" and (unlabelled.foods, unlabelled.f1) == ("[]", "")


def test_a_diary_with_nothing_to_score_has_no_figure(tiny_weights, plates, tmp_path, capsys):
    rows = rows_of(plates)
    diary = write(rows.iloc[[20, 21, 20]].assign(label=["", "", "peas"], step=[1, 2, 3]), tmp_path / "diary.csv")
    logger = f"--trainer.logger={{class_path: CSVLogger, init_args: {{save_dir: {tmp_path}}}}}"
    fit(tiny_weights, diary, tmp_path / "run", PERSONAL, logger)
    assert load_run(tmp_path / "run").summary.methods["personal"].final is None
    assert "No record was scored" in capsys.readouterr().out
    assert main(["report", str(tmp_path / "run"), "--out", str(tmp_path / "report")]) == 2
    options = ["--data.tuning", diary, "--model.classifiers={svmil: SVMIL}"]
    assert main(fit_arguments(tiny_weights, write(rows[:9], tmp_path / "other.csv"), tmp_path / "tuned", *options)) == 2
    assert "--data.tuning has nothing to score" in capsys.readouterr().err


def test_labels_with_line_breaks_read_back(tiny_weights, plates, tmp_path):
    labels = ["a\r=1+1", "b\r\nc", "d\ne", "a\r=1+1"]
    diary = tmp_path / "diary.csv"
    rows_of(plates)[18:22].assign(label=labels).to_csv(diary, index=False, quoting=1)
    fit(tiny_weights, diary, tmp_path / "run")
    read = [record.label for record in PatternDataModule(str(diary)).diary.records()]
    assert list(load_run(tmp_path / "run").predictions.label) == read


def test_the_metric_takes_a_set_as_one_meal_and_a_list_as_steps():
    metric = CumulativeAccuracy()
    assert metric({"Rice", "tea"}, {"rice", "dal"}) == 0.5
    metric.update(["rice", "tea"], ["tea", "rice"])
    metric.update([{"rice"}, None, "dal"], [set(), {"dal"}, {"dal"}])
    assert metric.curve().tolist() == pytest.approx([0.5, 0.25, 0.5 / 3, 0.5 / 3, 0.125, 0.3])
