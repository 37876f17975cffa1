"""Repeatability, memory and Ctrl-C."""

import subprocess
import sys
import threading
import time
import tracemalloc

import numpy as np
import pytest

import backsolve as bs
from backsolve._fit.training.levenberg_marquardt import Schedule, train
from backsolve._fit.training.model import Rows, draw_gentle
from backsolve._fit.training.objective import Objective, Prior
from backsolve._fit.training.team import open_team


def bits(net):
    return [array.tobytes() for array in net.weights + net.biases], net.report


def large_table(n_rows):
    x = np.random.default_rng(0).uniform(-1, 1, (n_rows, 6))
    return x, np.sin(3 * x[:, :2] * x[:, 2:4])


def test_a_default_fit_depends_on_the_seed_and_not_on_the_workers(table):
    nets = [bs.fit(*table[:2], workers=workers, seed=seed) for workers, seed in ((1, 0), (3, 0), (1, 1))]
    assert any(stage.purpose == "fold" for stage in nets[0].report.history)
    assert bits(nets[0]) == bits(nets[1]) != bits(nets[2])


@pytest.mark.parametrize("method", ["lm", "gradient"])
def test_rows_shared_among_workers_give_the_same_bits(method):
    x, y = large_table(50_001)
    one, two, five = (bits(bs.fit(x, y, hidden=(12, 6), max_epochs=2, method=method, workers=n)) for n in (1, 2, 5))
    assert one == two == five


def test_training_memory_does_not_grow_with_the_rows():
    def peak(n_rows):
        rows = Rows(*large_table(n_rows), np.ones(n_rows))
        model = draw_gentle((6, 12, 6, 2), ("tanh", "tanh", "identity"), np.random.default_rng(0))
        with open_team(1, False) as team:
            tracemalloc.start()
            train(model, rows, Objective(0.0), Schedule(1), Prior(), team)
            result = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        return result

    assert peak(100_000) < 1.1 * peak(10_000)


@pytest.mark.parametrize(
    ("n_rows", "options"),
    [
        (20, {"hidden": (60, 60), "regularization": 0.1, "workers": 1}),  # in the factorisation
        (100_000, {"hidden": (30, 30), "workers": 1}),  # in the sums
        (100_000, {"hidden": (30, 30), "workers": 2}),
        (1000, {"hidden": 30, "method": "gradient", "max_epochs": 10**9, "step": 1e-5}),
        (1000, {}),
    ],
    ids=str,
)
def test_ctrl_c_ends_a_fit(n_rows, options, interrupt_after):
    """Counted in CPU time, which a busy machine does not stretch."""
    x, y = large_table(n_rows)
    threads, began = threading.active_count(), time.process_time()
    interrupt_after(0.25)
    with pytest.raises(KeyboardInterrupt):
        bs.fit(x, y, **options)
    assert time.process_time() - began < 0.25 + 0.5
    assert threading.active_count() == threads


def test_importing_backsolve_does_not_load_scipy():
    subprocess.run([sys.executable, "-c", "import sys, backsolve; assert 'scipy' not in sys.modules"], check=True)
