import io
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pandas as pd
import pytest
import torch
from personalizer_parts import Colours, made_up, own, write_config
from PIL import Image
from reading import read_diary

from pf_lightning import InputError, Personalizer
from pf_lightning.cli import main
from pf_lightning.data.vocabulary import shipped_food_list
from pf_lightning.encoders.weights import read_weights
from pf_lightning.experiments.results import load_run
from pf_lightning.personalizer import Embedding, sharing
from pf_lightning.personalizer.recipe import Recipe

METHODS = {
    "1nn": own("NearestNeighbour"),
    "svmil": own("SVMIL"),
    "window": own("SlidingWindow", alpha=0.5, k=2, start=3, base=own("SVMIL")),
    "personal": own("Personal"),
}
COLOURS = Colours()


@pytest.fixture(scope="module")
def config(tmp_path_factory, tiny_weights):
    return write_config(tmp_path_factory.mktemp("config"), METHODS, tiny_weights)


@pytest.fixture(scope="module")
def pattern(plates):
    return read_diary(plates, people=["synthetic1"]).patterns["synthetic1"]


@pytest.fixture
def me(config):
    return Personalizer.from_config(config, classifier="1nn")


def test_a_batch_gives_what_its_photos_give_one_by_one(config, pattern, tmp_path, monkeypatch):
    monkeypatch.setenv("PF_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr("pf_lightning.personalizer.embedding._READ_TOGETHER", 5)
    me, paths = Personalizer(config, classifier="personal", encoder=COLOURS), [r.photo.path for r in pattern]
    for day, record in enumerate(pattern[:8], 1):
        me.learn(record.photo.path, record.label, datetime(2024, 1, day, 8 + 4 * (day % 3)))
    kinds = (str, lambda path: path.read_bytes(), Image.open, me.embed)
    photos = [kinds[place % 4](path) for place, path in enumerate(paths[8:])]
    times = [None, "2024-01-09 08:00", datetime(2024, 1, 9, 16)] * 4
    cached = set(tmp_path.rglob("*"))
    assert me.predict_all(iter(photos), 2, times) == [me.predict(p, 2, t) for p, t in zip(photos, times, strict=True)]
    assert me.embed_all(photos) == list(map(me.embed, photos)) and me.predict_all([]) == []
    assert set(tmp_path.rglob("*")) == cached
    for wrong, cause in (
        ([photos[0]], "photos is a list"),
        ([[photos[0], b"no photo"]], "photo 2"),
        ([photos, 2, times[1]], "eaten_at is a list"),
        ([photos, 2, times[1:]], "12 photos, and 11 times"),
    ):
        with pytest.raises(InputError, match=cause):
            me.predict_all(*wrong)


def test_it_predicts_as_fit_does_on_a_stream(config, pattern, tmp_path):
    times = [f"2024-03-{1 + step // 3:02} {8 + 5 * (step % 3):02}:15" for step in range(len(pattern))]
    rows = {"image": [r.photo.path for r in pattern], "label": [r.label for r in pattern], "eaten_at": times}
    pd.DataFrame(rows).to_csv(tmp_path / "diary.csv", index=False)
    run = tmp_path / "run"
    assert main(["fit", f"--config={config}", f"--data.path={tmp_path / 'diary.csv'}", f"--out={run}"]) == 0
    predictions = load_run(run).predictions
    for method in METHODS:
        me, best = Personalizer.from_config(run, classifier=method), []
        for record, time in zip(pattern, times, strict=True):
            best += me.predict(record.photo.path, top_k=1, eaten_at=time)
            me.learn(record.photo.path, record.label, eaten_at=time)
        expected = predictions[predictions.method == method][1:]
        assert [suggestion.label for suggestion in best] == list(expected.prediction)
        if method == "personal":
            assert [suggestion.probability for suggestion in best] == pytest.approx(list(expected.probability), 0.02)


def test_the_first_photo_gets_an_answer_from_the_shipped_vocabulary(pattern):
    me = Personalizer(encoder=COLOURS)
    everything = me.predict(pattern[0].photo.path, top_k=None)
    assert me.method == "personal_open"
    assert {suggestion.label for suggestion in everything} == set(
        map(shipped_food_list().main_name, shipped_food_list())
    )
    probabilities = [suggestion.probability for suggestion in everything]
    assert probabilities == sorted(probabilities, reverse=True)
    assert sum(probabilities) + everything.unknown == pytest.approx(1, abs=1e-4)
    assert list(me.predict(pattern[0].photo.path, top_k=3)) == list(everything[:3])


def test_an_uncalibrated_classifier_gives_no_probability(me, pattern):
    photo = pattern[0].photo.path
    assert len(me.predict(photo)) == 0
    me.learn(photo, "dal")
    suggestions = me.predict(photo)
    assert (suggestions[0].label, suggestions[0].probability, suggestions.unknown) == ("dal", None, None)
    assert suggestions[0].score == pytest.approx(1)


def test_predict_changes_and_writes_nothing(config, pattern, feature_cache):
    me = Personalizer(config, classifier="svmil")
    cached = set(feature_cache.rglob("*"))
    me.learn(pattern[0].photo.path, "dal")
    before, first = me.to_bytes(), me.predict(pattern[1].photo.path)
    assert me.predict(pattern[1].photo.path) == first
    assert me.to_bytes() == before
    assert set(feature_cache.rglob("*")) == cached


def test_a_path_bytes_an_image_and_a_kept_embedding_are_one_photo(me, pattern):
    path = pattern[0].photo.path
    me.learn(pattern[1].photo.path, "dal")
    kept = me.embed(path)
    copies = [pickle.loads(pickle.dumps(kept)), Embedding.from_bytes(kept.to_bytes())]
    assert copies == [kept, kept]
    for photo in (str(path), path.read_bytes(), Image.open(io.BytesIO(path.read_bytes())), *copies):
        assert me.predict(photo) == me.predict(path)
        assert me.embed(photo).values == kept.values


def test_an_embedding_of_another_encoder_is_refused_by_name(me, pattern):
    foreign = Personalizer(encoder=COLOURS).embed(pattern[0].photo.path)
    assert len(foreign.to_bytes()) < 4000
    with pytest.raises(InputError, match=r"made with the encoder colours, and this is test_resnet"):
        me.learn(foreign, "dal")
    with pytest.raises(InputError, match="colours"):
        me.predict(foreign)


@pytest.mark.parametrize("method", METHODS)
def test_corrections_leave_the_state_of_never_having_erred(config, method):
    careful, careless = (Personalizer(config, classifier=method) for _ in range(2))
    probe = made_up(careful, 99)
    for seed, label in enumerate(["dal", "rice", "dal", "soup", "rice", "dal"]):
        careful.learn(made_up(careful, seed), label, eaten_at=f"2024-01-0{seed + 1} 12:00")
        time = "2030-01-01 03:00" if seed == 2 else f"2024-01-0{seed + 1} 12:00"
        careless.learn(made_up(careful, seed), "Mistake" if seed == 0 else label, eaten_at=time)
        careless.predict(probe)
    assert careless.predict(probe) != careful.predict(probe)
    careless.relabel(1, "dal")
    careless.retime(3, "2024-01-03 12:00")
    assert careless.predict(probe) == careful.predict(probe)
    assert b"mistake" not in careless.to_bytes().lower()
    stray = careless.learn(probe, "stray", eaten_at="2024-01-02 18:00")
    careless.predict(probe)
    careless.forget(stray)
    assert careless.predict(probe) == careful.predict(probe)
    assert careless.records() == careful.records()
    assert b"stray" not in careless.to_bytes()


@pytest.mark.parametrize("method", ["svmil", "personal"])
def test_records_take_their_place_by_time(config, method):
    meals = [(0, "dal", "2024-01-01 12:00+05:30"), (1, "rice", "2024-01-01 08:00Z"), (2, "dal", "2024-01-02 09:00Z")]
    ordered, late = (Personalizer(config, classifier=method) for _ in range(2))
    probe = made_up(late, 9)
    for me, order in ((ordered, meals), (late, [meals[2], meals[0], meals[1]])):
        for seed, label, time in [*order, (3, "tea", None)]:
            me.learn(made_up(me, seed), label, eaten_at=time)
            me.predict(probe)
    assert [record.id for record in late.records()] == [2, 3, 1, 4]
    assert late.predict(probe, eaten_at="2024-01-03 12:00Z") == ordered.predict(probe, eaten_at="2024-01-03 12:00Z")


def test_times_keep_their_instant_and_local_hour(me):
    summer = datetime(2024, 7, 1, 13, tzinfo=ZoneInfo("Europe/Berlin"))
    for given in (summer, "1 July 2024 1pm +02:00", pd.Timestamp(summer)):
        time = me.learn(made_up(me, 0), "dal", eaten_at=given).eaten_at
        assert (time, time.hour) == (datetime(2024, 7, 1, 11, tzinfo=UTC), 13)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"photo": "missing.jpg"}, "missing.jpg: no such photo"),
        ({"photo": __file__}, "test_personalizer.py: not a photo"),
        ({"photo": b""}, "not a photo"),
        ({"photo": None}, "not NoneType"),
        ({"label": " _ "}, "label is empty"),
        ({"label": float("nan")}, "text, not float"),
        ({"label": "\ud800"}, "not valid Unicode"),
        ({"eaten_at": "01/02/2024 12:00"}, "could be 2024-02-01 or 2024-01-02"),
        ({"eaten_at": 12}, "not int"),
        ({"eaten_at": pd.NaT}, "not a time"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(me, pattern, change, message):
    before = me.to_bytes()
    with pytest.raises(InputError, match=message):
        me.learn(**{"photo": pattern[0].photo.path, "label": "dal"} | change)
    assert me.to_bytes() == before


def test_mistaken_records_and_top_k_are_refused(me, config, pattern):
    mine = me.learn(pattern[0].photo.path, "dal")
    theirs = Personalizer(config, classifier="1nn").learn(pattern[1].photo.path, "dal")
    for record, message in ((theirs, "someone else's"), (7, "no record 7"), (True, "not True")):
        with pytest.raises(InputError, match=message):
            me.forget(record)
    with pytest.raises(InputError, match="top_k"):
        me.predict(pattern[0].photo.path, top_k=0)
    assert me.records() == [mine]


def test_configs_that_would_mislead_are_refused(config, tiny_weights, tmp_path):
    with pytest.raises(InputError, match="one of: 1nn, svmil, window, personal"):
        Personalizer.from_config(config)
    with pytest.raises(InputError, match="runs frozen ones"):
        Personalizer.from_config("paper_simsiam")
    with pytest.raises(InputError, match=r"no setting model\.classifier\. Is it model\.classifiers"):
        Personalizer.from_config(write_config(tmp_path, None, tiny_weights, classifier=METHODS))
    with pytest.raises(InputError, match="`fit` tunes svmil"):
        Personalizer(write_config(tmp_path, METHODS, tiny_weights, {"tuning": "others.csv"}), classifier="svmil")
    with pytest.raises(InputError, match=r"^the window's k must be at least 1"):
        Personalizer(write_config(tmp_path, {"window": own("SlidingWindow", k=0)}, tiny_weights))
    with pytest.raises(TypeError, match="no option 'vocab'"):
        Personalizer(config, classifier="1nn", vocab=["dal"])


def test_an_encoder_adapted_by_fit_runs_frozen(plates, pattern, tiny_weights, tmp_path):
    ssl = {"class_path": "pf_lightning.ssl.BarlowTwins", "init_args": {"lr": 0.3, "width": 16}}
    data = {"path": str(plates), "people": "synthetic1", "max_records": 4}
    config = write_config(tmp_path, {"1nn": METHODS["1nn"]}, tiny_weights, data, ssl=ssl, batch_size=4)
    assert main(["fit", f"--config={config}", "--save_encoders=true", f"--out={tmp_path / 'run'}"]) == 0
    adapted = tmp_path / "run/people/0001.encoder.safetensors"
    me = Personalizer.from_config(tmp_path / "run/config.yaml", weights=adapted)
    torch.testing.assert_close(dict(me.embedder.encoder.state_dict()), read_weights(adapted)[0])
    me.learn(pattern[0].photo.path, "dal")
    assert Personalizer.load(me.to_bytes(), weights=adapted).predict(pattern[0].photo.path)[0].label == "dal"
    with pytest.raises(InputError, match=r"made with the encoder .*0001\.encoder.* this is .*tiny\.safetensors"):
        Personalizer.load(me.to_bytes(), weights=tiny_weights)


def test_a_base_set_names_foods_before_any_is_logged(plates_base, pattern, tiny_weights, tmp_path):
    config = write_config(tmp_path, {"spc": own("SPC")}, tiny_weights, {"base": str(plates_base)})
    me = Personalizer(config, aliases={"Peas": "matar"})
    suggestions = me.predict(pattern[0].photo.path, top_k=None)
    assert {s.label for s in suggestions} == {folder.name for folder in plates_base.iterdir()} - {"peas"} | {"matar"}
    with pytest.raises(InputError, match="needs a base set"):
        Personalizer.load(me.to_bytes(), weights=tiny_weights)
    again = Personalizer.load(me.to_bytes(), weights=tiny_weights, base=plates_base)
    assert again.predict(pattern[0].photo.path, top_k=None) == suggestions


def test_racing_threads_load_once_and_changed_weights_load_anew(tiny_weights, tmp_path, monkeypatch):
    weights = tmp_path / "own.safetensors"
    weights.write_bytes(tiny_weights.read_bytes())
    config = write_config(tmp_path, {"svmil": METHODS["svmil"]}, weights)
    built, build = [], Recipe.build
    monkeypatch.setattr(Recipe, "build", lambda recipe, part: built.append(part) or build(recipe, part))
    with ThreadPoolExecutor(8) as pool:
        people = list(pool.map(Personalizer, [config] * 8))
    people.append(Personalizer.load(people[0].to_bytes(), weights=weights))
    assert built == ["encoder", "classifiers"]
    for number, person in enumerate(people):
        person.learn(made_up(person, 0), f"food {number}")
    answers = [person.predict(made_up(person, 0)) for person in people]
    assert [[s.label for s in answer] for answer in answers] == [[f"food {number}"] for number in range(9)]
    assert len({answer[0].score for answer in answers}) == 1

    status, content = weights.stat(), bytearray(weights.read_bytes())
    content[-4] ^= 1
    weights.write_bytes(content)
    os.utime(weights, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert Personalizer(config).embedder.space != people[0].embedder.space


def test_sharing_is_bounded_and_a_failed_build_evicts_nothing(tiny_weights, tmp_path):
    def embedder(number):
        return Personalizer(["nearest", {"model.encoder.power": 0.51 + number / 100}], weights=tiny_weights).embedder

    oldest, *others = map(embedder, range(sharing.MAX_ENCODERS + 1))
    with pytest.raises(InputError, match="cannot be read as weights"):
        Personalizer("nearest", weights=tmp_path / "missing.safetensors")
    assert all(embedder(number) is kept for number, kept in enumerate(others, 1))
    assert embedder(0) is not oldest


def test_threads_may_share_one_person(config, tiny_weights, pattern):
    me = Personalizer(config, classifier="svmil")

    def work(record):
        me.predict(record.photo.path)
        stray = me.learn(record.photo.path, "stray", key=record.step)
        kept = me.learn(record.photo.path, record.label, key=-record.step)
        me.predict(record.photo.path)
        me.forget(stray)
        return kept

    with ThreadPoolExecutor(6) as pool:
        kept = list(pool.map(work, pattern))
    assert me.records() == sorted(kept, key=lambda record: record.id)
    probe = made_up(me, 0)
    assert me.predict(probe) == Personalizer.load(me.to_bytes(), weights=tiny_weights).predict(probe)


def test_a_callers_inference_mode_does_not_break_later_learning(config):
    with torch.inference_mode():
        me = Personalizer(config, classifier="svmil")
        me.learn(made_up(me, 0), "dal")
        me.predict(made_up(me, 0))
    me.learn(made_up(me, 1), "rice")
    assert len(me.predict(made_up(me, 1))) == 2


def test_another_process_learns_a_kept_embedding_without_lightning(me, pattern, tiny_weights, tmp_path):
    me.save(tmp_path / "me.pf")
    (tmp_path / "kept").write_bytes(pickle.dumps(me.embed(pattern[0].photo.path)))
    script = """
import pickle, sys
import pf_lightning.cli.learn, pf_lightning.cli.predict
with pf_lightning.Personalizer.editing("me.pf", weights=sys.argv[1]) as me:
    me.learn(pickle.load(open("kept", "rb")), "dal")
assert "pytorch_lightning" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, tiny_weights], cwd=tmp_path, check=True)
    me.learn(pattern[0].photo.path, "dal")
    assert (tmp_path / "me.pf").read_bytes() == me.to_bytes()


@pytest.mark.pretrained
def test_the_default_names_a_first_real_photo_and_reopens_alone(food_photos):
    photo = min((food_photos / "images/pizza").iterdir())
    me = Personalizer()
    assert any("pizza" in suggestion.label.lower() for suggestion in me.predict(photo, top_k=3))
    me.learn(photo, "pizza")
    again = Personalizer.load(me.to_bytes())
    assert again.embedder is me.embedder
    assert again.predict(photo) == me.predict(photo)
