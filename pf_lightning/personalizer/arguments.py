"""The options that `learn` and `predict` share."""

from jsonargparse import Namespace

from pf_lightning.errors import InputError
from pf_lightning.parsing import Parser
from pf_lightning.personalizer.recipe import Options


def state_parser(command: str, description: str | None, rest: str) -> Parser:
    """Not `command_parser`: here `--config` is a `fit` config, of which only a part applies."""
    parser = Parser(prog=f"python -m pf_lightning {command}", description=description)
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help=f"The person's state file, then {rest}.")
    add("--state", type=str | None, help="The state file, if it is not the first PATH.")
    add("--config", action="append", help="A `fit` config; by default the state's own method, else personal_open.")
    add("--classifier", type=str | None, help="Which of the config's classifiers to use, if it has several.")
    add("--weights", "--model.encoder.weights", type=str | None, help="The encoder's weights, such as `fit` saves.")
    add("--device", type=str | None, help="Where the encoder runs; by default a GPU if there is one.")
    add("--data.vocabulary", type=str | None, help="Food names, one a line, in place of the state's or shipped ones.")
    add("--data.aliases", type=str | None, help="A CSV of `name,label`: the person's label for a vocabulary name.")
    add("--data.base", type=str | None, help="A collection with one folder a class, for classifiers that need one.")
    return parser


def state_and_rest(options: Namespace) -> tuple[str, list[str]]:
    paths = [*([] if options.state is None else [options.state]), *(options.paths or [])]
    if not paths:
        raise InputError("no state: give the person's state file first, such as me.pf")
    return paths[0], paths[1:]


def method_options(options: Namespace) -> Options:
    return Options(
        classifier=options.classifier,
        weights=options.weights,
        device=options.device,
        vocabulary=options.data.vocabulary,
        aliases=options.data.aliases,
        base=options.data.base,
    )
