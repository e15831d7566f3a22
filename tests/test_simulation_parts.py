import math
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pf_lightning.learning.parser import Parser
from pf_lightning.simulation.chain import Shortage, grow, plain_chain
from pf_lightning.simulation.fidelity import kl_divergence, measure_fidelity, warping_distance
from pf_lightning.simulation.plan import SCORED, TUNING, make_plan
from pf_lightning.simulation.settings import Settings
from pf_lightning.simulation.styles import cluster_styles, measure_likeness, pick_photos

LETTERS = st.lists(st.sampled_from("abc"), min_size=1, max_size=7)


def listing(classes, photos):
    return {f"food{c}": [f"{c}/{n}.jpg" for n in range(photos)] for c in range(classes)}


@pytest.mark.parametrize(("preset", "people", "foods"), [("food101_personal", 20, 44), ("vfn_personal", 26, 29)])
def test_presets_have_the_papers_sizes_and_beat_random_order(preset, people, foods):
    parser = Parser.of("simulate", None)
    parser.add_class_arguments(Settings)
    options = parser.parse(["--config", preset]).as_dict()
    settings = Settings(**{name: value for name, value in options.items() if name != "config"})
    plan = make_plan(listing(101, 1000), None, settings)
    growth = plan.diaries[SCORED].growth
    assert [len(pattern) for pattern in growth.patterns.values()] == [300] * people
    assert np.mean([len(set(pattern)) for pattern in growth.patterns.values()]) == foods
    assert (len(plan.base), list(plan.diaries), plan.left_out) == (101, [SCORED, TUNING], {})
    fidelity = measure_fidelity(growth, settings)
    for measure in ("kl", "dtw"):
        assert fidelity["modified chain"][measure] < fidelity["random order"][measure] - 0.03


@pytest.mark.parametrize(("photos", "left_out"), [(200, []), (45, [TUNING]), (3, [TUNING, "base/"])])
def test_what_the_photos_cannot_fill_is_left_out(photos, left_out):
    plan = make_plan(listing(40, photos), None, Settings(people=3, records=100, mean_foods=12, short_records=10))
    assert sorted(plan.left_out) == sorted(left_out)
    assert (TUNING in plan.diaries, bool(plan.base)) == (TUNING not in left_out, "base/" not in left_out)


@given(st.lists(st.integers(2, 12), min_size=3, max_size=8), st.integers(0, 99))
def test_a_pattern_can_use_every_photo_but_no_more(photos, seed):
    supply = {f"food{number}": count for number, count in enumerate(photos)}
    short = {"ann": ["food0", "food1", "food0"]}
    settings = Settings(seed, records=sum(photos), mean_foods=2, short_records=2)
    pattern = grow(short, supply, settings).patterns["ann"]
    assert pattern[:3] == short["ann"]
    assert Counter(pattern) == supply


def test_a_short_class_is_named():
    with pytest.raises(Shortage, match=r"rice \(2 photos\) is short: ann's short pattern has it 3 times"):
        grow({"ann": ["rice"] * 3}, {"rice": 2, "tea": 50}, Settings(records=9, mean_foods=2, short_records=2))


def test_damping_makes_loops_rarer():
    def repeats(damping):
        settings = Settings(mean_foods=3, loop_damping=damping)
        pattern = grow({"ann": list("aabbcc")}, dict.fromkeys("abc", 300), settings).patterns["ann"]
        return sum(one == other for one, other in pairwise(pattern))

    assert repeats(0.1) < repeats(1) / 2


def test_the_plain_chain_makes_only_known_transitions():
    grown = plain_chain(list("abac"), 200, np.random.default_rng(0))
    assert set(pairwise(grown)) == set(pairwise("abaca"))


def test_kl_divergence_by_hand():
    assert kl_divergence("aab", "abaaba") == pytest.approx(0)
    assert kl_divergence("ab", "aaab") == pytest.approx(math.log(2 / 3) / 2 + math.log(2) / 2)
    assert kl_divergence("b", "aa") == pytest.approx(math.log(5))


@given(LETTERS, LETTERS)
def test_warping_equals_its_recursive_definition(short, grown):
    def distance(one, other):
        if not one or not other:
            return math.inf if one or other else 0
        rests = (distance(one[1:], other), distance(one, other[1:]), distance(one[1:], other[1:]))
        return (one[0] != other[0]) + min(rests)

    short = short[:5]
    width = min(len(short), len(grown))
    costs = [distance(short, grown[start : start + width]) for start in range(len(grown) - width + 1)]
    assert warping_distance(short, grown) == pytest.approx(np.mean(costs) / len(short))


def test_preference_and_nothing_else_makes_a_persons_photos_alike():
    styles = np.arange(200) % 5
    vectors = np.eye(5)[styles] + np.random.default_rng(0).normal(0, 0.05, (200, 5))
    features = {"rice": vectors / np.linalg.norm(vectors, axis=1, keepdims=True)}
    assert len(set(zip(cluster_styles(features["rice"], 5), styles, strict=True))) == 5
    patterns = {f"p{number}": ["rice"] * 30 for number in range(20)}
    picky, indifferent = (
        measure_likeness(pick_photos(patterns, features, Settings(style_spread=spread)), features)
        for spread in (1.0, 1000.0)
    )
    assert picky["difference"] > 0.15 > picky["margin"]
    assert abs(indifferent["difference"]) < 0.02


def test_a_used_up_style_gives_way_to_the_next():
    features = {"rice": np.random.default_rng(0).normal(size=(12, 4))}
    picks = pick_photos({"ann": ["rice"] * 12}, features, Settings(style_spread=0.01))
    assert sorted(picks["rice"]["ann"]) == list(range(12))
