"""An impedance that can be evaluated at any frequency of a fill's band.

A machine's effects follow from it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np

from ..numerics.fourier import build_spline, list_coarse_indices
from ..physics.components import Component, Part
from .error_budget import MIN_WAKE_TOLERANCE
from .estimate import ROUNDING_ERROR, Estimate
from .spectrum import Spectrum, get_transform_phases

SPLINE_ERROR_FRACTION = 1 / 4  # Of the error of a spline through every other sample. It tends to 1/16.


class Samples(NamedTuple):
    """Impedances, or sums of them."""

    value: np.ndarray
    error: np.ndarray  # That of the real part plus j times that of the imaginary part, with model errors.
    margin: np.ndarray  # The allowed less the numerical error. It is negative where the tolerance is missed.


class ClosedForm(Protocol):
    """A lumped device. `devices/lumped.py` documents these methods."""

    @property
    def components(self) -> set[Component]: ...

    def evaluate(self, component: Component, frequency: np.ndarray) -> np.ndarray: ...

    def compute_error_bound(self, component: Component, frequency: np.ndarray) -> np.ndarray | None: ...

    def build_resolving_grid(self, low: float, high: float) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class BroadbandImpedance:
    """The sum of `spectra`, which start at 0 Hz, and of `closed_forms`, which are the lumped part."""

    spectra: Mapping[Part, Spectrum] = field(default_factory=dict)
    closed_forms: tuple[tuple[ClosedForm, Mapping[Component, float]], ...] = ()  # Each with its factors.

    @property
    def parts(self) -> list[Part]:
        return [part for part in Part if part in self.spectra or (part is Part.LUMPED and self.closed_forms)]

    def __add__(self, other: BroadbandImpedance) -> BroadbandImpedance:
        spectra = dict(self.spectra)
        for part, spectrum in other.spectra.items():
            spectra[part] = spectra[part] + spectrum if part in spectra else spectrum
        return BroadbandImpedance(spectra, self.closed_forms + other.closed_forms)

    def scale_components(self, factors: Mapping[Component, float]) -> BroadbandImpedance:
        return BroadbandImpedance(
            {part: spectrum.scale_components(factors) for part, spectrum in self.spectra.items()},
            tuple(
                (device, {key: factor * factors[key] for key, factor in weights.items()})
                for device, weights in self.closed_forms
            ),
        )

    def select_parts(self, parts: Sequence[Part]) -> BroadbandImpedance:
        spectra = {part: spectrum for part, spectrum in self.spectra.items() if part in parts}
        return BroadbandImpedance(spectra, self.closed_forms if Part.LUMPED in parts else ())

    def select_component(self, component: Component) -> BroadbandImpedance:
        return replace(
            self,
            spectra={part: spectrum.select_component(component) for part, spectrum in self.spectra.items()},
        )

    def list_grids(self, component: Component, low: float, high: float) -> list[np.ndarray]:
        """Return a grid in Hz for each term, on whose intervals from `low` to `high` it is smooth."""
        grids = [
            device.build_resolving_grid(low, high)
            for device, _ in self.closed_forms
            if component in device.components
        ]
        for spectrum in self.spectra.values():
            grids += [spectrum.frequency, spectrum.resonances[component].build_resolving_grid(low, high)]
        return grids

    def evaluate(self, component: Component, frequency: np.ndarray) -> dict[Part, Samples]:
        """Return each part at the positive or negative `frequency`, in Hz."""
        modulus = abs(frequency).ravel()
        parts = {
            part: _evaluate_spectrum(spectrum, part, component, modulus)
            for part, spectrum in self.spectra.items()
        }
        if self.closed_forms:
            parts[Part.LUMPED] = self._evaluate_closed_forms(component, modulus)
        # A longitudinal Z(-f) is Z(f)*, and a transverse one is -Z(f)*.
        for value, _, _ in parts.values():
            odd_part = value.real if component.is_transverse else value.imag
            odd_part *= np.sign(frequency).ravel()
        return {
            part: Samples(*(array.reshape(frequency.shape) for array in samples))
            for part, samples in parts.items()
        }

    def _evaluate_closed_forms(self, component: Component, frequency: np.ndarray) -> Samples:
        value, error = np.zeros((2, len(frequency)), complex)
        for device, factors in self.closed_forms:
            if component in device.components:
                value += factors[component] * device.evaluate(component, frequency)
                if (bound := device.compute_error_bound(component, frequency)) is not None:
                    error += abs(factors[component]) * bound
        return Samples(value, error + ROUNDING_ERROR * (1 + 1j) * abs(value), MIN_WAKE_TOLERANCE * abs(value))


def extend_to_zero_frequency(spectrum: Spectrum, static: Estimate) -> Spectrum:
    """Return `spectrum` with its `static` limit as a first sample, and with the error of its spline."""
    frequency, values = spectrum.frequency, spectrum.remainder.value
    coarse = list_coarse_indices(len(frequency))
    residuals = np.pad(
        abs(values - build_spline(frequency[coarse], values[coarse])(frequency)), ((1, 0), (0, 0))
    )
    spline_error = SPLINE_ERROR_FRACTION * np.maximum(residuals[1:], residuals[:-1])
    remainder = replace(spectrum.remainder, error=spectrum.remainder.error + spline_error)
    first_row = Estimate(1j * static.value.imag[None], static.error[None], static.allowed_error[None])
    return replace(
        spectrum, frequency=np.r_[0, frequency], remainder=Estimate.concatenate([first_row, remainder])
    )


def _evaluate_spectrum(
    spectrum: Spectrum, part: Part, component: Component, frequency: np.ndarray
) -> Samples:
    """Each `frequency` takes the errors of the next higher sample. Above the last, the remainder is zero."""
    nodes, resonances = spectrum.frequency, spectrum.resonances[component]
    remainder = spectrum.remainder[:, spectrum.components.index(component)]
    # What lies above a truncated spectrum is taken to be up to twice its last sample.
    errors = np.append(remainder.error, 2 * abs(remainder.value[-1]) * spectrum.is_truncated)
    margins = np.append(remainder.allowed_error + MIN_WAKE_TOLERANCE * abs(remainder.value), 0) - errors
    errors[:-1] += np.nan_to_num(remainder.model_error)
    rows = nodes.searchsorted(frequency)
    spline = build_spline(nodes, remainder.value if part.is_lossy else remainder.value.imag)
    value, error, margin = np.where(rows < len(nodes), spline(frequency), 0), errors[rows], margins[rows]
    if len(resonances.poles):
        resonant = resonances.compute_transform(frequency) / get_transform_phases([component])
        resonant_error = resonances.compute_transform_error(frequency)
        value, error = value + resonant, error + resonant_error
        margin += MIN_WAKE_TOLERANCE * abs(resonant) - resonant_error
    return (
        Samples(value, (1 + 1j) * error, margin) if part.is_lossy else Samples(1j * value, 1j * error, margin)
    )
