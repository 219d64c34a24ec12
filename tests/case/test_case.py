"""Parsing and validation of case files."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import impedance_xde as xde
from impedance_xde.case.units import parse_quantity
from tests.helpers import BOX, create_case, run_impxde

VALID_CASE = """
[chamber]
shape = "ellipse"
width = "18 mm"
height = "10 mm"

[beam]
sigma = "1 mm"
gamma = 100

[frequency]
values = ["100 GHz"]
"""


@pytest.mark.parametrize(
    ("text", "kind", "value"),
    [
        ("1.8cm", "length", 0.018),
        ("1000 µm", "length", 1e-3),
        (" 18 MM ", "length", 0.018),
        ("2 microns", "length", 2e-6),
        ("1 in", "length", 0.0254),
        ("−6 mm", "length", -0.006),
        ("100 ghz", "frequency", 1e11),
        ("1 Mhz", "frequency", 1e6),
        ("1e3", "frequency", 1e3),
        ("58 MS/m", "conductivity", 5.8e7),
        ("1.7 µΩ·cm", "resistivity", 1.7e-8),
        ("160 MeV", "energy", 1.6e8),
    ],
)
def test_parse_quantity_converts_to_si(text, kind, value):
    assert parse_quantity(text, kind) == value


def test_load_case_accepts_bom_crlf_and_mixed_case(tmp_path):
    variant = VALID_CASE.replace("[beam]", "[Beam]").replace("width", "Width").replace("ellipse", "Ellipse")
    (tmp_path / "variant.toml").write_text(variant, encoding="utf-8-sig", newline="\r\n")
    assert xde.load_case(tmp_path / "variant.toml").to_json() == create_case().to_json()


@pytest.mark.parametrize(
    ("old", "new", "expected_message"),
    [
        ("sigma", "sigm", 'did you mean "sigma"'),
        ("[frequency]", "[frequencies]", 'did you mean "frequency"'),
        ("18 mm", "18 MHz", "chamber.width"),
        ("18 mm", "-18 mm", "chamber.width"),
        ("18 mm", "18 km", "width"),
        ('"1 mm"', '"1,5 mm"', "beam.sigma"),
        ('"1 mm"', "1", "beam.sigma"),
        ('"1 mm"', '"2 mm"', "beam.sigma"),
        ('"1 mm"', "nan", "beam.sigma"),
        ('"1 mm"', "true", "beam.sigma"),
        ('"1 mm"', '"9**9**9 mm"', "beam.sigma"),
        ('"1 mm"', "1 mm", "sigma = 1 mm"),
        ('sigma = "1 mm"', 'profile = "ring"\nradius = "5 mm"', "beam.radius"),
        ('sigma = "1 mm"', 'profile = "point"\nsigma = "1 mm"', "sigma does not apply"),
        ("gamma = 100", "gamma = 1", "beam.gamma"),
        ("gamma = 100", "gamma = inf", "beam.gamma"),
        ("gamma = 100", "gamma = 100\nbeta = 0.5", "exactly one of gamma"),
        ("gamma = 100", 'kinetic_energy = "1 GeV"', "particle"),
        ("gamma = 100", 'gamma = 100\noffset = [0, "6 mm"]', "beam.offset"),
        ("100 GHz", "100 mhz", "ambiguous"),
        ('values = ["100 GHz"]', "values = []", "frequency.values"),
        ('values = ["100 GHz"]', "start = 1\nstop = 2\npoints = 1e9", "frequency.points"),
        ("[beam]", '[solver]\nmethod = "fem"\n[beam]', "solver.method"),
        ("[beam]", '[solver]\nmethod = "analytic"\n[beam]', "round pipe"),
        ("[beam]", "[solver]\nhidden_layers = [500, 500]\n[beam]", "hidden_layers"),
        ("[beam]", '[output]\ncomponents = ["dipole_x"]\n[beam]', 'did you mean "dipolar_x"'),
        (
            "[beam]",
            "[[wall.layers]]\nconductivity = 1\n[[wall.layers]]\nconductivity = 2\n[beam]",
            "thickness",
        ),
        ("[beam]", '[lattice]\nfile = "absent.tfs"\n[beam]', "absent.tfs"),
        ('[beam]\nsigma = "1 mm"', '[solver]\nformulation = "total"\n[beam]\nsigma = "10 um"', "scattered"),
        ('["100 GHz"]', '["100 GHz"', "is not valid TOML"),
        pytest.param('["100 GHz"]', "[" * 2000, "nested too deeply", id="deep nesting"),
        ("[beam]", "[wake]\nvalues = [1e-9, -2e3]\n[beam]", "1000 s in magnitude (got -2000 s)"),
        ("[chamber]", "format = 99\n[chamber]", "format"),
    ],
)
def test_invalid_input_prints_one_line_with_its_key(tmp_path, old, new, expected_message):
    (tmp_path / "bad.toml").write_text(VALID_CASE.replace(old, new))
    run = run_impxde("run", "bad.toml")
    assert run.exit_code == 2
    assert expected_message in run.stderr
    assert run.stderr.count("\n") == 1
    assert not (tmp_path / "results").exists()


def test_gamma_beta_and_kinetic_energy_are_equivalent():
    for energy in (
        {"gamma": 1.25},
        {"beta": 0.6},
        {"kinetic_energy": "234.568022 MeV", "particle": "Proton"},
    ):
        assert_allclose(create_case(beam={"sigma": 1e-3} | energy).beam.beta_gammas, 0.75, rtol=1e-8)


def test_polygon_with_too_many_vertices_is_rejected():
    angles = np.linspace(0, 2 * np.pi, 3000, endpoint=False)
    with pytest.raises(xde.InputError, match="limit is 2500"):
        create_case(
            {"shape": "polygon", "unit": "cm", "vertices": np.column_stack([np.cos(angles), np.sin(angles)])}
        )


def test_replace_inherits_neither_polygon_unit_nor_optimizer_defaults():
    polygon = create_case({"shape": "polygon", "unit": "mm", "vertices": BOX}, optimizer="lbfgs")
    with pytest.raises(xde.InputError, match="need a unit"):
        polygon.replace(chamber={"vertices": BOX[1:]})
    assert (
        polygon.replace(solver={"optimizer": "gauss-newton"}).to_json()["solver"]
        == create_case(method="pinn").to_json()["solver"]
    )
