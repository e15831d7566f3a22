"""Reading the encoder and classifiers out of `fit` configs, without Lightning."""

import json
import threading
from collections.abc import Sequence
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml
from jsonargparse import Namespace

from pf_lightning.classifiers import Classifier
from pf_lightning.encoders import Encoder
from pf_lightning.errors import InputError, first_line, underlying
from pf_lightning.parsing import Parser
from pf_lightning.personalizer.trust import foreign_class
from pf_lightning.shipped import find_config

Configs = str | Path | Sequence[str | Path]

DEFAULT_ENCODER = {"class_path": "pf_lightning.encoders.TimmEncoder"}
DEFAULT_CLASSIFIERS = {"1nn": {"class_path": "pf_lightning.classifiers.NearestNeighbour"}}
_SECTIONS = ("model", "data")
_READ = {
    **{name: name for name in _SECTIONS},
    **{name: f"model.{name}" for name in ("encoder", "classifiers")},
    **{name: f"data.{name}" for name in ("vocabulary", "aliases")},
}
_parsing = threading.Lock()  # jsonargparse patches argparse while it parses


def read_settings(configs: Configs) -> list[tuple[str, Any]]:
    """The settings of one config or several, in order, under names such as `model.encoder` and `data.path`."""
    settings: list[tuple[str, Any]] = []
    for config in [configs] if isinstance(configs, str | Path) else configs:
        is_folder = (inside := Path(config, "config.yaml")).is_file()
        path = find_config(inside if is_folder else config)
        try:
            tree = yaml.safe_load(path.read_bytes())
        except (yaml.YAMLError, OSError) as error:
            raise InputError(f"{path}: cannot be read as a config ({first_line(error)})") from error
        if not isinstance(tree, dict) or not all(isinstance(tree.get(name) or {}, dict) for name in _SECTIONS):
            raise InputError(f"{path}: not a `fit` config, which has the sections `model` and `data`")
        own = [(f"{section}.{key}", value) for section in _SECTIONS for key, value in (tree.get(section) or {}).items()]
        own += [(str(key), value) for key, value in tree.items() if key not in _SECTIONS]
        # Settings that only `fit` reads are passed over, so a misspelt one of ours would be too.
        for key, _ in own:
            words = key.split(".")[:2]
            meant = [_READ[word] for word in get_close_matches(words[-1], _READ, cutoff=0.8)]
            if meant and ".".join(words) not in meant:
                raise InputError(f"{path}: there is no setting {key}. Is it {meant[0]}?")
        if is_folder:
            _require_own_classes(path, own)
        settings += own
    return settings


def _require_own_classes(path: Path, settings: Sequence[tuple[str, Any]]) -> None:
    """Naming a folder does not show that it holds a config, so only the form that `fit` writes is taken."""
    for key, value in settings:
        if key.split(".")[:2] not in (["model", "encoder"], ["model", "classifiers"]):
            continue
        specs = value.values() if key == "model.classifiers" and isinstance(value, dict) else [value]
        if foreign := key if key.count(".") > 1 else next(filter(None, map(foreign_class, specs)), None):
            raise InputError(
                f"{path.parent}: a run's folder can choose only this package's classes, not {foreign}. "
                f"That may import code: if you trust it, give {path} itself as the config"
            )


def resolve(part: str, settings: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """The `encoder`'s spec, or the `classifiers`' specs by name, with every default filled in."""
    arguments = tuple(
        f"--{key}={value if isinstance(value, str) else json.dumps(value, default=str)}"
        for key, value in settings
        if key.split(".")[:2] == ["model", part] and (value is not None or key != f"model.{part}")
    )
    return json.loads(_resolved(part, arguments))


def instantiate(part: str, specs: dict[str, Any]) -> Any:
    """The objects that a result of `resolve` describes."""
    parser, options = _parse(part, [f"--model.{part}={json.dumps(specs)}"])
    try:
        return parser.instantiate(options).model[part]
    except ValueError as error:
        raise underlying(error, f"model.{part}") from None


@lru_cache(maxsize=128)
def _resolved(part: str, arguments: tuple[str, ...]) -> str:
    parser, options = _parse(part, arguments)
    with _parsing:
        return json.dumps(json.loads(parser.dump(options, format="json", skip_unset=False))["model"][part])


def _parse(part: str, arguments: Sequence[str]) -> tuple[Parser, Namespace]:
    with _parsing:
        parser = Parser()
        parser.add_argument(f"--model.{part}", type=Encoder if part == "encoder" else dict[str, Classifier])
        return parser, parser.parse_args(list(arguments))
