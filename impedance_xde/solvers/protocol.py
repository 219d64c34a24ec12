"""The interface between a sweep and a solver."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import ClassVar, NamedTuple, NotRequired, TypedDict

import numpy as np

from ..physics.materials import Material
from ..physics.operating_point import OperatingPoint, OperatingPoints
from ..physics.problem import Problem, WallModel
from ..physics.round_pipe import compute_surface_impedance_response, detect_propagating_waves
from ..physics.section import Feature
from .settings import NetworkFactory, Settings

type ToleranceFunction = Callable[[np.ndarray], np.ndarray]  # From values to their allowed absolute errors.
type Field = Callable[[np.ndarray], np.ndarray]  # From points z to what the chamber adds to u there.


class TerminationReason(StrEnum):
    """Why a solver stopped. The values are stored."""

    TOLERANCE = "tolerance"  # The errors are within it.
    STALLED = "stalled"  # More work would not help, or would not fit in memory.
    ITERATIONS = "iterations"  # It reached `max_iterations`.
    LOSS = "loss"  # It reached `loss_threshold`.
    CALLBACK = "callback"  # A callback of the user's ended the training.


class Absorption(NamedTuple):
    """The distribution of the beam's power, as parts of the longitudinal Im u."""

    by_material: Mapping[Material, float]
    z: np.ndarray  # Points on the boundary of the beam's vacuum.
    lengths: np.ndarray  # The length of the boundary that each represents.
    power_fractions: np.ndarray  # The part that passes through each of those lengths.


@dataclass(frozen=True)
class Solution[State]:
    """The result of a solver at one operating point."""

    operating_point: OperatingPoint
    values: np.ndarray  # As (part, component), for the problem's `parts` and `components`.
    errors: np.ndarray  # Absolute. They must not understate.
    termination_reason: TerminationReason = TerminationReason.TOLERANCE
    iterations: int = 0
    loss: float | None = None
    state: State | None = None
    field: Field | None = None  # For `output.fields`.
    seconds: float = 0.0
    absorption: Callable[[], Absorption] | None = None  # If the solver can compute it.
    # A network's losses of the equation, the wall and any regularizer, by iteration.
    history: Sequence[Sequence[float]] = ()


class Audit(NamedTuple):
    """The root of a network's loss, relative to that of a network of zero, computed in two ways."""

    frequency: float  # In Hz.
    by_autodiff: float  # By DeepXDE's own `data.losses` on the network.
    by_optimizer: float  # By the residuals that Gauss-Newton minimizes.

    @property
    def agrees(self) -> bool:
        return bool(np.isclose(self.by_autodiff, self.by_optimizer, rtol=1e-2, atol=1e-9))


class StoredWeights(TypedDict):
    """The description of a file of weights. Every key is part of the stored format."""

    file: str
    sha256: str
    level: list[int]  # Of refinement.
    widths: list[int]  # Of the dense layers.
    sites: NotRequired[int]  # The number of multipole centers.
    order: NotRequired[int]  # Of the multipoles.
    shapes: NotRequired[list[list[int]]]  # Of the variables of a user's own network.
    probe_outputs: NotRequired[list[list[float]]]  # Of that network, as (point, output).


@dataclass(frozen=True)
class Capabilities:
    """The problems that a solver accepts, and what its solves cost."""

    wall_models: frozenset[WallModel] = frozenset({WallModel.PERFECT})
    features: frozenset[Feature] = frozenset()  # Of a section.
    max_uninterpolated_rows: int = 12  # Up to this many rows, solving all is faster than interpolating.
    max_solve_count: int = 1500  # A sweep stops refining after this many solves.
    has_discrete_resonances: bool = True  # False if they form a continuum.


class Solver[State](ABC):
    """Solves one `problem` at one frequency after another. Constructing a solver does no work.

    `State` is the type of the weights or the mesh from which a nearby frequency can start.
    """

    name: ClassVar[str]  # The value of `method` in a case.
    capabilities: ClassVar[Capabilities] = Capabilities()

    def __init__(self, problem: Problem, settings: Settings) -> None:
        self.problem = problem
        self.settings = settings

    @abstractmethod
    def solve(
        self,
        operating_point: OperatingPoint,
        tolerance_function: ToleranceFunction,
        initial_state: State | None = None,
    ) -> Solution[State]:
        """Refine until the errors are within `tolerance_function(values)`, or until no progress is possible.

        `initial_state` is the state of another solution of the same problem.
        """

    def get_unsupported_reason(self) -> str | None:
        """Return why the problem is not supported, as a predicate that follows the method's name, or None."""
        wall_models = self.capabilities.wall_models
        if missing := self.problem.section.features - self.capabilities.features:
            return f"does not support {missing.pop().value}"
        if self.problem.wall not in wall_models:
            return "cannot solve a wall exactly" if len(wall_models) > 1 else "needs perfect walls"
        return None

    def can_resolve(self, operating_points: OperatingPoints, limit_fraction: float = 1.0) -> np.ndarray:
        """Return whether each of `operating_points` is within `limit_fraction` of the solver's limits."""
        return np.ones(len(operating_points), bool)

    def detect_resonances(self, operating_points: OperatingPoints) -> np.ndarray:
        """Return, for each of `operating_points`, whether the wall part may have a narrow resonance there."""
        return detect_propagating_waves(self.problem.section.layers, operating_points)

    def compute_resonance_indicator(self, operating_points: OperatingPoints) -> np.ndarray | None:
        """Return inexpensive complex functions with the same resonances as the wall part.

        The shape is (len(operating_points), indicator_count). With None, a sweep solves every row for which
        `detect_resonances` is True.
        """
        return compute_surface_impedance_response(operating_points, 1)


class TrainableSolver[State](Solver[State]):
    """A solver whose states are network weights, which are stored and can start other chambers."""

    @property
    @abstractmethod
    def controls_total_only(self) -> bool:
        """Whether the tolerance holds for the total alone, and not for each part."""

    @abstractmethod
    def get_convergence_hints(self) -> list[str]:
        """Return the changes of settings that may help after a missed tolerance."""

    def convert_initial_state(self, state: object) -> State | None:
        """Return the usable part of `state`, which any solver reached in a similar chamber, or None."""
        return None

    @abstractmethod
    def save_weights(self, state: State, stem: Path) -> StoredWeights:
        """Write `state` to a file whose path starts with `stem`."""

    @abstractmethod
    def restore_weights(
        self, stored: StoredWeights, directory: Path, operating_point: OperatingPoint
    ) -> State:
        """Read the weights that `save_weights` wrote for `operating_point`, which are now in `directory`."""

    @abstractmethod
    def audit_loss(self, state: State) -> Audit | None:
        """Evaluate the loss of `state` in a second way, if the solver has one."""

    @abstractmethod
    def build_model(self, solution: Solution[State], factory: NetworkFactory | None) -> object:
        """Return the `dde.Model` of `solution`. Stored weights of a user's network need its `factory`."""
