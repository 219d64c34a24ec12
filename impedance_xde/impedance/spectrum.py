"""An impedance over the whole band that some wakes need: smooth samples plus resonances."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..numerics.fourier import build_spline
from ..physics.components import Component
from .estimate import Estimate
from .resonances import Resonances


def get_transform_phases(components: Sequence[Component]) -> np.ndarray:
    """Return the factor from each component of an impedance to the Fourier transform of its wake."""
    return np.array([-1j if component.is_transverse else 1 for component in components])


def evaluate_resonances(resonances: Mapping[Component, Resonances], frequency: np.ndarray) -> np.ndarray:
    """Return the impedance of `resonances` at `frequency`, in Hz, with the shape (frequency, component)."""
    transforms = np.column_stack([poles.compute_transform(frequency) for poles in resonances.values()])
    return transforms / get_transform_phases(list(resonances))


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The impedance is the spline through `remainder`, plus `resonances`."""

    frequency: np.ndarray  # In Hz, increasing.
    remainder: Estimate  # With the shape (frequency, component).
    resonances: dict[Component, Resonances]  # In the order of the columns of `remainder`.
    beta_gamma: float
    is_truncated: bool = False  # Whether its wakes need higher frequencies than could be solved.

    @property
    def components(self) -> tuple[Component, ...]:
        return tuple(self.resonances)

    def __add__(self, other: Spectrum) -> Spectrum:
        """Return the sum of the common components. An untruncated spectrum is 0 above its last sample."""
        frequency = np.union1d(self.frequency, other.frequency)
        limits = [spectrum.frequency[-1] for spectrum in (self, other) if spectrum.is_truncated]
        low, high = max(self.frequency[0], other.frequency[0]), min(limits, default=np.inf)
        frequency = frequency[(low <= frequency) & (frequency <= high)]
        components = [component for component in self.components if component in other.components]
        left, right = (
            spectrum.resample_remainder(frequency)[:, [*map(spectrum.components.index, components)]]
            for spectrum in (self, other)
        )
        resonances = {
            component: self.resonances[component] + other.resonances[component] for component in components
        }
        return Spectrum(frequency, left + right, resonances, self.beta_gamma, bool(limits))

    def __mul__(self, factor: float) -> Spectrum:
        return self.scale_components(dict.fromkeys(self.components, factor))

    def scale_components(self, factors: Mapping[Component, float]) -> Spectrum:
        return replace(
            self,
            remainder=self.remainder * np.array([factors[component] for component in self.components]),
            resonances={
                component: poles * factors[component] for component, poles in self.resonances.items()
            },
        )

    def evaluate(self, frequency: np.ndarray) -> np.ndarray:
        """Return the impedance at `frequency`, in Hz, with the shape (frequency, component)."""
        return self.resample_remainder(frequency).value + evaluate_resonances(self.resonances, frequency)

    def select_component(self, component: Component) -> Spectrum:
        remainder = self.remainder[:, [self.components.index(component)]]
        return replace(self, remainder=remainder, resonances={component: self.resonances[component]})

    def resample_remainder(self, frequency: np.ndarray) -> Estimate:
        """Return the remainder at `frequency`, in Hz, with the errors of the next higher samples."""
        if np.array_equal(frequency, self.frequency):
            return self.remainder
        last = self.frequency[-1]
        nearest = self.remainder[np.minimum(self.frequency.searchsorted(frequency), len(self.frequency) - 1)]
        values = build_spline(self.frequency, self.remainder.value)(np.minimum(frequency, last))
        return replace(nearest, value=values) * (frequency <= last)[:, None]
