"""What many people have taught, for any number of Personalizers."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, Unpack
from uuid import UUID

import numpy as np
from cachetools import LRUCache

from pf_lightning.core.errors import InputError
from pf_lightning.core.tally import Contribution, Tally, point_of
from pf_lightning.data.collections import read_collection
from pf_lightning.data.diary import read_diary
from pf_lightning.data.options import DataOptions
from pf_lightning.encoders.space import StoredSpace
from pf_lightning.files.formats import Format
from pf_lightning.learning.method import contribution_of
from pf_lightning.personalizer.container import pack_arrays, read_stored, unpack_arrays, write_stored
from pf_lightning.personalizer.inputs import checked_foods, checked_key
from pf_lightning.personalizer.recipe import DEFAULT_CONFIG, Configs, Options, make_recipe
from pf_lightning.personalizer.sharing import loaded_encoder
from pf_lightning.personalizer.state import read_state

Id = str | int | UUID
_VIEWS_KEPT = 8


@dataclass(frozen=True)
class _Contributor:
    id: str
    public: bool
    foods: list[tuple[str, ...]]

    def __post_init__(self) -> None:
        if any(checked_foods(foods) != foods for foods in set(self.foods)):
            raise ValueError("a photo has a food twice")


@dataclass(frozen=True)
class _Stored:
    """Each contributor's points are the array that is named by their position."""

    encoder_name: str
    space: StoredSpace
    contributors: list[_Contributor]


_FORMAT = Format("community", _Stored, key="version")


class Community:
    """Other people's labelled photos, as features. Threads may share one, and it may change while it is in use.

    Args:
        config: As for a `Personalizer`. Only its encoder counts.
        **options: `encoder`, `weights` and `device`.
    """

    def __init__(self, config: Configs = DEFAULT_CONFIG, **options: Unpack[Options]) -> None:
        self.embedder = loaded_encoder(make_recipe(config, options, only_encoder=True)).embedder
        self._given: dict[str, Contribution] = {}
        self._tally = Tally.of(self.embedder.encoder.dim)
        self._views: LRUCache[str, Tally] = LRUCache(_VIEWS_KEPT)
        self._lock = threading.RLock()

    @classmethod
    def load(cls, source: str | Path | bytes, config: Configs = DEFAULT_CONFIG, **options: Unpack[Options]) -> Self:
        """Open a saved community. One that was made under another encoder than the config's is refused."""
        packed, name = read_stored(_FORMAT, source)
        stored, arrays = unpack_arrays(_FORMAT, packed, name)
        del packed
        community = cls(config, **options)
        community.embedder.require_space(stored.space, name, stored.encoder_name)
        given = {}
        for position, own in enumerate(stored.contributors):
            points = arrays.get(str(position), np.empty(0))
            if points.dtype != np.int16 or points.shape != (len(own.foods), community.embedder.encoder.dim):
                raise _FORMAT.damaged(name, "its features do not fit its records")
            given[own.id] = Contribution(points, own.foods, own.public)
        community._replace(given)
        return community

    def add(self, contributor: Id, state: Any) -> None:
        """Take a person's records, in place of what they gave before. `state` is a `Personalizer` or a saved one."""
        saved, features, name = read_state(state.to_bytes() if hasattr(state, "learn_diary") else state)
        self.embedder.require_space(saved.space, name, saved.encoder_name)
        if not all(map(self.embedder.could_give, features)):
            raise InputError(f"{name}: its features are not the encoder's length")
        points = np.array(list(map(point_of, features)), np.int16).reshape(len(features), self.embedder.encoder.dim)
        self._replace({_checked_id(contributor): Contribution(points, [record.foods for record in saved.records])})

    def add_diary(self, path: str | Path, prefix: str = "", **options: Any) -> list[str]:
        """Add each person of a diary, whose id is `prefix` and then their name. `options` are those of `data`."""
        patterns = read_diary(DataOptions(str(path), **options)).patterns
        records = {prefix + person: [one for one in own if one.foods] for person, own in patterns.items()}
        self._require_new(records)  # again below, as embedding may take long
        given = {
            name: contribution_of([(r.photo, r.foods) for r in own], self.embedder) for name, own in records.items()
        }
        with self._lock:
            self._require_new(given)
            self._replace(given)
        return [name for name, own in records.items() if own]

    def add_collection(self, contributor: Id, folder: str | Path, skip_bad_photos: bool = False) -> None:
        """Take a folder with a subfolder for each food. Its labels are public, so anyone may be shown them."""
        name, classes = _checked_id(contributor), read_collection(folder, skip_bad_photos)
        photos = [(photo, (label,)) for label, own in classes.items() for photo in own]
        self._replace({name: contribution_of(photos, self.embedder, public=True)})

    def remove(self, contributor: Id) -> None:
        """Leave the community as if they had never joined."""
        with self._lock:
            if (name := _checked_id(contributor)) not in self._given:
                raise InputError(f"the community has no contributor {name!r}")
            self._replace({name: self._given[name].part([])})

    def contributors(self) -> dict[str, int]:
        """Each one's number of records."""
        return dict(sorted(self._tally.photos.items()))

    def seen_by(self, contributor: str | None) -> Tally:
        """All that the others have given."""
        with self._lock:
            if contributor is None or contributor not in self._given:
                return self._tally
            if contributor not in self._views:
                self._views[contributor] = self._tally.minus({contributor: self._given[contributor]})
            return self._views[contributor]

    def to_bytes(self) -> bytes:
        """For a database. `load` opens it."""
        with self._lock:
            given = sorted(self._given.items())
        people = [_Contributor(name, own.public, list(own.foods)) for name, own in given]
        arrays = {str(position): own.points for position, (_, own) in enumerate(given)}
        return pack_arrays(_FORMAT, _Stored(self.embedder.encoder.name, self.embedder.space, people), arrays)

    def save(self, path: str | Path) -> None:
        """Write it atomically. It replaces an earlier community, but no other kind of file."""
        with self._lock:  # or an older one could land after a newer one
            write_stored(_FORMAT, path, self.to_bytes())

    def _require_new(self, names: Iterable[str]) -> None:
        if taken := [name for name in names if name in self._given]:
            raise InputError(
                f"the community has a contributor {taken[0]!r} already. If this is someone else, give the diary a "
                "`prefix`; if it is the same person, `remove` them first"
            )

    def _replace(self, given: dict[str, Contribution]) -> None:
        given = {name: _in_no_order(own) for name, own in given.items()}
        with self._lock:
            self._tally = self._tally.minus({n: self._given[n] for n in given if n in self._given}).plus(given)
            self._given = {name: own for name, own in (self._given | given).items() if own.foods}
            self._views.clear()

    def __repr__(self) -> str:
        photos = self._tally.photos
        return f"<Community on {self.embedder.encoder.name}, {len(photos)} contributors, {photos.total()} records>"


def _checked_id(contributor: object) -> str:
    if (name := checked_key(contributor)) is None:
        raise InputError("a contributor needs an id")
    return name


def _in_no_order(own: Contribution) -> Contribution:
    """The order of someone's meals says more about them than is needed."""
    keys: Sequence[Any] = [(foods, point.tobytes()) for foods, point in zip(own.foods, own.points, strict=True)]
    order = sorted(range(len(keys)), key=keys.__getitem__)
    return own if order == list(range(len(keys))) else own.part(order)
