"""Optics tables in the dialects of MAD-X, PTC, MAD-NG and Xsuite."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ...machine.optics import Optics
from ...machine.rows import Row
from .tfs import Tfs, read_tfs
from .twiss_apertures import ApertureReader
from .twiss_header import Program, TwissHeader, read_header

MADNG_EXIT_SLICE = -2  # The column `slc` has this value at an element's exit.
MADNG_IMPLICIT_DRIFT = re.compile(r"drift__\d+|\$drift.*")


@dataclass(frozen=True)
class Twiss:
    header: TwissHeader
    rows: list[Row]
    optics: Optics  # Its dispersion is as tabulated: per δ or per PT.
    tunes: tuple[float, float] | None  # None unless the table has their integer parts.


class RowExtents(NamedTuple):
    """Arrays with one value for each row, in order along the ring."""

    starts: np.ndarray
    lengths: np.ndarray
    is_repeat: np.ndarray  # Whether the row continues the element of the previous row.


def read_twiss(path: Path, racetrack: str | None = None) -> Twiss:
    """Read the optics table at `path`. `racetrack` is the value of `lattice.racetrack`."""
    table = read_tfs(path)
    header = read_header(table)
    order = np.argsort(table.get_numbers("S"), kind="stable")
    optics = _read_optics(table, header, order)
    lengths = _read_lengths(table, optics, order)
    if optics.beta.min() <= 0 or lengths.min() < 0 or optics.circumference <= 0:
        raise InputError("BETX and BETY must be positive, and L must not be negative")
    names = np.array(table.get_strings("NAME"))[order]
    if header.program is Program.MAD_NG:
        slice_indices = table.get_numbers("SLC")[order] if table.has_column("SLC") else None
        extents = _locate_madng_rows(names, lengths, slice_indices, optics)
    else:
        extents = _locate_rows(names, lengths, optics, is_at_entry=_is_s_at_entry(table))
    apertures = ApertureReader(table, path.parent, header.madx_version, racetrack)
    replaced_lengths, tilts = (table.get_numbers(key, default=0.0).tolist() for key in ("LRAD", "TILT"))
    rows = [
        Row(
            name,
            start,
            start + length,
            apertures.read_aperture(index),
            replaced_lengths[index],
            is_repeat,
            tilts[index],
        )
        for name, index, start, length, is_repeat in zip(
            *(column.tolist() for column in (names, order, *extents)), strict=True
        )
    ]
    return Twiss(header, rows, optics, _read_tunes(table, optics))


def _read_optics(table: Tfs, header: TwissHeader, order: np.ndarray) -> Optics:
    """Return the optics at the rows, which `order` sorts by position."""
    s = table.get_numbers("S")
    beta = np.array([table.get_numbers("BETX", "BETA11"), table.get_numbers("BETY", "BETA22")])
    alpha = None
    if table.has_column("ALFX", "ALFA11") and table.has_column("ALFY", "ALFA22"):
        alpha = np.array([table.get_numbers("ALFX", "ALFA11"), table.get_numbers("ALFY", "ALFA22")])
    dispersion = _read_dispersion(table, header)
    return Optics(
        max(table.get_header_number("LENGTH", "CIRCUMFERENCE", "LINE_LENGTH") or 0.0, s.max()),
        s[order],
        beta[:, order],
        None if alpha is None else alpha[:, order],
        None if dispersion is None else dispersion[:, order],
    )


def _read_dispersion(table: Tfs, header: TwissHeader) -> np.ndarray | None:
    """Return the dispersion as [plane, row], or None if the table has none.

    PTC leaves DX at 0 and writes DISP1, which is also 0 throughout if it was not computed.
    """
    if not table.has_column("DX", "DISP1"):
        return None
    for keys in (("DX", "DY"), ("DISP1", "DISP3")):
        dispersion = np.array([table.get_numbers(key, default=0.0) for key in keys])
        if dispersion.any():
            return dispersion
    return None if header.program is Program.PTC else dispersion


def _is_s_at_entry(table: Tfs) -> bool:
    """Return whether the table is laid out as Xsuite writes it, with S at each element's entry."""
    return "XTRACK_VERSION" in table.header or "_end_point" in table.get_strings("NAME")


def _read_lengths(table: Tfs, optics: Optics, order: np.ndarray) -> np.ndarray:
    if not table.has_column("L") and _is_s_at_entry(table):
        return np.diff(optics.s, append=optics.circumference)
    if not table.has_column("L", "APERTYPE"):
        return np.diff(optics.s, prepend=0)
    return table.get_numbers("L")[order]


def _locate_rows(names: np.ndarray, lengths: np.ndarray, optics: Optics, is_at_entry: bool) -> RowExtents:
    """Return the rows' extents. MAD-X's `interpolate` repeats a row inside its element, with the full L."""
    steps = np.diff(optics.s)
    is_duplicate = (names[1:] == names[:-1]) & (lengths[1:] == lengths[:-1])
    repeated = np.flatnonzero(is_duplicate & (steps < lengths[1:] - optics.position_tolerance))
    lengths = lengths.copy()
    lengths[repeated] = lengths[repeated + 1] = steps[repeated]
    is_repeat = np.isin(np.arange(len(names)), repeated + 1)
    return RowExtents(_compute_starts(names, lengths, optics, is_at_entry), lengths, is_repeat)


def _locate_madng_rows(
    names: np.ndarray, lengths: np.ndarray, slice_indices: np.ndarray | None, optics: Optics
) -> RowExtents:
    """Return the rows' extents in a table of MAD-NG, whose `l` is the distance from the element's entry.

    With `save="atbody"`, an element has a row at the end of each of its equal slices, except the last.
    """
    is_repeat = np.r_[
        False, (names[1:] == names[:-1]) & (abs(np.diff(optics.s - lengths)) <= optics.position_tolerance)
    ]
    if slice_indices is None:
        is_inside = is_repeat | any(map(MADNG_IMPLICIT_DRIFT.fullmatch, names))
    else:
        is_repeat[1:] &= slice_indices[:-1] != MADNG_EXIT_SLICE
        is_inside = slice_indices > 0
    if not (is_repeat.any() or is_inside.any()):
        return _locate_rows(names, lengths, optics, is_at_entry=False)
    lengths = np.where(is_repeat, np.diff(optics.s, prepend=0), lengths)
    starts = _compute_starts(names, lengths, optics, is_at_entry=False)
    gaps = np.r_[starts[1:], optics.circumference] - (starts + lengths)
    lacks_last_slice = is_inside & (lengths > 0) & (abs(gaps - lengths) <= optics.position_tolerance)
    return RowExtents(starts, lengths + gaps * lacks_last_slice, is_repeat)


def _compute_starts(names: np.ndarray, lengths: np.ndarray, optics: Optics, is_at_entry: bool) -> np.ndarray:
    """Return each row's entry. S is its exit, centre or entry: the first for which no rows overlap."""
    thick_indices = np.flatnonzero(lengths > 0)
    overlaps = []
    for fraction in (0.0,) if is_at_entry else (1.0, 0.5, 0.0):
        starts = optics.s - fraction * lengths
        previous_ends = np.r_[0, (starts + lengths)[thick_indices]][:-1]
        overlapping = thick_indices[starts[thick_indices] < previous_ends - optics.position_tolerance]
        if not len(overlapping):
            return starts
        overlaps.append(f"{names[overlapping[0]]} starts at S = {starts[overlapping[0]]:g} m")
    raise InputError(
        f"{overlaps[0]}, before the previous element ends; write the table without centre and interpolate"
    )


def _read_tunes(table: Tfs, optics: Optics) -> tuple[float, float] | None:
    tunes = np.array([table.get_header_number(*keys) or 0.0 for keys in (("Q1", "QX"), ("Q2", "QY"))])
    if table.header.get("NAME", "").upper() == "PTC_TWISS":  # Its header has only their fractional parts.
        phase_advances = np.array([table.get_numbers(key, default=0.0).max() for key in ("MU1", "MU2")])
        spans_ring = abs((phase_advances - tunes + 0.5) % 1 - 0.5) < 1e-3
        tunes = phase_advances * spans_ring
    return None if optics.detect_fractional_tunes(tunes).any() else (tunes[0], tunes[1])
