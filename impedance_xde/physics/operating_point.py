"""Operating points: a frequency and a beam energy, with the dimensionless parameters derived from them.

Wavenumbers are in units of 1/d, where d is the beam's distance from the wall. The potential u is defined in
`problem.py`.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class _OperatingPointBase[Real: (float, np.ndarray)]:
    frequency: Real  # In Hz, for the material properties.
    beta_gamma: Real
    kappa: Real  # ω/βγc

    @property
    def gamma(self) -> Real:
        return (1 + self.beta_gamma**2) ** 0.5

    @property
    def k(self) -> Real:
        """The longitudinal wavenumber ω/βc."""
        return self.kappa * self.gamma

    @property
    def k0(self) -> Real:
        """The free-space wavenumber ω/c."""
        return self.kappa * self.beta_gamma

    @property
    def u_per_zeta(self) -> np.ndarray:
        """The value of u that corresponds to an impedance per unit length of Z₀/d."""
        return 1j * np.asarray(self.k0) / self.kappa**2


@dataclass(frozen=True)
class OperatingPoint(_OperatingPointBase[float]):
    """One frequency at one beam energy."""

    zeta: complex = 0j  # Z_s/Z₀, the normalised surface impedance of the wall.

    @property
    def key(self) -> tuple[float, float]:
        """The frequency and βγ, which identify the operating point in a dictionary."""
        return float(self.frequency), float(self.beta_gamma)

    @property
    def surface_coupling(self) -> complex:
        """jk₀ζ, the coupling of the surface impedance to the normal electric field. |a| ≈ 1 at resonance."""
        return 1j * self.k0 * self.zeta

    @property
    def eta(self) -> complex:
        """jζ/k₀, the complex penetration depth. It is (j - 1)/2 times the skin depth of a thick conductor."""
        return 1j * self.zeta / self.k0

    @property
    def wall_unit(self) -> complex:
        """The value of u that corresponds to an impedance per unit length of Z_s/d, or 1 if Z_s is 0."""
        return complex(self.u_per_zeta * self.zeta) if self.zeta else 1.0


@dataclass(frozen=True)
class OperatingPoints(_OperatingPointBase[np.ndarray]):
    """A sequence of operating points. Each field has shape (row,)."""

    zeta: np.ndarray

    @classmethod
    def from_points(cls, operating_points: list[OperatingPoint]) -> OperatingPoints:
        """Return the scalar `operating_points` as arrays."""
        return cls(
            np.array([point.frequency for point in operating_points]),
            np.array([point.beta_gamma for point in operating_points]),
            np.array([point.kappa for point in operating_points]),
            np.array([point.zeta for point in operating_points]),
        )

    def __len__(self) -> int:
        return len(self.kappa)

    def __getitem__(self, rows: np.ndarray | slice) -> OperatingPoints:
        return OperatingPoints(self.frequency[rows], self.beta_gamma[rows], self.kappa[rows], self.zeta[rows])

    def get_point(self, row: int) -> OperatingPoint:
        """Return the operating point with the index `row`."""
        return OperatingPoint(self.frequency[row], self.beta_gamma[row], self.kappa[row], self.zeta[row])

    def concatenate(self, appended: OperatingPoints) -> OperatingPoints:
        """Return these operating points, followed by those of `appended`."""
        return OperatingPoints(
            np.r_[self.frequency, appended.frequency],
            np.r_[self.beta_gamma, appended.beta_gamma],
            np.r_[self.kappa, appended.kappa],
            np.r_[self.zeta, appended.zeta],
        )
