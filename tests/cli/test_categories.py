"""Columns of labels, from a table to a network and back."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import backsolve as bs

GAINS = {"2-propanol": 0.4, "=L": 0.6, "Pd, dry": 0.8}
FIT = "fit runs.csv --outputs yield --hidden 4 --max-epochs 60 -o net.npz"
PREDICT, INVERT = (f"{verb} net.npz in.csv -o out.csv" for verb in ("predict", "invert"))
rng = np.random.default_rng(0)
RUNS = pd.DataFrame({"ligand": rng.choice(list(GAINS), 60), "T": rng.uniform(30, 120, 60).round(1)})
RUNS["dry"] = rng.random(60) < 0.5
RUNS["yield"] = (RUNS["ligand"].map(GAINS) * RUNS["T"] + 5 * RUNS["dry"]).round(2)


@pytest.fixture(scope="module")
def fitted():
    return bs.fit(RUNS.drop(columns="yield"), RUNS["yield"], hidden=4, max_epochs=60)


@pytest.fixture
def net(shell, fitted):
    fitted.save("net.npz")
    return fitted


def test_fit_takes_labels_and_leaves_out_other_text(shell, fitted, small_batches):
    k = np.arange(60)
    others = {
        "lot": [f"L{i % 40}" for i in k],
        "story": [f"tale {min(i, 31)}" for i in k],
        "began": [f"2024-03-0{1 + i % 3}" for i in k],
        "site": "Basel",
        "flagged": np.where(k < 9, np.where(k % 2, "odd", "late"), ""),
        "notes": np.where(k % 2, "ok", "check"),
        "sample_id": [f"S{i // 3}" for i in k],
    }
    RUNS.assign(ligand=RUNS["ligand"] + np.where(k % 2, " ", ""), **others).to_csv("runs.csv", index=False)
    said = shell.ok(FIT).err
    assert all(f"Left out {name!r}" in said for name in others)
    assert "it has 40 labels" in said
    assert bs.load("net.npz").categories == fitted.categories
    assert_array_equal(bs.load("net.npz").predict(RUNS), fitted.predict(RUNS))
    assert "ligand is a category: '2-propanol', '=L', 'Pd, dry'" in shell.ok("info net.npz").out
    assert "'lot' holds no numbers, and is no category" in shell.error(f"{FIT} --inputs T,lot")
    shell.ok(f"{FIT} --inputs T,notes")
    assert bs.load("net.npz").categories == {"notes": ("check", "ok")}


def test_yes_and_no_are_one_category_in_any_case(shell):
    RUNS.assign(dry=["yes", "Yes", "No", "NO ", "Yes", "No"] * 10).to_csv("runs.csv", index=False)
    shell.ok(FIT)
    assert bs.load("net.npz").categories["dry"] == ("No", "Yes")


def test_kinds_of_space_and_accent_are_one_label_and_a_slip_is_pointed_out(shell):
    RUNS.assign(dry=["Bör a", "Bör a", "Bo\u0308r\xa0 a", "Co", "CO"] * 11 + ["Co"] * 4 + ["co"]).to_csv("runs.csv")
    assert "Only one row has 'co' as its 'dry'" in shell.ok(FIT).err
    assert bs.load("net.npz").categories["dry"] == ("Bör a", "CO", "Co", "co")


@pytest.mark.parametrize("blank", ["", "NA", "n/a", "#N/A"])
def test_a_missing_label_stops_a_fit(shell, blank):
    RUNS.assign(ligand=[*RUNS["ligand"][:-1], blank]).to_csv("runs.csv", index=False)
    assert "row 61, column 'ligand' is missing" in shell.error(FIT)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_predict_reads_labels(shell, net, small_batches, suffix):
    table = RUNS.drop(columns="yield").replace("=L", "'=L").astype({"ligand": "category"})
    getattr(table, f"to_{suffix.replace('xlsx', 'excel')}")(f"in.{suffix}", index=False)
    shell.ok(f"predict net.npz in.{suffix} -o out.parquet")
    out = pd.read_parquet("out.parquet")
    assert out["ligand"].tolist() == table["ligand"].tolist()
    assert_array_equal(out["yield"], net.predict(RUNS)[:, 0])


def test_an_unseen_label_is_named(shell, net):
    Path("in.csv").write_text("ligand,T,dry\n2-propanol,50,1\n2-propanal,50,FALSE\n")
    message = shell.error(PREDICT)
    assert "row 3, column 'ligand' is '2-propanal'" in message
    assert message.endswith("Did you mean '2-propanol'?")


def test_invert_fixes_labels_by_row_or_for_all(shell, net):
    pd.DataFrame({"ligand": [*GAINS, "=L"], "yield": [40, 40, 40, None]}).to_csv("in.csv", index=False)
    shell.ok(f"{INVERT} --fix dry=false --bounds=30:120")
    out = pd.read_csv("out.csv")
    assert out["ligand"][:3].tolist() == ["2-propanol", "'=L", "Pd, dry"]
    assert out["ligand"].isna()[3]
    assert_allclose(out["T"][:3], [100, 66.7, 50], rtol=0.01)
    shell.ok(f"{INVERT} --fix dry=True --fix ligand==L")
    assert_allclose(pd.read_csv("out.csv")["T"][:3], 35 / 0.6, rtol=0.01)


def test_a_table_with_every_input_gives_its_categories(shell, net):
    RUNS.to_csv("in.csv", index=False)
    shell.ok(INVERT)
    assert_allclose(pd.read_csv("out.csv")["T"], RUNS["T"], atol=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--fix dry=true", "'ligand' must be fixed: give --fix ligand=2-propanol"),
        ("--fix dry=true --fix ligand=propanol", "Did you mean '2-propanol'?"),
        ("--bounds ligand=0:1", "'ligand', which is a category"),
    ],
)
def test_invert_explains_categories(shell, net, options, message):
    Path("in.csv").write_text("yield\n40\n")
    assert message in shell.error(f"{INVERT} {options}")
