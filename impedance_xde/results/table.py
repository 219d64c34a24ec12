"""Named columns, and their CSV files."""

import csv
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from pydantic_core import to_json

ENERGY_COLUMN = "energy_change_ev"  # It is unknown without the bunch's charge.
TEXT_COLUMNS = ("pipe", "name", "elements", "aperture_from", "plane")
INTEGER_COLUMNS = ("iteration",)
NUMBER_PATTERN = re.compile(r"-?(inf|\d[-+.\deE]*)")
# Text that a spreadsheet would parse as a formula, number, date or boolean. A leading apostrophe escapes it.
SPREADSHEET_VALUE_PATTERN = re.compile(
    r"(?i)\s*[-+=@'#$.\d]|(true|false|inf)$"
    r"|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-./ ]?\d+$"
)


class Table(dict[str, np.ndarray]):
    """Columns by name, also as attributes: `table.total`, `table.error`."""

    def __getattr__(self, name: str) -> np.ndarray:
        if name not in self:
            raise AttributeError(f"this table has no column {name!r}, only {', '.join(self)}")
        return self[name]

    def write(self, path: Path) -> None:
        """Write the CSV file `path`. A complex column becomes `<name>_re` and `<name>_im`. NaN is empty."""
        columns: dict[str, np.ndarray] = {}
        for name, values in self.items():
            if np.iscomplexobj(values):
                columns |= {f"{name}_re": values.real, f"{name}_im": values.imag}
            elif values.dtype.kind == "U":
                columns[name] = np.array(
                    [
                        "'" + text if SPREADSHEET_VALUE_PATTERN.match(text) else text
                        for text in values.tolist()
                    ]
                )
            else:
                columns[name] = values
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(columns)
            if any(
                values.dtype.kind == "U" or name in INTEGER_COLUMNS or np.isinf(values).any()
                for name, values in columns.items()
            ):
                writer.writerows(zip(*(values.tolist() for values in columns.values()), strict=True))
            else:
                file.write(format_rows(np.column_stack([*columns.values()]), b",").decode())

    @classmethod
    def read(cls, path: Path) -> Table:
        """Return the table in the CSV file `path`. This is the inverse of `write`."""
        with path.open(encoding="utf-8-sig", newline="") as file:
            names, *rows = filter(None, csv.reader(file))
        table = cls()
        scan_keys = names[: names.index("combination")] if "combination" in names else []
        for name, cells in zip(names, zip(*rows, strict=True), strict=True):
            if name in TEXT_COLUMNS or (
                name in scan_keys and not all(map(NUMBER_PATTERN.fullmatch, set(cells)))
            ):
                table[name] = np.array([cell.removeprefix("'") for cell in cells])
                continue
            values = np.array([cell or "nan" for cell in cells], float)
            if name in INTEGER_COLUMNS:
                table[name] = values.astype(int)
            elif name.endswith("_im"):
                name = name.removesuffix("_im")
                table[name] = table[name] + 1j * values
            else:
                table[name.removesuffix("_re")] = values
        return table


def stack_rows(pieces: Sequence[Mapping[str, float | str | np.ndarray]], default: float = 0.0) -> Table:
    """Concatenate tables. A scalar fills its column, and a column that a piece lacks is `default` there."""
    row_counts = [max(map(np.size, piece.values())) for piece in pieces]
    names = dict.fromkeys(name for piece in sorted(pieces, key=len, reverse=True) for name in piece)
    return Table(
        {
            name: np.concatenate(
                [
                    np.broadcast_to(piece.get(name, np.nan if name == ENERGY_COLUMN else default), count)
                    for piece, count in zip(pieces, row_counts, strict=True)
                ]
            )
            for name in names
        }
    )


def format_rows(rows: np.ndarray, separator: bytes) -> bytes:
    """Return the 2D array `rows` as lines of numbers at full precision, delimited by `separator`.

    The JSON serializer is ten times faster than `repr`.
    """
    text = to_json((rows + 0.0).tolist(), inf_nan_mode="null")[2:-2].replace(b"null", b"")
    return text.replace(b"],[", b"\n").replace(b",", separator) + b"\n"
