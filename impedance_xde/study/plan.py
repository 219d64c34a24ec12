"""Dividing a study into jobs. Whatever can be rejected without solving is rejected here."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from ..errors import Rejection
from .job import Job
from .study import Study


def plan_jobs(study: Study) -> list[Job] | Rejection:
    """Return one job for each group of devices. Each job that needs a solver follows the most similar one."""
    groups = defaultdict(list)
    for placement in study.placements:
        groups[placement.device.group_key].append(placement)
    request = study.request if study.has_diagnostics else replace(study.request, fill=None)
    jobs = [Job(placements, request) for placements in groups.values()]
    solver_jobs = [job for job in jobs if job.device.needs_solver]
    closed_form_jobs = [job for job in jobs if not job.device.needs_solver]
    for job in closed_form_jobs + solver_jobs:
        if rejection := job.device.check_request(study.request):
            return Rejection(job.placements[0].error_prefix + rejection.reason)
    return _sort_by_similarity(solver_jobs) + closed_form_jobs


def measure_dissimilarity(left: np.ndarray, right: np.ndarray) -> float:
    """Return the distance between two `similarity_coordinates`, which is infinite between unlike devices."""
    return float(abs(left - right).sum()) if left.shape == right.shape else np.inf


def _sort_by_similarity(jobs: list[Job]) -> list[Job]:
    coordinates = {job: job.device.similarity_coordinates for job in jobs}
    ordered, remaining = jobs[:1], jobs[1:]
    while remaining:
        distances = [measure_dissimilarity(coordinates[ordered[-1]], coordinates[job]) for job in remaining]
        ordered.append(remaining.pop(int(np.argmin(distances))))
    return ordered
