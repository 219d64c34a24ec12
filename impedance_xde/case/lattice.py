"""The `[lattice]` table."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from ..errors import InputError
from ..machine.optics import Optics
from ..machine.rows import RowGroup, group_rows
from .readers.lattice_file import read_lattice_file
from .readers.twiss import Twiss
from .readers.twiss_header import Program
from .table import ONE_OR_PAIR, CaseTable, build_name_validator
from .units import Extent, Integer, Length

# The variable of each program's dispersion. PTC's depends on its `time` flag, which it does not print.
DISPERSION_VARIABLES = {
    Program.MAD_X: "pt",
    Program.MAD_NG: "pt",
    Program.XSUITE: "delta",
    Program.AT: "delta",
    Program.ELEGANT: "delta",
}
SPEED_TOLERANCE = 1e-3  # Two values of v/c that differ by less than this fraction count as equal.


class Lattice(CaseTable):
    file: Path
    reference_beta: Annotated[tuple[Length, Length], ONE_OR_PAIR] | None = None
    dispersion: Annotated[str, build_name_validator("delta", "pt")] | None = None
    racetrack: Annotated[str, build_name_validator("legacy", "rectangle")] | None = None
    aperture_shape: Annotated[str, build_name_validator("ellipse", "rectangle")] | None = None
    max_jaw_length: Extent | None = None
    periodicity: Annotated[Integer, Field(ge=1)] | None = None

    @cached_property
    def twiss(self) -> Twiss:
        try:
            return read_lattice_file(self.file, self.racetrack, self.aperture_shape, self.periodicity)
        except InputError as error:
            raise InputError(f"lattice.file: {error}") from None

    @cached_property
    def row_groups(self) -> list[RowGroup]:
        return group_rows(self.twiss.rows, self.twiss.optics.position_tolerance)

    @cached_property
    def parent_names(self) -> dict[str, str]:
        """The name of each row's element before slicing, by the name of the row."""
        return {row.name: group.name for group in self.row_groups for row in group.rows}

    @cached_property
    def optics(self) -> Optics:
        twiss = self.twiss
        if not (self.reference_beta or twiss.tunes):
            raise InputError(
                "lattice.file: its header lacks the tunes Q1 and Q2, or their integer parts; "
                "give reference_beta = [x, y]"
            )
        reference = self.reference_beta or compute_smooth_beta(twiss.optics.circumference, twiss.tunes)
        return replace(twiss.optics, reference_beta=reference)

    def compute_dispersion_scale(self, beam_speed: float) -> float:
        """Return the factor from the tabulated dispersion to that per δ, for a beam with v/c = `beam_speed`.

        PT is v/c times δ, with the speed of the beam for which the table was computed.
        """
        header, dispersion = self.twiss.header, self.twiss.optics.dispersion
        if dispersion is None:
            reason = (
                "ptc_twiss needs icase=5 and the column DISP1"
                if header.program is Program.PTC
                else "the table has no column DX"
            )
            raise InputError(f"beam.momentum_spread: needs the dispersion, and {reason}")
        if not dispersion.any() or not (header.program or self.dispersion):
            return 1.0
        table_speed = header.relativistic_beta or beam_speed
        is_slow = table_speed < 1 - SPEED_TOLERANCE
        program_variable = DISPERSION_VARIABLES.get(header.program) if header.program else None
        is_determined = program_variable == "delta" or bool(program_variable and header.gamma)
        if is_slow and is_determined and self.dispersion not in (None, program_variable):
            raise InputError(
                f'lattice.dispersion: is "{self.dispersion}", and the table is from {header.program}, whose '
                f'dispersion is per "{program_variable}"; remove the key'
            )
        if is_slow and not (is_determined or self.dispersion):
            cause = "state PTC's time flag" if header.program is Program.PTC else "give its beam's speed"
            raise InputError(
                f"lattice.dispersion: is missing, and the table's header does not {cause}; "
                f'give "pt" for a dispersion per PT at v/c = {table_speed:.4g} '
                '(MAD-X, MAD-NG, PTC with time=true), or "delta"'
            )
        if (self.dispersion or program_variable) == "delta":
            return 1.0
        if not self.dispersion and abs(table_speed / beam_speed - 1) > SPEED_TOLERANCE:
            raise InputError(
                f"beam: its energy and particle give v/c = {beam_speed:.4g}, and the table's dispersion "
                f"is per PT of a {header.particle or 'particle'} at gamma = {header.gamma:.6g}, "
                f'or v/c = {table_speed:.4g}; correct either, or give lattice.dispersion = "pt" '
                "if the same optics hold at both energies"
            )
        return table_speed


def compute_smooth_beta(circumference: float, tunes: tuple[float, float] | None) -> tuple[float, float]:
    """Return C/(2πQ) in x and y, in metres, for the `circumference` C and the `tunes` Q."""
    beta_x, beta_y = circumference / (2 * np.pi * np.array(tunes))
    return float(beta_x), float(beta_y)
