"""Exports, read by the real tracking codes where those are installed (the `tracking` extra)."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import constants, special

import impedance_xde as xde
import tests.helpers
from tests.helpers import CIRCLE, COPPER, GAUSSIAN, MAIN_COMPONENTS, MU_0, POINT, Z_0, C, solve

RADIUS, CONDUCTIVITY, GAMMA = 0.005, 5.8e7, 2e4
WAKE_COEFFICIENT = np.sqrt(Z_0 / (np.pi * C * CONDUCTIVITY))


@cache
def solve_copper_pipe():
    frequency, wake = (
        {"start": 1e6, "stop": 1e11, "points": 600},
        {"start": 1e-14, "stop": 1e-8, "points": 600},
    )
    return solve(
        CIRCLE,
        POINT | {"gamma": GAMMA},
        frequency,
        MAIN_COMPONENTS,
        wall=COPPER,
        wake=wake,
        method="bem",
        tolerance=1e-4,
    )


def compute_thick_wall_impedance(frequency):
    return (1 + 1j) * np.sqrt(np.pi * frequency * MU_0 / CONDUCTIVITY) / (2 * np.pi * RADIUS)


def compute_loss_factor(duration):
    return (
        special.gamma(0.75) * np.sqrt(Z_0 / (2 * CONDUCTIVITY * C)) / (4 * np.pi**2 * RADIUS * duration**1.5)
    )


def test_xwakes_reads_iw2d_directory(tmp_path):
    interface = pytest.importorskip("xwakes.wit.interface")
    xde.export(solve_copper_pipe(), "xwakes", tmp_path)
    recipes = interface.import_data_iw2d(tmp_path, "_impxde")
    longitudinal = {
        recipe[0]: interface.create_component_from_data(*recipe, GAMMA)
        for recipe in recipes
        if recipe[1] == "z"
    }
    assert len(recipes) == 10
    assert longitudinal[False].wake(0) == longitudinal[False].wake(-1) == longitudinal[False].wake(1) == 0
    assert_allclose(longitudinal[True].impedance(1e9), compute_thick_wall_impedance(1e9), rtol=2e-3)
    assert_allclose(
        longitudinal[False].wake(1e-10), -WAKE_COEFFICIENT / (4 * np.pi * RADIUS) * 1e15, rtol=2e-3
    )


def test_blond_induced_voltage_matches_wall_loss_and_space_charge(tmp_path):
    pytest.importorskip("blond")
    from blond.beam.beam import Beam, Proton
    from blond.beam.profile import CutOptions, Profile
    from blond.impedances.impedance import InducedVoltageFreq
    from blond.impedances.impedance_sources import InputTable
    from blond.input_parameters.ring import Ring

    duration, charge = 1e-10, 1e10 * constants.e
    beam = Beam(Ring(100, 1e-3, 9.4e10, Proton(), 1), 100_000, 1e10)
    beam.dt[:] = 1e-9 + duration * special.ndtri((np.arange(100_000) + 0.5) / 100_000)
    profile = Profile(beam, cut_options=CutOptions(0, 2e-9, 200))
    profile.track()
    frequency, uniform_beam = (
        {"start": 1e6, "stop": 1e10, "points": 1000},
        {"profile": "uniform", "radius": 1e-3, "gamma": 100},
    )
    xde.export(
        solve(CIRCLE, uniform_beam, frequency, wall=COPPER, method="bem", tolerance=1e-4), "blond", tmp_path
    )

    def compute_voltage(name):
        table = InputTable(*np.loadtxt(tmp_path / f"{name}_impedance_impxde.dat").T)
        induced = InducedVoltageFreq(beam, profile, [table], frequency_resolution=1e7)
        induced.induced_voltage_generation()
        return induced.induced_voltage[:200]

    mean = compute_voltage("wall") @ profile.n_macroparticles / profile.n_macroparticles.sum()
    assert_allclose(mean, -charge * compute_loss_factor(duration), rtol=1e-2)
    inductance, t = -MU_0 * (1 + 2 * np.log(5)) / (4 * np.pi * (100**2 - 1)), profile.bin_centers - 1e-9
    expected = inductance * charge * t / duration**3 * np.exp(-((t / duration) ** 2) / 2) / np.sqrt(2 * np.pi)
    assert_allclose(compute_voltage("space_charge"), expected, atol=0.02 * expected.max())
    assert_allclose(
        np.loadtxt(tmp_path / "z_over_n_impxde.dat"), [100, 2 * np.pi * C * inductance], rtol=1e-4
    )


def test_elegant_tables_start_at_zero_in_equal_steps(tmp_path):
    pysdds = pytest.importorskip("pysdds")
    xde.export(solve_copper_pipe(), "elegant", tmp_path)
    for name in MAIN_COMPONENTS[:2]:
        table = pysdds.read(tmp_path / f"{name}_impxde.sdds")
        frequency, real, imaginary = (table.col(column).data[0] for column in ("Frequency", "ZReal", "ZImag"))
        assert_allclose(frequency, np.linspace(0, 1e11, 2**16 + 1))
        assert imaginary[0] == 0
        expected = compute_thick_wall_impedance(frequency[655]) * (
            1 if name == "longitudinal" else -1j * C / (np.pi * frequency[655] * RADIUS**2)
        )
        assert_allclose(real[655] + 1j * imaginary[655], expected, rtol=3e-3)


def test_iw2d_files_exclude_direct_part(tmp_path):
    result = solve(frequency=[2e9, 1e9], method="bem")
    assert list(xde.export(result, "iw2d", tmp_path).values()) == ["indirect"]
    rows = np.loadtxt(tmp_path / "Zlong_impxde.dat", skiprows=1, delimiter=" ")
    assert np.array_equal(rows[:, 2], result["longitudinal"].indirect.imag[::-1])


SHORT_RANGE_WAKE = {"values": np.linspace(0, 1e-10, 50)}


@pytest.mark.parametrize(
    ("settings", "target", "message"),
    [
        ({"beam": POINT}, "blond", "not a point"),
        ({}, "mbtrack2", "add dipolar_x"),
        ({}, "headtail", r"\[wake\]"),
        ({"wake": SHORT_RANGE_WAKE}, "headtail", "this case has neither"),
        ({"beam": GAUSSIAN | {"gamma": [2, 3]}}, "iw2d", "ramp"),
        ({}, "elegant", "too few"),
        ({}, "elegent", 'did you mean "elegant"'),
    ],
)
def test_export_rejects_unsupported_result(tmp_path, settings, target, message):
    with pytest.raises(xde.InputError, match=message):
        xde.export(solve(method="bem", tolerance=1e-4, **settings), target, tmp_path / "export")
    assert not (tmp_path / "export").exists()


def test_wake_without_slice_length_is_described_as_long_range(tmp_path):
    (description,) = xde.export(solve_copper_pipe(), "headtail", tmp_path).values()
    assert "between bunches only" in description
    assert "in PyHEADTAIL: time longitudinal dipole_x dipole_y quadrupole_x" in description
    assert "--slice" in xde.export(solve_copper_pipe(), "mbtrack2", "other")[Path("other/CONTENTS.txt")]
    with pytest.raises(xde.InputError, match="does not resolve"):
        xde.export(
            solve(wall=COPPER, wake={"values": [1e-7]}, method="bem"),
            "headtail",
            "short",
            slice_length="1 ps",
        )


def test_blond_omits_wake_that_extends_far_ahead():
    slow = solve(
        beam=POINT | {"gamma": 1.2}, wall=COPPER, wake=SHORT_RANGE_WAKE, method="bem", tolerance=1e-4
    )
    assert "ahead of the source" in xde.export(slow, "blond", "out")[Path("out/CONTENTS.txt")]


def test_export_writes_wakes_of_format_1_result():
    stored = xde.load_result(tests.helpers.ROOT / "tests" / "stored" / "format_1_wake")
    xde.export(stored, "headtail", "out")
    time, wake = np.loadtxt("out/wake_impxde.dat").T
    assert_allclose(1e12 * np.interp(0.1, time, wake), stored["wake_longitudinal"].wall[-1], rtol=2e-3)


def test_export_replaces_only_files_that_it_listed(tmp_path):
    def list_file_names():
        return {path.name for path in tmp_path.iterdir()} - {"CONTENTS.txt"}

    (tmp_path / "CONTENTS.txt").write_text("My notes\nmine.dat: a measurement\n")
    (tmp_path / "mine.dat").write_text("1 2")
    xde.export(solve_copper_pipe(), "elegant", tmp_path, "a")
    xde.export(solve_copper_pipe(), "iw2d", tmp_path, "b")
    other_names = list_file_names()
    xde.export(solve_copper_pipe(), "iw2d", tmp_path, "a")
    perfect_wall_result = solve(method="bem")
    xde.export(perfect_wall_result, "iw2d", tmp_path, "a")
    assert list_file_names() == other_names | {"Zlong_a.dat"}
    contents = (tmp_path / "CONTENTS.txt").read_text()
    assert "My notes" in contents
    assert all(name in contents for name in list_file_names())
    with pytest.raises(xde.InputError, match=r"Wlong_b.dat was written by another target"):
        xde.export(solve_copper_pipe(), "mbtrack2", tmp_path, "b", slice_length=1e-12)
    (tmp_path / "Zlong_c.dat").write_text("1 2")
    with pytest.raises(xde.InputError, match="someone else"):
        xde.export(perfect_wall_result, "iw2d", tmp_path, "c")
