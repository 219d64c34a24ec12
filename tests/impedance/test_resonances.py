"""The closed forms of `Resonances`, against numerical quadrature of damped oscillations."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from impedance_xde.impedance import resonances
from impedance_xde.impedance.resonances import Resonances
from impedance_xde.impedance.timing import Timing

POLES, AMPLITUDES = np.array([6 + 1j, 20 + 2j]), np.array([2 + 1j, -0.5j])
RESONANCES = Resonances(POLES, AMPLITUDES, 1e-4 * abs(POLES), 1e-3 * abs(AMPLITUDES))
TIMES = np.array([-0.5, -0.05, 0, 0.03, 0.4, 3])
FREQUENCIES = np.array([0, 0.3, 6 / (2 * np.pi), 3.2, 10])


def evaluate_wake(t):
    """Return the wake of `POLES` and `AMPLITUDES` at the time `t` > 0."""
    return np.exp(-t) * (2 * np.cos(6 * t) - np.sin(6 * t)) + 0.5 * np.exp(-2 * t) * np.sin(20 * t)


@pytest.mark.parametrize("chunk_size", [resonances.CHUNK_SIZE, 3])
def test_transform_matches_fourier_integral(chunk_size, monkeypatch):
    monkeypatch.setattr(resonances, "CHUNK_SIZE", chunk_size)
    expected, _ = integrate.quad_vec(
        lambda t: evaluate_wake(t) * np.exp(-2j * np.pi * FREQUENCIES * t), 0, 30
    )
    assert_allclose(RESONANCES.compute_transform(FREQUENCIES), expected, rtol=1e-8)


def test_point_charge_wake_is_causal_and_halved_at_source():
    expected = [0, 0, 1, *evaluate_wake(TIMES[3:])]
    assert_allclose(RESONANCES.compute_signal(Timing(TIMES)).real, expected, rtol=1e-12)


@pytest.mark.parametrize("sigma", [0.01, 0.2, 5])
@pytest.mark.parametrize("has_flat_passband", [False, True])
def test_smoothed_wake_matches_convolution(sigma, has_flat_passband):
    t = np.linspace(0, 30, 150_001)
    single, double, triple = (stats.norm.pdf(TIMES[:, None] - t, scale=sigma * np.sqrt(n)) for n in (1, 2, 3))
    kernel = 3 * single - 3 * double + triple if has_flat_passband else single
    expected = integrate.simpson(kernel * evaluate_wake(t), x=t)
    actual = RESONANCES.compute_signal(Timing(TIMES, sigma, has_flat_passband)).real
    assert_allclose(actual, expected, atol=1e-8)


def test_linear_combination_scales_values_and_adds_errors():
    combination = RESONANCES * 3 + RESONANCES * -1 + Resonances()
    timing = Timing(TIMES[3:])
    assert_allclose(combination.compute_signal(timing).real, 2 * evaluate_wake(timing.times))
    assert_allclose(combination.compute_signal_error(timing), 4 * RESONANCES.compute_signal_error(timing))


def test_error_bounds_cover_perturbed_poles_and_amplitudes():
    rng = np.random.default_rng(0)
    timing = Timing(TIMES[2:])
    signal_ratios, transform_ratios = [], []
    for pole_phases, amplitude_phases in np.exp(2j * np.pi * rng.random((200, 2, 2))):
        perturbed = replace(
            RESONANCES,
            poles=POLES + RESONANCES.pole_errors * pole_phases,
            amplitudes=AMPLITUDES + RESONANCES.amplitude_errors * amplitude_phases,
        )
        difference = perturbed + RESONANCES * -1
        signal_ratios.append(abs(difference.compute_signal(timing)) / RESONANCES.compute_signal_error(timing))
        transform_ratios.append(
            abs(difference.compute_transform(FREQUENCIES)) / RESONANCES.compute_transform_error(FREQUENCIES)
        )
    # The bounds are of first order in the perturbation.
    assert 0.5 < np.max(signal_ratios) < 1.01
    assert 0.5 < np.max(transform_ratios) < 1.01


def test_signal_bound_is_envelope_of_poles_above_min_frequency():
    bound = RESONANCES.compute_signal_bound(Timing(TIMES), min_frequency=2)
    assert_allclose(bound, [0, 0, *(0.5 * np.exp(-2 * TIMES[2:]))])


def test_truncation_error_covers_omitted_inverse_square_series():
    harmonics = np.arange(1, 21)
    zeros = np.zeros(len(harmonics))
    truncated = Resonances(2 * np.pi * harmonics + 0j, 1 / harmonics**2, zeros, zeros)
    omitted = np.pi**2 / 6 - truncated.amplitudes.sum()
    (error,) = truncated.add_truncation_error(20.5).compute_signal_error(Timing(np.ones(1)))
    assert omitted < error < 3 * omitted
