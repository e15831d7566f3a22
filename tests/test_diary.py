import hashlib
import json
import re
import shutil
import unicodedata
from datetime import date, datetime

import openpyxl
import pandas as pd
import pytest
from PIL import Image
from reading import read_diary

from pf_lightning.cli import main
from pf_lightning.core.errors import InputError
from pf_lightning.files.spreadsheet import write_csv

CLEAN = "person,step,image,label\nann,1,im/0.png,crème brûlée\nann,2,im/1.png,007\nNA,1,im/2.png,None\n"
EXPECTED = [("ann", 1, "0.png", "crème brûlée"), ("ann", 2, "1.png", "007"), ("NA", 1, "2.png", "None")]


@pytest.fixture
def write(tmp_path):
    (tmp_path / "im").mkdir()
    for number in range(5):
        Image.new("RGB", (8, 8), (number, 0, 0)).save(tmp_path / "im" / f"{number}.png")

    def write(content, name="diary.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def content(diary):
    return [(r.person, r.step, r.photo.path.name, r.label) for r in diary.records()]


def labels(diary):
    return "".join(record.label for record in diary.records())


def problems(path, **options):
    with pytest.raises(InputError) as caught:
        read_diary(path, **options)
    return str(caught.value).replace(f"{path.parent}/", "").split("\n")


def timed(*times):
    return "eaten_at,image,label\n" + "".join(f"{t},im/{n}.png,{'abcde'[n]}\n" for n, t in enumerate(times))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("person,step,image,label", " Person , STEP,Image ,LABEL"),
        CLEAN.replace("\n", ",note\n"),
        CLEAN.replace("\n", ",\n").replace("label,", "label"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN + ",,,#N/A\n",
        'My "diary"; 2024\n\n' + CLEAN,
        CLEAN.replace("im/", "im\\"),
        CLEAN.replace("ann,1,", "ann,9.0,").replace("ann,2,", 'ann,"1,200",'),
        CLEAN.replace("ann,2,", "ann,2E+00,"),
        CLEAN.replace("\nNA", "\nperson,step,image,label\nNA"),
        "label,image,step,person\nNone,im/2.png,1,NA\n007,im/1.png,10,ann\ncrème brûlée,im/0.png,9,ann",
    ],
)
def test_ordinary_ways_of_saving_read_alike(write, text):
    assert content(read_diary(write(text))) == EXPECTED


def test_excel_cells_read_as_they_are_shown(write, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("meals")
    for row in (
        ["Meals"],
        [],
        ["Person", "Eaten at", "Image", "Label"],
        [1, datetime(2024, 2, 1, 0, 0), "im/0.png", 7.0],
        [1, datetime(2024, 1, 2, 8, 30), "im/1.png", 7],
        [1, date(2024, 1, 5), "im/2.png", "麻婆豆腐"],
    ):
        sheet.append(row)
    sheet["D5"].number_format = "000"
    book.save(tmp_path / "diary.xlsx")
    assert [(r.row, r.label, r.eaten_at) for r in read_diary(tmp_path / "diary.xlsx").patterns["1"]] == [
        (5, "007", datetime(2024, 1, 2, 8, 30)),
        (6, "麻婆豆腐", None),
        (4, "7", datetime(2024, 2, 1)),
    ]
    book.copy_worksheet(sheet)
    book.save(tmp_path / "diary.xlsx")
    assert "several sheets" in problems(tmp_path / "diary.xlsx")[0]


def test_merged_cells_fill_their_rows_and_a_formula_needs_a_result(write, tmp_path):
    book = openpyxl.Workbook()
    for row in (["person", "image", "label"], ["ann", "im/0.png", "a", "=1+1"], [None, "im/1.png"], ["bo", "im/2.png"]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.active.merge_cells("C2:C3")
    book.save(path := tmp_path / "diary.xlsx")
    assert [(r.person, r.foods) for r in read_diary(path).records()] == [("ann", ("a",)), ("ann", ("a",)), ("bo", ())]
    for cell, shown in (("=C2", "#NOT CALCULATED!"), ("#N/A", "#N/A")):
        book.active["C4"] = cell
        book.save(path)
        assert problems(path)[0].startswith(f"diary.xlsx, row 4: label '{shown}'")


def test_all_problems_come_at_once(write):
    write(b"text", "im/text.jpg")
    rows = ["1,im/0.png,a", "1,im/1.png,b", "", "3,im/2.png,_", "4,im/no.png,c", "5,im/3.png,mac, cheese"]
    rows += ["6.5,im/text.jpg,d", ",im/4.png,e", "9,im/4.png,café"]
    found = problems(write("\n".join(["step,image,label", *rows]).encode("latin-1")))
    expected = [
        "row 3: step 1 is repeated from row 2",
        "row 6: im/no.png: no such photo",
        "row 7: 4 cells under a header of 3",
        "row 8: step '6.5' is not a whole number",
        "row 8: im/text.jpg: not a photo",
        "row 9: step is empty",
        "row 10: the text is not UTF-8",
    ]
    for line, start in zip(found, expected, strict=True):
        assert line.startswith(f"diary.csv, {start}")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "the file is empty"),
        ("image,label\n", "no records"),
        ("Title\nfile;label\nim/0.png;a\n", "no column 'image'; row 2 has: file, label"),
        ("image,label,Label\nim/0.png,a,b\n", "row 1: more than one column is named 'label'"),
        ('image,label\nim/0.png,"a\nim/1.png,b\n', "row 2: a quotation mark"),
        ("image,label,note\nim/0.png,a,\nim/1.png,mac, cheese,\nim/2.png,c,\n", "row 3: 4 cells"),
        ("image,label,note\nim/1.png,mac, cheese,\nim/0.png,a,\n", "row 2: 4 cells"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("ann,2", ",2"), "row 3: the person is empty"),
        (CLEAN.replace("ann,2", "Ann,2"), "row 3: person 'Ann' may be 'ann'"),
        (CLEAN.replace("007", "#N/A"), "row 3: label '#N/A' is a spreadsheet's error value"),
        (CLEAN.replace("ann,2", "#BEZUG!,2"), "row 3: person '#BEZUG!' is a spreadsheet's error value"),
        (CLEAN.replace("007", "〃"), "row 3: label '〃' is a ditto mark"),
        (timed("2024-01-02 08:00", ""), "row 3: eaten_at is empty"),
        (timed("2024-01-02 08:00Z", "2024-01-02 09:00"), "row 3: eaten_at '2024-01-02 09:00' has no UTC offset"),
        (timed("2024-01-02 08:00", "2024-01-02"), "row 3: eaten_at '2024-01-02' has no time of day"),
        (timed("01/02/2024", "02/01/2024"), "2024-02-01 or 2024-01-02, and 1 more like it. Give `data.day_first`"),
        (timed("13/01/2024", "01/14/2024", "01/02/2024"), "row 4: eaten_at '01/02/2024' could be"),
        (timed("24/01/02", "24/01/03"), "the day or with the year"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(write, text, cause):
    (line,) = problems(write(text))
    assert cause in line


@pytest.mark.parametrize(
    ("times", "day_first", "order"),
    [
        (("01/02/2024", "02/01/2024"), True, "ba"),
        (("01/02/2024", "02/01/2024"), False, "ab"),
        (("01/02/2024", "02/01/2024", "13/01/2024"), None, "bca"),
        (("01/02/24", "02/01/24", "13/01/24"), None, "bca"),
        (("01/02/2024", "02/01/2024", "01/13/2024"), None, "acb"),
        (("2024-01-02", "2024-02-01"), True, "ab"),
        (("2024-01-02 09:00", "2024-01-02 08:00", "2024-01-02 08:00", "2024-01-01"), None, "dbca"),
        (("", ""), None, "ab"),
    ],
)
def test_order_by_time(write, times, day_first, order):
    assert labels(read_diary(write(timed(*times)), day_first=day_first)) == order


def test_offsets_order_by_the_instant_and_keep_the_local_hour(write):
    diary = read_diary(write(timed("2024-01-02T08:00-05:00", "2024-01-02T19:00+09:00")))
    assert [(record.label, record.eaten_at.hour) for record in diary.records()] == [("b", 19), ("a", 8)]


def test_steps_outrank_times_which_may_then_be_blank(write):
    diary = read_diary(write("step,eaten_at,image,label\n2,2024-01-01 08:00,im/0.png,a\n1,,im/1.png,b\n"))
    assert (labels(diary), diary.ordered_by) == ("ba", {"me": "step"})


def test_people_are_chosen_and_only_their_photos_are_read(write):
    path = write("person,image,label\np10,im/0.png,a\nx,gone.png,b\np2,im/1.png,c\n")
    assert list(read_diary(str(path), people=["p10", "p2"]).patterns) == ["p2", "p10"]
    assert problems(path, people=["p3"]) == ["diary.csv: no person 'p3'. The people are: p2, p10, x"]


def test_similar_names_that_share_a_step_are_two_people(write):
    assert list(read_diary(write(CLEAN.replace("NA,1", "Ann,1"))).patterns) == ["Ann", "ann"]


def test_a_folder_has_one_file_a_person_and_their_own_column_names(write, tmp_path):
    write("file;food;label\nim/0.png;a;1\n", "people/p10.csv")
    write("File\tFood\nim/1.png\tb\n", "people/p9.tsv")
    write(b"\xff", "people/._p9.csv")
    options = {"root": tmp_path, "columns": {"image": "file", "label": "food"}}
    assert content(read_diary(tmp_path / "people", **options)) == [("p9", 1, "1.png", "b"), ("p10", 1, "0.png", "a")]
    write("person,file,food\na,im/0.png,a\nb,im/1.png,b\n", "people/all.csv")
    assert "names several people" in problems(tmp_path / "people", **options)[0]


def test_a_mapped_column_must_exist(write):
    assert "no column 'when'" in problems(write(CLEAN), columns={"eaten_at": "when"})[0]
    assert "no column 'file'" in problems(write(CLEAN), columns={"file": "image"})[0]


def test_skipping_is_explicit_and_listed(write):
    path = write("image,label\nim/0.png,a\ngone.png,b\nim/1.png,c\nim/2.png,d\n")
    diary = read_diary(path, skip_bad_photos=True, max_records=2)
    assert content(diary) == [("me", 1, "0.png", "a"), ("me", 2, "1.png", "c")]
    assert diary.skipped == (f"{path}, row 3: {path.parent / 'gone.png'}: no such photo",)
    assert labels(read_diary(path, max_records=1)) == "a"
    assert "none of the photos" in problems(write("image,label\ngone.png,a\n"), skip_bad_photos=True)[0]


def test_a_picture_is_repeated_under_any_name_but_only_for_one_person(write, tmp_path):
    shutil.copy(tmp_path / "im/0.png", tmp_path / "copy.png")
    Image.open(tmp_path / "im/0.png").save(tmp_path / "copy.bmp")
    rows = ["a,3,copy.png", "a,1,im/0.png", "a,2,im/1.png", "a,4,copy.bmp", "b,1,im/0.png"]
    records = list(read_diary(write("person,step,image,label\n" + ",x\n".join([*rows, ""]))).records())
    assert [record.repeated_photo for record in records] == [False, False, True, True, False]
    assert records[0].photo.digest == hashlib.sha256((tmp_path / "im/0.png").read_bytes()).hexdigest()


def test_file_names_match_in_either_unicode_form(write, tmp_path):
    photo = shutil.copy(tmp_path / "im/0.png", tmp_path / unicodedata.normalize("NFD", "é.png"))
    diary = read_diary(write(f"step,image,label\n1,é.png,a\n2,{photo},b\n"))
    assert [record.photo.path.samefile(photo) for record in diary.records()] == [True, True]


def test_our_own_output_reads_back(write, tmp_path):
    names = ["=1+1", "'=x", "-", "'plain"]
    write_csv(tmp_path / "out.csv", pd.DataFrame({"image": [f"im/{n}.png" for n in range(4)], "label": names}))
    assert [record.label for record in read_diary(tmp_path / "out.csv").records()] == names


def test_the_real_diary_reads_with_no_repeated_photos(food_photos):
    diary = read_diary(food_photos / "diaries.csv")
    assert [len(pattern) for pattern in diary.patterns.values()] == [100] * 23
    assert not any(record.repeated_photo for record in diary.records())


def test_a_person_or_time_under_a_usual_name_must_be_settled(write):
    text = (
        "User ID,timestamp,image,label\nann,2024-01-02,im/0.png,a\nann,2024-01-01,im/1.png,b\nbo,2024-01-01,im/2.png,c"
    )
    path = write(text)
    (problem,) = problems(path)
    using, ignoring = map(json.loads, re.findall(r"'({.*?})'", problem))
    assert using == {"person": "User ID", "eaten_at": "timestamp"}
    mapped, plain = read_diary(path, columns=using), read_diary(path, columns=ignoring)
    assert (list(mapped.patterns), labels(mapped)) == (["ann", "bo"], "bac")
    assert (list(plain.patterns), labels(plain)) == (["me"], "abc")
    assert main(["check", str(path), "--data.columns", json.dumps(ignoring)]) == 0
    assert "must have a column for image" in problems(path, columns={"image": ""})[0]


def test_usual_names_are_harmless_where_person_and_order_are_known(write, tmp_path):
    assert labels(read_diary(write("person,user,step,date,image,label\nann,x,1,y,im/0.png,a"))) == "a"
    folder = write("user,notes,image,label\nx,y,im/0.png,a", "each/ann.csv").parent
    assert list(read_diary(folder, root=tmp_path).patterns) == ["ann"]


def test_a_format_reads_any_other_spelling(write):
    path = write(timed("2024-01-02 07:00-08:00", "2024-01-02 08:00-05:00"))
    assert "`data.time_format`" in problems(path)[0]
    assert labels(read_diary(path, time_format="%Y-%m-%d %H:%M%z")) == "ba"
    assert "does not fit" in problems(path, time_format="%d%m%Y")[0]
    assert "needs a year" in problems(path, time_format="%H:%M")[0]
    days = read_diary(write(timed("02012024", "01012024")), time_format="%d%m%Y")
    assert [(record.label, record.eaten_at) for record in days.records()] == [("b", None), ("a", None)]


@pytest.mark.parametrize(
    "text",
    [
        'image,label,note\nim/0.png,a,"\nim/1.png,b,"\n',
        'note;image;label\n";im/0.png;a\nx;im/1.png;b\n";im/2.png;c\n',
        'image,label\r\nim/0.png,"a\r\nim/1.png,sub 12"\r\n',
    ],
)
def test_stray_quotation_marks_swallow_no_row(write, text):
    assert "row 2: a quotation mark joins" in problems(write(text))[0]


def test_notes_may_be_long_and_span_lines(write):
    text = f'note,image,label\n"one, two, three\nfour, five, six\n",im/0.png,a\n{"x" * 200_000},im/1.png,b\n'
    assert labels(read_diary(write(text))) == "ab"


@pytest.mark.parametrize(("limit", "value"), [("MAX_BYTES", 50), ("MAX_ROWS", 3), ("MAX_CELLS", 15)])
def test_a_table_beyond_a_limit_is_refused(write, monkeypatch, limit, value):
    monkeypatch.setattr(f"pf_lightning.data.sheets.{limit}", value)
    (problem,) = problems(write(CLEAN))
    assert "a table may have up to" in problem


def test_a_root_that_did_not_apply_is_pointed_out(write, tmp_path):
    path = write(f"image,label\n{tmp_path}/upload/0.png,a\ngone.png,b")
    assert ["`data.root` applies only" in line for line in problems(path, root=tmp_path / "im")] == [True, False]


def test_a_closed_list_refuses_other_labels_and_names_the_nearest(write):
    foods, aliases = write("name,code\nrice,1\nReis,1\ndal,2\npho,", "foods.csv"), write("pho,soup\ntea,cha", "a.csv")
    options = {"vocabulary": foods, "aliases": aliases, "closed_list": True, "food_separator": "+"}
    text = "image,label\nim/0.png,reis+2\nim/1.png,soup\nim/2.png,\n"
    assert len(read_diary(write(text), **options).patterns["me"]) == 3
    misspelt, aliased = problems(write(text + "im/3.png,rice+dall\nim/4.png,cha+dall"), **options)
    assert "row 5: label 'dall' is not in the food list. The nearest: 'dal'" in misspelt and "'cha'" in aliased
    assert "needs the list" in problems(write(text), closed_list=True)[0]
