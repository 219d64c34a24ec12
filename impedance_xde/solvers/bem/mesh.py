"""The assembly of Galerkin matrices in Legendre polynomials on the panels of a wall.

The order is the number of polynomials on each panel. Unknowns are sorted by degree and then by panel, so the
matrix of a lower order is a leading block. A density is a polynomial per unit of the panel's parameter t, and
not per unit length.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...geometry.outline import Outline
from ...numerics.quadrature import build_gauss_nodes, build_moment_matrix
from ..symmetry import Mirrors
from .near_field import CellQuadrature, KernelFunction, PointPairs, generate_cells
from .panel_images import PanelImages

POINT_PAIR_CHUNK_SIZE = 2**20


class FarFieldChunk(NamedTuple):
    """Pairs of well-separated panels."""

    pairs: PointPairs  # Their Gauss points, with shape (pair of panels, node of x, node of y).
    rows: np.ndarray  # The index of the panel of x.
    columns: np.ndarray  # The index of the panel of y.


class WallMesh:
    """The panels of a wall, with quadrature rules that are independent of κ."""

    def __init__(
        self, panels: Outline, order: int, quadrature_tolerance: float, with_tangents: bool, mirrors: Mirrors
    ) -> None:
        """Prepare `panels` for `order` polynomials each, to the relative `quadrature_tolerance`.

        All kernels but that of the single layer need `with_tangents`. With `mirrors`, only the panels in the
        fundamental domain have unknowns.
        """
        self.panels = panels
        self.order = order
        self.mirrors = mirrors
        self.with_tangents = with_tangents
        self.images = PanelImages(panels, mirrors, order)
        self.fundamental_panels = panels[: self.images.fundamental_count]

        # Each Gauss point gains about one digit.
        point_count = max(order + 2, int(np.ceil(-np.log(quadrature_tolerance) / 2.3)))
        # The error of a Gauss rule falls as (4 distance/length + 2)^(-2 order).
        min_far_ratio = max(1.0, (quadrature_tolerance ** (-0.5 / order) - 2) / 4)
        lengths = panels.lengths
        distances = abs(panels.middle[:, None] - panels.middle) - np.add.outer(lengths, lengths) / 2
        is_far = np.triu(distances > min_far_ratio * np.maximum.outer(lengths, lengths))
        self._near_field = [
            CellQuadrature(cells, panels, self.images, order, point_count, with_tangents)
            for cells in generate_cells(panels, is_far, self.images)
            if len(cells.x.panel)
        ]
        self._is_far = is_far & self.images.is_representative(*np.indices(is_far.shape, sparse=True))
        self._far_nodes = panels.evaluate(build_gauss_nodes(order))
        self._far_tangents = panels.evaluate_tangent(build_gauss_nodes(order))

        self._samples_per_panel = point_count + 2
        t = build_gauss_nodes(self._samples_per_panel)
        self.sample_points = self.fundamental_panels.evaluate(t).ravel()
        self.sample_normals = (
            -1j * self.fundamental_panels.evaluate_tangent(t).ravel()
        )  # Outward, of length |dz/dt|.

    def project_samples(self, values: np.ndarray) -> np.ndarray:
        """Convert `values` of shape (sample point, function) to Legendre coefficients (unknown, function)."""
        values_by_panel = values.reshape(len(self.fundamental_panels), self._samples_per_panel, -1)
        coefficients = build_moment_matrix(self._samples_per_panel, self.order).T @ values_by_panel
        return coefficients.swapaxes(0, 1).reshape(-1, values.shape[1])

    def assemble_half_matrices(self, evaluate_kernels: KernelFunction, kernel_count: int) -> list[np.ndarray]:
        """Integrate each of `kernel_count` kernels k(x, y) over one of the two orderings of every pair x, y.

        Each result has shape (reflection, unknown, unknown). The full matrix of k(x, y) is its half plus the
        transpose of the half of k(y, x).
        """
        order = self.order
        images = self.images
        reflection_count, panel_count, _ = images.block_shape
        projection = build_moment_matrix(order, order)
        shape = reflection_count, order, panel_count, order, panel_count
        matrices = [np.zeros(shape) for _ in range(kernel_count)]
        for pairs, rows, columns in self._cached_far_field or self._generate_far_field():
            reflections, block_rows, block_columns = np.unravel_index(
                images.get_block_indices(rows, columns), images.block_shape
            )
            factors = images.get_row_factors(rows, columns) * images.get_column_factors(columns)
            for values, matrix in zip(evaluate_kernels(pairs), matrices, strict=True):
                blocks = np.tensordot(np.tensordot(values, projection, (1, 0)), projection, (1, 0))
                matrix[reflections, :, block_rows, :, block_columns] = blocks * factors
        for quadrature in self._near_field:
            quadrature.add_integrals(evaluate_kernels, matrices)
        return [matrix.reshape(reflection_count, order * panel_count, -1) for matrix in matrices]

    @cached_property
    def _cached_far_field(self) -> list[FarFieldChunk]:
        """All chunks if together they have fewer than POINT_PAIR_CHUNK_SIZE pairs, and otherwise none."""
        is_small = self._is_far.sum() * self.order**2 < POINT_PAIR_CHUNK_SIZE
        return list(self._generate_far_field()) if is_small else []

    def _generate_far_field(self) -> Iterator[FarFieldChunk]:
        rows_per_chunk = max(1, POINT_PAIR_CHUNK_SIZE // (len(self.panels) * self.order**2))
        for first_row in range(0, len(self.fundamental_panels), rows_per_chunk):
            rows, columns = np.nonzero(self._is_far[first_row : first_row + rows_per_chunk])
            rows += first_row
            displacement = self._far_nodes[rows, :, None] - self._far_nodes[columns, None, :]
            tangents = self._far_tangents[rows, :, None], self._far_tangents[columns, None]
            yield FarFieldChunk(PointPairs(abs(displacement), displacement, *tangents), rows, columns)
