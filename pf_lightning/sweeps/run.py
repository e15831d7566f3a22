"""A whole `sweep`: each trial that is not yet finished, in as few fits as possible."""

from collections import deque
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from jsonargparse import Namespace

from pf_lightning.core.errors import InputError
from pf_lightning.experiments.config import parse_fit
from pf_lightning.experiments.results import Run
from pf_lightning.experiments.tracking import LoggingError, keep_wandb_offline, wandb_folder
from pf_lightning.experiments.workers import workers_for
from pf_lightning.files.folders import claim
from pf_lightning.files.terminal import say
from pf_lightning.learning.config import Option
from pf_lightning.lightning.trainer import is_disk_full, resumable
from pf_lightning.sweeps.definition import Sweep
from pf_lightning.sweeps.fits import run_fits
from pf_lightning.sweeps.folder import MARKER, SweepFolder
from pf_lightning.sweeps.offline import log_trial
from pf_lightning.sweeps.ranking import describe_trial, report_ranking
from pf_lightning.sweeps.trials import Trial, describe_error, key_of, plan_trials

Group = Sequence[Trial]
"""Trials that differ only in their classifiers."""


def run_sweep(sweep: Sweep, overrides: Sequence[Option], seeds: Sequence[int], out: Path) -> bool:
    """Run, log and rank the trials. True if all of them finished and were logged."""
    keep_wandb_offline()
    trials = plan_trials(sweep, overrides, seeds)
    # Parameter sets that resolve to one config are run once.
    distinct = {trial.key: trial for trial in reversed(trials) if not trial.failure}
    runnable = [trial for trial in trials if distinct.get(trial.key) is trial]
    for trial in trials:
        if trial.failure:
            _fail(trial, trial.failure)
    with claim(out, "sweep", MARKER):
        folder = SweepFolder(out)
        finished = [trial for trial in runnable if folder.record(trial)]
        groups: dict[str, list[Trial]] = {}
        for trial in runnable:
            if not folder.record(trial):
                groups.setdefault(key_of(trial.with_classifiers(None)), []).append(trial)
        say(f"Trials: {len(trials)}. Already finished: {len(finished)}. Fits to run: {len(groups)}.")
        with resumable("The same command goes on from here."):
            logged = _log(sweep, finished, folder)
            if groups:
                logged &= _run_groups(sweep, list(groups.values()), folder)
        for trial in trials:
            trial.failure = distinct.get(trial.key, trial).failure
        report_ranking(sweep, trials, folder)
    if (stored := wandb_folder(out) / "wandb").is_dir():
        say(f"To upload the offline runs: wandb sync {stored / 'offline-run-*'}")
    if failed := sum(bool(trial.failure) for trial in trials):
        say(f"{failed} of {len(trials)} trials failed. The same command tries them again.", stderr=True)
    return logged and not failed


def _run_groups(sweep: Sweep, groups: Sequence[Group], folder: SweepFolder) -> bool:
    """Score each group's classifiers in one fit. True unless a logger failed."""

    def config_of(group: Group) -> Namespace:
        if group in groups:
            others = f", and {len(group) - 1} more with other classifiers" if len(group) > 1 else ""
            say(f"Fit {groups.index(group) + 1} of {len(groups)}: {describe_trial(group[0])}{others}")
        classifiers = {shared: trial.classifiers[name] for trial in group for shared, name in trial.methods.items()}
        out = folder.path / "fits" / key_of([trial.key for trial in group])
        return parse_fit([group[0].with_classifiers(classifiers), f"--out={out}", "--resume"])

    waiting, logged = deque(groups), True
    with (
        workers_for(parse_fit([groups[0][0].settings])) as workers,
        closing(run_fits(waiting, config_of, workers)) as outcomes,
    ):
        for group, outcome in outcomes:
            waiting.extendleft(reversed(_settle(group, outcome, folder)))
            logged &= _log(sweep, group, folder)
    return logged


def _settle(group: Group, fit: Run | Exception, folder: SweepFolder) -> list[Group]:
    """Record how the trials ended. Where one of them may have broken the fit, return each half to be tried alone."""
    if isinstance(fit, Exception):
        if is_disk_full(fit):
            raise fit
        reason, separable = describe_error(fit), True
    elif not fit.summary.failed:
        for trial in group:
            folder.finish(trial, fit)
        return []
    else:
        reason = "\n".join(f"{person}: {why}" for person, why in fit.summary.failed.items())
        # A broken encoder would break again with any classifier.
        separable = any(trial.key in reason for trial in group)
    if separable and len(group) > 1:
        return [group[: len(group) // 2], group[len(group) // 2 :]]
    for trial in group:
        _fail(trial, reason)
    return []


def _log(sweep: Sweep, trials: Sequence[Trial], folder: SweepFolder) -> bool:
    """Log the finished trials that no earlier call has. True unless a logger failed."""
    succeeded = True
    for trial in trials:
        record = folder.record(trial)
        if record is None or record.logged or not trial.settings["trainer"]["logger"]:
            continue
        try:
            log_trial(sweep, trial, folder.results(trial, record), folder.path)
        except (InputError, LoggingError) as error:
            say(f"{describe_trial(trial)} was not logged: {error}", stderr=True)
            succeeded = False
        else:
            folder.mark_logged(trial, record)
    return succeeded


def _fail(trial: Trial, reason: str) -> None:
    trial.failure = reason
    say(f"{describe_trial(trial)} failed: {reason}", stderr=True)
