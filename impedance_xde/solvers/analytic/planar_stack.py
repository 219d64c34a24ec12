"""The impedances of planar layers for TM and TE waves, by the transmission-line model.

Impedances are in units of Z₀. The first axis of each result is the polarisation: TM, then TE.
"""

import numpy as np

from ...physics.materials import PERFECT, Layer, compute_input_impedance, compute_radial_wavenumber
from ...physics.operating_point import OperatingPoints


def compute_wave_impedances(
    epsilon: np.ndarray | float, mu: np.ndarray | float, nu: np.ndarray, k0: np.ndarray
) -> np.ndarray:
    """Return the characteristic impedances of a medium with relative `epsilon` and `mu`.

    The fields vary as exp(-`nu` y) normal to the layers, and `k0` is ω/c. The shape is (2, len(nu)).
    """
    return np.array([nu / (1j * k0 * epsilon), 1j * k0 * mu / nu])


def compute_stack_impedances(
    layers: list[Layer], operating_points: OperatingPoints, kx: np.ndarray
) -> np.ndarray:
    """Return the input impedances of `layers`, which are ordered from the beam outwards.

    Either `operating_points` or the horizontal wavenumbers `kx` must have length 1. The shape is (2, n),
    where n is the length of the other.
    """
    impedances = np.zeros((2, max(len(operating_points), len(kx))), complex)
    kappa, k0 = operating_points.kappa, operating_points.k0
    for layer in reversed(layers):
        if layer.material != PERFECT:
            epsilon, mu = layer.material.evaluate_properties(operating_points.frequency)
            nu = np.sqrt(compute_radial_wavenumber(epsilon, mu, kappa, k0) ** 2 + kx**2)
            wave_impedances = compute_wave_impedances(epsilon, mu, nu, k0)
            impedances = (
                wave_impedances
                if np.isinf(layer.thickness)
                else compute_input_impedance(impedances, wave_impedances, np.tanh(nu * layer.thickness))
            )
    return impedances
