"""Folders and diaries into a study, and times from EXIF."""

import shutil
from datetime import datetime

import pillow_heif
import pytest
from fitting import read
from PIL import Image
from study_parts import said, write_materials, write_method, write_photo

from pf_lightning import InputError, Personalizer, Study
from pf_lightning.cli import main
from pf_lightning.data.exif import taken_at

NOON = datetime(2024, 5, 6, 12, 1, 2)


def test_times_come_from_exif_with_their_offset(study, tmp_path):
    write_photo(tmp_path / "cy/1.jpg", "peas", NOON, "-03:30")
    with Image.open(write_photo(tmp_path / "2.jpg", "peas", NOON)) as photo:
        pillow_heif.from_pillow(photo).save(tmp_path / "cy/2.heic")
    write_photo(tmp_path / "cy/3.png", "peas")
    write_photo(tmp_path / "cy/4.jpg", "peas", datetime(1970, 1, 1), "   :  ")
    study.add(tmp_path / "cy")
    times = [meal.eaten_at and meal.eaten_at.isoformat() for meal in study.meals("cy")]
    assert times == ["2024-05-06T12:01:02-03:30", "2024-05-06T12:01:02", None, None]
    assert all(study.suggest(meal)[0].label == "peas" for meal in study.meals("cy"))
    assert taken_at(b"no photo") is None
    study.answer_all(study.meals("cy"), "peas", "typed")
    assert len(study.personalizer("cy").records()) == 4


def test_a_personalizer_and_predict_use_exif_when_given_no_time(tmp_path):
    method = write_materials(tmp_path, ()) / "method.yaml"
    me, photo = Personalizer(method, vocabulary=["peas", "tea"]), write_photo(tmp_path / "new.jpg", "peas", NOON)
    for number, (label, hour) in enumerate([("lunch", 12), ("supper", 20)] * 4):
        meal = write_photo(tmp_path / f"{number}.jpg", "peas", datetime(2024, 4, number + 1, hour))
        assert me.learn(meal, label).eaten_at == datetime(2024, 4, number + 1, hour)
    assert me.learn(meal, "supper").id == 8
    expected = me.predict(photo, eaten_at=NOON)
    assert expected != me.predict(photo, eaten_at=NOON.replace(hour=20))
    with Image.open(photo) as image:
        for form in (photo, photo.read_bytes(), image, me.embed(photo)):
            assert me.predict(form) == me.predict(form, eaten_at=NOON)
    me.save(tmp_path / "me.pf")
    assert (
        main(["predict", *map(str, [tmp_path / "me.pf", photo, "--config", method, "--out", tmp_path / "o.csv"])]) == 0
    )
    assert float(read(tmp_path / "o.csv")["probability"][0]) == pytest.approx(expected[0].probability, abs=1e-3)


def test_copies_are_kept_and_adding_again_takes_only_what_is_new(study, tmp_path):
    ann = tmp_path / "photos/ann"
    study.answer(1, "peas")
    shutil.copy(ann / "0-peas.jpg", ann / "7-copy.jpg")
    Image.open(ann / "0-peas.jpg").save(ann / "8-near.jpg", quality=60)
    write_photo(ann / "week 2/0-peas.jpg", "peas")
    (ann / "broken.jpg").write_bytes((ann / "0-peas.jpg").read_bytes()[:900])
    (ann / "raw.dng").touch(), (ann / "Thumbs.db").touch()
    added = study.add(tmp_path / "photos")
    assert (added.new, added.known) == (3, 12)
    assert len(added.skipped) == 2 and "broken.jpg" in added.skipped[0] and added.skipped[1].endswith(": ann/raw.dng")
    before = study.meals()
    assert study.add(tmp_path / "photos").new == study.add(ann).new == 0
    assert study.meals() == before and said(study) == {"ann/0": ("peas", "typed")}


def test_photos_that_were_moved_renamed_or_turned_keep_their_labels(study, tmp_path):
    study.answer_all([1, 2], "peas", "typed")
    with Image.open(path := study.meal(2).path) as photo:
        photo.rotate(90).save(path, exif=photo.getexif())
    assert study.add(tmp_path / "photos").new == 0
    moved = (tmp_path / "photos").rename(tmp_path / "moved")
    (moved / "ann/0-peas.jpg").rename(moved / "ann/0-lunch.jpg")
    assert study.add(moved).new == 0
    assert [(meal.path.name, meal.label) for meal in study.meals()[:2]] == [
        ("0-lunch.jpg", "peas"),
        (path.name, "peas"),
    ]
    assert all(meal.path.is_file() for meal in study.meals())


def test_a_study_moves_with_its_photos(tmp_path):
    first = write_materials(tmp_path / "first")
    with Study(first / "s.db", first / "method.yaml") as study:
        study.add(first / "photos")
    with Study(first.rename(tmp_path / "second") / "s.db") as study:
        assert study.meal(1).path == tmp_path / "second/photos/ann/0-peas.jpg"


def test_photos_beside_the_peoples_folders_need_an_owner(study, tmp_path):
    write_photo(tmp_path / "photos/loose.jpg", "peas")
    with pytest.raises(InputError, match=r"loose\.jpg"):
        study.add(tmp_path / "photos")
    assert study.add(tmp_path / "photos", person="cy").new == 13


def test_a_diary_gives_labels_and_times_and_never_replaces_a_later_answer(study, tmp_path):
    write_photo(tmp_path / "new.jpg", "peas", NOON)
    (diary := tmp_path / "diary.csv").write_text(
        "person,image,label,eaten_at\n"
        "ann,photos/ann/0-peas.jpg,007,2024-03-04 13:00\n"
        "ann,photos/ann/0-peas.jpg,tofu,2024-03-04 13:00\n"
        "ann,photos/ann/1-blueberries.jpg,,2024-03-05 12:30\n"
        "cy,new.jpg,stew,2024-01-01 08:00\n"
        "cy,gone.jpg,stew,2024-01-02 08:00\n"
    )
    added = study.add(diary)
    assert (added.new, added.known, added.labelled) == (1, 2, 1) and "row 6" in added.skipped[0]
    assert said(study) == {"ann/0": ("peas + tofu", "typed"), "cy/new.jpg": ("stew", "typed")}
    assert study.meal(13).eaten_at == datetime(2024, 1, 1, 8)
    study.answer(1, "peas")
    study.add(tmp_path / "photos")
    assert len(study.add(diary).conflicts) == 1
    assert (study.meal(1).label, study.meal(1).eaten_at.hour) == ("peas", 13)
    study.add(diary, overwrite=True)
    assert study.meal(1).label == "peas + tofu"


def test_the_commands_go_from_folders_to_a_sheet(tmp_path, monkeypatch, capsys):
    def run(*arguments):
        status = main(["study", *arguments, "--config", "method.yaml"])
        return status, "".join(capsys.readouterr())

    monkeypatch.chdir(write_materials(tmp_path))
    (tmp_path / "empty").mkdir()
    assert run("add", "s.db", "empty")[0] == run("export", "s.db", "--out", "c.csv")[0] == 2
    assert not (tmp_path / "s.db").exists()

    (tmp_path / "photos/bob/broken.jpg").write_text("no photo")
    status, shown = run("add", "s.db", "photos", "--data.vocabulary", "foods.csv")
    assert status == 0 and "broken.jpg" in shown and "12 photos of 2 people (ann, bob), 12 not reviewed" in shown
    (tmp_path / "labels.csv").write_text("person,image,label\nann,photos/ann/0-peas.jpg,petits pois\n")
    assert "1 newly labelled" in run("add", "s.db", "labels.csv")[1]
    assert "in 1 photo" in run("rename", "s.db", "007", "tofu")[1]
    assert "now 'peas'" in run("undo", "s.db")[1]
    assert "12 rows for 12 photos, 11 not reviewed" in run("export", "s.db", "--out", "c.csv")[1]
    assert list(read(tmp_path / "c.csv")["label"][:2]) == ["007", ""]
    status, shown = run("export", "s.db", "--out", "c.csv")
    assert status == 2 and "--overwrite" in shown
    write_method(tmp_path / "method.yaml", bins=12)
    assert "now runs hues12" in run("reembed", "s.db")[1]


@pytest.mark.pretrained
def test_the_method_is_personal_open_and_the_study_remembers_it(tmp_path, monkeypatch):
    monkeypatch.chdir(write_materials(tmp_path, ["ann"], 2))
    assert main(["study", "add", "s.db", "photos/ann"]) == main(["study", "export", "s.db", "--out", "c.csv"]) == 0
    assert all(read(tmp_path / "c.csv")["suggestion"])
    with Study("s.db") as study:
        assert study.database.method().method == "personal_open"


@pytest.mark.pretrained
def test_the_demo_opens_a_review_of_drawn_plates(tmp_path, monkeypatch):
    served = []
    monkeypatch.setattr("pf_lightning.study.server.serve", lambda review, *_: served.append(review.progress()))
    assert main(["study", "demo", str(tmp_path / "plates.db")]) == 0
    assert 0 < served[0].likely_wrong < served[0].unreviewed < served[0].photos
