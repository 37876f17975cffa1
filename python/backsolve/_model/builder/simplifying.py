"""Passes over the steps of a finished trace. Values keep their numbers throughout."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..graph import MAX_VECTOR, Kind
from .tape import Step, Tape
from .terms import Mask, Terms, intercept, make_terms

SMALL_MATRIX = 1024  # weights that cost less than the operations that would avoid them
_NARROW = 16  # values, up to which gathering a step's operands costs less than an operation of its own
_MOST_CANCELLATION = 1e4  # folding may cost this many roundings, of a value that was scaled to be near 1


def simplify(tape: Tape, outputs: Terms) -> list[Step]:
    """New steps in order of evaluation. The last one has no values, and its operand is the outputs."""
    steps = _pruned([*tape.steps[2:], Step(Kind.SELECT, np.arange(0), (outputs,))], tape.n_values)
    _fold_products(steps, tape.n_values)
    steps = _batched(_pruned(steps, tape.n_values), tape.n_values)
    _absorb_scalings(steps, tape.n_values)
    _align(steps, tape.n_values)
    return steps


def is_delicate(terms: Terms, weights: Any) -> Mask:
    """Whether moving each term's offset into the biases of a product would lose digits."""
    return np.asarray(abs(terms["scale"] * terms["offset"]) * abs(weights).max(axis=0, initial=1) > _MOST_CANCELLATION)


def count_reads(steps: list[Step], n_values: int) -> NDArray[np.intp]:
    read = [terms["value"].ravel() for step in steps for terms in step.operands]
    return np.bincount(np.concatenate(read), minlength=n_values)


def _owners(steps: list[Step], n_values: int) -> NDArray[np.intp]:
    """The position of the step that gives each value; -1 for inputs and constants."""
    owners = np.full(n_values, -1)
    for k, step in enumerate(steps):
        owners[step.values] = k
    return owners


def _is_plain_product(step: Step) -> bool:
    return step.kind == Kind.PRODUCT and len(step.values) == 1


def _part(step: Step, chosen: Any) -> Step:
    """Some of the values of an elementwise step, or of each run of a product."""
    if step.kind != Kind.PRODUCT:
        return replace(
            step, values=step.values[chosen], operands=tuple(terms[chosen].copy() for terms in step.operands)
        )
    biases = np.broadcast_to(step.biases, len(step.weights))[chosen]
    return replace(step, values=step.values[:, chosen], weights=step.weights[chosen], biases=biases)


def _pruned(steps: list[Step], n_values: int) -> list[Step]:
    """Copies, without the values on which no output depends."""
    live = np.zeros(n_values, bool)
    kept = [replace(steps[-1], operands=(steps[-1].operands[0].copy(),))]
    live[kept[0].operands[0]["value"]] = True
    for step in reversed(steps[:-1]):
        needed: Any = live[step.values]
        if not needed.any():
            continue
        if step.kind == Kind.PRODUCT:
            runs, needed = needed.any(axis=1), needed.any(axis=0)
            step = replace(step, values=step.values[runs], operands=(step.operands[0][runs],))
        kept.append(_part(step, slice(None) if needed.all() else needed))
        for terms in kept[-1].operands:
            live[terms["value"]] = True
    return kept[::-1]


def _fold_products(steps: list[Step], n_values: int) -> None:
    """Multiply out products of products, unless the factors are cheaper."""
    owners = _owners(steps, n_values)
    sources = [{int(k) for terms in step.operands for k in np.unique(owners[terms["value"]])} for step in steps]
    n_readers = Counter(k for read in sources for k in read)
    for outer, read in zip(steps, sources, strict=True):
        for k in sorted(read - {-1}) if _is_plain_product(outer) else ():
            inner, terms = steps[k], outer.operands[0][0]
            at = owners[terms["value"]] == k
            if not _is_plain_product(inner) or is_delicate(terms[at], outer.weights[:, at]).any():
                continue
            saved = (inner.weights.size if n_readers[k] == 1 else 0) + (0 if at.all() else SMALL_MATRIX)
            if len(outer.weights) * (inner.weights.shape[1] - at.sum()) > saved:
                continue
            rows = np.searchsorted(inner.values[0], terms["value"][at])
            factor = outer.weights[:, at] * terms["scale"][at]
            outer.biases = outer.biases + factor @ inner.biases[rows] + outer.weights[:, at] @ intercept(terms[at])
            outer.weights = np.hstack([outer.weights[:, ~at], factor @ inner.weights[rows]])
            outer.operands = (np.concatenate([terms[~at], inner.operands[0][0]])[None],)


def _batched(steps: list[Step], n_values: int) -> list[Step]:
    """Join like steps that are equally far from the inputs, and so cannot depend on each other."""
    depths = np.zeros(n_values, int)
    levels = defaultdict(list)
    for step in steps[:-1]:
        depths[step.values] = depth = 1 + max(depths[terms["value"]].max() for terms in step.operands)
        levels[depth].append(step)
    batched: list[Step] = []
    products = np.full(n_values, -1)  # the position in `batched` of the product that gives each value
    for depth in sorted(levels):
        groups: dict[Hashable, list[Step]] = defaultdict(list)
        widths: Counter[Hashable] = Counter()
        for step in levels[depth]:
            key = _likeness(step, products) if step.values.size <= MAX_VECTOR // 2 else step
            groups[key, widths[key] // (MAX_VECTOR // 2)].append(step)
            widths[key] += step.values.size
        for group in groups.values():
            batched.append(_joined(group))
            if group[0].kind == Kind.PRODUCT:
                products[batched[-1].values] = len(batched) - 1
    return [*batched, steps[-1]]


def _likeness(step: Step, products: NDArray[np.intp]) -> Hashable:
    """Equal for steps that should be joined."""
    if step.kind == Kind.PRODUCT:
        return step.operands[0].tobytes() if _is_plain_product(step) else step
    if step.kind == Kind.SCALE and (source := products[step.operands[0]["value"][0]]) >= 0:
        return step.activation, int(source)  # together they may fuse with the product
    return (step.kind, step.activation) if len(step.values) <= _NARROW else step


def _joined(group: list[Step]) -> Step:
    first = group[0]
    if len(group) == 1:
        return first
    values = np.hstack([step.values for step in group])
    if first.kind == Kind.PRODUCT:
        weights, biases = np.vstack([step.weights for step in group]), np.hstack([step.biases for step in group])
        return replace(first, values=values, weights=weights, biases=biases)
    operands = tuple(map(np.concatenate, zip(*(step.operands for step in group), strict=True)))
    return _part(replace(first, values=values, operands=operands), np.argsort(operands[0]["value"], kind="stable"))


def _absorb_scalings(steps: list[Step], n_values: int) -> None:
    """Move into a product's weights and biases whatever all readers of a value do to it: the offset, or everything."""
    operands = [terms for step in steps for terms in step.operands]
    reads = np.concatenate([terms.ravel() for terms in operands])
    usual = make_terms(np.arange(n_values))
    usual[reads["value"]] = reads
    same_offset, same_term = np.ones((2, n_values), bool)
    same_offset[reads["value"][reads["offset"] != usual["offset"][reads["value"]]]] = False
    same_term[reads["value"][reads != usual[reads["value"]]]] = False

    lose_offset, lose_all = np.zeros((2, n_values), bool)
    for step in (step for step in steps if step.kind == Kind.PRODUCT):
        terms = usual[step.values]
        alike = {name: (terms[name] == terms[name][0]).all(axis=0) for name in ("scale", "offset", "shift")}  # by run
        offset = lose_offset[step.values] = same_offset[step.values].all(axis=0) & alike["offset"]
        whole = lose_all[step.values] = same_term[step.values].all(axis=0) & offset & alike["scale"] & alike["shift"]
        scale = np.where(whole, terms["scale"][0], 1)
        step.weights = step.weights * scale[:, None]
        step.biases = scale * (step.biases + offset * terms["offset"][0]) + whole * terms["shift"][0]
    for terms in operands:
        terms["offset"][lose_offset[terms["value"]]] = 0
        terms["scale"][lose_all[terms["value"]]] = 1
        terms["shift"][lose_all[terms["value"]]] = 0


def _align(steps: list[Step], n_values: int) -> None:
    """Give each step's values in the order in which its only reader takes them."""
    owners, n_reads = _owners(steps, n_values), count_reads(steps, n_values)
    for k in reversed(range(len(steps))):
        for read in (terms["value"] for terms in steps[k].operands if steps[k].kind != Kind.PRODUCT):
            source = owners[read[0]]
            values = steps[source].values.ravel()
            is_whole = len(read) == len(values) == steps[source].values.shape[-1] and (owners[read] == source).all()
            if source >= 0 and is_whole and (n_reads[read] == 1).all() and (read != values).any():
                steps[source] = _part(steps[source], np.argsort(values)[np.argsort(np.argsort(read))])
