"""The input and output types of the export targets."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..errors import InputError, Rejection
from ..impedance.spectrum import Spectrum
from ..physics.components import Component, Part
from ..results.data import ResultData
from ..results.summary import format_with_prefix
from ..results.table import format_rows
from ..study.frequencies import integrate_rows
from ..wakes.slices import WakeTable, build_long_range_table, build_two_sided_table

FACTOR_TOLERANCE = 0.02  # The relative error with which a table must integrate to a loss or kick factor.


class File(NamedTuple):
    name: str
    description: str
    content: bytes


class Omission(NamedTuple):
    """A file that the target cannot write for this result."""

    name: str
    reason: str


class DescribedWakes(NamedTuple):
    table: WakeTable
    description: str


@dataclass(frozen=True)
class ExportRequest:
    result: ResultData
    target: str
    label: str  # The suffix of the file names.
    slice_duration: float | None = None  # Of the tracking code, in seconds, if the user gives it.

    def require_one_energy(self) -> None:
        """Raise `InputError` if the result is an energy ramp."""
        if (energy_count := len(self.result.case.beam.gammas)) > 1:
            raise InputError(f"{self.target} takes one energy, and this result is a ramp of {energy_count}")

    @property
    def lossy_parts(self) -> list[Part]:
        """The lossy parts that the result has. A wake table holds their sum."""
        return [part for part in self.result.get_response().impedance.parts if part.is_lossy]

    @property
    def lossy_description(self) -> str:
        return " + ".join(self.lossy_parts)

    @property
    def chamber_parts(self) -> list[Part]:
        """The parts that the result has, other than the direct part."""
        return [part for part in self.result.get_response().impedance.parts if part is not Part.DIRECT]

    @property
    def chamber_description(self) -> str:
        return " + ".join(self.chamber_parts)

    @property
    def has_resonances(self) -> bool:
        """Whether the impedance may have peaks. The rows are then chosen for linear interpolation."""
        spectrum = self.result.get_response().lossy_spectrum
        has_poles = spectrum and any(len(resonances.poles) for resonances in spectrum.resonances.values())
        return bool(has_poles) or any(part is not Part.WALL for part in self.lossy_parts)

    def sum_lossy_parts(self, component: Component) -> np.ndarray:
        """Return the sum of the lossy parts of `component` at each row, in its unit."""
        return np.sum([self.result[component][part] for part in self.lossy_parts], axis=0)

    def validate_rows(self, component: Component, impedance: np.ndarray) -> None:
        """Raise `InputError` unless `impedance`, at the result's rows, integrates to the bunch factor."""
        if bunch := self.result.case.beam.bunch:
            frequency, order = np.unique(self.result.frequency, return_index=True)
            values = (impedance.imag if component.is_transverse else impedance.real)[order, None]
            for integral in integrate_rows(frequency, values, bunch).sum(axis=(1, 2)):
                self.validate_factor(component, integral, self._describe_band_limit(frequency))

    def validate_factor(self, component: Component, integral: float, cause: str) -> None:
        """Raise `InputError` with `cause` unless `integral` is the loss or kick factor of `component`.

        The difference may be `FACTOR_TOLERANCE` of the factor, or the factor's error if that is larger.
        """
        factors = self.result.bunch_factors[component]
        expected, error = factors["total"], factors["error"]
        if abs(expected) > error and abs(integral - expected) > max(FACTOR_TOLERANCE * abs(expected), error):
            raise InputError(
                f"the {self.target} table of {component} would integrate to {integral:.4g} "
                f"{component.wake_unit} over the bunch, but the "
                f"{'kick' if component.is_transverse else 'loss'} "
                f"factor is {expected:.4g} {component.wake_unit} and the limit is {FACTOR_TOLERANCE:.0%}: "
                f"{cause}; or export the wake with --to headtail"
            )

    def _describe_band_limit(self, frequency: np.ndarray) -> str:
        """Return why the rows at `frequency`, in Hz, miss a bunch factor."""
        band = f"{frequency[0]:.3g} Hz to {frequency[-1]:.3g} Hz"
        low, high = self.result.case.known_band
        if low > 0 or high < np.inf:
            return (
                f"its rows span {band}, and the measured tables cover only {low:.3g} Hz to {high:.3g} Hz; "
                "extend those tables"
            )
        return (
            f"its {len(frequency)} rows from {band} do not resolve the impedance; give [frequency] more "
            "points over a wider band"
        )

    def get_spectrum(self) -> Spectrum | Rejection:
        """Return the spectrum from which wake tables are made."""
        if not self.result.case.wake_times.any():
            return Rejection("a wake table needs times behind the source in the case's [wake]")
        return self.result.get_response().lossy_spectrum or Rejection(
            "a wake table holds the wall and lumped parts alone, and this case has neither"
        )

    @property
    def max_slice_duration(self) -> float | None:
        """The slice duration, in seconds, of a table that is also valid for shorter slices.

        The bunch's slice duration takes precedence over the step of `[wake]`, which may be finer.
        """
        case = self.result.case
        return self.slice_duration or case.bunch_slice_duration or case.wake_step

    @property
    def last_table_time(self) -> float:
        """The seconds that a sliced table must cover: up to the end of `[wake]`, and a whole profile."""
        profile = self.result.case.beam.build_bunch_profile()
        return max(self.result.case.last_wake_time, float(np.ptp(profile.times)) if profile else 0.0)

    def describe_sliced_wakes(self, slice_duration: float) -> str:
        return (
            f"{self.lossy_description}, for slices of up to {format_with_prefix(2 * slice_duration, 's')} "
            f"and bunches from {format_with_prefix(5 * slice_duration, 's')} rms"
        )

    @cached_property
    def interpolated_wakes(self) -> DescribedWakes | Rejection:
        """The wakes for a reader that interpolates between rows."""
        if isinstance(spectrum := self.get_spectrum(), Rejection):
            return spectrum
        if not (slice_duration := self.max_slice_duration):
            return self.build_long_range_wakes(spectrum)
        table = build_two_sided_table(spectrum, slice_duration, self.last_table_time)
        return (
            table
            if isinstance(table, Rejection)
            else DescribedWakes(table, self.describe_sliced_wakes(slice_duration))
        )

    def build_long_range_wakes(self, spectrum: Spectrum) -> DescribedWakes:
        """Return the unfiltered wakes of `spectrum`, which are valid only between bunches."""
        description = (
            f"{self.lossy_description}, between bunches only: for a bunch's own wake, export with --slice"
        )
        return DescribedWakes(build_long_range_table(spectrum, self.result.case.wake_times), description)


def omit_wake_files(rejection: Rejection) -> Omission:
    return Omission("wake files", rejection.reason)


def build_columns_file(name: str, description: str, header: str, *columns: np.ndarray) -> File:
    """Return the file `name`: a line of `header` and `description`, then `columns` sorted by the first."""
    _, order = np.unique(columns[0], return_index=True)
    return File(
        name,
        description,
        f"{header} ({description})\n".encode() + format_rows(np.column_stack(columns)[order], b" "),
    )
