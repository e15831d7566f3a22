"""A whole `fit`: every person of a diary, into one folder."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import torch
from jsonargparse import Namespace
from rich.progress import Progress

from pf_lightning.errors import TrainingError
from pf_lightning.experiments.config import dump_config
from pf_lightning.experiments.folder import RunFolder, new_run_path, refuse_used
from pf_lightning.experiments.identity import run_identity
from pf_lightning.experiments.person import Failed, Finished, PersonRunner, Task
from pf_lightning.experiments.results import PREDICTION_COLUMNS, Run, load_run, read_table
from pf_lightning.experiments.summary import summarise
from pf_lightning.experiments.workers import in_processes, on_ray
from pf_lightning.files import write_json
from pf_lightning.report.figures import save_accuracy_curve
from pf_lightning.terminal import progress_bar, say


def run_fit(config: Namespace) -> Run:
    """Run or resume `config`. People whose training broke are listed in the summary's `failed`."""
    if config.out is not None:
        refuse_used(Path(config.out), config.resume)
    runner = PersonRunner(config)
    diary = runner.data.diary
    resolved = dump_config(config)
    threads = config.threads or (1 if config.ray_address else max(1, torch.get_num_threads() // config.processes))
    with _torch_threads(threads):
        runner.build_module()
    folder = RunFolder(new_run_path() if config.out is None else Path(config.out), list(diary.patterns))
    with folder.claimed(run_identity(runner, resolved), resolved, config.resume):
        tasks = [
            Task(
                pattern,
                diary.path.resolve().parent,
                folder.file(person, ".ckpt").resolve(),
                folder.file(person, ".encoder.safetensors").resolve() if config.save_encoders else None,
            )
            for person, pattern in diary.patterns.items()
            if not folder.is_finished(person)
        ]
        if not tasks and (folder.path / "summary.json").exists():
            return load_run(folder.path)
        # An earlier attempt's summary, which lists failures, must not describe the tables that follow.
        (folder.path / "summary.json").unlink(missing_ok=True)
        with _torch_threads(threads):
            runner.module.tune(runner.data)
        failed = {}
        try:
            with closing(_results(runner, resolved, tasks, threads)) as results:
                for result in results:
                    if isinstance(result, Failed):
                        failed[result.person] = result.reason
                        say(f"{result.person} stopped: {result.reason}", stderr=True)
                    else:
                        folder.finish(result.person, result.predictions, result.diagnostics, result.seconds)
        except KeyboardInterrupt:
            raise KeyboardInterrupt(f"The same command with --out {folder.path} --resume goes on from here.") from None
        finally:
            folder.merge()
        predictions = read_table(folder.path / "predictions.csv", PREDICTION_COLUMNS)
        run = Run(folder.path, summarise(runner, predictions, folder.seconds(), failed, threads), predictions)
        if len(predictions):
            save_accuracy_curve(run, folder.path / "accuracy.png")
        write_json(folder.path / "summary.json", run.summary)
    return run


def require_everyone(run: Run) -> None:
    if failed := run.summary["failed"]:
        raise TrainingError("\n".join(f"{person}: {reason}" for person, reason in failed.items()))


def _results(
    runner: PersonRunner, resolved: str, tasks: Sequence[Task], threads: int
) -> Generator[Finished | Failed, None, None]:
    config = runner.config
    progress = progress_bar()
    progress.disable = config.trainer.enable_progress_bar is False
    with progress:
        if config.ray_address is None:
            # With several processes, all cores embed here first, so that a photo two people share is embedded once.
            with _torch_threads(config.threads or torch.get_num_threads()):
                _embed_everything(runner, tasks, progress)
        bar = progress.add_task("records", total=sum(len(task.pattern) for task in tasks))
        lengths, done = {task.person: len(task.pattern) for task in tasks}, 0
        results: Iterator[Finished | Failed]
        if config.ray_address is not None:
            gpu = runner.device.type == "cuda"
            results = on_ray(resolved, tasks, config.ray_address, threads, gpu)
        elif config.processes > 1:
            results = in_processes(resolved, tasks, config.processes, threads, config.trainer.devices == 1)
        else:
            results = (runner.run(task, lambda step: progress.update(bar, completed=done + step)) for task in tasks)
        with _torch_threads(threads):
            for result in results:
                done += lengths[result.person]
                progress.update(bar, completed=done)
                yield result


def _embed_everything(runner: PersonRunner, tasks: Sequence[Task], progress: Progress) -> None:
    """Fill the cache in full batches across people, keeping no features in memory."""
    photos = [record.photo for task in tasks for record in task.pattern]
    bar = progress.add_task("photos ", total=len({photo.digest for photo in photos}))
    embedder = runner.module.context.embedder
    for _ in embedder.fill_cache(photos, runner.data.num_workers):
        progress.advance(bar)


@contextmanager
def _torch_threads(threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)
