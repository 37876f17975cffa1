"""Pictures of a fit and of its answers. It needs the extra ``plot``.

Each function returns a Matplotlib figure: a new one, or the empty `figure` or subfigure that it was given.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter

from ._arguments.columns import Columns
from ._arguments.tables import Floats, shared_row_labels
from ._invert import Inversion, Iteration, Status
from ._model.compiling import evaluate
from ._model.domain import EDGE
from ._network import Network, check_network
from ._runtime.optional import require

_pyplot = require("matplotlib.pyplot", "plot")
_contours = require("contourpy", "plot")

__all__ = ["answers", "descent", "history", "predictions", "profile"]

Selection = str | int | Sequence[str | int] | None

# Okabe and Ito's colours, which stay distinct for colour-blind readers
_BLUE, _ORANGE, _RED, _PURPLE, _GREY = "#0072B2", "#E69F00", "#D55E00", "#CC79A7", "0.55"
_STYLES = {
    Status.SOLVED: (_BLUE, "o"),
    Status.EXTRAPOLATED: (_PURPLE, "^"),
    Status.BEST_FIT: (_ORANGE, "s"),
    Status.LIMIT: (_RED, "x"),
}
_MOST_PANELS, _MOST_INPUTS, _MOST_POINTS, _MOST_CURVES, _MOST_TICKS = 9, 5, 5000, 50, 14
_MOST_BARS, _PROFILE_POINTS, _DRAWS, _CELLS = 300, 201, 40_000, 64
_Z = 1.96  # standard deviations in a bar or a band


def history(net: Network, *, outputs: Selection = None, figure: Any = None) -> Any:
    """The training and held-out error of each structure that `fit` tried, with a panel for each output."""
    check_network(net)
    if (report := net.report) is None:
        raise ValueError("this network has no report; expected one that backsolve.fit returned")
    chosen = _choose("outputs", outputs, net._outputs, _MOST_PANELS)
    figure, panels = _panels(figure, len(chosen), width=5.5, height=3.8)
    stages = report.history
    ticks = range(len(stages) - 1, -1, -math.ceil(len(stages) / _MOST_TICKS) or -1)
    labels = [f"{stages[i].purpose} {'-'.join(map(str, stages[i].layer_sizes))}" for i in ticks]
    for j, axes in zip(chosen, panels, strict=True):
        axes.plot([stage.rmse[j] for stage in stages], "o-", color=_BLUE, markersize=4, label="training")
        if held := [(i, stage.held_out_rmse[j]) for i, stage in enumerate(stages) if stage.held_out_rmse]:
            axes.plot(*zip(*held, strict=True), "s-", color=_ORANGE, markersize=4, label="held out")
        axes.axhline(report.rmse[j], color=_GREY, linestyle="--", linewidth=1, label="result, on all rows")
        axes.set_xticks(ticks, labels, rotation=50, ha="right", rotation_mode="anchor", fontsize="small")
        axes.set_title(_literal(net._outputs.labels[j]))
        axes.set_ylabel("RMSE")
        _log_if_wide(axes)
    panels[0].legend()
    _note_omitted(figure, chosen, outputs, net._outputs)
    return figure


def predictions(net: Network, X: Any, Y: Any, *, outputs: Selection = None, figure: Any = None) -> Any:
    """Predicted against actual values, with 95% error bars, a panel for each output. The RMSE is over all rows."""
    check_network(net)
    given = net._inputs.read("X", X)
    wanted = net._outputs.read("Y", Y)
    shared_row_labels([("X", given.row_labels), ("Y", wanted.row_labels)])
    (predicted, std), actual = net.predict(given.values, return_std=True), wanted.values
    if len(actual) != len(predicted):
        raise ValueError(f"X has {len(predicted):,} rows and Y has {len(actual):,}; expected the same number")
    chosen = _choose("outputs", outputs, net._outputs, _MOST_PANELS)
    figure, panels = _panels(figure, len(chosen), width=3.8, height=3.8)
    for j, axes in zip(chosen, panels, strict=True):
        pairs = np.column_stack([actual[:, j], predicted[:, j]])
        known = np.isfinite(pairs).all(axis=1)
        pairs, reach = pairs[known], _Z * std[known, j]
        title = _literal(net._outputs.labels[j])
        if len(pairs):
            _scatter(axes, _thinned(pairs, _MOST_POINTS), _BLUE)
            axes.plot(*[[pairs.min(), pairs.max()]] * 2, color="0.2", linewidth=1)
            title += f"\nRMSE {np.sqrt(np.mean(np.diff(pairs) ** 2)):.3g}"
            if np.isfinite(reach).any():
                x, y, half = _thinned(np.column_stack([pairs, reach]), _MOST_BARS).T
                axes.autoscale_view()
                axes.set_autoscale_on(False)  # one long bar would shrink all else
                axes.vlines(x, y - half, y + half, color=_BLUE, linewidth=0.7, alpha=0.35)
                title += f", {np.mean(abs(pairs[:, 1] - pairs[:, 0]) <= reach):.0%} within their bars"
        axes.set(title=title, xlabel="actual", ylabel="predicted", aspect="equal")
    _note_omitted(figure, chosen, outputs, net._outputs)
    return figure


def profile(
    net: Network, x: Any = None, *, inputs: Selection = None, outputs: Selection = None, figure: Any = None
) -> Any:
    """Each output against each input through the point `x`, with its 95% error band. Grey is outside the domain.

    Without `x`, the point is a typical one of the domain, or else the middle of the bounds.
    """
    check_network(net)
    across = _choose("inputs", inputs, net._inputs, _MOST_INPUTS)
    down = _choose("outputs", outputs, net._outputs, _MOST_INPUTS)
    if net.bounds is None or not np.isfinite(np.array(net.bounds)[:, across]).all():
        raise ValueError("the network has no finite bounds to draw between; expected those of net.with_domain(X)")
    point = _typical(net, *net.bounds) if x is None else net._inputs.read("x", x).values.astype(float)
    if len(point) != 1 or not np.isfinite(point).all():
        raise ValueError(f"x is {np.array2string(point, threshold=8)}; expected one row of finite inputs")
    figure = figure or _pyplot.figure(figsize=(2.6 * len(across) + 1, 2.2 * len(down) + 1), layout="constrained")
    grid = figure.subplots(len(down), len(across), sharex="col", sharey="row", squeeze=False)
    here, shown = net.predict(point)[0], []
    for i, panels in zip(across, grid.T, strict=True):
        labels, ends = net._inputs.categories.get(i), (net.bounds[0][i], net.bounds[1][i], point[0, i])
        values = np.arange(len(labels)) if labels else np.linspace(min(ends), max(ends), _PROFILE_POINTS)
        line = np.where(np.arange(net.n_inputs) == i, values[:, None], point)
        (y, std), outside = net.predict(line, return_std=True), _is_outside(net, line)
        low, high = y - _Z * std, y + _Z * std
        shown += [y, low[~outside], high[~outside]]
        for j, axes in zip(down, panels, strict=True):
            if labels:
                axes.errorbar(values, y[:, j], _Z * std[:, j], fmt="s", color=_BLUE, markersize=4)
                axes.set_xticks(values, [_literal(str(label)) for label in labels])
            else:
                axes.plot(values, y[:, j], color=_BLUE)
                axes.fill_between(values, low[:, j], high[:, j], color=_BLUE, alpha=0.2, linewidth=0)
            edges = (values[:, None] + np.ptp(values) / max(len(values) - 1, 1) * np.array([-0.5, 0.5])).ravel()
            shade = {"color": _GREY, "alpha": 0.2, "linewidth": 0, "transform": axes.get_xaxis_transform()}
            axes.fill_between(edges, 0, 1, where=outside.repeat(2), label="outside the domain", **shade)
            axes.plot(point[0, i], here[j], "o", color=_RED, markersize=4)
            axes.set(xlabel=_literal(net._inputs.labels[i]), ylabel=_literal(net._outputs.labels[j]))
            axes.label_outer()
    for j, axes in zip(down, grid[:, 0], strict=True):  # the band outside the domain would dwarf the curves
        heights = np.concatenate([part[:, j] for part in shown])
        if len(heights := heights[np.isfinite(heights)]) and (margin := 0.08 * np.ptp(heights)):
            axes.set_ylim(heights.min() - margin, heights.max() + margin)
    _note_omitted(figure, down, outputs, net._outputs)
    _note_omitted(figure, across, inputs, net._inputs)
    return figure


def _typical(net: Network, lower: Floats, upper: Floats) -> Floats:
    """The mean, unless that lies in a hole."""
    points = (net.domain.mean if net.domain else (lower + upper) / 2)[None].copy()
    categories = list(net._inputs.categories)
    points[:, categories] = np.rint(points[:, categories])
    if net.novelty(points)[0] > 1 and (draws := _draw_inputs(net, list(range(net.n_inputs)))):
        points = np.column_stack(list(draws.values()))
        points[:, categories] = np.rint(points[:, categories])
    return points[np.argsort(net.novelty(points))[:1]]


def _is_outside(net: Network, rows: Floats) -> Any:
    support = net._description.known_support
    return ~support.holds(evaluate(support.monitor, rows)) if support else np.zeros(len(rows), bool)


def descent(result: Iteration, *, figure: Any = None) -> Any:
    """The objective and the gradient's norm at each step of ``inverse_iteration(..., history=True)``, a curve a row."""
    if not isinstance(result, Iteration) or result.history is None:
        raise ValueError("result has no history; expected that of inverse_iteration(..., history=True)")
    figure, panels = _panels(figure, 2, width=4.5, height=3.5)
    rows = _thinned(np.flatnonzero(np.isfinite(result.history.objective[:, 0])), _MOST_CURVES)
    curves = {"objective": result.history.objective, "norm of the gradient": result.history.gradient_norm}
    for axes, (label, values) in zip(panels, curves.items(), strict=True):
        for row in rows:
            axes.plot(values[row, : result.n_iter[row] + 1], color=_BLUE, linewidth=1, alpha=len(rows) ** -0.25)
        axes.set(xlabel="step", ylabel=label)
        axes.set_xscale("symlog", linthresh=1, linscale=0.3)
        axes.set_xlim(left=0)
        _log_if_wide(axes)
    return figure


def answers(result: Inversion, *, inputs: Selection = None, X: Any = None, figure: Any = None) -> Any:
    """Each pair of inputs: the answers by status, the network's bounds, its domain, and training inputs `X`."""
    if not isinstance(result, Inversion):
        raise TypeError(f"result is a {type(result).__name__}; expected what backsolve.invert returns")
    net = result._net
    chosen = _choose("inputs", inputs, net._inputs, _MOST_INPUTS, last=result._fixed_inputs)
    training = None if X is None else net._inputs.read("X", X).values
    shown = {status: _thinned(np.flatnonzero(result.status == status), _MOST_POINTS) for status in _STYLES}
    size, draws = max(len(chosen) - 1, 1), _draw_inputs(net, chosen)
    figure = figure or _pyplot.figure(figsize=(2 * size + 3, 2 * size + 2.5), layout="constrained")
    grid = figure.subplots(size, size, sharex="col", sharey="row", squeeze=False)
    for row, column in np.ndindex(size, size):
        axes = grid[row, column]
        if column > row:
            axes.remove()
            continue
        pair = [chosen[column], chosen[row + 1]] if len(chosen) > 1 else chosen
        _draw_domain(axes, net, pair, training, draws)
        for status, rows in shown.items():
            if len(rows):
                points = result._points[rows][:, pair]
                if len(pair) == 1:
                    points = np.column_stack([points, rows // (result.status.size // len(result))])
                _scatter(axes, points, *_STYLES[status], label=f"{status.name} ({np.sum(result.status == status):,})")
        names = [_literal(net._inputs.labels[i]) for i in pair]
        axes.set(xlabel=names[0], ylabel=names[1] if len(pair) > 1 else "row")
        for axis, i in zip((axes.xaxis, axes.yaxis), pair, strict=False):
            if labels := net._inputs.categories.get(i):
                axis.set_ticks(range(len(labels)), [_literal(str(label)) for label in labels])
        axes.label_outer()
    place = "upper right" if size > 1 else "outside lower center"
    legend = figure.legend(*grid[0, 0].get_legend_handles_labels(), loc=place, ncols=1 if size > 1 else 3)
    for handle in legend.legend_handles:
        handle.set_alpha(1)
    _note_omitted(figure, chosen, inputs, net._inputs)
    return figure


def _draw_domain(axes: Any, net: Network, pair: list[int], training: Floats | None, draws: dict[int, Floats]) -> None:
    """Behind the answers. With a single input, only its bounds."""
    style = {"color": "0.2", "linewidth": 1}
    for side, bound in enumerate(net.bounds or ()):
        for draw, i in zip((axes.axvline, axes.axhline), pair, strict=False):
            if np.isfinite(bound[i]) and i not in net._inputs.categories:
                draw(bound[i], linestyle=":", label="bounds" if (side, i) == (0, pair[0]) else None, **style)
    if len(pair) == 1:
        return
    if training is not None:
        _scatter(axes, _thinned(training, _MOST_POINTS)[:, pair], _GREY, label="training inputs")
    if draws and net._inputs.categories.keys().isdisjoint(pair) and all(np.ptp(draws[i]) > 0 for i in pair):
        outline = _outline(np.column_stack([draws[i] for i in pair]))
        axes.add_artist(_pyplot.Line2D(*outline.T, label="domain (95%)", **style))  # so that it sets no limits


def _draw_inputs(net: Network, chosen: list[int]) -> dict[int, Floats]:
    """Some columns of many points like the training rows; none if the network has no domain."""
    support, p, rng = net._description.support, net.n_inputs, np.random.default_rng(0)
    if support and (sampler := support.sampler):
        shapes = (_DRAWS // 40, p), (_DRAWS // 40, sampler.n_inputs - p)
        parts = (evaluate(sampler, np.hstack([rng.normal(size=shapes[0]), rng.random(shapes[1])])) for _ in range(40))
        points = np.vstack([part[evaluate(support.monitor, part)[:, 0] <= EDGE][:, chosen] for part in parts])
    elif net.domain:
        moments = net.domain.mean[chosen], net.domain.covariance[np.ix_(chosen, chosen)]
        points = rng.multivariate_normal(*moments, _DRAWS, check_valid="ignore")
    else:
        return {}
    if net.bounds:
        points = points[((points >= net.bounds[0][chosen]) & (points <= net.bounds[1][chosen])).all(axis=1)]
    return dict(zip(chosen, points.T, strict=True)) if len(points) else {}


def _outline(points: Floats) -> Floats:
    """The contour of their density that holds 95% of the points, with NaN between its pieces."""
    low, high = points.min(axis=0), points.max(axis=0)
    cells = ((points - low) / (high - low) * (_CELLS - 1e-9)).astype(int) + 1  # an empty margin closes the contour
    counts = np.zeros((_CELLS + 2, _CELLS + 2))
    np.add.at(counts, tuple(cells.T), 1)
    density = np.pad(gaussian_filter(counts[1:-1, 1:-1], 1.3), 1)
    pieces = _contours.contour_generator(z=density.T).lines(np.quantile(density[tuple(cells.T)], 0.05))
    joined: Floats = np.vstack([np.empty((0, 2)), *(np.vstack([piece, [np.nan] * 2]) for piece in pieces)])
    return low + np.clip((joined - 0.5) / _CELLS, 0, 1) * (high - low)  # type: ignore[no-any-return]


def _choose(argument: str, given: Selection, columns: Columns, most: int, last: Sequence[int] = ()) -> list[int]:
    """The columns asked for, or else the first few, with those in `last` at the end."""
    if given is None:
        return sorted(range(columns.width), key=set(last).__contains__)[:most]
    keys = [given] if isinstance(given, str | int | np.integer) else list(given)
    if not keys:
        raise ValueError(f"{argument} is empty; expected names or indices")
    return [columns.find(argument, key) for key in keys]


def _note_omitted(figure: Any, chosen: list[int], given: Selection, columns: Columns) -> None:
    if given is None and len(chosen) < columns.width:
        text = f"{len(chosen)} of {columns.width:,} {columns.kind}s; choose others with {columns.kind}s="
        figure.suptitle(f"{text}\n{figure.get_suptitle()}".strip(), fontsize="medium", color="0.35")


def _panels(figure: Any, count: int, width: float, height: float) -> tuple[Any, list[Any]]:
    across = count if count <= 3 else math.ceil(math.sqrt(count))
    down = math.ceil(count / across)
    figure = figure or _pyplot.figure(figsize=(width * across, height * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, k + 1) for k in range(count)]


def _scatter(axes: Any, points: Floats, colour: str, marker: str = "o", label: str | None = None) -> None:
    alpha = min(max(10 / math.sqrt(len(points) + 1), 0.15), 0.9)
    axes.plot(*points.T, marker, color=colour, markersize=3.5, markeredgewidth=marker == "x", alpha=alpha, label=label)


def _thinned(rows: Any, most: int) -> Any:
    """At most `most` rows. They are drawn at random, since a stride could fall in step with a grid."""
    return rows if len(rows) <= most else rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]


def _log_if_wide(axes: Any) -> None:
    values = np.concatenate([[], *(line.get_ydata() for line in axes.lines)])
    positive = values[values > 0]
    if len(positive) and positive.max() > 20 * positive.min():
        axes.set_yscale("log")


def _literal(name: str) -> str:
    """A column's name, kept from being read as a formula."""
    return name.replace("$", r"\$")
