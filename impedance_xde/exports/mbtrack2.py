"""An IW2D directory for mbtrack2, which needs all five main components, and wakes in equal steps."""

from collections.abc import Iterator

from ..errors import InputError, Rejection
from ..physics.components import MAIN_COMPONENTS
from ..physics.constants import LIGHT_SPEED
from ..wakes.slices import build_equal_step_table
from . import iw2d
from .request import DescribedWakes, ExportRequest, File, Omission

MIN_GAMMA = 10.0  # mbtrack2 assumes v = c, which makes its kicks too small by β²: by 1% here.


def generate_files(request: ExportRequest) -> Iterator[File | Omission]:
    """Yield the impedance files of `request.result`, and its wake files if the case has a `[wake]`."""
    if (gamma := request.result.case.beam.gammas.min()) < MIN_GAMMA:
        raise InputError(
            f"mbtrack2 assumes the speed of light, so at gamma = {gamma:.4g} its kicks would be "
            f"{gamma**-2:.0%} too small; it needs gamma of at least {MIN_GAMMA:g}, so export to xwakes or "
            "blond"
        )
    if missing := [component for component in MAIN_COMPONENTS if component not in request.result.components]:
        raise InputError(f"mbtrack2 needs five components; add {', '.join(missing)} to output.components")
    yield from iw2d.generate_impedance_files(request)
    if request.result.case.wake:  # mbtrack2 converts distance to time with c.
        yield from iw2d.generate_wake_files(request, _build_wakes(request), LIGHT_SPEED)


def _build_wakes(request: ExportRequest) -> DescribedWakes | Rejection:
    """Return the wakes with one row for each slice of `request.max_slice_duration`."""
    if isinstance(spectrum := request.get_spectrum(), Rejection):
        return spectrum
    if not (slice_duration := request.max_slice_duration):
        return Rejection(
            "mbtrack2 tracks with equal steps; export with --slice, a tenth of the bunch's rms length"
        )
    table = build_equal_step_table(spectrum, slice_duration, request.last_table_time)
    return (
        table
        if isinstance(table, Rejection)
        else DescribedWakes(table, request.describe_sliced_wakes(slice_duration))
    )
