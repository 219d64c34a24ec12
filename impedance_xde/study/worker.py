"""Running one job of many, in this process or on a worker."""

from dataclasses import replace
from typing import NamedTuple

from ..devices.device import RunContext
from ..errors import Rejection
from .job import Job, JobResult, run_job

JOBS_PER_WORKER = 2  # Jobs that are submitted later can start from the states of those that have finished.


class WorkerResult(NamedTuple):
    outcome: JobResult | Rejection  # Without its solutions, which are large.
    first_state: object  # Of the first solution. It can start the job of a similar device.


def execute_job(job: Job, initial_state: object) -> WorkerResult:
    outcome = run_job(job, RunContext(initial_state=initial_state))
    if isinstance(outcome, Rejection) or not (report := outcome.solver_report):
        return WorkerResult(outcome, None)
    first_state = report.solutions[0].state if report.solutions else None
    return WorkerResult(replace(outcome, solver_report=replace(report, solutions=[])), first_state)
