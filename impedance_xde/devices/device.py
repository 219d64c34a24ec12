"""The interface between a study and what stands in the machine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from ..errors import Rejection
from ..impedance.component_array import Impedance
from ..impedance.response import Response
from ..sampling.records import OperatingPointFactory, SolveRecord
from ..sampling.sampler import Journal, ProgressCallback
from ..solvers.protocol import Solution, Solver
from .field_map import FieldMap
from .heat_distribution import HeatDistribution
from .request import ResponseRequest


@dataclass(frozen=True, eq=False)
class SolverReport:
    """What a solver did to compute a response."""

    method: str
    records: list[SolveRecord]
    convergence_hints: list[str] = field(default_factory=list)  # For the message of a missed tolerance.
    # These two are neither stored nor sent between processes.
    solutions: list[Solution] = field(default_factory=list)
    field_maps: list[FieldMap] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class DeviceResult:
    response: Response  # Of one metre if the device is distributed, and of one device otherwise.
    heat: HeatDistribution | None = None  # With a fill.
    solver_report: SolverReport | None = None


@dataclass(frozen=True)
class RunContext:
    """What can shorten or observe a computation. None of it changes a response beyond its error."""

    open_journal: Callable[[Solver, OperatingPointFactory], Journal] | None = None
    progress: ProgressCallback | None = None
    initial_state: object = None  # The first solver state of a similar device.
    previous_report: SolverReport | None = None  # Of the same device at other rows.


class Device(ABC):
    """A subclass is a frozen dataclass in SI units, whose fields determine its response."""

    is_distributed: ClassVar[bool] = False  # Whether its response is per metre, instead of per device.
    needs_solver: ClassVar[bool] = False  # Whether its jobs are stored for `--resume`, and run on workers.

    @abstractmethod
    def compute_response(self, request: ResponseRequest, context: RunContext) -> DeviceResult | Rejection:
        """Return the response for `request`, which has passed `check_request`."""

    def check_request(self, request: ResponseRequest) -> Rejection | None:
        """Return what is known, without solving, to prevent a response."""
        return None

    @property
    def group_key(self) -> Hashable:
        """Devices with equal keys form one job, which calls `compute_group_responses`."""
        return self

    @classmethod
    def compute_group_responses(
        cls, group: Sequence[Self], request: ResponseRequest, context: RunContext
    ) -> list[DeviceResult] | Rejection:
        """Return the response of each device in `group`. Override this if they can share their work."""
        results = []
        for device in group:
            if isinstance(result := device.compute_response(request, context), Rejection):
                return result
            results.append(result)
        return results

    @property
    def similarity_coordinates(self) -> np.ndarray:
        """A point that is close to those of the devices whose solver states are good initial states."""
        return np.zeros(1)

    def compute_direct_part(self, request: ResponseRequest) -> Impedance | None:
        """Return the direct part alone, which a scan does not interpolate, if the device has one."""
        return None

    def has_unknown_resonances(self, request: ResponseRequest) -> bool:
        """Return whether the band of `request` may hold narrow resonances that only its spectrum shows."""
        return False
