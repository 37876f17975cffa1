"""All that a network consists of. Files hold one of these, and a `Network` wraps one."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from .._arguments.categories import Categories, Labels
from .._arguments.columns import Columns, check_ordered, read_bounds
from .._arguments.tables import Floats, Names, frozen
from .categories import read_categories
from .domain import Domain, Error, Support
from .graph import Graph
from .report import Report


@dataclass(frozen=True, eq=False)
class Description:
    """Names and bounds may be given in any form that `Network` takes; they are checked, and kept as annotated."""

    graph: Graph
    bounds: tuple[Floats, Floats] | None = None
    input_names: Names | None = None
    output_names: Names | None = None
    domain: Domain | None = None
    report: Report | None = None
    categories: Categories = field(default_factory=dict)
    support: Support | None = None
    error: Error | None = None

    def __post_init__(self) -> None:
        p, m = self.graph.n_inputs, self.graph.n_outputs
        object.__setattr__(self, "input_names", read_names("input_names", self.input_names, p))
        object.__setattr__(self, "output_names", read_names("output_names", self.output_names, m))
        object.__setattr__(self, "categories", read_categories(self.categories, Columns("input", p, self.input_names)))
        if self.bounds is not None:
            object.__setattr__(self, "bounds", read_shared_bounds(self.bounds, self.inputs))
        if self.domain is not None and len(self.domain.mean) != p:
            raise ValueError(f"the domain has {len(self.domain.mean)} inputs; expected {p}")
        if self.support and self.support.monitor.n_inputs != p:
            raise ValueError(f"the monitor has {self.support.monitor.n_inputs} inputs; expected {p}")
        if self.error and (self.error.std.n_inputs, self.error.std.n_outputs) != (p, m):
            raise ValueError(f"the error is not that of a network with {p} inputs and {m} outputs")

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Description, tuple(getattr(self, field.name) for field in fields(self))

    @property
    def known_support(self) -> Support | None:
        """A file of version 1 has only the moments."""
        return self.support or (self.domain.ellipsoid if self.domain else None)

    @cached_property
    def inputs(self) -> Columns:
        return Columns("input", self.graph.n_inputs, self.input_names, categories=self.categories)

    @property
    def categories_by_name(self) -> dict[str, Labels]:
        return {self.inputs.labels[j]: labels for j, labels in self.categories.items()}

    @cached_property
    def outputs(self) -> Columns:
        return Columns("output", self.graph.n_outputs, self.output_names)


def read_names(argument: str, given: Iterable[str] | None, count: int) -> Names | None:
    if given is None:
        return None
    names = (given,) if isinstance(given, str) else tuple(given)
    if len(names) != count or not all(isinstance(name, str) for name in names) or len(set(names)) != count:
        raise ValueError(f"{argument} is {names!r:.200}; expected {count} different strings")
    return tuple(map(str, names))


def read_shared_bounds(
    bounds: Any, inputs: Columns, default: tuple[Floats, Floats] | None = None
) -> tuple[Floats, Floats]:
    lower, upper = read_bounds(bounds, inputs, default)
    if any(count != 1 for count in lower.row_counts + upper.row_counts):
        raise ValueError("bounds vary by row; a network has one pair for each input")
    least, most = lower.rows(0, 1), upper.rows(0, 1)
    check_ordered(least, most, inputs)
    return frozen("bounds", least[0]), frozen("bounds", most[0])
