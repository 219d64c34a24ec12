"""Detection of poles near the real axis, and their positions and residues, from samples on that axis."""

import warnings
from math import comb
from typing import NamedTuple

import numpy as np

from .underflow import UNDERFLOW_THRESHOLD

# A finite difference of this order is negligible for a function that the grid resolves. For an unresolved
# pole it is about a fifth of the pole's contribution to the nearest samples.
DIFFERENCE_ORDER = 12
FIT_SAMPLE_COUNT = 48  # The number of samples in one rational fit.
MAX_TERM_COUNT = 16  # Each term has two unknowns, so three quarters of the samples still overdetermine a fit.
# Samples extend beyond each end of an interval by this fraction, since poles near the ends are inaccurate.
MARGIN_FRACTION = 0.15
MIN_FIT_TOLERANCE = 1e-11  # Rounding error prevents a more accurate fit.


class Poles(NamedTuple):
    """The terms residue/(x - position) of a function, with absolute errors. Arrays have shape (pole,)."""

    positions: np.ndarray
    residues: np.ndarray
    position_errors: np.ndarray
    residue_errors: np.ndarray


class RationalFit(NamedTuple):
    """The result of fitting one interval."""

    poles: Poles
    load: float  # The number of terms of the fit, as a fraction of `MAX_TERM_COUNT`.


def compute_roughness(values: np.ndarray) -> np.ndarray:
    """Return an indicator of unresolved poles for each row of `values`, (row, column), on a uniform grid.

    The indicator is a high-order finite difference relative to the local magnitude, maximised over columns.
    """
    stencil = (
        np.array([(-1) ** k * comb(DIFFERENCE_ORDER, k) for k in range(DIFFERENCE_ORDER + 1)])
        / 2**DIFFERENCE_ORDER
    )
    windows = np.lib.stride_tricks.sliding_window_view(values, DIFFERENCE_ORDER + 1, axis=0)
    relative_differences = abs(windows @ stencil) / (abs(windows).max(axis=-1) + UNDERFLOW_THRESHOLD)
    return np.pad(relative_differences.max(axis=1), DIFFERENCE_ORDER // 2, mode="edge")


def build_sample_points(low: float, high: float) -> np.ndarray:
    """Return the points at which `fit_poles` needs samples for the interval from `low` to `high`."""
    margin = MARGIN_FRACTION * (high - low)
    return np.linspace(low - margin, high + margin, FIT_SAMPLE_COUNT)


def fit_poles(low: float, high: float, values: np.ndarray, errors: np.ndarray) -> RationalFit | None:
    """Return the poles near the interval from `low` to `high`, or None if the fit needs too many terms.

    `values` and their absolute `errors` are samples at `build_sample_points(low, high)`. The fit is AAA
    (Nakatsukasa, Sète and Trefethen, SIAM J. Sci. Comput. 40, A1494, 2018). Its difference from a second
    fit, to three quarters of the samples, gives the errors of the poles.
    """
    from scipy.interpolate import AAA

    midpoint, half_width = (low + high) / 2, (high - low) / 2
    x = (build_sample_points(low, high) - midpoint) / half_width
    scale = abs(values).max() + UNDERFLOW_THRESHOLD
    tolerance = max(errors.max() / scale, MIN_FIT_TOLERANCE)
    if tolerance >= 1:
        return RationalFit(Poles(*np.empty((4, 0))), 0.0)
    with warnings.catch_warnings(action="ignore"):  # AAA warns when it reaches `max_terms`.
        full_fit, subset_fit = (
            AAA(x[rows], values[rows] / scale, rtol=tolerance, max_terms=MAX_TERM_COUNT + 1, clean_up=False)
            for rows in (np.arange(FIT_SAMPLE_COUNT), np.flatnonzero(np.arange(FIT_SAMPLE_COUNT) % 4 != 1))
        )
        if len(full_fit.weights) > MAX_TERM_COUNT:
            return None
        positions, residues = full_fit.poles(), full_fit.residues()
        # The appended distant pole provides a match, with a large error, if the second fit has no poles.
        subset_positions, subset_residues = np.r_[subset_fit.poles(), 1e3], np.r_[subset_fit.residues(), 0]
    is_near = (abs(positions.real) <= 1) & (abs(positions.imag) < 1)
    positions, residues = positions[is_near], residues[is_near]
    match_indices = abs(positions[:, None] - subset_positions).argmin(axis=1)
    poles = Poles(
        midpoint + half_width * positions,
        half_width * scale * residues,
        half_width * abs(positions - subset_positions[match_indices]),
        half_width * scale * abs(residues - subset_residues[match_indices]),
    )
    return RationalFit(poles, len(full_fit.weights) / MAX_TERM_COUNT)
