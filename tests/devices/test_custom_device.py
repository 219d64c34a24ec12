"""A `Device` subclass that is defined outside the package runs in a study beside a pipe."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.testing import assert_allclose

from impedance_xde.case.build import build_study
from impedance_xde.devices.device import Device, DeviceResult
from impedance_xde.errors import Rejection
from impedance_xde.impedance.component_array import Impedance
from impedance_xde.impedance.estimate import Estimate
from impedance_xde.impedance.response import Response
from impedance_xde.machine.lattice import ApertureOrigin, LatticeSegment
from impedance_xde.machine.placement import Placement
from impedance_xde.physics.components import DIPOLAR, Component, Part
from impedance_xde.study.executor import BatchExecutor
from impedance_xde.study.run import run_study
from tests.helpers import CIRCLE, POINT, C, compute_round_indirect, create_case

FREQUENCIES = np.array([1e6, 1e9])
PIPE_LENGTH = 3.0
SEGMENTS = (
    LatticeSegment("BELLOWS.1", 1.0, 0.2, 2.0, 0.5, None, ApertureOrigin.ENTRY),
    LatticeSegment("BELLOWS.2", 2.0, 0.3, 3.0, 1.0, None, ApertureOrigin.ENTRY),
)


@dataclass(frozen=True)
class Inductance(Device):
    """Z = jωL, and the dipolar impedance 2cZ/(ωb²) in a round pipe of radius b."""

    inductance: float  # In henries.
    radius: float = 0.005  # In metres.
    max_frequency: float = np.inf  # In Hz.

    def check_request(self, request):
        if request.max_frequency > self.max_frequency:
            return Rejection(f"the inductance is valid only up to {self.max_frequency:g} Hz")
        return None

    def compute_response(self, request, context):
        frequency, beta_gamma = request.rows
        dipolar = np.full(len(frequency), 2j * C * self.inductance / self.radius**2)
        values = {Component.LONGITUDINAL: 2j * np.pi * frequency * self.inductance}
        values |= dict.fromkeys(DIPOLAR, dipolar)
        terms = {
            component: {Part.LUMPED: Estimate.from_closed_form(values[component])}
            for component in request.components
        }
        return DeviceResult(Response(Impedance(terms, frequency, beta_gamma)))


class DistributedInductance(Inductance):
    """`inductance` is in henries per metre."""

    is_distributed = True


def run_with_pipe(device):
    """Return the outcome of a study with a perfectly conducting round pipe, and `device` at `SEGMENTS`."""
    components = ["longitudinal", "dipolar_x", "dipolar_y"]
    study = build_study(
        create_case(CIRCLE, POINT, FREQUENCIES, components, {"length": PIPE_LENGTH}, method="analytic")
    )
    study = replace(study, placements=(*study.placements, Placement("bellows", device, SEGMENTS)))
    return run_study(study, BatchExecutor())


def test_lumped_device_is_weighted_by_count_and_beta_and_added_to_pipe():
    result = run_with_pipe(Inductance(1e-9))
    impedance = result.response.impedance
    longitudinal, dipolar = 2j * np.pi * FREQUENCIES * 1e-9, 2j * C * 1e-9 / 0.005**2
    for component, order, lumped in (
        (Component.LONGITUDINAL, 0, 2 * longitudinal),
        (Component.DIPOLAR_X, 1, 5 * dipolar),
        (Component.DIPOLAR_Y, 1, 1.5 * dipolar),
    ):
        pipe = PIPE_LENGTH * compute_round_indirect(FREQUENCIES, 100, 0.005, order)
        assert_allclose(impedance[component][Part.LUMPED].value, lumped, rtol=1e-12)
        assert_allclose(impedance[component][Part.INDIRECT].value, pipe, rtol=1e-6)
        assert_allclose(impedance.compute_total(component).value, pipe + lumped, rtol=1e-6)
    assert not result.response.exceeds_tolerance
    assert [report.method for report in result.solver_reports] == ["analytic"]
    contributions = {placement.name: item.impedance for placement, item in result.contributions.items()}
    assert list(contributions) == ["circle", "bellows"]
    assert_allclose(contributions["bellows"].compute_total(Component.LONGITUDINAL).value, longitudinal)


def test_distributed_device_is_weighted_by_length_and_beta():
    impedance = run_with_pipe(DistributedInductance(1e-9)).response.impedance
    assert_allclose(
        impedance[Component.LONGITUDINAL][Part.LUMPED].value, 0.5 * 2j * np.pi * FREQUENCIES * 1e-9
    )
    assert_allclose(impedance[Component.DIPOLAR_X][Part.LUMPED].value, 1.3 * 2j * C * 1e-9 / 0.005**2)


def test_rejected_request_stops_study_before_any_job(monkeypatch):
    monkeypatch.delattr(BatchExecutor, "run_jobs")
    outcome = run_with_pipe(Inductance(1e-9, max_frequency=1e8))
    assert outcome == Rejection("the inductance is valid only up to 1e+08 Hz")
