"""The conversion of samples of a line density to a `BunchProfile`. Times may be in any one unit."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .bunch import BunchProfile

if TYPE_CHECKING:
    from scipy.interpolate import PPoly

MIN_SMOOTHING_IN_SIGMAS = 0.01
MIN_SMOOTHING_IN_SPANS = 1 / 2000  # It limits the number of Gaussians for a profile with long tails.
SMOOTHING_CANDIDATES = 2 ** (np.arange(21) / 4)  # In units of the least smoothing.
FIT_TOLERANCE = 1e-4  # The relative rms change of a density without noise that a smoothing may cause.
PADDING_IN_SMOOTHINGS = 24  # The widest filter is below 1e-10 there.
NEGLIGIBLE_DENSITY = 1e-12  # Of the peak.
NOISE_SAMPLE_COUNT = 8


def build_interpolant(times: np.ndarray, values: np.ndarray) -> PPoly:
    """Return the monotone cubics through `values` at the increasing `times`."""
    from scipy.interpolate import PchipInterpolator  # The import is slow.

    return PchipInterpolator(times, values)


def estimate_noise(times: np.ndarray, density: np.ndarray) -> np.ndarray:
    """Return a sample of each row's noise: the fourth divided difference, with unit gain for noise."""
    nodes, values = (sliding_window_view(array, 5) for array in (times, density))
    differences = (nodes[:, :, None] - nodes[:, None]) / np.ptp(nodes, axis=1)[:, None, None]
    coefficients = 1 / (differences + np.eye(5)).prod(axis=2)
    return np.pad((coefficients * values).sum(axis=1) / np.linalg.norm(coefficients, axis=1), 2, "edge")


def fit_profile(times: np.ndarray, density: np.ndarray, is_exact: bool = False) -> BunchProfile:
    """Return the profile of `density` at the increasing `times`, which is 0 beyond them.

    With `is_exact`, the rows have no noise and resolve the density. A density without a positive
    integral and variance raises `ValueError`.
    """
    significant = np.flatnonzero(abs(density) > NEGLIGIBLE_DENSITY * abs(density).max())
    rows = slice(max(significant[0] - 4, 0), significant[-1] + 5)
    times, density = times[rows] - times[significant[0]], density[rows]
    cumulative = build_interpolant(times, density).antiderivative()
    variants, noisy_variants = [cumulative, cumulative], []
    if not is_exact:
        signs = np.random.default_rng(0).choice([-1, 1], (NOISE_SAMPLE_COUNT, len(times)))
        noisy_densities = density + signs * estimate_noise(times, density)
        noisy_variants = [build_interpolant(times, values).antiderivative() for values in noisy_densities]
        variants += [_integrate_histogram(times, density), *noisy_variants]
    smoothing = _select_smoothing(cumulative, noisy_variants)
    step = smoothing / 2
    grid = _build_grid(variants, step, PADDING_IN_SMOOTHINGS * smoothing)
    omega = 2 * np.pi * np.fft.rfftfreq(len(grid), step)
    # The weights leave out the Gaussian of rms `smoothing` that each of them multiplies.
    filters = [_evaluate_filter(omega, smoothing, smoothing)] * len(variants)
    filters[1] = _evaluate_filter(omega, 2 * smoothing, smoothing)
    weights = [
        np.fft.irfft(_compute_transform(variant, grid) * response, len(grid))
        for variant, response in zip(variants, filters, strict=True)
    ]
    return BunchProfile(float(grid[0]), step, smoothing, np.column_stack(weights))


def _select_smoothing(cumulative: PPoly, noisy_variants: list[PPoly]) -> float:
    """Return the largest smoothing of which twice changes the density by no more than its noise.

    `noisy_variants` are copies of `cumulative` with a further sample of that noise.
    """
    times = cumulative.x
    _, variance = _compute_moments(cumulative)
    if not (cumulative(times[-1]) > 0 and variance > 0):
        raise ValueError(
            "the charge or the variance is not positive; remove the baseline and the rows outside the bunch"
        )
    least = max(
        MIN_SMOOTHING_IN_SIGMAS * np.sqrt(variance),
        MIN_SMOOTHING_IN_SPANS * np.ptp(times),
        np.quantile(np.diff(times), 0.1) / 4,
    )
    grid = _build_grid([cumulative], least / 2, np.ptp(times) / 2)
    omega = 2 * np.pi * np.fft.rfftfreq(len(grid), least / 2)
    transform = _compute_transform(cumulative, grid)
    power = abs(transform) ** 2
    noise_powers = [(abs(_compute_transform(item, grid) - transform) ** 2).sum() for item in noisy_variants]
    candidates = least * SMOOTHING_CANDIDATES
    changes = (1 - _evaluate_filter(omega, 2 * candidates[:, None])) ** 2 @ power
    limit = min(noise_powers, default=0.0) + FIT_TOLERANCE**2 * power.sum()
    return float(candidates[changes <= limit].max(initial=least))


def _evaluate_filter(omega: np.ndarray, smoothing: float | np.ndarray, omitted: float = 0.0) -> np.ndarray:
    """Return 1 - (1 - G)³ for a Gaussian G of rms `smoothing`, divided by a Gaussian of rms `omitted`.

    That filter keeps the first five moments of a density.
    """
    terms = [
        weight * np.exp(-(omega**2) * (power * smoothing**2 - omitted**2) / 2)
        for power, weight in enumerate((3, -3, 1), 1)
    ]
    return np.sum(terms, axis=0)


def _integrate_histogram(times: np.ndarray, density: np.ndarray) -> PPoly:
    """Return the cumulative charge if each row is the mean over a bin around its time."""
    padded = np.pad(times, 1, "reflect", reflect_type="odd")
    edges = (padded[:-1] + padded[1:]) / 2
    return build_interpolant(edges, np.r_[0, np.cumsum(density * np.diff(edges))])


def _compute_moments(cumulative: PPoly) -> tuple[float, float]:
    """Return the centroid and the variance of the density whose integral is `cumulative`."""
    end = cumulative.x[-1]
    first, second = (cumulative.antiderivative(order)(end) / cumulative(end) for order in (1, 2))
    return float(end - first), float(2 * second - first**2)


def _build_grid(cumulatives: list[PPoly], step: float, padding: float) -> np.ndarray:
    """Return multiples of `step` that cover each density around its centroid, and `padding` beyond."""
    ends = np.array([item.x[[0, -1]] - _compute_moments(item)[0] for item in cumulatives])
    return step * np.arange((ends.min() - padding) // step, (ends.max() + padding) // step + 2)


def _compute_transform(cumulative: PPoly, grid: np.ndarray) -> np.ndarray:
    """Return the real FFT of the normalized density on `grid`, whose origin is the centroid."""
    step = grid[1] - grid[0]
    edges = np.r_[grid, grid[-1] + step] - step / 2 + _compute_moments(cumulative)[0]
    charges = np.diff(cumulative(np.clip(edges, *cumulative.x[[0, -1]])))
    return np.fft.rfft(charges / charges.sum()) / np.sinc(np.fft.rfftfreq(len(grid)))
