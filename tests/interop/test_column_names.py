import numpy as np
import pandas as pd
import polars as pl
import pytest
from interop.graphs import build, saved
from sklearn.compose import ColumnTransformer
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import backsolve as bs

NUMBERS = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (30, 3)), columns=["length (cm)", "2nd", "größe"])


@pytest.fixture
def mangled(tmp_path):
    names = ["length__cm_", "_2nd", "größe"]
    return bs.load(saved(build(lambda g: g.dense(g.Concat(*names, axis=1)), shape=["n", 1], inputs=names), tmp_path))


def test_names_that_skl2onnx_mangled_find_their_columns(mangled):
    shuffled = NUMBERS.iloc[:, ::-1].assign(note="text")
    np.testing.assert_array_equal(mangled.predict(shuffled), mangled.predict(NUMBERS.to_numpy()))
    net = mangled.with_domain(shuffled)
    assert net.input_names == tuple(NUMBERS)
    np.testing.assert_array_equal(net.bounds[0], NUMBERS.min())


def test_mangled_name_that_fits_two_columns_is_refused(mangled):
    with pytest.raises(ValueError, match="lacks the column 'length__cm_'"):
        mangled.with_domain(NUMBERS.assign(**{"length [cm]": 1.0}))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("step", [StandardScaler(), FunctionTransformer(np.log)])
@pytest.mark.parametrize("as_frame", [pd.DataFrame, pl.from_pandas])
def test_dropped_columns_may_hold_anything(step, as_frame):
    table = NUMBERS.assign(note="text", day=pd.Timestamp("2020-01-01"), gaps=[np.nan, 1.0] * 15).iloc[:, ::-1]
    columns = ColumnTransformer([("used", step, ["2nd", "length (cm)"])])
    model = make_pipeline(columns, MLPRegressor(hidden_layer_sizes=4, max_iter=3, random_state=0)).fit(
        table, table["2nd"]
    )
    net = bs.from_sklearn(model).with_domain(as_frame(table))
    np.testing.assert_allclose(net.predict(as_frame(table))[:, 0], model.predict(table), rtol=1e-12)
    with pytest.raises(ValueError, match="2nd"):
        net.predict(table.assign(**{"2nd": "text"}))
