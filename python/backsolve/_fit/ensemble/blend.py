"""Models of different kinds, folds and starts make partly different errors, so their average beats each of them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from ..._arguments.tables import Floats
from ..folds import Fold, HeldOut
from ..session import Session
from ..training.model import Model, Rows

_CAUTION = 2.0  # over the number of rows, how far the members' errors are taken as independent
_MOST_GAIN, _LEAST_OWN = 0.4, 0.03  # of a squared error: what averaging removes, and what no other member shares
_LEAST_SHARE = 0.05


class Member(NamedTuple):
    """One kind of model, cross-validated."""

    kind: str
    models: Sequence[Callable[[Floats], Floats]]
    held_out: HeldOut


def cross_validate(
    session: Session,
    kind: str,
    rows: Rows,
    folds: Sequence[Fold],
    first: Model,
    train: Callable[[Session, Rows, int], Model],
) -> Member:
    """`first` has been trained on the first fold already."""

    def task(aside: Session, k: int) -> Model:
        seen, held = folds[k].split(rows)
        model = train(aside, seen, k)
        aside.test(model, held)
        return model

    models = [first, *session.side_by_side(task, range(1, len(folds)))]
    parts = [HeldOut(fold.held, model.predict(rows.x[fold.held])) for fold, model in zip(folds, models, strict=True)]
    return Member(kind, [model.predict for model in models], HeldOut.join(parts))


class Blend:
    """The members were held to the same folds. Each output has its own shares of them."""

    def __init__(self, rows: Rows, members: Sequence[Member], points: Floats) -> None:
        """At `points`, which none has seen, a member's models show how much averaging them will gain."""
        held = rows.take(members[0].held_out.which)
        misses = np.array([held.misses(member.held_out.predicted) for member in members])
        scatter = [np.var([predict(points) for predict in member.models], axis=0).mean(axis=0) for member in members]
        gains = np.array(scatter) * held.counts
        if rows.alike:
            shares = _stack(misses.reshape(len(members), -1), gains.sum(axis=1), held.n)[:, None]
        else:
            shares = np.column_stack(list(map(_stack, misses.transpose(2, 0, 1), gains.T, held.counts)))
        self._members = [(member, share) for member, share in zip(members, shares, strict=True) if share.any()]
        predicted = sum(share * member.held_out.predicted for member, share in self._members)
        self.held_out = HeldOut(members[0].held_out.which, np.asarray(predicted))

    def share_of(self, kind: str) -> float:
        return sum(float(share.mean()) for member, share in self._members if member.kind == kind)

    def predict(self, x: Floats) -> tuple[Floats, Floats]:
        """The average, and the variance of the models about it."""
        mean, square = np.zeros((2, len(x), self.held_out.predicted.shape[1]))
        for member, share in self._members:
            for predict in member.models:
                values = predict(x)
                mean += share / len(member.models) * values
                square += share / len(member.models) * values**2
        return mean, np.maximum(square - mean**2, 0)


def _stack(misses: Floats, gains: Floats, n_rows: int) -> Floats:
    """The shares that would have given the least held-out error (Breiman, "Stacked regressions", 1996)."""
    products = misses @ misses.T
    sizes, vectors = np.linalg.eigh(products - np.diag(np.minimum(gains, _MOST_GAIN * products.diagonal())))
    products = vectors * np.maximum(sizes, _LEAST_OWN * products.diagonal().min()) @ vectors.T
    products += np.diag(products.diagonal() * (0.002 + _CAUTION / max(n_rows, 1)) + 1e-60)
    root = np.linalg.cholesky(products / products.diagonal().min())
    shares: Floats = nnls(root.T, np.linalg.solve(root, np.ones(len(root))))[0]
    shares[shares < _LEAST_SHARE * shares.sum()] = 0
    return shares / float(shares.sum())
