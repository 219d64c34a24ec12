"""Error bounds of seeded random cases, against boundary elements at a much tighter tolerance.

python -m benchmarks.survey [--method pinn] [--cases 200] [--first 0] [--jobs 2]
python -m benchmarks.survey --materials  # Layers, patches and regions, solved exactly.
"""

import json
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import typer

import impedance_xde as xde
from impedance_xde.case.build import build_request, build_study
from impedance_xde.case.shapes import build_shape
from impedance_xde.devices.pipe.model_error import ROUND_PIPE_MARGIN
from impedance_xde.errors import require
from impedance_xde.physics.components import DIPOLAR, Component
from impedance_xde.physics.constants import LIGHT_SPEED
from impedance_xde.study.plan import plan_jobs

SHAPES = ("circle", "ellipse", "rectangle", "rectellipse", "racetrack", "octagon", "polygon")
PROFILES = ("gaussian", "flat", "uniform", "ring", "point")


def draw_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_chamber(rng: np.random.Generator, shape: str) -> dict[str, Any]:
    gap = draw_log_uniform(rng, 4e-3, 0.4)
    width, height = rng.permutation([gap, gap * draw_log_uniform(rng, 1, 10 if rng.random() < 0.3 else 3)])
    box = {"shape": shape, "width": width, "height": height}
    corner = (gap / 2 * rng.uniform(0.1, 0.95, 2)).tolist()
    if shape == "circle":
        return {"shape": shape, "radius": gap / 2}
    if shape == "rectellipse":
        scale = rng.uniform(0.95, 1.35, 2)
        return box | {"ellipse_width": width * scale[0], "ellipse_height": height * scale[1]}
    if shape == "polygon":  # Star-shaped, with re-entrant corners about half the time.
        count = rng.integers(5, 13)
        angles = 2 * np.pi * (np.arange(count) + rng.uniform(-0.25, 0.25, count)) / count
        radii = gap / 2 * rng.uniform(rng.choice([0.65, 0.97]), 1, count)
        return {
            "shape": shape,
            "unit": "m",
            "vertices": (radii * [rng.uniform(1, 2) * np.cos(angles), np.sin(angles)]).T.tolist(),
        }
    return box | {"racetrack": {"corner_radius": corner}, "octagon": {"corner_cut": corner}}.get(shape, {})


def draw_tables(rng: np.random.Generator, shape: str) -> dict[str, Any]:
    chamber, profile = draw_chamber(rng, shape), rng.choice(PROFILES)
    outline = build_shape(chamber).outline
    offset = (
        (rng.random() < 0.5)
        * rng.uniform(0, 0.8)
        * abs(outline.find_nearest(0))
        * np.exp(2j * np.pi * rng.random())
    )
    offset = rng.choice([offset, offset, offset.real, 1j * offset.imag])
    distance, gamma = abs(outline.find_nearest(offset) - offset), 1 + draw_log_uniform(rng, 0.05, 1e5)
    beam: dict[str, Any] = {"profile": profile, "gamma": gamma, "offset": [offset.real, offset.imag]}
    if profile in ("gaussian", "flat"):
        sigma = distance * (draw_log_uniform(rng, 1e-3, 0.3) if rng.random() < 0.5 else rng.uniform(0.1, 0.3))
        beam |= {
            "profile": "gaussian",
            "sigma": rng.permutation([sigma, sigma / (rng.uniform(1, 10) if profile == "flat" else 1)]),
        }
    elif profile != "point":
        beam["radius"] = distance * rng.uniform(0.01, 0.8)
    copper = {"conductivity": draw_log_uniform(rng, 1e6, 6e7), "relaxation_time": rng.choice([0, 27e-15])}
    coating = {
        "conductivity": draw_log_uniform(rng, 1e4, 1e6),
        "thickness": draw_log_uniform(rng, 1e-7, 2e-6),
    }
    layers = [[], [], [], [copper], [coating, copper]][rng.integers(5)]
    # Half the sweeps extend to where the field no longer reaches the wall, up to 10 THz.
    decay_frequency = LIGHT_SPEED * np.sqrt(gamma**2 - 1) / (2 * np.pi * distance)
    stop = min(1e13, decay_frequency * draw_log_uniform(rng, 1e-3 if rng.random() < 0.5 else 1, 30))
    start = min(draw_log_uniform(rng, 1e6 if layers else 1e2, 1e10), stop / 10)
    names = (
        ["longitudinal"]
        if rng.random() < 0.25
        else [*rng.choice(list(Component), rng.integers(1, 6)), *DIPOLAR]
    )
    return {
        "chamber": chamber,
        "beam": beam,
        "wall": {"layers": layers},
        "frequency": {"start": start, "stop": stop, "points": rng.choice([3, 3, 200])},
        "solver": {"tolerance": 1e-4 if layers else rng.choice([1e-4, 1e-5, 1e-6, 1e-6])},
        "output": {"components": list(dict.fromkeys(names)), "observe": rng.choice(["centre", "average"])},
    }


def draw_material(rng: np.random.Generator) -> dict[str, Any]:
    metal = {"conductivity": draw_log_uniform(rng, 1e4, 1e9)}
    ceramic = {"permittivity": rng.uniform(2, 10), "loss_tangent": draw_log_uniform(rng, 1e-4, 0.1)}
    ferrite = {"material": "ferrite", "permeability": draw_log_uniform(rng, 10, 1000)}
    return [metal, metal, metal, metal | {"permeability": draw_log_uniform(rng, 2, 500)}, ceramic, ferrite][
        rng.integers(6)
    ]


def draw_layers(rng: np.random.Generator, gap: float) -> list[dict[str, Any]]:
    count = rng.integers(1, 3)
    layers = [
        draw_material(rng) | {"thickness": gap * draw_log_uniform(rng, 1e-4, 0.2)} for _ in range(count)
    ]
    return (
        layers
        + [[], [{"material": "perfect"}], [{"conductivity": draw_log_uniform(rng, 1e6, 6e7)}]][
            rng.integers(3)
        ]
    )


def add_random_materials(rng: np.random.Generator, tables: dict[str, Any]) -> dict[str, Any]:
    """Return `tables` with layers only, patches or regions, a third each. Half keep the mirror symmetries."""
    outline = build_shape(tables["chamber"]).outline
    gap = 2 * abs(outline.find_nearest(0))
    direction = 1j ** rng.integers(4) if rng.random() < 0.5 else np.exp(2j * np.pi * rng.random())
    position = outline.find_nearest(direction * gap)
    position = position * (rng.uniform(0.6, 1) if (kind := rng.integers(3)) == 2 else 1)
    width, height = gap * rng.uniform(0.05, 0.5, 2)
    shape = {"shape": rng.choice(["rectangle", "ellipse"]), "width": width, "height": height}
    shapes = [shape | {"centre": [z.real, z.imag]} for z in (position, -position)[: rng.integers(1, 3)]]
    material = draw_material(rng) if rng.random() < 0.85 else {"material": rng.choice(["perfect", "vacuum"])}
    patch_layers = draw_layers(rng, gap) if rng.random() < 0.8 else []
    stop = min(
        tables["frequency"]["stop"],
        LIGHT_SPEED / gap * draw_log_uniform(rng, 1e-3, 1e3 if rng.random() < 0.3 else 1),
    )
    return tables | {
        "wall": {
            "layers": draw_layers(rng, gap) if kind < 2 or rng.random() < 0.4 else [],
            "patches": [shape_table | {"layers": patch_layers} for shape_table in shapes if kind == 1],
        },
        "regions": [shape_table | material for shape_table in shapes if kind == 2],
        "frequency": {
            "start": min(draw_log_uniform(rng, 1, 1e6), stop / 10),
            "stop": stop,
            "points": rng.choice([3, 3, 3, 60]),
        },
        "solver": {"tolerance": rng.choice([1e-3, 1e-3, 1e-4])},
    }


def draw_case(seed: int, method: str, materials: bool) -> xde.Case:
    """Return the random case of `seed`. A case that is rejected before solving is drawn again."""
    rng = np.random.default_rng(seed)
    while True:
        tables = draw_tables(rng, SHAPES[seed % len(SHAPES)])
        if materials:
            tables = add_random_materials(rng, tables)
        elif tables["wall"]["layers"]:
            tables["wall"]["model"] = "surface-impedance"
            tables["solver"]["model_tolerance"] = 1e9  # Both sides have the same model.
        try:
            case = xde.Case(**tables).replace(solver={"method": method})
            require(plan_jobs(build_study(case)))
            if not materials and case.has_materials:  # Only within the range of validity of that model.
                default_case = case.replace(solver={"model_tolerance": 0.05 / ROUND_PIPE_MARGIN})
                require(plan_jobs(build_study(default_case)))
        except xde.InputError:
            continue
        return case


def compute_allowed_errors(reference: xde.Result, tolerance: float, name: str, part: str) -> np.ndarray:
    """Return the absolute tolerance of `part` of the component `name`, independently of the solver's code."""
    case, order = reference.case, Component(name).order
    distance = build_study(case).placements[0].device.model.wall_distance
    kappa_d = 2 * np.pi * reference.frequency * distance / (LIGHT_SPEED * case.beam.beta_gammas[0])
    size = np.max([abs(reference[n][part]) for n in (DIPOLAR if order else [name])], axis=0)
    is_relaxed = part != "total" or case.beam.profile == "point"
    return (
        tolerance
        * size
        * (distance if order == 1 else 1)
        * np.exp(np.clip(2 * kappa_d - 4, 0, 600) * is_relaxed)
    )


def measure_errors(seed: int, method: str = "pinn", materials: bool = False) -> dict[str, Any]:
    """Return the largest true error of the case of `seed`, relative to its error bound and its tolerance."""
    case = draw_case(seed, method, materials)
    start_time = time.perf_counter()
    result = xde.solve(case, strict=False)
    seconds, tolerance = time.perf_counter() - start_time, build_request(case).budget.tolerance
    rows = np.unique(np.random.default_rng(seed).choice(len(result.frequency), 4 if materials else 10))
    frequency_table = {"values": result.frequency[rows], "start": None, "stop": None, "points": None}
    reference_solver = {"method": "bem", "tolerance": tolerance / (30 if case.has_materials else 1000)}
    reference = xde.solve(case.replace(frequency=frequency_table, solver=reference_solver), strict=False)
    over_error, over_tolerance, reference_error = 0.0, 0.0, 0.0
    for name in result.components:
        actual, expected = result[name], reference[name]
        # Only the difference beyond the reference's error bound is attributed to `method`.
        over_error = max(
            over_error,
            (
                (abs(actual.total[rows] - expected.total) - expected.error) / (actual.error[rows] + 1e-300)
            ).max(),
        )
        for part in {"total", "indirect", "wall"} & set(expected):
            allowed = compute_allowed_errors(reference, tolerance, name, part) + 1e-280
            over_tolerance = max(over_tolerance, (abs(actual[part][rows] - expected[part]) / allowed).max())
        reference_error = max(
            reference_error,
            (expected.error / (compute_allowed_errors(reference, tolerance, name, "total") + 1e-280)).max(),
        )
    assert case.chamber
    return {
        "seed": seed,
        "shape": case.chamber.shape,
        "real_wall": case.has_materials,
        "converged": result.converged,
        "over_error": float(f"{over_error:.3g}"),
        "over_tolerance": float(f"{over_tolerance:.3g}"),
        "reference_error": float(f"{reference_error:.2g}"),
        "seconds": round(seconds, 2),
    }


def main(
    method: str = "pinn",
    materials: bool = False,
    cases: int = 200,
    first: int = 0,
    jobs: int = 2,
    out: Path | None = None,
) -> None:
    out = out or Path(__file__).with_name("survey_materials.jsonl" if materials else "survey.jsonl")
    measure_seed = partial(measure_errors, method="bem" if materials else method, materials=materials)
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool, out.open("w") as file:
        rows = []
        for row in pool.map(measure_seed, range(first, first + cases)):
            print(json.dumps(row), file=file, flush=True)
            rows.append(row)
    unconverged_seeds = [row["seed"] for row in rows if not row["converged"]]
    converged = [row for row in rows if row["converged"]]
    print(f"{len(converged)} of {len(rows)} converged; not {unconverged_seeds}")
    print("| Quantile | 50% | 90% | 99% | worst |\n|---|---|---|---|---|")
    for key, selected_rows in (("over_error", rows), ("over_tolerance", converged), ("seconds", rows)):
        quantiles = np.quantile([row[key] for row in selected_rows], [0.5, 0.9, 0.99, 1])
        print(f"| {key} |", " | ".join(f"{value:.2g}" for value in quantiles), "|")
    failed_seeds = [row["seed"] for row in converged if max(row["over_error"], row["over_tolerance"]) > 1]
    if failed_seeds or len(converged) < 0.98 * len(rows):
        raise SystemExit(f"failed; wrong but reported as converged: {failed_seeds}")


if __name__ == "__main__":
    typer.run(main)
