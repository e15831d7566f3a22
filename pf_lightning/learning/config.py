"""Config files and command lines as lists of settings, before anything is imported or checked for type."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from pf_lightning.core.errors import InputError, first_line
from pf_lightning.files.shipped import find_config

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


def read_config(config: Config) -> Settings:
    tree: Any = config
    if not isinstance(config, Mapping):
        path = find_config(Path(config, "config.yaml") if Path(config, "config.yaml").is_file() else config)
        try:
            tree = yaml.safe_load(path.read_bytes()) or {}
        except (yaml.YAMLError, OSError) as error:
            raise InputError(f"{path}: cannot be read as a config ({first_line(error)})") from error
        if not isinstance(tree, dict) or not all(isinstance(tree.get(name) or {}, dict) for name in _SECTIONS):
            raise InputError(f"{path}: not a config, which has sections such as `model` and `data`")
    settings: Settings = {}
    for key, value in tree.items():
        settings |= {f"{key}.{k}": v for k, v in (value or {}).items()} if key in _SECTIONS else {str(key): value}
    return settings


def flatten(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Every value at or inside `value`, under the name that it has as an option."""
    yield name.replace(".init_args", ""), value
    if isinstance(value, dict):
        inner = value.get("init_args") or {} if "class_path" in value or "init_args" in value else value
        for key, item in inner.items() if isinstance(inner, dict) else ():
            yield from flatten(item, f"{name}.{key}".lstrip("."))


def class_of(value: Any) -> str | None:
    """The name, without its module, of the class that a setting's value chooses, if it may choose one."""
    chosen = value.get("class_path") if isinstance(value, dict) else value
    return chosen.rpartition(".")[2] if isinstance(chosen, str) else None


def named_files(value: Any, name: str = "") -> Iterator[tuple[str, Path]]:
    """The files that the classes in a parsed setting read: our classes' `weights`, and any that a plug-in names."""
    for part, spec in flatten(value, name):
        if isinstance(spec, dict) and "class_path" in spec:
            ours = spec["class_path"].startswith("pf_lightning.")
            for key, text in spec.get("init_args", {}).items():
                # Unlike Path's, these functions take any text, however long.
                may_name_one = isinstance(text, str) and (key == "weights" or not ours)
                if may_name_one and os.path.isfile(path := os.path.expanduser(text)):  # noqa: PTH111, PTH113
                    yield f"{part}.{key}", Path(path)
