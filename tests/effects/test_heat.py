"""A fill's power, and its distribution over the wall."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import constants, special

import impedance_xde as xde
from tests.helpers import MU_0, POINT, C

CIRCUMFERENCE, INTENSITY, BUNCH_LENGTH, RADIUS, CONDUCTIVITY = 3000.0, 1e11, 0.08, 0.02, 5.8e7
ROUND = {"shape": "circle", "radius": RADIUS}
COPPER = [{"conductivity": CONDUCTIVITY}]


def solve_with_fill(chamber, layers, offset=(0, 0), out=None, **tables):
    beam = POINT | {"gamma": 1e4, "particle": "proton", "bunch_length": BUNCH_LENGTH, "offset": offset}
    fill = {"intensity": INTENSITY, "circumference": CIRCUMFERENCE, "tunes": 20.3, "slots": 100}
    case = xde.Case(chamber=chamber, beam=beam, wall={"layers": layers}, fill=fill).replace(**tables)
    return xde.solve(case, out, plots=bool(out))


def compute_thick_wall_power(bunch_count):
    """Return W/m in a round pipe (Chao, Physics of Collective Beam Instabilities, equation 2.201)."""
    loss = (
        special.gamma(0.75)
        * np.sqrt(MU_0 / (2 * CONDUCTIVITY))
        / (4 * np.pi**2 * RADIUS * (BUNCH_LENGTH / C) ** 1.5)
    )
    return bunch_count * loss * (INTENSITY * constants.e) ** 2 * C / CIRCUMFERENCE


@pytest.mark.parametrize(("pattern", "squared_intensity_sum"), [(None, 100), ([1, 0, 0.5, 2], 5.25)])
def test_power_of_distant_bunches_matches_thick_wall_loss_factor(pattern, squared_intensity_sum):
    effects = solve_with_fill(ROUND, COPPER, fill={"pattern": pattern}).effects
    assert effects["power_w"] == pytest.approx(compute_thick_wall_power(squared_intensity_sum), rel=1e-3)
    assert effects["power_w_error"] < 1e-4 * effects["power_w"]


def test_offset_beam_power_density_follows_squared_poisson_kernel():
    result = solve_with_fill(ROUND, COPPER, offset=(0.006, 0.008), out="out")
    table = xde.load_result("out")["heat"]
    z = table.x_m + 1j * table.y_m
    kernel = (RADIUS**2 - 0.01**2) / abs(z - 0.006 - 0.008j) ** 2
    assert_allclose(
        table.power_w_per_m2, compute_thick_wall_power(100) / (2 * np.pi * RADIUS) * kernel**2, rtol=0.02
    )
    assert table.power_w_per_m2 @ table.length_m == pytest.approx(result.effects["power_w"], rel=1e-3)
    assert json.loads(Path("out/effects.json").read_text("utf-8")) == result.effects
    assert Path("out/heat.png").exists()


@pytest.mark.parametrize(
    "chamber", [ROUND, {"shape": "plates", "height": 2 * RADIUS}], ids=["round", "plates"]
)
def test_thin_film_power_is_proportional_to_conductance(chamber):
    """The beam is slow, so that the films carry its image current and have the same field."""
    films = [{"material": "a", "thickness": 1e-6}, {"material": "b", "thickness": 2e-6}]
    case = xde.Case(
        chamber=chamber,
        materials={"a": {"conductivity": 3e5}, "b": {"conductivity": 5e4}},
        wall={"layers": films},
        beam=POINT | {"gamma": 1.5, "particle": "proton", "bunch_length": 1.0},
        fill={"intensity": INTENSITY, "circumference": 300, "tunes": 4.3, "slots": 10},
    )
    effects = xde.solve(case).effects
    for name, fraction in (("a", 0.75), ("b", 0.25)):
        error = effects["power_by_material_w_error"][name]
        # The expected fractions are accurate only to the films' thickness over the radius.
        tolerance = error + 1e-4 * effects["power_w"]
        assert abs(effects["power_by_material_w"][name] - fraction * effects["power_w"]) < tolerance
        assert error < 0.02 * effects["power_w"]


def test_plate_power_is_proportional_to_surface_resistance():
    plates = {"shape": "plates", "height": 2 * RADIUS}
    effects = solve_with_fill(
        plates, COPPER, wall={"lower_layers": [{"conductivity": CONDUCTIVITY / 9}]}
    ).effects
    resistive_power, copper_power = effects["power_by_material_w"].values()
    assert resistive_power / copper_power == pytest.approx(3, rel=0.01)
