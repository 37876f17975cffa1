"""Folding a model's steps into dense layers. Every importer describes its model by extending a Chain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arguments.tables import Floats
from .._runtime.limits import check_layer_sizes
from .activations import DEFAULT_LEAK
from .description import Description
from .graph import Graph

ERF = "erf"  # no layer has this activation; it stands in a chain until `times` makes a GELU of it
LEAST_SOFTPLUS_THRESHOLD = 20  # PyTorch's default; above it softplus(z) and z differ by under 1.1e-10 of z
_SMALL_MATRIX = 1 << 20  # weights


@dataclass(frozen=True, eq=False, repr=False)
class Chain:
    """A vector as a function of the inputs: ``scale * (matrix @ h) + shift``.

    h is ``activation(before)``, or the inputs if nothing came before. Affine steps change the open end in place of
    adding a layer; an activation closes it.
    """

    scale: Floats
    shift: Floats
    matrix: Floats | None = None  # None is the identity
    before: "Chain | None" = None
    activation: str = "identity"

    @classmethod
    def of_inputs(cls, width: int) -> "Chain":
        check_layer_sizes((width, 1))
        return cls(np.ones(width), np.zeros(width))

    @property
    def width(self) -> int:
        return len(self.scale)

    @property
    def fan_in(self) -> int:
        """The length of h."""
        return self.width if self.matrix is None else self.matrix.shape[1]

    def times_constant(self, factor: ArrayLike) -> "Chain":
        by_column = self._by_column(factor)
        return replace(self, scale=self.scale * by_column, shift=self.shift * by_column)

    def over(self, divisor: ArrayLike) -> "Chain":
        by_column = self._by_column(divisor)
        return replace(self, scale=self.scale / by_column, shift=self.shift / by_column)

    def plus(self, offset: ArrayLike) -> "Chain":
        return replace(self, shift=self.shift + self._by_column(offset))

    def minus(self, offset: ArrayLike) -> "Chain":
        return self.plus(-self._by_column(offset))

    def dense(self, weights: ArrayLike) -> "Chain":
        """``weights @ self``, for weights ``(n_out, width)``."""
        outer = np.asarray(weights, float)
        if outer.shape[1:] != (self.width,) or not outer.size:
            raise ValueError(f"its weights have shape {outer.shape} as (out, in), but {self.width} values come in")
        matrix = outer * self.scale
        if self.matrix is not None:
            if len(outer) * self.fan_in > max(outer.size + self.matrix.size, _SMALL_MATRIX):
                return self.then("identity").dense(outer)  # a bottleneck: the factors are cheaper than the product
            matrix = matrix @ self.matrix
        return replace(self, matrix=matrix, scale=np.ones(len(outer)), shift=outer @ self.shift)

    def select(self, columns: ArrayLike) -> "Chain":
        """Some of the values, in any order."""
        chosen = np.asarray(columns)
        if np.array_equal(chosen, np.arange(self.width)):
            return self
        matrix = (chosen[:, None] == np.arange(self.width)) * 1.0 if self.matrix is None else self.matrix[chosen]
        return replace(self, matrix=matrix, scale=self.scale[chosen], shift=self.shift[chosen])

    @staticmethod
    def join(parts: Sequence["Chain"]) -> "Chain":
        """Side by side. The parts must differ only in affine steps."""
        first = parts[0]
        if any(part.before is not first.before or part.activation != first.activation for part in parts):
            raise ValueError("it joins branches that went through different layers")
        shift = np.concatenate([part.shift for part in parts])
        matrix = np.concatenate([part._weights() for part in parts])
        return replace(first, matrix=matrix, scale=np.ones(len(shift)), shift=shift)

    def then(self, activation: str) -> "Chain":
        return Chain(np.ones(self.width), np.zeros(self.width), None, self, activation)

    def leaky_relu(self, slopes: ArrayLike) -> "Chain":
        slope, *others = np.unique(slopes).tolist()
        if others:
            raise ValueError("its slope differs from unit to unit")
        return self.then("leaky_relu" if slope == DEFAULT_LEAK else f"leaky_relu:{slope}")

    def elu(self, alpha: float) -> "Chain":
        if alpha != 1:
            raise ValueError(f"its alpha is {alpha:g}; only 1 is supported")
        return self.then("elu")

    def celu(self, alpha: float) -> "Chain":
        if alpha <= 0:
            raise ValueError(f"its alpha is {alpha:g}; expected a positive number")
        return self.stretched("elu", 1 / alpha)

    def gelu(self, approximate: str) -> "Chain":
        if approximate != "none":
            raise ValueError(f"it is the {approximate} approximation of GELU; only the exact one is supported")
        return self.then("gelu")

    def stretched(self, activation: str, gain: float) -> "Chain":
        """``activation(gain * self) / gain``."""
        return self.times_constant(gain).then(activation).over(gain)

    def batch_norm(self, mean: ArrayLike, variance: ArrayLike, epsilon: float) -> "Chain":
        return self.minus(mean).over(np.sqrt(self._by_column(variance) + epsilon))

    def times(self, other: "Chain") -> "Chain":
        """A product of two computed vectors, which is a layer only if it spells out SiLU or GELU."""
        for value, gate in ((self, other), (other, self)):
            z = gate.before
            if z is None or gate.matrix is not None or z.width != value.width:
                continue
            ratio = np.where(z.scale != 0, value.scale / z.scale, np.where(z.shift != 0, value.shift / z.shift, 0))
            if not value.equals(z.times_constant(ratio)):
                continue
            if gate.activation == "logistic" and not gate.shift.any():
                return z.then("silu").times_constant(ratio * gate.scale)
            if gate.activation == ERF and np.array_equal(abs(gate.scale), abs(gate.shift)):
                gain = np.where(gate.scale == gate.shift, 1, -1) * np.sqrt(2)  # 1 ± erf(z) = 2 Φ(±√2 z)
                if np.allclose(ratio, gain, rtol=np.finfo(np.float32).eps, atol=0):  # a plain GELU, with √2 rounded
                    return value.then("gelu").times_constant(2 * gate.shift)
                return z.times_constant(gain).then("gelu").times_constant(2 * gate.shift * ratio / gain)
        raise ValueError("it multiplies two computed values, and they do not form a SiLU or a GELU")

    def equals(self, other: "Chain") -> bool:
        """Whether both are the same scaling, to rounding, of one layer."""
        return (
            self.before is other.before
            and self.matrix is other.matrix
            and self.activation == other.activation
            and np.allclose([self.scale, self.shift], [other.scale, other.shift], rtol=1e-12, atol=0)
        )

    @property
    def layer_sizes(self) -> tuple[int, ...]:
        layers = self._layers()
        return (layers[0][0].fan_in, *(affine.width for affine, _ in layers))

    def describe(self, **state: Any) -> Description:
        """`state` may give the bounds, names, domain and report."""
        check_layer_sizes(self.layer_sizes)
        affines, activations = zip(*self._layers(), strict=True)
        weights, biases = [affine._weights() for affine in affines], [affine.shift for affine in affines]
        return Description(Graph.of_layers(weights, biases, activations), **state)

    def _layers(self) -> list[tuple["Chain", str]]:
        unchanged = self.matrix is None and (self.scale == 1).all() and not self.shift.any()
        layers = [] if unchanged and self.before else [(self, "identity")]
        link = self
        while link.before:
            layers.append((link.before, link.activation))
            link = link.before
        return layers[::-1]

    def _weights(self) -> Floats:
        return np.diag(self.scale) if self.matrix is None else self.scale[:, None] * self.matrix

    def _by_column(self, constant: ArrayLike) -> Floats:
        array = np.asarray(constant, float)
        if array.shape not in ((), (1,), (self.width,)):
            raise ValueError(f"it has a constant of shape {array.shape}, but {self.width} values come in")
        return array
