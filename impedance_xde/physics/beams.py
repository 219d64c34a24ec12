"""Beam profiles λ, centred on the origin, and their free-space fields f: -∇²f + κ²f = λ in the whole plane.

The integral of λ is 1. Points `z` are complex with shape (point,), and `kappa` is in the inverse of their
unit. Each of `orders` is the number of derivatives with respect to x and y.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import special

from ..geometry.outline import ParametricCurves, cross
from ..numerics import underflow
from ..numerics.quadrature import build_gauss_rule
from .components import Order

GAUSSIAN_EXTENT_IN_SIGMAS = (
    9.0  # In σ. Beyond this distance a Gaussian is below the rounding error of its peak.
)
LOG_STEP = 0.3  # The step of the trapezoidal rule in log t. Its error, exp(-π²/step), is near rounding error.
KAPPA_CHUNK_SIZE = 2048


class BeamProfile(ABC):
    """A transverse charge distribution."""

    @property
    @abstractmethod
    def is_round(self) -> bool: ...

    @abstractmethod
    def to_units_of(self, unit: float) -> BeamProfile:
        """Return the profile with its lengths divided by `unit`."""

    @abstractmethod
    def evaluate_field(self, z: np.ndarray, kappa: float, orders: Sequence[Order]) -> np.ndarray:
        """Return the derivatives `orders` of f at points `z` on or near the wall, as (order, point)."""

    @abstractmethod
    def compute_self_field(self, kappa: np.ndarray, average: bool) -> dict[Order, np.ndarray]:
        """Return those of f, ∂²f/∂x² and ∂²f/∂y² that are finite, each with the shape of `kappa`.

        They are averaged over λ if `average` is true, and otherwise evaluated at the origin.
        """

    @abstractmethod
    def estimate_decay_exponent(self, kappa: np.ndarray) -> np.ndarray:
        """Return an estimate of -log f at unit distance that is a smooth function of `kappa`."""

    def evaluate_density(self, z: np.ndarray, orders: Sequence[Order]) -> np.ndarray:
        """Return the derivatives `orders` of λ at points `z` on or beyond the wall, as (order, point).

        The default of zero applies to hard-edged profiles, which do not extend to the wall.
        """
        return np.zeros((len(orders), len(z)))

    def evaluate_full_field(self, z: np.ndarray, kappa: float) -> np.ndarray:
        """Return f at the points `z`, which may also lie inside the beam."""
        return self.evaluate_field(z, kappa, [(0, 0)])[0]

    def estimate_length_scale(self, z: np.ndarray) -> np.ndarray:
        """Return the length over which f varies near each of the points `z`."""
        return abs(z)


@dataclass(frozen=True)
class HardEdgedProfile(BeamProfile):
    """A round profile without charge beyond `radius`, where its field is a multiple of a point charge's."""

    radius: float = 0.0

    @property
    def is_round(self) -> bool:
        return True

    @abstractmethod
    def compute_form_factor(self, kappa: np.ndarray | float) -> np.ndarray | float:
        """Return the ratio of the exterior field to a point charge's, times exp(-`kappa` `radius`)."""

    def to_units_of(self, unit: float) -> BeamProfile:
        return type(self)(self.radius / unit)

    def estimate_decay_exponent(self, kappa: np.ndarray) -> np.ndarray:
        return kappa * (1 - self.radius)

    def evaluate_field(self, z: np.ndarray, kappa: float, orders: Sequence[Order]) -> np.ndarray:
        rho = abs(z)
        x = kappa * rho
        max_order = max(map(sum, orders))
        scaled_k = [special.k0e(x), special.k1e(x)] if max_order else [special.k0e(x)]
        for m in range(1, max_order):
            scaled_k.append(scaled_k[m - 1] + 2 * m / x * scaled_k[m])
        amplitude = self.compute_form_factor(kappa) * np.exp(kappa * self.radius - x) / (2 * np.pi)
        multipoles = np.array([k * amplitude * (z / rho) ** m for m, k in enumerate(scaled_k)])
        coefficients = np.array(
            [(-kappa / 2) ** sum(order) * _expand_derivative(order, max_order) for order in orders]
        )
        return (coefficients @ multipoles).real


@cache
def _expand_derivative(order: Order, max_order: int) -> np.ndarray:
    """Return the coefficients of K_m exp(jmθ), m = 0 to `max_order`, in the derivative `order` of K₀(κρ).

    Each ∂/∂x or ∂/∂y raises and lowers m by one. Its factor -κ/2 is omitted, and the real part is implied.
    """
    coefficients = np.zeros(2 * max_order + 1, complex)
    coefficients[max_order] = 1
    for factor in [1] * order[0] + [-1j] * order[1]:
        coefficients = factor * np.roll(coefficients, 1) + np.conj(factor) * np.roll(coefficients, -1)
    return coefficients[max_order:] * np.where(np.arange(max_order + 1), 2, 1)


class Point(HardEdgedProfile):
    """A point charge, whose field at its position is infinite."""

    def compute_form_factor(self, kappa: np.ndarray | float) -> float:
        return 1.0

    def compute_self_field(self, kappa: np.ndarray, average: bool) -> dict[Order, np.ndarray]:
        return {}


class Ring(HardEdgedProfile):
    """A uniformly charged circle."""

    def compute_form_factor(self, kappa: np.ndarray | float) -> np.ndarray:
        return special.i0e(kappa * self.radius)

    def compute_self_field(self, kappa: np.ndarray, average: bool) -> dict[Order, np.ndarray]:
        x = kappa * self.radius
        if average:  # The force is discontinuous at the ring, so its gradient is undefined there.
            return {(0, 0): special.i0e(x) * special.k0e(x) / (2 * np.pi)}
        value = special.k0(x) / (2 * np.pi)
        return _build_round_self_field(value, kappa**2 * value / 2)

    def evaluate_full_field(self, z: np.ndarray, kappa: float) -> np.ndarray:
        inner_x = kappa * np.minimum(abs(z), self.radius)
        outer_x = kappa * np.maximum(abs(z), self.radius)
        return special.i0e(inner_x) * special.k0e(outer_x) * np.exp(inner_x - outer_x) / (2 * np.pi)


class Uniform(HardEdgedProfile):
    """A uniformly charged disc."""

    def compute_form_factor(self, kappa: np.ndarray | float) -> np.ndarray:
        return 2 * special.i1e(kappa * self.radius) / (kappa * self.radius)

    def compute_self_field(self, kappa: np.ndarray, average: bool) -> dict[Order, np.ndarray]:
        x = kappa * self.radius
        area = np.pi * self.radius**2
        bessel_term = 2 * special.i1e(x) * special.k1e(x) if average else x * special.k1(x)
        # (1 - bessel_term)/x² suffers cancellation for small x. There, K₀ is instead integrated over the
        # distribution of the distance between source and witness, in units of the radius.
        s, weights = build_gauss_rule(48, 3)
        distances = distance_density = s
        if average:
            angle = np.pi * (1 - s)
            distances = 2 * np.sin(np.pi * s / 2)
            distance_density = np.sin(angle) * (angle - np.sin(angle))
        value = (1 - bessel_term) / x**2
        is_small = x < 0.1
        value[is_small] = special.k0(np.outer(x[is_small], distances)) @ (distance_density * weights)
        return _build_round_self_field(value / np.pi, -bessel_term / (2 * area))

    def evaluate_full_field(self, z: np.ndarray, kappa: float) -> np.ndarray:
        rho = np.minimum(abs(z), self.radius)
        x = kappa * rho
        edge_x = kappa * self.radius
        if edge_x < 1e-4:  # The static limit, in which the general formula suffers cancellation.
            interior_field = (special.k0(edge_x) + (1 - (rho / self.radius) ** 2) / 2) / (2 * np.pi)
        else:
            bessel_term = edge_x * special.k1e(edge_x) * special.i0e(x) * np.exp(x - edge_x)
            interior_field = (1 - bessel_term) / (np.pi * edge_x**2)
        exterior_field = super().evaluate_full_field(np.maximum(abs(z), self.radius), kappa)
        return np.where(abs(z) < self.radius, interior_field, exterior_field)


def _build_round_self_field(value: np.ndarray, second_derivative: np.ndarray) -> dict[Order, np.ndarray]:
    return {(0, 0): value, (2, 0): second_derivative, (0, 2): second_derivative}


@dataclass(frozen=True)
class Gaussian(BeamProfile):
    """A Gaussian, whose f is the integral over t of exp(-κ²t) times the Gaussian of variance σ² + 2t."""

    sigma_x: float
    sigma_y: float

    @property
    def is_round(self) -> bool:
        return self.sigma_x == self.sigma_y

    def to_units_of(self, unit: float) -> BeamProfile:
        return Gaussian(self.sigma_x / unit, self.sigma_y / unit)

    @property
    def members(self) -> tuple[Gaussian, ...]:
        """The single Gaussians whose mean is this profile."""
        return (self,)

    @cached_property
    def variances(self) -> np.ndarray:
        """σ² with shape (plane, member)."""
        return np.array([[member.sigma_x, member.sigma_y] for member in self.members]).T ** 2

    def evaluate_density(self, z: np.ndarray, orders: Sequence[Order]) -> np.ndarray:
        return self._sum_diffused_densities(z, np.zeros(1), np.ones(1), orders)

    def evaluate_field(self, z: np.ndarray, kappa: float, orders: Sequence[Order]) -> np.ndarray:
        min_sigma = min(self.sigma_x, self.sigma_y)
        # The integrand's peak has the width 1/√(κρ) in log t, until the beam's tail or underflow dominates.
        step = min(LOG_STEP, 0.6 / np.sqrt(min(kappa, min_sigma**-2, underflow.MAX_EXPONENT_ARGUMENT)))
        t, weights = _build_logarithmic_rule(min(min_sigma, 1 / kappa) ** 2, 40 / kappa**2 + 2 / kappa, step)
        return self._sum_diffused_densities(z, t, weights * np.exp(-(kappa**2) * t), orders)

    def compute_self_field(self, kappa: np.ndarray, average: bool) -> dict[Order, np.ndarray]:
        return compute_gaussian_self_fields(
            self.variances, kappa, average, np.full(len(self.members), 1 / len(self.members))
        )

    def estimate_decay_exponent(self, kappa: np.ndarray) -> np.ndarray:
        variance = max(self.sigma_x, self.sigma_y) ** 2
        return np.tanh(2 * variance * kappa) / (2 * variance)

    def estimate_length_scale(self, z: np.ndarray) -> np.ndarray:
        # Within 6σ, where the density is above 1e-8 of its peak, f varies on the scale of σ.
        x = abs(z.real) - 6 * self.sigma_x
        y = abs(z.imag) - 6 * self.sigma_y
        core_distance = np.hypot(np.maximum(x, 0), np.maximum(y, 0))
        return np.minimum(abs(z), 2 * core_distance + 4 * min(self.sigma_x, self.sigma_y))

    def build_exterior_quadrature(self, wall: ParametricCurves) -> tuple[np.ndarray, np.ndarray]:
        """Return quadrature points and area weights for the part of the beam outside the closed `wall`.

        The points lie on radial rays from the wall outwards. Weights are signed, so the contributions of a
        ray that re-enters the chamber cancel.
        """
        pieces = wall.refine(lambda z: self.estimate_length_scale(z) / 2, np.pi / 4)
        t, wall_weights = build_gauss_rule(12)
        z = pieces.evaluate(t)
        sector_weights = cross(z, pieces.evaluate_tangent(t)) * wall_weights
        normalised_radii = np.hypot(z.real / self.sigma_x, z.imag / self.sigma_y)
        is_near = normalised_radii < GAUSSIAN_EXTENT_IN_SIGMAS
        s, radial_weights = build_gauss_rule(24)
        # In units of |z|. Each ray ends where the density has fallen by exp(-35).
        ray_lengths = (np.sqrt(1 + 70 / normalised_radii[is_near] ** 2) - 1)[:, None]
        radial_factors = 1 + ray_lengths * s
        weights = sector_weights[is_near][:, None] * radial_factors * ray_lengths * radial_weights
        return (z[is_near][:, None] * radial_factors).ravel(), weights.ravel()

    def _sum_diffused_densities(
        self, z: np.ndarray, t: np.ndarray, weights: np.ndarray, orders: Sequence[Order]
    ) -> np.ndarray:
        """Return the sum with `weights` of the Gaussians of variances σ² + 2`t`, as (order, point)."""
        precisions = 1 / (self.variances[:, :, None] + 2 * t).reshape(2, -1)
        weights = np.tile(weights / len(self.members), len(self.members))
        log_gradients = -z.real[:, None] * precisions[0], -z.imag[:, None] * precisions[1]
        exponentials = underflow.exp(np.stack([z.real**2, z.imag**2], axis=1) @ (precisions / -2))
        weights = weights * np.sqrt(precisions[0] * precisions[1]) / (2 * np.pi)

        derivatives = {(0, 0): exponentials}
        required_orders = {
            (x, y) for max_x, max_y in orders for x in range(max_x + 1) for y in range(max_y + 1)
        }
        for order in sorted(required_orders - {(0, 0)}):  # The recurrence of the Hermite polynomials.
            axis = 0 if order[0] else 1
            previous, second_previous = (
                (order[0] - n, order[1]) if axis == 0 else (0, order[1] - n) for n in (1, 2)
            )
            derivatives[order] = log_gradients[axis] * derivatives[previous]
            if order[axis] > 1:
                derivatives[order] -= (order[axis] - 1) * precisions[axis] * derivatives[second_previous]
        return np.array([derivatives[order] @ weights for order in orders])


@dataclass(frozen=True)
class GaussianMixture(Gaussian):
    """The mean of two Gaussians, with the variances σ² ± `variance_offset_x` and σ² ± `variance_offset_y`.

    The chamber's response is linear in the profile, so one mixture represents the beam sizes along a ring.
    """

    variance_offset_x: float
    variance_offset_y: float

    @property
    def is_round(self) -> bool:
        return False

    def to_units_of(self, unit: float) -> BeamProfile:
        return GaussianMixture(
            self.sigma_x / unit,
            self.sigma_y / unit,
            self.variance_offset_x / unit**2,
            self.variance_offset_y / unit**2,
        )

    @cached_property
    def members(self) -> tuple[Gaussian, ...]:
        return tuple(
            Gaussian(
                (self.sigma_x**2 + sign * self.variance_offset_x) ** 0.5,
                (self.sigma_y**2 + sign * self.variance_offset_y) ** 0.5,
            )
            for sign in (1, -1)
        )


def compute_gaussian_self_fields(
    variances: np.ndarray, kappa: np.ndarray, average: bool, beam_weights: np.ndarray | None = None
) -> dict[Order, np.ndarray]:
    """Return `Profile.compute_self_field` for Gaussians with `variances` of shape (plane, beam).

    Each array has shape (kappa, beam). With `beam_weights`, it is the weighted sum over the beams.
    """
    variances = variances * (2 if average else 1)
    t, weights = _build_logarithmic_rule(
        min(variances.min(), kappa.max() ** -2), 40 / kappa.min() ** 2, LOG_STEP
    )
    variance_x, variance_y = variances[:, None] + 2 * t[:, None]
    peak_density = weights[:, None] / (2 * np.pi * np.sqrt(variance_x * variance_y))
    integrands = np.array([peak_density, -peak_density / variance_x, -peak_density / variance_y])
    integrands = integrands if beam_weights is None else integrands @ beam_weights[:, None]
    chunks = np.split(kappa, range(KAPPA_CHUNK_SIZE, len(kappa), KAPPA_CHUNK_SIZE))
    fields = np.concatenate([underflow.exp(-np.outer(chunk**2, t)) @ integrands for chunk in chunks], axis=1)
    fields = fields if beam_weights is None else fields[..., 0]
    return dict(zip([(0, 0), (2, 0), (0, 2)], fields, strict=True))


def _build_logarithmic_rule(min_scale: float, max_t: float, step: float) -> tuple[np.ndarray, np.ndarray]:
    """Return nodes and weights from t = 0 to `max_t`: the trapezoidal rule with `step` in log t.

    Below `min_scale` the nodes approach 0 double-exponentially. The rule converges exponentially (Trefethen
    and Weideman, SIAM Review 56, 385, 2014).
    """
    s = np.arange(-3.5, np.log(100 * max_t / min_scale) + 1, step)
    t = min_scale / 100 * np.exp(s - np.exp(-s))
    return t, step * t * (1 + np.exp(-s))
