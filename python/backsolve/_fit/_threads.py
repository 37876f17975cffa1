"""The threads of one fit. Work is cut up, and its results are added, in a way that does not depend on their number."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any, TypeVar

import threadpoolctl  # type: ignore[import-untyped]

from .. import _train  # noqa: F401  (loads SciPy's BLAS, so that the controller below finds it)
from .._runtime.batches import progress_bar
from .._runtime.threads import run_each

Item = TypeVar("Item")
Result = TypeVar("Result")


class Team:
    """Runs tasks side by side, shows progress, and stops them all when the caller is interrupted."""

    def __init__(self, workers: int, advance: Callable[[int], Any]) -> None:
        self._workers, self._advance = workers, advance
        self._busy = False
        self._cancelled = False

    @property
    def idle_workers(self) -> int:
        """A task that is itself one of several runs its own tasks in turn."""
        return 1 if self._busy else self._workers

    def checkpoint(self) -> None:
        """Compiled code calls this often. Entering it also lets Python raise KeyboardInterrupt."""
        if self._cancelled:
            raise CancelledError

    def count_epochs(self, count: int) -> None:
        self.checkpoint()
        self._advance(count)

    def map(self, task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        if min(self.idle_workers, len(items)) <= 1:
            return [task(item) for item in items]
        results = dict[int, Result]()

        def run(index: int) -> None:
            results[index] = task(items[index])

        self._busy = True
        run_each(run, range(len(items)), self._workers, self._cancel)
        self._busy = False
        return [results[index] for index in range(len(items))]

    def _cancel(self) -> None:
        self._cancelled = True


class _SerialBlas:
    """Holds BLAS to one thread while any fit runs: its rounding changes with its threads, which are process-wide."""

    def __init__(self) -> None:
        self._controller = threadpoolctl.ThreadpoolController().select(user_api="blas")
        self._lock = threading.Lock()
        self._fits = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._fits:
                self._limit = self._controller.limit(limits=1)
                threadpoolctl.OpenBLASController.clear_controlling_thread()  # another thread may be the last one out
            self._fits += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._fits -= 1
            if not self._fits:
                self._limit.restore_original_limits()
                threadpoolctl.OpenBLASController.clear_controlling_thread()


_serial_blas = _SerialBlas()


@contextmanager
def open_team(workers: int, progress: bool | None) -> Iterator[Team]:
    with _serial_blas, progress_bar(progress, None, " epochs") as advance:
        yield Team(workers, advance)
