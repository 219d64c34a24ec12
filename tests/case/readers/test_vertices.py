"""Tables of vertices as people save them: every row is parsed, or the file is rejected."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat

import impedance_xde as xde
from tests.helpers import BOX, RECTANGLE, compute_off_centre_impedance, create_case, write_case


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        ("9,5\n-9,5\n-9,-5\n9,-5\n", "mm"),
        ("# wall\n 9.0\t5.0\n\n-9  5\n-9 -5 # corner\n9 -5\n".replace("\t", " "), "mm"),
        (
            "\ufeffDipole;\r\n;\r\nX [mm];Y [mm]\r\n9,0;5,0\r\n-9,0;5,0\r\n-9,0;-5,0\r\n9,0;-5,0\r\n;\r\n",
            None,
        ),
        ('"y (cm)","x (cm)"\n"0,5","0,9"\n"0,5","-0,9"\n"-0,5","-0,9"\n"-0,5","0,9"\n', None),
        ("x,y,note\n9,5,top\n-9,5,\n-9,-5,weld\n9,-5,\n", "mm"),
        (",x_mm,y_mm\n0,9,5\n1,-9,5\n2,-9,-5\n3,9,-5\n", None),
        ("x\ty\n9e-3\t5e-3\n-9e-3\t5e-3\n-9e-3\t-5e-3\n9e-3\t-5e-3\n", "m"),
        ("9,5,start\n-9,5\n-9,-5\n9,-5\n", "mm"),
        ("x,y,name\n9,5,P0\n-9,5,P1\n-9,-5,P2\n9,-5,P3\n", "mm"),
        ("Point;X;Y;Z\n;cm;cm;cm\n10;0,9;0,5;7\n20;-0,9;0,5;7\n30;-0,9;-0,5;7\n40;0,9;-0,5;7\n", None),
        ("# x [mm] y [mm]\n9 5\n-9 5\n-9 -5\n9 -5\n", None),
        ("A 40 mm pipe, revision 3\nvertical (cm),horizontal (cm)\n.5,.9\n.5,-.9\n-.5,-.9\n-.5,.9\n", None),
        ("All sizes in mm\n1 9 5 0\n2 -9 5 0\n3 -9 -5 0\n4 9 -5 0\n", None),
        ("x / mm   y / mm\n1 9,0 5,0\n2 -9,0 5,0\n3 -9,0 -5,0\n4 9,0 -5,0\n", None),
    ],
)
def test_vertex_table_variants_read_like_a_clean_file(tmp_path, text, unit):
    (tmp_path / "wall.csv").write_text(text, encoding="utf-8", newline="")
    chamber = {"shape": "polygon", "file": "wall.csv"} | ({"unit": unit} if unit else {})
    assert_allclose(
        xde.load_case(write_case(tmp_path / "c.toml", chamber)).chamber.vertices, np.array(BOX) / 1e3
    )


@pytest.mark.parametrize(
    ("text", "unit", "message"),
    [
        ("9,5\n-9,5\n-9,-5\n9,-5\n", None, "no unit"),
        ("x [mm],y [mm]\n9,5\n-9,5\n-9,-5\n9,-5\n", "m", "unit disagrees"),
        ("9,5\n-9,5\n-9,oops\n9,-5\n", "mm", "line 3"),
        ("x,y\n9,\n-9,5\n-9,-5\n9,-5\n0,-6\n", "mm", "line 2"),
        ("9,5,5,5\n-9,1,5,2\n-9,3,-5,1\n9,2,-5,4\n", "mm", "two columns"),
        ("-9,-5\n9,5\n9,-5\n-9,5\n", "mm", r"crosses .* at \(0, 0\) mm"),
        ("9,5\n#DIV/0!,7\n-9,5\n-9,-5\n9,-5\n", "mm", "line 2"),
        ("0,0\n1,1\n", "mm", "three distinct"),
        ("name,x,y\nP1,#N/A,#N/A\nP2,9,5\nP3,-9,5\nP4,-9,-5\n", "mm", "line 2"),
        ("A,9,5\nB,-9,5\nC,-9,-5\nTotal,-9,5\n", "mm", "line 4: a total"),
        ("9,S\n-9,5\n-9,-5\n9,-5\n", "mm", "line 1"),
        ("9 5\n-9,5\n-9,-5\n9,-5\n", "mm", "line 1"),
        ("9 mm,5 mm\n-9,5\n-9,-5\n9,-5\n", "mm", "line 1"),
        ("x,y\nleft,top\n-9,5\n-9,-5\n9,-5\n", "mm", "line 2"),
        ("9,5,0.4\n-9,5,0.4\n-9,-5,0.4\n9,-5,0.4\n", "mm", "column 3 .* bulge"),
        ("x,y,radius\n9,5,1\n-9,5,1\n-9,-5,1\n9,-5,1\n", "mm", "column 3"),
        ("a [cm],b [cm]\n9,5\n-9,5\n-9,-5\n9,-5\n", "mm", "unit disagrees"),
        ("x [thou],y [thou]\n9,5\n-9,5\n-9,-5\n9,-5\n", "mm", "thou"),
        ("x [mm],y [cm]\n9,5\n-9,5\n-9,-5\n9,-5\n", None, "more than one unit"),
        ("9;5\n-1,250;5\n-9;-5\n9;-5\n", "mm", "line 2: .* thousands separator"),
        ("9.5;5\n-1,250;5\n-9;-5\n9;-5\n", "mm", "line 2: .* decimal"),
    ],
)
def test_ambiguous_vertex_table_is_rejected_with_the_cause(tmp_path, text, unit, message):
    (tmp_path / "wall.csv").write_text(text)
    with pytest.raises(xde.InputError, match=message):
        create_case({"shape": "polygon", "file": tmp_path / "wall.csv", "unit": unit})


def test_pyecloud_chamber_is_in_metres(tmp_path):
    x, y = np.array(BOX).T / 1e3
    savemat(tmp_path / "wall.mat", {"Vx": x, "Vy": y, "x_sem_ellip_insc": 0.008})
    assert_allclose(
        compute_off_centre_impedance({"shape": "polygon", "file": tmp_path / "wall.mat"}),
        compute_off_centre_impedance(RECTANGLE),
        rtol=2e-9,
    )


def test_bulge_column_gives_circular_arcs(tmp_path):
    (tmp_path / "wall.csv").write_text("Bulge,x [mm],y [mm]\n1,4,-5\n,4,5\n1,-4,5\n0,-4,-5\n")
    racetrack = RECTANGLE | {"shape": "racetrack", "corner_radius": 0.005}
    chamber = {"shape": "polygon", "file": tmp_path / "wall.csv"}
    assert_allclose(compute_off_centre_impedance(chamber), compute_off_centre_impedance(racetrack), rtol=2e-9)
