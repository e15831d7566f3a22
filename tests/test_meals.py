"""Several foods a photo, through `fit` and the Personalizer, on drawn plates."""

import json

import numpy as np
import pytest
import torch
from fitting import SSL, Interrupt, fit, fit_arguments, read, rows_of, write
from personalizer_parts import Patches, made_up
from reading import read_diary

from pf_lightning import Personalizer
from pf_lightning.classifiers.personal.meals import best_size
from pf_lightning.cli import main
from pf_lightning.simulation.plates import write_plates_diary
from pf_lightning.ssl.sampling import History

ENCODER = Patches()
METHODS = [
    "--model.encoder=personalizer_parts.Patches",
    "--model.classifiers={personal: Personal, 1nn: NearestNeighbour}",
]
WATCHED = ["--trainer.callbacks+=fitting.Interrupt", "--checkpoint_seconds=0"]


@pytest.fixture(scope="module")
def diary(tmp_path_factory):
    return write_plates_diary(tmp_path_factory.mktemp("meals"), people=1, records=60, foods_a_plate=3)


@pytest.fixture(scope="module")
def pattern(diary):
    return read_diary(diary).patterns["synthetic1"]


def run(diary, out, *options):
    assert main(["fit", *METHODS, f"--data.path={diary}", f"--out={out}", *options]) == 0
    return read(out / "predictions.csv")


@pytest.fixture(scope="module")
def predictions(diary, tmp_path_factory):
    return run(diary, tmp_path_factory.mktemp("run") / "run")


def taught(pattern):
    me = Personalizer("personal", encoder=ENCODER)
    return me, [me.learn(record.photo.path, record.foods) for record in pattern]


def test_foods_on_one_plate_do_not_compete(predictions, pattern):
    scores = predictions.astype({"f1": float}).groupby("method").f1.mean()
    assert scores["personal"] > scores["1nn"]
    sizes = predictions[predictions.method == "personal"].predicted_foods.map(json.loads).map(len)
    assert {2, 3} <= set(sizes)
    me, _ = taught(pattern)
    assert sum(food.probability for food in me.predict(pattern[-1].photo.path, top_k=None)) > 1.5


def test_someone_who_logs_one_food_gets_one(diary, tmp_path):
    rows = run(write(rows_of(diary).drop_duplicates("step"), tmp_path / "one.csv"), tmp_path / "run")
    assert set(rows[rows.step != "1"].predicted_foods.map(json.loads).map(len)) == {1}


def test_a_meal_is_predicted_without_any_of_its_foods_or_later_ones(diary, predictions, tmp_path):
    rows = rows_of(diary)
    rows = rows[(rows.step < 30) | ~rows.duplicated("step")].copy()
    rows.loc[rows.step >= 30, "label"] = "something else"
    changed = run(write(rows, tmp_path / "changed.csv"), tmp_path / "run")
    answers = ["predicted_foods", "probability", "unknown"]
    early = changed.step.astype(int) <= 30
    assert changed[early][answers].equals(predictions[early][answers])
    assert not changed[answers].equals(predictions[answers])


def test_a_resumed_run_predicts_the_same_meals(diary, predictions, tmp_path, monkeypatch):
    monkeypatch.setattr(Interrupt, "at", ("synthetic1", 25))
    assert main(["fit", *METHODS, *WATCHED, f"--data.path={diary}", f"--out={tmp_path / 'run'}"]) == 130
    monkeypatch.setattr(Interrupt, "at", None)
    monkeypatch.setattr(Interrupt, "started", [])
    assert run(diary, tmp_path / "run", *WATCHED, "--resume").equals(predictions)
    assert Interrupt.started[0] == ("synthetic1", 25)


def test_so_does_one_whose_encoder_learns(diary, tiny_weights, tmp_path, monkeypatch):
    options = [*SSL, *WATCHED, "--data.max_records=10"]
    whole = fit(tiny_weights, diary, tmp_path / "whole", *options)
    monkeypatch.setattr(Interrupt, "at", ("synthetic1", 6))
    assert main(fit_arguments(tiny_weights, diary, tmp_path / "run", *options)) == 130
    monkeypatch.setattr(Interrupt, "at", None)
    assert fit(tiny_weights, diary, tmp_path / "run", *options, "--resume").equals(whole)


def test_same_food_pairs_are_photos_that_share_a_food():
    history = History()
    for foods in (["rice", "dal"], ["soup"], ["dal", "naan"]):
        history.add(*foods)
    assert (len(history), history.records_of["dal"]) == (3, [0, 2])


def test_a_personalizer_that_is_saved_at_every_meal_predicts_as_fit_does(pattern, predictions):
    state, meals = Personalizer("personal", encoder=ENCODER).to_bytes(), []
    for record in pattern[:25]:
        me = Personalizer.load(state, encoder=ENCODER)
        meals.append(list(me.predict(record.photo.path).meal))
        me.learn(record.photo.path, record.foods)
        state = me.to_bytes()
    assert meals == list(predictions[predictions.method == "personal"].predicted_foods.map(json.loads)[:25])
    assert 15_000 < len(state) / 25 < 20_000


def test_a_forgotten_meal_takes_all_its_foods_and_regions_with_it(pattern):
    assert len(pattern[4].foods) > 1
    (me, records), (never, _) = taught(pattern[:12]), taught(pattern[:4] + pattern[5:12])
    probe = pattern[12].photo.path
    assert me.predict(probe) != never.predict(probe)
    me.forget(records[4])
    assert me.predict(probe) == never.predict(probe)
    assert len(me.to_bytes()) - len(never.to_bytes()) < 500


def test_records_with_no_regions_are_kept_beside_those_with_them(pattern):
    me = Personalizer("personal", encoder=ENCODER)
    me.learn(made_up(me, 0), "tea")
    me.learn(pattern[0].photo.path, pattern[0].foods)
    again = Personalizer.load(me.to_bytes(), encoder=ENCODER)
    assert again.to_bytes() == me.to_bytes()
    assert again.predict(made_up(me, 0))[0].label == "tea"
    assert again.predict(pattern[0].photo.path)[0].label in pattern[0].foods


@pytest.mark.parametrize("seed", range(5))
def test_the_set_has_all_but_the_best_expected_f1(seed):
    chances = torch.rand(6, generator=torch.Generator().manual_seed(seed)).sort(descending=True).values.numpy()
    plates = (np.arange(64)[:, None] >> np.arange(6)) & 1
    likelihoods = np.where(plates, chances, 1 - chances).prod(1)
    expected = [likelihoods @ (2 * plates[:, :size].sum(1) / (size + plates.sum(1))) for size in range(1, 7)]
    assert expected[best_size(chances, 0) - 1] > max(expected) - 0.01
