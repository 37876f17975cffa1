"""Each example gives Python's answers, to the bit."""

import copy
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import backsolve as bs


def assert_same(status, x, expected):
    assert_array_equal(status, expected.status)
    assert_array_equal(x, expected.x, strict=True)


def assert_same_in_turn(statuses, xs, net, steps):
    """Python starts each step from its own answers to the last."""
    x0 = np.nan
    for status, x, targets in zip(statuses, xs, steps, strict=True):
        expected = bs.invert(net, targets, x0=x0)
        assert_same(status, x, expected)
        x0 = expected.x


@pytest.fixture(scope="module")
def threads(workshop):
    workshop.build("threads", "threads.c", "net.c", "-pthread")
    return "threads"


def test_c_equals_python(workshop, threads, net, targets, isa):
    expected = bs.invert(copy.copy(net), targets)  # the copy takes this instruction set
    assert {*expected.status} == {bs.Status.SOLVED, bs.Status.BEST_FIT, bs.Status.INVALID}
    assert_same(*workshop.solve(threads, targets), expected)


def test_c_meets_its_targets(workshop, threads, net, targets):
    """This holds on any machine, where the bits need not."""
    status, x = workshop.solve(threads, targets)
    assert_array_equal(status, [bs.Status.SOLVED] * 57 + [bs.Status.BEST_FIT, bs.Status.SOLVED, bs.Status.INVALID])
    assert_allclose(net.predict(x[:57]), targets[:57], rtol=0, atol=1e-6)
    assert ((net.bounds[0] <= x[:-1]) & (x[:-1] <= net.bounds[1])).all()


def test_c_is_clean_under_address_sanitizer(workshop, net, targets):
    workshop.build("checked", "threads.c", "net.c", "-pthread", "-fsanitize=address")
    assert_same(*workshop.solve("checked", targets, ASAN_OPTIONS="detect_leaks=1"), bs.invert(net, targets))


@pytest.fixture(scope="module")
def cmake_build(workshop):
    """Against a copy in a folder with a space in its name, to show that an installation can be moved."""
    moved = workshop.folder / "moved package"
    shutil.copytree(bs.get_library_dir(), moved, ignore=shutil.ignore_patterns("*.p"))
    workshop.run("cmake", "-B", "build", f"-Dbacksolve_DIR={moved}", "-DCMAKE_BUILD_TYPE=Release")
    workshop.run("cmake", "--build", "build")
    assert str(moved) in workshop.run("ldd", "build/threads")


@pytest.mark.usefixtures("cmake_build")
def test_c_by_cmake(workshop, net, targets):
    assert_same(*workshop.solve("build/threads", targets), bs.invert(net, targets))


@pytest.mark.usefixtures("fortran", "cmake_build")
def test_fortran(workshop, net, targets):
    steps = targets.reshape(6, 10, 3)[::-1]  # the invalid row comes first, so the next step must recover from it
    assert_same_in_turn(*workshop.solve("build/time_loop", steps), net, steps)


def test_cython(workshop, net, targets):
    workshop.run(sys.executable, "setup.py", "build_ext", "--inplace", CFLAGS="-O0 -g0")
    np.save(workshop.folder / "targets.npy", targets)
    workshop.run(
        sys.executable,
        "-c",
        "import cython_solver, numpy as np; np.savez('out', *cython_solver.Solver().invert(np.load('targets.npy')))",
    )
    with np.load(workshop.folder / "out.npz") as answers:
        x, status = answers.values()
    assert_same(status, x, bs.invert(net, targets))


def test_numba(workshop, net, targets):
    example = runpy.run_path(workshop.folder / "numba_solver.py")
    path, net = np.asfortranarray(targets[::-1]), net._replace(domain=None, support=None)
    with example["planned"](net) as plan:
        x, status = example["follow"](plan, path)
    assert_same_in_turn(status[:, None], x[:, None], net, path)


def test_the_manuals_first_program(workshop, net):
    page = (Path(__file__).parents[2] / "docs" / "embedding.md").read_text(encoding="utf-8")
    (workshop.folder / "main.c").write_text(page.split("```c\n")[1].split("```")[0])
    workshop.build("first", "main.c", "net.c")
    verdict, x = workshop.start("first").rsplit(maxsplit=1)
    expected = bs.invert(net, [0.1, 0.2, 0.3])
    assert (verdict == "met", float(x)) == (expected.solved[0], expected.x[0, 0])
