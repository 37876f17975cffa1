"""Each command gives what the library gives."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import backsolve as bs
from backsolve.cli import COMMANDS

INVERT = "invert add.npz in.csv -o out.parquet"
FIT = "fit in.csv -o fitted.npz --hidden 3 --max-epochs 20"


def inverted(shell, text, *options):
    Path("in.csv").write_text(text)
    shell.ok(INVERT, *options)
    return pd.read_parquet("out.parquet")


def examples(n=30):
    cement, water = np.random.default_rng(0).uniform(1, 5, (2, n)).round(2)
    return pd.DataFrame({"cement": cement, "water": water, "strength": (cement / water).round(2)})


def run_without(packages, *arguments):
    """The command in a new process, to which some packages are missing."""
    hide = f"import sys; sys.modules.update(dict.fromkeys({packages}))"
    code = f"{hide}; import runpy; runpy.run_module('backsolve', run_name='__main__')"
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


def test_demo_needs_no_extra():
    done = run_without(["pyarrow", "duckdb", "pandas", "matplotlib", "python_calamine"], "demo", "--targets", "2000")
    assert done.returncode == 0, done.stderr
    assert "Solved 2,000 of 2,000" in done.stdout
    assert float(re.search(r"largest miss is (\S+)\.\n", done.stdout)[1]) < 1e-3


def test_a_missing_extra_is_named(shell):
    done = run_without(["pyarrow"], *INVERT.split())
    assert done.returncode == 1
    assert re.fullmatch(r"backsolve: error: .*backsolve\[cli\].*\n", done.stderr)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(shell, command):
    assert f"\n  backsolve {command}" in shell.ok(f"{command} --help").out


def test_invert_matches_the_library_to_the_bit(shell, small_batches):
    targets, water = np.linspace(-25, 25, 200), np.linspace(1, 2, 200)
    pd.DataFrame({"strength": targets, "water": water}).to_parquet("in.parquet")
    shell.ok("invert add.npz in.parquet -o out.parquet --bounds cement=-5:")
    expected = bs.invert(bs.load("add.npz"), targets, fixed={"water": water}, bounds={"cement": (-5, 10)})
    written = pd.read_parquet("out.parquet")
    assert_array_equal(written[["cement", "water"]], expected.x)
    assert_array_equal(written["misfit"], expected.misfit)
    assert list(written["status"]) == [bs.Status(code).name for code in expected.status]


def test_answers_far_from_the_training_inputs_are_counted(shell):
    x = np.random.default_rng(0).normal(size=(200, 2))
    bs.load("add.npz").with_domain(x).save("known.npz")
    Path("in.csv").write_text("strength\n0\n15\n")
    assert "1 answer unlike the training inputs" in shell.ok("invert known.npz in.csv -o out.csv --bounds=-9:9").err


def test_unmet_targets_are_results(shell):
    Path("in.csv").write_text("id,strength\n007,7\n008,99\n009,\n010,5\n")
    summary = shell.ok("invert add.npz in.csv -o out.csv --fix Cement=3").err
    assert re.search(r"SOLVED +2 +50.00%\n +BEST_FIT +1 +25.00%\n +INVALID +1 ", summary)
    written = pd.read_csv("out.csv", dtype={"id": str})
    assert list(written) == ["id", "strength", "cement", "water", "status", "misfit", "at_bound"]
    assert list(written["id"]) == ["007", "008", "009", "010"]
    assert list(written["status"]) == ["SOLVED", "BEST_FIT", "INVALID", "SOLVED"]
    assert_allclose(written["water"], [4, 10, np.nan, 2], atol=1e-4)


def test_a_missing_target_in_a_single_column_keeps_its_row(shell):
    assert list(inverted(shell, 'strength\n1\n""\n\n2\n')["status"]) == ["SOLVED", "INVALID", "SOLVED"]


def test_no_targets_give_a_header(shell):
    assert inverted(shell, "strength\n").shape == (0, 6)


def test_a_column_named_like_an_input_is_known(shell):
    written = inverted(shell, "Water,strength\n1,7\n2,7\n")
    assert list(written) == ["strength", "cement", "water", "status", "misfit", "at_bound"]
    assert_allclose(written[["cement", "water"]], [[6, 1], [5, 2]], atol=1e-4)


def test_an_option_beats_a_column_and_the_column_is_kept(shell):
    written = inverted(shell, "water,strength,status\n1,7,new\n", "--fix", "water=3")
    assert list(written.loc[0, ["water_given", "water", "status_given", "status"]]) == ["1", 3, "new", "SOLVED"]


def test_a_table_with_every_input_fixes_only_those_named(shell):
    text = "cement,water,strength\n1,1,7\n"
    assert inverted(shell, text)["status"][0] == "SOLVED"
    assert_allclose(inverted(shell, text, "--fix", "water")[["cement", "water"]], [[6, 1]], atol=1e-4)


def test_outputs_sigma_and_tol(shell):
    names = {"input_names": ["t"], "output_names": ["T", "U"]}
    bs.Network([[[1], [1]]], [[0, 0]], bounds=(-10, 10), **names).save("add.npz")
    assert_allclose(inverted(shell, "T\n3\n", "--outputs", "T")["t"], 3, atol=1e-4)
    assert "no column 'U'" in shell.error(INVERT)
    assert_allclose(inverted(shell, "T,U\n0,5\n", "--sigma", "1", "--sigma", "U=2")["t"], 1, atol=1e-4)
    assert inverted(shell, "T,U\n0,0.1\n", "--tol", "0.2")["status"][0] == "SOLVED"


def test_a_model_without_names_or_bounds(shell):
    Path("in.csv").write_text("7\n")
    assert "--bounds" in shell.error("invert bare.npz in.csv -o out.csv")
    shell.ok("invert bare.npz in.csv -o out.csv --bounds=-9:9 --bounds x1=1:1")
    assert_allclose(pd.read_csv("out.csv")[["y0", "x0", "x1"]], [[7, 6, 1]], atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--fix sand=1", "no input 'sand'; it has 'cement', 'water'"),
        ("--fix water=wet", "'wet' for 'water'"),
        ("--fix water=nan", "'nan' for 'water'"),
        ("--fix water=1 --fix Water=2", "the same input"),
        ("--fix water", "in.csv has no column 'water'"),
        ("--bounds water=3", "LOW:HIGH"),
        ("--bounds water=3:1", "crossed"),
        ("--workers 0", "workers is 0"),
        ("--frobnicate", "--help"),
    ],
)
def test_a_bad_option_is_named(shell, options, message):
    Path("in.csv").write_text("strength\n7\n")
    assert message in shell.error(f"{INVERT} {options}")


def test_fit_names_outliers_by_the_files_rows_and_takes_groups_logarithms_and_gaps(shell):
    a = np.linspace(1, 9, 40)
    frame = pd.DataFrame({"a": a, "day": np.arange(40) % 5, "u": np.exp(a), "v": np.where(a < 8, a, np.nan)})
    frame.loc[3, "a"] = -999
    frame.to_csv("in.csv", index=False)
    command = "fit in.csv --outputs u,v --hidden 3 -o fitted.npz"
    notes = shell.ok(f"{command} --groups day --log u --effort 0.5").err
    assert "outliers in 1 row: 5 " in notes
    assert "'v' is empty in 5 rows" in notes
    assert "logarithms: 'u'" in notes
    assert bs.load("fitted.npz").input_names == ("a",)
    assert "outliers" not in shell.ok(f"{command} --keep-outliers --no-log").err
    assert bs.load("fitted.npz").weights


def test_fit_matches_the_library_and_leaves_out_labels(shell, small_batches):
    frame = examples()
    labelled = frame.assign(note="mix 3", day="2020-05-03", blank="", **{"%No": range(1, 31)})
    labelled.to_csv("in.csv", sep=";", decimal=",")
    assert shell.ok(f"{FIT} --outputs Strength").err.count("Left out") == 5
    net, expected = (
        bs.load("fitted.npz"),
        bs.fit(frame[["cement", "water"]], frame["strength"], hidden=(3,), max_epochs=20),
    )
    assert (net.input_names, net.output_names) == (("cement", "water"), ("strength",))
    assert_array_equal(net.predict(frame), expected.predict(frame))
    assert re.search(r"2-3-1.*cement.*water.*rmse.*strength", shell.ok("info fitted.npz").out, re.DOTALL)


@pytest.mark.parametrize(
    ("options", "inputs", "outputs"),
    [
        (["--outputs", "load, kN"], ("cement", "water", "NO"), ("load, kN",)),
        (["--outputs", 'NO,"load, kN"', "--ignore", "water"], ("cement",), ("NO", "load, kN")),
        (["--outputs", "NO", "--inputs", "water,cement"], ("water", "cement"), ("NO",)),
    ],
)
def test_fit_chooses_columns(shell, options, inputs, outputs):
    examples().rename(columns={"strength": "load, kN"}).assign(NO=np.linspace(0, 1, 30)).to_csv("in.csv", index=False)
    shell.ok(FIT, *options)
    net = bs.load("fitted.npz")
    assert (net.input_names, net.output_names) == (inputs, outputs)


@pytest.mark.parametrize("mark", [".", ","])
def test_fit_knows_labels_and_dates_that_were_saved_as_numbers(shell, mark):
    count = np.arange(30.0)
    frame = examples().assign(id=count, cast_date=45361.5 + count // 2, day=count + 1, load=45361 + count**2)
    frame.to_csv("in.csv", index=False, sep=";", decimal=mark)
    shell.ok(f"{FIT} --outputs strength")
    assert bs.load("fitted.npz").input_names == ("cement", "water", "day", "load")


def test_fit_without_a_header_uses_every_row(shell):
    examples().to_csv("in.csv", header=False, index=False)
    assert "it has 'column0', 'column1', 'column2'" in shell.error(f"{FIT} --outputs strength")
    assert "Fitted 30 rows" in shell.ok(f"{FIT} --outputs column2").err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.assign(water=frame["water"].mask(frame.index == 3)), "row 5, column 'water': an empty"),
        (lambda frame: frame.assign(water="3 kg"), "row 2, column 'water': '3 kg' is not a number"),
        (lambda frame: pd.concat([frame, frame.sum().to_frame().T]), "row 32 is the total"),
        (lambda frame: frame[:0], "no rows"),
        (lambda frame: frame[["strength"]], "no column of numbers left"),
        (lambda frame: frame.set_axis(["a", "a", "strength"], axis=1), "more than one column named 'a'"),
    ],
)
def test_fit_refuses_a_faulty_table(shell, change, message):
    change(examples()).to_csv("in.csv", index=False)
    assert message in shell.error(f"{FIT} --outputs strength")


def test_info_refuses_what_is_no_model(shell):
    Path("cut.npz").write_bytes(Path("add.npz").read_bytes()[:300])
    assert "cut.npz" in shell.error("info cut.npz")
    assert "absent.npz" in shell.error("info absent.npz")
