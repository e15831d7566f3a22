"""A whole `fit`: every person of a diary, into one folder."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import as_completed
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import torch
from jsonargparse import Namespace

from pf_lightning.core.errors import InputError, TrainingError
from pf_lightning.data.description import describe_sources
from pf_lightning.experiments.config import plain_config
from pf_lightning.experiments.figures import save_figures
from pf_lightning.experiments.folder import ENCODER_SUFFIX, RunFolder
from pf_lightning.experiments.person import Failed, Finished, PersonRunner, Task
from pf_lightning.experiments.recipe import run_recipe
from pf_lightning.experiments.results import MARKER, SUMMARY, SUMMARY_FILE, Run, Summary
from pf_lightning.experiments.summary import summarise
from pf_lightning.experiments.tables import PREDICTION_COLUMNS, read_table
from pf_lightning.experiments.workers import Job, Result, Workers, threads_for, workers_for
from pf_lightning.files.folders import claim, new_folder
from pf_lightning.files.terminal import progress, progress_shown, say
from pf_lightning.learning.parser import pin_encoder
from pf_lightning.lightning.trainer import resumable


def run_fit(config: Namespace, on_finish: Callable[[Finished], object] = lambda person: None) -> Run:
    """Run or resume `config`. People whose training broke are listed in the summary's `failed`."""
    out = new_folder("runs") if config.out is None else Path(config.out).expanduser()
    with (
        resumable(f"The same command with `out` {out} `resume` goes on from here."),
        claim(out, "run", MARKER, config.resume),
        workers_for(config) as workers,
        started_fit(config, out, workers) as fit,
        progress_shown(config.trainer.enable_progress_bar is not False),
    ):
        done, lengths = 0, {task.person: len(task.pattern) for task in fit.tasks}
        with progress("records", sum(lengths.values())) as reached:
            results: Iterator[Result]
            if workers:
                futures = workers.submit(fit.job, fit.tasks)
                results = (workers.result(future, futures[future]) for future in as_completed(futures))
            else:
                results = (fit.run_here(task, lambda step: reached(done + step)) for task in fit.tasks)
            for result in results:
                fit.take(result)
                reached(done := done + lengths[result.person])
                if isinstance(result, Finished):
                    on_finish(result)
        return fit.conclude()


def require_everyone(run: Run) -> None:
    if failed := run.summary.failed:
        raise TrainingError("\n".join(f"{person}: {reason}" for person, reason in failed.items()))


@contextmanager
def started_fit(config: Namespace, out: Path, workers: Workers | None) -> Iterator[Fit]:
    """In a folder that the caller has claimed. However the block ends, the finished people's tables are joined."""
    if workers:
        workers.suit(config)
    with progress_shown(config.trainer.enable_progress_bar is not False):
        fit = Fit(config, out)
        fit.prepare()
    try:
        yield fit
    finally:
        fit.folder.merge()


class Fit:
    """A run under way. Each of its `tasks` is run somewhere, and the result is given to `take`."""

    def __init__(self, config: Namespace, out: Path) -> None:
        self._threads = threads_for(config)
        with _torch_threads(self._threads):
            runner = self._runner = PersonRunner(config)
        pin_encoder(config.model.encoder, runner.prepared.embedder.encoder)
        diary, settings = runner.data.diary, plain_config(config)
        folder = self.folder = RunFolder(out, diary)
        self._recipe = run_recipe(runner, settings)
        folder.start(self._recipe, runner.prepared.embedder, settings)
        for line in describe_sources(runner.data.sources):
            say(line)
        cut_short = config.trainer.limit_train_batches is not None or bool(config.trainer.fast_dev_run)
        folder.take_up_finished(list(runner.prepared.classifiers), cut_short)
        self.tasks = [
            Task(
                pattern,
                diary.path.resolve().parent,
                folder.file(person, ".ckpt").resolve(),
                folder.file(person, ENCODER_SUFFIX).resolve() if config.save_encoders else None,
            )
            for person, pattern in diary.patterns.items()
            if person not in folder.finished
        ]
        self._earlier = None if self.tasks else _earlier_summary(out / SUMMARY_FILE)
        self._failed: dict[str, str] = {}

    def prepare(self) -> None:
        """Do what is done once for everyone."""
        prepared, sources, config = self._runner.prepared, self._runner.data.sources, self._runner.config
        if self._earlier:
            prepared.tuned = {name: figures.tuned for name, figures in self._earlier.methods.items()}
            return
        # An earlier attempt's, which must not describe the tables that follow.
        (self.folder.path / SUMMARY_FILE).unlink(missing_ok=True)
        with _torch_threads(self._threads):
            prepared.tune(sources, config.seed_everything)
        if config.ray_address is None:
            # All cores fill the cache first, in full batches, so that a photo that two people share is embedded once.
            photos = [record.photo for task in self.tasks for record in task.pattern]
            photos += [record.photo for diary in sources.community for record in diary.records() if record.foods]
            with _torch_threads(config.threads or torch.get_num_threads()):
                deque(prepared.embedder.looks(photos, config.data.num_workers), maxlen=0)

    @property
    def job(self) -> Job:
        return Job.of(self._runner, self._threads)

    def run_here(self, task: Task, reached: Callable[[int], object]) -> Result:
        with _torch_threads(self._threads):
            return self._runner.run(task, reached)

    def take(self, result: Result) -> None:
        if isinstance(result, Failed):
            self._failed[result.person] = result.reason
            say(f"{result.person} stopped: {result.reason}", stderr=True)
        else:
            self.folder.finish(result)

    def conclude(self) -> Run:
        folder, people = self.folder, self._runner.data.diary.patterns
        folder.merge()
        predictions = read_table(folder.path / "predictions.csv", PREDICTION_COLUMNS)
        seconds = {person: folder.finished[person] for person in people if person in folder.finished}
        summary = summarise(self._runner, self._recipe, predictions, seconds, self._failed, self._threads)
        if self._earlier:  # Nothing ran now, so where and with what it ran is still as it says.
            summary = replace(summary, threads=self._earlier.threads, versions=self._earlier.versions)
        run = Run(folder.path, summary, predictions)
        if predictions["f1"].notna().any():
            save_figures(run)
        SUMMARY.save(folder.path / SUMMARY_FILE, summary)
        return run


def _earlier_summary(file: Path) -> Summary | None:
    with suppress(InputError):
        return SUMMARY.load(file)
    return None


@contextmanager
def _torch_threads(threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)
