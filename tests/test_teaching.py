"""Teaching a meal again: by a retried call, by an edited diary, and after a correction."""

from datetime import datetime, timedelta

import pytest
from personalizer_parts import Colours
from PIL import Image
from test_personalizer_state import FIXTURE, write_exact_weights

from pf_lightning import InputError, Personalizer
from pf_lightning.data.inspection import inspect_photos
from pf_lightning.data.records import Record
from pf_lightning.personalizer.inputs import checked_time

COLOURS = Colours()
WEEK = [(0, "pho", "2024-05-06 13:10:40"), (1, "dal", "2024-05-07 13:10:40"), (2, "stew", "2024-05-08 13:10:40")]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("photos") / "meal.png" for _ in range(5)]
    for number, path in enumerate(paths):
        Image.new("RGB", (32, 32), (50 * number, 200 - 40 * number, 90)).save(path)
    return list(inspect_photos(paths).values())


@pytest.fixture
def me():
    return Personalizer("nearest", encoder=COLOURS)


@pytest.fixture
def teach(photos):
    def run(me, rows, **options):
        pattern = [
            Record(photos[photo], tuple(foods.split()), checked_time(time), "me", step, step + 1, False)
            for step, (photo, foods, time) in enumerate(rows, 1)
        ]
        return me.learn_diary(pattern, **options)

    return run


def reopened(me):
    return Personalizer.load(me.to_bytes(), encoder=COLOURS)


def labels(me):
    return [record.label for record in me.records()]


@pytest.mark.parametrize("time", [None, "2024-05-06 13:10:40", "2024-05-06 13:10:40+02:00"])
def test_a_retried_call_changes_nothing(me, photos, time):
    for photo in (photos[0].path, Image.open(photos[1].path)):
        first, before = me.learn(photo, ["rice", "dal"], time), me.to_bytes()
        assert me.learn(photo, ["Dal", "rice"], time) == first
        assert me.to_bytes() == before
    assert len(me.records()) == 2


def test_a_meal_is_a_photo_at_a_time(me, photos):
    first = me.learn(photos[0].path, "tea", "2024-05-06 08:00:50+02:00")
    for same in ("2024-05-06 08:00+02:00", "2024-05-06 08:01:10+02:00", "2024-05-06 08:00", "2024-05-06 06:00Z", None):
        assert me.learn(photos[0].path, "tea", same).id == first.id
    assert me.learn(photos[0].path, "coffee").id == first.id
    me.learn(photos[0].path, "tea", "2024-05-06 16:00+02:00")
    me.learn(photos[1].path, "tea", "2024-05-06 16:00+02:00")
    assert labels(me) == ["coffee", "tea", "tea"]


def test_a_key_overrides_the_rule(me, photos):
    one, other = (me.learn(photos[0].path, "tea", key=key) for key in (1, "b"))
    me = reopened(me)
    again = me.learn(photos[1].path, "soup", "2024-05-06 08:00", key=1)
    assert (again.id, again.key, again.label) == (one.id, "1", "soup")
    assert me.records() == [again, other]
    best = me.predict(photos[1].path)[0]
    assert (best.label, best.score) == ("soup", pytest.approx(1, abs=1e-5))
    with pytest.raises(InputError, match="a key is"):
        me.learn(photos[0].path, "tea", key="")


@pytest.mark.parametrize(
    "edited",
    [
        [(photo, foods, f"{time}-04:00") for photo, foods, time in WEEK],
        [(0, "pho", "2024-05-06 19:00"), WEEK[1], (2, "rice soup", "2024-05-08 07:00")],
        [WEEK[0], (2, "stew", "2024-05-06 20:00"), (1, "dal", "2024-05-09 13:10")],
        [*WEEK[:2], (3, "stew", WEEK[2][2])],
    ],
)
def test_an_edited_diary_gives_what_a_right_one_would(me, teach, photos, edited):
    right = reopened(me)
    teach(right, edited)
    teach(me, WEEK)
    lesson = teach(me, edited)
    assert (lesson.added, lesson.known) == (0, 3)
    meals, expected = ([(r.photo, r.foods, str(r.eaten_at)) for r in one.records()] for one in (me, right))
    assert meals == expected
    assert me.predict(photos[4].path) == right.predict(photos[4].path)


@pytest.mark.parametrize("day", ["2042-05-07", "2023-05-07", "2024-07-05", "2024-05-17"])
def test_a_mistyped_date_is_corrected_however_far_off(me, teach, day):
    teach(me, [WEEK[0], (1, "dal", f"{day} 13:10"), WEEK[2]])
    assert teach(me, WEEK).added == 0
    assert [(record.label, record.eaten_at.day) for record in me.records()] == [("pho", 6), ("dal", 7), ("stew", 8)]


def test_a_stock_photo_that_returns_in_a_later_export_is_another_meal(me, teach):
    teach(me, WEEK)
    assert teach(me, [*WEEK[1:], (0, "pho", "2024-05-09 13:10:40")]).added == 1
    assert teach(me, [(1, "dal", "2024-06-07 13:10:40"), (3, "tea", "2024-06-08 09:00")]).added == 2


def test_a_diary_that_lost_detail_changes_nothing(me, teach):
    teach(me, [(photo, foods, f"{time}+02:00") for photo, foods, time in WEEK])
    before = me.to_bytes()
    for time in (lambda time: time[:16], lambda time: f"{time[:14]}11", lambda time: None):
        teach(me, [(photo, foods, time(full)) for photo, foods, full in WEEK])
    teach(me, [(photo, "", time) for photo, _, time in WEEK])
    assert me.to_bytes() == before


def test_a_stock_photo_in_a_rolling_export_is_a_meal_a_day(me, teach):
    days = [(0, "oats", datetime(2024, 5, 1, 8) + timedelta(days=day)) for day in range(6)]
    for start in range(4):
        teach(me, days[start : start + 3])
    teach(me, [(1, "tea", days[0][2])])
    assert labels(me) == ["oats", "tea", *["oats"] * 5]


def test_a_record_for_each_food_of_a_meal_becomes_one_record(me, teach):
    teach(me, [(0, food, WEEK[0][2]) for food in ("rice", "dal", "pickle")] + [(0, "dal", WEEK[1][2])])
    teach(me, [(0, "rice dal pickle", WEEK[0][2])])
    assert labels(me) == ["rice + dal + pickle", "dal"]


def test_corrections_outlast_the_same_diary_and_yield_to_a_changed_one(me, teach, photos):
    teach(me, WEEK)
    me.relabel(1, ["ramen", "egg"])
    me.retime(2, "2024-06-01 09:00")
    me, before = reopened(me), me.to_bytes()
    assert b'pho"' not in before
    teach(me, WEEK)
    me.learn(photos[0].path, "pho", WEEK[0][2])
    assert me.to_bytes() == before
    teach(me, [(0, "udon", WEEK[0][2]), (1, "dal", "2024-05-07 18:00"), WEEK[2]])
    assert [(r.label, r.eaten_at.hour) for r in me.records()] == [("udon", 13), ("dal", 18), ("stew", 13)]


def test_a_forgotten_meal_stays_forgotten_until_it_is_added_on_purpose(me, teach, photos):
    teach(me, WEEK)
    me.forget(2)
    me.forget(3)
    me, before = reopened(me), me.to_bytes()
    for private in ("stew", "2024-05-08", *photos[2].hashes):
        assert private.encode() not in before
    for rows in (WEEK, [WEEK[0], (1, "curry", "2024-05-06 21:00"), (2, "stew", "2024-05-08 09:00")]):
        assert teach(me, rows).forgotten == 2
    assert me.to_bytes() == before
    teach(me, [(2, "soup", "2024-05-15 13:10")])
    me.learn(photos[1].path, "dal", WEEK[1][2])
    assert teach(me, WEEK).forgotten == 1
    assert labels(me) == ["pho", "dal", "soup"]
    teach(me, WEEK, restore_forgotten=True)
    assert labels(me) == ["pho", "dal", "stew", "soup"]


def test_offsets_do_not_mix(me, teach, photos):
    teach(me, WEEK)
    before, zoned = me.to_bytes(), "2024-05-09 12:00+09:00"
    for mixing in (
        lambda: me.learn(photos[3].path, "tea", zoned),
        lambda: me.retime(1, zoned),
        lambda: teach(me, [(2, "soup", f"{WEEK[2][2]}+09:00"), (3, "tea", zoned)]),
    ):
        with pytest.raises(InputError, match=r"12:00:00\+09:00 has a UTC offset, unlike"):
            mixing()
    me.learn(photos[2].path, "stew", f"{WEEK[2][2]}+09:00")
    assert me.to_bytes() == before
    for record in me.records():
        me.retime(record, f"{record.eaten_at}+09:00")
    me.learn(photos[3].path, "tea", zoned)
    with pytest.raises(InputError, match="has no UTC offset"):
        me.learn(photos[4].path, "tea", "2024-05-10 12:00")


def test_a_released_state_that_mixes_offsets_goes_on_learning(photos, tmp_path):
    weights = write_exact_weights(tmp_path / "exact.safetensors")
    me = Personalizer.load(FIXTURE, weights=weights)
    me.learn(photos[0].path, "tea", "2024-05-06 08:00")
    me.learn(photos[1].path, "soup", "2024-05-07 08:00Z")
    assert labels(me)[-2:] == ["tea", "soup"]


def test_a_meal_of_several_foods_is_predicted_whatever_top_k(me, photos):
    assert me.predict(photos[0].path).meal == ()
    record = me.learn(photos[0].path, ["rice", "dal", "Rice"])
    me.learn(photos[4].path, ("soup", "bread"))
    assert (record.foods, record.label) == (("rice", "dal"), "rice + dal")
    suggestions = reopened(me).predict(photos[0].path, top_k=1)
    assert (len(suggestions), set(suggestions.meal)) == (1, {"rice", "dal"})
    me.forget(record)
    assert set(me.predict(photos[0].path).meal) == {"soup", "bread"}
    for foods in ([], ["rice", ""], [["rice"]]):
        with pytest.raises(InputError):
            me.relabel(2, foods)


def test_renaming_merges_foods_and_outlasts_the_diary(me, teach):
    rows = [(0, "dhal daal rice", None), (1, "Dal", None), (2, "tea", None)]
    teach(me, rows)
    assert [record.id for record in me.rename(["DHAL", "daal"], "dal")] == [1, 2]
    me = reopened(me)
    assert b"dhal" not in me.to_bytes()
    teach(me, [*rows, (3, "dhal dal", None)])
    assert labels(me) == ["dal + rice", "dal", "tea", "dal"]
    me.rename({"dal": "lentils", "rice": "tea", "tea": "rice"})
    teach(me, [*rows, (4, "daal tea", None)])
    assert labels(me) == ["lentils + tea", "lentils", "rice", "lentils", "lentils + tea"]
    with pytest.raises(InputError, match="no record has the food 'dal'"):
        me.rename("dal", "soup")
    for record in me.records():
        me.forget(record)
    assert b"lentils" not in me.to_bytes()
