import copy
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from personal_parts import FOODS, accuracy, direction, photo, prepared, random_foods, stream

from pf_lightning.classifiers import NearestNeighbour, Personal, Query
from pf_lightning.classifiers.personal.photos import _discriminant, cosines_among
from pf_lightning.classifiers.personal.scoring import SHIPPED
from pf_lightning.classifiers.personal.support import MAX_FOODS, MAX_PHOTOS, Support
from pf_lightning.core.errors import InputError
from pf_lightning.core.memory import Memory

MONDAY = datetime(2024, 1, 1)


@pytest.fixture(scope="module")
def kinds():
    return {"photos": prepared(reads_names=False), "seen": prepared(), "known": prepared("known")}


def memory_of(pattern):
    return Memory.of(pattern.features, pattern.labels, pattern.times)


def ask(classifier, feature, memory, eaten_at=None):
    return classifier.predict(Query(feature, feature, eaten_at), memory)


def chance_of(scores, label):
    return float(scores.values[list(scores.labels).index(label)])


def assert_probabilities(scores):
    assert len(scores.labels) == len(scores.values) == len(set(scores.labels))
    assert (scores.values >= 0).all() and 0 <= scores.unknown <= 1
    assert float(scores.values.sum()) + scores.unknown == pytest.approx(1, abs=1e-5)


TIMES = st.sampled_from([None, MONDAY, MONDAY + timedelta(hours=5), MONDAY.replace(year=1990, tzinfo=UTC)])


@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from(["pho", "Pho", "7", "ご飯"]), TIMES), max_size=7))
def test_small_odd_histories_give_probabilities(kinds, records):
    memory = Memory()
    for look, label, time in [*records, (0, "pho", None)]:
        for classifier in kinds.values():
            assert_probabilities(ask(classifier, photo("pho", look), memory, time))
        memory.add(photo("pho", look), label, time)


@pytest.mark.parametrize("foods", [1, 400], ids=["one food", "all different"])
@pytest.mark.parametrize("noise", [0, 1e-5, 0.5])
def test_long_degenerate_histories_give_probabilities(kinds, foods, noise):
    memory = memory_of(stream(["pho"] * 400, [str(step % foods) for step in range(400)], [MONDAY] * 400, noise))
    for classifier in kinds.values():
        for food in ("pho", "dal"):
            assert_probabilities(ask(classifier, photo(food, "new", noise), memory, MONDAY))


def test_an_empty_memory_names_nothing_unless_there_is_a_vocabulary(kinds):
    scores = ask(kinds["seen"], photo("dal", 0), Memory())
    assert (scores.best, scores.unknown) == (None, pytest.approx(1))
    assert ask(kinds["known"], photo("dal", 0), Memory()).best == "dal"


def test_predicting_changes_nothing_in_any_thread(kinds):
    memory = memory_of(stream(random_foods(40)))
    before = memory.features.clone()
    queries = [photo(food, "new") for food in FOODS]
    alone = [ask(copy.deepcopy(kinds["known"]), query, memory).values for query in queries]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda query: ask(kinds["known"], query, memory).values, queries))
    torch.testing.assert_close(together, alone)
    assert torch.equal(memory.features, before)


def test_the_gram_discriminant_equals_lda_in_feature_space():
    support = Support.of(photo("pho", "new"), memory_of(stream(random_foods(30))))
    centred = support.points - support.points.mean(0)
    points = F.pad(F.normalize(centred), (0, 1), value=30**-0.5)
    means = torch.from_numpy(support.average(points[:-1].numpy()))
    residuals = points[:-1] - means[support.owners]
    precision = torch.linalg.inv(residuals.T @ residuals + torch.eye(points.shape[1]))
    found = _discriminant(cosines_among(centred), support)
    assert found["whitened.product"] == pytest.approx((means @ precision @ points[-1]).numpy(), abs=1e-4)
    assert found["whitened.length"] == pytest.approx((means @ precision @ means.T).diagonal().numpy(), abs=1e-4)


def test_it_beats_the_nearest_neighbour_on_noisy_photos(kinds):
    pattern = stream(random_foods(150), noise=2.0)
    assert accuracy(kinds["photos"], pattern) > accuracy(NearestNeighbour(), pattern) + 0.05


def test_a_long_history_is_bounded_and_still_beats_the_nearest_neighbour(kinds):
    pattern = stream(random_foods(3060, [f"dish {number}" for number in range(150)]), noise=1.5)
    support = Support.of(pattern.features[0], memory_of(pattern))
    assert len(support.points) <= MAX_PHOTOS + 1 and len(support.foods) == MAX_FOODS
    assert accuracy(kinds["photos"], pattern, first=3000) > accuracy(NearestNeighbour(), pattern, first=3000)


def test_order_decides_between_foods_that_look_alike(kinds):
    assert accuracy(kinds["photos"], stream(["pho"] * 90, FOODS[:6] * 15), first=60) > 0.7


def test_the_hour_decides_between_foods_that_look_alike(kinds):
    labels = random_foods(60, ["porridge", "soup"])
    times = [MONDAY + timedelta(days=day, hours=8 if label == "porridge" else 19) for day, label in enumerate(labels)]
    memory = memory_of(stream(["pho"] * 60, labels, times))
    morning, evening = (
        ask(kinds["photos"], photo("pho", "new"), memory, MONDAY + timedelta(days=60, hours=hour)) for hour in (8, 19)
    )
    assert chance_of(morning, "porridge") > chance_of(evening, "porridge")
    assert chance_of(evening, "soup") > chance_of(morning, "soup")


@pytest.mark.parametrize("kind", ["photos", "seen", "known"])
def test_a_food_in_no_list_is_unknown(kinds, kind):
    memory = memory_of(stream(random_foods(40)))
    assert (
        ask(kinds[kind], photo("unheard of", 0), memory).unknown > 5 * ask(kinds[kind], photo("dal", 0), memory).unknown
    )


@pytest.mark.parametrize("candidates", ["seen", "known"])
@pytest.mark.parametrize("labels", [list("01234567"), FOODS[1:] + FOODS[:1]], ids=["codes", "misleading"])
def test_useless_names_are_found_out(kinds, candidates, labels):
    foods = random_foods(80)
    assert accuracy(kinds[candidates], stream(foods, [labels[FOODS.index(food)] for food in foods]), first=40) > 0.9


def test_names_are_compared_with_the_pretrained_feature(kinds):
    assert kinds["known"].predict(Query(direction("moved"), photo("laksa", 0)), Memory()).best == "laksa"


def test_a_vocabulary_and_aliases_give_the_candidates():
    vocabulary = ["Apple pie", "Tarte tatin", "pho", "dal"]
    classifier = prepared("known", vocabulary=vocabulary, aliases={"pho": "17", "tarte tatin": "apple_pie"})
    assert ask(classifier, photo("pho", 0), Memory()).labels == ["Apple pie", "17", "dal"]
    assert ask(classifier, photo("pho", 0), Memory()).best == "17"
    memory = memory_of(stream(["apple_pie", "laksa"]))
    assert ask(classifier, photo("dal", 0), memory).labels == ["apple_pie", "laksa", "17", "dal"]
    assert_probabilities(ask(classifier, photo("dal", 0), memory_of(stream(["apple_pie", "17", "dal"]))))
    assert prepared("seen", vocabulary=vocabulary).foods_known_beforehand() == []


def test_known_candidates_need_an_encoder_that_reads_names():
    with pytest.raises(InputError, match="cannot read food names"):
        prepared("known", reads_names=False)
    with pytest.raises(InputError, match="seen or known"):
        Personal("all")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content.update(version=99), "version 99"),
        (lambda content: content.pop("format"), "no weights file"),
        (lambda content: content["scorers"].pop("unknown"), "wrong scorers"),
        (lambda content: content["scorers"]["logged"]["bias"].pop(), "wrong shape"),
        (lambda content: content["scorers"]["logged"]["bias"].__setitem__(0, float("nan")), "finite number"),
        (lambda content: (rows := content["scorers"]["logged"]["weight"]).update(smell=rows["photos.mean"]), "smell"),
    ],
)
def test_damaged_weights_are_refused(tmp_path, damage, message):
    content = json.loads((SHIPPED / "resnet50.json").read_text())
    damage(content)
    (tmp_path / "weights.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        prepared(reads_names=False, weights=tmp_path / "weights.json")


def test_missing_weights_and_those_of_another_kind_of_encoder_are_refused(tmp_path):
    with pytest.raises(InputError, match="cannot read"):
        Personal(weights=str(tmp_path / "absent.json"))
    with pytest.raises(InputError, match="run `calibrate` with this encoder"):
        prepared(reads_names=False, weights=SHIPPED / "siglip.json")


def test_an_alias_outside_the_vocabulary_is_read_by_its_name():
    foods = ["dal tadka", "pho", "dal tadka"]
    query, vocabulary = photo("dal tadka", 9), ["pho", "tacos"]
    named = ask(prepared("known", vocabulary=vocabulary), query, memory_of(stream(foods)))
    classifier = prepared("known", vocabulary=vocabulary, aliases={"dal tadka": "17"})
    coded = ask(classifier, query, memory_of(stream(foods, ["17", "pho", "17"])))
    assert coded.labels == ["17", "pho", "tacos"]
    assert coded.values.tolist() == pytest.approx(named.values.tolist(), rel=1e-4)
    assert ask(classifier, query, Memory()).labels == vocabulary
