import os

from pf_lightning.experiments.config import parse_fit
from pf_lightning.experiments.run import require_everyone, run_fit
from pf_lightning.experiments.summary import print_summary
from pf_lightning.experiments.tracking import Tracker
from pf_lightning.sweeps.command import with_nulls


def main(arguments: list[str]) -> int:
    config = parse_fit(with_nulls(arguments) if "WANDB_SWEEP_ID" in os.environ else arguments)
    with Tracker(config) as tracker:
        run = run_fit(config, lambda person: tracker.log_people(person.predictions, person.diagnostics))
        print_summary(run)
        tracker.log_people(run.predictions, run.diagnostics)  # Those who finished before a resume.
        tracker.log(run)
    require_everyone(run)
    return 0
