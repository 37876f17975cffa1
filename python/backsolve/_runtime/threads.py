"""Threads that last for one call, so that a forked child inherits none.

They are plain threads, because an executor refuses work once the main script has ended.
"""

import math
import os
from collections.abc import Callable
from concurrent.futures import Future
from threading import Lock, Thread
from typing import TypeVar

from .cgroups import cpu_quota
from .limits import check_count

Result = TypeVar("Result")


def usable_cores() -> int:
    """Those that the process may run on, but no more than it takes to use up its CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(cores, cpu_quota()))


def check_workers(workers: int | None) -> int:
    return usable_cores() if workers is None else check_count("workers", workers)


def run_aside(task: Callable[[], Result]) -> Result:
    """Run a task that cannot be interrupted on another thread, so that Ctrl-C can at least end the wait for it."""
    outcome = Future[Result]()

    def run() -> None:
        try:
            outcome.set_result(task())
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=run, daemon=True).start()
    return outcome.result()


def run_each(task: Callable[[int], None], items: range, threads: int, cancel: Callable[[], None]) -> None:
    """Share the items among this thread and others. The first failure calls `cancel`, and is raised once all end."""
    remaining, lock, errors = iter(items), Lock(), list[BaseException]()

    def guard(action: Callable[[], None]) -> None:
        try:
            action()
        except BaseException as error:
            errors.append(error)
            cancel()

    def work() -> None:
        while not errors:
            with lock:
                item = next(remaining, None)
            if item is None:
                return
            task(item)

    helpers = [Thread(target=guard, args=[work]) for _ in range(min(threads, len(items)) - 1)]
    for helper in helpers:
        guard(helper.start)
    guard(work)
    for helper in helpers:
        while helper.is_alive():
            guard(helper.join)
    if errors:
        raise errors[0]
