"""The stand-in for an array, which records what NumPy does to it.

It holds terms for a few rows, each marked with its row. So any rearrangement is NumPy's own, wherever it puts the rows,
and a step that combines two of them is noticed.
"""

import inspect
import math
import operator
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..._arguments.tables import as_real
from ..graph import Kind, check_size
from . import arithmetic
from .cells import addends, holds_cells, to_cells
from .tape import Tape
from .terms import TERM, Terms, constants, is_constant

# Filled by `ufuncs` and `functions`. Ufuncs go by name, so that SciPy's need no import.
UFUNCS: dict[str, Callable[..., Any]] = {}
FUNCTIONS: dict[Any, Callable[..., Any]] = {}

CONVERSION = (
    "converting to a plain array is not supported, as np.array, np.asarray, np.c_, W.dot(x), and indexing or "
    "assigning into an array do; use the values as they are, write W @ x, join them with np.stack, or assign into "
    "np.zeros_like(x, shape=...)"
)
_METHODS = (
    *("all", "any", "clip", "cumprod", "cumsum", "diagonal", "dot", "max", "mean", "min", "prod", "ravel", "repeat"),
    *("round", "squeeze", "std", "sum", "swapaxes", "take", "trace", "var"),
)


class UnsupportedAttributeError(ValueError, AttributeError):
    """Also an AttributeError, so that `hasattr` works."""


class Traced(NDArrayOperatorsMixin):
    def __init__(self, tape: Tape, terms: Any, is_boolean: bool = False) -> None:
        self.tape, self.is_boolean = tape, is_boolean
        self.terms: Terms = np.asarray(terms)
        self.check_room(self.terms.size)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.terms.shape

    @property
    def ndim(self) -> int:
        return self.terms.ndim

    @property
    def size(self) -> int:
        return self.terms.size

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(bool if self.is_boolean else float)

    @property
    def T(self) -> "Traced":
        return self.holding(self.terms.T)

    @property
    def mT(self) -> "Traced":
        return self.holding(self.terms.mT)

    def reshape(self, *shape: Any, **options: Any) -> "Traced":
        return self.holding(self.terms.reshape(*shape, **options))

    def transpose(self, *axes: Any) -> "Traced":
        return self.holding(self.terms.transpose(*axes))

    def flatten(self, order: Any = "C") -> "Traced":
        return self.holding(self.terms.flatten(order))

    def copy(self, order: Any = "C") -> "Traced":
        return self.holding(self.terms.copy(order))

    def astype(self, dtype: Any, copy: bool = True) -> "Traced":
        """Nothing is rounded to float32, but the source's precision is noted."""
        if np.dtype(dtype) == bool:
            return self.copy() if self.is_boolean else self != 0
        if np.dtype(dtype) == np.float32:
            self.tape.precision = np.dtype(dtype)
        elif np.dtype(dtype) != float and not self.is_boolean:
            raise ValueError(f"astype({np.dtype(dtype)}) is not supported")
        return Traced(self.tape, self.terms.copy() if copy else self.terms)

    def activate(self, activation: str) -> "Traced":
        """Any of the graph's activations, by name. ``identity`` ends a layer, so that nothing is folded across it."""
        return self._elementwise(partial(arithmetic.activate, self.tape, activation), activation, self)

    def combine(self, kind: Kind, a: Any, b: Any) -> "Traced":
        """One of the graph's operations on two arrays, which are broadcast."""
        return self._elementwise(partial(arithmetic.combine, self.tape, kind), kind.name.lower(), a, b)

    def product(self, weights: Any) -> "Traced":
        """``self @ weights.T``, for constant weights (n_out, n_in)."""
        self.check_room(math.prod(self.shape[:-1]) * len(weights))
        runs = self.terms.reshape(math.prod(self.shape[:-1]), self.shape[-1])
        rows = _common_rows("a sum or matrix product", runs["row"].T)
        result = np.zeros((len(runs), len(weights)), TERM)
        if (varies := rows > 0).any() and len(weights):
            result[varies] = self.tape.record_product(runs[varies], weights)
            result["row"] = rows[:, None]
        if not varies.all():
            result[~varies] = constants(runs["shift"][~varies] @ weights.T)
        return Traced(self.tape, result.reshape(*self.shape[:-1], len(weights)))

    def holding(self, terms: Any) -> "Traced":
        return Traced(self.tape, terms, self.is_boolean)

    def lift(self, value: Any) -> "Traced":
        """Constants, and lists that hold traced arrays, as arrays of this trace."""
        if isinstance(value, Traced):
            if value.tape is not self.tape:
                raise ValueError("it uses an array that was kept from an earlier trace")
            return value
        if isinstance(value, list | tuple) and find_traced(value) is not None:
            return np.stack([self.lift(part) for part in value])  # type: ignore[return-value]
        if holds_cells(value):
            return reduce(operator.add, (Traced(self.tape, terms) for terms in addends(value)))
        array = as_real("a constant", value)
        self.check_room(array.size)
        return Traced(self.tape, constants(array), array.dtype == bool)

    def check_room(self, size: int) -> None:
        check_size(widest=-(-size // self.tape.n_rows))

    def _elementwise(self, rule: Callable[..., Terms], name: str, *operands: Any) -> "Traced":
        arrays = [self.lift(operand).terms for operand in operands]
        shape = np.broadcast_shapes(*(array.shape for array in arrays))
        self.check_room(math.prod(shape))
        flat = [np.broadcast_to(array, shape).ravel() for array in arrays]
        rows = _common_rows(name, np.array([terms["row"] for terms in flat]))
        with np.errstate(all="ignore"):
            result = rule(*flat) if len(rows) else np.zeros(0, TERM)
        result["row"] = np.where(is_constant(result), 0, rows)
        return Traced(self.tape, result.reshape(shape))

    def __len__(self) -> int:
        return len(self.terms)

    def __iter__(self) -> Iterator["Traced"]:
        return map(self.holding, self.terms)

    def __getitem__(self, key: Any) -> "Traced":
        return self.holding(self.terms[self._checked_index(key)])

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(key, Traced) and key.is_boolean and key.shape == self.shape and np.ndim(value) == 0:
            key, value = ..., np.where(key, value, self)
        value = self.lift(value)
        self.terms[self._checked_index(key)] = (value.astype(bool) if self.is_boolean else value).terms

    def _checked_index(self, key: Any) -> Any:
        if find_traced(key) is not None:
            raise ValueError("indexing by computed values or masks is not supported; use np.where")
        parts = key if isinstance(key, tuple) else (key,)
        if any(isinstance(part, str) or (isinstance(part, list) and str in map(type, part)) for part in parts):
            raise ValueError(f"it asks for {key!r:.80}, but only the function's own argument has named columns")
        lists = [array for array in map(np.asarray, parts) if array.ndim and array.dtype.kind in "iu"]
        if lists:
            self.check_room(math.prod(np.broadcast_shapes(*(array.shape for array in lists))))
            self.check_room(np.empty(self.shape, [])[key].size)  # items of no size take no memory
        return key

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **options: Any) -> Any:
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        operands = inputs if name in ("matmul", "vecdot") else map(self.lift, inputs)
        chosen = options.pop("where", None) if method == "__call__" and out else None
        result = _call(name, UFUNCS.get(name), *operands, **options)
        if chosen is not None:
            result = np.where(chosen, result, out[0])
        return _delivered(result, out and out[0])

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: dict[str, Any]) -> Any:
        name = f"{function.__module__}.{function.__name__}"
        out = options.pop("out", None)
        return _delivered(_call(name, FUNCTIONS.get(function), *arguments, **options), out)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        if dtype is not None and dtype != np.dtype(object):
            raise ValueError(CONVERSION)
        self.tape.was_converted = True
        return to_cells(self.terms)

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS:
            return partial(getattr(np, name), self)
        raise UnsupportedAttributeError(f"the array attribute {name} is not supported")

    def __bool__(self) -> NoReturn:
        raise ValueError(
            "control flow on values is not supported, as in if, while, and, or, or Python's max and min; "
            "use np.where, np.maximum or np.minimum"
        )

    def __float__(self) -> NoReturn:
        raise ValueError("converting to a Python number is not supported, as float, int and the math module do")

    __int__ = __float__

    def __copy__(self) -> "Traced":
        return self.copy()

    def __deepcopy__(self, memo: Any) -> "Traced":
        return self.copy()

    def __repr__(self) -> str:
        return f"<traced array of shape {self.shape}>"


def find_traced(value: Any) -> Traced | None:
    """The first traced array in nested lists and tuples."""
    if isinstance(value, list | tuple):
        return next((found for found in map(find_traced, value) if found is not None), None)
    return value if isinstance(value, Traced) else None


def lifted(*values: Any) -> list[Traced]:
    """Values of which one at least is traced, as traced arrays."""
    traced = find_traced(values)
    if traced is None:
        raise ValueError("computed values are not supported as indices, counts or other options")
    return [traced.lift(value) for value in values]


def _common_rows(name: str, rows: Any) -> Any:
    """The row to which each column of marks belongs; 0 if all are constants."""
    common = rows.max(axis=0, initial=0)
    if ((rows != common) & (rows != 0)).any():
        raise ValueError(f"{name} mixes different rows; each row's outputs must depend on that row alone")
    return common


def _call(name: str, implementation: Callable[..., Any] | None, *arguments: Any, **options: Any) -> Any:
    if implementation is None:
        raise ValueError(f"{name} is not supported")
    if (
        options.get("dtype", 0) in (None, float, np.float64)
        and "dtype" not in inspect.signature(implementation).parameters
    ):
        del options["dtype"]
    try:
        return implementation(*arguments, **options)
    except TypeError as error:
        raise ValueError(f"{name} is not supported with these arguments: {error}") from error


def _delivered(result: Any, out: Any) -> Any:
    """A plain array cannot take the result, but ``total += x`` goes on with what is returned."""
    if not isinstance(out, Traced):
        return result
    out[...] = result
    return out
