"""A food list with codes, synonyms and languages, in use."""

import pandas as pd
import pytest
from fitting import read, rows_of, write
from personalizer_parts import Colours, made_up

from pf_lightning import InputError, Personalizer
from pf_lightning.cli import main

COLOURS = Colours()


@pytest.fixture
def foods(tmp_path):
    (path := tmp_path / "foods.csv").write_text("name,code\nrice,007\nReis,007\ndal,B2\ntea,\n")
    return path


def test_any_name_of_a_code_is_that_food_in_a_run(foods, plates, tmp_path):
    rows = rows_of(plates)[:5].assign(label=["Reis", "rice", "007", "stew", "tea"])
    arguments = [
        "--model.encoder=personalizer_parts.Colours",
        f"--data.vocabulary={foods}",
        f"--out={tmp_path / 'run'}",
    ]
    assert main(["fit", *arguments, f"--data.path={write(rows, tmp_path / 'diary.csv')}"]) == 0
    done = read(tmp_path / "run/predictions.csv")
    assert list(done.label) == list(rows.label)
    assert list(done.first_time) == list("10011") and list(done.hit) == list("01100")
    assert list(done.prediction[1:3]) == ["rice", "007"]
    assert list(done.food_code) == ["007", "007", "007", "", ""]
    assert list(done.food_name) == ["rice", "rice", "rice", "", "tea"]
    assert (done.predicted_code[1], done.predicted_name[1]) == ("007", "rice")


def test_suggestions_have_codes_and_a_state_keeps_them(foods):
    me = Personalizer(encoder=COLOURS, vocabulary=foods, aliases={"dal": "mum's"})
    for seed, label in enumerate(["Reis", "rice", "stew"]):
        me.learn(made_up(me, seed), label)
    for one in (me, Personalizer.load(me.to_bytes(), encoder=COLOURS)):
        found = {food.label: (food.code, food.name) for food in one.predict(made_up(me, 0), top_k=None)}
        assert found == {"Reis": ("007", "rice"), "stew": (None, None), "mum's": ("B2", "dal"), "tea": (None, "tea")}


def test_a_closed_list_stays_closed_and_names_the_nearest(foods):
    me = Personalizer(encoder=COLOURS, vocabulary=foods, closed_list=True)
    record = me.learn(made_up(me, 0), ["Reis", "B2"])
    me = Personalizer.load(state := me.to_bytes(), encoder=COLOURS)
    for call in (me.learn, made_up(me, 1)), (me.relabel, record), (me.rename, "Reis"):
        with pytest.raises(InputError, match=r"'rise' is not in the food list. The nearest: 'rice'"):
            call[0](call[1], "rise")
    assert me.to_bytes() == state
    with pytest.raises(InputError, match="needs the list"):
        Personalizer(encoder=COLOURS, closed_list=True)


def test_predict_writes_codes_and_learn_reads_its_table(foods, plates, tiny_weights, tmp_path):
    rows, state, out = rows_of(plates), str(tmp_path / "me.pf"), tmp_path / "labels.csv"
    diary = write(rows[:2].assign(label=["Reis", "dal"]), tmp_path / "diary.csv")
    weights = f"--weights={tiny_weights}"
    assert main(["learn", state, str(diary), "--config=nearest", weights, f"--data.vocabulary={foods}"]) == 0
    assert main(["predict", state, *rows.image[:12], weights, f"--out={out}"]) == 0
    table = pd.read_csv(out, dtype=str)
    assert list(table.loc[0, ["label", "food_code", "food_name"]]) == ["Reis", "007", "rice"]
    assert main(["learn", state, str(out), weights]) == 0
    assert len(Personalizer.load(state, weights=tiny_weights).records()) == 12
