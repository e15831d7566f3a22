"""The contract of a self-supervised method, tried through the learner that `fit` uses."""

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor

from pf_lightning.conformance import probes
from pf_lightning.conformance.findings import Findings
from pf_lightning.encoders import Encoder
from pf_lightning.seeding import seeded
from pf_lightning.ssl import RandomDualInstance, SSLMethod
from pf_lightning.ssl.learner import Learner, Schedule

_RECORDS = 8
_SAVED_AT = 5
_ROUNDING = 1e-5


def check_ssl_method(method: SSLMethod, encoder: Encoder | None = None) -> None:
    """Raise a `ConformanceError` that lists everything wrong with `method`, which is left as it is.

    Args:
        method: As `fit` would get it, before `build`.
        encoder: Whose last block is trained; by default a tiny random one.
    """
    found = Findings(method, SSLMethod)
    pretrained = encoder or probes.StandInEncoder()
    with TemporaryDirectory() as folder, seeded("conformance"), torch.enable_grad():
        labels = probes.meals(_RECORDS)
        records = [(Path(folder, f"{position}.png"), label) for position, label in enumerate(labels)]
        for (path, _), plate in zip(records, probes.plates(labels), strict=True):
            plate.save(path)

        def start(known: int) -> Learner:
            learner = Learner(pretrained, method, RandomDualInstance(), Schedule(4, "last"), 0, probes.CPU)
            for path, label in records[:known]:
                learner.see(path)
                learner.tell(label)
            return learner

        with found.trying("when its views are drawn"):
            _check_views(found, method, pretrained.preprocessing.size)
        with found.trying("on a batch of 8 pairs"):
            learner = start(_RECORDS)
            for pairs, positions in (("2 pairs", [0, 1]), ("3 pairs", [0, 1, 2]), ("2 pairs of one photo", [0, 0])):
                with found.trying(f"on a batch of {pairs}"):
                    _check_tiny_batch(found, learner, positions)
            _check_training(found, learner)
        if not found.problems:
            with found.trying("when it is trained, saved and resumed"):
                _check_resuming(found, start, records)
    found.conclude()


def _check_views(found: Findings, method: SSLMethod, size: int) -> None:
    view = method.views.transform(size)(torch.randint(256, (3, 2 * size, 3 * size), dtype=torch.uint8))
    found.require(
        view.shape == (3, size, size) and view.dtype == torch.uint8,
        f"`views.transform({size})` gives {tuple(view.shape)} {view.dtype}: it must give (3, {size}, {size}) "
        "torch.uint8, which the encoder normalises itself",
    )


def _check_tiny_batch(found: Findings, learner: Learner, positions: list[int]) -> None:
    # With plain photos, the two sides of a pair are equal wherever a food has been logged only once.
    views = learner.replay.plain(positions)
    loss = learner.method.loss(learner.encoder, views, views.clone())
    if not found.require(loss.numel() == 1, "`loss` must give one number: take the mean over the pairs"):
        return
    learner.zero_grad()
    if loss.requires_grad:
        loss.backward()
    gradients = [parameter.grad for parameter in learner.parameters() if parameter.grad is not None]
    found.require(
        all(values.isfinite().all() for values in (loss, *gradients)),
        "the loss or its gradient is not finite on a few pairs with equal sides, or all of one photo, as in a diary's "
        "first steps: add a small constant under each square root, logarithm and division",
    )


def _check_training(found: Findings, learner: Learner) -> None:
    optimised = {parameter for group in learner.make_optimizer().param_groups for parameter in group["params"]}
    names: dict[Tensor, str] = {weight: name for name, weight in learner.method.named_parameters()}
    names |= dict.fromkeys(learner.encoder.parameters(), "the encoder's weights")
    first, second = (learner.replay.augmented(range(_RECORDS)) for _ in range(2))
    loss = learner.method.loss(learner.encoder, first, second)
    used = probes.weights_behind(loss)
    left_out = dict.fromkeys(name for weight, name in names.items() if weight in used and weight not in optimised)
    found.require(
        not left_out,
        f"the optimiser leaves out {', '.join(left_out)}: give it every parameter that `make_optimizer` receives, "
        "or freeze those that should not train",
    )
    found.require(
        used <= names.keys(),
        "the loss uses weights that neither the optimiser nor a checkpoint would get: create heads in `build`, "
        "as attributes or in an nn.ModuleList",
    )
    learner.zero_grad()
    if loss.requires_grad:
        loss.sum().backward()
    found.require(
        probes.has_gradient(learner.encoder.trained_parameters()),
        "no gradient reaches the encoder: call the `encoder` given to `loss`, and leave at least one side undetached",
    )


def _check_resuming(found: Findings, start: Callable[[int], Learner], records: Sequence[tuple[Path, str]]) -> None:
    def train(learner: Learner, optimizer: torch.optim.Optimizer, until: int) -> Tensor:
        """The latest loss, and every weight of the encoder after it."""
        for path, label in records[len(learner.history) : until]:
            learner.see(path)
            learner.tell(label)
            loss = learner.update(optimizer)
        weights = [weight.detach().flatten() for weight in learner.encoder.trained_parameters()]
        return torch.cat([torch.tensor([loss]), *weights])

    unbroken, repeated, resumed = start(0), start(0), start(_SAVED_AT)
    optimizer = unbroken.make_optimizer()
    train(unbroken, optimizer, _SAVED_AT)
    weights, optimizer_state = probes.saved_and_loaded([unbroken.state_dict(), optimizer.state_dict()])
    expected = train(unbroken, optimizer, _RECORDS)
    noise = torch.dist(train(repeated, repeated.make_optimizer(), _RECORDS), expected)
    if found.require(
        noise <= _ROUNDING * expected.norm(),
        "two runs with one seed differ: draw random numbers from torch's global generator, not from `random` or "
        "NumPy, and keep no state on the class",
    ):
        optimizer = resumed.make_optimizer()
        resumed.load_state_dict(weights)
        optimizer.load_state_dict(optimizer_state)
        found.require(
            torch.dist(train(resumed, optimizer, _RECORDS), expected) <= 10 * noise,
            "state is lost on saving, so a resumed run differs from an unbroken one: keep whatever changes, such as "
            "a step count, a queue or a teacher, in a buffer (`register_buffer`) or a submodule",
        )
