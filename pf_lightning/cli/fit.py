import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from pf_lightning.sweeps.command import with_nulls


def main(arguments: list[str]) -> int:
    with _wandb_hidden():
        from pf_lightning.experiments.config import parse_fit
        from pf_lightning.experiments.run import require_everyone, run_fit
        from pf_lightning.experiments.summary import print_summary
        from pf_lightning.experiments.tracking import Tracker

    config = parse_fit(with_nulls(arguments) if "WANDB_SWEEP_ID" in os.environ else arguments)
    with Tracker(config) as tracker:
        run = run_fit(config)
        print_summary(run)
        tracker.log(run)
    require_everyone(run)
    return 0


@contextmanager
def _wandb_hidden() -> Iterator[None]:
    """timm imports wandb wherever it is installed, which is slow and is for timm's own training script."""
    sys.modules.setdefault("wandb", None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if sys.modules["wandb"] is None:
            del sys.modules["wandb"]
