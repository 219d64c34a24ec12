"""Named and measured materials, overlapping regions, and the choice of method."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import impedance_xde as xde
from impedance_xde.physics.catalogue import CATALOGUE, build_copper
from tests.helpers import (
    CIRCLE,
    COPPER,
    COPPER_SURFACE,
    ELLIPSE,
    POINT,
    build_case_tables,
    create_case,
    run_impxde,
    solve,
    write_case,
)

COMPONENTS = ["longitudinal", "dipolar_y"]
JAW = {"shape": "rectangle", "width": 0.004, "height": 0.001, "centre": [0, 0.003], "material": "graphite"}


def solve_wall_impedance(layer, frequency=(1e6, 1e8), **extra_tables):
    layer_case = xde.Case(
        **build_case_tables(CIRCLE, POINT, frequency, wall={"layers": [layer]}), **extra_tables
    )
    return xde.solve(layer_case)["longitudinal"].wall


def test_copper_has_its_published_resistivity():
    """Matula, J. Phys. Chem. Ref. Data 8, 1147 (1979), for pure copper, in nΩ m."""
    resistivities = [1e9 / build_copper(kelvin, rrr=1e4).conductivity for kelvin in (100, 200, 293)]
    assert_allclose(resistivities, [3.48, 10.46, 16.78], rtol=0.02)


def test_cold_copper_is_limited_by_impurities_and_by_the_field():
    """The LHC screen has 0.77 nΩ m at 8.33 T and 20 K (Métral, EuCARD-AccNet workshop HE-LHC'10)."""
    assert_allclose(build_copper(4, 100).conductivity, 100 / 15.5e-9, rtol=1e-3)
    assert_allclose(1e9 / build_copper(20, 70, 8.33).conductivity, 0.77, rtol=0.03)


def test_explicit_keys_and_case_materials_override_catalogue():
    expected = solve_wall_impedance({"conductivity": 1e6})
    assert (solve_wall_impedance({"material": "Stainless Steel", "resistivity": 1e-6}) == expected).all()
    assert (
        solve_wall_impedance({"material": "copper"}, materials={"copper": {"conductivity": 1e6}}) == expected
    ).all()


def test_materials_command_lists_every_material_with_source():
    output = " ".join(run_impxde("materials").output.split())
    assert all(name in output and entry.source in output for name, entry in CATALOGUE.items())


@pytest.mark.parametrize(
    ("header", "separator", "unit"), [("", " ", 1), ("Sample 4\n\nf [MHz];mu';mu''\n", ";", 1e6)]
)
def test_measured_permeability_matches_sampled_law(header, separator, unit):
    frequency = np.geomspace(1e5, 1e9, 200)
    mu = 1 + 99 / (1 + 1j * frequency / 2e7)
    rows = np.column_stack([frequency / unit, mu.real, -mu.imag])
    np.savetxt("mu.csv", rows, delimiter=separator, header=header, comments="")
    law = solve_wall_impedance({"conductivity": 1e5, "permeability": 100, "permeability_cutoff": 2e7})
    assert_allclose(solve_wall_impedance({"conductivity": 1e5, "permeability": "mu.csv"}), law, rtol=2e-4)
    with pytest.raises(xde.InputError, match=r"known only from 1e\+05 Hz"):
        solve_wall_impedance({"conductivity": 1e5, "permeability": "mu.csv"}, [1e4])


@pytest.mark.parametrize("row_count", [2, 5, 9, 30])
def test_model_error_covers_the_step_of_a_measured_material(row_count):
    frequency = np.geomspace(1e5, 1e9, row_count)
    mu = 1 + 99 / (1 + 1j * frequency / 2e7)
    np.savetxt("mu.csv", np.column_stack([frequency, mu.real, -mu.imag]))
    rows = np.geomspace(2e5, 8e8, 12)
    exact, measured = (
        solve(CIRCLE, POINT, rows, wall={"layers": [{"conductivity": 1e5} | layer]})["longitudinal"]
        for layer in ({"permeability": 100, "permeability_cutoff": 2e7}, {"permeability": "mu.csv"})
    )
    true_error = abs(measured.wall - exact.wall)
    assert true_error.max() <= 1.5 * measured.model_error.max() < 100 * true_error.max()
    assert not exact.model_error.any()


def evaluate_debye(frequency):
    return 1 + 99 / (1 + 1j * frequency / 2e7)


def evaluate_lorentz(frequency):
    """Return a resonance of Q = 20 at 15 MHz."""
    return 1 + 9 / (1 - (frequency / 1.5e7) ** 2 + 1j * frequency / (20 * 1.5e7))


def evaluate_debye_and_lorentz(frequency):
    return evaluate_lorentz(frequency) + 20 / (1 + 1j * frequency / 2e6)


def write_material_table(path, law, frequency):
    values = law(frequency)
    np.savetxt(path, np.column_stack([frequency, values.real, -values.imag]))
    return path


def solve_tabulated_wall(layer, laws, row_count):
    """Return the results for tables of `laws` with `row_count` rows, and with a row at every frequency."""
    frequency = np.geomspace(1e5, 1e9, 241)
    results = []
    for name, rows in (("sparse", np.geomspace(1e5, 1e9, row_count)), ("exact", frequency)):
        files = {key: write_material_table(f"{name}_{key}.csv", law, rows) for key, law in laws.items()}
        wall = {"layers": [layer | files]}
        results.append(solve(CIRCLE, POINT, frequency, COMPONENTS, wall=wall, interpolate=False))
    return results


@pytest.mark.parametrize(
    ("law", "row_count"),
    [
        *((evaluate_debye, row_count) for row_count in (3, 4, 11, 41, 101)),
        (evaluate_lorentz, 13),
        (evaluate_debye_and_lorentz, 13),
    ],
)
def test_model_error_covers_table_error_at_every_frequency(law, row_count):
    sparse, exact = solve_tabulated_wall({"conductivity": 1e5}, {"permeability": law}, row_count)
    for component in COMPONENTS:
        true_error = abs(sparse[component].wall - exact[component].wall)
        assert (true_error <= sparse[component].model_error).all()
        assert sparse[component].model_error.max() < (10 if row_count > 20 else 15) * true_error.max()


def test_model_errors_of_permittivity_and_permeability_do_not_cancel():
    """The surface impedance depends on μ/ε, so shifting two similar tables alike hardly changes it."""
    laws = {"permeability": evaluate_debye, "permittivity": lambda frequency: evaluate_debye(1.5 * frequency)}
    sparse, exact = solve_tabulated_wall({}, laws, 7)
    for component in COMPONENTS:
        assert (abs(sparse[component].wall - exact[component].wall) <= sparse[component].model_error).all()


@pytest.mark.parametrize("row_count", [12, 42, 82])
def test_model_error_covers_table_error_of_wakes_and_factors(row_count):
    write_material_table("mu.csv", evaluate_debye, np.geomspace(1e2, 1e12, row_count))
    beam, wake = POINT | {"bunch_length": 0.3}, {"start": 1e-9, "stop": 1e-6, "points": 60}
    exact, measured = (
        solve(CIRCLE, beam, [1e8], COMPONENTS, wall={"layers": [{"conductivity": 1e5} | layer]}, wake=wake)
        for layer in ({"permeability": 100, "permeability_cutoff": 2e7}, {"permeability": "mu.csv"})
    )
    for component in COMPONENTS:
        for name in (f"{kind}_{component}" for kind in ("wake", "potential", "bunch")):
            assert (abs(measured[name].wall - exact[name].wall) <= measured[name].model_error).all()
        factor = measured.bunch_factors[component]
        assert abs(factor["wall"] - exact.bunch_factors[component]["wall"]) <= factor["model_error"]


def test_constant_table_has_no_model_error():
    np.savetxt("mu.csv", [[frequency, 7.3, 0.1] for frequency in np.geomspace(1e5, 1e9, 9)])
    result = solve(CIRCLE, POINT, [3e6], wall={"layers": [{"conductivity": 1e5, "permeability": "mu.csv"}]})
    assert not result["longitudinal"].model_error.any()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"regions": [JAW | {"centre": [0, 0]}]}, "beam"),
        ({"regions": [JAW | {"centre": [0, 0.02]}]}, "region 1: no field can reach it"),
        ({"regions": [JAW, JAW | {"width": 0.005, "material": "copper"}]}, "region 1: no field can reach it"),
        ({"regions": [JAW | {"material": "grafite"}]}, "graphite"),
        ({"regions": [JAW | {"temperature": 4}]}, "temperature applies to"),
        ({"wall": {"layers": [{"material": "perfect"}, {"material": "copper"}]}}, "layer 1 is perfect"),
        ({"wall": {"layers": [{"material": "vacuum"}]}}, "nothing but vacuum"),
        (
            {
                "wall": {"layers": [{"material": "alumina", "thickness": 0.005}]},
                "frequency": {"values": [1e13]},
            },
            "too short",
        ),
        ({"regions": [JAW], "solver": {"method": "pinn"}}, 'method = "bem"'),
    ],
)
def test_unsolvable_section_is_rejected_with_cause(changes, message):
    with pytest.raises(xde.InputError, match=message):
        xde.solve(create_case(ELLIPSE, POINT).replace(**changes))


@pytest.mark.parametrize(
    ("chamber", "wall", "method"),
    [
        (ELLIPSE, None, "pinn"),
        (ELLIPSE, COPPER_SURFACE, "pinn"),
        (ELLIPSE, COPPER, "bem"),
        (CIRCLE, COPPER, "analytic"),
    ],
)
def test_default_method_depends_on_chamber_and_wall(chamber, wall, method):
    assert {record["method"] for record in solve(chamber, POINT, [1e9], wall=wall).trained} == {method}


def test_solver_falls_back_to_bem_when_network_misses_tolerance():
    assert solve(tolerance=1e-11).trained[0]["method"] == "bem"


def test_check_draws_and_names_every_material():
    path = write_case(Path("jaw.toml"), ELLIPSE, POINT, wall={"layers": [{"material": "copper"}]})
    path.write_text(
        path.read_text() + "[[regions]]\n" + "".join(f"{key} = {value!r}\n" for key, value in JAW.items())
    )
    assert run_impxde("check", path, "--out", "jaw.svg").exit_code == 0
    assert all(name in Path("jaw.svg").read_text() for name in ("copper", "graphite"))
