"""Describe a diary, or list its problems, without running anything. It takes the options of `fit`."""

from pf_lightning.data.description import PERSON_COLUMNS, describe_diary, describe_people, describe_sources
from pf_lightning.data.options import DataOptions
from pf_lightning.data.sources import Sources
from pf_lightning.files.terminal import print_table, say
from pf_lightning.learning.parser import FIT_ONLY, Parser
from pf_lightning.simulation.plates import with_demo_diary


def main(arguments: list[str]) -> int:
    parser = Parser.of("check", __doc__, (*FIT_ONLY, "model"))
    parser.add_argument("diary", nargs="?", help="The diary, in place of --data.path.")
    parser.add_data()
    options = parser.parse(arguments)
    sources = Sources(
        with_demo_diary(DataOptions(**options.data.as_dict() | {"path": options.diary or options.data.path}))
    )
    _ = sources.prior  # Reads the other data that `fit` would, and refuses leaks between them.
    say("\n".join([*describe_sources(sources), ""]))
    print_table(PERSON_COLUMNS, describe_people(sources.diary))
    say("\n".join(["", *describe_diary(sources.diary, sources.options.all_problems)]))
    return 0
