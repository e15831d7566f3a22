"""Which encoder, classifier and names a Personalizer runs: from a config or a state, then the caller's options."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Protocol, TypedDict, runtime_checkable
from uuid import UUID

import torch
from jsonargparse import Namespace
from pydantic import TypeAdapter

from pf_lightning.core.errors import InputError
from pf_lightning.core.labels import food_key
from pf_lightning.core.tally import Tally
from pf_lightning.data.options import DataOptions
from pf_lightning.data.vocabulary import FoodList, read_aliases, read_food_list
from pf_lightning.encoders import Embedder, Encoder
from pf_lightning.learning.config import Config, Settings, is_run_folder, read_config
from pf_lightning.learning.parser import FIT_ONLY, Parser
from pf_lightning.personalizer.inputs import checked_key, checked_label
from pf_lightning.personalizer.parts import Part, PlugIn, StoredClassifier, StoredEncoder, as_part
from pf_lightning.personalizer.state import State

DEFAULT_CONFIG = "personal_open"
Configs = Config | Sequence[Config]
_NONE = (None, "null")  # The command line gives text.
_PARTS: TypeAdapter[Any] = TypeAdapter(StoredEncoder | StoredClassifier)


@runtime_checkable
class SharedRecords(Protocol):
    """What a Personalizer needs of a `Community`."""

    embedder: Embedder

    def seen_by(self, contributor: str | None) -> Tally: ...


class Options(TypedDict, total=False):
    """What a caller may set in place of the config's or the state's choice. None leaves that choice."""

    classifier: str | None
    encoder: Encoder | None
    weights: str | Path | None
    vocabulary: str | Path | Iterable[str] | None
    aliases: str | Path | Mapping[str, str] | None
    closed_list: bool | None
    base: str | Path | None
    community: SharedRecords | None
    contributor: str | int | UUID | None
    device: str | torch.device | None


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a prediction, apart from the person's records.

    Attributes:
        name: The classifier's name in its config.
        parsed: A config with that classifier alone.
        encoder: The caller's own, in place of the config's.
        vocabulary: None stands for the shipped one.
    """

    name: str
    parsed: Namespace
    encoder: Encoder | None
    data: DataOptions
    vocabulary: FoodList | None
    aliases: dict[str, str]
    device: str | torch.device | None
    community: SharedRecords | None
    contributor: str | None

    @property
    def specs(self) -> dict[str, Any]:
        """The `encoder` and the `classifiers`, as in a config."""
        return dict(self.parsed.model.as_dict())

    def build(self, part: str) -> Any:
        return _parser().build(self.parsed, f"model.{part}")

    def blank_state(self, embedder: Embedder, encoder: StoredEncoder | None) -> State:
        """That of someone with no records."""
        foods = self.vocabulary
        return State(
            encoder_name=embedder.encoder.name,
            space=embedder.space,
            encoder=encoder,
            method=self.name,
            classifier=stored_part(self.specs["classifiers"][self.name]),
            vocabulary=tuple(foods) if foods else None,
            codes={name: code for name, code in foods.entries if code} if foods else {},
            closed_list=self.data.closed_list,
            aliases=self.aliases,
            next_id=1,
            records=[],
        )


def make_recipe(
    configs: Configs | None, options: Options, state: State | None = None, source: str = "", only_encoder: bool = False
) -> Recipe:
    """Settings with no file among them adjust the method that would apply without them: the state's, or the default."""
    if unknown := sorted(options.keys() - Options.__optional_keys__):
        raise TypeError(f"no option {unknown[0]!r}. The options are: {', '.join(Options.__annotations__)}")
    encoder, weights = options.get("encoder"), options.get("weights")
    if not isinstance(encoder, Encoder | None):
        raise InputError(f"`encoder` is an Encoder, such as TimmEncoder(...), not {type(encoder).__name__}")
    if encoder is not None and weights is not None:
        raise InputError("give `encoder` or `weights`, not both: an encoder brings its own weights")
    stack = _stacked(configs)
    if all(isinstance(config, Mapping) for config in stack):
        stack.insert(0, DEFAULT_CONFIG if state is None else _own_method(state, source, options))
    written = [read_config(config) for config in stack]
    layers = [_trusted(config, settings) for config, settings in zip(stack, written, strict=True)]
    if encoder is not None:
        layers = [{key: value for key, value in one.items() if not key.startswith("model.encoder")} for one in layers]
    elif weights is not None:
        layers.append({"model.encoder.weights": os.fspath(weights)})
    elif {key: value for settings in written for key, value in settings.items()}.get("model.ssl") not in _NONE:
        raise InputError(
            "this config adapts its encoder, and a Personalizer runs frozen ones. Give as `weights` an encoder that "
            "`fit` saved in its people folder, or use a config without `model.ssl`"
        )
    parsed = _parsed(_parser().expand(layers)).clone()
    names = list(parsed.model.classifiers)
    name = names[0] if only_encoder else _choose(names, options.get("classifier"), state.method if state else None)
    parsed.model.classifiers = {name: parsed.model.classifiers[name]}
    data = DataOptions(**parsed.data.as_dict())
    vocabulary = _vocabulary(_first(options.get("vocabulary"), data.vocabulary, state and state.food_list))
    aliases = _aliases(_first(options.get("aliases"), data.aliases, state and state.aliases))
    closed = _first(options.get("closed_list"), data.closed_list or bool(state and state.closed_list))
    if closed and vocabulary is None:
        raise InputError("`closed_list` needs the list: give it as `vocabulary`")
    base = options.get("base") or data.base
    community = options.get("community")
    if not isinstance(community, SharedRecords | None):
        raise InputError(f"`community` is a Community, such as Community.load(...), not {type(community).__name__}")
    if data.community and community is None and not only_encoder:
        raise InputError("this config has `data.community`, which `fit` reads. Give a Community as `community`")
    data = replace(data, base=base and os.fspath(base), vocabulary=None, aliases=None, community=None)
    data, contributor = replace(data, closed_list=bool(closed)), checked_key(options.get("contributor"))
    return Recipe(name, parsed, encoder, data, vocabulary, aliases, options.get("device"), community, contributor)


def without_community(configs: Configs | None) -> list[Config]:
    """For a caller that has no use for the diaries that a `fit` config names as `data.community`."""
    return [*_stacked(configs), {"data.community": None}]


def _stacked(configs: Configs | None) -> list[Config]:
    return [configs] if isinstance(configs, str | Path | Mapping) else list(configs or [])


def stored_part(spec: Any) -> Any:
    return _PARTS.validate_python(as_part(spec))


@cache
def _parser() -> Parser:
    parser = Parser.of("", None, FIT_ONLY)
    parser.add_data(only=("base", "tuning", "community", "vocabulary", "aliases", "closed_list", "skip_bad_photos"))
    parser.add_method(training=False)
    return parser


@lru_cache(maxsize=128)
def _parsed(words: tuple[str, ...]) -> Namespace:
    return _parser().parse_expanded(words)


def _own_method(state: State, source: str, options: Options) -> Settings:
    if needed := state.classifier.needed_from_caller():
        raise InputError(f"{source}: its classifier needs {needed}. A state cannot choose that: give its `config`")
    settings: Settings = {"model.classifiers": {state.method: state.classifier.spec()}}
    if options.get("encoder") is not None:
        return settings
    encoder: Part | None = state.encoder
    if encoder is not None and options.get("weights") is not None:
        encoder = encoder.model_copy(update={"weights": None})
    needed = "an object" if encoder is None else encoder.needed_from_caller()
    if encoder is None or needed:
        raise InputError(
            f"{source}: its encoder, {state.encoder_name}, needs {needed}. "
            "A state cannot choose that: give the `weights`, `config` or `encoder` that it was made with"
        )
    return settings | {"model.encoder": encoder.spec()}


def _trusted(config: Config, written: Settings) -> Settings:
    """Naming a run's folder does not show that it holds a config, so only the form that `fit` writes is taken."""
    settings = _parser().own_settings(config, written)
    if isinstance(config, Mapping) or not is_run_folder(config):
        return settings
    for key, value in settings.items():
        try:
            specs = (
                (value or {}).values() if key == "model.classifiers" else [value] if key.startswith("model.") else []
            )
            foreign = [
                part.class_path for spec in specs for part in stored_part(spec).parts() if isinstance(part, PlugIn)
            ]
        except ValueError, LookupError, TypeError, AttributeError:
            foreign = [f"its {key}"]
        if foreign:
            raise InputError(
                f"{config}: a run's folder can choose only this package's classes, not {foreign[0]}. "
                f"That may import code: if you trust it, give {Path(config, 'config.yaml')} itself as the config"
            )
    return settings


def _choose(names: list[str], wanted: str | None, saved: str | None) -> str:
    name = wanted or (names[0] if len(names) == 1 else saved)
    if name is None or name not in names:
        cause = f"there is no classifier {wanted!r}" if wanted else "a Personalizer runs one classifier"
        raise InputError(f"{cause}. Give as `classifier` one of: {', '.join(names)}")
    return name


def _first(*choices: Any) -> Any:
    return next((choice for choice in choices if choice is not None), None)


def _vocabulary(given: Any) -> FoodList | None:
    if isinstance(given, FoodList | None):
        return given
    foods = read_food_list(given) if isinstance(given, str | Path) else FoodList.of(map(checked_label, given))
    if not foods:
        raise InputError("the vocabulary has no names")
    return foods


def _aliases(given: Any) -> dict[str, str]:
    if isinstance(given, str | Path):
        return read_aliases(given)
    return {food_key(checked_label(name)): checked_label(label) for name, label in (given or {}).items()}
