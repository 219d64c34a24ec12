"""Material laws, the layers, patches and regions of a wall, and the surface impedance of a planar stack."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..geometry.outline import Outline
from .constants import EPSILON_0
from .material_table_error import estimate_interpolation_error

if TYPE_CHECKING:
    from scipy.interpolate import PchipInterpolator


@dataclass(frozen=True)
class MeasuredProperty:
    """A relative permittivity or permeability, from `rows` of (frequency in Hz, real part, loss part)."""

    rows: tuple[tuple[float, float, float], ...]  # In order of increasing frequency.

    @property
    def band(self) -> tuple[float, float]:
        """The lowest and highest tabulated frequencies, in Hz."""
        return self.rows[0][0], self.rows[-1][0]

    @cached_property
    def _interpolator(self) -> PchipInterpolator:
        """The interpolator in log frequency. It does not overshoot, so the loss part stays non-negative."""
        from scipy.interpolate import PchipInterpolator  # The import is slow.

        table = np.array(self.rows)
        return PchipInterpolator(np.log(table[:, 0]), table[:, 1:])

    def __call__(self, frequency: np.ndarray) -> np.ndarray:
        """Return real part - j loss part at `frequency` in Hz. Outside the table, the nearest row applies."""
        return self._interpolator(np.log(np.clip(frequency, *self.band))) @ [1, -1j]

    @cached_property
    def error_bounds(self) -> np.ndarray:
        """Bounds on the interpolation error of the real and loss parts, with the shape (row, 2).

        The bound of a row applies to both adjacent intervals, so it does not vanish at the row.
        """
        return estimate_interpolation_error(np.array(self.rows), self._interpolator)

    def perturb(self, is_increased: bool) -> PerturbedProperty:
        """Return the property shifted by `error_bounds`: upwards if `is_increased`, otherwise downwards."""
        return PerturbedProperty(self.rows, tuple(map(tuple, self.error_bounds.tolist())), is_increased)


@dataclass(frozen=True)
class PerturbedProperty(MeasuredProperty):
    """A measured property whose real and loss parts are shifted by the `error_bounds` of its rows."""

    bounds: tuple[tuple[float, float], ...]  # The `error_bounds` of the original table.
    is_increased: bool  # A decrease is limited, such that neither part changes its sign.

    @cached_property
    def _bound_interpolator(self) -> PchipInterpolator:
        return type(self._interpolator)(self._interpolator.x, self.bounds)

    def __call__(self, frequency: np.ndarray) -> np.ndarray:
        """Return the shifted real part - j loss part at `frequency` in Hz."""
        log_frequency = np.log(np.clip(frequency, *self.band))
        parts, shift = self._interpolator(log_frequency), self._bound_interpolator(log_frequency)
        if not self.is_increased:
            shift *= -abs(parts) / (abs(parts) + shift + np.finfo(float).tiny)
        return (parts + shift) @ [1, -1j]


@dataclass(frozen=True)
class Material:
    """The electromagnetic properties of a linear, isotropic material. The defaults describe vacuum."""

    conductivity: float = 0.0  # In S/m, at zero frequency.
    relaxation_time: float = 0.0  # In s, of the Drude model of the conductivity.
    permittivity: float | MeasuredProperty = 1.0  # Relative to vacuum.
    loss_tangent: float = 0.0
    permeability: float | MeasuredProperty = 1.0  # Relative to vacuum.
    permeability_cutoff: float = np.inf  # In Hz: the relaxation frequency of the permeability.
    name: str = field(default="", compare=False, repr=False)

    def evaluate_properties(self, frequency: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the complex relative permittivity and permeability at `frequency` in Hz."""
        s = 2j * np.pi * frequency
        conduction = self.conductivity / (s * EPSILON_0 * (1 + s * self.relaxation_time))
        if isinstance(self.permittivity, MeasuredProperty):
            epsilon = self.permittivity(frequency) + conduction
        else:
            epsilon = self.permittivity * (1 - 1j * self.loss_tangent) + conduction
        if isinstance(self.permeability, MeasuredProperty):
            return epsilon, self.permeability(frequency)
        return epsilon, 1 + (self.permeability - 1) / (1 + 1j * (frequency / self.permeability_cutoff))

    def __str__(self) -> str:
        properties = {
            "σ = {:.3g} S/m": self.conductivity if np.isfinite(self.conductivity) else 0,
            "ε = {}": _format_relative_value(self.permittivity),
            "tan δ = {:.3g}": self.loss_tangent,
            "μ = {}": _format_relative_value(self.permeability),
        }
        description = ", ".join(template.format(value) for template, value in properties.items() if value)
        return ": ".join(filter(None, [self.name, description])) or "vacuum"

    def replace_tables(self, replacements: Mapping[MeasuredProperty, MeasuredProperty]) -> Material:
        """Return the material with each table that is a key of `replacements` replaced by its value."""
        permittivity, permeability = (
            replacements.get(value, value) if isinstance(value, MeasuredProperty) else value
            for value in (self.permittivity, self.permeability)
        )
        return replace(self, permittivity=permittivity, permeability=permeability)

    @property
    def measured_properties(self) -> list[MeasuredProperty]:
        """The tables of the permittivity and the permeability, where these are measured."""
        return [
            value for value in (self.permittivity, self.permeability) if isinstance(value, MeasuredProperty)
        ]


def _format_relative_value(value: float | MeasuredProperty) -> str:
    """Return a relative permittivity or permeability as text, which is empty if `value` is 1."""
    return "measured" if isinstance(value, MeasuredProperty) else f"{value:.4g}" if value != 1 else ""


VACUUM = Material(name="vacuum")
PERFECT = Material(conductivity=np.inf, name="perfect")


@dataclass(frozen=True)
class Layer:
    """One layer of a wall. `thickness` is in the section's unit of length."""

    material: Material
    thickness: float = np.inf

    def to_units_of(self, unit: float) -> Layer:
        """Return the layer with its thickness divided by `unit`."""
        return Layer(self.material, self.thickness / unit)


Stack = tuple[Layer, ...]  # In order from the chamber outwards.


@dataclass(frozen=True, eq=False)
class Patch:
    """A part of the wall: inside `outline`, `layers` replace the wall's layers."""

    outline: Outline
    layers: Stack


@dataclass(frozen=True, eq=False)
class Region:
    """An area of the section: inside `outline`, `material` replaces the vacuum, the wall and its patches."""

    outline: Outline
    material: Material


def add_backing(layers: Sequence[Layer]) -> list[Layer]:
    """Return `layers` such that the last one is infinitely thick.

    An empty stack becomes a perfect conductor. Vacuum is appended after a last layer of finite thickness.
    """
    if not layers:
        return [Layer(PERFECT)]
    return [*layers, Layer(VACUUM)] if np.isfinite(layers[-1].thickness) else list(layers)


def split_vacuum_gap(layers: Sequence[Layer]) -> tuple[float, list[Layer]]:
    """Return the thickness of the leading vacuum of `layers`, and the remaining layers out to infinity."""
    stack = add_backing(layers)
    vacuum_count = next((i for i, layer in enumerate(stack) if layer.material != VACUUM), len(stack))
    return sum(layer.thickness for layer in stack[:vacuum_count]), stack[vacuum_count:]


def compute_radial_wavenumber(
    epsilon: np.ndarray, mu: np.ndarray, kappa: np.ndarray, k0: np.ndarray
) -> np.ndarray:
    """Return ν = √(`kappa`² + `k0`²(1 - `epsilon` `mu`)), with which fields vary as exp(-νr) in a medium.

    `epsilon` and `mu` are relative to vacuum. The branch is that of decaying or outgoing waves.
    """
    nu_squared = kappa**2 + k0**2 * (1 - epsilon * mu)
    return np.sqrt(nu_squared.real + 1j * abs(nu_squared.imag))


def compute_input_impedance(load: np.ndarray, characteristic: np.ndarray, tanh: np.ndarray) -> np.ndarray:
    """Return the input impedance of a transmission line that ends in the impedance `load`.

    `characteristic` is the line's characteristic impedance, and `tanh` is tanh(ν times its length).
    """
    return characteristic * (load + characteristic * tanh) / (characteristic + load * tanh)


def compute_surface_impedance(layers: Sequence[Layer], frequency: np.ndarray, k0: np.ndarray) -> np.ndarray:
    """Return ζ = Z_s/Z₀ of the planar stack `layers` at normal incidence, for each `frequency` in Hz.

    `k0` is ω/c, in the inverse of the unit of the thicknesses.
    """
    zeta = np.zeros(np.shape(frequency), complex)
    for layer in reversed(add_backing(layers)):
        if layer.material != PERFECT:
            epsilon, mu = layer.material.evaluate_properties(frequency)
            wave_impedance = np.sqrt(mu) / np.sqrt(epsilon)
            if np.isinf(layer.thickness):
                zeta = wave_impedance
            else:
                tanh = np.tanh(1j * k0 * mu / wave_impedance * layer.thickness)
                zeta = compute_input_impedance(zeta, wave_impedance, tanh)
    return zeta
