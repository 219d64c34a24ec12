"""The record of one solved frequency. Its keys are stored in `run.json` and in the journal."""

from collections.abc import Callable
from typing import NotRequired, TypedDict

import numpy as np

from ..physics.operating_point import OperatingPoints
from ..solvers.protocol import Solution, StoredWeights, TerminationReason

type OperatingPointFactory = Callable[[np.ndarray, float], OperatingPoints]  # From frequencies in Hz and βγ.


class SolveRecord(TypedDict):
    method: str
    frequency_hz: float
    gamma: float
    beta_gamma: float
    iterations: int
    loss: float | None
    stop: str
    seconds: float
    weights: StoredWeights | None
    scaled: list[list[list[float]]]  # The dimensionless real parts, imaginary parts and errors.
    history: NotRequired[list[list[float]]]  # As in `Solution`.
    pipe: NotRequired[str]  # In a lattice.


def build_record(solution: Solution, method: str, weights: StoredWeights | None = None) -> SolveRecord:
    frequency, beta_gamma = solution.operating_point.key
    record: SolveRecord = {
        "method": method,
        "frequency_hz": frequency,
        "gamma": float(solution.operating_point.gamma),
        "beta_gamma": beta_gamma,
        "iterations": int(solution.iterations),
        "loss": solution.loss,
        "stop": solution.termination_reason.value,
        "seconds": solution.seconds,
        "weights": weights,
        "scaled": [solution.values.real.tolist(), solution.values.imag.tolist(), solution.errors.tolist()],
    }
    if solution.history:
        record["history"] = [[float(f"{loss:.6g}") for loss in losses] for losses in solution.history]
    return record


def restore_solution(record: SolveRecord, build_points: OperatingPointFactory) -> Solution:
    """Return the solution that `record` describes, without its state."""
    point = build_points(np.array([record["frequency_hz"]]), record["beta_gamma"]).get_point(0)
    real, imaginary, errors = np.array(record["scaled"])
    return Solution(
        point,
        real + 1j * imaginary,
        errors,
        TerminationReason(record["stop"]),
        record["iterations"],
        record["loss"],
        seconds=record["seconds"],
        history=record.get("history", ()),
    )
