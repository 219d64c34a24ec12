"""The boundary of one medium, and the Galerkin matrices of its operators in Legendre polynomials."""

from typing import NamedTuple

import numpy as np

from ....geometry.curves import Curves
from ....numerics.quadrature import build_gauss_nodes, build_moment_matrix
from ....physics.interfaces import CONDUCTOR
from ....physics.round_pipe import MAX_DAMPING_EXPONENT
from ...symmetry import Mirrors, Parity, build_sign_matrix, list_reflections, reflect_curves
from .mesh import InterfaceMesh
from .potentials import OPERATOR_COUNT, SINGLE_LAYER, LayerPotentials, Targets, WavenumberBand

FIELD_PAIR_CHUNK_SIZE = 50_000  # Pairs of a field point and a panel.


class QuadratureSettings(NamedTuple):
    inner_digits: float  # The accuracy of the integrals over the source panels.
    extra_outer_points: int  # Gauss points on each test panel, in addition to the number of polynomials.


class MediumBoundary:
    """The panels that bound one medium, their mirror images, and the quadrature rules between them."""

    def __init__(
        self,
        curves: Curves,
        orientation: np.ndarray,
        mirrors: Mirrors,
        polynomial_count: int,
        quadrature: QuadratureSettings,
    ) -> None:
        """Take the `curves` in the fundamental domain of `mirrors`, with `polynomial_count` polynomials each.

        `orientation` is 1 for a curve that has the medium on its left, and otherwise -1.
        """
        self.curves = curves
        self.orientation = orientation
        self.mirrors = mirrors
        self.polynomial_count = polynomial_count
        self.quadrature = quadrature
        reflections = list_reflections(mirrors)
        self.unfolded_curves = Curves.join(reflect_curves(curves, reflection) for reflection in reflections)
        self.unfolded_orientation = np.concatenate([orientation * x * y for x, y in reflections])
        self.diameter = 2 * abs(np.r_[curves.start, curves.end]).max()
        self._potentials_by_band: dict[WavenumberBand, LayerPotentials] = {}

    def _get_band(self, nu: complex) -> WavenumberBand:
        is_propagating = nu.real < MAX_DAMPING_EXPONENT * nu.imag
        panel_phase = nu.imag * self.curves.lengths.max() if is_propagating else 0.0
        return WavenumberBand.from_wavenumber(nu, self.diameter, panel_phase, self.quadrature.inner_digits)

    def _build_potentials(self, targets: Targets, band: WavenumberBand) -> LayerPotentials:
        return LayerPotentials(
            targets,
            self.unfolded_curves,
            self.unfolded_orientation,
            self.polynomial_count,
            band,
            self.quadrature.inner_digits,
        )

    def _get_boundary_potentials(self, band: WavenumberBand, point_count: int) -> LayerPotentials:
        """Return the rules for `point_count` Gauss points on each panel. The two latest bands are cached."""
        if band not in self._potentials_by_band:
            panel_count = len(self.curves)
            t = build_gauss_nodes(point_count)
            z, tangent = self.curves.evaluate_with_tangent(t)
            tangent = tangent * self.orientation[:, None]
            panel = np.repeat(np.arange(panel_count), point_count)
            targets = Targets(z.ravel(), tangent.ravel(), panel, np.tile(t, panel_count))
            latest_entry = dict([*self._potentials_by_band.items()][-1:])
            self._potentials_by_band = latest_entry | {band: self._build_potentials(targets, band)}
        return self._potentials_by_band[band]

    def assemble_operators(self, nu: complex, parities: list[Parity]) -> dict[Parity, np.ndarray]:
        """Return the matrices at the wavenumber `nu`, for densities of each of `parities`.

        Each has shape (operator, test function, trial function), with functions sorted by panel, then degree.
        """
        panel_count = len(self.curves)
        function_count = panel_count * self.polynomial_count
        point_count = self.polynomial_count + self.quadrature.extra_outer_points
        potentials = self._get_boundary_potentials(self._get_band(nu), point_count).evaluate(nu)
        # The weights and signs are real, so a real view of complex potentials saves arithmetic.
        real_view = potentials.reshape(OPERATOR_COUNT * panel_count, point_count, -1).view(float)
        integrals = build_moment_matrix(point_count, self.polynomial_count).T @ real_view
        signs = build_sign_matrix(self.mirrors, parities)
        by_reflection = integrals.reshape(OPERATOR_COUNT * function_count, signs.shape[1], -1)
        by_parity = (signs @ by_reflection).view(potentials.dtype)
        return {
            parity: by_parity[:, index].reshape(OPERATOR_COUNT, function_count, -1)
            for index, parity in enumerate(parities)
        }

    def evaluate_single_layer(
        self, nu: complex, densities: dict[Parity, np.ndarray], z: np.ndarray
    ) -> np.ndarray:
        """Return the total potential of `densities`, each (panel × degree,), at `z` off the boundary."""
        unfolded_density = (build_sign_matrix(self.mirrors, densities).T @ [*densities.values()]).ravel()
        band = self._get_band(nu)._replace(cutoff_distance=np.inf)
        fields = []
        for points in np.array_split(z, len(z) * len(self.unfolded_curves) // FIELD_PAIR_CHUNK_SIZE + 1):
            count = len(points)
            targets = Targets(points, np.ones(count, complex), np.full(count, -1), np.zeros(count))
            potentials = self._build_potentials(targets, band).evaluate(nu)[SINGLE_LAYER]
            fields.append(potentials.reshape(count, -1) @ unfolded_density)
        return np.concatenate(fields)


def build_boundaries(
    mesh: InterfaceMesh, mirrors: Mirrors, quadrature: QuadratureSettings
) -> dict[int, MediumBoundary]:
    """Return the boundary of each medium of `mesh` but the perfect conductor, keyed by the medium's index."""
    boundaries = {}
    for medium in set(mesh.panels.sides.ravel().tolist()) - {CONDUCTOR}:
        orientation = mesh.panels.get_orientation(medium)
        is_boundary = orientation != 0
        boundaries[medium] = MediumBoundary(
            mesh.curves[is_boundary], orientation[is_boundary], mirrors, mesh.polynomial_count, quadrature
        )
    return boundaries
