"""A column that nearly has one of the model's names is neither guessed at nor ignored."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import backsolve as bs

INVERT = "invert add.npz in.csv -o out.parquet"


def prepare(column, name):
    names = {"input_names": ["free", name], "output_names": ["strength"]}
    bs.Network([[[1, 1]]], [[0]], bounds=(-10, 10), **names).save("add.npz")
    pd.DataFrame({"strength": [7], column: [2]}).to_csv("in.csv", index=False)


@pytest.mark.parametrize(
    ("column", "name"),
    [
        ("water (kg)", "water"),
        ("water", "Water [kg/m3]"),
        ("water, kg/m³", "water"),
        ("added_water", "water"),
        ("watre", "water"),
        ("age", "age_days"),
        ("Age Days", "age_days"),
        ("ageDays", "age_days"),
        ("age (d)", "age_days"),
        ("age_weeks", "age_days"),
        ("flyash", "fly_ash"),
        ("temp", "temperature"),
        ("Température", "temperature"),
        ("superplasticiser", "superplasticizer"),
        ("T/K", "T"),
        ("x_1", "x1"),
        ("X01", "x1"),
        ("temp_degC", "temperature"),
        ("temp_set", "temperature"),
        ("Bob's water", "water"),
    ],
)
def test_a_near_name_is_offered_and_both_remedies_work(shell, column, name):
    prepare(column, name)
    rename, keep = (shlex.split(part.split(", give ")[1]) for part in shell.error(INVERT).split("; "))
    shell.ok(INVERT, *rename)
    assert_allclose(pd.read_parquet("out.parquet")[["free", name]], [[5, 2]], atol=1e-4)
    shell.ok(INVERT, *keep)
    assert_allclose(pd.read_parquet("out.parquet")[["free", name]], bs.invert(bs.load("add.npz"), [7]).x)
    assert list(pd.read_parquet("out.parquet")[column]) == ["2"]


@pytest.mark.parametrize(
    ("column", "name"),
    [
        ("x2", "x1"),
        ("band10", "band1"),
        ("agent", "age"),
        ("comment", "cement"),
        ("weight", "height"),
        ("date", "rate"),
        ("plan a", "a"),
        ("mix_id", "mix_time"),
        ("#", "%"),
    ],
)
def test_another_name_passes_through(shell, column, name):
    prepare(column, name)
    shell.ok(INVERT)
    assert list(pd.read_parquet("out.parquet")[column]) == ["2"]


def test_an_input_that_is_settled_needs_no_column(shell):
    prepare("water (kg)", "water")
    shell.ok(f"{INVERT} --fix water=1")
    shell.ok(f"{INVERT} --bounds water=0:1")
    Path("in.csv").write_text("strength,water,water (l)\n7,2,3\n")
    shell.ok(INVERT)
    assert pd.read_parquet("out.parquet")["water"][0] == 2


def test_an_exact_name_can_be_kept_but_not_a_target(shell):
    prepare("water", "water")
    shell.ok(f"{INVERT} --keep Water")
    written = pd.read_parquet("out.parquet")
    assert list(written["water_given"]) == ["2"]
    assert_allclose(written[["free", "water"]], bs.invert(bs.load("add.npz"), [7]).x)
    assert "--keep names 'strength'" in shell.error(f"{INVERT} --keep strength")


@pytest.mark.parametrize(
    ("command", "offer"),
    [
        (INVERT, "--rename 'strength (MPa)=strength'"),
        ("predict add.npz in.csv -o out.csv", "--rename water_kg=water"),
        ("fit in.csv -o net.npz --outputs strength", "Did you mean 'strength (MPa)'?"),
        (f"{INVERT} --fix cemnet=1", "Did you mean 'cement'?"),
    ],
)
def test_every_command_offers_a_near_name_for_a_missing_one(shell, command, offer):
    Path("in.csv").write_text("cement,water_kg,strength (MPa)\n1,2,3\n")
    assert shell.error(command).endswith(offer)


def test_a_renamed_column_marks_the_header(shell):
    Path("in.csv").write_text("Mixes,of May\nc,w\n1,2\n")
    shell.ok("predict add.npz in.csv -o out.parquet --rename c=cement --rename W=water")
    assert pd.read_parquet("out.parquet").to_dict("list") == {"cement": [1], "water": [2], "strength": [3]}


def test_near_names_in_another_order_are_not_taken_by_position(shell):
    Path("in.csv").write_text("x_1,x_0\n1,2\n")
    assert "--rename x_0=x0 --rename x_1=x1" in shell.error("predict bare.npz in.csv -o out.csv")


def test_empty_targets_are_counted_by_column(shell, small_batches):
    bs.Network([np.eye(3)], [np.zeros(3)], bounds=(0, 9), output_names=["u", "v", "w"]).save("add.npz")
    Path("in.csv").write_text("w,v,u\n" + ",1,1\n" * 30 + "NA,1,\n" * 2)
    assert "any value: 2 in 'u', 32 in 'w'\n" in shell.ok(INVERT).err
