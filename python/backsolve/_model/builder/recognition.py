"""Recognising an activation that is spelled out in arithmetic, by its values and not by its spelling.

Take an expression f whose every element depends on one earlier value alone. Each affine form of that value within f,
times a few usual factors, is a candidate for z. If f = gain * g(z) at all the probes for an activation g, then g takes
the place of f.

"Equal" means within f's own rounding, which is measured by disturbing each intermediate result. So 1 + erf(z) may be 0
where a GELU is merely tiny, but an epsilon that was added on purpose is noticed. Nothing can hide between the probes,
because f may switch branches only at z = 0, abruptly or smoothly, and each of its steps must vary visibly.
"""

from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from ..graph import Kind
from .formulas import BINARY, evaluate_activation
from .tape import Step, Tape
from .terms import Terms, distinct, is_constant, make_terms, scaled

_KNOWN = ("tanh", "logistic", "relu", "abs", "leaky_relu", "elu", "softplus", "silu", "gelu", "gelu_tanh", "mish")
_FACTORS = np.outer([1, 0.5, 2, np.sqrt(2)], [1, -1]).ravel()
_SIZES = (1, 1e-9, 0.03, 0.2, 0.55, 1.6, 2.3, 3.4, 5, 8, 14, 25, 45, 200, 1e4, 1e30)
_PROBES = np.outer(_SIZES, [1, -1]).reshape(-1, 1)  # the first two are 1 and -1
_MAY_OVERFLOW = abs(_PROBES) > 100  # as exp(z) / (1 + exp(z)) does
_MOST_STEPS = 16  # in one spelling
_MOST_POWER = 4  # a higher one is a switch at 1, as in Hill's function
_LEAST_NOISE = 2e-12  # constants such as √(2/π) are often written to ten digits
_NOISE = np.sin(np.arange(4.0 * _MOST_STEPS * 5 * len(_PROBES)) ** 2).reshape(-1, 5, len(_PROBES), 1)  # as if random
_NOISE[:, 0] = 0  # the first of the five evaluations is undisturbed
_BLOCK = 1024  # elements at a time


class _NoMatchError(Exception):
    pass


def recognise(tape: Tape, terms: Terms, depth: int = 2) -> Terms | None:
    """The same terms as one activation, if they are one. `depth` is how many earlier values may be tried as z."""
    noise = max(float(np.finfo(tape.precision).eps), _LEAST_NOISE)
    for forms, steps in islice(_bottlenecks(tape, terms), depth):
        candidates = [(form, factor) for form in forms for factor in _FACTORS]
        firsts = _argument(np.repeat([form[0] for form in forms], len(_FACTORS)), np.tile(_FACTORS, len(forms)))
        order = np.argsort(abs(firsts["scale"] - 1), kind="stable")
        if len(steps) == 1 and steps[0].kind == Kind.SCALE:  # one activation replaces another only if z gets simpler
            order = order[(firsts["scale"][order] == 1) & terms["shift"].all()]
        if not len(order):
            continue
        try:
            screen = _Probing(tape, np.repeat(terms[:1], len(order)), firsts[order], noise)
            for activation, position in screen.matches():
                z = _argument(*candidates[order[position]])
                pairs, positions = distinct(np.stack([terms, z], axis=1))
                blocks = np.split(pairs.T, range(_BLOCK, len(pairs), _BLOCK), axis=1)
                gains = np.concatenate([_Probing(tape, f, z, noise).gains(activation) for f, z in blocks])[positions]
                if gains.all():
                    return scaled(tape.record(Kind.SCALE, z, activation=activation), gains)
        except _NoMatchError:
            continue
    return None


def _bottlenecks(tape: Tape, terms: Terms) -> Iterator[tuple[list[Terms], list[Step]]]:
    """Walking back, each value on which all else depends: the forms in which it is read, and the steps since."""
    frontier = {int(terms["value"][0]): [terms]}
    steps: list[Step] = []
    while frontier and len(steps) < _MOST_STEPS:
        latest = frontier.pop(max(frontier))[0]
        step = tape.sole_source(latest)
        if step is None or not _may_be_part(step):
            return
        steps.append(step)
        for operand in _operands(step, latest):
            if value := int(operand["value"][0]):
                frontier.setdefault(value, []).append(operand)
        if len(frontier) == 1:
            yield next(iter(frontier.values())), steps


def _may_be_part(step: Step) -> bool:
    """Of an activation. Those that repeat or jump could hide something between the probes."""
    name, _, exponent = step.activation.partition(":")
    is_steep = name == "power" and abs(float(exponent)) > _MOST_POWER
    return step.is_elementwise and step.kind != Kind.ARCTAN2 and name not in ("sin", "cos", "floor") and not is_steep


def _operands(step: Step, terms: Terms) -> list[Terms]:
    return [operand[terms["value"] - step.values[0]] for operand in step.operands]


def _argument(form: Terms, factor: Any) -> Terms:
    return make_terms(form["value"], _tidy(form["scale"] * factor, 1e-15), form["offset"], form["shift"] * factor)


def _tidy(numbers: Any, tolerance: float) -> Any:
    """Short decimals, for numbers that differ from them only by rounding."""
    short = np.round(numbers, 6 if tolerance < 1e-9 else 2)  # in float32, any number is that near to six decimals
    return np.where(abs(short - numbers) <= tolerance * abs(numbers), short, numbers)


@cache
def _at_probes(activation: str) -> Any:
    return evaluate_activation(activation, _PROBES)


class _Probing:
    """The values of some terms, (probes, terms), when the terms `z` take the values of the probes."""

    def __init__(self, tape: Tape, terms: Terms, z: Terms, noise: float) -> None:
        self.tape, self.z, self.noise = tape, z, noise
        self.disturbances = iter(_NOISE)
        self.is_sound = np.ones(len(z), bool)
        evaluations = self._evaluate(terms)
        self.values = evaluations[0]
        rounding = abs(evaluations - self.values).max(axis=0) + noise * abs(self.values)
        size = abs(self.values[:2]).max(axis=0) * np.maximum(abs(_PROBES), 1)
        self.tolerance = 4 * np.minimum(rounding, 16 * noise * size) + 1e-300

    def matches(self) -> Iterator[tuple[str, int]]:
        """Activations, each with the position of the first term that equals it."""
        if not self.is_sound.any():
            return
        slopes = _tidy(self.values[1] / -self.values[0], 4 * self.noise)
        for name in _KNOWN:
            spellings = [name]
            if name == "leaky_relu":
                straight = np.isclose(self.values[-1], self.values[1] * _SIZES[-1], atol=0) & (abs(slopes) < 1)
                spellings = [name if s == 0.01 else f"{name}:{s}" for s in slopes[straight][:1].tolist()]
            for activation in spellings:
                yield from ((activation, int(position)) for position in np.flatnonzero(self.gains(activation))[:1])

    def gains(self, activation: str) -> Any:
        """By how much each term is a multiple of the activation, or 0 if it is none."""
        expected = _at_probes(activation) if activation in _KNOWN else evaluate_activation(activation, _PROBES)
        gains = _tidy(self.values[0] / expected[0], 4 * self.noise)
        close = np.where(np.isfinite(self.values), abs(self.values - gains * expected) <= self.tolerance, _MAY_OVERFLOW)
        return np.where(self.is_sound & close.all(axis=0), gains, 0)

    def _evaluate(self, terms: Terms) -> Any:
        if is_constant(terms).all():
            return terms["shift"][None, None]
        if (disturbance := next(self.disturbances, None)) is None:
            raise _NoMatchError
        disturbed = 1 + self.noise * disturbance
        if np.array_equal(terms["value"], self.z["value"]):
            slope = terms["scale"] / self.z["scale"]
            shift = terms["shift"] - slope * self.z["shift"]
            shift[abs(shift) <= 1e-15 * abs(terms["shift"])] = 0
            return slope * _PROBES * disturbed + (terms["scale"] * (terms["offset"] - self.z["offset"]) + shift)
        step = self.tape.sole_source(terms)
        if step is None or not _may_be_part(step):
            raise _NoMatchError
        first, *others = map(self._evaluate, _operands(step, terms))
        if step.kind == Kind.GATE or step.activation == "step":
            first = first[:1]  # a disturbance must not throw a switch
        values = BINARY[step.kind](first, *others) if others else evaluate_activation(step.activation, first)
        self.is_sound &= np.fmax.reduce(values[0]) - np.fmin.reduce(values[0]) > 1e-6
        if step.kind in (Kind.MAXIMUM, Kind.MINIMUM):
            self._require_switch_at_zero(first[0] - others[0][0])
        elif step.kind == Kind.GATE or step.activation.startswith(("relu", "leaky_relu", "elu", "abs", "step")):
            self._require_switch_at_zero(first[0])
        elif step.kind == Kind.SCALE:  # a smooth step turns where its argument changes sign
            for side in (first[0][::2], first[0][1::2]):
                self.is_sound &= ~((side > 0).any(axis=0) & (side < 0).any(axis=0))
        return (terms["scale"] * (values * disturbed + terms["offset"]) + terms["shift"]) * disturbed[:, ::-1]

    def _require_switch_at_zero(self, switch: Any) -> None:
        agrees = (switch > 0) == (_PROBES > 0)
        self.is_sound &= agrees.all(axis=0) | ~agrees.any(axis=0)
