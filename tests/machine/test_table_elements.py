"""Elements of an optics table that are sliced, marked by jaws, tilted or ambiguous."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import impedance_xde as xde
from impedance_xde.physics.components import Component
from tests.helpers import COPPER, POINT, THIN_STEEL, list_lumped_placements, list_pipe_placements

RESONATOR = {"resonators": [{"shunt_impedance": 1e3, "frequency": 1e8, "quality": 10}]}
CHAMBER = {"shape": "circle", "radius": 0.04}
JAW = {"shape": "rectangle", "width": 0.06, "height": 0.006}
APERTURE_COLUMNS = "APERTYPE APER_1 APER_2"


def build_case(rows, columns="L", elements=(), origin="unknown", chamber=CHAMBER, **lattice):
    """Return a 100 m ring from `rows`, separated by commas. Each is a name, S and the `columns`.

    β is 1 + S, so that its mean over an element is 1 plus the position of the centre.
    """
    lines = [f'@ ORIGIN %s "{origin}"', "@ LENGTH %le 100", f"* NAME S {columns} BETX BETY"]
    for row in rows.split(","):
        beta = 1 + float(row.split()[1])
        lines.append(f"{row} {beta} {beta}".replace("\n", " "))
    Path("ring.tfs").write_text("\n".join(lines))
    return xde.Case(
        lattice={"file": "ring.tfs", "reference_beta": 1} | lattice,
        chamber=chamber,
        beam=POINT,
        frequency={"values": [1e6]},
        elements=elements,
        output={"components": ["dipolar_x", "dipolar_y"]},
        solver={"method": "bem"},
    )


# Two kickers named MK, from 2 m to 5 m and from 12 m to 15 m, laid out as each program writes them.
SLICED_TABLES = {
    "thick": ("L", "S 0 0, MK 5 3, MK 15 3"),
    "interpolated": ("L", "S 0 0, MK 3.5 3, MK 5 3, MK 13.5 3, MK 15 3"),
    "makethin": (
        "L LRAD",
        "S 0 0 0, MK..1 2.5 0 1.5, MK 3.5 0 0, MK..2 4.5 0 1.5,"
        "MK..1 12.5 0 1.5, MK 13.5 0 0, MK..2 14.5 0 1.5",
    ),
    "makethin without LRAD": ("L", "S 0 0, MK..1 2.5 0, MK 3.5 0, MK..2 4.5 0, MK..1 12.5 0, MK..2 14.5 0"),
    "one slice with edges": (
        "L LRAD",
        "MK_DEN 2 0 0, MK 3.5 0 3, MK_DEX 5 0 0, MK_DEN 12 0 0, MK 13.5 0 3, MK_DEX 15 0 0",
    ),
    "thick slices": ("L", "S 0 0, MK_EN 3 1, MK_BO 4 1, MK_EX 5 1, MK_EN 13.5 1.5, MK_EX 15 1.5"),
    "Xsuite": (
        "",
        "d::0 0, mk_entry::0 2, mk..entry_map 2, drift_mk..0 2, mk..0 2.5, drift_mk..1 2.5, mk..1 4.5,"
        "drift_mk..2 4.5, mk..exit_map 5, mk_exit::0 5, d::1 5, mk_entry::1 12, mk..entry_map_0 12,"
        "mk..2 12, mk..3 13.5, mk..exit_map_0 15, mk_exit::1 15, d::2 15, _end_point 100",
    ),
    "Xsuite unsliced": ("", "d::0 0, mk::0 2, d::1 5, mk::1 12, d::2 15, _end_point 100"),
    "MAD-NG atbody": (
        "L SLC",
        "s 0 0 -2, d 2 2 1, mk 3 1 1, mk 4 2 2, d 12 7 1, mk 13.5 1.5 1, d 100 85 1",
    ),
    "MAD-NG atbody without slc": (
        "L",
        "s 0 0, drift__1 2 2, mk 3 1, mk 4 2, drift__2 12 7, mk 13.5 1.5, drift__3 100 85",
    ),
    "MAD-NG atall": (
        "L SLC",
        "mk 2 0 -1, mk 2 0 0, mk 3.5 1.5 1, mk 5 3 2, mk 5 3 -2, mk 12 0 -1, mk 15 3 1, mk 15 3 -2",
    ),
}


@pytest.mark.parametrize("pattern", ["MK", "MK*"])
@pytest.mark.parametrize("dialect", SLICED_TABLES)
def test_sliced_element_counts_once_with_its_length_and_mean_beta(dialect, pattern):
    columns, rows = SLICED_TABLES[dialect]
    if columns:
        rows += ", END 100" + " 0" * len(columns.split())
    origin = "MAD 1.2.0 Linux 64" if "MAD-NG" in dialect else "unknown"
    case = build_case(rows, columns, [{"match": pattern, "chamber": JAW} | RESONATOR], origin)
    (lumped,) = list_lumped_placements(case)
    assert_allclose(lumped.compute_segment_weights(Component.DIPOLAR_X), [4.5, 14.5])
    lengths = {
        placement.device.model.wall_distance: placement.length for placement in list_pipe_placements(case)
    }
    assert sorted(lengths.items()) == [pytest.approx((0.003, 6)), pytest.approx((0.04, 94))]


@pytest.mark.parametrize(
    ("rows", "pattern", "count"),
    [
        ("B 1 1, B 2 1, B 2 0, B 2 0", "B", 4),
        ("B_entry 1 0, Q 3 2, B_exit 3 0", "B*", 2),
        ("B_EN 1 1, B_EX 50 1", "B*", 2),
        ("B..1 1 0, B 2 0, B..2 3 0", "B..*", 1),
    ],
)
def test_lumped_device_counts_once_for_each_element(rows, pattern, count):
    (lumped,) = list_lumped_placements(build_case(rows, elements=[{"match": pattern} | RESONATOR]))
    assert len(lumped.segments) == count


def compute_jaw_length(second_jaw, pipe="CIRCLE 0.04 0", **lattice):
    rows = f"M1 0 0 {pipe}, TCP.1 35 0 RECTANGLE 0.04 0.003, {second_jaw}, M2 100 0 {pipe}"
    placements = list_pipe_placements(build_case(rows, f"L {APERTURE_COLUMNS}", **lattice))
    return sum(placement.length for placement in placements if placement.device.model.wall_distance < 0.01)


@pytest.mark.parametrize("pipe", ["CIRCLE 0.04 0", "NONE 0 0"])
@pytest.mark.parametrize(
    "second_jaw",
    [
        "TCP.2 65 0 RECTANGLE 0.04 0.002",
        "TCP.2 65 0 RECTANGLE 0.04 0.003",
        "TCP.2 38 0 CIRCLE 0.002 0",
        "TCP.2 39 0 RECTANGLE 0.04 0.003, TCP.3 43 0 RECTANGLE 0.04 0.003",
    ],
)
def test_distant_jaw_markers_are_rejected(second_jaw, pipe):
    with pytest.raises(xde.InputError, match=r"TCP\.2.*max_jaw_length"):
        compute_jaw_length(second_jaw, pipe)


@pytest.mark.parametrize(("s", "max_length", "expected"), [(36, None, 1), (65, "2 m", 0), (65, "30 m", 30)])
def test_jaw_markers_join_up_to_max_length(s, max_length, expected):
    length = compute_jaw_length(f"TCP.2 {s} 0 RECTANGLE 0.04 0.003", max_jaw_length=max_length)
    assert length == pytest.approx(expected)


def build_polygon(corners):
    return {"shape": "polygon", "unit": "m", "vertices": np.column_stack([corners.real, corners.imag])}


def build_jaw_entry(rotation):
    """Return an entry with a chamber, a patch and a region, each multiplied by the complex `rotation`."""
    box = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j])
    return {
        "match": "TCP",
        "chamber": build_polygon(rotation * (0.03 * box.real + 0.003j * box.imag)),
        "wall": {"patches": [build_polygon(rotation * (0.002 * box + 0.003j)) | COPPER]},
        "regions": [build_polygon(rotation * (0.001 * box + 0.02)) | {"material": "steel"}],
    }


def get_entry_section(case):
    return next(
        placement.device.model.section
        for placement in list_pipe_placements(case)
        if placement.name.startswith("TCP")
    )


@pytest.mark.parametrize(
    "rows",
    [
        "TCP 5 1 {} RECTANGLE 0.02 0.01",
        "TCP 5 1 {} NONE 0 0",
        "TCP..1 4 0 {0} CIRCLE 0.02 0, TCP 4.5 0 0 CIRCLE 0.02 0, TCP..2 5 0 {0} CIRCLE 0.02 0",
        "TCP..1 4 0 {0} NONE 0 0, TCP 4.5 0 0 NONE 0 0, TCP..2 5 0 {0} NONE 0 0",
    ],
)
def test_tilt_rotates_entry_chamber_patches_and_regions(rows):
    columns = f"L TILT {APERTURE_COLUMNS}"
    actual = get_entry_section(build_case(rows.format(0.5), columns, [build_jaw_entry(1)]))
    expected = get_entry_section(build_case(rows.format(0), columns, [build_jaw_entry(np.exp(0.5j))]))
    for left, right in zip(
        (actual, *actual.patches, *actual.regions),
        (expected, *expected.patches, *expected.regions),
        strict=True,
    ):
        assert_allclose(np.sort(left.outline.start), np.sort(right.outline.start), atol=1e-12)


def test_quarter_turn_exchanges_planes():
    entry = {"match": "TCP", "chamber": JAW, "wall": COPPER}
    tilted, upright = (
        xde.solve(build_case(f"TCP 100 100 {tilt}", "L TILT", [entry])) for tilt in (1.5707963268, 0)
    )
    assert_allclose(tilted["dipolar_x"].total, upright["dipolar_y"].total, rtol=2e-4)


def test_tilted_plates_are_inverted_or_rejected():
    entry = {
        "match": "TCP",
        "chamber": {"shape": "plates", "height": 0.006},
        "wall": COPPER | {"lower_layers": THIN_STEEL["layers"]},
    }
    inverted, upright = (
        get_entry_section(build_case(f"TCP 5 1 {tilt}", "L TILT", [entry])) for tilt in (3.141592654, 0)
    )
    assert (inverted.layers, inverted.lower_layers) == (upright.lower_layers, upright.layers)
    with pytest.raises(xde.InputError, match=r"TCP.*TILT.*rectangle"):
        list_pipe_placements(build_case("TCP 5 1 1.5707963268", "L TILT", [entry]))


def compute_racetrack_size(radius, racetrack=None):
    rows = f"A 100 100 RACETRACK 0.02 0.01 {radius} 0"
    case = build_case(
        rows, f"L {APERTURE_COLUMNS} APER_3 APER_4", origin="5.09.03 Linux 64", racetrack=racetrack
    )
    return list_pipe_placements(case)[0].device.model.section.outline.size


def test_racetrack_without_aper_4_needs_key_in_new_table():
    with pytest.raises(xde.InputError, match=r"lattice\.racetrack"):
        compute_racetrack_size(0.01)
    assert compute_racetrack_size(0.01, "legacy") == pytest.approx(0.06 + 0.04j)
    assert compute_racetrack_size(0.01, "rectangle") == pytest.approx(0.04 + 0.02j)
    assert compute_racetrack_size(0) == pytest.approx(0.04 + 0.02j)
