"""Find the inputs that give each row's outputs.

The table's columns are kept; the inputs, status, misfit, novelty and the
names of the inputs that are at_bound follow them. An
empty target means "any value". A column that is named like an input fixes it
row by row, unless the table has every input; --fix NAME picks such columns.
A column that nearly names an input needs --rename, or --keep to pass it through.
Each category must be known, from its column or as in --fix ligand=XPhos.
Targets that are not met are results, and the exit status is still 0.

examples:
  backsolve invert concrete.npz strengths.csv -o mixes.csv --fix age_days=28
  backsolve invert concrete.npz orders.xlsx -o mixes.csv --bounds cement=:300
  backsolve invert model.onnx spectra.parquet -o out.parquet --bounds=-1:1 --sigma 0.01
"""

import argparse
import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import Status, invert
from .._arguments.categories import with_labels
from .._arguments.columns import Columns
from .._arguments.tables import Floats, quote
from .._invert.result import tally_bounds
from .._network import Network, load
from ._common import add_model, add_output, add_running, add_table, aligned, counted, say
from ._labels import position_of
from ._names import Names

if TYPE_CHECKING:
    from .tables import Table

_MOST_LISTED = 20  # columns in a line of the summary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_table(parser, "targets")
    add_output(parser)
    group = parser.add_argument_group("the problem (each may be repeated; where [NAME=] is left out, for all)")
    for option, metavar, text in (
        ("--fix", "NAME[=VALUE]", "a known input; without a value, it comes from the table's column"),
        ("--keep", "NAME[,NAME]", "columns that only pass through, though they are named like inputs"),
        ("--bounds", "[NAME=]LOW:HIGH", "limits of an input; a side left out is the model's"),
        ("--outputs", "NAME[,NAME]", "aim at these outputs only"),
        ("--sigma", "[NAME=]VALUE", "the noise on an output"),
        ("--tol", "[NAME=]VALUE", "how near to an output counts as met"),
    ):
        group.add_argument(option, action="append", default=[], metavar=metavar, help=text)
    add_running(parser)


def run(arguments: argparse.Namespace) -> None:
    from ._stream import as_labels, extend_table, match_columns, open_for_model

    net = load(arguments.model)
    inputs, outputs, categories = net._inputs.labels, net._outputs.labels, net.categories
    problem = _Problem(arguments, net)
    aimed = Columns("output", len(problem.aimed), tuple(outputs[i] for i in problem.aimed))
    counts, n_empty, n_novel = np.zeros(len(Status), int), np.zeros(aimed.width, int), 0
    has_domain, n_at_bound = bool(net._description.known_support), np.zeros(len(inputs), int)

    def solve(numbers: Floats) -> list[Any]:
        nonlocal n_novel
        targets = dict(zip(aimed.labels, numbers.T, strict=False)) if arguments.outputs else numbers[:, : aimed.width]
        labelled = {k: categories[name] for k, name in enumerate(known.values()) if name in categories}
        columns = with_labels(numbers[:, aimed.width :], labelled)
        fixed = problem.fixed | dict(zip(known.values(), columns, strict=True))
        result = invert(net, targets, fixed=fixed or None, **problem.options, workers=arguments.workers, progress=False)
        counts[:] += np.bincount(result.status, minlength=len(Status))
        n_empty[:] += np.isnan(numbers[:, : aimed.width]).sum(axis=0)
        n_novel += int(np.sum(result.novelty > 1))
        x = [as_labels(c, categories[n]) if n in categories else c for n, c in zip(inputs, result.x.T, strict=True)]
        n_at_bound[:] += result.at_bound.sum(axis=0)
        verdicts = as_labels(result.status, [status.name for status in Status])
        return [*x, verdicts, result.misfit, *[result.novelty] * has_domain, as_labels(*result._bound_names())]

    with open_for_model(arguments, aimed.labels) as table:
        used = match_columns(table, aimed if arguments.outputs else net._outputs, rivals=inputs + outputs)
        known = problem.known_columns(table, used)
        if known:
            say(f"Known inputs, from the table: {quote(list(known.values()))}")
        added = [*inputs, "status", "misfit", *["novelty"] * has_domain, "at_bound"]
        n_rows = extend_table(arguments, table, used | known, added, solve, categories, superseded=known)
    say(f"Wrote {counted(n_rows, 'row')} to {arguments.out}")
    if n_rows:
        tally = zip(Status, counts, strict=True)
        say(aligned([(f"  {status.name}", f"{count:,}", f"{count / n_rows:.2%}") for status, count in tally if count]))
    if n_empty.any():
        empty = [f"{count:,} in {name!r}" for name, count in zip(aimed.labels, n_empty, strict=True) if count]
        more = f" and more in {counted(len(empty[_MOST_LISTED:]), 'other column')}" if empty[_MOST_LISTED:] else ""
        say(f"Empty targets, which mean any value: {', '.join(empty[:_MOST_LISTED])}{more}")
    if n_novel:
        say(f"{counted(n_novel, 'answer')} unlike the training inputs (novelty above 1), where the model may be wrong")
    if n_at_bound.any():
        say(f"On a bound, past which the answer may lie: {tally_bounds(inputs, n_at_bound)}")


class _Problem:
    """The options, checked against the model."""

    def __init__(self, arguments: argparse.Namespace, net: Network) -> None:
        self._net, self._kept = net, arguments.keep
        self._lookup = {c.kind: Names(arguments.model, c.kind, c.labels) for c in (net._inputs, net._outputs)}
        self.aimed = self._lookup["output"].find_listed(arguments.outputs) or list(range(net._outputs.width))
        bare = [text for text in arguments.fix if "=" not in text or self._lookup["input"].get(text) is not None]
        self._from_table = [net._inputs.labels[i] for i in self._lookup["input"].find_listed(bare)]
        self.fixed = self._values([text for text in arguments.fix if text not in bare])
        if twice := [name for name in self._from_table if name in self.fixed]:
            raise ValueError(f"--fix gives {quote(twice)} both with a value and without one")
        self._bounded = self._assignments([text for text in arguments.bounds if "=" in text], net._inputs)
        self.options: dict[str, Any] = {
            "bounds": self._bounds(arguments.bounds) or None,
            "sigma": self._numbers("--sigma", arguments.sigma, net._outputs) or None,
            "tol": self._numbers("--tol", arguments.tol, net._outputs) or None,
        }

    def known_columns(self, table: "Table", targets: dict[int, str]) -> dict[int, str]:
        """The inputs that the table gives, by the position of their columns."""
        inputs = self._net._inputs.labels
        rivals = inputs + self._net._outputs.labels
        kept = set(table.lookup.find_listed(self._kept))
        if self._from_table:
            known = dict(zip(table.lookup.find(self._from_table, rivals), self._from_table, strict=True))
        else:
            known = self._named_like_inputs(table, targets, kept)
        if both := sorted(kept & {*known, *targets}):
            raise ValueError(f"--keep names {quote([table.names[i] for i in both])}, which the problem needs")
        for name, labels in self._net.categories.items():
            if name not in self.fixed and name not in known.values():
                raise ValueError(
                    f"invert does not choose a category, so {name!r} must be fixed: give --fix "
                    f"{shlex.quote(f'{name}={labels[0]}')}, or --fix {shlex.quote(name)} for a column of labels"
                )
        return known

    def _named_like_inputs(self, table: "Table", targets: dict[int, str], kept: set[int]) -> dict[int, str]:
        inputs = self._net._inputs.labels
        rivals = inputs + self._net._outputs.labels
        found = {i: name for name in inputs if (i := table.lookup.get(name, rivals)) is not None and i not in targets}
        if len(found) == len(inputs) and not kept & set(found):
            which = "no number" if self._net.categories else "none"
            say(f"The table has every input, so {which} is taken as known; name those that are with --fix NAME")
            return {i: name for i, name in found.items() if name in self._net.categories and name not in self.fixed}
        settled = {*self.fixed, *self._bounded}
        sought = [name for name in inputs if name not in settled and name not in found.values()]
        near = {i: name for i, name in table.lookup.near(sought, rivals).items() if i not in kept and i not in targets}
        if near:
            columns = [table.names[i] for i in near]
            raise ValueError(
                f"{table.path} has {quote(columns)}, much like the model's {quote(list(near.values()))}. "
                f"To take the values as known, in the model's units, give {table.lookup.renaming(near)}; "
                f"to pass them through, give {' '.join(f'--keep {shlex.quote(name)}' for name in columns)}"
            )
        return {i: name for i, name in found.items() if name not in settled and i not in kept}

    def _assignments(self, texts: Sequence[str], columns: Columns) -> dict[str, str]:
        """[NAME=]VALUE arguments, by the model's spelling of each name. A value with a name beats one without."""
        named = [text.rpartition("=") for text in texts if "=" in text]
        positions = self._lookup[columns.kind].find([name for name, _, _ in named])
        for_all = {name: text for text in texts if "=" not in text for name in columns.labels}
        return for_all | {columns.labels[i]: value for i, (_, _, value) in zip(positions, named, strict=True)}

    def _values(self, texts: Sequence[str]) -> dict[str, Any]:
        """Those of --fix. A label may have an = in it, as a name may."""
        inputs, values, numbers = self._net._inputs, dict[str, Any](), []
        for text in texts:
            name, _, label = text.partition("=")
            if self._lookup["input"].get(name) not in inputs.categories:
                name, _, label = text.rpartition("=")
            if (j := self._lookup["input"].get(name)) is not None and (labels := inputs.categories.get(j)):
                values[inputs.labels[j]] = labels[position_of(f"--fix {name}", label, labels)]
            else:
                numbers.append(text)
        return values | self._numbers("--fix", numbers, inputs)

    def _numbers(self, option: str, texts: Sequence[str], columns: Columns) -> dict[str, float]:
        return {name: _number(option, name, text) for name, text in self._assignments(texts, columns).items()}

    def _bounds(self, texts: Sequence[str]) -> dict[str, tuple[float, float]]:
        net = self._net
        if not texts and not net.bounds:
            raise ValueError("the model has no bounds; give the range it was trained on with --bounds [NAME=]LOW:HIGH")
        bounds = {}
        for name, text in self._assignments(texts, net._inputs).items():
            if name in self._bounded and name in net.categories:
                raise ValueError(f"--bounds names {name!r}, which is a category; give its label with --fix")
            if name in net.categories:
                continue
            if text.count(":") != 1:
                raise ValueError(f"--bounds gives {text!r} for {name!r}; expected LOW:HIGH")
            own = [side[net._inputs.labels.index(name)] for side in net.bounds] if net.bounds else [-np.inf, np.inf]
            sides = zip(text.split(":"), own, strict=True)
            low, high = (_number("--bounds", name, side) if side.strip() else default for side, default in sides)
            bounds[name] = low, high
        return bounds


def _number(option: str, name: str, text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = np.nan
    if np.isnan(value):
        raise ValueError(f"{option} gives {text!r} for {name!r}; expected a number, like 12.5")
    return value
