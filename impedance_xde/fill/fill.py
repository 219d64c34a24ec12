"""The bunches in a ring, and the optics that their stability depends on."""

from dataclasses import dataclass

import numpy as np

from ..physics.components import Component

SPECTRUM_CUTOFF = 8.0  # In ωσ. The spectra of the highest head-tail modes end there.


@dataclass(frozen=True)
class Fill:
    """Each pair holds the values for x and y. What the case does not give is None."""

    intensity: float  # The particles in a bunch of relative intensity 1.
    charge: float  # Of that bunch, in coulombs and positive.
    pattern: tuple[float, ...]  # The relative intensity in each of the equally spaced slots.
    bunch_duration: float  # Rms, in seconds.
    speed: float  # In m/s.
    revolution_frequency: float  # f₀, in Hz.
    energy_per_charge: float  # β²E over the particle's charge, in volts.
    reference_beta: tuple[float, float]  # In metres.
    tunes: tuple[float, float]
    chromaticity: tuple[float, float]  # Q'.
    slip_factor: float | None  # η.
    synchrotron_tune: float | None
    damping_times: tuple[float, float, float] | None  # Of the amplitudes in x, y and z, in seconds.

    @property
    def slot_count(self) -> int:
        return len(self.pattern)

    @property
    def bunch_current(self) -> float:
        """The mean current of a bunch of relative intensity 1, in amperes."""
        return self.charge * self.revolution_frequency

    @property
    def current(self) -> float:
        return self.bunch_current * sum(self.pattern)

    @property
    def chromatic_frequencies(self) -> np.ndarray:
        """f_ξ = Q' f₀/η, in Hz, which shifts a bunch's spectrum."""
        return np.array(self.chromaticity) * self.revolution_frequency / (self.slip_factor or np.inf)

    @property
    def tune_shift_factors(self) -> np.ndarray:
        """The tune shift of a bunch of relative intensity 1 is j times this and an impedance."""
        return self.bunch_current * np.array(self.reference_beta) / (4 * np.pi * self.energy_per_charge)

    @property
    def band(self) -> tuple[float, float]:
        """The frequencies, in Hz, over which its effects need the impedance, apart from 0 Hz."""
        lowest = min(map(self.compute_lowest_line, (Component.DIPOLAR_X, Component.DIPOLAR_Y)))
        return lowest / 2, self.compute_max_frequency()

    def compute_max_frequency(self, cutoff: float = SPECTRUM_CUTOFF) -> float:
        """Return the frequency, in Hz, at which the chromatically shifted spectrum reaches `cutoff` in ωσ."""
        return cutoff / (2 * np.pi * self.bunch_duration) + float(abs(self.chromatic_frequencies).max())

    def compute_lowest_line(self, component: Component) -> float:
        """Return the lowest positive frequency, in Hz, at which `component` acts on the beam."""
        if not any(component.source):
            return self.revolution_frequency
        tune = self.tunes[int(component.witness[1] > 0)]
        return abs(tune - round(tune)) * self.revolution_frequency

    def compute_bunch_spectrum(self, frequency: np.ndarray) -> np.ndarray:
        """Return the power spectrum h = exp(-(2πfσ)²) of a Gaussian bunch."""
        return np.exp(-((2 * np.pi * self.bunch_duration * frequency) ** 2))

    def compute_pattern_spectrum(self) -> np.ndarray:
        """Return |Λ_p|² for one period of p, where Λ is the discrete Fourier transform of the pattern."""
        power = abs(np.fft.fft(self.pattern)) ** 2
        return np.where(power > 1e-24 * power[0], power, 0)  # The rest is rounding noise.
