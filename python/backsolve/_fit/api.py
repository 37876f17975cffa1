"""The public function."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

from numpy.typing import ArrayLike

from .._network import Network
from .data.table import read_training_table
from .options import read_options


def fit(
    X: Any,
    Y: Any,
    *,
    hidden: Literal["auto"] | int | Sequence[int] = "auto",
    activation: str | Sequence[str] = "auto",
    output_activation: str = "identity",
    regularization: Literal["auto"] | float = "auto",
    sparsity: float = 0.0,
    goal: float | None = None,
    growth: Literal["guided", "redraw"] = "guided",
    max_width: int | None = None,
    method: Literal["auto", "lm", "gradient"] = "auto",
    step: float | None = None,
    max_epochs: int | None = None,
    sample_weight: ArrayLike | None = None,
    groups: Any = None,
    log: Literal["auto", False] | Sequence[str] = "auto",
    outliers: Literal["auto", False] = "auto",
    effort: float = 1.0,
    init: Network | None = None,
    seed: int = 0,
    workers: int | None = None,
    progress: bool | None = None,
) -> Network:
    """Fit a network to inputs ``X`` ``(n, p)`` and outputs ``Y`` ``(n, m)``, in their own units.

    Args:
        X: An array, data frame or series. Column names become the network's.
        Y: The same, for the outputs. NaN is a value that was not measured.
        hidden: The widths of the hidden layers, or ``"auto"`` to choose them on held-out rows, or to meet `goal`.
        activation: For all hidden layers, or with given widths a list; see `Network`. ``"auto"`` is ``tanh``, but
            ``silu`` in a deep network that the fit chooses.
        output_activation: For the output layer.
        regularization: ``"auto"`` sets weight decay from the Bayesian evidence. A number is the factor on the sum of
            squared weights that is added to the sum of squared errors, both in scaled units.
        sparsity: The strength of the smoothed L1/2 penalty. Pruned weights are exactly 0, and dead units are removed.
        goal: Stop at this sum of squared training errors. ``net.report.goal_met`` says whether it was reached.
        growth: ``"guided"`` keeps what was learnt and places new units where the errors are. ``"redraw"`` is the
            algorithm of Yang et al., which starts afresh with each unit.
        max_width: The most units that growth puts in a layer.
        method: ``"auto"`` suits the method to the table. ``"lm"`` is Levenberg-Marquardt, and ``"gradient"`` the
            full-batch descent of Huang et al.
        step: The step of ``"gradient"``. By default it adapts, so that the objective never rises.
        max_epochs: A limit on the epochs of the whole fit.
        sample_weight: A weight for each row's squared errors. Rows of weight 0 are left out.
        groups: A label for each row. A group is held out whole. Rows with equal inputs are always one group.
        log: The columns of `X` and `Y` that are modelled by their logarithms; the network still takes and gives your
            units. ``"auto"`` chooses those that predict better so. With False, numbers give a plain chain.
        outliers: ``"auto"`` leaves out fill values and gross errors, warns, and lists their rows in
            ``net.report.outliers``. False believes every row. For both this and `log`, ``"auto"`` applies only with
            ``method="auto"``, the default `growth`, and no `goal`, `sparsity` or `init`.
        effort: Multiplies the work that the fit may spend.
        init: A network to go on from. It keeps its activations, and grows only to meet a `goal`.
        seed: The same seed gives the same network, for any `workers`.
        workers: Threads; by default the cores that the process may use.
        progress: Whether to show a bar. By default long fits show one in a terminal or notebook.

    Returns:
        A network that knows its domain, and whose `report` tells how the fit went.
    """
    options = read_options(
        hidden=hidden,
        activation=activation,
        output_activation=output_activation,
        regularization=regularization,
        sparsity=sparsity,
        goal=goal,
        growth=growth,
        max_width=max_width,
        method=method,
        step=step,
        max_epochs=max_epochs,
        init=init,
        log=log,
        outliers=outliers,
        effort=effort,
        seed=seed,
        workers=workers,
    )
    from .run import check_size, run

    return run(read_training_table(X, Y, sample_weight, groups, init, partial(check_size, options)), options, progress)
