"""Outlines of the standard chambers, centred on the origin, with half-width `a` and half-height `b`."""

from dataclasses import replace

import numpy as np
import shapely

from ..errors import InputError
from .outline import Outline

MIN_LENGTH_FRACTION = 1e-11  # Pieces shorter than this fraction of the perimeter are degenerate.


def build_ellipse(a: float, b: float) -> Outline:
    return build_racetrack(a, b, a, b)


def build_rectangle(a: float, b: float) -> Outline:
    return build_racetrack(a, b, 0, 0)


def build_racetrack(a: float, b: float, corner_a: float, corner_b: float) -> Outline:
    """Return a rectangle whose corners are quarter ellipses with semi-axes `corner_a` and `corner_b`."""
    if corner_a == 0 or corner_b == 0:
        return build_octagon(a, b, 0, 0)
    centre = complex(a - corner_a, b - corner_b)
    return _build_from_corner(a, b, Outline.from_arc(centre, corner_a, 1j * corner_b, 0, np.pi / 2))


def build_octagon(a: float, b: float, cut_a: float, cut_b: float) -> Outline:
    """Return a rectangle whose corners are chamfered by `cut_a` along x and `cut_b` along y."""
    return _build_from_corner(a, b, Outline.from_lines(complex(a, b - cut_b), complex(a - cut_a, b)))


def build_rectellipse(a: float, b: float, ellipse_a: float, ellipse_b: float) -> Outline:
    """Return the intersection of a rectangle and the ellipse with semi-axes `ellipse_a` and `ellipse_b`."""
    a = min(a, ellipse_a)
    b = min(b, ellipse_b)
    begin = np.arccos(a / ellipse_a)
    end = np.arcsin(b / ellipse_b)
    if end - begin < 1e-7:  # The rectangle lies inside the ellipse, or its corners touch it.
        return build_rectangle(a, b)
    return _build_from_corner(a, b, Outline.from_arc(0, ellipse_a, 1j * ellipse_b, begin, end))


def build_polygon(
    vertices: np.ndarray, bulges: np.ndarray | float = 0.0, distortions: np.ndarray | complex = 0.0
) -> Outline:
    """Return the anticlockwise outline through `vertices`, which are in metres and in either direction.

    `bulges` and `distortions` are as in `Outline.from_vertices`. A degenerate or self-intersecting outline
    raises `InputError`.
    """
    outline = _remove_degenerate_pieces(Outline.from_vertices(vertices, bulges, distortions))
    if not len(outline) or len(outline.build_polyline()) < 3:
        raise InputError(
            f"the outline needs at least three distinct vertices, but has {len(np.unique(vertices))}"
        )
    if not outline.polygon.is_valid:
        coordinates = shapely.is_valid_reason(outline.polygon).split("[")[1][:-1].split()
        position = ", ".join(f"{1e3 * float(coordinate):.6g}" for coordinate in coordinates)
        raise InputError(f"the outline crosses or touches itself at ({position}) mm")
    return _merge_collinear_lines(outline if outline.polygon.exterior.is_ccw else outline.reverse())


def _build_from_corner(a: float, b: float, corner: Outline) -> Outline:
    """Return the outline that is symmetric in x and y, and has the piece `corner` at its upper right."""
    right_side = Outline.from_lines(a, corner.start)
    top_side = Outline.from_lines(corner.end, 1j * b)
    quarter = Outline.join([right_side, corner, top_side])
    mirrored = Outline(
        -quarter.start.conj(), -quarter.velocity.conj(), -quarter.acceleration.conj(), quarter.sweep
    )
    upper_half = Outline.join([quarter, mirrored.reverse()])
    outline = Outline.join([upper_half, upper_half.transform_coordinates(0, -1)])
    return _merge_collinear_lines(_remove_degenerate_pieces(outline))


def _remove_degenerate_pieces(outline: Outline) -> Outline:
    return outline[outline.lengths > MIN_LENGTH_FRACTION * outline.lengths.sum()]


def _merge_collinear_lines(outline: Outline) -> Outline:
    """Return the closed `outline` with each sequence of collinear lines replaced by a single line."""
    is_line = outline.sweep == 0
    merged = outline[~(is_line & np.roll(is_line, 1) & (outline.exterior_angles == 0))]
    chords = np.roll(merged.start, -1) - merged.start
    return replace(merged, velocity=np.where(merged.sweep == 0, chords, merged.velocity))
