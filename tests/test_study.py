"""The Study as an application uses it."""

import random
import shutil
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest
from study_parts import MENU, Hues, said, truth, write_materials, write_method, write_photo

from pf_lightning import Community, InputError, Personalizer, Study
from pf_lightning.study import Conflict, Review

FIXTURE = Path(__file__).parent / "fixtures" / "study-v1.db"


def reopened(study):
    return Study(study.path, study.path.with_name("method.yaml"))


def chances(suggestions):
    return {one.label: pytest.approx(one.probability, abs=1e-5) for one in suggestions}


def test_the_food_list_names_photos_before_any_label_and_suggestions_stay_suggestions(study):
    assert study.people() == {"ann": 6, "bob": 6}
    assert [study.suggest(meal)[0].label for meal in study.meals()] == [truth(meal.path) for meal in study.meals()]
    assert study.suggest(study.meals()[0])[0].code == "007"
    review = Review(study)
    review.next(), review.groups(), review.refresh(), study.export(study.path.with_name("out.csv"))
    assert said(study) == {}
    assert stat.S_IMODE(study.path.stat().st_mode) == 0o600


def test_a_food_is_given_by_name_synonym_or_code_and_keeps_its_origin(study):
    meals = study.meals("ann")
    study.answer(meals[0], "Petits  Pois")
    study.answer(meals[1], ["1.10", "blueberries", "Gran's jam"], "confirmed")
    study.answer(meals[2], [])
    study.answer_all(meals[3:5], "gran's JAM")
    with reopened(study) as again:
        assert said(again) == {
            "ann/0": ("peas", "typed"),
            "ann/1": ("blueberries + Gran's jam", "confirmed"),
            "ann/2": ("", "typed"),
            "ann/3": ("Gran's jam", "bulk"),
            "ann/4": ("Gran's jam", "bulk"),
        }


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda study: study.answer(1, " "), "label is empty"),
        (lambda study: study.answer(1, 7), "a label is text"),
        (lambda study: study.answer(1, "peas", "guessed"), "origin is one of"),
        (lambda study: study.answer_all([1, 99], "peas"), "no meal 99"),
        (lambda study: study.answer("1", "peas"), "or its id"),
        (lambda study: study.meals("cy"), "no person 'cy'. The people are: ann, bob"),
        (lambda study: study.rename("peas", "pea"), "no photo has the food"),
        (lambda study: study.undo(), "nothing to undo"),
        (lambda study: study.export(study.path, overwrite=True), "the study itself"),
        (lambda study: study.add_photo("ann", b"not a photo"), "the photo"),
        (lambda study: study.add_photo(" ", study.meal(1).path), "not empty"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(study, call, cause):
    before = study.meals()
    with pytest.raises(InputError, match=cause):
        call(study)
    assert study.meals() == before


def test_a_closed_list_refuses_other_foods(study, tmp_path):
    with (
        Study(study.path, tmp_path / "method.yaml", closed_list=True),
        pytest.raises(InputError, match="nearest: 'peas'"),
    ):
        study.answer(1, "paes")


def test_suggestions_are_those_of_a_personalizer_in_a_community_of_the_others(study, tmp_path):
    """Through answers, corrections and undoing, the stored sums stay those of the labels that stand."""
    rng, (*meals, asked) = random.Random(0), study.meals()
    for turn in range(40):
        foods = rng.sample([*MENU, "stew"], rng.choice([0, 1, 1, 2]))
        study.answer(rng.choice(meals).id, foods, rng.choice(["typed", "confirmed", "bulk"]))
        if turn % 5 == 0:
            study.undo()
        if turn == 20:
            study.remove(study.add_photo("cy", asked.path))  # which stores the sums
        study.suggest(asked)
    method, foods = tmp_path / "method.yaml", tmp_path / "foods.csv"
    community = Community(method)
    people = {
        name: Personalizer(method, vocabulary=foods, community=community, contributor=name) for name in study.people()
    }
    for meal in study.meals():
        if meal.foods and meal.origin != "bulk":
            people[meal.person].learn(meal.path, meal.foods)
    alone = chances(people["bob"].predict(asked.path, None))
    community.add("ann", people["ann"])
    expected = chances(people["bob"].predict(asked.path, None))
    assert expected != alone
    with reopened(study) as again:
        assert chances(study.suggest(asked, None)) == chances(again.suggest(asked, None)) == expected


def test_labels_from_the_grid_and_a_meals_own_label_teach_nothing(study):
    first, *others = study.meals()
    before = chances(study.suggest(first))
    study.answer_all(others, "tofu")
    study.answer(first, "samosas")
    assert chances(study.suggest(first)) == before
    assert chances(study.suggest(others[2])) != before


def test_one_persons_turn_reads_nobody_elses_meals(study):
    for meal in study.meals("bob"):
        study.answer(meal, truth(meal.path))
    before = chances(study.suggest(1))
    with closing(sqlite3.connect(study.path)) as other, other:
        other.execute("UPDATE features SET point = x'00', whole = x'00' WHERE meal > 6")
        other.execute("UPDATE meals SET foods = 'unreadable' WHERE person = 'bob'")
    with reopened(study) as again:
        assert chances(again.suggest(1)) == before
        again.answer(2, "blueberries")


def test_a_stale_answer_or_undo_is_refused(study):
    with reopened(study) as other:
        seen = other.meal(1)
        step = study.answer(study.meal(1), "peas")
        with pytest.raises(Conflict, match="is now peas"):
            other.answer_all([other.meal(2), seen], "tofu")
        assert said(other) == {"ann/0": ("peas", "typed")}
        other.answer(other.meal(1), "tofu")
    with pytest.raises(Conflict, match="is now tofu"):
        study.undo(step)


def test_threads_and_connections_lose_no_answer(study):
    def work(meal):
        study_in_use = (study, other)[meal.id % 2]
        study_in_use.suggest(meal)
        study_in_use.answer(meal, truth(meal.path))

    with reopened(study) as other, ThreadPoolExecutor(4) as pool:
        list(pool.map(work, study.meals()))
    assert [meal.label for meal in study.meals()] == [truth(meal.path) for meal in study.meals()]
    assert study.names().uses == dict.fromkeys(MENU, 4)


def test_a_merge_reaches_labels_and_suggestions_and_is_undone_whole(study):
    study.answer(1, ["peas", "tofu"], "confirmed")
    study.answer(7, "peas")
    study.answer_all([2], "tofu")
    before = said(study)
    step = study.rename("007", "tofu")
    assert said(study) == {"ann/0": ("tofu", "confirmed"), "ann/1": ("tofu", "bulk"), "bob/0": ("tofu", "typed")}
    suggested = [one.label for one in study.suggest(4, None)]
    assert suggested[0] == "tofu" and "peas" not in suggested
    study.answer(3, "beetroot")
    with reopened(study) as again:
        again.undo(step)
    assert said(study) == before | {"ann/2": ("beetroot", "typed")}
    assert study.suggest(4)[0].label == "peas"


def test_a_rename_can_change_only_the_spelling(study):
    study.answer_all([1, 2], "pho bo", "typed")
    study.rename("pho bo", "Pho Bo")
    assert study.names().uses == {"Pho Bo": 2}


def test_states_move_in_and_out(study, tmp_path):
    me = Personalizer(tmp_path / "method.yaml", vocabulary=tmp_path / "foods.csv")
    for day, food in enumerate(MENU, 1):
        me.learn(write_photo(tmp_path / f"{day}.jpg", food), [food, "tea"], datetime(2024, 1, day))
    me.save(tmp_path / "me.pf")
    assert study.add_state("cy", tmp_path / "me.pf").new == 3
    assert study.add_state("cy", me).new == 0
    out = study.personalizer("cy")
    assert [(one.foods, one.eaten_at) for one in out.records()] == [(one.foods, one.eaten_at) for one in me.records()]
    assert chances(out.predict(study.meal(1).path)) == chances(me.predict(study.meal(1).path))
    with pytest.raises(InputError, match="cannot be compared"):
        study.add_state("di", Personalizer(tmp_path / "method.yaml", encoder=Hues(12)))


def test_another_encoder_keeps_every_label(study, tmp_path):
    for meal in study.meals()[:8]:
        study.answer(meal, truth(meal.path), "confirmed")
    other = write_method(tmp_path / "other.yaml", "seen", "personalizer_parts.Patches")
    before, lost = said(study), study.meal(2).path
    with pytest.raises(InputError, match="use reembed"):
        Study(study.path, other)
    lost.rename(tmp_path / "away.jpg")
    with pytest.raises(InputError, match=lost.name):
        study.reembed(other)
    assert study.embedder.encoder.name == "hues24"
    study.reembed(other, skip_bad_photos=True)
    assert said(study) == before
    (tmp_path / "away.jpg").rename(lost)
    study.add(tmp_path / "photos")

    with Study(tmp_path / "fresh.db", other, vocabulary=tmp_path / "foods.csv") as fresh:
        fresh.add(tmp_path / "photos")
        for meal in fresh.meals()[:8]:
            fresh.answer(meal, truth(meal.path))
        assert chances(study.suggest(12)) == chances(fresh.suggest(12))


def test_a_new_food_list_keeps_labels_by_their_code(study, tmp_path):
    study.answer(1, "peas")
    (tmp_path / "new.csv").write_text("name,code\ngarden peas,007\nrice,9\n")
    with Study(study.path, tmp_path / "method.yaml", vocabulary=tmp_path / "new.csv"):
        assert said(study) == {"ann/0": ("garden peas", "typed")}
        assert {one.label for one in study.suggest(2)} == {"garden peas", "rice"}


def test_a_study_of_format_1_opens_whole(tmp_path):
    write_materials(tmp_path)
    with Study(shutil.copy(FIXTURE, tmp_path), tmp_path / "method.yaml") as study:
        assert study.people() == {"ann": 6, "bob": 6}
        assert said(study) == {
            "ann/0": ("peas", "confirmed"),
            "ann/1": ("blueberries + phở", "typed"),
            "ann/2": ("", "typed"),
            "bob/0": ("peas", "bulk"),
            "bob/2": ("beetroot", "typed"),
        }
        assert study.meal(1).eaten_at.isoformat() == "2024-03-04T12:30:15+01:00"
        assert study.meal(1).path == tmp_path / "photos/ann/0-peas.jpg"
        assert study.table.tally.current().photos == {"ann": 2, "bob": 1}
        assert study.suggest(4)[0].code == "007"
        assert Review(study).progress().unreviewed == 7
        assert [meal.label for meal in study.undo()] == ["blueberries + pho"]


def test_other_files_are_refused_and_left_alone(study, tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE notes (text)")
    with closing(sqlite3.connect(shutil.copy(study.path, tmp_path / "newer.db"))) as newer, newer:
        newer.execute("UPDATE settings SET content = json_set(content, '$.version', 99)")
    (tmp_path / "cut.db").write_bytes(study.path.read_bytes()[:5000])
    causes = {"other.db": "no study", "foods.csv": "no study", "cut.db": "damaged", "newer.db": "version 99.*Upgrade"}
    for name, cause in causes.items():
        before = (tmp_path / name).read_bytes()
        with pytest.raises(InputError, match=cause):
            Study(tmp_path / name, tmp_path / "method.yaml")
        assert (tmp_path / name).read_bytes() == before
