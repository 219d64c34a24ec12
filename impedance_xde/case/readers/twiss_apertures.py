"""The aperture columns of an optics table."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from ...errors import InputError
from ...machine.apertures import APERTURE_TYPES, MIN_PLACEHOLDER_SIZE, Aperture, compute_rotation
from ..table import suggest_name
from .tfs import Tfs
from .vertices import read_vertices

# Earlier versions of MAD-X define a racetrack by the centre and the radius of its corner circle.
FOUR_PARAMETER_RACETRACK_VERSION = (5, 2, 5)


class ApertureReader:
    """Builds the aperture of each row of `table`.

    Files of vertices are looked up in `directory`. `racetrack` is the value of `lattice.racetrack`.
    """

    def __init__(
        self, table: Tfs, directory: Path, madx_version: tuple[int, ...] | None, racetrack: str | None
    ) -> None:
        self.table = table
        self.directory = directory
        self.has_apertures = table.has_column("APERTYPE", "APER_1")
        self.is_legacy_table = madx_version is not None and madx_version < FOUR_PARAMETER_RACETRACK_VERSION
        # Only a recent MAD-X has a second interpretation of a racetrack whose APER_4 is 0.
        self.racetrack = racetrack or (None if madx_version else "legacy")
        self._read_vertex_file = cache(self._read_vertex_file)  # type: ignore[method-assign]

    def read_aperture(self, row_index: int) -> Aperture | None:
        """Return the aperture of that row in the beam's frame, or None if the row has none."""
        kind = self.table.get_strings("APERTYPE")[row_index].strip().lower() if self.has_apertures else ""
        if kind in ("", "none"):
            return None
        try:
            shape = (
                self._read_standard_shape(kind, row_index)
                if kind in APERTURE_TYPES
                else self._read_vertex_file(kind)
            )
        except InputError as error:
            raise InputError(f"{self.table.get_strings('NAME')[row_index]}: {error}") from None
        if shape is None:
            return None
        x, y, tilt, aperture_tilt = (
            self.table.get_number(key, row_index, default=0.0)
            for key in ("APOFF_1", "APOFF_2", "TILT", "APER_TILT")
        )
        return replace(
            shape,
            offset=complex(x, y) * compute_rotation(tilt),
            tilt=0.0 if kind == "circle" else tilt + aperture_tilt,
        )

    def _read_standard_shape(self, kind: str, row_index: int) -> Aperture | None:
        count = 3 if kind == "racetrack" and self.is_legacy_table else APERTURE_TYPES[kind].parameters
        parameters = tuple(self.table.get_number(f"APER_{index + 1}", row_index) for index in range(count))
        if kind == "racetrack" and (self.is_legacy_table or parameters[3] == 0):
            if min(parameters[:2]) >= MIN_PLACEHOLDER_SIZE:
                return None
            parameters = self._convert_racetrack(*parameters[:3])
        aperture = Aperture(kind, parameters)
        return aperture if any(parameters) and min(aperture.half_sizes) < MIN_PLACEHOLDER_SIZE else None

    def _convert_racetrack(self, x: float, y: float, radius: float) -> tuple[float, ...]:
        """Return the four parameters of a racetrack that has only `APER_1` to `APER_3`."""
        # With a half-size of 0, the row cannot be a rectangle.
        if self.is_legacy_table or self.racetrack == "legacy" or 0 in (x, y, radius):
            return x + radius, y + radius, radius, radius
        if self.racetrack == "rectangle":
            return x, y, 0.0, 0.0
        raise InputError(
            f"a racetrack with APER_3 = {radius:g} and APER_4 = 0 is ambiguous; "
            'give lattice.racetrack = "legacy" '
            f"if its half-sizes are {x + radius:g} m and {y + radius:g} m, as before MAD-X 5.02.05, "
            f'or "rectangle" if they are {x:g} m and {y:g} m, as MAD-X now tracks it'
        )

    def _read_vertex_file(self, name: str) -> Aperture:
        """Read the file `name` in any letter case, since MAD-X prints it in upper case."""
        path = self.directory / name
        candidates = [file for file in path.parent.glob("*") if file.name.lower() == path.name]
        if not candidates:
            raise InputError(
                f'the unknown APERTYPE "{name}" is no file beside the table; '
                f"{suggest_name(name, APERTURE_TYPES)}"
            )
        return Aperture(path.name, vertices=tuple(map(tuple, read_vertices(candidates[0], 1.0)[0].tolist())))
