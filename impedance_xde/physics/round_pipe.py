"""The response of a round pipe's wall to each azimuthal mode, by field matching or a surface impedance.

A mode varies as exp(jmθ), for m from 0 to `max_order`. The layers outside a radius admit a two-dimensional
space of tangential fields there, whose basis is propagated inwards layer by layer (compare Mounet, EPFL
thesis 5305, 2012). The two polarisations in each medium are a circularly polarised wave and the TE wave.
Unlike TE and TM, they remain linearly independent at high γ. Only ratios of Bessel functions appear, so
nothing overflows. A row is one operating point.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from ..numerics.underflow import UNDERFLOW_THRESHOLD
from .materials import PERFECT, VACUUM, Layer, Material, add_backing, compute_radial_wavenumber
from .operating_point import OperatingPoints

MIN_ASYMPTOTIC_ARGUMENT = (
    1e6  # Above this argument, SciPy's complex Bessel functions lose digits and then fail.
)
# A layer can resonate if Im ν times its outer radius exceeds this phase, in radians. The limit covers pipes
# that are up to ten times wider than high.
MIN_RESONANT_PHASE = 0.1
MAX_DAMPING_EXPONENT = (
    0.3  # Waves propagate in a medium whose Re ν/Im ν is below this ratio. For a metal it is 1.
)
E_Z, E_THETA, H_Z, H_THETA = range(4)  # The indices of the tangential fields. H is multiplied by Z₀.


class BesselRatios(NamedTuple):
    """Ratios of modified Bessel functions of an argument x, each with shape (row, m)."""

    i_ratio: np.ndarray  # I_(m+1)/I_m
    k_ratio: np.ndarray  # K_(m-1)/K_m
    log_ratio: np.ndarray  # log(I_m/K_m) - 2x

    @classmethod
    def from_argument(cls, x: np.ndarray, max_order: int, is_asymptotic: np.ndarray) -> BesselRatios:
        """Return the ratios at `x`, shape (row,), using asymptotic series where `is_asymptotic` is true."""
        safe_x = np.where(is_asymptotic, 1, x)
        is_any_asymptotic = is_asymptotic.any()

        def evaluate_scaled(m: int, sign: int) -> np.ndarray:
            """Return I_m exp(-x) for `sign` 1, or K_m exp(x) for -1. See DLMF 10.40.1 and 10.40.2."""
            exact = special.kve(m, safe_x) if sign < 0 else special.ive(m, safe_x) * np.exp(-1j * safe_x.imag)
            if not is_any_asymptotic:
                return exact
            mu = 4 * m * m
            series = 1 - sign * (mu - 1) / (8 * x) + (mu - 1) * (mu - 9) / (128 * x * x)
            return np.where(is_asymptotic, series * np.pi ** (-sign / 2) / np.sqrt(2 * x), exact)

        numerator = evaluate_scaled(max_order + 1, 1)
        denominator = evaluate_scaled(max_order, 1)
        underflows = abs(numerator) < UNDERFLOW_THRESHOLD
        i_ratios = [
            np.where(underflows, x / (2 * max_order + 2), numerator / np.where(underflows, 1, denominator))
        ]
        k_ratios = [evaluate_scaled(1, -1) / evaluate_scaled(0, -1)]
        for m in range(max_order):  # The recurrences are stable downwards for I, and upwards for K.
            i_ratios.insert(0, 1 / (2 * (max_order - m) / x + i_ratios[0]))
            k_ratios.append(1 / (2 * m / x + k_ratios[-1]) if m else 1 / k_ratios[0])
        i_ratio = np.array(i_ratios).T
        k_ratio = np.array(k_ratios).T
        first_factor = evaluate_scaled(0, 1) / evaluate_scaled(0, -1)
        factors = np.column_stack([first_factor, i_ratio[:, :-1] * k_ratio[:, 1:]])
        return cls(i_ratio, k_ratio, np.cumsum(np.log(factors), axis=1))


class RadialModes(NamedTuple):
    """The solutions in a medium at one radius, with shape (row, m, tangential field, polarisation)."""

    growing: np.ndarray  # Divided by I_m(νr).
    decaying: np.ndarray  # Divided by K_m(νr).
    log_ratio: np.ndarray  # log(I_m/K_m) - 2νr, with shape (row, m).


def detect_propagating_waves(layers: Sequence[Layer], operating_points: OperatingPoints) -> np.ndarray:
    """Return, for each of `operating_points`, whether waves can propagate and resonate in any of `layers`."""
    can_resonate = np.zeros(len(operating_points), bool)
    radius = 1.0
    for layer in layers:
        if np.isfinite(radius := radius + layer.thickness):
            epsilon, mu = layer.material.evaluate_properties(operating_points.frequency)
            nu = compute_radial_wavenumber(epsilon, mu, operating_points.kappa, operating_points.k0)
            can_resonate |= (nu.imag * radius > MIN_RESONANT_PHASE) & (
                nu.real < MAX_DAMPING_EXPONENT * nu.imag
            )
    return can_resonate


class RadialMedium:
    """A homogeneous `material` whose modes are needed at `inner_radius`, and `outer_radius` unless 0."""

    def __init__(
        self,
        material: Material,
        operating_points: OperatingPoints,
        max_order: int,
        inner_radius: float,
        outer_radius: float = 0.0,
    ) -> None:
        epsilon, mu = material.evaluate_properties(operating_points.frequency)
        self.nu = compute_radial_wavenumber(epsilon, mu, operating_points.kappa, operating_points.k0)
        # Both radii use the same representation of the Bessel functions.
        self.is_asymptotic = abs(self.nu) * max(inner_radius, outer_radius / 500) > MIN_ASYMPTOTIC_ARGUMENT
        self.max_order = max_order
        self.k = operating_points.k[:, None]
        self.k0 = operating_points.k0[:, None]
        self.epsilon = epsilon[:, None]
        self.mu = mu[:, None]

    def evaluate_modes(self, radius: float) -> RadialModes:
        """Return the tangential fields of the growing and decaying solutions at `radius`."""
        ratios = BesselRatios.from_argument(self.nu * radius, self.max_order, self.is_asymptotic)
        nu = self.nu[:, None]
        k_theta = np.arange(self.max_order + 1) / radius
        h_factor = 1j / (self.k0 * self.mu)

        def build_fields(sign: int, ratio: np.ndarray) -> np.ndarray:
            slope = sign * ratio / nu
            h_theta = (self.k0**2 * self.epsilon * self.mu * slope - sign * k_theta) * h_factor
            circular_wave = [1, sign * self.k * slope, sign * self.k * h_factor, h_theta]
            te_wave = [0, -(nu**2 * slope + sign * k_theta), -(nu**2) * h_factor, self.k * k_theta * h_factor]
            fields = np.empty((*ratio.shape, 4, 2), complex)
            for i in range(4):
                fields[..., i, 0] = circular_wave[i]
                fields[..., i, 1] = te_wave[i]
            return fields

        return RadialModes(
            build_fields(1, ratios.i_ratio), build_fields(-1, ratios.k_ratio), ratios.log_ratio
        )


def compute_exact_response(
    layers: Sequence[Layer], operating_points: OperatingPoints, max_order: int, radius: float = 1.0
) -> np.ndarray:
    """Return the response of a pipe of `radius` with the wall `layers`, with shape (row, `max_order` + 1).

    The response is E_z on the wall, divided by Z₀ times the image current on a perfectly conducting wall.
    """
    *finite_layers, last_layer = add_backing(layers)
    radii = radius + np.cumsum([0, *(layer.thickness for layer in finite_layers)])
    if last_layer.material == PERFECT:
        basis = _build_surface_basis(np.zeros(len(operating_points)), max_order)
    else:
        medium = RadialMedium(last_layer.material, operating_points, max_order, radii[-1])
        basis = medium.evaluate_modes(radii[-1]).decaying
    for i, layer in reversed(list(enumerate(finite_layers))):
        medium = RadialMedium(layer.material, operating_points, max_order, radii[i], radii[i + 1])
        inner_modes = medium.evaluate_modes(radii[i])
        outer_modes = medium.evaluate_modes(radii[i + 1])
        matrix = np.concatenate([outer_modes.growing, -basis], axis=-1)
        reflection = _solve_equilibrated(matrix, -outer_modes.decaying)[..., :2, :]
        attenuation = np.exp(
            inner_modes.log_ratio - outer_modes.log_ratio - 2 * medium.nu[:, None] * layer.thickness
        )
        basis = inner_modes.decaying + inner_modes.growing @ reflection * attenuation[..., None, None]
    return _match_vacuum_fields(basis, operating_points, max_order, radius)


def compute_surface_impedance_response(operating_points: OperatingPoints, max_order: int) -> np.ndarray:
    """Return `compute_exact_response` for unit radius and the surface impedance `operating_points.zeta`."""
    basis = _build_surface_basis(operating_points.zeta, max_order)
    return _match_vacuum_fields(basis, operating_points, max_order, 1.0)


def _build_surface_basis(zeta: np.ndarray, max_order: int) -> np.ndarray:
    """Return the tangential fields that the surface impedance `zeta` admits, with shape (row, m, 4, 2)."""
    basis = np.zeros((len(zeta), max_order + 1, 4, 2), complex)
    basis[..., E_Z, 0] = zeta[:, None]
    basis[..., H_THETA, 0] = -1
    basis[..., E_THETA, 1] = zeta[:, None]
    basis[..., H_Z, 1] = 1
    return basis


def _match_vacuum_fields(
    basis: np.ndarray, operating_points: OperatingPoints, max_order: int, radius: float
) -> np.ndarray:
    """Return E_z, (row, m), due to a unit surface current at `radius`, where the wall admits `basis`."""
    vacuum_basis = RadialMedium(VACUUM, operating_points, max_order, radius).evaluate_modes(radius).growing
    current = np.broadcast_to(np.eye(4)[:, [H_THETA]], (*vacuum_basis.shape[:-1], 1))
    return _solve_equilibrated(np.concatenate([vacuum_basis, -basis], axis=-1), current)[..., E_Z, 0]


def _solve_equilibrated(matrix: np.ndarray, right_hand_sides: np.ndarray) -> np.ndarray:
    """Solve the stacked systems `matrix` x = `right_hand_sides`, with column scaling and one refinement.

    Both are needed because E and H differ by many orders of magnitude in a metal.
    """
    column_scales = abs(matrix).max(axis=-2, keepdims=True)
    inverse = np.linalg.inv(matrix / column_scales) / column_scales.mT
    solution = inverse @ right_hand_sides
    return solution + inverse @ (right_hand_sides - matrix @ solution)
