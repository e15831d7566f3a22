from pf_lightning.experiments.run import require_everyone
from pf_lightning.learning.parser import Parser
from pf_lightning.report import write_report
from pf_lightning.sweeps.table1 import Table1


def main(arguments: list[str]) -> int:
    parser = Parser.of("table1", "Run every row of the paper's Table I. Options after `--` go to every `fit`.")
    parser.add_class_arguments(Table1, instantiate=False)
    divider = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse(arguments[:divider])
    table = Table1(**options.as_dict())
    runs = table.run(arguments[divider + 1 :])
    note = "Reduced setting for a CPU: an approximation of the paper's training." if table.reduced else "Full setting."
    write_report([run.folder for run in runs], table.folder / "report", note)
    for run in runs:
        require_everyone(run)
    return 0
