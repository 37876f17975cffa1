"""Holds BLAS to one thread for a while, because its rounding changes with its threads and its idle threads spin.

MKL, and OpenBLAS on OpenMP, keep a limit for each calling thread. The others keep one for the whole process, which the
first thread in sets and the last one out puts back.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

_lock = threading.RLock()
_holders: list[int] = []  # the thread of each hold that is open
_restorers: dict[str, Callable[[], None]] = {}  # of the process-wide limits, by library


def loaded_blas() -> Sequence[Any]:
    """A controller for each BLAS that is loaded by now. Finding them takes a millisecond."""
    libraries: Sequence[Any] = ThreadpoolController().select(user_api="blas").lib_controllers
    return libraries


@contextmanager
def serial_blas(libraries: Sequence[Any]) -> Iterator[None]:
    """Every thread that is to call BLAS enters this for itself."""
    own = []
    with _lock:
        _holders.append(threading.get_ident())
    try:
        with _lock:
            for library in libraries:
                if _limits_by_thread(library):
                    own.append(_limit(library))
                elif library.filepath not in _restorers:
                    _restorers[library.filepath] = _limit(library)
        yield
    finally:
        with _lock:
            for restore in own:
                restore()
            _holders.remove(threading.get_ident())
            _restore_if_unheld()


def _limits_by_thread(library: Any) -> bool:
    api: str = library.internal_api
    return api == "mkl" or (api == "openblas" and library.threading_layer == "openmp")


def _limit(library: Any) -> Callable[[], None]:
    """Set the limit to 1, and return what undoes that."""
    # OpenBLAS's public setter does nothing while another thread is inside `threadpool_limits`.
    set_limit = getattr(library, "_real_set_num_threads", library.set_num_threads)
    before = library.num_threads
    if before == 1:
        return lambda: None
    replaced = set_limit(1)
    if library.internal_api == "mkl":  # it returns the thread's own limit, which is 0 if it follows the process's
        before = replaced

    def restore() -> None:
        if library.num_threads == 1:  # or else someone has set a limit since, which stays
            set_limit(before)

    return restore


def _restore_if_unheld() -> None:
    while _restorers and not _holders:
        _restorers.popitem()[1]()


def _forget_other_threads() -> None:
    """Only the thread that forked lives on in a child."""
    _holders[:] = [thread for thread in _holders if thread == threading.get_ident()]
    _restore_if_unheld()
    _lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_forget_other_threads)
