"""From a case to a result."""

import time
from collections.abc import Sequence
from contextlib import closing, nullcontext
from os import PathLike
from pathlib import Path

from ..case.build import build_study
from ..case.build_scan import LabelledScan, build_scan
from ..case.case import Case
from ..errors import InputError, require
from ..results.assembly import assemble_result
from ..results.scans import assemble_scan
from ..sampling.sampler import ProgressCallback
from ..solvers.settings import NetworkFactory
from ..storage.checkpoints import OutputDirectory
from ..study.executor import BatchExecutor, create_executor
from ..study.plan import plan_jobs
from ..study.run import run_study
from ..study.scan import check_scan, run_scan
from ..study.study import Study
from .network_options import apply_network_options, select_network_method
from .result import Result, commit_result

MAX_LISTED_FREQUENCIES = 8


class ToleranceMissed(RuntimeError):
    """Some errors exceed the tolerance. `result` holds everything, with valid error bars."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        result = self.result
        if missed := result.missed:
            listed = ", ".join(f"{frequency:.4g}" for frequency in missed[:MAX_LISTED_FREQUENCIES])
            unlisted_count = len(missed) - MAX_LISTED_FREQUENCIES
            more = f" and {unlisted_count} more up to {missed[-1]:.4g} Hz" if unlisted_count > 0 else ""
            problem = f"the tolerance {result.run['tolerance']:g} was missed at {listed} Hz{more}"
        else:
            problem = f"the tolerance was missed in {', '.join(result.run['missed_wakes'])}"
        return f"{problem}. {result.convergence_advice}"


def solve(
    case: Case,
    out: str | PathLike[str] | None = None,
    *,
    resume: bool = False,
    plots: bool = True,
    jobs: int | None = 1,
    scheduler: str | None = None,
    progress: ProgressCallback | None = None,
    strict: bool = True,
    network: NetworkFactory | None = None,
    callbacks: Sequence[object] = (),
) -> Result:
    """Solve `case`, and store the result in the directory `out` if one is given.

    `resume` continues from the work in that directory. `jobs` local processes, or the Dask cluster at
    `scheduler`, share the pipes of a lattice or the combinations of a scan; with None, local processes start
    if the run is long. `progress(done, planned)` is
    called as the work proceeds. With `strict`, a missed tolerance raises `ToleranceMissed`.

    `network(input_count, output_count)` returns a DeepXDE network to train instead of the built-in one, and
    DeepXDE's `callbacks` take part in every training.
    """
    if resume and out is None:
        raise InputError("resume needs the directory, out, that holds the earlier work")
    start_time = time.perf_counter()
    case = select_network_method(case, network, callbacks)
    task = apply_network_options(prepare_task(case), case, network, callbacks)
    with OutputDirectory(Path(out), case, resume) if out is not None else nullcontext() as directory:
        if isinstance(task, LabelledScan):
            with closing(BatchExecutor(directory, progress, jobs, scheduler)) as batch_executor:
                data = assemble_scan(case, task, run_scan(task.scan, batch_executor))
        else:
            with closing(create_executor(task, directory, progress, jobs, scheduler)) as executor:
                data = assemble_result(case, require(run_study(task, executor)))
        result = Result.from_data(data)
        if network:
            result.run["notes"].append("The network was the user's own, and the case does not record it.")
        result.run["seconds"] = time.perf_counter() - start_time
        if directory:
            commit_result(result, directory, plots)
    if strict and not result.converged:
        raise ToleranceMissed(result)
    return result


def prepare_task(case: Case) -> Study | LabelledScan:
    """Return the study or the scan of `case`. What can be rejected without solving raises `InputError`."""
    if case.scan:
        scan = build_scan(case)
        require(check_scan(scan.scan))
        return scan
    study = build_study(case)
    require(plan_jobs(study))
    return study
