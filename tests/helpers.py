"""Cases and closed forms that several test files share."""

from pathlib import Path

import numpy as np
from scipy import constants, special
from typer.testing import CliRunner

import impedance_xde as xde
from benchmarks import measure
from impedance_xde.case.build import build_study
from impedance_xde.cli import app
from impedance_xde.devices.pipe.solver_selection import create_solver
from impedance_xde.errors import require
from impedance_xde.solvers.methods import METHODS
from impedance_xde.study.plan import plan_jobs

ROOT = Path(__file__).parent.parent
C, MU_0 = constants.c, 1.25663706127e-6
Z_0 = MU_0 * C
MAIN_COMPONENTS = ["longitudinal", "dipolar_x", "dipolar_y", "quadrupolar_x", "quadrupolar_y"]
ELLIPSE = {"shape": "ellipse", "width": 0.018, "height": 0.01}
RECTANGLE = ELLIPSE | {"shape": "rectangle"}
CIRCLE = {"shape": "circle", "radius": 0.005}
STEPPED = {
    "shape": "polygon",
    "unit": "mm",
    "vertices": [[-5, -6], [5, -6], [5, -10], [16, -7], [16, 9], [5, 9], [5, 6], [-5, 6]],
}
BOX = [[9, 5], [-9, 5], [-9, -5], [9, -5]]  # RECTANGLE, in mm.
POINT = {"profile": "point", "gamma": 100}
GAUSSIAN = {"sigma": 1e-3, "gamma": 100}
COPPER = {"layers": [{"conductivity": 5.8e7}]}
COPPER_SURFACE = COPPER | {"model": "surface-impedance"}
THIN_STEEL = {"layers": [{"conductivity": 1.35e6, "thickness": 2e-4}]}


def build_case_tables(
    chamber=ELLIPSE,
    beam=GAUSSIAN,
    frequency=(1e11,),
    components=("longitudinal",),
    output=None,
    wall=None,
    wake=None,
    lattice=None,
    **solver,
):
    return {
        "chamber": chamber,
        "beam": beam,
        "frequency": frequency if isinstance(frequency, dict) else {"values": list(map(float, frequency))},
        "output": {"components": list(components)} | (output or {}),
        "wall": wall,
        "wake": wake,
        "lattice": lattice,
        "solver": solver,
    }


def create_case(*args, **kwargs):
    return xde.Case(**build_case_tables(*args, **kwargs))


def solve(*args, **kwargs):
    return xde.solve(create_case(*args, **kwargs))


def plan_case(case):
    return require(plan_jobs(build_study(case)))


def list_pipe_placements(case):
    return [placement for placement in build_study(case).placements if placement.device.is_distributed]


def list_lumped_placements(case):
    return [placement for placement in build_study(case).placements if not placement.device.is_distributed]


def build_pipe_and_solver(case, method):
    study = build_study(case)
    (placement,) = study.placements
    pipe = placement.device.model
    return pipe, create_solver(pipe, study.request, METHODS[method])


def compute_off_centre_impedance(chamber):
    """It changes with any flaw of an outline, a mirror image included."""
    beam = GAUSSIAN | {"offset": [0.001, 0.0005]}
    return solve(chamber, beam, method="bem", tolerance=1e-9)["longitudinal"].total


def write_case(path, *args, **kwargs):
    return measure.write_case(path, build_case_tables(*args, **kwargs))


def run_impxde(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def compute_kappa(frequency, gamma):
    return 2 * np.pi * np.asarray(frequency) / (C * np.sqrt(gamma**2 - 1))


def compute_impedance_scale(frequency, gamma, order=0):
    """Z per metre for u = 1, or for a derivative of u equal to 1."""
    z = -2j * np.pi * np.asarray(frequency) * MU_0 / (gamma**2 - 1)
    return z / (compute_kappa(frequency, gamma) * gamma) if order else z


def compute_round_indirect(frequency, gamma, radius, m=0):
    """A point beam's longitudinal (m = 0) or dipolar (m = 1) image term in a round pipe."""
    kappa = compute_kappa(frequency, gamma)
    u = -special.kv(m, kappa * radius) / special.iv(m, kappa * radius) / (2 * np.pi) * (kappa**2 / 2) ** m
    return u * compute_impedance_scale(frequency, gamma, m)


def assert_within_errors(first, second):
    for name in first.components:
        difference = abs(first[name].total - second[name].total)
        assert (difference <= first[name].error + second[name].error).all(), name
