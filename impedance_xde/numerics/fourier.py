"""One-sided Fourier integrals of sampled spectra, exact for the cubic spline through the samples.

This is Filon's method (Iserles and Nørsett, Proc. R. Soc. A 461, 1383, 2005) on a non-uniform grid.
Throughout, `omega` holds increasing positive angular frequencies, `spectra` has shape (frequency, column),
and `times` is in the unit of 1/`omega`.
"""

from math import factorial
from typing import TYPE_CHECKING

import numpy as np

from .quadrature import build_gauss_rule
from .underflow import UNDERFLOW_THRESHOLD

if TYPE_CHECKING:
    from scipy.interpolate import CubicSpline

TAYLOR_TERM_COUNT = 16  # The Taylor series of exp(jωt) then reaches rounding error for |ωt| ≤ 1.
# The range of the power of ω that extrapolates a spectrum to ω = 0. The lower limit keeps it integrable.
EXPONENT_RANGE = (-0.75, 2.0)
TIME_CHUNK_SIZE = 500
ALIASING_PHASE_STEP = 1.5 * np.pi  # A grid step with a larger Δω|t|, in radians, causes aliasing.
CANCELLATION_PHASE = 5.0  # The errors of a spectrum vary slowly, so their integral cancels above this ω|t|.


def build_spline(x: np.ndarray, y: np.ndarray) -> CubicSpline:
    """Return the not-a-knot cubic spline that interpolates the rows of `y` at the increasing points `x`."""
    from scipy.interpolate import CubicSpline  # The import is slow, and runs without wakes do not need it.

    return CubicSpline(x, y)


def list_coarse_indices(sample_count: int) -> np.ndarray:
    """Return the even indices below `sample_count`, and the last index: a coarse grid for error estimates."""
    return np.unique(np.r_[:sample_count:2, sample_count - 1])


def integrate_fourier(omega: np.ndarray, spectra: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return (1/π) ∫₀^∞ Z exp(jωt) dω for each column Z of `spectra`, with shape (time, column).

    Below ω|t| = 1 the exponential is a Taylor series. Above, integrating by parts four times leaves only
    the jumps of the spline's third derivative, so no large terms cancel at late `times`. A spectrum that
    has not decayed by its last sample is assumed to continue smoothly.
    """
    omega_scale = np.sqrt(omega[0] * omega[-1])
    x = omega / omega_scale
    t = times * omega_scale
    spline = build_spline(x, spectra)
    # For each time, the index of the knot that separates the two methods.
    split_indices = np.clip(
        np.searchsorted(x, 1 / np.maximum(abs(t), UNDERFLOW_THRESHOLD)) - 1, 0, len(x) - 1
    )
    factorials = [factorial(n) for n in range(TAYLOR_TERM_COUNT)]
    taylor_coefficients = (1j * t[:, None]) ** np.arange(TAYLOR_TERM_COUNT) / factorials
    moments = _compute_cumulative_moments(spline, spectra)
    integrals = np.einsum("tn,tnc->tc", taylor_coefficients, moments[split_indices])

    jumps = np.diff(6 * spline.c[0], axis=0, prepend=0)
    oscillatory_rows = np.flatnonzero(split_indices < len(x) - 1)
    for rows in np.array_split(oscillatory_rows, len(oscillatory_rows) // TIME_CHUNK_SIZE + 1):
        knot = split_indices[rows]
        jt = 1j * t[rows, None]
        first_knot = knot.min(initial=len(x) - 1)
        phase_factors = np.exp(jt * x[first_knot:-1]) * (np.arange(first_knot, len(x) - 1) > knot[:, None])
        boundary_term = sum(factorial(n) * spline.c[3 - n, knot] / (-jt) ** (n + 1) for n in range(4))
        jump_term = phase_factors @ jumps[first_knot:] / jt**4
        integrals[rows] += boundary_term * np.exp(jt * x[knot, None]) + jump_term
    return integrals * omega_scale / np.pi


def integrate_fourier_with_error(
    omega: np.ndarray, spectra: np.ndarray, times: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the Fourier integrals of `spectra` and their discretisation errors, each as (time, column).

    The error is the integral of the residual of a spline through alternate samples. Where a grid step
    approaches a period of exp(jωt), both splines have the same alias, which cancels in that residual. The
    jumps of the third derivative at such steps are therefore added in full.
    """
    coarse_indices = list_coarse_indices(len(omega))
    residuals = spectra - build_spline(omega[coarse_indices], spectra[coarse_indices])(omega)
    residuals[coarse_indices] = 0
    integrals, errors = np.hsplit(integrate_fourier(omega, np.hstack([spectra, residuals]), times), 2)

    descending_order = np.argsort(-np.diff(omega)[1:])
    steps = np.diff(omega)[1:][descending_order]
    jumps = abs(np.diff(6 * build_spline(omega, spectra).c[0], axis=0))[descending_order]
    jump_sums = np.cumsum(np.pad(jumps, ((1, 0), (0, 0))), axis=0)
    t = np.maximum(abs(times), 1 / omega[-1])
    aliasing_errors = jump_sums[np.searchsorted(-steps, -ALIASING_PHASE_STEP / t)] / (np.pi * t[:, None] ** 4)
    return integrals, abs(errors) + aliasing_errors


def _compute_cumulative_moments(spline: CubicSpline, spectra: np.ndarray) -> np.ndarray:
    """Return ∫ xⁿ Z dx from 0 to each knot of `spline`, which interpolates `spectra`: (knot, n, column)."""
    x = spline.x
    steps = np.diff(x)[:, None]
    s, weights = build_gauss_rule(6)
    nodes = x[:-1, None] + steps * s
    n = np.arange(TAYLOR_TERM_COUNT)[:, None]
    weighted_powers = nodes[:, None] ** n * (steps * weights)[:, None]
    extrapolated_moments = x[0] ** (n + 1) * spectra[0] / (n + 1 + estimate_low_frequency_slope(x, spectra))
    return np.cumsum(np.concatenate([extrapolated_moments[None], weighted_powers @ spline(nodes)]), axis=0)


def estimate_low_frequency_slope(omega: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """Return, for each column of `spectra`, the power of ω that extrapolates it below `omega[0]`."""
    first, second = abs(spectra[:2]) + UNDERFLOW_THRESHOLD
    return np.clip(np.log(second / first) / np.log(omega[1] / omega[0]), *EXPONENT_RANGE)


def propagate_spectrum_error(omega: np.ndarray, errors: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the error of the Fourier integrals, (time, column), due to `errors`, (frequency, column).

    Errors add in full up to ω|t| = `CANCELLATION_PHASE`, and with a weight that falls as 1/ω² above it.
    """
    weighted_errors = errors * np.gradient(omega)[:, None] / np.pi
    zero_row = np.zeros((1, errors.shape[1]))
    cutoff_omega = CANCELLATION_PHASE / np.maximum(abs(times), 1 / omega[-1])
    split_indices = np.searchsorted(omega, cutoff_omega)
    lower_sums = np.cumsum(np.vstack([zero_row, weighted_errors]), axis=0)
    upper_sums = np.cumsum(np.vstack([zero_row, (weighted_errors / omega[:, None] ** 2)[::-1]]), axis=0)[::-1]
    return lower_sums[split_indices] + upper_sums[split_indices] * cutoff_omega[:, None] ** 2
