"""Running people in other processes, on this machine or on a Ray cluster."""

import multiprocessing
import os
import signal
import threading
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from jsonargparse import Namespace

from pf_lightning.core.errors import InputError, TrainingError, first_line
from pf_lightning.data.sources import Prior
from pf_lightning.encoders.hardware import Precision, choose_device, precision_name
from pf_lightning.experiments.config import parse_fit, plain_config
from pf_lightning.experiments.person import Failed, Finished, PersonRunner, Task
from pf_lightning.files.terminal import note_once, progress_shown
from pf_lightning.learning.method import Tuned

_RAY_RETRIES = 3


@dataclass(frozen=True)
class Job:
    """What the caller has settled for everyone, so that no worker reads, tunes or chooses anything again."""

    config: dict[str, Any] = field(compare=False)
    prior: Prior = field(compare=False)
    tuned: Tuned = field(compare=False)
    precision: Precision
    threads: int
    folder: Path
    key: str

    @classmethod
    def of(cls, runner: PersonRunner, threads: int) -> "Job":
        config, prepared = plain_config(runner.config), runner.prepared
        config["trainer"] |= {"accelerator": prepared.embedder.device.type}
        if runner.config.ray_address is not None or config["trainer"]["devices"] == "auto":
            config["trainer"] |= {"devices": 1}
        precision = precision_name(prepared.embedder.dtype)
        return cls(config, runner.data.sources.prior, prepared.tuned, precision, threads, Path.cwd(), uuid.uuid4().hex)

    @property
    def takes_any_gpu(self) -> bool:
        return self.config["trainer"]["accelerator"] == "cuda" and self.config["trainer"]["devices"] == 1


def in_processes(job: Job, tasks: Sequence[Task], processes: int) -> Iterator[Finished | Failed]:
    """Unless the job names its GPU, each process takes one of the visible ones, in turn."""
    spawn = multiprocessing.get_context("spawn")
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = visible.split(",") if visible else [str(number) for number in range(torch.cuda.device_count())]
    assignments = spawn.SimpleQueue()
    for number in range(processes):
        assignments.put(gpus[number % len(gpus)] if job.takes_any_gpu else None)
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(processes, spawn, _start_process, (assignments,))
    try:
        for future in as_completed(pool.submit(_run_task, job, task) for task in tasks):
            yield future.result()
    except BrokenProcessPool as error:
        raise TrainingError("a worker process was killed, perhaps for lack of memory; `resume` goes on") from error
    finally:
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        pool.shutdown(cancel_futures=True)


@contextmanager
def ray_cluster(config: Namespace, threads: int) -> Iterator[None]:
    """Connect to the config's cluster, if it names one, and see that no task would wait for ever on it."""
    if (address := config.ray_address) is None:
        yield
        return
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError as error:
        raise InputError("`ray_address` needs Ray: install this package with its ray extra") from error
    with ExitStack() as connection:
        if not ray.is_initialized():
            try:
                ray.init(address=address, log_to_driver=False, logging_level="error")
            except (ConnectionError, ValueError) as error:
                raise InputError(f"no Ray cluster at {address}: {first_line(error)}") from error
            connection.callback(ray.shutdown)
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        if 0 < (most := max(node.get("CPU", 0) for node in nodes)) < threads:
            raise InputError(f"`threads` is {threads}, and no node of the Ray cluster has more than {most:g} cores")
        if choose_device(config.trainer.accelerator).type != "cpu" and not any(node.get("GPU") for node in nodes):
            if config.trainer.accelerator != "auto":
                raise InputError("the Ray cluster has no GPU: set `trainer.accelerator` to cpu")
            note_once("the Ray cluster has no GPU, so this runs on its CPUs")
            config.trainer.accelerator = "cpu"
        yield


def on_ray(job: Job, tasks: Sequence[Task]) -> Iterator[Finished | Failed]:
    """Ray runs a lost worker's person again elsewhere, from the last checkpoint. Only this process writes results."""
    import ray

    remote = ray.remote(num_cpus=job.threads, num_gpus=int(job.takes_any_gpu), max_retries=_RAY_RETRIES)(_run_task)
    shared = ray.put(job)
    waiting = {remote.remote(shared, task): task.person for task in tasks}
    while waiting:
        (done,), _ = ray.wait(list(waiting))
        person = waiting.pop(done)
        try:
            yield ray.get(done)
        except ray.exceptions.RayError as error:
            yield Failed(person, first_line(getattr(error, "cause", error)))


def _start_process(assignments: Any) -> None:
    if (gpu := assignments.get()) is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _run_task(job: Job, task: Task) -> Finished | Failed:
    os.chdir(job.folder)  # The config's paths may be relative.
    torch.set_num_threads(job.threads)
    with progress_shown(False):
        return _runner(job).run(task)


@lru_cache(maxsize=1)
def _runner(job: Job) -> PersonRunner:
    """Kept for the worker's next person of the same job."""
    runner = PersonRunner(parse_fit([job.config]), job.prior, job.precision)
    runner.prepared.adopt(job.tuned)
    return runner
