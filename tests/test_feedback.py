"""Labels that come late, never, or wrong. test_protocol.py shows that they let no prediction look ahead."""

from dataclasses import replace

import pytest
from fitting import SSL, fit, fit_arguments, read, rows_of, summary, write
from reading import read_diary

from pf_lightning.cli import main
from pf_lightning.conformance import probes
from pf_lightning.core.labels import food_key
from pf_lightning.data.feedback import Feedback
from pf_lightning.data.options import DataOptions
from pf_lightning.data.sources import Sources
from pf_lightning.encoders import Embedder
from pf_lightning.learning import method

ONE = "--data.people=synthetic1"
PATTERN = probes.records(probes.meals(2000))


def given(seed=0, pattern=PATTERN, **settings):
    return list(Feedback(**settings).given(pattern, seed, food_key))


def test_the_chances_are_met_and_a_harsher_setting_only_adds():
    def affected(**settings):
        return {at for at, foods in enumerate(given(**settings)) if foods != PATTERN[at].foods}

    assert not affected() and len(affected(label_share=0)) == 2000
    assert len(affected(label_share=0.7)) == pytest.approx(600, abs=60)
    assert len(affected(label_noise=0.2)) == pytest.approx(400, abs=55)
    assert affected(label_share=0.9) < affected(label_share=0.7) != affected(label_share=0.7, seed=1)
    assert affected(label_noise=0.1) < affected(label_noise=0.2) != affected(label_noise=0.2, seed=1)


def test_a_wrong_label_swaps_one_food_for_an_earlier_one_that_is_not_on_the_plate():
    meals = [("dal",), ("Dal",), ("rice", "egg"), ("DAL", "rice")]
    first, second, third, fourth = given(
        pattern=[replace(record, foods=meal) for record, meal in zip(PATTERN, meals, strict=False)], label_noise=1
    )
    assert (first, second) == (("dal",), ("Dal",))
    assert third in (("Dal", "egg"), ("rice", "Dal")) and fourth in (("egg", "rice"), ("DAL", "egg"))


def test_nearest_neighbour_answers_from_the_labels_given_and_is_scored_against_the_truth(
    tiny_weights, tiny_encoder, plates, tmp_path, capsys
):
    options = ["--data.label_delay=3", "--data.label_share=0.7", "--data.label_noise=0.4", "--seed=5"]
    rows = fit(tiny_weights, plates, tmp_path / "run", ONE, *options)
    pattern = read_diary(plates).patterns["synthetic1"]
    features = Embedder(tiny_encoder).embed_photos([record.photo for record in pattern])
    labels, truth = given(5, pattern, label_share=0.7, label_noise=0.4), [record.label for record in pattern]
    assert () in labels and any(foods and foods[0] != true for foods, true in zip(labels, truth, strict=True))
    known = [[earlier for earlier in range(at - 3) if labels[earlier]] for at in range(20)]
    nearest = [max(own, key=lambda other: features[other] @ features[at], default=None) for at, own in enumerate(known)]
    assert list(rows.prediction) == ["" if at is None else labels[at][0] for at in nearest]
    assert list(rows.label) == truth and list(rows.f1.astype(float)) == list(rows.prediction == rows.label)
    assert list(rows.first_time == "1") == [food not in truth[:at] for at, food in enumerate(truth)]
    assert list(rows.ceiling.astype(float)) == [
        (food,) in [labels[at] for at in own] for food, own in zip(truth, known, strict=True)
    ]
    assert summary(tmp_path / "run")["feedback"] == {"label_delay": 3, "label_share": 0.7, "label_noise": 0.4}
    assert main(["report", str(tmp_path / "run"), f"--out={tmp_path / 'report'}"]) == 0
    sentence = "came 3 photos late, and were withheld with a chance of 30%, and were wrong with a chance of 40%"
    assert capsys.readouterr().out.count(sentence) == 2


def test_late_labels_give_the_same_updates_that_much_later(tiny_weights, plates, tmp_path):
    options = [ONE, "--data.max_records=10", *SSL]
    fit(tiny_weights, plates, tmp_path / "prompt", *options)
    rows = fit(tiny_weights, plates, tmp_path / "late", *options, "--data.label_delay=3")
    assert list(rows.prediction == "") == [True] * 4 + [False] * 6
    prompt, late = (read(tmp_path / name / "diagnostics.csv") for name in ("prompt", "late"))
    assert list(late.step.astype(int)) == list(range(5, 11)) and list(late.loss) == list(prompt.loss[:6])


def test_tuning_is_under_the_same_feedback(tiny_weights, plates, tmp_path, monkeypatch):
    streams = []
    monkeypatch.setattr(method, "tune", lambda classifier, context, given: streams.extend(given) or {})
    diary, tuning = write(rows_of(plates)[:4], tmp_path / "diary.csv"), write(rows_of(plates)[40:], tmp_path / "t.csv")
    fit(tiny_weights, diary, tmp_path / "run", "--data.tuning", tuning, "--data.label_delay=6", "--seed=2")
    (stream,) = streams
    assert stream.seed == 2 and [len(memory) for _, memory, _ in stream.steps()] == [0] * 7 + list(range(1, 14))


def test_a_community_withholds_and_errs_too(plates):
    def community(**settings):
        return Sources(DataOptions(str(plates), community=str(plates), **settings)).prior.community

    assert community(label_delay=5).size_for("synthetic1") == (2, 40)
    assert 10 < community(label_share=0.5).size_for("synthetic1")[1] < 30
    assert community(label_noise=0.5).records != community().records


@pytest.mark.parametrize("option", ["label_delay=-1", "label_share=1.5", "label_noise=-0.1", "label_noise=.nan"])
def test_a_setting_out_of_range_is_named(tiny_weights, plates, tmp_path, capsys, option):
    assert main(fit_arguments(tiny_weights, plates, tmp_path / "run", f"--data.{option}")) == 2
    assert f"--data.{option.partition('=')[0]}" in capsys.readouterr().err


def test_other_commands_pass_over_it_in_a_config_and_refuse_it_as_an_option(plates, tmp_path, capsys):
    (tmp_path / "late.yaml").write_text("{name: late, data: {label_delay: 2}}")
    assert main(["check", str(plates), f"--config={tmp_path / 'late.yaml'}"]) == 0
    assert main(["learn", str(tmp_path / "me.pf"), str(plates), "--data.label_noise=0.5"]) == 2
    assert "label_noise" in capsys.readouterr().err
