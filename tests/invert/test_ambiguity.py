"""An argument with two plausible readings raises, and the message's spellings give each of them."""

import ast
import pickle
import re
from collections import namedtuple

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import Bounds

import backsolve as bs
import backsolve.dask

inf = np.inf


def same(p, **options):
    return bs.Network([np.eye(p)], [np.zeros(p)], **options)


SAME = same(2, bounds=(-9, 9), input_names=["a", "b"], output_names=["u", "v"])


@pytest.fixture(params=["Network", "invert", "dask"])
def read(request):
    """The lower and upper bounds that are in effect, from targets far beyond them."""

    def read(p, bounds):
        if request.param == "Network":
            return np.clip(same(p, bounds=bounds).bounds, -99, 99)
        invert = bs.invert if request.param == "invert" else backsolve.dask.invert
        return np.asarray(invert(same(p), np.repeat([[-99], [99]], p, 1), bounds=bounds).x)

    return read


@pytest.mark.parametrize("kind", [list, np.array, iter, xr.DataArray, lambda pairs: list(np.array(pairs))])
def test_two_pairs_are_refused(kind, read):
    with pytest.raises(ValueError, match=r"ambiguous|labels would be lost"):
        read(2, kind([(0, 1), (2, 3)]))


def test_the_message_spells_both_readings(read):
    with pytest.raises(ValueError, match="ambiguous") as error:
        read(2, [(0, 1), (2, 3)])
    sides, pairs = map(ast.literal_eval, re.search(r"tuple (.*); .* dict (.*)", str(error.value)).groups())
    assert_array_equal(read(2, sides), [[0, 1], [2, 3]])
    assert_array_equal(read(2, pairs), [[0, 2], [1, 3]])


@pytest.mark.parametrize(
    ("bounds", "lower", "upper"),
    [
        (((0, 1), (2, 3)), [0, 1], [2, 3]),
        ([(0, 1), (1, 3)], [0, 1], [1, 3]),
        ([[0, 0], [1, 1]], [0, 0], [1, 1]),
        ([(5, 1), (6, 3)], [5, 1], [6, 3]),
        ([(0, 9), (2, 3)], [0, 2], [9, 3]),
        ([(0, None), (None, 3)], [0, -99], [99, 3]),
        ([0, 1], [0, 0], [1, 1]),
        ([0, [1, 2]], [0, 0], [1, 2]),
        ([(0, 1)], [0], [1]),
        ([(0, 1), (2, 3), (4, inf)], [0, 2, 4], [1, 3, 99]),
        (((0, 1), (2, 3), (4, 5)), [0, 2, 4], [1, 3, 5]),
        (np.array([(0, 1), (2, 3), (4, 5)]), [0, 2, 4], [1, 3, 5]),
        ([[0, 1, 2], [3, 4, 5]], [0, 1, 2], [3, 4, 5]),
        ([pd.Series({"x1": 1, "x0": 0}), pd.Series({"x0": 2, "x1": 3})], [0, 1], [2, 3]),
        ([pd.Series([j, j + 4], name=f"x{j}") for j in (2, 1, 0)], [0, 1, 2], [4, 5, 6]),
        (namedtuple("Ranges", "x1 x0")((0, 1), (2, 3)), [2, 0], [3, 1]),
        (Bounds([0, 1], [2, 3]), [0, 1], [2, 3]),
        (Bounds(0, 1), [0, 0], [1, 1]),
    ],
)
def test_bounds_with_one_reading(bounds, lower, upper, read):
    assert_allclose(read(len(lower), bounds), [lower, upper], atol=1e-3)


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        ([(3, 2), (1, 0)], "crossed"),
        ([(0, 1)] * 3, "a pair for each of the 2 inputs"),
        ({"a": [(0, 1), (2, 3)]}, "a pair for each row"),
        (pd.Series({"b": (0, 1), "a": (2, 3)}), "labels would be lost"),
        (pd.Series({"a": 1, "b": 2}), "labels would be lost"),
        (pd.DataFrame([(0, 1), (2, 3)]), "labels would be lost"),
    ],
)
def test_bad_bounds(bounds, message):
    with pytest.raises(ValueError, match=message):
        bs.invert(SAME, [0, 0], bounds=bounds)


@pytest.mark.parametrize("suffix", ["npz", "onnx"])
def test_saved_bounds_are_never_ambiguous(suffix, tmp_path):
    net = same(2, bounds=([0, 1], [2, 3]))
    net.save(tmp_path / f"net.{suffix}")
    for copy in (bs.load(tmp_path / f"net.{suffix}"), pickle.loads(pickle.dumps(net))):
        assert_array_equal(copy.bounds, [[0, 1], [2, 3]])


COVARIANCE = pd.DataFrame([[0.04, 0.01], [0.01, 0.09]], ["u", "v"], ["u", "v"])


@pytest.mark.parametrize("invert", [bs.invert, backsolve.dask.invert])
@pytest.mark.parametrize("n", [1, 2, 5])
def test_a_covariance_is_no_standard_deviation(invert, n):
    matrix = COVARIANCE.to_numpy()
    frames = COVARIANCE[::-1], COVARIANCE.iloc[::-1, ::-1].reset_index(drop=True)
    for sigma in (matrix, matrix * [[1, -1], [-1, 1]], np.eye(2), da.from_array(matrix), *frames):
        with pytest.raises(ValueError, match=r"sigma looks like a covariance.*np\.sqrt\(np\.diag.*a dict"):
            invert(SAME, np.zeros((n, 2)), sigma=sigma)
    with pytest.raises(ValueError, match=r"prior\.std looks like a covariance.*cov="):
        invert(SAME, np.zeros((n, 2)), sigma=1, prior=bs.Gaussian(0, std=matrix))


def test_a_covariance_as_typed():
    with pytest.raises(ValueError, match="sigma looks like a covariance"):
        bs.invert(SAME, np.zeros((5, 2)), sigma=[[1, 0.3334], [0.3333, 4]])


def test_a_square_sigma_by_row_is_still_read():
    for sigma in ([[1, 2], [3, 4]], np.full((2, 2), 0.1), [[1, 2], [2, 1]]):
        assert_allclose(bs.invert(SAME, np.zeros((2, 2)), sigma=sigma, covariance=True).std, sigma)
    assert_allclose(bs.invert(SAME, [0, 0], sigma=COVARIANCE.to_dict("list"), covariance=True).std, COVARIANCE)


def test_a_chunk_of_sigma_is_not_judged_alone():
    sigma = np.vstack([COVARIANCE, np.ones((2, 2))])
    result = backsolve.dask.invert(SAME, da.zeros((4, 2), chunks=2), sigma=sigma, covariance=True)
    assert_allclose(result.std, sigma)


def test_a_pair_among_the_targets():
    with pytest.raises(ValueError, match=r"Between\(1, 2\) for a range, or \[1, 2\] for two rows"):
        bs.invert(SAME, {"u": (1, 2)})


def test_a_number_that_is_a_name_and_an_index():
    net = same(2, bounds=(-9, 9), input_names=["1", "2"])
    with pytest.raises(ValueError, match="write '1' for the input of that name, or '2' for the one at that index"):
        bs.invert(net, [0, 0], fixed={1: 5})
    assert_allclose(bs.invert(net, [0, 0], fixed=pd.DataFrame({1: [5]})).x, [[5, 0]], atol=1e-4)
