"""Work side by side. It gains where the time goes to CatBoost, torch, Arrow or large arrays, which free the GIL."""

import os
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from threading import Event, Lock
from typing import Any, TypeVar

from pipeline.core.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 4
"""More would mostly wait for the GIL, each with its own tables in memory."""


def thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_THREADS)


def side_by_side(first: Callable[[], Item], second: Callable[[], Result]) -> tuple[Item, Result]:
    calls: list[Callable[[], Any]] = [first, second]
    one, other = in_threads(lambda work: work(), calls)
    return one, other


def share_out(work: Callable[[Item, Progress], Result], items: Collection[Item], progress: Progress) -> list[Result]:
    """Like `in_threads`, with the mean progress. After a failure or Ctrl+C, the rest stop at their next report."""
    shares, stopping, reporting = [0.0] * len(items), Event(), Lock()

    def run(numbered: tuple[int, Item]) -> Result:
        def report(stage: str, done: float) -> None:
            if stopping.is_set():
                raise CancelledError
            with reporting:
                shares[numbered[0]] = done
                progress(stage, sum(shares) / len(shares))

        return work(numbered[1], report)

    return in_threads(run, enumerate(items), stopping)


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], failed: Event | None = None) -> list[Result]:
    """Return each item's result, in order. The first failure is raised, and items that have not begun are dropped."""
    items = list(items)
    if (threads := min(thread_count(), len(items))) <= 1:
        return list(map(work, items))
    with ThreadPoolExecutor(threads) as pool:
        try:
            return list(pool.map(work, items))
        except BaseException:
            if failed:
                failed.set()
            raise
