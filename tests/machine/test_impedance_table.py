"""The error of an impedance table covers its difference from the function that it samples."""

from pathlib import Path

import numpy as np
import pytest

import impedance_xde as xde
from tests.helpers import CIRCLE

BEAM = {"profile": "point", "gamma": 5000, "particle": "proton", "bunch_length": 0.1}
FILL = {"intensity": 1e11, "slots": 60}
WAKE = {"start": -1e-9, "stop": 3e-7, "points": 100, "spacing": "linear"}


def solve_ring(entry, component="longitudinal", **tables):
    Path("ring.tfs").write_text(
        "@ Q1 %le 18.23\n@ Q2 %le 17.31\n* NAME S L BETX BETY\nA 0 0 44 46\nD 5e3 5e3 44 46"
    )
    defaults = {"beam": BEAM, "fill": FILL, "frequency": {"start": 2e7, "stop": 9e8, "points": 50}}
    case = xde.Case(
        lattice={"file": "ring.tfs"},
        chamber=CIRCLE,
        elements=[{"match": "A"} | entry],
        solver={"method": "analytic"},
        output={"components": component},
        **defaults | tables,
    )
    return xde.solve(case, strict=False)


def write_table(frequency, impedance, component):
    np.savetxt("z.txt", np.column_stack([frequency, impedance.real, impedance.imag]))
    return {"tables": {component: "z.txt"}}


def solve_resonator_and_table(frequency, resonator, **tables):
    component = resonator.get("component", "longitudinal")
    x = frequency / resonator["frequency"]
    impedance = resonator["shunt_impedance"] * (x if component == "longitudinal" else 1)
    impedance = impedance / (x + 1j * resonator["quality"] * (x * x - 1))
    entries = {"resonators": [resonator]}, write_table(frequency, impedance, component)
    return [solve_ring(entry, component, **tables) for entry in entries]


@pytest.mark.parametrize("seed", range(8))
def test_error_covers_the_step_of_a_sampled_resonator(seed):
    random = np.random.default_rng(seed)
    component = ["longitudinal", "dipolar_y"][seed % 2]
    quality = 10 ** random.uniform(0, 1.7)
    resonator = {
        "component": component,
        "frequency": random.uniform(2e8, 6e8),
        "shunt_impedance": 1e3,
        "quality": quality,
    }
    frequency = np.linspace(0, 3e9, random.integers(60, 600))
    exact, table = solve_resonator_and_table(frequency, resonator, wake=WAKE)
    for name in (component, f"potential_{component}"):
        assert (abs(table[name].total - exact[name].total) <= table[name].error + exact[name].error).all()
    factor = table.bunch_factors[component]
    assert abs(factor["total"] - exact.bunch_factors[component]["total"]) <= factor["error"]
    for key in ("power_w", "growth_rate_y_per_s"):
        assert abs(table.effects[key] - exact.effects[key]) <= table.effects[f"{key}_error"]


def test_fine_table_that_ends_early_is_accepted_with_a_small_error():
    resonator = {"frequency": 6e8, "shunt_impedance": 1e3, "quality": 1}
    exact, table = solve_resonator_and_table(np.linspace(1e7, 1.45e9, 300), resonator)
    power, error = table.effects["power_w"], table.effects["power_w_error"]
    assert abs(power - exact.effects["power_w"]) <= error <= 2e-3 * power
    with pytest.raises(xde.InputError, match=r"covers 1e\+07 Hz to 9e\+08 Hz, and \[fill\] needs"):
        solve_resonator_and_table(np.linspace(1e7, 9e8, 300), resonator)


def test_error_covers_a_resistive_wall_below_the_first_step():
    def solve_wall(frequency):
        impedance = np.where(frequency, 2e8 * (1 + 1j) / np.sqrt(frequency + 1e-9), 2e7j)
        return solve_ring(write_table(frequency, impedance, "dipolar_x"), "dipolar_x").effects

    coarse, fine = solve_wall(np.linspace(0, 2e9, 201)), solve_wall(np.geomspace(1e2, 2e9, 2000))
    rate = "growth_rate_x_per_s"
    assert 5 * coarse[rate] < fine[rate] <= coarse[rate] + coarse[f"{rate}_error"]
    assert fine[f"{rate}_error"] < 1e-3 * fine[rate]
