"""The one table reader: columns of a text or SDDS file, identified by their labels and units."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

import numpy as np

from ...errors import InputError
from .dataframe import (
    has_default_header,
    has_float_column,
    has_unnamed_index,
    reject_default_header,
    remove_default_header,
)
from .files import read_text, require_file
from .header import find_header
from .label_units import Unit, UnitKind, find_units_in_title, mask_units, parse_unit
from .labels import Label, Role, Vocabulary, parse_label
from .sheet import COMPLEX_NUMBER, NUMBER, Line, Sheet, parse_complex, parse_real, parse_sheet

SDDS_SIGNATURE = b"SDDS"
TOUCHSTONE_SUFFIX = re.compile(r"(?i)\.[syz]\d+p")
# As in "# GHz S RI R 50". The fields may be in any order, and all but one may be absent.
TOUCHSTONE_OPTIONS = re.compile(
    r"(?i)\s*#(?=.*\b(?:ri|ma|db|r\s+\d\S*)\b)(?:\s*(?:[kmg]?hz|[syzgh]|ri|ma|db|r\s+[\d.e+]+)\b)+\s*(?:!.*)?"
)


@dataclass(frozen=True)
class Column:
    index: int  # From 0.
    label: Label
    cells: Sequence[str]
    line_numbers: Sequence[int]  # Of the cells. In an SDDS file, their row numbers.
    is_numeric: bool = True
    replaced_label: Label | None = None  # The file's label, if `label` is from the key `columns`.
    fallback_unit: Unit | None = None  # It applies if `label` has no unit.

    @property
    def is_complex(self) -> bool:
        return any(map(COMPLEX_NUMBER.fullmatch, self.cells))


@dataclass(frozen=True)
class ColumnTable:
    file_name: str
    columns: list[Column]
    vocabulary: Vocabulary
    titles: list[str]  # The preamble, without the header.
    header_line_number: int | None = None
    is_sdds: bool = False

    @property
    def has_header(self) -> bool:
        return any(column.label.text for column in self.columns)

    @property
    def numeric_columns(self) -> list[Column]:
        return [column for column in self.columns if column.is_numeric]

    def with_labels(self, texts: Sequence[str]) -> ColumnTable:
        """Return a copy whose first columns have these labels, and whose other columns are dropped.

        A label without a unit keeps the unit that the file's header states.
        """
        if len(texts) > len(self.columns):
            self.reject(f"`columns` has {len(texts)} names, but the file has {len(self.columns)} columns")
        columns = []
        for column, text in zip(self.columns, texts, strict=False):
            label = parse_label(text)
            if label.name in ("", "ignore"):
                continue
            if not (label.find_role(self.vocabulary.patterns) or label.name == "complex"):
                self.reject(f'`columns` has the unknown name "{text}"; write "ignore" for an unused column')
            label = replace(label, unit=label.unit or column.label.unit)
            columns.append(replace(column, label=label, replaced_label=column.label))
        return replace(self, columns=columns)

    def get_role(self, column: Column) -> Role | None:
        return column.label.find_role(self.vocabulary.patterns)

    def find_column(self, role: Role) -> Column | None:
        """Return the column with this `role`. Two such columns are rejected."""
        matches = [column for column in self.columns if self.get_role(column) is role]
        if len(matches) > 1:
            names = " and ".join(f'{column.index + 1} ("{column.label.text}")' for column in matches[:2])
            self.reject(f"columns {names} could each be the {role}; {self.vocabulary.advice}")
        return matches[0] if matches else None

    def validate_label(self, column: Column, vocabulary: Vocabulary, unit_key: str | None = None) -> None:
        """Reject `column` unless `vocabulary` has every word of its label and supports the titles.

        `unit_key` is the key of the case that states the column's unit, if there is one.
        """
        label = column.label
        for text in (label.text, (column.replaced_label or label).text, *self.titles):
            masked_text = mask_units(text)
            for pattern, cause in vocabulary.unsupported:
                if re.search(pattern, masked_text):
                    self.reject(f"{cause}; found {text.strip()[:60]!r}")
        if unknown_words := vocabulary.find_unknown_words(label):
            quantity = "a frequency" if self.get_role(column) is Role.FREQUENCY else vocabulary.quantity
            needs_unit = unit_key and label.find_unknown_unit()
            self.reject(
                f'column {column.index + 1}, "{label.text}", is not {quantity} as labelled: '
                f'"{unknown_words}" is not a known unit or factor, or a word for that quantity. If the '
                f"columns are correct, {vocabulary.advice}"
                + (f", and state the unit with `{unit_key}`" if needs_unit else "")
            )

    def parse_values(self, column: Column, allow_complex: bool = False) -> np.ndarray:
        """Return the numbers of a column, with the sign of its label and in the file's unit."""
        values: list[complex] = []
        for row, cell in enumerate(column.cells):
            if NUMBER.fullmatch(cell):
                values.append(parse_real(cell))
            elif COMPLEX_NUMBER.fullmatch(cell) and (allow_complex or not parse_complex(cell).imag):
                values.append(parse_complex(cell))
            else:
                found = f"found {cell[:40]!r}" if cell else "it is empty"
                self.reject_row(column, row, f"column {column.index + 1} must be a number; {found}")
        array = column.label.sign * np.array(values)
        if not (is_finite := np.isfinite(array)).all():
            self.reject_row(column, int(is_finite.argmin()), f"column {column.index + 1} must be finite")
        return array if allow_complex else array.real

    def get_unit(
        self, column: Column, kinds: Sequence[UnitKind], key: str | None = None, given: str | None = None
    ) -> Unit | None:
        """Return the unit of a column from its label, a title, or the value `given` of the case's `key`.

        The label must be understood, the unit must be of one of `kinds`, and the file must agree with the
        case.
        """
        self.validate_label(column, self.vocabulary, key)
        given_unit = None if given is None else parse_unit(given)
        if given is not None and not (
            given_unit and given_unit.kind in kinds and not given_unit.is_ambiguous
        ):
            raise InputError(f'{key}: "{given}" is not an unambiguous unit of {kinds[0]}')
        advice = f"state the unit with `{key}`" if key else "correct the header"
        label, replaced = column.label, column.replaced_label
        is_unit_overridden = given_unit or parse_label(label.text).unit
        if replaced and not is_unit_overridden and (unknown_unit := replaced.find_unknown_unit()):
            self.reject(f'"{unknown_unit}" in "{replaced.text}" is not a known unit or factor; {advice}')
        if label.unit and label.unit.kind not in kinds:
            self.reject(f'"{label.text}" has the unit {label.unit.text}, which does not fit its quantity')
        stated_units = self._list_stated_units(column, kinds)
        if not stated_units or (given_unit and any(unit.agrees_with(given_unit) for unit in stated_units)):
            return given_unit
        unit = given_unit or stated_units[0]
        if conflict := next((stated for stated in stated_units if not stated.agrees_with(unit)), None):
            cause = f"the file and `{key}` disagree" if given_unit else f"its titles disagree; {advice}"
            self.reject(
                f"column {column.index + 1} has more than one unit, {conflict.text} and {unit.text}: {cause}"
            )
        if unit.is_ambiguous:
            self.reject(f'the prefix of "{unit.text}" may be milli or mega; {advice}')
        return unit

    def _list_stated_units(self, column: Column, kinds: Sequence[UnitKind]) -> list[Unit]:
        """Return the unit in the header of `column`, or else the units of `kinds` in the titles."""
        if unit := column.label.unit or column.fallback_unit:
            return [unit]
        return [unit for title in self.titles for unit in find_units_in_title(title) if unit.kind in kinds]

    def reject(self, cause: str) -> NoReturn:
        location = f", line {self.header_line_number}" if self.header_line_number else ""
        raise InputError(f"the file {self.file_name}{location}: {cause}")

    def reject_row(self, column: Column, row: int, cause: str) -> NoReturn:
        location = f"{'row' if self.is_sdds else 'line'} {column.line_numbers[row]}"
        raise InputError(f"the file {self.file_name}, {location}: {cause}")


def read_columns(path: Path, vocabulary: Vocabulary) -> ColumnTable:
    """Read the table of a quantity against frequency at `path`, whose labels are in `vocabulary`."""
    with require_file(path).open("rb") as file:
        if file.read(len(SDDS_SIGNATURE)) == SDDS_SIGNATURE:
            return _read_sdds(path, vocabulary)
    texts = read_text(path).splitlines()
    _reject_touchstone(path, texts)
    sheet = parse_sheet(path.name, texts)
    if has_default_header(sheet) and not find_header(sheet, vocabulary.patterns):
        is_float_array = all(has_float_column(sheet, column) for column in sheet.numeric_columns[1:])
        if not (is_float_array or has_unnamed_index(sheet)):
            reject_default_header(sheet)
        sheet = remove_default_header(sheet)
    first, *others = (build_column_table(block, vocabulary) for block in _split_blocks(sheet))
    for block in others:  # CST writes each curve as a block, with the same first column.
        abscissa, *columns = block.columns
        if not np.array_equal(block.parse_values(abscissa), first.parse_values(first.columns[0])):
            block.reject_row(abscissa, 0, "a further block begins, with other rows; keep one block")
        offset = len(first.columns) - 1
        appended = [replace(column, index=column.index + offset) for column in columns]
        first = replace(first, columns=[*first.columns, *appended])
    return first


def build_column_table(sheet: Sheet, vocabulary: Vocabulary) -> ColumnTable:
    """Return the columns of `sheet`, including those of text, with the labels of its header."""
    rows = sheet.rows
    header = find_header(sheet, vocabulary.patterns)
    labels = header.labels if header else []
    numeric = set(sheet.numeric_columns)
    for row in rows:  # A number outside the usual columns may have shifted the row's cells.
        for index in set(row.numeric_columns) - numeric:
            if index >= len(labels) or not labels[index]:
                sheet.reject_line(row, f"column {index + 1} has a number, unlike the other rows")
    line_numbers = [row.number for row in rows]
    # Words after the last label and the last number are one remark, even if spaces separate them.
    column_count = max(len(labels), max(numeric) + 1)
    column_count += any(any(row.cells[column_count:]) for row in rows)
    columns = [
        Column(
            index,
            parse_label(labels[index] if index < len(labels) else ""),
            [row.get_cell(index) for row in rows],
            line_numbers,
            is_numeric=index in numeric,
        )
        for index in range(column_count)
    ]
    for column in columns:
        for cell in () if column.is_numeric else dict.fromkeys(column.cells):
            if parse_unit(cell):
                cause = f'the unit "{cell}" is in a row; state one unit for each column, in the header'
                sheet.reject_line(rows[column.cells.index(cell)], cause)
    header_lines = header.line_numbers if header else ()
    titles = [line.text for line in sheet.preamble if line.number not in header_lines]
    return ColumnTable(sheet.file_name, columns, vocabulary, titles, header_lines[0] if header else None)


def _reject_touchstone(path: Path, texts: Sequence[str]) -> None:
    line_number = next(
        (index for index, text in enumerate(texts, 1) if TOUCHSTONE_OPTIONS.fullmatch(text)), 0
    )
    if line_number or TOUCHSTONE_SUFFIX.fullmatch(path.suffix):
        location = f", line {line_number}" if line_number else ""
        raise InputError(
            f"the file {path.name}{location}: a Touchstone file holds network parameters that are normalized "
            "to a reference impedance; convert them to a table with a header such as f [Hz], Re Z, Im Z"
        )


def _split_blocks(sheet: Sheet) -> Iterator[Sheet]:
    """Start a block wherever a header is followed by a restart of the first column."""
    column = sheet.numeric_columns[0]
    first_cell = sheet.body[0].get_cell(column)
    preamble = sheet.preamble
    body: list[Line] = []
    pending: list[Line] = []  # The lines since the last row.
    for line in sheet.body:
        if column not in line.numeric_columns:
            pending.append(line)
            continue
        if line.cells[column] == first_cell and body and any(re.search(r"\w", item.text) for item in pending):
            yield replace(sheet, preamble=preamble, body=body)
            preamble, body, pending = [item for item in pending if item.text.strip()], [], []
        body += [*pending, line]
        pending = []
    yield replace(sheet, preamble=preamble, body=body + pending)


def _read_sdds(path: Path, vocabulary: Vocabulary) -> ColumnTable:
    import pysdds  # It imports pandas, which is slow.

    try:
        content = pysdds.read(path)
    except Exception as error:  # pysdds raises many types for a damaged file.
        raise InputError(f"the file {path.name} is not a readable SDDS file ({error})") from None
    if content.n_pages != 1:
        raise InputError(f"the file {path.name} has {content.n_pages} SDDS pages; it must have one")
    columns = []
    for index, column in enumerate(content.columns):
        (values,) = column.data
        unit = column.nm.get("units", "").replace("$gW$r", "Ohm")  # elegant's escape for Ω.
        label = parse_label(f"{column.name} [{unit}]" if unit else column.name)
        cells = list(map(str, values.tolist()))
        columns.append(Column(index, label, cells, range(1, len(cells) + 1), values.dtype.kind in "iuf"))
    return ColumnTable(path.name, columns, vocabulary, [], is_sdds=True)
