"""The synchrotron tune that the cavities of an Accelerator Toolbox lattice give."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.constants import speed_of_light

if TYPE_CHECKING:
    import at

PHASE_GRID = np.linspace(0, 2 * np.pi, 4097) + 0.1  # The offset keeps the roots 0 and π off its ends.


def compute_synchrotron_tune(lattice: at.Lattice, compaction: float) -> float | None:
    """Return the small-amplitude tune of one cell, or None unless there is exactly one stable phase."""
    import at

    cavities = [element for element in lattice if isinstance(element, at.RFCavity) and element.Voltage]
    cavities = [cavity for cavity in cavities if cavity.longt_motion] or cavities  # All are off in 4D.
    voltages, frequencies, time_lags, phase_lags = (
        np.array([getattr(cavity, key, 0.0) for cavity in cavities], dtype=float)
        for key in ("Voltage", "Frequency", "TimeLag", "PhaseLag")
    )
    if not cavities or frequencies.min() <= 0:
        return None
    harmonics = frequencies / frequencies.min()
    phasors = voltages * np.exp(-1j * (2 * np.pi * frequencies * time_lags / speed_of_light + phase_lags))
    # pyAT computes the loss of an electron.
    mass_ratio = at.constants.e_mass * lattice.gamma / lattice.energy
    energy_loss = lattice.get_energy_loss() / lattice.periodicity * mass_ratio**4
    slip_factor = compaction - lattice.gamma**-2

    def compute_net_gain(phase: np.ndarray | float) -> np.ndarray:
        """Return the energy gain in eV of a particle that is late by `phase` of the lowest frequency."""
        return -(np.exp(1j * np.multiply.outer(phase, harmonics)) @ phasors).imag - energy_loss

    gains = slip_factor * compute_net_gain(PHASE_GRID)
    stable_indices = np.flatnonzero((gains[:-1] > 0) & (gains[1:] <= 0))
    if len(stable_indices) != 1:
        return None
    from scipy.optimize import brentq  # The import is slow.

    phase = brentq(compute_net_gain, *PHASE_GRID[stable_indices[0] :][:2])
    wavenumbers = 2 * np.pi * frequencies / (lattice.beta * speed_of_light)
    gradient = (np.exp(1j * phase * harmonics) @ (wavenumbers * phasors)).real  # In eV/m.
    squared_advance = slip_factor * gradient * lattice.cell_length / (lattice.beta**2 * lattice.energy)
    return float(np.sqrt(squared_advance) / (2 * np.pi)) if squared_advance > 0 else None
