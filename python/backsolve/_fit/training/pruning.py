"""Turns small weights into exact zeros, and removes the units that this leaves without a job."""

import numpy as np

from .model import Model, activate


def prune(model: Model, threshold: float) -> Model:
    layers = [np.where(abs(layer) <= threshold, 0.0, layer) for layer in model.layers]
    layers[-1][:, -1] = model.layers[-1][:, -1]
    hidden = range(len(layers) - 1)
    for k in hidden:  # a unit that hears nothing is a constant, which the next layer's biases take over
        deaf = np.append(~layers[k][:, :-1].any(axis=1), False)
        constants = activate(model.activations[k], layers[k][:, -1])
        layers[k + 1][:, -1] += layers[k + 1][:, deaf] @ constants[deaf[:-1]]
        layers[k + 1][:, deaf] = 0
    for k in reversed(hidden):
        heard = layers[k + 1][:, :-1].any(axis=0)
        if not heard.any():
            constant = np.column_stack([np.zeros((model.sizes[-1], model.sizes[0])), layers[-1][:, -1]])
            return Model([constant], model.activations[-1:])
        layers[k], layers[k + 1] = layers[k][heard], layers[k + 1][:, np.append(heard, True)]
    return Model(layers, model.activations)
