"""Quadrature for the pairs of panels on which a kernel is singular or nearly singular.

The parameter square of each such pair is divided into cells. A cell is the product of an interval of the
panel of x, the test point, and an interval of the panel of y, the source point.
"""

from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...geometry.outline import Outline, compute_segment_distance
from ...numerics.quadrature import build_gauss_nodes, build_gauss_rule, build_moment_matrix, evaluate_legendre
from .panel_images import PanelImages

MIN_SEPARATION_RATIO = 0.7  # Distance over length, from which two intervals need only a tensor Gauss rule.
CUSP_ANGLE = 1.6  # Radians. With a larger turning angle, two adjacent panels are close along their length.
MAX_CELL_COUNT = 100_000  # Ends the subdivision of walls that nearly touch along their length.


class PointPairs(NamedTuple):
    """Pairs of points x and y on the wall. The arrays broadcast against each other."""

    distance: np.ndarray
    displacement: np.ndarray  # x - y
    tangent_x: np.ndarray  # dx/dt
    tangent_y: np.ndarray  # dy/dt


KernelFunction = Callable[[PointPairs], list[np.ndarray]]  # Evaluates several kernels at once.


class Singularity(Enum):
    """Where in a cell x equals y, so that the kernel is singular."""

    NONE = auto()
    CORNER = auto()
    DIAGONAL = auto()


class PanelIntervals(NamedTuple):
    """Intervals of the parameter t on panels. An interval is reversed if `start` exceeds `stop`."""

    panel: np.ndarray  # The index of the panel.
    start: np.ndarray
    stop: np.ndarray

    @classmethod
    def concatenate(cls, parts: list[PanelIntervals]) -> PanelIntervals:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def select(self, index: np.ndarray) -> PanelIntervals:
        return PanelIntervals(self.panel[index], self.start[index], self.stop[index])

    def extract_curves(self, panels: Outline) -> Outline:
        return panels[self.panel].extract_interval(self.start, self.stop)

    def bisect(self, is_marked: np.ndarray) -> PanelIntervals:
        """Return two intervals for each: its halves where `is_marked`, and otherwise two copies."""
        midpoint = (self.start + self.stop) / 2
        first_half = self._replace(stop=np.where(is_marked, midpoint, self.stop))
        second_half = self._replace(start=np.where(is_marked, midpoint, self.start))
        return PanelIntervals.concatenate([first_half, second_half])

    def compute_restriction(self, order: int) -> np.ndarray:
        """Expand the `order` polynomials of each panel in those of its interval, times the interval's width.

        The shape is (interval, degree on the panel, degree on the interval).
        """
        width = (self.stop - self.start)[:, None]
        values = evaluate_legendre(self.start[:, None] + width * build_gauss_nodes(order), order)
        return values.transpose(0, 2, 1) @ build_moment_matrix(order, order) * abs(width)[..., None]


class Cells(NamedTuple):
    """Cells with the same type of singularity."""

    x: PanelIntervals
    y: PanelIntervals
    singularity: Singularity


class CellQuadrature:
    """The points and weights with which a set of cells contributes to Galerkin matrices."""

    def __init__(
        self,
        cells: Cells,
        panels: Outline,
        images: PanelImages,
        order: int,
        point_count: int,
        with_tangents: bool,
    ) -> None:
        """Prepare `cells` of `panels` for `order` polynomials, with about `point_count` points per axis.

        Without `with_tangents`, the kernels receive only the distances.
        """
        x, y, singularity = cells
        x_curves = x.extract_curves(panels)
        y_curves = y.extract_curves(panels)
        s, s_minus_t, self.weights = build_cell_rule(point_count, order, singularity)
        t = s - s_minus_t
        if singularity is Singularity.NONE:
            nodes = build_gauss_nodes(point_count)
            displacement = x_curves.evaluate(nodes)[:, :, None] - y_curves.evaluate(nodes)[:, None, :]
            displacement = displacement.reshape(len(x_curves), len(s))
        else:  # Both curves start at the same point. Chords from it avoid cancellation in x - y.
            displacement = x_curves.compute_chord(t, s_minus_t) + (
                x_curves.compute_chord(0.0, t) - y_curves.compute_chord(0.0, t)
            )
        self.pairs = PointPairs(abs(displacement), *[np.empty(0)] * 3)
        if with_tangents:
            tangent_x = x_curves.evaluate_tangent(s) / (x.stop - x.start)[:, None]
            tangent_y = y_curves.evaluate_tangent(t) / (y.stop - y.start)[:, None]
            self.pairs = PointPairs(abs(displacement), displacement, tangent_x, tangent_y)
        self.row_transform = x.compute_restriction(order) * images.get_row_factors(x.panel, y.panel)
        self.column_transform = y.compute_restriction(order).mT * images.get_column_factors(y.panel)
        blocks, block_of_cell = np.unique(images.get_block_indices(x.panel, y.panel), return_inverse=True)
        self.reflections, self.rows, self.columns = np.unravel_index(blocks, images.block_shape)
        cell_count = len(block_of_cell)
        self.summation = sparse.csr_array((np.ones(cell_count), (block_of_cell, np.arange(cell_count))))

    def add_integrals(self, evaluate_kernels: KernelFunction, matrices: list[np.ndarray]) -> None:
        """Add each kernel's integrals to one of `matrices`, as (reflection, degree, panel, degree, panel)."""
        for values, matrix in zip(evaluate_kernels(self.pairs), matrices, strict=True):
            integrals = (values @ self.weights).reshape(self.row_transform.shape)
            blocks = self.row_transform @ integrals @ self.column_transform
            sums = self.summation @ blocks.reshape(len(blocks), -1)
            matrix[self.reflections, :, self.rows, :, self.columns] += sums.reshape(-1, *blocks.shape[1:])


@cache
def build_cell_rule(
    point_count: int, order: int, singularity: Singularity
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the nodes s and s - t of a rule, and its weights times the products P_i(s) P_j(t).

    The weights have shape (node, `order`²). Without a `singularity`, the rule covers the unit square with
    `point_count` points per axis. With one, it covers the triangle t < s by Duffy's substitution (SIAM
    J. Numer. Anal. 19, 1260, 1982).
    """
    is_singular = singularity is not Singularity.NONE
    # A graded rule needs more points to integrate the polynomials exactly when the kernel is constant.
    grading = 1 if not is_singular else 2 if point_count <= 10 else 3
    u, du = build_gauss_rule(grading * (point_count - 1) + 1, grading)
    v, dv = (
        build_gauss_rule(5 * point_count // 2 - 2, 5)
        if singularity is Singularity.DIAGONAL
        else build_gauss_rule(point_count)
    )
    s = np.repeat(u, len(v))
    s_minus_t = np.outer(u, v).ravel() if is_singular else s - np.tile(v, len(u))
    weights = np.outer(du * u if is_singular else du, dv).reshape(-1, 1, 1)
    products = (
        weights
        * evaluate_legendre(s, order)[:, :, None]
        * evaluate_legendre(s - s_minus_t, order)[:, None, :]
    )
    return s, s_minus_t, products.reshape(len(s), -1)


def generate_cells(panels: Outline, is_far: np.ndarray, images: PanelImages) -> Iterator[Cells]:
    """Yield the cells of all representative pairs of `panels` that the upper triangle `is_far` excludes."""

    def select_representatives(x: PanelIntervals, y: PanelIntervals) -> tuple[PanelIntervals, PanelIntervals]:
        is_representative = images.is_representative(x.panel, y.panel)
        return x.select(is_representative), y.select(is_representative)

    concatenate = PanelIntervals.concatenate
    index = np.arange(len(panels))
    previous_index = np.roll(index, 1)
    zeros = np.zeros(len(panels))
    ones = np.ones(len(panels))
    full = PanelIntervals(index, zeros, ones)

    # Adjacent panels meet in a cell with sides of equal length, so that a cusp lies along its diagonal.
    length_ratio = abs(panels.velocity / panels.evaluate_tangent(1.0)[previous_index, 0])
    is_cusp = abs(panels.exterior_angles) > CUSP_ANGLE
    # Without a cusp, lengths within a factor of two count as equal.
    length_ratio[abs(np.log(length_ratio)) < np.where(is_cusp, 1e-6, 0.7)] = 1
    before_vertex = PanelIntervals(previous_index, ones, 1 - np.minimum(length_ratio, 1))
    after_vertex = PanelIntervals(index, zeros, np.minimum(1 / length_ratio, 1))
    x = concatenate([before_vertex, after_vertex])
    y = concatenate([after_vertex, before_vertex])
    is_cusp = np.tile(is_cusp, 2)
    diagonal = concatenate([full, x.select(is_cusp)]), concatenate([full, y.select(is_cusp)])
    yield Cells(*select_representatives(*diagonal), Singularity.DIAGONAL)
    yield Cells(*select_representatives(x.select(~is_cusp), y.select(~is_cusp)), Singularity.CORNER)

    is_near = np.triu(~is_far, 2)
    is_near[0, -1] = False  # The first and the last panel are adjacent.
    rows, columns = np.nonzero(is_near)
    remainder_before = PanelIntervals(previous_index, zeros, before_vertex.stop).select(length_ratio < 1)
    remainder_after = PanelIntervals(index, after_vertex.stop, ones).select(length_ratio > 1)
    x = concatenate([remainder_before, full.select(previous_index[length_ratio > 1]), full.select(rows)])
    y = concatenate([full.select(length_ratio < 1), remainder_after, full.select(columns)])
    yield _subdivide_until_separated(panels, *select_representatives(x, y))


def _subdivide_until_separated(panels: Outline, x: PanelIntervals, y: PanelIntervals) -> Cells:
    """Bisect the longer interval of each pair from `x` and `y` until MIN_SEPARATION_RATIO holds."""
    separated_x, separated_y = [], []
    while True:
        x_curves = x.extract_curves(panels)
        y_curves = y.extract_curves(panels)
        endpoints = np.array([x_curves.start, x_curves.end, y_curves.start, y_curves.end])
        distance = compute_segment_distance(endpoints, endpoints[[2, 2, 0, 0]], endpoints[[3, 3, 1, 1]]).min(
            axis=0
        )
        x_length = abs(x_curves.end - x_curves.start)
        y_length = abs(y_curves.end - y_curves.start)
        is_separated = distance > MIN_SEPARATION_RATIO * np.maximum(x_length, y_length)
        is_separated |= len(distance) > MAX_CELL_COUNT
        separated_x.append(x.select(is_separated))
        separated_y.append(y.select(is_separated))
        if is_separated.all():
            x, y = PanelIntervals.concatenate(separated_x), PanelIntervals.concatenate(separated_y)
            return Cells(x, y, Singularity.NONE)
        is_x_longer = (x_length > y_length)[~is_separated]
        x = x.select(~is_separated).bisect(is_x_longer)
        y = y.select(~is_separated).bisect(~is_x_longer)
