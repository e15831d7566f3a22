"""The exported sheet, and reading it back with corrections."""

import openpyxl
import pandas as pd
import pytest
from fitting import read, write
from study_parts import said

from pf_lightning import InputError, Study

HOSTILE = '=HYPERLINK("x")'
ANSWERED = {
    "ann/0": ("peas", "confirmed"),
    "ann/1": (f"blueberries + {HOSTILE}", "typed"),
    "ann/2": ("", "typed"),
    "ann/3": ("peas", "bulk"),
}


@pytest.fixture
def sheet(study, tmp_path):
    for number, (label, origin) in enumerate(ANSWERED.values(), 1):
        study.answer(number, label.split(" + ") if label else [], origin)
    study.export(path := tmp_path / "sheets/coded.csv")
    return path


def edit(sheet, photo, **cells):
    rows = read(sheet)
    rows.loc[rows["image"].str.contains(photo), list(cells)] = list(cells.values())
    return write(rows, sheet)


def test_it_has_a_row_for_each_food_of_each_photo(study, sheet):
    rows = read(sheet)
    assert list(rows.iloc[0, :3]) == ["ann", "2024-03-04 12:30:15+01:00", "../photos/ann/0-peas.jpg"]
    assert rows[["label", "food_name", "needs_review", "origin"]][:5].to_numpy().tolist() == [
        ["007", "peas", "False", "confirmed"],
        ["1.10", "blueberries", "False", "typed"],
        [f"'{HOSTILE}", f"'{HOSTILE}", "False", "typed"],
        ["", "", "False", "typed"],
        ["007", "peas", "False", "bulk"],
    ]
    open_rows = rows[5:]
    assert set(open_rows["label"]) == {""} and set(open_rows["needs_review"]) == {"True"}
    assert open_rows["image"].nunique() == 8 and open_rows["probability"].astype(float).between(0, 1).all()
    suggested, own = study.suggest(9), rows[rows["image"].str.contains("bob/2")]
    expected = [[one.code, str(round(one.probability, 3)), one.name] for one in suggested[: len(suggested.meal)]]
    assert own[["suggestion", "probability", "food_name"]].to_numpy().tolist() == expected


def test_a_workbook_keeps_text_as_text_and_reads_back(study, sheet, tmp_path):
    study.export(path := tmp_path / "coded.xlsx")
    workbook = openpyxl.load_workbook(path)
    cells = workbook.active
    assert [(cell.value, cell.data_type) for cell in cells["D"][1:4]] == [("007", "s"), ("1.10", "s"), (HOSTILE, "s")]
    cells.cell(cells.max_row, 4, 450)
    workbook.save(path)
    study.add(path)
    assert said(study) == ANSWERED | {"bob/5": ("tofu", "typed")}


def test_an_untouched_sheet_changes_nothing_even_after_later_answers(study, sheet):
    study.answer(1, "tofu")
    study.answer(7, "peas")
    study.rename("blueberries", "berries")
    before = study.meals()
    added = study.add(sheet)
    assert (added.new, added.known, added.corrections, added.conflicts, added.skipped) == (0, 12, [], [], [])
    assert study.meals() == before


def test_corrections_are_taken_in_one_step(study, sheet):
    edit(sheet, "ann/0", label="tofu", eaten_at="2024-03-04 18:00")
    edit(sheet, "ann/3", label="")
    rows, suggested = read(sheet), set(study.suggest(9).meal)
    rows["label"] = rows["label"].mask(rows["image"].str.contains("bob/2"), rows["suggestion"])
    inserted = {"person": "ann", "image": "../photos/ann/0-peas.jpg", "label": "samosas"}
    write(pd.concat([rows[~rows["label"].str.contains("HYPER")], pd.DataFrame([inserted])])[::-1], sheet)
    assert len(study.add(sheet).corrections) == 4
    assert {key: (set(label.split(" + ")), origin) for key, (label, origin) in said(study).items()} == {
        "ann/0": ({"tofu", "samosas"}, "typed"),
        "ann/1": ({"blueberries"}, "typed"),
        "ann/2": ({""}, "typed"),
        "bob/2": (suggested, "confirmed"),
    }
    assert study.meal(1).eaten_at.hour == 18
    study.undo()
    assert said(study) == ANSWERED and study.meal(1).eaten_at.hour == 12


def test_one_sheet_can_be_corrected_again_but_yields_to_a_later_answer(study, sheet):
    for label in ("tofu", "samosas", "007"):
        assert not study.add(edit(sheet, "ann/0", label=label)).conflicts
        assert study.names().written(study.meal(1).label) == study.names().written(label)
    study.answer(1, "beetroot")
    assert (
        "has 'tofu', but the study has since been told 'beetroot'"
        in study.add(edit(sheet, "ann/0", label="tofu")).conflicts[0]
    )
    assert study.meal(1).label == "beetroot"


def test_a_sheet_reads_as_a_spreadsheet_saves_it(study, sheet):
    rows, times = read(edit(sheet, "bob/0", label="0450")), [meal.eaten_at for meal in study.meals()]
    rows = rows.replace({"007": "7", "1.10": "1,1", "0450": "450", "True": "WAHR", "False": "FALSCH"})
    rows["eaten_at"] = [f"{time:%d.%m.%Y %H:%M}" for time in pd.to_datetime(rows["eaten_at"])]
    rows.to_csv(sheet, sep=";", index=False)
    added = study.add(sheet)
    assert (added.corrections, added.conflicts, added.skipped) == ([], [], [])
    assert said(study) == ANSWERED | {"bob/0": ("tofu", "typed")}
    assert [meal.eaten_at for meal in study.meals()] == times


def test_person_image_and_label_are_enough_even_away_from_the_photos(study, sheet, tmp_path):
    rows = read(edit(edit(sheet, "bob/0", label="peas"), "ann/0", label="tofu"))[["person", "image", "label"]]
    assert study.add(write(rows, tmp_path / "short.csv")).new == 0
    assert said(study) == ANSWERED | {"ann/0": ("tofu", "typed"), "bob/0": ("peas", "typed")}


def test_a_new_study_can_start_from_the_sheet(study, sheet, tmp_path):
    with Study(tmp_path / "new.db", tmp_path / "method.yaml", vocabulary=tmp_path / "foods.csv") as new:
        assert new.add(sheet).new == 12
        assert said(new) == ANSWERED
        assert [meal.eaten_at for meal in new.meals()] == [meal.eaten_at for meal in study.meals()]


def test_a_csv_file_saved_as_a_workbook_keeps_its_labels_and_unlisted_foods_are_named(study, sheet, tmp_path):
    rows = read(edit(sheet, "bob/0", label="7 Up"))
    workbook = openpyxl.Workbook()
    for row in [list(rows), *rows.to_numpy().tolist()]:
        workbook.active.append(row)
    workbook.save(path := sheet.with_suffix(".xlsx"))
    assert study.add(path).unlisted == ["7 Up"]
    assert said(study) == ANSWERED | {"bob/0": ("7 Up", "typed")}


def test_a_sheet_whose_label_column_was_renamed_is_refused(study, sheet):
    with pytest.raises(InputError, match="'label' is missing"):
        study.add(write(read(sheet).rename(columns={"label": "final"}), sheet))


@pytest.mark.parametrize("column", ["suggestion", "food_name"])
def test_a_correction_in_the_wrong_column_is_named(study, sheet, column):
    (line,) = study.add(edit(sheet, "bob/2", **{column: "tofu"})).skipped
    assert "read only from label" in line and said(study) == ANSWERED


@pytest.mark.parametrize(
    ("cells", "cause"),
    [({"image": "../photos/bob/0-peas.jpg"}, "Sort all the columns together"), ({"label": "01-Oct"}, "not a code")],
)
def test_a_muddled_sheet_is_refused_whole(study, sheet, cells, cause):
    edit(sheet, "ann/0", label="tofu")
    with pytest.raises(InputError, match=cause):
        study.add(edit(sheet, "bob/2", **cells))
    assert said(study) == ANSWERED
