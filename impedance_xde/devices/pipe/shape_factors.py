"""Numbers that describe a chamber's shape alone: Yokoya factors and Laslett coefficients."""

from dataclasses import dataclass

import numpy as np

from ...physics.beams import Point
from ...physics.components import MAIN_COMPONENTS, Component
from ...physics.operating_point import OperatingPoint
from ...physics.problem import INDIRECT, WALL, Problem, WallModel
from ...physics.section import Section
from ...solvers.bem.solver import BoundaryElements
from ...solvers.settings import Settings
from .model import PipeModel

STATIC_POINT = OperatingPoint(frequency=1.0, beta_gamma=1.0, kappa=1e-8)


@dataclass(frozen=True)
class ShapeFactors:
    """For a point beam at low frequency, relative to a round pipe whose radius is `distance`."""

    distance: float  # From the beam to the wall, in metres.
    indirect: dict[str, float]  # Each transverse component over the round pipe's dipolar one.
    yokoya: dict[str, float]  # The same for a good conductor's wall term, and the longitudinal ratio.
    indirect_error: float
    yokoya_error: float

    @property
    def laslett(self) -> dict[str, float]:
        """The electric image coefficients: incoherent ε₁ and coherent ξ₁."""
        incoherent = {plane: self.indirect[f"quadrupolar_{plane}"] / 2 for plane in "xy"}
        coherent = {plane: incoherent[plane] + self.indirect[f"dipolar_{plane}"] / 2 for plane in "xy"}
        return {f"epsilon1_{plane}": incoherent[plane] for plane in "xy"} | {
            f"xi1_{plane}": coherent[plane] for plane in "xy"
        }


def compute_shape_factors(
    pipe: PipeModel, components: tuple[Component, ...], tolerance: float
) -> ShapeFactors:
    """Return the factors of the five main components and of `components`, to the relative `tolerance`."""
    components = tuple(dict.fromkeys(MAIN_COMPONENTS + components))
    section = Section(pipe.scaled_section.outline)
    problem = Problem(section, Point(), components, wall=WallModel.GOOD_CONDUCTOR)
    solution = BoundaryElements(problem, Settings(tolerance)).solve(
        STATIC_POINT, lambda values: tolerance * problem.compute_error_scale(values)
    )
    round_pipe = (
        np.array([[-0.5, 1 if component.is_transverse else 0.5] for component in components]).T / np.pi
    )
    ratios = solution.values.real / round_pipe
    errors = abs(solution.errors / round_pipe)
    names = [component.value for component in components]
    return ShapeFactors(
        distance=pipe.wall_distance,
        # The longitudinal one, which comes first, grows without limit as the frequency falls.
        indirect=dict(zip(names[1:], ratios[INDIRECT, 1:].tolist(), strict=True)),
        yokoya=dict(zip(names, ratios[WALL].tolist(), strict=True)),
        indirect_error=float(errors[INDIRECT, 1:].max()),
        yokoya_error=float(errors[WALL].max()),
    )
