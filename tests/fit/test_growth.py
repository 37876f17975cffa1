"""Finding a structure."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import ACTIVATIONS

import backsolve as bs
from backsolve._fit.structure.units import deepen, widen_to
from backsolve._fit.training.model import Rows, draw_gentle
from backsolve._fit.training.pruning import prune


@pytest.mark.parametrize("options", [{}, {"growth": "redraw"}, {"regularization": 0.01}], ids=str)
def test_without_a_goal_it_gets_below_the_noise(table, error, options):
    net = bs.fit(*table[:2], **options)
    assert error(net) < 0.025
    assert net.report.goal_met is None
    assert 0.02 < net.report.held_out_rmse[0] < 0.05
    assert net.report.history[0].layer_sizes == (3, 1)


@pytest.mark.parametrize("noise", [0, 1])
def test_a_linear_table_gets_a_linear_answer(table, noise):
    x, _, unseen, _ = table
    net = bs.fit(x, x @ [3, -2, 1] + noise * np.random.default_rng(1).normal(size=len(x)))
    assert np.std(net.predict(unseen)[:, 0] - unseen @ [3, -2, 1]) < 1e-9 + 0.3 * noise
    assert noise or net.layer_sizes == (3, 1)


def test_two_hidden_layers_are_chosen_where_they_are_better():
    x = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    net = bs.fit(x, np.tanh(4 * np.tanh(5 * x).sum(axis=1) - 4))
    assert len(net.layer_sizes) == 4
    assert net.report.held_out_rmse[0] < 0.01


def test_a_merged_blend_beats_single_networks_of_its_size_on_average():
    ratios = []
    for rng in map(np.random.default_rng, range(4)):
        x, unseen = rng.uniform(-1, 1, (200, 4)), rng.uniform(-1, 1, (2000, 4))
        y, truth = (np.sin(3 * rows[:, 0] * rows[:, 1]) + abs(rows[:, 2]) * rows[:, 3] for rows in (x, unseen))
        y += 0.05 * rng.normal(size=200)
        net = bs.fit(x, y)
        assert net.report.history[-1].purpose == "merge"
        singles = [bs.fit(x, y, hidden=net.layer_sizes[1:-1], seed=seed, max_epochs=40) for seed in range(2)]
        errors = [np.std(other.predict(unseen)[:, 0] - truth) for other in (net, *singles)]
        ratios.append(errors[0] / np.mean(errors[1:]))
    assert np.mean(ratios) < 0.95


@pytest.mark.parametrize("other", ["noise", "copies", "constant", "exact"])
def test_other_outputs_do_not_spoil_one(table, other):
    x, y, unseen, truth = table
    others = {
        "noise": np.random.default_rng(1).normal(size=y.shape),
        "copies": y * [1, 2, 3],
        "constant": 0 * y,
        "exact": x,
    }
    net = bs.fit(x, np.column_stack([y, others[other]]))
    assert np.std(net.predict(unseen)[:, 0] - truth[:, 0]) < 0.03


@pytest.mark.parametrize("growth", ["guided", "redraw"])
def test_the_goal_is_a_weighted_sum_in_the_users_units(table, growth):
    x, y = table[0], table[1] * [1000, 1] + table[0][:, 2:]
    net = bs.fit(x, y, goal=1e6, growth=growth, sample_weight=np.full(len(x), 2))
    assert (net.report.stop_reason, net.report.goal_met) == ("goal", True)
    assert 2e5 < 2 * np.sum((net.predict(x) - y) ** 2) <= 1e6


@pytest.mark.parametrize("options", [{"max_width": 2}, {"max_width": 2, "growth": "redraw"}, {"hidden": 2}], ids=str)
def test_a_missed_goal_is_reported(table, options):
    net = bs.fit(*table[:2], goal=1e-9, **options)
    assert net.report.goal_met is False
    assert net.report.stop_reason == ("converged" if "hidden" in options else "max_width")
    assert "MISSED" in repr(net.report)


def test_published_growth_tries_the_published_structures(table):
    report = bs.fit(*table[:2], goal=0, growth="redraw", max_width=2, regularization=0).report
    assert [stage.layer_sizes[1:-1] for stage in report.history] == [(), (1,), (2,), (2, 1), (2, 2)]


def test_max_width_holds_without_a_goal(table):
    history = bs.fit(*table[:2], max_width=5).report.history
    assert max(max(stage.layer_sizes[1:-1], default=0) for stage in history) == 5


def test_init_grows_to_meet_a_goal(table):
    net = bs.fit(*table[:2], init=bs.fit(*table[:2], hidden=1), goal=0.2)
    assert net.report.history[0].layer_sizes == (3, 1, 1)
    assert net.report.goal_met


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("n_outputs", [1, 7])
def test_new_units_and_layers_keep_the_function(table, activation, n_outputs):
    x, rng = table[0], np.random.default_rng(0)
    rows = Rows(x, rng.normal(size=(len(x), n_outputs)), np.ones(len(x)))
    model = draw_gentle((3, 4, 5, n_outputs), (activation, activation, "identity"), rng)
    before = model.predict(x)
    wider = widen_to(model, (3, 9, 6, n_outputs), rows, rng)
    assert wider.hidden == (9, 6)
    assert_allclose(wider.predict(x), before, atol=1e-14)
    assert_allclose(deepen(model, activation, rows, rng).predict(x), before, atol=0.01 * np.ptp(before, axis=0).max())


def test_removing_dead_units_keeps_the_function(table):
    model = draw_gentle((3, 4, 4, 2), ("tanh", "softplus", "identity"), np.random.default_rng(0))
    model.layers[0][0, :-1] = 0  # hears nothing
    model.layers[1][0, 1:-1] = 0  # hears only that one
    model.layers[2][:, 1] = 0  # is not heard
    model.layers[1][[0, 2, 3], 3] = 0  # is heard only by that one
    pruned = prune(model, 0)
    assert pruned.hidden == (2, 2)
    assert_allclose(pruned.predict(table[0]), model.predict(table[0]), atol=1e-14)
