"""What a study requests from each of its devices."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..fill.fill import Fill
from ..impedance.bunch import Bunch, BunchProfile, GaussianBunch
from ..impedance.error_budget import ErrorBudget
from ..impedance.timing import Timing, WakeKind
from ..physics.components import MAIN_COMPONENTS, Component, add_error_scale_components
from ..solvers.methods import AUTO
from ..solvers.settings import NetworkSettings
from ..wakes.slices import build_table_timing


@dataclass(frozen=True, eq=False)
class ResponseRequest:
    """Frequencies are in Hz, and times in seconds."""

    frequency: np.ndarray
    beta_gammas: np.ndarray  # One for each energy. Only impedances are computed at more than one.
    reported_components: tuple[Component, ...]
    budget: ErrorBudget
    is_averaged: bool = False  # Whether the witness is the whole beam, instead of its centre.
    is_in_lattice: bool = False

    wake_times: np.ndarray | None = None
    bunch_duration: float | None = None  # Rms.
    bunch_profile: BunchProfile | None = None  # None for a Gaussian.
    slice_durations: tuple[float, ...] = ()  # Of the wake tables that an export may request.
    # In Hz. The response then has a `broadband` impedance over this band, for the effects of a fill.
    fill_band: tuple[float, float] | None = None
    fill: Fill | None = None  # For `check_request` and the distribution of heat. A scan's jobs have none.
    field_frequencies: tuple[float, ...] = ()
    charge: float = 1.0  # In coulombs. It scales field maps only.

    method: str = AUTO
    network: NetworkSettings = field(default_factory=NetworkSettings)
    allows_interpolation: bool = True

    @property
    def components(self) -> tuple[Component, ...]:
        """The reported components, with those that scale their errors and those that a fill needs."""
        return add_error_scale_components(
            tuple(dict.fromkeys(self.reported_components + (MAIN_COMPONENTS if self.fill_band else ())))
        )

    @property
    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The frequency and βγ of each row: every frequency at the first energy, then at the next."""
        frequency, beta_gamma = np.meshgrid(self.frequency, self.beta_gammas)
        return frequency.ravel(), beta_gamma.ravel()

    @property
    def last_wake_time(self) -> float:
        """The largest distance of `wake_times` from the source, or 0."""
        return 0.0 if self.wake_times is None else float(abs(self.wake_times).max())

    @property
    def bunch(self) -> Bunch | None:
        return self.bunch_profile or (GaussianBunch(self.bunch_duration) if self.bunch_duration else None)

    @property
    def timings(self) -> dict[WakeKind, Timing]:
        """The timing of each wake in the response."""
        times, bunch = self.wake_times, self.bunch
        timings = {}
        if times is not None:
            timings[WakeKind.WAKE] = Timing(times)
        if times is not None and bunch:
            timings[WakeKind.POTENTIAL] = Timing.from_bunch(times, bunch)
            timings[WakeKind.BUNCH] = Timing.from_bunch(
                bunch.reported_times, bunch, is_error_relative_to_peak=True
            )
        if bunch:
            timings[WakeKind.FACTOR] = Timing.from_bunch_factor(bunch)
        return timings

    @property
    def export_timings(self) -> list[Timing]:
        """The timings that the lossy spectrum must also cover, for the wake tables of exports."""
        return [build_table_timing(duration, self.last_wake_time) for duration in self.slice_durations]

    @property
    def max_frequency(self) -> float:
        """The highest frequency that affects the response. It is infinite for the wake of a point charge."""
        return max([self.frequency.max(), *(timing.cutoff for timing in self.timings.values())])

    def with_impedance_only(self, frequency: np.ndarray) -> ResponseRequest:
        """Return a request for the impedance at `frequency`, without wakes, fill or field maps."""
        return replace(
            self,
            frequency=frequency,
            wake_times=None,
            bunch_duration=None,
            bunch_profile=None,
            slice_durations=(),
            fill_band=None,
            fill=None,
            field_frequencies=(),
        )
