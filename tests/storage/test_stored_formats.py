"""Results that earlier versions wrote, in `tests/stored`, load without loss."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import impedance_xde as xde
from tests.helpers import MU_0, ROOT, C

STORED = ROOT / "tests" / "stored"


def read_columns(path):
    with path.open(encoding="utf-8") as file:
        names, *rows = csv.reader(file)
    return dict(zip(names, zip(*rows, strict=True), strict=True))


@pytest.mark.parametrize("directory", sorted(STORED.iterdir()), ids=lambda path: path.name)
def test_save_reproduces_files_of_stored_result(directory):
    xde.load_result(directory).save("copy", plots=False)
    for path in directory.glob("*.csv"):
        expected, actual = read_columns(path), read_columns(Path("copy", path.name))
        assert list(actual) == list(expected)
        for name, cells in expected.items():
            if actual[name] != cells:
                assert_array_equal(
                    *(np.array([cell or "nan" for cell in column], float) for column in (actual[name], cells))
                )
    for path in directory.glob("*.npz"):
        with np.load(path) as expected, np.load(Path("copy", path.name)) as actual:
            assert sorted(actual) == sorted(expected)
            for key in expected:
                assert_array_equal(actual[key], expected[key])
    for path in directory.glob("effects.json"):
        assert json.loads(Path("copy", path.name).read_bytes()) == json.loads(path.read_bytes())
    expected, actual = (json.loads((path / "run.json").read_bytes()) for path in (directory, Path("copy")))
    for key in ("method", "tolerance", "units", "notes", "missed_hz", "bunch_factors", "tables", "fields"):
        assert actual[key] == expected[key]


def test_ring_loads_without_lattice_file_and_exports_with_it(monkeypatch, tmp_path):
    ring = xde.load_result(STORED / "format_2_ring")
    assert ring.length == 10
    assert set(ring["budget"].elements) == {"A", "B", "CAV"}
    with pytest.raises(xde.InputError, match=r"ring\.tfs does not exist"):
        xde.export(ring, "iw2d", "out")
    monkeypatch.chdir(STORED / "format_2_ring")
    path, *_ = xde.export(ring, "blond", tmp_path)
    assert np.loadtxt(path)[:, 1].max() == pytest.approx(1e3, rel=0.01)


def test_stored_scan_returns_each_combination():
    design = xde.load_result(STORED / "format_2_scan").combination(3)
    assert (design.case.chamber.radius, design.case.wall.layers[0].material) == (0.02, "steel")
    assert_allclose(design["longitudinal"].wall, xde.solve(design.case)["longitudinal"].wall, rtol=1e-4)


def test_stored_sum_minus_new_result_equals_remaining_operand():
    stored = xde.load_result(STORED / "format_2_sum")
    wide = xde.solve(stored.case)
    narrow = xde.solve(stored.case.replace(chamber={"radius": 0.01}))
    assert stored.length == 3
    difference = stored - 2 * wide
    assert_allclose(difference["wake_longitudinal"].wall, narrow["wake_longitudinal"].wall, rtol=1e-4)
    paths = [
        next(iter(xde.export(result, "headtail", name)))
        for result, name in ((difference, "a"), (narrow, "b"))
    ]
    assert_allclose(*(np.loadtxt(path)[:, 1].max() for path in paths), rtol=1e-3)


def test_stored_sum_plus_new_result_follows_thick_wall_formula():
    """The stored sum is 2 m of radius 20 mm and 1 m of radius 10 mm. The wall part is proportional to L/b."""
    stored = xde.load_result(STORED / "format_2_sum")
    new = xde.solve(stored.case.replace(chamber={"radius": 0.04}, output={"length": 8}))
    (stored + new).save("sum", plots=False)
    total = xde.load_result("sum")
    assert total.length == 11
    length_over_radius = 2 / 0.02 + 1 / 0.01 + 8 / 0.04
    conductivity = stored.case.build_section().layers[0].material.conductivity
    surface_resistance = np.sqrt(np.pi * total.frequency * MU_0 / conductivity)
    assert_allclose(
        total["longitudinal"].wall.real, length_over_radius * surface_resistance / (2 * np.pi), 5e-3
    )
    wake = total["wake_longitudinal"]
    expected_wake = (
        -length_over_radius / (4 * np.pi) * np.sqrt(MU_0 / (np.pi * conductivity * wake.time_s**3))
    )
    assert_allclose(wake.wall, expected_wake, rtol=5e-3)
    for name in ("longitudinal", "wake_longitudinal", "potential_longitudinal"):
        assert_allclose(total[name].indirect, stored[name].indirect + new[name].indirect, rtol=1e-12)
        assert_allclose(total[name].error, stored[name].error + new[name].error, rtol=1e-12)
    expected_loss_factor = 2 * stored.bunch_factors["longitudinal"]["wall"]
    assert total.bunch_factors["longitudinal"]["wall"] == pytest.approx(expected_loss_factor, rel=1e-3)
    assert total.run["terms"] == []  # Format 2 has no operands, so the sum cannot be solved again.


def test_stored_fill_has_power_of_new_result():
    stored = xde.load_result(STORED / "format_2_fill")
    assert stored.effects["power_w"] == pytest.approx(xde.solve(stored.case).effects["power_w"], rel=1e-3)


def test_export_of_stored_fill_matches_its_tables():
    directory = STORED / "format_2_fill"
    xde.export(xde.load_result(directory), "xwakes", "exported", "fill")
    impedance, wake = (
        np.genfromtxt(directory / f"{name}.csv", delimiter=",", names=True)
        for name in ("longitudinal", "wake_longitudinal")
    )
    expected = np.column_stack([impedance[name] for name in ("frequency_hz", "total_re", "total_im")])
    rows = np.loadtxt("exported/Zlong_fill.dat", skiprows=1)
    assert_allclose(rows[np.isin(rows[:, 0], impedance["frequency_hz"])], expected, rtol=1e-9)
    # The export adds rows in the band of the bunch. Re Z of a thick wall is proportional to √f.
    assert_allclose(rows[:, 1], impedance["wall_re"][-1] * np.sqrt(rows[:, 0] / 1e9), rtol=5e-3)
    distance, values = np.loadtxt("exported/Wlong_fill.dat", skiprows=1).T
    speed = C * np.sqrt(1 - 1 / 30**2)
    assert_allclose(np.interp(speed * wake["time_s"], distance, values), wake["wall"], rtol=1e-2)


def test_field_map_loads():
    (field,) = xde.load_result(STORED / "format_2_field").fields
    assert (field.frequency, field.ez.shape) == (1e11, (len(field.y), len(field.x)))
    assert np.nanmax(abs(field.ez)) == pytest.approx(0.008677338108812533)


def test_dense_weights_reproduce_recorded_outputs():
    outputs = xde.load_result(STORED / "format_2_dense").model(1e11).predict(np.array([[0.3, -0.2]]))
    assert_allclose(outputs, [[0, 0.1849841453131944, 0, -0.34850143381245857]], atol=1e-9)
