"""Longitudinal tables for BLonD's `InputTable` and `InductiveImpedance`."""

from collections.abc import Iterator

import numpy as np

from ..errors import InputError, Rejection
from ..physics.components import Component
from ..results.summary import format_with_prefix
from ..results.table import format_rows
from ..wakes.slices import build_one_sided_table
from .request import ExportRequest, File, Omission, build_columns_file, omit_wake_files

LONGITUDINAL = Component.LONGITUDINAL
HEADER = "# Frequency [Hz] Re Z [Ohm] Im Z [Ohm]"


def generate_files(request: ExportRequest) -> Iterator[File | Omission]:
    """Yield the longitudinal impedance, space-charge and wake files of `request.result`."""
    result = request.result
    if LONGITUDINAL not in result.components:
        raise InputError(
            f"output.components: BLonD needs longitudinal, but this result has {', '.join(result.components)}"
        )
    if request.lossy_parts:
        request.validate_rows(LONGITUDINAL, request.sum_lossy_parts(LONGITUDINAL))
        yield from _generate_energy_files(
            request, "wall_impedance", request.lossy_description, request.sum_lossy_parts(LONGITUDINAL)
        )
    if result.has_space_charge or not request.lossy_parts:
        yield from _generate_energy_files(
            request, "space_charge_impedance", "direct + indirect", result.compute_space_charge()
        )
        yield (
            _build_z_over_n_file(request)
            if result.length
            else Omission("Z/n", "this difference has no length")
        )
    if result.case.wake:
        yield _build_wake_file(request)


def _generate_energy_files(
    request: ExportRequest, name: str, description: str, impedance: np.ndarray
) -> Iterator[File | Omission]:
    """Yield one file for each energy. `impedance` is in Ω, with one value for each row of the result."""
    case = request.result.case
    gammas = case.beam.gammas
    is_ramp = len(gammas) > 1
    for index, z in enumerate(impedance.reshape(len(gammas), -1)):
        yield build_columns_file(
            f"{name}_{request.label}_{index}.dat" if is_ramp else f"{name}_{request.label}.dat",
            f"{description}, gamma = {gammas[index]:.8g}" if is_ramp else description,
            HEADER,
            request.result.sweep_frequency,
            z.real,
            z.imag,
        )


def _build_z_over_n_file(request: ExportRequest) -> File:
    """Return the file of γ and Im Z/n, in Ω, at the lowest frequency."""
    case = request.result.case
    frequency = request.result.sweep_frequency
    values = request.result.z_over_n().reshape(len(case.beam.gammas), -1)[:, frequency.argmin()]
    description = (
        f"direct + indirect at {frequency.min():.4g} Hz, for a ring wholly of this pipe; "
        "use it or the space-charge table, not both"
    )
    rows = format_rows(np.column_stack([case.beam.gammas, values]), b" ")
    return File(
        f"z_over_n_{request.label}.dat",
        description,
        f"# gamma Im Z/n [Ohm] ({description})\n".encode() + rows,
    )


def _build_wake_file(request: ExportRequest) -> File | Omission:
    """Return the wake from the source on, in V/C, since BLonD takes each row at full weight.

    BLonD's slices must equal the table's steps, so the step of `[wake]` takes precedence over the bunch's.
    """
    case = request.result.case
    if isinstance(spectrum := request.get_spectrum(), Rejection):
        return omit_wake_files(spectrum)
    if slice_duration := request.slice_duration or case.wake_step or case.bunch_slice_duration:
        if isinstance(
            table := build_one_sided_table(spectrum, LONGITUDINAL, slice_duration, request.last_table_time),
            Rejection,
        ):
            return omit_wake_files(table)
        description = (
            f"{request.lossy_description}, for slices of exactly {format_with_prefix(slice_duration, 's')}"
        )
    else:
        table, description = request.build_long_range_wakes(spectrum)
    is_behind = table.times >= 0
    columns = table.times[is_behind], table.wakes[LONGITUDINAL][is_behind]
    return build_columns_file(
        f"wall_wake_{request.label}.dat", description, "# Time [s] Wake [V/C]", *columns
    )
