"""DXF drawings: the visible curves, as lines and circular arcs, and the drawing's unit."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy import constants

from ...errors import InputError
from .contours import Edge, find_inner_contour, fit_arcs

if TYPE_CHECKING:
    from ezdxf.document import Drawing
    from ezdxf.entities import DXFGraphic, Polyline
    from ezdxf.math import Vec3

UNITS = {  # By $INSUNITS.
    1: ("inches", constants.inch),
    2: ("feet", constants.foot),
    4: ("millimetres", 1e-3),
    5: ("centimetres", 1e-2),
    6: ("metres", 1.0),
    9: ("mils", constants.mil),
    13: ("microns", 1e-6),
    14: ("decimetres", 0.1),
}
# CAD programs write a default unit. It is rejected if it puts the pipe outside these sizes, in metres.
MIN_PIPE_SIZE, MAX_PIPE_SIZE, MAX_PIPE_SIZE_FOR_INCHES = 5e-4, 2.0, 0.3
CURVE_TYPES = {"LINE", "ARC", "CIRCLE", "ELLIPSE", "SPLINE", "LWPOLYLINE", "POLYLINE"}
# These entities may contain the wall. Every other type is an annotation.
UNSUPPORTED_TYPES = {"REGION", "3DSOLID", "BODY", "SURFACE", "MESH", "3DFACE", "MLINE", "HELIX"}
# The line types of axes: AutoCAD's, SolidWorks' and the dash-dotted ones of ISO 128.
CENTRE_LINETYPES = ("CENTER", "CENTRE", "DASHDOT", "CHAIN", "PHANTOM", "DIVIDE", "ISO04", "ISO05", "ISO08")
MAX_BLOCK_DEPTH = 30
CONTROL_VERTEX_FLAG = 16  # Of a VERTEX that belongs to the frame of a spline-fit POLYLINE, not to its curve.


def read_drawing(
    path: Path, unit: float | None, layer: str | None, allow_nested: bool
) -> tuple[np.ndarray, float, float]:
    """Return the wall of the DXF file at `path` as rows of (x, y, bulge), its fit error, and their unit in m.

    `unit`, in metres, overrides the header's. `layer` restricts the entities to one layer. With
    `allow_nested`, the inner of two nested contours is the wall.
    """
    import ezdxf

    try:
        drawing = ezdxf.filemanagement.readfile(path)
        edges = [
            edge
            for entity, entity_layer in _iterate_visible_entities(drawing, drawing.modelspace(), layer)
            for edge in _convert_to_edges(entity, entity_layer)
        ]
        if layer is not None and not edges:
            names = ", ".join(sorted({entity.dxf.layer for entity in drawing.modelspace()}))
            raise InputError(f'nothing is drawn on layer "{layer}"; choose from {names}')
        rows, fit_error = find_inner_contour(edges, 1 + allow_nested)
    except InputError as error:
        raise InputError(f"the file {path.name}: {error}") from None
    except Exception as error:  # ezdxf raises many exception types for a damaged file.
        raise InputError(f"the file {path.name} is not a readable DXF drawing ({error})") from None
    return rows, fit_error, unit or _read_header_unit(path, drawing, np.ptp(rows[:, :2], axis=0).max())


def _read_header_unit(path: Path, drawing: Drawing, size: float) -> float:
    """Return $INSUNITS in metres. `size` is the extent of the wall in the drawing's unit."""
    advice = 'give the unit, as in unit = "mm"'
    # ezdxf creates a default header, in metres, for a drawing that has none.
    if b"$INSUNITS" not in path.read_bytes() or drawing.units not in UNITS:
        raise InputError(f"the file {path.name} states no supported unit in $INSUNITS; {advice}")
    name, unit = UNITS[drawing.units]
    max_size = MAX_PIPE_SIZE_FOR_INCHES if name == "inches" else MAX_PIPE_SIZE
    if not MIN_PIPE_SIZE <= size * unit <= max_size:
        raise InputError(
            f"the file {path.name} states {name}, which makes the pipe {size * unit:.3g} m across, outside "
            f"{MIN_PIPE_SIZE:g} m to {max_size:g} m; that unit may be a program's default, so {advice}"
        )
    return unit


def _iterate_visible_entities(
    drawing: Drawing,
    entities: Iterable[DXFGraphic],
    selected_layer: str | None,
    block_layers: tuple[str, ...] = (),
) -> Iterator[tuple[DXFGraphic, str]]:
    """Yield each visible curve of `entities` with its layer, expanding blocks and skipping centre lines.

    `selected_layer` excludes all other layers. `block_layers` are those of the enclosing block references.
    """
    from ezdxf.entities import Insert

    for entity in entities:
        entity_type = entity.dxftype()
        if entity_type not in {"INSERT", *CURVE_TYPES, *UNSUPPORTED_TYPES} or entity.dxf.invisible:
            continue
        name = block_layers[-1] if block_layers and entity.dxf.layer == "0" else entity.dxf.layer
        layer = drawing.layers.get(name) if name in drawing.layers else None
        is_selected = selected_layer is not None and name.casefold() == selected_layer.casefold()
        if (
            layer is not None
            and not is_selected
            and (layer.is_frozen() or (layer.is_off() and entity_type != "INSERT"))
        ):
            continue
        linetype = entity.dxf.linetype.upper()
        if linetype == "BYLAYER" and layer is not None and not is_selected:
            linetype = layer.dxf.linetype.upper()
        if isinstance(entity, Insert):
            if entity.block() is None or len(block_layers) > MAX_BLOCK_DEPTH:
                raise InputError(
                    f'the block "{entity.dxf.name}" is missing, or is nested more than '
                    f"{MAX_BLOCK_DEPTH} levels deep"
                )
            for reference in entity.multi_insert() if entity.mcount > 1 else [entity]:
                yield from _iterate_visible_entities(
                    drawing, reference.virtual_entities(), selected_layer, (*block_layers, name)
                )
        elif (selected_layer is None or is_selected) and not any(
            keyword in linetype for keyword in CENTRE_LINETYPES
        ):
            yield entity, name


def _convert_to_edges(entity: DXFGraphic, layer: str) -> Iterator[Edge]:
    """Yield the lines and circular arcs that represent `entity`, on `layer`."""
    from ezdxf.entities import Arc, Circle, Ellipse, Line, LWPolyline, Polyline, Spline

    if isinstance(entity, Polyline):
        _remove_control_vertices(entity, layer)
    if isinstance(entity, LWPolyline | Polyline):
        for part in entity.virtual_entities():
            yield from _convert_to_edges(part, layer)
    elif isinstance(entity, Line):
        start, end = _project_to_xy([entity.dxf.start, entity.dxf.end])
        yield Edge(start, end, 0.0, layer)
    elif isinstance(entity, Circle):
        start_angle = entity.dxf.start_angle if isinstance(entity, Arc) else 0
        span = ((entity.dxf.end_angle - start_angle) % 360 if isinstance(entity, Arc) else 0) or 360
        start, _, midpoint, _, end = _project_to_xy(
            entity.vertices(start_angle + span * np.linspace(0, 1, 5))
        )
        # The extrusion of a mirrored arc is -z.
        bulge = np.tan(np.radians(span) / 8) * np.sign(entity.dxf.extrusion.z)
        yield from [Edge(start, midpoint, bulge, layer), Edge(midpoint, end, bulge, layer)]
    elif isinstance(entity, Ellipse):
        ellipse = entity.construction_tool()
        breaks = ellipse.start_param + ellipse.param_span * np.linspace(0, 1, 5)
        yield from _fit_curve(ellipse.vertices, breaks, layer)
    elif isinstance(entity, Spline):
        spline = entity.construction_tool()
        knots = spline.knots()[spline.degree : spline.count + 1]
        yield from _fit_curve(spline.points, np.unique(knots), layer)
    else:
        raise InputError(
            f'it has a {entity.dxftype()} on layer "{layer}"; explode that into curves, or select a layer'
        )


def _remove_control_vertices(polyline: Polyline, layer: str) -> None:
    """Keep only the vertices of `polyline` that lie on the drawn curve."""
    curve_vertices = [vertex for vertex in polyline.vertices if not vertex.dxf.flags & CONTROL_VERTEX_FLAG]
    if polyline.vertices and not curve_vertices:
        raise InputError(
            f'a spline-fit POLYLINE on layer "{layer}" has only control vertices; convert it to a SPLINE'
        )
    polyline.vertices[:] = curve_vertices


def _fit_curve(
    points: Callable[[Iterable[float]], Iterable[Vec3]], breaks: np.ndarray, layer: str
) -> Iterator[Edge]:
    return fit_arcs(lambda parameters: _project_to_xy(points(parameters.tolist())), breaks, layer)


def _project_to_xy(points: Iterable[Vec3]) -> np.ndarray:
    """Return `points` as x + jy, if they lie in a plane of constant z."""
    x, y, z = np.array([point.xyz for point in points]).T
    if np.ptp(z) > 1e-4 * np.hypot(np.ptp(x), np.ptp(y)) + 1e-9 * abs(z).max():
        raise InputError(f"the curve at ({x[0]:.6g}, {y[0]:.6g}) is not parallel to the XY plane")
    return x + 1j * y
