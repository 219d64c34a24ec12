"""Running jobs on a Dask cluster."""

import logging
import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from ..errors import InputError
from .job import Job
from .worker import JOBS_PER_WORKER, WorkerResult, execute_job

if TYPE_CHECKING:
    from distributed import Client

SCHEDULER_TIMEOUT_SECONDS = 10
VERSION_ATTRIBUTE = "impedance_xde:__version__"
RESUME_ADVICE = "finished jobs are kept in the output directory, and --resume continues this run"


def _execute_pickled_job(client_version: str, arguments: bytes) -> WorkerResult:
    """Run on a worker. `arguments` are those of `execute_job`, pickled by impxde `client_version`."""
    from distributed import get_worker

    _validate_version(f"the worker {get_worker().address}", resolve_name(VERSION_ATTRIBUTE), client_version)
    return execute_job(*pickle.loads(arguments))


@dataclass
class _DeferredJob:
    """Unpickling this object runs `job`, so the task that Dask sees is `pickle.loads` of a byte string.

    A worker that cannot import impxde then fails the task. It would crash if Dask did the unpickling.
    """

    job: Job
    initial_state: object

    def __reduce__(self) -> tuple[Callable[[str, bytes], WorkerResult], tuple[str, bytes]]:
        arguments = pickle.dumps((self.job, self.initial_state))
        return _execute_pickled_job, (resolve_name(VERSION_ATTRIBUTE), arguments)


def _validate_version(process: str, version: object, client_version: str) -> None:
    """Raise `InputError` unless `version`, a string or the error from importing it, is `client_version`."""
    if version != client_version:
        problem = f"has impxde {version}" if isinstance(version, str) else f"cannot import impxde ({version})"
        raise InputError(
            f"--scheduler: {process} {problem}; install impxde {client_version} there, "
            "and --resume continues this run"
        )


def _validate_cluster(client: Client) -> None:
    """Raise `InputError` unless the scheduler and the workers of `client` have this impxde version."""
    client_version = resolve_name(VERSION_ATTRIBUTE)
    try:
        scheduler_version = client.run_on_scheduler(resolve_name, VERSION_ATTRIBUTE)
    except ImportError as error:
        scheduler_version = error
    _validate_version("the scheduler", scheduler_version, client_version)
    for address, version in client.run(resolve_name, VERSION_ATTRIBUTE, on_error="return").items():
        if not isinstance(version, OSError):  # An unreachable worker is Dask's to replace.
            _validate_version(f"the worker {address}", version, client_version)


class Cluster:
    """The Dask workers at the address `scheduler`. It connects on first use.

    `select_initial_state` is called for each job when that is submitted.
    """

    def __init__(self, scheduler: str, select_initial_state: Callable[[Job], object]) -> None:
        self.scheduler = scheduler
        self._select_initial_state = select_initial_state
        self._exit_stack = ExitStack()
        self._client: Client | None = None

    def close(self) -> None:
        self._exit_stack.close()

    def _connect_client(self) -> Client:
        try:
            from distributed import Client
            from distributed.utils import silence_logging_cmgr
        except ImportError:
            raise InputError('--scheduler needs Dask: install with pip install ".[cluster]"') from None
        self._exit_stack.enter_context(silence_logging_cmgr(logging.CRITICAL))  # Dask logs tracebacks.
        try:
            client = self._exit_stack.enter_context(
                Client(self.scheduler, timeout=SCHEDULER_TIMEOUT_SECONDS, set_as_default=False)
            )
            _validate_cluster(client)
        except InputError:
            raise
        except (OSError, ValueError) as error:
            raise InputError(f"--scheduler: cannot reach {self.scheduler}: {error}") from None
        return client

    def run_jobs(self, jobs: list[Job]) -> Iterator[tuple[Job, WorkerResult]]:
        """Yield `jobs` with their results, and convert the cluster's failures to `InputError`."""
        client = self._client = self._client or self._connect_client()
        from distributed import KilledWorker
        from distributed.client import ClosedClientError

        try:
            yield from self._submit_jobs(client, jobs)
        except KilledWorker as error:
            raise InputError(
                f"every worker that ran one job died, the last at {error.last_worker.address}; "
                f"check their memory and time limits; {RESUME_ADVICE}"
            ) from None
        except CancelledError, ClosedClientError, OSError:
            raise InputError(
                f"lost the connection to the scheduler {self.scheduler}; {RESUME_ADVICE}"
            ) from None

    def _submit_jobs(self, client: Client, jobs: list[Job]) -> Iterator[tuple[Job, WorkerResult]]:
        """Yield `jobs` with their results as they complete. Dask reruns the job of a worker that dies."""
        from distributed import Future, as_completed

        pending = list(jobs)
        running: dict[Future, Job] = {}
        completed = as_completed(loop=client.loop)
        while pending or running:
            while pending and len(running) <= JOBS_PER_WORKER * len(client.nthreads()):
                job = pending.pop(0)
                payload = pickle.dumps(_DeferredJob(job, self._select_initial_state(job)))
                future = client.submit(pickle.loads, payload, pure=False)
                running[future] = job
                completed.add(future)
            future = next(completed)
            if isinstance(future.exception(), ImportError | AttributeError):
                _validate_cluster(client)  # A worker that joined later may lack `_execute_pickled_job`.
            yield running.pop(future), future.result()
