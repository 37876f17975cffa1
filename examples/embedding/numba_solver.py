"""A Numba function that inverts one row at a time. It needs no C compiler: the network is made from its arrays.

Those hold its bounds and moments. For the shape of its domain, and so for BS_EXTRAPOLATED, use `backsolve export`.

From Python:

    with planned(backsolve.load(MODEL)) as plan:
        x, status = follow(plan, targets)
"""

import ctypes
from collections import namedtuple
from contextlib import contextmanager
from ctypes import c_char_p, c_double, c_int, c_size_t, c_void_p
from pathlib import Path

import numba
import numpy as np

import backsolve as bs

# In the order of their codes in backsolve.h.
ACTIVATIONS = ["identity", "tanh", "logistic", "relu", "leaky_relu", "elu", "softplus", "silu", "gelu"]

library = ctypes.CDLL(Path(bs.get_library_dir()) / "libbacksolve.so")


def declare(name, result, *arguments):
    return ctypes.CFUNCTYPE(result, *arguments)((name, library))


error_message = declare("bs_error_message", c_char_p, c_int)
network_create = declare("bs_network_create", c_int, c_void_p, c_int, c_void_p, c_void_p)
network_destroy = declare("bs_network_destroy", None, c_void_p)
plan_create = declare("bs_plan_create", c_int, c_void_p, c_void_p, c_void_p)
plan_destroy = declare("bs_plan_destroy", None, c_void_p)
plan_workspace_size = declare("bs_plan_workspace_size", c_size_t, c_void_p)
invert_row = declare("bs_invert_row", c_int, c_void_p, c_void_p, c_void_p, c_void_p, c_void_p, c_void_p, c_size_t)

Plan = namedtuple("Plan", "address p m")


class Layer(ctypes.Structure):
    _fields_ = (
        ("n_in", c_int),
        ("n_out", c_int),
        ("weights", c_void_p),
        ("biases", c_void_p),
        ("activation", c_int),
        ("slope", c_double),
    )


def check(error):
    if error:
        raise RuntimeError(error_message(error).decode())


@contextmanager
def planned(net):
    """A plan with the default options."""
    layers = (Layer * len(net.weights))()
    for k, (weights, biases, activation) in enumerate(zip(net.weights, net.biases, net.activations, strict=True)):
        name, _, slope = activation.partition(":")
        n_out, n_in = weights.shape
        code = ACTIVATIONS.index(name)
        layers[k] = Layer(n_in, n_out, weights.ctypes.data, biases.ctypes.data, code, float(slope or 0.01))
    moments = (net.domain.mean, net.domain.covariance) if net.domain else (None, None)
    arrays = (*(net.bounds or (None, None)), *moments)
    domain = (c_void_p * 4)(*(None if array is None else array.ctypes.data for array in arrays))

    network, plan = c_void_p(), c_void_p()
    try:
        check(network_create(layers, len(layers), domain, ctypes.byref(network)))
        check(plan_create(network, None, ctypes.byref(plan)))
        yield Plan(plan.value, net.layer_sizes[0], net.layer_sizes[-1])
    finally:
        plan_destroy(plan)
        network_destroy(network)


@numba.njit(nogil=True)
def follow(plan, targets):
    """The inputs (n, p) and statuses (n,) along a path of targets (n, m). Each row starts from the last answer."""
    if targets.shape[1] != plan.m:
        raise ValueError("targets needs one column for each output")
    x, status = np.empty((len(targets), plan.p)), np.empty(len(targets), np.intc)
    workspace = np.empty(plan_workspace_size(plan.address), np.uint8)
    target, point = np.empty(plan.m), np.full(plan.p, np.nan)
    for row in range(len(targets)):
        target[:] = targets[row]
        # Passing `array.ctypes`, not its address, keeps the array alive through the call.
        if invert_row(
            plan.address,
            target.ctypes,
            point.ctypes,
            point.ctypes,
            status[row:].ctypes,
            workspace.ctypes,
            workspace.size,
        ):
            raise RuntimeError("bs_invert_row refused its arguments")
        x[row] = point
    return x, status
