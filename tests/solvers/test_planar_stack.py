"""Tests of the impedances of planar stacks against textbook formulas. Lengths are in metres."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import constants

from impedance_xde.physics.materials import PERFECT, Layer, Material
from impedance_xde.physics.operating_point import OperatingPoint, OperatingPoints
from impedance_xde.solvers.analytic.planar_stack import compute_stack_impedances

FREQUENCY = 1e9
K0 = 2 * np.pi * FREQUENCY / constants.c
BETA_GAMMA = 2.0
K_SQUARED = K0**2 * (1 + BETA_GAMMA**-2)
OPERATING_POINTS = OperatingPoints.from_points([OperatingPoint(FREQUENCY, BETA_GAMMA, K0 / BETA_GAMMA)])
KX = np.array([0.0, 10.0, 100.0])


def test_thick_metal_has_skin_effect_impedance_for_both_polarisations():
    conductivity = 5.8e7
    actual = compute_stack_impedances([Layer(Material(conductivity))], OPERATING_POINTS, KX)
    surface_resistance = np.sqrt(np.pi * FREQUENCY * constants.mu_0 / conductivity)
    assert_allclose(actual, (1 + 1j) * surface_resistance / (constants.mu_0 * constants.c), rtol=1e-7)


def test_grounded_slab_has_impedance_of_shorted_line():
    epsilon, mu, thickness = 4.0, 3.0, 0.01
    layers = [Layer(Material(permittivity=epsilon, permeability=mu), thickness), Layer(PERFECT)]
    ky = np.sqrt(epsilon * mu * K0**2 - K_SQUARED - KX**2 + 0j)
    expected = 1j * np.tan(ky * thickness) * np.array([ky / (K0 * epsilon), K0 * mu / ky])
    assert_allclose(compute_stack_impedances(layers, OPERATING_POINTS, KX), expected, rtol=1e-12)


def test_half_wave_layer_leaves_load_impedance_unchanged():
    half_wavelength = np.pi / np.sqrt(9 * K0**2 - K_SQUARED)
    window, load = Layer(Material(permittivity=9.0), half_wavelength), Layer(Material(conductivity=1.0))
    actual, expected = (
        compute_stack_impedances(layers, OPERATING_POINTS, np.zeros(1)) for layers in ([window, load], [load])
    )
    assert_allclose(actual, expected, rtol=1e-12)
