"""A complex quantity against frequency: what impedance tables and material tables have in common."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .columns import Column, ColumnTable
from .label_units import UnitKind, mask_units
from .labels import Role, parse_label

FREQUENCY_TOLERANCE = 1e-9  # Relative.
VALUE_TOLERANCE = 1e-3  # Relative. Rows with the same frequency may differ by rounding.
DEFAULT_LABELS = {2: ("frequency", "complex"), 3: ("frequency", "real", "imaginary")}
ANGULAR_FREQUENCY = re.compile(r"\b(w|omega|angular)\b")
RESCALING = re.compile(r"\b(?:(?:divided|multiplied|scaled) by|normali[sz]ed)\b")
# In the title of a table without a header, these words contradict the default labels.
OTHER_QUANTITY = re.compile(
    rf"{RESCALING.pattern}|"
    r"\b(?:admittance|susceptibility|s ?\d,?\d|s[ -]parameters?|wake (?:potential|function)"
    r"|angular)\b|(?<![(ij] )\bomega\b"
)


@dataclass(frozen=True)
class Samples:
    frequency: np.ndarray  # In Hz, increasing and not negative.
    values: np.ndarray  # Complex.
    rows: np.ndarray  # The index of each sample in the table.


def apply_default_labels(table: ColumnTable) -> ColumnTable:
    """Label a table without a header as frequency, real part and imaginary part, if its titles agree."""
    if table.has_header:
        return table
    columns, advice = table.numeric_columns, table.vocabulary.advice
    if len(columns) != 3 and not (len(columns) == 2 and columns[1].is_complex):
        cause = f"it has {len(columns)} columns of numbers and no header that names them; {advice}"
        table.reject_row(columns[0], 0, cause)
    words = (word for title in table.titles for word in re.findall(r"[^\s,;:]+", title))
    labels = [parse_label(word) for word in words if word[1:] or word == "Q"]
    roles = dict.fromkeys(label.find_role(table.vocabulary.patterns) for label in labels)
    named = [role for role in roles if role not in (None, Role.FREQUENCY)]
    if named not in ([], [Role.REAL], [Role.IMAGINARY], [Role.REAL, Role.IMAGINARY]):
        table.reject(
            f"its titles mention the {' and the '.join(map(str, named))}, but not by column; {advice}"
        )
    mentions = [match[0] for title in table.titles if (match := OTHER_QUANTITY.search(mask_units(title)))]
    mentions += [
        label.text
        for label in labels
        if label.find_role(table.vocabulary.patterns) in named and table.vocabulary.find_unknown_words(label)
    ]
    if mentions:
        table.reject(f'its titles mention "{mentions[0]}", but not by column; {advice}')
    names = dict(zip((column.index for column in columns), DEFAULT_LABELS[len(columns)], strict=True))
    return table.with_labels([names.get(column.index, "ignore") for column in table.columns])


def parse_frequencies(
    table: ColumnTable, unit_key: str | None = None, given_unit: str | None = None
) -> np.ndarray:
    """Return the frequency of each row, in Hz. `given_unit` is the value of the case's `unit_key`."""
    column, advice = table.find_column(Role.FREQUENCY), table.vocabulary.advice
    if column is None:
        table.reject(f"no column is the frequency, among {list_labels(table)}; {advice}")
    unit = table.get_unit(column, [UnitKind.FREQUENCY], unit_key, given_unit)
    # The name "frequency" in `columns` does not convert a column that the file calls omega.
    is_header_angular = column.replaced_label and ANGULAR_FREQUENCY.search(column.replaced_label.name)
    if ANGULAR_FREQUENCY.search(column.label.name) or (is_header_angular and not unit):
        if unit and unit.text.endswith("Hz"):
            table.reject(f'"{column.label.text}" could be a frequency or 2π times that; {advice}')
        return table.parse_values(column) * (unit.size if unit else 1 / (2 * np.pi))
    return table.parse_values(column) * (unit.size if unit else 1)


def parse_complex_values(table: ColumnTable, get_unit_size: Callable[[Column], float]) -> np.ndarray | None:
    """Return the values from real and imaginary parts, a complex column, or magnitude and phase."""

    def parse(column: Column, allow_complex: bool = False) -> np.ndarray:
        return table.parse_values(column, allow_complex) * get_unit_size(column)

    real, imaginary = (table.find_column(role) for role in (Role.REAL, Role.IMAGINARY))
    if real and imaginary:
        return parse(real) + 1j * parse(imaginary)
    frequency = table.find_column(Role.FREQUENCY)
    literals = [column for column in table.numeric_columns if column is not frequency and column.is_complex]
    if len(literals) == 1:
        return parse(literals[0], allow_complex=True)
    magnitude, phase = (table.find_column(role) for role in (Role.MAGNITUDE, Role.PHASE))
    if phase and not (magnitude or real or imaginary):
        magnitude = _find_unqualified_column(table)
    if not (magnitude and phase):
        return None
    modulus = parse(magnitude)
    if (is_negative := magnitude.label.sign * table.parse_values(magnitude) < 0).any():
        table.reject_row(magnitude, int(is_negative.argmax()), "a magnitude must not be negative")
    return modulus * np.exp(1j * _parse_phase(table, phase))


def _find_unqualified_column(table: ColumnTable) -> Column | None:
    """Return the one column that names the quantity but no part of it, such as `Z [Ohm]`."""
    columns = [
        column
        for column in table.numeric_columns
        if column.label.text
        and not (table.get_role(column) or table.vocabulary.find_unknown_words(column.label))
    ]
    return columns[0] if len(columns) == 1 else None


def _parse_phase(table: ColumnTable, column: Column) -> np.ndarray:
    """Return the phase in radians."""
    advice = table.vocabulary.advice
    phase = table.parse_values(column)
    if unit := table.get_unit(column, [UnitKind.ANGLE]):
        return phase * unit.size
    if abs(phase).max() <= 2 * np.pi:
        table.reject(f'"{column.label.text}" could be in degrees or radians, as in "phase [deg]"; {advice}')
    return np.radians(phase)


def sort_samples(
    table: ColumnTable, frequency: np.ndarray, values: np.ndarray, parity: float = 1.0
) -> Samples:
    """Sort, and merge repeated frequencies. The value at -f is `parity` times that at f, conjugated."""
    values = np.where(frequency < 0, parity * values.conj(), values)
    rows = np.argsort(abs(frequency), kind="stable")
    samples = Samples(abs(frequency)[rows], values[rows], rows)
    is_repeat = np.diff(samples.frequency) <= FREQUENCY_TOLERANCE * samples.frequency[1:]
    allowed_difference = VALUE_TOLERANCE * abs(samples.values[1:]) + 1e-12 * abs(values).max(initial=0)
    if (is_conflict := is_repeat & (abs(np.diff(samples.values)) > allowed_difference)).any():
        index = int(is_conflict.argmax())
        first, second = rows[index : index + 2]
        column = table.columns[0]
        cause = (
            f"the value at {frequency[second]:g} Hz contradicts the value at {frequency[first]:g} Hz "
            f"in line {column.line_numbers[first]}"
        )
        table.reject_row(column, second, cause)
    if len(rows) - is_repeat.sum() < 2:
        table.reject("it needs two or more different frequencies")
    is_kept = np.r_[True, ~is_repeat]
    return Samples(samples.frequency[is_kept], samples.values[is_kept], rows[is_kept])


def list_labels(table: ColumnTable) -> str:
    return ", ".join(f'"{column.label.text}"' for column in table.columns[:12])
