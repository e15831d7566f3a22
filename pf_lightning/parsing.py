"""Option and config parsing that every command shares."""

from collections.abc import Sequence
from typing import Any, NoReturn

from jsonargparse import ArgumentParser, Namespace

from pf_lightning.errors import InputError
from pf_lightning.shipped import find_config


class Parser(ArgumentParser):
    """A jsonargparse parser that finds shipped configs by name and raises mistakes as one-line errors."""

    def parse(self, arguments: Sequence[str]) -> Namespace:
        resolved: list[str] = []
        for argument in arguments:
            if argument.startswith("--config="):
                resolved.append("--config")
                argument = argument.removeprefix("--config=")
            resolved.append(str(find_config(argument)) if resolved[-1:] == ["--config"] else argument)
        return self.parse_args(resolved)

    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        raise InputError(" ".join(message.split())) from ex


def command_parser(command: str, description: str | None, **options: Any) -> Parser:
    """A parser with `--config`, which may be given several times, and `--print_config`."""
    parser = Parser(prog=f"python -m pf_lightning {command}", description=description, **options)
    parser.add_argument("--config", action="config", help="A YAML file or a shipped config's name. Later ones win.")
    return parser
