"""The domain and error of a traced function, from those of the networks that it calls."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._arguments.tables import Floats
from .builder import Traced, apply, build, trace
from .compiling import evaluate
from .description import Description
from .domain import EDGE, MOST_RELATIONS, RELATION_TOLERANCE, Error, Support
from .estimation.error import fit_loadings
from .graph import MAX_VALUES, MAX_VECTOR, Graph
from .nesting import Call

_MOST_PATTERNS, _FEWEST_PATTERNS = 64, 8
_STEP = 0.01  # of the finite differences, in standard deviations
_SAMPLE, _SAMPLE_VALUES = 2000, 1 << 20  # on which the correlations are averaged


def composed_support(x: Traced, calls: Sequence[Call], limits: tuple[Floats, Floats] | None) -> Support | None:
    """A point is inside if all that each network is given lies inside that network's domain."""
    given: dict[Support, list[Any]] = {}
    for net, terms, _ in x.tape.calls:
        if net.known_support and terms["row"].any():
            given.setdefault(net.known_support, []).append(terms)
    if not given:
        return None
    novelties, others, relations = [], [], []
    for support, parts_given in given.items():
        points = np.concatenate(parts_given)
        rows = points["row"].max(axis=1)  # a call may have several points for each row, or only some rows
        by_row = np.stack([points[rows == row + 1] for row in range(len(x))])
        values: Any = apply(support.monitor, Traced(x.tape, by_row))
        n_limits = support.monitor.n_outputs - support.n_relations
        novelties.append(values[..., 0])
        others.append(values[..., 1:n_limits].reshape(len(x), -1))
        relations.append(values[..., n_limits:].reshape(len(x), -1))
    related: Any = np.hstack(relations)
    related = related[:, np.sort(np.unique(related.terms[0], return_index=True)[1])]
    other = np.hstack([*others, abs(related[:, MOST_RELATIONS:]) * (EDGE / RELATION_TOLERANCE)])
    parts = [part.max(axis=1, keepdims=True) for part in (np.hstack(novelties), other) if part.size]
    monitor = build(np.hstack([*parts, related[:, :MOST_RELATIONS]]))
    return Support(monitor, monitor.n_outputs - len(parts), limits and _sampler(calls, *limits))


def _sampler(calls: Sequence[Call], lower: Floats, upper: Floats) -> Graph | None:
    """An input is drawn by the first network that it reaches unchanged, or else evenly within its bounds."""
    p, is_open, served = len(lower), np.ones(len(lower), bool), []
    for net, positions in calls:
        outer, inner = np.unique(positions, return_index=True)
        if net.known_support and (new := (outer >= 0) & is_open[outer]).any():
            if not net.known_support.sampler:
                return None
            served.append((net.known_support.sampler, outer[new], inner[new]))
            is_open[outer[new]] = False
    if not served or not np.isfinite((upper - lower)[is_open]).all():
        return None
    start = p + int(is_open.sum())
    draws: Any = trace(start + sum(sampler.n_inputs - len(outer) for sampler, outer, _ in served))
    x = draws[:, :p].copy()
    x[:, is_open] = lower[is_open] + draws[:, p:start] * (upper - lower)[is_open]
    for sampler, outer, inner in served:
        own: Any = np.zeros_like(draws, shape=(1, sampler.n_inputs))
        rest = np.setdiff1d(range(sampler.n_inputs), inner)
        own[:, inner], own[:, rest] = draws[:, outer], draws[:, start : start + len(rest)]
        normals = rest[rest < sampler.n_outputs]  # for the inputs that it is given otherwise
        own[:, normals] = (2 * own[:, normals] - 1) * 1.5
        x[:, outer] = apply(sampler, own)[:, inner]
        start += len(rest)
    return build(x)


def composed_error(net: Description, first: Traced, run: Callable[[Traced], Sequence[Traced]]) -> Error | None:
    """To first order, by tracing again with patterns of error added to the inner networks' outputs.

    A network errs alike wherever it is given the same values, and independently elsewhere. The error is unknown if
    that of any inner network is, or if carrying it through would pass the limits on a graph.

    Args:
        net: The function's network.
        first: The inputs of its first trace.
        run: The function.
    """
    calls = [(inner, terms) for inner, terms, _ in first.tape.calls]
    if not calls or not all(inner.error for inner, _ in calls):
        return None
    widths = [max(inner.error.std.widths) * -(-len(terms) // len(first)) for inner, terms in calls if inner.error]
    room = min(MAX_VECTOR // max(*net.graph.widths, *widths), MAX_VALUES // (6 * net.graph.starts[-1])) - 1
    patterns = _patterns(calls, min(room, _MOST_PATTERNS))
    if patterns is None:
        return None
    p, k, upcoming = net.graph.n_inputs, patterns[0].shape[1], iter(patterns)
    try:
        both: Any = trace(p + k, rows=len(first))

        def disturb(inner: Description, rows: Traced, outputs: Traced) -> Any:
            assert inner.error
            owners = np.maximum(rows.terms["row"].max(axis=1) - 1, 0)
            shifts = np.stack([both[row, p:] @ pattern for row, pattern in zip(owners, next(upcoming), strict=True)])
            return outputs + apply(inner.error.std, rows) * shifts

        both.tape.disturb = disturb
        disturbed = build(*run(both[:, :p].copy()))
        x: Any = trace(p)
        probes = np.hstack([np.repeat(x, k + 1, axis=0), np.vstack([np.zeros(k), _STEP * np.eye(k)])])
        y: Any = apply(disturbed, probes)  # type: ignore[arg-type]
        std = build(np.sqrt(np.square(y[1:] - y[0]).sum(axis=0)) / _STEP)
    except ValueError:
        return None
    return Error(std, _loadings(net, disturbed, std))


def _patterns(calls: Sequence[tuple[Description, Any]], most: int) -> list[Floats] | None:
    """For each call (points, k, m): what each of k unit normals adds to each point's outputs, in their stds."""
    places: dict[tuple[Any, bytes], int] = {}
    by_call = []
    for inner, terms in calls:
        unmarked = terms.copy()
        unmarked["row"] = 0
        by_call.append([places.setdefault((inner.error, point.tobytes()), len(places)) for point in unmarked])
    sizes = [len(error.loadings) for error, _ in places]
    if most < min(sum(sizes), _FEWEST_PATTERNS):
        return None
    rng, blocks = np.random.default_rng(0), []
    for (error, _), start in zip(places, np.cumsum([0, *sizes]), strict=False):
        m, shared = error.loadings.shape
        if sum(sizes) <= most:
            variances, axes = np.linalg.eigh(error.loadings @ error.loadings.T + np.diag(error.own**2))
            blocks.append(np.eye(sum(sizes), m, -start) @ (axes * np.sqrt(np.maximum(variances, 0))).T)
        else:  # random patterns, which give a variance to within about sqrt(2 / most)
            mixing = np.linalg.qr(rng.normal(size=(most, most)))[0][:, np.arange(shared) % most]
            block = mixing @ error.loadings.T + rng.choice([-1, 1], (most, m)) * error.own / np.sqrt(most)
            blocks.append(block / np.linalg.norm(block, axis=0))
    return [np.stack([blocks[place] for place in own]) for own in by_call]


def _loadings(net: Description, disturbed: Graph, std: Graph) -> Floats:
    """The correlations vary from point to point; these are their average over the domain."""
    p, rng = net.graph.n_inputs, np.random.default_rng(0)
    n = int(np.clip(_SAMPLE_VALUES // max(p, std.n_outputs), 50, _SAMPLE))
    x = rng.normal(size=(n, p))
    with np.errstate(all="ignore"):
        if net.support and (sampler := net.support.sampler):
            x = evaluate(sampler, np.hstack([x, rng.random((n, sampler.n_inputs - p))]))
        if net.bounds:
            lower, upper = net.bounds
            evenly = np.where(np.isfinite(upper - lower), lower + rng.random((n, p)) * (upper - lower), x)
            x = np.clip(x if net.support and net.support.sampler else evenly, lower, upper)
        shifts = _STEP * rng.normal(size=(n, disturbed.n_inputs - p))
        changes = evaluate(disturbed, np.hstack([x, shifts])) - evaluate(net.graph, x)
        return fit_loadings(np.nan_to_num(changes / (_STEP * evaluate(std, x)), posinf=0, neginf=0))
