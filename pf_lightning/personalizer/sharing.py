"""Loaded encoders and prepared classifiers, shared by every Personalizer in the process."""

import json
import os
import threading
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

from cachetools import LRUCache
from PIL import Image

from pf_lightning.classifiers import Classifier, Context
from pf_lightning.data.collections import read_collection
from pf_lightning.encoders import Embedder, Encoder
from pf_lightning.errors import InputError
from pf_lightning.personalizer.config import instantiate
from pf_lightning.personalizer.recipe import Recipe

MAX_ENCODERS = 4
MAX_CLASSIFIERS = 32
T = TypeVar("T")


class Shared(Generic[T]):
    """The most recently used values. Threads that want a missing one wait for one build, and hold up no others."""

    def __init__(self, size: int) -> None:
        self._values: LRUCache[Hashable, T] = LRUCache(size)
        self._builders: WeakValueDictionary[Hashable, threading.RLock] = WeakValueDictionary()
        self._lock = threading.Lock()

    def get(self, key: Hashable, build: Callable[[], T]) -> T:
        with self._lock:
            builder = self._builders.setdefault(key, threading.RLock())
        with builder:
            with self._lock:
                if key in self._values:
                    return self._values[key]
            value = build()
            with self._lock:
                self._values[key] = value
            return value


class LoadedEncoder:
    """It owns the classifiers prepared under it, so that they cannot keep it in memory once it is dropped."""

    def __init__(self, recipe: Recipe) -> None:
        encoder = recipe.encoder if isinstance(recipe.encoder, Encoder) else instantiate("encoder", recipe.encoder)
        self.embedder = Embedder(encoder, recipe.device)
        self._classifiers: Shared[Classifier] = Shared(MAX_CLASSIFIERS)
        # The embedder builds these on first use, and racing threads would each build their own.
        self.fingerprint = self.embedder.fingerprint
        self.embedder.embed(Image.new("RGB", (1, 1)))

    def prepared(self, recipe: Recipe) -> Classifier:
        names = (recipe.vocabulary, frozenset(recipe.aliases.items()))
        key = (_identity(recipe.classifier), _identity(recipe.base and os.fspath(recipe.base)), names, recipe.tuning)
        return self._classifiers.get(key, lambda: self._prepare(recipe))

    def _prepare(self, recipe: Recipe) -> Classifier:
        (classifier,) = instantiate("classifiers", {"only": recipe.classifier}).values()
        if recipe.tuning and any(getattr(part, "search_space", None) for part in classifier.modules()):
            raise InputError(
                f"`fit` tunes {recipe.name} on {recipe.tuning}, and a Personalizer does not. Copy the `tuned` values "
                "from the run's summary.json into the classifier's init_args, and remove data.tuning"
            )
        base = None if recipe.base is None else read_collection(recipe.base)
        classifier.prepare(Context.build(self.embedder, base, recipe.vocabulary, recipe.aliases))
        return classifier


_encoders: Shared[LoadedEncoder] = Shared(MAX_ENCODERS)


def loaded_encoder(recipe: Recipe) -> LoadedEncoder:
    encoder = recipe.encoder if isinstance(recipe.encoder, Encoder) else _identity(recipe.encoder)
    return _encoders.get((encoder, str(recipe.device)), lambda: LoadedEncoder(recipe))


def _identity(settings: object) -> Hashable:
    """Changes with the settings, and with any file or folder that they name."""
    return json.dumps(settings, sort_keys=True), tuple(_stamps(settings))


def _stamps(value: object) -> Iterator[Hashable]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _stamps(item)
    # Unlike Path's, these tests take any text, however long.
    elif isinstance(value, str) and os.path.exists(named := os.path.expanduser(value)):  # noqa: PTH110, PTH111
        for path in filter(Path.is_file, [Path(named), *Path(named).rglob("*")]):
            status = path.stat()
            yield str(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
