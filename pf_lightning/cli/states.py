"""The options that `learn` and `predict` share."""

from collections.abc import Collection
from dataclasses import dataclass

from jsonargparse import Namespace

from pf_lightning.core.errors import InputError
from pf_lightning.learning.config import Config, split_options
from pf_lightning.learning.parser import FIT_ONLY, Parser
from pf_lightning.personalizer.recipe import Options

_EPILOG = (
    "The method is the state's own, else personal_open. --config replaces it, and fit's --model options adjust it."
)


@dataclass(frozen=True)
class Call:
    """A command line. Its method is left as `configs`, because what they adjust is known only from the state."""

    options: Namespace
    state: str
    paths: list[str]
    configs: list[Config]
    method_options: Options


def state_parser(command: str, description: str | None, rest: str, data: Collection[str] | None = None) -> Parser:
    parser = Parser.of(command, description, (*FIT_ONLY, "model"), epilog=_EPILOG)
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help=f"The person's state file, then {rest}.")
    add("--state", type=str | None, help="The state file, if it is not the first PATH.")
    add("--classifier", type=str | None, help="Which of the config's classifiers to use, if it has several.")
    add("--weights", type=str | None, help="The encoder's weights, such as `fit` saves.")
    add("--device", type=str | None, help="Where the encoder runs; by default a GPU if there is one.")
    parser.add_data(data and ("vocabulary", "aliases", "base", *data))
    return parser


def parse_call(parser: Parser, arguments: list[str]) -> Call:
    options, configs, weights = parser.parse(arguments), list[Config](), None
    for option in split_options(arguments):
        if option.name == "--model.encoder.weights":
            weights = option.value
        elif option.name == "--config" or option.name.startswith("--model."):
            configs.append(str(option.value) if option.name == "--config" else {option.name[2:]: option.value})
    paths = [*([] if options.state is None else [options.state]), *(options.paths or [])]
    if not paths:
        raise InputError("no state: give the person's state file first, such as me.pf")
    data = options.data
    chosen = Options(classifier=options.classifier, weights=options.weights or weights, device=options.device)
    chosen |= Options(vocabulary=data.vocabulary, aliases=data.aliases, base=data.base)
    chosen |= Options(closed_list=data.get("closed_list") or None)
    passed_on = {f"data.{name}": data[name] for name in ("skip_bad_photos", "tuning") if data.get(name) is not None}
    return Call(options, paths[0], paths[1:], [*configs, passed_on], chosen)
