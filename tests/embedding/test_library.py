"""The library's symbols, and that the header, the .pxd and the Fortran module say the same."""

import re
import sys
from pathlib import Path

import pytest

import backsolve as bs
from backsolve import _core

INCLUDE = Path(bs.get_include())
LIBRARY = Path(bs.get_library_dir()) / "libbacksolve.so"
HEADER = re.sub(r"/\*.*?\*/", "", (INCLUDE / "backsolve.h").read_text(), flags=re.DOTALL)
FUNCTIONS = set(re.findall(r"^BS_API .*?(bs_\w+)\(", HEADER, re.MULTILINE))
CONSTANTS = dict(re.findall(r"(BS_\w+) (?:= )?(-?\d+)", HEADER))
STRUCTS = {
    name: re.findall(r"(\w+)[,;]", body) for body, name in re.findall(r"typedef struct \w* ?\{([^}]*)\} (\w+);", HEADER)
}
FIELDS = [(struct, field) for struct, fields in STRUCTS.items() for field in fields]


def symbols(workshop, which):
    return {line.split()[-1].split("@")[0] for line in workshop.run("nm", "-D", which, LIBRARY).splitlines()}


def test_exports_the_header_and_nothing_else(workshop):
    assert symbols(workshop, "--defined-only") == FUNCTIONS


def test_needs_only_the_c_library(workshop):
    needed = re.findall(r"NEEDED.*\[(\w+)", workshop.run("readelf", "-d", LIBRARY))
    assert set(needed) == {"libc", "libm"}
    imported = symbols(workshop, "--undefined-only")
    assert "calloc" in imported
    forbidden = (
        r"_*Py.*|.*printf.*|f?puts|f?write|perror|_?exit|abort|__assert_fail|fe(set|enable|hold).*|m?map.*|s?brk"
    )
    assert not [name for name in imported if re.fullmatch(forbidden, name)]


@pytest.mark.parametrize(("language", "source"), [("c99", "alone.c"), ("c++17", "alone.cpp")])
def test_header_stands_alone(workshop, language, source):
    (workshop.folder / source).write_text("#include <backsolve.h>\nint main(void) { return !bs_version(); }\n")
    workshop.build("alone", source, "-Wconversion", "-Wundef", language=language)
    workshop.start("alone")


def test_versions_agree(workshop):
    assert ".".join(CONSTANTS[f"BS_VERSION_{part}"] for part in ("MAJOR", "MINOR", "PATCH")) == bs.__version__
    assert workshop.run("pkg-config", "--modversion", "backsolve").strip() == bs.__version__


def test_pxd_declares_every_name(workshop):
    lines = ["import backsolve", "cimport backsolve as bs", *(f"cdef bs.{struct} a_{struct}" for struct in STRUCTS)]
    lines += [f"<void>bs.{name}" for name in (*CONSTANTS, *FUNCTIONS)]
    lines += [f"<void>a_{struct}.{field}" for struct, field in FIELDS]
    (workshop.folder / "names.pyx").write_text("\n".join(lines))
    workshop.run(sys.executable, "-m", "cython", "-I", INCLUDE, "names.pyx")


@pytest.mark.usefixtures("fortran")
def test_fortran_has_the_same_constants_and_layouts(workshop):
    in_c = [*CONSTANTS, *(f"sizeof({struct})" for struct in STRUCTS)]
    in_c += [measure for s, f in FIELDS for measure in (f"offsetof({s}, {f})", f"sizeof((({s} *)0)->{f})")]
    lines = ["#include <stdio.h>", "#include <backsolve.h>", "int main(void) {"]
    lines += [*(f'printf("%.17g\\n", (double){value});' for value in in_c), "}\n"]
    (workshop.folder / "layout.c").write_text("\n".join(lines))

    in_fortran = [*CONSTANTS, *(f"c_sizeof(a_{struct})" for struct in STRUCTS)]
    for struct, field in FIELDS:
        offset = f"transfer(c_loc(a_{struct}%{field}), 0_c_size_t) - &\ntransfer(c_loc(a_{struct}), 0_c_size_t)"
        in_fortran += [offset, f"storage_size(a_{struct}%{field}) / 8"]
    lines = ["use backsolve", "implicit none", *(f"type({struct}), target :: a_{struct}" for struct in STRUCTS)]
    lines += [*(f"print *, dble({value})" for value in in_fortran), "end\n"]
    (workshop.folder / "layout.f90").write_text("\n".join(lines))

    workshop.build("layout_c", "layout.c")
    workshop.build("layout_fortran", INCLUDE / "backsolve.f90", "layout.f90", language="f2018")
    printed = [list(map(float, workshop.start(program).split())) for program in ("layout_c", "layout_fortran")]
    assert dict(zip(in_c, printed[0], strict=True)) == dict(zip(in_c, printed[1], strict=True))


@pytest.mark.usefixtures("fortran")
def test_fortran_calls_every_function(workshop):
    source = (workshop.folder / "every_function.f90").read_text()
    assert set(re.findall(r"bs_\w+", source)) >= FUNCTIONS
    module = workshop.run("pkg-config", "--variable=fortran_module", "backsolve").strip().replace("\\ ", " ")
    workshop.build("every_function", module, "every_function.f90", "-O2", language="f2018")
    printed = workshop.start("every_function").splitlines()
    assert printed == ["bounds are missing, crossed or NaN", bs.__version__, _core.selected_isa()]
