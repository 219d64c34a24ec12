"""The impedance from a dense network's fields, and its error."""

import numpy as np

from ....geometry.outline import Outline
from ....numerics.underflow import norm
from ....physics.problem import FreeFields
from ..problem import NetworkProblem, PointWeights, WallTrace
from .points import Points

SAFETY_FACTOR = 3.0  # It is fitted, not proved: see the survey of error bars in the benchmarks.
WALL_WEIGHT = 6.0  # The wavenumber of a typical mismatch on a wall at unit distance.


def compute_screening_length(outline: Outline, kappa: float) -> float:
    """Return how far a disturbance spreads in a box of the chamber's size."""
    return float(((np.pi / outline.size.real) ** 2 + (np.pi / outline.size.imag) ** 2 + kappa**2) ** -0.5)


def compute_interior_weights(
    outline: Outline, depth: np.ndarray, area: np.ndarray | float, kappa: float
) -> np.ndarray:
    """Return the weights that turn squared residuals into the energy of the field that those would drive."""
    return np.minimum(depth, compute_screening_length(outline, kappa)) ** 2 * abs(area)


def compute_point_weights(outline: Outline, points: Points, kappa: float) -> PointWeights:
    """The loss is ∫ min(δ, m)² r² + ∮ (6/(1 + ρ) + κ) b², which follows the energy of the field's error.

    r is the residual, b the mismatch on the wall, δ the depth, ρ the distance from the beam and m the
    screening length.
    """
    wall = (WALL_WEIGHT / (1 + abs(points.wall)) + kappa) * points.length
    return PointWeights(
        compute_interior_weights(outline, points.depth, points.area, kappa), wall, (points.length,) * 2
    )


class ImpedanceEstimate:
    """It comes from the `derivatives` of the outputs, up to second order, at `points.z`."""

    def __init__(
        self, problem: NetworkProblem, points: Points, derivatives: np.ndarray, kappa: float
    ) -> None:
        outline = problem.problem.outline
        source, witness = problem.problem.pairs
        interior, wall = np.split(problem.extract_potentials(derivatives), [len(points.interior)], axis=1)
        u, _, _, u_xx, _, u_yy = interior
        residual = -u_xx - u_yy + kappa**2 * u - problem.evaluate_density(points.interior)
        free = WallTrace.from_gradient(
            problem.problem.compute_free_fields_and_gradients(points.wall, kappa), points.normal
        )
        network = WallTrace.from_gradient(FreeFields(*wall[:3]), points.normal)
        total = WallTrace(*(np.array(network) + np.array(free) * ~problem.is_total))

        # At small κ, the witness's field is mostly a large constant. The divergence theorem gives that part
        # exactly.
        is_monopole = np.array([term.order == (0, 0) for term in problem.problem.source_terms])
        constant = is_monopole[witness] * max(0.0, -np.log(kappa) / (2 * np.pi))
        wall_term = points.length @ (
            problem.compute_wall_integrand(free, total) - constant * network.normal[:, source]
        )
        integrand = constant * kappa**2 * u[:, source] - (u[:, witness] + constant) * residual[:, source]
        terms = [points.wedge_integrals @ integrand, wall_term - constant * problem.enclosed_charges[source]]
        # The impedance is their sum, as (term, component). There is one for each wedge, and one for the wall.
        self.terms = np.vstack(terms) * problem.is_coupled

        weights = compute_point_weights(outline, points, kappa)
        interior_norm = norm(residual, weights.interior)
        mismatch, slope = norm(total.value, points.length), norm(total.tangential, points.length)
        wall_energy = np.sqrt(mismatch) * np.sqrt(
            np.hypot(slope, mismatch / compute_screening_length(outline, kappa))
        )
        # These three have one value for each source term.
        self.field_errors = np.hypot(interior_norm, wall_energy)  # In the energy norm.
        self.residual_norms = np.hypot(
            interior_norm, norm(total.value, weights.wall)
        )  # The root of the loss.
        self.free_field_norms = norm(free.value, points.length)  # On the wall.
        self.errors = (
            SAFETY_FACTOR * self.field_errors[source] * self.field_errors[witness] * problem.is_coupled
        )
