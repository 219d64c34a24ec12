"""Converts a 2D DeepXDE geometry, in metres, to the keys of a chamber, without importing DeepXDE.

Only constructor arguments are read, because DeepXDE's `inside`, `bbox` and sampling are unreliable.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..geometry import shapes
from ..geometry.arrangement import build_arrangement
from ..geometry.curves import Curves, compute_signed_distance
from ..geometry.outline import Outline, convert_to_xy
from .readers.contours import fit_arcs
from .table import Keys

type Geometry = Any  # DeepXDE has no type annotations.

RESOLUTION = 2e-7  # Points closer than this fraction of the extent are identical. It exceeds float32 error.
SIDE_PROBE_OFFSET = 4  # In resolutions: the distance from an edge at which its two sides are sampled.
SIDE_PROBE_PARAMETERS = np.array([0.29, 0.47, 0.73])  # The majority decides, as one may be at a tangency.
STORED_DIGIT_COUNT = 14
STAR_SAMPLE_COUNT = 4096
FIT_ERROR_PARAMETERS = np.array([0.21, 0.79])  # Where an arc through three points deviates most from a curve.
MIN_DISTORTION = 1e-11  # An arc with a smaller one is circular, up to rounding error.
# How each class combines the interior masks, and the extents, of its two operands.
CSG_OPERATIONS: dict[str, tuple[Callable[..., np.ndarray], Callable[[float, float], float]]] = {
    "CSGUnion": (np.logical_or, max),
    "CSGIntersection": (np.logical_and, min),
    "CSGDifference": (lambda left, right: left & ~right, lambda left, _: left),
}


class Domain(NamedTuple):
    outlines: list[Outline]  # Of its primitives.
    contains: Callable[[np.ndarray], np.ndarray]  # Maps points x + jy to a mask of the interior ones.
    extent: float  # An approximate upper bound of |x + jy| in the domain.


def convert_geometry(value: Geometry) -> object:
    """Return the chamber keys of `value` if it is a DeepXDE geometry, and otherwise `value` itself."""
    if not any(base.__module__.startswith("deepxde.geometry") for base in type(value).__mro__):
        return value
    if value.dim != 2:
        raise InputError(f"the DeepXDE geometry must be 2D (got a {value.dim}D {type(value).__name__})")
    domain = _build_domain(value)
    return _find_standard_keys(value) or _build_polygon_keys(domain)


def _get_class_name(geometry: Geometry) -> str:
    """Return the name of a DeepXDE class, or the qualified name of any other, such as a subclass."""
    module, name = type(geometry).__module__, type(geometry).__name__
    return name if module.startswith("deepxde.") else f"{module}.{name}"


def _read_numbers(values: ArrayLike) -> np.ndarray:
    """Return `values` in float64, each as the shortest decimal that identifies it in its stored type."""
    numbers = np.asarray(values).astype(str).astype(float)
    if not np.isfinite(numbers).all():
        raise InputError(
            f"the DeepXDE geometry needs finite numbers (got {numbers[~np.isfinite(numbers)][0]})"
        )
    return numbers


def _read_points(coordinates: ArrayLike) -> np.ndarray:
    return _read_numbers(coordinates) @ np.array([1, 1j])


def _read_ellipse(geometry: Geometry) -> tuple[complex, float, float, float]:
    """Return the centre, both semi-axes and the clockwise angle of a disk or an ellipse."""
    is_disk = hasattr(geometry, "radius")
    values = (
        [geometry.radius] * 2 + [0] if is_disk else [geometry.semimajor, geometry.semiminor, geometry.angle]
    )
    a, b, angle = (float(_read_numbers(value)) for value in values)
    if min(a, b) <= 0:
        raise InputError(f"a DeepXDE {type(geometry).__name__} needs a positive size (got {min(a, b):g} m)")
    return complex(_read_points(geometry.center)), a, b, angle


def _find_standard_keys(geometry: Geometry) -> Keys | None:
    """Return the keys of a centred, axis-aligned disk, ellipse or rectangle, or None for other geometries."""
    name = _get_class_name(geometry)
    if name == "Rectangle":
        lower, upper = _read_points([geometry.xmin, geometry.xmax]).tolist()
        if lower == -upper:
            return {"shape": "rectangle", "width": 2 * upper.real, "height": 2 * upper.imag}
    elif name in ("Disk", "Ellipse"):
        centre, a, b, angle = _read_ellipse(geometry)
        if centre == 0 and name == "Disk":
            return {"shape": "circle", "radius": a}
        if centre == 0 and abs(np.sin(2 * angle)) < 2 * RESOLUTION:
            a, b = (b, a) if np.cos(2 * angle) < 0 else (a, b)
            return {"shape": "ellipse", "width": 2 * a, "height": 2 * b}
    return None


def _build_domain(geometry: Geometry) -> Domain:
    if operation := CSG_OPERATIONS.get(_get_class_name(geometry)):
        combine_masks, combine_extents = operation
        left, right = _build_domain(geometry.geom1), _build_domain(geometry.geom2)
        return Domain(
            left.outlines + right.outlines,
            lambda z: combine_masks(left.contains(z), right.contains(z)),
            combine_extents(left.extent, right.extent),
        )
    outline = _build_primitive(geometry)
    extent = float(abs(outline.start).max())
    return Domain([outline], lambda z: compute_signed_distance(outline, z) < 0, extent)


def _build_primitive(geometry: Geometry) -> Outline:
    match name := _get_class_name(geometry):
        case "Disk" | "Ellipse":
            centre, a, b, angle = _read_ellipse(geometry)
            rotated = shapes.build_ellipse(a, b).transform_coordinates(0, np.exp(1j * angle))
            return rotated.transform_coordinates(-centre, 1)
        case "Rectangle":
            (left, bottom), (right, top) = _read_numbers([geometry.xmin, geometry.xmax])
            return shapes.build_polygon(
                _read_points([[left, bottom], [right, bottom], [right, top], [left, top]])
            )
        case "Triangle":
            return shapes.build_polygon(_read_points([geometry.x1, geometry.x2, geometry.x3]))
        case "Polygon":
            return shapes.build_polygon(_read_points(geometry.vertices))
        case "StarShaped":
            return _fit_star(geometry)
    raise InputError(
        f"the geometry class {name} is not supported; use DeepXDE's Disk, Ellipse, Rectangle, Triangle, "
        "Polygon or StarShaped, or their unions, differences and intersections"
    )


def _fit_star(geometry: Geometry) -> Outline:
    centre, mean_radius = _read_points(geometry.center), _read_numbers(geometry.radius)
    cosines, sines = _read_numbers(geometry.coeffs_cos), _read_numbers(geometry.coeffs_sin)
    if len(cosines) != len(sines):
        raise InputError(
            f"a DeepXDE StarShaped needs coeffs_cos and coeffs_sin of equal length (got {len(cosines)} and "
            f"{len(sines)})"
        )

    def compute_radius(angle: np.ndarray) -> np.ndarray:
        phase = np.outer(angle, np.arange(1, len(cosines) + 1))
        return mean_radius + np.cos(phase) @ cosines + np.sin(phase) @ sines

    def evaluate_curve(angle: np.ndarray) -> np.ndarray:
        return centre + compute_radius(angle) * np.exp(1j * angle)

    if (min_radius := compute_radius(np.linspace(0, 2 * np.pi, STAR_SAMPLE_COUNT)).min()) <= 0:
        raise InputError(
            f"a DeepXDE StarShaped needs a positive radius at every angle (got {min_radius:g} m)"
        )
    # The spans are symmetric about both axes, so the fit preserves mirror symmetry.
    spans = pairwise(np.linspace(0, 2 * np.pi, 4 * len(cosines) + 5))
    edges = [edge for span in spans for edge in fit_arcs(evaluate_curve, np.array(span), "")]
    starts, ends, bulges = np.array([(edge.start, edge.end, edge.bulge) for edge in edges]).T
    outline = _join_arcs(starts, ends, bulges.real)
    # The radial distance is an upper bound of the distance along the normal.
    offsets = outline.evaluate(FIT_ERROR_PARAMETERS).ravel() - centre
    return replace(outline, fit_error=float(abs(abs(offsets) - compute_radius(np.angle(offsets))).max()))


def _trace_boundary(domain: Domain) -> Curves:
    """Return the boundary of `domain` as one anticlockwise chain."""
    resolution = RESOLUTION * domain.extent
    edges, nodes = build_arrangement(Curves.from_outline(Outline.join(domain.outlines)), resolution)
    points, tangents = edges.evaluate_with_tangent(SIDE_PROBE_PARAMETERS)
    offsets = 1j * SIDE_PROBE_OFFSET * resolution * tangents / abs(tangents)
    probes = np.array([points + offsets, points - offsets])
    is_left_inside, is_right_inside = domain.contains(probes.ravel()).reshape(probes.shape).mean(axis=2) > 0.5
    is_boundary = is_left_inside != is_right_inside
    if not is_boundary.any():
        raise InputError("the DeepXDE geometry is empty")
    edges = edges.extract_interval(1.0 * is_right_inside, 1.0 * is_left_inside)[is_boundary]
    nodes = np.where(is_left_inside[:, None], nodes, nodes[:, ::-1])[is_boundary]
    loops = _split_into_loops(edges, nodes)
    if not all(loop.base.polygon.exterior.is_ccw for loop in loops):
        raise InputError("the DeepXDE geometry has a hole, but a chamber must be simply connected")
    if len(loops) > 1:
        raise InputError(
            f"the DeepXDE geometry has {len(loops)} separate pieces, but a chamber must have one"
        )
    return _cut_at_mirror_images(loops[0], resolution)


def _split_into_loops(edges: Curves, nodes: np.ndarray) -> list[Curves]:
    """Return the closed chains of the directed `edges`, whose start and end nodes are `nodes`."""
    for node_indices, points in zip(nodes.T, (edges.start, edges.end), strict=True):
        if (is_irregular := np.bincount(nodes.ravel())[node_indices] != 2).any():
            point = 1e3 * np.round(points[is_irregular.argmax()], 12) + 0
            raise InputError(
                f"the DeepXDE geometry touches itself at ({point.real:.6g}, {point.imag:.6g}) mm"
            )
    unvisited = {start_node: index for index, start_node in enumerate(nodes[:, 0])}
    loops = []
    while unvisited:
        indices = [unvisited.popitem()[1]]
        while (end_node := nodes[indices[-1], 1]) in unvisited:
            indices.append(unvisited.pop(end_node))
        loops.append(edges[np.array(indices)])
    return loops


def _cut_at_mirror_images(boundary: Curves, resolution: float) -> Curves:
    """Cut `boundary` at the mirror images of its vertices, so that symmetric shapes have symmetric pieces."""
    for sign in (1, -1):
        images = sign * boundary.start.conj()
        indices, t, distance = boundary.find_nearest(images)
        vertex_distance = np.minimum(
            abs(images - boundary.start[indices]), abs(images - boundary.end[indices])
        )
        is_cut = (distance < resolution) & (vertex_distance > 3 * resolution)
        boundary, _ = boundary.cut(indices[is_cut], t[is_cut])
    return boundary


def _join_arcs(
    starts: np.ndarray, ends: np.ndarray, bulges: np.ndarray, distortions: np.ndarray | complex = 0.0
) -> Outline:
    """Return the closed outline of consecutive arcs. Averaging `starts` and `ends` preserves symmetry."""
    return shapes.build_polygon((starts + np.roll(ends, 1)) / 2, bulges, distortions)


def _build_polygon_keys(domain: Domain) -> Keys:
    """Return the keys of the polygon whose lines, circular arcs and elliptic arcs bound `domain`."""
    boundary = _trace_boundary(domain).base
    outline = _join_arcs(boundary.start, boundary.end, *boundary.compute_arc_parameters())
    bulges, distortions = outline.compute_arc_parameters()
    ratios = np.where(abs(distortions) < MIN_DISTORTION, 1, (1 - abs(distortions)) / (1 + abs(distortions)))
    digit_count = STORED_DIGIT_COUNT - int(np.ceil(np.log10(domain.extent)))
    coordinates = np.round(convert_to_xy(outline.start), digit_count)
    vertices = np.c_[coordinates, bulges, ratios, np.angle(distortions) / 2] + 0
    keys: Keys = {"shape": "polygon", "unit": "m", "vertices": vertices.tolist()}
    fit_error = max(primitive.fit_error for primitive in domain.outlines)
    return keys | {"fit_error": fit_error} if fit_error else keys
