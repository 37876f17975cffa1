"""Networks from scikit-learn.

Steps are known by their exact class, because a subclass may compute anything.
"""

import warnings
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from .._arguments.columns import Columns
from .._arguments.tables import Names
from .._model import layers, nesting
from .._model.builder import apply, build, trace
from .._model.checking import check_against_source
from .._model.description import Description
from .._network import Network
from .._runtime.optional import require

_SEARCHES = ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV")
_SELECTORS = ("VarianceThreshold", "SelectKBest", "SelectPercentile", "SelectFromModel", "RFE", "RFECV")
_LINEAR = ("LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet", "ElasticNetCV", "BayesianRidge")
_NORMS = {"l1": 1, "l2": 2, "max": np.inf}
_NEAR_ZERO = 1e-30  # as a power, it makes expm1(power * z) / power equal z, which is the limit


def from_sklearn(model: Any) -> Network:
    """The network that computes ``model.predict``, with every scaling folded into its weights.

    Args:
        model: A fitted ``MLPRegressor`` or `backsolve.sklearn.Regressor`; or a ``Pipeline``,
            ``TransformedTargetRegressor``, ensemble or grid search round one.

    Raises:
        ValueError: If the model is not fitted or has a step that is not supported, which the message names.
    """
    validation = require("sklearn.utils.validation", "sklearn")
    if not isinstance(model, require("sklearn.base", "sklearn").BaseEstimator):
        raise TypeError(f"model is a {type(model).__name__}; expected a fitted scikit-learn estimator")
    validation.check_is_fitted(model)
    if _kind(model) == "Regressor":
        net: Network = model.network_
        return net
    first = _first_step(model)
    if not hasattr(first, "n_features_in_"):
        raise _refusal(first, "it does not say how many columns it takes")
    with np.errstate(all="ignore"):
        outputs = _predict(trace(first.n_features_in_, rows=2), model)
    try:
        net = Network._of(Description(build(outputs), input_names=getattr(first, "feature_names_in_", None)))
        source = partial(_run, model, net.input_names, net.n_outputs)
        check_against_source(net.predict, source, net.n_inputs, precision=np.float32)  # as its constants may be
    except ValueError as error:
        raise _refusal(model, str(error)) from None
    return net


def _run(model: Any, names: Names | None, n_outputs: int, rows: Any) -> Any:
    """Predictions, or NaN for a row that the model refuses, as Box-Cox does a negative number."""
    table = rows.copy()
    if names:
        frames = require("pandas" if find_spec("pandas") else "polars", "pandas")
        table = frames.DataFrame(dict(zip(names, table.T, strict=True)))
    try:
        with warnings.catch_warnings(action="ignore"):
            return np.reshape(model.predict(table), (len(rows), -1))
    except ValueError:
        if len(rows) == 1:
            return np.full((1, n_outputs), np.nan)
        return np.vstack([_run(model, names, n_outputs, half) for half in np.array_split(rows, 2)])


def _kind(step: Any) -> str | None:
    """The name of a class that is scikit-learn's own, or ours."""
    return type(step).__name__ if type(step).__module__.partition(".")[0] in ("sklearn", "backsolve") else None


def _refusal(step: Any, reason: str) -> ValueError:
    return ValueError(f"cannot import {type(step).__name__}: {reason}")


def _steps(pipeline: Any) -> list[Any]:
    return [step for _, step in pipeline.steps if step not in (None, "passthrough")]


def _first_step(model: Any) -> Any:
    """The step that saw the user's columns."""
    match _kind(model):
        case "Pipeline" if _steps(model):
            return _first_step(_steps(model)[0])
        case "TransformedTargetRegressor":
            return _first_step(model.regressor_)
        case kind if kind in _SEARCHES and model.refit:
            return _first_step(model.best_estimator_)
    return model


def _predict(x: Any, model: Any) -> Any:
    match _kind(model):
        case "Pipeline":
            *transformers, last = _steps(model)
            for step in transformers:
                x = _transform(x, step)
            return _predict(x, last)
        case "TransformedTargetRegressor":
            return _inverse_transform(_predict(x, model.regressor_), model.transformer_)
        case kind if kind in _SEARCHES and model.refit:
            return _predict(x, model.best_estimator_)
        case "MLPRegressor":
            activations = [model.activation] * (len(model.coefs_) - 1) + [model.out_activation_]
            for weights, biases, activation in zip(model.coefs_, model.intercepts_, activations, strict=True):
                x = x @ weights + biases
                x = x if activation == "identity" else layers.activate(activation, x)
            return x
        case "Regressor":
            return apply(model.network_._description.graph, x)
        case kind if kind in _LINEAR:
            return x @ np.atleast_2d(model.coef_).T + model.intercept_
        case "MultiOutputRegressor":
            return np.hstack([_predict(x, member) for member in model.estimators_])
        case "VotingRegressor":
            weights = np.ones(len(model.estimators)) if model.weights is None else np.asarray(model.weights)
            kept = [member != "drop" for _, member in model.estimators]
            return np.average(np.stack([_predict(x, member) for member in model.estimators_]), 0, weights[kept])
        case "BaggingRegressor":
            members = zip(model.estimators_, model.estimators_features_, strict=True)
            return np.stack([_predict(x[:, columns], member) for member, columns in members]).mean(0)
    raise _refusal(model, "expected an MLPRegressor, alone or in a Pipeline, TransformedTargetRegressor or ensemble")


def _transform(x: Any, step: Any) -> Any:
    match _kind(step):
        case "Pipeline":
            for inner in _steps(step):
                x = _transform(x, inner)
            return x
        case "ColumnTransformer":
            names = list(getattr(step, "feature_names_in_", ()))
            used = [(label, inner, key) for label, inner, key in step.transformers_ if inner != "drop"]
            return _joined(
                step, [(label, inner, x[:, _positions(key, names, x.shape[1])]) for label, inner, key in used]
            )
        case "FeatureUnion":
            return _joined(step, [(label, inner, x) for label, inner in step.transformer_list if inner != "drop"])
        case "FunctionTransformer":
            return _call(step, step.func, step.kw_args, x, getattr(step, "feature_names_in_", None))
        case "PowerTransformer":
            powered = (
                _box_cox(np.log(x), step.lambdas_) if step.method == "box-cox" else _mirrored(_yeo_johnson, x, step)
            )
            return _transform(powered, step._scaler) if step.standardize else powered
        case "PCA":
            return (x - step.mean_) @ step.components_.T / _whitening(step)
        case "TruncatedSVD":
            return x @ step.components_.T
        case "PolynomialFeatures":
            factors = [np.repeat(np.arange(x.shape[1]), powers) for powers in step.powers_]
            table = [np.pad(row, (0, max(map(len, factors)) - len(row)), constant_values=-1) for row in factors]
            return np.prod(np.hstack([x, np.ones((len(x), 1))])[:, np.array(table)], axis=2)
        case "Normalizer":
            return x / np.linalg.norm(x, _NORMS[step.norm], axis=1, keepdims=True)
        case "SimpleImputer" if step.missing_values is np.nan and not step.add_indicator:  # no input is ever missing
            return x[:, ~np.isnan(step.statistics_.astype(float))]
        case kind if kind in _SELECTORS:
            return x[:, step.get_support(indices=True)]
    centre, spread = _scaling(step)
    scaled = (x - centre) / spread
    return np.clip(scaled, *getattr(step, "feature_range", (-1, 1))) if getattr(step, "clip", False) else scaled


def _inverse_transform(y: Any, step: Any) -> Any:
    match _kind(step):
        case "Pipeline":
            for inner in reversed(_steps(step)):
                y = _inverse_transform(y, inner)
            return y
        case "FunctionTransformer":
            return _call(step, step.inverse_func, step.inv_kw_args, y, None)
        case "PowerTransformer":
            y = _inverse_transform(y, step._scaler) if step.standardize else y
            return (
                np.exp(_logarithm(y, step.lambdas_))
                if step.method == "box-cox"
                else _mirrored(_undo_yeo_johnson, y, step)
            )
        case "PCA":
            return y * _whitening(step) @ step.components_ + step.mean_
    centre, spread = _scaling(step)
    return y * spread + centre


def _scaling(step: Any) -> tuple[Any, Any]:
    """The centre and spread of a step that computes (x - centre) / spread."""
    match _kind(step):
        case "StandardScaler":
            return step.mean_ if step.with_mean else 0, step.scale_ if step.with_std else 1
        case "RobustScaler":
            return step.center_ if step.with_centering else 0, step.scale_ if step.with_scaling else 1
        case "MinMaxScaler":
            scale = step.scale_.astype(float)
            return -step.min_ / scale, 1 / scale
        case "MaxAbsScaler":
            return 0, step.scale_
    raise _refusal(step, "it is not among the steps that a network can compute")


def _whitening(pca: Any) -> Any:
    variance = pca.explained_variance_
    return np.maximum(np.sqrt(variance), np.finfo(variance.dtype).eps) if pca.whiten else 1


def _call(step: Any, function: Any, options: dict[str, Any] | None, x: Any, names: Any) -> Any:
    if function is None:
        return x
    columns = Columns("input", x.shape[1], None if names is None else tuple(names))
    try:
        return x.lift(function(nesting.named(x.copy(), columns), **options or {})).reshape(len(x), -1)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise _refusal(step, f"in its function {getattr(function, '__name__', function)}, {error}") from error


def _box_cox(logarithm: Any, powers: Any) -> Any:
    powers = np.where(powers == 0, _NEAR_ZERO, powers.astype(float))
    return np.expm1(powers * logarithm) / powers


def _logarithm(box_cox: Any, powers: Any) -> Any:
    powers = np.where(powers == 0, _NEAR_ZERO, powers.astype(float))
    return np.log1p(powers * box_cox) / powers


def _yeo_johnson(x: Any, powers: Any) -> Any:
    return _box_cox(np.log1p(x), powers)


def _undo_yeo_johnson(y: Any, powers: Any) -> Any:
    return np.expm1(_logarithm(y, powers))


def _mirrored(half: Any, x: Any, step: Any) -> Any:
    """Below 0, Yeo and Johnson's transform is the mirror image of that with the power 2 - λ."""
    return np.where(x < 0, -half(-x, 2 - step.lambdas_), half(x, step.lambdas_))


def _joined(union: Any, parts: list[tuple[str, Any, Any]]) -> Any:
    """Each labelled step's transform of its own columns, side by side."""
    weights = union.transformer_weights or {}
    used = ((label, x if step == "passthrough" else _transform(x, step)) for label, step, x in parts if x.size)
    return np.hstack([part * weights.get(label, 1) for label, part in used])


def _positions(key: Any, names: list[str], width: int) -> Any:
    """The columns that a ColumnTransformer means by names, positions, a mask or a slice."""
    if not isinstance(key, slice):
        key = [names.index(entry) if isinstance(entry, str) else entry for entry in np.atleast_1d(key).tolist()]
    elif isinstance(key.start, str) or isinstance(key.stop, str):  # a slice of names includes its end
        key = slice(key.start and names.index(key.start), key.stop and names.index(key.stop) + 1)
    return np.arange(width)[key]
