"""The contract of a classifier."""

import copy
import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from pf_lightning.classifiers import Classifier, Context, Query, Scores
from pf_lightning.conformance import probes
from pf_lightning.conformance.findings import Findings
from pf_lightning.core.labels import food_key
from pf_lightning.core.memory import Memory
from pf_lightning.core.seeding import seeded
from pf_lightning.encoders import Embedder, Encoder
from pf_lightning.encoders.hardware import CPU
from pf_lightning.learning.learner import Learner
from pf_lightning.learning.streams import Stream

_RECORDS = 60  # Past the step at which the paper's window starts.
_SAVED_AT = 30
_BASE_FOODS = ("peas", "tofu", "dal") * 3


def check_classifier(classifier: Classifier, encoder: Encoder | None = None) -> None:
    """Raise a `ConformanceError` that lists everything wrong with `classifier`, which is left as it is.

    Args:
        classifier: As `fit` would get it, before `prepare`.
        encoder: For a classifier that needs a certain one, such as one that reads names; by default a tiny random one.
    """
    found = Findings(classifier, Classifier)
    for setting in classifier.search_space:
        found.require(hasattr(classifier, setting), f"`search_space` names {setting!r}, which is not an attribute")
    encoder = encoder or probes.StandInEncoder()
    labels = probes.meals(_RECORDS)
    stream = Stream(probes.records(labels), _features(labels, encoder.dim))
    base = Memory.of(_features(_BASE_FOODS, encoder.dim), _BASE_FOODS)
    with found.trying("when it is prepared and copied"), seeded("conformance"):
        prepared = copy.deepcopy(classifier)
        prepared.prepare(Context(Embedder(encoder, CPU), base))
        first = copy.deepcopy(prepared)
        with torch.no_grad():
            with found.trying("on an empty memory (give `Scores.nothing()` if there is nothing to name)"):
                _check_prediction(found, first, *next(stream.steps())[:2])
            with found.trying("on a diary in which new foods arrive and some records have no time"):
                _check_stream(found, prepared, stream)
            if not found.problems:
                with found.trying("when it is saved and resumed"):
                    _check_state(found, prepared, stream)
    found.conclude()


def _features(labels: Sequence[str], dim: int) -> Tensor:
    """Unit vectors scattered round a centre for each food."""
    with seeded("noise", len(labels)):
        features = torch.randn(len(labels), dim)
    for feature, label in zip(features, labels, strict=True):
        with seeded(label):
            feature += torch.randn(dim)
    return F.normalize(features, dim=1)


def _contents(memory: Memory) -> list[Any]:
    parts = ("labels", "index", "records_of", "times", "features", "foods", "sums", "counts", "instants", "hours")
    return copy.deepcopy([getattr(memory, part) for part in parts])


def _check_stream(found: Findings, prepared: Classifier, stream: Stream) -> None:
    learner, untouched = Learner({"checked": prepared}), Learner({})
    for (query, _), _ in zip(stream.shown_to(learner), stream.shown_to(untouched), strict=True):
        found.require(
            probes.same(_contents(untouched.memory), _contents(learner.memory)) or found.problems,
            "`learn` changes the memory, which all methods share",
        )
        if len(learner.memory):
            _check_prediction(found, learner.classifiers["checked"], query, learner.memory)


def _check_prediction(found: Findings, classifier: Classifier, query: Query, memory: Memory) -> None:
    asked, records, state = copy.deepcopy(query), _contents(memory), copy.deepcopy(classifier.state_dict())
    scores = classifier.predict(asked, memory)
    shared = "which all methods share: avoid in-place operations, or clone first"
    found.require(probes.same(records, _contents(memory)), f"`predict` changes the memory, {shared}")
    found.require(probes.same(vars(query), vars(asked)), f"`predict` changes the query, {shared}")
    found.require(probes.same(state, classifier.state_dict()), "`predict` changes its own state: do that in `learn`")
    if found.require(isinstance(scores, Scores), "`predict` must give `Scores(labels, values)`"):
        _check_scores(found, scores, memory if classifier.candidates == "seen" else None)


def _check_scores(found: Findings, scores: Scores, allowed: Memory | None) -> None:
    keys, values = set(map(food_key, scores.labels)), scores.values
    found.require(values.shape == (len(scores.labels),), "the scores must hold exactly one value for each label")
    found.require(len(keys) == len(scores.labels), "a food comes twice in the scores: see `Memory.best_per_food`")
    found.require(not values.isnan().any(), "a score is NaN")
    found.require(
        allowed is None or keys <= allowed.index.keys(),
        'it names foods that the person has not logged: set `candidates = "known"`, so that results say so',
    )
    found.require(
        scores.unknown is None
        or ((values >= 0).all() and math.isclose(float(values.sum()) + scores.unknown, 1, abs_tol=1e-3)),
        "with `unknown` set, the values must be probabilities that sum to 1 with it",
    )


def _check_state(found: Findings, prepared: Classifier, stream: Stream) -> None:
    def answers(extra_questions: bool = False, resumed: bool = False) -> list[Any]:
        learner, given = Learner({"checked": prepared}), []
        for query, record in stream.shown_to(learner):
            if resumed and record.step == _SAVED_AT:
                state = probes.saved_and_loaded(learner.classifiers["checked"].state_dict())
                learner.classifiers["checked"] = copy.deepcopy(prepared)
                learner.classifiers["checked"].load_state_dict(state)
            if extra_questions:
                learner.answer(Query(stream.features[0], stream.features[0]))
            scores = learner.answer(query)["checked"]
            given.append([list(scores.labels), scores.values.clone(), scores.unknown])
        return given

    expected = answers()
    if not found.require(
        probes.same(expected, answers()),
        "two copies give different scores on one diary: draw no random numbers, and keep no state on the class",
    ):
        return
    found.require(
        probes.same(expected, answers(extra_questions=True)),
        "`predict` changes its own state, as an extra call alters later scores: do that in `learn`",
    )
    found.require(
        probes.same(expected, answers(resumed=True)),
        "state is lost on saving, so a resumed run differs from an unbroken one: keep what `learn` changes in "
        "buffers (`register_buffer`)",
    )
