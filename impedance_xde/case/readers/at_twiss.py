"""The optics of an Accelerator Toolbox lattice, computed by pyAT."""

import io
import warnings
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...errors import InputError
from ...machine.rows import Row
from .at_apertures import read_aperture, read_tilt
from .at_cavities import compute_synchrotron_tune
from .at_lattice import load_lattice, validate_integrators
from .element_optics import BoundaryOptics
from .files import format_library_error
from .periodicity import Cell
from .twiss import Twiss
from .twiss_header import Program, TwissHeader

if TYPE_CHECKING:
    import at

LENGTH_TOLERANCE = 1e-9  # In metres. A negative length down to this is a rounding error.
STABILITY_TOLERANCE = 1e-6  # On the moduli of the eigenvalues of the cell's transfer matrix.


def read_at_cell(path: Path) -> Cell:
    """Read the lattice at `path`, and discard pyAT's warnings and printed output."""
    output = io.StringIO()
    try:
        # Importing pyAT adds filters, so its warnings must be recorded as well as ignored.
        with (
            warnings.catch_warnings(record=True, action="ignore"),
            redirect_stdout(output),
            redirect_stderr(output),
        ):
            return _build_cell(load_lattice(path))
    except InputError:
        raise
    except Exception as error:  # pyAT raises many types for a damaged file.
        raise InputError(
            f"{path.name} is not a valid Accelerator Toolbox lattice ({format_library_error(error)})"
        ) from None


def _build_cell(lattice: at.Lattice) -> Cell:
    apertures, tilts = list(map(read_aperture, lattice)), list(map(read_tilt, lattice))
    transverse_lattice = lattice.disable_6d(copy=True)  # Without cavities, radiation and wakes.
    validate_integrators(transverse_lattice)
    boundaries = _compute_boundary_optics(transverse_lattice)
    compaction = float(transverse_lattice.get_mcf()) if boundaries.dispersion.any() else 0.0
    if not np.isfinite(compaction):
        raise InputError("the optics are unstable: there is no off-momentum closed orbit")
    s = boundaries.s.tolist()
    rows = [
        Row(name, start, end, aperture, tilt=tilt)
        for name, start, end, aperture, tilt in zip(
            boundaries.names, s[:-1], s[1:], apertures, tilts, strict=True
        )
    ]
    particle = "electron" if lattice.particle.name == "relativistic" else lattice.particle.name
    synchrotron_tune = compute_synchrotron_tune(lattice, compaction)
    header = TwissHeader(
        Program.AT, None, particle, float(lattice.gamma), compaction or None, synchrotron_tune
    )
    twiss = Twiss(header, rows, boundaries.build_optics(), boundaries.tunes)
    return Cell(twiss, int(lattice.periodicity), boundaries.compute_bending_angle())


def _compute_boundary_optics(lattice: at.Lattice) -> BoundaryOptics:
    """Return the periodic Edwards-Teng optics of the 4D `lattice`, about its closed orbit."""
    import at

    try:
        matrix, _ = lattice.find_m44()
    except np.linalg.LinAlgError:
        raise InputError(
            "the optics are unstable: a tune is an integer, or a plane has no focusing"
        ) from None
    if not np.isfinite(matrix).all():
        raise InputError("the optics are unstable: there is no closed orbit inside the apertures")
    if (modulus := abs(np.linalg.eigvals(matrix)).max()) > 1 + STABILITY_TOLERANCE:
        raise InputError(
            f"the optics are unstable: the transfer matrix has an eigenvalue of modulus {modulus:.6g}"
        )
    *_, data = at.linopt4(lattice, refpts=at.All)
    lengths = np.array([element.Length for element in lattice], dtype=float)
    lengths[abs(lengths) < LENGTH_TOLERANCE] = 0
    return BoundaryOptics(
        [str(element.FamName) for element in lattice],
        np.r_[0, np.cumsum(lengths)],
        data.beta.T,
        data.alpha.T,
        data.mu.T,
        data.dispersion.T[::2],
        data.dispersion.T[1::2],
    )
