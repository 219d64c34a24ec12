"""The figures by which longitudinal space charge is quoted."""

import numpy as np

from ..physics.constants import MU_0, Z_0


def compute_g_factor(per_metre: np.ndarray, frequency: np.ndarray, beta_gamma: np.ndarray) -> np.ndarray:
    """Return the g-factor of the direct plus indirect impedance `per_metre`, in Ω/m, at `frequency` in Hz.

    A uniform beam of radius a in a round pipe of radius b has 1 + 2 ln(b/a).
    """
    return -2 * per_metre.imag * beta_gamma**2 / (frequency * MU_0)


def compute_z_over_n(g_factor: np.ndarray, beta_gamma: np.ndarray) -> np.ndarray:
    """Return Im Z/n, in Ω, of a ring that has `g_factor` all around."""
    return -Z_0 * g_factor / (2 * beta_gamma * np.hypot(1, beta_gamma))
