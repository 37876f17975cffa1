"""The threads of one fit. Work is cut up, and its results are added, in a way that does not depend on their number."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any, TypeVar

from ... import _train  # noqa: F401  (loads SciPy's BLAS, so that it is among those found below)
from ..._runtime.batches import progress_bar
from ..._runtime.blas import loaded_blas, serial_blas
from ..._runtime.threads import run_each

Item = TypeVar("Item")
Result = TypeVar("Result")

_BLAS = loaded_blas()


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
            with serial_blas(_BLAS):
                results[index] = task(items[index])

        self._busy = True
        run_each(run, range(len(items)), self._workers, self._cancel)
        self._busy = False
        return [results[index] for index in range(len(items))]

    def _cancel(self) -> None:
        self._cancelled = True


@contextmanager
def open_team(workers: int, progress: bool | None) -> Iterator[Team]:
    with serial_blas(_BLAS), progress_bar(progress, None, " epochs") as advance:
        yield Team(workers, advance)
