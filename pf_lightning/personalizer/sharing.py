"""Loaded encoders and prepared classifiers, shared by every Personalizer in the process.

Threads that want a missing one wait for one build, and hold up no others.
"""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Condition
from typing import Any

from cachetools import LRUCache, cached

from pf_lightning.core.errors import InputError
from pf_lightning.data.sources import Prior
from pf_lightning.encoders import Embedder
from pf_lightning.encoders.hub import pinned
from pf_lightning.learning.config import flatten, named_files
from pf_lightning.learning.method import Method, PreparedMethod
from pf_lightning.learning.parser import pin_encoder
from pf_lightning.personalizer.recipe import Recipe, stored_part

MAX_ENCODERS = 4
MAX_CLASSIFIERS = 32


class LoadedEncoder:
    """It owns the methods prepared under it, so that they cannot keep it in memory once it is dropped.

    Attributes:
        stored: How a state names it; None for the caller's own object.
        prepared: Gives a recipe's method.
    """

    def __init__(self, recipe: Recipe) -> None:
        self.embedder = Embedder(recipe.encoder or recipe.build("encoder"), recipe.device)
        spec = recipe.parsed.model.encoder.clone()
        pin_encoder(spec, self.embedder.encoder)
        self.stored = None if recipe.encoder else stored_part(spec.as_dict())
        shared = cached(LRUCache(MAX_CLASSIFIERS), _method_key, condition=Condition())
        self.prepared = shared(partial(_prepare, self.embedder))
        self.embedder.prepare()  # now, so that the first photo does not wait for it
        if recipe.encoder is None and self.embedder.space.weights is None:
            self.embedder.encoder.release_weights()


def _prepare(embedder: Embedder, recipe: Recipe) -> PreparedMethod:
    method = Method(embedder.encoder, recipe.build("classifiers"))
    parts = method.classifiers[recipe.name].modules()
    if recipe.data.tuning and any(getattr(part, "search_space", None) for part in parts):
        raise InputError(
            f"`fit` tunes {recipe.name} on {recipe.data.tuning}, and a Personalizer does not. Copy the `tuned` "
            "values from the run's summary.json into the classifier's init_args, and remove `data.tuning`"
        )
    prior = replace(Prior.read(recipe.data), vocabulary=recipe.vocabulary, aliases=recipe.aliases)
    return PreparedMethod(method, embedder, prior)


def _encoder_key(recipe: Recipe) -> Hashable:
    return recipe.encoder or _identity(recipe.specs["encoder"]), str(recipe.device)


def _method_key(recipe: Recipe) -> Hashable:
    base = _stamps(Path(recipe.data.base).expanduser()) if recipe.data.base else None
    return _identity(recipe.specs["classifiers"]), recipe.data, base, recipe.vocabulary, *recipe.aliases.items()


@cached(LRUCache(MAX_ENCODERS), _encoder_key, condition=Condition())
def loaded_encoder(recipe: Recipe) -> LoadedEncoder:
    return LoadedEncoder(recipe)


def _identity(specs: dict[str, Any]) -> Hashable:
    """Changes with the settings, and with any file that they name."""
    plain = {name: value.get("class_path") if isinstance(value, dict) else value for name, value in flatten(specs)}
    if isinstance(model := plain.get("name"), str):
        plain["name"] = pinned(model)
    return repr(plain), tuple(_stamps(path) for _, path in named_files(specs, folders=True))


def _stamps(place: Path) -> Hashable:
    files = ((path, path.stat()) for path in filter(Path.is_file, [place, *place.rglob("*")]))
    return tuple(
        (path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns) for path, status in files
    )
