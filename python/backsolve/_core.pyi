from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ._arguments.tables import Floats

_Operations = Sequence[tuple[int, int, int, int, Floats | None, Floats | None, NDArray[np.int32] | None, int, float]]

MAX_WIDTH: int
MAX_OUTPUTS: int
MAX_DEPTH: int
MAX_OPERATIONS: int
MAX_VECTOR: int
MAX_VALUES: int
MAX_RANK: int
MAX_CORRELATED: int
MAX_SOLUTIONS: int
NOVELTY_EDGE: float
RELATION_TOLERANCE: float
VERSION: str
KINDS: tuple[str, ...]
ACTIVATIONS: tuple[str, ...]

def available_isas() -> list[str]: ...
def selected_isa() -> str: ...
def check_combination(
    *, reference: bool, sparse: bool, prior: bool, sigma: bool, tol: bool, covariance: bool
) -> None: ...
def bounded_step(
    jacobian: Floats, ranges: Floats, bounds: Floats, damping: float, dual: bool, move: Floats
) -> None: ...

class Network:
    def __init__(
        self,
        n_inputs: int,
        operations: _Operations,
        lower: Floats | None,
        upper: Floats | None,
        mean: Floats | None,
        covariance: Floats | None,
        monitor: tuple[int, _Operations] | None = None,
        n_relations: int = 0,
        sampler: tuple[int, _Operations] | None = None,
        std: tuple[int, _Operations] | None = None,
    ) -> None: ...
    def predict(self, x: Floats, y: Floats) -> None: ...
    def predict_std(self, x: Floats, std: Floats) -> None: ...
    def novelty(self, x: Floats, novelty: Floats) -> None: ...
    def jacobian(self, x: Floats, jacobian: Floats) -> None: ...
    def inverse_iteration(
        self,
        poll: Callable[[], None],
        targets: Floats,
        x0: Floats,
        penalty: float,
        smoothing: float,
        step: float,
        gtol: float,
        max_iter: int,
        x: Floats,
        objective: Floats,
        gradient_norm: Floats,
        step_taken: Floats,
        n_iter: NDArray[np.int32],
        objective_history: Floats | None,
        gradient_norm_history: Floats | None,
    ) -> None: ...

class Plan:
    def __init__(
        self,
        network: Network,
        lower: Floats,
        upper: Floats,
        fixed: NDArray[np.intc] | None,
        prior_covariance: Floats | None,
        prefer: int,
        noisy: bool,
        covariance: bool,
        n_solutions: int,
        max_iter: int,
        max_starts: int,
    ) -> None: ...
    def invert(
        self,
        poll: Callable[[], None],
        x: Floats,
        status: NDArray[np.int8],
        misfit: Floats,
        n_evals: NDArray[np.int32],
        p_value: Floats | None,
        covariance: Floats | None,
        **rows: Floats,
    ) -> None: ...
