"""The impedance from a network of multipoles, and its error.

The units leave no residual inside, so both come from the wall alone. Each read-out is stationary: its error
is the product of the errors of the source's field and of the witness's.
"""

from typing import NamedTuple

import numpy as np

from ....numerics.underflow import UNDERFLOW_THRESHOLD
from ....physics.beams import HardEdgedProfile
from ....physics.operating_point import OperatingPoint
from ....physics.problem import INDIRECT, FreeFields
from ..autodiff import list_orders
from ..network.multipoles import MAX_ACCURATE_KAPPA
from ..network.network import Network
from ..problem import WallTrace
from .discretization import Discretization

SAFETY_FACTOR = 3.0  # It is fitted, not proved: see the survey of error bars in the benchmarks.
ROUNDING_ERROR = 1e-13  # Of the units, relative.


class ImpedanceEstimate(NamedTuple):
    values: np.ndarray  # As (part, component), like the next two.
    errors: np.ndarray  # What more units would reduce.
    rounding_errors: np.ndarray
    error_fractions: np.ndarray  # Of each field's error, as (part, point, source term).
    mismatch: np.ndarray  # Its modulus and that of its slope along the wall, as (2, point, source term).


class VectorTrace(NamedTuple):
    """The field p on the wall, each with shape (point, source term). Z_wall is Z_s div p at the witness."""

    current: np.ndarray  # The left side of the first condition in `pde.py`.
    tangential_residual: np.ndarray  # The left side of the second.
    normal: np.ndarray
    divergence: np.ndarray
    curl: np.ndarray

    @classmethod
    def from_derivatives(
        cls, px: np.ndarray, py: np.ndarray, normal: np.ndarray, point: OperatingPoint
    ) -> VectorTrace:
        """`px` and `py` hold the derivatives up to second order."""
        nx, ny = normal.real[:, None], normal.imag[:, None]
        (px, px_x, px_y, _, px_xy, px_yy), (py, py_x, py_y, py_xx, py_xy, _) = px, py
        p_normal, divergence, curl = nx * px + ny * py, px_x + py_y, py_x - px_y
        curl_slope = nx * (py_xy - px_yy) - ny * (py_xx - px_xy)
        current = divergence - point.eta * curl_slope + point.surface_coupling * p_normal
        return cls(current, nx * py - ny * px - point.eta * curl, p_normal, divergence, curl)


def estimate_impedance(
    network: Network, discretization: Discretization, point: OperatingPoint
) -> ImpedanceEstimate:
    """Evaluate `network` at the validation points of `discretization`."""
    network_problem, problem, kappa = network.problem, network.problem.problem, point.kappa
    rule = discretization.validation
    z, length, normal, _ = rule.points
    source, witness = problem.pairs
    max_order = max(1 + problem.has_wall_part, *(sum(component.witness) for component in problem.components))
    outputs = np.ascontiguousarray(network.differentiate_outputs(np.append(z, 0), max_order))
    potentials = network_problem.extract_potentials(outputs)
    free = problem.compute_free_fields_and_gradients(z, kappa)
    total = WallTrace.from_gradient(FreeFields(*(potentials[:3, :-1] + free)), normal)
    correction = total.value[:, source] * total.normal[:, witness]
    if isinstance(problem.witness, HardEdgedProfile) and kappa < MAX_ACCURATE_KAPPA:
        # Green's identity turns all of the wall integral that is not small into the field at the centre.
        derivatives = [list_orders(max_order).index(component.witness) for component in problem.components]
        values = [
            potentials[derivatives, -1, source] * problem.compute_averaging_gain(kappa) + length @ correction
        ]
    else:
        values = [
            length @ network_problem.compute_wall_integrand(WallTrace.from_gradient(free, normal), total)
        ]

    # Everything is relative to each source term's free field, so that no square underflows.
    scale = abs(free.value).max(axis=0) + UNDERFLOW_THRESHOLD
    mismatch, normal_slope, tangential_slope = (abs(item) / scale for item in total)
    # In a slot, the mismatch differs between the two sides by no more than the gap times the slope.
    slot_slope = np.minimum(mismatch / rule.gap[:, None], normal_slope)
    squared_slope = tangential_slope**2 + (kappa * mismatch) ** 2 + slot_slope**2
    densities = [length[:, None] * mismatch * np.sqrt(squared_slope)]
    if problem.has_wall_part:
        _, px, py = np.split(outputs.view(complex)[:, :-1], 3, axis=2)
        p = VectorTrace.from_derivatives(px, py, normal, point)
        values.append(point.wall_unit * _integrate_wall_part(p, total, length, point)[witness, source])
        first, second = (weights[:, None] for weights in rule.compute_condition_weights(point))
        current_error = squared_slope + abs((p.current + total.normal) / scale) ** 2
        densities.append(
            abs(point.wall_unit) * (first * current_error + second * abs(p.tangential_residual / scale) ** 2)
        )

    density = SAFETY_FACTOR * np.array(densities)
    squared_norms = density.sum(axis=1) + UNDERFLOW_THRESHOLD
    norms = np.sqrt(squared_norms) * scale
    errors = norms[:, source] * norms[:, witness]
    errors[INDIRECT] += discretization.aliasing * (length @ abs(correction))
    impedance = np.array(values) * network_problem.is_coupled
    cancellation = abs(network_problem.extract_potentials(network.kernels[-1].numpy())).sum(axis=0) / scale
    return ImpedanceEstimate(
        impedance,
        errors * network_problem.is_coupled,
        ROUNDING_ERROR * (100 + cancellation.max()) * problem.compute_error_scale(impedance),
        density / squared_norms[:, None],
        np.array([mismatch, tangential_slope]),
    )


def _integrate_wall_part(
    p: VectorTrace, u: WallTrace, length: np.ndarray, point: OperatingPoint
) -> np.ndarray:
    """Return Z_wall/Z_s as (witness, source), with an error of second order in the residuals of both u and p.

    With e = div p, h = curl p, 1 the source, 2 the witness, and r and s the residuals of the two conditions:

        ∮ (J₂e₁ - e₂r₁ - (a + ηκ²) h₂s₁) + C₂₁ + C₁₂,    C₂₁ = ∮ (κ²p₂ₙu₁ - h₂ ∂_τu₁)
    """

    def integrate(of_witness: np.ndarray, of_source: np.ndarray) -> np.ndarray:
        return (of_witness.T * length) @ of_source

    current = -u.normal
    coupling = point.kappa**2 * integrate(p.normal, u.value) - integrate(p.curl, u.tangential)
    matrix = integrate(current, p.divergence) - integrate(p.divergence, p.current - current)
    factor = point.surface_coupling + point.eta * point.kappa**2
    return matrix + coupling + coupling.T - factor * integrate(p.curl, p.tangential_residual)
