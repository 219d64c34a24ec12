"""The transverse mode-coupling threshold of a single bunch at zero chromaticity."""

import numpy as np
from scipy import optimize

from ..fill.fill import Fill
from ..fill.lines import LineSet
from ..impedance.broadband import BroadbandImpedance
from .fastest_mode import COUPLED_ORDERS, TARGET_FRACTION
from .head_tail import MAX_COUPLED_ORDER, ModeBasis, build_bases, compute_moments, scale_frequency
from .report import PLANE_NAMES, TOLERANCE, EffectsReport, add_samples
from .rigid import select_dipolar_lines

MIN_GROWTH = 0.01  # Of Im ΔQ, over the synchrotron tune. Faster growth counts as unstable.
MAX_SHIFT = 10.0  # The search ends where the largest tune shift is this many synchrotron tunes.
# Beyond this shift, truncation makes narrow unstable bands that move with the order. From this order on, a
# threshold there that has not converged is reported as absent, with the intensity up to which all is stable.
MAX_RESOLVED_SHIFT, RESOLVING_ORDER = 5.0, 18
MIN_ORDER, MIN_STABLE_ORDER = 8, 14  # For a threshold, and for its absence.
SEARCH_STEP = 1.03
TABLE_INTENSITY_COUNT = 61
MAX_TABLE_ORDER, MAX_TABLE_SIDEBAND = 11, 3.3


def report_mode_coupling(
    report: EffectsReport, impedance: BroadbandImpedance, fill: Fill, plane: int, has_table: bool
) -> None:
    assert fill.synchrotron_tune
    lines = select_dipolar_lines(impedance, fill, plane, 1)
    moments = compute_moments(lines, plane, np.zeros(1), MAX_COUPLED_ORDER)[0, :, 0]
    key = f"mode_coupling_intensity_{PLANE_NAMES[plane]}"
    if not moments.any():
        report.add_value(key, None, None)
        return
    previous = np.nan
    for order in COUPLED_ORDERS:
        (basis,) = build_bases(order, fill.synchrotron_tune)
        unit = fill.synchrotron_tune / np.linalg.norm(basis.build_interaction(moments), 2)  # A shift of Q_s.
        scale = _find_threshold(basis, moments, unit, previous if order > MIN_ORDER else 0)
        change = abs(scale / previous - 1) if np.isfinite(scale) else 0 if scale == previous else 1
        stable_scale = min(scale, previous, MAX_SHIFT * unit)
        is_converged = change <= TARGET_FRACTION * TOLERANCE
        if is_converged and order >= (MIN_ORDER if np.isfinite(scale) else MIN_STABLE_ORDER):
            break
        if order >= RESOLVING_ORDER and change > TOLERANCE and stable_scale > MAX_RESOLVED_SHIFT * unit:
            scale, stable_scale = np.inf, MAX_RESOLVED_SHIFT * unit
            break
        previous = scale
    if np.isfinite(scale):
        relative_error = min(change, 1) + _estimate_impedance_error(lines, plane, basis, moments, scale)
        threshold = scale * fill.intensity
        report.add_value(key, threshold, threshold * relative_error, change <= TOLERANCE)
    else:
        report.add_value(key, None, None, stable_scale >= min(MAX_RESOLVED_SHIFT * unit, max(fill.pattern)))
        report.values[f"{key}_lower_bound"] = float(stable_scale * fill.intensity)
    if has_table:
        (basis,) = build_bases(min(order, MAX_TABLE_ORDER), fill.synchrotron_tune)
        max_scale = 1.5 * scale if np.isfinite(scale) else min(stable_scale, MAX_RESOLVED_SHIFT * unit)
        _tabulate_modes(report, fill, plane, basis, moments, max(max_scale, 1.2 * max(fill.pattern)))


def _compute_excess_growth(scale: float, basis: ModeBasis, moments: np.ndarray) -> float:
    """Return the fastest growth at `scale` times the intensity, in synchrotron tunes, less `MIN_GROWTH`."""
    return (
        -np.linalg.eigvals(basis.build_matrix(scale * moments)).imag.min() / basis.synchrotron_tune
        - MIN_GROWTH
    )


def _find_threshold(basis: ModeBasis, moments: np.ndarray, unit: float, estimate: float) -> float:
    """Return the lowest unstable multiple of the intensity, or infinity if there is none up to `MAX_SHIFT`.

    At the multiple `unit`, the largest tune shift is Q_s. The search starts just below a finite `estimate`.
    """
    loss_norm = np.linalg.norm(basis.build_interaction(moments).imag, 2) / basis.synchrotron_tune
    if not loss_norm:
        return np.inf
    scale = MIN_GROWTH / loss_norm  # No mode can grow fast enough below this.
    if np.isfinite(estimate):
        scale = max(scale, min(0.8 * estimate, MAX_RESOLVED_SHIFT * unit))
    while scale < MAX_SHIFT * unit and _compute_excess_growth(scale, basis, moments) > 0:
        scale /= 1.3
    while scale < MAX_SHIFT * unit:
        lower, scale = scale, scale * (SEARCH_STEP if scale > 0.3 * unit else 1.3)
        if _compute_excess_growth(scale, basis, moments) > 0:
            return optimize.brentq(_compute_excess_growth, lower, scale, (basis, moments), xtol=1e-5 * scale)
    return np.inf


def _estimate_impedance_error(
    lines: LineSet, plane: int, basis: ModeBasis, moments: np.ndarray, scale: float
) -> float:
    """Return the relative error of the threshold `scale`, from that of its mode's growth."""
    eigenvalues, vectors = np.linalg.eig(basis.build_matrix(scale * moments))
    vector = vectors[:, eigenvalues.imag.argmin()]

    def compute_kernel(frequency: np.ndarray) -> np.ndarray:
        x = scale_frequency(frequency, lines.fill.bunch_duration)
        return 1j * basis.evaluate_squared_spectrum(vector, x)

    value, error, _ = add_samples(lines.sum_parts(compute_kernel).values())
    return min(float(error.imag[0] / abs(value.imag[0])), 1) + 1e-5


def _tabulate_modes(
    report: EffectsReport, fill: Fill, plane: int, basis: ModeBasis, moments: np.ndarray, max_scale: float
) -> None:
    for scale in np.linspace(0, max_scale, TABLE_INTENSITY_COUNT):
        shifts = np.sort_complex(np.linalg.eigvals(basis.build_matrix(scale * moments)))
        is_near = abs(shifts.real) < MAX_TABLE_SIDEBAND * basis.synchrotron_tune
        shifts = shifts[is_near | (shifts.imag < -MIN_GROWTH * basis.synchrotron_tune)]
        report.append_rows(
            "mode_coupling",
            plane=np.array(PLANE_NAMES[plane]),
            intensity=np.array(scale * fill.intensity),
            tune_shift=shifts.real,
            growth_rate_per_s=-2 * np.pi * fill.revolution_frequency * shifts.imag + 0,
        )
