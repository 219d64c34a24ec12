"""The commands, as a user runs them."""

import json
import logging
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import impedance_xde as xde
from impedance_xde.solvers.fd import Grid
from tests.helpers import (
    CIRCLE,
    COPPER,
    POINT,
    ROOT,
    STEPPED,
    build_pipe_and_solver,
    create_case,
    plan_case,
    run_impxde,
    write_case,
)

LAUNCHER_SOURCE = """
import atexit, sys
atexit.register(lambda: print("tensorflow" in sys.modules))
from impedance_xde.cli import main
main()
"""


def run_in_subprocess(*arguments):
    return subprocess.run(
        [sys.executable, "-c", LAUNCHER_SOURCE, *map(str, arguments)], capture_output=True, text=True
    )


def test_run_writes_output_directory_with_empty_stderr(monkeypatch):
    monkeypatch.setenv("DDE_BACKEND", "pytorch")
    run, out = run_in_subprocess("run", ROOT / "cases" / "ellipse.toml"), Path("results/ellipse")
    assert (run.returncode, run.stderr) == (0, "")
    assert "g-factor 3.4599" in run.stdout
    assert {"impedance.png", "iterations.png", "fields.png", "longitudinal.csv"} < {
        path.name for path in out.iterdir()
    }
    record = json.loads((out / "run.json").read_text())
    assert len(record["trained"]) == len(list(out.glob("weights/*.weights.h5"))) == 61
    assert {"deepxde", "tensorflow"} < set(record["versions"])


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["--help"], 0),
        (["run", "absent.toml"], 2),
        (["run", "narrow.toml"], 2),
        (["run", "narrow.toml", "--method", "bem"], 0),
    ],
)
def test_help_input_errors_and_bem_do_not_import_tensorflow(tmp_path, arguments, status):
    write_case(tmp_path / "narrow.toml", beam={"sigma": 1e-5, "gamma": 2}, formulation="total")
    run = run_in_subprocess(*arguments)
    assert (run.returncode, run.stdout.split()[-1]) == (status, "False")


def test_network_runs_under_mpirun(tmp_path, monkeypatch):
    monkeypatch.setenv("OMPI_COMM_WORLD_SIZE", "2")
    run = run_in_subprocess("run", write_case(tmp_path / "case.toml"), "--no-plots")
    assert (run.returncode, run.stderr) == (0, "")


def test_run_reports_incompatible_deepxde_backend(tmp_path, monkeypatch):
    monkeypatch.setenv("DDE_BACKEND", "tensorflow.compat.v1")
    command = [
        sys.executable,
        "-c",
        f"import deepxde\n{LAUNCHER_SOURCE}",
        "run",
        write_case(tmp_path / "case.toml"),
    ]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 2
    assert 'deepxde was imported with "tensorflow.compat.v1"' in run.stderr.splitlines()[-1]


def test_missed_tolerance_exits_with_3_and_stores_result(tmp_path):
    run = run_impxde(
        "run", write_case(tmp_path / "tiny.toml", hidden_layers=[2], max_iterations=3), "--no-plots"
    )
    assert run.exit_code == 3
    assert "missed at 1e+11 Hz" in run.stderr
    table = xde.load_result("results/tiny")["longitudinal"]
    assert abs(table.total.imag + 21.697879781) < table.error


def test_compare_runs_supported_methods_and_reports_unsupported_ones(tmp_path):
    run = run_impxde("compare", write_case(tmp_path / "round.toml", CIRCLE, POINT, [1e7, 1e9], wall=COPPER))
    assert run.exit_code == 0
    assert "pinn - analytic" in run.stdout
    assert "needs perfect walls" in run.stdout
    assert Path("results/round-compare/comparison.png").exists()


def test_compare_exits_with_3_if_methods_disagree(tmp_path, monkeypatch):
    evaluate_components = Grid.evaluate_components
    monkeypatch.setattr(
        Grid, "evaluate_components", lambda *arguments: 1.001 * evaluate_components(*arguments)
    )
    assert run_impxde("compare", write_case(tmp_path / "case.toml")).exit_code == 3


def test_check_draws_without_solving(tmp_path):
    run = run_impxde("check", write_case(tmp_path / "step.toml", STEPPED))
    assert run.exit_code == 0
    assert "21 mm by 19 mm" in run.stdout
    assert [path.name for path in Path("results").iterdir()] == ["step-check.png"]


@pytest.mark.parametrize("example", [path.stem for path in (ROOT / "cases").glob("*.toml")])
def test_init_writes_valid_case_without_overwriting(example):
    assert run_impxde("init", example).exit_code == 0
    assert plan_case(xde.load_case(f"{example}.toml"))
    Path(f"{example}.toml").write_text("edited")
    assert run_impxde("init", example).exit_code == 2
    assert Path(f"{example}.toml").read_text() == "edited"


@pytest.fixture
def restore_logger():
    """Undo the logging configuration of `--verbose`, which is global to the process."""
    logger = logging.getLogger("impedance_xde")
    handlers, level = list(logger.handlers), logger.level
    yield
    logger.handlers = handlers
    logger.setLevel(level)


@pytest.mark.usefixtures("restore_logger")
@pytest.mark.parametrize(("option", "expected_frequencies"), [("--verbose", []), ("-vv", [1e7, 1e9])])
def test_verbose_logs_method_and_when_repeated_each_solve(option, expected_frequencies):
    write_case(Path("round.toml"), CIRCLE, POINT, [1e7, 1e9], wall=COPPER)
    run = run_impxde("run", "round.toml", "--no-plots", option)
    assert run.exit_code == 0
    assert re.findall(r'^impxde: Solving with "(\w+)"', run.stderr, re.MULTILINE) == ["analytic"]
    assert sorted(map(float, re.findall(r"(\S+) Hz: stopped by", run.stderr))) == expected_frequencies
    assert "Solving with" not in run.stdout


@pytest.mark.usefixtures("restore_logger")
def test_verbose_logs_reason_for_fallback(monkeypatch):
    def solve_with_large_error(*arguments):
        solution = solve(*arguments)
        return replace(solution, errors=solution.errors + 1)

    _, solver = build_pipe_and_solver(create_case(), "pinn")
    solve = type(solver).solve
    monkeypatch.setattr(type(solver), "solve", solve_with_large_error)
    run = run_impxde("run", write_case(Path("case.toml")), "--no-plots", "--verbose")
    assert run.exit_code == 0
    first, fallback, second = run.stderr.splitlines()
    assert 'Solving with "pinn"' in first
    assert re.search(r'Falling back to "bem", because "pinn" .*tolerance', fallback)
    assert 'Solving with "bem"' in second
    assert xde.load_result("results/case").run["methods"] == ["bem"]
