"""The values of `solver.method`, and the solver class that each selects for a problem."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

from ..physics.problem import Problem, WallModel
from .analytic.plates import Plates
from .analytic.solver import ModeSeries
from .bem.regions.solver import RegionElements
from .bem.solver import BoundaryElements
from .fd import FiniteDifferences
from .pinn.solver import NetworkSolver
from .protocol import Solver
from .settings import Settings

AUTO = "auto"


@dataclass(frozen=True)
class Method:
    name: str
    select_solver: Callable[[Problem, Settings], type[Solver]]
    wall_models: frozenset[WallModel]  # Those that any of its solvers supports.
    default_tolerance: float = 1e-6  # With perfect walls.
    min_comparison_tolerance: float = 0.0  # `compare` requests no tighter tolerance from it.
    is_trainable: bool = False
    deferred_module: str | None = None  # A slow import that its solvers need, relative to this package.

    def create_solver(self, problem: Problem, settings: Settings) -> Solver:
        return self.select_solver(problem, settings)(problem, settings)

    def import_backend(self) -> None:
        """Import `deferred_module` now, so that no solve is timed with it."""
        if self.deferred_module:
            import_module(self.deferred_module, __package__)


def _select_boundary_elements(problem: Problem, settings: Settings) -> type[Solver]:
    has_interfaces = problem.wall is WallModel.EXACT or not problem.section.is_plain
    return RegionElements if has_interfaces else BoundaryElements


def _select_series(problem: Problem, settings: Settings) -> type[Solver]:
    return Plates if problem.section.is_plates else ModeSeries


PINN = Method(
    "pinn",
    lambda problem, settings: NetworkSolver,
    NetworkSolver.capabilities.wall_models,
    is_trainable=True,
    deferred_module=".pinn.model",
)
BEM = Method(
    "bem",
    _select_boundary_elements,
    RegionElements.capabilities.wall_models | BoundaryElements.capabilities.wall_models,
)
FINITE_DIFFERENCES = Method(
    "fd",
    lambda problem, settings: FiniteDifferences,
    FiniteDifferences.capabilities.wall_models,
    default_tolerance=1e-4,
    min_comparison_tolerance=1e-4,
)
ANALYTIC = Method("analytic", _select_series, ModeSeries.capabilities.wall_models)

METHODS = {method.name: method for method in (PINN, BEM, FINITE_DIFFERENCES, ANALYTIC)}
# The methods that `AUTO` tries for each wall model, in order.
AUTO_METHODS = {
    WallModel.PERFECT: (PINN, BEM, ANALYTIC),
    WallModel.SURFACE_IMPEDANCE: (PINN, BEM),
    WallModel.EXACT: (ANALYTIC, BEM),
}
