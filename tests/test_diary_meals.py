import shutil

import pandas as pd
import pytest
from PIL import Image
from reading import read_diary

from pf_lightning.core.errors import InputError
from pf_lightning.simulation.plates import write_plates_diary


@pytest.fixture
def meals(tmp_path):
    for number in range(3):
        Image.new("RGB", (8, 8), (100 * number, 0, 0)).save(tmp_path / f"{number}.png")
    shutil.copy(tmp_path / "0.png", tmp_path / "copy.png")

    def meals(text, **options):
        (tmp_path / "diary.csv").write_text(text.replace(" / ", "\n"))
        return ["+".join(record.foods) for record in read_diary(tmp_path / "diary.csv", **options).records()]

    return meals


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("image,label / 0.png,a / 0.png,b / 0.png,A / 1.png,c / 0.png,d", ["a+b", "c", "d"]),
        ("image,label / 0.png,a / copy.png,b", ["a+b"]),
        ("step,image,label / 2,0.png,b / 1,1.png,c / 2,0.png,a / 3,0.png,d", ["c", "b+a", "d"]),
        ("eaten_at,image,label / 2024-01-02,0.png,a / 2024-01-02,1.png,b / 2024-01-02,0.png,c", ["a+c", "b"]),
        ("eaten_at,image,label / 2024-01-02 08:00,0.png,a / 2024-01-02 09:00,0.png,b", ["a", "b"]),
        ("step,eaten_at,image,label / 1,2024-01-02 08:00,0.png,a / 2,2024-01-02 08:00,0.png,b", ["a+b"]),
        ("step,eaten_at,image,label / 1,2024-01-02,0.png,a / 2,2024-01-02,0.png,b", ["a", "b"]),
        ("person,step,image,label / x,1,0.png,a / y,1,0.png,b", ["a", "b"]),
        ("image,label / 0.png, / 0.png,a / 1.png,", ["a", ""]),
        (
            'image,label / 0.png,"macaroni, baked" / 1.png,macaroni / 2.png,baked',
            ["macaroni, baked", "macaroni", "baked"],
        ),
        ("image,label / 0.png,tea; no sugar / 1.png,tea", ["tea; no sugar", "tea"]),
    ],
)
def test_rows_of_one_photo_and_occasion_are_one_meal(meals, text, expected):
    assert meals(text) == expected


def test_max_records_counts_meals(meals):
    text = "image,label / 0.png,a / 0.png,b / 1.png,c / 1.png,d / gone.png,e"
    assert meals(text, max_records=2) == ["a+b", "c+d"]


@pytest.mark.parametrize("separator", ";|")
def test_cells_that_list_foods_need_their_separator(meals, separator):
    text = f"image,label / 0.png,rice / 1.png,rice{separator} dal{separator} / 2.png,dal"
    with pytest.raises(InputError, match=r"row 3: .* several foods. Give `data.food_separator`"):
        meals(text)
    assert meals(text, food_separator=separator) == ["rice", "rice+dal", "dal"]
    assert meals(text, food_separator="")[1] == f"rice{separator} dal{separator}"


def test_drawn_plates_hold_several_foods(tmp_path):
    path = write_plates_diary(tmp_path, people=1, records=12, foods_a_plate=3)
    records = list(read_diary(path).records())
    assert len(records) == 12 and max(len(record.foods) for record in records) == 3
    assert [food for record in records for food in record.foods] == list(pd.read_csv(path).label)
