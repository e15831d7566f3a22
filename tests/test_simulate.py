import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image
from reading import read_diary
from test_paper_tables import compiled

from pf_lightning.cli import main
from pf_lightning.data.collections import read_collection
from pf_lightning.files import formats
from pf_lightning.simulation import pools
from pf_lightning.simulation.plates import FOODS, write_plates_collection

SMALL = ["--people=3", "--tuning_people=2", "--records=16", "--mean_foods=5", "--short_records=6", "--base_photos=5"]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_plates_collection(tmp_path_factory.mktemp("photos"), photos=30)


@pytest.fixture(scope="module")
def simulate(tiny_weights):
    def run(photos, out, *extra):
        paths = [f"--photos={photos}", f"--out={out}", f"--encoder_weights={tiny_weights}"]
        return main(["simulate", "--config=food101_personal", *paths, *SMALL, *extra])

    return run


@pytest.fixture(scope="module")
def benchmark(simulate, photos, tmp_path_factory):
    out = tmp_path_factory.mktemp("benchmark")
    assert simulate(photos, out) == 0
    return out


@pytest.mark.slow
def test_make_table1_runs_on_it_and_compiles(benchmark, tiny_weights, tmp_path):
    (mine := tmp_path / "mine.yaml").write_text("model: {ssl: {class_path: SupCon}, batch_size: 4}")
    this_python = ["--old-file=.venv/.installed", f"PF={sys.executable} -m pf_lightning"]
    variables = [f"DATA={benchmark}", f"ENCODER={tiny_weights}", "SETTING=reduced", "PEOPLE=2", f"ROWS={mine}"]
    command = ["make", *this_python, "table1", *variables, f"OUT={tmp_path}"]
    subprocess.run(command, cwd=Path(__file__).parents[1], check=True)
    table = pd.read_csv(tmp_path / "report/table.csv")
    assert table.groupby("people").size().to_dict() == {3: 9, 2: 1 + 7 * 4 + 1}
    assert table["mean_t16"].between(1, 99).all() and table["difference"].count() == len(table) - 2
    assert list(table.query("run == 'simsiam-dil'")["method"]) == ["1nn", "spc++", "window", "window+spc"]
    assert compiled(tmp_path / "report") >= 1 and "continued" not in (tmp_path / "report/table.tex").read_text()


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_no_picture_leaks(out):
    diaries = [read_diary(path) for path in out.glob("*.csv")]
    assert not any(record.repeated_photo for diary in diaries for record in diary.records())
    parts = [{record.photo.picture for record in diary.records()} for diary in diaries]
    if (out / "base").exists():
        parts.append({photo.picture for pool in read_collection(out / "base").values() for photo in pool})
    assert len(set().union(*parts)) == sum(map(len, parts))
    return len(parts)


def test_the_three_parts_can_be_moved_and_share_no_picture(benchmark, photos, tmp_path):
    moved = shutil.copytree(benchmark, tmp_path / "moved")
    assert assert_no_picture_leaks(moved) == 3
    diary = read_diary(moved / "patterns.csv")
    assert {person: len(pattern) for person, pattern in diary.patterns.items()} == {"p01": 16, "p02": 16, "p03": 16}
    labels = {photo.digest: food for food, pool in read_collection(photos).items() for photo in pool}
    assert all(labels[record.photo.digest] == record.label for record in diary.records())
    assert pd.read_csv(moved / "patterns.csv").groupby("person").label.nunique().mean() == 5


def test_the_seed_alone_settles_every_byte(simulate, photos, benchmark, tmp_path, capsys):
    assert simulate(shutil.copytree(photos, tmp_path / "copy"), tmp_path / "again") == 0
    assert contents(tmp_path / "again") == contents(benchmark)
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("generated short patterns", "plain chain", "random order", "DTW"))
    assert simulate(photos, tmp_path / "other", "--seed=1") == 0
    assert (tmp_path / "other/patterns.csv").read_bytes() != (benchmark / "patterns.csv").read_bytes()


def test_an_earlier_benchmark_is_never_overwritten(simulate, photos, benchmark, tmp_path, capsys):
    out = shutil.copytree(benchmark, tmp_path / "out")
    assert simulate(photos, out) == 0
    assert "already holds" in capsys.readouterr().out
    assert simulate(photos, out, "--seed=1") == 2
    assert "seed was 0, and is now 1" in capsys.readouterr().err
    assert contents(out) == contents(benchmark)
    (out / "patterns.csv").write_text("edited")
    assert simulate(photos, out) == 2
    assert "has changed" in capsys.readouterr().err
    (out / "simulation.json").unlink()
    assert simulate(photos, out) == 2
    assert (out / "patterns.csv").read_text() == "edited"


def test_a_benchmark_of_the_first_release_is_found_again(simulate, photos, tmp_path, capsys):
    out = shutil.copytree(Path(__file__).parent / "fixtures/benchmark-v1", tmp_path / "out")
    before = contents(out)
    assert simulate(photos, out, "--encoder_weights=tiny.safetensors") == 0
    printed = capsys.readouterr().out
    assert "already holds" in printed and "3 people × 16 records" in printed
    assert contents(out) == before


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"format": 2}, "Upgrade pf_lightning"), ({"notes": None}, "damaged, or no record of a benchmark (notes")],
)
def test_a_later_or_damaged_record_is_named(simulate, photos, benchmark, tmp_path, capsys, change, cause):
    record = shutil.copytree(benchmark, tmp_path / "out") / "simulation.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | change))
    assert simulate(photos, record.parent) == 2
    assert cause in capsys.readouterr().err


def test_a_failed_write_leaves_nothing(simulate, photos, tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(formats, "write_json", full_disk)
    assert simulate(photos, tmp_path / "out") == 1
    assert list(tmp_path.iterdir()) == []


def test_copies_and_broken_files_are_passed_over(simulate, plates_base, tmp_path):
    photos = shutil.copytree(plates_base, tmp_path / "photos")
    for path in list(photos.glob("*/*.png")):
        for copy in range(4):
            Image.open(path).save(path.with_name(f"{path.stem} copy {copy}.bmp"))
    shutil.copytree(photos / "peas", photos / "more peas")
    (photos / "tofu/broken.jpg").write_text("not a photo")
    assert simulate(photos, tmp_path / "out", "--records=40", "--mean_foods=8") == 0
    assert_no_picture_leaks(tmp_path / "out")
    record = json.loads((tmp_path / "out/simulation.json").read_text())
    assert any("broken.jpg" in cause for cause in record["rejected_photos"])
    assert any("tuning.csv is left out" in note for note in record["notes"])
    assert any("class ran out" in note and "(6 photos)" in note for note in record["notes"])


def test_only_the_photos_needed_are_opened(simulate, tmp_path, monkeypatch):
    for food in range(6):
        (tmp_path / f"photos/food{food}").mkdir(parents=True)
        for number in range(250):
            Image.new("RGB", (8, 8), (40 * food, number, 0)).save(tmp_path / f"photos/food{food}/{number}.png")
    opened, inspect = [], pools.inspect_photos
    monkeypatch.setattr(pools, "inspect_photos", lambda paths: opened.extend(paths) or inspect(paths))
    assert simulate(tmp_path / "photos", tmp_path / "out") == 0
    assert 0 < len(set(opened)) == len(opened) < 1500 / 4


def test_a_survey_starts_each_pattern(simulate, photos, tmp_path, capsys):
    meals = ["Peas", "tofu", "peas", "SAMOSAS", "tofu", "peas"]
    rows = [f"{person},{step},{food}" for person in ("Zoë", "=Bo") for step, food in enumerate(meals, 1)]
    (tmp_path / "survey.csv").write_text("\n".join(["person,step,label", *reversed(rows), "Cy,1,tofu"]), "utf-8")
    assert simulate(photos, tmp_path / "out", f"--survey={tmp_path / 'survey.csv'}") == 0
    patterns = read_diary(tmp_path / "out/patterns.csv").patterns
    assert patterns.keys() == {"Zoë", "=Bo"}
    for pattern in patterns.values():
        assert ([record.label for record in pattern[:6]], len(pattern)) == ([food.lower() for food in meals], 16)
    printed = capsys.readouterr().out
    assert "survey.csv: 3 people (=Bo, Cy, Zoë), ordered by step" in printed
    assert "grown from the survey" in printed
    assert "under 6 records: Cy" in printed


@pytest.mark.parametrize(
    ("survey", "cause"),
    [
        ("person,label\nann,haggis", "row 2: the collection has no class 'haggis'"),
        ("person,label\n,tofu", "the person is empty"),
        ("person,label\nann,tofu\nAnn,tofu", "person 'Ann' may be 'ann'"),
        ("label\ntofu", "no column 'person'"),
        ("person,label\nann,tofu", "nobody has 6 records"),
    ],
)
def test_a_bad_survey_is_refused(simulate, photos, tmp_path, capsys, survey, cause):
    (tmp_path / "survey.csv").write_text(survey)
    assert simulate(photos, tmp_path / "out", f"--survey={tmp_path / 'survey.csv'}") == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("option", "cause"),
    [("--records=300", "beetroot (30 photos)"), ("--mean_foods=9", "only 8 classes"), ("--styles=0", "styles must")],
)
def test_impossible_sizes_are_refused(simulate, photos, tmp_path, capsys, option, cause):
    assert simulate(photos, tmp_path / "out", option) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_vfn_class_names_become_labels_and_base_folders(simulate, photos, tmp_path):
    (tmp_path / "vfn/Meta").mkdir(parents=True)
    for number, food in enumerate(FOODS):
        shutil.copytree(photos / food, tmp_path / f"vfn/Images/{number}")
    (tmp_path / "vfn/Meta/category_ids.txt").write_text("".join(f"{n} {f}/side\n" for n, f in enumerate(FOODS)))
    assert simulate(tmp_path / "vfn", tmp_path / "out") == 0
    classes = set(read_collection(tmp_path / "out/base"))
    assert set(pd.read_csv(tmp_path / "out/patterns.csv").label) <= classes == {f"{food}-side" for food in FOODS}


@pytest.mark.slow
@pytest.mark.pretrained
@pytest.mark.parametrize(("preset", "people", "foods"), [("food101_personal", 20, 44), ("vfn_personal", 26, 29)])
def test_presets_on_real_photos(food_photos, tmp_path, preset, people, foods):
    assert main(["simulate", f"--config={preset}", f"--photos={food_photos}", f"--out={tmp_path}"]) == 0
    table = pd.read_csv(tmp_path / "patterns.csv").groupby("person")
    assert table.size().tolist() == [300] * people
    assert abs(table.label.nunique().mean() - foods) <= 3
    assert_no_picture_leaks(tmp_path)
    likeness = json.loads((tmp_path / "simulation.json").read_text())["diaries"]["patterns.csv"]["likeness"]
    assert likeness["difference"] > likeness["margin"]


def test_a_survey_takes_columns_and_day_first(simulate, photos, tmp_path):
    meals = ["peas", "tofu", "peas", "samosas", "tofu", "tofu"]
    rows = [f"ann,0{7 - month}/0{month}/2024,{food}" for month, food in enumerate(meals, 1)]
    (tmp_path / "survey.csv").write_text("\n".join(["user,date,label", *reversed(rows)]))
    options = ["--data.columns={person: user, eaten_at: date}", "--data.day_first=true"]
    assert simulate(photos, tmp_path / "out", f"--survey={tmp_path / 'survey.csv'}", *options) == 0
    assert [record.label for record in read_diary(tmp_path / "out/patterns.csv").patterns["ann"][:6]] == meals
