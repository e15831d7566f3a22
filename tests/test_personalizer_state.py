import errno
import inspect
import os
import pickle
import sys
from datetime import datetime, timedelta, timezone
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from personalizer_parts import Colours, made_up, own, write_config
from PIL import Image
from test_pinned import Small, write_inputs

from pf_lightning import InputError, Personalizer, classifiers, encoders
from pf_lightning.core.labels import food_key
from pf_lightning.data.vocabulary import common_names
from pf_lightning.encoders.timm_encoder import build_network
from pf_lightning.encoders.weights import write_weights
from pf_lightning.experiments.config import parse_fit
from pf_lightning.personalizer import Embedding, container
from pf_lightning.personalizer.parts import as_part
from pf_lightning.personalizer.recipe import Recipe, make_recipe, stored_part
from pf_lightning.personalizer.state import STATE, read_state

FIXTURE = Path(__file__).parent / "fixtures/state-v1.pf"
COLOURS = Colours()
TIMM, SIGLIP = "pf_lightning.encoders.TimmEncoder", "pf_lightning.encoders.SiglipEncoder"


@pytest.fixture(scope="module")
def config(tmp_path_factory, tiny_weights):
    return write_config(tmp_path_factory.mktemp("config"), {"svmil": own("SVMIL", lr=0.5)}, tiny_weights)


@pytest.fixture
def me(config):
    me = Personalizer(config)
    me.learn(made_up(me, 0), "dal")
    return me


def altered(me, features=None, **changes):
    saved, own, _ = read_state(me.to_bytes())
    unchecked = SimpleNamespace(name="state", dump=lambda _: STATE.dump(saved) | changes)
    photos = own if features is None else list(features[:, None])
    return container.pack(unchecked, None, photos, (own[0] if features is None else features).shape[1])


zones = st.integers(-720, 840).map(lambda minutes: timezone(timedelta(minutes=minutes)))
labels = st.sampled_from(["dal", "Dal", "007", "NA", "麻婆豆腐"]) | st.text(min_size=1).filter(food_key)
actions = st.sampled_from(["learn", "learn", "learn", "relabel", "retime", "forget"])


def histories(zones):
    foods, times = labels | st.lists(labels, min_size=1, max_size=3), st.none() | st.datetimes(timezones=zones)
    return st.lists(st.tuples(actions, foods, times, st.integers(0, 9)), max_size=10)


@given(histories(st.none()) | histories(zones))
def test_saving_and_loading_at_every_step_changes_nothing(config, tiny_weights, steps):
    kept, reloaded = Personalizer(config), Personalizer(config)
    probe = made_up(kept, 100)
    for action, label, time, number in steps:
        for me in (kept, reloaded):
            if action == "learn" or not me.records():
                me.learn(made_up(me, number), label, eaten_at=time)
            else:
                arguments = {"relabel": [label], "retime": [time], "forget": []}[action]
                getattr(me, action)(me.records()[number % len(me.records())], *arguments)
        reloaded = Personalizer.load(reloaded.to_bytes(), weights=tiny_weights)
        assert reloaded.records() == kept.records()
        assert reloaded.predict(probe, top_k=None) == kept.predict(probe, top_k=None)
        assert reloaded.to_bytes() == kept.to_bytes()


def test_ids_are_never_reused(me, config):
    me.forget(me.learn(made_up(me, 1), "rice"))
    assert Personalizer.load(me.to_bytes(), config).learn(made_up(me, 2), "soup").id == 3


def test_a_state_keeps_its_names_and_stays_small():
    me = Personalizer(encoder=COLOURS, vocabulary=["Apple pie", "apple_pie", "dal"], aliases={"apple pie": "gran's"})
    probe = made_up(me, 300)
    again = Personalizer.load(memoryview(me.to_bytes()), encoder=COLOURS)
    assert {suggestion.label for suggestion in again.predict(probe)} == {"gran's", "dal"}
    for seed in range(300):
        me.learn(made_up(me, seed), f"food {seed % 40}", eaten_at=datetime(2024, 1, 1) + timedelta(hours=7 * seed))
    assert len(me.to_bytes()) < 1_000_000
    assert Personalizer.load(me.to_bytes(), encoder=COLOURS).predict(probe) == me.predict(probe)
    with pytest.raises(InputError, match="its encoder, colours"):
        Personalizer.load(me.to_bytes())


def test_a_saved_file_is_private_and_holds_no_path(me, tiny_weights, tmp_path):
    me.save(tmp_path / "me.pf")
    assert (tmp_path / "me.pf").stat().st_mode & 0o777 == 0o600
    assert (tmp_path / "me.pf").read_bytes() == me.to_bytes()
    assert str(tiny_weights.parent).encode() not in me.to_bytes()


def test_save_replaces_no_other_kind_of_file(me, tmp_path):
    (tmp_path / "diary.csv").write_text("image,label\n")
    with pytest.raises(InputError, match="not a saved state, so it is not replaced"):
        me.save(tmp_path / "diary.csv")
    assert (tmp_path / "diary.csv").read_text() == "image,label\n"


def test_a_full_disk_leaves_the_last_state(me, tmp_path, monkeypatch):
    me.save(tmp_path / "me.pf")
    before, write = me.to_bytes(), Path.write_bytes

    def fill_up(path, content):
        write(path, content[:100])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    me.learn(made_up(me, 1), "rice")
    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(OSError, match=r"me\.pf: not saved, and left as it was \(No space"):
        me.save(tmp_path / "me.pf")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_a_failed_edit_saves_nothing(me, config, tmp_path):
    me.save(tmp_path / "me.pf")
    with pytest.raises(InputError), Personalizer.editing(tmp_path / "me.pf", config) as edited:
        edited.forget(1)
        edited.forget(1)
    assert (tmp_path / "me.pf").read_bytes() == me.to_bytes()


def test_damage_anywhere_is_named(me):
    packed = me.to_bytes()
    for place in range(len(packed)):
        for damaged in (packed[:place], packed[:place] + bytes([packed[place] ^ 1]) + packed[place + 1 :]):
            with pytest.raises(InputError, match=r"^the state: .*damaged"):
                read_state(damaged)


def test_other_files_versions_and_contents_are_refused(me, config, tiny_weights):
    refused = [
        ("missing.pf", "no such state"),
        (tiny_weights, "not a saved state"),
        (pickle.dumps({}), "not a saved state"),
        (made_up(me, 0).to_bytes(), "not a saved state"),
        (altered(me, next_id=1), "ids are out of order"),
        (altered(me, aliases=[]), "aliases: Input should be a valid dict"),
        (altered(me, features=torch.ones(1, 3)), "not the encoder's length"),
        (altered(me, features=torch.full((1, 3), torch.nan)), "finite"),
        (altered(me, version=3), "format version 3, and this release reads up to 2"),
    ]
    for source, message in refused:
        with pytest.raises(InputError, match=message):
            Personalizer.load(source, config)


@pytest.mark.parametrize(
    "change",
    [
        {"classifier": {"class_path": "planted.Rule"}},
        {"classifier": own("SlidingWindow", base={"class_path": "planted.Rule"})},
        {"classifier": own("SlidingWindow", base="planted.Rule")},
        {"classifier": own("Personal", weights="planted.py")},
        {"classifier": own("SVMIL") | {"dict_kwargs": {}}},
        {"encoder": {"class_path": "planted.Rule"}},
        {"encoder": {"class_path": TIMM, "init_args": {"weights": "planted.py"}}},
        {"encoder": {"class_path": TIMM, "init_args": {"name": "local-dir:."}}},
        {"encoder": {"class_path": TIMM, "init_args": {"image_size": 10**6}}},
        {"encoder": {"class_path": SIGLIP, "init_args": {"name": "./google/siglip"}}},
        {"encoder": {"class_path": SIGLIP, "init_args": {"name": "google/siglip"}}},
    ],
)
def test_a_state_chooses_no_module_and_no_path(me, change, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("Rule = None")
    (tmp_path / "google/siglip").mkdir(parents=True)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Recipe, "build", lambda *_: pytest.fail("it was built"))
    with pytest.raises(InputError, match="A state cannot choose that"):
        parts = {"encoder": {"class_path": TIMM}} | change
        Personalizer.load(altered(me, **{name: as_part(spec) for name, spec in parts.items()}))
    assert "planted" not in sys.modules


@pytest.mark.parametrize("name", ["personal_open", "personal_dinov2", "personal_resnet50", "frozen_baselines"])
def test_a_state_may_choose_the_shipped_methods(name):
    specs = parse_fit(["--config", name]).model.as_dict()
    parts = map(stored_part, [specs["encoder"], *specs["classifiers"].values()])
    assert {part.needed_from_caller() for part in parts} == {None}


def test_every_argument_of_every_class_has_a_stored_name():
    """After renaming an argument, rename its field in parts.py and keep the stored name as the field's alias."""
    for package, base in ((encoders, encoders.Encoder), (classifiers, classifiers.Classifier)):
        for name in package.__all__:
            if issubclass(kind := getattr(package, name), base) and kind is not base:
                spec = stored_part({"class_path": f"{package.__name__}.{name}"}).spec()
                assert spec["init_args"].keys() == inspect.signature(kind).parameters.keys() - {"args", "kwargs"}


def test_a_plug_in_reopens_with_its_config(tiny_weights, tmp_path, monkeypatch):
    source = "from pf_lightning.classifiers import MostFrequent\nclass Rule(MostFrequent): pass"
    (tmp_path / "own_rule.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    config = write_config(tmp_path, {"rule": {"class_path": "own_rule.Rule"}}, tiny_weights)
    me = Personalizer(config)
    me.learn(made_up(me, 0), "dal")
    with pytest.raises(InputError, match=r"the class own_rule\.Rule.*give its `config`"):
        Personalizer.load(me.to_bytes(), weights=tiny_weights)
    assert Personalizer.load(me.to_bytes(), config).predict(made_up(me, 1))[0].label == "dal"


def write_exact_weights(path):
    """The fixture's encoder. Whole numbers over 256 are the same on every CPU, which normal draws are not."""
    network, numbers = build_network("test_resnet", 32, "original", pretrained=False)[0], np.random.RandomState(1)
    for name, tensor in sorted(network.state_dict().items()):
        if tensor.ndim > 1:
            tensor.copy_(torch.from_numpy(numbers.randint(-32, 33, tensor.shape) / 256))
        elif name.endswith("weight"):
            tensor.fill_(1)
    write_weights(path, network, {"name": "test_resnet", "norm": "original", "image_size": 32})
    return path


def test_the_state_of_format_version_1_opens(tmp_path):
    """Never write this fixture again: it stands for the states that people have saved."""
    me = Personalizer.load(FIXTURE, weights=write_exact_weights(tmp_path / "exact.safetensors"))
    assert me.method == "window"
    assert [(record.id, record.label, record.eaten_at and str(record.eaten_at)) for record in me.records()] == [
        (3, "麻婆豆腐", "2024-01-30 19:00:00+08:00"),
        (1, "crème brûlée", "2024-01-31 12:30:00"),
        (4, "007", None),
    ]
    suggestions = me.predict(Image.new("RGB", (32, 32), "navy"))
    assert [suggestion.label for suggestion in suggestions] == ["007", "麻婆豆腐", "crème brûlée"]
    assert [suggestion.score for suggestion in suggestions] == pytest.approx([1.4527, 1.3854, 1.3767], abs=1e-3)
    state = read_state(me.to_bytes())[0]
    assert (state.vocabulary, state.aliases, state.next_id) == (("Apple pie", "dal"), {"apple pie": "gran's pie"}, 6)


def test_a_null_setting_is_kept_and_defaults_are_spelt_out():
    arguments = make_recipe(["nearest", {"model.encoder.crop": None}], {}).specs["encoder"]["init_args"]
    assert (arguments["crop"], arguments["norm"]) == (None, "original")


@pytest.mark.parametrize(("name", "read"), [("bin", Embedding.from_bytes), ("pickle", pickle.loads)])
def test_an_embedding_of_format_version_1_opens(name, read, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_inputs()
    me, kept = Personalizer("nearest", encoder=Small()), read(FIXTURE.with_name(f"embedding-v1.{name}").read_bytes())
    me.learn(Embedding.from_bytes(kept.to_bytes()), "peas")
    assert me.predict("0.png")[0].score == pytest.approx(1)
    with pytest.raises(InputError, match="made with the encoder small"):
        Personalizer("nearest", encoder=COLOURS).predict(kept)


@pytest.mark.pretrained
def test_a_default_state_of_format_version_1_opens_and_gains_its_revision(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_inputs()
    state, weights = FIXTURE.with_name("state-v1-siglip.pf"), str(FIXTURE.with_name("weights-v1.json"))
    as_released = Personalizer.load(
        state, {"model.classifiers.personal_open.weights": weights}, vocabulary=common_names()
    )
    assert {s.label: s.probability for s in as_released.predict("2.png", 2)} == pytest.approx(
        {"mum's thing": 0.192, "peas": 0.0995}, abs=0.03
    )
    me = Personalizer.load(state)
    me.learn("2.png", ["rice", "dal"])
    assert me.predict("2.png")[0].label in ("rice", "dal")
    assert read_state(me.to_bytes())[0].encoder.name.endswith("@75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2")
    assert Personalizer.load(me.to_bytes()).records() == me.records()
