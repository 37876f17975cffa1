"""Fitting. `api` checks the arguments, and `run` takes a table through these steps:

    data/        from the user's table to scaled rows: replicates, outliers, logarithms, compression
    training/    training one model: Levenberg-Marquardt, SOAP, a Gaussian process
    structure/   choosing a network's size
    ensemble/    combining several models, and teaching their blend to one network
    papers/      the two published algorithms

`automatic` chooses among those methods, and `prescribed` does as the options say. Only `api`, `options` and
`data.table` load with the package: the rest need SciPy, and load on the first call.
"""

from .api import fit

__all__ = ["fit"]
