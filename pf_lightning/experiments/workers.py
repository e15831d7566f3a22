"""Running people in other processes, on this machine or on a Ray cluster."""

import multiprocessing
import os
import signal
import threading
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, closing, contextmanager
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

Result = Finished | Failed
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
    def of(cls, runner: PersonRunner, threads: int) -> Job:
        config, prepared = plain_config(runner.config), runner.prepared
        config["trainer"] |= {"accelerator": prepared.embedder.device.type}
        if runner.config.ray_address is not None or config["trainer"]["devices"] == "auto":
            config["trainer"] |= {"devices": 1}
        precision = precision_name(prepared.embedder.dtype)
        return cls(config, runner.data.sources.prior, prepared.tuned, precision, threads, Path.cwd(), uuid.uuid4().hex)

    @property
    def takes_any_gpu(self) -> bool:
        return self.config["trainer"]["accelerator"] == "cuda" and self.config["trainer"]["devices"] == 1


class Workers(ABC):
    """Runs the people of any number of fits, in the order given. Only the calling process writes results."""

    @property
    @abstractmethod
    def places(self) -> int:
        """How many people can run at once."""

    def suit(self, config: Namespace) -> None:  # noqa: B027
        """Refuse or change a config that could not run here."""

    @abstractmethod
    def submit(self, job: Job, tasks: Sequence[Task]) -> dict[Future[Result], Task]: ...

    @abstractmethod
    def result(self, future: Future[Result], task: Task) -> Result: ...


class _Processes(Workers):
    def __init__(self, processes: int) -> None:
        self._processes, self._others = processes, set(multiprocessing.active_children())
        self._pool: ProcessPoolExecutor | None = None

    @property
    def places(self) -> int:
        return self._processes

    def submit(self, job: Job, tasks: Sequence[Task]) -> dict[Future[Result], Task]:
        self._pool = self._pool or self._start(job)
        try:
            return {self._pool.submit(_run_task, job, task): task for task in tasks}
        except BrokenProcessPool:  # by an earlier fit
            self._pool = self._start(job)
            return {self._pool.submit(_run_task, job, task): task for task in tasks}

    def result(self, future: Future[Result], task: Task) -> Result:
        try:
            return future.result()
        except BrokenProcessPool as error:
            raise TrainingError("a worker process was killed, perhaps for lack of memory; `resume` goes on") from error

    def close(self) -> None:
        if self._pool:
            for worker in set(multiprocessing.active_children()) - self._others:
                worker.kill()
            self._pool.shutdown(cancel_futures=True)

    def _start(self, job: Job) -> ProcessPoolExecutor:
        """Unless the job names its GPU, each process takes one of the visible ones, in turn."""
        spawn = multiprocessing.get_context("spawn")
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        gpus = visible.split(",") if visible else [str(number) for number in range(torch.cuda.device_count())]
        assignments = spawn.SimpleQueue()
        for number in range(self._processes):
            assignments.put(gpus[number % len(gpus)] if job.takes_any_gpu else None)
        return ProcessPoolExecutor(self._processes, spawn, _start_process, (assignments,))


class _Ray(Workers):
    """Ray runs a lost worker's person again elsewhere, from the last checkpoint."""

    def __init__(self, ray: Any, threads: int) -> None:
        self._ray, self._threads = ray, threads

    @property
    def places(self) -> int:
        return max(1, sum(int(node.get("CPU", 0) // self._threads) for node in self._nodes()))

    def suit(self, config: Namespace) -> None:
        """See that no task would wait for ever."""
        nodes, threads = self._nodes(), threads_for(config)
        if 0 < (most := max(node.get("CPU", 0) for node in nodes)) < threads:
            raise InputError(f"`threads` is {threads}, and no node of the Ray cluster has more than {most:g} cores")
        if choose_device(config.trainer.accelerator).type != "cpu" and not any(node.get("GPU") for node in nodes):
            if config.trainer.accelerator != "auto":
                raise InputError("the Ray cluster has no GPU: set `trainer.accelerator` to cpu")
            note_once("the Ray cluster has no GPU, so this runs on its CPUs")
            config.trainer.accelerator = "cpu"

    def submit(self, job: Job, tasks: Sequence[Task]) -> dict[Future[Result], Task]:
        needs = {"num_cpus": job.threads, "num_gpus": int(job.takes_any_gpu), "max_retries": _RAY_RETRIES}
        remote, shared = self._ray.remote(**needs)(_run_task), self._ray.put(job)
        return {remote.remote(shared, task).future(): task for task in tasks}

    def result(self, future: Future[Result], task: Task) -> Result:
        error = future.exception()
        return Failed(task.person, first_line(getattr(error, "cause", error))) if error else future.result()

    def _nodes(self) -> list[dict[str, float]]:
        return [node["Resources"] for node in self._ray.nodes() if node["Alive"]]


def threads_for(config: Namespace) -> int:
    """Torch's threads for one person."""
    return int(config.threads or (1 if config.ray_address else max(1, torch.get_num_threads() // config.processes)))


@contextmanager
def workers_for(config: Namespace) -> Iterator[Workers | None]:
    """The config's Ray cluster or processes; None if its people run in this process."""
    with ExitStack() as held:
        if config.ray_address is not None:
            yield _Ray(_connect(config.ray_address, held), threads_for(config))
        else:
            yield held.enter_context(closing(_Processes(config.processes))) if config.processes > 1 else None


def _connect(address: str, held: ExitStack) -> Any:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError as error:
        raise InputError("`ray_address` needs Ray: install this package with its ray extra") from error
    if not ray.is_initialized():
        try:
            ray.init(address=address, log_to_driver=False, logging_level="error")
        except (ConnectionError, ValueError) as error:
            raise InputError(f"no Ray cluster at {address}: {first_line(error)}") from error
        held.callback(ray.shutdown)
    return ray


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


def _run_task(job: Job, task: Task) -> Result:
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
