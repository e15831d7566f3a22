"""Choosing a classifier's settings on other people's diaries."""

import inspect
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

from pf_lightning.classifiers import Classifier, Context
from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key
from pf_lightning.learning.outcomes import scored_foods
from pf_lightning.learning.streams import Stream


def tune(classifier: Classifier, context: Context, streams: Sequence[Stream]) -> dict[str, Any]:
    """Search one setting at a time, and return those chosen by dotted name. A setting not at its default is kept."""
    chosen: dict[str, Any] = {}
    best: float | None = None

    def attempt(part: Classifier, prefix: str, name: str, values: Sequence[Any]) -> None:
        nonlocal best
        kept = getattr(part, name)
        if kept != _default(part, name):
            return
        if best is None:
            best = mean_accuracy(classifier, streams, context.same_food)
        for value in [value for value in values if value != kept]:
            setattr(part, name, value)
            classifier.prepare(context)
            if (accuracy := mean_accuracy(classifier, streams, context.same_food)) > best:
                best, kept = accuracy, value
        setattr(part, name, kept)
        classifier.prepare(context)
        chosen[f"{prefix}.{name}".lstrip(".")] = kept

    for prefix, part in list(classifier.named_modules()):
        if isinstance(part, Classifier):
            for name, values in part.search_space.items():
                attempt(part, prefix, name, values)
            for name, value in part.fit_settings(
                step for stream in streams for step in stream.steps(context.same_food)
            ).items():
                attempt(part, prefix, name, [value])
    return chosen


def mean_accuracy(prepared: Classifier, streams: Sequence[Stream], same_food: Callable[[str], str] = food_key) -> float:
    """Cumulative F1 at the last step, averaged over the people who have a score, with the encoder frozen."""
    people = [
        [o.f1 for o in stream.outcomes({"tuning": prepared}, same_food) if scored_foods(o.record)] for stream in streams
    ]
    if not any(people):
        raise InputError("`data.tuning` has nothing to score: each record has no label, or repeats a photo")
    return fmean(fmean(scores) for scores in people if scores)


def _default(part: Classifier, name: str) -> Any:
    """That of the nearest class that takes the setting as an argument. Where none does, it cannot have been moved."""
    for kind in type(part).__mro__:
        if parameter := inspect.signature(kind.__init__).parameters.get(name):  # type: ignore[misc]
            return parameter.default
    return getattr(part, name)
