"""The coupled equations of all media on one mesh, solved with an error estimate for each panel.

The first step finds the image current J on the boundary of the beam's vacuum, as if that boundary were
perfectly conducting. In that vacuum, the unknowns are the changes due to the materials. In the adjacent
media, H_τ is the unknown plus J, which gives the right-hand side. The wall part is then u = -jβ²γ² ∮ J e,
with the J of the witness and the e of the source.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from ....numerics.quadrature import build_gauss_nodes, build_moment_matrix
from ....numerics.threads import map_in_threads
from ....numerics.two_level import TwoLevelSolution, solve_two_level
from ....numerics.underflow import norm
from ....physics.interfaces import BEAM
from ....physics.operating_point import OperatingPoint
from ....physics.problem import Problem
from ...protocol import Absorption
from ...symmetry import Parity, build_sign_matrix, compute_images
from .absorption import compute_absorption
from .boundary import MediumBoundary
from .equations import MediumOperators, MediumParameters, assemble_medium_matrix
from .mesh import InterfaceMesh
from .mirror_frame import MirrorFrame
from .potentials import DOUBLE_LAYER, SINGLE_LAYER
from .unknowns import ESTIMATOR_RANK_COUNT, RowLayout, Unknowns, get_opposite_parity

EXTRA_LOAD_POINTS = 8  # Gauss points for the free-space fields, in addition to the number of polynomials.
THREADED_UNKNOWN_COUNTS = range(250, 2500)  # Smaller systems gain no speed, and larger ones exhaust memory.


class SystemSolution(NamedTuple):
    """The result on one mesh, at one operating point."""

    values: np.ndarray  # Shape (part, component).
    # The magnitude of the contribution of the highest degrees, with shape (rank, panel, part, component).
    increments: np.ndarray
    current_norm_products: np.ndarray  # Of the source's and the witness's image currents: (component,).
    compute_absorption: Callable[[], Absorption]
    evaluate_field: Callable[[np.ndarray], np.ndarray]


class ParitySolution(NamedTuple):
    """The result for the source terms of one parity."""

    values: np.ndarray  # Shape (part, witness, source).
    increments: np.ndarray  # Shape (rank, panel, part, witness, source).
    image_current: np.ndarray  # Shape (density, source term), on the boundary of the beam's vacuum.
    fields: np.ndarray | None  # Shape (unknown, source term). None if there is no wall part.
    single_layer: np.ndarray  # The matrix V between the densities on that boundary.
    scattered_moments: np.ndarray  # The scattered field, tested with those densities: (density, source term).


class InterfaceSystem:
    """The parts of the linear system on one mesh that are independent of the frequency."""

    def __init__(
        self, problem: Problem, mesh: InterfaceMesh, frame: MirrorFrame, boundaries: dict[int, MediumBoundary]
    ) -> None:
        """`boundaries` is keyed by the index of the medium, and must have the polynomial count of `mesh`."""
        self.problem = problem
        self.mesh = mesh
        self.frame = frame
        self.boundaries = boundaries
        self.unknowns = Unknowns(mesh, frame.mirrors)
        self.bases = {medium: self.unknowns.build_basis(medium) for medium in boundaries}
        parities_by_term = [frame.list_parities(term.order) for term in problem.source_terms]
        self.terms_by_parity = {  # An off-axis source term occurs under several parities.
            parity: np.flatnonzero([parity in parities for parities in parities_by_term])
            for parity in chain(*parities_by_term)
        }

    def solve(self, operating_point: OperatingPoint) -> SystemSolution:
        """Assemble the operators of each medium at `operating_point`, and solve for each parity."""
        mirrors = self.frame.mirrors
        e_parities = self.terms_by_parity.keys()
        parities = list({*e_parities, *(get_opposite_parity(parity, mirrors) for parity in e_parities)})
        media = {
            medium: MediumParameters.from_material(self.mesh.panels.media[medium], operating_point)
            for medium in self.boundaries
        }
        map_items = map_in_threads if 4 * self.unknowns.density_count in THREADED_UNKNOWN_COUNTS else map
        free_fields = self._project_free_fields(operating_point.kappa)
        vacuum_matrices: dict[Parity, np.ndarray] = {}

        def assemble_operators(medium: int) -> dict[Parity, MediumOperators]:
            matrices = self.boundaries[medium].assemble_operators(media[medium].nu, parities)
            if medium == BEAM:
                vacuum_matrices.update(matrices)
            return {
                parity: MediumOperators.from_legendre_matrices(matrices[parity], self.bases[medium])
                for parity in parities
            }

        def solve_parity(parity: Parity) -> ParitySolution:
            (weights,) = build_sign_matrix(mirrors, [parity]) / self.frame.reflection_count
            free_field, flux = np.tensordot(weights, free_fields[..., self.terms_by_parity[parity]], (0, 1))
            interior_field = free_field
            if self.problem.has_tails:  # Green's formula gives the field of the charge inside the wall.
                vacuum = vacuum_matrices[parity]
                interior_field = (
                    free_field / 2 + vacuum[DOUBLE_LAYER] @ free_field - vacuum[SINGLE_LAYER] @ flux
                )
            h_parity = get_opposite_parity(parity, mirrors)

            def assemble_matrix(medium: int) -> np.ndarray:
                e_operators, h_operators = operators[medium][parity], operators[medium][h_parity]
                return assemble_medium_matrix(media[medium], operating_point, e_operators, h_operators)

            medium_matrices = ((medium, assemble_matrix(medium)) for medium in operators)
            single_layer = operators[BEAM][parity].single_layer
            return self._solve_parity(
                operating_point, parity, single_layer, medium_matrices, free_field, interior_field
            )

        operators = dict(zip(media, map_items(assemble_operators, media), strict=True))
        solutions = dict(zip(e_parities, map_items(solve_parity, e_parities), strict=True))
        return self._sum_parities(operating_point, media[BEAM].nu, solutions)

    def _sum_parities(
        self, operating_point: OperatingPoint, vacuum_nu: complex, solutions: dict[Parity, ParitySolution]
    ) -> SystemSolution:
        """Combine `solutions`. Different parities do not couple, so values, powers and squared norms add."""
        term_count = len(self.problem.source_terms)
        values = np.zeros((len(self.problem.parts), term_count, term_count), complex)
        increments = np.zeros((ESTIMATOR_RANK_COUNT, len(self.mesh), *values.shape))
        norms = np.zeros(term_count)
        for parity, terms in self.terms_by_parity.items():
            solution = solutions[parity]
            values[..., terms[:, None], terms] += solution.values
            increments[..., terms[:, None], terms] += solution.increments
            norms[terms] = np.hypot(norms[terms], self._compute_current_norms(solution.image_current))

        # In each of these, the first source term is the beam itself.
        beam_solutions = {parity: solutions[parity] for parity in self.frame.list_parities((0, 0))}
        wall = self.boundaries[BEAM]

        def compute_beam_absorption() -> Absorption:
            fields = {
                parity: solution.fields[:, 0] + self._embed_image_current(solution.image_current[:, 0])
                for parity, solution in beam_solutions.items()
                if solution.fields is not None
            }
            return compute_absorption(self.unknowns, self.bases, wall, self.frame, operating_point, fields)

        def evaluate_field(z: np.ndarray) -> np.ndarray:
            basis = self.bases[BEAM].density
            densities = {
                parity: basis @ np.linalg.solve(solution.single_layer, solution.scattered_moments[:, 0])
                for parity, solution in beam_solutions.items()
            }
            return wall.evaluate_single_layer(vacuum_nu, densities, z + self.frame.beam_position)

        source, witness = self.problem.pairs
        return SystemSolution(
            values[..., witness, source],
            increments[..., witness, source],
            norms[witness] * norms[source],
            compute_beam_absorption,
            evaluate_field,
        )

    def _solve_parity(
        self,
        operating_point: OperatingPoint,
        parity: Parity,
        single_layer: np.ndarray,
        medium_matrices: Iterable[tuple[int, np.ndarray]],
        free_field: np.ndarray,
        interior_field: np.ndarray,
    ) -> ParitySolution:
        """Solve for the image currents of one `parity`, and then for the fields in the materials.

        `free_field` is the free-space field on the wall, and `interior_field` that of the charge inside the
        wall alone. Both are Legendre coefficients, with shape (panel × degree, source term).
        """
        basis = self.bases[BEAM]
        reflection_count = self.frame.reflection_count
        free_moments = basis.density.T @ free_field
        load = basis.density.T @ interior_field
        current, indirect_increments = self._solve_image_current(
            single_layer, load, reflection_count * free_moments
        )
        indirect = -reflection_count * current.T @ free_moments
        if not self.problem.has_wall_part:
            increments = indirect_increments.mT[:, :, None]
            return ParitySolution(indirect[None], increments, current, None, single_layer, -free_moments)
        fields, wall, wall_increments = self._solve_wall_part(
            operating_point, parity, medium_matrices, current
        )
        e = basis.axial @ fields[basis.axial_indices]
        wall_moments = -1j * operating_point.beta_gamma**2 * (basis.density.T @ e)
        # The wall part also depends on the discretisation of the source's and the witness's image currents.
        _, current_increments = self._solve_image_current(single_layer, load, reflection_count * wall_moments)
        wall_increments += current_increments + current_increments.mT
        increments = np.stack([indirect_increments.mT, wall_increments], axis=2)
        return ParitySolution(
            np.array([indirect, wall]), increments, current, fields, single_layer, wall_moments - free_moments
        )

    def _compute_current_norms(self, current: np.ndarray) -> np.ndarray:
        """Return the L² norm over the whole wall of each column of `current`."""
        lengths = np.repeat(self.boundaries[BEAM].curves.lengths, self.unknowns.polynomial_count)
        return norm(self.bases[BEAM].density @ current, self.frame.reflection_count / lengths)

    @cached_property
    def _current_layout(self) -> RowLayout:
        """The rows of the equation for the image current."""
        indices = self.bases[BEAM].density_indices
        ranks, panels = self.unknowns.density_ranks[indices], self.unknowns.density_panels[indices]
        return RowLayout.build(np.ones(len(indices), bool), ranks, panels)

    def _project_free_fields(self, kappa: float) -> np.ndarray:
        """Return the Legendre coefficients of the free-space fields on the wall, and of their normal fluxes.

        The shape is (2, reflection, panel × degree, source term).
        """
        wall = self.boundaries[BEAM]
        point_count = wall.polynomial_count + EXTRA_LOAD_POINTS
        z, tangent = wall.curves.evaluate_with_tangent(build_gauss_nodes(point_count))
        normals = compute_images(-1j * tangent * wall.orientation[:, None], self.frame.mirrors)
        fields = self.problem.compute_free_fields_and_gradients(
            self.frame.unfold_to_beam_frame(z).ravel(), kappa
        )
        samples = np.array([fields.value, fields.compute_directional_derivative(normals.ravel())]).reshape(
            2, *normals.shape, -1
        )
        coefficients = build_moment_matrix(point_count, wall.polynomial_count).T @ samples
        return coefficients.reshape(2, self.frame.reflection_count, -1, samples.shape[-1])

    def _solve_image_current(
        self, single_layer: np.ndarray, load: np.ndarray, functionals: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Solve `single_layer` J = `load`. Return J, and the increments of the columns of `functionals`."""
        layout = self._current_layout
        order = np.argsort(layout.row_indices)
        result = solve_two_level(
            single_layer[np.ix_(order, order)], load[order], functionals[order], layout.coarse_count
        )
        return result.solution[layout.row_indices], self._sum_increments(layout, result)

    def _sum_increments(self, layout: RowLayout, result: TwoLevelSolution) -> np.ndarray:
        """Return the magnitudes of the estimator's terms, as (rank, panel, functional, right-hand side)."""
        row_increments = result.adjoint[:, :, None] * result.residual[:, None, :]
        shape = ESTIMATOR_RANK_COUNT, len(self.mesh), *row_increments.shape[1:]
        increments = np.zeros(shape, row_increments.dtype)
        np.add.at(increments, (layout.estimator_ranks, layout.estimator_panels), row_increments)
        return abs(increments)

    def _embed_image_current(self, current: np.ndarray) -> np.ndarray:
        """Return values of all unknowns, in which H_τ on the wall is `current` and the rest is zero."""
        unknowns = self.unknowns
        values = np.zeros((2 * (unknowns.axial_count + unknowns.density_count), *current.shape[1:]))
        values[2 * unknowns.axial_count + self.bases[BEAM].density_indices] = current
        return values

    def _solve_wall_part(
        self,
        operating_point: OperatingPoint,
        parity: Parity,
        medium_matrices: Iterable[tuple[int, np.ndarray]],
        current: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Sum `medium_matrices`, which are pairs of a medium's index and matrix, and solve for `current`.

        Return all unknowns, the wall part with shape (witness, source), and its increments.
        """
        layout = self.unknowns.build_layout(parity)
        size = layout.row_count
        # The extra row and column collect the entries of the unknowns that are constrained to zero.
        matrix = np.zeros((size + 1, size + 1), complex)
        rhs = np.zeros((size + 1, current.shape[1]), complex)
        embedded_current = self._embed_image_current(current)
        for medium, medium_matrix in medium_matrices:
            indices = self.unknowns.get_global_indices(self.bases[medium])
            rows = layout.row_indices[indices]
            np.add.at(matrix.ravel(), (rows[:, None] * len(matrix) + rows).ravel(), medium_matrix.ravel())
            if medium != BEAM:
                rhs[rows] -= medium_matrix @ embedded_current[indices]
        basis = self.bases[BEAM]
        functionals = np.zeros_like(rhs)
        current_moments = basis.axial.T @ (basis.density @ current)
        scale = -1j * operating_point.beta_gamma**2 * self.frame.reflection_count
        functionals[layout.row_indices[basis.axial_indices]] = scale * current_moments
        result = solve_two_level(matrix[:size, :size], rhs[:size], functionals[:size], layout.coarse_count)
        fields = np.pad(result.solution, ((0, 1), (0, 0)))[layout.row_indices]
        return fields, functionals[:size].T @ result.solution, self._sum_increments(layout, result)
