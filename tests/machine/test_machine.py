"""Rings whose elements differ: in their pipes, in lumped impedances, and in the size of the beam."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import impedance_xde as xde
from tests.helpers import (
    CIRCLE,
    COPPER,
    ELLIPSE,
    MAIN_COMPONENTS,
    POINT,
    ROOT,
    THIN_STEEL,
    assert_within_errors,
    create_case,
    plan_case,
    solve,
)

HEADER = "@ Q1 %le 1.2\n@ Q2 %le 1.3\n* NAME S L BETX BETY APERTYPE APER_1 APER_2"
ROWS = """
QF.1  1 1 2 1 ELLIPSE 0.009 0.005
BPM.1 1 0 2 1 NONE 0 0
=MB.1 4 3 2 1 ELLIPSE 0.009 0.005
KICK  6 2 2 1 NONE 0 0
BPM.2 6 0 2 1 NONE 0 0
"""
RESONATOR = {"shunt_impedance": "2 kOhm", "frequency": "1 GHz", "quality": 3}


def build_ring_case(
    elements,
    rows=ROWS,
    columns="",
    beam=POINT,
    frequency=(1e8, 2e9),
    components=MAIN_COMPONENTS[:3],
    **tables,
):
    Path("ring.tfs").write_text(f"{HEADER} {columns}{rows}")
    lattice = {"file": "ring.tfs", "reference_beta": 1}
    base_case = create_case(CIRCLE, beam, frequency, components, lattice=lattice, method="bem")
    return base_case.replace(elements=elements, **tables)


def test_ring_is_sum_of_elements_and_later_entries_take_precedence():
    wide = ELLIPSE | {"width": 0.03}
    entries = [
        {"match": ["*mb*", "kick"], "wall": THIN_STEEL},
        {"match": "KI?K", "chamber": wide, "wall": {"layers": []}},
    ]
    ring_result = xde.solve(build_ring_case(entries, wall=COPPER), "out", plots=False)

    def solve_pipe(chamber, wall):
        return solve(chamber, POINT, (1e8, 2e9), MAIN_COMPONENTS[:3], wall=wall, method="bem")

    parts = sum(
        [
            solve_pipe(ELLIPSE, COPPER),
            3 * solve_pipe(ELLIPSE, THIN_STEEL),
            solve_pipe(wide, None) * np.float64(2),
        ]
    )
    for name, weight in zip(MAIN_COMPONENTS, (1, 2, 1), strict=False):
        assert_allclose(ring_result[name].wall, weight * parts[name].wall, rtol=2e-4)
        assert_allclose(ring_result[name].indirect, weight * parts[name].indirect, rtol=2e-4)
    budget = xde.load_result("out")["budget"]
    assert set(budget.elements) == {"QF.1", "=MB.1", "KICK"}
    assert ",'=MB.1," in Path("out/budget.csv").read_text("utf-8")
    assert_allclose(budget.dipolar_y_wall.reshape(3, 2).sum(axis=0), ring_result["dipolar_y"].wall)


def test_sliced_element_without_aperture_has_wall_over_full_length():
    rows = "\nA 0 0 1 1 CIRCLE 0.005 0\nMK..1 1.25 0 1 1 NONE 0 0\nMK..2 2.75 0 1 1 NONE 0 0"
    rows += "\nB 4 0 1 1 CIRCLE 0.005 0"
    table = xde.solve(build_ring_case([{"match": "mk", "wall": COPPER}], rows))["elements"]
    assert table.length_m[table.longitudinal_wall != 0].sum() == pytest.approx(2.25)


def test_sum_of_results_is_stored_and_exported():
    wake = {"start": 0, "stop": 1e-9, "points": 21, "spacing": "linear"}
    pipe_result = solve(CIRCLE, POINT, [1e9], wall=COPPER, wake=wake)
    (pipe_result + pipe_result / 2 - 0.25 * pipe_result).save("sum")
    stored = xde.load_result("sum")
    assert_allclose(stored["wake_longitudinal"].wall, 1.25 * pipe_result["wake_longitudinal"].wall)
    assert_allclose(stored["longitudinal"].error, 1.75 * pipe_result["longitudinal"].error)
    (single,), (summed,) = (
        xde.export(result, "headtail", name) for result, name in ((pipe_result, "a"), (stored, "b"))
    )
    assert_allclose(np.loadtxt(summed)[:, 1].max(), 1.25 * np.loadtxt(single)[:, 1].max(), rtol=1e-3)
    with pytest.raises(xde.InputError, match="same frequencies"):
        pipe_result + solve(CIRCLE, POINT, [2e9], wall=COPPER)


@pytest.mark.parametrize("quality", [0.2, 0.5, 3, 1e6])
def test_resonator_wakes_match_closed_form_for_each_matching_row(quality):
    both = [
        RESONATOR | {"quality": quality, "component": name, "shunt_impedance": 2e3}
        for name in MAIN_COMPONENTS[:2]
    ]
    wake = {"start": 1e-11, "stop": 3e-9, "points": 30}
    result = xde.solve(build_ring_case([{"match": "bpm*", "resonators": both}], wake=wake))
    omega, t = 2e9 * np.pi, result["wake_longitudinal"].time_s
    damping = omega / (2 * quality)
    damped_omega = np.sqrt(omega**2 - damping**2 + 0j)
    sine = (t * np.sinc(damped_omega * t / np.pi)).real  # sin(damped_omega t) / damped_omega.
    envelope = 2 * 2e3 * omega / quality * np.exp(-damping * t)
    assert_allclose(
        result["wake_longitudinal"].lumped,
        envelope * (np.cos(damped_omega * t).real - damping * sine),
        atol=1e-6 * envelope[0],
    )
    assert_allclose(result["wake_dipolar_x"].lumped, 2 * envelope * omega * sine, atol=1e-6 * envelope[0])
    x = result.frequency / 1e9
    assert_allclose(result["dipolar_x"].lumped, 8e3 / x / (1 + 1j * quality * (x - 1 / x)))
    assert not result["dipolar_y"].lumped.any()


def test_tabulated_resonator_matches_closed_form_in_potential_power_and_export():
    x = np.linspace(0, 8, 4001)
    z = 2.0 * x / (x + 3j * (x * x - 1))
    np.savetxt(
        "z.csv", np.column_stack([x, z.real, z.imag]), delimiter=";", header="f / GHz;Re Z (kOhm);Im Z (kOhm)"
    )
    tables = {
        "beam": POINT | {"particle": "proton", "bunch_length": 0.05},
        "wake": {"start": -5e-10, "stop": 3e-9, "points": 36, "spacing": "linear"},
        "fill": {"intensity": 1e10, "slots": 2},
    }
    exact, table = (
        xde.solve(build_ring_case([{"match": "BPM.1"} | entry], **tables), strict=False)
        for entry in ({"resonators": [RESONATOR]}, {"tables": {"longitudinal": "z.csv"}})
    )
    potential = exact["potential_longitudinal"].lumped
    assert_allclose(table["potential_longitudinal"].lumped, potential, atol=1e-3 * abs(potential).max())
    assert table.effects["power_w"] == pytest.approx(exact.effects["power_w"], rel=1e-3)
    assert table.effects["power_by_element_w"] == {"BPM.1": table.effects["power_w"]}
    for result in (exact, table):
        xde.export(result, "blond", "out", slice_length=1e-11)
        wake = np.loadtxt("out/wall_wake_impxde.dat")
        convolved = np.exp(-(((2e-9 - wake[:, 0]) * result.case.speed / 0.05) ** 2) / 2) @ wake[:, 1]
        convolved *= 1e-11 * result.case.speed / 0.05 / np.sqrt(2 * np.pi)
        assert convolved == pytest.approx(potential[25], abs=2e-3 * abs(potential).max())


def build_fodo_rows(count):
    s = np.arange(count + 1)
    beta_x, beta_y = 10 + 7 * np.sin(1.3 * s), 10 - 7 * np.sin(1.3 * s + 0.3)
    rows = zip(s, beta_x, beta_y, 1 + 0.5 * np.sin(0.4 * s), strict=True)
    return "".join(f"\nE{s} {s} {int(s > 0)} {x} {y} ELLIPSE 0.009 0.005 {d}" for s, x, y, d in rows)


@pytest.mark.parametrize(("observe", "emittance"), [("centre", 1e-6), ("average", 1e-6), ("centre", 1e-5)])
def test_beam_size_mixture_matches_sum_over_all_sizes(observe, emittance):
    beam = {"gamma": 100, "emittance": [emittance, emittance / 2], "momentum_spread": 3e-4}
    ring_case = build_ring_case(
        [],
        build_fodo_rows(40),
        "DX",
        beam,
        (1e9, 1e12),
        MAIN_COMPONENTS,
        output={"observe": observe},
        solver={"tolerance": 1e-3},
    )
    assert len(plan_case(ring_case)) < 15
    result = xde.solve(ring_case)
    table = result["elements"]
    beta_x = np.convolve(10 + 7 * np.sin(1.3 * np.arange(41)), [0.5, 0.5], "valid")
    dispersion = np.convolve(1 + 0.5 * np.sin(0.4 * np.arange(41)), [0.5, 0.5], "valid")
    assert_allclose(table.sigma_x_m**2, emittance * beta_x / np.sqrt(9999) + (3e-4 * dispersion) ** 2)
    single_results = [
        solve(
            ELLIPSE,
            {"gamma": 100, "sigma": sigma},
            (1e9, 1e12),
            MAIN_COMPONENTS,
            {"observe": observe},
            method="bem",
            tolerance=1e-9,
        )
        for sigma in zip(table.sigma_x_m, table.sigma_y_m, strict=True)
    ]
    for name, weights in (("longitudinal", np.ones(40)), ("dipolar_x", beta_x), ("quadrupolar_x", beta_x)):
        assert_allclose(
            result[name].direct, weights @ [single[name].direct for single in single_results], rtol=1e-9
        )
        assert (
            abs(result[name].total - weights @ [single[name].total for single in single_results])
            <= result[name].error
        ).all()


def test_many_beam_sizes_need_few_jobs():
    beam = {"gamma": 100, "emittance": 2e-6, "momentum_spread": 3e-4}
    assert len(plan_case(build_ring_case([], build_fodo_rows(3000), "DX", beam))) <= 10


def test_mean_beta_of_drift_is_exact_with_alpha_columns():
    """β = β* + s²/β* about a waist in its middle."""
    rows = "\nA 0 0 5 5 CIRCLE 0.005 0 2 2\nD 4 4 5 5 CIRCLE 0.005 0 -2 -2"
    result = xde.solve(build_ring_case([], rows, "ALFX ALFY"))
    unit_length = solve(CIRCLE, POINT, (1e8, 2e9), MAIN_COMPONENTS[:3], method="bem")
    assert_allclose(result["dipolar_x"].total, 4 * (1 + 4 / 3) * unit_length["dipolar_x"].total, rtol=1e-6)


BUNCHED = POINT | {"particle": "proton", "bunch_length": 0.05}
SHORT_TABLE = [
    {"match": "BPM*", "tables": {"longitudinal": {"name": "short.dat", "rows": [[0, 0, 0], [2.5e9, 1, 1]]}}}
]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"elements": [{"match": ["QF*", "QD*"], "wall": THIN_STEEL}]},
            r'"QD\*" matches no NAME in the lattice$',
        ),
        ({"elements": [{"match": "kik", "wall": THIN_STEEL}]}, 'in the lattice; did you mean "KICK"'),
        ({"elements": [{"match": "bpm*", "wall": THIN_STEEL}]}, r'"bpm\*" matches only rows without length'),
        ({"elements": [{"match": "QF*"}]}, r'"QF\*" needs a chamber'),
        (
            {"elements": SHORT_TABLE, "frequency": [3e9]},
            r"short.dat covers 0 Hz to 2.5e\+09 Hz, and \[frequency\]",
        ),
        (
            {"elements": SHORT_TABLE, "beam": BUNCHED, "fill": {"intensity": 1e9}},
            r"short.dat .* \[fill\] needs",
        ),
        (
            {"elements": [], "beam": BUNCHED, "fill": {"intensity": 1e9, "tunes": [1.2, 2]}},
            "the y tune, 2, lies on an integer",
        ),
        ({"elements": [], "beam": BUNCHED, "fill": {"intensity": 1e9, "chromaticity": 1}}, "slip_factor"),
        ({"elements": [], "fill": {"intensity": 1e9}}, "needs beam.particle and beam.bunch_length"),
        ({"elements": [], "beam": {"gamma": 2, "emittance": 1e-6, "momentum_spread": 1e-3}}, "no column DX"),
        (
            {"elements": [], "beam": {"gamma": 2, "emittance": 1e-4}},
            "beam.emittance: at .* outside the chamber",
        ),
        (
            {"elements": [{"match": "Q*", "resonators": [RESONATOR | {"component": "dipolar_x"}]}]},
            "is in Ohm/m",
        ),
    ],
)
def test_invalid_machine_is_rejected_before_solving(changes, message):
    with pytest.raises(xde.InputError, match=message):
        plan_case(build_ring_case(**changes))


def test_resumed_parallel_run_matches_serial_run():
    machine = xde.load_case(ROOT / "cases" / "machine.toml")

    def interrupt(done, planned):
        if done == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        xde.solve(machine, "out", progress=interrupt)
    resumed = xde.solve(machine, "out", resume=True, jobs=2, plots=False)
    expected = xde.solve(machine)
    assert_within_errors(resumed, expected)
    for key in ("power_w", "growth_rate_y_per_s", "power_by_material_w", "incoherent_tune_shift_x"):
        assert resumed.effects[key] == pytest.approx(expected.effects[key], rel=1e-6)
    by_element, by_material = (expected.effects[f"power_by_{key}_w"] for key in ("element", "material"))
    assert_allclose([sum(by_element.values()), sum(by_material.values())], expected.effects["power_w"])
    assert (next(iter(by_element)), next(iter(by_material))) == ("MKI.1", "ferrite")
