"""Wake tables for a code that tracks in slices. All times are in seconds.

Such a code samples the wake once per slice. A wall's wake is steep or singular at the source, so plain
samples are wrong by tens of percent transversely, and by orders of magnitude longitudinally. After removing
the frequencies that the slices cannot resolve, the samples sum to the right potential, also at any finer
step. The filtered wake begins a few slices ahead of the source.
"""

from typing import NamedTuple

import numpy as np

from ..errors import Rejection
from ..impedance.spectrum import Spectrum
from ..impedance.timing import Timing
from ..physics.components import Component, compute_error_scale
from .transform import compute_signal, compute_wake

# The filter's rms, in slices. A step twice as long then aliases 1e-4, and a bunch of five slices loses 1e-3.
SMOOTHING_SLICES = 1.5
ONE_SIDED_SMOOTHING_SLICES = SMOOTHING_SLICES / 2  # For a table that is read at exactly its step.
FILTER_SUPPORT_SLICES = 20
MIN_TABLE_SLICES = 200  # Twice the full length of a bunch of ten slices rms.
EQUAL_STEP_ROW_RANGE = (512, 4096)  # Behind the source, in a table for a single bunch.

INTERPOLATION_TOLERANCE = 2e-4  # Of the envelope, for a reader that interpolates linearly.
MAX_ROW_COUNT = 200_000
TABLE_TOLERANCE = 0.01  # Relative to the table's peak, or to the potential.
TEST_BUNCH_SLICES = 10  # The rms length of the bunch with which a one-sided table is verified.


class WakeTable(NamedTuple):
    times: np.ndarray  # Increasing.
    wakes: dict[Component, np.ndarray]


def build_table_timing(slice_duration: float, last_wake_time: float) -> Timing:
    """Return the timing that a spectrum must cover, for tables with these slices up to `last_wake_time`."""
    times = np.array([0, max(last_wake_time, MIN_TABLE_SLICES * slice_duration)])
    return Timing(times, ONE_SIDED_SMOOTHING_SLICES * slice_duration, has_flat_passband=True)


def build_two_sided_table(
    spectrum: Spectrum, slice_duration: float, last_wake_time: float
) -> WakeTable | Rejection:
    """Return rows for linear interpolation, at times from -`last_wake_time` to `last_wake_time`."""
    smoothing = SMOOTHING_SLICES * slice_duration
    if rejection := _check_resolution(spectrum, smoothing):
        return rejection
    last_wake_time = max(last_wake_time, MIN_TABLE_SLICES * slice_duration)
    behind = np.r_[
        slice_duration * np.arange(1, FILTER_SUPPORT_SLICES),
        np.geomspace(FILTER_SUPPORT_SLICES * slice_duration, last_wake_time, 100),
    ]
    times = np.r_[-behind[::-1], 0, behind]
    signal = _compute_filtered_signal(spectrum, times, smoothing)
    intervals = np.arange(len(times) - 1)
    while len(intervals):
        if len(times) > MAX_ROW_COUNT:
            return Rejection(
                f"the wake oscillates for more than {MAX_ROW_COUNT:,} rows; end [wake] earlier, or take "
                "longer slices"
            )
        midpoints = (times[intervals] + times[intervals + 1]) / 2
        exact = _compute_filtered_signal(spectrum, midpoints, smoothing)
        error = abs((signal[intervals] + signal[intervals + 1]).real / 2 - exact.real)
        is_coarse = (
            error > 4 * INTERPOLATION_TOLERANCE * compute_error_scale(exact, spectrum.components)
        ).any(axis=1)
        is_coarse &= times[intervals + 1] - times[intervals] > slice_duration / 16
        times = np.insert(times, intervals + 1, midpoints)
        signal = np.insert(signal, intervals + 1, exact, axis=0)
        first_halves = (intervals + np.arange(len(intervals)))[is_coarse]
        intervals = np.union1d(first_halves, first_halves + 1)
    return _pad_with_zeros(_build_table(spectrum, times, signal))


def build_long_range_table(spectrum: Spectrum, times: np.ndarray) -> WakeTable:
    """Return unfiltered samples at ±`times`, and 0 at the source. It is valid only between bunches."""
    behind = np.unique(abs(times[times != 0]))
    times = np.r_[-behind[::-1], behind]
    signal = np.insert(compute_signal(spectrum, Timing(times)), len(behind), 0, axis=0)
    return _pad_with_zeros(_build_table(spectrum, np.insert(times, len(behind), 0), signal))


def build_equal_step_table(
    spectrum: Spectrum, slice_duration: float, last_wake_time: float
) -> WakeTable | Rejection:
    """Return one row per slice, as far ahead of the source as behind it."""
    smoothing = SMOOTHING_SLICES * slice_duration
    if rejection := _check_resolution(spectrum, smoothing):
        return rejection
    row_count = int(np.clip(last_wake_time / slice_duration, *EQUAL_STEP_ROW_RANGE))
    times = slice_duration * np.arange(-row_count, row_count + 1)
    return _build_table(spectrum, times, _compute_filtered_signal(spectrum, times, smoothing))


def build_one_sided_table(
    spectrum: Spectrum, component: Component, slice_duration: float, last_wake_time: float
) -> WakeTable | Rejection:
    """Return one row per slice from the source on, for slices of exactly `slice_duration`.

    The wake ahead of the source acts on charge that has yet to arrive. That charge is extrapolated from the
    last three slices, so the first three rows take its weight.
    """
    smoothing = ONE_SIDED_SMOOTHING_SLICES * slice_duration
    if rejection := _check_resolution(spectrum, smoothing):
        return rejection
    column = spectrum.components.index(component)
    last_slice = max(round(last_wake_time / slice_duration), MIN_TABLE_SLICES)
    slices = np.arange(-FILTER_SUPPORT_SLICES, min(last_slice + 1, MAX_ROW_COUNT))
    wake = _compute_filtered_signal(spectrum, slice_duration * slices, smoothing)[:, column].real
    is_ahead = slices < 0
    folded = wake[~is_ahead]
    k = slices[is_ahead]
    folded[:3] += np.array([(k - 1) * (k - 2) / 2, -k * (k - 2), k * (k - 1) / 2]) @ wake[is_ahead]

    sigma = TEST_BUNCH_SLICES
    witnesses = np.arange(-3 * sigma, 3 * sigma)
    expected = compute_signal(spectrum, Timing(slice_duration * witnesses, sigma * slice_duration))[
        :, column
    ].real
    charge = np.exp(-(((witnesses[:, None] - np.arange(10 * sigma)) / sigma) ** 2) / 2) / (
        np.sqrt(2 * np.pi) * sigma
    )
    if abs(charge @ folded[: 10 * sigma] - expected).max() > TABLE_TOLERANCE * abs(expected).max():
        return Rejection(
            f"at slices of {slice_duration:.3g} s the wall's wake reaches too far ahead of the source for a "
            "one-sided table; track with the impedance"
        )
    return WakeTable(slice_duration * slices[~is_ahead], {component: folded})


def _check_resolution(spectrum: Spectrum, smoothing: float) -> Rejection | None:
    timing = Timing(smoothing * np.arange(5.0), smoothing, has_flat_passband=True)
    wake = compute_wake(spectrum, timing, TABLE_TOLERANCE)
    is_accurate = (wake.error.max(axis=0) <= wake.allowed_error.max(axis=0)).all()
    if is_accurate and spectrum.frequency[-1] >= timing.cutoff / 2:
        return None
    return Rejection(
        f"the result does not resolve slices this short, which need {timing.cutoff / 2:.3g} Hz; start its "
        "[wake] at 0, with their step"
    )


def _compute_filtered_signal(spectrum: Spectrum, times: np.ndarray, smoothing: float) -> np.ndarray:
    return compute_signal(spectrum, Timing(times, smoothing, has_flat_passband=True))


def _build_table(spectrum: Spectrum, times: np.ndarray, signal: np.ndarray) -> WakeTable:
    return WakeTable(times, dict(zip(spectrum.components, signal.real.T, strict=True)))


def _pad_with_zeros(table: WakeTable) -> WakeTable:
    """Add a row of zeros at each end, since some readers extrapolate with the last value."""
    end = table.times[-1] * (1 + 1e-6)
    wakes = {component: np.pad(wake, 1) for component, wake in table.wakes.items()}
    return WakeTable(np.r_[-end, table.times, end], wakes)
