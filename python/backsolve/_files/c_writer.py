"""Writes a network as C source for libbacksolve. It compiles as C99 and as C++17."""

import math
import re
from collections.abc import Generator, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arguments.tables import Names
from .._model.activations import NAMES
from .._model.description import Description
from .._model.graph import Graph, Kind
from .graphs import companions

_PER_LINE = 4
_UNSAFE_BYTE = re.compile(rb"[^A-Za-z0-9 _.,:+()\[\]-]")

_HEAD = """\
/* A {sizes} network, written by backsolve {version}. Compile this file with your program, and declare:
 *
 *     int {prefix}_create_network(bs_network **network);  returns a code of backsolve.h
 *     const char *{prefix}_input_name(int index);         in UTF-8; NULL if there is none
 *     const char *{prefix}_output_name(int index);
 *     const char *{prefix}_label(int input, int position);      of an input that is a category; NULL if there is none
 *     double {prefix}_position(int input, const char *label);   the value that stands for a label; NaN if none does
 *
 * Numbers are hexadecimal, which is exact, and in the units of the network's own inputs and outputs. */
#include <math.h>
#include <string.h>

#include <backsolve.h>

#ifdef __cplusplus
extern "C" {{
#endif

int {prefix}_create_network(bs_network **network);
const char *{prefix}_input_name(int index);
const char *{prefix}_output_name(int index);
const char *{prefix}_label(int input, int position);
double {prefix}_position(int input, const char *label);
"""

_CREATE_CHAIN = """
int {prefix}_create_network(bs_network **network) {{
    static const bs_layer layers[] = {{
{entries}    }};
    static const bs_domain domain = {{{domain}}};
    return bs_network_create(layers, {count}, &domain, network);
}}
"""

_GRAPH = """
static const bs_operation {name}operations[] = {{
{entries}}};
static const bs_graph {name}graph = {{
    sizeof(bs_graph), {n_inputs}, {count}, {name}operations, {{{domain}}}, {others}
}};
"""

_CREATE_GRAPH = """
int {prefix}_create_network(bs_network **network) {{
    return bs_network_from_graph(&graph, network);
}}
"""

_LABELS = """
const char *{prefix}_label(int input, int position) {{
{cases}    (void)input, (void)position;
    return NULL;
}}

double {prefix}_position(int input, const char *label) {{
    for (int position = 0; label && {prefix}_label(input, position); position++)
        if (strcmp({prefix}_label(input, position), label) == 0) return position;
    return NAN;
}}
"""

_FOOT = """
#ifdef __cplusplus
}
#endif
"""


def c_source(net: Description, prefix: str) -> Iterator[str]:
    """The source, in pieces. `prefix` starts the name of each function in it, so it must be an identifier."""
    graph = net.graph
    yield _HEAD.format(sizes="-".join(map(str, graph.layer_sizes)), version=_core.VERSION, prefix=prefix)
    moments = (net.domain.mean, net.domain.covariance) if net.domain else (None, None)
    arrays = dict(zip(("lower", "upper", "mean", "covariance"), (*(net.bounds or (None, None)), *moments), strict=True))
    domain = ", ".join((yield from _arrays(arrays)))
    support = net.known_support
    others = companions(support, net.error)
    if graph.is_chain and not others:
        entries = yield from _entries(graph, "", as_layers=True)
        yield _CREATE_CHAIN.format(prefix=prefix, entries=entries, domain=domain, count=len(graph.operations))
    else:
        for name, other in others.items():
            yield from _graph(other, f"{name}_")
        pointers = [f"&{name}_graph" if name in others else "NULL" for name in ("monitor", "sampler", "std")]
        yield from _graph(graph, "", domain, ", ".join([*pointers, str(support.n_relations if support else 0)]))
        yield _CREATE_GRAPH.format(prefix=prefix)
    yield _name_function(f"{prefix}_input_name", net.input_names)
    yield _name_function(f"{prefix}_output_name", net.output_names)
    cases = (
        f"    if (input == {j} && position == {position}) return {_string(str(label))};\n"
        for j, labels in net.categories.items()
        for position, label in enumerate(labels)
    )
    yield _LABELS.format(prefix=prefix, cases="".join(cases))
    yield _FOOT


def _graph(
    graph: Graph, name: str, domain: str = "NULL, NULL, NULL, NULL", others: str = "NULL, NULL, NULL, 0"
) -> Iterator[str]:
    entries = yield from _entries(graph, name, as_layers=False)
    sizes = {"n_inputs": graph.n_inputs, "count": len(graph.operations)}
    yield _GRAPH.format(name=name, entries=entries, domain=domain, others=others, **sizes)


def _entries(graph: Graph, name: str, as_layers: bool) -> Generator[str, None, str]:
    """Defines the operations' arrays, and returns their initialisers."""
    entries = ""
    for k, operation in enumerate(graph.operations):
        arrays = {f"{name}{field}_{k}": getattr(operation, field) for field in ("weights", "biases", "indices")}
        pointers = yield from _arrays(arrays)
        n_out, n_in = operation.weights.shape if operation.kind == Kind.PRODUCT else (0, 0)
        if as_layers:
            fields = [n_in, n_out, *pointers[:2]]
        else:
            kind = f"BS_{operation.kind.name}"
            fields = [kind, operation.width, operation.first, operation.second, n_in, n_out, *pointers]
        code, parameter = operation.activation_code
        entries += f"        {{{', '.join(map(str, fields))}, BS_{NAMES[code].upper()}, {_number(parameter)}}},\n"
    return entries


def _arrays(arrays: dict[str, Any]) -> Generator[str, None, list[str]]:
    """Defines those that are not None, and returns a pointer for each."""
    for name, values in arrays.items():
        if values is not None:
            yield from _array(name, values)
    return ["NULL" if values is None else name for name, values in arrays.items()]


def _array(name: str, values: NDArray[Any]) -> Iterator[str]:
    element = "double" if values.dtype == float else "int32_t"
    yield f"\nstatic const {element} {name}[{' * '.join(map(str, values.shape))}] = {{\n"
    for row in np.atleast_2d(values):
        numbers = [_number(value) for value in row.tolist()]
        for start in range(0, len(numbers), _PER_LINE):
            yield f"    {', '.join(numbers[start : start + _PER_LINE])},\n"
    yield "};\n"


def _number(value: float) -> str:
    if math.isinf(value):
        return "INFINITY" if value > 0 else "-INFINITY"
    return value.hex() if isinstance(value, float) else str(value)


def _name_function(function: str, names: Names | None) -> str:
    if names is None:
        body = "    (void)index;\n    return NULL;\n"
    else:
        body = "    static const char *const names[] = {\n"
        body += "".join(f"        {_string(name)},\n" for name in names)
        body += f"    }};\n    return index >= 0 && index < {len(names)} ? names[index] : NULL;\n"
    return f"\nconst char *{function}(int index) {{\n{body}}}\n"


def _string(text: str) -> str:
    """A literal in which nothing can end the string or form a trigraph. Octal escapes stop at three digits."""
    escaped = _UNSAFE_BYTE.sub(lambda byte: b"\\%03o" % ord(byte[0]), text.encode(errors="backslashreplace"))
    return f'"{escaped.decode()}"'
