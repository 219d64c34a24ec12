"""The adaptive boundary-element solver for a wall that is perfectly conducting or has a surface impedance.

The image current J on a perfectly conducting wall solves V J = f, where V is the single-layer operator and f
is the beam's free-space field. The scattered field at a witness with free-space field g is -∮ g J.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg.lapack import dtrtrs

from ...geometry.outline import Outline
from ...numerics.underflow import UNDERFLOW_THRESHOLD
from ...physics.operating_point import OperatingPoint
from ...physics.problem import TermPairs, WallModel
from ..protocol import Capabilities, Solution, Solver, TerminationReason, ToleranceFunction
from ..symmetry import MirroredProblem, fold_outline, unfold_outline
from .mesh import WallMesh
from .operators import WallOperators, assemble_single_layer, evaluate_single_layer
from .surface_impedance import solve_wall_field
from .tolerance import compute_allowed_errors

MAX_SURFACE_IMPEDANCE_VERTICES = 600
# The numbers of unknowns whose matrices fit in 2 GB.
MAX_UNKNOWNS_SINGLE_LAYER = 8200
MAX_UNKNOWNS_ALL_OPERATORS = 4200
MAX_UNKNOWNS_SURFACE_IMPEDANCE = 3000
MAX_REFINEMENTS = 30
SATURATION_FACTOR = 2.0  # The error is at most this times the change from a lower order, even at a crack.

# These were chosen by timing the benchmark chambers. They affect the run time, and not the error bound.
INITIAL_UNKNOWN_COUNT = 1200
MARKING_THRESHOLD = (
    0.3  # A panel is marked if its error exceeds this fraction of the allowed error per panel.
)
ORDER_INCREASE_FRACTION = 0.3  # If a larger fraction of the panels is marked, the order increases instead.
MIN_CORNER_ANGLE = 0.2  # Radians. The mesh is graded towards re-entrant corners with a larger turning angle.
GRADING_RATIO = 0.2  # Geometric grading converges exponentially (Gui and Babuška, Numer. Math. 49, 1986).


class Discretisation(NamedTuple):
    """The state that a solve passes on to a nearby frequency."""

    panels: Outline
    order: int  # The number of polynomials on each panel.

    @property
    def unknown_count(self) -> int:
        return len(self.panels) * self.order


class BoundaryElements(Solver[Discretisation]):
    """Increases the order and splits panels until the error estimate meets the tolerance."""

    name = "bem"
    capabilities = Capabilities(
        wall_models=frozenset({WallModel.PERFECT, WallModel.SURFACE_IMPEDANCE, WallModel.GOOD_CONDUCTOR}),
    )

    def get_unsupported_reason(self) -> str | None:
        if reason := super().get_unsupported_reason():
            return reason
        vertex_count = len(self.problem.outline)
        if self._has_surface_impedance and vertex_count > MAX_SURFACE_IMPEDANCE_VERTICES:
            return (
                f"supports a surface impedance on at most {MAX_SURFACE_IMPEDANCE_VERTICES} vertices, "
                f"but this chamber has {vertex_count}"
            )
        return None

    @property
    def _has_surface_impedance(self) -> bool:
        return self.problem.wall is WallModel.SURFACE_IMPEDANCE

    @property
    def _needs_all_operators(self) -> bool:
        return self._has_surface_impedance or self.problem.has_tails

    @property
    def _quadrature_tolerance(self) -> float:
        """The relative error of the quadrature: far below the tolerance, but above the rounding error."""
        return min(max(self.settings.tolerance / 500, 2e-13), 1e-7)

    @property
    def _max_order(self) -> int:
        return int(np.clip(2 - np.log10(self.settings.tolerance), 7, 12))

    @property
    def _max_unknown_count(self) -> int:
        if self._has_surface_impedance:
            return MAX_UNKNOWNS_SURFACE_IMPEDANCE
        return MAX_UNKNOWNS_ALL_OPERATORS if self.problem.has_tails else MAX_UNKNOWNS_SINGLE_LAYER

    @cached_property
    def _symmetry(self) -> MirroredProblem:
        """The mirrors in use. Only the single-layer operator is reduced by symmetry."""
        mirrors = (False, False) if self._needs_all_operators else self.problem.outline.mirrors
        return MirroredProblem(self.problem, mirrors)

    @cached_property
    def _initial_discretisation(self) -> Discretisation:
        panels = self.problem.outline.refine(
            lambda z: 2 * self.problem.source.estimate_length_scale(z), np.pi / 2.2
        )
        panels = unfold_outline(fold_outline(panels, self._symmetry.mirrors), self._symmetry.mirrors)
        min_order = 3 if len(panels) < 1000 or self._has_surface_impedance else 2
        order = int(np.clip(INITIAL_UNKNOWN_COUNT // len(panels), min_order, self._max_order))
        return Discretisation(panels, order)

    @cached_property
    def _get_mesh(self) -> Callable[[Outline, int], WallMesh]:
        """A function from the panels and the order to the mesh, which caches the most recent meshes."""
        build_mesh = partial(
            WallMesh,
            quadrature_tolerance=self._quadrature_tolerance,
            with_tangents=self._needs_all_operators,
            mirrors=self._symmetry.mirrors,
        )
        return lru_cache(3 if len(self._initial_discretisation.panels) < 200 else 1)(build_mesh)

    def solve(
        self,
        operating_point: OperatingPoint,
        tolerance_function: ToleranceFunction,
        initial_state: Discretisation | None = None,
    ) -> Solution[Discretisation]:
        """Solve, estimate each panel's error and refine, until the tolerance or a limit is reached."""
        discretisation = initial_state or self._initial_discretisation
        refinement_count = 0
        while True:
            mesh = self._get_mesh(*discretisation)
            solution, panel_errors = self._solve_on_mesh(mesh, operating_point)
            solution = replace(solution, state=discretisation, iterations=refinement_count)
            allowed_errors = compute_allowed_errors(self.problem, solution.values, tolerance_function)
            if (solution.errors <= allowed_errors).all():
                return solution
            error_ratios = (panel_errors / allowed_errors).max(axis=(1, 2))
            error_indicators = error_ratios[mesh.images.fundamental_index] / mesh.images.reflection_count
            discretisation = self._refine_discretisation(discretisation, error_indicators)
            refinement_count += 1
            is_limited_by_quadrature = error_indicators.sum() < 0.1
            if (
                discretisation.unknown_count > self._max_unknown_count
                or refinement_count > MAX_REFINEMENTS
                or is_limited_by_quadrature
            ):
                return replace(solution, termination_reason=TerminationReason.STALLED)

    def _refine_discretisation(
        self, discretisation: Discretisation, error_indicators: np.ndarray
    ) -> Discretisation:
        """Refine where `error_indicators`, each panel's error over the allowed total error, are large."""
        panels, order = discretisation
        threshold = max(MARKING_THRESHOLD / len(error_indicators), error_indicators.max() / 300)
        is_marked = error_indicators > threshold
        if order < self._max_order and is_marked.mean() > ORDER_INCREASE_FRACTION:
            return Discretisation(panels, order + 1)
        starts_at_corner = (panels.exterior_angles < -MIN_CORNER_ANGLE).astype(int)
        split_parameters = 0.5 + (0.5 - GRADING_RATIO) * (np.roll(starts_at_corner, -1) - starts_at_corner)
        return Discretisation(panels.split(is_marked, split_parameters), order)

    def _solve_on_mesh(
        self, mesh: WallMesh, operating_point: OperatingPoint
    ) -> tuple[Solution[Discretisation], np.ndarray]:
        """Return the solution on `mesh`, and its errors with shape (fundamental panel, part, component)."""
        problem = self.problem
        kappa = operating_point.kappa
        panels = mesh.fundamental_panels
        panel_count = len(panels)
        source, witness = problem.pairs
        if problem.has_tails:
            free_fields = problem.compute_free_fields_and_gradients(mesh.sample_points, kappa)
            load = mesh.project_samples(free_fields.value)
        else:
            load = mesh.project_samples(problem.compute_free_fields(mesh.sample_points, kappa))
        if not load.any():  # The free-space field underflows before it reaches the wall.
            zeros = np.zeros((len(problem.parts), len(source)))
            solution = Solution[Discretisation](operating_point, zeros, zeros, field=np.zeros_like)
            return solution, np.zeros((panel_count, *zeros.shape))

        operators = WallOperators.assemble(mesh, kappa) if mesh.with_tangents else None
        terms_by_parity = self._symmetry.terms_by_parity
        single_layers = (
            [operators.single_layer.copy()]
            if operators
            else assemble_single_layer(mesh, kappa, list(terms_by_parity))
        )
        factors = [
            linalg.cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
            for matrix in single_layers
        ]
        solve_triangular = partial(_solve_triangular, factors, list(terms_by_parity.values()))

        # With V = L Lᵀ, ∮ g J is the dot product of the reduced loads L⁻¹g and L⁻¹f. Their last rows are
        # exactly the contribution of the highest degrees.
        reduced_free_load = reduced_load = solve_triangular(load)
        if operators and problem.has_tails:  # Green's formula gives the field of the charge inside the wall.
            flux = mesh.project_samples(free_fields.compute_directional_derivative(mesh.sample_normals))
            load = load / 2 + operators.double_layer @ load - operators.single_layer @ flux
            reduced_load = solve_triangular(load)
        coarse_size = panel_count * (mesh.order - (2 if mesh.order > 3 else 1))  # Unknowns of a lower order.
        values_by_part = [-(reduced_free_load[:, source] * reduced_load[:, witness]).sum(axis=0)]
        high_degree_terms = np.maximum(abs(reduced_free_load), abs(reduced_load))[coarse_size:]
        errors_by_part = [
            SATURATION_FACTOR * _distribute_error(high_degree_terms, panel_count, problem.pairs)
        ]

        if problem.has_wall_part:
            current, coarse_current = (
                solve_triangular(reduced_load[:size], transpose=True) for size in (len(load), coarse_size)
            )
            wall_operators = operators if self._has_surface_impedance else None
            e = solve_wall_field(wall_operators, panels, operating_point, current)
            coarse_e = solve_wall_field(wall_operators, panels, operating_point, coarse_current)
            value = (e[:, source] * current[:, witness]).sum(axis=0)
            change = abs(value - (coarse_e[:, source] * coarse_current[:, witness]).sum(axis=0))
            sqrt_lengths = np.sqrt(np.tile(panels.lengths, mesh.order))[coarse_size:, None]
            high_degree_terms = np.hypot(
                abs(e[coarse_size:]) * sqrt_lengths,
                current[coarse_size:] / sqrt_lengths / abs(1 + operating_point.surface_coupling / 2),
            )
            local_errors = (
                _distribute_error(high_degree_terms, panel_count, problem.pairs) + UNDERFLOW_THRESHOLD
            )
            unit = operating_point.wall_unit
            values_by_part.append(unit * value)
            errors_by_part.append(
                abs(unit) * SATURATION_FACTOR * local_errors * (1 + change / local_errors.sum(axis=0))
            )

        def evaluate_field(z: np.ndarray) -> np.ndarray:
            density = -solve_triangular(reduced_free_load, transpose=True)[:, 0]
            if problem.has_wall_part:
                density = density + unit * linalg.cho_solve((factors[0], True), e[:, 0])
            density = mesh.images.extend_even_density(density.reshape(mesh.order, panel_count))
            return evaluate_single_layer(mesh.panels, density, kappa, z)

        symmetry_factors = mesh.images.reflection_count * self._symmetry.is_coupled
        values = np.array(values_by_part) * symmetry_factors
        panel_errors = np.stack(errors_by_part, axis=1) * symmetry_factors
        quadrature_errors = self._quadrature_tolerance * (1 + kappa) * problem.compute_error_scale(values)
        errors = panel_errors.sum(axis=0) + quadrature_errors
        return Solution(operating_point, values, errors, field=evaluate_field), panel_errors


def _solve_triangular(
    factors: list[np.ndarray], column_groups: list[np.ndarray], rhs: np.ndarray, transpose: bool = False
) -> np.ndarray:
    """Solve L x = `rhs`, or Lᵀ x = `rhs`, with one of the Cholesky `factors` for each of `column_groups`.

    If `rhs` has fewer rows than L, the leading block of L is used, which is the factor of a lower order.
    """
    result = np.empty_like(rhs)
    size = len(rhs)
    for factor, columns in zip(factors, column_groups, strict=True):
        result[:, columns], _ = dtrtrs(factor[:size, :size], rhs[:, columns], lower=True, trans=transpose)
    return result


def _distribute_error(high_degree_terms: np.ndarray, panel_count: int, pairs: TermPairs) -> np.ndarray:
    """Divide the product of the source's and the witness's norms of `high_degree_terms` among the panels.

    `high_degree_terms` has shape (degree × panel, source term), and the result (panel, component).
    """
    source, witness = pairs
    scale = abs(high_degree_terms).max(axis=0) + UNDERFLOW_THRESHOLD
    energy = ((high_degree_terms / scale) ** 2).reshape(-1, panel_count, len(scale)).sum(axis=0)
    fraction = energy / np.maximum(energy.sum(axis=0), UNDERFLOW_THRESHOLD)
    norm = scale * np.sqrt(energy.sum(axis=0))
    return (fraction[:, source] + fraction[:, witness]) / 2 * norm[source] * norm[witness]
