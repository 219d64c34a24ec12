"""The TFS format: a header of `@ NAME type value` lines, column names after a `*`, then rows."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...errors import InputError
from ..units import parse_quantity
from .files import read_text

MAX_ROWS = 200_000
PTC_PLACEHOLDER = -1e6  # ptc_twiss writes this for a header value that it has not computed.
# A quoted cell ends at a quote before a space, since Xsuite nests JSON in it.
CELL = re.compile(r'"(.*?)"(?=\s|$)|(\S+)')
SELECT = (
    "select, flag=twiss, column=name,s,l,lrad,betx,bety,alfx,alfy,dx,dy,"
    "apertype,aper_1,aper_2,aper_3,aper_4,apoff_1,apoff_2,tilt,aper_tilt;"
)


@dataclass(frozen=True)
class Tfs:
    """A parsed table. The keys of `header` and `columns` are in upper case."""

    header: dict[str, str]
    columns: dict[str, tuple[str, ...]]

    def has_column(self, *keys: str) -> bool:
        """Return whether any of `keys` is a column."""
        return any(key in self.columns for key in keys)

    def get_strings(self, key: str) -> tuple[str, ...]:
        """Return the cells of the column `key`, or raise `InputError` if it is absent."""
        if key not in self.columns:
            raise InputError(f"the table has no column {key}; in MAD-X, put this before twiss: {SELECT}")
        return self.columns[key]

    def get_number(self, key: str, row_index: int, default: float | None = None) -> float:
        """Return one cell of the column `key`, or `default` if that is given and the column is absent."""
        if default is not None and key not in self.columns:
            return default
        return _parse_number(
            self.get_strings(key)[row_index], f"{key} of {self.get_strings('NAME')[row_index]}"
        )

    def get_numbers(self, *keys: str, default: float | None = None) -> np.ndarray:
        """Return the first column of `keys` that is present, or `default` for each row if none is."""
        key = next((key for key in keys if key in self.columns), keys[0])
        row_count = len(self.get_strings("NAME"))
        return np.array([self.get_number(key, row_index, default) for row_index in range(row_count)])

    def get_header_number(self, *keys: str) -> float | None:
        """Return the value of the first of `keys` that the header has and that is not a placeholder."""
        values = (
            _parse_number(self.header[key], f"{key} of the header") for key in keys if key in self.header
        )
        return next((value for value in values if value != PTC_PLACEHOLDER), None)


def read_tfs(path: Path) -> Tfs:
    """Parse the TFS file at `path`, without interpreting its cells."""
    header: dict[str, str] = {}
    column_names: list[str] = []
    rows: list[list[str]] = []
    for line_number, line in enumerate(map(str.strip, read_text(path).splitlines()), 1):
        cells = [quoted or bare for quoted, bare in CELL.findall(line.lstrip("@*"))]
        if not cells or line.startswith(("$", "#", "!")):
            continue
        if line.startswith("@"):
            header[cells[0].upper()] = " ".join(cells[2:]) or cells[-1]
        elif line.startswith("*"):
            column_names = [cell.upper() for cell in cells]
        elif column_names and len(cells) != len(column_names):
            raise InputError(
                f"line {line_number} of {path.name} has {len(cells)} values for {len(column_names)} columns"
            )
        elif column_names:
            rows.append(cells)
        if len(rows) > MAX_ROWS:
            raise InputError(f"{path.name} has more than the limit of {MAX_ROWS} elements")
    if not rows:
        raise InputError(
            f"{path.name} is not a TFS table: it needs a line of column names that starts with *, then rows"
        )
    return Tfs(header, dict(zip(column_names, zip(*rows, strict=True), strict=True)))


def _parse_number(text: str, location: str) -> float:
    try:
        return parse_quantity(text, "number")
    except ValueError:
        raise InputError(f'{location} is "{text[:40]}", not a finite number') from None
