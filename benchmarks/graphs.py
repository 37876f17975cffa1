"""A traced network beside the same one from arrays, and the time to trace it."""

import time

import numpy as np

import backsolve as bs

from . import networks
from .problems import batch_size

timer = time.process_time  # for asv; other programs disturb it less than the wall clock


def spelled_out(net, gate=1.0):
    """A SiLU network as NumPy code. With a gate just under 1 it is nearly the same function, but no plain chain."""

    def function(x):
        for weights, biases in zip(net.weights[:-1], net.biases[:-1], strict=True):
            z = x @ weights.T + biases
            x = z * (1 - gate + gate / (1 + np.exp(-z)))
        return x @ net.weights[-1].T + net.biases[-1]

    return function


class Traced:
    params = (("arrays", "traced", "gated"),)
    param_names = ("form",)

    def setup(self, form):
        net = networks.load("deep")
        gate = 0.999 if form == "gated" else 1.0
        self.net = net if form == "arrays" else bs.from_function(spelled_out(net, gate), net)
        self.x, self.targets = networks.sample(self.net, batch_size(net, 1e7))
        bs.invert(self.net, self.targets[:1])  # prepares the plan

    def time_predict(self, form):
        self.net.predict(self.x, workers=1)

    def time_jacobian(self, form):
        self.net.jacobian(self.x, workers=1)

    def time_invert(self, form):
        bs.invert(self.net, self.targets[:1000], workers=1)


class Tracing:
    def setup(self):
        self.net = networks.load("deep")

    def time_from_function(self):
        bs.from_function(spelled_out(self.net), self.net)
