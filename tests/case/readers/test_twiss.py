"""One ring, written as each optics program writes it."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import impedance_xde as xde
from impedance_xde.case.readers.tfs import SELECT
from tests.helpers import CIRCLE, MAIN_COMPONENTS, POINT, ROOT, compute_round_indirect, create_case, solve

COLUMNS = "NAME S L BETX BETY APERTYPE APER_1 APER_2 APER_3 APER_4"
NONE, NARROW, WIDE = "NONE 0 0 0 0", "CIRCLE 0.01 0 0 0", "CIRCLE 0.02 0 0 0"
DEFAULT_RADIUS = 0.04
HEADER = {"LENGTH": 10, "Q1": 1.25, "Q2": 1.25}
BETA = 10 / (2 * np.pi * 1.25)  # Everywhere, so that every weight is 1.
BETA_CELLS = f"{BETA} {BETA}"


def solve_ring(rows, columns=COLUMNS, header=HEADER, components=MAIN_COMPONENTS[:3]):
    lines = [*(f"@ {key} %s {value}" for key, value in header.items()), f"* {columns}", *rows]
    Path("ring.tfs").write_text("\n".join(lines))
    chamber = CIRCLE | {"radius": DEFAULT_RADIUS}
    return xde.solve(
        create_case(chamber, POINT, [1e6], components, lattice={"file": "ring.tfs"}, method="bem")
    )


def assert_round_pipes(result, lengths):
    for name, m in (("longitudinal", 0), ("dipolar_y", 1)):
        expected = sum(
            length * compute_round_indirect(1e6, 100, radius, m) for radius, length in lengths.items()
        )
        assert_allclose(result[name].total, expected, rtol=1e-6)


def format_thin_row(name, s, aperture):
    return f"{name} {s} 0 {BETA_CELLS} {aperture}"


@pytest.mark.parametrize(
    "rows",
    [
        [f"A 4 4 {BETA_CELLS} {NARROW}", f"B 6 2 {BETA_CELLS} {WIDE}", f"D 10 4 {BETA_CELLS} {NONE}"],
        [f"A 2 4 {BETA_CELLS} {NARROW}", f"B 5 2 {BETA_CELLS} {WIDE}", f"D 8 4 {BETA_CELLS} {NONE}"],
        [*(f"A {s} 4 {BETA_CELLS} {NARROW}" for s in (1, 2, 3, 4)), f"B 6 2 {BETA_CELLS} {WIDE}"],
        [
            f"A 4 4 {BETA_CELLS} {NARROW}",
            f"B 6 2 {BETA_CELLS} {WIDE}",
            f"D 10 4 {BETA_CELLS} RECTELLIPSE {'9.999999 ' * 4}",
        ],
        [
            *(format_thin_row(f"A..{i}", s, NARROW) for i, s in enumerate([0.5, 2, 3.5], 1)),
            format_thin_row("B..1", 13 / 3, WIDE),
            format_thin_row("B", 5, WIDE),
            format_thin_row("B..2", 17 / 3, WIDE),
        ],
        [
            f"A 4 4 {BETA_CELLS} {NARROW}",
            format_thin_row("M", 4, WIDE),
            format_thin_row("JAW", 5, "CIRCLE 1e-3 0 0 0"),
            format_thin_row("M", 6, WIDE),
        ],
    ],
    ids=["exits", "centres", "interpolated", "placeholder", "teapot slices", "isolated jaw"],
)
def test_aperture_layouts_give_equal_impedance(rows):
    assert_round_pipes(solve_ring(rows), {0.01: 4, 0.02: 2, DEFAULT_RADIUS: 4})


def test_segment_between_markers_takes_wider_aperture():
    rows = [
        format_thin_row("A.IN", 1, NARROW),
        format_thin_row("A.OUT", 5, NARROW),
        format_thin_row("B.IN", 6, WIDE),
        format_thin_row("B.OUT", 8, WIDE),
    ]
    assert_round_pipes(solve_ring(rows), {0.01: 4, 0.02: 6})


def test_single_slice_takes_length_from_lrad():
    result = solve_ring([format_thin_row("A", 2, NARROW) + " 3"], COLUMNS + " LRAD")
    assert_round_pipes(result, {0.01: 3, DEFAULT_RADIUS: 7})
    assert "3 m (30%) from thin slices, 7 m (70%) from [chamber]" in result.run["notes"][-1]
    assert list(result["elements"].aperture_from) == ["[chamber]", "thin slices", "[chamber]"]


@pytest.mark.parametrize(
    ("rows", "columns", "header"),
    [
        ([f"A 4 4 {BETA_CELLS}", f"B 10 6 {BETA_CELLS}"], "NAME S L BETX BETY", HEADER),
        ([f"a 4 4 {BETA_CELLS}", f"b 10 6 {BETA_CELLS}"], "name s l beta11 beta22", {"q1": 1.25, "q2": 1.25}),
        (
            [f'a 0 {BETA_CELLS} "{{"k": [1, 2]}}"', f'b 4 {BETA_CELLS} ""', f'_end_point 10 {BETA_CELLS} ""'],
            "NAME S BETX BETY W_MATRIX",
            {"QX": 1.25, "QY": 1.25},
        ),
        (
            [f"A 4 4 {BETA_CELLS} 0.5 0.5", f"B 10 6 {BETA_CELLS} 1.25 1.25"],
            "NAME S L BETX BETY MU1 MU2",
            {"NAME": '"PTC_TWISS"', "Q1": 0.25, "Q2": 0.25},
        ),
    ],
    ids=["no apertures", "MAD-NG", "Xsuite", "PTC"],
)
def test_optics_dialects_give_equal_weights(rows, columns, header):
    assert_round_pipes(solve_ring(rows, columns, header), {DEFAULT_RADIUS: 10})


@pytest.mark.parametrize("name", ['"PTC_TWISS"', '"TWISS"'])
def test_fractional_tunes_are_rejected(name):
    with pytest.raises(xde.InputError, match="reference_beta"):
        solve_ring([f"A 10 10 {BETA_CELLS} {WIDE}"], header={"NAME": name, "Q1": 0.25, "Q2": 0.25})


def build_polygon(corners):
    return {"shape": "polygon", "unit": "m", "vertices": np.column_stack([corners.real, corners.imag])}


BOX = np.array([0.02 + 0.01j, -0.02 + 0.01j, -0.02 - 0.01j, 0.02 - 0.01j])
RACETRACK = {"shape": "racetrack", "width": 0.06, "height": 0.04, "corner_radius": 0.01}


@pytest.mark.parametrize(
    ("aperture", "origin", "chamber"),
    [
        # MAD-X 5.09 loses particles on this rectangle, in `track`: the offset turns with the element.
        ("RECTANGLE 0.02 0.01 0 0 0.5 0 0.005", "5.09.03", build_polygon((BOX + 0.005) * np.exp(0.5j))),
        ("RECTANGLE 0.02 0.01 0 0 0.2 0.3 0", "5.09.03", build_polygon(BOX * np.exp(0.5j))),
        ("RACETRACK 0.02 0.01 0.01 0.7 0 0 0", "5.01.00", RACETRACK),
        ("RACETRACK 0.02 0.01 0.01 0 0 0 0", "no version", RACETRACK),
        ("SCREEN.TXT 0 0 0 0 0 0 0", "5.09.03", build_polygon(BOX)),
        ("ELLIPSE 9.999999 0.01 0 0 0 0 0", "5.09.03", {"shape": "rectangle", "width": 1, "height": 0.02}),
    ],
    ids=["tilt", "aperture tilt", "old table", "old racetrack", "file", "jaws"],
)
def test_aperture_matches_equivalent_chamber(aperture, origin, chamber):
    np.savetxt("screen.txt", np.column_stack([BOX.real, BOX.imag]))
    names, header = [*MAIN_COMPONENTS[:3], "dipolar_xy"], HEADER | {"ORIGIN": f'"{origin} Linux 64"'}
    ring_result = solve_ring(
        [f"A 10 10 {BETA_CELLS} {aperture}"], COLUMNS + " TILT APER_TILT APOFF_1", header, names
    )
    chamber_result = solve(chamber, POINT, [1e6], names, {"length": 10}, method="bem")
    for name in names:
        assert (
            abs(ring_result[name].total - chamber_result[name].total)
            <= ring_result[name].error + chamber_result[name].error
        )


def test_manual_contains_select_command():
    manual = (ROOT / "docs" / "rings.md").read_text(encoding="utf-8")
    assert SELECT in manual
