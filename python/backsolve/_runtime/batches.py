"""Runs a batch in chunks of rows, on as many threads as pay, and shows its progress."""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from .threads import check_workers, run_each

# Costs are counted in multiply-adds; a core does some ten thousand million a second.
_CHUNK_COST = 2e8  # long enough to hide Python's share, short enough to balance the threads
_THREAD_COST = 2e7  # the least work that pays for starting a thread
_CHUNK_VALUES = 1 << 19  # numbers in a chunk's temporary arrays
_QUIET_SECONDS = 2.0  # before an unasked progress bar appears

Poll = Callable[[], None]


@contextmanager
def progress_bar(progress: bool | None, total: int | None, unit: str) -> Iterator[Callable[[int], Any]]:
    """Yields a function that advances the bar. With None, a long job shows one in a terminal or notebook."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not (watched if progress is None else progress):
        yield lambda count: None
        return
    from tqdm import tqdm

    delay = 0.0 if progress else _QUIET_SECONDS
    with tqdm(total=total, unit=unit, unit_scale=True, delay=delay, leave=bool(progress)) as bar:
        yield bar.update


def _handle_signals() -> None:
    """Python runs its signal handlers on entering any function."""


def run_in_chunks(
    solve: Callable[[int, int, Poll], None],
    n_rows: int,
    *,
    row_cost: float,
    row_values: int,
    workers: int | None,
    progress: bool | None = False,
    least_rows: int = 256,
) -> None:
    """Call solve(start, stop, poll) over all rows. A slow solve calls poll, which raises if it should end.

    Rows that take unequal times leave lanes idle at the end of a chunk, so a chunk has `least_rows` if it can.
    """
    threads = 1 if workers is None and n_rows * row_cost < 2 * _THREAD_COST else check_workers(workers)
    size = int(max(min(max(_CHUNK_COST / row_cost, least_rows), _CHUNK_VALUES / row_values), 8))
    threads = min(threads, n_rows if workers else int(n_rows * row_cost / _THREAD_COST))
    if threads <= 1 and n_rows <= size and not progress:
        if n_rows:
            solve(0, n_rows, _handle_signals)
        return
    if threads > 1:
        share = -(-n_rows // threads)
        size = min(size, share, max(-(-share // 4), least_rows))
    lock, cancelled = threading.Lock(), threading.Event()

    def poll() -> None:
        if cancelled.is_set():
            raise CancelledError

    def solve_from(start: int) -> None:
        stop = min(start + size, n_rows)
        solve(start, stop, poll)
        with lock:
            advance(stop - start)

    with progress_bar(progress, n_rows, " rows") as advance:
        run_each(solve_from, range(0, n_rows, size), threads, cancelled.set)
