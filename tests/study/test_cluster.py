"""The jobs of a ring: serial, in local processes, on Dask, and resumed."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster

import impedance_xde as xde
from impedance_xde.study import executor
from impedance_xde.study.job import run_job
from tests.helpers import (
    GAUSSIAN,
    MAIN_COMPONENTS,
    POINT,
    ROOT,
    assert_within_errors,
    create_case,
    plan_case,
    run_impxde,
    write_case,
)


def load_ring_example(**solver):
    return xde.load_case(ROOT / "cases" / "ring.toml").replace(wall=None, solver={"method": "bem"} | solver)


def test_local_processes_match_serial_result_and_export():
    assert run_impxde("run", ROOT / "cases" / "ring.toml", "--method", "bem", "--jobs", 2).exit_code == 0
    stored = xde.load_result("results/ring")
    assert_within_errors(stored, xde.solve(stored.case))
    assert {"budget.png", "ring.png", "budget.csv"} < {path.name for path in stored.directory.iterdir()}
    assert run_impxde("export", "results/ring", "--to", "iw2d").exit_code == 0


def test_cluster_result_is_correct_after_worker_is_killed():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None, silence_logs=50) as cluster,
        Client(cluster) as client,
    ):
        worker_pids = [*client.run(os.getpid).values()][:1]

        def kill_first_worker(done, planned):
            if worker_pids:
                assert done < planned
                os.kill(worker_pids.pop(), signal.SIGKILL)

        result = xde.solve(
            load_ring_example(), scheduler=cluster.scheduler_address, progress=kill_first_worker
        )
    assert not worker_pids
    assert_within_errors(result, xde.solve(load_ring_example()))


def test_main_process_finishes_jobs_after_local_worker_is_killed(caplog):
    def kill_worker(done, planned):
        if done == 1:
            multiprocessing.active_children()[0].kill()

    result = xde.solve(load_ring_example(), jobs=2, progress=kill_worker)
    assert "worker process died" in caplog.text
    assert_within_errors(result, xde.solve(load_ring_example()))


@pytest.mark.parametrize(("min_seconds", "has_workers"), [(0, True), (1e6, False)])
def test_automatic_workers_start_only_for_long_runs(monkeypatch, min_seconds, has_workers):
    monkeypatch.setattr("os.process_cpu_count", lambda: 2)
    monkeypatch.setattr(executor, "MIN_TIMED_SECONDS", 0)
    monkeypatch.setattr(executor, "MIN_PARALLEL_SECONDS", min_seconds)
    earlier, workers = set(multiprocessing.active_children()), set()
    result = xde.solve(
        load_ring_example(), jobs=None, progress=lambda *_: workers.update(multiprocessing.active_children())
    )
    assert bool(workers - earlier) == has_workers
    assert_within_errors(result, xde.solve(load_ring_example()))


def test_resumed_ring_runs_only_remaining_jobs(monkeypatch):
    def interrupt(done, planned):
        if done == 3:
            raise KeyboardInterrupt

    expected, executed_jobs = xde.solve(load_ring_example()), []
    with pytest.raises(KeyboardInterrupt):
        xde.solve(load_ring_example(), "out", progress=interrupt)
    monkeypatch.setattr(
        "impedance_xde.study.worker.run_job",
        lambda job, context: executed_jobs.append(job) or run_job(job, context),
    )
    resumed = xde.solve(load_ring_example(), "out", resume=True, plots=False)
    assert len(executed_jobs) == len(plan_case(load_ring_example())) - 3
    assert np.array_equal(resumed["dipolar_y"].total, expected["dipolar_y"].total)


def test_network_transfers_hidden_layers_between_pipes():
    """Of two similar pipes, the second needs far fewer iterations if it starts from the first."""
    rows = [f"P{s} {s} 1 1 1 RECTANGLE {width} 0.005" for s, width in ((1, 0.009), (2, 0.0092))]
    Path("pipes.tfs").write_text("\n".join(["* NAME S L BETX BETY APERTYPE APER_1 APER_2", *rows]))
    lattice = {"file": "pipes.tfs", "reference_beta": 1}
    similar_pipes = create_case(None, GAUSSIAN, [1e9], lattice=lattice, formulation="total", tolerance=1e-6)
    warm, cold = (
        xde.solve(similar_pipes.replace(solver={"transfer": transfer})) for transfer in (True, False)
    )
    assert warm.trained[0]["iterations"] == cold.trained[0]["iterations"]
    assert 3 * warm.trained[1]["iterations"] < cold.trained[1]["iterations"]
    assert_within_errors(warm, xde.solve(similar_pipes.replace(solver={"method": "bem"})))


def test_sigint_with_local_processes_prints_one_line():
    """On Ctrl-C, a terminal sends SIGINT to the process group."""
    rows = [f"P{s} {s} 1 1 1 ELLIPSE {0.02 + s / 1e4} 0.01" for s in range(1, 400)]
    Path("long.tfs").write_text("\n".join(["* NAME S L BETX BETY APERTYPE APER_1 APER_2", *rows]))
    lattice, frequency = (
        {"file": "long.tfs", "reference_beta": 1},
        {"start": 1e6, "stop": 1e12, "points": 100},
    )
    write_case(Path("long.toml"), None, POINT, frequency, MAIN_COMPONENTS, lattice=lattice, method="bem")
    command = [sys.executable, "-m", "impedance_xde", "run", "long.toml", "--jobs", "2"]
    # A background process inherits SIG_IGN.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=restore_sigint
    ) as run:
        while run.poll() is None and not list(Path("results").glob("long/unfinished/pipes/*")):
            time.sleep(0.05)
        os.killpg(run.pid, signal.SIGINT)
        _, stderr = run.communicate(timeout=60)
    assert (run.returncode, stderr.count("\n")) == (130, 1), stderr
