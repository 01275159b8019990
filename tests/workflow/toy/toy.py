"""Steps that take no time. They are copied into a checkout's package."""

import os
import time
from pathlib import Path

from secondsight.runtime.errors import UserError


def read(source: Path, words: Path) -> None:
    words.write_text(" ".join(source.read_text().split()))


def shout(words: Path, times: int, model: Path, refresh: bool) -> None:
    model.write_text("half")
    print(f"Shouting {times} times.")
    Path("shouted").write_text(f"{refresh} {os.environ.get('ON_NODE')}")
    if Path("break").exists():
        raise UserError("The toy is broken.")
    while Path("hang").exists():
        time.sleep(0.05)
    model.write_text(words.read_text().upper() * times)


def count(model: Path, score: Path) -> None:
    score.write_text(str(len(model.read_text())))
