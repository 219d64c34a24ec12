"""The adaptive boundary-element solver for sections with layers, patches and regions of material."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ....physics.operating_point import OperatingPoint, OperatingPoints
from ....physics.problem import WALL, Problem, WallModel
from ....physics.section import Feature
from ...protocol import Capabilities, Solution, Solver, TerminationReason, ToleranceFunction
from ...settings import Settings
from ..tolerance import compute_allowed_errors
from .boundary import QuadratureSettings, build_boundaries
from .mesh import CORNER_ORDER, MIN_ORDER, InterfaceMesh
from .mirror_frame import MirrorFrame
from .penetration import FieldPenetration
from .system import InterfaceSystem, SystemSolution

MAX_UNKNOWN_COUNT = 4500  # Per parity. The matrix and its temporary copies then take about 1 GB.
MAX_INITIAL_PANEL_COUNT = int(0.8 * MAX_UNKNOWN_COUNT) // (4 * MIN_ORDER)  # Leaves a margin for refinement.
MAX_TOTAL_PHASE = 700  # Radians of propagating waves along the panels of the mesh.
MAX_QUADRATURE_DIGITS = 11.5  # The limit due to rounding errors.
MAX_ITERATIONS = 25
MIN_SKIN_DEPTHS = 10  # Deeper interfaces may be omitted: the attenuation there and back is 2e-9.

# These were fitted to the survey of error bounds in the benchmarks.
SAFETY_FACTOR = 1.5  # The error over the increment of the highest degree, where the fields are smooth.
SECOND_DEGREE_WEIGHT = 0.2  # The weight of the increment of the second highest degree.
QUADRATURE_SAFETY_FACTOR = 5.0
MAX_STATIC_K0 = 1e-6  # Below this k₀, the fields are quasi-static.
MAX_INSULATOR_PERMITTIVITY = 1e6  # Below this |ε|, a material is an insulator.
EXTRA_STATIC_DIGITS = 3.0  # Of the quadrature, for quasi-static fields in an insulator.
MIN_CONVERGENCE_EXPONENT = 0.15  # The lowest power of the panel length with which a corner's error falls.

# These were chosen by timing the benchmark sections. They affect the run time, and not the error bound.
MIN_EXTRA_OUTER_POINTS = 2  # See `QuadratureSettings.extra_outer_points`.
MAX_EXTRA_OUTER_POINTS = 30  # The count stops doubling once it reaches this.
INITIAL_UNKNOWN_COUNT = 60  # Per field.
UNREFINED_ERROR_FRACTION = 0.4  # The most accurate panels stay, up to this fraction of the allowed error.
DOUBLE_GRADING_THRESHOLD = 3.0  # Above this error indicator, a panel at a sharp corner is cut twice.


class RegionElements(Solver[InterfaceMesh]):
    """Increases orders and splits panels on all interfaces until the error estimate meets the tolerance."""

    name = "bem"
    capabilities = Capabilities(
        wall_models=frozenset({WallModel.PERFECT, WallModel.EXACT}),
        features=frozenset({Feature.REGIONS, Feature.GAP}),
        max_solve_count=400,
    )

    def __init__(self, problem: Problem, settings: Settings) -> None:
        super().__init__(problem, settings)
        requested_digits = -np.log10(settings.tolerance)
        digits = requested_digits + 2 + np.log10(3 + self._inverse_thickness)
        self.quadrature_digits = float(np.clip(digits, 6, MAX_QUADRATURE_DIGITS))
        self.max_order = int(np.clip(requested_digits + 2, 6, 10))
        self.extra_outer_points = MIN_EXTRA_OUTER_POINTS
        self._cached_system: InterfaceSystem | None = None
        self._cache_key: tuple[object, ...] = ()

    def get_unsupported_reason(self) -> str | None:
        if reason := super().get_unsupported_reason():
            return reason
        if len(self._initial_mesh) > MAX_INITIAL_PANEL_COUNT:
            reflection_count = self._frame.reflection_count
            return (
                f"supports at most {MAX_INITIAL_PANEL_COUNT * reflection_count} interface panels "
                f"({MAX_INITIAL_PANEL_COUNT}, doubled for each mirror symmetry), but this section needs "
                f"{len(self._initial_mesh) * reflection_count}; "
                'a wall that consists only of layers can use [wall] model = "surface-impedance"'
            )
        return None

    def can_resolve(self, operating_points: OperatingPoints, limit_fraction: float = 1.0) -> np.ndarray:
        max_phase = limit_fraction * MAX_TOTAL_PHASE * self._frame.reflection_count
        return self._penetration.compute_total_phase(operating_points) <= max_phase

    def detect_resonances(self, operating_points: OperatingPoints) -> np.ndarray:
        return self._penetration.detect_resonances(operating_points)

    def compute_resonance_indicator(self, operating_points: OperatingPoints) -> None:
        return None

    @property
    def _inverse_thickness(self) -> float:
        """The distance from the beam to the wall over the thinnest layer or region, and at least 1."""
        section = self.problem.section
        region_sizes = [region.outline.size for region in section.regions]
        thicknesses = [layer.thickness for stack in section.stacks for layer in stack]
        return 1 / min([1.0, *thicknesses, *np.real(region_sizes), *np.imag(region_sizes)])

    @cached_property
    def _frame(self) -> MirrorFrame:
        return MirrorFrame.from_section(self.problem.section)

    @cached_property
    def _penetration(self) -> FieldPenetration:
        max_skin_depths = max(MIN_SKIN_DEPTHS, 1.2 * self.quadrature_digits)
        return FieldPenetration(self.problem.section.interfaces, max_skin_depths)

    @cached_property
    def _initial_mesh(self) -> InterfaceMesh:
        interfaces = self.problem.section.interfaces
        return InterfaceMesh.build_initial(
            interfaces, self._frame, self.problem.source, INITIAL_UNKNOWN_COUNT, self.max_order
        )

    def solve(
        self,
        operating_point: OperatingPoint,
        tolerance_function: ToleranceFunction,
        initial_state: InterfaceMesh | None = None,
    ) -> Solution[InterfaceMesh]:
        """Solve, estimate each panel's error and refine, until the tolerance or a limit is reached."""
        penetration = self._penetration
        operating_points = OperatingPoints.from_points([operating_point])
        (is_group_active,) = penetration.find_active_groups(operating_points).T
        (wavenumbers,) = penetration.compute_propagating_wavenumbers(operating_points).T
        mesh = self._resolve_waves(initial_state or self._initial_mesh, wavenumbers)
        smooth_error = 0.0
        for iteration in range(MAX_ITERATIONS):
            is_active = is_group_active[penetration.get_group_indices(mesh.panels)]
            result = self._get_system(mesh, is_active, operating_point).solve(operating_point)
            panel_errors = np.zeros((len(mesh), *result.values.shape))
            panel_errors[is_active] = _estimate_panel_errors(mesh[is_active], result.increments)
            errors = panel_errors.sum(axis=0) + self._estimate_quadrature_errors(operating_point, result)
            solution = Solution(
                operating_point,
                result.values,
                errors,
                TerminationReason.TOLERANCE,
                iteration,
                state=mesh,
                field=result.evaluate_field,
                absorption=result.compute_absorption,
            )
            allowed_errors = compute_allowed_errors(self.problem, result.values, tolerance_function)
            if (errors <= allowed_errors).all():
                return solution
            error_indicators = (panel_errors / allowed_errors).max(axis=(1, 2))
            # Bisecting smooth panels of the highest order reduces their error about a hundredfold. If it does
            # not, their outer Gauss rule fails to resolve the skin depth at their ends.
            is_smooth = (mesh.orders >= self.max_order) & ~mesh.is_singular.any(axis=1)
            previous_smooth_error, smooth_error = smooth_error, error_indicators[is_smooth].sum()
            is_stagnating = smooth_error > previous_smooth_error / 4 > UNREFINED_ERROR_FRACTION / 4
            if is_stagnating and self.extra_outer_points < MAX_EXTRA_OUTER_POINTS:
                self.extra_outer_points = 2 * self.extra_outer_points + 2
                continue
            mesh = self._refine_mesh(mesh, error_indicators)
            unknown_count = 4 * mesh.orders[is_group_active[penetration.get_group_indices(mesh.panels)]].sum()
            if unknown_count > MAX_UNKNOWN_COUNT or not error_indicators.sum() > UNREFINED_ERROR_FRACTION:
                break
        return replace(solution, termination_reason=TerminationReason.STALLED)

    def _estimate_quadrature_errors(
        self, operating_point: OperatingPoint, result: SystemSolution
    ) -> np.ndarray:
        """Return the absolute errors of `result` due to the quadrature, with shape (part, component).

        The contributions of the two faces of a thin layer nearly cancel, which amplifies the error of the
        wall part. The product of the norms of the image currents bounds those contributions.
        """
        error_scale = self.problem.compute_error_scale(result.values)
        errors = QUADRATURE_SAFETY_FACTOR * (1 + operating_point.kappa) * error_scale
        if self.problem.has_wall_part:
            errors[WALL] += np.minimum(
                self._inverse_thickness * error_scale[WALL],
                operating_point.beta_gamma**2 * result.current_norm_products,
            )
        return 10**-self.quadrature_digits * errors

    def _select_quadrature_digits(self, operating_point: OperatingPoint) -> float:
        """Return the digits, with more where quasi-static fields in an insulator worsen the conditioning."""
        frequency = np.array(operating_point.frequency)
        is_ill_conditioned = operating_point.k0 < MAX_STATIC_K0 and any(
            abs(material.evaluate_properties(frequency)[0]) < MAX_INSULATOR_PERMITTIVITY
            for material in self.problem.section.materials
        )
        if is_ill_conditioned:
            return min(self.quadrature_digits + EXTRA_STATIC_DIGITS, MAX_QUADRATURE_DIGITS)
        return self.quadrature_digits

    def _get_system(
        self, mesh: InterfaceMesh, is_active: np.ndarray, operating_point: OperatingPoint
    ) -> InterfaceSystem:
        """Return the system on the panels of `mesh` where `is_active`.

        The quadrature rules are expensive and consecutive solves often have the same panels, so the latest
        system is cached. Its boundaries are reused if only the orders have changed.
        """
        active_mesh = mesh[is_active]
        quadrature = QuadratureSettings(
            self._select_quadrature_digits(operating_point), self.extra_outer_points
        )
        key = mesh.panels, is_active.tobytes(), active_mesh.polynomial_count, quadrature
        cached = self._cached_system if key == self._cache_key else None
        if cached and np.array_equal(cached.mesh.orders, active_mesh.orders):
            return cached
        boundaries = (
            cached.boundaries if cached else build_boundaries(active_mesh, self._frame.mirrors, quadrature)
        )
        self._cache_key = key
        self._cached_system = InterfaceSystem(self.problem, active_mesh, self._frame, boundaries)
        return self._cached_system

    def _resolve_waves(self, mesh: InterfaceMesh, wavenumbers: np.ndarray) -> InterfaceMesh:
        """Refine `mesh` until it resolves `wavenumbers`, which has one entry per group of interfaces."""
        while True:
            phases = wavenumbers[self._penetration.get_group_indices(mesh.panels)] * mesh.curves.lengths
            required_orders = (MIN_ORDER + 0.5 + phases / 2).astype(int)  # One degree resolves two radians.
            long_panels = np.flatnonzero(required_orders > self.max_order)
            if not len(long_panels):
                return mesh.with_orders(np.maximum(mesh.orders, required_orders))
            mesh = mesh.bisect_panels(long_panels).align_thin_layers()

    def _refine_mesh(self, mesh: InterfaceMesh, error_indicators: np.ndarray) -> InterfaceMesh:
        """Refine where `error_indicators`, each panel's error over the allowed total error, are large.

        A marked panel gains one order, or is split if it already has its highest order.
        """
        ascending = np.argsort(error_indicators)
        threshold = max(UNREFINED_ERROR_FRACTION, error_indicators.sum() / 1000)
        is_marked = np.zeros(len(mesh), bool)
        is_marked[ascending] = np.cumsum(error_indicators[ascending]) > threshold
        max_orders = np.where(mesh.is_sharp.any(axis=1), CORNER_ORDER, self.max_order)
        is_split = is_marked & (mesh.orders >= max_orders)
        mesh = mesh.with_orders(mesh.orders + (is_marked & ~is_split))
        level_counts = 1 + (error_indicators > DOUBLE_GRADING_THRESHOLD)
        return mesh.refine_panels(is_split, level_counts) if is_split.any() else mesh


def _estimate_panel_errors(mesh: InterfaceMesh, increments: np.ndarray) -> np.ndarray:
    """Convert `increments`, of shape (rank, panel, part, component), to errors (panel, part, component).

    At a wedge of vacuum with angle α, ∫J² converges as (h/p²) to the power 2π/α - 1, for a panel of length h
    and order p. The factor of a panel at a corner accounts for that slow convergence.
    """
    exponents = np.maximum(2 * np.pi / (np.pi + mesh.corner_angles) - 1, MIN_CONVERGENCE_EXPONENT)
    corner_factors = np.maximum(mesh.is_singular * mesh.orders[:, None] / (2 * exponents), 1).max(axis=1)
    highest, second_highest = increments
    return (highest + SECOND_DEGREE_WEIGHT * second_highest) * (SAFETY_FACTOR * corner_factors)[:, None, None]
