"""SDDS tables for elegant's `ZLONGIT` and `ZTRANSVERSE`: 2ⁿ + 1 equal steps from 0 Hz.

elegant multiplies a discrete Fourier transform of the bunch by the rows, so it adds the wake of images
of the bunch, one over the step apart. A wall's wake is long, so the images are significant. The first two
rows are adjusted to cancel the offset and the slope of their wake.
"""

from collections.abc import Iterator

import numpy as np
from scipy.interpolate import make_interp_spline

from ..errors import InputError
from ..impedance.timing import build_frequency_grid
from ..numerics.fourier import (
    build_spline,
    estimate_low_frequency_slope,
    integrate_fourier,
    list_coarse_indices,
)
from ..physics.components import Component
from ..physics.constants import LIGHT_SPEED
from ..results.table import format_rows
from .request import ExportRequest, File, Omission

MIN_STEP_COUNT, MAX_STEP_COUNT = 2**3, 2**16
MAX_RESONANT_STEP_COUNT = 2**18
MIN_PEAK_FRACTION = 0.95  # The steps are halved while their means flatten a peak below this.
ZERO_FREQUENCY_WEIGHT = 2  # elegant counts that row twice.
# Limits on the difference from resampling every other row: relative to |Z|, and to the largest |Z|.
RESAMPLING_RELATIVE_TOLERANCE, RESAMPLING_ERROR_FLOOR = 0.02, 1e-4
# A bunch has to fit into half the period, so its spectrum is at least about this many steps wide.
MIN_SPECTRUM_WIDTH_STEPS = 3.0


def generate_files(request: ExportRequest) -> Iterator[File | Omission]:
    """Yield one SDDS file for each component of `request.result` that elegant supports."""
    request.require_one_energy()
    for component in request.result.components:
        name = f"{component}_{request.label}.sdds"
        if component.order == 2 and component.derivatives == (1, 1):
            yield Omission(name, "elegant has no term that couples x and y")
            continue
        parts, description = _convert_parts(request, component)
        if request.has_resonances and not _has_equal_steps(request.result.frequency):
            frequency, z = _average_over_steps(request.result.frequency, parts)
            description += "; averaged over each step"
        else:
            frequency, z = _resample_to_equal_steps(request.result.frequency, parts)
        _validate_table(request, component, frequency, z)
        yield File(name, description, _format_sdds(component, description, frequency, z))


def _convert_parts(request: ExportRequest, component: Component) -> tuple[np.ndarray, str]:
    """Return the parts of `component` in elegant's convention, as (row, part), and their description."""
    table = request.result[component]
    if not component.is_transverse:
        parts = [table[part] for part in request.lossy_parts]
        if parts and not request.result.has_space_charge:
            return np.column_stack(parts), request.lossy_description
        parts.insert(0, request.result.compute_space_charge())
        return np.column_stack(parts), f"direct + {request.chamber_description}"
    plane = "X" if component.derivatives[0] else "Y"
    drive_exponent = sum(component.source)
    probe_exponent = sum(component.witness) - 1
    beta = request.result.case.speed / LIGHT_SPEED  # elegant's kick lacks its 1/β.
    parts = [-1j / beta * table[part] for part in request.chamber_parts]
    return np.column_stack(parts), (
        f"-j/beta times ({request.chamber_description}); "
        f"set {plane}_DRIVE_EXPONENT={drive_exponent}, {plane}_PROBE_EXPONENT={probe_exponent}"
    )


def _validate_table(request: ExportRequest, component: Component, steps: np.ndarray, z: np.ndarray) -> None:
    """Raise `InputError` unless elegant's sum of the rows `z` at `steps`, in Hz, gives the bunch factor."""
    case = request.result.case
    if bunch := case.beam.bunch:
        beta = case.speed / LIGHT_SPEED if component.is_transverse else 1
        integral = 2 * beta * steps[1] * z.real @ bunch.compute_power_spectrum(steps)
        cause = (
            f"elegant needs equal steps from 0 Hz, and {len(steps) - 1} steps of {steps[1]:.3g} Hz do not "
            "resolve "
            "the impedance over the bunch's band; use --to iw2d"
        )
        request.validate_factor(component, integral, cause)


def _has_equal_steps(frequency: np.ndarray) -> bool:
    """Return whether `frequency`, in Hz, equals the steps of an elegant table above 0 Hz."""
    step_count = len(frequency)
    is_power_of_two = step_count.bit_count() == 1 and step_count <= MAX_STEP_COUNT
    return is_power_of_two and np.allclose(
        frequency, frequency[-1] * np.arange(1, step_count + 1) / step_count, 1e-9, 0
    )


def _resample_to_equal_steps(frequency: np.ndarray, parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return equal steps from 0 Hz to the highest `frequency`, and the sum of `parts` at each.

    `parts` has the shape (frequency, part). The step is at least the lowest frequency.
    """
    frequency, order = np.unique(frequency, return_index=True)
    parts = parts[order]
    step_count = min(2 ** int(np.log2(frequency[-1] / frequency[0]) + 1e-9), MAX_STEP_COUNT)
    if min(step_count, len(frequency)) >= MIN_STEP_COUNT:
        steps = frequency[-1] * np.arange(step_count + 1) / step_count
        coarse_rows = list_coarse_indices(len(frequency))
        z = _evaluate_steps(frequency, parts, steps)
        coarse_z = _evaluate_steps(frequency[coarse_rows], parts[coarse_rows], steps)
        tolerance = RESAMPLING_RELATIVE_TOLERANCE * abs(z) + RESAMPLING_ERROR_FLOOR * abs(z).max()
        tolerance[:2] = (
            RESAMPLING_RELATIVE_TOLERANCE * 2 * abs(z[: step_count // 16 + 2]).sum()
        )  # A short bunch's sum.
        if _has_equal_steps(frequency):
            tolerance[2:] = np.inf
        if (abs(z - coarse_z) <= tolerance).all():
            z[0] /= ZERO_FREQUENCY_WEIGHT
            return steps, z
    raise _build_sparse_rows_error(frequency)


def _average_over_steps(frequency: np.ndarray, parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return equal steps that resolve the peaks if they can, and the mean impedance over each step.

    The mean keeps the area of a resonance of any width, and so its wake along the bunch.
    """
    frequency, order = np.unique(frequency, return_index=True)
    parts = parts[order]
    total = parts.sum(axis=1)
    max_step_count = min(2 ** int(np.log2(frequency[-1] / frequency[0]) + 1e-9), MAX_RESONANT_STEP_COUNT)
    if min(max_step_count, len(frequency)) < MIN_STEP_COUNT:
        raise _build_sparse_rows_error(frequency)
    is_peak = np.r_[False, (abs(total[1:-1]) > abs(total[:-2])) & (abs(total[1:-1]) > abs(total[2:])), False]
    antiderivative = make_interp_spline(frequency, total, k=1).antiderivative()
    step_count = min(max_step_count, MAX_STEP_COUNT)
    while True:
        steps = frequency[-1] * np.arange(step_count + 1) / step_count
        edges = np.clip(np.r_[steps[1:] - steps[1] / 2, steps[-1]], *frequency[[0, -1]])
        means = np.diff(antiderivative(edges)) / np.diff(edges)
        peak_means = abs(np.interp(frequency[is_peak], steps[1:], means))
        flattened_peaks = frequency[is_peak][peak_means < MIN_PEAK_FRACTION * abs(total[is_peak])]
        if step_count == max_step_count or not len(flattened_peaks):
            break
        step_count *= 2
    if (flattened_peaks < 5 * MIN_SPECTRUM_WIDTH_STEPS * steps[1]).any():  # Z must be smooth there.
        raise InputError(
            f"elegant needs equal steps from 0 Hz, and steps of {steps[1]:.3g} Hz cannot resolve the "
            f"resonance at {flattened_peaks[0]:.4g} Hz; decrease frequency.start or frequency.stop, or use "
            "--to iw2d"
        )
    z = _evaluate_steps(frequency, parts, steps, means)
    z[0] /= ZERO_FREQUENCY_WEIGHT
    return steps, z


def _evaluate_steps(
    frequency: np.ndarray, parts: np.ndarray, steps: np.ndarray, means: np.ndarray | None = None
) -> np.ndarray:
    """Return the sum of `parts` at `steps`, in Hz. The first two rows give a long bunch its true potential.

    `parts` has the shape (frequency, part). `means` replace the values at the steps above 0 Hz.
    """
    step = steps[1]
    width = min(MIN_SPECTRUM_WIDTH_STEPS, (len(steps) - 1) / 6) * step
    spline = build_spline(np.log(frequency), parts)
    z = np.r_[0, spline(np.log(steps[1:])).sum(axis=1) if means is None else means]

    grid = build_frequency_grid(1e-3 * frequency[0], min(8 * width, frequency[-1]))
    extrapolation_factor = np.minimum(grid / frequency[0], 1)[:, None] ** estimate_low_frequency_slope(
        frequency, parts
    )
    grid_impedance = spline(np.log(np.maximum(grid, frequency[0]))) * extrapolation_factor
    voltage_spectrum = grid_impedance * np.exp(-((grid / width) ** 2) / 2)[:, None]
    value, slope = (
        integrate_fourier(2 * np.pi * grid, voltage_spectrum * factor, np.zeros(1)).sum().real / step
        for factor in (1, 1j * grid[:, None] / step)
    )
    bunch_spectrum = np.exp(-((steps / width) ** 2) / 2)
    z[0] = value - 2 * z.real @ bunch_spectrum
    z[1] -= 1j * (slope + 2 * z.imag @ (bunch_spectrum * steps / step)) / (2 * bunch_spectrum[1])
    return z


def _build_sparse_rows_error(frequency: np.ndarray) -> InputError:
    """Return the error for the increasing rows `frequency`, in Hz, if they cannot be resampled."""
    return InputError(
        f"frequency: elegant needs equal steps from 0 Hz, and {len(frequency)} rows from {frequency[0]:.3g} "
        "Hz "
        f"to {frequency[-1]:.3g} Hz are too few to resample within {RESAMPLING_RELATIVE_TOLERANCE:.0%}; "
        "increase frequency.points, or decrease frequency.start"
    )


def _format_sdds(component: Component, description: str, frequency: np.ndarray, z: np.ndarray) -> bytes:
    """Return the ASCII SDDS file of the impedance `z` of `component` at `frequency`, in Hz."""
    unit = component.unit.replace("Ohm", "Ohms")
    columns = {"Frequency": "Hz", "ZReal": unit, "ZImag": unit}
    lines = [
        "SDDS1",
        f'&description text="{component}: {description}", &end',
        *(f'&column name={name}, units="{units}", type=double, &end' for name, units in columns.items()),
        "&data mode=ascii, &end",
        f"{len(frequency)}\n",
    ]
    return "\n".join(lines).encode() + format_rows(np.column_stack([frequency, z.real, z.imag]), b" ")
