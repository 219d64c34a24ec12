"""Outlines from files, as rows of (x, y, bulge) in metres."""

import math
import re
from pathlib import Path

import numpy as np

from ...errors import InputError
from ..units import UNITS, get_unit_size_in_si
from .drawing import read_drawing
from .files import require_file
from .sheet import NUMBER, Sheet, read_sheet

# The labels of each column in a header.
COLUMN_PATTERNS = {
    "x": re.compile(r"(?<![a-z])(v?x|horizontal|hor)(?![a-z])", re.IGNORECASE),
    "y": re.compile(r"(?<![a-z])(v?y|vertical|ver)(?![a-z])", re.IGNORECASE),
    "bulge": re.compile(r"bulge", re.IGNORECASE),
}
ROW_LABEL = re.compile(r"(?i)\W*(name|label|id|n[or]?|number|index|point|vertex|note|remark|comment)s?\W*")
AXIAL_COORDINATE = re.compile(r"(?i)[zs](?![a-z])")
BRACKETED = re.compile(r"[\[(]\s*(?:in[\s/]+)?([^\])]+?)\s*[\])]")
TITLE_UNIT = re.compile(r"(?i)(?:\bunits?\W*|\bin\s+|[\[(])([^\W\d]+)\b")  # "in mm", "[mm]"
COLUMN_UNIT = re.compile(r"^(?:\D*[_/ ])?(?!(?<=[_ ])in$)([^\W\d_]+)$")  # "x_mm", "x / mm", "mm"
LENGTH_UNITS = {name.casefold() for name in UNITS["length"]}


def read_vertices(
    path: Path, unit: float | None, layer: str | None = None, allow_nested: bool = True
) -> tuple[np.ndarray, float]:
    """Return the outline in the file at `path` as rows of (x, y, bulge), and its fit error, both in metres.

    `unit` is the case's, in metres. `layer` selects one layer of a DXF drawing. With `allow_nested`, the
    inner of two nested contours is the outline.
    """
    suffix = require_file(path).suffix.lower()
    if layer is not None and suffix != ".dxf":
        raise InputError(f"layer applies to a DXF drawing, which {path.name} is not")
    fit_error = 0.0
    if suffix == ".dxf":
        rows, fit_error, unit = read_drawing(path, unit, layer, allow_nested)
    elif suffix == ".mat":
        rows, unit = _read_pyecloud(path), unit or 1.0
    else:
        rows, unit = _read_table(path, unit)
    return rows * [unit, unit, 1], fit_error * unit


def _read_pyecloud(path: Path) -> np.ndarray:
    from scipy.io import loadmat

    try:
        chamber = loadmat(path, variable_names=["Vx", "Vy"])
        x, y = (np.asarray(chamber[name], float).ravel() for name in ("Vx", "Vy"))
        return np.column_stack([x, y, np.zeros_like(x)])
    except Exception as error:  # SciPy raises many exception types for a damaged file.
        raise InputError(f"the file {path.name} is not a PyECLOUD chamber with Vx and Vy ({error})") from None


def _read_table(path: Path, unit: float | None) -> tuple[np.ndarray, float]:
    """Return rows of (x, y, bulge) and their unit in metres. `unit` is the case's, if it gives one."""
    sheet = read_sheet(path)
    header = _find_header(sheet)
    columns = _find_named_columns(header) or _assign_default_columns(sheet)
    _validate_unused_columns(sheet, header, set(columns.values()))
    rows = [
        [
            sheet.get_number(row, columns["x"]),
            sheet.get_number(row, columns["y"]),
            sheet.get_number(row, columns["bulge"], default=0.0) if "bulge" in columns else 0.0,
        ]
        for row in sheet.rows
    ]
    return np.array(rows), _resolve_unit(path.name, _find_stated_units(sheet, header, columns), unit)


def _find_named_columns(header: list[str]) -> dict[str, int]:
    """Return the column indices of x, y and any bulge, or {} unless `header` names one x and one y."""
    matches = {
        key: [index for index, word in enumerate(header) if pattern.search(word)]
        for key, pattern in COLUMN_PATTERNS.items()
    }
    if len(matches["x"]) != 1 or len(matches["y"]) != 1 or matches["x"] == matches["y"]:
        return {}
    return {key: columns[0] for key, columns in matches.items() if columns}


def _find_header(sheet: Sheet) -> list[str]:
    """Return the cells of the last preamble line that names the x and y columns, or []."""
    for line in reversed(sheet.preamble):
        header = sheet.split_header(line)
        has_labels = sheet.numeric_columns[0] > 0 or _is_row_counter(sheet, 0)
        if has_labels and len(header) == len(sheet.rows[-1].cells) - 1:
            header.insert(0, "")  # A column of row labels often has no name.
        columns = _find_named_columns(header)
        if columns and {columns["x"], columns["y"]} <= set(sheet.numeric_columns):
            _validate_lines_after_header(sheet, line.number)
            return header
    return []


def _validate_lines_after_header(sheet: Sheet, header_line_number: int) -> None:
    """Reject any line between `header_line_number` and the first vertex, except units or dashes."""
    for line in sheet.preamble:
        words = re.findall(r"\w+", " ".join(line.cells).casefold())
        if line.number > header_line_number and not LENGTH_UNITS.issuperset(words):
            sheet.reject_line(line, "expected x and y")


def _is_row_counter(sheet: Sheet, column: int) -> bool:
    numbers = [row.get_cell(column) for row in sheet.rows]
    return all(map(str.isdecimal, numbers)) and set(np.diff(np.array(numbers, float))) == {1}


def _assign_default_columns(sheet: Sheet) -> dict[str, int]:
    columns = list(sheet.numeric_columns)
    if len(columns) > 2 and _is_row_counter(sheet, columns[0]):
        del columns[0]
    return {"x": columns[0], "y": columns[1]}


def _validate_unused_columns(sheet: Sheet, header: list[str], used_columns: set[int]) -> None:
    """Reject numbers outside `used_columns`, except row labels, zeros and a constant z."""
    for column in sorted({column for row in sheet.rows for column in row.numeric_columns} - used_columns):
        name = header[column] if column < len(header) else ""
        rows = [row for row in sheet.rows if column in row.numeric_columns]
        values = {sheet.get_number(row, column) for row in rows}
        is_constant_z = len(values) == 1 and len(rows) == len(sheet.rows) and AXIAL_COORDINATE.match(name)
        is_zero = values == {0} and len(rows) == len(sheet.rows)
        if not (is_zero or is_constant_z or ROW_LABEL.fullmatch(name) or _is_row_counter(sheet, column)):
            sheet.reject_line(
                rows[0],
                f"column {column + 1} is not understood. Give two columns of numbers, with decimal points "
                "if commas separate them, or a header such as x, y, bulge",
            )


def _find_stated_units(sheet: Sheet, header: list[str], columns: dict[str, int]) -> set[str]:
    """Return every unit that the preamble states for the coordinates in `columns`."""
    units = set[str]()
    for line in sheet.preamble:
        units.update(TITLE_UNIT.findall(line.text))
        words = sheet.split_header(line)
        if 1 < len(words) <= len(sheet.rows[-1].cells) + 1 and not any(map(NUMBER.fullmatch, words)):
            units.update(unit for word in words for unit in COLUMN_UNIT.findall(word))
    units = {unit for unit in units if unit.casefold() in LENGTH_UNITS}
    for axis in "xy" if header else "":  # Bracketed text here must be a unit.
        units.update(BRACKETED.findall(header[columns[axis]]))
    return units


def _resolve_unit(file_name: str, stated_units: set[str], given_unit: float | None) -> float:
    """Return the unit in metres on which the file's `stated_units` and the case's `given_unit` agree."""
    try:
        sizes = {get_unit_size_in_si(unit, "length") for unit in stated_units}
    except ValueError as error:
        raise InputError(f"the unit in the file {file_name}: {error}") from None
    if len(sizes) > 1:
        raise InputError(f"the file {file_name} states more than one unit: {', '.join(sorted(stated_units))}")
    if sizes and given_unit and not math.isclose(max(sizes), given_unit):
        raise InputError(
            f"unit disagrees with {file_name}: it is {given_unit:g} m, and the file states "
            f"{max(stated_units)}; omit unit"
        )
    if not sizes and not given_unit:
        raise InputError(f'the file {file_name} states no unit; add one such as unit = "mm"')
    return given_unit or sizes.pop()
