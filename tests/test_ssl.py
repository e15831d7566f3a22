import copy
from collections import Counter

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from fitting import quiet_trainer

from pf_lightning import PatternDataModule, PersonalFoodModule
from pf_lightning.classifiers import BlendedPersonal, Personal
from pf_lightning.core.seeding import seeded
from pf_lightning.encoders import Embedder, MovingEncoder, TimmEncoder
from pf_lightning.simulation.plates import write_plates_diary
from pf_lightning.ssl import (
    BarlowTwins,
    Consecutive,
    DualInstance,
    History,
    Invariance,
    RandomDualInstance,
    RandomSampling,
    SimSiam,
    Views,
)

CPU = torch.device("cpu")


class Features:
    """An encoder whose input is its output."""

    dim = 24

    def __call__(self, features):
        return features


def built(method):
    with seeded(0):
        method.build(Features())
        return method, torch.randn(5, 24), torch.randn(5, 24)


def test_simsiam_loss_and_stop_gradient():
    method, a, b = built(SimSiam(width=32, bottleneck=16))
    za, zb = method.projector(a), method.projector(b)

    def cosine(p, z):
        return ((p * z).sum(1) / p.norm(dim=1) / z.norm(dim=1)).mean()

    expected = -cosine(method.predictor(za), zb.detach()) / 2 - cosine(method.predictor(zb), za.detach()) / 2
    loss = method.loss(Features(), a, b)
    torch.testing.assert_close(loss, expected)
    parameters = list(method.parameters())
    torch.testing.assert_close(torch.autograd.grad(loss, parameters), torch.autograd.grad(expected, parameters))


def test_barlow_twins_loss():
    method, a, b = built(BarlowTwins(width=32))
    za, zb = (method.projector(view).detach().double().numpy() for view in (a, b))
    za, zb = ((z - z.mean(0)) / np.sqrt(z.var(0) + 1e-5) for z in (za, zb))
    c = za.T @ zb / 5
    expected = sum((1 - c[i, j]) ** 2 if i == j else 0.0051 * c[i, j] ** 2 for i in range(32) for j in range(32))
    assert method.loss(Features(), a, b).item() == pytest.approx(expected, rel=1e-5)


def test_the_papers_optimisers():
    simsiam, barlow = built(SimSiam(width=32))[0], built(BarlowTwins(width=32))[0]
    (group,) = simsiam.make_optimizer(list(simsiam.parameters())).param_groups
    assert (group["lr"], group["weight_decay"], group["momentum"]) == (1e-3, 1e-4, 0.9)
    weights, biases = barlow.make_optimizer(list(barlow.parameters())).param_groups
    assert (weights["lr"], weights["weight_decay"], biases["lr"]) == (1e-5, 1e-6, 1e-6)
    assert {p.ndim for p in weights["params"]} == {2} and {p.ndim for p in biases["params"]} == {1}
    assert not any(isinstance(layer, torch.nn.BatchNorm1d) for layer in [*simsiam.modules(), *barlow.modules()])


@pytest.mark.parametrize("method", [SimSiam(width=64), BarlowTwins(width=64)], ids=["simsiam", "barlow"])
@pytest.mark.parametrize(("precision", "least"), [("fp32", 0.99999), ("bf16", 0.9)])
def test_the_chunked_folded_gradient_is_the_plain_one(tiny_weights, plates, method, precision, least):
    encoder = TimmEncoder(weights=str(tiny_weights), precision=precision).eval()
    moving, plain = MovingEncoder(encoder, None, CPU), copy.deepcopy(encoder)
    pixels = torch.stack([Embedder(encoder)._pixels(path) for path in sorted(plates.parent.glob("plates/*"))[:40]])
    with seeded(1):
        method.build(moving)
    method.loss(moving, pixels, pixels.roll(1, 0)).backward()
    method.loss(lambda view: plain(plain.preprocessing.normalise(view)), pixels, pixels.roll(1, 0)).backward()
    fast, slow = (torch.cat([p.grad.flatten() for p in network.parameters()]) for network in (moving, plain))
    assert fast.dtype == torch.float32
    assert F.cosine_similarity(fast, slow, dim=0) > least
    assert fast.norm() / slow.norm() == pytest.approx(1, abs=100 * (1 - least) if precision == "fp32" else 0.15)


def history(labels):
    logged = History()
    for label in labels:
        logged.add(label)
    return logged


def test_consecutive_random_and_dual_instance_pairs():
    logged = history("abacAdb")
    assert Consecutive().pairs(logged, 3) == [(4, 4), (5, 5), (6, 6)]
    assert sorted(RandomSampling().pairs(logged, 32)) == [(i, i) for i in range(7)]
    assert DualInstance().pairs(logged, 32) == [(3, 3), (4, 2), (5, 5), (6, 1)]
    assert DualInstance().pairs(logged, 2) == [(5, 5), (6, 1)]


def test_rs_dil_draws_foods_uniformly_and_two_photos_of_each():
    labels = "a" * 38 + "bbc"
    with seeded(0):
        pairs = [pair for _ in range(30) for pair in RandomDualInstance().pairs(history(labels), 32)]
    assert len(pairs) == 960
    assert all(labels[i] == labels[j] and (i != j or labels[i] == "c") for i, j in pairs)
    assert all(270 < count < 370 for count in Counter(labels[i] for i, _ in pairs).values())
    assert len(RandomDualInstance().pairs(history("aab"), 32)) == 3
    assert len(set(RandomDualInstance().pairs(history("abcdef"), 5))) == 5


def run(encoder, diary, **options):
    module = PersonalFoodModule(encoder, **options)
    quiet_trainer().fit(module, PatternDataModule(str(diary), people="synthetic1"))
    return module


def test_the_papers_tiny_steps_move_the_weights_and_the_memory_follows(tiny_encoder, plates):
    module = run(tiny_encoder, plates, ssl=BarlowTwins(width=32), batch_size=4)
    drifts = [row["drift"] for row in module.diagnostics]
    assert [row["step"] for row in module.diagnostics] == list(range(2, 21))
    assert 0 < drifts[0] < drifts[-1]
    assert torch.equal(module.memory.features, module.adapter.embed(range(20)))


def test_the_blend_runs_from_the_frozen_answer_to_the_adapted_one(tiny_encoder, plates):
    rules = {"adapted": Personal(), "none": BlendedPersonal(0), "all": BlendedPersonal(1)}
    outcomes = run(tiny_encoder, plates, classifiers=rules, ssl=BarlowTwins(1.0, width=32), batch_size=4).outcomes
    outcomes += run(tiny_encoder, plates, classifiers={"frozen": Personal()}).outcomes
    unknown = {name: [o.unknown for o in outcomes if o.method == name] for name in [*rules, "frozen"]}
    assert unknown["none"] == pytest.approx(unknown["frozen"], abs=1e-5)
    assert unknown["all"] == pytest.approx(unknown["adapted"], abs=1e-5)
    assert unknown["all"] != pytest.approx(unknown["frozen"], abs=1e-3)


ADDED = {"train_from": "added", "stored_views": 3, "average_views": True, "sampler": RandomSampling()}


def view_features(module):
    return module.adapter.replay.stored(range(20)).view(20, 4, -1)


def test_an_added_layer_starts_as_nothing_and_the_memory_holds_the_mean_of_the_views(tiny_weights, plates):
    encoder = TimmEncoder(weights=str(tiny_weights), precision="fp32", power=0.5)
    module = run(encoder, plates, ssl=Invariance(0), **ADDED)
    views = view_features(module)
    torch.testing.assert_close(views[:, 0], module.memory.pretrained.features)
    assert not torch.allclose(views[:, 1], views[:, 2])
    torch.testing.assert_close(module.memory.features, F.normalize(views.mean(1)))


def test_invariance_settles_at_the_ridge_solution_and_leaves_the_encoder_alone(tiny_weights, plates):
    encoder, (lr, pull) = TimmEncoder(weights=str(tiny_weights), precision="fp32"), (0.5, 0.02)
    module = run(encoder, plates, ssl=Invariance(lr, pull=pull, momentum=0), **ADDED)
    adapter, views = module.adapter, view_features(module)
    differences = (views[:, 1:, None] - views[:, None, 1:]).flatten(0, 2)
    for _ in range(300):
        adapter.optimizer.zero_grad()
        adapter.method.loss(adapter.encoder, differences, 0 * differences).backward()
        adapter.optimizer.step()
        with torch.no_grad():
            adapter.method.after_step(adapter.encoder)
    identity, scatter = torch.eye(encoder.dim), differences.T @ differences / len(differences)
    expected = torch.linalg.inv(identity + 2 * lr * (1 - pull) / pull * scatter)
    (weight,) = adapter.encoder.trained_parameters()
    assert torch.dist(weight, expected) < 0.01 * torch.dist(identity, expected)
    torch.testing.assert_close(module.encoder.features.encoder.state_dict(), encoder.state_dict())


def test_a_second_run_takes_the_views_from_the_cache_unless_they_differ(tiny_encoder, plates, monkeypatch):
    first = run(tiny_encoder, plates, ssl=Invariance(), **ADDED)
    other = run(tiny_encoder, plates, ssl=Invariance(views=Views(colour_jitter=1)), **ADDED)
    assert not torch.equal(view_features(other), view_features(first))
    monkeypatch.delattr("pf_lightning.ssl.replay.load_photo")
    assert torch.equal(run(tiny_encoder, plates, ssl=Invariance(), **ADDED).memory.features, first.memory.features)


@pytest.mark.parametrize("stored_views", [None, 0, 2])
def test_the_replay_bound_changes_no_result(tiny_encoder, plates, monkeypatch, stored_views):
    options = {"ssl": SimSiam(0.05, width=32), "batch_size": 4, "train_from": "layer3", "stored_views": stored_views}
    roomy = run(tiny_encoder, plates, **options)
    monkeypatch.setattr("pf_lightning.ssl.replay.PHOTO_BYTES", 30_000)
    monkeypatch.setattr("pf_lightning.ssl.replay.ACTIVATION_BYTES", 20_000)
    tight = run(tiny_encoder, plates, **options)
    assert len(tight.adapter.replay._photos) < 5 and len(tight.adapter.replay._activations) < 20
    assert torch.equal(tight.memory.features, roomy.memory.features)


@pytest.mark.parametrize("method", [SimSiam(0.005, width=128, bottleneck=64), BarlowTwins(1.0, width=64)], ids=type)
def test_the_update_gives_better_neighbours_on_plates_it_never_saw(tiny_weights, tmp_path, method):
    """Averaged over three seeds. In fp32, so that the result does not depend on the processor."""
    encoder, diary = TimmEncoder(weights=str(tiny_weights), precision="fp32"), write_plates_diary(tmp_path, people=6)
    unseen = list(PatternDataModule(str(diary)).diary.records())[80:]
    labels = np.array([record.label for record in unseen])

    def neighbours_of_the_same_food(network):
        features = Embedder(network).embed_photos([record.photo for record in unseen])
        nearest = (features @ features.T).fill_diagonal_(-1).topk(5).indices
        return (labels[nearest] == labels[:, None]).mean()

    options = {"ssl": method, "batch_size": 16, "refresh_every": 50, "stored_views": 0}
    after = [neighbours_of_the_same_food(run(encoder, diary, seed=seed, **options).encoder) for seed in range(3)]
    print(neighbours_of_the_same_food(encoder), after)
    assert np.mean(after) > neighbours_of_the_same_food(encoder) + 0.01
