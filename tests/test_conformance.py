import copy
import inspect
import random

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from pf_lightning import InputError, classifiers, encoders, ssl
from pf_lightning.classifiers import Classifier, NearestNeighbour, Scores
from pf_lightning.conformance import ConformanceError, check_classifier, check_encoder, check_sampler, check_ssl_method
from pf_lightning.conformance.probes import StandInEncoder, same
from pf_lightning.encoders import Encoder
from pf_lightning.ssl import Sampler, SSLMethod, Views


def shipped(package, base):
    exports = [getattr(package, name) for name in package.__all__]
    return [kind for kind in exports if inspect.isclass(kind) and issubclass(kind, base) and kind is not base]


def problems(check, part):
    with pytest.raises(ConformanceError) as caught:
        check(part)
    assert all(problem in str(caught.value) for problem in caught.value.problems)
    return caught.value.problems


def variant(base, **members):
    return type("Broken", (base,), members)()


@pytest.mark.parametrize("kind", shipped(ssl, SSLMethod))
def test_shipped_ssl_methods_pass_and_are_left_unbuilt(kind):
    method = kind() if kind is ssl.Invariance else kind(width=64)
    check_ssl_method(method)
    assert not list(method.parameters())


@pytest.mark.parametrize("kind", shipped(ssl, Sampler))
def test_shipped_samplers_pass(kind):
    assert check_sampler(kind()) is None


@pytest.mark.parametrize("kind", shipped(classifiers, Classifier))
def test_shipped_classifiers_pass_and_are_left_unprepared(kind):
    classifier = kind()
    attributes = set(vars(classifier))
    check_classifier(classifier)
    assert set(vars(classifier)) == attributes


@pytest.mark.pretrained
@pytest.mark.parametrize("kind", shipped(encoders, Encoder))
def test_shipped_encoders_pass(kind):
    name = ["google/siglip2-base-patch16-224"] * (kind is encoders.ImageTextEncoder)  # It has no default.
    assert check_encoder(kind(*name)) is None


def test_a_check_changes_neither_the_encoder_nor_the_random_state(tiny_encoder):
    before = copy.deepcopy([tiny_encoder.state_dict(), tiny_encoder.precision, torch.get_rng_state()])
    check_encoder(tiny_encoder)
    check_ssl_method(ssl.BYOL(width=32), tiny_encoder)
    assert same(before, [tiny_encoder.state_dict(), tiny_encoder.precision, torch.get_rng_state()])


class Pull(SSLMethod):
    steps = 0

    def build(self, encoder):
        self.head = nn.Linear(encoder.dim, 8)

    def loss(self, encoder, first, second):
        return F.mse_loss(self.head(encoder(first)), self.head(encoder(second))) * (1 + self.steps)


class FloatViews(Views):
    def transform(self, size):
        return lambda photo: Views().transform(size)(photo) / 255


def hide_head(self, encoder):
    vars(self)["head"] = nn.Linear(encoder.dim, 8)


def count_steps(self, encoder):
    self.steps += 1


def queued(make):
    def grow(self, encoder):
        queue = getattr(self, "queue", torch.zeros(1))
        self.register_buffer("queue", F.pad(queue, (0, 1)), "queue" not in self._non_persistent_buffers_set)

    return {
        "build": lambda self, encoder: (Pull.build(self, encoder), make(self)),
        "loss": lambda self, encoder, a, b: Pull.loss(self, encoder, a, b) * len(getattr(self, "queue", [0])),
        "after_step": grow,
    }


def test_a_buffer_may_grow():
    method = variant(Pull, **queued(lambda self: self.register_buffer("queue", torch.zeros(1))))
    assert check_ssl_method(method) is None


BROKEN_METHODS = {
    "all of one photo": {"loss": lambda _, encoder, a, b: (encoder(b) / encoder(a).std(0)).mean()},
    "its gradient is not finite": {"loss": lambda _, encoder, a, b: (encoder(a) - encoder(b)).square().sum().sqrt()},
    "fails on a batch of 2 pairs": {"loss": lambda _, encoder, a, b: encoder(a).topk(4, dim=0).values.mean()},
    "must give one number": {"loss": lambda _, encoder, a, b: (encoder(a) * encoder(b)).sum(1)},
    "no gradient reaches the encoder": {"loss": lambda self, encoder, a, b: self.head(encoder(a).detach()).mean()},
    "leaves out head.weight, head.bias": {"make_optimizer": lambda _, weights: torch.optim.SGD(weights[:-2])},
    "leaves out the encoder's weights": {"make_optimizer": lambda self, _: torch.optim.SGD(self.parameters())},
    "neither the optimiser nor a checkpoint": {"build": hide_head},
    "`steps` is lost on saving": {"after_step": count_steps},
    "`queue` is lost on saving": queued(lambda self: self.register_buffer("queue", torch.zeros(1), persistent=False)),
    "`queue` is made during training": queued(lambda self: None),
    "two runs with one seed differ": {"loss": lambda *given: Pull.loss(*given) + random.random()},
    "torch.uint8": {"__init__": lambda self: Pull.__init__(self, views=FloatViews())},
}


class Nearest(NearestNeighbour):
    shift = 0

    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.tensor(0))

    def predict(self, query, memory):
        scores = super().predict(query, memory)
        return Scores(scores.labels, scores.values + self.shift)


def after(effect):
    def predict(self, query, memory):
        effect(self, query, memory)
        return Nearest.predict(self, query, memory)

    return {"predict": predict}


def shift(self, *_):
    self.shift += 1


def giving(scores):
    return {"predict": lambda _, query, memory: scores(memory)}


BROKEN_CLASSIFIERS = {
    "on an empty memory": {"predict": lambda _, q, m: Scores(m.labels, m.sums @ q.feature)},
    "`predict` changes its own state:": after(lambda self, query, memory: self.calls.add_(1)),
    "an extra call alters later scores": after(shift),
    "`predict` changes the memory": after(lambda self, query, memory: memory.sums.mul_(0.5)),
    "`predict` changes the query": after(lambda self, query, memory: query.feature.abs_()),
    "some records have no time": after(lambda self, query, memory: len(memory) and query.eaten_at.hour),
    "`learn` changes the memory": {"learn": lambda self, memory: memory.counts.mul_(0.9)},
    "lost on saving": {"learn": shift},
    "two copies give different scores": giving(lambda memory: Scores(memory.labels, torch.rand(len(memory.labels)))),
    "must give `Scores": giving(lambda memory: memory.counts),
    "one value for each label": giving(lambda memory: Scores(memory.labels, memory.foods)),
    "comes twice": giving(lambda memory: Scores(memory.labels * 2, memory.counts.repeat(2))),
    "NaN": giving(lambda memory: Scores(memory.labels, (memory.counts - 2).log())),
    "has not logged": giving(lambda memory: Scores(["soup"], torch.ones(1))),
    "sum to 1": giving(lambda memory: Scores(memory.labels, memory.counts, unknown=0.1)),
    "names 'k'": {"search_space": {"k": (1, 3)}},
    "when it is prepared": {"prepare": lambda self, context: context.vocabulary[0]},
}

BROKEN_SAMPLERS = {
    "out of range": lambda _, history, count: [(0, len(history))] * 2,
    "from 0 to": lambda _, history, count: [(0, -1)] * 2,
    "same seed and history give other pairs": lambda _, history, count: [(0, random.randrange(len(history)))] * 2,
    "keep no state": lambda self, history, count: [(0, vars(self).setdefault("first", len(history) - 1))] * 2,
    "more than `count`": lambda _, history, count: [(0, 0)] * len(history),
    "plain integers": lambda _, history, count: torch.zeros(2, 2, dtype=torch.long),
    "changes the history": lambda _, history, count: [(history.records_of.popitem()[1][0], 0)] * 2,
    "never gives two pairs": lambda _, history, count: [(0, 0)],
    "a history of 1": lambda _, history, count: [(0, list(range(len(history)))[-2])] * 2,
}


def then(change):
    return {"forward": lambda self, images: change(StandInEncoder.forward(self, images))}


BROKEN_ENCODERS = {
    "batch mates": then(lambda features: features - features.mean(0) / 2),
    "dim is 32": then(lambda features: features[:, :8]),
    "one photo must give": then(torch.squeeze),
    "not finite": then(torch.log),
    "the same feature": then(lambda features: features * 0 + 1),
    "turn off dropout": then(F.dropout),
    "no gradient": then(lambda features: features.detach()),
    "lost on saving": then(nn.Linear(32, 32)),
    "last block is trained": {"last_block": lambda self: self.missing},
    "split at `last_block`": then(lambda features: features + isinstance(features, torch.fx.Proxy)),
    "depends on the other names": {
        "reads_names": True,
        "embed_names": lambda self, texts, device, dtype: torch.arange(32.0).repeat(len(texts), 1) + len(texts),
    },
}

BROKEN = [
    pytest.param(check, base, members, words, id=f"{base.__name__}: {words}")
    for check, base, cases in (
        (check_ssl_method, Pull, BROKEN_METHODS),
        (check_classifier, Nearest, BROKEN_CLASSIFIERS),
        (check_sampler, Sampler, {words: {"pairs": pairs} for words, pairs in BROKEN_SAMPLERS.items()}),
        (check_encoder, StandInEncoder, BROKEN_ENCODERS),
    )
    for words, members in cases.items()
]


@pytest.mark.parametrize(("check", "base", "members", "words"), BROKEN)
def test_a_broken_class_is_told_what_is_wrong(check, base, members, words):
    if base is not Sampler:
        check(base())
    assert words in "\n".join(problems(check, variant(base, **members)))


def test_one_error_lists_every_problem():
    members = BROKEN_METHODS["no gradient reaches the encoder"] | BROKEN_METHODS["leaves out head.weight, head.bias"]
    optimiser, gradient = problems(check_ssl_method, variant(Pull, **members))
    assert "leaves out" in optimiser and "no gradient" in gradient


def test_a_crash_is_reported_once_with_its_line():
    (problem,) = problems(check_ssl_method, variant(Pull, loss=lambda self, *_: self.projector))
    assert "AttributeError" in problem and "test_conformance.py, line" in problem


def test_an_encoder_that_is_never_trained_needs_no_gradient():
    assert check_encoder(variant(StandInEncoder, **BROKEN_ENCODERS["no gradient"]), trainable=False) is None


def test_a_class_in_place_of_an_instance_is_refused():
    with pytest.raises(InputError, match="an instance of a subclass of SSLMethod"):
        check_ssl_method(Pull)
