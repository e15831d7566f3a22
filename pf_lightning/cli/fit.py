from pf_lightning.experiments.config import parse_fit
from pf_lightning.experiments.run import require_everyone, run_fit
from pf_lightning.experiments.summary import print_summary


def main(arguments: list[str]) -> int:
    run = run_fit(parse_fit(arguments))
    print_summary(run)
    require_everyone(run)
    return 0
