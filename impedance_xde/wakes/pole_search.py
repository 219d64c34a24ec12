"""Finding narrow resonances as the poles of rational fits, window by window."""

from collections.abc import Callable

import numpy as np

from ..impedance.estimate import Estimate
from ..impedance.resonances import Resonances
from ..numerics.poles import FIT_SAMPLE_COUNT, build_sample_points, fit_poles

# The width of a window over its frequency. Poles closer than the minimum cannot be separated.
MIN_WINDOW_WIDTH, MAX_WINDOW_WIDTH = 1e-7, 0.5
TARGET_TERM_FRACTION = 0.75  # The fraction of a fit's degrees of freedom that a window should use.


class PoleSearch:
    """Searches upwards from `start_frequency`, in Hz.

    `sample_transforms` returns the Fourier transforms of the wakes, with the shape (frequency, column_count).
    """

    def __init__(
        self, sample_transforms: Callable[[np.ndarray], Estimate], column_count: int, start_frequency: float
    ) -> None:
        self.sample_transforms = sample_transforms
        self.resonances = [Resonances()] * column_count
        self.searched_frequency = start_frequency  # All poles below it are in `resonances`.
        self.sample_count = 0
        self._window_width = MAX_WINDOW_WIDTH * start_frequency

    @property
    def is_stalled(self) -> bool:
        return self._window_width < MIN_WINDOW_WIDTH * self.searched_frequency

    def search_next_window(self) -> None:
        """Add the poles of the next window, or halve the window if it contains too many."""
        low = self.searched_frequency
        high = low + self._window_width
        transforms = self.sample_transforms(build_sample_points(low, high))
        self.sample_count += FIT_SAMPLE_COUNT
        fits = []
        for values, errors in zip(transforms.value.T, transforms.error.T, strict=True):
            if (fit := fit_poles(2 * np.pi * low, 2 * np.pi * high, values, errors)) is None:
                self._window_width /= 2
                return
            fits.append(fit)
        for column, ((poles, residues, pole_errors, residue_errors), _) in enumerate(fits):
            # A pole below the axis would grow. It is a lossless one within its error, or is spurious.
            is_stable = poles.imag > -3 * pole_errors - MIN_WINDOW_WIDTH * self._window_width
            poles = poles.real + 1j * np.maximum(poles.imag, 0)
            self.resonances[column] += Resonances(
                poles[is_stable],
                2j * residues[is_stable],
                pole_errors[is_stable],
                2 * residue_errors[is_stable],
            )
        self.searched_frequency = high
        load = max(fit.load for fit in fits)
        self._window_width = min(
            self._window_width * TARGET_TERM_FRACTION / max(load, TARGET_TERM_FRACTION / 2),
            MAX_WINDOW_WIDTH * high,
        )
