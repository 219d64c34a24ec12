"""Where jobs run, and what is stored of them so that an interrupted run can resume."""

import logging
import os
import time
from collections.abc import Iterator
from typing import Protocol

import numpy as np

from ..devices.device import RunContext, SolverReport
from ..errors import Rejection
from ..sampling.records import OperatingPointFactory
from ..sampling.sampler import Journal, ProgressCallback
from ..solvers.methods import PINN
from ..solvers.protocol import Solver
from .cluster import Cluster
from .job import Job, JobResult, run_job
from .plan import measure_dissimilarity
from .process_pool import ProcessPool
from .study import Study
from .worker import WorkerResult, execute_job

MAX_AUTOMATIC_PROCESS_COUNT = 4  # Each may take over 1 GB for a hard cross-section.
MIN_PARALLEL_SECONDS = 6.0  # Of remaining work. Workers take over a second to start.
MIN_TIMED_SECONDS = 1.0  # Of finished work, from which the remaining work is estimated.

logger = logging.getLogger(__name__)


class CheckpointStore(Protocol):
    """Persistent storage for unfinished work."""

    def open_journal(self, solver: Solver, build_points: OperatingPointFactory) -> Journal: ...

    def load_job_result(self, digest: str) -> JobResult | None: ...

    def save_job_result(self, digest: str, result: JobResult) -> None: ...


class Executor(Protocol):
    progress: ProgressCallback | None

    def run_jobs(self, jobs: list[Job]) -> list[JobResult] | Rejection:
        """Return the results of `jobs` in their order, or the first rejection."""

    def close(self) -> None: ...


class SingleDeviceExecutor:
    """For one device. It keeps every solution with its state, and reports progress by solved frequency.

    A further job is taken to be the same device at other rows, and reuses those solutions.
    """

    def __init__(
        self, store: CheckpointStore | None = None, progress: ProgressCallback | None = None
    ) -> None:
        self.store = store
        self.progress = progress
        self._previous_report: SolverReport | None = None

    def run_jobs(self, jobs: list[Job]) -> list[JobResult] | Rejection:
        (job,) = jobs
        open_journal = self.store.open_journal if self.store else None
        result = run_job(job, RunContext(open_journal, self.progress, previous_report=self._previous_report))
        if isinstance(result, Rejection):
            return result
        self._previous_report = result.solver_report
        return [result]

    def close(self) -> None:
        """It holds no resources."""


class BatchExecutor:
    """For lattices and scans. It stores each finished job, and reports progress by job.

    Jobs run in this process, on `process_count` local workers, or on the Dask cluster at `scheduler`. Each
    starts from the first solver state of the most similar finished job. If `process_count` is None, local
    workers start once the finished jobs show that they would save time.
    """

    def __init__(
        self,
        store: CheckpointStore | None = None,
        progress: ProgressCallback | None = None,
        process_count: int | None = 1,
        scheduler: str | None = None,
    ) -> None:
        self.store = store
        self.progress = progress
        self._workers: Cluster | ProcessPool | None = None
        if scheduler:
            self._workers = Cluster(scheduler, self._select_initial_state)
        elif process_count and process_count > 1:
            self._workers = ProcessPool(process_count, self._select_initial_state)
        available_count = min(os.process_cpu_count() or 1, MAX_AUTOMATIC_PROCESS_COUNT)
        self._automatic_process_count = available_count if process_count is None else 1
        self._finished_count = self._planned_count = 0
        self._states: list[tuple[np.ndarray, object]] = []  # With the similarity coordinates of their jobs.

    def run_jobs(self, jobs: list[Job]) -> list[JobResult] | Rejection:
        # Designs that differ only in their fill, or in other devices, have equal jobs.
        first_jobs: dict[str, Job] = {}
        requested = [
            first_jobs.setdefault(job.digest, job) if job.device.needs_solver else job for job in jobs
        ]
        jobs, solver_jobs = list(dict.fromkeys(requested)), list(first_jobs.values())
        store = self.store
        results = {
            job: stored for job in solver_jobs if store and (stored := store.load_job_result(job.digest))
        }
        logger.info("Running %d jobs; %d more are restored", len(jobs) - len(results), len(results))
        self._planned_count += len(solver_jobs)
        self._finished_count += len(results)
        for job, (outcome, first_state) in self._execute_jobs([job for job in jobs if job not in results]):
            if isinstance(outcome, Rejection):
                return outcome
            results[job] = outcome
            if first_state is not None:
                self._states.append((job.device.similarity_coordinates, first_state))
            if job.device.needs_solver:
                self._record_completion(job, outcome)
        return [results[job] for job in requested]

    def close(self) -> None:
        if self._workers:
            self._workers.close()

    def _execute_jobs(self, jobs: list[Job]) -> Iterator[tuple[Job, WorkerResult]]:
        """Yield `jobs` with their results, in the order of completion."""
        pending = dict.fromkeys(job for job in jobs if job.device.needs_solver)
        start_time, solver_job_count = time.perf_counter(), len(pending)
        while pending and not self._workers:
            job, result = self._execute_locally(next(iter(pending)))
            del pending[job]
            yield job, result
            self._consider_workers(result, time.perf_counter() - start_time, len(pending), solver_job_count)
        if self._workers and pending:
            for job, result in self._workers.run_jobs(list(pending)):
                del pending[job]
                yield job, result
        # Jobs are still pending only if a local worker died.
        yield from map(
            self._execute_locally, [*pending, *(job for job in jobs if not job.device.needs_solver)]
        )

    def _execute_locally(self, job: Job) -> tuple[Job, WorkerResult]:
        logger.info("Computing %s", job.placements[0].name)
        return job, execute_job(job, self._select_initial_state(job))

    def _consider_workers(
        self, latest: WorkerResult, seconds: float, pending_count: int, job_count: int
    ) -> None:
        """Start automatic workers if enough work remains. `seconds` is the time of the finished jobs."""
        report = None if isinstance(latest.outcome, Rejection) else latest.outcome.solver_report
        if report and report.method == PINN.name:  # Each worker would import TensorFlow and trace its graphs.
            self._automatic_process_count = 1
        remaining_seconds = seconds * pending_count / (job_count - pending_count)
        is_long = seconds > MIN_TIMED_SECONDS and remaining_seconds > MIN_PARALLEL_SECONDS
        if is_long and min(self._automatic_process_count, pending_count) > 1:
            self._workers = ProcessPool(self._automatic_process_count, self._select_initial_state)

    def _record_completion(self, job: Job, result: JobResult) -> None:
        if self.store:
            self.store.save_job_result(job.digest, result)
        self._finished_count += 1
        if self.progress:
            self.progress(self._finished_count, self._planned_count)

    def _select_initial_state(self, job: Job) -> object:
        """Return the state of the finished job that is most similar to `job`. The latest wins a tie."""
        coordinates = job.device.similarity_coordinates
        _, state = min(
            reversed(self._states),
            key=lambda entry: measure_dissimilarity(entry[0], coordinates),
            default=(None, None),
        )
        return state


def create_executor(
    study: Study,
    store: CheckpointStore | None = None,
    progress: ProgressCallback | None = None,
    process_count: int | None = 1,
    scheduler: str | None = None,
) -> Executor:
    """Return the executor that suits `study`. The other parameters are those of `BatchExecutor`."""
    if study.request.is_in_lattice:
        return BatchExecutor(store, progress, process_count, scheduler)
    return SingleDeviceExecutor(store, progress)
