"""Which encoder, classifier and names a Personalizer runs: from a config or a state, then the caller's options."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

import torch

from pf_lightning.data.vocabulary import read_aliases, read_vocabulary
from pf_lightning.encoders import Encoder
from pf_lightning.errors import InputError
from pf_lightning.labels import food_key
from pf_lightning.personalizer.config import DEFAULT_CLASSIFIERS, DEFAULT_ENCODER, Configs, read_settings, resolve
from pf_lightning.personalizer.inputs import checked_label
from pf_lightning.personalizer.state import State
from pf_lightning.personalizer.trust import Spec, needed_from_caller


class Options(TypedDict, total=False):
    """What a caller may set in place of the config's or the state's choice. None leaves that choice."""

    classifier: str | None
    encoder: Encoder | None
    weights: str | Path | None
    vocabulary: str | Path | Iterable[str] | None
    aliases: str | Path | Mapping[str, str] | None
    base: str | Path | None
    device: str | torch.device | None


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a prediction, apart from the person's records.

    Attributes:
        name: The classifier's name in its config.
        vocabulary: None stands for the shipped one.
        tuning: The diary on which the config has `fit` tune the classifier.
    """

    name: str
    encoder: Spec | Encoder
    classifier: Spec
    vocabulary: tuple[str, ...] | None
    aliases: dict[str, str]
    base: str | Path | None
    tuning: str | None
    device: str | torch.device | None


def recipe_from_config(configs: Configs, options: Options, state: State | None = None) -> Recipe:
    """A state lends its vocabulary, its aliases and its choice of classifier, where nothing else gives them."""
    settings = [("model.encoder", DEFAULT_ENCODER), *read_settings(configs)]
    if not any(key == "model.classifiers" and value is not None for key, value in settings):
        settings.insert(0, ("model.classifiers", DEFAULT_CLASSIFIERS))
    if dict(settings).get("model.ssl") and options.get("weights") is None and options.get("encoder") is None:
        raise InputError(
            "this config adapts its encoder (model.ssl), and a Personalizer runs frozen ones. Give as `weights` an "
            "encoder that `fit --save_encoders true` wrote to people/, or use a config without model.ssl"
        )
    return _recipe(settings, options, state)


def recipe_from_state(state: State, source: str, options: Options) -> Recipe:
    settings: list[tuple[str, Any]] = [("model.classifiers", {state.method: state.classifier})]
    if needed := needed_from_caller(state.classifier):
        raise InputError(f"{source}: its classifier needs {needed}. A state cannot choose that: give its `config`")
    if options.get("encoder") is None:
        spec = state.encoder_spec
        if spec and options.get("weights") is not None and isinstance(spec.get("init_args"), dict):
            spec = spec | {"init_args": spec["init_args"] | {"weights": None}}
        if needed := needed_from_caller(spec):
            raise InputError(
                f"{source}: its encoder, {state.encoder}, needs {needed}. A state cannot choose that: "
                "give the `weights`, `config` or `encoder` that it was made with"
            )
        settings.append(("model.encoder", spec))
    return _recipe(settings, options, state)


def _recipe(settings: list[tuple[str, Any]], options: Options, state: State | None) -> Recipe:
    if unknown := sorted(options.keys() - Options.__optional_keys__):
        raise TypeError(f"no option {unknown[0]!r}. The options are: {', '.join(Options.__annotations__)}")
    classifiers = resolve("classifiers", settings)
    name = _choose(list(classifiers), options.get("classifier"), state.method if state else None)
    chosen: dict[str, Any] = {"vocabulary": state and state.vocabulary, "aliases": state and state.aliases}
    chosen |= {key.removeprefix("data."): value for key, value in dict(settings).items() if value is not None}
    chosen |= {key: value for key, value in options.items() if value is not None}
    return Recipe(
        name,
        _encoder(settings, options.get("encoder"), options.get("weights")),
        classifiers[name],
        None if chosen["vocabulary"] is None else _vocabulary(chosen["vocabulary"]),
        _aliases(chosen["aliases"] or {}),
        chosen.get("base"),
        chosen.get("tuning"),
        options.get("device"),
    )


def _choose(names: list[str], wanted: str | None, saved: str | None) -> str:
    name = wanted or (names[0] if len(names) == 1 else saved)
    if name is None or name not in names:
        cause = f"there is no classifier {wanted!r}" if wanted else "a Personalizer runs one classifier"
        raise InputError(f"{cause}. Give as `classifier` one of: {', '.join(names)}")
    return name


def _encoder(settings: list[tuple[str, Any]], given: Encoder | None, weights: str | Path | None) -> Spec | Encoder:
    if given is None:
        adapted = [] if weights is None else [("model.encoder", {"init_args": {"weights": os.fspath(weights)}})]
        return resolve("encoder", settings + adapted)
    if not isinstance(given, Encoder):
        raise InputError(f"`encoder` is an Encoder, such as TimmEncoder(...), not {type(given).__name__}")
    if weights is not None:
        raise InputError("give `encoder` or `weights`, not both: an encoder brings its own weights")
    return given


def _vocabulary(given: str | Path | Iterable[str]) -> tuple[str, ...]:
    if isinstance(given, str | Path):
        return tuple(read_vocabulary(given))
    names: dict[str, str] = {}
    for name in map(checked_label, given):
        names.setdefault(food_key(name), name)
    if not names:
        raise InputError("the vocabulary has no names")
    return tuple(names.values())


def _aliases(given: str | Path | Mapping[str, str]) -> dict[str, str]:
    if isinstance(given, str | Path):
        return read_aliases(given)
    return {food_key(checked_label(name)): checked_label(label) for name, label in given.items()}
