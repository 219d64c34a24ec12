"""A transverse eigenmode of a pattern of bunches."""

from typing import NamedTuple

import numpy as np

from .bunch_coupling import rank_growth
from .head_tail import ModeBasis


class Mode(NamedTuple):
    """Its eigenvector is nearly the product of `vector` and `amplitudes`."""

    eigenvalue: complex  # The tune shift from the betatron tune.
    basis: ModeBasis
    vector: np.ndarray  # Over the head-tail modes of `basis`.
    amplitudes: np.ndarray  # Over the bunches.
    error: complex = 0j  # That of the real part, plus j times that of the imaginary part.

    @property
    def growth(self) -> float:
        """The growth rate over 2π f₀."""
        return -self.eigenvalue.imag

    @property
    def azimuthal_number(self) -> int:
        return int(self.basis.get_azimuthal_numbers(self.vector))

    @property
    def tune_shift(self) -> complex:
        """From the mode's own synchrotron sideband."""
        return self.eigenvalue - self.azimuthal_number * self.basis.synchrotron_tune

    @property
    def score(self) -> float:
        return float(rank_growth(np.array(self.tune_shift)))
