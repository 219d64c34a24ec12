"""The index maps and signs that reduce the Galerkin matrices of a wall by its mirror symmetries.

The first half or quarter of the panels lie in the fundamental domain, and every other panel is a mirror image
of one of them. Of all pairs of panels that are images of each other, only one is integrated.
"""

import numpy as np

from ...geometry.outline import Outline
from ..symmetry import Mirrors, list_reflections


class PanelImages:
    """Maps each panel to its fundamental panel, and to the reflection that relates the two."""

    def __init__(self, panels: Outline, mirrors: Mirrors, order: int) -> None:
        """Take `panels` as `unfold_outline` orders them, with `order` Legendre polynomials on each."""
        self.reflection_count = len(list_reflections(mirrors))
        self.fundamental_count = count = len(panels) // self.reflection_count
        self.block_shape = self.reflection_count, count, count
        sector, position = np.divmod(np.arange(len(panels)), count)
        is_reversed = sector % 2 == 1
        self.fundamental_index = np.where(is_reversed, count - 1 - position, position)
        # Reversing a panel negates its odd polynomials. The shape is (panel, degree).
        self.polynomial_signs = np.where(is_reversed[:, None], (-1.0) ** np.arange(order), 1)
        # The index has one bit per mirror, so the composition of two reflections is an exclusive or.
        has_x_mirror, has_y_mirror = mirrors
        midpoint = panels.middle[sector * count]
        x_bit = has_x_mirror & (midpoint.real < 0)
        y_bit = has_y_mirror & (midpoint.imag < 0)
        self.reflection_index = x_bit * (1 + has_y_mirror) + y_bit

    def is_representative(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return whether each pair of the panel indices `rows` and `columns` is one that is integrated."""
        return np.minimum(rows, columns) <= self.fundamental_index[np.maximum(rows, columns)]

    def get_block_indices(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the flat index in `block_shape` of each pair of the panel indices `rows` and `columns`."""
        reflection = self.reflection_index[rows] ^ self.reflection_index[columns]
        indices = reflection, self.fundamental_index[rows], self.fundamental_index[columns]
        return np.ravel_multi_index(indices, self.block_shape)

    def get_row_factors(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the factors for the rows of each pair's block, with shape (pair, degree, 1).

        The pair of a panel and its image is also added by the transpose, so its factors are halved.
        """
        is_self_image = (self.fundamental_index[rows] == self.fundamental_index[columns]) & (rows != columns)
        return (self.polynomial_signs[rows] / (1 + is_self_image[:, None]))[:, :, None]

    def get_column_factors(self, columns: np.ndarray) -> np.ndarray:
        """Return the factors for the columns of each pair's block, with shape (pair, 1, degree)."""
        return self.polynomial_signs[columns, None, :]

    def extend_even_density(self, density: np.ndarray) -> np.ndarray:
        """Extend an even `density` from shape (degree, fundamental panel) to (degree, panel)."""
        return density[:, self.fundamental_index] * self.polynomial_signs.T
