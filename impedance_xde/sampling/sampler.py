"""Solving one frequency at a time.

Each starts from the state of its neighbour, and is journalled when done.
"""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from ..numerics.underflow import UNDERFLOW_THRESHOLD
from ..physics.operating_point import OperatingPoint, OperatingPoints
from ..solvers.protocol import Solution, Solver, StoredWeights
from .absolute_tolerance import compute_absolute_tolerance

type ProgressCallback = Callable[[int, int], None]  # Takes the completed and the planned count.

MAX_NEIGHBOUR_CANDIDATES = 2000  # The nearest solution is searched among this many recent ones.
ENERGY_WEIGHT = 1e-3  # Of log βγ against log κ in that search. It only breaks ties.

logger = logging.getLogger(__name__)


class SolverFallback(Exception):
    """A solution has missed its tolerance, so the next method takes over."""


class Journal(Protocol):
    """Persistent storage for the solutions of one solver."""

    weights: dict[tuple[float, float], StoredWeights]  # By the key of the operating point.

    def load_solutions(self) -> list[Solution]: ...

    def append_solution(self, solution: Solution) -> None: ...


class Sampler[State]:
    """Solves operating points with `solver`, each at most once.

    The first solve starts from `initial_state`. The solutions in `journal`, or else `known_solutions`, are
    reused. With `has_fallback`, a solution that misses its tolerance raises `SolverFallback`.
    """

    def __init__(
        self,
        solver: Solver[State],
        journal: Journal | None = None,
        initial_state: State | None = None,
        progress: ProgressCallback | None = None,
        has_fallback: bool = False,
        known_solutions: Sequence[Solution[State]] = (),
    ) -> None:
        self.solver = solver
        self.journal = journal
        self.initial_state = initial_state
        self.progress = progress
        self.has_fallback = has_fallback
        self.solutions: dict[tuple[float, float], Solution[State]] = {}  # By key, in order of solving.
        known_solutions = journal.load_solutions() if journal else known_solutions
        self._known_solutions = {solution.operating_point.key: solution for solution in known_solutions}
        self._states: list[State] = []
        self._state_coordinates: list[np.ndarray] = []  # log κ and log βγ.

    def solve_points(
        self, points: OperatingPoints, direct: np.ndarray, tolerance_fraction: float, needs_field: np.ndarray
    ) -> list[Solution[State]]:
        """Solve `points` in order, to `tolerance_fraction` of the solver's tolerance.

        `direct` has the shape (point, component). The points marked in `needs_field` keep their field.
        """
        rows = [points.get_point(row) for row in range(len(points))]
        planned_count = len(self.solutions) + sum(point.key not in self.solutions for point in rows)
        for row, point in enumerate(rows):
            if point.key in self.solutions:
                continue
            if self.progress:
                self.progress(len(self.solutions), planned_count)
            solution = self._solve_point(point, direct[row], tolerance_fraction, needs_field[row])
            if self.has_fallback:
                allowed = compute_absolute_tolerance(self.solver, point.kappa, solution.values, direct[row])
                if (solution.errors > allowed).any():
                    raise SolverFallback(f"missed the tolerance at {point.frequency:.4g} Hz")
            self.solutions[point.key] = solution
            if solution.state is not None:
                self._states.append(solution.state)
                self._state_coordinates.append(np.log([point.kappa, point.beta_gamma]))
        return [self.solutions[point.key] for point in rows]

    def _solve_point(
        self, point: OperatingPoint, direct: np.ndarray, tolerance_fraction: float, needs_field: bool
    ) -> Solution[State]:
        known = self._known_solutions.get(point.key)
        if known and not needs_field:
            return known
        tail_correction = self.solver.problem.compute_tail_correction(point.kappa)

        def compute_tolerance(values: np.ndarray) -> np.ndarray:
            # It relaxes more slowly with κ than the result's, since neighbouring rows are interpolated from
            # it.
            allowed = compute_absolute_tolerance(
                self.solver, point.kappa, values - tail_correction, direct, relaxation_rate=1.0
            )
            return tolerance_fraction * allowed + UNDERFLOW_THRESHOLD

        start_time = time.perf_counter()
        solution = self.solver.solve(
            point, compute_tolerance, (known and known.state) or self._find_nearest_state(point)
        )
        if known:  # Only its field was missing.
            return replace(known, field=solution.field)
        solution = replace(
            solution,
            values=solution.values - tail_correction,
            field=solution.field if needs_field else None,
            absorption=None,
            seconds=time.perf_counter() - start_time,
        )
        logger.debug(
            "%.6g Hz: stopped by %s after %.3g s",
            point.frequency,
            solution.termination_reason,
            solution.seconds,
        )
        if self.journal:
            self.journal.append_solution(solution)
        return solution

    def _find_nearest_state(self, point: OperatingPoint) -> State | None:
        """Return the state of the nearest frequency solved so far. This is the paper's transfer learning."""
        if not self._states:
            return self.initial_state
        coordinates = np.array(self._state_coordinates[-MAX_NEIGHBOUR_CANDIDATES:])
        distances = abs(coordinates - np.log([point.kappa, point.beta_gamma])) @ (1, ENERGY_WEIGHT)
        return self._states[int(distances.argmin()) - len(distances)]
