import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
from PIL import Image

from pf_lightning.cli import main
from pf_lightning.data import vocabulary

DIARY = """person,eaten_at,file,label
ann,01/02/2024 08:00,0.png,Apple Pie
ann,02/02/2024 08:00,1.png,apple_pie
ann,03/02/2024 08:00,0.png,apple_pie
ann,04/02/2024 08:00,2.png,[red]\x1b[2J
ann,05/02/2024 08:00,gone.png,soup
ann,06/02/2024 08:00,3.png,[RED]\x1b[2J
007,01/02/2024 08:00,0.png,soup
"""


@pytest.fixture
def command(tmp_path):
    (tmp_path / "photos").mkdir()
    for number in range(4):
        Image.new("RGB", (4, 4), (number, 0, 0)).save(tmp_path / "photos" / f"{number}.png")
    (tmp_path / "diary.csv").write_text(DIARY)
    return ["check", str(tmp_path / "diary.csv"), f"--data.root={tmp_path / 'photos'}", "--data.columns={image: file}"]


def test_problems_are_listed(command, capsys):
    assert main(command) == 2
    dates, photo = capsys.readouterr().err.splitlines()
    assert "diary.csv, row 2: " in dates and "--data.day_first" in dates
    assert "diary.csv, row 6: " in photo and photo.endswith("gone.png: no such photo")


def test_a_good_diary_is_described(command, capsys):
    assert main([*command, "--data.day_first=true", "--data.skip_bad_photos=true", "--data.people=[ann, 007]"]) == 0
    output = capsys.readouterr().out
    assert ["ann", "5", "2", "1", "eaten_at", "50.0%"] in [line.split() for line in output.splitlines()]
    for text in (
        "diary.csv: 2 people (007, ann), ordered by eaten_at\n",
        "people: 2\nrecords: 6\nfoods: 3\n",
        "from 2024-02-01 to 2024-02-06",
        "ceiling: 25.0%",
        "'Apple Pie', 'apple_pie'",
        "'[red]\\x1b[2J'",
        "left out of the score: 1\n  ann, row 4: ",
        "skipped records: 1",
    ):
        assert text in output


def test_meals_near_misses_and_the_files_own_names_are_described(command, capsys):
    rows = ["0.png,chocolate cake", "1.png,chocolate cake", "1.png,E1234", "1.png,beer", "2.png,"]
    rows += ["3.png,choclate cake", "3.png,E1235", "3.png,beef"]
    lines = [f"ann,2024-01-02,1{row[0]}:00,{row},x" for row in rows]
    Path(command[1]).write_text("\n".join(["Who,Day,At,file,label,note", *lines]))
    assert main([*command, "--data.columns={person: who, eaten_at: day, time: at, image: file}"]) == 0
    output = capsys.readouterr().out
    for text in (
        "diary.csv: 1 person (ann) from Who, ordered by Day and At\n",
        "records: 4\nfoods: 6\nlabelled meals: 3\nfoods a photo: 2.33 on average, 3 at most\nunlabelled records: 1\n",
        "columns not read: note\n",
        "ceiling: 16.7%",  # of 0, 2 * 1 / (1 + 3) and 0
        "not merged: 1\n  'choclate cake' (1) and 'chocolate cake' (2)\n",
    ):
        assert text in output


def test_the_first_problems_of_each_kind_are_listed_and_all_on_request(command, capsys):
    rows = [f"{number},gone {number}.png,a" for number in range(40)]
    Path(command[1]).write_text("\n".join(["step,file,label", *rows, "x,0.png,a"]))
    assert main(command) == 2
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == 8 and "35 more" in lines[5] and "not a whole number" in lines[6]
    assert lines[7].startswith("41 problems in all. --data.all_problems")
    assert main([*command, "--data.all_problems=true"]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 41


def test_the_food_list_and_the_aliases_are_read_once_and_described(command, tmp_path, capsys, monkeypatch):
    Path(command[1]).write_text("file,label\n0.png,soup")
    (tmp_path / "foods.csv").write_text("name,code\npho,1\ndal,2")
    (tmp_path / "aliases.csv").write_text("pho,soup")
    read = Mock(wraps=vocabulary.read_food_list)
    monkeypatch.setattr(vocabulary, "read_food_list", read)
    lists = [f"--data.vocabulary={tmp_path / 'foods.csv'}", f"--data.aliases={tmp_path / 'aliases.csv'}"]
    assert main([*command, *lists, "--data.closed_list=true"]) == 0
    assert read.call_count == 1
    assert capsys.readouterr().out.splitlines()[1:3] == [
        "foods.csv: 2 foods ('pho', 'dal'), with codes",
        "aliases.csv: 1 alias ('pho' is logged as 'soup')",
    ]


def test_check_does_not_wait_for_torch():
    script = "import sys, pf_lightning.cli.check, pf_lightning.data.collections; print('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"
