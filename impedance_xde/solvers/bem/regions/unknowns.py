"""The basis functions on a mesh, and the indices of their unknowns.

The axial fields e and h, which are E_z and H_z over k₀, are continuous over all interfaces, junctions
included. Their basis is hat functions at the nodes and bubble functions on the panels. The tangential fields
H_τ and E_τ are densities: Legendre polynomials per unit of a panel's parameter, along its direction. The
derivative of an axial function is a density.

The rank of a function counts degrees down from the top: it is 0 for a panel's highest degree, 1 for the next.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ....physics.interfaces import CONDUCTOR, RESOLUTION
from ...symmetry import Mirrors, Parity, compute_parity
from ..shape_functions import compute_shape_functions
from .mesh import InterfaceMesh

# The error estimate uses two ranks, because on a symmetric panel every second degree contributes nothing.
ESTIMATOR_RANK_COUNT = 2


@dataclass(frozen=True, eq=False)
class MediumBasis:
    """The basis functions on one medium's boundary, whose tangent τ has the medium on its left.

    The matrices hold Legendre coefficients, with shape (panel × degree, function).
    """

    axial_indices: np.ndarray  # Among the axial functions of the whole mesh.
    density_indices: np.ndarray  # Among the densities of the whole mesh.
    axial: sparse.csr_array
    axial_derivative: sparse.csr_array  # Along τ.
    density: sparse.csr_array  # Oriented along τ.

    @cached_property
    def transposes(self) -> tuple[sparse.csr_array, ...]:
        """The transposes of `axial`, `axial_derivative` and `density`."""
        return tuple(matrix.T.tocsr() for matrix in (self.axial, self.axial_derivative, self.density))

    @cached_property
    def mixed_mass(self) -> np.ndarray:
        """The integrals of the products of two functions, with shape (density, axial function)."""
        return (self.density.T @ self.axial).toarray()


class RowLayout(NamedTuple):
    """The order of the rows of a linear system: first the coarse unknowns, then those of the estimator."""

    row_indices: np.ndarray  # For each unknown. Those constrained to zero share the extra row `row_count`.
    coarse_count: int
    estimator_panels: np.ndarray  # The panel index of each row after the coarse ones.
    estimator_ranks: np.ndarray  # The rank of each of those rows.

    @classmethod
    def build(cls, is_free: np.ndarray, ranks: np.ndarray, panels: np.ndarray) -> RowLayout:
        """Order the unknowns where `is_free`, given the rank and the panel index of each unknown."""
        estimator = np.flatnonzero(is_free & (ranks < ESTIMATOR_RANK_COUNT))
        unknowns = np.r_[np.flatnonzero(is_free & (ranks >= ESTIMATOR_RANK_COUNT)), estimator]
        row_indices = np.full(len(is_free), len(unknowns))
        row_indices[unknowns] = np.arange(len(unknowns))
        return cls(row_indices, len(unknowns) - len(estimator), panels[estimator], ranks[estimator])

    @property
    def row_count(self) -> int:
        return self.coarse_count + len(self.estimator_panels)


class Unknowns:
    """The global numbering of the unknowns: all of e, then of h, then of H_τ, then of E_τ."""

    def __init__(self, mesh: InterfaceMesh, mirrors: Mirrors) -> None:
        self.mesh = mesh
        self.mirrors = mirrors
        self.polynomial_count = mesh.polynomial_count
        _, first_occurrence, nodes = np.unique(mesh.panels.nodes, return_index=True, return_inverse=True)
        self.node_count = len(first_occurrence)
        self.node_positions = np.column_stack([mesh.curves.start, mesh.curves.end]).ravel()[first_occurrence]
        # The next three arrays have shape (panel, function). An index is -1 beyond the panel's order.
        has_degree = np.arange(self.polynomial_count - 1) < mesh.orders[:, None]
        self.density_indices = _enumerate_mask(has_degree, 0)
        self.axial_indices = np.hstack(
            [nodes.reshape(-1, 2), _enumerate_mask(has_degree[:, 1:], self.node_count)]
        )
        self.axial_count = self.axial_indices.max() + 1
        self.density_count = self.density_indices.max() + 1
        self.density_panels, degrees = np.nonzero(has_degree)
        self.density_ranks = mesh.orders[self.density_panels] - 1 - degrees
        self._is_bubble_derivative = degrees > 0

    def build_basis(self, medium: int) -> MediumBasis:
        """Return the functions on the boundary of the medium whose index is `medium`."""
        orientation = self.mesh.panels.get_orientation(medium)
        is_boundary = orientation != 0
        sign = orientation[is_boundary, None, None]
        values, derivatives = compute_shape_functions(self.polynomial_count)
        identity = np.eye(self.polynomial_count, self.polynomial_count - 1)
        axial_indices, axial = _scatter_blocks(self.axial_indices[is_boundary], values * abs(sign))
        _, axial_derivative = _scatter_blocks(self.axial_indices[is_boundary], derivatives * sign)
        density_indices, density = _scatter_blocks(self.density_indices[is_boundary], identity * sign)
        return MediumBasis(axial_indices, density_indices, axial, axial_derivative, density)

    def get_global_indices(self, basis: MediumBasis) -> np.ndarray:
        """Return the indices of the unknowns e, h, H_τ and E_τ of `basis`, concatenated."""
        e = basis.axial_indices
        h_tau = 2 * self.axial_count + basis.density_indices
        return np.r_[e, self.axial_count + e, h_tau, self.density_count + h_tau]

    def build_layout(self, parity: Parity) -> RowLayout:
        """Return the rows for a field whose E_z has `parity`, and whose H_z has the opposite parity.

        E_z and E_τ are zero on a perfect conductor, and an odd axial field is zero on the mirror axis.
        """
        is_on_conductor = (self.mesh.panels.sides == CONDUCTOR).any(axis=1)
        has_e = ~self._find_zeros_on_axes(parity)
        has_e[[index for index in self.axial_indices[is_on_conductor].ravel() if index >= 0]] = False
        has_h = ~self._find_zeros_on_axes(get_opposite_parity(parity, self.mirrors))
        has_h_tau = np.ones(self.density_count, bool)
        has_e_tau = ~is_on_conductor[self.density_panels]
        node_zeros = np.zeros(self.node_count, int)  # Hat functions are coarse, so their panel is not used.
        axial_panels = np.r_[node_zeros, self.density_panels[self._is_bubble_derivative]]
        axial_ranks = np.r_[node_zeros + ESTIMATOR_RANK_COUNT, self.density_ranks[self._is_bubble_derivative]]
        return RowLayout.build(
            np.r_[has_e, has_h, has_h_tau, has_e_tau],
            np.r_[axial_ranks, axial_ranks, self.density_ranks, self.density_ranks],
            np.r_[axial_panels, axial_panels, self.density_panels, self.density_panels],
        )

    def _find_zeros_on_axes(self, parity: Parity) -> np.ndarray:
        """Return whether each axial function is a hat function on an axis about which `parity` is odd."""
        distances = abs(np.column_stack([self.node_positions.real, self.node_positions.imag]))
        is_on_axis = distances < 3 * RESOLUTION * self.mesh.panels.size
        is_zero = (is_on_axis & np.array(parity, bool)).any(axis=1)
        return np.pad(is_zero, (0, self.axial_count - self.node_count))


def get_opposite_parity(parity: Parity, mirrors: Mirrors) -> Parity:
    """Return `parity` with even and odd exchanged for each of `mirrors`."""
    return compute_parity((parity[0] + 1, parity[1] + 1), mirrors)


def _enumerate_mask(mask: np.ndarray, first_index: int) -> np.ndarray:
    """Return consecutive indices from `first_index` where `mask` is set, and -1 elsewhere."""
    return np.where(mask, first_index + np.cumsum(mask).reshape(mask.shape) - 1, -1)


def _scatter_blocks(indices: np.ndarray, blocks: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
    """Return the distinct non-negative `indices`, and a matrix of `blocks` with one column for each.

    `indices` has shape (panel, function), and `blocks` has shape (panel, degree, function).
    """
    unique_indices = np.unique(indices[indices >= 0])
    panel, degree, function = np.nonzero((blocks != 0) & (indices >= 0)[:, None, :])
    rows = panel * blocks.shape[1] + degree
    columns = np.searchsorted(unique_indices, indices[panel, function])
    shape = len(indices) * blocks.shape[1], len(unique_indices)
    return unique_indices, sparse.csr_array((blocks[panel, degree, function], (rows, columns)), shape)
