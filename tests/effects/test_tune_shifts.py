"""Tune shifts and growth rates, against closed forms, Sacherer's formula and tracking."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import constants

import impedance_xde as xde
from tests.helpers import POINT, C

PROTON_MASS_EV = constants.value("proton mass energy equivalent in MeV") * 1e6
PROTON_RADIUS = constants.e / (4 * np.pi * constants.epsilon_0 * PROTON_MASS_EV)
CIRCUMFERENCE, TUNES, INTENSITY, BUNCH_LENGTH, HALF_GAP = 600.0, (6.21, 6.28), 1e11, 3.0, 0.03
FILL = {"intensity": INTENSITY, "circumference": CIRCUMFERENCE, "tunes": TUNES}
BUNCHING = np.sqrt(2 * np.pi) * BUNCH_LENGTH / CIRCUMFERENCE  # The mean density of one bunch over its peak.
PLATES = {"shape": "plates", "height": 2 * HALF_GAP}


def solve_smooth_ring(chamber, beam, wall=None, **fill):
    beam = {"particle": "proton", "bunch_length": BUNCH_LENGTH} | beam
    output = {"length": CIRCUMFERENCE}
    return xde.solve(xde.Case(chamber=chamber, beam=beam, wall=wall, fill=FILL | fill, output=output))


def compute_laslett_shift(gamma):
    """Return the vertical tune shift for a unit coefficient (Laslett, BNL-7534, 324, 1963)."""
    beta_squared = 1 - gamma**-2
    radius = CIRCUMFERENCE / (2 * np.pi)
    return -INTENSITY * PROTON_RADIUS * radius / (np.pi * TUNES[1] * beta_squared * gamma * HALF_GAP**2)


@pytest.mark.parametrize(
    ("particle", "factor"), [("proton", 1), ({"mass": "207.98 u", "charge": 54}, 54**2 / 206.48)]
)
def test_direct_tune_shift_of_round_bunch_matches_closed_form(particle, factor):
    gamma, emittance = 2.0, 2e-6
    beam = {"gamma": gamma, "emittance": emittance, "particle": particle}
    effects = solve_smooth_ring(PLATES, beam, tunes=[6.25, 6.25]).effects
    expected = (
        -factor
        * INTENSITY
        * PROTON_RADIUS
        / (4 * np.pi * emittance * np.sqrt(gamma**2 - 1) * gamma * BUNCHING)
    )
    for plane in "xy":
        assert effects[f"incoherent_tune_shift_{plane}"]["direct"] == pytest.approx(expected, rel=1e-4)


def test_perfect_plates_match_laslett_shifts():
    gamma = 3.0
    effects = solve_smooth_ring(PLATES, POINT | {"gamma": gamma}).effects
    electric = compute_laslett_shift(gamma) / gamma**2 / BUNCHING
    assert effects["incoherent_tune_shift_y"]["total"] == pytest.approx(electric * np.pi**2 / 48, rel=1e-4)
    # The mean density that a Gaussian bunch sees is its peak over √2.
    assert effects["rigid_tune_shift_y"]["total"] == pytest.approx(
        electric * np.pi**2 / 16 / np.sqrt(2), rel=1e-4
    )
    assert abs(effects["rigid_tune_shift_x"]["total"]) < 1e-4 * abs(electric)
    assert effects["power_w"] == effects["growth_rate_y_per_s"] == 0


@pytest.mark.parametrize("thickness", [1e-3, None])
def test_static_magnetic_field_penetrates_resistive_wall(thickness):
    """The magnetic images then do not cancel the electric ones. A full ring has few other lines."""
    gamma, slots = 30.0, 50
    wall = {"layers": [{"conductivity": 1e9, "thickness": thickness}]}
    shift = solve_smooth_ring(PLATES, POINT | {"gamma": gamma}, wall, slots=slots).effects[
        "incoherent_tune_shift_y"
    ]
    expected = compute_laslett_shift(gamma) * slots * (1 - gamma**-2) * np.pi**2 / 48
    assert abs(shift["wall"] - expected) < shift["error"] + 1e-3 * abs(expected) < 0.01 * abs(expected)


def solve_resonator_ring(gamma, resonator, bunch_length, frequency=None, wake=None, **fill):
    """Solve a ring with one vertical `resonator`, in a pipe whose impedance is negligible."""
    beta = CIRCUMFERENCE / (2 * np.pi * TUNES[1])
    header = f"@ Q1 %le {TUNES[0]}\n@ Q2 %le {TUNES[1]}\n* NAME S L BETX BETY\n"
    Path("ring.tfs").write_text(
        f"{header}CAVITY 0 0 {beta} {beta}\nARC {CIRCUMFERENCE} {CIRCUMFERENCE} {beta} {beta}"
    )
    case = xde.Case(
        lattice={"file": "ring.tfs"},
        chamber={"shape": "circle", "radius": 1},
        elements=[{"match": "cavity", "resonators": [{"component": "dipolar_y"} | resonator]}],
        beam=POINT | {"gamma": gamma, "particle": "proton", "bunch_length": bunch_length},
        fill={"intensity": INTENSITY} | fill,
        frequency=frequency,
        wake=wake,
        solver={"method": "bem"},
        output={"components": ["dipolar_y"]},
    )
    return xde.solve(case)


@pytest.mark.parametrize(("gamma", "chromaticity"), [(30.0, 0.0), (30.0, -3.0), (1.2, 0.0), (1.2, 8.0)])
def test_fastest_mode_matches_xwakes_sacherer_formula(gamma, chromaticity):
    sacherer = pytest.importorskip("xwakes.wit.sacherer_formula").sacherer_formula
    slots, slip = 8, 0.02 - gamma**-2
    resonator = {"shunt_impedance": 1e7, "frequency": 9e6, "quality": 12}
    effects = solve_resonator_ring(
        gamma, resonator, 1.5, slots=slots, chromaticity=chromaticity, slip_factor=slip
    ).effects

    def evaluate_impedance(f):
        return 1e7 * 9e6 / f / (1 + 12j * (f / 9e6 - 9e6 / f))

    speed = C * np.sqrt(1 - gamma**-2)
    omega = 2 * np.pi * speed / CIRCUMFERENCE
    shifts, *_ = sacherer(
        chromaticity, np.arange(slots), INTENSITY, 0, slots, omega, TUNES[1], gamma, slip, 4 * 1.5 / speed, 0,
        impedance_function=evaluate_impedance, mode_type="hermite",
    )  # fmt: skip
    shifts = shifts[:, 0] * 2 / np.sqrt(np.pi)  # It spreads the charge evenly over 4σ, not over 2√π σ.
    fastest = shifts.imag.argmin()
    assert (effects["rigid_fastest_mode_y"] + int(TUNES[1])) % slots == fastest
    assert effects["rigid_growth_rate_y_per_s"] == pytest.approx(-omega * shifts[fastest].imag, rel=1e-3)
    assert effects["rigid_tune_shift_y"]["lumped"] == pytest.approx(shifts[fastest].real, rel=1e-3)


@pytest.mark.parametrize("gamma", [30.0, 1.2])
def test_xsuite_tracking_matches_growth_rate_and_tune_shift(gamma):
    xt, xw = pytest.importorskip("xtrack"), pytest.importorskip("xwakes")
    speed = C * np.sqrt(1 - gamma**-2)
    revolution_period = CIRCUMFERENCE / speed
    resonator = {
        "shunt_impedance": 3e7 * speed / C * (gamma - 1 / gamma),
        "frequency": (4 - 0.25) / revolution_period,
        "quality": 15,
    }
    wake = {"start": 0, "stop": 14 * revolution_period, "points": 1401, "spacing": "linear"}
    result = solve_resonator_ring(gamma, resonator, 0.3, wake=wake)
    xde.export(result, "headtail", "out")
    table = xw.read_headtail_file("out/wake_impxde.dat", ["time", "dipolar_y"])
    element = xw.WakeFromTable(table, columns=["dipolar_y"])
    element.configure_for_tracking(
        zeta_range=(-1.5, 1.5), num_slices=10, num_turns=12, circumference=CIRCUMFERENCE
    )

    beta = CIRCUMFERENCE / (2 * np.pi * TUNES[1])
    particles = xt.Particles(
        mass0=PROTON_MASS_EV, gamma0=gamma, y=1e-6, zeta=np.linspace(-0.45, 0.45, 20), weight=INTENSITY / 20
    )
    rotation = np.exp(-2j * np.pi * TUNES[1])
    centroids = []
    for _ in range(150):
        element.track(particles)
        phase_space = (particles.y + 1j * beta * particles.py) * rotation
        particles.y, particles.py = phase_space.real, phase_space.imag / beta
        centroids.append(phase_space.mean())
    growth_per_turn = np.polyfit(np.arange(120), np.log(abs(np.array(centroids[30:]))), 1)[0]
    tracked_tune = -np.polyfit(np.arange(120), np.unwrap(np.angle(centroids[30:])), 1)[0] / (2 * np.pi)
    effects = result.effects
    assert_allclose(growth_per_turn / revolution_period, effects["growth_rate_y_per_s"], rtol=0.02)
    assert_allclose(tracked_tune - TUNES[1] % 1, effects["coherent_tune_shift_y"]["lumped"], rtol=0.02)


def test_effective_z_over_n_total_is_space_charge_of_uniform_beam():
    """Im Z/n = -Z₀ g/(2βγ²), with g = 1 + 2 ln(b/a) at the centre of the beam."""
    beam = {"profile": "uniform", "radius": 0.01, "gamma": 1.25}
    z_over_n = solve_smooth_ring({"shape": "circle", "radius": 0.03}, beam).effects["effective_z_over_n_ohm"]
    expected = -constants.mu_0 * C * (1 + 2 * np.log(3)) / (2 * 0.6 * 1.25**2)
    assert z_over_n["total"] == pytest.approx(expected, rel=1e-3)
    assert z_over_n["direct"] + z_over_n["indirect"] == pytest.approx(expected, rel=1e-3)
