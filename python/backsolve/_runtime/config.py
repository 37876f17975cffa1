"""What this installation is."""

import os
import platform
from importlib import resources

import numpy as np

from .. import _core
from .threads import usable_cores


def get_include() -> str:
    """The folder of ``backsolve.h``, ``backsolve.pxd`` and the Fortran module ``backsolve.f90``."""
    return _folder_of("backsolve.h")


def get_library_dir() -> str:
    """The folder of ``libbacksolve`` and of its pkg-config and CMake files."""
    return _folder_of("libbacksolve.so")


def _folder_of(name: str) -> str:
    """An editable install leaves these files in its build directory, and only a file there has a real path."""
    return os.path.dirname(str(resources.files("backsolve") / "capi" / name))


def show_config() -> None:
    """Print the versions, kernels and cores in use."""
    print(f"backsolve {_core.VERSION} on {platform.platform()}")
    print(f"Python {platform.python_version()}, NumPy {np.__version__}")
    print(f"kernels: {_core.selected_isa()} (this CPU can run {', '.join(_core.available_isas())})")
    print(f"usable cores: {usable_cores()}")
    print(f"C library: {get_library_dir()}")
