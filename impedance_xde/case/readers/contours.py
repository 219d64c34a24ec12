"""Joins the unordered edges of a drawing into contours, and selects the inner surface of the wall."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import shapely

from ...errors import InputError
from ...geometry.outline import Outline, convert_to_xy

# Relative to the size of a curve, or of the drawing.
ARC_FIT_TOLERANCE = 1e-6  # The maximum deviation of arcs from an ellipse or a spline, to either side.
GAP_TOLERANCE = 1e-3  # The maximum distance between two endpoints that are joined.
COINCIDENCE_TOLERANCE = 1e-7


class Edge(NamedTuple):
    start: complex
    end: complex
    bulge: float  # The tangent of a quarter of the arc's angle, positive anticlockwise.
    layer: str
    fit_error: float = 0.0  # The largest distance from the curve that it approximates.

    def reverse(self) -> Edge:
        return self._replace(start=self.end, end=self.start, bulge=-self.bulge)

    @property
    def midpoint(self) -> complex:
        return (self.start + self.end) / 2 - 0.5j * self.bulge * (self.end - self.start)


def fit_arcs(curve: Callable[[np.ndarray], np.ndarray], breaks: np.ndarray, layer: str) -> Iterator[Edge]:
    """Yield circular arcs on `layer` that approximate `curve`, by bisection.

    `curve` maps an array of parameters to points x + jy. It is smooth between the increasing parameters
    in `breaks`.
    """
    samples = curve(np.linspace(breaks[0], breaks[-1], 9))
    tolerance = ARC_FIT_TOLERANCE * abs(samples - samples[0]).max()
    spans = list(pairwise(breaks))[::-1]
    while spans:
        begin, end = spans.pop()
        points = curve(np.linspace(begin, end, 5))
        first, last, interior_points = points[0], points[-1], points[1:-1]
        # The chord of a circular arc subtends the same angle at every point of the arc.
        angles = np.angle((last - interior_points) * np.conj(interior_points - first))
        if abs(angles - angles[1]).max() * abs(points - first).max() / 4 > tolerance or abs(angles[1]) > 1:
            spans += [((begin + end) / 2, end), (begin, (begin + end) / 2)]
        else:
            yield Edge(first, last, np.tan(angles[1] / 2) if abs(angles[1]) > 1e-9 else 0.0, layer, tolerance)


def find_inner_contour(edges: list[Edge], max_contour_count: int) -> tuple[np.ndarray, float]:
    """Return the innermost closed contour of `edges` as rows of (x, y, bulge), and its largest fit error.

    Both are in the drawing's unit. The edges may form up to `max_contour_count` nested closed contours.
    """
    ends = np.array([[edge.start, edge.end] for edge in edges], complex)
    size = abs(ends - ends.flat[0]).max() if edges else 0.0
    edges = _remove_duplicate_edges(edges, COINCIDENCE_TOLERANCE * size) if size else []
    if not edges:
        raise InputError("it has no lines, arcs, polylines, ellipses or splines that are visible")
    layers = sorted({edge.layer for edge in edges})
    advice = (
        f"select the wall's layer: {', '.join(layers)}"
        if len(layers) > 1
        else "move the wall to a separate layer"
    )
    try:
        wall = _select_wall(list(_build_chains(edges, size)), max_contour_count)
    except InputError as error:
        raise InputError(f"{error}; correct the drawing, or {advice}") from None
    return _convert_to_rows(wall), float(max(edge.fit_error for edge in wall))


def _remove_duplicate_edges(edges: list[Edge], resolution: float) -> list[Edge]:
    """Return `edges` without duplicates and degenerate edges, at `resolution` in the drawing's unit."""
    edges_by_position = {}
    for edge in edges:
        grid_points = np.round(np.array([edge.start, edge.midpoint, edge.end]) / resolution)
        if abs(edge.end - edge.start) > 3 * resolution:
            edges_by_position[frozenset(grid_points.tolist())] = edge
    return list(edges_by_position.values())


def _match_endpoints(edges: list[Edge], size: float) -> dict[int, int]:
    """Return the index of the endpoint that each endpoint joins, matching the closest pairs first.

    Endpoints 2i and 2i + 1 belong to `edges[i]`. `size` is the extent of the drawing.
    """
    from scipy.spatial import KDTree

    ends = np.array([[edge.start, edge.end] for edge in edges]).ravel()
    gaps, neighbours = KDTree(convert_to_xy(ends)).query(
        convert_to_xy(ends), 4, distance_upper_bound=GAP_TOLERANCE * size
    )
    if (is_branch := gaps[:, 2] < COINCIDENCE_TOLERANCE * size).any():
        raise InputError(f"the outline branches at {_format_point(ends[is_branch.argmax()])}")
    matches: dict[int, int] = {}
    for pair in gaps.argsort(axis=None)[: np.isfinite(gaps).sum()]:
        endpoint, neighbour = int(pair // gaps.shape[1]), int(neighbours.flat[pair])
        if endpoint // 2 != neighbour // 2 and endpoint not in matches and neighbour not in matches:
            matches |= {endpoint: neighbour, neighbour: endpoint}
    return matches


def _build_chains(edges: list[Edge], size: float) -> Iterator[list[Edge]]:
    """Yield sequences of connected `edges`. An open chain starts at an unmatched endpoint."""
    matches = _match_endpoints(edges, size)
    unvisited = set(range(len(edges)))
    for start in sorted(range(2 * len(edges)), key=matches.__contains__):
        chain, end = [], start
        while end // 2 in unvisited:
            unvisited.remove(end // 2)
            chain.append(edges[end // 2].reverse() if end % 2 else edges[end // 2])
            end = matches.get(end ^ 1, -1)
        if chain:
            yield chain


def _select_wall(chains: list[list[Edge]], max_contour_count: int) -> list[Edge]:
    """Return the innermost closed chain, if no other of `chains` could be the wall."""
    closed_chains = [chain for chain in chains if _find_gap(chain) is None]
    if not closed_chains:
        raise InputError(f"the outline is open at {_format_point(_find_gap(max(chains, key=len)))}")
    polygons = [shapely.make_valid(_build_outline(chain).polygon) for chain in closed_chains]
    innermost = min(polygons, key=shapely.area)
    wall = closed_chains[polygons.index(innermost)]
    is_nested = all(polygon is innermost or polygon.contains(innermost) for polygon in polygons)
    if (
        not is_nested
        or len(polygons) > max_contour_count
        or len({chain[0].layer for chain in closed_chains}) > 1
    ):
        raise InputError(
            f"it has {len(polygons)} closed outlines, and any could be the wall; the limit is "
            f"{max_contour_count}, nested and on one layer"
        )
    # An axis has its endpoints outside the wall. A chain with an endpoint inside may be an unclosed wall.
    interior = innermost.buffer(-GAP_TOLERANCE * innermost.length)
    for chain in chains:
        points = np.array([[edge.start, edge.end] for edge in chain]).ravel()
        if chain is not wall and shapely.contains_xy(interior, points.real, points.imag).any():
            raise InputError(f"the outline is open at {_format_point(_find_gap(chain) or points[0])}")
    return wall


def _find_gap(chain: list[Edge]) -> complex | None:
    """Return the point x + jy at the largest gap of `chain`, or None if the chain is closed."""
    starts, ends = np.array([[edge.start, edge.end] for edge in chain]).T
    gaps = abs(starts - np.roll(ends, 1))
    is_open = gaps.max() > GAP_TOLERANCE * abs(starts - ends[0]).max() or len(chain) < 2
    return complex(starts[gaps.argmax()]) if is_open else None


def _build_outline(chain: list[Edge]) -> Outline:
    rows = _convert_to_rows(chain)
    return Outline.from_vertices(rows[:, 0] + 1j * rows[:, 1], rows[:, 2])


def _convert_to_rows(chain: list[Edge]) -> np.ndarray:
    return np.array([[edge.start.real, edge.start.imag, edge.bulge] for edge in chain])


def _format_point(point: complex | None) -> str:
    assert point is not None
    return f"({point.real + 0:.6g}, {point.imag + 0:.6g})"
