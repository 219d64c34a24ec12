"""A directory in IW2D's output format: a file for each main component and each constant term."""

from collections.abc import Iterator

from ..errors import InputError, Rejection
from ..physics.components import MAIN_COMPONENTS, Component
from .request import DescribedWakes, ExportRequest, File, Omission, build_columns_file, omit_wake_files

FILE_NAME_STEMS = dict(zip(MAIN_COMPONENTS, ("long", "xdip", "ydip", "xquad", "yquad"), strict=True)) | {
    Component.CONSTANT_X: "xcst",
    Component.CONSTANT_Y: "ycst",
}


def generate_files(request: ExportRequest) -> Iterator[File | Omission]:
    """Yield the impedance files of `request.result`, and its wake files if the case has a `[wake]`."""
    yield from generate_impedance_files(request)
    if request.result.case.wake:
        yield from generate_wake_files(request, request.interpolated_wakes, request.result.case.speed)


def list_components(request: ExportRequest) -> list[Component]:
    """Return the components of `request.result` for which IW2D has a file."""
    return [component for component in request.result.components if component in FILE_NAME_STEMS]


def generate_impedance_files(request: ExportRequest) -> Iterator[File | Omission]:
    """Yield a file of frequency in Hz, Re Z and Im Z for each component, without the direct part."""
    request.require_one_energy()
    if not list_components(request):
        raise InputError(
            f"output.components: IW2D has files for {', '.join(FILE_NAME_STEMS)}, and this result has none "
            "of them"
        )
    for component in request.result.components:
        if component not in FILE_NAME_STEMS:
            yield Omission(component, "IW2D has no term that couples x and y")
            continue
        z, description = request.result.sum_chamber_parts(component), request.chamber_description
        request.validate_rows(component, z)
        name = f"Z{FILE_NAME_STEMS[component]}"
        header = f"Frequency [Hz] Re({name}) [{component.unit}] Im({name}) [{component.unit}]"
        yield build_columns_file(
            f"{name}_{request.label}.dat", description, header, request.result.frequency, z.real, z.imag
        )


def generate_wake_files(
    request: ExportRequest, wakes: DescribedWakes | Rejection, speed: float
) -> Iterator[File | Omission]:
    """Yield a file of `wakes` for each component, against the distance in metres at `speed` in m/s."""
    if isinstance(wakes, Rejection):
        yield omit_wake_files(wakes)
        return
    for component in list_components(request):
        header = f"Distance [m] Wake {FILE_NAME_STEMS[component]} [{component.wake_unit}]"
        columns = speed * wakes.table.times, wakes.table.wakes[component]
        yield build_columns_file(
            f"W{FILE_NAME_STEMS[component]}_{request.label}.dat", wakes.description, header, *columns
        )
