"""Surface impedances and the round pipe's Bessel ratios, against closed forms and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import constants, special

from impedance_xde.physics.materials import (
    PERFECT,
    Layer,
    Material,
    compute_radial_wavenumber,
    compute_surface_impedance,
)
from impedance_xde.physics.round_pipe import BesselRatios

Z_0 = constants.mu_0 * constants.c


def compute_impedance_in_ohms(layers, frequency):
    frequency = np.array(frequency)
    return Z_0 * compute_surface_impedance(layers, frequency, 2 * np.pi * frequency / constants.c)


@pytest.mark.parametrize("relaxation_time", [0, 2.7e-14])
def test_thick_conductor_has_drude_skin_effect_impedance(relaxation_time):
    frequency = np.geomspace(1e2, 1e11, 4)
    s = 2j * np.pi * frequency
    expected = np.sqrt(s * constants.mu_0 * (1 + s * relaxation_time) / 5.8e7)
    assert_allclose(
        compute_impedance_in_ohms([Layer(Material(5.8e7, relaxation_time))], frequency), expected, rtol=1e-7
    )


def test_thin_film_is_sheet_resistance_in_parallel_with_vacuum():
    impedance = compute_impedance_in_ohms([Layer(Material(1e6), 1e-8)], [1e3])
    assert_allclose(impedance, 1 / (1e6 * 1e-8 + 1 / Z_0), rtol=1e-9)


def test_dielectric_on_perfect_conductor_is_shorted_line():
    frequency = np.array([1e8, 2e10, 5e10])
    layers = [Layer(Material(permittivity=2, permeability=8), 1e-3), Layer(PERFECT)]
    expected = 2j * Z_0 * np.tan(4 * 2 * np.pi * frequency / constants.c * 1e-3)
    assert_allclose(compute_impedance_in_ohms(layers, frequency), expected, rtol=1e-13)


def test_quarter_wave_layer_inverts_load():
    layers = [Layer(Material(permittivity=4), constants.c / 8e9), Layer(Material(permittivity=16))]
    assert_allclose(compute_impedance_in_ohms(layers, [1e9]), Z_0, rtol=1e-13)


def test_empty_stack_has_zero_surface_impedance():
    assert not compute_impedance_in_ohms([], [1e9]).any()


def test_radial_wavenumber_selects_decaying_or_outgoing_branch():
    nu = compute_radial_wavenumber(np.array([1, 26, 7 - 4j]), np.ones(3), np.array(3.0), np.array(1.0))
    assert_allclose(nu, [3, 4j, 2 + 1j], rtol=1e-15)


@pytest.mark.parametrize(("x", "is_asymptotic"), [(1e-3, False), (3 + 4j, False), (2e6 + 1e3j, True)])
def test_bessel_ratios_match_scipy(x, is_asymptotic):
    m = np.arange(6)
    ratios = BesselRatios.from_argument(np.array([x], complex), 5, np.array([is_asymptotic]))
    assert_allclose(ratios.i_ratio[0], special.ive(m + 1, x) / special.ive(m, x), rtol=1e-12)
    assert_allclose(ratios.k_ratio[0], special.kve(m - 1, x) / special.kve(m, x), rtol=1e-12)
    expected = special.ive(m, x) * np.exp(-1j * np.imag(x)) / special.kve(m, x)
    assert_allclose(np.exp(ratios.log_ratio[0]), expected, rtol=1e-9)
