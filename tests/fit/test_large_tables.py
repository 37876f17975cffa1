"""Long, wide and many-valued tables, at a low effort to keep them quick."""

import numpy as np
import pytest

import backsolve as bs


def relative_error(net, function, p):
    unseen = np.random.default_rng(9).random((500, p))
    truth = function(unseen).reshape(500, -1)
    return np.sqrt(np.mean((net.predict(unseen) - truth) ** 2) / truth.var(axis=0).mean())


def friedman(x):
    return 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]


def spectra(x, n_channels):
    centre, width, height, tilt, phase = x.T[..., None]
    channels = np.linspace(0, 1, n_channels)
    peak = (1 + 2 * height) * np.exp(-(((channels - 0.2 - 0.6 * centre) / (0.08 + 0.1 * width)) ** 2))
    return peak + tilt * channels + 0.3 * np.sin(9 * channels + 4 * phase)


def test_five_inputs_of_two_hundred():
    rng = np.random.default_rng(0)
    x = rng.random((5000, 200))
    net = bs.fit(x, friedman(x) + 0.5 * rng.normal(size=5000), effort=0.3)
    assert relative_error(net, friedman, 200) < 0.04
    assert np.count_nonzero(net.weights[0].any(axis=0)) < 20


@pytest.mark.parametrize(("n_channels", "missing"), [(5000, 0), (100, 0.1)])
def test_many_outputs(n_channels, missing):
    rng = np.random.default_rng(0)
    x = rng.random((2000, 5))
    y = spectra(x, n_channels)
    y[rng.random(y.shape) < missing] = np.nan
    net = bs.fit(x, y, effort=0.2)
    assert relative_error(net, lambda x: spectra(x, n_channels), 5) < 0.03


def ripples(x):
    return np.sin(9 * x[:, 0] * x[:, 1]) * np.cos(7 * x[:, 2] + 5 * x[:, 3] ** 2)


def test_effort_buys_accuracy_and_the_report_says_when():
    x = np.random.default_rng(0).random((6000, 4))
    quick, patient = (bs.fit(x, ripples(x), effort=effort) for effort in (0.03, 0.2))
    assert relative_error(patient, ripples, 4) < 0.6 * relative_error(quick, ripples, 4)
    assert patient.report.stop_reason == "effort"
    assert "larger effort" in repr(patient.report)


def test_widths_past_levenberg_marquardts_limit_are_trained_by_minibatches():
    x = np.random.default_rng(0).random((1000, 5))
    net = bs.fit(x, friedman(x), hidden=(110, 100), effort=0.2)
    assert net.layer_sizes == (5, 110, 100, 1)
    assert relative_error(net, friedman, 5) < 0.03


def test_deep_networks_do_not_depend_on_the_workers():
    x = np.random.default_rng(0).random((400, 4))
    one, three = (bs.fit(x, ripples(x), effort=0.5, workers=workers) for workers in (1, 3))
    assert any(len(stage.layer_sizes) > 4 for stage in one.report.history)
    assert one.report == three.report
    np.testing.assert_array_equal(one.predict(x), three.predict(x))
