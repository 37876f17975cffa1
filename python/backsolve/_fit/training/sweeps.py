"""Passes over the rows, and what they cost."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ... import _train
from ..._arguments.tables import Floats
from ..._model.activations import parse_activation
from ..._runtime.limits import check_memory
from .model import FEW_OUTPUTS, Model, Rows
from .team import Team

ERRORS, GRADIENT, CURVATURE = range(3)  # how much a sweep computes; each includes those before

_SEGMENT_WORK = 6e7  # what a thread is handed at a time, to make the handing over negligible
_SEGMENT_ROWS = 512  # at least, to make adding up the segments negligible
_LEAST_ROUGH_ROWS = 512  # with fewer, the sums are a small part of an epoch
_MEMORY_FOR_THREADS = 1 << 29


class Costs(NamedTuple):
    """Estimates, in the multiply-adds that a core could do in the same time.

    Budgets are counted in these and not in seconds, so that a fit is repeatable.
    """

    curvature: float
    factorisation: float
    gradient: float  # with the solve that goes with it

    @classmethod
    def of(cls, layout: _train.Layout, n_rows: int) -> "Costs":
        hidden, fan = layout.n_hidden_parameters, layout.sizes[-2] + 1
        eliminated = layout.channels * fan if hidden else 0
        factors = 1 if layout.shared else layout.n_outputs
        outputs = fan**2 * (factors * (fan / 4 + 70) + 10 * layout.n_outputs) + 3000 * layout.n_outputs
        return cls(
            curvature=n_rows * _work_per_row(layout, CURVATURE) + 1e6,
            factorisation=hidden**2 * (hidden / 4 + 70 + eliminated) + hidden * eliminated * 2 * fan + outputs,
            gradient=n_rows * _work_per_row(layout, GRADIENT)
            + 5 * hidden * (hidden + 2 * eliminated)
            + layout.n_outputs * (3000 + 30 * eliminated + 5 * fan**2)
            + 60 * layout.n_parameters
            + 1.5e5,
        )


def _work_per_row(layout: _train.Layout, order: int) -> float:
    backpropagation = 3.5 * layout.n_parameters + 40 * sum(layout.sizes)
    return backpropagation + (layout.work_per_row if order == CURVATURE else 0)


def layout_of(
    sizes: Sequence[int],
    output_activation: str,
    n_rows: int,
    shared_ridge: bool = True,
    complete: bool = True,
    most: int = CURVATURE,
) -> _train.Layout:
    linear = output_activation == "identity" and (complete or sizes[-1] > FEW_OUTPUTS)
    return _train.Layout(tuple(sizes), n_rows, linear, linear and shared_ridge, curved=most == CURVATURE)


def _lengths(layout: _train.Layout) -> tuple[int, ...]:
    """Of the totals, by order."""
    return layout.n_outputs, layout.n_outputs + layout.n_parameters, layout.n_totals


def check_workspace(layout: _train.Layout, most: int) -> int:
    """Refuse what would not fit in memory, and return the bytes that one more thread takes."""
    each = layout.sweeper_bytes(most) + 8 * _lengths(layout)[most]
    needed = 2 * each + (layout.equations_bytes() if most == CURVATURE else 0)
    check_memory(f"fitting the {layout.n_parameters:,} weights of this network", needed)
    return each


class Sweeps:
    """Call it to get the errors by output, then the gradient, then the sums for J'J, as far as `order` asks.

    The result is overwritten by the next call. While `roughly` is set, a long table's J'J is summed in float32.
    """

    def __init__(self, model: Model, rows: Rows, team: Team, most: int, shared_ridge: bool = True) -> None:
        layout = layout_of(model.sizes, model.activations[-1], rows.n, shared_ridge, rows.complete, most)
        self.layout = layout
        self._rows, self._team = rows, team
        activations = [parse_activation(name) for name in model.activations]
        lengths = _lengths(layout)[: most + 1]
        self._segments = [
            _SEGMENT_ROWS * int(1 + _SEGMENT_WORK / _SEGMENT_ROWS / _work_per_row(layout, order))
            for order in range(most + 1)
        ]
        each = check_workspace(layout, most)
        n_segments = -(-rows.n // self._segments[most])
        threads = max(min(team.idle_workers, n_segments, _MEMORY_FOR_THREADS // each), 1)
        table = (layout, activations, rows.x, rows.y, rows.root_weights, most, team.checkpoint)
        self._sweepers = cache(lambda single: [_train.Sweeper(*table, single) for _ in range(threads)])
        self._partials = np.empty((threads, lengths[most] if n_segments > 1 else 0))
        self._totals = [np.empty(length) for length in lengths]
        self.roughly = False
        self.forget()

    def forget(self) -> None:
        """The targets have changed."""
        self._gradient_at = np.empty(0)

    def __call__(self, parameters: Floats, readout: Floats | None, order: int) -> Floats:
        single = order == CURVATURE and self.roughly and self._rows.n >= _LEAST_ROUGH_ROWS
        totals = self._sum(parameters, readout, order, self._sweepers(single))
        if order == GRADIENT and self.roughly:
            self._gradient_at = parameters.copy()
        elif order == GRADIENT:
            self.forget()
        if single:  # the errors and the gradient must be exact; as a rule the last step has left them here
            known = np.array_equal(parameters, self._gradient_at)
            exact = self._totals[GRADIENT] if known else self(parameters, None, GRADIENT)
            totals[: len(exact)] = exact
        return totals

    def _sum(self, parameters: Floats, readout: Floats | None, order: int, sweepers: list[_train.Sweeper]) -> Floats:
        totals, n_rows, segment = self._totals[order], self._rows.n, self._segments[order]
        if n_rows <= segment:
            sweepers[0].total(parameters, readout, order, 0, n_rows, totals)
            return totals

        def sweep(task: tuple[int, int]) -> Floats:
            thread, start = task
            out = self._partials[thread, : len(totals)] if start else totals
            sweepers[thread].total(parameters, readout, order, start, min(start + segment, n_rows), out)
            return out

        starts, threads = range(0, n_rows, segment), len(sweepers)
        for first in range(0, len(starts), threads):
            for partial in self._team.map(sweep, list(enumerate(starts[first : first + threads]))):
                if partial is not totals:
                    totals += partial
        return totals


def measure(model: Model, rows: Rows, team: Team) -> Floats:
    """Each output's weighted sum of squared errors."""
    return Sweeps(model, rows, team, ERRORS)(model.parameters(), None, ERRORS)
