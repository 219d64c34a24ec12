"""A lumped device that is known from a table of one component, as from a 3D code or a measurement."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import Rejection
from ..fill.fill import Fill
from ..impedance.estimate import Estimate
from ..impedance.resonances import Resonances
from ..impedance.spectrum import Spectrum
from ..impedance.timing import GAUSSIAN_CUTOFF, POWER_SPECTRUM_CUTOFF, Timing, WakeKind, build_frequency_grid
from ..physics.components import MAIN_COMPONENTS, Component
from ..wakes.transform import compute_signal, compute_wake
from .lumped import LumpedDevice
from .request import ResponseRequest
from .sampled_impedance import SampledImpedance

MAX_MISSING_FRACTION = 0.01  # Of the integral of |Z| times the bunch's power spectrum.
MAX_LINE_ERROR = 0.1  # Relative, at the lowest betatron line, which may decide a growth rate alone.
SAMPLES_PER_ROW = 4  # A spline through this many samples follows the straight line between two rows.
MAX_SAMPLE_COUNT = 40_000
# Above its last row, the spectrum rolls off as exp(-ROLL_OFF_RATE log²(f/f_last)), so that its wake does not
# oscillate. It is below rounding at ROLL_OFF_EXTENT times f_last.
ROLL_OFF_RATE, ROLL_OFF_EXTENT = 8.0, 3 * np.exp(2)
TRUNCATION_TEST_FRACTION = 0.7  # Truncating the table at this fraction of its band estimates what it lacks.


@dataclass(frozen=True, eq=False)
class TabulatedImpedance(LumpedDevice):
    component: Component
    file_name: str
    samples: SampledImpedance

    @property
    def components(self) -> set[Component]:
        return {self.component}

    def evaluate(self, component: Component, frequency: np.ndarray) -> np.ndarray:
        return self.samples.evaluate(frequency) * (component is self.component)

    def compute_error_bound(self, component: Component, frequency: np.ndarray) -> np.ndarray | None:
        return self.samples.compute_error_bound(frequency) if component is self.component else None

    def build_resolving_grid(self, low: float, high: float) -> np.ndarray:
        return self.samples.frequency

    def check_request(self, request: ResponseRequest) -> Rejection | None:
        """Reject a table that lacks a part of the band that is not negligible."""
        if self.component not in request.components:
            return None
        first, last = self.samples.frequency[[0, -1]]
        for key, low, high in self._generate_required_bands(request):
            if not self.samples.covers(low, high):
                hint = "; if its frequencies are not in Hz, give frequency_unit" if last < high / 500 else ""
                return Rejection(
                    f"elements.tables: {self.file_name} covers {first:.4g} Hz to {last:.4g} Hz, "
                    f"and {key} needs {low:.4g} Hz to {high:.4g} Hz{hint}"
                )
        return None

    def build_spectrum(
        self, request: ResponseRequest, timings: Sequence[Timing], band_fraction: float = 1.0
    ) -> Spectrum:
        """The table is used up to `band_fraction` of its last frequency."""
        nodes = self.samples.frequency
        end = ROLL_OFF_EXTENT * nodes[-1]
        low = min(timing.compute_band(end)[0] for timing in timings)
        grid = build_frequency_grid(
            low, max([end, *(timing.cutoff for timing in timings if timing.smoothing)])
        )
        interval_count = len(nodes) - 1
        sample_count = min(SAMPLES_PER_ROW * interval_count, max(MAX_SAMPLE_COUNT, interval_count)) + 1
        subdivided = np.interp(np.linspace(0, interval_count, sample_count), np.arange(len(nodes)), nodes)
        grid = np.union1d(grid, np.maximum(subdivided, grid[0]))
        grid = grid[np.r_[True, np.diff(np.log(grid)) > 1e-7]]
        last = band_fraction * nodes[-1]
        roll_off = np.exp(-ROLL_OFF_RATE * np.log(np.maximum(grid / last, 1)) ** 2)
        values = np.column_stack(
            [self.evaluate(component, np.minimum(grid, last)) * roll_off for component in request.components]
        )
        remainder = Estimate.from_closed_form(values, request.budget.tolerance)
        return Spectrum(
            grid, remainder, dict.fromkeys(request.components, Resonances()), float(request.beta_gammas[0])
        )

    def compute_wake(self, request: ResponseRequest, timing: Timing) -> Estimate:
        """The impedance between and above the rows is unknown, and counts as error."""
        wake = super().compute_wake(request, timing)
        last = self.samples.frequency[-1]
        if 2 * np.pi * last * timing.smoothing * (1 + 1e-6) < np.sqrt(2) * POWER_SPECTRUM_CUTOFF:
            truncated = self.build_spectrum(request, [timing], TRUNCATION_TEST_FRACTION)
            if timing.profile and not timing.is_factor:  # Its edges ring, and an envelope has no zeros.
                complete = self.build_spectrum(request, [timing])
                band_error = 2 * abs(compute_signal(complete, timing) - compute_signal(truncated, timing))
            else:
                band_error = 2 * abs(
                    wake.value - compute_wake(truncated, timing, request.budget.wake_tolerance).value
                )
            # `check_request` has accepted the band for a bunch. A point charge needs all frequencies.
            wake = (
                wake.add_input_error(band_error)
                if timing.smoothing
                else replace(wake, error=wake.error + band_error)
            )
        is_tabulated = [component is self.component for component in request.components]
        return wake.add_input_error(np.outer(self._compute_step_error(timing), is_tabulated))

    def _generate_required_bands(self, request: ResponseRequest) -> Iterator[tuple[str, float, float]]:
        """Yield the key of each part of `request` with the band, in Hz, that the table must cover for it."""
        first = self.samples.frequency[0]
        yield "[frequency]", request.frequency.min(), request.frequency.max()
        if (
            (fill := request.fill)
            and self.component in MAIN_COMPONENTS
            and not self._is_sufficient_for_fill(fill)
        ):
            yield (
                "[fill]",
                fill.compute_lowest_line(self.component),
                fill.compute_max_frequency(POWER_SPECTRUM_CUTOFF),
            )
        if profile := request.bunch_profile:
            timing = request.timings[WakeKind.FACTOR if request.wake_times is None else WakeKind.POTENTIAL]
            if (
                self.samples.compute_missing_fraction(timing.evaluate_filter, timing.cutoff)
                > MAX_MISSING_FRACTION
            ):
                yield "beam.bunch_profile", min(first, 0.01 / profile.duration / np.pi), profile.max_frequency
        elif duration := request.bunch_duration:
            # A potential weights the table by the bunch's spectrum, and a loss factor by its square.
            duration /= 1 if request.wake_times is None else np.sqrt(2)
            high = POWER_SPECTRUM_CUTOFF / (2 * np.pi * duration)
            if not self._is_sufficient_for_bunch(duration, 0.0):
                yield "beam.bunch_length", min(first, high / 100), high
        if last_wake_time := request.last_wake_time:
            yield "[wake]", min(first, 0.1 / last_wake_time), 1 / last_wake_time

    def _is_sufficient_for_fill(self, fill: Fill) -> bool:
        if not self.component.is_transverse:
            return self._is_sufficient_for_bunch(fill.bunch_duration, 0.0)
        line = np.array([fill.compute_lowest_line(self.component)])
        is_line_known = line[0] >= self.samples.frequency[0] or (
            abs(self.samples.compute_error_bound(line)[0])
            <= MAX_LINE_ERROR * abs(self.samples.evaluate(line)[0])
        )
        shift = max(map(abs, fill.chromatic_frequencies))
        return is_line_known and self._is_sufficient_for_bunch(fill.bunch_duration, shift)

    def _is_sufficient_for_bunch(self, duration: float, shift: float) -> bool:
        """The bunch has the rms `duration` in seconds, and its spectrum is shifted by `shift` in Hz."""

        def compute_weight(frequency: np.ndarray) -> np.ndarray:
            return np.exp(-((2 * np.pi * duration * np.maximum(frequency - shift, 0)) ** 2))

        high = shift + GAUSSIAN_CUTOFF / (2 * np.pi * duration)
        return self.samples.compute_missing_fraction(compute_weight, high) <= MAX_MISSING_FRACTION

    def _compute_step_error(self, timing: Timing) -> np.ndarray:
        """Return the error of the wake at each time that is due to the interpolation between the rows.

        The error in an interval of width h is a parabola, whose transform falls as 24/(2πht)² at late times.
        """
        nodes = self.samples.frequency
        edges = np.union1d(nodes[1:], nodes[nodes > 0][0] * np.geomspace(1e-6, 1, 61))
        widths = np.diff(edges)
        bound = self.samples.compute_error_bound(edges[:-1] + widths / 2)
        if timing.is_factor:  # A loss factor uses only Re Z, and a kick factor only Im Z.
            bound = bound.imag if self.component.is_transverse else bound.real
        areas = 2 * widths * abs(bound) * timing.evaluate_filter(edges[:-1])
        decay_times = np.sqrt(24) / (2 * np.pi * widths)
        order = decay_times.argsort()
        times = np.maximum(timing.delays, decay_times.min())
        decayed_count = decay_times[order].searchsorted(times)
        decayed = np.r_[0, np.cumsum((areas * decay_times**2)[order])][decayed_count] / times**2
        return decayed + np.r_[np.cumsum(areas[order][::-1])[::-1], 0][decayed_count]
