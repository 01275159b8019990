"""Decode many files on threads, in order and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from secondsight.runtime.errors import noting

Source = TypeVar("Source")
Result = TypeVar("Result")


def each(
    function: Callable[[Source], Result],
    sources: Iterable[Source],
    problems: list[str],
    threads: int | None = None,
) -> Iterator[Result]:
    """Yield the results that work out, and add the other sources' errors to `problems`."""
    threads = threads or int(os.environ.get("OMP_NUM_THREADS", min(8, os.cpu_count() or 1)))
    pending: deque[Future[Result]] = deque()

    def finish(leaving: int) -> Iterator[Result]:
        while len(pending) > leaving:
            with noting(problems):
                yield pending.popleft().result()

    with ThreadPoolExecutor(threads) as pool:
        for source in sources:
            pending.append(pool.submit(function, source))
            yield from finish(leaving=2 * threads)
        yield from finish(leaving=0)
