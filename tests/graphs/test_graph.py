"""A graph reads only what exists, whoever made it."""

import numpy as np
import pytest

from backsolve import _core
from backsolve._model.activations import NAMES
from backsolve._model.graph import Graph, Kind, Operation

ONES = np.ones(3)
LAYER = Operation(Kind.PRODUCT, 3, weights=np.ones((3, 2)), biases=ONES)  # values 2 to 4, after two inputs


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        (Operation(Kind.ADD, 3, 2, 3), "second operand, 3 values from 3, is not in one earlier vector"),
        (Operation(Kind.ADD, 3, 1, 2), "first operand"),  # across two vectors
        (Operation(Kind.ADD, 3, 2, 5), "second operand"),  # itself
        (Operation(Kind.ADD, 1, -1, 2), "first operand"),
        (Operation(Kind.ADD, 1, 0.5, 2), "first operand"),
        (Operation(Kind.ADD, 0), "positive whole width"),
        (Operation(Kind.ADD, 1, activation="power"), "finite exponent"),
        (Operation(Kind.SELECT, 2, indices=np.array([0, 5])), "indices are not all whole numbers from 0 to 4"),
        (Operation(Kind.SELECT, 2, indices=np.array([0, -1])), "indices are not"),
        (Operation(Kind.SELECT, 2, indices=np.array([0, 0.5])), "indices are not"),
        (Operation(Kind.SCALE, 2, 2, weights=ONES, biases=ONES), r"weights have shape \(3,\); expected \(2,\)"),
        (Operation(Kind.CONSTANT, 3, biases=ONES * np.inf), r"biases\[0\] is inf"),
        (LAYER._replace(width=4), "n_out dividing 4"),
        (LAYER._replace(width=6, first=2), "first operand, 4 values"),
        (Operation(Kind.CONSTANT, 10**9), "1,000,000,000 values in one vector; the limit is 65,536"),
    ],
)
def test_a_bad_operation_is_named(operation, message):
    with pytest.raises(ValueError, match=message):
        Graph(2, [LAYER, operation])


def test_codes_are_those_of_the_core():
    assert tuple(kind.name.lower() for kind in Kind) == _core.KINDS
    assert NAMES == _core.ACTIVATIONS


def test_limits_come_before_any_array_is_looked_at():
    with pytest.raises(ValueError, match="4,097 operations; the limit is 4,096"):
        Graph(2, [Operation(Kind.CONSTANT, 1)] * 4097)
    with pytest.raises(ValueError, match="values in all; the limit is 2,097,152"):
        Graph(2, [Operation(Kind.CONSTANT, 65536)] * 32)
