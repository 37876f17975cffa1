from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ._arguments.tables import Floats

_Checkpoint = Callable[[], None]
_Sweep = Callable[[Floats, Floats | None, int], Floats]

MOST_ROTATED: int

def activate(kind: int, leak: float, values: Floats, slopes: Floats | None = None) -> None: ...
def penalize(values: Floats, smoothing: float) -> Floats: ...

class Layout:
    sizes: tuple[int, ...]
    linear: bool
    shared: bool
    depth: int
    n_outputs: int
    channels: int
    block: int
    n_parameters: int
    n_hidden_parameters: int
    n_totals: int
    work_per_row: float
    def __init__(
        self, sizes: tuple[int, ...], n_rows: int, linear: bool, shared: bool, curved: bool = True
    ) -> None: ...
    def sweeper_bytes(self, most: int) -> int: ...
    def equations_bytes(self) -> int: ...

class Sweeper:
    emphasis: Floats
    def __init__(
        self,
        layout: Layout,
        activations: Sequence[tuple[int, float]],
        x: Floats,
        y: Floats,
        root_weights: Floats,
        most: int,
        checkpoint: _Checkpoint,
        single: bool = False,
    ) -> None: ...
    def total(
        self, parameters: Floats, readout: Floats | None, order: int, start: int, stop: int, totals: Floats
    ) -> None: ...

class NormalEquations:
    def solve(self, gradient: Floats) -> Floats: ...
    def inverse_diagonal(self) -> Floats: ...

class Descent:
    equations: NormalEquations
    errors: Floats
    objective: float
    previous_objective: float
    damping: float
    n_factorisations: int
    n_gradients: int
    def __init__(
        self, layout: Layout, sweep: _Sweep, parameters: Floats, checkpoint: _Checkpoint, plain: bool, extra_steps: int
    ) -> None: ...
    def linearise(self) -> None: ...
    def factor(self, ridge: Floats) -> bool: ...
    def determination(self, ridge: Floats) -> Floats: ...
    def advance(self, ridge: Floats) -> bool: ...

class Soap:
    def __init__(
        self, sweeper: Sweeper, parameters: NDArray[np.float32], decay: float, rotates_inputs: bool
    ) -> None: ...
    def advance(self, batches: NDArray[np.intp], rates: Floats, lasso: float) -> float: ...

class GradientDescent:
    errors: Floats
    objective: float
    def __init__(
        self,
        sweep: _Sweep,
        parameters: Floats,
        n_outputs: int,
        *,
        free: Floats,
        sparsity: Floats,
        smoothing: float,
        decay: float,
        step: float,
    ) -> None: ...
    def advance(self, most: int, units: Floats, goal: float) -> int: ...
