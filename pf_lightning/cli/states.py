"""The options that `learn`, `predict` and `study` share."""

from collections.abc import Collection
from dataclasses import dataclass

from jsonargparse import Namespace

from pf_lightning.core.errors import InputError
from pf_lightning.learning.config import Config, split_options
from pf_lightning.learning.parser import FIT_ONLY, Parser
from pf_lightning.personalizer.recipe import Options

_EPILOG = "The method is the {}'s own, else personal_open. --config replaces it, and fit's --model options adjust it."


@dataclass(frozen=True)
class Call:
    """A command line. Its method is left as `configs`, because what they adjust is known only from the state."""

    options: Namespace
    state: str
    paths: list[str]
    configs: list[Config]
    method_options: Options


def method_parser(command: str, description: str | None, holder: str, data: Collection[str] | None) -> Parser:
    """For a command on a file that has a method of its own. `data` names further options of that section; None, all."""
    parser = Parser.of(command, description, (*FIT_ONLY, "model"), epilog=_EPILOG.format(holder))
    add = parser.add_argument
    add("--classifier", type=str | None, help="Which of the config's classifiers to use, if it has several.")
    add("--weights", type=str | None, help="The encoder's weights, such as `fit` saves.")
    add("--device", type=str | None, help="Where the encoder runs; by default a GPU if there is one.")
    parser.add_data(None if data is None else ("vocabulary", "aliases", "base", *data))
    return parser


def state_parser(command: str, description: str | None, rest: str, data: Collection[str] | None = None) -> Parser:
    parser = method_parser(command, description, "state", data)
    parser.add_argument("paths", nargs="*", metavar="PATH", help=f"The person's state file, then {rest}.")
    parser.add_argument("--state", type=str | None, help="The state file, if it is not the first PATH.")
    return parser


def method_of(options: Namespace, arguments: list[str]) -> tuple[list[Config], Options]:
    configs, weights, data = list[Config](), None, options.data
    for option in split_options(arguments):
        if option.name == "--model.encoder.weights":
            weights = option.value
        elif option.name == "--config" or option.name.startswith("--model."):
            configs.append(str(option.value) if option.name == "--config" else {option.name[2:]: option.value})
    chosen = Options(classifier=options.classifier, weights=options.weights or weights, device=options.device)
    chosen |= Options(vocabulary=data.vocabulary, aliases=data.aliases, base=data.base)
    chosen |= Options(closed_list=data.get("closed_list") or None)
    passed_on = {f"data.{name}": data[name] for name in ("skip_bad_photos", "tuning") if data.get(name) is not None}
    return [*configs, passed_on], chosen


def parse_call(parser: Parser, arguments: list[str]) -> Call:
    options = parser.parse(arguments)
    paths = [*([] if options.state is None else [options.state]), *(options.paths or [])]
    if not paths:
        raise InputError("no state: give the person's state file first, such as me.pf")
    return Call(options, paths[0], paths[1:], *method_of(options, arguments))
