"""Resonators, as a 3D code or a fit gives them for a cavity or another lumped device."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..impedance.estimate import ROUNDING_ERROR, Estimate
from ..impedance.resonances import Resonances
from ..impedance.spectrum import Spectrum
from ..impedance.timing import Timing, build_frequency_grid
from ..physics.components import Component
from .lumped import LumpedDevice
from .request import ResponseRequest

# Relative. The poles of a critically damped resonator are separated by this, which changes its wake by 1e-8.
MIN_POLE_SEPARATION = 1e-4


@dataclass(frozen=True)
class Resonator:
    """R/(1 + jQ(f/f_r - f_r/f)), times f_r/f if the component is transverse."""

    component: Component
    shunt_impedance: float  # R, in the unit of the component.
    frequency: float  # f_r, in Hz.
    quality: float  # Q.

    def evaluate(self, frequency: np.ndarray) -> np.ndarray:
        x = frequency / self.frequency
        numerator = 1 if self.component.is_transverse else x
        return self.shunt_impedance * numerator / (x + 1j * self.quality * (x * x - 1))

    def compute_resonances(self) -> Resonances:
        """Return its one pole, or its two imaginary poles if it is overdamped."""
        omega = 2 * np.pi * self.frequency
        damping = omega / (2 * self.quality)
        damped_omega = np.sqrt(omega**2 - damping**2 + 0j)
        if abs(damped_omega) <= MIN_POLE_SEPARATION * omega:
            damped_omega = MIN_POLE_SEPARATION * omega
        signs = np.array([1.0] if damped_omega.real else [1.0, -1.0])
        poles = 1j * damping + signs * damped_omega
        numerators = -1j * omega if self.component.is_transverse else poles
        amplitudes = 2 * damping * self.shunt_impedance * numerators / (signs * damped_omega * len(signs))
        return Resonances(poles, amplitudes, ROUNDING_ERROR * abs(poles), ROUNDING_ERROR * abs(amplitudes))


@dataclass(frozen=True)
class ResonatorSet(LumpedDevice):
    """The sum of some resonators, of any components."""

    resonators: tuple[Resonator, ...]

    @property
    def components(self) -> set[Component]:
        return {resonator.component for resonator in self.resonators}

    def evaluate(self, component: Component, frequency: np.ndarray) -> np.ndarray:
        terms = (resonator.evaluate(frequency) for resonator in self._select_resonators([component]))
        return sum(terms, np.zeros(len(frequency), complex))

    def build_spectrum(self, request: ResponseRequest, timings: Sequence[Timing]) -> Spectrum:
        """Its remainder is zero, on a grid that covers the band of any spectrum to which it is added."""
        lows, highs = zip(*(timing.compute_band(request.frequency.max()) for timing in timings), strict=True)
        grid = build_frequency_grid(
            min(lows), max([*highs, *(timing.cutoff for timing in timings if timing.smoothing)])
        )
        remainder = Estimate.from_closed_form(np.zeros((len(grid), len(request.components)), complex))
        resonances = {
            component: sum(
                map(Resonator.compute_resonances, self._select_resonators([component])), Resonances()
            )
            for component in request.components
        }
        return Spectrum(grid, remainder, resonances, float(request.beta_gammas[0]))

    def build_resolving_grid(self, low: float, high: float) -> np.ndarray:
        return sum(map(Resonator.compute_resonances, self.resonators), Resonances()).build_resolving_grid(
            low, high
        )

    def list_resonance_frequencies(self, components: Sequence[Component]) -> list[float]:
        return [resonator.frequency for resonator in self._select_resonators(components)]

    def _select_resonators(self, components: Sequence[Component]) -> list[Resonator]:
        return [resonator for resonator in self.resonators if resonator.component in components]
