"""Share this machine's GPUs out among the jobs that run side by side."""

import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle

from filelock import FileLock, Timeout

from secondsight.runtime.files import CACHE, digest


@contextmanager
def on_a_card(cards: list[str] | None) -> Iterator[None]:
    """Show the job one GPU that no other job has, or none. With None, it takes what it finds."""
    if cards == []:
        os.environ.update(CUDA_VISIBLE_DEVICES="", SECONDSIGHT_DEVICE="cpu")
    for card in cycle(cards or ()):
        lock = FileLock(CACHE / "locks" / f"gpu-{digest(socket.gethostname(), card)}")
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            time.sleep(0.2)
            continue
        with held:
            os.environ["CUDA_VISIBLE_DEVICES"] = card
            yield
        return
    yield
