"""The tokenizer of every text table: titles, an optional header, then rows in any usual separator.

A line that could be a row is never skipped. It is parsed, or the file is rejected with its line number.
"""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NoReturn

from ...errors import InputError
from .files import read_text

# In order of preference. All but the last allow decimal commas.
SEPARATORS = (";", "\t", "|", " ", ",")
SEPARATOR_SAMPLE_SIZE = 200  # Lines.

_UNSIGNED = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
NUMBER = re.compile(r"[-+]?(\d+\.?|\d*[.,]\d+)([eEdD][-+]?\d+)?")
COMPLEX_NUMBER = re.compile(rf"\(?[-+]?(?:{_UNSIGNED}[-+]-?)?{_UNSIGNED}[ij]\)?")
SPACED_COMPLEX_NUMBER = re.compile(rf"(?<=[\d.]) +([-+]) +(?={_UNSIGNED}[ij]\b)")  # As in "1 + 2i".
# What a spreadsheet or a program writes for a missing number.
NOT_A_NUMBER = re.compile(r"#[A-Z/0]+[!?]|#N/A|#{3,}$|(?i:[-+]?(nan|inf|n/?a|null|none)$)")
# A number whose point or comma may separate thousands.
GROUPED_INTEGER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
HUNDREDS = re.compile(r"[-+]?[1-9]\d\d")
TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|mean|average):?")
# "#" starts a comment anywhere, except in NOT_A_NUMBER. The other marks do so at the start of a line.
COMMENT = re.compile(r"(?<!#)#(?![A-Z/0]+[!?]|N/A|#+\s*[;,|\t])|^\s*(%|!|//)")
LEADING_COMMENT_MARK = re.compile(r"^\s*(#+(?![;,|\t])|%|!|//)")


@dataclass(frozen=True, slots=True)
class Line:
    number: int  # From 1.
    text: str
    cells: list[str]  # Without the comment.
    numeric_columns: tuple[int, ...]

    def get_cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def uncommented_text(self) -> str:
        """The text without its leading comment mark, since a header may be written as a comment."""
        return LEADING_COMMENT_MARK.sub("", self.text)


@dataclass(frozen=True)
class Sheet:
    file_name: str
    separator: str
    preamble: list[Line]  # The titles, comments and header above the first row.
    body: list[Line]  # All lines from the first row, including blank lines and comments.
    numeric_columns: tuple[int, ...]  # Those that hold numbers in most rows.

    @cached_property
    def rows(self) -> list[Line]:
        return [line for line in self.body if any(line.cells)]

    def split_header(self, line: Line) -> list[str]:
        """Split a preamble line at the separator. Between spaces, a unit stays with the name before it."""
        text = line.uncommented_text
        if self.separator == " ":
            text = re.sub(r"\s+(?=[\[(/])|(?<=/)\s+", "", re.sub(r"\s+in\s+", "/", text)).replace(",", " ")
        return split_cells(text, self.separator)

    def get_number(self, row: Line, column: int, default: float | None = None) -> float:
        """Return the real number in a cell, or `default`, if given, for an empty cell."""
        cell = row.get_cell(column)
        if not cell and default is not None:
            return default
        if not NUMBER.fullmatch(cell):
            self.reject_line(row, f"column {column + 1} must be a number")
        return parse_real(cell)

    def reject_line(self, line: Line, cause: str) -> NoReturn:
        excerpt = line.text.strip()[:40]
        raise InputError(f"the file {self.file_name}, line {line.number}: {cause}; found {excerpt!r}")


def parse_real(cell: str) -> float:
    """Parse a cell that matches `NUMBER`."""
    return float(cell.lower().replace("d", "e").replace(",", "."))


def parse_complex(cell: str) -> complex:
    """Parse a cell that matches `COMPLEX_NUMBER`."""
    return complex(cell.strip("()").replace("i", "j").replace("+-", "-"))


def read_sheet(path: Path) -> Sheet:
    return parse_sheet(path.name, read_text(path).splitlines())


def parse_sheet(file_name: str, texts: Sequence[str], min_column_count: int = 2) -> Sheet:
    """Tokenize the lines `texts` of a table that has at least `min_column_count` columns of numbers."""
    texts = [text.replace("−", "-") for text in texts]
    data = [SPACED_COMPLEX_NUMBER.sub(r"\1", COMMENT.split(text, maxsplit=1)[0]) for text in texts]
    separator = _detect_separator([text for text in data if text.strip()][:SEPARATOR_SAMPLE_SIZE])
    lines = []
    for number, (text, line_data) in enumerate(zip(texts, data, strict=True), 1):
        cells = split_cells(line_data, separator)
        lines.append(Line(number, text, cells, _find_numeric_columns(cells)))
    layouts = Counter(line.numeric_columns for line in lines if len(line.numeric_columns) >= min_column_count)
    if not layouts:
        problem = "holds no numbers" if min_column_count == 1 else "has no line with two columns of numbers"
        raise InputError(f"the file {file_name} {problem}")
    # On a tie the last layout wins, since a title with numbers precedes the rows.
    numeric_columns = max(reversed(layouts), key=layouts.__getitem__)
    first_row = next(index for index, line in enumerate(lines) if _could_be_row(line, numeric_columns))
    preamble = [line for line in lines[:first_row] if line.text.strip()]
    sheet = Sheet(file_name, separator, preamble, lines[first_row:], numeric_columns)
    _validate_rows(sheet)
    _validate_digit_grouping(sheet)
    return sheet


def split_cells(text: str, separator: str) -> list[str]:
    if '"' in text:
        text = " ".join(text.split()) if separator == " " else text
        reader = csv.reader([text[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
        cells = next(reader, [])
    else:
        cells = text.split(None if separator == " " else separator)
    stripped = (cell.strip() for cell in cells)
    # Only a leading apostrophe quotes a cell. Trailing ones are the primes of names such as mu''.
    return [cell[1:].removesuffix("'") if cell.startswith("'") else cell for cell in stripped]


def _find_numeric_columns(cells: list[str]) -> tuple[int, ...]:
    return tuple(
        column
        for column, cell in enumerate(cells)
        if NUMBER.fullmatch(cell) or COMPLEX_NUMBER.fullmatch(cell)
    )


def _detect_separator(texts: list[str]) -> str:
    """Return the separator that gives the most lines with two or more numbers, or else the most numbers."""

    def count_rows(separator: str) -> tuple[int, int]:
        counts = [len(_find_numeric_columns(split_cells(text, separator))) for text in texts]
        wide_count = sum(count > 1 for count in counts)
        return wide_count, 0 if wide_count else sum(counts)

    return max(SEPARATORS, key=count_rows)


def _could_be_row(line: Line, numeric_columns: tuple[int, ...]) -> bool:
    """Whether the line has a number where the rows do, or two in succession, as with a mistyped separator."""
    shared = set(line.numeric_columns) & set(numeric_columns)
    is_numbered_title = (
        2 * len(shared) < len(numeric_columns) and line.get_cell(numeric_columns[0])[:1].isalpha()
    )
    if shared and not is_numbered_title:
        return True
    if any(NOT_A_NUMBER.match(line.get_cell(column)) for column in numeric_columns):
        return True
    words = re.split(r"[\s,;|]+", re.sub(r"(?<=\d)\s*[cmµu]?m\b", "", " ".join(line.cells)))
    return any(NUMBER.fullmatch(left) and NUMBER.fullmatch(right) for left, right in pairwise(words))


def _validate_rows(sheet: Sheet) -> None:
    rows = sheet.rows
    has_point = has_comma = False
    for row in rows if sheet.separator != "," or any('"' in row.text for row in rows) else ():
        numbers = "".join(row.cells[column] for column in row.numeric_columns)
        has_point |= "." in numbers
        has_comma |= "," in numbers
        if has_point and has_comma:  # The comma of 1,250 could then mark thousands.
            sheet.reject_line(row, "the file has both decimal points and decimal commas")
    if any(TOTAL.fullmatch(cell) for cell in rows[-1].cells):
        sheet.reject_line(rows[-1], "a total is not a row of data; remove it")


def _validate_digit_grouping(sheet: Sheet) -> None:
    """Reject a number such as 25,000, unless another number in the file proves its mark to be decimal."""
    marked: list[tuple[Line, int]] = []
    for row in sheet.rows:
        for column in row.numeric_columns:
            if GROUPED_INTEGER.fullmatch(cell := row.cells[column]):
                marked.append((row, column))
            elif "." in cell or "," in cell:
                return
    columns_of_hundreds = {
        column
        for row in sheet.rows
        for column in row.numeric_columns
        if HUNDREDS.fullmatch(row.cells[column])
    }
    for row, column in marked:
        cell = row.cells[column]
        # A point is decimal, except with the semicolons of a locale with decimal commas, or where the
        # column has no fixed number of decimals and yet a trailing zero, as in 950 and 1.200.
        has_semicolons = sheet.separator == ";" and len(row.cells) > 1
        is_padded = sheet.separator != "," and cell.endswith("0") and column in columns_of_hundreds
        if "," in cell or has_semicolons or is_padded:
            integer, decimal = re.sub("[.,]", "", cell), f"{cell}0"
            sheet.reject_line(
                row,
                f"{cell} may have a thousands separator or a decimal mark; write all such numbers as "
                f"{integer}, or one of them as {decimal}",
            )
