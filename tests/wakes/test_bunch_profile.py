"""Potentials and factors of bunch profiles, against closed forms and direct convolutions."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special

import impedance_xde as xde
from impedance_xde.case.build import build_request
from impedance_xde.devices.resonators import Resonator, ResonatorSet
from impedance_xde.impedance.estimate import Estimate
from impedance_xde.impedance.resonances import Resonances
from impedance_xde.impedance.spectrum import Spectrum
from impedance_xde.impedance.timing import WakeKind, build_frequency_grid
from impedance_xde.physics.components import Component
from impedance_xde.wakes.transform import compute_wake
from tests.helpers import COPPER, MU_0, C

SIGMA = 1e-10  # The rms duration, in seconds.
HALF_LENGTH = np.sqrt(5) * SIGMA  # Of the parabola.
PARABOLIC = {"bunch_profile": "parabolic", "bunch_length": SIGMA * C}
TIMES = SIGMA * np.r_[np.linspace(-3, 3, 31), 5, 30, 1000]
RADIUS, CONDUCTIVITY = 0.02, 5.8e7


def build_case(beam, **tables):
    defaults = {
        "chamber": {"shape": "circle", "radius": RADIUS},
        "beam": {"profile": "point", "gamma": 1e6} | beam,
        "wake": {"values": TIMES},
        "output": {"components": ["longitudinal"]},
        "solver": {"method": "analytic"},
    }
    return xde.Case(**(defaults | tables))


def write_profile(times, current, name="profile.csv"):
    np.savetxt(name, np.c_[times, current], delimiter=",", header="time [s],current [A]", comments="")
    return {"bunch_profile": name}


def build_lumped_case(beam, element, **tables):
    """Return a ring of a perfect pipe with one `element`, at β = 1."""
    Path("ring.tfs").write_text("@ LENGTH %le 1\n* NAME S L BETX BETY\nA 0 0 1 1\nB 1 1 1 1")
    lattice = {"file": "ring.tfs", "reference_beta": 1}
    return build_case(beam, lattice=lattice, elements=[{"match": "A"} | element], **tables)


def evaluate_parabola(times):
    return 0.75 / HALF_LENGTH * np.maximum(1 - (times / HALF_LENGTH) ** 2, 0)


def evaluate_horns(times):
    """Return an asymmetric double-horned density whose centroid is 0."""
    weights, centres, widths = np.array([[0.7, 0.2, 0.1], [0, -1.2, 2.4], [0.8, 0.06, 0.15]])
    x = (np.asarray(times)[..., None] / SIGMA - centres) / widths
    return np.exp(-(x**2) / 2) @ (weights / widths) / (np.sqrt(2 * np.pi) * SIGMA)


def transform_impedance(beam, evaluate):
    """Return the potential at `TIMES` and the loss factor of the impedance `evaluate(omega)`."""
    frequency = build_frequency_grid(1e-3, 1e13)
    remainder = Estimate.from_closed_form(evaluate(2 * np.pi * frequency)[:, None] + 0j)
    spectrum = Spectrum(frequency, remainder, {Component.LONGITUDINAL: Resonances()}, 1e6)
    timings = build_request(build_case(beam)).timings
    return [
        compute_wake(spectrum, timings[kind], 0.01)[:, 0] for kind in (WakeKind.POTENTIAL, WakeKind.FACTOR)
    ]


def assert_accurate(estimate, expected, tolerance):
    """The error must cover the deviation, and its median must be within `tolerance` of the peak."""
    peak = abs(np.asarray(expected)).max()
    assert (abs(estimate.value - expected) <= estimate.error + 1e-7 * peak).all()
    assert np.median(estimate.error) <= tolerance * peak
    assert not estimate.exceeds_tolerance.any()


def test_parabola_in_a_resistor():
    potential, factor = transform_impedance(PARABOLIC, lambda omega: 50 + 0 * omega)
    assert_accurate(potential, 50 * evaluate_parabola(TIMES), 1e-4)
    assert_accurate(factor, 50 * 0.6 / HALF_LENGTH, 1e-4)


def test_parabola_in_an_inductor():
    potential, factor = transform_impedance(PARABOLIC, lambda omega: 1e-9j * omega)
    assert_accurate(potential, -1.5e-9 * TIMES / HALF_LENGTH**3 * (abs(TIMES) < HALF_LENGTH), 1e-3)
    assert abs(factor.value) <= factor.error < 1e-4 * abs(potential.value).max()


def test_cosine_squared_in_a_resistor():
    half_length = SIGMA / np.sqrt(1 / 3 - 2 / np.pi**2)
    potential, _ = transform_impedance(PARABOLIC | {"bunch_profile": "cosine_squared"}, np.ones_like)
    expected = np.cos(np.pi / 2 * np.clip(TIMES / half_length, -1, 1)) ** 2 / half_length
    assert_accurate(potential, expected, 1e-3)


@pytest.mark.parametrize("quality", [0.01, 1.0, 1e4])
@pytest.mark.parametrize("shape", ["parabola", "horns"])
def test_resonator_matches_direct_convolution(shape, quality):
    rows = SIGMA * np.linspace(-5, 5, 801)
    evaluate = evaluate_parabola if shape == "parabola" else evaluate_horns
    beam = PARABOLIC if shape == "parabola" else write_profile(rows + 3e-6, evaluate(rows))
    request = build_request(build_case(beam))
    device = ResonatorSet((Resonator(Component.LONGITUDINAL, 100, 3e9, quality),))
    omega = 2 * np.pi * 3e9
    damping = omega / (2 * quality)
    root = np.sqrt(damping**2 - omega**2 + 0j)

    def convolve(time):
        if time < rows[0]:
            return 0.0
        delay = np.linspace(max(time - rows[-1], 0), time - rows[0], 40_001)
        terms = [(1 - damping / s) * np.exp((s - damping) * delay) for s in (root, -root)]
        return integrate.simpson(100 * damping * sum(terms).real * evaluate(time - delay), x=delay)

    potential, factor = (
        device.compute_wake(request, request.timings[kind])[:, 0]
        for kind in (WakeKind.POTENTIAL, WakeKind.FACTOR)
    )
    assert_accurate(potential, [convolve(time) for time in TIMES], 2e-3)
    if quality == 1:
        expected = np.trapezoid([convolve(time) for time in rows] * evaluate(rows), rows)
        assert_allclose(factor.value, expected, rtol=2e-4)


def test_parabola_at_a_thick_wall():
    """Z = A√(jω) is a half derivative, and the transverse impedance is a half integral."""
    case = build_case(PARABOLIC, wall=COPPER, output={"components": ["longitudinal", "dipolar_y"]})
    result = xde.solve(case)
    assert result.converged
    scale = np.sqrt(MU_0 / CONDUCTIVITY) / (2 * np.pi * RADIUS)

    def differentiate(order):
        def evaluate_term(power, start):
            delay = np.maximum(TIMES - start, 0)
            return delay ** (power - order) / special.gamma(power + 1 - order)

        linear = evaluate_term(1, -HALF_LENGTH) + evaluate_term(1, HALF_LENGTH)
        quadratic = evaluate_term(2, -HALF_LENGTH) - evaluate_term(2, HALF_LENGTH)
        return 1.5 * (linear / HALF_LENGTH**2 - quadratic / HALF_LENGTH**3)

    for name, expected in {
        "longitudinal": scale * differentiate(0.5),
        "dipolar_y": 2 * C / RADIUS**2 * scale * differentiate(-0.5),
    }.items():
        table = result[f"potential_{name}"]
        assert (abs(table.wall - expected) <= table.error + 2e-4 * abs(expected).max()).all()
        assert_allclose(table.wall[-3:-1], expected[-3:-1], rtol=3e-3)
        # At the last time the skin depth is not negligible, and the bunch acts as a point charge.
        assert_allclose(table.wall[-1], result[f"wake_{name}"].wall[-1], rtol=1e-4)
    # The autocorrelation is (3/160)(32 - 40x² + 20x³ - x⁵)/T, with x = t/T up to 2.
    integral = 3 / 160 * (-80 * 2**1.5 / 1.5 + 60 * 2**2.5 / 2.5 - 5 * 2**4.5 / 4.5)
    loss_factor = -scale * integral / np.sqrt(np.pi) / HALF_LENGTH**1.5
    assert_allclose(result.bunch_factors["longitudinal"]["wall"], loss_factor, rtol=5e-4)


def test_gaussian_file_reproduces_bunch_length():
    rows = SIGMA * np.linspace(-6, 6, 241)
    beam = {"gamma": 20}
    tables = {"wall": COPPER, "output": {"components": ["longitudinal", "dipolar_x"]}}
    case = build_case(beam | write_profile(rows, np.exp(-((rows / SIGMA) ** 2) / 2)), **tables)
    assert_allclose(case.bunch_duration, SIGMA, rtol=1e-5)
    result = xde.solve(case)
    expected = xde.solve(build_case(beam | {"bunch_length": SIGMA * case.speed}, **tables))
    assert result.converged
    assert_allclose(result.frequency, expected.frequency, rtol=1e-2)
    for name in result.components:
        for table, rows in ((f"potential_{name}", slice(None)), (f"bunch_{name}", slice(None, None, 5))):
            reference = expected[table].total
            assert_allclose(result[table].total[rows], reference, atol=1e-4 * abs(reference).max())
        factor, reference = result.bunch_factors[name], expected.bunch_factors[name]
        assert abs(factor["total"] - reference["total"]) <= factor["error"] <= 2e-3 * reference["total"]


@pytest.mark.parametrize("seed", range(4))
def test_error_covers_the_noise_of_a_histogram(seed):
    edges = SIGMA * np.linspace(-5, 5, 501)
    centres = (edges[:-1] + edges[1:]) / 2
    counts = np.random.default_rng(seed).poisson(1e5 * evaluate_horns(centres) * np.diff(edges))
    potential, factor = transform_impedance(write_profile(centres, counts), np.ones_like)
    assert_accurate(potential[5:-3], evaluate_horns(TIMES[5:-3]), 0.06)
    assert_accurate(factor, np.trapezoid(evaluate_horns(centres) ** 2, centres), 0.06)


def test_finer_bins_do_not_smooth_the_horns():
    rows = SIGMA * np.linspace(-5, 5, 20_001)
    counts = np.random.default_rng(0).poisson(1e6 * evaluate_horns(rows) * np.diff(rows)[0])
    _, factor = transform_impedance(write_profile(rows, counts), np.ones_like)
    expected = np.trapezoid(evaluate_horns(rows) ** 2, rows)
    assert_accurate(factor, expected, 0.02)
    assert_allclose(factor.value, expected, rtol=5e-3)  # Three standard deviations for 1e6 particles.


def test_error_covers_coarse_bins():
    edges = SIGMA * np.linspace(-5, 5, 21)
    beam = write_profile((edges[:-1] + edges[1:]) / 2, np.diff(special.ndtr(edges / SIGMA)))
    potential, factor = transform_impedance(beam, np.ones_like)
    assert_accurate(potential, np.exp(-((TIMES / SIGMA) ** 2) / 2) / (np.sqrt(2 * np.pi) * SIGMA), 0.05)
    assert_accurate(factor, 1 / (2 * np.sqrt(np.pi) * SIGMA), 0.06)


def test_power_spectrum_of_a_parabola():
    profile = build_request(build_case(PARABOLIC)).bunch_profile
    frequency = np.linspace(0, 2 * profile.max_frequency, 1000)
    x = 2 * np.pi * frequency[1:] * HALF_LENGTH
    expected = np.r_[1, (3 * special.spherical_jn(1, x) / x) ** 2]
    assert_allclose(profile.compute_power_spectrum(frequency), expected, atol=3e-6)
    assert expected[500:].max() < 5e-6 < expected[440:].max()
    assert build_request(build_case(PARABOLIC | {"bunch_profile": "gaussian"})).bunch_profile is None


def write_resistor(last_frequency):
    np.savetxt("resistor.dat", np.c_[np.linspace(0, last_frequency, 50), [50.0] * 50, [0.0] * 50])
    return {"tables": {"longitudinal": "resistor.dat"}}


def test_table_must_cover_the_band_of_the_profile():
    tables = {"frequency": {"values": [1e9]}, "wake": {"values": TIMES[:-2]}}
    element = write_resistor(1e10)
    xde.solve(build_lumped_case({"bunch_length": SIGMA * C}, element, **tables), strict=False)
    with pytest.raises(xde.InputError, match=r"beam\.bunch_profile needs"):
        xde.solve(build_lumped_case(PARABOLIC, element, **tables))
    result = xde.solve(build_lumped_case(PARABOLIC, write_resistor(4e10), **tables), strict=False)
    assert result.run["missed_wakes"] == ["wake_longitudinal"]  # A point charge needs an unbounded band.
    table = result["potential_longitudinal"]
    expected = 50 * evaluate_parabola(table.time_s)
    assert (abs(table.lumped - expected) <= table.error).all()
    assert table.error.max() < 0.03 * expected.max()


@pytest.mark.parametrize("target", ["iw2d", "elegant", "headtail"])
def test_exports_resolve_the_horns(target):
    """The resonator is beyond the band of a Gaussian of the same rms length."""
    rows = SIGMA * np.linspace(-5, 5, 801)
    element = {"resonators": [{"shunt_impedance": 100, "frequency": 1.5e10, "quality": 5}]}
    beam = write_profile(rows, evaluate_horns(rows))
    result = xde.solve(build_lumped_case(beam, element, wake={"values": [SIGMA]}))
    paths = xde.export(result, target, "exported")
    loss_factor = result.bunch_factors["longitudinal"]["total"]
    if target == "iw2d":
        frequency, real, _ = np.loadtxt(next(p for p in paths if p.name.startswith("Zlong")), skiprows=1).T
        transform = np.exp(-2j * np.pi * frequency[:, None] * rows) @ evaluate_horns(rows) * np.diff(rows)[0]
        assert_allclose(2 * np.trapezoid(real * abs(transform) ** 2, frequency), loss_factor, rtol=0.02)
    if target == "headtail":
        times, wake = np.loadtxt(next(iter(paths))).T[:2]
        charges = evaluate_horns(rows) * np.diff(rows)[0]
        matrix = np.interp(rows[:, None] - rows, 1e-9 * times, 1e12 * wake)
        assert_allclose(charges @ matrix @ charges, loss_factor, rtol=0.02)


def test_energy_change_needs_a_given_charge():
    def solve_bunch(**beam):
        return xde.solve(build_case({"bunch_length": SIGMA * C} | beam, wall=COPPER))

    result = solve_bunch()
    result.save("stored", plots=False)
    for unknown in (result, 2 * xde.load_result("stored")):
        assert "energy_change_ev" not in unknown["bunch_longitudinal"]
    ions = solve_bunch(charge="-2 nC", particle={"mass": "4 u", "charge": 2})
    for name in ("bunch_longitudinal", "potential_longitudinal"):
        assert_allclose(ions[name].energy_change_ev, -4e-9 * result[name].total)
    assert "energy_change_ev" not in ions["wake_longitudinal"]
    assert "energy_change_ev" not in (ions + solve_bunch(charge="1 nC"))["bunch_longitudinal"]


def test_default_charge_of_format_2_gives_no_energy_change():
    result = xde.load_result(Path(__file__).parent.parent / "stored" / "format_2_fill")
    assert "energy_change_ev" not in (2 * result)["bunch_longitudinal"]


def test_stored_result_and_sums_need_no_file():
    rows = SIGMA * np.linspace(-5, 5, 401)
    beam = write_profile(rows, 3e-9 * evaluate_horns(rows))
    tables = {"wall": COPPER, "frequency": {"values": [1e9]}}
    result = xde.solve(build_case(beam, **tables))
    result.save("stored", plots=False)
    mirrored = xde.solve(build_case(write_profile(rows, evaluate_horns(-rows)), **tables))
    Path("profile.csv").unlink()
    total = xde.load_result("stored") + result
    expected = -6e-9 * result["bunch_longitudinal"].total
    assert_allclose(total["bunch_longitudinal"].energy_change_ev, expected, rtol=1e-5)
    assert_allclose(total.case.beam.bunch_length, result.case.beam.bunch_length)
    assert "potential_longitudinal" not in (result + mirrored).tables


def test_scans_of_shape_charge_and_file():
    tables = {"wall": COPPER, "frequency": {"values": [1e9]}}
    scan = {"beam.bunch_profile": ["gaussian", "parabolic"], "beam.charge": ["1 nC", "2 nC"]}
    result = xde.solve(build_case(PARABOLIC, scan=scan, **tables))
    expected = xde.solve(build_case(PARABOLIC | {"charge": "2 nC"}, **tables))["bunch_longitudinal"]
    assert_allclose(result.combination(3)["bunch_longitudinal"].energy_change_ev, expected.energy_change_ev)

    rows = SIGMA * np.linspace(-5, 5, 401)
    names = [write_profile(n * rows, evaluate_horns(rows), f"{n}.csv")["bunch_profile"] for n in (1, 4)]
    xde.solve(build_case({}, scan={"beam.bunch_profile": names}, **tables)).save("stored", plots=False)
    for name in names:
        Path(name).unlink()
    stored = xde.load_result("stored")
    assert_allclose(stored["scan"].loss_factor[0] / stored["scan"].loss_factor[1], 4**1.5, rtol=0.01)
    durations = [stored.combination(number).case.bunch_duration for number in (0, 1)]
    assert_allclose(durations[1], 4 * durations[0])
