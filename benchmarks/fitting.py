"""The speed of an epoch, and the time and accuracy of whole fits, on seeded synthetic tables."""

import time
from functools import partial

import numpy as np

import backsolve as bs

timer = time.process_time  # for asv; other programs disturb it less than the wall clock

SHAPES = {"8-16-1": 1000, "8-40-1": 20_000, "9-35-1": 15_000, "4-32-32": 4000, "4-32-32-20": 2000}  # layer sizes: rows
EPOCHS = 12


def waves(shape):
    """Smooth outputs that keep a network of this shape busy for many epochs, and its layer sizes."""
    sizes, rng = tuple(map(int, shape.split("-"))), np.random.default_rng(0)
    x = rng.uniform(-1, 1, (SHAPES[shape], sizes[0]))
    first, second = x @ rng.normal(size=(2, sizes[0], sizes[-1]))
    return x, np.sin(first) * np.cos(second), sizes


def _friedman(x):
    return 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]


def _ishigami(x):
    a, b, c = np.pi * (2 * x.T - 1)
    return np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2


def _gas(x):
    """The pressure by van der Waals' equation."""
    moles, kelvin, volume, attraction = (1 + 2 * x).T
    return 8 * moles * kelvin / (volume - 0.1 * moles) - attraction * (moles / volume) ** 2


def _peak(x, n_channels=40):
    centre, width, height, tilt = x.T[..., None]
    channels = np.linspace(0, 1, n_channels)
    return (1 + 2 * height) * np.exp(-(((channels - 0.2 - 0.6 * centre) / (0.1 + 0.1 * width)) ** 2)) + tilt * channels


TABLES = {  # function on the unit cube, inputs, rows, noise
    "twenty rows": (_gas, 4, 20, 0.0),
    "few rows": (_friedman, 5, 80, 0.5),
    "idle inputs": (_friedman, 30, 500, 1.0),
    "many rows": (_friedman, 10, 10_000, 1.0),
    "no noise": (_ishigami, 3, 800, 0.0),
    "many outputs": (_peak, 4, 1000, 0.02),
    "wide": (_friedman, 200, 5000, 0.5),
    "spectra": (partial(_peak, n_channels=1000), 4, 5000, 0.0),
}


def table(name):
    """Noisy training rows, and exact test rows."""
    function, n_inputs, n_rows, noise = TABLES[name]
    rng = np.random.default_rng(0)
    x, unseen = rng.random((n_rows, n_inputs)), rng.random((2000, n_inputs))
    y = function(x).reshape(n_rows, -1)
    return x, y + noise * rng.normal(size=y.shape), unseen, function(unseen).reshape(len(unseen), -1)


def relative_error(predictions, truth):
    """The RMSE as a percentage of the outputs' spread."""
    return 100 * float(np.sqrt(np.mean((predictions - truth) ** 2) / truth.var(axis=0).mean()))


class Epochs:
    params = (list(SHAPES),)
    param_names = ("shape",)

    def setup(self, shape):
        self.x, self.y, self.sizes = waves(shape)
        bs.fit(self.x[:8], self.y[:8], hidden=1, max_epochs=1)  # loads SciPy

    def time_twelve_epochs(self, shape):
        bs.fit(self.x, self.y, hidden=self.sizes[1:-1], max_epochs=EPOCHS, method="lm", workers=1)

    def peakmem_one_epoch(self, shape):
        bs.fit(self.x, self.y, hidden=self.sizes[1:-1], max_epochs=1, method="lm", workers=1)


class Defaults:
    """One fit of each table serves all three figures."""

    params = (list(TABLES),)
    param_names = ("table",)
    timeout = 600

    def setup_cache(self):
        bs.fit([0, 1], [0, 1])  # loads SciPy
        figures = {}
        for name in TABLES:
            x, y, unseen, truth = table(name)
            began = timer()
            net = bs.fit(x, y, workers=1)
            figures[name] = timer() - began, relative_error(net.predict(unseen), truth), sum(net.layer_sizes[1:-1])
        return figures

    def track_seconds(self, figures, name):
        return figures[name][0]

    def track_error(self, figures, name):
        return figures[name][1]

    def track_units(self, figures, name):
        return figures[name][2]

    track_seconds.unit, track_error.unit, track_units.unit = "seconds", "% of the spread", "hidden units"
