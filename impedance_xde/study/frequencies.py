"""Choosing rows that resolve every resonance, and integrate to the loss and kick factors of a bunch."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..devices.lumped import LumpedDevice
from ..impedance.bunch import Bunch
from ..impedance.resonances import Resonances
from ..impedance.spectrum import Spectrum
from ..impedance.timing import POWER_SPECTRUM_CUTOFF, build_frequency_grid
from ..numerics.pole_grid import build_pole_grid
from ..numerics.quadrature import build_gauss_rule
from ..physics.components import Component, compute_error_scale

AUTOMATIC_ROWS_PER_DECADE = 10
# Relative errors of linear interpolation. Rows that exceed the first anywhere are refined to the second.
MAX_INTERPOLATION_ERROR, TARGET_INTERPOLATION_ERROR = 0.06, 0.01
REAL_PART_FLOOR = 1e-3  # Relative to |Z|. The error of Re Z is relative to Re Z, down to this floor.
IMPEDANCE_FLOOR = 1e-9  # Relative to the largest |Z|.
BUNCH_BAND = (0.01, 3.0)  # In ωσ. Rows that span less miss part of a loss or kick factor.
# Relative to a resonator's frequency. The lowest row limits the equal steps of elegant.
RESONATOR_BAND = (1e-4, 3.0)
MIN_POLE_WEIGHT = (
    1e-3  # Relative to the sum over a component's poles. Weaker poles of a wall are not resolved.
)
# Relative to a loss or kick factor: the errors due to the rows' steps, and to each end of their band.
TARGET_STEP_ERROR, TARGET_BAND_ERROR = 0.004, 0.002
MIN_FREQUENCY = 1e-3  # In Hz. No row is added below it for a loss or kick factor.
MAX_BISECTION_ROUNDS, MAX_ADDED_ROWS = 1000, 20_000

# Maps frequencies in Hz to real values with the shape (frequency, component).
type Integrand = Callable[[np.ndarray], np.ndarray]


def resolve_lumped_devices(
    frequency: np.ndarray,
    devices: Sequence[LumpedDevice],
    components: Sequence[Component],
    duration: float | None,
    limits: tuple[float, float],
) -> np.ndarray:
    """Return `frequency`, sorted, with the rows that `components` of `devices` and a bunch need.

    `duration` is the bunch's `band_duration`, if there is a bunch. No row is added outside `limits`.
    """
    devices = [device for device in devices if device.components & set(components)]
    resonance_frequencies = [
        value for device in devices for value in device.list_resonance_frequencies(components)
    ]
    frequency = _extend_band(np.unique(frequency), resonance_frequencies, duration, limits)
    if not devices:
        return frequency
    candidates = _merge_grids(
        frequency, *(device.build_resolving_grid(frequency[0], frequency[-1]) for device in devices)
    )
    values = np.zeros((len(candidates), len(components)), complex)
    for device in devices:
        values += np.column_stack([device.evaluate(component, candidates) for component in components])
    return _refine_rows(frequency, candidates, values)


def resolve_spectrum(
    frequency: np.ndarray, spectrum: Spectrum, components: Sequence[Component], duration: float | None
) -> np.ndarray:
    """Return the increasing `frequency` with the rows that the resonances in `spectrum` need."""
    low, high = spectrum.frequency[[0, -1]]
    inside = frequency[(low <= frequency) & (frequency <= high)]
    if len(inside) < 2:
        return frequency
    poles = _select_poles(spectrum, components, duration)
    poles = poles[~_is_lossless(poles)]
    candidates = _merge_grids(inside, spectrum.frequency, build_pole_grid(poles, *inside[[0, -1]]))
    columns = [spectrum.components.index(component) for component in components]
    # A transverse component that vanishes by symmetry holds only rounding, which needs no rows.
    values = spectrum.evaluate(candidates)
    values, scale = values[:, columns], compute_error_scale(values, spectrum.components)[:, columns]
    values = np.where(abs(values).max(axis=0) > REAL_PART_FLOOR * scale.max(axis=0), values, 0)
    return np.union1d(frequency, _refine_rows(inside, candidates, values))


def integrate_rows(frequency: np.ndarray, values: np.ndarray, bunch: Bunch) -> np.ndarray:
    """Return each interval's part of 2∫ `values` h df, with the shape (2, interval, component).

    That is the loss factor of Re Z, and the kick factor of Im Z. `frequency` increases, in Hz, and h is the
    power spectrum of `bunch`. The first axis holds the two ways in which a table is used: the trapezoidal
    rule on the product, and the exact integral of the linear interpolant of `values`.
    """
    steps = np.diff(frequency)[:, None]
    product = values * 2 * bunch.compute_power_spectrum(frequency)[:, None]
    nodes, weights = build_gauss_rule(16)
    widths = np.diff(np.minimum(frequency, bunch.power_cutoff))[:, None]
    weights = weights * widths * 2 * bunch.compute_power_spectrum(frequency[:-1, None] + widths * nodes)
    right_weights = (weights * nodes).sum(axis=1, keepdims=True) * widths / steps
    linear = values[:-1] * weights.sum(axis=1, keepdims=True) + np.diff(values, axis=0) * right_weights
    return np.array([(product[:-1] + product[1:]) * steps / 2, linear])


def resolve_bunch_factors(
    frequency: np.ndarray,
    indirect: np.ndarray,
    spectrum: Spectrum | None,
    components: Sequence[Component],
    bunch: Bunch,
    limits: tuple[float, float],
) -> np.ndarray:
    """Return the increasing `frequency`, in Hz, with the rows that integrate to the factors of `components`.

    Im Z cancels across a resonance, so a kick factor can be far smaller than the errors of rows that are
    accurate locally. The impedance is the lossy `spectrum` plus an interpolant of `indirect`, which has the
    shape (frequency, component). No row is added outside
    `limits`, in Hz, so the caller must check the result.
    """
    spectrum = spectrum and _drop_lossless_poles(spectrum)
    evaluate = _build_integrand(frequency, indirect, spectrum, components)
    cutoff = bunch.power_cutoff
    poles = [spectrum.resonances[component].poles for component in components] if spectrum else []
    grid = build_pole_grid(
        np.concatenate([[], *poles]) / (2 * np.pi), min(MIN_FREQUENCY, frequency[0]), cutoff
    )
    integrate = _build_antiderivative(np.r_[0, grid], evaluate, bunch)
    factors = integrate(np.array([cutoff]))[0]
    scale = abs(factors) + np.finfo(float).tiny ** 0.5

    candidates = build_frequency_grid(MIN_FREQUENCY, cutoff, AUTOMATIC_ROWS_PER_DECADE)
    candidates = np.unique(np.clip(np.r_[candidates, frequency[[0, -1]]], *limits))
    below = integrate(candidates)
    is_low_required = (abs(below) > TARGET_BAND_ERROR * scale).any(axis=1)
    is_high_required = (abs(factors - below) > TARGET_BAND_ERROR * scale).any(axis=1)
    first = max(is_low_required.argmax() - 1, 0)
    last = len(candidates) - is_high_required[::-1].argmax()
    required = candidates[first : last + 1]
    is_outside = ((required < frequency[0]) | (required > frequency[-1])) & ~_is_near(required, frequency)
    rows = np.union1d(frequency, required[is_outside])
    if spectrum and rows[-1] > frequency[-1]:
        rows = resolve_spectrum(rows, spectrum, components, bunch.band_duration)
    return _bisect_rows(rows, evaluate, integrate, bunch, TARGET_STEP_ERROR * scale)


def find_lossless_resonance(
    spectrum: Spectrum, components: Sequence[Component], duration: float | None, high: float
) -> float | None:
    """Return the frequency of a resonance below `high`, in Hz, that no rows can resolve, if there is one."""
    poles = _select_poles(spectrum, components, duration)
    lossless = poles.real[_is_lossless(poles) & (poles.real < high)]
    return float(lossless.min()) if len(lossless) else None


def _drop_lossless_poles(spectrum: Spectrum) -> Spectrum:
    """Return `spectrum` without the poles of insignificant damping, which no quadrature resolves."""
    resonances = {
        component: Resonances(*(array[_is_damped(poles)] for array in vars(poles).values()))
        for component, poles in spectrum.resonances.items()
    }
    return replace(spectrum, resonances=resonances)


def _build_integrand(
    frequency: np.ndarray, indirect: np.ndarray, spectrum: Spectrum | None, components: Sequence[Component]
) -> Integrand:
    """Return Re Z, or Im Z of a transverse component, of `spectrum` plus `indirect` at `frequency` in Hz."""
    from scipy.interpolate import PchipInterpolator  # The import is slow.

    is_transverse = [component.is_transverse for component in components]
    interpolator = PchipInterpolator(np.log(frequency), indirect.imag * is_transverse)

    def evaluate(points: np.ndarray) -> np.ndarray:
        values = interpolator(np.log(np.clip(points, frequency[0], frequency[-1])))
        if spectrum:
            lossy = spectrum.evaluate(points)[:, [*map(spectrum.components.index, components)]]
            values += np.where(is_transverse, lossy.imag, lossy.real)
        return values

    return evaluate


def _build_antiderivative(grid: np.ndarray, evaluate: Integrand, bunch: Bunch) -> Integrand:
    """Return the integral from 0 Hz of `evaluate` times the bunch's weight. `grid` resolves that product."""
    nodes, weights = build_gauss_rule(4)

    def integrate_intervals(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        widths = (ends - starts)[:, None]
        points = starts[:, None] + widths * nodes
        values = evaluate(points.ravel()).reshape(*points.shape, -1)
        return np.einsum("in,inc->ic", widths * weights * 2 * bunch.compute_power_spectrum(points), values)

    cumulative = np.cumsum(np.pad(integrate_intervals(grid[:-1], grid[1:]), ((1, 0), (0, 0))), axis=0)

    def integrate(ends: np.ndarray) -> np.ndarray:
        ends = np.minimum(ends, grid[-1])
        indices = grid.searchsorted(ends) - 1
        return cumulative[indices] + integrate_intervals(grid[indices], ends)

    return integrate


def _bisect_rows(
    rows: np.ndarray, evaluate: Integrand, integrate: Integrand, bunch: Bunch, tolerance: np.ndarray
) -> np.ndarray:
    """Bisect intervals of `rows` until `integrate_rows` of `evaluate` matches the antiderivative `integrate`.

    `tolerance` is absolute, for each component. Each round takes the worst sum, and bisects the intervals
    with the largest errors of its sign. Bisection removes three quarters of an interval's error.
    """
    max_row_count = len(rows) + MAX_ADDED_ROWS
    values, integrals = evaluate(rows), integrate(rows)
    for _ in range(MAX_BISECTION_ROUNDS):
        errors = (integrate_rows(rows, values, bunch) - np.diff(integrals, axis=0)) / tolerance
        errors = np.hstack(list(errors))
        totals = errors.sum(axis=0)
        worst = abs(totals).argmax()
        if abs(totals[worst]) <= 1 or len(rows) > max_row_count:
            break
        signed = errors[:, worst] * np.sign(totals[worst])
        order = np.argsort(-signed)[: np.count_nonzero(signed > signed.max() / 8)]
        intervals = order[: np.cumsum(0.75 * signed[order]).searchsorted(abs(totals[worst])) + 1]
        midpoints = np.sqrt(rows[intervals] * rows[intervals + 1])
        if not len(midpoints := midpoints[~_is_near(midpoints, rows)]):
            break
        rows, indices = np.unique(np.r_[rows, midpoints], return_index=True)
        values = np.r_[values, evaluate(midpoints)][indices]
        integrals = np.r_[integrals, integrate(midpoints)][indices]
    return rows


def _is_damped(resonances: Resonances) -> np.ndarray:
    """Return whether the damping of each pole is significant compared with its error."""
    return resonances.poles.imag > resonances.pole_errors / 10


def _is_lossless(poles: np.ndarray) -> np.ndarray:
    return poles.imag == 0


def _select_poles(spectrum: Spectrum, components: Sequence[Component], duration: float | None) -> np.ndarray:
    """Return the poles above `MIN_POLE_WEIGHT`, in Hz. Those without significant damping become real."""
    selected = []
    for component in components:
        resonances = spectrum.resonances[component]
        poles = resonances.poles + 0j
        weights = abs(resonances.amplitudes) * np.exp(-((poles.real * (duration or 0)) ** 2))
        poles = np.where(_is_damped(resonances), poles, poles.real)
        selected.append(poles[weights > MIN_POLE_WEIGHT * weights.sum()])
    return np.concatenate(selected) / (2 * np.pi)


def _extend_band(
    frequency: np.ndarray,
    resonance_frequencies: list[float],
    duration: float | None,
    limits: tuple[float, float],
) -> np.ndarray:
    """Extend the rows to the bunch's band and to the resonators that it can excite, within `limits`."""
    low, high = frequency[[0, -1]]
    bunch_low, bunch_high = np.array(BUNCH_BAND) / (2 * np.pi * duration) if duration else (low, high)
    cutoff = POWER_SPECTRUM_CUTOFF / (2 * np.pi * duration) if duration else np.inf
    excited = [value for value in resonance_frequencies if value < cutoff]
    required_low = max(min([bunch_low, *(value * RESONATOR_BAND[0] for value in excited)]), limits[0])
    required_high = min(
        max([bunch_high, *(min(value * RESONATOR_BAND[1], cutoff) for value in excited)]), limits[1]
    )
    if low <= required_low and required_high <= high:
        return frequency
    grid = build_frequency_grid(min(low, required_low), max(high, required_high), AUTOMATIC_ROWS_PER_DECADE)
    grid = np.clip(grid, min(low, required_low), max(high, required_high))
    return np.union1d(frequency, grid[~_is_near(grid, frequency)])


def _is_near(points: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return whether each of `points` equals one of the increasing `rows` to within rounding."""
    return rows.searchsorted(points * (1 - 1e-14)) != rows.searchsorted(points * (1 + 1e-14), "right")


def _merge_grids(rows: np.ndarray, *grids: np.ndarray) -> np.ndarray:
    """Return the union of `rows` and the points of `grids` within their band."""
    points = np.concatenate(grids)
    return np.union1d(rows, points[(rows[0] < points) & (points < rows[-1]) & ~_is_near(points, rows)])


def _refine_rows(rows: np.ndarray, candidates: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Add the worst candidate of each interval to `rows`, until linear interpolation follows `values`.

    `candidates` increase and include `rows`. `values` has the shape (candidate, component).
    """
    modulus = abs(values) + IMPEDANCE_FLOOR * abs(values).max(axis=0) + np.finfo(float).tiny
    real_scale = abs(values.real) + REAL_PART_FLOOR * modulus
    is_selected = np.isin(candidates, rows)
    tolerance = MAX_INTERPOLATION_ERROR
    while True:
        residual = values - np.column_stack(
            [np.interp(candidates, candidates[is_selected], column[is_selected]) for column in values.T]
        )
        error = np.maximum(abs(residual.real) / real_scale, abs(residual.imag) / modulus).max(axis=1)
        if error.max() <= tolerance:
            return candidates[is_selected]
        tolerance = TARGET_INTERPOLATION_ERROR
        failing = np.flatnonzero(error > tolerance)
        failing = failing[np.argsort(-error[failing])]
        _, worst = np.unique(np.cumsum(is_selected)[failing], return_index=True)
        is_selected[failing[worst]] = True
