"""Choosing a classifier's settings on other people's diaries."""

import copy
import inspect
from collections.abc import Sequence
from typing import Any

import torch

from pf_lightning.classifiers.base import Classifier
from pf_lightning.classifiers.context import Context, Stream


def tune(classifier: Classifier, context: Context, streams: Sequence[Stream]) -> dict[str, Any]:
    """Search one setting at a time, and return those chosen by dotted name. A setting not at its default is kept."""
    chosen: dict[str, Any] = {}
    best: float | None = None

    def attempt(part: Classifier, prefix: str, name: str, values: Sequence[Any]) -> None:
        nonlocal best
        kept = getattr(part, name)
        if kept != inspect.signature(type(part)).parameters[name].default:
            return
        if best is None:
            best = mean_accuracy(classifier, streams)
        for value in [value for value in values if value != kept]:
            setattr(part, name, value)
            classifier.prepare(context)
            if (accuracy := mean_accuracy(classifier, streams)) > best:
                best, kept = accuracy, value
        setattr(part, name, kept)
        classifier.prepare(context)
        chosen[f"{prefix}.{name}".lstrip(".")] = kept

    for prefix, part in list(classifier.named_modules()):
        if isinstance(part, Classifier):
            for name, values in part.search_space.items():
                attempt(part, prefix, name, values)
            for name, value in part.fit_settings(streams).items():
                attempt(part, prefix, name, [value])
    return chosen


@torch.no_grad()
def mean_accuracy(prepared: Classifier, streams: Sequence[Stream]) -> float:
    """Cumulative accuracy at the last step, averaged over people, with the encoder frozen."""
    total = 0.0
    for stream in streams:
        classifier, hits = copy.deepcopy(prepared), 0
        for query, memory, label in stream.replay():
            if len(memory):
                classifier.learn(memory)
            hits += classifier.predict(query, memory).rank(label) == 1
        total += hits / len(stream.labels)
    return total / len(streams)
