"""backsolve as a scikit-learn estimator."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np

from . import fit
from ._arguments.tables import Floats, is_frame, is_series, read_table
from ._runtime.optional import require

_base = require("sklearn.base", "sklearn")
_validation = require("sklearn.utils.validation", "sklearn")


class Regressor(_base.MultiOutputMixin, _base.RegressorMixin, _base.BaseEstimator):  # type: ignore[name-defined, misc]
    """A dense network fitted by `backsolve.fit`, whose options it takes as parameters.

    It has no ``sample_weight``, by which scikit-learn means repeated rows; `backsolve.fit` weights errors instead.

    Args:
        random_state: The seed, a ``RandomState``, or None for a different fit each time.
        n_jobs: Threads, as elsewhere in scikit-learn: None is one, and -1 is one a core.

    Attributes:
        network_: The fitted `Network`, ready for `backsolve.invert`.
    """

    def __init__(
        self,
        hidden: Literal["auto"] | int | Sequence[int] = "auto",
        *,
        activation: str | Sequence[str] = "tanh",
        output_activation: str = "identity",
        regularization: Literal["auto"] | float = "auto",
        sparsity: float = 0.0,
        goal: float | None = None,
        growth: Literal["guided", "redraw"] = "guided",
        max_width: int | None = None,
        method: Literal["lm", "gradient"] = "lm",
        step: float | None = None,
        max_epochs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.hidden = hidden
        self.activation = activation
        self.output_activation = output_activation
        self.regularization = regularization
        self.sparsity = sparsity
        self.goal = goal
        self.growth = growth
        self.max_width = max_width
        self.method = method
        self.step = step
        self.max_epochs = max_epochs
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to inputs ``(n, p)`` and outputs ``(n,)`` or ``(n, m)``."""
        rows, targets = _validation.validate_data(self, X, y, multi_output=True, y_numeric=True)
        options = self.get_params()
        seed, n_jobs = options.pop("random_state"), options.pop("n_jobs")
        if not isinstance(seed, Integral):
            seed = _validation.check_random_state(seed).randint(2**31 - 1)
        workers = require("joblib", "sklearn").effective_n_jobs(n_jobs)
        net = fit(rows, targets, seed=seed, workers=workers, progress=False, **options)
        output_names = read_table("y", y).names if is_frame(y) or is_series(y) else None
        self.network_ = net._replace(input_names=getattr(self, "feature_names_in_", None), output_names=output_names)
        self._target_shape = targets.shape[1:]
        return self

    def predict(self, X: Any) -> Floats:
        """The outputs, with as many axes as the `y` that was fitted."""
        _validation.check_is_fitted(self)
        rows = _validation.validate_data(self, X, reset=False)
        return self.network_.predict(rows).reshape(len(rows), *self._target_shape)
