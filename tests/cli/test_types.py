"""Columns of any type, and pandas's index, pass through a command unchanged."""

import decimal
import subprocess
import sys
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal, assert_index_equal

import backsolve as bs

PREDICT = "predict add.npz in.parquet -o out.parquet"
N = 40
MIXES = pd.DataFrame({"cement": np.arange(N) / 8, "water": np.arange(N) % 3 / 2})

# Two values of each type, and how text spells the first.
TYPES = {
    "duration": (pd.to_timedelta(["1:30:00", None]), "1:30:00"),
    "long": (pd.to_timedelta(["-30h 1ns", "0s"]), "-30:00:00.000000001"),
    "month": (pd.PeriodIndex(["2024-03", None], freq="M"), "2024-03"),
    "quarter": (pd.PeriodIndex(["2024Q1", "2024Q2"], freq="Q"), "2024Q1"),
    "interval": (pd.interval_range(0, 2), "(0, 1]"),
    "zoned": (pd.to_datetime(["2024-03-03 01:00", None]).tz_localize("Europe/Paris"), "2024-03-03 01:00:00+0100"),
    "count": (pd.array([2**60 + 1, None], "Int64"), str(2**60 + 1)),
    "flag": (pd.array([True, None], "boolean"), "true"),
    "grade": (pd.Categorical(["low", "high"], ["low", "mid", "high"], ordered=True), "low"),
    "single": (np.float32([0.1, 2]), "0.1"),
    "half": (np.float16([0.5, 2]), "0.5"),
    "price": (np.array([decimal.Decimal("1.50"), None]), "1.50"),
}


def read_text():
    return pd.read_csv("out.csv", dtype=str, keep_default_na=False)


@pytest.mark.parametrize("n_rows", [0, N])
def test_types_of_pandas(shell, small_batches, n_rows):
    frame = MIXES.assign(**{name: values.take(np.arange(N) // 20) for name, (values, _) in TYPES.items()})[:n_rows]
    frame.attrs["site"] = "north"
    frame.to_parquet("in.parquet")
    shell.ok(PREDICT)
    written = pd.read_parquet("out.parquet")
    assert_frame_equal(written.drop(columns="strength"), pd.read_parquet("in.parquet"))
    assert written.attrs == frame.attrs


def test_types_as_text_in_a_process_that_has_not_met_them(shell):
    MIXES[:2].assign(**{name: values for name, (values, _) in TYPES.items()}).to_parquet("in.parquet")
    subprocess.run([sys.executable, "-m", "backsolve", *PREDICT.split()[:-1], "out.csv"], check=True)
    assert dict(read_text().loc[0, list(TYPES)]) == {name: text for name, (_, text) in TYPES.items()}
    assert list(read_text().loc[1, ["duration", "month", "zoned", "count"]]) == [""] * 4


INDICES = {
    "text": pd.Index([f"mix {k}" for k in range(N)], name="mix"),
    "range": pd.RangeIndex(N, name="mix"),
    "stepped range": pd.RangeIndex(200, 0, -5, name="mix"),
    "unnamed range": pd.RangeIndex(5, N + 5),
    "unnamed": pd.Index(np.arange(N) ** 2),
    "named like a column": pd.RangeIndex(N, name="water"),
    "periods": pd.period_range("2024-03", periods=N, freq="M", name="mix"),
    "levels": pd.MultiIndex.from_product([["a", "b"], range(N // 2)], names=["lot", "mix"]),
}


@pytest.mark.parametrize("index", INDICES.values(), ids=INDICES)
def test_an_index_stays_the_index(shell, small_batches, index):
    MIXES.set_axis(index).to_parquet("in.parquet")
    shell.ok(PREDICT)
    written = pd.read_parquet("out.parquet")
    assert_index_equal(written.index, index, exact="equiv")
    assert list(written) == ["cement", "water", "strength"]
    if "mix" in index.names:
        shell.ok("predict add.npz in.parquet -o out.csv")
        assert list(read_text()["mix"]) == list(map(str, index.get_level_values("mix")))


def test_an_index_may_be_the_target_or_in_the_way(shell):
    pd.DataFrame({"water": [1, 1]}, pd.RangeIndex(5, 7, name="Strength")).to_parquet("in.parquet")
    shell.ok("invert add.npz in.parquet -o out.parquet")
    assert pd.read_parquet("out.parquet")["cement"].round(3).to_dict() == {5: 4, 6: 5}
    MIXES.rename_axis("strength").to_parquet("in.parquet")
    shell.ok(PREDICT)
    index = pd.read_parquet("out.parquet").index
    assert (index.name, list(index)) == ("strength_given", list(range(N)))


def test_row_labels_and_periods_are_no_inputs(shell):
    frame = MIXES.set_axis(INDICES["stepped range"])
    frame.set_axis([0, 1], axis=1).to_parquet("in.parquet")
    shell.ok("predict bare.npz in.parquet -o out.parquet")
    assert list(pd.read_parquet("out.parquet")["y0"]) == list(frame.sum(axis=1))
    frame.assign(month=INDICES["periods"], took=pd.Timedelta("1h")).to_parquet("in.parquet")
    shell.ok("fit in.parquet --outputs water --hidden 2 --max-epochs 2 -o net.npz")
    assert bs.load("net.npz").input_names == ("cement",)


def test_types_and_notes_of_arrow(shell):
    key = uuid.UUID(int=7)
    fields = [
        pa.field("key", pa.uuid(), nullable=False, metadata={"source": "scale"}),
        pa.field("odd", pa.int64(), metadata={"ARROW:extension:name": "lab.code", "ARROW:extension:metadata": ""}),
        *(pa.field(name, pa.float64(), nullable=False) for name in ("cement", "water")),
    ]
    table = pa.table([[key.bytes], [650], [1.0], [np.nan]], pa.schema(fields))
    pq.write_table(table, "in.parquet")
    shell.ok(PREDICT)
    before, after = (pq.read_table(name).select(["key", "odd"]) for name in ("in.parquet", "out.parquet"))
    assert after.equals(before, check_metadata=True)
    assert "column 'odd' holds lab.code" in shell.error("predict add.npz in.parquet -o out.csv")
    pq.write_table(table.drop(["odd"]), "in.parquet")
    shell.ok("predict add.npz in.parquet -o out.csv")
    assert read_text()["key"][0] == str(key)
