"""A pipe's spectrum for wakes: a grid, refined at broad resonances, and the poles of narrow ones."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..errors import Rejection
from ..impedance.component_array import Impedance
from ..impedance.estimate import Estimate
from ..impedance.resonances import Resonances
from ..impedance.spectrum import Spectrum, evaluate_resonances, get_transform_phases
from ..impedance.timing import SAMPLES_PER_DECADE, Timing, build_frequency_grid
from ..numerics.fourier import build_spline
from ..numerics.poles import DIFFERENCE_ORDER, compute_roughness
from ..physics.components import Component, Part, compute_error_scale
from ..physics.operating_point import OperatingPoints
from ..solvers.protocol import Solver
from .pole_search import PoleSearch
from .transform import compute_resonance_signal, compute_signal, compute_wake

MAX_DECAY_EXPONENT = 32  # The influence of the wall is below rounding at exp(-32).
CONTINUATION_FACTOR = 1e4  # The tails of the subtracted resonances are followed this factor beyond that.
MAX_REFINEMENTS = 6  # Halvings of the grid around a broad resonance.
# Relative errors of the spline through every other sample. The second applies if a wake's error is above
# `MAX_COARSE_WAKE_ERROR` of its envelope with the first.
SPLINE_TOLERANCES = (1e-3, 1e-6)
MAX_COARSE_WAKE_ERROR = 2e-3
MIN_REFINED_WEIGHT = 1e-6  # The grid is not refined where |Z| f has fallen to this fraction of its peak.

INDICATOR_SAMPLES_PER_DECADE = 8 * SAMPLES_PER_DECADE  # They resolve a Q of 50, which refinement can follow.
MIN_ROUGHNESS = 1e-9  # Relative. Rounding in the resonance indicator stays well below this.
SHAPE_FREQUENCY_FACTOR = 3.0  # Any pipe resonates within this factor of the round pipe's frequency.
# Fractions of the solver's limits. The second applies with resonances, which need hundreds of solves.
MAX_EFFORT, MAX_RESONANT_EFFORT = 0.6, 0.15
NEGLIGIBLE_RESONANCES = 1e-3  # Of the envelope. The search ends when the last octave's poles add less.
SEARCH_SOLVE_FACTOR = 2  # A search may take this many times the solves of a sweep.

logger = logging.getLogger(__name__)


class ResonantBand(NamedTuple):
    """The frequencies, in Hz, at which narrow resonances may lie."""

    low: float
    strongest: float
    high: float
    is_truncated: bool  # Whether there are more above `high`, beyond the solver's limits.


@dataclass(frozen=True)
class SpectrumSource:
    """A pipe with its solver, at one energy."""

    solver: Solver
    build_points: Callable[[np.ndarray], OperatingPoints]  # From frequencies in Hz.
    # Returns the impedance of one metre at some frequencies. The mask marks those that must be solved.
    compute_impedance: Callable[[np.ndarray, np.ndarray], Impedance]


def find_solvable_band(
    solver: Solver,
    build_points: Callable[[np.ndarray], OperatingPoints],
    timings: Sequence[Timing],
    min_frequency: float,
) -> tuple[float, float] | Rejection:
    """Return the band of `timings`, in Hz, in which the materials are known and `solver` is fast."""
    decay_frequency = _compute_decay_frequency(solver, build_points)
    low = min(min_frequency, *(timing.compute_band(decay_frequency)[0] for timing in timings))
    high = min(decay_frequency, max(timing.cutoff for timing in timings))
    known_low, known_high = solver.problem.section.band
    grid = build_frequency_grid(low, high)
    grid = grid[(known_low <= grid) & (grid <= known_high)]
    points = build_points(grid)
    is_smooth = solver.can_resolve(points, MAX_EFFORT) & ~solver.detect_resonances(points)
    solvable = grid[np.logical_and.accumulate(is_smooth | solver.can_resolve(points, MAX_RESONANT_EFFORT))]
    if len(solvable) >= 2 * SAMPLES_PER_DECADE:
        return solvable[0] * (1 + 1e-9), solvable[-1] / (1 + 1e-9)
    if len(solvable) < len(grid):
        limit = f'"{solver.name}" resolves the waves in a dielectric only below {grid[len(solvable)]:.3g} Hz'
    else:
        limit = f"a measured material covers only {known_low:.3g} Hz to {known_high:.3g} Hz"
    return Rejection(f"wake: the requested times and bunch need {low:.3g} Hz to {high:.3g} Hz, but {limit}")


def sample_spectra(
    source: SpectrumSource, timings: Sequence[Timing], band: tuple[float, float]
) -> dict[Part, Spectrum]:
    """Return the spectrum of each part that the solver computes. `band` is that of `find_solvable_band`."""
    solver = source.solver
    decay_frequency = _compute_decay_frequency(solver, source.build_points)
    required_high = max(timing.compute_band(decay_frequency)[1] for timing in timings)
    low, high = band
    grid = build_frequency_grid(low, min(required_high, high))
    resonances = dict.fromkeys(solver.problem.components, Resonances())
    if not solver.problem.has_wall_part:
        return split_impedance(source.compute_impedance(grid, np.zeros(len(grid), bool)), resonances)

    is_truncated = high < 0.9 * min(decay_frequency, max(timing.cutoff for timing in timings))
    resonant_band = _find_resonant_band(source, low, high, is_truncated)
    resonance_onset = resonant_band.low if resonant_band else np.inf
    searched_frequency = np.inf
    if resonant_band and solver.capabilities.has_discrete_resonances:
        unresolved = split_impedance(source.compute_impedance(grid, grid > resonance_onset), resonances)
        search = _search_poles(source, resonant_band, unresolved[Part.WALL], timings)
        logger.info(
            "Searched for resonances from %.4g Hz to %.4g Hz", resonant_band.low, search.searched_frequency
        )
        resonances = dict(zip(resonances, search.resonances, strict=True))
        if search.searched_frequency < resonant_band.high:
            searched_frequency = search.searched_frequency

    for spline_tolerance in SPLINE_TOLERANCES:
        for _ in range(MAX_REFINEMENTS + 1):
            spectra = split_impedance(source.compute_impedance(grid, grid > resonance_onset), resonances)
            added = _find_missing_frequencies(spectra[Part.WALL], spline_tolerance)
            # Above the search, the grid samples poles that are too weak to matter.
            if not len(added := added[added < searched_frequency / 2]):
                break
            grid = np.union1d(grid, added)
        for part, spectrum in spectra.items():
            spectrum = _continue_spectrum(spectrum) if grid[-1] >= 0.9 * decay_frequency else spectrum
            spectra[part] = replace(spectrum, is_truncated=bool(grid[-1] < 0.9 * required_high))
        if resonant_band or _resolves_wake_tails(spectra[Part.WALL], timings):
            break
    return spectra


def split_impedance(impedance: Impedance, resonances: dict[Component, Resonances]) -> dict[Part, Spectrum]:
    """Return the indirect and wall parts of `impedance` as spectra. `resonances` belong to the wall part."""
    frequency, beta_gamma = impedance.frequency, float(impedance.beta_gamma[0])
    no_resonances = dict.fromkeys(resonances, Resonances())
    spectra = {
        Part.INDIRECT: Spectrum(frequency, impedance.stack_part(Part.INDIRECT), no_resonances, beta_gamma)
    }
    if Part.WALL in impedance.parts:
        wall = impedance.stack_part(Part.WALL)
        remainder = replace(wall, value=wall.value - evaluate_resonances(resonances, frequency))
        spectra[Part.WALL] = Spectrum(frequency, remainder, resonances, beta_gamma)
    return spectra


def _compute_decay_frequency(solver: Solver, build_points: Callable[[np.ndarray], OperatingPoints]) -> float:
    """Return the frequency, in Hz, above which the influence of the wall is below rounding."""
    kappa = np.geomspace(1, 1e4, 100)
    decay_kappa = np.interp(MAX_DECAY_EXPONENT, solver.problem.estimate_decay_exponent(kappa), kappa)
    return float(decay_kappa / build_points(np.ones(1)).kappa.item())


def _resolves_wake_tails(spectrum: Spectrum, timings: Sequence[Timing]) -> bool:
    """Return whether `spectrum` gives the point-charge wakes at `timings` within `MAX_COARSE_WAKE_ERROR`.

    The tail of such a wake may be thousands of times weaker than a resonance that has decayed.
    """
    subsampled = (
        replace(timing, times=timing.times[:: len(timing.times) // 50 + 1])
        for timing in timings
        if not timing.smoothing
    )
    return not any(
        compute_wake(spectrum, timing, MAX_COARSE_WAKE_ERROR).exceeds_tolerance.any() for timing in subsampled
    )


def _find_resonant_band(
    source: SpectrumSource, low: float, high: float, is_truncated: bool
) -> ResonantBand | None:
    """Return the part of `low` to `high`, in Hz, where the resonance indicator is rough on a fine grid.

    Without an indicator, return the part in which the solver allows resonances.
    """
    points = source.build_points(build_frequency_grid(low, high, INDICATOR_SAMPLES_PER_DECADE))
    candidates = np.flatnonzero(source.solver.detect_resonances(points))
    if len(candidates) <= DIFFERENCE_ORDER:
        return None
    points = points[candidates[0] : candidates[-1] + 1]
    indicator = source.solver.compute_resonance_indicator(points)
    if indicator is None:
        first, last = points.frequency[[0, -1]]
        return ResonantBand(first, first, last, is_truncated and last > 0.9 * high)
    relative_roughness = compute_roughness(indicator)
    is_rough = relative_roughness > MIN_ROUGHNESS
    if not is_rough.any():
        return None
    first, last = points.frequency[is_rough][[0, -1]]
    # The amplitude of a pole's wake is proportional to its perturbation of the spectrum times the grid step.
    attenuation = np.exp(-source.solver.problem.estimate_decay_exponent(points.kappa))
    strength = relative_roughness * abs(indicator[:, 0]) * points.frequency * attenuation
    strongest = points.frequency[(strength >= strength.max() / 10).argmax()]
    return ResonantBand(
        first / SHAPE_FREQUENCY_FACTOR, strongest, min(last * SHAPE_FREQUENCY_FACTOR, high), is_truncated
    )


def _search_poles(
    source: SpectrumSource, band: ResonantBand, unresolved: Spectrum, timings: Sequence[Timing]
) -> PoleSearch:
    """Search `band` until further poles would not change the wakes at `timings`.

    `unresolved` is the wall part on the unrefined grid.
    """
    components = unresolved.components
    smooth_envelopes = [abs(compute_signal(unresolved, timing)) for timing in timings]

    def sample_transforms(frequency: np.ndarray) -> Estimate:
        impedance = source.compute_impedance(frequency, np.ones(len(frequency), bool))
        return impedance.stack_part(Part.WALL) * get_transform_phases(components)

    def is_converged() -> bool:
        for timing, smooth_envelope in zip(timings, smooth_envelopes, strict=True):
            last_octave = np.column_stack(
                [
                    poles.compute_signal_bound(timing, search.searched_frequency / 2)
                    for poles in search.resonances
                ]
            )
            envelope = abs(compute_resonance_signal(search.resonances, timing))
            scale = compute_error_scale(np.maximum(envelope, smooth_envelope), components)
            if (last_octave > NEGLIGIBLE_RESONANCES * scale).any():
                return False
        return True

    search = PoleSearch(sample_transforms, len(components), band.low)
    max_sample_count = SEARCH_SOLVE_FACTOR * source.solver.capabilities.max_solve_count
    next_check_frequency = 2 * SHAPE_FREQUENCY_FACTOR * band.strongest
    while True:
        frequency = search.searched_frequency
        if frequency >= band.high and not band.is_truncated:
            return search
        has_main_poles = frequency > band.strongest and any(len(poles.poles) for poles in search.resonances)
        is_exhausted = frequency >= band.high or search.is_stalled or search.sample_count > max_sample_count
        if is_exhausted and not has_main_poles:  # A pole with a NaN error marks every wake as unknown.
            unknown = Resonances(*np.array([[2 * np.pi * frequency], [0], [0], [np.nan]]))
            search.resonances = [poles + unknown for poles in search.resonances]
            return search
        if is_exhausted or (has_main_poles and frequency > next_check_frequency and is_converged()):
            search.resonances = [poles.add_truncation_error(frequency) for poles in search.resonances]
            return search
        if frequency > next_check_frequency:
            next_check_frequency = 1.2 * frequency
        search.search_next_window()


def _continue_spectrum(spectrum: Spectrum) -> Spectrum:
    """Append frequencies at which the impedance is zero, so that the remainder is minus the resonances."""
    last = spectrum.frequency[-1]
    appended = build_frequency_grid(last, CONTINUATION_FACTOR * last, SAMPLES_PER_DECADE // 4)
    appended = appended[appended > last]
    values = -evaluate_resonances(spectrum.resonances, appended)
    continuation = Estimate(values, np.zeros(values.shape), np.zeros(values.shape))
    remainder = Estimate.concatenate([spectrum.remainder, continuation])
    return replace(spectrum, frequency=np.r_[spectrum.frequency, appended], remainder=remainder)


def _find_missing_frequencies(spectrum: Spectrum, spline_tolerance: float) -> np.ndarray:
    """Return the midpoints beside each sample that the spline through every other sample misses."""
    frequency, remainder = spectrum.frequency, spectrum.remainder
    scale = compute_error_scale(remainder.value, spectrum.components)
    weight = scale * frequency[:, None]
    is_negligible = weight < MIN_REFINED_WEIGHT * np.maximum.accumulate(weight)
    allowed = np.where(is_negligible, np.inf, 3 * remainder.error + spline_tolerance * scale)
    odd = np.arange(1, len(frequency) - 1, 2)
    predicted = build_spline(frequency[::2], remainder.value[::2])(frequency[odd])
    missed = odd[(abs(predicted - remainder.value[odd]) > allowed[odd]).any(axis=1)]
    return np.sqrt(np.r_[frequency[missed - 1], frequency[missed + 1]] * np.tile(frequency[missed], 2))
