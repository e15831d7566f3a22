import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from fitting import Interrupt, fit, fit_arguments, rows_of, summary, write
from hypothesis import given, settings
from hypothesis import strategies as st
from personal_parts import DIM, FOODS, prepared, random_foods, stream
from PIL import Image

from pf_lightning import Community, Personalizer, Study
from pf_lightning.classifiers import Query
from pf_lightning.cli import main
from pf_lightning.core.memory import Memory
from pf_lightning.core.tally import Contribution, Tally, point_of
from pf_lightning.data.diary import read_diary
from pf_lightning.data.options import DataOptions
from pf_lightning.data.sources import Sources
from pf_lightning.learning.learner import Learner
from pf_lightning.learning.outcomes import judge
from pf_lightning.simulation.plates import write_plates_diary

PERSONAL = ("--config", "personal_resnet50")
ANSWER = ["prediction", "probability", "unknown", "predicted_foods"]


@pytest.fixture(scope="module")
def together(tiny_weights, plates, tmp_path_factory):
    out = tmp_path_factory.mktemp("together") / "run"
    return fit(tiny_weights, plates, out, *PERSONAL, "--data.community", plates), out


def test_a_result_says_what_it_could_read(together, capsys, tmp_path):
    rows, out = together
    result = summary(out)
    assert result["methods"]["personal_resnet50"]["candidates"] == "known"
    assert set(result["community"]["people"].values()) == {2} and set(result["community"]["records"].values()) == {40}
    assert (rows[rows["step"] == "1"]["prediction"] != "").all()
    assert main(["report", str(out), "--out", str(tmp_path)]) == 0
    assert "could read 40 records of 2 other people" in " ".join(capsys.readouterr().out.split())


@settings(max_examples=4)
@given(st.integers(1, 19), st.randoms(use_true_random=False), st.booleans())
def test_no_later_label_reaches_an_earlier_prediction(
    together, tiny_weights, plates, tmp_path_factory, step, chance, copy
):
    folder, rows = tmp_path_factory.mktemp("changed"), rows_of(plates)
    later = (rows["person"] == "synthetic2") & (rows["step"] >= step)
    rows.loc[later, "label"] = chance.choices([*rows["label"], *["secret"] * 20], k=int(later.sum()))
    diary = write(rows, folder / "diary.csv")
    # In a copy under another name they are someone else, but for the order of their photos.
    others = write(rows.replace({"person": {"synthetic2": "synthetic2b"}}), folder / "copy.csv") if copy else diary
    options = ["--data.community", others, "--data.people", "synthetic2", "--data.max_records", max(step, 3)]
    changed, before = fit(tiny_weights, diary, folder / "run", *PERSONAL, *options), together[0]
    assert (
        changed[ANSWER][:step].to_numpy().tolist()
        == before[before["person"] == "synthetic2"][ANSWER][:step].to_numpy().tolist()
    )


def test_a_persons_pictures_are_hidden_under_any_name_and_size(tiny_weights, plates, tmp_path):
    rows = rows_of(plates)
    mine, theirs = rows[rows["person"] == "synthetic1"], rows[rows["person"] != "synthetic1"]
    copies = mine.iloc[[7, 2, 15]].assign(person="synthetic2", step=[21, 22, 23])
    for number, path in enumerate(copies["image"]):
        picture = Image.open(path)
        picture.resize([side * 3 // 4 for side in picture.size]).save(tmp_path / f"{number}.jpg", quality=90)
    copies = copies.assign(image=[f"{number}.jpg" for number in range(3)]).drop(columns="eaten_at", errors="ignore")
    theirs, diary = theirs.drop(columns="eaten_at", errors="ignore"), write(mine, tmp_path / "mine.csv")
    clean, leaky = (
        fit(tiny_weights, diary, tmp_path / name, *PERSONAL, "--data.community", write(table, tmp_path / f"{name}.csv"))
        for name, table in (("clean", theirs), ("leaky", pd.concat([theirs, copies])))
    )
    assert leaky.equals(clean)


def test_people_of_different_files_are_different_people(tiny_weights, plates, tmp_path):
    other = write_plates_diary(tmp_path / "other", people=2, records=5, seed=5)
    options = ["--data.people", "synthetic1", "--data.community", f"[{plates}, {other}, {plates}]"]
    fit(tiny_weights, plates, tmp_path / "run", *PERSONAL, *options)
    assert summary(tmp_path / "run")["community"] == {"people": {"synthetic1": 4}, "records": {"synthetic1": 50}}


def test_workers_and_a_resume_give_the_same_file(together, tiny_weights, plates, tmp_path, monkeypatch, capsys):
    options = [*PERSONAL, "--data.community", plates, "--threads", summary(together[1])["threads"]]
    assert fit(tiny_weights, plates, tmp_path / "workers", *options, "--processes", 2).equals(together[0])
    options += ["--trainer.callbacks+=fitting.Interrupt", "--checkpoint_seconds", 0, "--resume"]
    monkeypatch.setattr(Interrupt, "started", [])
    monkeypatch.setattr(Interrupt, "at", ("synthetic2", 9))
    assert main(fit_arguments(tiny_weights, plates, tmp_path / "run", *options)) == 130
    monkeypatch.setattr(Interrupt, "at", None)
    fewer = write(rows_of(plates)[:-1], tmp_path / "fewer.csv")
    assert main(fit_arguments(tiny_weights, plates, tmp_path / "run", *options, "--data.community", fewer)) == 2
    assert "the community was" in capsys.readouterr().err
    assert fit(tiny_weights, plates, tmp_path / "run", *options).equals(together[0])


def test_an_application_gets_the_benchmarks_answers(together, tiny_weights, plates):
    community = Community("personal_resnet50", weights=tiny_weights)
    community.add_diary(plates)
    me = Personalizer("personal_resnet50", weights=tiny_weights, community=community, contributor="synthetic3")
    scored = together[0][together[0]["person"] == "synthetic3"]
    pattern = read_diary(DataOptions(str(plates))).patterns["synthetic3"]
    for row, record in zip(scored[:8].itertuples(), pattern, strict=False):
        photo, time = record.photo.path, record.eaten_at
        assert me.predict(photo, 1, time)[0].probability == pytest.approx(float(row.probability), abs=2e-3)
        me.learn(photo, row.label, time)


def test_a_community_that_nothing_reads_is_refused(tiny_weights, plates, tmp_path, capsys):
    assert main(fit_arguments(tiny_weights, plates, tmp_path, "--config", "nearest", "--data.community", plates)) == 2
    assert "no classifier here reads a community" in capsys.readouterr().err


def test_a_base_set_answers_the_first_photo(tiny_weights, plates, plates_base, tmp_path):
    shutil.copytree(next(plates_base.iterdir()), tmp_path / "base/house special")
    rows = fit(
        tiny_weights, plates, tmp_path / "run", *PERSONAL, "--data.base", tmp_path / "base", "--data.max_records", 2
    )
    assert set(rows[rows["step"] == "1"]["prediction"]) == {"house special"}
    assert summary(tmp_path / "run")["methods"]["personal_resnet50"]["candidates"] == "known"


def tally_of(spelt=lambda food: food, foods=FOODS, people=4, size=1):
    given = {}
    for seed in range(100, 100 + people):
        streams = [stream(random_foods(40, foods, seed + 50 * side), seed=(seed, side)) for side in range(size)]
        features = torch.nn.functional.normalize(sum(one.features for one in streams))
        plates = [
            tuple({spelt(food): None for food in plate}) for plate in zip(*(one.labels for one in streams), strict=True)
        ]
        given[str(seed)] = Contribution(np.array([point_of(row[None]) for row in features]), plates)
    return Tally.of(DIM, given)


def hits(pattern, community, reads_names=False):
    learner = Learner({"personal": prepared(reads_names=reads_names)}, community=community)
    return np.array([judge(learner, query, record, False)[0].f1 for query, record in pattern.shown_to(learner)])


@pytest.mark.parametrize("reads_names", [False, True])
def test_a_new_person_is_answered_in_the_communitys_words(reads_names):
    pattern = stream(FOODS, [f"F{number}" for number in range(len(FOODS))])
    assert hits(pattern, tally_of(lambda food: f"F{FOODS.index(food)}"), reads_names).all()


@pytest.mark.parametrize("reads_names", [False, True])
def test_the_persons_own_word_wins(reads_names):
    foods = random_foods(60)
    pattern = stream(foods, [food.replace("pho", "our soup") for food in foods])
    soups = hits(pattern, tally_of(), reads_names)[np.array(foods) == "pho"]
    assert len(soups) > 5 and soups[2:].all()


@pytest.mark.parametrize("kind", ["random", "shifted", "foreign"])
def test_a_useless_community_costs_next_to_nothing(kind):
    chance = np.random.default_rng(0)
    community = {
        "random": lambda: tally_of(lambda food: str(chance.choice(FOODS))),
        "shifted": lambda: tally_of(lambda food: FOODS[FOODS.index(food) - 1]),
        "foreign": lambda: tally_of(foods=["sushi", "falafel", "dosa", "kimchi"]),
    }[kind]()
    pattern = stream(random_foods(100), noise=1.0)
    assert hits(pattern, community).sum() >= hits(pattern, None).sum() - 2


def test_a_first_meal_gets_several_foods_and_someone_who_logs_one_gets_one():
    community, classifier = tally_of(size=2), prepared(reads_names=False)
    plate = torch.nn.functional.normalize(stream(["pho", "dal"]).features.sum(0), dim=0)
    query = Query.of(plate, community=community)
    assert set(classifier.predict(query, Memory()).meal) == {"pho", "dal"}
    scores = classifier.predict(query, Memory.of(stream(["laksa"]).features, ["laksa"]))
    assert len(scores.meal) == 1 and float(scores.values.sum()) + scores.unknown == pytest.approx(1, abs=1e-5)


def community_read(diary, community, **options):
    return Sources(DataOptions(str(diary), community=list(map(str, community)), **options)).prior.community


@pytest.mark.parametrize("one_file", [False, True])
def test_someone_who_is_there_twice_is_one_contributor(plates, tmp_path, one_file):
    rows = rows_of(plates)
    theirs = rows[rows["person"] == "synthetic2"].assign(label="Mum's Sunday thing")
    exports = [theirs[:15], theirs[2:].assign(person="again")]
    tables = [pd.concat(exports)] if one_file else exports
    files = [write(table, tmp_path / f"{number}.csv") for number, table in enumerate(tables)]
    community = community_read(plates, files, people=["synthetic1", "synthetic2"])
    assert community.size_for("synthetic1") == (1, 20) and community.size_for("synthetic2") == (0, 0)


@pytest.mark.parametrize("sample", [slice(None, None, 3), slice(1)])
def test_a_sample_of_a_persons_diary_does_not_see_the_rest(plates, tmp_path, sample):
    rows = rows_of(plates)
    diary = write(rows[rows["person"] == "synthetic1"][sample], tmp_path / "sample.csv")
    assert community_read(diary, [plates]).size_for("synthetic1") == (2, 40)


def test_people_who_share_photos_in_another_order_are_different_people(plates, tmp_path):
    rows = rows_of(plates).drop(columns=["step", "eaten_at"], errors="ignore")
    theirs = rows[rows["person"] == "synthetic2"]
    others = write(pd.concat([theirs, theirs.sample(frac=1, random_state=0).assign(person="b")]), tmp_path / "o.csv")
    assert community_read(plates, [others], people="synthetic1").size_for("synthetic1") == (2, 40)


def test_a_community_elsewhere_keeps_its_own_photos_under_a_root(plates, tmp_path):
    other = write_plates_diary(tmp_path / "other", people=1, records=5, seed=5)
    rootless = shutil.copy(plates, tmp_path / "rootless.csv")
    records = community_read(rootless, [other, shutil.copy(plates, tmp_path)], root=str(plates.parent)).records
    assert all(record.photo.path.is_relative_to(other.parent) for record in records.pop("1:synthetic1"))
    assert [own[0].photo.path.is_relative_to(plates.parent) for own in records.values()] == [True] * 3


def test_so_does_a_tuning_diary(plates, tmp_path):
    other = write_plates_diary(tmp_path / "other", people=1, records=5, seed=5)
    tuning = Sources(DataOptions(str(plates), root=str(plates.parent), tuning=str(other))).tuning
    assert all(record.photo.path.is_relative_to(other.parent) for record in tuning.records())


def test_a_run_with_a_community_serves_as_a_config(together, tiny_weights, plates, tmp_path, capsys):
    state, method = str(tmp_path / "me.pf"), ["--config", str(together[1])]
    assert main(["learn", state, str(plates), *method, "--data.people=synthetic1"]) == 0
    community = Community(together[1])
    community.add_diary(plates)
    community.save(tmp_path / "all.pfc")
    predict = ["predict", state, str(next(read_diary(DataOptions(str(plates))).records()).photo.path), *method]
    assert main([*predict, f"--community={tmp_path / 'all.pfc'}", "--contributor=synthetic1"]) == 0
    assert main(predict) == 2 and "Give a Community" in capsys.readouterr().err
    assert main([*predict, "--contributor=synthetic1"]) == 2 and "id in a community" in capsys.readouterr().err
    Study(tmp_path / "study.db", together[1]).close()


def test_probabilities_add_up_where_the_others_use_two_names_of_a_listed_food():
    names = ["eggplant parmesan", "aubergine parmigiana"]
    community = tally_of(foods=[*names, *FOODS])
    own = stream(FOODS, [f"F{number}" for number in range(len(FOODS))])
    query = Query.of(stream(names[:1]).features[0], community=community)
    scores = prepared().predict(query, Memory.of(own.features, own.labels))
    assert set(names) <= set(scores.labels)
    assert float(scores.values.sum()) + scores.unknown == pytest.approx(1, abs=1e-5)
