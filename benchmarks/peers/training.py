"""Time an epoch beside torch-levenberg-marquardt, and a default fit beside scikit-learn's MLPRegressor, on one core.

Usage: python -m benchmarks.peers.training
"""

from functools import partial
from itertools import pairwise

import numpy as np
from threadpoolctl import threadpool_limits

import backsolve as bs

from .. import fitting
from .measure import figure, markdown, median_seconds, timed, times


def torch_epoch(x, y, sizes):
    import torch  # peers are imported late, because asv imports every module here
    from torch_levenberg_marquardt.training import LevenbergMarquardtModule

    torch.set_num_threads(1)
    torch.manual_seed(0)
    layers = [part for pair in pairwise(sizes) for part in (torch.nn.Linear(*pair), torch.nn.Tanh())]
    trainer = LevenbergMarquardtModule(torch.nn.Sequential(*layers[:-1]).double(), solve_method="cholesky")
    return partial(trainer.training_step, torch.from_numpy(x), torch.from_numpy(y))


def race_epoch(shape):
    """Ours is a whole call over its epochs, with the checks, the scaling, the evidence and the extra steps."""
    x, y, sizes = fitting.waves(shape)
    fit = partial(bs.fit, x, y, hidden=sizes[1:-1], max_epochs=fitting.EPOCHS, method="lm", workers=1)
    whole, theirs = median_seconds(fit, torch_epoch(x, y, sizes), rounds=2)
    ours = whole / fit().report.epochs
    return {
        "layers": shape,
        "rows": f"{len(x):,}",
        "backsolve": f"{figure(1e3 * ours)} ms",
        "torch-levenberg-marquardt": f"{figure(1e3 * theirs)} ms",
        "lead": times(theirs / ours),
    }


def race_default(name):
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.neural_network import MLPRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    x, y, unseen, truth = fitting.table(name)
    pipeline = make_pipeline(StandardScaler(), MLPRegressor(max_iter=500, random_state=0))
    cells = {"table": name, "rows × inputs → outputs": f"{len(x):,} × {x.shape[1]} → {y.shape[1]}"}
    peer = TransformedTargetRegressor(pipeline, transformer=StandardScaler())
    for label, fit in {"backsolve": partial(bs.fit, workers=1), "MLPRegressor": peer.fit}.items():
        seconds, model = timed(fit, x, y.squeeze())
        error = fitting.relative_error(np.reshape(model.predict(unseen), truth.shape), truth)
        cells[label] = f"{error:.2g}% in {seconds:.2g} s"
    return cells


def main():
    with threadpool_limits(1):
        print(markdown([race_epoch(shape) for shape in fitting.SHAPES]), end="\n\n", flush=True)
        print(markdown([race_default(name) for name in fitting.TABLES]))


if __name__ == "__main__":
    main()
