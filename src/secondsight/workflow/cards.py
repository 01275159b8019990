"""Find this machine's GPUs without torch, and share them out among jobs."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

from filelock import FileLock, Timeout

from secondsight.runtime.files import CACHE, digest


def find_cards() -> list[str]:
    """NVIDIA's cards, as CUDA_VISIBLE_DEVICES names them."""
    if shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        answer = subprocess.run(query, capture_output=True, text=True)
        cards = answer.stdout.split() if answer.returncode == 0 else []
    else:
        cards = [str(place) for place, _ in enumerate(Path("/dev").glob("nvidia[0-9]*"))]
    if cards and (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [card for card in visible.split(",") if card and card != "-1"]
    return cards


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
