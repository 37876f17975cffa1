"""Networks from scikit-learn.

Steps are known by their exact class, because a subclass may compute anything.
"""

import warnings
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from .._model.chain import Chain
from .._model.checking import check_against_source
from .._network import Network
from .._runtime.optional import require

_SELECTORS = ("VarianceThreshold", "SelectKBest", "SelectPercentile", "SelectFromModel", "RFE", "RFECV")


def from_sklearn(model: Any) -> Network:
    """The network that computes ``model.predict``, with every scaling folded into its weights.

    Args:
        model: A fitted ``MLPRegressor`` or `backsolve.sklearn.Regressor`; or a ``Pipeline``,
            ``TransformedTargetRegressor`` or grid search round one, whose other steps are affine.

    Raises:
        ValueError: If the model is not fitted or has any other step, which the message names.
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
    chain = _predict(Chain.of_inputs(first.n_features_in_), model)
    net = Network._of(chain.describe(input_names=getattr(first, "feature_names_in_", None)))
    try:  # a model that was fitted to float32 rounds some of its constants
        check_against_source(net.predict, partial(_run, model, net.input_names), first.n_features_in_, precision="f4")
    except ValueError as error:
        raise _refusal(model, str(error)) from None
    return net


def _run(model: Any, names: tuple[str, ...] | None, rows: Any) -> Any:
    """A model that was fitted to a frame gets one, from whichever library is there."""
    if names:
        library = "pandas" if find_spec("pandas") else "polars"
        rows = require(library, "pandas").DataFrame(dict(zip(names, rows.T, strict=True)))
    with warnings.catch_warnings(action="ignore"):
        return model.predict(rows)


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
        case "GridSearchCV" | "RandomizedSearchCV" if model.refit:
            return _first_step(model.best_estimator_)
    return model


def _predict(chain: Chain, model: Any) -> Chain:
    match _kind(model):
        case "Pipeline":
            *transformers, last = _steps(model)
            for step in transformers:
                chain = _transform(chain, step)
            return _predict(chain, last)
        case "TransformedTargetRegressor":
            return _inverse_transform(_predict(chain, model.regressor_), model.transformer_)
        case "GridSearchCV" | "RandomizedSearchCV" if model.refit:
            return _predict(chain, model.best_estimator_)
        case "MLPRegressor":
            if model.out_activation_ != "identity":
                raise _refusal(model, f"its {model.loss} loss gives it the output activation {model.out_activation_}")
            activations = [model.activation] * (len(model.coefs_) - 1) + ["identity"]
            layers = zip([matrix.T for matrix in model.coefs_], model.intercepts_, activations, strict=True)
        case "Regressor":
            layers = zip(model.network_.weights, model.network_.biases, model.network_.activations, strict=True)
        case _:
            raise _refusal(model, "expected an MLPRegressor, alone or in a Pipeline or TransformedTargetRegressor")
    for weights, biases, activation in layers:
        chain = chain.dense(weights).plus(biases)
        if activation != "identity":
            chain = chain.then(activation)
    return chain


def _transform(chain: Chain, step: Any) -> Chain:
    match _kind(step):
        case "Pipeline":
            for inner in _steps(step):
                chain = _transform(chain, inner)
            return chain
        case "ColumnTransformer":
            return _transform_columns(chain, step)
        case "PCA":
            return chain.minus(step.mean_).dense(step.components_).over(_whitening(step))
        case "MinMaxScaler" | "MaxAbsScaler" if getattr(step, "clip", False):
            raise _refusal(step, "with clip=True it is not affine")
        case kind if kind in _SELECTORS:
            return chain.select(step.get_support(indices=True))
    centre, spread = _scaling(step, "func")
    return chain.minus(centre).over(spread)


def _inverse_transform(chain: Chain, step: Any) -> Chain:
    match _kind(step):
        case "Pipeline":
            for inner in reversed(_steps(step)):
                chain = _inverse_transform(chain, inner)
            return chain
        case "PCA":
            return chain.times_constant(_whitening(step)).dense(step.components_.T).plus(step.mean_)
    centre, spread = _scaling(step, "inverse_func")
    return chain.times_constant(spread).plus(centre)


def _scaling(step: Any, function: str) -> tuple[Any, Any]:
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
        case "FunctionTransformer":
            if (applied := getattr(step, function)) is None:
                return 0, 1
            raise _refusal(step, f"it applies the function {getattr(applied, '__name__', applied)}")
    raise _refusal(step, "it is not among the affine steps that can be folded into a network")


def _whitening(pca: Any) -> Any:
    variance = pca.explained_variance_
    return np.maximum(np.sqrt(variance), np.finfo(variance.dtype).eps) if pca.whiten else 1


def _transform_columns(chain: Chain, columns: Any) -> Chain:
    names = list(getattr(columns, "feature_names_in_", ()))
    parts = []
    for label, step, key in columns.transformers_:
        if step == "drop" or not len(positions := _positions(key, names, chain.width)):
            continue
        part = chain.select(positions) if step == "passthrough" else _transform(chain.select(positions), step)
        parts.append(part.times_constant((columns.transformer_weights or {}).get(label, 1)))
    return Chain.join(parts)


def _positions(key: Any, names: list[str], width: int) -> Any:
    """The columns that a ColumnTransformer means by names, positions, a mask or a slice."""
    if not isinstance(key, slice):
        key = [names.index(entry) if isinstance(entry, str) else entry for entry in np.atleast_1d(key).tolist()]
    elif isinstance(key.start, str) or isinstance(key.stop, str):  # a slice of names includes its end
        key = slice(key.start and names.index(key.start), key.stop and names.index(key.stop) + 1)
    return np.arange(width)[key]
