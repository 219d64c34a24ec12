"""Scan keys: names of any text, keys that read files, and keys without effect."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import impedance_xde as xde
from impedance_xde.case.build_scan import build_scan
from impedance_xde.case.file_keys import is_file, resolve_paths
from tests.helpers import BOX, CIRCLE, COPPER, POINT, RECTANGLE, create_case, run_impxde

NAMES = ["304", "Cu,Ni", "a$b_c_d$", "316.L", 'my "cold" steel', "=1+1", "x_re", "_x_im", "inf", "values"]
CONDUCTIVITIES = [1e6, 4e6]


def build_case(layer, materials, scan):
    return create_case(CIRCLE, POINT, [1e8, 1e9]).replace(
        wall={"layers": [layer]}, materials=materials, scan=scan
    )


@pytest.mark.parametrize("name", NAMES)
def test_material_name_in_scan_key_survives_run_and_load(name):
    key = f"materials.{name}.conductivity"
    Path("named.toml").write_text(
        'chamber = { shape = "circle", radius = 0.02 }\nbeam = { profile = "point", gamma = 480 }\n'
        f"frequency.values = [1e8, 1e9]\nwall.layers = [{{ material = {json.dumps(name)} }}]\n"
        f"materials.{json.dumps(name)}.conductivity = 1\nscan.{json.dumps(key)} = {CONDUCTIVITIES}"
    )
    run = run_impxde("run", "named.toml", *([] if "$" in name else ["--no-plots"]))
    assert run.exit_code == 0, run.output
    assert f"{key.lower()} = 4e+06" in run.output
    result = xde.load_result("results/named")
    assert result["scan"][key.lower()].tolist() == CONDUCTIVITIES
    table = result.combination(1)["longitudinal"]
    surface_resistance = np.sqrt(np.pi * table.frequency_hz * 4e-7 * np.pi / 4e6)
    assert_allclose(table.wall.real, surface_resistance / (2 * np.pi * 0.02), rtol=2e-3)


def test_material_names_as_scan_values_stay_text():
    materials = {name: {"conductivity": 1e6} for name in NAMES}
    for names in (NAMES, ["304"], ["inf"]):
        xde.solve(build_case({}, materials, {"wall.layers.0.material": names}), "out", plots=len(names) > 1)
        assert xde.load_result("out")["scan"]["wall.layers.0.material"].tolist() == names


def test_other_spelling_of_material_name_keeps_its_other_keys():
    materials = {"Mu metal": {"conductivity": 1.0, "permeability": 100}}
    scan = build_case({"material": "mu-metal"}, materials, {"materials.mu_metal.conductivity": [2e6]})
    (layer,) = scan.build_combination([0]).build_section().layers
    assert (layer.material.conductivity, layer.material.permeability) == (2e6, 100)


def test_infinite_scan_value_survives_load():
    xde.solve(build_case({"material": "copper"}, {}, {"wall.layers.0.thickness": ["1 um", "inf"]}), "out")
    assert xde.load_result("out")["scan"]["wall.layers.0.thickness"].tolist() == [1e-6, np.inf]


def test_scan_of_wall_table_keeps_wall_part():
    walls = [{"layers": []}, COPPER]
    xde.solve(create_case(CIRCLE, POINT, [1e9]).replace(scan={"wall": walls}), "out", plots=False)
    expected = xde.solve(create_case(CIRCLE, POINT, [1e9], wall=COPPER))["longitudinal"].wall[0]
    assert xde.load_result("out")["longitudinal"].wall.tolist() == [0, expected]


@pytest.mark.parametrize(
    ("scan", "widths"),
    [
        ({"chamber.unit": ["mm", "cm"]}, [0.018, 0.18]),
        ({"chamber.vertices": [BOX, 2 * np.array(BOX)]}, [0.018, 0.036]),
        ({"chamber.vertices.0.0": [9, 12]}, [0.018, 0.021]),
    ],
)
def test_scanned_polygon_uses_its_unit(scan, widths):
    chamber = {"shape": "polygon", "unit": "mm", "vertices": BOX}
    original = xde.Case(chamber=chamber, beam=POINT, frequency={"values": 1e9}, scan=scan)
    for scanned in (original, xde.Case(**original.to_json())):
        assert_allclose([scanned.build_combination([i]).chamber.outline.size.real for i in (0, 1)], widths)


@pytest.mark.parametrize(
    ("layer", "scan", "message"),
    [
        ({}, {"materials.coldsteel.conductivity": CONDUCTIVITIES}, 'did you mean "cold-steel"'),
        ({}, {"materials.spare.conductivity": [1e6]}, 'no layer or region has material = "spare"'),
        ({"conductivity": 1e7}, {"materials.cold-steel.conductivity": CONDUCTIVITIES}, "overrides"),
        ({"material": "perfect"}, {"wall.layers.0.thickness": [1e-3, 2e-3]}, "same problem"),
        ({}, {"beam.charge": ["1 pC", "2 pC"]}, '"beam.charge" has no effect'),
        ({}, {"beam.particle": ["proton", "electron"]}, '"beam.particle" has no effect'),
        ({}, {"chamber.radius": [0.01, 0.02], "chamber": [RECTANGLE]}, '"chamber" replaces'),
    ],
)
def test_key_without_effect_is_rejected_at_planning(layer, scan, message):
    materials = {name: {"conductivity": 1e6} for name in ("cold-steel", "spare")}
    ineffective = build_case({"material": "cold-steel"} | layer, materials, scan)
    with pytest.raises(xde.InputError, match=message):
        xde.solve(ineffective)


def test_key_with_effect_in_only_some_combinations_is_accepted():
    scan = {"wall.layers.0.material": ["copper", "alloy"], "materials.alloy.conductivity": CONDUCTIVITIES}
    assert len(build_scan(build_case({}, {}, scan)).scan.designs) == 4


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("elements.0.tables.dipolar_x", True),
        ("elements.0.tables.dipolar_x.file", True),
        ("elements.0.tables.dipolar_x.unit", False),
        ("elements.0.tables.dipolar_x.columns", False),
        ("elements.0.resonators", True),
        ("materials.316.l.permeability", True),
        ("materials.tables.material", False),
        ("fill.pattern", True),
        ("wall.layers.0.material", False),
    ],
)
def test_case_and_scan_agree_on_file_keys(key, expected):
    assert is_file(key, "name") == expected
    resolved = Path("cases/name") if expected else "name"
    for wrap in (
        lambda value: {"scan": {key: [value]}},
        lambda value: {"scan": {key: {"values": [value]}}},
        lambda value: {key.replace(".0", ""): value},
    ):
        assert resolve_paths(wrap("name"), Path("cases")) == wrap(resolved)


def test_scan_of_material_files_loads_without_them():
    Path("data").mkdir()
    for name, permeability in (("a", 1), ("b", 4)):
        Path(f"data/{name}.csv").write_text(f"f [Hz],mu',mu''\n1e6,{permeability},0\n1e10,{permeability},0\n")
    scan = {"materials.316.L.permeability": ["data/a.csv", "data/b.csv"]}
    xde.solve(build_case({"material": "316.L"}, {"316.L": {"conductivity": 1e7}}, scan), "out", plots=False)
    shutil.rmtree("data")
    result = xde.load_result("out")
    first, second = (result.combination(index)["longitudinal"].wall.real for index in (0, 1))
    assert_allclose(second, 2 * first, rtol=2e-3)  # The surface resistance is proportional to √μ.


@pytest.mark.parametrize(
    ("key", "values"),
    [("tables.longitudinal.unit", ["Ohm", "kOhm"]), ("tables.longitudinal.file", ["small.dat", "large.dat"])],
)
def test_scan_of_table_reader_input_is_stored_with_its_rows(key, values):
    Path("small.dat").write_text("1e6 2 0\n1e10 2 0\n")
    Path("large.dat").write_text("1e6 2000 0\n1e10 2000 0\n")
    Path("ring.tfs").write_text("* NAME S L BETX BETY\nBPM 1 1 1 1")
    scan = create_case(
        CIRCLE, POINT, [1e9], lattice={"file": "ring.tfs", "reference_beta": 1}, method="bem"
    ).to_json()
    scan["elements"] = [{"match": "BPM", "tables": {"longitudinal": {"file": "small.dat", "unit": "Ohm"}}}]
    xde.solve(xde.Case(**scan, scan={f"elements.0.{key}": values}), "out", plots=False)
    Path("small.dat").unlink()
    table = xde.load_result("out")["longitudinal"]
    assert table[f"elements.0.{key}"].tolist() == values
    assert_allclose(table.lumped, [2, 2000])
