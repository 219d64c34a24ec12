"""Running jobs in local worker processes."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager

from .job import Job
from .worker import JOBS_PER_WORKER, WorkerResult, execute_job

logger = logging.getLogger(__name__)


@contextmanager
def _ignore_sigint() -> Iterator[None]:
    """Make processes started in this context ignore Ctrl-C, which a terminal sends to the process group."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _exit_with_parent() -> None:
    """Run on a worker, which would otherwise wait for jobs forever if its parent were killed."""

    def wait_and_exit() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait_and_exit, daemon=True).start()


class ProcessPool:
    """Up to `process_count` workers, which start on first use.

    `select_initial_state` is called for each job when that is submitted.
    """

    def __init__(self, process_count: int, select_initial_state: Callable[[Job], object]) -> None:
        self.process_count = process_count
        self._select_initial_state = select_initial_state
        self._pool: ProcessPoolExecutor | None = None

    def close(self) -> None:
        if self._pool:
            self._pool.terminate_workers()
            self._pool = None

    def run_jobs(self, jobs: list[Job]) -> Iterator[tuple[Job, WorkerResult]]:
        """Yield `jobs` with their results as they complete. If a worker dies, it yields no further ones."""
        pool = self._pool = self._pool or self._start_workers(min(self.process_count, len(jobs)))
        pending = list(jobs)
        running: dict[Future[WorkerResult], Job] = {}
        try:
            while pending or running:
                while pending and len(running) < JOBS_PER_WORKER * self.process_count:
                    job = pending.pop(0)
                    running[pool.submit(execute_job, job, self._select_initial_state(job))] = job
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    yield running.pop(future), future.result()
        except BrokenProcessPool:
            logger.warning("A worker process died, so the remaining jobs run in the main process")
            self._pool = None

    def _start_workers(self, count: int) -> ProcessPoolExecutor:
        logger.info("Starting %d worker processes", count)
        pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _exit_with_parent)
        with _ignore_sigint():
            for _ in range(count):  # Each submission starts a process, since none is idle yet.
                pool.submit(int)
        return pool
