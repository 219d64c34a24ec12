"""The SDDS file of elegant's `twiss_output`."""

import warnings
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...machine.rows import Row
from .elegant_apertures import read_apertures
from .element_optics import BoundaryOptics
from .files import format_library_error
from .periodicity import Cell
from .tfs import MAX_ROWS
from .twiss import Twiss
from .twiss_header import Program, TwissHeader

# The columns for x and y of each array of `BoundaryOptics`, in its order.
OPTICS_COLUMNS = [
    ("betax", "betay"),
    ("alphax", "alphay"),
    ("psix", "psiy"),
    ("etax", "etay"),
    ("etaxp", "etayp"),
]
NUMERIC_COLUMNS = ["s", *(key for keys in OPTICS_COLUMNS for key in keys)]


def read_elegant_cell(path: Path, aperture_shape: str | None) -> Cell:
    """Read the twiss file at `path`. `aperture_shape` is the value of `lattice.aperture_shape`."""
    parameters, columns = _read_last_page(path)
    for key in ("ElementName", *NUMERIC_COLUMNS):
        if key not in columns or (key in NUMERIC_COLUMNS and columns[key].dtype.kind != "f"):
            raise InputError(
                f"{path.name} has no valid column {key}; give the file of elegant's twiss_output"
            )
    names = list(map(str, columns["ElementName"]))
    if names[:1] != ["_BEG_"] or len(names) < 2:
        raise InputError(f"{path.name} must have the row _BEG_, then all elements; set final_values_only = 0")
    if len(names) > MAX_ROWS:
        raise InputError(f"{path.name} has more than the limit of {MAX_ROWS} elements")
    s = columns["s"] - columns["s"][0]
    boundaries = BoundaryOptics(
        names[1:], s, *(np.array([columns[x], columns[y]]) for x, y in OPTICS_COLUMNS)
    )
    apertures = read_apertures(columns, aperture_shape)
    rows = list(map(Row, names[1:], s[:-1].tolist(), s[1:].tolist(), apertures[1:], strict=True))
    momentum = parameters.get("pCentral")  # βγ
    gamma = float(np.hypot(1, momentum)) if momentum else None
    header = TwissHeader(Program.ELEGANT, None, None, gamma, parameters.get("alphac") or None)
    twiss = Twiss(header, rows, boundaries.build_optics(), boundaries.tunes)
    return Cell(twiss, bending_angle=boundaries.compute_bending_angle())


def _read_last_page(path: Path) -> tuple[dict[str, float], dict[str, np.ndarray]]:
    """Return the finite parameters and the columns of the last page, which follows any correction."""
    import pysdds  # It imports pandas, which is slow.

    try:
        with warnings.catch_warnings(action="ignore"):
            content = pysdds.read(path)
        parameters = {parameter.name: parameter.data[-1] for parameter in content.parameters}
        columns = {column.name: np.asarray(column.data[-1]) for column in content.columns}
        steps = {
            step for parameter in content.parameters if parameter.name == "Step" for step in parameter.data
        }
    except Exception as error:  # pysdds raises many types for a damaged file.
        raise InputError(f"{path.name} is not a readable SDDS file ({format_library_error(error)})") from None
    if content.n_pages > 1 and len(steps) != 1:
        raise InputError(f"{path.name} has {content.n_pages} pages, which must all be of one simulation step")
    finite_parameters = {
        name: float(value)
        for name, value in parameters.items()
        if isinstance(value, float | np.floating) and np.isfinite(value)
    }
    return finite_parameters, columns
