"""A HEADTAIL wake table, for Xwakes and PyHEADTAIL: one file with a column for each component."""

from collections.abc import Iterator

import numpy as np

from ..errors import Rejection
from ..results.table import format_rows
from .request import ExportRequest, File, Omission, omit_wake_files

NANOSECOND = 1e-9
VOLT_PER_PICOCOULOMB = 1e12
PER_MILLIMETRE = 1e3  # Both readers scale every transverse column by it, the constant terms too.


def generate_files(request: ExportRequest) -> Iterator[File | Omission]:
    """Yield the wake table of `request.result`, in ns, V/pC and V/pC/mm."""
    request.require_one_energy()
    if isinstance(wakes := request.interpolated_wakes, Rejection):
        yield omit_wake_files(wakes)
        return
    table, description = wakes
    components = request.result.components
    columns = [
        table.wakes[component] / VOLT_PER_PICOCOULOMB / (PER_MILLIMETRE if component.is_transverse else 1)
        for component in components
    ]
    names = " ".join(["time", *components])
    description += f"; ns, V/pC and V/pC/mm; columns: {names}"
    if any(component.order == 2 for component in components):  # PyHEADTAIL ignores unknown column names.
        description += f"; in PyHEADTAIL: {names.replace('polar', 'pole')}"
    rows = np.column_stack([table.times / NANOSECOND, *columns])
    yield File(f"wake_{request.label}.dat", description, format_rows(rows, b" "))
