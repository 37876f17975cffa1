"""Of many inputs, the few directions that matter (Constantine, "Active Subspaces", 2015).

A network that sees only those has far fewer weights with which to follow the noise.
"""

from dataclasses import replace

import numpy as np

from ..._arguments.tables import Floats
from ..folds import Fold, HeldOut
from ..session import Session
from ..training import soap
from ..training.levenberg_marquardt import Schedule
from ..training.model import Model, Rows
from ..training.objective import Fit, Objective, Prior

_HIDDEN = (32, 32, 32)
_SAMPLE = 1000
_NEGLIGIBLE = 0.2  # of the first network's error: what all the inputs, or directions, that are dropped may explain
_ALONE = 0.9  # an input that lies so nearly within the directions is one by itself
_MOST_EPOCHS = 20


def find_directions(session: Session, seen: Rows, held: Rows, work: float) -> Floats | None:
    """(directions, inputs), from a first network with a group lasso. None unless they are far fewer than the inputs."""
    activations = (session.options.deep_activation,) * len(_HIDDEN) + ("identity",)
    start = soap.draw_deep(seen.sizes(_HIDDEN), activations, session.rng)
    model = session.train_deep("inputs", start, seen, soap.Plan(work, lasso=True)).model
    rmse = session.test(model, held)
    levels = np.linalg.norm(rmse) if seen.alike else seen.levels(rmse)
    x = seen.x[:_SAMPLE]
    slopes = model.pull_back(x, session.rng.choice([-1.0, 1.0], (len(x), len(rmse))) / levels)
    moments = slopes.T @ slopes / len(x)
    kept = np.flatnonzero(_matter(moments.diagonal()))
    if not len(kept):
        return None
    moments = moments[np.ix_(kept, kept)]
    sizes, vectors = np.linalg.eigh(moments)
    vectors = vectors[:, _matter(sizes)]
    alone = np.square(vectors).sum(axis=1) > _ALONE
    n_mixed = vectors.shape[1] - alone.sum()
    if vectors.shape[1] > len(kept) / 2:
        alone[:], n_mixed = True, 0
    directions = np.eye(x.shape[1])[kept[alone]]
    if n_mixed > 0:
        mixed = np.zeros((n_mixed, x.shape[1]))
        mixed[:, kept[~alone]] = np.linalg.eigh(moments[np.ix_(~alone, ~alone)])[1][:, -n_mixed:].T
        directions = np.vstack([directions, mixed / ((x @ mixed.T).std(axis=0)[:, None] + 1e-3)])
    return directions if 0 < len(directions) <= x.shape[1] / 2 else None


def _matter(sizes: Floats) -> np.ndarray:
    order, matter = np.argsort(sizes), np.empty(len(sizes), bool)
    matter[order] = np.cumsum(sizes[order]) > _NEGLIGIBLE**2
    return matter


def refine_directions(
    session: Session, rows: Rows, fold: Fold, directions: Floats, fit: Fit, work: float
) -> tuple[Model, HeldOut]:
    """Train the directions too, as a layer with no activation, and then fold them into the next."""
    used = np.eye(directions.shape[1])[directions.any(axis=0)]
    first = np.column_stack([directions @ used.T, np.zeros(len(directions))])
    model = Model([first, *fit.model.layers], ("identity", *fit.model.activations))
    inner, narrow = session.aside(), rows.projected(used)
    seen, held = fold.split(narrow)
    schedule = Schedule(1, tolerance=1e-3, first_update=0, by_layer=True)
    prior = Prior(emphasis=fit.prior.emphasis)

    def train(model: Model, rows: Rows, share: float, prior: Prior) -> Fit:
        epochs = min(int(share * work / session.epoch_work(model.sizes, rows.n)), _MOST_EPOCHS)
        return inner.train("refit", model, rows, replace(schedule, epochs=epochs), prior, Objective(keep_zeros=True))

    refined = train(model, seen, 0.7, prior)
    inner.test(refined.model, held)
    held_out = HeldOut(fold.held, refined.model.predict(held.x))
    (first, *layers) = train(refined.model, narrow, 0.3, refined.prior).model.layers
    session.history += inner.history
    return Model(layers, fit.model.activations).after(first[:, :-1] @ used), held_out
