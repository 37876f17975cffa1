"""A fit holds BLAS to one thread, whatever other threads do, and leaves its settings as they were."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.linalg  # noqa: F401  (loads its BLAS)
from threadpoolctl import threadpool_limits

import backsolve as bs
from backsolve._fit.training import team as teams
from backsolve._runtime.blas import loaded_blas, serial_blas


def limits():
    return {library.num_threads for library in loaded_blas()}


def fit_bits(epochs):
    x = np.random.default_rng(0).uniform(-1, 1, (300, 6))
    net = bs.fit(x, np.sin(3 * x[:, :2] * x[:, 2:4]), hidden=(24, 16), max_epochs=epochs)
    return [array.tobytes() for array in net.weights]


def test_fits_side_by_side_under_the_callers_limit_give_the_same_bits_and_keep_it():
    alone, before = [fit_bits(epochs) for epochs in (2, 6)], limits()
    with threadpool_limits(3), ThreadPoolExecutor(2) as pool:
        assert list(pool.map(fit_bits, (2, 6))) == alone
        assert fit_bits(2) == alone[0]
        assert limits() == {3}
    assert limits() == before


def test_a_limit_that_ends_during_a_fit_is_not_brought_back():
    with threadpool_limits(3):
        hold = serial_blas(loaded_blas())
        with threadpool_limits(2):
            hold.__enter__()
        hold.__exit__(None, None, None)
        assert limits() == {3}


class Mkl(threading.local):
    """As MKL documents it: a thread's own limit overrides the process's, and setting it returns the one before."""

    internal_api, own = "mkl", 0

    @property
    def num_threads(self):
        return self.own or 8

    def set_num_threads(self, count):
        before, self.own = self.own, count
        return before


def test_limits_by_thread_are_set_in_every_thread_and_put_back(monkeypatch):
    mkl, together = Mkl(), threading.Barrier(4, timeout=60)
    monkeypatch.setattr(teams, "_BLAS", [mkl])

    def look(_):
        together.wait()
        return mkl.num_threads

    def fit(own):
        mkl.set_num_threads(own)
        with teams.open_team(2, False) as team:
            seen = team.map(look, range(2))
        return seen, mkl.own

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(fit, (0, 3))) == [([1, 1], 0), ([1, 1], 3)]


FORKS = """
import os, signal, sys, threading
import numpy as np, backsolve as bs, threadpoolctl

x = np.linspace(0, 1, 20)
def fit():
    bs.fit(x, x**2, hidden=2, max_epochs=1)
def keep_fitting():
    while not done.is_set():
        fit()

fit()
threadpoolctl.threadpool_limits(2)
done = threading.Event()
threading.Thread(target=keep_fitting).start()
statuses = []
for _ in range(int(sys.argv[1])):
    if not (child := os.fork()):
        signal.alarm(20)
        fit()
        os._exit({pool["num_threads"] for pool in threadpoolctl.threadpool_info()} != {2})
    statuses.append(os.waitpid(child, 0)[1])
done.set()
assert not any(statuses), statuses
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forking among threads")
def test_a_child_forked_during_a_fit_can_fit_and_has_the_callers_limit():
    subprocess.run([sys.executable, "-c", FORKS, "40"], check=True, timeout=300)
