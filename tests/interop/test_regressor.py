import inspect

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import backsolve as bs
from backsolve.sklearn import Regressor

X = pd.DataFrame(np.random.default_rng(0).uniform(100, 200, (90, 2)), columns=["length", "width"])
Y = np.sin(X["length"] / 12).rename("wave")


@parametrize_with_checks([Regressor((3,), max_epochs=20)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_logarithms_are_asked_for_by_the_columns_names():
    report = Regressor((3,), log=["width", "wave"]).fit(X + 9, Y + 9).network_.report
    assert (report.log_inputs, report.log_outputs) == ((1,), (0,))


def test_it_is_fit_with_the_same_defaults():
    options = inspect.signature(bs.fit).parameters
    shared = {name: value for name, value in Regressor().get_params().items() if name in options}
    assert shared == {name: options[name].default for name in shared}
    model, net = Regressor().fit(X, Y), bs.fit(X, Y)
    np.testing.assert_array_equal(model.predict(X), net.predict(X)[:, 0])
    assert (model.network_.input_names, model.network_.output_names) == (("length", "width"), ("wave",))
    assert bs.from_sklearn(model) is model.network_


def test_grid_search_over_a_pipeline_picks_the_better_size_and_can_be_imported():
    model = TransformedTargetRegressor(make_pipeline(StandardScaler(), Regressor()), transformer=StandardScaler())
    search = GridSearchCV(model, {"regressor__regressor__hidden": [(1,), (6,)]}, cv=2).fit(X, Y)
    assert search.best_score_ > 0.99
    net = bs.from_sklearn(search)
    assert net.layer_sizes == (2, 6, 1)
    np.testing.assert_allclose(net.predict(X)[:, 0], search.predict(X), atol=1e-10)
