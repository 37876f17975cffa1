"""Writes a network as C source for libbacksolve. It compiles as C99 and as C++17."""

import math
import re
from collections.abc import Iterator

import numpy as np

from .. import _core
from .._arguments.tables import Floats, Names
from .._model.activations import NAMES
from .._model.description import Description

_PER_LINE = 4
_UNSAFE_BYTE = re.compile(rb"[^A-Za-z0-9 _.,:+()\[\]-]")

_HEAD = """\
/* A {sizes} network, written by backsolve {version}. Compile this file with your program, and declare:
 *
 *     int {prefix}_create_network(bs_network **network);  returns a code of backsolve.h
 *     const char *{prefix}_input_name(int index);         in UTF-8; NULL if there is none
 *     const char *{prefix}_output_name(int index);
 *
 * Numbers are hexadecimal, which is exact, and in the units of the network's own inputs and outputs. */
#include <math.h>

#include <backsolve.h>

#ifdef __cplusplus
extern "C" {{
#endif

int {prefix}_create_network(bs_network **network);
const char *{prefix}_input_name(int index);
const char *{prefix}_output_name(int index);
"""

_CREATE = """
int {prefix}_create_network(bs_network **network) {{
    static const bs_layer layers[] = {{
{layers}    }};
    static const bs_domain domain = {{{domain}}};
    return bs_network_create(layers, {n_layers}, &domain, network);
}}
"""

_FOOT = """
#ifdef __cplusplus
}
#endif
"""


def c_source(net: Description, prefix: str) -> Iterator[str]:
    """The source, in pieces. `prefix` starts the name of each function in it, so it must be an identifier."""
    if not net.graph.is_chain:
        raise ValueError("the network is not a plain chain")
    yield _HEAD.format(sizes="-".join(map(str, net.graph.layer_sizes)), version=_core.VERSION, prefix=prefix)
    layers = ""
    for k, layer in enumerate(net.graph.operations):
        weights, biases = layer.weights, layer.biases
        yield from _array(f"weights_{k}", weights)
        yield from _array(f"biases_{k}", biases)
        code, slope = layer.activation_code
        n_out, n_in = weights.shape
        layers += f"        {{{n_in}, {n_out}, weights_{k}, biases_{k}, BS_{NAMES[code].upper()}, {_number(slope)}}},\n"

    moments = (net.domain.mean, net.domain.covariance) if net.domain else (None, None)
    domain = dict(zip(("lower", "upper", "mean", "covariance"), (*(net.bounds or (None, None)), *moments), strict=True))
    for name, values in domain.items():
        if values is not None:
            yield from _array(name, values)
    fields = ", ".join("NULL" if values is None else name for name, values in domain.items())
    yield _CREATE.format(prefix=prefix, layers=layers, domain=fields, n_layers=len(net.graph.operations))
    yield _name_function(f"{prefix}_input_name", net.input_names)
    yield _name_function(f"{prefix}_output_name", net.output_names)
    yield _FOOT


def _array(name: str, values: Floats) -> Iterator[str]:
    yield f"\nstatic const double {name}[{' * '.join(map(str, values.shape))}] = {{\n"
    for row in np.atleast_2d(values):
        numbers = [_number(value) for value in row.tolist()]
        for start in range(0, len(numbers), _PER_LINE):
            yield f"    {', '.join(numbers[start : start + _PER_LINE])},\n"
    yield "};\n"


def _number(value: float) -> str:
    if math.isinf(value):
        return "INFINITY" if value > 0 else "-INFINITY"
    return value.hex()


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
