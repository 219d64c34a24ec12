"""impxde beside its peers, as the Markdown tables of docs/benchmarks.md.

python -m benchmarks [--rounds 3] [--only SECTION] [--ring CASE]
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # The faster setting for the peer too.

import tempfile
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import impedance_xde as xde
from impedance_xde.case.build import build_study
from impedance_xde.devices.device import RunContext
from impedance_xde.errors import require
from impedance_xde.physics.components import MAIN_COMPONENTS, compute_error_scale
from impedance_xde.solvers.methods import PINN
from impedance_xde.study.job import run_job
from impedance_xde.study.plan import plan_jobs

from . import fem, peers, sections
from .measure import (
    Measurement,
    print_comparison,
    print_table_header,
    time_function,
    time_impxde_run,
    time_python_process,
)
from .peers import build_tables

CASES = Path(__file__).parent.parent / "cases"
IMPORT = time_python_process("-c", "import deepxde")
METHODS = ("pinn", "bem")


def solve(tables: dict[str, Any]) -> xde.Result:
    """Only TensorFlow's traced graphs are kept from one solve to the next."""
    return xde.solve(xde.Case(**tables))


def extract_potentials(result: xde.Result) -> np.ndarray:
    study = build_study(result.case)
    units = study.placements[0].device.model.compute_impedance_units(*study.request.rows, result.components)
    return np.column_stack([result[name].total / units[name] for name in result.components]).real


def measure_accuracy(directory: Path, rounds: int) -> None:
    print(
        "\n### Largest error\n\n| Job | pinn | bem | Plain elements | Equal elements |\n|---|---|---|---|---|"
    )
    for name in fem.JOBS:
        reference_case = xde.Case(**build_tables(name, 61, "bem")).replace(
            solver={"tolerance": 1e-9, "interpolate": False}
        )
        exact = extract_potentials(xde.solve(reference_case))
        values = [extract_potentials(solve(build_tables(name, 61, method))) for method in METHODS]
        values += [fem.solve_sweep(name, 61), peers.solve_interpolated_elements(name, 61)]
        scale = compute_error_scale(exact, reference_case.output.components)
        print(f"| {name} |", " | ".join(f"{(abs(u - exact) / scale).max():.0e}" for u in values), "|")


def measure_api(directory: Path, rounds: int) -> None:
    for method in METHODS:
        solve(build_tables("rectangle", 20, method))
    fem.solve_sweep("rectangle", 2)
    for title, peer, points in (
        ("Equal elements", peers.solve_interpolated_elements, 1000),
        ("Plain elements", fem.solve_sweep, 61),
    ):
        print_table_header(f"After imports, against {title.lower()}", "impxde", title)
        for name in fem.JOBS:
            for method in METHODS:
                subject = time_function(solve, build_tables(name, points, method))
                print_comparison(
                    f"{name}, {points:,} points, {method}",
                    subject,
                    time_function(peer, name, points),
                    3 * rounds,
                )

    print_table_header("A surface impedance, after imports", "pinn", "bem")
    for job, tables in sections.SURFACE_IMPEDANCES.items():
        print_comparison(
            job,
            *(time_function(solve, tables | {"solver": {"method": method}}) for method in METHODS),
            rounds,
        )


def measure_cli(directory: Path, rounds: int) -> None:
    print_table_header("Whole process, against plain elements", "`impxde run --no-plots`", "Plain elements")
    jobs = [("ellipse", points) for points in (61, 1000, 10_000)] + [("screen", 100), ("stepped", 100)]
    for name, points in jobs:
        for method in METHODS:
            subject = time_impxde_run(directory, build_tables(name, points, method), "--no-plots")
            print_comparison(
                f"{name}, {points:,} points, {method}",
                subject,
                time_python_process(fem.__file__, name, points),
                rounds,
            )


def measure_scaling(directory: Path, rounds: int) -> None:
    print_table_header(
        "Whole process, against the ellipse at 1,000 points and one energy", "Larger job", "Base"
    )
    for method in METHODS:
        base = build_tables("ellipse", 1000, method)
        ramp = base | {"beam": base["beam"] | {"gamma": np.geomspace(10, 1000, 100).tolist()}}
        for job, tables in (
            ("40,000 points", build_tables("ellipse", 40_000, method)),
            ("100 energies", ramp),
        ):
            print_comparison(
                f"{job}, {method}",
                time_impxde_run(directory, tables, "--no-plots"),
                time_impxde_run(directory, base, "--no-plots"),
                rounds,
            )


def measure_imports(directory: Path, rounds: int) -> None:
    print_table_header(
        "Whole process with plots, against importing DeepXDE", "`impxde run`", "`import deepxde`"
    )
    copper = build_tables("ellipse", 1000) | {
        "beam": {"profile": "point", "gamma": 100},
        "wall": {"layers": [{"conductivity": 5.8e7}]},
        "frequency": {"start": 1e7, "stop": 3e12, "points": 1000},
        "solver": {"method": "pinn", "tolerance": 1e-4},
        "output": {"components": list(MAIN_COMPONENTS)},
    }
    angles = np.linspace(0, 2 * np.pi, 2000, endpoint=False)
    vertices = np.column_stack([9 * np.cos(angles), 5 * np.sin(angles)]).tolist()
    fine_polygon = build_tables("ellipse", 61, "bem") | {
        "chamber": {"shape": "polygon", "unit": "mm", "vertices": vertices}
    }
    for job, tables in {
        "`cases/ellipse.toml`": xde.load_case(CASES / "ellipse.toml").to_json(),
        "ellipse, 61 points, multipoles": build_tables("ellipse", 61),
        "screen, 100 points": build_tables("screen", 100),
        "stepped, 100 points": build_tables("stepped", 100),
        "copper ellipse, 1,000 points, five components, pinn": copper,
        "steel wake, pinn": sections.SURFACE_IMPEDANCES["steel wake"] | {"solver": {"method": "pinn"}},
        "`cases/copper_wake.toml`": xde.load_case(CASES / "copper_wake.toml").to_json(),
    }.items():
        print_comparison(job, time_impxde_run(directory, tables), IMPORT, rounds)
    for method in METHODS:
        print_comparison(
            f"2,000 vertices, 61 points, {method}",
            time_impxde_run(directory, fine_polygon, "--method", method),
            IMPORT,
            1,
        )


def measure_materials(directory: Path, rounds: int) -> None:
    print_table_header("Real materials, whole process", "`impxde run --no-plots`", "`import deepxde`")
    for job, tables in sections.SECTIONS.items():
        print_comparison(job, time_impxde_run(directory, tables, "--no-plots"), IMPORT, rounds)

    print(
        "\n| Job | Solved | Each | Peer, each | Ratio, each | Ratio, whole sweep |\n|---|---|---|---|---|---|"
    )
    machine_factor = np.median([IMPORT().seconds for _ in range(rounds)]) / sections.IMPORT_SECONDS
    for job, (tables, reference_seconds) in sections.REFERENCE_TIMES.items():
        result = solve(tables)
        seconds = np.median([time_function(solve, tables)().seconds for _ in range(rounds)])
        solved, rows, peer = len(result.trained), len(result.frequency), reference_seconds * machine_factor
        print(
            f"| {job} | {solved} of {rows:,} | {1e3 * seconds / solved:.2g} ms | {1e3 * peer:.3g} ms "
            f"| **{seconds / solved / peer:.2g}** | **{seconds / rows / peer:.2g}** |"
        )


def measure_recipe(directory: Path, rounds: int) -> None:
    print_table_header(
        "One frequency of the ellipse, against the paper's recipe",
        "Total field, tolerance 1e-5",
        "Stock DeepXDE",
    )
    tables = build_tables("ellipse", 1) | {
        "frequency": {"values": [1e10]},
        "solver": {"formulation": "total", "tolerance": 1e-5},
    }
    PINN.import_backend()
    exact = extract_potentials(solve(tables | {"solver": {"method": "bem"}})).item()
    values: list[float] = []
    print_comparison(
        "10 GHz, 500 L-BFGS iterations",
        time_function(solve, tables),
        time_function(lambda: values.append(peers.solve_stock_deepxde(500))),
        1,
    )
    errors = [abs(value / exact - 1) for value in (extract_potentials(solve(tables)).item(), *values)]
    print(f"\nThe relative errors are {errors[0]:.0e} for impxde and {errors[1]:.0e} for stock DeepXDE.")


def measure_studies(directory: Path, rounds: int, rings: list[Path]) -> None:
    print_table_header("Scans and rings, whole process", "`impxde run --no-plots`", "`import deepxde`")
    for path in (CASES / "scan.toml", CASES / "machine.toml", *rings):
        tables = xde.load_case(path.resolve()).to_json()
        print_comparison(
            f"`{path.name}`",
            time_impxde_run(directory, tables, "--no-plots"),
            IMPORT,
            1 if path in rings else rounds,
        )


def measure_transfer(directory: Path, rounds: int) -> None:
    paper = xde.load_case(CASES / "ellipse.toml").replace(
        output={"fields": None}, solver={"hidden_layers": [8, 48]}
    )
    total_settings = {"formulation": "total", "tolerance": 1e-4}
    lattice = xde.load_case(CASES / "ring.toml").replace(
        wall=None,
        beam={"sigma": "5 mm"},
        frequency={"points": 2},
        solver=total_settings,
        output={"components": None},
    )
    iterations = {}

    def time_sweep(case: xde.Case, has_transfer: bool) -> Measurement:
        def run() -> None:
            state, iterations[has_transfer] = None, 0
            study = build_study(case if case.lattice else case.replace(solver={"transfer": has_transfer}))
            for job in require(plan_jobs(study)):
                report = require(run_job(job, RunContext(initial_state=state))).solver_report
                state = report.solutions[0].state if has_transfer else None
                iterations[has_transfer] += sum(record["iterations"] for record in report.records)

        return time_function(run)

    solve(build_tables("rectangle", 2))
    print_table_header("Transfer", "With", "Without")
    for job, case in {
        "dense layers, by frequency: `cases/ellipse.toml` with 8 and 48 units": paper,
        "multipoles, by frequency: stepped": xde.Case(**build_tables("stepped", 61)),
        "dense layers, by pipe: `cases/ring.tfs`": lattice,
    }.items():
        measurements = time_sweep(case, True), time_sweep(case, False)
        for warm_up in measurements:
            warm_up()
        print_comparison(
            f"{job}, {iterations[True]} iterations against {iterations[False]}", *measurements, rounds
        )


def measure_threshold(directory: Path, rounds: int) -> None:
    from . import threshold  # Only this section needs the `tracking` extra.

    threshold.main(rounds)


SECTIONS = {
    "recipe": measure_recipe,  # It is first, so that its time includes all tracing.
    "accuracy": measure_accuracy,
    "api": measure_api,
    "cli": measure_cli,
    "scaling": measure_scaling,
    "imports": measure_imports,
    "materials": measure_materials,
    "transfer": measure_transfer,
    "threshold": measure_threshold,
}


def main(
    rounds: int = 3,
    only: Annotated[
        list[str] | None,
        typer.Option(help=f"{', '.join(SECTIONS)} or studies."),
    ] = None,
    ring: Annotated[list[Path] | None, typer.Option(help="A further case with a lattice.")] = None,
) -> None:
    with tempfile.TemporaryDirectory() as directory:
        for name, measure in SECTIONS.items():
            if not only or name in only:
                measure(Path(directory), rounds)
        if not only or "studies" in only:
            measure_studies(Path(directory), rounds, ring or [])


if __name__ == "__main__":
    typer.run(main)
