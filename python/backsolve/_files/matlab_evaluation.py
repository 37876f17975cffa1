"""What a parsed MATLAB function computes, in NumPy. It knows arithmetic on matrices and nothing else.

A value is a matrix (plain or traced, always with two axes), a cell array (of objects), a struct (a dict) or text.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._model.builder import Traced
from .._model.layers import MOST_GROWTH, scattered
from .matlab_syntax import Function, Node, Statement

Scope = dict[str, Any]

_STEP_COST, _TRACED_COST = 500, 20  # in plain numbers, of a step and of a traced element
_ELEMENTWISE: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys(("+", "plus"), np.add),
    **dict.fromkeys(("-", "minus"), np.subtract),
    **dict.fromkeys(("*", ".*", "times"), np.multiply),
    **dict.fromkeys(("/", "./", "rdivide"), np.divide),
    **dict.fromkeys(("^", ".^", "power"), np.power),
    **dict.fromkeys(("&", "&&"), np.logical_and),
    **dict.fromkeys(("|", "||"), np.logical_or),
    **{"==": np.equal, "~=": np.not_equal, "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal},
    **{"max": np.fmax, "min": np.fmin},
}
_OF_ONE = ("abs", "exp", "log", "log10", "sign", "sqrt", "tanh")
_FILLS = {"zeros": 0.0, "ones": 1.0, "nan": np.nan, "NaN": np.nan, "inf": np.inf, "Inf": np.inf, "cell": None}
_CONSTANTS = {"eps": 2.0**-52, "pi": math.pi, "true": True, "false": False}


class _LineError(ValueError):
    pass


@dataclass
class _Winners:
    """The second result of ``max(n,[],1)``, plus constants. As an index, it is a mask that has one 1 in each column."""

    mask: Any
    offsets: Any = 0


def is_cell(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == object


def cell(rows: list[list[Any]]) -> Any:
    result = np.empty((len(rows), len(rows[0]) if rows else 0), object)
    for i, j in np.ndindex(result.shape):
        result[i, j] = rows[i][j]
    return result


class Evaluator:
    def __init__(self, functions: dict[str, Function], size: int) -> None:
        self.functions = functions
        self.allowance = MOST_GROWTH + 2 * size  # numbers that it may yet make
        self.calls: list[tuple[str, Scope]] = []  # of the file's own functions, with their arguments
        self.active: set[str] = set()

    def call(self, name: str, arguments: list[Any], n_results: int = 1) -> list[Any]:
        if name not in self.functions:
            return self._builtin(name, arguments, n_results)
        function = self.functions[name]
        if len(arguments) > len(function.parameters):
            raise ValueError(f"{name} is given {len(arguments)} arguments; it takes {len(function.parameters)}")
        if name in self.active:
            raise ValueError(f"{name} calls itself")
        scope = dict(zip(function.parameters, arguments, strict=False))
        self.calls.append((name, dict(scope)))
        self.active.add(name)
        self._run(function.body, scope)
        self.active.remove(name)
        if missing := [result for result in function.results if result not in scope]:
            raise ValueError(f"{name} does not set its result {missing[0]}")
        return [scope[result] for result in function.results]

    def _spend(self, *sizes: int) -> None:
        self.allowance -= _STEP_COST + math.prod(max(size, 1) for size in sizes)
        if self.allowance < 0:
            raise ValueError("it takes more steps, or makes more numbers, than a network of its size can need")

    def _run(self, statements: list[Statement], scope: Scope) -> None:
        for line, node in statements:
            try:
                self._execute(node, scope)
            except _LineError:
                raise
            except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
                raise _LineError(f"line {line}: {error}") from None

    def _execute(self, node: Node, scope: Scope) -> None:
        match node:
            case ("=", targets, value):
                results = self._results(value, scope, len(targets))
                if len(results) < len(targets):
                    raise ValueError(f"it wants {len(targets)} results, and there are {len(results)}")
                for target, result in zip(targets, results, strict=False):
                    self._assign(target, result, scope)
            case ("if", condition, body, otherwise):
                truth = _number(self._value(condition, scope))
                self._spend(truth.size)
                self._run(body if truth.size and truth.all() else otherwise, scope)
            case ("for", name, values, body):
                for column in _number(self._value(values, scope)).T:
                    self._spend()
                    scope[name] = column[:, None]
                    self._run(body, scope)

    def _assign(self, target: Node, value: Any, scope: Scope) -> None:
        match target:
            case ("name", name):
                scope[name] = value
            case (".", ("name", name), field):
                self._spend(len(scope.get(name, {})))
                scope[name] = {**scope.get(name, {}), field: value}
            case ("(" | "{" as bracket, ("name", name), arguments) if name in scope:
                if is_cell(scope[name]) != (bracket == "{"):
                    raise ValueError(f"{name} is assigned to with the wrong kind of brackets")
                indices = [self._value(argument, scope) for argument in arguments]
                scope[name] = self._updated(scope[name], indices, cell([[value]]) if bracket == "{" else _number(value))
            case _:
                raise ValueError("genFunction writes no assignment of this kind")

    def _updated(self, array: Any, indices: list[Any], value: Any) -> Any:
        self._spend(array.size, _TRACED_COST)
        match indices:
            case [_Winners(mask, offsets)] if np.array_equal(offsets, [np.arange(0, array.size, len(array))]):
                return self._updated(array, [mask], value)
            case [mask] if _is_mask(mask) and mask.shape == array.shape and value.size == 1 and not is_cell(array):
                return np.where(mask, value, array) if isinstance(mask, Traced) or mask.any() else array
            case [str(":"), Traced() as mask] if _is_mask(mask) and mask.shape == (1, array.shape[1]):
                return self._updated(array, [np.broadcast_to(mask, array.shape)], value)
        places = self._places(array.shape, indices)
        if value.size != 1 and np.squeeze(places).shape != np.squeeze(value).shape and places.size + value.size:
            raise ValueError(f"it puts a matrix of shape {value.shape} into places of shape {places.shape}")
        updates = value.reshape(places.shape) if value.size != 1 else value
        return scattered(array, np.unravel_index(places, array.shape), updates) if places.size else array

    def _places(self, shape: tuple[int, ...], indices: list[Any]) -> Any:
        """The positions that these subscripts select, counted along rows as NumPy does."""
        match indices:
            case [rows, columns]:
                rows, columns = _subscripts(rows, shape[0]), _subscripts(columns, shape[1])
                self._spend(len(rows), len(columns))
                return rows[:, None] * shape[1] + columns
            case [index]:
                self._spend(*shape)
                places = np.arange(math.prod(shape)).reshape(shape).ravel("F")[_subscripts(index, math.prod(shape))]
                if isinstance(index, str):
                    return places[:, None]
                if 1 in shape and shape != (1, 1) and 1 in index.shape:
                    return places[None] if shape[0] == 1 else places[:, None]
                if _is_mask(index):
                    return places[None] if len(index) == 1 else places[:, None]
                return places.reshape(index.shape, order="F")
        raise ValueError(f"it has {len(indices)} subscripts; expected one or two")

    def _results(self, node: Node, scope: Scope, count: int = 1) -> list[Any]:
        match node:
            case ("(", ("name", name), arguments) if name not in scope:
                return self.call(name, [self._value(argument, scope) for argument in arguments], count)
        return [self._value(node, scope)]

    def _value(self, node: Node, scope: Scope) -> Any:
        self._spend()
        match node:
            case ("constant", value):
                return value
            case ("name", name):
                return scope[name] if name in scope else self.call(name, [])[0]
            case ("@", name):
                return node
            case (".", struct, field):
                return self._value(struct, scope)[field]
            case ("(", ("name", name), _) if name not in scope:
                return self._results(node, scope)[0]
            case ("(" | "{" as bracket, source, arguments):
                array = self._value(source, scope)
                places = self._places(array.shape, [self._value(argument, scope) for argument in arguments])
                if bracket == "{" and (not is_cell(array) or places.size != 1):
                    raise ValueError("braces must select one element of a cell array")
                chosen = array[np.unravel_index(places, array.shape)]
                return chosen[0, 0] if bracket == "{" else chosen
            case ("'", operand):
                return self._value(operand, scope).T
            case ("sign", sign, operand):
                value = self._value(operand, scope)
                if sign == "+":
                    return value
                self._spend(_number(value).size, _TRACED_COST if isinstance(value, Traced) else 1)
                return np.logical_not(value) if sign == "~" else -_real(value)
            case ("cell", rows):
                return cell([[self._value(part, scope) for part in row] for row in rows])
            case ("matrix", rows):
                parts = [[_number(self._value(part, scope)) for part in row] for row in rows]
                self._spend(sum(part.size for row in parts for part in row), _TRACED_COST)
                return np.vstack([np.hstack(row) for row in parts])
            case (":", *limits):
                first, *steps, last = (_whole(self._value(limit, scope)) for limit in limits)
                self._spend(len(values := range(first, last + (-1 if min(steps, default=1) < 0 else 1), *steps)))
                return np.arange(values.start, values.stop, values.step, dtype=float)[None]
        symbol, left, right = node
        return self._combined(symbol, self._value(left, scope), self._value(right, scope))

    def _combined(self, symbol: str, a: Any, b: Any) -> Any:
        if isinstance(a, _Winners) and symbol == "+":
            return _Winners(a.mask, a.offsets + _real(b))
        a, b = _real(a), _real(b)
        cost = _TRACED_COST if isinstance(a, Traced) or isinstance(b, Traced) else 1
        if symbol == "*" and a.size != 1 and b.size != 1:
            if a.shape[1] != len(b):
                raise ValueError(f"it multiplies matrices of the shapes {a.shape} and {b.shape}")
            self._spend(len(a), b.shape[1], cost)
            return a @ b
        if symbol in ("/", "^", "&&", "||") and (b.size != 1 or (symbol != "/" and a.size != 1)):
            raise ValueError(f"{symbol} is not supported between matrices")
        self._spend(*np.broadcast_shapes(a.shape, b.shape), cost)
        return _ELEMENTWISE[symbol](a, b)

    def _builtin(self, name: str, arguments: list[Any], n_results: int = 1) -> list[Any]:
        self._spend(sum(getattr(value, "size", 0) for value in arguments if name not in ("size", "isempty")))
        call: Any = (name, *arguments)
        match call:
            case ("bsxfun", ("@", inner), a, b):
                return self.call(inner, [a, b])
            case (_, a, b) if name in _ELEMENTWISE:
                return [self._combined(name, a, b)]
            case (_, a) if name in _OF_ONE:
                return [getattr(np, name)(_real(a))]
            case ("max" | "min", a, none, axis) if not none.size:
                return _extreme(name, _real(a), _axis(axis), n_results > 1)
            case ("max" | "min", a):
                return _extreme(name, _real(a), int(len(a) == 1), n_results > 1)
            case ("sum" | "any" | "all", a, *axis) if len(axis) < 2:
                return [getattr(np, name)(_real(a), _axis(*axis) if axis else int(len(a) == 1), keepdims=True)]
            case ("repmat", a, rows, columns):
                self._spend(*_number(a).shape, _whole(rows), _whole(columns))
                return [np.tile(a, (_whole(rows), _whole(columns)))]
            case ("double", a):
                return [_real(a)]
            case ("isnan", a):  # inputs are numbers; what comes of a NaN is a NaN in the graph too
                return [np.zeros(a.shape, bool) if isinstance(a, Traced) else np.isnan(_real(a))]
            case ("size", a):
                return list(np.hsplit(np.array([a.shape], float), n_results))
            case ("size", a, axis):
                return [np.array([[a.shape[_axis(axis)]]], float)]
            case ("isempty", a):
                return [np.array([[not a.size]])]
            case ("iscell", a):
                return [np.array([[is_cell(a)]])]
            case ("isa", _, str("gpuArray")):
                return [np.array([[False]])]
            case ("cell2mat", a) if is_cell(a):  # several outputs are joined by the reader
                return [a[0, 0] if a.size == 1 else a]
            case (_, *sizes, str("like"), _) if name in _FILLS:
                return self._builtin(name, sizes)
            case (_, *sizes) if name in _FILLS:
                shape = [_whole(size) for part in sizes for size in _real(part).reshape(-1, 1, 1)] or [1]
                rows, columns = shape * 2 if len(shape) == 1 else shape
                self._spend(rows, columns)
                return [np.full((rows, columns), _FILLS[name])]
            case (_,) if name in _CONSTANTS:
                return [np.array([[_CONSTANTS[name]]])]
        raise ValueError(f"{name} is not defined in the file, and genFunction does not use it in this way")


def _number(value: Any) -> Any:
    if not isinstance(value, Traced | np.ndarray) or is_cell(value):
        raise ValueError("it computes with something that is not a matrix of numbers")
    return value


def _real(value: Any) -> Any:
    return _number(value).astype(float, copy=False)


def _whole(value: Any) -> int:
    if isinstance(value, Traced) or _number(value).size != 1 or value.item() % 1:
        raise ValueError("a size, an axis or an end of a range is not one fixed whole number")
    return int(value.item())


def _axis(value: Any) -> int:
    if _whole(value) not in (1, 2):
        raise ValueError(f"it uses dimension {_whole(value)}; expected 1 or 2")
    return _whole(value) - 1


def _is_mask(index: Any) -> bool:
    return isinstance(index, Traced | np.ndarray) and index.dtype == bool


def _subscripts(index: Any, length: int) -> Any:
    """From 0, in one list."""
    if isinstance(index, str) and index == ":":
        return np.arange(length)
    if not isinstance(index, np.ndarray):
        raise ValueError("subscripts that are computed from the inputs are not supported")
    numbers = np.flatnonzero(index.ravel("F")) + 1 if _is_mask(index) else _real(index).ravel("F")
    if not ((numbers >= 1) & (numbers <= length) & (numbers % 1 == 0)).all():
        raise ValueError(f"a subscript is not a whole number from 1 to {length}")
    return numbers.astype(int) - 1


def _extreme(name: str, a: Any, axis: int, with_position: bool) -> list[Any]:
    extreme = getattr(np, name)(a, axis, keepdims=True)
    if not with_position or axis:
        return [extreme]
    ties = a == extreme
    return [extreme, _Winners(ties & (np.cumsum(ties.astype(float), 0) == 1))]
