import pytest
from fitting import fit
from personal_parts import FOODS, NameReader, accuracy, prepared, random_foods, stream

from pf_lightning.classifiers import Context
from pf_lightning.classifiers.personal.fitting import fit_scorers
from pf_lightning.classifiers.personal.scoring import REVISED_KINDS, Weights
from pf_lightning.cli import main
from pf_lightning.learning import calibration, revising
from pf_lightning.simulation.plates import write_plates_diary


@pytest.fixture(autouse=True)
def short_fit(monkeypatch):
    monkeypatch.setattr(
        calibration, "fit_scorers", lambda examples, schedule: fit_scorers(examples, schedule._replace(steps=60))
    )


@pytest.fixture(scope="module")
def diary(tmp_path_factory):
    return write_plates_diary(tmp_path_factory.mktemp("calibration"), people=2, records=60, seed=1)


@pytest.fixture
def calibrate(tiny_weights, diary, plates):
    options = [diary, plates, "--config", "personal_resnet50", "--model.encoder.weights", tiny_weights]
    return lambda out, *more: main(["calibrate", *map(str, [*options, "--out", out, *more])])


def test_fit_uses_the_weights_that_calibrate_writes(calibrate, tiny_weights, plates, tmp_path, capsys):
    weights = tmp_path / "weights.json"
    assert calibrate(weights) == 0
    assert "5 people and 180 records" in capsys.readouterr().out
    config = ["--config", "personal_resnet50", "--data.people", "synthetic1"]
    shipped = fit(tiny_weights, plates, tmp_path / "shipped", *config)
    own = fit(tiny_weights, plates, tmp_path / "own", *config, "--model.classifiers.personal_resnet50.weights", weights)
    assert list(own["probability"]) != list(shipped["probability"])


def test_an_earlier_file_is_replaced_only_on_request(calibrate, tmp_path, capsys):
    out = tmp_path / "weights.json"
    out.write_text("mine")
    assert calibrate(out) == 2
    assert out.read_text() == "mine" and "--overwrite" in capsys.readouterr().err
    assert calibrate(out, "--overwrite", "--data.people", "[synthetic?]") == 0
    assert "scorers" in out.read_text()


@pytest.mark.parametrize(
    ("people", "message"), [("synthetic3", "too little"), ("[synthetic1, nobody]", "matches 'nobody'")]
)
def test_unusable_people_are_refused(calibrate, tmp_path, capsys, people, message):
    assert calibrate(tmp_path / "weights.json", "--data.people", people) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "weights.json").exists()


def test_calibration_learns_which_evidence_counts_and_repeats_exactly(tmp_path):
    """The photos are all noise here, and the order says everything."""
    streams = [stream(["pho"] * 60, FOODS[:6] * 10, seed=seed) for seed in range(2)]
    for name in ("first.json", "second.json"):
        calibration.calibrate(streams, Context(NameReader(reads_names=False))).save(tmp_path / name)
    assert (tmp_path / "first.json").read_text() == (tmp_path / "second.json").read_text()
    classifier = prepared(reads_names=False, weights=tmp_path / "first.json")
    assert accuracy(classifier, stream(["dal"] * 40, list("abcde") * 8, seed=9), first=15) > 0.9


def test_weights_fitted_with_names_hold_no_food_and_name_new_ones(tmp_path):
    streams = [stream(random_foods(42, seed=seed), seed=seed) for seed in range(3)]
    calibration.calibrate(streams, Context(NameReader())).save(tmp_path / "weights.json")
    assert not any(f'"{food}"' in (tmp_path / "weights.json").read_text() for food in FOODS)
    new_foods = stream(["sushi", "falafel", "dosa", "kimchi", "sushi"])
    assert accuracy(prepared("known", weights=tmp_path / "weights.json"), new_foods) >= 0.8


def test_any_fit_config_lends_its_encoder_and_a_home_path_is_kept_safe(calibrate, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert calibrate("~/weights.json", "--config", "personal_adaptive") == 0
    assert calibrate("~/weights.json") == 2
    assert "--overwrite" in capsys.readouterr().err
    assert Weights.load(tmp_path / "weights.json").encoder == "test_resnet (tiny.safetensors)"
    for _ in range(2):
        prepared(reads_names=False, weights="~/weights.json")
    assert capsys.readouterr().err.count("may be off under stand-in") == 1


def test_a_configs_vocabulary_applies(calibrate, tmp_path, capsys):
    (tmp_path / "mine.yaml").write_text("data: {path: scored.csv, vocabulary: gone.txt}")
    assert calibrate(tmp_path / "weights.json", "--config", tmp_path / "mine.yaml") == 2
    assert "gone.txt: cannot be read" in capsys.readouterr().err


def test_meals_fit_their_own_scorers_and_leave_the_others(tiny_weights, tmp_path):
    diary = write_plates_diary(tmp_path, people=2, records=60, foods_a_plate=3)
    options = ["--config=personal_resnet50", f"--model.encoder.weights={tiny_weights}", f"--out={tmp_path / 'w.json'}"]
    assert main(["calibrate", str(diary), *options]) == 0
    own, shipped = Weights.load(tmp_path / "w.json").scorers, Weights.shipped().scorers
    assert {kind for kind in own if not own[kind].bias.equal(shipped[kind].bias)} == {"present", "new"}


def test_six_people_fit_the_trust_in_a_community_and_can_leave_the_rest(tiny_weights, tmp_path, monkeypatch):
    monkeypatch.setattr(revising, "_FEWEST_PEOPLE", 6)
    diary = write_plates_diary(tmp_path, people=6, records=30)
    options = ["--config=personal_resnet50", f"--model.encoder.weights={tiny_weights}", f"--out={tmp_path / 'w.json'}"]
    assert main(["calibrate", str(diary), *options, "--only_community"]) == 0
    own, shipped = Weights.load(tmp_path / "w.json").scorers, Weights.shipped().scorers
    assert {kind for kind in own if not own[kind].bias.equal(shipped[kind].bias)} == set(REVISED_KINDS)


def test_too_few_people_for_a_community_are_refused(calibrate, tmp_path, capsys):
    assert calibrate(tmp_path / "weights.json", "--only_community") == 2
    assert "at least 6 people" in capsys.readouterr().err
