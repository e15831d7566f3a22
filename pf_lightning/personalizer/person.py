"""The Personalizer."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Self, Unpack
from uuid import UUID

from filelock import FileLock
from torch import Tensor

from pf_lightning.core.errors import InputError
from pf_lightning.core.meal import Meal
from pf_lightning.data.records import Record
from pf_lightning.files.atomic import PRIVATE_FILE, make_folder
from pf_lightning.personalizer.container import pack, write_stored
from pf_lightning.personalizer.embedding import Embedding, PhotoSource, embed_all
from pf_lightning.personalizer.history import History
from pf_lightning.personalizer.inputs import (
    check_top_k,
    checked_batch,
    checked_foods,
    checked_key,
    checked_renaming,
    checked_time,
)
from pf_lightning.personalizer.recipe import DEFAULT_CONFIG, Configs, Options, Recipe, make_recipe
from pf_lightning.personalizer.records import LearntRecord
from pf_lightning.personalizer.sharing import loaded_encoder
from pf_lightning.personalizer.state import STATE, State, read_state
from pf_lightning.personalizer.suggestions import Suggestions
from pf_lightning.personalizer.teaching import Lesson, teach_diary, teach_meal

Foods = str | Iterable[str]


class Personalizer:
    """One person's food classifier. Threads may share one, and all in a process share their loaded encoders.

    Args:
        config: A `fit` config: a shipped one's name, a YAML file, a run's folder or a dict of settings; or a list
            of these, in which later ones win.
        **options: `classifier`, `encoder`, `weights`, `vocabulary`, `aliases`, `closed_list`, `base`, `community`,
            `contributor` and `device`.

    Attributes:
        method: The classifier's name in its config.
        embedder: The shared encoder.
    """

    def __init__(self, config: Configs = DEFAULT_CONFIG, **options: Unpack[Options]) -> None:
        self._start(make_recipe(config, options))

    @classmethod
    def from_config(cls, config: Configs, **options: Unpack[Options]) -> Self:
        """A new person under the encoder and classifier of a `fit` config."""
        return cls(config, **options)

    @classmethod
    def load(
        cls, source: str | Path | bytes | memoryview, config: Configs | None = None, **options: Unpack[Options]
    ) -> Self:
        """Open a saved state, under its own method unless `config` gives one. Another encoder is refused."""
        state, features, name = read_state(source)
        me = cls.__new__(cls)
        me._start(make_recipe(config, options, state, name), state, features, name)
        return me

    @classmethod
    @contextmanager
    def editing(cls, path: str | Path, config: Configs | None = None, **options: Unpack[Options]) -> Iterator[Self]:
        """Load the state or start one, and save it if the block succeeds. Other editors of the file wait."""
        real = Path(path).expanduser().resolve()
        lock = real.with_name(f".{real.name}.lock")
        make_folder(real.parent)
        lock.touch(PRIVATE_FILE)
        with FileLock(lock):
            me = cls.load(path, config, **options) if real.exists() else cls(config or (), **options)
            yield me
            me.save(path)

    def _start(
        self, recipe: Recipe, state: State | None = None, features: Sequence[Tensor] = (), name: str = ""
    ) -> None:
        loaded = loaded_encoder(recipe)
        self.embedder, self.method = loaded.embedder, recipe.name
        self._recipe, self._lock = recipe, threading.RLock()
        self._stored_encoder = loaded.stored or (state.encoder if state else None)
        if state is not None:
            self.embedder.require_space(state.space, name, state.encoder_name)
        if not all(map(self.embedder.could_give, features)):
            raise STATE.damaged(name, "its features are not the encoder's length")
        prepared = loaded.prepared(recipe)
        if (community := recipe.community) is not None:
            self.embedder.require_space(community.embedder.space, "the community", community.embedder.encoder.name)
            prepared.require_community_reader()
        self._context, self._history = prepared.context, History(prepared, state, features)

    def embed(self, photo: PhotoSource) -> Embedding:
        """Run the encoder once, for a `predict` now and a `learn` later."""
        return embed_all(self.embedder, [photo])[0]

    def embed_all(self, photos: Iterable[PhotoSource]) -> list[Embedding]:
        """`embed` for each photo, and faster than one at a time."""
        return embed_all(self.embedder, checked_batch(photos, "photos"))

    def predict_all(
        self,
        photos: Iterable[PhotoSource],
        top_k: int | None = 5,
        eaten_at: Iterable[datetime | str | None] | None = None,
    ) -> list[Suggestions]:
        """`predict` for each photo, and faster than one at a time. `eaten_at` has a time, or None, for each."""
        check_top_k(top_k)
        photos = checked_batch(photos, "photos")
        times = [None] * len(photos) if eaten_at is None else checked_batch(eaten_at, "eaten_at")
        if len(times) != len(photos):
            raise InputError(f"there are {len(photos)} photos, and {len(times)} times in eaten_at")
        return [self.predict(photo, top_k, time) for photo, time in zip(self.embed_all(photos), times, strict=True)]

    def predict(self, photo: PhotoSource, top_k: int | None = 5, eaten_at: datetime | str | None = None) -> Suggestions:
        """The `top_k` likeliest foods, or with None all of them. With no `eaten_at`, the photo's EXIF gives it."""
        check_top_k(top_k)
        time = checked_time(eaten_at)
        embedding = self.embed(photo)
        features = embedding.features_under(self.embedder)
        community = self._recipe.community
        others = None if community is None else community.seen_by(self._recipe.contributor)
        with self._lock:
            if eaten_at is None:
                time = self._history.like_the_rest(embedding.taken_at)
            return Suggestions.of(self._history.predict(features, time, others), top_k, self._context.listed)

    def learn(
        self,
        photo: PhotoSource,
        label: Foods,
        eaten_at: datetime | str | None = None,
        key: str | int | UUID | None = None,
    ) -> LearntRecord:
        """Teach a meal's food, or a list of its foods. A meal that is known already is updated, not added again.

        A meal is its photo at its time, unless `key` gives the caller's own name for it. A new meal with no
        `eaten_at` takes the time in the photo's EXIF.
        """
        foods, time, key = checked_foods(label), checked_time(eaten_at), checked_key(key)
        embedding = self.embed(photo)
        features = embedding.features_under(self.embedder)
        from_exif = embedding.taken_at if eaten_at is None else None
        with self._lock:
            return teach_meal(self._history, Meal(embedding.photo, foods, time), features, key, from_exif)

    def learn_diary(self, pattern: Sequence[Record], restore_forgotten: bool = False) -> Lesson:
        """What the `learn` command does with this person's records in a diary."""
        with self._lock:
            return teach_diary(self._history, pattern, self.embedder.look_at, restore_forgotten)

    def relabel(self, record: LearntRecord | int, label: Foods) -> LearntRecord:
        """Predict as if the record had been learnt with this food, or these foods."""
        with self._lock:
            found = self._history.find(record)
            self._history.store([corrected := found.saying(checked_foods(label), found.eaten_at)])
        return corrected

    def retime(self, record: LearntRecord | int, eaten_at: datetime | str | None) -> LearntRecord:
        """Predict as if the record had been learnt with this time."""
        with self._lock:
            found, time = self._history.find(record), checked_time(eaten_at)
            # Or times could not be given their offsets one by one.
            gains_offset = time is not None and time.replace(tzinfo=None) == found.eaten_at
            self._history.store([corrected := found.saying(found.foods, time)], may_mix=gains_offset)
        return corrected

    def rename(self, old: Foods | Mapping[str, str], new: str | None = None) -> list[LearntRecord]:
        """Rename a food or merge several, in all records; a dict gives each its own new name. Returns those changed."""
        with self._lock:
            return self._history.rename(checked_renaming(old, new))

    def forget(self, record: LearntRecord | int) -> None:
        """Predict as if the record had never been learnt, and delete from the cache what came from it."""
        with self._lock:
            self._history.forgotten.add(found := self._history.find(record))
            self._history.remove(found)

    def records(self) -> list[LearntRecord]:
        """In the order of eating."""
        with self._lock:
            return [record for record, _ in self._history.in_order()]

    def to_bytes(self) -> bytes:
        """The state, for a database. `load` opens it."""
        history = self._history
        with self._lock:
            entries = list(history.entries.values())
            state = replace(
                self._recipe.blank_state(self.embedder, self._stored_encoder),
                next_id=history.next_id,
                records=[record for record, _ in entries],
                forgotten=history.forgotten,
                renamed=history.renamed,
            )
            return pack(STATE, state, [features for _, features in entries], self.embedder.encoder.dim)

    def save(self, path: str | Path) -> None:
        """Write the state atomically. It replaces an earlier state, but no other kind of file."""
        with self._lock:  # or an older state could land after a newer one
            write_stored(STATE, path, self.to_bytes())

    def __repr__(self) -> str:
        return f"<Personalizer {self.method} on {self.embedder.encoder.name}, {len(self._history.entries)} records>"
