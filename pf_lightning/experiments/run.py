"""A whole `fit`: every person of a diary, into one folder."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import torch
from jsonargparse import Namespace

from pf_lightning.core.errors import InputError, TrainingError
from pf_lightning.data.description import describe_reading
from pf_lightning.experiments.config import plain_config
from pf_lightning.experiments.figures import save_accuracy_curve
from pf_lightning.experiments.folder import ENCODER_SUFFIX, RunFolder
from pf_lightning.experiments.person import Failed, Finished, PersonRunner, Task
from pf_lightning.experiments.recipe import run_recipe
from pf_lightning.experiments.results import MARKER, SUMMARY, SUMMARY_FILE, Run, Summary
from pf_lightning.experiments.summary import summarise
from pf_lightning.experiments.tables import PREDICTION_COLUMNS, read_table
from pf_lightning.experiments.workers import Job, in_processes, on_ray, ray_cluster
from pf_lightning.files.digests import Recipe
from pf_lightning.files.folders import claim, new_folder
from pf_lightning.files.terminal import progress, progress_shown, say
from pf_lightning.learning.parser import pin_encoder
from pf_lightning.lightning.trainer import resumable


def run_fit(config: Namespace) -> Run:
    """Run or resume `config`. People whose training broke are listed in the summary's `failed`."""
    out = new_folder("runs") if config.out is None else Path(config.out).expanduser()
    threads = config.threads or (1 if config.ray_address else max(1, torch.get_num_threads() // config.processes))
    with (
        resumable(f"The same command with `out` {out} `resume` goes on from here."),
        claim(out, "run", MARKER, config.resume),
        progress_shown(config.trainer.enable_progress_bar is not False),
        ray_cluster(config, threads),
    ):
        with _torch_threads(threads):
            runner = PersonRunner(config)
        pin_encoder(config.model.encoder, runner.prepared.embedder.encoder)
        folder, settings = RunFolder(out, runner.data.diary), plain_config(config)
        folder.start(recipe := run_recipe(runner, settings), runner.prepared.embedder, settings)
        for diary in filter(None, (runner.data.diary, runner.data.sources.tuning)):
            say(describe_reading(diary))
        for diary in runner.data.sources.community:
            say(f"The community, {describe_reading(diary)}")
        return _run_the_rest(runner, recipe, folder, threads)


def require_everyone(run: Run) -> None:
    if failed := run.summary.failed:
        raise TrainingError("\n".join(f"{person}: {reason}" for person, reason in failed.items()))


def _run_the_rest(runner: PersonRunner, recipe: Recipe, folder: RunFolder, threads: int) -> Run:
    diary, trainer, file = runner.data.diary, runner.config.trainer, folder.path / SUMMARY_FILE
    cut_short = trainer.limit_train_batches is not None or bool(trainer.fast_dev_run)
    folder.take_up_finished(list(runner.prepared.classifiers), cut_short)
    tasks = [
        Task(
            pattern,
            diary.path.resolve().parent,
            folder.file(person, ".ckpt").resolve(),
            folder.file(person, ENCODER_SUFFIX).resolve() if runner.config.save_encoders else None,
        )
        for person, pattern in diary.patterns.items()
        if person not in folder.finished
    ]
    if earlier := None if tasks else _earlier_summary(file):
        runner.prepared.tuned = {name: figures.tuned for name, figures in earlier.methods.items()}
        folder.merge()
        failed = {}
    else:
        file.unlink(missing_ok=True)  # An earlier attempt's, which must not describe the tables that follow.
        failed = _run_tasks(runner, tasks, folder, threads)
    predictions = read_table(folder.path / "predictions.csv", PREDICTION_COLUMNS)
    seconds = {person: folder.finished[person] for person in diary.patterns if person in folder.finished}
    summary = summarise(runner, recipe, predictions, seconds, failed, threads)
    if earlier:  # Nothing ran now, so where and with what it ran is still as it says.
        summary = replace(summary, threads=earlier.threads, versions=earlier.versions)
    run = Run(folder.path, summary, predictions)
    if predictions["f1"].notna().any():
        save_accuracy_curve(run, folder.path / "accuracy.png")
    SUMMARY.save(file, summary)
    return run


def _earlier_summary(file: Path) -> Summary | None:
    with suppress(InputError):
        return SUMMARY.load(file)
    return None


def _run_tasks(runner: PersonRunner, tasks: Sequence[Task], folder: RunFolder, threads: int) -> dict[str, str]:
    """Returns why each person who failed did so."""
    with _torch_threads(threads):
        runner.prepared.tune(runner.data.sources, runner.config.seed_everything)
    failed = {}
    try:
        with closing(_results(runner, tasks, threads)) as results:
            for result in results:
                if isinstance(result, Failed):
                    failed[result.person] = result.reason
                    say(f"{result.person} stopped: {result.reason}", stderr=True)
                else:
                    folder.finish(result)
    finally:
        folder.merge()
    return failed


def _results(runner: PersonRunner, tasks: Sequence[Task], threads: int) -> Generator[Finished | Failed, None, None]:
    config, lengths, done = runner.config, {task.person: len(task.pattern) for task in tasks}, 0
    if config.ray_address is None:
        # All cores fill the cache first, in full batches, so that a photo that two people share is embedded once.
        photos = [record.photo for task in tasks for record in task.pattern]
        photos += [
            record.photo for diary in runner.data.sources.community for record in diary.records() if record.foods
        ]
        with _torch_threads(config.threads or torch.get_num_threads()):
            deque(runner.prepared.embedder.looks(photos, config.data.num_workers), maxlen=0)
    with progress("records", sum(lengths.values())) as reached, _torch_threads(threads):
        results: Iterator[Finished | Failed]
        if config.ray_address is not None:
            results = on_ray(Job.of(runner, threads), tasks)
        elif config.processes > 1:
            results = in_processes(Job.of(runner, threads), tasks, config.processes)
        else:
            results = (runner.run(task, lambda step: reached(done + step)) for task in tasks)
        for result in results:
            reached(done := done + lengths[result.person])
            yield result


@contextmanager
def _torch_threads(threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)
