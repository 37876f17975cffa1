"""Write a network and its domain as C source, for programs that link libbacksolve.

The file defines NAME_create_network, NAME_input_name and NAME_output_name; and, for categories,
NAME_label and NAME_position.

example:
  backsolve export concrete.npz -o net.c
"""

import argparse
import re
from pathlib import Path

from .._files.c_writer import c_source
from .._network import load
from .._runtime.writing import replacing
from ._common import add_model, add_output, check_output, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_output(parser, kind=".c")
    parser.add_argument("--name", type=_identifier, help="starts the functions' names (default: the name of OUT)")


def run(arguments: argparse.Namespace) -> None:
    check_output(arguments.out, [".c"], arguments.model)
    net = load(arguments.model)
    prefix = arguments.name or _identifier_like(Path(arguments.out).stem)
    with replacing(arguments.out) as temporary, temporary.open("w", encoding="ascii") as file:
        file.writelines(c_source(net._description, prefix))
    say(f"Wrote {arguments.out}, which defines {prefix}_create_network")
    if net.bounds is None:
        say("The network has no bounds, so a plan needs them in its bs_options")


def _identifier(text: str) -> str:
    if text != _identifier_like(text):
        raise argparse.ArgumentTypeError(f"got {text!r}; expected a letter, then letters, digits and underscores")
    return text


def _identifier_like(text: str) -> str:
    """One that C and Fortran both accept."""
    name = re.sub(r"\W", "_", text, flags=re.ASCII)
    return name if name[:1].isalpha() else f"net_{name}"
