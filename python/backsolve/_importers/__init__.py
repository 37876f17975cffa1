"""Networks from other libraries, each of which is imported only when it is needed."""

from .function import from_function
from .sklearn import from_sklearn
from .torch import from_torch

__all__ = ["from_function", "from_sklearn", "from_torch"]
