"""Running kernels side by side. Pools are made per call, so forked workers inherit none."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_worker = threading.local()
# Held while we import a large library on first use. Two threads that enter a package with import
# circles, or one that replaces itself as transformers does, can be handed a half-made module.
importing = threading.RLock()


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_map(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Like `map`. It reads few items ahead, which bounds both memory and the wait after Ctrl-C."""
    if threads == 1:
        yield from map(function, items)
        return
    cancelled = threading.Event()
    pool = ThreadPoolExecutor(
        threads, initializer=setattr, initargs=(_worker, "cancelled", cancelled)
    )
    try:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def check_cancelled() -> None:
    """Lets a long task end early, once nobody waits for it. Only the main thread sees Ctrl-C."""
    if hasattr(_worker, "cancelled") and _worker.cancelled.is_set():
        raise CancelledError


def thread_each(function: Callable[[Item], object], items: Iterable[Item], threads: int) -> None:
    deque(thread_map(function, items, threads), maxlen=0)
