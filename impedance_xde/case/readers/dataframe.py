"""The default header of pandas, `0,1,2`, which has the form of a row of numbers."""

from dataclasses import replace
from typing import NoReturn

from .sheet import Line, Sheet


def has_default_header(sheet: Sheet) -> bool:
    """Return whether the first row is 0, 1, 2 and so on, possibly after the empty name of an index."""
    cells = sheet.rows[0].cells
    names = cells[1:] if has_unnamed_index(sheet) else cells
    return len(sheet.rows) > 1 and names == [str(index) for index in range(len(names))]


def has_unnamed_index(sheet: Sheet) -> bool:
    """Return whether the first column is empty in the first row, and has an integer in all others."""
    first_row, *rows = sheet.rows
    return not first_row.cells[0] and all(row.cells[0].isdecimal() for row in rows)


def has_float_column(sheet: Sheet, column: int) -> bool:
    """Return whether no cell of `column` below the first row is an integer literal, as in a float array."""
    return not any(row.get_cell(column).lstrip("+-").isdecimal() for row in sheet.rows[1:])


def remove_default_header(sheet: Sheet) -> Sheet:
    """Return `sheet` without its first row. The cells of an unnamed index become empty."""
    body = sheet.body[1:]
    if not has_unnamed_index(sheet):
        return replace(sheet, body=body)
    return replace(sheet, body=list(map(_clear_first_cell, body)), numeric_columns=sheet.numeric_columns[1:])


def reject_default_header(sheet: Sheet) -> NoReturn:
    sheet.reject_line(
        sheet.rows[0],
        "this may be the default header of pandas or a row of data; replace it by the names of the columns, "
        "or write the row's first number as 0.0",
    )


def _clear_first_cell(line: Line) -> Line:
    numeric_columns = tuple(column for column in line.numeric_columns if column)
    return replace(line, cells=["", *line.cells[1:]], numeric_columns=numeric_columns)
