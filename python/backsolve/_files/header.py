"""What both file formats keep beside the layers: a JSON header, and the domain."""

from typing import Any

import numpy as np

from .._model.description import Description
from .._model.domain import Domain
from .._model.report import Report

FORMAT_VERSION = 2


def make_header(net: Description) -> dict[str, Any]:
    return {
        "format": "backsolve",
        "version": FORMAT_VERSION,
        "input_names": net.input_names,
        "output_names": net.output_names,
        "report": net.report and net.report.to_json(),
    } | ({"categories": net.categories_by_name} if net.categories else {})


def read_header(header: Any) -> dict[str, Any]:
    """The names, report and categories, as arguments of `Description`."""
    if not isinstance(header, dict) or header.get("format") != "backsolve":
        raise ValueError("its header is not backsolve's")
    version = header["version"]
    if type(version) is not int or version < 1:
        raise ValueError(f"its format version is {version!r:.40}; expected a whole number from 1")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"its format version {version} is newer than this backsolve's {FORMAT_VERSION}; upgrade backsolve"
        )
    report = None if header["report"] is None else Report.from_json(header["report"])
    repr(report)  # a field of the wrong type fails here, where the file can be named
    names = {key: header[key] for key in ("input_names", "output_names")}
    return names | {"report": report, "categories": header.get("categories", {})}


def domain_fields(domain: Domain) -> dict[str, Any]:
    return {"mean": domain.mean, "covariance": domain.covariance, "radius": domain.radius}


def read_domain(mean: Any, covariance: Any, radius: Any) -> Domain:
    domain = Domain(mean, covariance, float(radius))
    try:
        with np.errstate(invalid="raise", over="raise"):
            _ = domain.ellipsoid  # this factorises the covariance, reading its lower half alone
            std = np.sqrt(domain.covariance.diagonal())
            sound = (abs(domain.covariance - domain.covariance.T) <= 1e-12 * np.outer(std, std)).all()
    except (FloatingPointError, np.linalg.LinAlgError):
        sound = False
    if not sound:
        raise ValueError("it is damaged: its covariance is not symmetric and positive semi-definite")
    return domain
