"""Repeats one cell to form a ring."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ...machine.optics import Optics
from .tfs import MAX_ROWS
from .twiss import Twiss

MATCH_TOLERANCE = 1e-3  # On β (relative), α and the dispersion (in metres) between a cell's two ends.
CELL_COUNT_TOLERANCE = 0.02  # 2π over a cell's bending angle counts as an integer within this distance.


class Cell(NamedTuple):
    """The content of a lattice file. A field is None if the file does not determine it."""

    twiss: Twiss
    periodicity: int | None = None
    bending_angle: float | None = None  # The sum in the horizontal plane, in radians.


def build_ring(cell: Cell, periodicity: int | None) -> Twiss:
    """Return `cell`, repeated as its file or `periodicity`, the value of `lattice.periodicity`, states."""
    twiss, optics = cell.twiss, cell.twiss.optics
    count = _resolve_periodicity(cell, periodicity)
    if count == 1:
        return twiss
    if count * len(twiss.rows) > MAX_ROWS:
        raise InputError(f"{count} cells have more than the limit of {MAX_ROWS} elements")
    origins = optics.circumference * np.arange(count)
    rows = [
        replace(row, start=origin + row.start, end=origin + row.end)
        for origin in origins.tolist()
        for row in twiss.rows
    ]
    ring_optics = Optics(
        count * optics.circumference,
        np.maximum.accumulate(np.add.outer(origins, optics.s).ravel()),  # Non-decreasing despite rounding.
        np.tile(optics.beta, count),
        None if optics.alpha is None else np.tile(optics.alpha, count),
        None if optics.dispersion is None else np.tile(optics.dispersion, count),
    )
    cell_tune = twiss.header.synchrotron_tune
    header = replace(twiss.header, synchrotron_tune=cell_tune and count * cell_tune)
    return Twiss(header, rows, ring_optics, twiss.tunes and (count * twiss.tunes[0], count * twiss.tunes[1]))


def _resolve_periodicity(cell: Cell, periodicity: int | None) -> int:
    """Return the number of cells, or raise `InputError` if its sources contradict each other."""
    if periodicity and cell.periodicity and periodicity != cell.periodicity:
        raise InputError(
            f"its periodicity of {cell.periodicity} contradicts lattice.periodicity = {periodicity}; "
            "remove the key"
        )
    count = periodicity or cell.periodicity or 1
    if not _is_matched(cell.twiss.optics):
        if count > 1:
            raise InputError(
                f"its optics differ between its two ends, which contradicts lattice.periodicity = {count}"
            )
        return count
    cell_count = 2 * np.pi / abs(cell.bending_angle) if cell.bending_angle else 0.0
    expected = round(cell_count)
    if 0 < expected <= MAX_ROWS and abs(cell_count - expected) < CELL_COUNT_TOLERANCE and expected != count:
        remedy = "set the file's periodicity to" if cell.periodicity else "give lattice.periodicity ="
        raise InputError(
            f"its elements bend by {360 / cell_count:.4g}°, which contradicts a periodicity of {count}; "
            f"{remedy} {expected}"
        )
    return count


def _is_matched(optics: Optics) -> bool:
    """Return False if `optics` has values at both ends of the cell, and they differ."""
    if max(optics.s[0], optics.circumference - optics.s[-1]) > optics.position_tolerance:
        return True
    return all(
        values is None or np.allclose(values[:, 0], values[:, -1], rtol=MATCH_TOLERANCE, atol=MATCH_TOLERANCE)
        for values in (optics.beta, optics.alpha, optics.dispersion)
    )
