"""Adds units and layers to a model without changing what it computes."""

from collections.abc import Sequence

import numpy as np

from ..._arguments.tables import Floats
from ..training.model import Model, Rows, activate, apply_layer, steepest

SHARP, _GENTLE = (0.5, 10.0), (0.4, 2.5)  # ranges for the standard deviation of a new unit's pre-activation

_CANDIDATES = 32
_SAMPLE = 1024  # rows on which candidates are judged
_PASS_THROUGH = 0.1  # how far a new layer's pre-activations stray from where its activation is straightest


def widen(
    model: Model,
    k: int,
    count: int,
    rows: Rows,
    rng: np.random.Generator,
    slopes: tuple[float, float],
    choices: int = 1,
) -> list[Model]:
    """The best few ways to give hidden layer k more units, whose outgoing weights are 0.

    Candidates bend at rows where the error is large. They are ranked by how much of the error they could remove
    that the layer's other units cannot.
    """
    rows = rows.sample(_SAMPLE, rng)
    signals, root_weights = model.signals(rows.x), rows.root_weights[:, None]
    errors = -rows.misses(signals[-1])
    candidates = _draw_units(signals[k], np.square(errors).sum(axis=1), _CANDIDATES + 4 * (count - 1), slopes, rng)
    known = np.linalg.qr(np.column_stack([signals[k + 1] * root_weights, root_weights]))[0]
    news = apply_layer(candidates, model.activations[k], signals[k]) * root_weights
    news -= known @ (known.T @ news)
    overlaps, gram = news.T @ errors, news.T @ news
    models = []
    for first in np.argsort(-_merits(overlaps, gram), kind="stable")[:choices]:
        layers = list(model.layers)
        layers[k] = np.vstack([layers[k], candidates[_choose_greedily(int(first), count, overlaps, gram)]])
        layers[k + 1] = np.insert(layers[k + 1], [-1] * count, 0.0, axis=1)
        models.append(Model(layers, model.activations))
    return models


def widen_to(model: Model, sizes: Sequence[int], rows: Rows, rng: np.random.Generator) -> Model:
    """Widen every hidden layer, with units no steeper than it can use."""
    for k, (width, wanted) in enumerate(zip(model.hidden, sizes[1:-1], strict=True)):
        if wanted > width:
            slopes = (_GENTLE[0], max(_GENTLE[1], 2 * steepest(sizes[k], wanted)))
            model = widen(model, k, wanted - width, rows, rng, slopes)[0]
    return model


def without_units(model: Model, activation: str) -> Model:
    """A linear model's biases, behind a hidden layer that has no units yet."""
    return Model([np.empty((0, model.sizes[0] + 1)), model.layers[0][:, -1:]], (activation, *model.activations))


def deepen(model: Model, activation: str, rows: Rows, rng: np.random.Generator) -> Model:
    """Add a last hidden layer that passes the outputs on along the straightest part of its activation.

    It gets one unit for each independent output. With tanh the outputs move by at most 0.34% of their range.
    """
    last = model.layers[-1]
    inputs = model.signals(rows.sample(_SAMPLE, rng).x)[-2]
    mixing, readout = np.linalg.qr(last[:, :-1])
    mean = inputs.mean(axis=0)
    gains = _PASS_THROUGH / np.maximum(abs((inputs - mean) @ readout.T).max(axis=0), 1e-3)
    straightest = 0.0 if activation in ("identity", "tanh", "logistic") else 2.0
    below, level, above = activate(activation, straightest + np.array([-1e-4, 0, 1e-4]))
    weights = gains[:, None] * readout
    outgoing = mixing / (gains * (above - below) / 2e-4)
    biases = last[:, -1] + last[:, :-1] @ mean - level * outgoing.sum(axis=1)
    added = [np.column_stack([weights, straightest - weights @ mean]), np.column_stack([outgoing, biases])]
    return Model([*model.layers[:-1], *added], (*model.activations[:-1], activation, model.activations[-1]))


def _draw_units(
    inputs: Floats, squared_errors: Floats, count: int, slopes: tuple[float, float], rng: np.random.Generator
) -> Floats:
    directions = rng.normal(size=(count, inputs.shape[1]))
    spreads = np.maximum((inputs @ directions.T).std(axis=0), 1e-2)
    weights = directions * (np.exp(rng.uniform(np.log(slopes[0]), np.log(slopes[1]), count)) / spreads)[:, None]
    odds = squared_errors + 1e-200
    centres = inputs[rng.choice(len(inputs), count, p=odds / odds.sum())]
    return np.column_stack([weights, -(weights * centres).sum(axis=1)])


def _merits(overlaps: Floats, gram: Floats) -> Floats:
    merits: Floats = np.square(overlaps).sum(axis=1) / (abs(gram.diagonal()) + 1e-6)
    return merits


def _choose_greedily(first: int, count: int, overlaps: Floats, gram: Floats) -> list[int]:
    """Orthogonal least squares: after each choice, take its part out of the errors and of the other candidates."""
    chosen = [first]
    while len(chosen) < count:
        shares = gram[chosen[-1]] / (abs(gram[chosen[-1], chosen[-1]]) + 1e-6)
        overlaps = overlaps - np.outer(shares, overlaps[chosen[-1]])
        gram = gram - np.outer(shares, gram[chosen[-1]])
        merits = _merits(overlaps, gram)
        merits[chosen] = -1
        chosen.append(int(merits.argmax()))
    return chosen
