"""Networks from the .m files that MATLAB's genFunction writes.

The file's formulas are traced as they stand, so no helper function is trusted for its name. Its names only tell how
many inputs there are, and what range they were trained on.
"""

import re
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from .._arguments.tables import Floats
from .._model.builder import Traced, trace
from .._model.checking import check_against_source
from .._model.compiling import compile_graph
from .._model.description import Description
from .._model.graph import check_size
from .._model.ports import Ports
from .._runtime.limits import check_memory
from .matlab_evaluation import Evaluator, Scope, cell, is_cell
from .matlab_syntax import Function, parse, without_comments

_BYTES_PER_CHARACTER = 40  # at worst, while short lines or numbers are split
_TAPS = re.compile(r"\b([xa])d(\d+)[({](?::,)?mod\([xa]dts-\[?([\d ]+)", re.IGNORECASE)
_STATED_WIDTH = re.compile(r"= (?:Qx(\d{1,9})|(\d{1,9})x(?:Q|TS)) matrix, input #(\d{1,9})")


def read_matlab(file: BinaryIO, size: int) -> Description:
    check_memory(f"loading {file.name}", _BYTES_PER_CHARACTER * size)
    text = re.sub("\r\n?", "\n", file.read().decode("utf-8-sig", "replace"))
    code = without_comments(text)
    _refuse_delays(code)
    functions = parse(code)
    if not functions:
        raise ValueError("it has no function; expected one that genFunction wrote")
    name, main = next(iter(functions.items()))
    widths = _input_widths(main, text)
    check_size(n_inputs=sum(widths))
    in_rows = _takes_rows(main, code)

    def run(evaluator: Evaluator, x: Any) -> list[Any]:
        inputs = [part if in_rows else part.T for part in np.split(x, np.cumsum(widths[:-1], dtype=int), axis=1)]
        if len(inputs) > sum(parameter != "~" for parameter in main.parameters):
            inputs = [cell([[part] for part in inputs])]
        results = evaluator.call(name, inputs)
        outputs = [part for result in results for part in (result.ravel() if is_cell(result) else [result])]
        if not outputs or any(is_cell(part) or not isinstance(part, Traced | np.ndarray) for part in outputs):
            raise ValueError("its results are not all matrices of numbers")
        return outputs

    def source(rows: Floats) -> Floats:
        return ports.run(lambda x: run(Evaluator(functions, size * len(rows)), x), len(rows), rows)

    def predict(rows: Floats) -> Floats:
        compile_graph(ports.graph).predict(rows, result := np.empty((len(rows), ports.graph.n_outputs)))
        return result

    with np.errstate(all="ignore"):  # what is not finite is refused by name
        x, evaluator = trace(sum(widths), rows=2), Evaluator(functions, size)
        ports = Ports([x.lift(output) for output in run(evaluator, x)])
        bounds = _training_range(evaluator.calls, x)
    check_against_source(predict, source, sum(widths), bounds=bounds, brief=True)  # with another number of samples
    return Description(ports.graph, bounds)


def _refuse_delays(code: str) -> None:
    sources = {"x": "input", "a": "layer"}
    taps = [f"{steps.strip()} on {sources[kind.lower()]} {k}" for kind, k, steps in _TAPS.findall(code)]
    if taps or re.search(r"\b(?:tapdelay\d+|[xa]dts|[XA]d\d+)\b", code):
        named = f" ({'; '.join(dict.fromkeys(taps)):.200})" if taps else ""
        raise ValueError(f"it has tapped delays{named}, so its outputs depend on earlier time steps and not on one row")


def _input_widths(main: Function, text: str) -> list[int]:
    """From the first constant that each input meets. Only a comment tells of constant inputs that come last."""
    stated = {int(k): int(rows or columns) for rows, columns, k in _STATED_WIDTH.findall(text)}
    processed, weighted = {}, {}
    for name, value in _constants(main):
        if found := re.fullmatch(r"IW\d+_(\d+)", name):
            weighted[int(found[1])] = value.shape[1]
        elif found := re.fullmatch(r"x(\d+)_step1_(xoffset|transform|keep|keep_ind)", name):
            k = int(found[1])
            if found[2].startswith("keep"):
                processed[k] = max(int(value.max(initial=0)), stated.get(k, 0))
            else:
                processed[k] = value.shape[1] if found[2] == "transform" else value.size
    widths = stated | weighted | processed
    if not widths or sorted(widths) != list(range(1, len(widths) + 1)):
        raise ValueError("it does not look like genFunction's work: it lacks the input weights, such as IW1_1")
    return [widths[k] for k in sorted(widths)]


def _constants(main: Function) -> Iterator[tuple[str, Floats]]:
    """A field such as x1_step1.gain has the name that older releases give it, x1_step1_gain."""
    for _, node in main.body:
        match node:
            case (
                "=",
                [target],
                ("constant", np.ndarray() as value) | ("sign", _, ("constant", np.ndarray() as value)),
            ):
                match target:
                    case ("name", name):
                        yield name, value
                    case (".", ("name", name), field):
                        yield f"{name}_{field}", value


def _takes_rows(main: Function, code: str) -> bool:
    """Whether its first argument has a row for each sample, so that it starts by transposing that."""
    first = "".join(main.parameters[:1]) + r"(?:\{1(?:, *ts)?\})?"
    return bool(re.search(rf"\b({first}) *= *\1\.?'|\bQ *= *size\({first}, *1\)", code))


def _training_range(calls: list[tuple[str, Scope]], x: Traced) -> tuple[Floats, Floats] | None:
    """The inputs that mapminmax takes to -1 and 1.

    The file gives the scaled range's lower end alone. Where that is the default, so is the upper end taken to be.
    """
    lower, upper = np.full((2, x.shape[1]), [[-np.inf], [np.inf]])
    for name, arguments in calls:
        given, struct = arguments.get("x"), arguments.get("settings", {})
        if name != "mapminmax_apply" or not isinstance(given, Traced):
            continue
        least, gain, ymin = (struct.get(key, arguments.get(f"settings_{key}")) for key in ("xoffset", "gain", "ymin"))
        columns = given.terms["value"][:, 0] - 1
        is_input = columns.max() < x.shape[1] and np.array_equal(given.terms, x.terms.T[columns])
        if is_input and np.array_equal(ymin, [[-1]]) and np.shape(least) == np.shape(gain) == (len(columns), 1):
            lower[columns], upper[columns] = np.sort(np.hstack([least, least + 2 / gain])).T
    return (lower, upper) if np.isfinite(lower).any() else None
