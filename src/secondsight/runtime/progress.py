"""Progress bars with the time left, sparse enough for a log file."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def track(items: Iterable[Any] | None, label: str, **options: Any) -> tqdm:
    interval = 0.5 if sys.stderr.isatty() else 10
    return tqdm(
        items, label, delay=interval, mininterval=interval, maxinterval=60, smoothing=0.1, **options
    )
