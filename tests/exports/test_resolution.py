"""Automatic rows and impedance exports resolve every resonance, over the bunch's whole band."""

from pathlib import Path

import numpy as np
import pysdds
import pytest
from numpy.testing import assert_allclose
from scipy import special

import impedance_xde as xde
from impedance_xde.plots.layout import select_rows
from tests.helpers import (
    CIRCLE,
    COPPER,
    GAUSSIAN,
    MAIN_COMPONENTS,
    POINT,
    THIN_STEEL,
    Z_0,
    C,
    create_case,
    solve,
)

BUNCH = POINT | {"gamma": 1e4, "bunch_length": 3e-3}
LINING = {"permittivity": 4, "loss_tangent": 1e-3, "thickness": 1e-3}


def build_cavity_case(quality=500, resonator=None, **tables):
    Path("ring.tfs").write_text("@ Q1 %le 1.2\n@ Q2 %le 1.3\n* NAME S L BETX BETY\nCAV 0 0 1 1\nD 10 10 1 1")
    resonator = {"shunt_impedance": 2e4, "frequency": 758.3e6, "quality": quality} | (resonator or {})
    return xde.Case(
        lattice={"file": "ring.tfs"},
        elements=[{"match": "CAV", "resonators": [resonator]}],
        solver={"method": "analytic"},
        **{"chamber": CIRCLE, "beam": BUNCH} | tables,
    )


def solve_dipolar_resonator(quality, bunch_length, frequency=2e8):
    """Solve a resonator of 10 kOhm/m, in a pipe whose indirect part is small."""
    resonator = {"component": "dipolar_y", "shunt_impedance": 1e4, "frequency": frequency}
    beam = POINT | {"gamma": 1e7, "bunch_length": bunch_length}
    tables = {"chamber": CIRCLE | {"radius": 1}, "beam": beam, "output": {"components": ["dipolar_y"]}}
    return xde.solve(build_cavity_case(quality, resonator, **tables))


def compute_resonator_kick_factor(quality, bunch_length, frequency=2e8):
    """Return the mean over a Gaussian bunch of W = R ω²/(Q ω') exp(-ωt/2Q) sin ω't, for R = 10 kOhm/m.

    The cavity is weighted by its β of 1 m over the ring's mean β, C/(2πQ_y).
    """
    weight = 2 * np.pi * 1.3 / 10
    omega = 2 * np.pi * frequency
    pole = omega * (np.sqrt(1 - 1 / (4 * quality**2)) + 0.5j / quality)
    return weight * 1e4 * omega**2 / (quality * pole.real) * special.wofz(pole * bunch_length / C).imag / 2


def integrate_exported_kick_factor(result, target):
    """Return the kick factor from the first exported file. elegant sums its rows, each at full weight."""
    path = next(iter(xde.export(result, target, target)))
    duration = result.case.bunch_duration
    if target == "elegant":
        frequency, reactance = np.loadtxt(path, skiprows=7).T[:2]
        return 2 * frequency[1] * reactance @ np.exp(-((2 * np.pi * frequency * duration) ** 2))
    frequency, _, reactance = np.loadtxt(path, skiprows=1).T
    return 2 * np.trapezoid(reactance * np.exp(-((2 * np.pi * frequency * duration) ** 2)), frequency)


def export_resistance(result, target):
    """Return the frequencies and Re Z of the longitudinal impedance file."""
    path = next(iter(xde.export(result, target, target)))
    if target == "elegant":
        return [pysdds.read(path).col(name).data[0] for name in ("Frequency", "ZReal")]
    return np.loadtxt(path, skiprows=1).T[:2]


def integrate_loss_factor(frequency, resistance, bunch_length=3e-3):
    return 2 * np.trapezoid(
        resistance * np.exp(-((2 * np.pi * frequency * bunch_length / C) ** 2)), frequency
    )


@pytest.mark.parametrize("target", ["iw2d", "blond", "elegant"])
@pytest.mark.parametrize(
    ("quality", "rows"),
    [
        (500, None),
        (1, None),
        (1e9, None),
        (500, {"values": 1e8}),
        (8, {"start": 1e6, "stop": 1e11, "points": 40}),
    ],
)
def test_export_integrates_to_the_loss_factor(target, quality, rows):
    xde.solve(build_cavity_case(quality, frequency=rows), "out", plots=False)
    result = xde.load_result("out")
    frequency, resistance = export_resistance(result, target)
    expected = result.bunch_factors["longitudinal"]["total"]
    assert integrate_loss_factor(frequency, resistance) == pytest.approx(expected, rel=0.015)
    if quality < 1e9 or target != "elegant":
        assert resistance.max() == pytest.approx(2e4, rel=0.06)


@pytest.mark.parametrize("target", ["iw2d", "elegant"])
@pytest.mark.parametrize(("quality", "bunch_length"), [(100, 1e-3), (1e4, 2e-4), (1, 1e-3), (1e9, 1e-3)])
def test_export_integrates_to_kick_factor_of_resonator(target, quality, bunch_length):
    result = solve_dipolar_resonator(quality, bunch_length)
    expected = compute_resonator_kick_factor(quality, bunch_length)
    assert result.bunch_factors["dipolar_y"]["lumped"] == pytest.approx(expected, rel=1e-4)
    expected += result.bunch_factors["dipolar_y"]["indirect"]
    assert integrate_exported_kick_factor(result, target) == pytest.approx(expected, rel=0.02)


def test_elegant_rejects_table_that_misses_kick_factor():
    result = solve_dipolar_resonator(30, 1e-4)
    with pytest.raises(xde.InputError, match=r"kick factor is 8\.09\de\+07 V/C/m and the limit is 2%"):
        xde.export(result, "elegant", "out")
    assert not Path("out").exists()
    expected = compute_resonator_kick_factor(30, 1e-4)
    assert integrate_exported_kick_factor(result, "iw2d") == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("target", ["iw2d", "elegant"])
@pytest.mark.parametrize("rows", [[1e9], [1e3, 1e12], {"start": 1e8, "stop": 1e10, "points": 30}])
def test_export_integrates_to_kick_factor_of_thick_wall(target, rows):
    result = solve(CIRCLE, POINT | {"gamma": 1e6, "bunch_length": 0.03}, rows, ["dipolar_y"], wall=COPPER)
    expected = special.gamma(0.25) * C * np.sqrt(Z_0 / (2 * 5.8e7 * 0.03)) / (2 * np.pi**2 * 0.005**3)
    assert integrate_exported_kick_factor(result, target) == pytest.approx(expected, rel=0.02)


def test_elegant_export_extends_rows_below_skin_depth_of_thin_wall():
    rows = {"start": 1e7, "stop": 1e10, "points": 30}
    result = solve(CIRCLE, POINT | {"gamma": 1e4, "bunch_length": 0.03}, rows, ["dipolar_y"], wall=THIN_STEEL)
    expected = result.bunch_factors["dipolar_y"]["total"]
    assert integrate_exported_kick_factor(result, "elegant") == pytest.approx(expected, rel=0.02)


def test_export_includes_narrow_resonator_above_bunch_band():
    """The bunch's power spectrum is 2e-8 at the resonator, whose peak still dominates the loss factor."""
    result = xde.solve(build_cavity_case(1e9, {"frequency": 2e10}, beam=BUNCH | {"bunch_length": 0.01}))
    frequency, resistance = export_resistance(result, "blond")
    expected = np.pi * 2e10 * 2e4 / 1e9 * np.exp(-((2 * np.pi * 2e10 * 0.01 / C) ** 2))
    assert integrate_loss_factor(frequency, resistance, 0.01) == pytest.approx(expected, rel=0.02)


def test_sum_with_automatic_rows_keeps_both_peaks():
    peaks = {758.3e6: 500, 1.9e9: 2000}
    left, right = (
        xde.solve(build_cavity_case(quality, {"frequency": peak})) for peak, quality in peaks.items()
    )
    for total in (left + right, right + left):
        frequency, impedance = total.frequency, total["longitudinal"].lumped
        expected = sum(2e4 / (1 + 1j * q * (frequency / f - f / frequency)) for f, q in peaks.items())
        assert_allclose(impedance, expected, rtol=1e-9)
        assert_allclose(np.interp(list(peaks), frequency, impedance.real), 2e4, rtol=0.01)
        loss_factor = total.bunch_factors["longitudinal"]["total"]
        assert integrate_loss_factor(frequency, impedance.real) == pytest.approx(loss_factor, rel=0.015)


def test_export_without_a_bunch_reaches_a_resonator_beyond_the_rows():
    result = xde.solve(build_cavity_case(beam=POINT, frequency={"start": 1e3, "stop": 1e6, "points": 4}))
    frequency, resistance = export_resistance(result, "iw2d")
    assert np.trapezoid(resistance, frequency) == pytest.approx(np.pi * 2e4 * 758.3e6 / (2 * 500), rel=0.01)


@pytest.mark.parametrize(
    ("wall", "bunch_length"),
    [({"layers": [{"material": "aluminium"}]}, 1e-5), ({"layers": [LINING, *COPPER["layers"]]}, 1e-3)],
)
def test_automatic_rows_integrate_to_the_loss_factor_of_a_wall(wall, bunch_length):
    result = xde.solve(xde.Case(chamber=CIRCLE, beam=BUNCH | {"bunch_length": bunch_length}, wall=wall))
    loss_factor = integrate_loss_factor(result.frequency, result["longitudinal"].wall.real, bunch_length)
    assert loss_factor == pytest.approx(result.bunch_factors["longitudinal"]["total"], rel=0.015)


def test_export_resolves_a_dielectric_lining_between_the_rows():
    rows = {"start": 1e8, "stop": 2e11, "points": 30}
    lined = create_case(CIRCLE, POINT | {"gamma": 1e4}, rows, wall={"layers": [LINING, *COPPER["layers"]]})
    expected = xde.solve(lined.replace(beam=BUNCH | {"bunch_length": 1e-3})).bunch_factors["longitudinal"][
        "total"
    ]
    frequency, resistance = export_resistance(xde.solve(lined), "blond")
    assert integrate_loss_factor(frequency, resistance, 1e-3) == pytest.approx(expected, rel=0.015)


def test_lossless_resonance_is_rejected():
    wall = {"layers": [LINING | {"loss_tangent": 0}, {"material": "perfect"}]}
    result = xde.solve(xde.Case(chamber=CIRCLE, beam=BUNCH | {"bunch_length": 1e-3}, wall=wall))
    with pytest.raises(xde.InputError, match="no damping"):
        xde.export(result, "iw2d", "out")


def test_sum_with_other_resonances_exports_both():
    total = xde.solve(build_cavity_case()) + 3 * xde.solve(build_cavity_case(40))
    total.save("sum", plots=False)
    frequency, resistance = export_resistance(xde.load_result("sum"), "iw2d")
    expected = total.bunch_factors["longitudinal"]["total"]
    assert integrate_loss_factor(frequency, resistance) == pytest.approx(expected, rel=0.015)


def test_sum_with_a_design_of_a_scan_exports_both_wakes():
    wake = {"start": 0, "stop": 1e-9, "points": 21, "spacing": "linear"}
    pipe = create_case(CIRCLE, POINT | {"bunch_length": 0.1}, [1e9], wall=COPPER, wake=wake)
    single = xde.solve(pipe)
    design = xde.solve(pipe.replace(scan={"output.length": [1, 3]})).combination(1)
    results = {"single": single, "sum": single + design, "reversed": design + single}
    peaks = {
        name: np.loadtxt(*xde.export(result, "headtail", name))[:, 1].max()
        for name, result in results.items()
    }
    assert_allclose([peaks["sum"], peaks["reversed"]], 4 * peaks["single"], rtol=1e-3)


def test_difference_subtracts_lengths():
    unit_length_result = solve(CIRCLE, GAUSSIAN, [1e9], method="analytic")
    difference = 3 * unit_length_result - unit_length_result
    assert difference.length == 2
    assert_allclose(difference.g_factor(), unit_length_result.g_factor())
    with pytest.raises(xde.InputError, match="no length"):
        (unit_length_result - unit_length_result).g_factor()


def test_plot_keeps_a_narrow_peak_among_many_rows():
    impedance = np.ones(100_000, complex)
    impedance[54_321] = 1e3
    rows = select_rows(np.arange(100_000.0), impedance)
    assert 54_321 in rows
    assert len(rows) < 4000


def test_iw2d_export_includes_constant_term():
    interface = pytest.importorskip("xwakes.wit.interface")
    result = solve(CIRCLE, POINT | {"offset": [0, 1e-3]}, [1e8, 1e9], ["constant_y"], wall=COPPER)
    xde.export(result, "iw2d", "out")
    Path("out/CONTENTS.txt").unlink()
    ((is_impedance, plane, exponents, rows),) = interface.import_data_iw2d("out", "_impxde")
    assert (is_impedance, plane, exponents) == (True, "y", (0, 0, 0, 0))
    assert_allclose(rows[:, 1] + 1j * rows[:, 2], result["constant_y"].total)


def test_mbtrack2_rejects_a_slow_beam():
    result = solve(CIRCLE, POINT | {"gamma": 2}, [1e8, 1e9], MAIN_COMPONENTS, wall=COPPER)
    with pytest.raises(xde.InputError, match="25% too small"):
        xde.export(result, "mbtrack2", "out")
