"""Selects the reader for the format of `lattice.file`."""

from pathlib import Path

from ...errors import InputError
from .at_lattice import AT_SUFFIXES
from .at_twiss import read_at_cell
from .elegant_twiss import read_elegant_cell
from .files import has_signature
from .periodicity import Cell, build_ring
from .twiss import Twiss, read_twiss

SOURCE_CODE_SUFFIXES = (".repr", ".py", ".lte", ".seq", ".madx")


def read_lattice_file(
    path: Path,
    racetrack: str | None = None,
    aperture_shape: str | None = None,
    periodicity: int | None = None,
) -> Twiss:
    """Return the optics of the whole ring. The other parameters are the keys of `[lattice]`."""
    suffix = path.suffix.lower()
    if has_signature(path, b"SDDS"):
        cell = read_elegant_cell(path, aperture_shape)
    elif suffix in AT_SUFFIXES:
        cell = read_at_cell(path)
    elif suffix in SOURCE_CODE_SUFFIXES:
        raise InputError(
            f"{path.name} is source code, which is not executed; give a TFS table, elegant's twiss output, "
            f"or an Accelerator Toolbox lattice ({', '.join(AT_SUFFIXES)})"
        )
    else:
        cell = Cell(read_twiss(path, racetrack))
    return build_ring(cell, periodicity)
