"""Growth rates and thresholds, against whole matrices, sums over every line, and closed forms."""

import json
from pathlib import Path

import numpy as np
import pytest
import tomli_w
from scipy import constants, special

import impedance_xde as xde
from impedance_xde.study import executor
from tests.helpers import C, run_impxde

GAMMA, CIRCUMFERENCE, TUNE, BUNCH_LENGTH, INTENSITY, SLIP = 6000.0, 120.0, 9.31, 0.03, 2e10, 1e-3
ENERGY_EV = GAMMA * constants.m_e * C**2 / constants.e
SPEED = C * np.sqrt(1 - GAMMA**-2)
F0, DURATION = SPEED / CIRCUMFERENCE, BUNCH_LENGTH / SPEED
BUNCH_CURRENT = INTENSITY * constants.e * F0
BROADBAND = {"component": "dipolar_y", "shunt_impedance": 2e6, "frequency": 6e8, "quality": 1}
CAVITY_MODE = {"component": "dipolar_y", "shunt_impedance": 2e7, "frequency": 4.63e8, "quality": 400}
LONGITUDINAL_MODE = {"component": "longitudinal", "shunt_impedance": 1e5, "frequency": 7.61e8, "quality": 900}
TRAIN = [1, 1, 1, 0.8, 1, 0, 0, 2.5, 0, 0]


def build_tables(resonators, **fill):
    optics = {"circumference": CIRCUMFERENCE, "tunes": TUNE, "slip_factor": SLIP}
    return {
        "elements": [{"name": "cavity", "resonators": resonators}],
        "beam": {"profile": "point", "particle": "electron", "gamma": GAMMA, "bunch_length": BUNCH_LENGTH},
        "fill": {k: v for k, v in ({"intensity": INTENSITY} | optics | fill).items() if v is not None},
    }


def solve_effects(resonators, **fill):
    return xde.solve(xde.Case(**build_tables(resonators, **fill))).effects


def evaluate_resonators(resonators, frequency):
    total = 0
    for resonator in resonators:
        ratio = frequency / resonator["frequency"]
        term = resonator["shunt_impedance"] / (1 + 1j * resonator["quality"] * (ratio - 1 / ratio))
        total += term if resonator["component"] == "longitudinal" else term / ratio
    return total


def list_harmonics():
    return np.arange(-6000, 6001)  # Up to ωσ = 9.4.


def compute_whole_matrix_rate(resonators, pattern, chromaticity, synchrotron_tune, scale=1.0, order=8):
    """Return the largest growth rate of the matrix that has a row for each mode of each bunch."""
    harmonics, slots = list_harmonics(), np.flatnonzero(pattern)
    frequency = (harmonics + TUNE) * F0
    x = np.sqrt(2) * np.pi * DURATION * (frequency - chromaticity * F0 / SLIP)
    modes = [(m, n) for m in range(-order, order + 1) for n in range((order - abs(m)) // 2 + 1)]
    spectra = np.array(
        [
            x ** (abs(m) + 2 * n) * np.exp(-(x**2)) / np.sqrt(special.factorial([n, n + abs(m)]).prod())
            for m, n in modes
        ]
    )
    factor = 1j * scale * BUNCH_CURRENT * CIRCUMFERENCE / (2 * np.pi * TUNE) / (4 * np.pi * ENERGY_EV)
    weighted = spectra * factor * evaluate_resonators(resonators, frequency)
    numbers = np.array(modes)[:, 0]
    is_coupled = synchrotron_tune is not None or numbers[:, None] == numbers
    blocks = [
        is_coupled * (weighted * np.exp(2j * np.pi * harmonics * distance / len(pattern)) @ spectra.T)
        for distance in range(len(pattern))
    ]
    matrix = np.block([[blocks[i - j] * pattern[j] for j in slots] for i in slots])
    matrix += np.diag(np.tile(numbers * (synchrotron_tune or 0), len(slots)))
    return -2 * np.pi * F0 * np.linalg.eigvals(matrix).imag.min()


@pytest.mark.parametrize(
    ("resonators", "pattern", "chromaticity", "synchrotron_tune"),
    [
        ([BROADBAND], [1], 0.4, None),
        ([BROADBAND], [1], 0.4, 0.003),
        ([BROADBAND], [1], -0.3, 0.003),
        ([CAVITY_MODE], TRAIN, 0, None),
        ([CAVITY_MODE], [2] * 10, 0.2, 0.003),
        ([BROADBAND, CAVITY_MODE], TRAIN, 0.3, 0.005),
    ],
)
def test_growth_rate_matches_whole_matrix(resonators, pattern, chromaticity, synchrotron_tune):
    effects = solve_effects(
        resonators,
        slots=len(pattern),
        pattern=pattern,
        chromaticity=chromaticity,
        synchrotron_tune=synchrotron_tune,
    )
    expected = compute_whole_matrix_rate(resonators, pattern, chromaticity, synchrotron_tune)
    assert effects["growth_rate_y_per_s"] == pytest.approx(expected, rel=0.01)
    assert effects["growth_rate_y_per_s_error"] < 0.01 * expected
    assert effects["transverse_model"] == ("mode coupling" if synchrotron_tune else "weak beam")


def test_chromaticity_damps_rigid_mode_while_higher_mode_grows():
    effects = solve_effects([BROADBAND], chromaticity=0.4)
    assert effects["rigid_growth_rate_y_per_s"] < 0 < effects["growth_rate_y_per_s"]
    assert effects["fastest_mode_y_azimuthal_number"] != 0


def test_mode_coupling_threshold_separates_stable_from_unstable_matrix():
    synchrotron_tune = 0.003
    threshold = solve_effects([BROADBAND], synchrotron_tune=synchrotron_tune)["mode_coupling_intensity_y"]
    below, above = (
        compute_whole_matrix_rate([BROADBAND], [1], 0, synchrotron_tune, factor * threshold / INTENSITY, 12)
        for factor in (0.99, 1.01)
    )
    assert below < 0.01 * 2 * np.pi * F0 * synchrotron_tune < above


@pytest.mark.parametrize("synchrotron_tune", [None, 0.003])
def test_growth_at_threshold_current_equals_damping(synchrotron_tune):
    fill = {"slots": 10, "pattern": TRAIN, "chromaticity": 0.3, "synchrotron_tune": synchrotron_tune}
    effects = solve_effects([BROADBAND, CAVITY_MODE], damping_times=[1, 2e-3, 1], **fill)
    scale = effects["threshold_current_y_a"] / (BUNCH_CURRENT * sum(TRAIN))
    rate = compute_whole_matrix_rate([BROADBAND, CAVITY_MODE], TRAIN, 0.3, synchrotron_tune, scale)
    assert rate == pytest.approx(500, rel=0.01)
    assert effects["threshold_current_x_a"] is None


def test_longitudinal_rate_and_threshold_match_sum_over_lines():
    slots, synchrotron_tune, damping_time = 10, 0.01, 4e-3
    effects = solve_effects(
        [LONGITUDINAL_MODE],
        slots=slots,
        synchrotron_tune=synchrotron_tune,
        damping_times=[1, 1, damping_time],
    )
    frequency = (list_harmonics() + synchrotron_tune) * F0
    terms = frequency * evaluate_resonators([LONGITUDINAL_MODE], frequency).real
    terms *= np.exp(-((2 * np.pi * frequency * DURATION) ** 2))
    current = slots * BUNCH_CURRENT
    rates = SLIP * current / (2 * ENERGY_EV * synchrotron_tune) * np.bincount(list_harmonics() % slots, terms)
    assert effects["fastest_mode_z"] == rates.argmax()
    assert effects["growth_rate_z_per_s"] == pytest.approx(rates.max(), rel=1e-5)
    assert effects["threshold_current_z_a"] == pytest.approx(current / (rates.max() * damping_time), rel=1e-5)


@pytest.mark.parametrize("repetition_count", [1, 40], ids=["dense", "iterative"])
def test_longitudinal_rate_of_train_matches_sum_of_wakes(repetition_count):
    """The slope of the wake of bunch j kicks bunch i by τ_i - τ_j, of which τ_i shifts its frequency."""
    pattern, synchrotron_tune, duration = np.repeat([1, 0.5, 0, 1.5], repetition_count), 0.01, 1e-12
    resonator = LONGITUDINAL_MODE | {"frequency": 2.8 * F0, "quality": 10}
    tables = build_tables([resonator], slots=len(pattern), pattern=pattern, synchrotron_tune=synchrotron_tune)
    tables["beam"]["bunch_length"] = duration * SPEED
    omega, slots = 2 * np.pi * resonator["frequency"], np.flatnonzero(pattern)
    pole = omega * (-1 / 20 + 1j * np.sqrt(1 - 1 / 400))
    turns = ((slots[:, None] - slots - 1) % len(pattern) + 1) / len(pattern) + np.arange(40)[:, None, None]
    slopes = (omega * 1e5 / 10 * (1 - 1j * pole.real / pole.imag) * pole * np.exp(pole * turns / F0)).real
    slopes *= pattern[slots]
    matrix = np.diag(slopes.sum(axis=(0, 2))) - (slopes * np.exp(-2j * np.pi * synchrotron_tune * turns)).sum(
        0
    )
    factor = SLIP * BUNCH_CURRENT / (4 * np.pi * F0 * synchrotron_tune * ENERGY_EV)
    expected = -factor * np.linalg.eigvals(matrix).imag.min()
    assert xde.solve(xde.Case(**tables)).effects["growth_rate_z_per_s"] == pytest.approx(expected, rel=2e-3)


def test_reactive_impedance_gives_lower_bound_in_place_of_threshold():
    """A constant reactance spreads the tunes, and couples no modes."""
    effects = solve_effects([BROADBAND | {"frequency": 5e11}], synchrotron_tune=0.003)
    assert effects["mode_coupling_intensity_y"] is None
    shift = effects["single_bunch_tune_shift_y"]["total"] / INTENSITY
    assert -shift * effects["mode_coupling_intensity_y_lower_bound"] > 3 * 0.003


def test_weak_beam_with_synchrotron_tune_converges_beyond_coupled_orders():
    resonators = [BROADBAND | {"frequency": 3.6e9, "shunt_impedance": 2e4}]
    effects = solve_effects(resonators, chromaticity=0.33, synchrotron_tune=0.003)
    expected = compute_whole_matrix_rate(resonators, [1], 0.33, None, order=44)
    assert effects["mode_order_y"] > 32
    assert effects["growth_rate_y_per_s"] == pytest.approx(expected, rel=0.005)


def test_weak_inductance_matches_first_order_lengthening_and_boussard_threshold():
    """With V = -L dI/dt, the rms length grows by ξ/(8√π), where ξ = qLηf₀/(E ω_s² σ³)."""
    synchrotron_tune, shunt_impedance, frequency = 0.01, 2e3, 1e12
    inductance = shunt_impedance / (2 * np.pi * frequency)
    resonator = LONGITUDINAL_MODE | {"shunt_impedance": shunt_impedance, "frequency": frequency, "quality": 1}
    effects = solve_effects([resonator], synchrotron_tune=synchrotron_tune)
    omega = 2 * np.pi * F0 * synchrotron_tune
    strength = BUNCH_CURRENT * inductance * SLIP / (ENERGY_EV * omega**2 * DURATION**3)
    lengthening = effects["equilibrium_bunch_length_m"] / BUNCH_LENGTH - 1
    assert lengthening == pytest.approx(strength / (8 * np.sqrt(np.pi)), rel=2e-3)
    z_over_n = 2 * np.pi * F0 * inductance
    peak_current = 2 * np.pi * SLIP * ENERGY_EV * (omega * DURATION / SLIP) ** 2 / z_over_n
    expected = peak_current * np.sqrt(2 * np.pi) * DURATION / constants.e
    assert effects["microwave_intensity"] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("slots", [1, 40])
def test_single_bunch_figures_match_sum_over_lines_for_any_slot_count(slots):
    effects = solve_effects([BROADBAND, CAVITY_MODE], slots=slots)
    frequency = (list_harmonics() + TUNE) * F0
    weights = np.exp(-((2 * np.pi * frequency * DURATION) ** 2))
    reactance = weights @ evaluate_resonators([BROADBAND, CAVITY_MODE], frequency).imag
    shift = -BUNCH_CURRENT * CIRCUMFERENCE / (2 * np.pi * TUNE) / (4 * np.pi * ENERGY_EV) * reactance
    assert effects["effective_z_y_ohm_per_m"]["total"] == pytest.approx(reactance / weights.sum(), rel=1e-5)
    assert effects["single_bunch_tune_shift_y"]["total"] == pytest.approx(shift, rel=1e-5)


def test_current_is_that_of_whole_pattern():
    fill = {"slots": 10, "pattern": TRAIN}
    by_current = solve_effects([CAVITY_MODE], intensity=None, current=BUNCH_CURRENT * sum(TRAIN), **fill)
    by_intensity = solve_effects([CAVITY_MODE], **fill)
    assert by_current["growth_rate_y_per_s"] == pytest.approx(by_intensity["growth_rate_y_per_s"], rel=1e-6)


def test_absent_inputs_are_named_and_not_guessed():
    effects = solve_effects([BROADBAND], slip_factor=None)
    assert effects["not_computed"]["mode_coupling_intensity_y"] == "fill.synchrotron_tune"
    assert effects["not_computed"]["growth_rate_z_per_s"] == "fill.slip_factor and fill.synchrotron_tune"
    assert not effects.keys() & effects["not_computed"].keys()
    with pytest.raises(ValueError, match="slip_factor"):
        solve_effects([BROADBAND], slip_factor=None, chromaticity=1)


def test_unresolved_chromaticity_exits_with_status_3():
    Path("case.toml").write_text(tomli_w.dumps(build_tables([BROADBAND], chromaticity=5)), "utf-8")
    run = run_impxde("run", "case.toml", "--out", "out", "--no-plots")
    assert run.exit_code == 3
    assert "growth_rate_y_per_s" in run.output
    assert "growth_rate_y_per_s" in json.loads(Path("out/effects.json").read_text("utf-8"))


def test_budget_summary_has_closed_form_rows_and_omits_unheated_power():
    tables = build_tables([LONGITUDINAL_MODE])
    tables["elements"] += [tables["elements"][0] | {"name": "fundamental", "count": 3, "heating": False}]
    result = xde.solve(xde.Case(**tables))
    table = result["budget_summary"]
    omega = 2 * np.pi * LONGITUDINAL_MODE["frequency"]
    loss_factor = omega * 1e5 / (2 * 900) * np.exp(-((omega * DURATION) ** 2))
    frequency = list_harmonics()[list_harmonics() > 0] * F0
    resistance = evaluate_resonators([LONGITUDINAL_MODE], frequency).real
    power = 2 * BUNCH_CURRENT**2 * resistance @ np.exp(-((2 * np.pi * frequency * DURATION) ** 2))
    assert table["count"].tolist() == [1, 3]
    assert table.loss_factor_v_per_c == pytest.approx([loss_factor, 3 * loss_factor], rel=2e-3)
    assert table.power_w == pytest.approx([power, 0], rel=1e-5)
    assert result.effects["power_w"] == pytest.approx(power, rel=1e-5)
    assert table.z_over_n_ohm.sum() == pytest.approx(result.effects["effective_z_over_n_ohm"]["total"])


@pytest.mark.parametrize(
    "beam_keys", [{"beam.gamma": [GAMMA, 2 * GAMMA]}, {"beam.particle": ["electron", "proton"]}]
)
def test_lattice_synchrotron_tune_holds_only_for_its_beam_and_scan_leaves_empty_cells(beam_keys):
    header = {"Q1": TUNE, "Q2": TUNE, "QS": 0.01, "ALFA": SLIP, "GAMMA": GAMMA}
    lines = [*(f"@ {key} %le {value}" for key, value in header.items()), '@ PARTICLE %s "ELECTRON"']
    Path("ring.tfs").write_text("\n".join([*lines, "* NAME S L BETX BETY", "ARC 120 120 2 2"]))
    tables = build_tables([LONGITUDINAL_MODE], circumference=None, tunes=None, slots=10)
    pipe = {"chamber": {"shape": "circle", "radius": 0.5}, "solver": {"method": "bem"}}
    scan = xde.solve(xde.Case(**tables, **pipe, lattice={"file": "ring.tfs"}, scan=beam_keys))["scan"]
    assert scan.growth_rate_z_per_s[0] > 0
    assert np.isnan(scan.growth_rate_z_per_s[1])


def test_scan_of_fill_solves_impedance_once(monkeypatch):
    solved_jobs, execute_job = [], executor.execute_job
    monkeypatch.setattr(executor, "execute_job", lambda *args: solved_jobs.append(args) or execute_job(*args))
    tables = build_tables([CAVITY_MODE], slots=10) | {"chamber": {"shape": "circle", "radius": 0.02}}
    tables["wall"] = {"layers": [{"conductivity": 1e6}]}
    scan = xde.solve(xde.Case(**tables, scan={"fill.intensity": [1e10, 3e10], "fill.chromaticity": [0, 0.2]}))
    rates = scan["scan"].growth_rate_y_per_s
    assert sum(job.device.needs_solver for job, _ in solved_jobs) == 1
    assert rates[2] == pytest.approx(3 * rates[0], rel=1e-3)
    assert rates[1] != pytest.approx(rates[0], rel=1e-3)
