import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.ensemble import BaggingRegressor, VotingRegressor
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    PolynomialFeatures,
    PowerTransformer,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
)

import backsolve as bs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = pd.DataFrame(np.random.default_rng(0).uniform(100, 200, (40, 4)), columns=list("abcd"))
Y = 1e4 + np.column_stack([X.a * X.b / 50, X.c - X.d])


def mlp(**options):
    return MLPRegressor(**{"hidden_layer_sizes": (5, 3), "max_iter": 3, "random_state": 0} | options)


def assert_same_function(model, targets=Y, tolerance=1e-12):
    net = bs.from_sklearn(model.fit(X, targets))
    expected = model.predict(X).reshape(len(X), -1)
    np.testing.assert_allclose(net.predict(X), expected, rtol=tolerance, atol=tolerance)
    assert net.input_names == ("a", "b", "c", "d")
    return net


@pytest.mark.parametrize("activation", ["identity", "tanh", "logistic", "relu"])
@pytest.mark.parametrize("targets", [Y, Y[:, 0]])
def test_hidden_scaling(activation, targets):
    pipeline = make_pipeline(StandardScaler(), mlp(activation=activation))
    net = assert_same_function(TransformedTargetRegressor(pipeline, transformer=StandardScaler()), targets)
    assert net.layer_sizes[1:-1] == (() if activation == "identity" else (5, 3))


AFFINE = [
    StandardScaler(with_mean=False),
    StandardScaler(with_std=False),
    RobustScaler(),
    RobustScaler(with_centering=False, unit_variance=True),
    MinMaxScaler((-1, 3)),
    MaxAbsScaler(),
    FunctionTransformer(),
    PCA(2, whiten=True),
    make_pipeline(MinMaxScaler(), "passthrough", PCA(2)),
]


@pytest.mark.parametrize("step", AFFINE, ids=str)
def test_affine_step_on_inputs_and_on_targets(step):
    target = TransformedTargetRegressor(mlp(activation="tanh"), transformer=step, check_inverse=False)
    assert_same_function(make_pipeline("passthrough", step, StandardScaler(), target))


@pytest.mark.parametrize("columns", [["c", "a"], [2, 0], [True, False, True, False], slice("b", "c"), slice(1, 3), []])
@pytest.mark.parametrize("remainder", ["drop", "passthrough"])
def test_column_transformer(columns, remainder):
    steps = [("some", StandardScaler(), columns), ("last", MinMaxScaler(), ["d"])]
    step = ColumnTransformer(steps, remainder=remainder, transformer_weights={"last": 3})
    assert_same_function(make_pipeline(step, MaxAbsScaler(), mlp(activation="tanh")))


def test_selector_in_a_grid_search():
    pipeline = make_pipeline(VarianceThreshold(np.median(X.var(ddof=0))), StandardScaler(), mlp())
    net = assert_same_function(GridSearchCV(pipeline, {"mlpregressor__alpha": [0, 1]}, cv=2))
    assert (net.weights[0] == 0).all(0).sum() == 2


@pytest.mark.parametrize(
    "step",
    [
        FunctionTransformer(np.log),
        FunctionTransformer(lambda x, power: x**power, kw_args={"power": 0.5}),
        FunctionTransformer(lambda x: np.column_stack([x["a"] / x["b"], np.sqrt(x[["c", "d"]])])),
        PowerTransformer("box-cox"),
        make_pipeline(StandardScaler(), PowerTransformer(standardize=False)),
        PolynomialFeatures(3),
        Normalizer("max"),
        SimpleImputer(),
        TruncatedSVD(2),
        make_union(PCA(1), "drop", FunctionTransformer(np.log1p)),
        ColumnTransformer([("log", FunctionTransformer(np.log10), ["b"])], remainder="passthrough"),
    ],
    ids=lambda step: type(step).__name__,
)
def test_other_step_on_inputs(step):
    assert_same_function(make_pipeline(step, StandardScaler(), mlp(activation="tanh")), tolerance=1e-9)


@pytest.mark.parametrize(
    "options",
    [
        {"func": np.log, "inverse_func": np.exp},
        {"func": np.log10, "inverse_func": lambda y: 10**y},
        {"transformer": PowerTransformer("box-cox")},
        {"transformer": make_pipeline(StandardScaler(), PowerTransformer())},
    ],
)
def test_other_step_on_targets(options):
    target = TransformedTargetRegressor(mlp(activation="tanh"), **options)
    assert_same_function(make_pipeline(StandardScaler(), target), X[["a", "c"]].to_numpy() ** 2, tolerance=1e-9)


@pytest.mark.parametrize("power", [0.0, 2.0])
@pytest.mark.parametrize("method", ["box-cox", "yeo-johnson"])
def test_powers_whose_limit_is_a_logarithm(method, power):
    rows = X.to_numpy() / 50 - (1 if method == "box-cox" else 3)
    model = make_pipeline(PowerTransformer(method, standardize=False), mlp()).fit(rows, Y)
    model[0].lambdas_[:] = power
    np.testing.assert_allclose(bs.from_sklearn(model).predict(rows), model.predict(rows), rtol=1e-12)


def test_scaler_that_clips():
    model = make_pipeline(MinMaxScaler((-1, 2), clip=True), mlp(activation="tanh")).fit(X, Y)
    np.testing.assert_allclose(bs.from_sklearn(model).predict(3 * X - 300), model.predict(3 * X - 300), rtol=1e-12)


@pytest.mark.parametrize(
    ("model", "targets"),
    [
        (BaggingRegressor(mlp(), 3, max_features=3, random_state=0), Y[:, 0]),
        (VotingRegressor([("a", mlp()), ("b", "drop"), ("c", Ridge())], weights=[1, 5, 2]), Y[:, 0]),
        (MultiOutputRegressor(mlp()), Y),
    ],
)
def test_ensemble(model, targets):
    assert_same_function(make_pipeline(StandardScaler(), model), targets)


class StandardScalerOfLogs(StandardScaler):
    def transform(self, X):
        return super().transform(np.log(X))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (make_pipeline(QuantileTransformer(n_quantiles=5), mlp()), "QuantileTransformer"),
        (make_pipeline(FunctionTransformer(np.sort), mlp()), "FunctionTransformer.*sort"),
        (make_pipeline(FunctionTransformer(lambda x: x - np.mean(x, 0)), mlp()), "FunctionTransformer.*mixes"),
        (make_pipeline(StandardScalerOfLogs(), mlp()), "StandardScalerOfLogs"),
        (MLPClassifier(max_iter=1), "MLPClassifier"),
    ],
)
def test_other_steps_are_refused_by_name(model, message):
    with pytest.raises(ValueError, match=message):
        bs.from_sklearn(model.fit(X, 1 + (X.a > 150)))


@pytest.mark.skipif("loss" not in mlp().get_params(), reason="the Poisson loss came with scikit-learn 1.7")
def test_poisson_loss():
    assert_same_function(make_pipeline(StandardScaler(), mlp(loss="poisson")))


def test_step_that_was_tampered_with_is_noticed():
    model = make_pipeline(StandardScaler(), mlp()).fit(X, Y)
    model[0].transform = lambda X: np.zeros(X.shape)
    with pytest.raises(ValueError, match=r"cannot import Pipeline.*could not be followed"):
        bs.from_sklearn(model)


def test_wrong_arguments():
    with pytest.raises(ValueError, match="not fitted"):
        bs.from_sklearn(mlp())
    with pytest.raises(TypeError, match="model is a str"):
        bs.from_sklearn("model.pkl")
