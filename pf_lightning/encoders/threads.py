"""Work on many photos, a core to each."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Lock, Thread

import torch

_lock = Lock()


def map_ahead[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], threads: int, lead: int = 0
) -> Iterator[Result]:
    """In order, and only a few items ahead of the reader, or `lead` more. Torch uses one core in each thread."""
    with ThreadPoolExecutor(threads, initializer=_keep_torch_to_one_core) as pool:
        waiting: deque[Future[Result]] = deque()
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > 2 * threads + lead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def _keep_torch_to_one_core() -> None:
    """The setting is this thread's, but also the default of threads to come. Another thread puts that back."""
    with _lock:
        restorer = Thread(target=torch.set_num_threads, args=(torch.get_num_threads(),))
        torch.set_num_threads(1)
        restorer.start()
        restorer.join()
