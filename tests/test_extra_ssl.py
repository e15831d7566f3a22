import copy

import pytest
import torch
import torch.nn.functional as F
from fitting import Interrupt, fit, fit_arguments, read, rows_of, write
from reading import read_diary

from pf_lightning.cli import main
from pf_lightning.core.seeding import seeded
from pf_lightning.encoders import Embedder, MovingEncoder, TimmEncoder
from pf_lightning.experiments.results import load_run
from pf_lightning.ssl import BYOL, RandomDualInstance, SimCLR, SSLMethod, SupCon, VICReg
from pf_lightning.ssl.update import Adapter, Schedule, spread

CPU = torch.device("cpu")


@pytest.mark.parametrize("name", ["byol", "vicreg", "simclr", "supcon"])
def test_a_config_trains_the_encoder(name, plates, tiny_weights, tmp_path):
    small = [f"--model.encoder.weights={tiny_weights}", "--model.ssl.width=32"]
    data = [f"--data.path={plates}", "--data.people=synthetic1", "--data.max_records=6"]
    assert main(["fit", f"--config={name}", *small, *data, f"--out={tmp_path / 'run'}"]) == 0
    diagnostics = load_run(tmp_path / "run").diagnostics
    assert diagnostics["step"].tolist() == [2, 3, 4, 5, 6]
    assert diagnostics["drift"].iloc[-1] > 0


@pytest.mark.parametrize("train_from", [None, "last"])
def test_byols_teacher_is_a_separate_network_that_follows_the_encoder(tiny_encoder, train_from):
    tiny_encoder.precision = "fp32"
    encoder, method = MovingEncoder(tiny_encoder, train_from, CPU), BYOL(width=16, teacher_momentum=0.75)
    with seeded("teacher"), torch.no_grad():
        method.build(encoder)
        photos = encoder.trunk(torch.randint(256, (2, 3, 32, 32), dtype=torch.uint8))
        before, expected = encoder(photos), copy.deepcopy(encoder)
        for moved, followed in zip(encoder.trained_parameters(), expected.trained_parameters(), strict=True):
            moved += 0.04
            followed += 0.01
        assert torch.equal(method.teacher(photos), before)
        method.after_step(encoder)
        assert not torch.allclose(method.teacher(photos), before, rtol=0.05)
        torch.testing.assert_close(method.teacher.state_dict(), expected.state_dict())
        torch.testing.assert_close(method.teacher(photos), expected(photos), rtol=1e-3, atol=1e-3)


def test_supcon_is_the_mean_over_each_views_positives_and_simclr_where_no_food_repeats(tiny_encoder):
    encoder, ours, simclr = MovingEncoder(tiny_encoder, "last", CPU), SupCon(width=16), SimCLR(width=16)
    with seeded("supcon"), torch.no_grad():
        ours.build(encoder)
        simclr.projector = ours.projector
        first, second = encoder.trunk(torch.randint(256, (6, 3, 32, 32), dtype=torch.uint8)).chunk(2)
        distinct = torch.eye(3).expand(2, 3, 3)
        torch.testing.assert_close(ours.loss(encoder, first, second, distinct), simclr.loss(encoder, first, second))
        meals = [{0}, {0, 1}, {2}, {0}, {1}, {2}]
        foods = torch.tensor([[float(food in meal) for food in range(3)] for meal in meals]).view(2, 3, 3)
        z = F.normalize(ours.projector(encoder(torch.cat([first, second]))))
        weights, terms = (z @ z.T / 0.2).exp(), []
        for i, meal in enumerate(meals):
            others = [j for j in range(6) if j != i]
            terms.append(-(weights[i, [j for j in others if meal & meals[j]]] / weights[i, others].sum()).log().mean())
        torch.testing.assert_close(ours.loss(encoder, first, second, foods), torch.stack(terms).mean())


class Queued(SSLMethod):
    """Pushes features away from all earlier ones of other foods, and notes what it is given."""

    given = []  # noqa: RUF012

    def build(self, encoder):
        self.register_buffer("queue", torch.empty(0, encoder.dim))
        self.labels = torch.nn.Module()
        self.labels.register_buffer("numbers", None)

    def loss(self, encoder, first, second, positions, foods):
        Queued.given.append((positions, foods))
        features, numbers, earlier = F.normalize(encoder(first)), foods[0].argmax(1), self.labels.numbers
        self.queue = torch.cat([self.queue, features.detach()])
        self.labels.numbers = numbers if earlier is None else torch.cat([earlier, numbers])
        return (features @ self.queue.T * (numbers[:, None] != self.labels.numbers)).mean()


QUEUED = ["--model.ssl=test_extra_ssl.Queued", "--model.train_from=last", "--model.batch_size=4"]


def test_a_loss_is_given_its_pairs_foods_and_positions(plates, tiny_weights, tmp_path, monkeypatch):
    monkeypatch.setattr(Queued, "given", [])
    meals = [["dal"], [], ["Rice", "dal"], ["egg"], ["rice"], ["egg"]]
    rows = rows_of(plates)[:6].assign(label=[meal or [""] for meal in meals]).explode("label")
    fit(tiny_weights, write(rows, tmp_path / "diary.csv"), tmp_path / "run", *QUEUED)
    columns = torch.tensor([[1, 0, 0], [0, 0, 0], [1, 1, 0], [0, 0, 1], [0, 1, 0], [0, 0, 1.0]])
    assert [foods.shape[2] for _, foods in Queued.given] == [2, 3, 3, 3]
    assert all(torch.equal(foods, columns[positions, : foods.shape[2]]) for positions, foods in Queued.given)
    assert set(torch.cat([positions.flatten() for positions, _ in Queued.given]).tolist()) == {0, 2, 3, 4, 5}


def test_a_queue_that_grows_survives_a_resume(plates, tiny_weights, tmp_path, monkeypatch):
    options = [*QUEUED, "--data.people=synthetic1", "--data.max_records=8", "--checkpoint_seconds=0", "--resume"]
    options += ["--trainer.callbacks+=fitting.Interrupt"]
    monkeypatch.setattr(Interrupt, "at", ("synthetic1", 6))
    assert main(fit_arguments(tiny_weights, plates, tmp_path / "broken", *options)) == 130
    Interrupt.at = None
    for name in ("whole", "broken"):
        fit(tiny_weights, plates, tmp_path / name, *options)
    assert read(tmp_path / "broken/diagnostics.csv").equals(read(tmp_path / "whole/diagnostics.csv"))


@torch.no_grad()
def measure(adapter):
    """The mean loss of four fixed batches, and the spread of the features and of their projections."""
    with seeded("measure"):
        batches = [zip(*adapter.sampler.pairs(adapter.history, 16), strict=True) for _ in range(4)]
        losses = [adapter.method.loss(adapter.encoder, *map(adapter.replay.augmented, sides)) for sides in batches]
    features = adapter.encoder(adapter.replay.plain(range(len(adapter.history))))
    projections = adapter.method.projector(features)
    return float(torch.stack(losses).mean()), spread(F.normalize(features)), spread(F.normalize(projections))


@pytest.mark.pretrained
@pytest.mark.parametrize(("kind", "least_fall"), [(BYOL, 0.3), (VICReg, 0.5), (SimCLR, 0.5)])
def test_the_loss_falls_on_real_photos_without_collapse(kind, least_fall, food_photos):
    pattern = read_diary(food_photos / "patterns.csv", people=["p01"], max_records=64).patterns["p01"]
    encoder = TimmEncoder("timm/resnet18.a1_in1k", image_size=64, precision="fp32")
    untrained, trained = (
        Adapter(Embedder(encoder, CPU), kind(), RandomDualInstance(), Schedule(16, "last"), 0) for _ in "ab"
    )
    for record in pattern:
        for adapter in (untrained, trained):
            adapter.see(record.photo)
            adapter.tell(record.step - 1, record.foods)
        trained.update()
    before, after = measure(untrained), measure(trained)
    print(kind.__name__, *(f"{old:.2f} → {new:.2f}" for old, new in zip(before, after, strict=True)), sep=" | ")
    assert after[0] < before[0] - least_fall
    assert after[1] > 0.9 * before[1]
    assert after[2] > 0.6 * before[2]
    assert trained.drift() > 1e-4
