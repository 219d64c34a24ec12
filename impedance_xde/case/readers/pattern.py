"""Filling patterns: the relative intensity of each slot, from a list, a table or an LHC filling scheme."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...errors import InputError
from .columns import Column, ColumnTable, build_column_table
from .dataframe import (
    has_default_header,
    has_float_column,
    has_unnamed_index,
    reject_default_header,
    remove_default_header,
)
from .files import read_text
from .header import find_header
from .labels import REMARK_WORDS, Role, RolePatterns, Vocabulary
from .sheet import Sheet, parse_sheet

LHC_SLOT_COUNT, LHC_BUCKETS_PER_SLOT = 3564, 10
BEAM = r"\b(?:b|beam) ?([12])\b"
PATTERNS: RolePatterns = (
    (Role.INTENSITY, r"\b(intensit|charge|current|population|weight|fill|pattern|state|status|occupied)"),
    (Role.BUCKET, r"bucket"),
    (Role.SLOT, r"\b(slots?|index|number|bcid|bx)\b|^(n|i|no\.?|#)$"),
    (Role.INTENSITY, BEAM),
)
ADVICE = "write one intensity a line, or a header such as slot, intensity"
_BEAM_WORDS = r"(?:b|beam) ?[12]|bunch(?:es)?|filled|occupied"
_INDEX_WORDS = rf"25 ?ns|slots?|(?:rf)?buckets?|rf|index|number|bcid|bx|id|n|nr|no|i|#|{_BEAM_WORDS}"
# An intensity is relative, so any unit or factor in brackets cancels.
_INTENSITY_WORDS = (
    r"[\[(].*[\])]|intensit(?:y|ies)|charges?|currents?|populations?|weights?|fill|filling|pattern|state"
    rf"|status|is|rel|relative|norm|normali[sz]ed|n ?[bp]|ppb|protons|particles|per|q|amplitude|{_BEAM_WORDS}"
    r"|beam|[mnpμu] ?[ac]|1?e\d+"
)
VOCABULARY = Vocabulary(
    "a slot or an intensity",
    PATTERNS,
    {
        Role.SLOT: _INDEX_WORDS,
        Role.BUCKET: _INDEX_WORDS,
        Role.INTENSITY: _INTENSITY_WORDS,
        None: r"[\[(].*[\])]|n ?[bp]|ppb|protons|particles|q|amplitude",
    },
    ADVICE,
)
# The labels of columns that cannot change the pattern. An LHC scheme lists the collisions at each IP.
INFORMATIONAL_LABEL = re.compile(rf"^{REMARK_WORDS}$|\bip ?\d|bucket|^time\b")
ROW_INDEX_LABELS = ("", "index", "unnamed: 0")
STATE_INTENSITIES = dict.fromkeys(("true", "yes", "on", "full", "filled", "occupied"), "1") | dict.fromkeys(
    ("false", "no", "off", "empty"), "0"
)
BOOLEAN = re.compile(r"(?i)\b(?:true|false)\b")
# The line that starts one beam's list of buckets in a CSV file of the LHC.
SECTION_START = re.compile(r"(?i)\W*(?:beam|head on collisions for b)\s*([12])\W*")


def read_pattern(path: Path, slot_count: int, beam: int | None = None) -> list[float]:
    """Return the relative intensities from slot 0. `beam` selects one of the two beams of a scheme."""
    text = read_text(path)
    if text.lstrip().startswith("{"):
        patterns = _parse_json_scheme(path.name, text, slot_count)
    elif sections := _split_sections(text.splitlines()):
        patterns = {
            number: pattern
            for number, lines in sections.items()
            for pattern in _parse_table(path.name, lines, slot_count).values()
        }
    elif text.lstrip().startswith("["):  # A list, as JSON or NumPy prints it.
        patterns = _parse_table(path.name, [_flatten_list(path.name, text)], slot_count)
    else:
        patterns = _parse_table(path.name, text.splitlines(), slot_count)
    if beam is None:
        if len(set(map(tuple, patterns.values()))) > 1:
            raise InputError(f"the file {path.name} holds two beams; select one with fill.beam = 1 or 2")
        return next(iter(patterns.values()))
    if beam not in patterns:
        raise InputError(f"fill.beam is {beam}, but the file {path.name} does not name that beam")
    return patterns[beam]


def _flatten_list(file_name: str, text: str) -> str:
    """Return the items of the list in `text` as one line. A nested list must have one row or one column."""
    inner_lists = re.findall(r"\[([^\[\]]*)\]", text)
    if len(inner_lists) > 1 and any(len(items.replace(",", " ").split()) > 1 for items in inner_lists):
        raise InputError(
            f"the file {file_name} holds {len(inner_lists)} lists; it must hold one of intensities"
        )
    return re.sub(r"[\s\[\]]+", " ", text)


def _convert_booleans(line: str) -> str:
    """Write true and false as 1 and 0, unless `line` has other words."""
    converted = BOOLEAN.sub(lambda match: STATE_INTENSITIES[match[0].lower()], line)
    return line if re.search(r"[^\W\d]", converted) else converted


def _parse_json_scheme(file_name: str, text: str, slot_count: int) -> dict[int | None, list[float]]:
    try:
        content = json.loads(text)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"the file {file_name} is not valid JSON: {error}") from None
    patterns: dict[int | None, list[float]] = {}
    for key, values in content.items():
        if match := re.fullmatch(BEAM, key.lower().replace("_", "")):
            if not (isinstance(values, list) and all(isinstance(value, int | float) for value in values)):
                raise InputError(f'the file {file_name}: "{key}" must be a list of numbers')
            if len(values) != slot_count:
                raise InputError(
                    f'the file {file_name}: "{key}" has {len(values)} slots, but fill.slots is {slot_count}'
                )
            patterns[int(match[1])] = list(map(float, values))
    if not patterns:
        raise InputError(f'the file {file_name} has no list named "beam1" or "beam2"')
    return patterns


def _split_sections(lines: list[str]) -> dict[int | None, list[str]]:
    """Return each beam's first table, which ends at a blank line. Leading blanks keep the line numbers."""
    sections: dict[int | None, list[str]] = {}
    for start, line in enumerate(lines[:-1], 1):
        if (match := SECTION_START.fullmatch(line)) and "bucket" in lines[start].lower():
            end = start
            while (
                end < len(lines) and re.search(r"\w", lines[end]) and not SECTION_START.fullmatch(lines[end])
            ):
                end += 1
            sections.setdefault(int(match[1]), [""] * start + lines[start:end])
    return sections


def _parse_table(file_name: str, lines: list[str], slot_count: int) -> dict[int | None, list[float]]:
    """Return the pattern of each beam that the table names, or else its one pattern under None."""
    sheet = parse_sheet(file_name, list(map(_convert_booleans, lines)), min_column_count=1)
    if (
        len(sheet.numeric_columns) == 1
        and sheet.separator == ","
        and not any("," in line.text for line in sheet.preamble)
    ):
        for row in sheet.rows:
            if len(row.numeric_columns) > 1:
                sheet.reject_line(row, f"its commas may be decimal marks or separators; {ADVICE}")
    if has_default_header(sheet) and not find_header(sheet, PATTERNS):
        sheet = _resolve_default_header(sheet, slot_count)
    table = _remove_row_index(build_column_table(sheet, VOCABULARY))
    index_column = table.find_column(Role.SLOT) or table.find_column(Role.BUCKET)
    value_columns = [column for column in table.columns if table.get_role(column) is Role.INTENSITY]
    if index_column is None and len(value_columns) < 2:
        if len(sheet.rows) > 1:
            _validate_unused_columns(table, table.numeric_columns)
        return {None: _parse_unlabelled(sheet, table)}
    if index_column and not value_columns:
        value_columns = [
            column
            for column in table.numeric_columns
            if column is not index_column and not INFORMATIONAL_LABEL.search(column.label.name)
        ]
    used_columns = [index_column, *value_columns] if index_column else value_columns
    for column in used_columns:
        table.validate_label(column, VOCABULARY)
    _validate_unused_columns(table, used_columns)
    slots = _parse_slots(table, index_column, slot_count) if index_column else np.arange(len(sheet.rows))
    if index_column and not value_columns:
        return {_find_beam(index_column): np.bincount(slots).astype(float).tolist()}
    patterns = {
        _find_beam(column): np.bincount(slots, _parse_intensities(table, column)).astype(float).tolist()
        for column in value_columns
    }
    if len(patterns) < len(value_columns) or (None in patterns and len(patterns) > 1):
        table.reject(f"more than one column could be the intensity; {ADVICE}")
    return patterns


def _find_beam(column: Column) -> int | None:
    match = re.search(BEAM, column.label.name)
    return int(match[1]) if match else None


def _resolve_default_header(sheet: Sheet, slot_count: int) -> Sheet:
    """Remove the first row, `0` or `0,1`, if the other rows prove it to be the default header of pandas."""
    if has_unnamed_index(sheet):
        return replace(sheet, body=sheet.body[1:])  # The index gives the slots.
    column = sheet.numeric_columns[-1]
    is_float_array = has_float_column(sheet, column)
    # A row of data would spell its number like the rows with the same value.
    has_other_spelling = any(
        row.get_cell(column).replace(",", ".") == f"{column}.0" for row in sheet.rows[1:]
    )
    if len(sheet.rows) == slot_count + 1 or (is_float_array and has_other_spelling):
        return remove_default_header(sheet)
    if is_float_array:
        reject_default_header(sheet)
    return sheet


def _remove_row_index(table: ColumnTable) -> ColumnTable:
    """Drop a first column that is the index of a data frame, if another column gives the slots."""
    first, *others = table.columns
    has_slots = any(table.get_role(column) in (Role.SLOT, Role.BUCKET) for column in others)
    is_counter = list(first.cells) == [str(row) for row in range(len(first.cells))]
    is_redundant = has_slots or (
        is_counter and first.label.name != "index" and any(table.get_role(column) for column in others)
    )
    return replace(table, columns=others) if first.label.name in ROW_INDEX_LABELS and is_redundant else table


def _validate_unused_columns(table: ColumnTable, used_columns: list[Column]) -> None:
    """Reject any other column that is not informational, since it may mark slots as empty."""
    used_indices = {column.index for column in used_columns}
    for column in table.columns:
        cells = {cell.lower() for cell in column.cells if cell}
        if column.index in used_indices or not cells:
            continue
        is_remark = re.fullmatch(REMARK_WORDS, column.label.name)
        if not INFORMATIONAL_LABEL.search(column.label.name) or (is_remark and "empty" in cells):
            row = next(row for row, cell in enumerate(column.cells) if cell)
            cause = (
                f'column {column.index + 1}, "{column.label.text}", is not understood; name it "state" if it '
                'marks slots as full or empty, or "remark" if it has no effect'
            )
            table.reject_row(column, row, cause)


def _parse_intensities(table: ColumnTable, column: Column) -> np.ndarray:
    """Return the numbers of `column`, with 1 and 0 for states such as "full" and "empty"."""
    cells = [STATE_INTENSITIES.get(cell.lower(), cell) for cell in column.cells]
    return table.parse_values(replace(column, cells=cells))


def _parse_slots(table: ColumnTable, column: Column, slot_count: int) -> np.ndarray:
    """Return the slot of each row, from 0. A rotation of the pattern changes no result."""
    numbers = table.parse_values(column)
    if (is_invalid := (numbers < 0) | (numbers % 1 != 0)).any():
        table.reject_row(column, int(is_invalid.argmax()), "a slot or bucket must be a whole number from 0")
    slots = numbers
    if column.label.find_role(PATTERNS) is Role.BUCKET and slot_count == LHC_SLOT_COUNT:
        if (is_off_grid := (numbers - numbers[0]) % LHC_BUCKETS_PER_SLOT != 0).any():
            cause = 'the LHC has ten buckets to a slot; if these are slots, name the column "slot"'
            table.reject_row(column, int(is_off_grid.argmax()), cause)
        slots = numbers // LHC_BUCKETS_PER_SLOT
    if slots.max() == slot_count and slots.min() > 0:  # They count from 1.
        slots = slots - 1
    if slots.max() >= slot_count:
        table.reject_row(
            column, int(slots.argmax()), f"{numbers.max():g} is beyond fill.slots, which is {slot_count}"
        )
    _, first_rows = np.unique(slots, return_index=True)
    if len(repeats := np.setdiff1d(np.arange(len(slots)), first_rows)):
        table.reject_row(column, int(repeats[0]), f"{numbers[repeats[0]]:g} is listed twice")
    return slots.astype(int)


def _parse_unlabelled(sheet: Sheet, table: ColumnTable) -> list[float]:
    """Parse intensities in one row, in one column, or beside the numbers 0, 1, 2 and so on."""
    rows = sheet.rows
    columns = table.numeric_columns
    if len(rows) == 1 and len(columns) > 1:
        (row,) = rows
        if table.has_header and len(columns) == 2:
            table.reject(f"its columns are not understood; {ADVICE}")
        first = 0 if not row.cells[0] else columns[0].index  # A name may precede the numbers.
        last = max(index for index, cell in enumerate(row.cells) if cell)
        values = np.array([sheet.get_number(row, index) for index in range(first, last + 1)])
        if len(values) == 2 and values[0] % 1 == 0 and values[0] > 2 * values[1] > 0:
            sheet.reject_line(row, f"this could be two intensities, or a slot and its intensity; {ADVICE}")
    elif len(columns) == 1:
        values = table.parse_values(columns[0])
        _validate_blank_lines(sheet, values)
    elif (
        len(columns) == 2
        and len(rows) > 2
        and np.array_equal(table.parse_values(columns[0]), range(len(rows)))
    ):
        values = table.parse_values(columns[1])
        if table.has_header:
            return values.tolist()
    else:
        sheet.reject_line(rows[0], f"the columns are not slots from 0 and their intensities; {ADVICE}")
    # The first of two zeros may be the default header of pandas.
    steps = np.diff(values[1:] if not values[:2].any() and len(values) > 3 else values)
    if len(values) > 2 and (steps > 0).all() and (values % 1 == 0).all() and values[-1] > 2:
        sheet.reject_line(
            rows[0], 'this seems to list slots, not intensities; put the header "slot" above a column'
        )
    return values.tolist()


def _validate_blank_lines(sheet: Sheet, values: np.ndarray) -> None:
    """A blank line may be an empty slot, unless the file writes those as 0 or is double-spaced."""
    last_number = sheet.rows[-1].number
    lines = [line for line in sheet.body if line.number < last_number]
    is_double_spaced = (
        all(not line.text.strip() for line in lines[1::2]) and len(lines) == 2 * len(values) - 2
    )
    for line in lines:
        is_blank = not line.text.strip()
        is_empty_cell = not is_blank and not line.text.strip(' \t",;')
        if is_empty_cell or (is_blank and values.all() and not is_double_spaced):
            sheet.reject_line(line, "an empty cell may be an empty slot; write 0, or remove the line")
