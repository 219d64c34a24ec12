"""The dimensionless problem as the network's outputs.

Each source term has a field u = background + network. The `total` formulation has no background. The
`scattered` one takes the free-space field, which leaves the network no source and the wall value -background.
Witnesses are always scattered.

Outputs 2i and 2i + 1 are the real and imaginary parts of complex field i. With n source terms, fields 0 to
n - 1 are ju less its background, which is E_z in units of kQ/(ε₀γ²). With a surface impedance, n fields p_x
and n fields p_y follow.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...physics.beams import Gaussian
from ...physics.problem import FreeFields
from ..symmetry import MirroredProblem, Parity, compute_parity


class Collocation(NamedTuple):
    """Training points, as x + jy. With mirrors they cover a half or a quarter of the chamber."""

    interior: np.ndarray
    wall: np.ndarray
    normal: np.ndarray | None = None  # Outward, at the wall points. None leaves it to the geometry.


class PointWeights(NamedTuple):
    """The weight of each collocation point's squared residual in the loss."""

    interior: np.ndarray
    wall: np.ndarray
    surface_impedance: tuple[np.ndarray, ...] = ()  # For each of its two conditions.


class WallTrace(NamedTuple):
    """Fields and their derivatives on the wall, each with shape (point, source term)."""

    value: np.ndarray
    normal: np.ndarray
    tangential: np.ndarray

    @classmethod
    def from_gradient(cls, fields: FreeFields, normal: np.ndarray) -> WallTrace:
        differentiate = fields.compute_directional_derivative
        return cls(fields.value, differentiate(normal), differentiate(1j * normal))


@dataclass(frozen=True, eq=False)
class NetworkProblem(MirroredProblem):
    is_total_formulation: bool
    has_radial_inputs: bool  # Whether dense layers also receive the logarithm of the distance from the beam.

    @property
    def source_count(self) -> int:
        return len(self.parities)

    @cached_property
    def is_total(self) -> np.ndarray:
        """For each source term, whether the network represents its total field."""
        is_beam = [term.profile == self.problem.source for term in self.problem.source_terms]
        return self.is_total_formulation & np.array(is_beam)

    @cached_property
    def beam_scale(self) -> float:
        """The length over which the network must vary near the beam."""
        beam = self.problem.source
        is_resolved = self.is_total_formulation and isinstance(beam, Gaussian)
        return min(beam.sigma_x, beam.sigma_y) if is_resolved else 1.0  # type: ignore[attr-defined]

    @cached_property
    def radial_scales(self) -> np.ndarray:
        """The lengths (a, b) of each radial input log(1 + (x/a)² + (y/b)²)/2, with shape (input, 2).

        Units that were steep in x and y near the beam would stay steep across the whole chamber.
        """
        beam = self.problem.source
        if not (self.has_radial_inputs and isinstance(beam, Gaussian)):
            return np.empty((0, 2))
        widest = max(beam.sigma_x, beam.sigma_y)
        return 2 * np.unique([[beam.sigma_x, beam.sigma_y], [widest, widest]], axis=0)

    @cached_property
    def output_parities(self) -> list[Parity]:
        """The parity of each output. The divergence of p has that of u."""
        orders = [(0, 0), (1, 0), (0, 1)] if self.problem.has_wall_part else [(0, 0)]
        fields = [
            compute_parity((x + dx, y + dy), self.mirrors) for dx, dy in orders for x, y in self.parities
        ]
        return [parity for parity in fields for _ in range(2)]

    def extract_potentials(self, outputs: np.ndarray) -> np.ndarray:
        """Return the network's part of each u, as (..., source term), from `outputs` as (..., output)."""
        potentials = -1j * np.ascontiguousarray(outputs).view(complex)[..., : self.source_count]
        return potentials if potentials.imag.any() else potentials.real

    def evaluate_density(self, z: np.ndarray) -> np.ndarray:
        """Return λ at the points `z`, as (point, source term). It is 0 for a field with a background."""
        density = np.zeros((len(z), self.source_count))
        for index in np.flatnonzero(self.is_total):
            term = self.problem.source_terms[index]
            density[:, index] = term.sign * term.profile.evaluate_density(z, [term.order])[0]
        return density

    @cached_property
    def enclosed_charges(self) -> np.ndarray:
        """The integral of `evaluate_density` over the chamber."""
        charges = np.zeros(self.source_count)
        if self.is_total_formulation and isinstance(self.problem.source, Gaussian):
            z, weights = self.problem.source.build_exterior_quadrature(self.problem.outline)
            charges[0] = 1
            charges -= weights @ self.evaluate_density(z)
        return charges

    def compute_wall_integrand(self, free: WallTrace, total: WallTrace) -> np.ndarray:
        """Return the integrand of the impedance along the wall, with shape (point, component).

        Let f and g be the free fields of source and witness, v and w the network's scattered fields, r the
        residual of v, and b = v + f its mismatch on the wall. The witness sees

            S = ∮ (g ∂ₙv + f ∂ₙg + b ∂ₙw) - ∫ w r

        whose error is the product of the errors of v and w in the energy norm. It is the adjoint correction
        of Pierce and Giles (SIAM Review 42, 247, 2000), the witness's field being the adjoint.
        """
        source, witness = self.problem.pairs
        scattered = total.normal - free.normal
        return (
            free.value[:, witness] * scattered[:, source]
            + free.value[:, source] * free.normal[:, witness]
            + total.value[:, source] * scattered[:, witness]
        )
