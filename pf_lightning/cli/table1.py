from pf_lightning.experiments.run import require_everyone
from pf_lightning.learning.parser import Parser
from pf_lightning.sweeps.table1 import Table1


def main(arguments: list[str]) -> int:
    parser = Parser.of("table1", "Run every row of the paper's Table I. Options after `--` go to every `fit`.")
    parser.add_class_arguments(Table1, instantiate=False)
    divider = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse(arguments[:divider])
    for run in Table1(**options.as_dict()).run(arguments[divider + 1 :]):
        require_everyone(run)
    return 0
