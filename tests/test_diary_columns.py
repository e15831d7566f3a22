import json
import re

import pandas as pd
import pytest
from PIL import Image
from reading import read_diary

from pf_lightning.core.errors import InputError

DAYS = " ".join(f"2024-03-0{day}" for day in (1, 2, 3, 1, 2, 3))
NEWEST_FIRST = " ".join(f"2024-03-0{day}T08:00" for day in range(6, 0, -1))
HOURS = "19:30 12:30 8:00 7:30pm 12:30 08:00:00"


@pytest.fixture
def write(tmp_path):
    for number in range(6):
        Image.new("RGB", (8, 8), (40 * number, 0, 0)).save(tmp_path / f"{number}.png")

    def write(columns):
        table = {"image": [f"{number}.png" for number in range(6)], "label": [*"abcabd"]}
        table |= {name: [cell.replace("_", " ") for cell in cells.split()] for name, cells in columns.items()}
        pd.DataFrame(table).to_csv(tmp_path / "diary.csv", index=False, encoding="utf-8-sig")
        return tmp_path / "diary.csv"

    return write


def advice(path, **options):
    with pytest.raises(InputError, match="may be") as caught:
        read_diary(path, **options)
    return map(json.loads, re.findall(r"'({.*?})'", str(caught.value)))


def order(diary):
    return "".join(record.photo.path.stem for record in diary.records())


@pytest.mark.parametrize(
    "columns",
    [
        {"record_id": "1 2 1 2 1 2"},
        {"StudyParticipantNo": "1 2 3 4 5 6"},
        {"Name": "Ann Bo Ann Bo Bo Ann"},
        {"wer": "Ann Ann Ann Bo Bo Bo"},
        {"who_ate_the_meal": "ana ben " * 3},
        {"Esser": "ana ben " * 3, "eaten_at": NEWEST_FIRST},
        {"meal_for": "Sunny_Lee O'Neil,_J. " * 3},
        {"From": "Ana_🌸 @ben9x " * 3},
        {"guest": "S._Young J._Small " * 3},
        {"VP": "001 002 " * 3},
        {"VP": "HC-001-A HC-002-B " * 3},
        {"subject_label": "s1 s2 " * 3},
        {"visitor": "ana ben " * 3},
        {"Column 3": "ana ben " * 3},
        {"x": "mum mum mum dad dad dad", "step": "1 2 3 4 5 6"},
        {"x": "ana ben " * 3, "label": "tea pho " * 3},
        {"氏名": "田中 佐藤 田中 田中 佐藤 鈴木"},
        {"नाम": "प्रिया राहुल " * 3},
        {"token": "9f2c41d7-03aa 77b0e1c2-5d10 " * 3},
        {"Kennung": "P01 P02 P02 P01 P01 P02"},
        {"login": "a@example.org b@example.org " * 3},
        {"wer": "Ann Ann Ann Bo Bo Bo", "eaten_at": DAYS},
        {"wer": "7 7 7 9 9 9", "step": "1 2 3 1 2 3"},
        *({heading: "1 1 1 2 2 2"} for heading in ("nr", "tn", "group")),
        *({"hh": cells} for cells in ("101 102 101 " * 2, "0 0 0 1 1 1", "20 10 " * 3, "3 3 2 2 1 1", "7 120 " * 3)),
        {"hh": "1.0 2.0 " * 3, "label": "tea pho " * 3},
        *({"x": cells * 3} for cells in ("01-02-004 01-02-017 ", "7a 7b ", "AM MS ", "🦊 🐻 ")),
        {"account": "101 102 " * 3},
        {"Full name": "Thandeka Oisín " * 3},
        {"Please type your study number": "4 9 " * 3},
        *({heading: "Thandeka Oisín " * 3} for heading in ("name", "group", "source", "tag", "folder")),
        *({heading: "Anna Ben " * 3} for heading in ("category", "type", "status", "device")),
        {"session": "P01 P02 " * 3},
        {"group": "S01 M02 " * 3},
        {"device": "Anna's_iPhone Ben's_Pixel " * 3},
        {"x": "Anna Ben Priya Omar Yuki Anna"},
    ],
)
def test_a_column_of_people_is_known_by_its_name_or_its_cells(write, columns):
    path = write(columns)
    using, _ = advice(path)
    assert using == {"person": next(iter(columns))}
    assert len(read_diary(path, columns=using).patterns) > 1


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"Date/Time": NEWEST_FIRST}, "543210"),
        ({"Zeitpunkt": "16.3.2024 15.3.2024 14.3.2024 3.3.2024 2.3.2024 1.3.2024"}, "543210"),
        ({"ts": " ".join(str(1709280000 - 5000 * number) for number in range(6))}, "543210"),
        ({"x": " ".join(f"4535{day}.354167" for day in range(6, 0, -1))}, "543210"),
        ({"entry": "60 51 47 30 22 10"}, "543210"),
        ({"n": "2 1 3 6 5 4"}, "102543"),
        ({"x": "45357 45356 45350 45349 45348 45340"}, "543210"),
        ({"Tag": "2024-03-01 " * 3 + "2024-03-02 " * 3, "Uhrzeit": HOURS}, "210543"),
        ({"Date": "2024-03-01 " * 6, "Time": "19.30 12.30 8.00 20.00 21.00 22.00"}, "210345"),
        ({"eaten_at": "2024-03-01T00:00 " * 3 + "2024-03-02T00:00 " * 3, "Time": HOURS}, "210543"),
    ],
)
def test_a_column_that_gives_the_order_is_used_or_declined(write, columns, expected):
    path = write(columns)
    using, ignoring = advice(path)
    assert order(read_diary(path, columns=using)) == expected
    assert order(read_diary(path, columns=ignoring)) == "012345"


def test_people_under_no_heading_are_noticed_and_a_shuffled_index_is_not(write):
    path = write({"": "ana ben " * 3})
    (ignoring,) = advice(path)
    assert read_diary(path, columns=ignoring).unused_columns == ()
    assert order(read_diary(write({"": "5 4 3 2 1 0"}))) == "012345"


@pytest.mark.parametrize(
    "spelling",
    [
        *("0{}-Mar", "March_{}", "{}_de_marzo_de_2024", "0{}/03", "3/{}_7:30_PM", "{}.3.", "0{}.03", "3月{}日"),
        *("Mi,_{}._März", "1{}:30", "{}pm", "Mon_1{}:05"),
    ],
)
def test_dates_that_cannot_be_read_are_still_noticed(write, spelling):
    path = write({"x": " ".join(map(spelling.format, (6, 5, 6, 3, 2, 1)))})
    with pytest.raises(InputError, match=r"'x' may be eaten_at. If so, write whole dates.*rows are oldest first"):
        read_diary(path)


@pytest.mark.parametrize("cells", ["2.3 1.3 29.2 28.2 27.2 26.2", "E-16 E-15 E-9 E-8 E-7 E-2", "#9 #8 #5 #4 #2 #1"])
def test_any_numbering_that_runs_backwards_is_noticed(write, cells):
    assert next(advice(write({"x": cells}))) == {"step": "x"}


def test_dates_under_no_heading_are_noticed(write):
    assert list(advice(write({"": NEWEST_FIRST}))) == [{"eaten_at": ""}]


def test_it_shows_where_rows_order_the_meals_of_a_day(write):
    assert read_diary(write({"eaten_at": DAYS})).ordered_by == {"me": "eaten_at, then row"}
    assert read_diary(write({"eaten_at": NEWEST_FIRST})).ordered_by == {"me": "eaten_at"}


@pytest.mark.parametrize("day", ["1899-12-30", "1970-01-01", "0001-01-01"])
def test_a_placeholder_for_a_date_orders_nothing(write, day):
    with pytest.raises(InputError, match=r"row 7: .* missing date"):
        read_diary(write({"eaten_at": "2024-03-01T08:00 " * 5 + f"{day}T12:30"}))


@pytest.mark.parametrize("given", ["Date", "Time"])
def test_a_date_and_a_time_go_together(write, given):
    path = write({"Date": DAYS, "Time": HOURS})
    assert next(advice(path, columns={"eaten_at": given})) == {"eaten_at": "Date", "time": "Time"}


@pytest.mark.parametrize("ordered", [{}, {"eaten_at": DAYS}])
def test_harmless_columns_load(write, ordered):
    columns = {
        "id": "1 2 3 4 5 6",
        "meal_type": "lunch lunch lunch dinner dinner dinner",
        "meal time": "lunch dinner " * 3,
        "cuisine": "thai thai thai greek greek greek",
        "restaurant_id": "R1 R1 R1 R2 R2 R2",
        "calories": "450 2024 300 45304 120 450",
        "notes": "had_2 at_12:30 ok ok since_1_May_2024 ok",
        "fdc_id": "11 12 13 11 12 14",
        "user_rating": "3 5 3 5 4 4",
        "price per person": "3 5 3 5 4 4",
        "prep_time": "00:10 00:20 " * 3,
        "born": "1990-01-01 " * 6,
        "user": "ann " * 6,
        "label_2": "F1 F2 " * 3,
        "probability_2": "0.1 0.25 " * 3,
        "unknown": "0.5 0.01 " * 3,
    }
    assert list(read_diary(write(columns | ordered)).patterns) == ["me"]


@pytest.mark.parametrize(
    "columns",
    [
        {"restaurant": "Luigi Wendy", "eaten_with": "ana ben", "who_cooked": "ana ben", "user_mood": "blue upbeat"},
        {"Portionsgröße": "winzig riesig", "Lieu du repas": "Lyon Nice", "食事場所": "松屋 吉野家", "Öğün": "ilk son"},
        {
            "a": "Frühstück Mittagessen",
            "b": "at_home the_office",
            "c": "Yes No",
            "d": "朝食 夕食",
            "name": "pizza sushi",
        },
        {"portion": "1/2 3/4", "servings": "1 1 1 2 2 2", "rating": "5/5 4/5", "grams": "101 102", "stars": "3 5"},
        {"calories": "600 500 400 300 200 100", "Sodium (mg)": "45357 45356", "location": "Florence Victoria"},
        {"device": "iPhone_13 Pixel_7", "phone": "SM-G991B Redmi_Note_9", "source": "camera gallery"},
        {"meal___1": "0 1", "Zink": "0 12 7", "kJ/100": "150 300 250 400 150 300", "Dauer": "00:10 00:20"},
        {"unknown": "0.9 0.7 0.5 0.3 0.2 0.1", "food_code": "P6 P6 P5 P5 P4 P4", "tags": "quick comfort"},
        {"Zinc (g)": "1 2", "notes": "Anna_cooked Ben_came_by", "x": "$4.50 €12", "y": "1e-05 3e-07"},
        {"session": "S1 S2", "category": "pulses tubers", "notes": "lekker prima", "x": "#N/A #REF!"},
        {"e": "200g 1_cup", "f": "0.5 1.5", "g": "ate_it_on_the_way_back had_to_wait_for_an_hour"},
        {"label": "a b c d a b", "auf Deutsch": "Ah Be Ce De Ah Be"},
    ],
)
def test_everyday_headings_and_words_are_not_people(write, columns):
    filled = {name: " ".join((cells.split() * 3)[:6]) for name, cells in columns.items()}
    assert list(read_diary(write(filled)).patterns) == ["me"]
