import csv
import io
from contextlib import suppress
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from reading import read_diary

from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key
from pf_lightning.data.times import parse_time
from pf_lightning.files.spreadsheet import guard_cell

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from("\",;\t\n'="), max_size=8)
TIMES = st.datetimes(datetime(1990, 1, 1), datetime(2060, 1, 1)).map(lambda time: time.replace(microsecond=0))
LABELS = TEXT.map(str.strip).filter(lambda text: food_key(text).strip("\"'〃#=- "))  # no ditto mark or rule
MEALS = st.tuples(st.sampled_from(["007", "NA", "麻"]), st.integers(0, 3), LABELS, TIMES)
SPELLINGS = {"%Y-%m-%dT%H:%M:%S": None, "%d.%m.%Y %H:%M:%S": True, "%m/%d/%y %I:%M:%S %p": False, "%c": None}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("diary")
    for number in range(4):
        Image.new("RGB", (4, 4), (number, 0, 0)).save(folder / f"{number}.png")
    return folder


@settings(max_examples=60)
@given(
    st.lists(MEALS, min_size=1, max_size=8, unique_by=lambda meal: meal[3]),
    st.sampled_from(",;\t"),
    st.sampled_from(list(SPELLINGS)),
    st.data(),
)
def test_any_diary_reads_back_however_it_was_saved(folder, meals, delimiter, spelling, data):
    rows = [
        {
            "Person": person,
            "step": step,
            "image": f"{photo}.png",
            "LABEL": guard_cell(label),
            "Eaten At": f"{at:{spelling}}",
        }
        for step, (person, photo, label, at) in enumerate(meals)
    ]
    text = io.StringIO()
    text.write(data.draw(st.sampled_from(["", "\ufeff", "A title\n\n"])))
    writer = csv.DictWriter(text, data.draw(st.permutations([*rows[0], "note"])), delimiter=delimiter)
    writer.writeheader()
    writer.writerows(data.draw(st.permutations(rows)))
    (folder / "diary.csv").write_bytes(text.getvalue().encode())

    diary = read_diary(folder / "diary.csv", day_first=SPELLINGS[spelling], food_separator="")

    found = [(r.person, int(r.photo.path.stem), r.label, r.eaten_at) for r in diary.records()]
    assert found == sorted(meals, key=lambda meal: meal[0])
    for pattern in diary.patterns.values():
        paths = [record.photo.path for record in pattern]
        assert [(r.step, r.repeated_photo) for r in pattern] == [(n + 1, p in paths[:n]) for n, p in enumerate(paths)]


@settings(max_examples=60)
@given(st.integers(0, 70), st.binary(max_size=6))
def test_a_damaged_diary_is_read_or_refused_by_name(folder, place, damage):
    clean = b"step,eaten_at,image,label\n1,13/01/2024 12:30,0.png,a\n2,2024-01-14,1.png,b\n"
    (folder / "damaged.csv").write_bytes(clean[:place] + damage + clean[place + 1 :])
    try:
        assert all(food_key(food) for record in read_diary(folder / "damaged.csv").records() for food in record.foods)
    except InputError as error:
        assert all(line.startswith(str(folder / "damaged.csv")) for line in str(error).split("\n"))


@settings(max_examples=200)
@given(st.lists(st.sampled_from([*"0123456789-/.:+ TZ", "2024", "Jan", "pm", "2024-01-13 "]), max_size=10).map("".join))
def test_any_text_is_a_usable_time_or_refused(text):
    with suppress(InputError):
        time = parse_time(text)
        assert time is None or datetime.fromisoformat(time.isoformat()) == time
