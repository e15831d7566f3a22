"""After a person withdraws, nothing of theirs is left where the study can reach."""

import io
import sqlite3
from contextlib import closing

import pytest
from study_parts import said, truth, write_materials, write_photo

from pf_lightning import Study
from pf_lightning.cli import main
from pf_lightning.core.tally import point_of
from pf_lightning.encoders.names import text_key
from pf_lightning.personalizer.sharing import loaded_encoder
from pf_lightning.study import Review

NAME, LABELS = "Zebedee Quill", ["quill family stew", "first try of quill", "quill renamed"]


def open_study(folder, name="study.db"):
    return Study(folder / name, folder / "method.yaml", vocabulary=folder / "foods.csv")


def label_the_others(study):
    for meal in study.meals("ann")[:4]:
        study.answer(meal, truth(meal.path))


@pytest.fixture
def traces(tmp_path, monkeypatch):
    """Makes a study in which NAME has left every kind of trace, and returns those as bytes."""
    monkeypatch.setenv("PF_CACHE_DIR", str(tmp_path / "cache"))
    loaded_encoder.cache_clear()  # A loaded one stays with the cache that it began with.
    write_materials(tmp_path)
    for number in range(30):
        write_photo(tmp_path / "photos" / NAME / f"{number}-kitchen.jpg", "beetroot")
    with Study(tmp_path / "study.db", tmp_path / "method.yaml", vocabulary=tmp_path / "foods.csv") as study:
        study.add(tmp_path / "photos")
        review, own = Review(study), study.meals(NAME)
        for meal in own[:20]:
            review.answer(meal, [LABELS[1]])
            study.suggest(own[-1])
            study.answer(meal.id, [LABELS[0], "tofu"])
        study.remove(own[19].id)  # which stores the sums
        label_the_others(study)
        study.answer(own[20].id, LABELS[1])
        study.suggest(own[-1])
        study.answer(own[20].id, "samosas")
        study.rename(LABELS[0], LABELS[2])
        while review.refresh():
            pass
        features = study.table.features("person = ?", NAME).values()
        vectors = [part for one in features for part in (one[0].numpy().tobytes(), point_of(one).tobytes())]
        hashes = [known for meal in own[:19] + own[20:] for known in meal.photo.hashes]
    yield [text.encode() for text in (NAME, "kitchen.jpg", *LABELS, *hashes)] + vectors
    loaded_encoder.cache_clear()


def found(traces, folder):
    content = b"".join(file.read_bytes() for file in folder.glob("study.db*"))
    return [trace for trace in traces if trace in content]


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_the_file_and_the_cache_keep_nothing(traces, tmp_path, journal):
    def cached():
        return {file.name[:20] for file in (tmp_path / "cache").rglob("*") if file.is_file()}

    with closing(sqlite3.connect(tmp_path / "study.db")) as browser:  # as a database browser leaves it
        browser.executescript(f"PRAGMA journal_mode = {journal}; PRAGMA secure_delete = OFF")
        browser.executescript("CREATE TABLE copy AS SELECT * FROM meals; DROP TABLE copy")
    with Study(tmp_path / "study.db") as study:  # with no config, so it could not load the encoder
        keys = {meal.photo.digest[:20] for meal in study.meals(NAME)} | {text_key(label)[:20] for label in LABELS}
        kept = {meal.photo.digest[:20] for meal in study.meals("ann")}
        assert found(traces, tmp_path) == traces and keys <= cached()
        photos = study.withdraw(NAME)
        assert found(traces, tmp_path) == [] and [file.name for file in tmp_path.glob("study.db*")] == ["study.db"]
        assert not keys & cached() and kept <= cached()
        assert len(photos) == 29 and all(photo.is_file() for photo in photos)
        assert len(said(study)) == 4


def test_everyones_suggestions_are_as_if_they_had_never_joined_even_in_an_open_review(traces, tmp_path):
    def suggestions(review):
        return [review.suggestions(meal) for meal in review.study.meals("bob")]

    with open_study(tmp_path, "without.db") as without, open_study(tmp_path) as serving:
        without.add(tmp_path / "photos", people=["ann", "bob"])
        label_the_others(without)
        expected, review = suggestions(Review(without)), Review(serving)
        serving.answer(serving.meals(NAME)[-1], "peas")
        assert suggestions(review) != expected
        with Study(serving.path) as other:
            other.withdraw(NAME)
        assert suggestions(review) == expected
        assert review.progress().photos == 12
    assert found(traces, tmp_path) == []


def test_a_label_that_is_undone_leaves_the_cache_as_no_withdrawal_could_find_it(study, feature_cache):
    study.answer(1, label := "typed by mistake")
    study.suggest(2)
    (entry,) = feature_cache.rglob(text_key(label))
    study.undo()
    assert not entry.exists()


def test_adding_the_folder_again_does_not_bring_them_back(study, tmp_path):
    study.export(tmp_path / "before.csv")
    study.withdraw("bob")
    write_photo(tmp_path / "photos/bob/new.jpg", "peas")
    for source in ("photos", "before.csv"):
        assert "bob, who has withdrawn" in study.add(tmp_path / source).skipped[0]
    assert study.people() == {"ann": 6}
    assert study.add(tmp_path / "photos", restore_withdrawn=True).new == 7


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_the_command_asks_first_and_names_what_it_cannot_reach(study, tmp_path, monkeypatch, capsys):
    command = ["study", "withdraw", str(study.path)]
    for stdin, status in ((io.StringIO("yes\n"), 2), (Terminal("no\n"), 1)):
        monkeypatch.setattr("sys.stdin", stdin)
        assert main([*command, "bob"]) == status and "bob" in study.people()
    monkeypatch.setattr("sys.stdin", Terminal("yes\n"))
    assert main([*command, "bob"]) == main([*command, "ann", "--yes"]) == 0
    shown = capsys.readouterr().out
    assert str(tmp_path / "photos/bob") in shown and "sheets that you exported" in shown
    assert study.people() == {}
