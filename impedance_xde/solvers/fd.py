"""Finite differences for the scattered field, with cut cells and Richardson extrapolation.

Next to the wall, the stencil of Shortley and Weller (J. Appl. Phys. 9, 334, 1938) shortens its arms so that
they end on the wall. The error at the beam is then c h² + O(h³) for a grid step h, and the results for h and
h/2 together eliminate the first term. Lengths are in units of d, the distance from the beam to the wall.
"""

from collections.abc import Callable
from functools import cache, cached_property, partial
from itertools import pairwise

import numpy as np
from scipy import sparse

from ..geometry.outline import Outline, convert_to_xy
from ..physics.beams import Gaussian
from ..physics.operating_point import OperatingPoint
from ..physics.problem import Problem
from .protocol import Solution, Solver, TerminationReason, ToleranceFunction

MAX_NODE_COUNT = 700_000  # A factorisation of this size takes about 1 GB.
INITIAL_STEP_COUNT = 3  # Grid steps between the beam and the wall, on the coarsest grid.
MIN_GRID_COUNT = 4  # Four grids give three extrapolations, and so two differences for the error estimate.
CHORDS_PER_RADIAN = 4000  # Of the polyline that approximates a curved wall.
POLYLINE_RELATIVE_ERROR = 1e-7  # The error of the result due to that approximation.
MIN_ARM_FRACTION = 1e-6  # Of a grid step. A node that is closer to the wall is omitted.
DERIVATIVE_STENCILS = np.array([[0, 1, 0], [-0.5, 0, 0.5], [1, -2, 1]])  # Indexed by the derivative's order.
ARM_DIRECTIONS = np.array([[1], [-1], [1j], [-1j]])
OPPOSITE_ARM_INDICES = [1, 0, 3, 2]


class Grid:
    """The nodes of a square grid that lie in a convex chamber, and the discrete Laplacian on them."""

    def __init__(self, outline: Outline, step_count: int) -> None:
        """Build a grid in `outline` with `step_count` steps per unit length, and a node at the beam."""
        self.step = h = 1 / step_count
        wall = outline.build_polyline(CHORDS_PER_RADIAN)
        x = _compute_grid_lines(h, wall.real)
        y = _compute_grid_lines(h, wall.imag)
        left, right = _find_wall_crossings(wall.imag, wall.real, y)
        bottom, top = _find_wall_crossings(wall.real, wall.imag, x)[..., None]
        wall_distances = np.array(
            np.broadcast_arrays(right - x[:, None], x[:, None] - left, top - y, y - bottom)
        )
        is_inside = np.pad(wall_distances.min(axis=0) > MIN_ARM_FRACTION * h, 1)
        node_index = np.where(is_inside, np.cumsum(is_inside).reshape(is_inside.shape) - 1, -1)
        i, j = np.nonzero(is_inside)
        node_count = len(i)
        self.nodes = x[i - 1] + 1j * y[j - 1]

        # The next five arrays have shape (arm, node).
        neighbours = np.array(
            [node_index[i + 1, j], node_index[i - 1, j], node_index[i, j + 1], node_index[i, j - 1]]
        )
        is_cut = neighbours < 0
        lengths = np.where(is_cut, np.minimum(wall_distances[:, i - 1, j - 1], h * (1 + MIN_ARM_FRACTION)), h)
        weights = 2 / (lengths * (lengths + lengths[OPPOSITE_ARM_INDICES]))
        rows = np.broadcast_to(np.arange(node_count), is_cut.shape)
        self.laplacian = sparse.csc_array(
            (weights[~is_cut], (rows[~is_cut], neighbours[~is_cut])), (node_count, node_count)
        )
        self.laplacian -= sparse.diags_array(weights.sum(axis=0))
        self.wall_points = (self.nodes + lengths * ARM_DIRECTIONS)[is_cut]
        self.wall_weights = sparse.csr_array(  # The columns of the Laplacian for `wall_points`.
            (weights[is_cut], (rows[is_cut], np.arange(is_cut.sum()))), (node_count, is_cut.sum())
        )
        beam_node = abs(self.nodes).argmin()
        self.beam_stencil_nodes = node_index[
            i[beam_node] - 1 : i[beam_node] + 2, j[beam_node] - 1 : j[beam_node] + 2
        ]

    def solve_scattered_fields(self, problem: Problem, kappa: float) -> np.ndarray:
        """Return the scattered fields of `problem` at `kappa`, with shape (node, source term)."""
        matrix = kappa**2 * sparse.eye_array(len(self.nodes), format="csc") - self.laplacian
        factors = sparse.linalg.splu(matrix.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        return factors.solve(self.wall_weights @ -problem.compute_free_fields(self.wall_points, kappa))

    def evaluate_components(self, problem: Problem, fields: np.ndarray) -> np.ndarray:
        """Differentiate `fields`, of shape (node, source term), at the beam. Return shape (1, component)."""
        values = []
        for component, source in zip(problem.components, problem.pairs.source, strict=True):
            x_order, y_order = component.witness
            samples = fields[self.beam_stencil_nodes, source]
            difference = DERIVATIVE_STENCILS[x_order] @ samples @ DERIVATIVE_STENCILS[y_order]
            values.append(difference / self.step ** (x_order + y_order))
        return np.array([values])


def _compute_grid_lines(step: float, coordinates: np.ndarray) -> np.ndarray:
    """Return the multiples of `step` within the range of `coordinates`."""
    return step * np.arange(np.ceil(coordinates.min() / step), np.floor(coordinates.max() / step) + 1)


def _find_wall_crossings(u: np.ndarray, v: np.ndarray, grid_lines: np.ndarray) -> np.ndarray:
    """Intersect the convex polygon with vertices (`u`, `v`) with the lines u = `grid_lines`.

    Return the lower and the upper v of each line, with shape (2, line).
    """
    closed_indices = (u.argmin() + np.arange(len(u) + 1)) % len(u)
    u = u[closed_indices]
    v = v[closed_indices]
    split_index = u.argmax() + 1
    increasing_branch = np.interp(grid_lines, u[:split_index], v[:split_index])
    decreasing_branch = np.interp(grid_lines, u[: split_index - 2 : -1], v[: split_index - 2 : -1])
    return np.sort([increasing_branch, decreasing_branch], axis=0)


class FiniteDifferences(Solver[None]):
    """Solves convex chambers with perfectly conducting walls on successively halved grids."""

    name = "fd"

    def get_unsupported_reason(self) -> str | None:
        if reason := super().get_unsupported_reason():
            return reason
        outline = self.problem.outline
        if outline.exterior_angles.min() < -1e-6:
            return (
                "needs a convex chamber, with interior angles of at most 180°, but this one has an angle of "
                f"{180 - np.degrees(outline.exterior_angles.min()):.7g}°"
            )
        if concave_count := np.count_nonzero(outline.compute_curvature(0.5) < 0):
            return f"needs a convex chamber, but {concave_count} of its {len(outline)} edges are concave arcs"
        if self.problem.is_averaged and isinstance(self.problem.source, Gaussian):
            return 'cannot average over a Gaussian beam (output.observe = "average")'
        node_count = outline.polygon.area * (INITIAL_STEP_COUNT * 2 ** (MIN_GRID_COUNT - 1)) ** 2
        if node_count > MAX_NODE_COUNT:
            return (
                f"supports at most {MAX_NODE_COUNT:,} grid nodes, but needs {node_count:,.0f}, because the "
                "chamber is much larger than the distance from the beam to the wall"
            )
        return None

    def solve(
        self,
        operating_point: OperatingPoint,
        tolerance_function: ToleranceFunction,
        initial_state: None = None,
    ) -> Solution[None]:
        """Halve the grid step until the extrapolated values meet the tolerance or the node limit."""
        problem = self.problem
        values_by_grid: list[np.ndarray] = []
        while True:
            grid = self._get_grid(INITIAL_STEP_COUNT * 2 ** len(values_by_grid))
            fields = grid.solve_scattered_fields(problem, operating_point.kappa)
            values_by_grid.append(
                grid.evaluate_components(problem, fields)
                * problem.compute_averaging_gain(operating_point.kappa)
            )
            if len(values_by_grid) < MIN_GRID_COUNT:
                continue
            oldest_values, previous_values, values = (
                fine + (fine - coarse) / 3 for coarse, fine in pairwise(values_by_grid[-MIN_GRID_COUNT:])
            )
            # The O(h³) term of cut cells is irregular, so a single difference can be small by coincidence.
            errors = np.maximum(abs(values - previous_values), abs(previous_values - oldest_values) / 4)
            errors += POLYLINE_RELATIVE_ERROR * problem.compute_error_scale(values)
            is_converged = (errors <= tolerance_function(values)).all()
            if is_converged or 4 * len(grid.nodes) > MAX_NODE_COUNT:
                break

        def evaluate_field(z: np.ndarray) -> np.ndarray:
            from scipy.interpolate import LinearNDInterpolator  # A slow import.

            samples = np.r_[
                fields[:, 0], -problem.compute_free_fields(grid.wall_points, operating_point.kappa)[:, 0]
            ]
            return LinearNDInterpolator(convert_to_xy(np.r_[grid.nodes, grid.wall_points]), samples)(
                convert_to_xy(z)
            )

        reason = TerminationReason.TOLERANCE if is_converged else TerminationReason.STALLED
        refinement_count = len(values_by_grid) - MIN_GRID_COUNT
        return Solution(operating_point, values, errors, reason, refinement_count, field=evaluate_field)

    @cached_property
    def _get_grid(self) -> Callable[[int], Grid]:
        """A function from the step count to the grid, cached across frequencies."""
        return cache(partial(Grid, self.problem.outline))
