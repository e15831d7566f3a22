"""Running people in other processes, on this machine or on a Ray cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch

from pf_lightning.errors import InputError, TrainingError, first_line
from pf_lightning.experiments.config import load_config
from pf_lightning.experiments.person import Failed, Finished, PersonRunner, Task

_RAY_RETRIES = 3


def in_processes(
    config: str, tasks: Sequence[Task], processes: int, threads: int, spread_gpus: bool
) -> Iterator[Finished | Failed]:
    """With `spread_gpus`, each process takes one of the visible GPUs, in turn."""
    spawn = multiprocessing.get_context("spawn")
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = visible.split(",") if visible else [str(number) for number in range(torch.cuda.device_count())]
    assignments = spawn.SimpleQueue()
    for number in range(processes):
        assignments.put(gpus[number % len(gpus)] if gpus and spread_gpus else None)
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(processes, spawn, _start_process, (assignments,))
    try:
        for future in as_completed(pool.submit(_run_task, config, Path.cwd(), threads, task) for task in tasks):
            yield future.result()
    except BrokenProcessPool as error:
        raise TrainingError("a worker process was killed, perhaps for lack of memory; --resume goes on") from error
    finally:
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        pool.shutdown(cancel_futures=True)


def on_ray(config: str, tasks: Sequence[Task], address: str, threads: int, gpu: bool) -> Iterator[Finished | Failed]:
    """Ray runs a lost worker's person again elsewhere, from the last checkpoint. Only this process writes results."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError as error:
        raise InputError("--ray_address needs Ray: install this package with its `ray` extra") from error
    connected_here = not ray.is_initialized()
    if connected_here:
        try:
            ray.init(address=address, log_to_driver=False, logging_level="error")
        except (ConnectionError, ValueError) as error:
            raise InputError(f"no Ray cluster at {address}: {first_line(error)}") from error
    try:
        remote = ray.remote(num_cpus=threads, num_gpus=int(gpu), max_retries=_RAY_RETRIES)(_run_task)
        waiting = {remote.remote(config, Path.cwd(), threads, task): task.person for task in tasks}
        while waiting:
            (done,), _ = ray.wait(list(waiting))
            person = waiting.pop(done)
            try:
                yield ray.get(done)
            except ray.exceptions.RayError as error:
                yield Failed(person, first_line(getattr(error, "cause", error)))
    finally:
        if connected_here:
            ray.shutdown()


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


def _run_task(config: str, folder: Path, threads: int, task: Task) -> Finished | Failed:
    os.chdir(folder)  # The config's paths may be relative.
    torch.set_num_threads(threads)
    return _runner(config, task.checkpoint.parent).run(task)


@lru_cache(maxsize=1)
def _runner(config: str, run: Path) -> PersonRunner:
    """Kept for the worker's next person of the same `run`."""
    runner = PersonRunner(load_config(config))
    runner.build_module()
    return runner
