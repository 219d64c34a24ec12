"""A lost scheduler, killed workers and mismatched installations each give one line."""

import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import dask
import pytest
from distributed import Client, LocalCluster

import impedance_xde as xde
from tests.helpers import CIRCLE, COPPER, POINT, create_case

CHANGE_VERSION = "import impedance_xde; impedance_xde.__version__ = '0.0.1'"
RADII = [0.01 + index / 1e4 for index in range(8)]


def build_scan():
    return create_case(CIRCLE, POINT, [1e9], wall=COPPER).replace(scan={"chamber.radius": RADII})


@pytest.fixture
def cluster():
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(n_workers=1, threads_per_worker=1, dashboard_address=None, silence_logs=50) as cluster,
    ):
        yield cluster


def test_worker_of_other_version_is_rejected_during_run_and_at_start(cluster):
    with Client(cluster) as client:
        for progress in (lambda *_: client.run(exec, CHANGE_VERSION, {}), None):
            with pytest.raises(xde.InputError, match=r"the worker tcp://\S+ has impxde 0\.0\.1"):
                xde.solve(build_scan(), scheduler=cluster.scheduler_address, progress=progress)


def test_job_that_kills_its_workers_gives_resume_advice(cluster):
    statement = (
        "import os, impedance_xde.study.worker as module; module.run_job = lambda *_, **__: os._exit(1)"
    )
    with Client(cluster) as client:
        client.run(exec, statement, {})
    with pytest.raises(xde.InputError, match=r"that ran one job died.* --resume"):
        xde.solve(build_scan(), scheduler=cluster.scheduler_address)


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def scheduler():
    """Yield the process of a scheduler without workers, and a client of it."""
    options = ["--host", "127.0.0.1", "--port", "0", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    options += ["--scheduler-file", "dask.json"]
    with (
        start_process("distributed.cli.dask_scheduler", *options, stderr=subprocess.DEVNULL) as process,
        Client(scheduler_file="dask.json", timeout=60, set_as_default=False) as client,
    ):
        yield process, client


def test_scheduler_of_other_version_is_rejected(scheduler):
    _, client = scheduler
    client.run_on_scheduler(exec, CHANGE_VERSION, {})
    with pytest.raises(xde.InputError, match=r"the scheduler has impxde 0\.0\.1"):
        xde.solve(build_scan(), scheduler=client.scheduler.address)


@contextmanager
def start_process(*arguments, **options):
    with subprocess.Popen([sys.executable, "-m", *arguments], text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def waiting_run(scheduler):
    """Yield the process of `impxde run` once it has submitted a job to `scheduler`."""
    _, client = scheduler
    Path("scan.toml").write_text(
        'chamber.shape = "circle"\nbeam = { profile = "point", gamma = 100 }\nfrequency.values = [1e9]\n'
        f'solver.method = "bem"\nscan."chamber.radius" = {RADII}'
    )
    arguments = ["run", "scan.toml", "--scheduler", client.scheduler.address]
    with start_process("impedance_xde", *arguments, stderr=subprocess.PIPE) as run:
        wait_until(client.who_has)
        client.close()
        yield run


def assert_one_line(run, message):
    _, stderr = run.communicate(timeout=60)
    assert (run.returncode, stderr.count("\n")) == (2, 1), stderr
    assert message in stderr and "--resume" in stderr


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM])
def test_lost_scheduler_gives_one_line(scheduler, waiting_run, signal_number):
    scheduler[0].send_signal(signal_number)
    assert_one_line(waiting_run, "lost the connection")


@pytest.mark.parametrize(
    ("source", "message"),
    [("__version__ = '0.0.1'", "has impxde 0.0.1"), ("raise ModuleNotFoundError", "cannot import impxde")],
)
def test_late_worker_with_other_installation_gives_one_line(waiting_run, source, message):
    Path("worker").mkdir()
    Path("worker/impedance_xde.py").write_text(source)  # The working directory shadows the installation.
    options = ["--scheduler-file", "../dask.json", "--host", "127.0.0.1", "--no-nanny", "--no-dashboard"]
    with start_process("distributed.cli.dask_worker", *options, cwd="worker", stderr=subprocess.DEVNULL):
        assert_one_line(waiting_run, message)
