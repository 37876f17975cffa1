"""A quick Gaussian process on a sample of the rows, which shows what needs a logarithm and what cannot be believed."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._arguments.tables import Floats
from ..training.process import Posterior, Process, takes_power
from .scaling import Affine
from .table import Indices, Mask, TrainingTable, blocks

LEAST_ROWS, _MOST_ROWS = 8, 160
_MOST_INPUTS, _MOST_OUTPUTS = 40, 24
_STEPS, _ROUNDS = 36, 3
_SUSPECT, _MOST_SUSPECTS = 6.0, 0.12  # times the median error; and of the sample, in each round
_PLAUSIBLE = 5.0  # standard deviations
_GROSS = 0.5  # of the output's spread; or, where its power is near 0, a factor of e
_FEW_ROWS = 50  # with fewer, it takes more
_DECISIVE = (5.0, 0.03, 0.7)  # the surprise that powers must save: in all, for each row, and that if a column is even
_TELLING = 3.0  # the surprise that one input's logarithm must save
_LEAST_SPAN = 8.0  # greatest over least; over a narrower range a network bends as it needs to
_NEAR_LOG, _NEAR_PLAIN = 0.3, 0.6  # powers


class Pilot:
    """For one output, or for many that are then treated alike."""

    def __init__(self, table: TrainingTable, outputs: slice, sample: Indices, checkpoint: Callable[[], None]) -> None:
        self._x, self._y, self._checkpoint = table.x, table.y[:, outputs], checkpoint
        self._sample = sample = sample[~np.isnan(self._y[sample]).all(axis=1)][:_MOST_ROWS]
        self._weights, y = table.weights / table.weights[sample].mean(), self._y[sample].astype(float)
        y[:] = np.where(np.isnan(y), np.nanmedian(np.where(np.isnan(y).all(axis=0), 0, y), axis=0), y)
        shown = np.unique(np.linspace(0, y.shape[1] - 1, _MOST_OUTPUTS).round().astype(int))
        self._inputs = _likely_inputs(table.x, self._y, shown)
        x = table.x[:, self._inputs] if len(self._inputs) < table.x.shape[1] else table.x
        believed = _lie_near_a_plane(x[sample], y[:, shown])
        if 0 < np.sum(negative := (y <= 0).any(axis=1)) <= 0.03 * len(y):  # which may be all that forbids a power
            believed &= ~negative
        self._fewest = max(LEAST_ROWS, int(0.6 * len(y)))
        believed |= believed.sum() < self._fewest

        self._powered = np.append(takes_power(x) & table.numeric[self._inputs], takes_power(y[believed]).all())
        self._scalings = _moderate(x[sample], self._powered[:-1]), _moderate(y[believed], self._powered[-1])
        self._rows, self._shown = self._scale(x[sample], y), shown
        process = self._process(shown, self._powered)
        for _ in range(_ROUNDS):
            self._believed, self._part = believed, process.take(believed)
            point, self._loss = self._part.search(_STEPS, checkpoint)
            self._posterior = Posterior(self._part, self._part.settings(point))
            if np.array_equal(believed := self._reconsider(process), self._believed):
                break

    def _reconsider(self, process: Process) -> Mask:
        """Which of the sample's rows to believe in the next round."""
        posterior, believed = self._posterior, self._believed.copy()
        seen, unseen = np.flatnonzero(believed), np.flatnonzero(~believed)
        errors, deviations = posterior.errors(process.x[unseen], process.y[unseen])
        possible = (process.y[unseen] > 0).all(axis=1) | ~self._powered[-1]
        believed[unseen] = possible & (abs(errors) < np.maximum(_PLAUSIBLE * deviations, _GROSS / 2)).all(axis=1)
        most = min(int(_MOST_SUSPECTS * len(believed)) + 1, len(seen) - self._fewest)
        suspects = np.array(posterior.suspects(_SUSPECT, most), int)
        believed[seen[suspects]] = abs(posterior.own_errors()[0][suspects]).max(axis=1) < _GROSS / 2
        return believed

    def choose_logarithms(self) -> tuple[Floats, bool]:
        """The surprise that each input's logarithm would save, and whether the outputs want theirs."""
        savings, settings = np.zeros(self._x.shape[1]), self._posterior.settings
        powered = self._inputs[self._powered[:-1]]
        x, y = self._part.x[:, self._powered[:-1]], self._part.y
        wide = self._x[:, powered].max(axis=0) / _LEAST_SPAN > self._x[:, powered].min(axis=0)
        wanted = self._powered[-1] and settings.powers[-1] < _NEAR_LOG and np.median(y.max(0) / y.min(0)) > _LEAST_SPAN
        if not (wanted or (wide & (settings.powers[: len(wide)] < _NEAR_LOG)).any()):
            return savings, False
        plain = self._process(self._shown, np.zeros_like(self._powered)).take(self._believed)
        saved = (plain.search(_STEPS, self._checkpoint)[1] - self._loss - _DECISIVE[0]) / len(y)
        # Powers also help a process round steps and peaks, where a network needs no help. So a column that is spread
        # evenly, and may well reach 0, takes its logarithm only in what looks like a power law.
        power_law = saved > _DECISIVE[2] and settings.powers[-1] < _NEAR_LOG / 2
        wanted = wanted and (power_law or (saved > _DECISIVE[1] and _is_skewed(y).mean() > 0.5))
        wide &= np.where(
            _is_skewed(x), saved > _DECISIVE[1], saved > _DECISIVE[2] and (wanted or settings.sizes[1] < 0.01)
        )
        for k in np.flatnonzero(wide):
            as_log, as_is = (
                Posterior(
                    self._part,
                    settings._replace(powers=np.where(np.arange(len(settings.powers)) == k, power, settings.powers)),
                ).surprise
                for power in (0, 1)
            )
            if settings.powers[k] < _NEAR_LOG or settings.powers[k] > _NEAR_PLAIN:
                savings[powered[k]] = as_is - as_log - _TELLING * (settings.powers[k] < _NEAR_LOG)
        return savings, bool(wanted)

    def judge(self) -> tuple[Any, Mask, Floats]:
        """Each cell's error in standard deviations and whether it is gross; and each output's usual error.

        The sample's rows are left out one at a time, so no error is measured by a model that saw it.
        """
        process = self._process(slice(None), self._powered).take(self._believed)
        posterior = Posterior(process, self._posterior.settings)
        least = np.full(self._y.shape[1], _GROSS * max(_FEW_ROWS / len(self._sample), 1) ** 1.5)
        if self._powered[-1] and abs(posterior.settings.powers[-1]) < _NEAR_LOG:
            least = np.minimum(least, np.maximum(1 / posterior.outputs.std, _GROSS / 4))
        sizes, gross = np.empty(self._y.shape, np.float32), np.empty(self._y.shape, bool)

        def note(rows: Any, errors: Floats, deviations: Floats) -> None:
            sizes[rows], gross[rows] = np.clip(errors / deviations, -1e30, 1e30), abs(errors) > least

        for some in blocks(len(self._x), len(process.x) + self._y.shape[1]):
            self._checkpoint()
            note(some, *posterior.errors(*self._scale(self._x[some][:, self._inputs], self._y[some])))
        seen, (errors, deviations) = self._sample[self._believed], posterior.own_errors()
        note(seen, np.where(np.isnan(self._y[seen]), np.nan, errors), deviations)
        return sizes, gross, np.sqrt(np.mean(errors**2, axis=0))

    def views(self) -> Floats:
        """The inputs that matter most, each scaled by how much it does."""
        posterior = self._posterior
        relevance = np.hypot(posterior.settings.linear, posterior.settings.curved)
        relevance = np.maximum(relevance / relevance.max(), 0.3)
        x = self._scalings[0].scale(self._x[:, self._inputs])
        best = np.argsort(-relevance, kind="stable")[:10]
        return np.asarray(posterior.inputs(x)[:, best] * relevance[best])

    def _scale(self, x: Floats, y: Any) -> tuple[Floats, Floats]:
        with np.errstate(over="ignore"):
            return self._scalings[0].scale(x), np.clip(self._scalings[1].scale(y), -1e100, 1e100)

    def _process(self, outputs: Any, powered: Mask) -> Process:
        return Process(self._rows[0], self._rows[1][:, outputs], self._weights[self._sample], None, powered)


def _lie_near_a_plane(x: Floats, y: Floats) -> Mask:
    """A first guess of the rows to believe, by a model too stiff to bend to an outlier, as a process can."""
    ranks = _ranks(x) if x.shape[1] < len(x) / 3 else np.empty((len(x), 0))
    design, near = np.column_stack([ranks, np.ones(len(x))]), np.ones(len(x), bool)
    for column in y.T:
        verdicts = []
        for values in (column, np.log(column)) if column.min() > 0 else (column,):
            misses = values - np.median(values)
            misses = targets = np.clip(misses / (np.quantile(abs(misses), 0.6) or abs(misses).max() or 1), -1e3, 1e3)
            for _ in range(8):  # least absolute deviations, by reweighting
                roots = (abs(misses) + 0.05) ** -0.5
                misses = targets - design @ np.linalg.lstsq(design * roots[:, None], targets * roots)[0]
            verdicts.append(abs(misses) < max(_SUSPECT * np.median(abs(misses)), 1))
        near &= max(verdicts, key=np.sum)
    return near


def _ranks(values: Floats) -> Floats:
    """Of each column's values among its distinct ones, from -1/2 to 1/2."""
    places = np.column_stack([np.unique(column, return_inverse=True)[1] for column in values.T])
    ranks: Floats = (places - places.mean(axis=0)) / (places.max(axis=0) + 1)
    return ranks


def _is_skewed(values: Floats) -> Mask:
    """Whether positive columns lie more evenly as logarithms."""
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95], axis=0)
    skewed: Mask = middle < (np.sqrt(low * high) + (low + high) / 2) / 2 - (high - low) / np.sqrt(4 * len(values)) / 2
    return skewed


def _moderate(values: Floats, powered: Any) -> Affine:
    """To a moderate size, which for a column that takes a power must keep its 0."""
    centre = np.where(powered, 0, np.median(values, axis=0))
    deviations = abs(values - centre)
    spread = np.quantile(deviations, 0.8, axis=0)
    return Affine(centre, np.where(spread > 0, spread, deviations.max(axis=0)))


def _likely_inputs(x: Floats, y: Any, shown: Indices) -> Indices:
    """Of very many inputs, those whose ranks go most with the outputs'."""
    if x.shape[1] <= _MOST_INPUTS:
        return np.arange(x.shape[1])
    rows = slice(0, None, len(x) // 2000 + 1)
    a, b = _ranks(x[rows]), _ranks(y[rows][:, shown])
    bends = a**2 - np.mean(a**2, axis=0)
    strengths = np.square(a.T @ b).sum(axis=1) + 15 * np.square(bends.T @ b).sum(axis=1)
    return np.sort(np.argsort(-strengths, kind="stable")[: _MOST_INPUTS // 2])
