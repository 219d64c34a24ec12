"""Conversion of IW2D input files to cases."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import impedance_xde as xde
from impedance_xde.case.readers.iw2d import read_iw2d
from tests.helpers import CIRCLE, MAIN_COMPONENTS, POINT, run_impxde, solve

COMMON = """Machine:\tTest
Relativistic Gamma:\t100
Impedance Length in m:\t2
start frequency exponent (10^) in Hz:\t3
stop frequency exponent (10^) in Hz:\t5
linear (1) or logarithmic (0) or both (2) frequency scan:\t0
Number of points per decade (for log):\t1
added frequencies [Hz]:\t2e6
"""


def format_layer(number, resistivity, thickness):
    return f"""Layer {number} DC resistivity (Ohm.m):\t{resistivity}
Layer {number} relaxation time for resistivity (ps):\t0.
Layer {number} real part of dielectric constant:\t1
Layer {number} magnetic susceptibility:\t0
Layer {number} relaxation frequency of permeability (MHz):\tInfinity
Layer {number} thickness in mm:\t{thickness}
"""


STACK = format_layer(1, 1e-6, 0.2) + format_layer(2, "Infinity", "Infinity")
ROUND = COMMON + "Number of layers:\t2\nLayer 1 inner radius in mm:\t5\n" + STACK
FLAT = (
    COMMON
    + "Number of upper layers in the chamber wall:\t2\nNumber of lower layers in the chamber wall:\t1\n"
    + "Top bottom symmetry (yes or no):\tno\n"
    + "Layer 1 inner half gap in mm:\t4\nLayer -1 inner half gap in mm:\t6\n"
    + STACK
    + format_layer(-1, 2e-8, "Infinity")
)
THIN_STEEL = {"layers": [{"conductivity": 1e6, "thickness": 2e-4}]}


@pytest.mark.parametrize(
    ("text", "chamber", "offset", "wall"),
    [
        (ROUND, CIRCLE, 0, THIN_STEEL),
        (ROUND.upper().replace("\n", "\r\n"), CIRCLE, 0, THIN_STEEL),
        (
            FLAT,
            {"shape": "plates", "height": 0.01},
            0.001,
            THIN_STEEL | {"lower_layers": [{"conductivity": 5e7}]},
        ),
    ],
    ids=["round", "retyped", "flat"],
)
def test_input_file_converts_to_equivalent_case(text, chamber, offset, wall):
    Path("pipe.txt").write_text(text)
    assert run_impxde("init", "--from", "pipe.txt").exit_code == 0
    found = xde.solve(xde.load_case("pipe.toml"))
    expected = solve(
        chamber, POINT | {"offset": [0, offset]}, [1e3, 1e4, 1e5, 2e6], MAIN_COMPONENTS, {"length": 2}, wall
    )
    for name in MAIN_COMPONENTS:
        assert_allclose(found[name].total, expected[name].total, rtol=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (COMMON, "not an IW2D input file"),
        (ROUND + "Yokoya factors long, xdip, ydip, xquad, yquad:\t1 0.4 0.8 -0.4 0.4", "Yokoya"),
        (ROUND + "Layer 1 roughness:\t1", "Layer 1 roughness"),
        (ROUND.replace("(ps)", "(ns)"), "(ns)"),
        (ROUND + "#Layer 1 dielectric tan(delta):\t0.1", "#Layer 1"),
        (ROUND + "Relativistic Gamma:\t7", "twice"),
        (ROUND + "Layer 1 dielectric tan(delta):\t0.1", 'excludes "DC resistivity"'),
        (ROUND + "Layer 2 frequency dependent conductivity:\tsigma.dat", "not supported"),
        (ROUND + "Layer 2 frequency dependent relative complex permeability:\tmu.dat", "mu.dat"),
        (ROUND + "Resistivities for all layers:\t2e-6 Infinity", "contradicts"),
        (ROUND + "Layer 1 inner half gap in mm:\t4", "flat chamber"),
        (ROUND.replace("Layer 1 thickness in mm:\t0.2", ""), 'thickness" is missing'),
        (FLAT.replace("\tno", "\tperhaps"), "perhaps"),
    ],
)
def test_unsupported_input_file_is_rejected(text, message):
    Path("pipe.txt").write_text(text)
    run = run_impxde("init", "--from", "pipe.txt")
    assert run.exit_code == 2
    assert message in run.output


MINIMAL = "Layer 1 inner half gap in mm:\t4\nLayer 1 DC resistivity (Ohm.m):\t1e-6\n"
DIELECTRIC = "Layer 1 inner half gap in mm:\t4\nLayer 1 real part of dielectric constant:\t5\n"


def convert_text(text):
    Path("pipe.txt").write_text(text)
    return xde.Case(**read_iw2d(Path("pipe.txt")))


def test_absent_lines_take_iw2d_defaults():
    converted = convert_text(MINIMAL)
    assert (converted.beam.gamma, converted.output.length) == ((479.6,), 1)
    assert_allclose(converted.frequency.compute_frequencies(), np.logspace(2, 13, 111))
    assert [(layer.resistivity, layer.thickness) for layer in converted.wall.layers] == [(1e-6, None)]


@pytest.mark.parametrize(("value", "height"), [("yes", 8), ("y", 8), ("1", 8), ("no", 10), ("0", 10)])
def test_symmetry_values(value, height):
    converted = convert_text(FLAT.replace("\tno", f"\t{value}"))
    assert converted.chamber.height == pytest.approx(1e-3 * height)
    assert (converted.wall.lower_layers is None) == (height == 8)


def test_flat_input_without_upper_layers_is_a_single_plate():
    text = FLAT.replace("wall:\t2", "wall:\t0").replace("Layer 1 inner half gap in mm:\t4\n", "")
    assert convert_text(text).build_section().plate_distances == (np.inf, pytest.approx(0.006))


def test_loss_tangent_is_kept():
    (layer,) = convert_text(DIELECTRIC + "Layer 1 dielectric tan(delta):\t0.05").wall.layers
    assert (layer.permittivity, layer.loss_tangent, layer.conductivity) == (5, 0.05, 0)


@pytest.mark.parametrize("key", ["permittivity", "permeability"])
@pytest.mark.parametrize("input_directory", ["inputs", "../elsewhere"])
def test_material_file_resolves_from_written_case(key, input_directory, monkeypatch):
    Path("work").mkdir()
    monkeypatch.chdir("work")
    directory = Path(input_directory)
    directory.mkdir()
    symbol = "eps" if key == "permittivity" else "mu"
    rows = f"Frequency [Hz]\t{symbol}_prime\t{symbol}_second\n0 9 -2\n1e2 9 -2\n1e13 3 -1\n"
    (directory / "ferrite.dat").write_text(rows)
    (directory / "pipe.txt").write_text(
        f"Layer 1 inner half gap in mm:\t4\nLayer 1 frequency dependent relative complex {key}:\tferrite.dat"
    )
    run = run_impxde("init", "--from", directory / "pipe.txt")
    assert run.exit_code == 0, run.output
    assert_allclose(getattr(xde.load_case("pipe.toml").wall.layers[0], key)[-1], (1e13, 3, 1))


def test_wake_input_has_distances_and_no_frequency_scan():
    converted = convert_text(
        MINIMAL
        + "linear (1) or logarithmic (0) or both (2) scan in z for the wake:\t2\n"
        + "zmin in m of the linear sampling:\t-0.3\nzmax in m of the linear sampling:\t0.05\n"
        + "sampling distance in m for the linear sampling:\t0.1\n"
        + "Number of points per decade for the logarithmic sampling:\t1\n"
        + "exponent (10^) of zmin (in m) of the logarithmic sampling:\t-1\n"
        + "exponent (10^) of zmax (in m) of the logarithmic sampling:\t1\nadded z [m]:\t5\n"
    )
    assert converted.frequency is None
    assert_allclose(converted.wake_times * converted.speed, [-0.3, -0.2, -0.1, 0, 0.1, 1, 5, 10])


def test_scan_passes_off_grid_stop_and_refinement_may_descend():
    converted = convert_text(
        ROUND.replace("Hz:\t5", "Hz:\t4.2").replace("scan:\t0", "scan:\t2")
        + "when both, fmin of the refinement (in THz):\t3e-3\n"
        + "when both, fmax of the refinement (in THz):\t1e-3\n"
        + "when both, number of points in the refinement:\t2\n"
    )
    assert_allclose(converted.frequency.compute_frequencies(), [1e3, 1e4, 1e5, 2e6, 1e9, 2e9, 3e9])
