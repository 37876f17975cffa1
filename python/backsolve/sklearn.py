"""backsolve as a scikit-learn estimator."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Literal, Self, cast

import numpy as np
from scipy.sparse import issparse

from . import fit
from ._arguments.categories import with_labels
from ._arguments.columns import Columns
from ._arguments.containers import Frame, cells_of, is_instance, unpack
from ._arguments.tables import Floats, Known, Table, read_frame, read_table, replace_labels, shared_row_labels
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
        activation: str | Sequence[str] = "auto",
        output_activation: str = "identity",
        regularization: Literal["auto"] | float = "auto",
        sparsity: float = 0.0,
        goal: float | None = None,
        growth: Literal["guided", "redraw"] = "guided",
        max_width: int | None = None,
        method: Literal["auto", "lm", "gradient"] = "auto",
        step: float | None = None,
        max_epochs: int | None = None,
        log: Literal["auto", False] | Sequence[str] = "auto",
        outliers: Literal["auto", False] = "auto",
        effort: float = 1.0,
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
        self.log = log
        self.outliers = outliers
        self.effort = effort
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to inputs ``(n, p)`` and outputs ``(n,)`` or ``(n, m)``."""
        inputs, outputs = _read_inputs(X, None, "find"), _read("y", y)
        shared_row_labels([("X", inputs.row_labels), ("y", outputs.row_labels)])
        rows, targets = _validation.validate_data(
            self, inputs.values, outputs.values, multi_output=True, y_numeric=True
        )
        if inputs.names:
            self.feature_names_in_ = np.array(inputs.names, object)
        options = self.get_params()
        seed, n_jobs = options.pop("random_state"), options.pop("n_jobs")
        if not isinstance(seed, Integral):
            seed = _validation.check_random_state(seed).randint(2**31 - 1)
        workers = require("joblib", "sklearn").effective_n_jobs(n_jobs)
        columns, wanted = rows, targets
        if inputs.categories or not isinstance(self.log, str | bool):  # `log` needs the names
            keys = getattr(self, "feature_names_in_", range(rows.shape[1]))
            columns = dict(zip(keys, with_labels(rows, inputs.categories), strict=True))
            if outputs.names:
                wanted = dict(zip(outputs.names, targets.reshape(len(rows), -1).T, strict=True))
        net = fit(columns, wanted, seed=seed, workers=workers, progress=False, **options)
        self.network_ = net._replace(input_names=getattr(self, "feature_names_in_", None), output_names=outputs.names)
        self._target_shape = targets.shape[1:]
        return self

    def predict(self, X: Any) -> Floats:
        """The outputs, with as many axes as the `y` that was fitted."""
        return self._predict(X).values

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², with the columns of `y` matched by name."""
        tables = {"X": self._predict(X), "y": _read("y", y, self.network_._outputs)}
        tables["sample_weight"] = _read("sample_weight", sample_weight)
        shared_row_labels((argument, table.row_labels) for argument, table in tables.items())
        predicted, actual, weights = (table.values for table in tables.values())
        return float(require("sklearn.metrics", "sklearn").r2_score(actual, predicted, sample_weight=weights))

    def _predict(self, X: Any) -> Table:
        _validation.check_is_fitted(self)
        inputs = self.network_._inputs
        given, names, labels, categories = _read_inputs(X, inputs, inputs.categories)
        if categories and _is_native(X):
            _validation.validate_data(self, X, reset=False, skip_check_array=True)
        if names:  # they are matched already
            rows = _validation.check_array(given, input_name="X")
        else:
            rows = _validation.validate_data(self, given, reset=False)
        return Table(self.network_.predict(rows).reshape(len(rows), *self._target_shape), None, labels)


def _is_native(X: Any) -> bool:
    return is_instance(X, "pandas", "DataFrame") or is_instance(X, "polars", "DataFrame")


def _read_inputs(X: Any, columns: Columns | None, categories: Known) -> Table:
    """pandas and Polars frames of numbers are left to scikit-learn, whose rule is to refuse another order."""
    table = _read("X", X, columns, categories) if categories or not _is_native(X) else None
    if table is None or (_is_native(X) and not table.categories):
        return Table(X, None, getattr(X, "index", None))
    return table


def _read(argument: str, value: Any, columns: Columns | None = None, categories: Known = None) -> Table:
    """Takes out the labels and masks that scikit-learn would drop, and leaves all other checks to it."""
    if issparse(value):  # one kind is a dict
        return Table(cast("Any", value))
    found = unpack(argument, value, columns.labels if columns else ())
    width, names = (columns.width, columns.names) if columns else (None, None)
    if found is None and categories:
        cells, categories = replace_labels(argument, value, width, categories)
        return Table(cells_of(argument, cells), categories=categories)
    if found is None:
        return Table(cells_of(argument, value))
    if isinstance(found, Frame):
        return read_frame(argument, found, width, names, categories=categories)
    table = read_table(argument, found)
    return table._replace(values=table.values[:, 0])
