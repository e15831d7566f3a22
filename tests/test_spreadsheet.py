import codecs
import csv

import openpyxl
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from openpyxl.utils.escape import unescape

from pf_lightning import InputError
from pf_lightning.data.sheets import read_sheets
from pf_lightning.data.vocabulary import read_food_list
from pf_lightning.experiments.results import read_table
from pf_lightning.files.spreadsheet import write_csv, write_table

HARD = ["crème brûlée", "soup\r=1+1", "a\r\nb\nc", "=1+1", "'=1", "#N/A", "007", 'a "b", c', "_x000D_", "\x1b[2J"]
texts = st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1), min_size=1, max_size=5)


@given(texts)
@example(HARD)
def test_csv_reads_back_as_it_was_and_holds_no_formula(tmp_path_factory, labels):
    path = tmp_path_factory.mktemp("table") / "table.csv"
    write_csv(path, pd.DataFrame({"label": labels, "step": 1}))
    assert path.read_bytes().startswith(codecs.BOM_UTF8)
    assert list(read_table(path, {"label": "str", "step": "int64"}).label) == labels
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert len(rows) == len(labels) + 1 and not any(row[0].startswith("=") for row in rows)


def test_a_workbook_keeps_text_as_text_and_numbers_as_numbers(tmp_path):
    write_table(tmp_path / "table.xlsx", pd.DataFrame({"label": HARD, "probability": [None] + [0.5] * 9}))
    labels, numbers = openpyxl.load_workbook(tmp_path / "table.xlsx").active.iter_cols(min_row=2)
    assert [(cell.data_type, unescape(cell.value)) for cell in labels] == [("s", label) for label in HARD]
    assert [cell.value for cell in numbers] == [None] + [0.5] * 9


def test_a_format_that_cannot_be_written_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.ods files cannot be written"):
        write_table(tmp_path / "table.ods", pd.DataFrame({"label": ["dal"]}))
    assert not list(tmp_path.iterdir())


def test_a_workbook_reads_back_as_it_was(tmp_path):
    labels = [*HARD, "a_x1080_.jpg", "_x005F_"]
    write_table(tmp_path / "table.xlsx", pd.DataFrame({"label": labels}))
    assert [line.cells[0] for line in read_sheets(tmp_path / "table.xlsx")[0].lines()] == ["label", *labels]


def test_a_name_that_only_looks_escaped_stays(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["a_x1080_.jpg"])
    workbook.save(tmp_path / "table.xlsx")
    assert read_sheets(tmp_path / "table.xlsx")[0].top[0].cells == ["a_x1080_.jpg"]


@pytest.mark.parametrize("rows", [["rice", "dal"], ["name;code", "rice;1", "dal;2"]])
def test_a_code_fence_is_no_row(tmp_path, rows):
    (tmp_path / "foods.txt").write_text("\n".join(["```csv", *rows, "```"]))
    assert read_food_list(tmp_path / "foods.txt").names == ["rice", "dal"]
