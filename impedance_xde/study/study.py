"""A validated calculation in SI units, and its outcome."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..devices.device import SolverReport
from ..devices.heat_distribution import HeatDistribution
from ..devices.request import ResponseRequest
from ..effects.report import EffectsReport
from ..impedance.broadband import BroadbandImpedance, Samples
from ..impedance.component_array import Impedance, Wake
from ..impedance.response import Response
from ..machine.placement import Placement


@dataclass(frozen=True, eq=False)
class Study:
    placements: tuple[Placement, ...]
    request: ResponseRequest
    length: float  # Of the pipe or the ring, in metres.
    has_automatic_rows: bool = False  # Whether frequencies may be added to resolve resonances.
    has_diagnostics: bool = True  # Whether a fill's heat maps and curves are computed. A scan has none.

    def with_frequencies(self, frequency: np.ndarray) -> Study:
        return replace(self, request=replace(self.request, frequency=frequency))


@dataclass(frozen=True, eq=False)
class Contribution:
    """What a budget needs of a placement's device, per metre or per device."""

    impedance: Impedance  # At a subset of the frequencies, at the first energy.
    bunch_factors: Wake | None = None
    longitudinal: BroadbandImpedance | None = None  # With a fill.
    heat: HeatDistribution | None = None


@dataclass(frozen=True, eq=False)
class StudyResult:
    study: Study  # With the final rows.
    response: Response  # Of the whole machine.
    # Both are empty for a design of a scan that was interpolated.
    contributions: dict[Placement, Contribution] = field(default_factory=dict)
    solver_reports: list[SolverReport] = field(default_factory=list)
    is_interpolated: bool = False  # From other designs of a scan.
    # With a fill. The powers are the real parts, in watts per metre or per device, of the heated placements.
    effects: EffectsReport | None = None
    powers: dict[Placement, Samples] = field(default_factory=dict)

    def get_power(self, placement: Placement) -> float:
        """Return it in watts, per metre or per device. It is 0 if `placement` is not heated."""
        return float(self.powers[placement].value.real) if placement in self.powers else 0.0
