"""elegant's twiss output, periodicity, and the selection of a reader.

elegant 2026.3.0 wrote data/fodo_cell.twi from the two files beside it.
"""

import sys
from pathlib import Path

import numpy as np
import pysdds
import pytest
from numpy.testing import assert_allclose

import impedance_xde as xde
from impedance_xde.case.lattice import Lattice

ELEGANT_FILE = Path(__file__).with_name("data") / "fodo_cell.twi"
TFS_CELL = """@ Q1 %le 0.3
@ Q2 %le 0.2
@ QS %le 0.001
* NAME S L BETX BETY
START 0 0 5 8
A 4 4 6 7
B 10 6 5 8
"""


def read_modified(column, row_index, value, periodicity=16, **keys):
    """Read `ELEGANT_FILE` with one cell replaced, or without the column if `row_index` is None."""
    content = pysdds.read(ELEGANT_FILE)
    if row_index is None:
        content.columns.remove(content.col(column))
        content.n_columns -= 1
    else:
        values = content.col(column).data[0] = content.col(column).data[0].copy()
        values[row_index] = value
    pysdds.write(content, "modified.twi", overwrite=True)
    return Lattice(file="modified.twi", periodicity=periodicity, **keys).twiss


def test_elegant_cell_is_repeated():
    lattice = Lattice(file=ELEGANT_FILE, periodicity=16)
    twiss = lattice.twiss
    assert_allclose(twiss.tunes, [16 * 0.2293994397, 16 * 0.2509187458])
    assert (twiss.header.compaction, twiss.header.gamma) == pytest.approx((0.08333645, 1000 / 0.51099895))
    assert (twiss.optics.circumference, twiss.rows[-1].end) == pytest.approx((92.8, 92.8))
    assert sum(group.name == "BPM" for group in lattice.row_groups) == 16
    assert lattice.compute_dispersion_scale(0.5) == 1


def test_elegant_apertures_exclude_those_of_next_element():
    rows = Lattice(file=ELEGANT_FILE, periodicity=16).twiss.rows[:12]
    pipe, box = "ellipse 35 20", "rectangle 30 10"
    assert [(row.name, str(row.aperture)) for row in rows if not row.is_thin] == [
        ("QF", pipe), ("RC", "rectangle 25 4"), ("B", pipe), ("D", pipe),
        ("QD", box), ("D", box), ("B", box), ("EC", "ellipse 20 8"),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (("ChamberShape", None, None), "rectangle 35 20"),
        (("ChamberShape", 1, "sup.ellip."), "rectangle 35 20"),
        (("xAperture", 2, 0.033), "rectangle 33 20"),
    ],
)
def test_unstated_shape_needs_key(change, expected):
    with pytest.raises(xde.InputError, match=r"ambiguous; give lattice\.aperture_shape"):
        read_modified(*change)
    rows = read_modified(*change, aperture_shape="rectangle").rows
    assert (str(rows[2].aperture), str(rows[-1].aperture)) == (expected, "ellipse 20 8")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("betax", 3, np.nan), "unstable"),
        (("betax", -1, 3.0), "two ends.*lattice.periodicity = 16"),
        (("psiy", None, None), "no valid column psiy"),
        (("ElementName", 0, "QF"), "final_values_only"),
        (("yAperture", 4, -0.001), "RC: .*must be positive"),
    ],
)
def test_invalid_elegant_file_is_rejected(change, message):
    with pytest.raises(xde.InputError, match=message):
        read_modified(*change)


@pytest.mark.parametrize("periodicity", [None, 1, 15])
def test_periodicity_must_match_bending_angle(periodicity):
    with pytest.raises(xde.InputError, match=r"22\.5°.*give lattice\.periodicity = 16"):
        _ = Lattice(file=ELEGANT_FILE, periodicity=periodicity).twiss


@pytest.mark.parametrize("byte_count", [5, 3000, -1500, -10])
def test_truncated_elegant_file_is_rejected(byte_count):
    Path("ring.twi").write_bytes(ELEGANT_FILE.read_bytes()[:byte_count])
    with pytest.raises(xde.InputError, match=r"ring\.twi"):
        _ = Lattice(file="ring.twi", periodicity=16).twiss


def test_tfs_cell_is_repeated_up_to_row_limit():
    Path("cell.tfs").write_text(TFS_CELL)
    twiss = Lattice(file="cell.tfs", periodicity=4).twiss
    assert (*twiss.tunes, twiss.header.synchrotron_tune) == pytest.approx((1.2, 0.8, 0.004))
    assert [row.start for row in twiss.rows if row.name == "B"] == [4, 14, 24, 34]
    assert_allclose(twiss.optics.compute_mean_beta(np.array([34.0]), np.array([40.0])), [[5.5], [7.5]])
    with pytest.raises(xde.InputError, match="limit"):
        _ = Lattice(file="cell.tfs", periodicity=10**9).twiss


@pytest.mark.parametrize(
    ("name", "message"),
    [("ring.repr", "not executed"), ("ring.mat", r'install with pip install "\.\[at\]"$')],
)
def test_unavailable_format_is_rejected(name, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "at", None)
    Path(name).write_text("")
    with pytest.raises(xde.InputError, match=message):
        _ = Lattice(file=name).twiss


def test_light_source_table_is_consistent():
    lattice = Lattice(file=Path(__file__).parents[3] / "cases" / "light_source.tfs")
    header, optics = lattice.twiss.header, lattice.twiss.optics
    bends = np.array([[row.start, row.end] for row in lattice.twiss.rows if row.name == "BEND"])
    path_length = 2 * np.pi * optics.compute_mean_dispersion(*bends.T)[0].mean()
    # The dispersion is quadratic in a bend, so its mean is 2/3 of that of the linear interpolant.
    assert header.compaction == pytest.approx(2 / 3 * path_length / optics.circumference, rel=0.02)
    assert (*lattice.twiss.tunes, header.synchrotron_tune) == pytest.approx((17.19, 8.28, 0.0077), rel=1e-3)
