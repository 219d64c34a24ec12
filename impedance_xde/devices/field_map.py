"""A map of E_z over a cross-section."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class FieldMap:
    frequency: float  # In Hz.
    x: np.ndarray  # In metres.
    y: np.ndarray
    # E_z in volts for the spectral amplitude Q of a short bunch, as (y, x). It is NaN outside the vacuum.
    ez: np.ndarray
