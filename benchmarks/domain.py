"""Learning a domain and an error, and what they add to a prediction."""

import time

import numpy as np

from . import networks

timer = time.process_time  # for asv; other programs disturb it less than the wall clock


class Domain:
    params = (("borehole", "film"), (100, 100_000))
    param_names = ("network", "rows")

    def setup(self, name, n_rows):
        self.net = networks.load(name)
        self.x, y = networks.sample(self.net, n_rows)
        self.y = y + 0.01 * y.std(axis=0) * np.random.default_rng(0).normal(size=y.shape)
        self.known = self.net.with_domain(self.x, self.y)

    def time_with_domain(self, name, n_rows):
        self.net.with_domain(self.x, self.y)

    def time_predict_with_std(self, name, n_rows):
        self.known.predict(self.x, return_std=True, workers=1)
