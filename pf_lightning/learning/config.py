"""Config files and command lines as lists of settings, before anything is imported or checked for type."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from pf_lightning.core.errors import InputError
from pf_lightning.files.shipped import CONFIGS, find_config

Settings = dict[str, Any]
"""Values by the names that they have as options, such as `data.path` and `model.encoder`."""

Config = str | Path | Mapping[str, Any]
"""A shipped config's name, a YAML file, a run's folder, or what such a file holds."""

_NO_VALUES = ("--", "${args}", "${args_no_equals}")  # The last two stand for options in a sweep file.
_SECTIONS = ("data", "model", "trainer")


class Option(NamedTuple):
    """An option's name, such as `--out`, and its words on the command line."""

    name: str
    words: list[str]

    @property
    def value(self) -> str | None:
        _, equals, attached = self.words[0].partition("=")
        return attached if equals else next(iter(self.words[1:]), None)


def split_options(arguments: Sequence[str]) -> list[Option]:
    """Each option with its value. Every other word stands alone."""
    options: list[Option] = []
    for word in arguments:
        if (
            options
            and options[-1].name.startswith("--")
            and options[-1].value is None
            and not word.startswith(_NO_VALUES)
        ):
            options[-1].words.append(word)
        else:
            options.append(Option(word.partition("=")[0], [word]))
    return options


def is_run_folder(config: Config) -> bool:
    """A shipped config wins over a folder of its name."""
    if isinstance(config, Mapping) or (CONFIGS / f"{config}.yaml").is_file():
        return False
    return Path(config, "config.yaml").is_file()


def read_config(config: Config) -> Settings:
    tree: Any = config
    if not isinstance(config, Mapping):
        path = Path(config, "config.yaml") if is_run_folder(config) else find_config(config)
        tree = read_yaml(path)
        tree |= {name: read_yaml(path.parent / tree[name]) for name in _SECTIONS if isinstance(tree.get(name), str)}
    settings: Settings = {}
    for key, value in tree.items():
        if key in _SECTIONS and not isinstance(value, Mapping | None):
            raise InputError(f"{config}: its section {key} must hold settings by name")
        settings |= {f"{key}.{k}": v for k, v in (value or {}).items()} if key in _SECTIONS else {str(key): value}
    # Through JSON, so that no two settings are one object, as they are under a YAML anchor.
    return dict(json.loads(json.dumps(settings, default=str)))


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        return dict(yaml.safe_load(path.read_bytes()) or {})
    except (yaml.YAMLError, OSError, ValueError, TypeError) as error:
        raise InputError(f"{path}: cannot be read as a config ({' '.join(str(error).split())})") from error


def flatten(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Every value at or inside `value`, under the name that it has as an option."""
    yield name.replace(".init_args", ""), value
    if isinstance(value, dict):
        arguments = value.get("init_args")
        others = {key: item for key, item in value.items() if key not in ("class_path", "init_args")}
        for key, item in (others | (arguments if isinstance(arguments, dict) else {})).items():
            yield from flatten(item, f"{name}.{key}".lstrip("."))


def class_of(value: Any) -> str | None:
    """The name, without its module, of the class that a setting's value chooses, if it may choose one."""
    chosen = value.get("class_path") if isinstance(value, dict) else value
    return chosen.rpartition(".")[2] if isinstance(chosen, str) else None


def named_files(value: Any, name: str = "", folders: bool = False) -> Iterator[tuple[str, Path]]:
    """What the classes in a parsed setting read: our `weights` or model folder, and any path of a plug-in."""
    for part, spec in flatten(value, name):
        if isinstance(spec, dict) and "class_path" in spec:
            ours = spec["class_path"].startswith("pf_lightning.")
            for key, text in (spec.get("init_args", {}) | spec.get("dict_kwargs", {})).items():
                if isinstance(text, str) and (key in ("weights", "name") or not ours):
                    path = os.path.expanduser(text)  # noqa: PTH111 (unlike Path's, these functions take any text)
                    if os.path.exists(path) if folders else os.path.isfile(path):  # noqa: PTH110, PTH113
                        yield f"{part}.{key}", Path(path)
