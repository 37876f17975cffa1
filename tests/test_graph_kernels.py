"""The core on graphs that no builder has tidied: any kinds, in any order, with dead operations and shared operands."""

import graph_reference
import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import backsolve as bs
from backsolve import _core
from backsolve._model.description import Description
from backsolve._model.graph import Graph, Kind, Operation

pytestmark = pytest.mark.usefixtures("isa")

EVERYWHERE = ["tanh", "logistic", "relu", "elu", "silu", "gelu_tanh", "mish", "sin", "cos", "abs", "erf", "arctan"]
ALL = [name if name != "power" else "power:1.5" for name in _core.ACTIVATIONS]


def network(n_inputs, *operations):
    return bs.Network._of(Description(Graph(n_inputs, operations), (-np.ones(n_inputs), np.ones(n_inputs))))


def random_operation(rng, widths, kinds, activations):
    starts = np.cumsum([0, *widths]).tolist()
    sources = np.maximum(len(widths) - rng.geometric(0.6, 2), 0)
    kind, room = kinds[rng.integers(len(kinds))], min(widths[k] for k in sources)
    room = room if kind >= Kind.ADD else widths[sources[0]]
    length = room if rng.random() < 0.6 else int(rng.integers(1, room + 1))
    first, second = (starts[k] + int(rng.integers(max(widths[k] - length, 0) + 1)) for k in sources)
    width = int(rng.integers(1, 20))
    if kind == Kind.PRODUCT:
        runs = int(rng.choice([1, 1, 1, *(k for k in (2, 3) if length % k == 0)]))
        weights = rng.normal(size=(width, length // runs)) / np.sqrt(length)
        fields = {"width": runs * width, "first": first, "weights": weights, "biases": rng.normal(size=width)}
    elif kind == Kind.SCALE:
        fields = {
            "width": length,
            "first": first,
            "weights": rng.normal(size=length),
            "biases": rng.normal(size=length),
        }
    elif kind == Kind.CONSTANT:
        fields = {"width": width, "biases": rng.normal(size=width)}
    elif kind == Kind.SELECT:
        fields = {"width": width, "indices": rng.integers(starts[sources.min()], starts[-1], width, np.int32)}
    else:
        fields = {"width": length, "first": first, "second": second}
    return Operation(kind, **fields, activation=str(rng.choice(activations)) if rng.random() < 0.6 else "identity")


def random_graph(seed, kinds=(*Kind, Kind.PRODUCT, Kind.PRODUCT), activations=EVERYWHERE):
    rng = np.random.default_rng(seed)
    widths, operations = [int(rng.integers(1, 15))], []
    for _ in range(rng.integers(1, 12)):
        operations.append(random_operation(rng, widths, kinds, activations))
        widths.append(operations[-1].width)
    return network(widths[0], *operations), rng.uniform(-1, 1, (29, widths[0]))


@pytest.mark.parametrize("activations", [EVERYWHERE, ALL], ids=["everywhere", "all"])
def test_values_and_derivatives_match_numpy(activations):
    for seed in range(250):
        net, x = random_graph(seed, activations=activations)
        graph = net._description.graph
        (y, jacobian), (nudged_y, nudged) = (graph_reference.evaluate(graph, x * factor) for factor in (1, 1 + 1e-13))
        with np.errstate(all="ignore"):
            steady = np.isclose(y, nudged_y, 1e-9, 1e-9, equal_nan=True)
            sound = np.isclose(jacobian, nudged, 1e-9, 1e-9).all((1, 2)) & (abs(jacobian) < 1e6).all((1, 2))
        for k, operation in enumerate(graph.operations):  # past a pole, each direction has its own idea of 0 · inf
            for last in (operation, operation._replace(activation="identity")):
                sound &= np.isfinite(network(net.n_inputs, *graph.operations[:k], last).predict(x)).all(1)
        assert_allclose(net.predict(x)[steady], y[steady], 1e-8, 1e-8, err_msg=f"seed {seed}")
        assert_allclose(net.jacobian(x)[sound], jacobian[sound], 1e-7, 1e-7, err_msg=f"seed {seed}")
        assert_array_equal(net.predict(x[5]), net.predict(x)[5:6])
        assert_array_equal(net.jacobian(x[5]), net.jacobian(x)[5:6])


def test_the_gradient_of_the_inverse_iteration():
    for seed in range(100):
        net, x = random_graph(seed, kinds=[kind for kind in Kind if kind not in (Kind.DIVIDE, Kind.ARCTAN2)])
        moved = bs.inverse_iteration(net, np.ones((29, net.n_outputs)), x, penalty=0, step=0.5, max_iter=1, gtol=0).x
        y, jacobian = graph_reference.evaluate(net._description.graph, x)
        assert_allclose(moved, x - 0.5 * np.einsum("nm,nmp->np", y - 1, jacobian), 1e-9, 1e-9, err_msg=f"seed {seed}")


def test_random_graphs_give_back_their_own_outputs():
    shares = []
    for seed in range(100):
        net, x = random_graph(seed, [Kind.PRODUCT, Kind.SCALE, Kind.SELECT, Kind.ADD, Kind.MULTIPLY], EVERYWHERE[:8])
        result = bs.invert(net, net.predict(x), tol=1e-7)
        assert_allclose(result.predicted[result.solved], net.predict(x)[result.solved], atol=1.01e-7, rtol=1e-12)
        assert_array_equal(bs.invert(net, net.predict(x[3:4]), tol=1e-7).x, result.x[3:4])
        shares.append(result.solved.mean())
    assert np.mean(shares) > 0.99


def function(name):
    return network(1, Operation(Kind.SELECT, 1, indices=np.zeros(1, np.int32), activation=name))


@pytest.mark.parametrize(
    ("name", "exact", "largest"),
    [
        ("exp", mpmath.exp, 709.7),
        ("expm1", mpmath.expm1, 709.7),
        ("log", mpmath.log, 1e308),
        ("log1p", mpmath.log1p, 1e308),
        ("sin", mpmath.sin, 1e9),
        ("cos", mpmath.cos, 1e9),
        ("mish", lambda z: z * mpmath.tanh(mpmath.log1p(mpmath.exp(z))), 700),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_functions_are_within_five_ulp(name, exact, largest):
    rng = np.random.default_rng(0)
    sizes = np.concatenate([10 ** rng.uniform(low, np.log10(largest), 300) for low in (-320, -3)])
    z = np.concatenate([sizes, -sizes, rng.uniform(-1, 3, 500), np.arange(1, 50) * np.pi / 2])
    z = z[z > {"log": 0, "log1p": -1}.get(name, -np.inf)]
    with mpmath.workdps(50):
        for point, value in zip(z, function(name).predict(z)[:, 0], strict=True):
            truth = exact(mpmath.mpf(point))
            assert abs(value - truth) <= 5 * np.spacing(abs(float(truth))), point


@pytest.mark.parametrize("name", ALL[9:])
def test_functions_at_the_edges_of_their_domains(name):
    z = np.array([0, 1, -1, -2, 5e-324, 710, -746, 1e100, -1e100, np.nan, *[np.inf] * (name != "gelu_tanh")])
    with np.errstate(all="ignore"):
        assert_allclose(function(name).predict(z)[:, 0], graph_reference.activation(name)[0](z), 1e-13, 1e-300)


def test_the_codes_are_those_of_the_core():
    assert tuple(kind.name.lower() for kind in Kind) == _core.KINDS


ONE, ROW, INDEX = np.ones(1), np.ones((1, 2)), np.zeros(1, np.int32)


@pytest.mark.parametrize(
    "operation",
    [
        (0, 1, 1, 0, ROW, ONE, None, 0, 0),  # an operand that runs past its vector
        (0, 2, 0, 0, ROW, ONE, None, 0, 0),  # in its second run
        (1, 1, -1, 0, ONE, ONE, None, 0, 0),
        (1, 2, 0, 0, ONE, ONE, None, 0, 0),  # arrays that are too short
        (1, 1, 0, 0, None, ONE, None, 0, 0),
        (1, 1, 0, 0, ONE * np.nan, ONE, None, 0, 0),
        (3, 1, 0, 0, None, None, INDEX + 3, 0, 0),  # itself
        (3, 1, 0, 0, None, None, INDEX - 1, 0, 0),
        (4, 1, 0, 3, None, None, None, 0, 0),
        (4, 2, 0, 1, None, None, None, 0, 0),  # across two vectors
        (4, 0, 0, 0, None, None, None, 0, 0),
        (4, 2**31 - 1, 0, 0, None, None, None, 0, 0),
        (len(_core.KINDS), 1, 0, 0, None, None, None, 0, 0),
        (4, 1, 0, 0, None, None, None, len(_core.ACTIVATIONS), 0),
        (4, 1, 0, 0, None, None, None, -1, 0),
    ],
)
def test_the_core_refuses_a_graph_that_would_read_astray(operation):
    with pytest.raises(ValueError, match=r"out of range|NULL|limits"):
        _core.Network(2, [(2, 1, 0, 0, None, ONE, None, 0, 0), operation], None, None, None, None)
