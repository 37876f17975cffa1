"""The immutable network."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arguments.categories import Labels
from ._arguments.columns import Columns
from ._arguments.tables import Floats, Names, check_finite, contiguous, shared_row_labels, spelled_as
from ._files import storage
from ._model import nesting
from ._model.activations import parse_activation
from ._model.builder import Traced
from ._model.compiling import compile_network
from ._model.description import Description
from ._model.domain import Domain
from ._model.estimation import Unseen, choose_unseen, learn
from ._model.graph import Graph, Operation
from ._model.report import Report
from ._runtime.batches import Poll, run_in_chunks
from ._runtime.limits import check_memory

_PUBLIC_FIELDS = ("bounds", "input_names", "output_names", "domain", "report")


class NotAChainError(ValueError, AttributeError):
    """Also an AttributeError, so that `hasattr` and debuggers can look at any network."""


class Network:
    """A plain chain of dense layers or, from `from_function` and the importers, any graph of vector operations.

    Layer k of a chain computes ``activations[k](weights[k] @ x + biases[k])``, with no hidden scaling.
    A network is immutable and picklable, and keeps read-only copies of its arrays.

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

    n_inputs: int
    n_outputs: int
    layer_sizes: tuple[int, ...]
    """``(p, ..., m)``, with the widths of the hidden matrix products between."""
    bounds: tuple[Floats, Floats] | None
    """``(lower, upper)``; for a fitted network, the range of its training inputs."""
    input_names: Names | None
    output_names: Names | None
    domain: Domain | None
    """The ``mean`` and ``covariance`` of the training inputs."""
    report: Report | None
    """How the network was fitted."""
    _description: Description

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
        matrices = list(weights)
        activations = _read_activations(activation, output_activation, max(len(matrices) - 1, 0))
        graph = Graph.of_layers(matrices, biases, activations)
        given: dict[str, Any] = {"bounds": bounds, "input_names": input_names, "output_names": output_names}
        self.__setstate__(Description(graph, **given))

    @property
    def categories(self) -> dict[str, Labels]:
        """The sorted labels of each input that is a category, by its name. An array holds a label's position."""
        return self._description.categories_by_name

    @property
    def weights(self) -> tuple[Floats, ...]:
        """One matrix a layer. Like `biases` and `activations`, it raises unless the network is a plain chain."""
        return tuple(layer.weights for layer in self._layers("weights"))

    @property
    def biases(self) -> tuple[Floats, ...]:
        """One vector a layer."""
        return tuple(layer.biases for layer in self._layers("biases"))

    @property
    def activations(self) -> Names:
        """One name a layer, the output layer's last."""
        return tuple(layer.activation for layer in self._layers("activations"))

    @overload
    def predict(self, X: Any, *, return_std: Literal[False] = False, workers: int | None = None) -> Floats: ...
    @overload
    def predict(self, X: Any, *, return_std: Literal[True], workers: int | None = None) -> tuple[Floats, Floats]: ...
    def predict(self, X: Any, *, return_std: bool = False, workers: int | None = None) -> Any:
        """The outputs ``(n, m)`` of inputs ``(n, p)``.

        With `return_std`, also the standard deviation of their errors against new rows like the training rows, those
        rows' noise included. It is NaN if the error is not known.
        """
        if return_std:
            rows = self._plain_rows("std", X)
            return self.predict(rows, workers=workers), self._predict_std(rows, workers)
        if type(X) is not np.ndarray and isinstance(X := nesting.match_inputs(X, self._inputs), Traced):
            return nesting.call(self._description, X)
        return self._evaluate(self._compiled.predict, X, (self.n_outputs,), self._n_weights, workers)

    def jacobian(self, X: Any, *, workers: int | None = None) -> Floats:
        """The derivatives ``(n, m, p)`` of the outputs by the inputs."""
        rows, p, m = self._plain_rows("jacobian", X), self.n_inputs, self.n_outputs
        return self._evaluate(self._compiled.jacobian, rows, (m, p), self._n_weights * (1 + min(p, m)), workers)

    def novelty(self, X: Any, *, workers: int | None = None) -> Floats:
        """How unlike the training inputs each row is, ``(n,)``. 1 is their 95th percentile. NaN without a domain."""
        support = self._description.known_support
        cost = support.monitor.cost if support else 0
        return self._evaluate(self._compiled.novelty, self._plain_rows("novelty", X), (1,), cost, workers)[:, 0]

    def with_domain(self, X: Any, Y: Any = None) -> "Network":
        """A copy that knows where it can be trusted, and with `Y` how wrong it is there. No row is kept.

        Args:
            X: Its training inputs, or others like them.
            Y: Their true outputs, with NaN for what was not measured. On rows that a network was trained on it errs
                less than on new ones, so rows that it has not seen give the honest error.
        """
        table = self._inputs.read_ignoring("X", X, self._description.graph.unread_inputs)
        rows = table.values.astype(float, copy=False)
        if not len(rows):
            raise ValueError("X has no rows; expected the network's training inputs")
        check_finite("X", rows)
        names = spelled_as(self.input_names, table.names or ()) if self.input_names else table.names
        net = replace(self._description, input_names=names)
        if Y is None:
            return self._of(learn(net, rows))
        outputs = self._outputs.read("Y", Y)
        shared_row_labels([("X", table.row_labels), ("Y", outputs.row_labels)])
        measured = outputs.values.astype(float, copy=False)
        if len(measured) != len(rows):
            raise ValueError(f"X has {len(rows):,} rows and Y has {len(measured):,}; expected the same number")
        if np.isinf(np.fmin.reduce(measured, axis=None)) or np.isinf(np.fmax.reduce(measured, axis=None)):
            raise ValueError("Y holds inf; expected finite numbers, or NaN for what was not measured")
        if not len(known := np.flatnonzero(~np.isnan(np.fmax.reduce(measured, axis=1)))):
            raise ValueError("Y is all NaN; expected the true outputs of X")
        chosen = known[choose_unseen(len(known), self.n_inputs, self.n_outputs)]
        unseen = Unseen(rows[chosen], measured[chosen], self.predict(rows[chosen]))
        return self._of(learn(replace(net, output_names=self.output_names or outputs.names), rows, measured, unseen))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a ``.npz`` or ``.onnx`` file, whole or not at all."""
        storage.save(self._description, path)

    def __repr__(self) -> str:
        return f"<Network {'-'.join(map(str, self.layer_sizes))}: {self._description.graph.summary}>"

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"a Network is immutable; cannot set {name!r}")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"a Network is immutable; cannot delete {name!r}")

    def __getstate__(self) -> Description:
        return self._description

    def __setstate__(self, description: Description) -> None:
        graph = description.graph
        vars(self).update({name: getattr(description, name) for name in _PUBLIC_FIELDS})
        vars(self).update(
            _description=description, n_inputs=graph.n_inputs, n_outputs=graph.n_outputs, layer_sizes=graph.layer_sizes
        )

    @classmethod
    def _of(cls, description: Description) -> "Network":
        net = cls.__new__(cls)
        net.__setstate__(description)
        return net

    def _replace(self, **changes: Any) -> "Network":
        """A copy with other fields in its description."""
        return self._of(replace(self._description, **changes))

    def _layers(self, wanted: str) -> Sequence[Operation]:
        if not self._description.graph.is_chain:
            raise NotAChainError(
                f"this network is a graph, not a plain chain of dense layers, so it has no {wanted} that describe it; "
                "use predict, or save it"
            )
        return self._description.graph.operations

    @cached_property
    def _inputs(self) -> Columns:
        return self._description.inputs

    @cached_property
    def _outputs(self) -> Columns:
        return self._description.outputs

    @cached_property
    def _n_weights(self) -> int:
        """Of a chain that would cost as much."""
        return self._description.graph.cost

    @cached_property
    def _compiled(self) -> _core.Network:
        return compile_network(self._description)

    def _plain_rows(self, wanted: str, X: Any) -> Floats:
        if isinstance(X := nesting.match_inputs(X, self._inputs), Traced):
            raise ValueError(f"a network's {wanted} is not supported inside a traced function; only its predict is")
        return self._inputs.read_ignoring("X", X, self._description.graph.unread_inputs).values

    def _predict_std(self, X: Any, workers: int | None = None) -> Floats:
        cost = error.std.cost if (error := self._description.error) else 0
        return self._evaluate(self._compiled.predict_std, X, (self.n_outputs,), cost, workers)

    def _evaluate(
        self, kernel: Callable[[Floats, Floats], None], X: Any, shape: tuple[int, ...], cost: int, workers: int | None
    ) -> Floats:
        rows = self._inputs.read_ignoring("X", X, self._description.graph.unread_inputs).values
        check_memory(f"a result of shape {(len(rows), *shape)}", 8 * len(rows) * math.prod(shape))
        result = np.empty((len(rows), *shape))

        def evaluate(start: int, stop: int, poll: Poll) -> None:
            kernel(contiguous(rows[start:stop]), result[start:stop])

        run_in_chunks(
            evaluate, len(rows), row_cost=cost + 100, row_values=rows.shape[1], workers=workers, least_rows=24
        )
        return result


def load(path: str | os.PathLike[str]) -> Network:
    """Read a network from a file, of the kind that its name ends in.

    That is ``.npz`` for a file that backsolve saved, ``.onnx``, ``.keras``, ``.h5`` or ``.hdf5`` for a Keras model, or
    ``.m`` for what MATLAB's ``genFunction`` wrote. Nothing in the file is run or unpickled.

    Raises:
        ValueError: If the file is damaged, is of another kind or a newer format version, or holds a step that is not
            supported. The message names the file and the cause.
    """
    return Network._of(storage.load(path))


def check_network(net: Any) -> None:
    if not isinstance(net, Network):
        raise TypeError(
            f"net is a {type(net).__name__}; expected a backsolve.Network, from fit, load or one of the from_ functions"
        )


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
