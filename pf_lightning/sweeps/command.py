"""From a sweep file's `command` to the arguments of one `fit`, as `wandb agent` builds them."""

import ast
import json
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pf_lightning.core.errors import InputError
from pf_lightning.learning.config import Option, split_options
from pf_lightning.sweeps.space import Point, nested

_VARIABLE = re.compile(r"\$\{envvar:([A-Z0-9_]*)\}")
_JSON_FILE = "${args_json_file}"
_MACROS: dict[str, Callable[[str, Any], list[str]]] = {
    "${args}": lambda name, value: [f"--{name}={value}"],
    "${args_no_equals}": lambda name, value: [f"--{name}", str(value)],
}


def fit_words(command: Any) -> list[str]:
    words = [str(word) for word in command] if isinstance(command, list) else []
    words = words[words.index("fit") + 1 :] if "fit" in words else []
    macros = [word for word in words if word.startswith("${") and not _VARIABLE.match(word)]
    if len(macros) != 1 or macros[0] not in (*_MACROS, _JSON_FILE):
        raise InputError(
            "`command` must run fit with ${args}, ${args_no_equals} or --config ${args_json_file}, as in "
            '["${env}", "${interpreter}", -m, pf_lightning, fit, "${args}"]'
        )
    return words


def trial_arguments(words: Sequence[str], point: Point, overrides: Sequence[Option], scratch: Path) -> list[str]:
    """The user's options win over the command's, but never undo a swept parameter.

    Args:
        words: The command after `fit`. An option that names an unset environment variable is left out.
        point: The trial's parameters.
        overrides: The options given to `sweep`.
        scratch: A folder for `${args_json_file}`.
    """
    swept = [_plain("--" + ".".join(name)) for name in point]
    if clashes := [option.name for option in overrides if _plain(option.name) in swept]:
        raise InputError(f"{clashes[0]} is a parameter of this sweep: change it in the sweep file")
    early = [
        option
        for option in overrides
        if option.name == "--config" or any(name.startswith(f"{_plain(option.name)}.") for name in swept)
    ]
    arguments = []
    for option in split_options(words):
        if option.name in _MACROS or _JSON_FILE in option.words:
            arguments += [word for override in early for word in override.words]
            arguments += _expand(option, nested(point), scratch / "parameters.json")
        elif all(name in os.environ for word in option.words for name in _VARIABLE.findall(word)):
            arguments += [_VARIABLE.sub(lambda match: os.environ[match[1]], word) for word in option.words]
    return arguments + [word for option in overrides if option not in early for word in option.words]


def with_nulls(arguments: Sequence[str]) -> list[str]:
    """An agent prints values as Python does, and the parser would take its `None` for text."""
    rewritten = []
    for argument in arguments:
        name, equals, value = argument.partition("=") if argument.startswith("--") else ("", "", argument)
        try:
            rewritten.append(name + equals + json.dumps(ast.literal_eval(value)) if "None" in value else argument)
        except ValueError, SyntaxError:
            rewritten.append(argument)
    return rewritten


def _expand(option: Option, parameters: dict[str, Any], file: Path) -> list[str]:
    if option.name in _MACROS:
        words = [word for name, value in parameters.items() for word in _MACROS[option.name](name, value)]
        return with_nulls(words)
    file.write_text(json.dumps(parameters, default=str))
    return [str(file) if word == _JSON_FILE else word for word in option.words]


def _plain(name: str) -> str:
    """One spelling for an option that has several."""
    return "--seed_everything" if name == "--seed" else name.replace(".init_args", "")
