"""Weight decay from the Bayesian evidence (MacKay, 1992).

With Gaussian noise and a Gaussian prior on the weights, the decay is the noise's variance over the prior's. Both are
re-estimated as training goes, from how well the data determine each weight: gamma = 1 - ridge * diag(inverse(J'J +
ridge)). The prior's variance is sum(weight²) / sum(gamma), and the noise's is SSE / (N - sum(gamma)).

That rule takes the features as given, but a network also chooses them. Left to converge on noisy rows, it explains the
noise, lowers its estimate of the noise, and so explains more. So the noise is inflated by a factor that grows as the
weights use up the data, 1.3 / (1 - sum(gamma) / N)². With very few rows even the linear terms use up most of the data,
and the factor fades.
"""

import numpy as np
from numpy.typing import NDArray

from ..._arguments.tables import Floats
from .model import FEW_OUTPUTS, Model, Rows

_FIRST_DECAY = 0.05  # before there is a fit to estimate anything from
_LEAST_FREEDOM = 0.05  # share of the values that is always left to the noise, even with more weights than rows
_CAUTION, _FEW_VALUES = 1.3, 30
_SHRINKAGE = 2.0  # a group's variance leans towards the pooled one as if it had this many such weights
_PER_UNIT = 0.1  # but fewer where an input has few weights, or it could never stand out
_SAMPLE = 128  # rows on which the outputs' errors are compared
_RELEVANT = 0.7  # an input whose weights have this share of the pooled variance is not decayed harder
_LEAST_NOISE = 3e-3  # of the noisiest output's; ten times that where outputs must share their prior
_DECAY_RANGE = (1e-10, 1e8)


class Evidence:
    """The decay of each group of weights: those of each input, and each layer's other weights and its biases.

    By default the groups share one prior, and only inputs that matter little get a narrower one. With `by_layer`
    each group has its own, which suits some tables better and others worse.
    """

    def __init__(
        self, model: Model, decays: Floats | float | None, by_layer: bool, sparse: bool, most_noise: float
    ) -> None:
        # For pruning, an input that the evidence does not support is decayed without limit.
        self._shrinkage = 1e-3 if sparse else min(_SHRINKAGE, _PER_UNIT * model.sizes[1])
        self._n_inputs = model.sizes[0]
        self._groups = _group_weights(model)
        self._by_layer, self._most_noise = by_layer, most_noise
        self.decays: Floats = np.broadcast_to(_FIRST_DECAY if decays is None else decays, self._groups[-1] + 1)

    @property
    def ridge(self) -> Floats:
        return self.decays[self._groups]

    def update(self, model: Model, rows: Rows, parameters: Floats, gamma: Floats, sse: float) -> None:
        """The prior is on `parameters`: the model's, before any emphasis."""
        n_values, used = _count_freedom(model, rows, gamma)
        freedom = max(n_values - used, _LEAST_FREEDOM * n_values)
        caution = (_CAUTION * (n_values / freedom) ** 2) ** (n_values / (n_values + _FEW_VALUES))
        noise = min(caution * sse / freedom, self._most_noise)
        counts, squares = (np.bincount(self._groups, values).astype(float) for values in (gamma, parameters**2))
        inputs = slice(self._n_inputs)
        pooled = np.full(len(counts), _variance(squares, counts))
        if self._by_layer:
            pooled[inputs] = _variance(squares[inputs], counts[inputs])
        variances = (squares + self._shrinkage * pooled) / (counts + self._shrinkage)
        if not self._by_layer:
            pooled[inputs] = np.minimum(pooled[inputs], variances[inputs] / _RELEVANT)
            variances = pooled
        decays = noise / variances
        # An output's own weights hear its noise once; a hidden weight hears it from each output that repeats it.
        decays[self._groups[-model.layers[-1].size] :] *= n_values / rows.counts.sum()
        self.decays = np.clip(decays, *_DECAY_RANGE)


def emphasis_for(rows: Rows, rmse: Floats) -> Floats:
    """Factors on the outputs' errors that make their noise equal, so that a noisy output does not drown the rest."""
    levels = np.hypot(rows.levels(rmse), _LEAST_NOISE * (1 if len(rmse) <= FEW_OUTPUTS else 10) * rmse.max())
    emphasis: Floats = np.exp(np.log(levels).mean()) / levels
    return emphasis


def _independence(model: Model, rows: Rows) -> float:
    """The share of the outputs that bring their own evidence: 1/2 if each one's errors are another's too.

    One that is fitted exactly brings none. The share is m / trace(C²), where C is the errors' covariance scaled to a
    trace of m; products of different rows estimate that without bias.
    """
    m = model.sizes[-1]
    if m == 1 or rows.n == 1:
        return 1.0
    rows = rows.take(slice(0, None, -(-rows.n // _SAMPLE)))
    errors = rows.misses(model.predict(rows.x))
    errors /= np.sqrt(np.mean(errors**2)) + 1e-100
    products = errors @ errors.T
    np.fill_diagonal(products, 0)
    return m / float(np.clip(np.sum(products**2) / (rows.n * (rows.n - 1)), m, m**2))


def _count_freedom(model: Model, rows: Rows, gamma: Floats) -> tuple[float, float]:
    """The independent values in the rows, and how many of them the weights use up."""
    independent = _independence(model, rows)
    repeated = (1 - independent) * gamma[-model.layers[-1].size :].sum()  # such outputs repeat their weights too
    return independent * rows.counts.sum(), float(gamma.sum() - repeated)


def share_used(model: Model, rows: Rows, gamma: Floats) -> float:
    n_values, used = _count_freedom(model, rows, gamma)
    return used / n_values


def _variance(squares: Floats, counts: Floats) -> float:
    return float((squares.sum() + 1e-12) / (counts.sum() + 1e-9))


def _group_weights(model: Model) -> NDArray[np.intp]:
    n_inputs = model.sizes[0]
    groups = [np.tile(np.arange(n_inputs + 1), model.sizes[1])]
    for k, layer in enumerate(model.layers[1:]):
        group = np.full(layer.shape, n_inputs + 1 + 2 * k)
        group[:, -1] += 1
        groups.append(group.ravel())
    return np.concatenate(groups)
