"""The immutable network."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arguments.columns import Columns, check_ordered, read_bounds
from ._arguments.tables import Floats, Names, as_real, check_finite, contiguous, frozen, read_table
from ._model.activations import parse_activation
from ._model.domain import Domain
from ._model.report import Report
from ._runtime.batches import Poll, run_in_chunks
from ._runtime.limits import check_layer_sizes, check_memory


class Network:
    """A dense network: layer k computes ``activations[k](weights[k] @ x + biases[k])``, with no hidden scaling.

    It is immutable and picklable, and keeps read-only copies of its arrays.

    Args:
        weights: One ``(n_out, n_in)`` matrix a layer.
        biases: One ``(n_out,)`` vector a layer.
        activation: One name for all hidden layers, or a list with one for each: ``identity``, ``tanh``,
            ``logistic``, ``relu``, ``leaky_relu`` (``"leaky_relu:0.2"`` sets the slope), ``elu``, ``softplus``,
            ``silu`` or ``gelu``.
        output_activation: The last layer's.
        bounds: Where the network can be trusted: ``(lower, upper)``, or a dict of such pairs by input.
        input_names: Names by which data frames and options are matched to the inputs.
        output_names: The same for the outputs.
    """

    weights: tuple[Floats, ...]
    biases: tuple[Floats, ...]
    activations: Names
    """One name a layer, the output layer's last."""
    layer_sizes: tuple[int, ...]
    """``(p, ..., m)``."""
    bounds: tuple[Floats, Floats] | None
    """``(lower, upper)``; for a fitted network, the range of its training inputs."""
    input_names: Names | None
    output_names: Names | None
    domain: Domain | None
    """The ``mean`` and ``covariance`` of the training inputs."""
    report: Report | None
    """How the network was fitted."""

    def __init__(
        self,
        weights: Iterable[ArrayLike],
        biases: Iterable[ArrayLike],
        *,
        activation: str | Sequence[str] = "tanh",
        output_activation: str = "identity",
        bounds: Any = None,
        input_names: Iterable[str] | None = None,
        output_names: Iterable[str] | None = None,
    ) -> None:
        matrices = [as_real(f"weights[{k}]", matrix) for k, matrix in enumerate(weights)]
        vectors = [as_real(f"biases[{k}]", vector) for k, vector in enumerate(biases)]
        sizes = _check_shapes(matrices, vectors)
        inputs = Columns("input", sizes[0], _read_names("input_names", input_names, sizes[0]))
        vars(self).update(
            weights=_finite_copies("weights", matrices),
            biases=_finite_copies("biases", vectors),
            activations=_read_activations(activation, output_activation, len(matrices) - 1),
            layer_sizes=sizes,
            bounds=None if bounds is None else _read_shared_bounds(bounds, inputs),
            input_names=inputs.names,
            output_names=_read_names("output_names", output_names, sizes[-1]),
            domain=None,
            report=None,
        )

    def predict(self, X: Any, *, workers: int | None = None) -> Floats:
        """The outputs ``(n, m)`` of inputs ``(n, p)``."""
        return self._evaluate(self._compiled.predict, X, (self.layer_sizes[-1],), self._n_weights, workers)

    def jacobian(self, X: Any, *, workers: int | None = None) -> Floats:
        """The derivatives ``(n, m, p)`` of the outputs by the inputs."""
        p, m = self.layer_sizes[0], self.layer_sizes[-1]
        return self._evaluate(self._compiled.jacobian, X, (m, p), self._n_weights * (1 + min(p, m)), workers)

    def with_domain(self, X: Any) -> "Network":
        """A copy that knows the range, mean and covariance of `X`, its training inputs. No row is kept."""
        table = read_table("X", X, self.layer_sizes[0], self.input_names)
        rows = table.values.astype(float, copy=False)
        if not len(rows):
            raise ValueError("X has no rows; expected the network's training inputs")
        check_finite("X", rows)
        names = self.input_names or table.names
        return self._replace(bounds=(rows.min(0), rows.max(0)), domain=Domain.of(rows), input_names=names)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a ``.npz`` or ``.onnx`` file, whole or not at all."""
        from ._files.storage import save

        save(self, path)

    def __repr__(self) -> str:
        return f"<Network {'-'.join(map(str, self.layer_sizes))}: {', '.join(self.activations)}>"

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"a Network is immutable; cannot set {name!r}")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"a Network is immutable; cannot delete {name!r}")

    def __getstate__(self) -> dict[str, Any]:
        kept = ("weights", "biases", "bounds", "input_names", "output_names", "domain", "report")
        state = {name: getattr(self, name) for name in kept}
        return state | {"activation": self.activations[:-1], "output_activation": self.activations[-1]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        domain, report = state.pop("domain"), state.pop("report")
        Network.__init__(self, **state)
        if domain is not None and len(domain.mean) != self.layer_sizes[0]:
            raise ValueError(f"the domain has {len(domain.mean)} inputs; expected {self.layer_sizes[0]}")
        vars(self).update(domain=domain, report=report)

    @classmethod
    def _from_state(cls, **state: Any) -> "Network":
        """From the constructor's arguments, a `domain` and a `report`."""
        net = cls.__new__(cls)
        net.__setstate__(state)
        return net

    def _replace(self, **changes: Any) -> "Network":
        return self._from_state(**self.__getstate__() | changes)

    @cached_property
    def _inputs(self) -> Columns:
        return Columns("input", self.layer_sizes[0], self.input_names)

    @cached_property
    def _outputs(self) -> Columns:
        return Columns("output", self.layer_sizes[-1], self.output_names)

    @cached_property
    def _n_weights(self) -> int:
        return sum(matrix.size for matrix in self.weights)

    @cached_property
    def _compiled(self) -> _core.Network:
        layers = zip(self.weights, self.biases, self.activations, strict=True)
        moments = (self.domain.mean, self.domain.covariance.ravel()) if self.domain else (None, None)
        described = [(matrix, vector, *parse_activation(name)) for matrix, vector, name in layers]
        return _core.Network(described, *(self.bounds or (None, None)), *moments)

    def _evaluate(
        self, kernel: Callable[[Floats, Floats], None], X: Any, shape: tuple[int, ...], cost: int, workers: int | None
    ) -> Floats:
        rows = read_table("X", X, self.layer_sizes[0], self.input_names).values
        check_memory(f"a result of shape {(len(rows), *shape)}", 8 * len(rows) * math.prod(shape))
        result = np.empty((len(rows), *shape))

        def evaluate(start: int, stop: int, poll: Poll) -> None:
            kernel(contiguous(rows[start:stop]), result[start:stop])

        run_in_chunks(
            evaluate, len(rows), row_cost=cost + 100, row_values=rows.shape[1], workers=workers, least_rows=24
        )
        return result


def check_network(net: Any) -> None:
    if not isinstance(net, Network):
        raise TypeError(
            f"net is a {type(net).__name__}; expected a backsolve.Network, from fit, load, from_sklearn or from_torch"
        )


def _check_shapes(weights: list[Floats], biases: list[Floats]) -> tuple[int, ...]:
    if not weights or len(weights) != len(biases):
        raise ValueError(f"got {len(weights)} weights and {len(biases)} biases; expected one of each for every layer")
    for k, (matrix, vector) in enumerate(zip(weights, biases, strict=True)):
        if matrix.ndim != 2 or not matrix.size or (k and matrix.shape[1] != len(weights[k - 1])):
            n_in = len(weights[k - 1]) if k else "n_in"
            raise ValueError(f"weights[{k}] has shape {matrix.shape}; expected (n_out, {n_in}), neither of them 0")
        if vector.shape != (len(matrix),):
            raise ValueError(f"biases[{k}] has shape {vector.shape}; expected ({len(matrix)},), to match weights[{k}]")
    sizes = (weights[0].shape[1], *map(len, weights))
    check_layer_sizes(sizes)
    return sizes


def _finite_copies(argument: str, arrays: list[Floats]) -> tuple[Floats, ...]:
    for k, array in enumerate(arrays):
        check_finite(f"{argument}[{k}]", array)
    return tuple(frozen(argument, array) for array in arrays)


def _read_activations(hidden: str | Sequence[str], output: str, n_hidden: int) -> Names:
    names = [hidden] if isinstance(hidden, str) or not isinstance(hidden, Iterable) else list(hidden)
    for name in names:
        parse_activation(name)
    parse_activation(output, "output_activation")
    if isinstance(hidden, str):
        names *= n_hidden
    if len(names) != n_hidden:
        raise ValueError(f"activation has {len(names)} names; expected one for each of {n_hidden} hidden layers")
    return tuple(map(str, (*names, output)))


def _read_names(argument: str, given: Iterable[str] | None, count: int) -> Names | None:
    if given is None:
        return None
    names = (given,) if isinstance(given, str) else tuple(given)
    if len(names) != count or not all(isinstance(name, str) for name in names) or len(set(names)) != count:
        raise ValueError(f"{argument} is {names!r:.200}; expected {count} different strings")
    return tuple(map(str, names))


def _read_shared_bounds(bounds: Any, inputs: Columns) -> tuple[Floats, Floats]:
    lower, upper = read_bounds(bounds, inputs, None)
    if any(count != 1 for count in lower.row_counts + upper.row_counts):
        raise ValueError("bounds vary by row; a network has one pair for each input")
    least, most = lower.rows(0, 1), upper.rows(0, 1)
    check_ordered(least, most, inputs)
    return frozen("bounds", least[0]), frozen("bounds", most[0])
