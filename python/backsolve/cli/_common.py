"""Arguments and messages that several commands share."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a network: .npz, .onnx, .keras, .h5 or .m")


def add_table(parser: argparse.ArgumentParser, holding: str) -> None:
    parser.add_argument("table", metavar="TABLE", help=f"a CSV, TSV, Parquet or Excel file of {holding}")
    group = parser.add_argument_group("reading the table")
    group.add_argument("--separator", type=_separator, metavar="CHAR", help="between cells (default: detected)")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ',' (default: detected)")
    group.add_argument("--encoding", default="utf-8-sig", help="such as cp1252 or utf-16 (default: UTF-8)")
    group.add_argument("--sheet", help="of a workbook (default: the one that has the columns)")
    group.add_argument(
        "--rename", type=_renaming, action="append", default=[], metavar="COLUMN=NAME", help="read a column as NAME"
    )


def add_output(parser: argparse.ArgumentParser, metavar: str = "OUT", kind: str = ".csv, .tsv or .parquet") -> None:
    parser.add_argument("-o", "--out", required=True, metavar=metavar, help=f"the file to write: {kind}")


def add_running(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("running")
    group.add_argument("--workers", type=int, metavar="N", help="threads (default: all usable cores)")
    group.add_argument("--progress", action=argparse.BooleanOptionalAction, help="a bar (default: in a terminal)")


def _separator(text: str) -> str:
    character = {"tab": "\t", r"\t": "\t", "space": " "}.get(text, text)
    if len(character) != 1:
        raise argparse.ArgumentTypeError(f"got {text!r}; expected one character, 'tab' or 'space'")
    return character


def _renaming(text: str) -> tuple[str, str]:
    column, _, name = text.rpartition("=")
    if not column or not name:
        raise argparse.ArgumentTypeError(f"got {text!r}; expected COLUMN=NAME")
    return column, name


def check_output(path: str, suffixes: Sequence[str], *inputs: str) -> None:
    """Refuse, before any work, an output that could not be written or that is one of the inputs by any name."""
    output = Path(path)
    if output.exists() and any(map(output.samefile, inputs)):
        raise ValueError(f"the output {path} would overwrite an input; choose another name")
    if output.suffix.lower() not in suffixes:
        raise ValueError(f"cannot write {path}; expected a name that ends in {' or '.join(suffixes)}")
    if output.exists() and not output.is_file():
        raise ValueError(f"cannot write {path}: it is not a regular file")
    if not os.access(folder := output.resolve().parent, os.W_OK):
        raise ValueError(f"cannot write {path}: there is no writable folder {folder}")


def say(message: str) -> None:
    """Tell the user something, apart from the results."""
    print(message, file=sys.stderr)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def aligned(rows: Sequence[Sequence[str | float]]) -> str:
    """A small table for the terminal, with its first column to the left and the others to the right."""
    cells = [[cell if isinstance(cell, str) else f"{cell:.6g}" for cell in row] for row in rows]
    first, *others = (max(map(len, column)) for column in zip(*cells, strict=True))
    return "\n".join("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], others)]).rstrip() for row in cells)
