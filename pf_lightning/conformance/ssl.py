"""The contract of a self-supervised method, tried through the learner that `fit` uses."""

from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import Tensor

from pf_lightning.conformance import probes
from pf_lightning.conformance.findings import Findings
from pf_lightning.core.seeding import seeded
from pf_lightning.encoders import Embedder, Encoder
from pf_lightning.encoders.hardware import CPU
from pf_lightning.learning.learner import Learner
from pf_lightning.learning.streams import Stream
from pf_lightning.ssl import RandomDualInstance, SSLMethod
from pf_lightning.ssl.update import Adapter, Schedule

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
    embedder = Embedder(encoder or probes.StandInEncoder(), CPU)
    with TemporaryDirectory() as folder, seeded("conformance"), torch.enable_grad():
        labels = probes.meals(_RECORDS)
        records = probes.records(labels, Path(folder))
        for record, plate in zip(records, probes.plates(labels), strict=True):
            plate.save(record.photo.path)
        stream = Stream(records, torch.stack([embedder.embed(record.photo.path) for record in records]))

        def start(known: int = 0) -> Adapter:
            adapter = Adapter(embedder, method, RandomDualInstance(), Schedule(4, "last"), 0)
            for position, record in enumerate(records[:known]):
                adapter.see(record.photo)
                adapter.tell(position, record.foods)
            return adapter

        with found.trying("when its views are drawn"):
            _check_views(found, method, embedder.encoder.preprocessing.size)
        with found.trying("on a batch of 8 pairs"):
            adapter = start(_RECORDS)
            for pairs, positions in (("2 pairs", [0, 1]), ("3 pairs", [0, 1, 2]), ("2 pairs of one photo", [0, 0])):
                with found.trying(f"on a batch of {pairs}"):
                    _check_tiny_batch(found, adapter, positions)
            _check_training(found, adapter)
        if not found.problems:
            with found.trying("when it is trained, saved and resumed"):
                _check_resuming(found, start, stream)
    found.conclude()


def _check_views(found: Findings, method: SSLMethod, size: int) -> None:
    view = method.views.transform(size)(torch.randint(256, (3, 2 * size, 3 * size), dtype=torch.uint8))
    found.require(
        view.shape == (3, size, size) and view.dtype == torch.uint8,
        f"`views.transform({size})` gives {tuple(view.shape)} {view.dtype}: it must give (3, {size}, {size}) "
        "torch.uint8, which the encoder normalises itself",
    )


def _check_tiny_batch(found: Findings, adapter: Adapter, positions: list[int]) -> None:
    # With plain photos, the two sides of a pair are equal wherever a food has been logged only once.
    loss = adapter.loss([positions, positions], adapter.replay.plain)
    if not found.require(loss.numel() == 1, "`loss` must give one number: take the mean over the pairs"):
        return
    adapter.zero_grad()
    if loss.requires_grad:
        loss.backward()
    gradients = [parameter.grad for parameter in adapter.parameters() if parameter.grad is not None]
    found.require(
        all(values.isfinite().all() for values in (loss, *gradients)),
        "the loss or its gradient is not finite on a few pairs with equal sides, or all of one photo, as in a diary's "
        "first steps: add a small constant under each square root, logarithm and division",
    )


def _check_training(found: Findings, adapter: Adapter) -> None:
    optimised = {parameter for group in adapter.optimizer.param_groups for parameter in group["params"]}
    names: dict[Tensor, str] = {weight: name for name, weight in adapter.method.named_parameters()}
    names |= dict.fromkeys(adapter.encoder.parameters(), "the encoder's weights")
    loss = adapter.loss([list(range(_RECORDS))] * 2, adapter.replay.augmented)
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
    adapter.zero_grad()
    if loss.requires_grad:
        loss.sum().backward()
    found.require(
        probes.has_gradient(adapter.encoder.trained_parameters()),
        "no gradient reaches the encoder: call the `encoder` given to `loss`, and leave at least one side undetached",
    )


def _check_resuming(found: Findings, start: Callable[[], Adapter], stream: Stream) -> None:
    lost: list[str] = []

    def trained(resumed: bool = False) -> Tensor:
        """The last loss, and every weight of the encoder after it."""
        learner = Learner({}, adapter := start())
        for end in (_SAVED_AT, None):
            if resumed and learner.shown:
                saved = probes.saved_and_loaded(
                    [learner.state_dict(), adapter.state_dict(), adapter.optimizer.state_dict()]
                )
                unbroken, learner = adapter.method, Learner({}, adapter := start())
                learner.restore(saved[0], [record.photo for record in stream.records[:_SAVED_AT]], stream.features)
                for name in adapter.load_state_dict(saved[1], strict=False).unexpected_keys:
                    found.require(
                        False,
                        f"`{name.removeprefix('method.')}` is made during training, so a resumed run cannot load it: "
                        "create it in `build`, where a buffer may start empty or as None",
                    )
                lost.extend(_lost_state(unbroken, adapter.method))
                adapter.optimizer.load_state_dict(saved[2])
            deque(Stream(stream.records[:end], stream.features).shown_to(learner), maxlen=0)
        weights = [weight.detach().flatten() for weight in adapter.encoder.trained_parameters()]
        return torch.cat([torch.tensor([learner.diagnostics[-1]["loss"]]), *weights])

    expected = trained()
    noise = torch.dist(trained(), expected)
    if found.require(
        noise <= _ROUNDING * expected.norm(),
        "two runs with one seed differ: draw random numbers from torch's global generator, not from `random` or "
        "NumPy, and keep no state on the class",
    ):
        same = torch.dist(trained(resumed=True), expected) <= 10 * noise
        found.require(
            same or found.problems,
            f"{', '.join(lost) or 'state'} is lost on saving, so a resumed run differs from an unbroken one: keep "
            "whatever changes, such as a step count, a queue or a teacher, in a submodule or in a persistent buffer "
            "made in `build` with `register_buffer`. A buffer may grow",
        )


def _lost_state(unbroken: SSLMethod, resumed: SSLMethod) -> Iterator[str]:
    """The buffers and plain attributes that saving and loading did not carry over."""

    def state(method: SSLMethod) -> dict[str, object]:
        return {
            f"{path}.{name}".lstrip("."): list(value) if isinstance(value, deque) else value
            for path, module in method.named_modules()
            for name, value in (vars(module) | module._buffers).items()
            if isinstance(value, Tensor | int | float | list | tuple | dict | deque)
            and name not in ("_buffers", "_parameters", "_modules")
        }

    after = state(resumed)
    return (f"`{name}`" for name, value in state(unbroken).items() if not probes.same(value, after.get(name)))
