import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from personalizer_parts import own, write_config
from PIL import Image

from pf_lightning import InputError, Personalizer
from pf_lightning.cli import main


@pytest.fixture(scope="module")
def config(tmp_path_factory, tiny_weights):
    return write_config(tmp_path_factory.mktemp("config"), {"personal": own("Personal")}, tiny_weights)


@pytest.fixture
def rows(plates):
    table = pd.read_csv(plates)[:12]
    return table.assign(image=[str(plates.parent / image) for image in table.image])[["image", "label"]]


@pytest.fixture
def learn(config, tmp_path, monkeypatch):
    """Teach these rows to me.pf, and return the exit status."""
    monkeypatch.chdir(tmp_path)

    def run(rows, *options, name="diary.csv"):
        rows.to_csv(name, index=False)
        return main(["learn", "me.pf", "--data.path", name, "--config", str(config), *options])

    return run


@pytest.fixture
def predict(tiny_weights):
    return lambda *arguments: main(["predict", *arguments, "--weights", str(tiny_weights)])


@pytest.fixture
def labels(config):
    return lambda: [record.label for record in Personalizer.load("me.pf", config).records()]


def test_learning_again_or_a_grown_diary_adds_only_what_is_new(learn, rows, labels, tmp_path, capsys):
    assert learn(rows[:5]) == 0
    first = (tmp_path / "me.pf").read_bytes()
    assert learn(rows[:5]) == 0
    assert (tmp_path / "me.pf").read_bytes() == first
    assert learn(rows[:8]) == 0
    assert "holds 8 records under personal: 3 new, 5 learnt before, 0 skipped" in capsys.readouterr().out
    assert learn(rows[8:]) == 0
    assert labels() == list(rows.label)


def test_a_photo_is_known_from_the_api_and_after_being_saved_anew(learn, rows, labels, config):
    with Personalizer.editing("me.pf", config) as me:
        me.learn(rows.image[0], rows.label[0])
    learn(rows[:2])
    Image.open(rows.image[1]).save("copy.png", compress_level=0)
    learn(rows[1:2].assign(image="copy.png"))
    assert labels() == list(rows.label[:2])


def test_meals_are_taught_and_rows_with_no_label_are_counted(learn, predict, rows, labels, config, capsys):
    diary = pd.DataFrame({"image": list(rows.image[[0, 0, 1, 2, 2]]), "label": ["rice", "dal", "", "tea", "cake"]})
    assert learn(diary) == 0
    assert "2 new, 0 learnt before, 0 skipped, 1 with no label" in capsys.readouterr().out
    assert predict("me.pf", rows.image[0], "--top_k", "1", "--out", "labels.csv") == 0
    with Personalizer.editing("me.pf", config) as me:
        assert json.loads(pd.read_csv("labels.csv").foods[0]) == list(me.predict(rows.image[0]).meal)
        me.forget(1)
    learn(diary)
    assert ("1 forgotten" in capsys.readouterr().out, labels()) == (True, ["tea + cake"])
    learn(diary, "--restore_forgotten")
    assert labels() == ["tea + cake", "rice + dal"]


@pytest.mark.parametrize("out", ["far/away/labels.csv", "labels.tsv", "far/labels.xlsx"])
def test_learn_reads_what_predict_wrote(learn, predict, rows, labels, config, out):
    learn(rows[:1].assign(label="=crème\r\nbrûlée" if "xlsx" not in out else "=crème brûlée"))
    Image.open(rows.image[1]).save("new.png")
    assert predict("me.pf", "new.png", "--out", out) == 0
    assert main(["learn", "me.pf", out, "--config", str(config)]) == 0
    first, second = labels()
    assert first == second


def test_a_corrected_diary_gives_the_state_of_a_correct_one(learn, rows, tmp_path, capsys):
    correct = rows[:2].assign(label=["dal", "rice"], eaten_at=["2024-01-01 08:00", "2024-01-01 13:00"])
    learn(correct)
    expected = (tmp_path / "me.pf").read_bytes()
    (tmp_path / "me.pf").unlink()
    learn(correct.assign(label=["dall", "rice"], eaten_at=["2024-01-01 08:00", "2024-01-01 11:00"]))
    learn(correct)
    assert (tmp_path / "me.pf").read_bytes() == expected
    printed = capsys.readouterr().out
    assert "row 2: the label was 'dall' and is now 'dal'\nrow 3: the time was 2024-01-01 11:00:00" in printed


def test_concurrent_learns_lose_nothing(learn, rows, labels):
    rows = rows.assign(label=[f"food {number:02}" for number in range(12)])
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda part: learn(rows[part::4], name=f"{part}.csv"), range(4))) == [0] * 4
    assert sorted(labels()) == list(rows.label)


def test_a_state_is_one_persons(plates, tiny_weights, tmp_path, capsys):
    config = write_config(tmp_path, None, tiny_weights, {"path": str(plates), "max_records": 3})
    command = ["learn", "--state", str(tmp_path / "me.pf"), "--config", str(config)]
    assert main(command) == 2
    assert "3 people (synthetic1, synthetic2, synthetic3)" in capsys.readouterr().err
    assert not (tmp_path / "me.pf").exists()
    assert main([*command, "--data.people", "synthetic2"]) == 0
    assert "holds 3 records under 1nn" in capsys.readouterr().out


def test_bad_photos_and_damaged_states_lose_nothing(learn, rows, labels, tmp_path, capsys):
    learn(rows[:2])
    rows.loc[3, "image"] = "gone.jpg"
    assert learn(rows[:5]) == 2
    assert "gone.jpg: no such photo" in capsys.readouterr().err
    assert len(labels()) == 2
    assert learn(rows[:5], "--data.skip_bad_photos", "true") == 0
    assert "2 new, 2 learnt before, 1 skipped" in capsys.readouterr().out
    damaged = (tmp_path / "me.pf").read_bytes()[:-1]
    (tmp_path / "me.pf").write_bytes(damaged)
    assert learn(rows[:2]) == 2
    assert (tmp_path / "me.pf").read_bytes() == damaged


def test_predict_writes_what_the_api_says_and_overwrites_only_when_told(learn, predict, rows, config, tmp_path):
    learn(rows[:9].assign(label=["=1+1", "rice", "soup"] * 3))
    state = (tmp_path / "me.pf").read_bytes()
    (tmp_path / "new").mkdir()
    (tmp_path / "new/.DS_Store").write_text("junk")
    for number in (9, 10):
        Image.open(rows.image[number]).save(f"new/{number:02}.png")
    assert predict("me.pf", "new", rows.image[11], "--out", "labels.csv") == 0
    table = pd.read_csv("labels.csv")
    assert list(table.image) == [str(tmp_path / "new/09.png"), str(tmp_path / "new/10.png"), rows.image[11]]
    me = Personalizer.load("me.pf", config)
    for row in table.itertuples():
        expected = me.predict(row.image)
        assert [row.label, row.label_2, row.label_3] == [s.label.replace("=", "'=") for s in expected]
        assert (row.probability, row.unknown) == pytest.approx((expected[0].probability, expected.unknown), 0.02)
    assert predict("me.pf", "new", "--out", "labels.csv") == 2
    assert len(pd.read_csv("labels.csv")) == 3
    assert predict("me.pf", "new", "--out", "labels.csv", "--overwrite") == 0
    assert len(pd.read_csv("labels.csv")) == 2
    assert predict("me.pf", "new", "--out", "me.pf", "--overwrite") == 2
    assert (tmp_path / "me.pf").read_bytes() == state


def test_predict_prints_a_table_and_names_bad_photos(learn, predict, rows, tiny_weights, tmp_path, capsys):
    learn(
        rows[:1].assign(label="[red]dal\x1b[2J"),
        "--config",
        str(write_config(tmp_path, {"1nn": own("NearestNeighbour")}, tiny_weights)),
    )
    (tmp_path / "bad.jpg").write_text("text")
    capsys.readouterr()
    assert predict("--state", "me.pf", rows.image[0], "bad.jpg", "gone.jpg") == 2
    printed = capsys.readouterr()
    assert (printed.out, "bad.jpg: not a photo" in printed.err, "gone.jpg: no such" in printed.err) == ("", True, True)
    assert predict("me.pf", rows.image[0], "bad.jpg", "--skip_bad_photos", "true") == 0
    printed = capsys.readouterr()
    header, _, row = printed.out.splitlines()
    assert header.split() == ["image", "label", "foods"]
    assert row.split() == [rows.image[0], *[r"[red]dal\x1b[2J"] * 2]
    assert "skipped bad.jpg" in printed.err


def test_a_later_diary_that_reuses_a_photo_adds_a_meal(learn, rows, config, capsys):
    for day in (1, 8, 8, 1):
        assert learn(rows[:1].assign(eaten_at=f"2024-01-0{day} 08:00")) == 0
    assert [record.eaten_at.day for record in Personalizer.load("me.pf", config).records()] == [1, 8]
    assert capsys.readouterr().out.count("added as another meal, though its photo was learnt before: row 2") == 1


def test_an_order_unlike_the_diarys_is_reported(learn, rows, tmp_path, capsys):
    dated = rows[:2].assign(eaten_at=["2024-01-01", "2024-01-02"])
    learn(dated[1:])
    assert "unlike the diary" not in capsys.readouterr().out
    learn(dated)
    assert "row 2 after row 3, unlike the diary" in capsys.readouterr().out
    (tmp_path / "me.pf").unlink()
    learn(rows[:2].assign(step=[2, 1], eaten_at=["2024-01-01 08:00", "2024-01-01 13:00"]))
    assert "row 3 after row 2, unlike the diary" in capsys.readouterr().out


@pytest.mark.parametrize(
    "classifiers",
    [
        {"mine": {"class_path": "plug_in.Mine"}},
        {"mine": "plug_in.Mine"},
        {"mine": own("SlidingWindow", base="plug_in.Mine")},
        {"mine": own("SlidingWindow", base={"class_path": "plug_in.Mine"})},
    ],
)
def test_a_runs_folder_imports_no_plug_in(classifiers, tiny_weights, tmp_path, monkeypatch):
    (tmp_path / "plug_in.py").write_text(
        "from pf_lightning.classifiers import MostFrequent\nclass Mine(MostFrequent): ..."
    )
    monkeypatch.syspath_prepend(tmp_path)
    sys.modules.pop("plug_in", None)
    file = write_config(tmp_path, classifiers, tiny_weights).rename(tmp_path / "config.yaml")
    with pytest.raises(InputError, match=r"only this package's classes, not '?plug_in\.Mine"):
        Personalizer.from_config(tmp_path)
    assert "plug_in" not in sys.modules
    assert Personalizer.from_config(file).method == "mine"
