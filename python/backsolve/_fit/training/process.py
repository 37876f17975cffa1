"""A Gaussian process: the best model of a few rows, and one whose errors on left-out rows have a closed form.

Each column of positive numbers is first raised to a power (Box and Cox, 1964), where 0 stands for the logarithm, and
every column is standardised. With u = a ∘ z and v = b ∘ z for a row's inputs z, the covariance of two rows is

    1 + u·u' + quadratic (v·v')² + smooth exp(-sharpness |v - v'|² / 2) + batch [same group] + noise / weight [same row]

The powers, the relevances a and b and the five sizes are the "settings". They get their most probable values, under a
normal prior (Rasmussen and Williams, "Gaussian Processes for Machine Learning", chapter 5). Outputs share them.
"""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve
from scipy.linalg.lapack import dpotrf, dpotri, dpotrs, dtrtri
from scipy.optimize import minimize

from ..._arguments.tables import Floats

_LEAST_RATIO = 1.2  # of a column's greatest value to its least; over a narrower range all powers look alike
_ROWS_FOR_ROUGH = 6  # for each input; with fewer, a rough function cannot be told from a spike at each row
_JITTER = 1e-9
_MOST_EXPONENT = 150.0  # so that fourth powers are finite
_BLOCK_VALUES = 1 << 18

# The prior, as means and standard deviations. Sizes and relevances are logarithms. A table's powers tend to be alike,
# as in a power law, and so do an input's two relevances.
_SIZES = {"quadratic": (-2, 1.5), "smooth": (-2, 1.5), "sharpness": (-1, 1), "batch": (-4, 3), "noise": (-7, 4)}
_POWER, _ALL_POWERS, _INPUT_POWER, _OUTPUT_POWER = 0.5, 0.6, 0.4, 0.2
_ALL_RELEVANCES, _INPUT_RELEVANCE, _OWN_RELEVANCE = 0.5, 1.2, 0.5


class Settings(NamedTuple):
    linear: Floats  # the relevances a
    curved: Floats  # and b
    powers: Floats  # of the inputs that take one, and then of the outputs if they do
    sizes: Floats  # as in _SIZES


def takes_power(values: NDArray[np.floating]) -> NDArray[np.bool_]:
    least, most = np.fmin.reduce(values), np.fmax.reduce(values)
    taking: NDArray[np.bool_] = (least > 0) & (most / _LEAST_RATIO > least) & (most * 1e-100 < least)
    return taking


class _Warp:
    """Takes columns to their powers, and standardises them as it would the rows that it was made from."""

    def __init__(self, values: Floats, powered: NDArray[np.bool_], powers: Floats) -> None:
        self._powered, self._powers = powered, np.where(abs(powers) < 1e-5, 1e-5, powers)
        logs = np.log(values[:, powered])
        self._centre, self._logs = logs.sum(axis=0) / len(logs), logs
        raised = self._raise(values, logs)
        self._mean = raised.sum(axis=0) / len(raised)
        raised -= self._mean
        self.std = np.sqrt(np.square(raised).sum(axis=0) / len(raised)) + 1e-12
        self.values = raised / self.std

    def __call__(self, values: Floats, reach: float = 1.0) -> Floats:
        """A value more than e^reach times below the least is taken as that."""
        least = np.exp(self._logs.min(axis=0) - reach)
        logs = np.log(np.maximum(values[:, self._powered], least))
        warped: Floats = (self._raise(values, logs) - self._mean) / self.std
        return warped

    def undo(self, warped: Floats) -> Floats:
        """Powers reach only so far, so those columns stay within their range of logarithms, doubled."""
        values: Floats = warped * self.std + self._mean
        if self._powered.any():
            logs, powers = self._logs - self._centre, self._powers
            margin = np.ptp(logs, axis=0) / 2
            low, high = (
                np.exp(np.clip(powers * end, -_MOST_EXPONENT, _MOST_EXPONENT))
                for end in (logs.min(axis=0) - margin, logs.max(axis=0) + margin)
            )
            inside = np.clip(1 + powers * values[:, self._powered], np.minimum(low, high), np.maximum(low, high))
            values[:, self._powered] = np.exp(np.log(inside) / powers + self._centre)
        return values

    def slopes(self) -> tuple[Floats, Floats]:
        """The derivatives by the powers: of the powered columns' values, and of the logarithms of their `std`."""
        logs, powers, values = self._logs - self._centre, self._powers, self.values[:, self._powered]
        growth = np.expm1(np.minimum(powers * logs, _MOST_EXPONENT))
        slopes = (logs * (growth + 1) - growth / powers) / (powers * self.std[self._powered])
        of_std = (slopes * values).sum(axis=0) / len(logs)
        return slopes - slopes.sum(axis=0) / len(logs) - values * of_std, of_std

    def _raise(self, values: Floats, logs: Floats) -> Floats:
        raised = values.copy()
        raised[:, self._powered] = (
            np.expm1(np.minimum(self._powers * (logs - self._centre), _MOST_EXPONENT)) / self._powers
        )
        return raised


class Process:
    """Some rows, and the search for their settings. Columns that take no power should be of moderate size.

    The search moves a "point", whose prior is a unit normal.
    """

    def __init__(
        self, x: Floats, y: Floats, weights: Floats, groups: NDArray[np.intp] | None, powered: NDArray[np.bool_]
    ) -> None:
        """`powered` marks the inputs that take a power, and last of all whether the outputs do."""
        self.x, self.y, self.weights, self.groups = x, y, weights, groups
        self.powered_inputs, self.powered_outputs = powered[:-1], np.repeat(powered[-1], y.shape[1])
        p, k = x.shape[1], int(powered.sum())
        self._powers = slice(2 * p, 2 * p + k)
        means, deviations = np.array(list(_SIZES.values())).T
        self._mean = np.concatenate([np.full(2 * p, -0.3 - np.log(p) / 2), np.full(k, _POWER), means])
        own_powers = np.append(np.full(p, _INPUT_POWER), _OUTPUT_POWER)[powered]
        covariance = np.diag(np.concatenate([np.full(2 * p, _OWN_RELEVANCE), own_powers, deviations]) ** 2)
        covariance[: 2 * p, : 2 * p] += _ALL_RELEVANCES**2 + _INPUT_RELEVANCE**2 * np.tile(np.eye(p), (2, 2))
        covariance[self._powers, self._powers] += _ALL_POWERS**2
        self._root = np.linalg.cholesky(covariance)

    def take(self, which: Any) -> "Process":
        part = copy.copy(self)
        part.x, part.y, part.weights = self.x[which], self.y[which], self.weights[which]
        part.groups = None if self.groups is None else self.groups[which]
        return part

    def settings(self, point: Floats) -> Settings:
        values, p = np.clip(self._mean + self._root @ point, -25, 6), self.x.shape[1]
        powers = np.clip(values[self._powers], -3, 3)
        return Settings(np.exp(values[:p]), np.exp(values[p : 2 * p]), powers, np.exp(values[-len(_SIZES) :]))

    def search(self, steps: int, checkpoint: Callable[[], None], start: Floats | None = None) -> tuple[Floats, float]:
        """The best point found, and its loss. Without a start, a few kinds of function are each tried briefly."""
        if start is None:
            starts = [self._start(1, rough=False)]
            starts += [self._start(1, rough=True)] if len(self.x) > _ROWS_FOR_ROUGH * self.x.shape[1] else []
            starts += [self._start(0, rough=False)] if self._powers.start < self._powers.stop else []
            start = min((self.search(steps // 3, checkpoint, one) for one in starts), key=lambda found: found[1])[0]

        def loss(point: Floats) -> tuple[float, Floats]:
            checkpoint()
            return self.loss(point)

        options: Any = {"maxfun": steps, "maxiter": steps, "ftol": 1e-5, "maxcor": 20}
        found = minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
        return found.x, float(found.fun)

    def loss(self, point: Floats) -> tuple[float, Floats]:
        """Minus the logarithm of the point's probability given the rows, and its gradient."""
        posterior = Posterior(self, self.settings(point))
        return posterior.surprise + float(point @ point) / 2, self._root.T @ posterior.gradient() + point

    def _start(self, power: float, rough: bool) -> Floats:
        values = self._mean.copy()
        values[self._powers], values[-1] = power, -5
        if rough:
            values[-4:-2] = 0, 1 + 4 / self.x.shape[1]
        return np.linalg.solve(self._root, values - self._mean)


class Posterior:
    """A process with given settings, which has seen its rows."""

    def __init__(self, process: Process, settings: Settings) -> None:
        self._process, self.settings = process, settings
        k = int(process.powered_inputs.sum())
        self.inputs = _Warp(process.x, process.powered_inputs, settings.powers[:k])
        self.outputs = _Warp(process.y, process.powered_outputs, settings.powers[k:].repeat(process.y.shape[1]))
        self._u, self._v = self.inputs.values * settings.linear, self.inputs.values * settings.curved
        self._squares = np.square(self._v).sum(axis=1)
        covariance, self._products, self._distances, self._smooth = self._covariance(self.inputs.values)
        *_, batch, noise = settings.sizes
        self._same = np.zeros((), bool) if process.groups is None else process.groups == process.groups[:, None]
        covariance += batch * self._same
        diagonal, jitter, failed = covariance.diagonal() + noise / process.weights, _JITTER, 1
        while failed and jitter < 1e30:
            np.fill_diagonal(covariance, diagonal + jitter)
            (self._factor, failed), jitter = dpotrf(covariance.T, lower=1), 100 * jitter
        self._coefficients: Floats = dpotrs(self._factor, self.outputs.values, lower=1)[0]

    @property
    def surprise(self) -> float:
        """Minus the log likelihood of an average output, up to a constant that does not depend on its power."""
        n, m = self._coefficients.shape
        misfit = np.vdot(self.outputs.values, self._coefficients) / 2 + n * np.log(self.outputs.std).sum()
        units = n * np.log(self._process.y[:, self._process.powered_outputs]).mean(axis=0).sum()
        return float((misfit + units) / m + np.log(self._factor.diagonal()).sum())

    def gradient(self) -> Floats:
        """Of the surprise, by the powers and by the logarithms of the other settings."""
        process, settings, u, v = self._process, self.settings, self._u, self._v
        (quadratic, _, sharpness, batch, noise), (n, m) = settings.sizes, self._coefficients.shape
        twice = self._inverse - self._coefficients @ self._coefficients.T / m  # the derivative by the covariance
        of_smooth, of_products = twice * self._smooth, quadratic * twice * self._products
        by_u = twice @ u
        by_v = 2 * of_products @ v + sharpness * (of_smooth @ v - of_smooth.sum(axis=1)[:, None] * v)
        by_inputs = (by_u * settings.linear + by_v * settings.curved)[:, process.powered_inputs]
        powers = [(by_inputs * self.inputs.slopes()[0]).sum(axis=0)]
        if process.powered_outputs[0]:
            slopes, of_std = self.outputs.slopes()
            powers.append([np.vdot(self._coefficients, slopes) / m + n * of_std.mean()])
        sizes = [
            np.vdot(of_products, self._products),
            of_smooth.sum(),
            -sharpness * np.vdot(of_smooth, self._distances),
            0 if process.groups is None else batch * np.sum(twice, where=self._same),
            noise * np.sum(twice.diagonal() / process.weights),
        ]
        return np.concatenate([(by_u * u).sum(axis=0), (by_v * v).sum(axis=0), *powers, np.divide(sizes, 2)])

    def predict(self, x: Floats) -> Floats:
        blocks = np.array_split(self.inputs(x), 1 + len(x) * len(self._u) // _BLOCK_VALUES)
        return self.outputs.undo(np.concatenate([self._covariance(z)[0] @ self._coefficients for z in blocks]))

    def predict_left_out(self, which: NDArray[np.intp]) -> Floats:
        """What the other rows say of these."""
        errors = solve(self._inverse[np.ix_(which, which)], self._coefficients[which], assume_a="sym")
        return self.outputs.undo(self.outputs.values[which] - errors)

    def own_errors(self) -> tuple[Floats, Floats]:
        """Each row's errors when it alone is left out, and their standard deviation; both in warped units."""
        precision = self._inverse.diagonal()[:, None]
        return self._coefficients / precision, precision**-0.5

    def errors(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """The same for other rows."""
        z, (quadratic, smooth, _, _, noise) = self.inputs(x), self.settings.sizes
        covariance = self._covariance(z)[0]
        linear, curved = (np.square(z * relevance).sum(axis=1) for relevance in self.settings[:2])
        explained = np.square(covariance @ self._whitening.T).sum(axis=1)
        variance = np.maximum(1 + linear + quadratic * curved**2 + smooth - explained, 0) + noise + _JITTER
        return self.outputs(y, reach=10) - covariance @ self._coefficients, np.sqrt(variance)[:, None]

    def suspects(self, threshold: float, most: int) -> list[int]:
        """Rows that the others contradict by `threshold` times the median. The worst is left out before the next."""
        inverse, coefficients, found = self._inverse.copy(), self._coefficients.copy(), list[int]()
        while len(found) < most:
            sizes = abs(coefficients) / np.sqrt(np.maximum(inverse.diagonal(), 1e-30))[:, None]
            sizes[found] = 0
            sizes = (sizes / (np.median(np.delete(sizes, found, axis=0), axis=0) + 1e-30)).max(axis=1)
            if sizes[worst := int(sizes.argmax())] < threshold:
                break
            found.append(worst)
            shares = inverse[:, worst, None] / inverse[worst, worst]
            inverse, coefficients = inverse - shares * inverse[worst], coefficients - shares * coefficients[worst]
        return found

    @cached_property
    def _inverse(self) -> Floats:
        lower = dpotri(self._factor, lower=1)[0]
        inverse: Floats = lower + lower.T
        np.fill_diagonal(inverse, lower.diagonal())
        return inverse

    @cached_property
    def _whitening(self) -> Floats:
        return np.asarray(dtrtri(self._factor, lower=1)[0])

    def _covariance(self, z: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """With the process's rows; and its parts v·v', |v - v'|² / 2 and the smooth term."""
        (quadratic, smooth, sharpness, *_), v = self.settings.sizes, z * self.settings.curved
        products = v @ self._v.T
        distances = np.square(v).sum(axis=1)[:, None] / 2 + self._squares / 2 - products
        term = smooth * np.exp(-sharpness * np.clip(distances, 0, 60 / sharpness))
        return (z * self.settings.linear) @ self._u.T + quadratic * products**2 + term + 1, products, distances, term


def evaluation_work(n_rows: int, n_inputs: int) -> float:
    """Of one loss with its gradient."""
    return 8e6 + n_rows**2 * (500 + 8 * n_inputs + 1.5 * n_rows)
