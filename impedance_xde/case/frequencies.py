"""The rows of a case that has no `[frequency]`."""

from collections.abc import Iterator

import numpy as np

from ..devices.lumped import LumpedDevice
from ..impedance.timing import POWER_SPECTRUM_CUTOFF, build_frequency_grid
from ..study.frequencies import AUTOMATIC_ROWS_PER_DECADE, resolve_lumped_devices
from .case import Case

MIN_FREQUENCY = 1.0  # Hz.
MAX_DELAY_IN_BUNCH_LENGTHS = 1e4
# Hz. The spectrum of a point charge is unbounded, and waves in a dielectric limit what can be solved.
MAX_WAKE_FREQUENCY, MAX_WAKE_FREQUENCY_IN_DIELECTRICS = 1e13, 1e11


def build_frequencies(case: Case) -> np.ndarray:
    """Return the case's frequencies in Hz, or automatic ones for its bunch, wake and lumped devices."""
    if case.frequency:
        return case.frequency.compute_frequencies()
    devices = list(generate_lumped_devices(case))
    duration = bunch.band_duration if (bunch := case.beam.bunch) else None
    return resolve_lumped_devices(_build_base_grid(case), devices, case.components, duration, case.known_band)


def generate_lumped_devices(case: Case) -> Iterator[LumpedDevice]:
    """Yield the devices of every entry of `[[elements]]`. This needs no lattice file."""
    for entry in case.elements:
        yield from entry.build_lumped_devices()


def _build_base_grid(case: Case) -> np.ndarray:
    delays = [*abs(case.wake_times[case.wake_times != 0])]
    if bunch := case.beam.bunch:
        delays += [bunch.band_duration / POWER_SPECTRUM_CUTOFF, MAX_DELAY_IN_BUNCH_LENGTHS * bunch.duration]
    has_dielectric = any(
        material.permittivity != 1 for section in case.sections for material in section.materials
    )
    wake_limit = MAX_WAKE_FREQUENCY_IN_DIELECTRICS if has_dielectric else MAX_WAKE_FREQUENCY
    bunch_limit = POWER_SPECTRUM_CUTOFF / (2 * np.pi * bunch.band_duration) if bunch else 0.0
    known_low, known_high = case.known_band
    grid = build_frequency_grid(
        0.1 / (2 * np.pi * max(delays)), 1 / (2 * np.pi * min(delays)), AUTOMATIC_ROWS_PER_DECADE
    )
    return np.unique(
        np.clip(grid, max(MIN_FREQUENCY, known_low), min(max(wake_limit, bunch_limit), known_high))
    )
