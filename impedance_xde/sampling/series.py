"""Rows of increasing κ: the tolerance determines which are solved, and the rest are interpolated in log κ."""

from typing import NamedTuple

import numpy as np
from scipy import special

from ..impedance.error_budget import SOLVED_ROW_FRACTION, SWEEP_NODE_FRACTION
from ..numerics.interpolation import Interpolant
from ..numerics.underflow import MAX_EXPONENT_ARGUMENT, UNDERFLOW_THRESHOLD
from ..physics.operating_point import OperatingPoints
from ..physics.problem import WALL
from ..physics.round_pipe import detect_propagating_waves
from .absolute_tolerance import compute_absolute_tolerance
from .sampler import Sampler

MAX_UNINTERPOLATED_ROWS = 8  # Up to this many rows, all are solved.
MIN_NODE_COUNT = 6
MAX_DECAY_EXPONENT = MAX_EXPONENT_ARGUMENT - 18  # Rows that have decayed by this exponent are zero.

# Fitted on the survey of error bars in the benchmarks.
NOISY_NODE_FRACTION = 2 / 3  # Of the allowed error. Nodes next to such a node are not refined,
MIN_TRUNCATION_TO_NOISE = 3.0  # unless the truncation is this many times the noise.
INDICATOR_SAFETY = 3.0
MAX_INFLATION = 1e3
ROW_CHUNK_SIZE = 10_000


class InterpolationResult(NamedTuple):
    """One interpolation. Each array has one value for each interpolated row."""

    interpolant: Interpolant
    intervals: np.ndarray  # The index of the interval between nodes that contains the row.
    error_ratio: np.ndarray  # The largest ratio of an error to its allowed error.
    is_noise_limited: np.ndarray  # Whether more nodes cannot reduce the error.


class Series:
    """The `values` and `errors` at `operating_points`, with the shape (row, part, component).

    `direct` has the shape (row, component), and `needs_field` marks the rows whose field is kept. Rows from
    `active_row_count` on have decayed to zero.
    """

    def __init__(
        self, sampler: Sampler, operating_points: OperatingPoints, direct: np.ndarray, needs_field: np.ndarray
    ) -> None:
        self.sampler = sampler
        self.solver = sampler.solver
        self.operating_points = operating_points
        self.direct = direct
        self.needs_field = needs_field
        problem = self.solver.problem
        self.log_kappa = np.log(operating_points.kappa)
        self.values = np.zeros((len(operating_points), len(problem.parts), len(problem.components)), complex)
        self.errors = np.full(self.values.shape, 1e-6 * UNDERFLOW_THRESHOLD)
        self.is_solved = np.zeros(len(operating_points), bool)
        # Dividing out the known trends leaves functions that vary slowly.
        # log I₀(κ) replaces κ: like the fields, it has no odd powers of a small κ.
        decay = problem.estimate_decay_exponent(
            operating_points.kappa + np.log(special.i0e(operating_points.kappa))
        )
        self.active_row_count = int(np.searchsorted(decay, MAX_DECAY_EXPONENT))
        self.trend = np.exp(-np.minimum(decay, MAX_DECAY_EXPONENT))[:, None, None] * np.ones(
            (len(problem.parts), 1), complex
        )
        self.is_resonant = np.zeros(len(operating_points), bool)
        if problem.has_wall_part:
            self.is_resonant[: self.active_row_count] = self.solver.detect_resonances(
                operating_points[: self.active_row_count]
            )
            # Where waves propagate in the wall, ζ has resonances, so it is not used as a trend.
            is_trend = (
                operating_points.zeta.all()
                and not detect_propagating_waves(
                    problem.section.layers, operating_points[: self.active_row_count]
                ).any()
            )
            self.trend[:, WALL, 0] *= operating_points.u_per_zeta * (operating_points.zeta if is_trend else 1)

    def compute_rows(self, must_solve: np.ndarray) -> None:
        """Solve the rows that are `must_solve`, and as many others as interpolating the rest needs."""
        if self.active_row_count <= MAX_UNINTERPOLATED_ROWS or must_solve.all():
            self._solve_rows(
                np.flatnonzero(must_solve | (np.arange(len(must_solve)) < self.active_row_count)),
                SOLVED_ROW_FRACTION,
            )
            return
        indicators, lacks_indicator = self._compute_indicators()
        must_solve = must_solve | lacks_indicator
        self._solve_rows(self._select_initial_nodes(np.flatnonzero(must_solve)))
        inflation = None
        while len(unsolved_rows := np.flatnonzero(~self.is_solved[: self.active_row_count])):
            interpolant, intervals, error_ratio, is_noise_limited = self._interpolate_rows(
                unsolved_rows, indicators, inflation or 1.0
            )
            failing = np.unique(intervals[(error_ratio > 1) & ~is_noise_limited])
            if (
                len(failing)
                and self.is_solved.sum() < self.solver.capabilities.max_solve_count + must_solve.sum()
            ):
                self._solve_rows(self._find_midpoint_rows(interpolant, failing, unsolved_rows))
            elif inflation is None:
                test_intervals = np.unique([intervals[error_ratio.argmax()], intervals[len(intervals) // 2]])
                inflation = self._measure_inflation(
                    self._find_midpoint_rows(interpolant, test_intervals, unsolved_rows)
                )
            else:
                break

    def _compute_indicators(self) -> tuple[np.ndarray, np.ndarray]:
        """Return inexpensive functions that reveal features between nodes, as (active row, count).

        Also return the mask of the rows that may resonate and have no such indicator.
        """
        active_points = self.operating_points[: self.active_row_count]
        materials = self.solver.problem.section.materials
        columns = [
            np.empty((self.active_row_count, 0)),
            *(
                table(active_points.frequency)
                for material in materials
                for table in material.measured_properties
            ),
        ]
        chunks = (
            np.array_split(np.arange(self.active_row_count), self.active_row_count // ROW_CHUNK_SIZE + 1)
            if self.is_resonant.any()
            else []
        )
        resonance_indicators = [
            indicator
            for rows in chunks
            if (indicator := self.solver.compute_resonance_indicator(active_points[rows])) is not None
        ]
        if resonance_indicators:
            columns.append(np.concatenate(resonance_indicators))
        return np.column_stack(columns), self.is_resonant & (not resonance_indicators)

    def _select_initial_nodes(self, required_rows: np.ndarray) -> np.ndarray:
        """Return `required_rows`, and where those are sparse, rows spaced for a typical chamber."""
        log_kappa = self.log_kappa[: self.active_row_count]
        digits = -np.log10(self.solver.settings.tolerance)
        fine_grid = np.linspace(log_kappa[0], log_kappa[-1], 200)
        kappa = np.exp(fine_grid)
        # Nodes per unit of log κ, fitted to the final nodes of the benchmark chambers. They are densest
        # around κ = 2, where the wall's influence ends.
        density = 0.1 + digits / 2 / np.sqrt(1 + kappa**-0.55 + (kappa / 5) ** 2)
        cumulative_count = np.r_[0, np.cumsum(density[1:] * np.diff(fine_grid))]
        fractions = np.linspace(0, 1, max(MIN_NODE_COUNT, int(cumulative_count[-1]) + 3))
        # One-sided stencils need closer nodes.
        fractions = (3 * fractions + np.sin(np.pi * fractions / 2) ** 2) / 4
        positions = np.interp(fractions * cumulative_count[-1], cumulative_count, fine_grid)
        if len(required_rows):
            is_needed = (
                abs(positions - self.log_kappa[self._find_nearest_rows(required_rows, positions)])
                > np.gradient(positions) / 2
            )
            positions = positions[is_needed | (fractions == 0) | (fractions == 1)]
        rows = np.union1d(self._find_nearest_rows(np.arange(len(log_kappa)), positions), required_rows)
        if (rows < len(log_kappa)).sum() < MIN_NODE_COUNT:
            rows = np.union1d(rows, np.linspace(0, len(log_kappa) - 1, MIN_NODE_COUNT))
        return rows.astype(int)

    def _solve_rows(self, rows: np.ndarray, tolerance_fraction: float = SWEEP_NODE_FRACTION) -> None:
        """Solve `rows` to `tolerance_fraction` of the tolerance, and store their values and errors."""
        solutions = self.sampler.solve_points(
            self.operating_points[rows], self.direct[rows], tolerance_fraction, self.needs_field[rows]
        )
        for row, solution in zip(rows, solutions, strict=True):
            self.values[row] = solution.values
            self.errors[row] = solution.errors
        self.is_solved[rows] = True

    def _compute_allowed_error(self, rows: np.ndarray) -> np.ndarray:
        return compute_absolute_tolerance(
            self.solver, self.operating_points.kappa[rows], self.values[rows], self.direct[rows]
        )

    def _interpolate_rows(
        self, rows: np.ndarray, indicators: np.ndarray, inflation: float
    ) -> InterpolationResult:
        """Store the interpolated values at `rows`. `inflation` multiplies their truncation error."""
        nodes = np.flatnonzero(self.is_solved[: self.active_row_count])
        allowed = self._compute_allowed_error(nodes)
        trend = self.trend[nodes]
        indicator_scale = abs(indicators[nodes]) + UNDERFLOW_THRESHOLD
        interpolant = Interpolant(
            self.log_kappa[nodes],
            values=np.hstack([(self.values[nodes] / trend).reshape(len(nodes), -1), indicators[nodes]]),
            errors=np.hstack(
                [(self.errors[nodes] / abs(trend)).reshape(len(nodes), -1), 0 * indicator_scale]
            ),
            allowed=np.hstack([(allowed / abs(trend)).reshape(len(nodes), -1), indicator_scale]),
        )
        intervals = interpolant.find_intervals(self.log_kappa[rows])
        shape = self.values[rows].shape
        column_count = self.values[0].size
        values, interpolated_indicators = np.hsplit(interpolant(self.log_kappa[rows]), [column_count])
        errors = (inflation * interpolant.truncation + interpolant.noise)[intervals, :column_count]
        self.values[rows] = values.reshape(shape) * self.trend[rows]
        self.errors[rows] = errors.reshape(shape) * abs(self.trend[rows])
        if indicators.size:
            indicator_error = (
                abs(interpolated_indicators - indicators[rows])
                / (abs(indicators[rows]) + UNDERFLOW_THRESHOLD)
            ).max(axis=1, keepdims=True)
            indicated_error = (
                INDICATOR_SAFETY
                * indicator_error
                * self.solver.problem.compute_error_scale(self.values[rows, WALL])
            )
            self.errors[rows, WALL] = np.maximum(self.errors[rows, WALL], indicated_error)

        is_noisy = (self.errors[nodes] > NOISY_NODE_FRACTION * allowed).any(axis=(1, 2))
        truncation = interpolant.truncation[:, :column_count].max(axis=1)
        is_noise_dominated = truncation < MIN_TRUNCATION_TO_NOISE * interpolant.noise.max(axis=1)
        is_noise_limited = (is_noisy[:-1] | is_noisy[1:]) & is_noise_dominated
        return InterpolationResult(
            interpolant,
            intervals,
            (self.errors[rows] / self._compute_allowed_error(rows)).max(axis=(1, 2)),
            is_noise_limited[intervals],
        )

    def _find_midpoint_rows(
        self, interpolant: Interpolant, intervals: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        """Return the nearest of `rows` to the midpoint of each of the `intervals` of `interpolant`."""
        midpoints = (interpolant.nodes[intervals] + interpolant.nodes[intervals + 1]) / 2
        return self._find_nearest_rows(rows, midpoints)

    def _find_nearest_rows(self, rows: np.ndarray, log_kappa: np.ndarray) -> np.ndarray:
        """Return the element of the increasing `rows` nearest to each value of `log_kappa`."""
        return rows[np.rint(np.interp(log_kappa, self.log_kappa[rows], np.arange(len(rows)))).astype(int)]

    def _measure_inflation(self, rows: np.ndarray) -> float:
        """Solve the interpolated `rows`, and return the factor by which to inflate the error estimates."""
        predicted = self.values[rows]
        estimated_error = self.errors[rows]
        self._solve_rows(rows)
        unexplained = abs(self.values[rows] - predicted) - self.errors[rows]
        return float(np.clip(2 * unexplained / estimated_error, 1, MAX_INFLATION).max())
