"""What the builder makes of structure, and that its folding keeps the digits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import random_network

import backsolve as bs
from backsolve._model.graph import Kind

rng = np.random.default_rng(0)


def graph_of(function, p):
    net = bs.from_function(function, p)
    x = np.random.default_rng(1).normal(size=(9, p))
    assert_allclose(net.predict(x), function(x).reshape(9, -1), rtol=1e-10, atol=1e-12)
    return net._description.graph


def matrices(graph):
    return [operation.weights.shape for operation in graph.operations if operation.kind == Kind.PRODUCT]


def test_a_traced_chain_is_the_same_chain():
    net = random_network((3, 7, 6, 2), ["gelu", "leaky_relu:0.3"], output_activation="softplus")
    again = bs.from_function(net.predict, net)
    assert again.activations == net.activations
    for found, given in zip(again.weights + again.biases, net.weights + net.biases, strict=True):
        assert_array_equal(found, given)


def test_scalings_selections_and_linear_layers_fold_into_a_chain():
    net, turn = random_network((3, 7, 4)), rng.normal(size=(3, 3))
    graph = graph_of(lambda x: (net.predict((x[:, [4, 0, 2]] - 5) / [1, 2, 3] @ turn) * 7 + 1)[:, [3, 1]], 5)
    assert graph.is_chain
    assert matrices(graph) == [(7, 5), (2, 7)]


def test_scaling_after_an_output_activation_is_a_layer_only_while_that_is_cheap():
    narrow, wide = (random_network((3, 7, m), output_activation="tanh") for m in (4, 400))
    assert bs.from_function(lambda x: 3 * narrow.predict(x) + 1, 3).activations == ("tanh", "tanh", "identity")
    assert graph_of(lambda x: 3 * wide.predict(x) + 1, 3).operations[-1].kind == Kind.SCALE


def test_side_by_side_networks_cost_their_sum():
    nets = [random_network((4, 30, 30, 2), seed=seed) for seed in range(5)]
    graph = graph_of(lambda x: np.hstack([net.predict(x) for net in nets]), 4)
    assert graph.n_weights == sum(matrix.size for net in nets for matrix in net.weights)
    assert len(graph.operations) == 1 + 5 + 5 + 1


def test_an_ensemble_in_three_axes_costs_its_sum():
    first, second = rng.normal(size=(5, 4, 30)), rng.normal(size=(5, 30, 30))
    graph = graph_of(lambda x: np.tanh(np.tanh(x @ first) @ second).transpose(1, 0, 2), 4)
    assert matrices(graph) == [(150, 4), *[(30, 30)] * 5]


def test_thousands_of_tiny_matrices_are_one_operation():
    stack = rng.normal(size=(5000, 2, 2))
    assert len(graph_of(lambda x: np.einsum("ni,kij->nkj", x, stack), 2).operations) == 1
    graph = graph_of(lambda x: np.einsum("nki,kij->nkj", np.tanh(x[:, None] * stack[:, 0]), stack), 2)
    assert len(graph.operations) < 8


def test_a_narrow_layer_before_a_wide_basis_stays_narrow():
    net, basis = random_network((4, 64, 3)), rng.normal(size=(3, 500))
    assert matrices(graph_of(lambda x: net.predict(x) @ basis, 4)) == [(64, 4), (3, 64), (500, 3)]


def test_a_shared_narrow_layer_is_not_multiplied_into_each_head():
    stem, heads = rng.normal(size=(200, 8)), rng.normal(size=(6, 8, 8))
    graph = graph_of(lambda x: np.hstack([np.tanh(x @ stem @ head) for head in heads]), 200)
    assert matrices(graph) == [(8, 200), (48, 8)]


def test_a_slice_is_free():
    net = random_network((3, 64, 1))
    assert matrices(graph_of(lambda x: net.predict(x[:, 50:53]), 200)) == [(64, 3), (1, 64)]


def test_dead_and_repeated_steps_are_dropped():
    net = random_network((3, 20, 50))
    graph = graph_of(lambda x: (np.exp(x), net.predict(x)[:, 7] * net.predict(x)[:, 9])[1], 3)
    assert matrices(graph) == [(20, 3), (2, 20)]
    assert len(graph.operations) == 3


def test_steps_by_column_are_batched():
    graph = graph_of(
        lambda x: np.column_stack([np.exp(k * 0.01 * x[:, k]) * np.sin(x[:, k]) for k in range(1, 100)]), 100
    )
    assert graph.widths == (99, 99, 99)


BIG = 1e9 + np.array([[1e-3], [-2.5e-3], [3e-4]])


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (lambda x: (x - 1e9) / 1e-3, BIG),
        (lambda x: np.tanh((1e9 - x) / 1e-3 @ [[0.3, 0.7]] + 0.1) @ [1, 2], BIG),
        (lambda x: np.sin((x - 1e9) * 1e-9 @ [[1e12]]), BIG),
        (lambda x: np.tanh((np.clip(x, 1e8, 1e10) - 1e9) @ [[300.1]]), BIG),
        (lambda x: np.tanh((x[:, :1] - x[:, 1:]) @ [[300.1, 0.3]]), np.hstack([BIG, BIG[::-1] + 1e-4])),
        (lambda x: np.clip(x, -1e30, 1e30), BIG - 1e9),
        (lambda x: np.where(x > 0, 1e-9, 1e9), BIG - 1e9),
        (lambda x: np.logaddexp(x, -1e30), BIG - 1e9),
        (lambda x: np.sqrt((x - 0.1) / 0.7), np.array([[0.1]])),
        (lambda x: np.sqrt(1 - 10 * x), np.array([[0.1]])),
        (lambda x: np.sinh(x) + np.arctanh(x) + np.arccos(1 - x), np.array([[1e-12]])),
    ],
)
def test_no_digits_are_lost(function, x):
    net = bs.from_function(function, x.shape[1])
    nested = bs.from_function(net.predict, net)
    for found in (net.predict(x), nested.predict(x)):
        assert_allclose(found, function(x).reshape(len(x), -1), rtol=1e-13)
