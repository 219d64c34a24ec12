"""DXF drawings as CAD programs write them."""

import ezdxf
import numpy as np
import pytest
from numpy.testing import assert_allclose

import impedance_xde as xde
from tests.helpers import BOX, ELLIPSE, POINT, RECTANGLE, compute_off_centre_impedance, create_case

RACETRACK = RECTANGLE | {"shape": "racetrack", "corner_radius": 0.005}


def write_drawing(draw, units=ezdxf.units.MM, **keys):
    document = ezdxf.new(units=units, setup=["linetypes"])
    draw(document.modelspace())
    document.saveas("wall.dxf")
    return {"shape": "polygon", "file": "wall.dxf"} | keys


def add_box(modelspace, **attributes):
    modelspace.add_lwpolyline(BOX, close=True, dxfattribs=attributes)


def add_unordered_racetrack(modelspace):
    modelspace.add_line((4, 5), (-4, 5))
    modelspace.add_arc((4, 0), 5, -90, 90)
    modelspace.add_line((4, -5), (-4, -5))
    modelspace.add_arc((4, 0), 5, -90, 90, dxfattribs={"extrusion": (0, 0, -1)})  # Mirrored.


def add_polyline_racetrack(modelspace):
    modelspace.add_lwpolyline([(4, -5, 1), (4, 5, 0), (-4, 5, 1), (-4, -5, 0)], "xyb", close=True)


def add_spline_fit_box(modelspace, is_3d=False, curve=BOX):
    """Add a POLYLINE with the vertices `curve`, between the control vertices of a larger frame."""
    polyline = (modelspace.add_polyline3d if is_3d else modelspace.add_polyline2d)([], close=True)
    polyline.dxf.flags |= 4
    frame = 2 * np.array(BOX)
    for points, flag in ((frame[:1], 16), (curve, 8), (frame[1:], 16)):
        for x, y in points:
            polyline.append_vertex((x, y))
            polyline.vertices[-1].dxf.flags |= flag


def add_curve_fit_racetrack(modelspace):
    """Curve fitting inserts vertices with the flag 1, and these do lie on the curve."""
    vertices = [(4, -5, np.tan(np.pi / 8)), (9, 0, np.tan(np.pi / 8)), (4, 5, 0), (-4, 5, 1), (-4, -5, 0)]
    polyline = modelspace.add_polyline2d(vertices, "xyb", close=True)
    polyline.dxf.flags |= 2
    polyline.vertices[1].dxf.flags = 1


def add_ellipse(modelspace):
    return modelspace.add_ellipse((0, 0), (9, 0), 5 / 9)


def add_spline(modelspace):
    add_ellipse(modelspace).to_spline()


def add_scaled_block(modelspace):
    modelspace.doc.blocks.new("round").add_circle((0, 0), 1)
    modelspace.add_blockref("round", (0, 0), {"xscale": 9, "yscale": 5})


def add_box_with_annotations(modelspace):
    add_box(modelspace)
    modelspace.add_text("Chamber")
    modelspace.add_arc_dim_cra((0, 0), 5, 0, 60, distance=2, dimstyle="Standard").render()
    modelspace.add_wipeout([(0, 0), (1, 1)])
    modelspace.add_line((-12, 0), (12, 0))
    modelspace.add_line((0, -2), (0, 2), {"linetype": "CENTER"})


def add_box_with_hidden_layers(modelspace):
    add_box(modelspace)
    modelspace.doc.layers.add("frozen").freeze()
    modelspace.doc.layers.add("off").off()
    for attributes in ({"layer": "frozen"}, {"layer": "off"}, {"invisible": 1}):
        modelspace.add_circle((0, 0), 2, attributes)


def add_box_with_gaps_and_duplicates(modelspace):
    for start, end in zip(BOX, np.roll(BOX, -1, axis=0), strict=True):
        modelspace.add_line(start, end + 1e-4 * (start - end))
    modelspace.add_line(BOX[0], np.add(BOX[1], [18e-4, 0]))


def add_box_with_outer_contour(modelspace):
    modelspace.add_circle((0, 0), 20)
    add_box(modelspace)


@pytest.mark.parametrize(
    ("draw", "expected", "tolerance"),
    [
        (add_unordered_racetrack, RACETRACK, 2e-9),
        (add_polyline_racetrack, RACETRACK, 2e-9),
        (add_ellipse, ELLIPSE, 2e-8),
        (add_spline, ELLIPSE, 2e-8),
        (add_scaled_block, ELLIPSE, 2e-8),
        (add_box_with_annotations, RECTANGLE, 2e-9),
        (add_box_with_hidden_layers, RECTANGLE, 2e-9),
        (add_box_with_gaps_and_duplicates, RECTANGLE, 2e-9),
        (add_box_with_outer_contour, RECTANGLE, 2e-9),
    ],
)
def test_drawing_matches_equivalent_shape(draw, expected, tolerance):
    assert_allclose(
        compute_off_centre_impedance(write_drawing(draw)),
        compute_off_centre_impedance(expected),
        rtol=tolerance,
    )


def test_error_covers_arcs_that_replace_ellipse():
    fitted, exact = (
        xde.solve(create_case(chamber, POINT, [1e9], ["dipolar_x"], method="bem", tolerance=1e-9))[
            "dipolar_x"
        ]
        for chamber in (write_drawing(add_ellipse), ELLIPSE)
    )
    assert abs(fitted.total - exact.total) < fitted.error < 1e-4 * abs(exact.total)
    assert create_case(write_drawing(add_box), POINT).chamber.fit_error is None


def test_layer_selects_wall():
    def draw(modelspace):
        add_box(modelspace, layer="Wall")
        modelspace.add_circle((0, 0), 2, {"layer": "Beam"})

    with pytest.raises(xde.InputError, match="layer: Beam, Wall"):
        create_case(write_drawing(draw))
    with pytest.raises(xde.InputError, match="choose from Beam, Wall"):
        create_case(write_drawing(draw, layer="Pipe"))
    assert create_case(write_drawing(draw, layer="WALL")).chamber.outline.size == pytest.approx(0.018 + 0.01j)


@pytest.mark.parametrize("units", [0, ezdxf.units.M, ezdxf.units.IN])
def test_implausible_header_unit_requires_unit_key(units):
    with pytest.raises(xde.InputError, match='unit = "mm"'):
        create_case(write_drawing(add_box, units))
    assert create_case(write_drawing(add_box, units, unit="mm")).chamber.outline.size == pytest.approx(
        0.018 + 0.01j
    )


def add_open_box_with_outer_contour(modelspace):
    modelspace.add_circle((0, 0), 20)
    modelspace.add_lwpolyline(BOX)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda modelspace: modelspace.add_lwpolyline(BOX), r"open at \(9, 5\)"),
        (add_open_box_with_outer_contour, r"open at \(9, 5\)"),
        (lambda modelspace: [modelspace.add_circle((x, 0), 5) for x in (0, 20)], "2 closed outlines"),
        (lambda modelspace: modelspace.add_circle((0, 0), 5, {"extrusion": (0, 1, 2)}), "XY plane"),
        (lambda modelspace: modelspace.add_blockref("absent", (0, 0)), 'block "absent"'),
        (
            lambda modelspace: [add_box(modelspace), modelspace.add_line((9, 5), (0, 2))],
            r"branches at \(9, 5\)",
        ),
        (lambda modelspace: [add_box(modelspace), modelspace.add_3dface(BOX)], "3DFACE"),
        (lambda modelspace: modelspace.add_text("Nothing"), "no lines"),
    ],
)
def test_invalid_drawing_is_rejected_with_the_cause(draw, message):
    with pytest.raises(xde.InputError, match=message):
        create_case(write_drawing(draw))


@pytest.mark.parametrize(
    ("draw", "expected"),
    [
        (add_spline_fit_box, RECTANGLE),
        (lambda modelspace: add_spline_fit_box(modelspace, is_3d=True), RECTANGLE),
        (add_curve_fit_racetrack, RACETRACK),
    ],
    ids=["spline-fit", "spline-fit 3D", "curve-fit"],
)
def test_fitted_polyline_follows_its_curve_vertices(draw, expected):
    assert_allclose(
        compute_off_centre_impedance(write_drawing(draw)), compute_off_centre_impedance(expected), rtol=2e-9
    )


def test_polyline_with_only_control_vertices_is_rejected():
    with pytest.raises(xde.InputError, match="only control vertices"):
        create_case(write_drawing(lambda modelspace: add_spline_fit_box(modelspace, curve=[])))
