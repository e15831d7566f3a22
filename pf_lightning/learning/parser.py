"""The one parser of options and configs, for every command and for applications."""

import copy
import json
import threading
import warnings
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from difflib import get_close_matches
from typing import Any, NoReturn

import yaml
from jsonargparse import ArgumentParser, Namespace

from pf_lightning.core.errors import InputError, underlying
from pf_lightning.data.feedback import Feedback
from pf_lightning.data.options import DataOptions
from pf_lightning.learning.config import (
    Config,
    Option,
    Settings,
    class_of,
    flatten,
    is_run_folder,
    read_config,
    split_options,
)

Arguments = Sequence[str | Mapping[str, Any]]
"""The words of a command line. A mapping among them counts as a config at that place."""

_RUNNING = ("out", "resume", "seed_everything", "save_encoders", "checkpoint_seconds", "processes", "ray_address")
_FEEDBACK = tuple(Feedback().settings)
FIT_ONLY = (*_RUNNING, *_FEEDBACK, "name", "threads", "log_photos", "trainer")
"""The settings of a `fit` config that mean nothing to another command."""

MODEL_SETTINGS = (
    *("encoder", "classifiers", "ssl", "sampler"),
    *("batch_size", "train_from", "update_from", "refresh_every", "refresh_lazily", "stored_views", "average_views"),
)
"""The arguments of `Method`, for the commands that pass over it without importing torch."""

_lock = threading.RLock()  # jsonargparse patches argparse while it parses.


class Parser(ArgumentParser):
    """Stacks configs and options, of which later ones win, and raises mistakes as one-line errors."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._passed_over: set[str] = set()
        self._defaults_first: Settings = {}
        self._default_classifiers: Settings = {}

    @classmethod
    def of(cls, command: str, description: str | None, passes_over: Collection[str] = (), **options: Any) -> Parser:
        """A command's parser. A config may hold the settings and sections in `passes_over`, which are not read."""
        parser = cls(prog=f"python -m pf_lightning {command}", description=description, **options)
        parser.add_argument("--config", action="config", help="A YAML file or a shipped config's name. Later ones win.")
        parser._passed_over = set(passes_over) - {"model"}
        if "model" in passes_over:
            parser._passed_over |= {f"model.{name}" for name in MODEL_SETTINGS}
        return parser

    def add_data(self, only: Collection[str] | None = None) -> None:
        """The `data` section, or `only` some of its options."""
        skipped = {field.name for field in fields(DataOptions) if only is not None and field.name not in only}
        skipped |= {name.removeprefix("data.") for name in self._passed_over.intersection(_FEEDBACK)}
        self.add_class_arguments(DataOptions, "data", skip=set(skipped), instantiate=False)
        self._passed_over |= {f"data.{name}" for name in skipped}

    def add_method(self, training: bool = True) -> None:
        """The `model` section. Without `training`, it has only the encoder and the classifiers."""
        from pf_lightning.learning import method  # Imports torch, which `check` should not wait for.

        skipped = set() if training else {"ssl", "sampler", *(field.name for field in fields(method.Schedule))}
        self.add_class_arguments(method.Method, "model", skip=set(skipped), instantiate=False)
        self._passed_over |= {f"model.{name}" for name in skipped}
        self._defaults_first = {"model.encoder": f"pf_lightning.encoders.{method.DEFAULT_ENCODER.__name__}"}
        self._default_classifiers = {
            name: Namespace(class_path=f"pf_lightning.classifiers.{kind.__name__}")
            for name, kind in method.DEFAULT_CLASSIFIERS.items()
        }

    def parse(self, arguments: Arguments) -> Namespace:
        return self.parse_expanded(self.expand(arguments))

    def expand(self, arguments: Arguments) -> tuple[str, ...]:
        """The arguments with every config read in, so that they alone decide the result."""
        layers: list[Settings | Option] = [dict(self._defaults_first)]
        words: list[str] = []
        for argument in (*arguments, {}):
            if isinstance(argument, str):
                words.append(argument)
                continue
            layers += map(self._layer, split_options(words))
            layers.append(self.own_settings(argument))
            words = []
        _start_replaced_classes_afresh([layer for layer in layers if isinstance(layer, dict)])
        return tuple(word for layer in layers for word in (layer.words if isinstance(layer, Option) else _words(layer)))

    def _layer(self, option: Option) -> Settings | Option:
        name, value = option.name.removeprefix("--"), option.value
        if name == "config" and value is not None:
            if is_run_folder(value) and self._reads_model:
                raise InputError(
                    f"{value} is a folder, and a config may import code: if you trust it, name its config.yaml"
                )
            return self.own_settings(value)
        if name.split(".")[0] != "model" or value is None or name.endswith(".help"):
            return option
        settings: Settings = {} if name == "model" else {name: value}
        with suppress(yaml.YAMLError):
            if isinstance(tree := yaml.safe_load(value), dict):
                settings = read_config({name: tree})
        if not self._reads_model:
            return self.own_settings(settings)
        return settings or option

    @property
    def _reads_model(self) -> bool:
        return "model.classifiers" not in self._passed_over

    def parse_expanded(self, words: Sequence[str]) -> Namespace:
        with _lock, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*(Changing class_path|JsonargparseDeprecationWarning)")
            options = self.parse_args(list(words))
        options.pop("config", None)
        if self._default_classifiers and options.model.classifiers is None:
            options.model.classifiers = copy.deepcopy(self._default_classifiers)
        return options

    def own_settings(self, config: Config, written: Settings | None = None) -> Settings:
        """Those of a config's settings that this parser reads. One that no command knows is refused.

        `written` is what `read_config` gave, if the caller has read it.
        """
        known, own = {action.dest for action in self._actions} - {"config"}, {}
        for key, value in (written or read_config(config)).items():
            section, name = key.split(".")[0], ".".join(key.split(".")[:2]).removesuffix("+")
            if {section, name} & self._passed_over or (key == "model.encoder" and value is None):
                continue
            if name not in known:
                meant = "".join(f". Is it {near}?" for near in get_close_matches(name, known | self._passed_over, 1))
                raise InputError(f"{'the config' if isinstance(config, Mapping) else config}: no setting {name}{meant}")
            own[key] = value
        return own

    def plain(self, options: Namespace) -> dict[str, Any]:
        """Parsed options as a config, with every default spelt out."""
        with _lock:
            return dict(json.loads(self.dump(options, format="json", skip_unset=False)))

    def build(self, options: Namespace, key: str) -> Any:
        """The objects under one key and no other: the encoder for `model.encoder`, the arguments for `model`."""
        part = Namespace()
        part[key] = options.clone()[key]
        try:
            return self.instantiate(part, instantiate_groups=False)[key]
        except ValueError as error:
            raise underlying(error, key) from None

    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        raise InputError(" ".join(message.split())) from ex


def pin_encoder(spec: Namespace, encoder: Any) -> None:
    """Spell out in a parsed encoder its commit, size and crop, so that a change on the hub strands nothing."""
    if not encoder.is_plug_in:
        spec.init_args.update(Namespace(encoder.resolved))


def _start_replaced_classes_afresh(layers: list[Settings]) -> None:
    """Arguments that were written beside a class go with it. Those given on their own apply to whichever class wins."""
    written: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for layer in layers:
        for name, value in (pair for key, setting in layer.items() for pair in flatten(setting, key)):
            name, now = name.removesuffix(".class_path"), class_of(value)
            for spec in written[name]:
                if now not in (None, class_of(spec)):
                    spec.pop("init_args", None)
            if name.startswith("model.") and isinstance(value, dict) and "class_path" in value:
                written[name].append(value)


def _words(settings: Settings) -> list[str]:
    """A setting inside a class is known only as an option. The others keep their types by going as a config."""
    inner = {k: v for k, v in settings.items() if k.startswith("model.") and (k.count(".") > 1 or isinstance(v, str))}
    outer = {key: value for key, value in settings.items() if key not in inner}
    options = [f"--{key}={v if isinstance(v, str) else json.dumps(v, default=str)}" for key, v in inner.items()]
    text = yaml.safe_dump(outer, default_style='"', sort_keys=False)  # ASCII in any locale, and text stays text
    return [f"--config={text}", *options] if outer else options
