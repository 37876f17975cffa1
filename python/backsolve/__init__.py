"""Fit small dense neural networks and solve them backwards."""

from ._core import VERSION as __version__
from ._fit import fit
from ._importers import from_function, from_sklearn, from_torch
from ._invert import Between, Gaussian, Inversion, Iteration, Status, inverse_iteration, invert
from ._model.report import OutlierWarning
from ._network import Network, load
from ._runtime.config import get_include, get_library_dir, show_config

__all__ = [
    "Between",
    "Gaussian",
    "Inversion",
    "Iteration",
    "Network",
    "OutlierWarning",
    "Status",
    "__version__",
    "fit",
    "from_function",
    "from_sklearn",
    "from_torch",
    "get_include",
    "get_library_dir",
    "inverse_iteration",
    "invert",
    "load",
    "show_config",
]
