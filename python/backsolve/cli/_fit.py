"""Fit a network to a table.

Every column but the outputs is an input, except for notes, dates, empty columns
and row labels such as "id". The summary says which were left out. Text that
repeats a few labels, such as yes and no, is a category.

examples:
  backsolve fit concrete.csv --outputs strength -o concrete.npz
  backsolve fit runs.xlsx --outputs heating,cooling --ignore batch --hidden 16,16 -o runs.npz
"""

import argparse
import re
import warnings
from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import OutlierWarning, fit
from .._arguments.categories import LabelError, Labels, with_labels
from .._arguments.tables import Floats, quote
from ._common import add_output, add_running, add_table, check_output, counted, say
from ._info import describe
from ._labels import labels_among, seen_once, why_no_setting
from ._names import folded, split

if TYPE_CHECKING:
    from .tables import Batch, Table

# What people and pandas call a column of row labels. The values must agree: "NO" is also a gas, and "ID" a diameter.
_LABEL = re.compile(r"\W*(|index|row|column0|unnamed: 0|__index_level_\d+__|(.*[ _])?(id|no|nr))\W*")
_DATE = re.compile(r"(.*[ _])?(date|datum|datetime|timestamp)([ _].*)?|day")
_NOTES = re.compile(r"(.*[ _])?(note|comment|remark)s?")
_MOST_NOTES = 20
_LEAST_ROWS_FOR_SUMS = 5  # with fewer, a row may well be the sum of the others by design


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_table(parser, "examples")
    add_output(parser, "MODEL", ".npz or .onnx")
    columns = parser.add_argument_group("columns")
    listed: dict[str, Any] = {"action": "append", "default": [], "metavar": "NAME[,NAME]"}
    columns.add_argument("--outputs", required=True, help="what the network predicts", **listed)
    choice = columns.add_mutually_exclusive_group()
    choice.add_argument("--inputs", help="what it predicts them from (default: the other columns)", **listed)
    choice.add_argument("--ignore", help="columns to leave out", **listed)
    columns.add_argument("--groups", metavar="NAME", help="the column whose labels say which rows to hold out together")
    logarithms = columns.add_mutually_exclusive_group()
    logarithms.add_argument("--log", help="columns to model by their logarithms (default: auto)", **listed)
    logarithms.add_argument("--no-log", action="store_true", help="take no logarithms")
    columns.add_argument("--keep-outliers", action="store_true", help="believe every row")
    network = parser.add_argument_group("the network")
    network.add_argument("--hidden", type=_widths, default="auto", metavar="N[,N]", help="layer widths (default: auto)")
    network.add_argument("--activation", default="auto", metavar="NAME", help="of hidden layers (default: auto)")
    network.add_argument("--sparsity", type=float, default=0.0, metavar="VALUE", help="L1/2 penalty (default: 0)")
    network.add_argument(
        "--effort", type=float, default=1.0, metavar="FACTOR", help="more work, less error (default: 1)"
    )
    network.add_argument("--max-epochs", type=int, metavar="N", help="stop after so many")
    network.add_argument("--seed", type=int, default=0, metavar="N", help="of the first weights (default: 0)")
    add_running(parser)


def run(arguments: argparse.Namespace) -> None:
    from .tables import open_table

    check_output(arguments.out, (".npz", ".onnx"), arguments.table)
    wanted = [name for text in arguments.outputs + arguments.inputs for name in {text, *split(text)}]
    with open_table(arguments, wanted) as table:
        batches = list(table.batches())
    if not (n_rows := sum(len(batch.rows) for batch in batches)):
        raise ValueError(f"{table.path} has no rows below its header")
    outputs = table.lookup.find_listed(arguments.outputs)
    inputs = table.lookup.find_listed(arguments.inputs)
    if both := set(inputs) & set(outputs):
        raise ValueError(f"{table.names[min(both)]!r} is in both --inputs and --outputs")
    groups = table.lookup.find([arguments.groups]) if arguments.groups else []
    inputs = inputs or _choose_inputs(table, batches, {*outputs, *groups, *table.lookup.find_listed(arguments.ignore)})
    names = [table.names[i] for i in inputs + outputs]
    table.lookup.find(names)  # refuses a name that two columns have

    categories = {i: labels for i in inputs if (labels := _labels_of(table, batches, i))}
    numbers = np.block(
        [
            [table.numbers(batch, inputs, categories, finite=True), table.numbers(batch, outputs, {})]
            for batch in batches
        ]
    )
    rows = np.concatenate([batch.rows for batch in batches])
    for row, k in np.argwhere(np.isinf(numbers[:, len(inputs) :]))[:1]:
        raise ValueError(
            f"{table.place(rows[row], outputs[k])}: {numbers[row, len(inputs) + k]} is not a finite number"
        )
    for k, count in enumerate(np.isnan(numbers[:, len(inputs) :]).sum(axis=0)[:_MOST_NOTES]):
        if count:
            say(f"{table.names[outputs[k]]!r} is empty in {counted(count, 'row')}: taken as not measured")
    labelled = {k: categories[i] for k, i in enumerate(inputs) if i in categories}
    if _ends_in_sums(np.nan_to_num(np.delete(numbers, list(labelled), axis=1))):
        raise ValueError(f"{table.path}, row {rows.max()} is the total of the rows above it; remove it")
    columns = list(zip(names, with_labels(numbers, labelled), strict=True))
    X, Y = dict(columns[: len(inputs)]), dict(columns[len(inputs) :])
    with warnings.catch_warnings(action="ignore", category=OutlierWarning):  # the note below counts as the file does
        net = fit(X, Y, **_options(arguments, table, batches, groups))
    if net.report and (outliers := rows[list(net.report.outliers)]).size:
        listed = ", ".join(map(str, outliers[:_MOST_NOTES])) + (", ..." if len(outliers) > _MOST_NOTES else "")
        say(f"Left out outliers in {counted(len(outliers), 'row')}: {listed} (--keep-outliers believes every row)")
    net.save(arguments.out)
    say(f"{describe(net)}\n\nFitted {counted(n_rows, 'row')} and wrote {arguments.out}")


def _options(
    arguments: argparse.Namespace, table: "Table", batches: list["Batch"], groups: list[int]
) -> dict[str, Any]:
    plain = ("hidden", "activation", "sparsity", "effort", "max_epochs", "seed", "workers", "progress")
    options = {name: getattr(arguments, name) for name in plain}
    if arguments.log or arguments.no_log:
        options["log"] = [table.names[i] for i in table.lookup.find_listed(arguments.log)]
    if arguments.keep_outliers:
        options["outliers"] = False
    for position in groups:
        options["groups"] = labels = []
        for batch in batches:
            for row, label in zip(batch.rows, batch.columns[position].to_pylist(), strict=True):
                if label is None or not (text := str(label).strip()):
                    raise ValueError(f"{table.place(row, position)}: an empty cell names no group")
                labels.append(text)
    return options


def _widths(text: str) -> str | tuple[int, ...]:
    if text != "auto" and not re.fullmatch(r"\d+(, ?\d+)*", text):
        raise argparse.ArgumentTypeError(f"got {text!r}; expected 'auto' or whole numbers, like 16,16")
    return text if text == "auto" else tuple(map(int, text.split(",")))


def _choose_inputs(table: "Table", batches: list["Batch"], excluded: set[int]) -> list[int]:
    from .tables.arrow import extension_name
    from .tables.labels import count_labels
    from .tables.numbers import are_day_numbers, are_distinct_integers, has_quantities

    inputs = []
    for position, name in enumerate(table.names):
        if position in excluded:
            continue
        cells = [batch.columns[position] for batch in batches]
        is_label = table.has_header and _LABEL.fullmatch(folded(name))
        is_coded = table.schema and extension_name(table.schema.field(position))  # as a period is, by an integer
        if is_coded or not (position in table.uncalculated or has_quantities(cells)):
            counts = Counter[str]() if is_coded else count_labels(cells)
            if reason := _why_no_input(name, counts, sum(map(len, cells))):
                say(f"Left out {name!r}: {reason}")
            else:
                inputs.append(position)
        elif position >= table.n_stored or (is_label and are_distinct_integers(cells)):
            say(f"Left out {name!r}: it labels the rows (--inputs overrides this)")
        elif _DATE.fullmatch(folded(name)) and are_day_numbers(cells):
            say(f"Left out {name!r}: it holds dates, as a spreadsheet numbers them (--inputs overrides this)")
        else:
            inputs.append(position)
    if not inputs:
        raise ValueError(f"{table.path} has no column of numbers left for the inputs, nor one of labels")
    return inputs


def _why_no_input(name: str, counts: Counter[str], n_rows: int) -> str | None:
    """Of a column without numbers, from how often it has each text."""
    if not counts:
        return "it holds no numbers"
    try:
        labels_among(counts)
    except LabelError as error:
        return f"it holds no numbers, and is no category: {error}"
    is_aside = _LABEL.fullmatch(folded(name)) or _NOTES.fullmatch(folded(name))
    reason = "it names or describes the rows" if is_aside else why_no_setting(counts, n_rows)
    return reason and f"it holds no numbers, and {reason} (--inputs makes it a category)"


def _labels_of(table: "Table", batches: list["Batch"], position: int) -> Labels | None:
    """Those of an input, if it is a category."""
    from .tables.labels import count_labels
    from .tables.numbers import has_quantities

    cells = [batch.columns[position] for batch in batches]
    if position in table.uncalculated or has_quantities(cells) or not (counts := count_labels(cells)):
        return None
    try:
        labels = labels_among(counts)
    except LabelError as error:
        raise ValueError(f"{table.names[position]!r} holds no numbers, and is no category: {error}") from None
    if rare := seen_once(counts):
        say(f"Only one row has {quote(rare)} as its {table.names[position]!r}; check the spelling")
    return labels


def _ends_in_sums(numbers: Floats) -> bool:
    """Whether the last row is a row of totals, whatever its label says. Centred columns sum to 0 and prove nothing."""
    last, above = numbers[-1], numbers[:-1]
    if len(above) < _LEAST_ROWS_FOR_SUMS:
        return False
    return bool(np.allclose(last, above.sum(0), rtol=1e-3, atol=0) and (abs(last) > 2 * abs(above).max(0)).any())
