"""An impedance that is known only at the rows of a table, and the error that this leaves."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..numerics.underflow import UNDERFLOW_THRESHOLD

BAND_RELATIVE_TOLERANCE = 1e-9
# The factor on the estimated curvature where the rows resolve Z, and its increase where they do not.
CURVATURE_SAFETY, UNRESOLVED_SAFETY = 2.0, 8.0
POWER_LAW_SAFETY = 2.0
EXPONENT_RANGE = (-1.0, 2.0)  # Of the power law below the first positive frequency.


@dataclass(frozen=True, eq=False)
class SampledImpedance:
    """Linear between its rows, constant below the first and zero above the last."""

    frequency: np.ndarray  # In Hz, increasing.
    impedance: np.ndarray  # Complex.

    def evaluate(self, frequency: np.ndarray) -> np.ndarray:
        last = self.frequency[-1]
        return np.interp(frequency, self.frequency, self.impedance) * (
            frequency <= last * (1 + BAND_RELATIVE_TOLERANCE)
        )

    def covers(self, low: float, high: float) -> bool:
        first, last = self.frequency[[0, -1]]
        return bool(
            low >= first * (1 - BAND_RELATIVE_TOLERANCE) and high <= last * (1 + BAND_RELATIVE_TOLERANCE)
        )

    def compute_error_bound(self, frequency: np.ndarray) -> np.ndarray:
        """Return the error of Re Z plus j times the error of Im Z, at each frequency in Hz.

        Between rows it follows from the curvature. Above the last row Z may be as large as in the last two
        octaves, and grow like an inductance. Below the first positive row it may follow a power law.
        """
        nodes = self.frequency
        interval = np.clip(nodes.searchsorted(frequency) - 1, 0, len(nodes) - 2)
        bound = self._curvature[interval] * np.maximum(
            (frequency - nodes[interval]) * (nodes[interval + 1] - frequency), 0
        )
        is_above = frequency > nodes[-1] * (1 + BAND_RELATIVE_TOLERANCE)
        bound[is_above] = (1 + 1j) * np.maximum(
            abs(self.impedance[nodes >= nodes[-1] / 4]).max(),
            abs(self.impedance[-1]) * frequency[is_above] / nodes[-1],
        )
        first = int(nodes[0] == 0)
        is_below = (frequency < nodes[first]) & (frequency != nodes[0])
        if first + 1 < len(nodes):
            bound[is_below] += self._compute_power_law_error(frequency[is_below], first)
        return bound

    def compute_missing_fraction(self, weight: Callable[[np.ndarray], np.ndarray], high: float) -> float:
        """Return the error of ∫ weight |Z| df up to `high` that is due to the band outside the table.

        It is relative to the integral over the table.
        """
        first, last = self.frequency[[0, -1]]
        covered = np.trapezoid(weight(self.frequency) * abs(self.impedance), self.frequency)
        grids = [first * np.geomspace(1e-6, 1, 200)] if first else []
        grids += [np.geomspace(last * (1 + 2 * BAND_RELATIVE_TOLERANCE), high, 200)] if high > last else []
        missing = sum(
            np.trapezoid(weight(grid) * abs(self.compute_error_bound(grid)), grid) for grid in grids
        )
        return float(missing / (covered + UNDERFLOW_THRESHOLD))

    @cached_property
    def _curvature(self) -> np.ndarray:
        """A bound on half the second derivative in each interval: that of Re Z plus j times that of Im Z."""
        steps = np.diff(self.frequency)
        slopes = np.diff(self.impedance) / steps
        if len(steps) == 1:
            at_nodes = np.repeat(slopes / steps, 2)
        else:
            at_nodes = np.pad(np.diff(slopes) / (steps[:-1] + steps[1:]), 1, "edge")

        def take_larger_end(values: np.ndarray) -> np.ndarray:
            return np.maximum(abs(values[:-1]), abs(values[1:]))

        # A resonance between two rows shows in Im Z alone, so an unresolved interval couples the two parts.
        modulus = take_larger_end(at_nodes)
        unresolved = np.minimum(
            modulus * steps**2 / (take_larger_end(self.impedance) + UNDERFLOW_THRESHOLD), 1
        )
        real, imaginary = (
            np.maximum(take_larger_end(part), unresolved * modulus) for part in (at_nodes.real, at_nodes.imag)
        )
        return (CURVATURE_SAFETY + UNRESOLVED_SAFETY * unresolved) * (real + 1j * imaginary)

    def _compute_power_law_error(self, frequency: np.ndarray, first: int) -> np.ndarray:
        """Return the difference from the power laws through the rows `first` and `first + 1`."""
        low, high = self.frequency[first : first + 2]
        ratio = np.where(frequency > 0, frequency / low, 1e-3)  # The law may be singular at 0 Hz.
        errors = []
        for part in (np.real, np.imag):
            at_low, at_high = part(self.impedance[first : first + 2])
            exponent = (
                np.log(abs(at_high) + UNDERFLOW_THRESHOLD) - np.log(abs(at_low) + UNDERFLOW_THRESHOLD)
            ) / np.log(high / low)
            errors.append(
                abs(at_low * ratio ** np.clip(exponent, *EXPONENT_RANGE) - part(self.evaluate(frequency)))
            )
        return POWER_LAW_SAFETY * (errors[0] + 1j * errors[1])
