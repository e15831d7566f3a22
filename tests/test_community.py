import itertools
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from personalizer_parts import Colours, made_up, own

from pf_lightning import Community, InputError, Personalizer
from pf_lightning.cli import main
from pf_lightning.core.tally import Contribution, Tally
from pf_lightning.data.diary import read_diary
from pf_lightning.data.options import DataOptions

ENCODER = Colours()
SEEN = {"model.classifiers": {"personal": own("Personal")}}
FIXTURE = Path(__file__).parent / "fixtures/community-v1.pfc"
LISTED, UNLISTED = ["pho", "dal"], ["Mum's Sunday thing", "X17", "x17 ", "the usual"]
meals = st.tuples(st.integers(0, 30), st.lists(st.sampled_from(LISTED + UNLISTED), min_size=1, max_size=2))
people = st.lists(st.lists(meals, min_size=1, max_size=5), min_size=1, max_size=4)


def person(records=(), config=SEEN, **options):
    me = Personalizer(config, encoder=ENCODER, **options)
    for key, (photo, foods) in enumerate(records):
        me.learn(made_up(me, photo), foods, key=key)
    return me


def community_of(everyone):
    community = Community(encoder=ENCODER)
    for name, records in enumerate(everyone):
        community.add(name, person(records))
    return community


def answers(me, photos=(0, 1, 99)):
    return [me.predict(made_up(me, photo), top_k=None) for photo in photos]


@given(people, st.lists(meals, min_size=1, max_size=5), st.lists(meals, max_size=3))
def test_removal_equals_never_having_joined(everyone, leaver, mine):
    community = Community(encoder=ENCODER)
    community.add("leaver", person(leaver))
    for name, records in reversed(list(enumerate(everyone))):
        community.add(name, person(leaver))
        community.add(name, person(records))
    me = person(mine, community=community)
    answers(me)
    community.remove("leaver")
    never = community_of(everyone)
    assert community.to_bytes() == never.to_bytes()
    assert answers(me) == answers(person(mine, community=never))


@given(people, st.lists(meals, max_size=3), st.lists(meals, min_size=1, max_size=6))
def test_nothing_that_a_person_gave_reaches_them(everyone, earlier, later):
    community = community_of(everyone)
    me = person(earlier, community=community, contributor="me")
    without = answers(me)
    community.add("me", person(earlier + later))
    assert answers(me) == without
    assert answers(person(earlier, community=community)) != without


@settings(max_examples=15)
@given(people, st.booleans())
def test_a_label_is_shown_only_if_it_is_listed_or_two_others_use_it(everyone, with_vocabulary):
    config = {"model.classifiers": {"personal": own("Personal", candidates="known" if with_vocabulary else "seen")}}
    community = community_of(everyone)
    for contributor in (None, 0):
        me = person((), config, community=community, contributor=contributor, vocabulary=LISTED)
        used = [{food.strip().lower() for _, foods in records for food in foods} for records in everyone]
        others = list(itertools.chain(*used[contributor is not None :]))
        allowed = {food for food in others if food in LISTED or others.count(food) >= 2}
        for suggestions in answers(me, (everyone[0][0][0], 99)):
            assert {one.label.lower() for one in suggestions} == allowed | set(LISTED if with_vocabulary else ())


def test_a_closed_list_keeps_other_peoples_words_out():
    community = community_of([[(0, "X17"), (1, "pho")]] * 3)
    me = person(community=community, vocabulary=LISTED, closed_list=True)
    assert [one.label for one in answers(me)[0]] == ["pho"]


@given(st.lists(st.integers(0, 3), min_size=1, max_size=12), st.integers(0, 9))
def test_a_tally_has_the_sums_of_its_points(foods, seed):
    points = np.random.default_rng(seed).integers(-(2**14), 2**14, (len(foods), 5), np.int16)
    whole = Contribution(points, [(f"food {food}",) for food in foods])
    tally = Tally.of(5, {"a": whole, "b": whole}).minus({"a": whole.part(range(1, len(foods)))})
    kept, labels = np.concatenate([points[:1], points]).astype(np.int64), np.array(foods[:1] + foods)
    assert (tally.scatter.numpy() == kept.T @ kept).all() and tally.photos == {"a": 1, "b": len(foods)}
    for food in set(foods):
        assert (tally.foods[f"food {food}"].total == kept[labels == food].sum(0)).all()
        assert set(tally.foods[f"food {food}"].users) == ({"a", "b"} if food == foods[0] else {"b"})


def test_a_state_does_not_depend_on_the_community():
    records = [(0, "pho"), (1, "dal")]
    me = person(records, community=community_of([[(2, "tacos")]] * 2), contributor=5)
    answers(me)
    assert me.to_bytes() == person(records).to_bytes()


def test_it_is_built_from_diaries_states_and_collections(plates, plates_base, tiny_encoder, tmp_path):
    community = Community(encoder=tiny_encoder)
    names = community.add_diary(plates)
    with pytest.raises(InputError, match=r"'synthetic1' already.*prefix"):
        community.add_diary(plates)
    assert community.add_diary(plates, "b/", people="synthetic2", max_records=5) == ["b/synthetic2"]
    assert community.contributors() == {"b/synthetic2": 5} | dict.fromkeys(names, 20)

    me = Personalizer(SEEN, encoder=tiny_encoder)
    me.learn_diary(read_diary(DataOptions(str(plates))).patterns["synthetic1"])
    me.save(tmp_path / "me.pf")
    before = community.to_bytes()
    community.add("synthetic1", tmp_path / "me.pf")
    assert community.to_bytes() == before

    (tmp_path / "shop").mkdir()
    food = next(plates_base.iterdir())
    (tmp_path / "shop/house special").symlink_to(food)
    community.add_collection("shop", tmp_path / "shop")
    newcomer = Personalizer(SEEN, encoder=tiny_encoder, community=community)
    assert "house special" in [one.label for one in newcomer.predict(next(food.iterdir()), None)]


def test_it_opens_as_it_was_saved_and_holds_neither_times_nor_order(tmp_path):
    records = [(0, "pho"), (1, ["dal", "X17"]), (2, "pho")]
    community, other = community_of([records, records[:2]]), Community(encoder=ENCODER)
    community.save(tmp_path / "all.pfc")
    opened = Community.load(tmp_path / "all.pfc", encoder=ENCODER)
    assert answers(person(community=opened)) == answers(person(community=community))
    assert (tmp_path / "all.pfc").stat().st_mode & 0o077 == 0
    timed = person()
    for day, (photo, foods) in enumerate(records[::-1], 1):
        timed.learn(made_up(timed, photo), foods, f"2024-01-0{day} 12:30")
    other.add(0, timed)
    other.add(1, person(records[:2]))
    assert other.to_bytes() == community.to_bytes()


def test_a_file_of_version_1_opens_whole():
    community = Community.load(FIXTURE, encoder=ENCODER)
    assert community.contributors() == {"0": 3, "1": 2}
    expected = community_of([[(0, "pho"), (1, ["dal", "X17"]), (2, "pho")], [(3, "x17"), (4, "the usual")]])
    for got, wanted in zip(answers(person(community=community)), answers(person(community=expected)), strict=True):
        assert {one.label: one.score for one in got} == pytest.approx(
            {one.label: one.score for one in wanted}, abs=1e-3
        )
        assert {one.label for one in got} == {"pho", "dal", "X17"}


def test_bad_input_is_refused_and_nothing_is_lost(tiny_encoder, tmp_path):
    community = community_of([[(0, "pho")]])
    packed, state = community.to_bytes(), tmp_path / "me.pf"
    person([(0, "pho")]).save(state)
    pickled = tmp_path / "pickled.pfc"
    torch.save({"a": print}, pickled)
    refusals = {
        "made with the encoder colours": lambda: Community.load(packed, encoder=tiny_encoder),
        "the community was made with": lambda: Personalizer(SEEN, encoder=tiny_encoder, community=community),
        "was made with the encoder test_resnet": lambda: community.add(1, Personalizer(SEEN, encoder=tiny_encoder)),
        "checksum": lambda: Community.load(packed[:-40] + b"?" + packed[-39:], encoder=ENCODER),
        "not a saved community": lambda: Community.load(pickled, encoder=ENCODER),
        "is not a saved community, so it is not replaced": lambda: community.save(state),
        "no contributor 'nobody'": lambda: community.remove("nobody"),
        "needs an id": lambda: community.add(None, state),
        "is a Community": lambda: person(community="all.pfc"),
        "no classifier here reads a community": lambda: person(config="nearest", community=community),
        "Give a Community": lambda: person(config={"data.community": "others.csv"}),
    }
    for message, call in refusals.items():
        with pytest.raises(InputError, match=message):
            call()
    assert community.to_bytes() == packed and Personalizer.load(state, encoder=ENCODER).records()


def test_it_may_change_while_threads_predict():
    community, states = community_of([[(0, "pho")], [(1, "dal")]]), [person([(n, "tacos")]) for n in range(2)]
    me, seen = person(community=community, contributor=0), []
    possible = [answers(me, [0])]
    for state in states:
        community.add("changing", state)
        possible.append(answers(me, [0]))
    thread = threading.Thread(target=lambda: seen.extend(answers(me, [0]) for _ in range(12)))
    thread.start()
    for state in states * 4:
        community.add("changing", state)
        community.remove("changing")
    thread.join()
    assert len(seen) == 12 and all(one in possible for one in seen)


def test_predict_takes_a_saved_community(plates, tiny_weights, tiny_encoder, tmp_path, capsys):
    community, state = Community(encoder=tiny_encoder), tmp_path / "me.pf"
    community.add_diary(plates)
    community.save(tmp_path / "all.pfc")
    Personalizer("personal_resnet50", encoder=tiny_encoder).save(state)
    record = next(read_diary(DataOptions(str(plates))).records())
    me = Personalizer.load(state, encoder=tiny_encoder, community=community, contributor="synthetic1")
    options = ["--config=nearest", "--model.classifiers={p: Personal}", f"--weights={tiny_weights}"]
    options += [f"--community={tmp_path / 'all.pfc'}", "--contributor=synthetic1"]
    assert main(["predict", str(state), str(record.photo.path), *options]) == 0
    assert f"{me.predict(record.photo.path)[0].probability:.1%}" in capsys.readouterr().out
