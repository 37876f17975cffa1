"""Each part of the Cython core uses only what its layer may. lint-imports does the same for Python."""

import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src"
ORDER = re.findall(r'^include "(\w+)/\1\.pyx"', (SOURCE / "kernels.pyx").read_text(), re.MULTILINE)
SHARED = {"libc", "simd", "core", "options", "capi"}
INSIDE_OF_A_NETWORK = {"operations", "heads", "seed", "Operation", "Head"}


def code_of(part):
    text = "\n".join(path.read_text() for path in sorted((SOURCE / part).glob("*.pyx")))
    return re.sub(r'""".*?"""|"[^"\n]*"|#[^\n]*', "", text, flags=re.DOTALL)


def declared(part, word):
    """The names after "Uses:" or "Offers:" at the head of a part."""
    found = re.search(rf"^# {word}:(.*\n(?:#     .*\n)*)", (SOURCE / part / f"{part}.pyx").read_text(), re.MULTILINE)
    return set(re.findall(r"\w+", found[1])) - {"nothing"} if found else None


def defined_in(code):
    functions = re.findall(r"^cdef [^=\n]*?(\w+)\(", code, re.MULTILINE)
    types = re.findall(r"^cdef (?:struct|union|enum) (\w+)|^ctypedef (?:fused |\w+ \(\*|\w+ )(\w+)", code, re.MULTILINE)
    blocks = re.findall(r"^cdef enum.*\n((?:(?:    .*)?\n)+)", code, re.MULTILINE)
    members = [name for block in blocks for name in re.findall(r"^    (\w+)", block, re.MULTILINE)]
    constants = [
        name for line in re.findall(r"^cdef const .*", code, re.MULTILINE) for name in re.findall(r"(\w+) =", line)
    ]
    return {*functions, *map("".join, types), *members, *constants}


def offered_by(part):
    return declared(part, "Offers") or defined_in(code_of(part))


def trespasses(part, code):
    """The names that some code, if it lay in this part, would have to leave alone."""
    used = set(re.findall(r"(?<![.\w])(?:[A-Z]\w*|\w+(?=\())", code)) - defined_in(code)
    others = set().union(*(defined_in(code_of(other)) for other in ORDER if other != part))
    allowed = set().union(*map(offered_by, declared(part, "Uses")))
    found = (used & others) - allowed
    found |= set(re.findall(r"^(?:from (\w+)\S* )cimport", code, re.MULTILINE)) - SHARED
    if part != "network":
        found |= set(re.findall(r"(?:\bnet\.|\b(?=[A-Z]))(\w+)", code)) & INSIDE_OF_A_NETWORK
    if part in ("base", "lm"):
        found |= set(re.findall(r"\b(?:Network|bs_options|bs_batch)\b", code))
    return found


def test_every_folder_is_a_part():
    assert {path.parent.name for path in SOURCE.glob("*/*.pyx")} - {"capi", "train"} == set(ORDER)


@pytest.mark.parametrize("part", ORDER)
def test_a_part_uses_only_what_lower_ones_offer(part):
    assert declared(part, "Uses") <= set(ORDER[: ORDER.index(part)])
    assert offered_by(part) <= defined_in(code_of(part))
    assert not trespasses(part, code_of(part))


@pytest.mark.parametrize(
    ("part", "line", "name"),
    [
        ("search", "run_body(net, scratch, x, y, 1)", "run_body"),  # of a part that it does not use
        ("search", "find_move(step, system, 1, one)", "find_move"),  # which lm keeps to itself
        ("problem", "cdef Solver* s", "Solver"),  # of a higher part
        ("starts", "n = TABLE_TURNS", "TABLE_TURNS"),
        ("region", "n = net.operations[1].activation", "operations"),
        ("lm", "cdef bs_options* options", "bs_options"),
    ],
)
def test_a_trespass_is_noticed(part, line, name):
    assert trespasses(part, f"{code_of(part)}\n    {line}\n") == {name}
