"""What a fit did."""

from dataclasses import asdict, dataclass
from typing import Any

STOP_REASONS = {
    "goal": "the goal was met",
    "converged": "further epochs gained next to nothing",
    "max_epochs": "the epochs ran out",
    "max_width": "the network may grow no larger",
    "no_gain": "more units no longer helped",
    "precise": "the error is negligible",
    "budget": "growth used up its share of the work",
    "effort": "the work ran out while the error was still falling fast, so a larger effort would lower it",
}


class OutlierWarning(UserWarning):
    """A fit left out values that it could not believe."""


@dataclass(frozen=True)
class Stage:
    """One structure that was trained. Errors are by output, in the user's units."""

    layer_sizes: tuple[int, ...]
    purpose: str
    """``fit``, ``growth``, ``fold``, ``inputs``, ``refit``, ``merge`` or ``prune``; in old files also ``committee``."""
    epochs: int
    rmse: tuple[float, ...]
    """On the rows it was trained on; for a ``merge``, its distance from the blend that it learns."""
    held_out_rmse: tuple[float, ...] | None


@dataclass(frozen=True, repr=False)
class Report:
    """How a network was fitted. Errors are by output, in the user's units, and weighted by `sample_weight`."""

    epochs: int
    """Over the whole history, with those of structures that were not kept."""
    stop_reason: str
    """One of `STOP_REASONS`."""
    goal_met: bool | None
    """None if there was no goal."""
    rmse: tuple[float, ...]
    """Of this network, on all rows that it believed."""
    held_out_rmse: tuple[float, ...] | None
    """The error to expect on a new row, from rows that were held out. None if all rows have the same inputs."""
    history: tuple[Stage, ...]
    outliers: tuple[int, ...] = ()
    """The positions of the rows in which the fit disbelieved a value."""
    log_inputs: tuple[int, ...] = ()
    """The positions of the inputs that are modelled by their logarithms."""
    log_outputs: tuple[int, ...] = ()

    def __repr__(self) -> str:
        missed = "The goal was MISSED. " if self.goal_met is False else ""
        lines = [
            f"{missed}Stopped after {self.epochs:,} epochs: {STOP_REASONS.get(self.stop_reason, self.stop_reason)}.",
            f"{'':10} {'structure':16} {'epochs':>6}  {'rmse':28} held out",
        ]
        for stage in self.history:
            structure = "-".join(map(str, stage.layer_sizes))
            lines.append(_row(stage.purpose, structure, stage.epochs, stage.rmse, stage.held_out_rmse))
        lines.append(_row("result", "", self.epochs, self.rmse, self.held_out_rmse))
        for what, positions in (
            ("Outliers, left out: rows", self.outliers),
            ("Logarithms of inputs", self.log_inputs),
            ("Logarithms of outputs", self.log_outputs),
        ):
            if positions:
                more = f" and {len(positions) - 12:,} more" if len(positions) > 12 else ""
                lines.append(f"{what} {', '.join(f'{position:d}' for position in positions[:12])}{more}.")
        return "\n".join(lines)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Report":
        history = [Stage(**_with_tuples(stage)) for stage in fields["history"]]
        return cls(**_with_tuples(fields | {"history": history}))


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}


def _row(purpose: str, structure: str, epochs: int, rmse: tuple[float, ...], held: tuple[float, ...] | None) -> str:
    return f"{purpose:10} {structure:16} {epochs:6,}  {_brief(rmse):28} {_brief(held or ())}".rstrip()


def _brief(values: tuple[float, ...]) -> str:
    return " ".join(f"{value:.3g}" for value in values[:3]) + (" …" if len(values) > 3 else "")
