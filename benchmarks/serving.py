"""A process that serves one person: `python -m benchmarks.serving STATE PHOTO ...`. It imports only what one would.

Prints the seconds for: the first and a later new label with the answer after it; a `predict`, alone and beside a busy
process; decoding and a forward pass; and a photo of a batch. Then the gigabytes that it held after the new labels.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import uuid4

from pf_lightning import Personalizer  # before torch, as in the README

# isort: split
from benchmarks.measuring import median_seconds, now
from benchmarks.peak import gigabytes


@contextmanager
def busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def main(state: str, *photos: str) -> None:
    me = Personalizer.load(state)
    me.predict(photos[0])

    def after_a_new_label(photo: str) -> float:
        started, embedding = now(), me.embed(photo)
        me.learn(embedding, f"stew {uuid4().hex[:6]}")  # No cache can have it.
        me.predict(embedding)
        return now() - started

    first, later = map(after_a_new_label, photos[:2])
    held = gigabytes("VmRSS")
    alone, forward = median_seconds(me.predict, photos), median_seconds(me.embedder.embed, photos)
    with busy_process():
        beside = median_seconds(me.predict, photos)
    started = now()
    me.predict_all(photos)
    print(first, later, alone, beside, forward, (now() - started) / len(photos), held)


if __name__ == "__main__":
    main(*sys.argv[1:])
