"""A method: an encoder, the classifiers that read its features, and how the encoder learns."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from pf_lightning.classifiers import Classifier, Context, NearestNeighbour
from pf_lightning.classifiers.base import reads_community
from pf_lightning.core.errors import InputError
from pf_lightning.core.meal import PhotoFile
from pf_lightning.core.tally import Contribution, Tally, point_of
from pf_lightning.data.sources import Prior, Sources
from pf_lightning.encoders import Embedder, Encoder, TimmEncoder
from pf_lightning.encoders.moving import ADDED, find_layer
from pf_lightning.files.terminal import track
from pf_lightning.learning.learner import Learner
from pf_lightning.learning.streams import Stream
from pf_lightning.learning.tuning import tune
from pf_lightning.ssl import RandomDualInstance, Sampler, SSLMethod
from pf_lightning.ssl.update import Adapter, Schedule

DEFAULT_ENCODER = TimmEncoder
DEFAULT_CLASSIFIERS = {"1nn": NearestNeighbour}
Tuned = Mapping[str, Mapping[str, Any]]
"""For each classifier, its chosen settings by dotted name."""


class Method:
    """The `model` section of a config. The objects given are never changed.

    Args:
        encoder: Photo to feature; by default timm's ResNet-50.
        classifiers: The rules to score, by name, all on the same features; by default 1-NN.
        ssl: The self-supervised update after each photo; null keeps the encoder frozen.
        sampler: Which photos make an update's pairs; by default RS+DIL.
    """

    def __init__(
        self,
        encoder: Encoder | None = None,
        classifiers: dict[str, Classifier] | None = None,
        ssl: SSLMethod | None = None,
        sampler: Sampler | None = None,
        **schedule: Any,
    ) -> None:
        if classifiers == {}:
            raise InputError("`model.classifiers` is empty, so there is nothing to score")
        self.schedule = Schedule(**schedule)
        self.encoder = encoder or DEFAULT_ENCODER()
        self.classifiers = classifiers or {name: kind() for name, kind in DEFAULT_CLASSIFIERS.items()}
        if self.schedule.refresh_every > 1 or not all(one.goes_by_nearest for one in self.classifiers.values()):
            self.schedule = replace(self.schedule, refresh_lazily=False)
        self.ssl = ssl
        self.sampler = sampler or RandomDualInstance()
        if ssl is not None and self.schedule.train_from is not None:
            find_layer(self.encoder, self.schedule.train_from)  # A wrong name should not wait for the embedding.

    def describe_update(self) -> str:
        """`frozen`, or the SSL method and every way in which its training is reduced."""
        if self.ssl is None:
            return "frozen"
        schedule = self.schedule
        layers = {None: "all layers", "last": "last block only", ADDED: "an added layer only"}.get(
            schedule.train_from, f"from {schedule.train_from} on"
        )
        parts = [f"{type(self.ssl).__name__} at rate {self.ssl.lr:g}", type(self.sampler).__name__, layers]
        if schedule.refresh_every > 1:
            parts.append(f"re-embedding every {schedule.refresh_every}")
        if schedule.refresh_lazily:
            parts.append("re-embedding lazily")
        if schedule.stored_views is not None:
            parts.append(
                f"{schedule.stored_views} stored views a photo" if schedule.stored_views else "no augmentation"
            )
        if schedule.average_views:
            parts.append("features averaged over the views")
        if schedule.update_from > 2:
            parts.append(f"updates from t = {schedule.update_from}")
        return ", ".join(parts)


class PreparedMethod:
    """A method after the work that is the same for everyone. It makes each person's learner."""

    def __init__(self, method: Method, embedder: Embedder, prior: Prior) -> None:
        self.method, self.embedder = method, embedder
        self.context = Context.build(embedder, prior)
        self.classifiers = copy.deepcopy(method.classifiers)
        for classifier in self.classifiers.values():
            classifier.prepare(self.context)
        self.tuned: Tuned = {}
        self.community = prior.community
        if self.community is not None:
            self.require_community_reader()

    def require_community_reader(self) -> None:
        if not any(map(reads_community, self.classifiers.values())):
            raise InputError(
                f"no classifier here reads a community ({', '.join(self.classifiers)}): "
                "use a config with `Personal`, such as personal_open"
            )

    def tune(self, sources: Sources, seed: int) -> None:
        """Choose the classifiers' settings on the tuning diary, if there is one, under the scored one's feedback."""
        if sources.tuning is not None:
            streams = [
                replace(Stream.of(pattern, self.embedder), feedback=sources.options.feedback, seed=seed)
                for pattern in sources.tuning.patterns.values()
            ]
            named = track(self.classifiers.items(), "tuning", len(self.classifiers))
            self.tuned = {name: tune(classifier, self.context, streams) for name, classifier in named}

    def adopt(self, tuned: Tuned) -> None:
        """Take the settings that `tune` chose in another process."""
        for name, settings in tuned.items():
            for dotted, value in settings.items():
                part, _, setting = dotted.rpartition(".")
                setattr(self.classifiers[name].get_submodule(part), setting, value)
            self.classifiers[name].prepare(self.context)
        self.tuned = tuned

    def learner(self, seed: object = 0, person: str | None = None) -> Learner:
        """A new person's. With the step, `seed` decides everything random in it. `person` is the scored diary's."""
        method, adapter = self.method, None
        if method.ssl is not None:
            adapter = Adapter(self.embedder, method.ssl, method.sampler, method.schedule, seed)
        return Learner(self.classifiers, adapter, self.context.same_food, self._community_of(person))

    def _community_of(self, person: str | None) -> Tally | None:
        if self.community is None or person is None:
            return None
        given, tally = self._everyone
        return tally.minus({name: given[name].part(rows) for name, rows in self.community.hidden[person].items()})

    @cached_property
    def _everyone(self) -> tuple[dict[str, Contribution], Tally]:
        assert self.community is not None
        records = self.community.records
        together = contribution_of([(r.photo, r.foods) for own in records.values() for r in own], self.embedder)
        ends = np.cumsum([len(own) for own in records.values()])
        given = {
            name: Contribution(points, [record.foods for record in own])
            for (name, own), points in zip(records.items(), np.split(together.points, ends), strict=False)
        }
        return given, Tally.of(self.embedder.encoder.dim, given)


def contribution_of(
    photos: Sequence[tuple[PhotoFile, tuple[str, ...]]], embedder: Embedder, public: bool = False
) -> Contribution:
    """From photos with their foods."""
    found = {digest: point_of(features) for digest, features in embedder.looks([photo for photo, _ in photos])}
    points = np.array([found[photo.digest] for photo, _ in photos], np.int16).reshape(-1, embedder.encoder.dim)
    return Contribution(points, [foods for _, foods in photos], public)
