"""Elementwise arithmetic on flat arrays of terms. Only what terms cannot express is recorded."""

from collections.abc import Callable

import numpy as np

from ..graph import Kind
from .formulas import BINARY, evaluate_activation
from .recognition import recognise
from .tape import Tape
from .terms import Mask, Terms, constants, is_constant, is_power_of_two, make_terms, scaled

_Case = tuple[Mask, Callable[[Terms, Terms], Terms]]


def activate(tape: Tape, activation: str, z: Terms) -> Terms:
    """Each source gets a step of its own, into which the activation can later be fused."""
    result = np.empty_like(z)
    for source, at in tape.by_source(z):
        if source.kind == Kind.CONSTANT:
            result[at] = constants(evaluate_activation(activation, z["shift"][at]))
        else:
            terms = tape.record(Kind.SCALE, z[at], activation=activation)
            result[at] = _recognised(tape, terms) if activation in ("reciprocal", "log", "log1p") else terms
    return result


def combine(tape: Tape, kind: Kind, a: Terms, b: Terms) -> Terms:
    """Each element takes the first case that applies to it."""
    if kind in (Kind.ADD, Kind.MULTIPLY, Kind.MAXIMUM, Kind.MINIMUM):  # a constant goes second
        a, b = np.where(is_constant(a), b, a), np.where(is_constant(a), a, b)
    result = np.empty_like(a)
    remaining = np.ones(len(a), bool)
    cases: list[_Case] = [
        (is_constant(a) & is_constant(b), lambda a, b: constants(BINARY[kind](a["shift"], b["shift"]))),
        *_shortcuts(tape, kind, a, b),
        (remaining, lambda a, b: _recognised(tape, tape.record(kind, a, b))),
    ]
    for applies, rule in cases:
        if (at := applies & remaining).any():
            result[at] = rule(a[at], b[at])
            remaining &= ~at
    return result


def _shortcuts(tape: Tape, kind: Kind, a: Terms, b: Terms) -> list[_Case]:
    known = is_constant(b)
    alike = (a["value"] == b["value"]) & (a["offset"] == b["offset"])
    match kind:
        case Kind.ADD:
            return [
                (known & np.isinf(b["shift"]), lambda _, b: b),  # as in a comparison with an open limit
                (known, lambda a, b: _shifted(tape, a, b)),
                (alike, _merged),
            ]
        case Kind.MULTIPLY:
            same = alike & (a["scale"] == b["scale"]) & (a["shift"] == b["shift"])
            return [(known, lambda a, b: scaled(a, b["shift"])), (same, lambda a, _: activate(tape, "square", a))]
        case Kind.DIVIDE:
            return [
                (known, lambda a, b: scaled(a, divisor=b["shift"])),
                (~known, lambda a, b: _quotient(tape, a, b)),
            ]
        case Kind.MAXIMUM | Kind.MINIMUM:
            sign = 1 if kind == Kind.MAXIMUM else -1
            return [
                (known & (b["shift"] == -sign * np.inf), lambda a, _: a),
                (known & (b["shift"] == 0), lambda a, _: scaled(activate(tape, "relu", scaled(a, sign)), sign)),
            ]
        case Kind.GATE:
            return [
                (is_constant(a) & (a["shift"] > 0), lambda _, b: b),
                (is_constant(a) | (known & (b["shift"] == 0)), lambda a, _: np.zeros_like(a)),
            ]
    return []


def _shifted(tape: Tape, terms: Terms, constant: Terms) -> Terms:
    added = constant["shift"]
    first = (terms["offset"] == 0) & (terms["shift"] == 0) & is_power_of_two(terms["scale"]) & tape.keeps_digits(terms)
    offset = np.where(first, added / terms["scale"], terms["offset"])
    result = make_terms(terms["value"], terms["scale"], offset, np.where(first, 0, terms["shift"] + added))
    source = tape.sole_source(result)
    if source and added.all() and (len(source.operands) == 2 or source.activation in ("logistic", "tanh")):
        return _recognised(tape, result, depth=1)  # as in 2 * logistic(2 * z) - 1
    return result


def _merged(a: Terms, b: Terms) -> Terms:
    return make_terms(a["value"], a["scale"] + b["scale"], a["offset"], a["shift"] + b["shift"])


def _quotient(tape: Tape, a: Terms, b: Terms) -> Terms:
    """Dividing by 1 + exp(z) is multiplying by a logistic, which cannot overflow."""
    source = tape.sole_source(b)
    if source and source.activation == "exp" and b["shift"].all():
        inverse = recognise(tape, tape.record(Kind.SCALE, b, activation="reciprocal"))
        if inverse is not None:
            return combine(tape, Kind.MULTIPLY, a, inverse)
    return _recognised(tape, tape.record(Kind.DIVIDE, a, b))


def _recognised(tape: Tape, terms: Terms, depth: int = 2) -> Terms:
    activation = recognise(tape, terms, depth)
    return terms if activation is None else activation
