"""The chamber cut into cells, on which Gauss rules indices the collocation points."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely
from scipy import special

from ....geometry.outline import Outline, convert_to_xy, cross
from ....numerics.quadrature import build_gauss_rule
from ...symmetry import fold_outline, unfold_outline
from ..problem import NetworkProblem
from .points import Points

# Chosen for the fewest points that pass the check on finer rules, on the survey's chambers.
CELL_SIZE = 1.3  # Over the length on which the free field varies.
MIN_LENGTH_SCALE = 1e-3
RING_RATIO = 2.2  # Of the outer radius to the inner.
MIN_RE_ENTRANT_ANGLE = 0.5  # Radians. Cells shrink towards sharper corners than this,
MAX_GRADED_CORNERS = 12  # or to the nearest so many of them.
QUADRATIC_GRADING_ANGLE, CUBIC_GRADING_ANGLE = (
    1e-3,
    0.03,
)  # Radians. Above each, points cluster more strongly at the end of a panel.


class Sectors(NamedTuple):
    """The parts of fans between two fractions of the way from apex to edge."""

    edges: Outline
    apex: np.ndarray
    inner: np.ndarray
    outer: np.ndarray
    wedge: np.ndarray  # Which edge of the fans each one came from.

    def evaluate(self, t: np.ndarray, s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the points, as (sector, t, s), and the area that dt ds covers there."""
        rays = self.edges.evaluate(t) - self.apex[:, None]
        width = (self.outer - self.inner)[:, None]
        radii = (self.inner[:, None] + width * s)[:, None]
        area = (cross(rays, self.edges.evaluate_tangent(t)) * width)[..., None] * radii
        return self.apex[:, None, None] + rays[..., None] * radii, area

    def select(self, index: np.ndarray) -> Sectors:
        return Sectors(
            self.edges[index], self.apex[index], self.inner[index], self.outer[index], self.wedge[index]
        )

    def grade_toward_corners(self, outline: Outline) -> Sectors:
        """Halve sectors around the nearest re-entrant corners, where the field is singular."""
        corners = np.flatnonzero(outline.exterior_angles < -MIN_RE_ENTRANT_ANGLE)
        corners = corners[abs(outline.start[corners]).argsort()[:MAX_GRADED_CORNERS]]
        finest = np.minimum(outline.shorter_side_lengths, abs(outline.start))[corners] / 2
        sectors = self
        while len(corners):
            z, _ = sectors.evaluate(np.linspace(0, 1, 5), np.linspace(0, 1, 5))
            size = (4 * abs(z[..., None] - outline.start[corners]) + finest).min(axis=(1, 2, 3))
            is_too_wide = abs(z[:, 0, -1] - z[:, -1, -1]) > size
            is_too_deep = abs(z[:, 2, 0] - z[:, 2, -1]) > size
            if not (is_too_wide | is_too_deep).any():
                break
            parent = np.repeat(np.arange(len(is_too_wide)), 1 + is_too_wide)
            narrower = sectors.select(parent)._replace(edges=sectors.edges.split(is_too_wide))
            sectors = narrower._bisect_radially(is_too_deep[parent])
        return sectors

    def _bisect_radially(self, is_marked: np.ndarray) -> Sectors:
        middle = (self.inner + self.outer) / 2
        return self.select(np.r_[np.arange(len(is_marked)), np.flatnonzero(is_marked)])._replace(
            inner=np.r_[self.inner, middle[is_marked]],
            outer=np.r_[np.where(is_marked, middle, self.outer), self.outer[is_marked]],
        )


def _build_rings(edges: Outline, apexes: np.ndarray, beam_scale: float) -> Sectors:
    """Cut the fans about the beam into rings that grow with their distance from it."""
    radius_ratio = np.maximum(np.where(apexes == 0, abs(edges.middle) / beam_scale, 1), 1.1)
    counts = np.ceil(np.log(radius_ratio) / np.log(RING_RATIO)).astype(int)
    wedge = np.repeat(np.arange(len(edges)), counts)
    ring = np.concatenate([np.arange(count) for count in counts])
    inner, outer = (radius_ratio[wedge] ** ((ring + n) / counts[wedge] - 1) for n in (0, 1))
    return Sectors(edges[wedge], apexes[wedge], inner * (ring > 0), outer, wedge)


class Cells:
    """The chamber as fans: each piece of an edge with the point from which it is offsets.

    A convex chamber is one fan about the beam. Cells grow with their distance from the beam.
    """

    def __init__(self, problem: NetworkProblem) -> None:
        self.problem = problem
        self.outline = problem.problem.outline
        self.image_count = 2 ** sum(problem.mirrors)
        self.wall = fold_outline(self.outline.refine(self._compute_cell_size, np.pi / 4), problem.mirrors)
        angles = unfold_outline(self.wall, problem.mirrors).exterior_angles
        self.end_angles = abs(np.stack([angles, np.roll(angles, -1)], axis=1))[
            : len(self.wall)
        ]  # At both ends.
        fans = list(self._generate_fans())
        self.edges = Outline.join(edges for _, edges in fans)
        apexes = np.concatenate([np.full(len(edges), apex) for apex, edges in fans])
        self.sectors = _build_rings(self.edges, apexes, problem.beam_scale).grade_toward_corners(self.outline)

    def _compute_cell_size(self, z: np.ndarray) -> np.ndarray:
        return CELL_SIZE * np.maximum(self.problem.problem.source.estimate_length_scale(z), MIN_LENGTH_SCALE)

    def _generate_fans(self) -> Iterator[tuple[complex, Outline]]:
        """Triangulate, then merge triangles for as long as one apex sees all of them."""
        nodes = self.wall.start if self.image_count == 1 else np.r_[self.wall.start, self.wall.end[-1], 0]
        node_indices = {complex(z): i for i, z in enumerate(nodes)}
        pieces = shapely.constrained_delaunay_triangles(shapely.Polygon(convert_to_xy(nodes))).geoms
        triangles = sorted(pieces, key=shapely.Point(0, 0).distance)
        opposite_vertex: dict[tuple[int, int], int] = {}  # The vertex to the left of each directed edge.
        for triangle in shapely.orient_polygons(triangles):
            a, b, c = (node_indices[complex(*p)] for p in triangle.exterior.coords[:3])
            opposite_vertex |= {(a, b): c, (b, c): a, (c, a): b}

        def remove_triangle(a: int, b: int) -> int:
            c = opposite_vertex.pop((a, b))
            del opposite_vertex[b, c], opposite_vertex[c, a]
            return c

        apex = None
        while opposite_vertex:
            a, b = next(iter(opposite_vertex))
            c = remove_triangle(a, b)
            apex = 0j if apex is None else nodes[[a, b, c]].mean()
            offsets = nodes - apex
            front = [(a, b), (b, c), (c, a)]
            boundary = []
            while front:
                a, b = front.pop()
                neighbor = opposite_vertex.get((b, a))
                if (
                    neighbor is not None
                    and cross(offsets[[a, neighbor]], offsets[[neighbor, b]]).min() > -1e-12
                ):
                    front += [(a, remove_triangle(b, a)), (neighbor, b)]
                else:
                    boundary.append((a, b))
            begin, end = np.array(boundary).T
            is_on_wall = (end == (begin + 1) % len(nodes)) & (begin < len(self.wall))
            is_chord = ~is_on_wall & (cross(offsets[begin], offsets[end]) > 1e-12)
            chords = Outline.from_lines(nodes[begin[is_chord]], nodes[end[is_chord]])
            chords = chords.refine(lambda z: CELL_SIZE * np.maximum(abs(z), 1), np.pi)
            edges = Outline.join([self.wall[begin[is_on_wall]], chords])
            yield apex, edges[abs(cross(edges.middle - apex, edges.end - edges.start)) > 1e-13]

    def _count_points(self, pieces: Outline, order: float) -> np.ndarray:
        """Short pieces need fewer points, down to a fifth."""
        fraction = np.minimum(pieces.lengths / self._compute_cell_size(pieces.middle) * 2, 1)
        return np.ceil(order * np.maximum(fraction**0.5, 0.2)).astype(int)

    def build_points(self, order: int, wall_order: int) -> Points:
        """Return the Gauss points of `order` in the cells and of `wall_order` on the wall."""
        interior, area, wedge = map(np.concatenate, zip(*self._generate_interior_points(order), strict=True))
        wall, step = map(np.concatenate, zip(*self._generate_wall_points(wall_order), strict=True))
        return Points(
            interior=interior,
            area=area * self.image_count,
            depth=self.outline.compute_distance(interior),
            wall=wall,
            length=abs(step) * self.image_count,
            normal=-1j * step / abs(step),
            wedge=wedge,
        )

    def _generate_interior_points(self, order: int) -> Iterator[tuple[np.ndarray, ...]]:
        counts = self._count_points(self.edges, order)[self.sectors.wedge]
        s, ds = build_gauss_rule(order)
        for count in np.unique(counts):
            sectors = self.sectors.select(counts == count)
            t, dt = build_gauss_rule(count)
            z, area = sectors.evaluate(t, s)
            yield z.ravel(), (area * np.outer(dt, ds)).ravel(), np.repeat(sectors.wedge, count * order)

    def _generate_wall_points(self, order: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the points, and dz at each."""
        wall = self.wall
        counts = self._count_points(wall, order)
        # Gradients are singular at corners; substituting t = s² or s³ makes them integrable.
        grading = 1 + (self.end_angles > QUADRATIC_GRADING_ANGLE) + (self.end_angles > CUBIC_GRADING_ANGLE)
        kinds = np.column_stack([counts, grading])
        for count, p, q in np.unique(kinds, axis=0):
            indices = np.flatnonzero((kinds == (count, p, q)).all(axis=1))
            s, ds = build_gauss_rule(count + (p + q - 2) * order // 6)
            t = special.betainc(p, q, s)
            dt = ds * s ** (p - 1) * (1 - s) ** (q - 1) / special.beta(p, q)
            yield wall[indices].evaluate(t).ravel(), (wall[indices].evaluate_tangent(t) * dt).ravel()
