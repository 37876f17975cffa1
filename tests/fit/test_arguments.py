"""Bad arguments are refused by name."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import reference

import backsolve as bs

X, Y = np.arange(12.0).reshape(6, 2), np.arange(6.0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"Y": Y[:5]}, r"X has shape \(6, 2\) and Y \(5, 1\)"),
        ({"X": X[:0], "Y": Y[:0]}, "at least one row"),
        ({"X": X[:, :0]}, "one column"),
        ({"X": np.where(X == 3, np.nan, X)}, r"X\[1, 1\] is nan"),
        ({"Y": np.where(Y == 4, np.inf, Y)}, r"Y\[4, 0\] is inf"),
        ({"X": pd.DataFrame(X), "Y": pd.Series(Y)[::-1]}, "different orders"),
        ({"X": pd.DataFrame(X), "sample_weight": pd.Series(Y)[::-1]}, "sample_weight have the same row labels"),
        ({"X": pd.DataFrame(X), "Y": {"y": pd.Series(Y)[::-1]}}, "X and Y have the same row labels"),
        ({"X": {"a": pd.Series(Y), "b": pd.Series(Y)[::-1]}}, r"X\['a'\] and X\['b'\] have the same row labels"),
        ({"X": {"a": Y, "b": np.where(Y == 2, np.nan, Y)}}, r"X\[2, 1\] is nan, in column 'b'"),
        ({"Y": np.where(Y % 4, Y, np.inf), "sample_weight": Y}, r"Y\[4, 0\] is inf"),
        ({"Y": {"u": Y, "v": Y * np.nan}}, "only NaN in column 'v'"),
        ({"groups": Y[:4]}, r"groups has shape \(4,\)"),
        ({"groups": ["a", "a", None, "b", "b", "b"]}, r"groups\[2\] is None"),
        ({"groups": np.where(Y == 3, np.nan, Y)}, r"groups\[3\] is nan"),
        ({"groups": pd.Series(["a", pd.NA, *"bbcc"], dtype="string")}, r"groups\[1\] is"),
        ({"groups": ["a"] * 6}, "the same label in every row"),
        ({"X": pd.DataFrame(X), "groups": pd.Series([*"aabbcc"])[::-1]}, "groups have the same row labels"),
        ({"log": True}, "log is True"),
        ({"log": "x1"}, "a list of names"),
        ({"log": ["rate"]}, "log names 'rate'"),
        ({"log": ["x0"]}, r"X\[0, 0\] is 0.0; expected positive"),
        ({"Y": Y + 1, "log": ["y0"], "goal": 1}, "cannot go with the logarithm"),
        ({"outliers": True}, "outliers is True"),
        ({"effort": 0}, "effort is 0"),
        ({"effort": 1e9}, "the limit is 10,000"),
        ({"init": bs.from_function(lambda x: x[:, :1] * x[:, 1:], 2)}, "init is a graph"),
        ({"hidden": "large"}, "hidden is 'large'"),
        ({"hidden": (4, 0)}, r"hidden\[1\] is 0"),
        ({"hidden": 2.5}, r"hidden\[0\] is 2.5"),
        ({"hidden": (1,) * 40}, "41 layers"),
        ({"activation": "sigmoid"}, "activation is 'sigmoid'"),
        ({"activation": ["tanh"], "hidden": (2, 2)}, "activation has 1 names"),
        ({"output_activation": "softmax"}, "output_activation is 'softmax'"),
        ({"regularization": "bayes"}, "regularization is 'bayes'; expected 'auto' or"),
        ({"regularization": -1}, "regularization is -1"),
        ({"sparsity": True}, "sparsity is True"),
        ({"goal": np.nan}, "goal is nan"),
        ({"growth": "fast"}, "growth is 'fast'"),
        ({"method": "adam"}, "method is 'adam'"),
        ({"step": 0.1}, "only method='gradient'"),
        ({"step": 0, "method": "gradient"}, "step is 0"),
        ({"step": 50, "method": "gradient", "hidden": 3}, "diverged with step=50"),
        ({"max_width": 0}, "max_width is 0"),
        ({"max_epochs": 1.5}, "max_epochs is 1.5"),
        ({"sample_weight": Y[:3]}, r"sample_weight has shape \(3,\)"),
        ({"sample_weight": Y - 1}, "sample_weight runs from -1"),
        ({"sample_weight": 0 * Y}, "not all zero"),
        ({"init": "net.npz"}, "init is of type str"),
        ({"init": reference.random_network((3, 2, 1))}, r"X has shape \(6, 2\)"),
        ({"init": reference.random_network((2, 2, 1)), "hidden": 3}, "the widths of init"),
        ({"seed": -1}, "seed is -1"),
        ({"workers": 0}, "workers is 0"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        bs.fit(**{"X": X, "Y": Y} | arguments)


@pytest.mark.parametrize(
    ("n_inputs", "n_outputs", "options", "message"),
    [
        (45_120, 1, {"hidden": 300, "method": "lm"}, r"13,536,300 weights.* GB of memory"),
        (8, 1, {"hidden": (100, 100), "method": "lm"}, "the limit is 10,000 weights"),
        (45_120, 1, {}, "45,120 inputs"),
        (2, 70_000, {}, "70,000 outputs"),
        (1, 4000, {"hidden": 4000, "sparsity": 1}, "GB of memory"),
    ],
)
def test_past_a_limit_nothing_is_allocated(n_inputs, n_outputs, options, message):
    bs.fit(X, Y)  # loads SciPy
    x, y = (np.broadcast_to(np.int8(1), (1000, width)) for width in (n_inputs, n_outputs))
    tracemalloc.start()
    with pytest.raises((ValueError, MemoryError), match=message):
        bs.fit(x, y, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e6


def test_rows_of_no_weight_may_hold_anything():
    x, y = np.vstack([[np.nan, np.inf], X]), np.append(np.nan, Y)
    net = bs.fit(x, y, sample_weight=np.isfinite(y))
    np.testing.assert_array_equal(net.predict(X), bs.fit(X, Y).predict(X))
