"""The solver that sums the mode series of a round pipe or a rectangle."""

import numpy as np

from ...physics.beams import Gaussian
from ...physics.operating_point import OperatingPoint, OperatingPoints
from ...physics.problem import WallModel
from ...physics.section import Feature
from ..protocol import Capabilities, Solution, Solver, TerminationReason, ToleranceFunction
from .rectangle import RectangleModes, is_rectangle
from .round import RoundModes, compute_driven_mode_responses, find_wall_circle

RELATIVE_ROUNDING_ERROR = 1e-12  # Of a sum of modes.
REFINEMENT_FACTORS = 2 ** np.arange(1, 8)  # Multiples of the initial number of modes.


class ModeSeries(Solver[None]):
    """Doubles the number of modes until the result changes by less than the tolerance."""

    name = "analytic"
    capabilities = Capabilities(
        wall_models=frozenset({WallModel.PERFECT, WallModel.EXACT}),
        features=frozenset({Feature.GAP}),
        max_uninterpolated_rows=2000,  # A solve takes about a millisecond.
        max_solve_count=50_000,
    )

    def get_unsupported_reason(self) -> str | None:
        if reason := super().get_unsupported_reason():
            return reason
        problem = self.problem
        if find_wall_circle(problem.section):
            return None
        if not is_rectangle(problem.outline):
            return "supports only round pipes, plates and upright rectangles; this chamber has another shape"
        if problem.has_wall_part or problem.section.features:
            return "supports a rectangle only with perfectly conducting walls, but this one has wall layers"
        if problem.is_averaged and isinstance(problem.source, Gaussian):
            return 'cannot average over a Gaussian beam (output.observe = "average") in a rectangle'
        return None

    def solve(
        self,
        operating_point: OperatingPoint,
        tolerance_function: ToleranceFunction,
        initial_state: None = None,
    ) -> Solution[None]:
        """Sum the series. The error estimate is the change due to the last doubling of the modes."""
        problem = self.problem
        series_type = RoundModes if find_wall_circle(problem.section) else RectangleModes
        coarse = series_type(problem, operating_point, 1)
        if coarse.is_exact:
            errors = RELATIVE_ROUNDING_ERROR * problem.compute_error_scale(coarse.values)
            return Solution(operating_point, coarse.values, errors, field=coarse.evaluate_field)
        for refinement_factor in REFINEMENT_FACTORS:
            fine = series_type(problem, operating_point, int(refinement_factor))
            rounding_errors = RELATIVE_ROUNDING_ERROR * problem.compute_error_scale(fine.values)
            errors = abs(fine.values - coarse.values) + rounding_errors
            if (errors <= tolerance_function(fine.values)).all():
                return Solution(operating_point, fine.values, errors, field=fine.evaluate_field)
            if fine.mode_count > series_type.MAX_MODE_COUNT:
                break
            coarse = fine
        return Solution(
            operating_point, fine.values, errors, TerminationReason.STALLED, field=fine.evaluate_field
        )

    def compute_resonance_indicator(self, operating_points: OperatingPoints) -> np.ndarray:
        return compute_driven_mode_responses(self.problem, operating_points)
