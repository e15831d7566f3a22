import subprocess
import sys

import pytest
from PIL import Image

from pf_lightning.cli import main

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
    assert ["ann", "5", "2", "1", "eaten_at", "40.0%"] in [line.split() for line in output.splitlines()]
    for text in (
        "people: 2\nrecords: 6\nfoods: 3\n",
        "from 2024-02-01 to 2024-02-06",
        "ceiling: 20.0%",
        "'Apple Pie', 'apple_pie'",
        "'[red]\\x1b[2J'",
        "scored as misses: 1\n  ann, row 4: ",
        "skipped records: 1",
    ):
        assert text in output


def test_check_does_not_wait_for_torch():
    script = "import sys, pf_lightning.cli.check, pf_lightning.data.collections; print('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"
