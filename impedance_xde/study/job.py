"""The unit of work: placements whose devices are computed together."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from operator import add

import numpy as np
from threadpoolctl import ThreadpoolController

from ..devices.device import Device, DeviceResult, RunContext, SolverReport
from ..devices.request import ResponseRequest
from ..errors import Rejection
from ..impedance.response import Response
from ..impedance.timing import WakeKind
from ..machine.placement import Placement
from ..physics.components import Component
from .digest import compute_digest
from .study import Contribution

MAX_BUDGET_FREQUENCIES = 101


@dataclass(frozen=True, eq=False)
class Job:
    placements: list[Placement]  # Their devices have the same `group_key`.
    request: ResponseRequest

    @property
    def device(self) -> Device:
        """The first device, which represents the group."""
        return self.placements[0].device

    @cached_property
    def digest(self) -> str:
        return compute_digest(self)


@dataclass(frozen=True, eq=False)
class JobResult:
    response: Response  # The weighted sum over the job's placements.
    contributions: list[Contribution]  # One for each placement.
    solver_report: SolverReport | None = None


def run_job(job: Job, context: RunContext) -> JobResult | Rejection:
    devices = [placement.device for placement in job.placements]
    with limit_blas_threads():
        results = job.device.compute_group_responses(devices, job.request, context)
    if isinstance(results, Rejection):
        return results
    weighted = (
        result.response.scale_components(placement.compute_total_weights(job.request.components))
        for placement, result in zip(job.placements, results, strict=True)
    )
    report = results[0].solver_report
    if report and job.request.is_in_lattice:
        report = replace(
            report, records=[record | {"pipe": job.placements[0].name} for record in report.records]
        )
    contributions = [_build_contribution(result, len(job.request.frequency)) for result in results]
    return JobResult(reduce(add, weighted), contributions, report)


def _build_contribution(result: DeviceResult, frequency_count: int) -> Contribution:
    rows = (
        np.linspace(0, frequency_count - 1, min(frequency_count, MAX_BUDGET_FREQUENCIES)).round().astype(int)
    )
    response = result.response
    longitudinal = response.broadband and response.broadband.select_component(Component.LONGITUDINAL)
    return Contribution(
        response.impedance.select_rows(rows), response.wakes.get(WakeKind.FACTOR), longitudinal, result.heat
    )


def limit_blas_threads() -> AbstractContextManager[object]:
    """BLAS threads only contend on matrices as small as these."""
    return _get_thread_controller().limit(limits=1, user_api="blas")


@cache
def _get_thread_controller() -> ThreadpoolController:
    return ThreadpoolController()
