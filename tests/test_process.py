"""Using the package leaves the process as it was."""

import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import backsolve as bs

SCRIPT = """
import os, sys, threading
import numpy as np, scipy.linalg, threadpoolctl

def state():
    subnormal = float(np.float64(sys.float_info.min) / 4 * 2)
    rounded = (float(np.float64(1) + 1e-17), float(np.float64(1) - 1e-17))
    pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
    return subnormal, rounded, pools, np.geterr(), dict(os.environ), threading.active_count()

before = state()
import backsolve as bs
assert state() == before
x = np.linspace(0, 1, 50)
bs.invert(bs.fit(x, x**2, hidden=(3,), workers=2), x, workers=2)
assert state() == before
assert before[0] > 0
"""


def test_floating_point_mode_and_thread_settings_are_untouched():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True, timeout=120)


LATE_THREAD = """
import threading
import numpy as np, backsolve as bs
import scipy.linalg  # from 1.18 on, SciPy cannot be imported once the main script has ended

def job():
    threading.main_thread().join()
    x = np.linspace(0, 1, 50)
    print(bs.invert(bs.fit(x, x**2, workers=2), x[1:-1] ** 2, workers=2).solved.all())

threading.Thread(target=job).start()
"""


def test_a_thread_may_outlive_the_main_script():
    run = subprocess.run([sys.executable, "-c", LATE_THREAD], capture_output=True, text=True, timeout=120, check=True)
    assert run.stdout == "True\n", run.stderr


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs a free-threaded Python")
def test_the_gil_stays_off():
    script = "import sys, backsolve._core, backsolve._train; assert not sys._is_gil_enabled()"
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


def test_threads_that_share_a_network_get_the_bits_of_one_thread():
    x = np.random.default_rng(0).random((60, 2))
    y = x[:, 0] + x[:, 1] ** 2

    def job(net, k):
        """The bounds take more values than a network keeps plans for."""
        answers = bs.invert(net, y, bounds=(0, 1 + k % 7), workers=2).x
        fitted = net if k % 8 else bs.fit(x, y, hidden=(3,), workers=2)
        return np.column_stack([answers, fitted.predict(x), net.jacobian(x).reshape(x.shape)])

    alone, shared = (bs.fit(x, y, hidden=(4,)) for _ in range(2))
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(job, [shared] * 32, range(32)))
    np.testing.assert_array_equal(together, [job(alone, k) for k in range(32)])
