"""Impedance against frequency, as 3D codes, IW2D, impxde and scripts write it."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...physics.components import DIPOLAR, Component, Part
from .columns import Column, ColumnTable, read_columns
from .frequency_table import (
    OTHER_QUANTITY,
    RESCALING,
    Samples,
    apply_default_labels,
    list_labels,
    parse_complex_values,
    parse_frequencies,
    sort_samples,
)
from .impedance_labels import (
    QUALITY_PATTERNS,
    UNSUPPORTED_QUANTITIES,
    TableOptions,
    compute_unit_size,
    get_component_words,
    get_impedance_unit,
)
from .label_units import mask_units
from .labels import (
    COMPLEX_PATTERNS,
    FREQUENCY_WORDS,
    PART_WORDS,
    UNCERTAINTY_PATTERNS,
    Role,
    RolePatterns,
    Vocabulary,
)

REAL_SYMBOLS = r"^-?(?:r|z ?r|z ?')(?![\w'])|\bresistance\b"
IMAGINARY_SYMBOLS = r"^-?(?:x|z ?i|z ?'')(?![\w'])|\breactance\b"
PATTERNS: RolePatterns = (
    *UNCERTAINTY_PATTERNS,
    *COMPLEX_PATTERNS,
    *QUALITY_PATTERNS,
    (Role.IMAGINARY, IMAGINARY_SYMBOLS),
    (Role.REAL, REAL_SYMBOLS),
)
# Words that leave the quantity an impedance, whatever its component.
NEUTRAL_WORDS = (
    rf"\( ?(?:f|w|omega)\)|impedance|complex|beam|coupling|wake|total|tot|{'|'.join(Part)}|\+|resistive|rw"
    "|geometric|measured|meas|simulated|sim|fit|model|data|linear"
)
ADVICE = 'name them with `columns`, as in ["frequency", "real", "imaginary", "ignore"]'

CST_TITLE = re.compile(r"(?i)#\s*parameters\s*=|\bcst\b")
CST_TRANSVERSE_LABEL = re.compile(r"^[xy] ?[\[/(] ?(re|im|abs|mag|phase)|\bwake impedance\b")
IMPEDANCE_NAME = re.compile(r"z|impedance|resistance|reactance")
# The names of a component in a title. "Dipole" and "vertical" are absent, since they also describe devices.
COMPONENT_IN_TITLE = re.compile(
    r"\b(?:longitudinal|transverse|dipolar|quadrupolar|z ?(?:long|[txy]|perp|[xy]? ?(?:dip|quad)))\b"
)

# A negative Re Z below both fractions is numerical ripple: of the largest Re Z, and of |Z| in the row.
MAX_RIPPLE_OF_PEAK, MAX_RIPPLE_OF_MODULUS = 0.1, 1e-3
# Of the square of its extent. The locus of a resonance encloses π/4, clockwise.
MAX_COUNTERCLOCKWISE_AREA = 0.2
MIN_ROWS_FOR_ORIENTATION = 20


def read_impedance_table(path: Path, component: Component, options: TableOptions) -> np.ndarray:
    """Return rows of (frequency in Hz, Re Z, Im Z) in the component's unit, by increasing frequency."""
    table = read_columns(path, _build_vocabulary(component))
    is_from_cst = any(map(CST_TITLE.search, table.titles)) or any(
        CST_TRANSVERSE_LABEL.search(column.label.name) for column in table.columns
    )
    if options.columns:
        table = table.with_labels(options.columns)
    else:
        _validate_quantity(table, component)
        table = apply_default_labels(_select_total(table))
    frequency = parse_frequencies(table, "frequency_unit", options.frequency_unit)

    def get_unit_size(column: Column) -> float:
        unit = get_impedance_unit(table, column, options)
        if unit is None and is_from_cst and component.order == 2 and options.source_offset is None:
            table.reject(
                "CST gives a transverse impedance in Ohm, for the offset of its source, and this file states "
                'no unit; give `source_offset`, or unit = "Ohm/m"'
            )
        return compute_unit_size(table, unit, component, options)

    values = parse_complex_values(table, get_unit_size)
    if values is None:
        table.reject(f"the columns {list_labels(table)} lack a real or imaginary part; {ADVICE}")
    if table.is_sdds and component.is_transverse and not options.columns:
        values = _convert_from_elegant(table, component, values)
    samples = sort_samples(table, frequency, values, parity=-1.0 if component.is_transverse else 1.0)
    if not options.columns:
        _validate_convention(table, component, samples)
    if not component.is_transverse and (row := _find_active_row(samples.values)) is not None:
        cause = f"Re Z is {samples.values[row].real:.4g} Ohm, but a longitudinal Re Z cannot be negative"
        advice = 'for the opposite sign convention, give columns = ["frequency", "-real", "-imaginary"]'
        table.reject_row(table.columns[0], samples.rows[row], f"{cause}; {advice}")
    return np.column_stack([samples.frequency, samples.values.real, samples.values.imag]) + 0.0


def _build_vocabulary(component: Component) -> Vocabulary:
    """Return the words of labels such as `Re Z`, `ZImag` or `Re(Zxdip)` that denote `component`."""
    subscript = f"(?:{get_component_words(component)})"
    symbol = f"z{subscript}{{0,2}}"
    quantity = f"{symbol}|{subscript}{{1,2}}|{NEUTRAL_WORDS}"
    symbols = {Role.REAL: REAL_SYMBOLS, Role.IMAGINARY: IMAGINARY_SYMBOLS, Role.MAGNITUDE: r"\|"}
    words: dict[Role | None, str] = {Role.FREQUENCY: FREQUENCY_WORDS, None: quantity}
    for role, part in PART_WORDS.items():
        words[role] = f"{symbols.get(role, part)}|(?:{symbol})?(?:{part})(?:{symbol})?|{quantity}"
    return Vocabulary(f"a {component} impedance", PATTERNS, words, ADVICE, UNSUPPORTED_QUANTITIES)


def _select_total(table: ColumnTable) -> ColumnTable:
    """Drop the columns of the parts if the table also has their total, as a result of impxde does."""
    if not {"total re", "total im"} <= {column.label.name for column in table.columns}:
        return table
    part_names = {f"{part} {suffix}" for part in Part for suffix in ("re", "im")}
    return replace(table, columns=[column for column in table.columns if column.label.name not in part_names])


def _validate_quantity(table: ColumnTable, component: Component) -> None:
    """Reject a list of resonators, and a file whose name or titles denote another `component`."""
    if set(map(table.get_role, table.columns)) & {Role.QUALITY, Role.R_OVER_Q}:
        table.reject(f"the columns {list_labels(table)} are resonators; give the file as `resonators`")
    if (stem := Path(table.file_name).stem) in Component and stem != component:
        table.reject(f"by its name, it is not a {component} impedance; if it is, {ADVICE}")
    titles = [mask_units(title) for title in table.titles if not re.search(r"(?i)parameters\s*=", title)]
    names_impedance = any(IMPEDANCE_NAME.search(column.label.name) for column in table.columns)
    for title in titles if table.has_header else ():
        if match := RESCALING.search(title) or (not names_impedance and OTHER_QUANTITY.search(title)):
            table.reject(f'its titles mention "{match[0]}"; if the columns hold the impedance, {ADVICE}')
    names = [name for title in titles for name in COMPONENT_IN_TITLE.findall(title)]
    consistent = re.compile(f"(?:z ?)?(?:(?:{get_component_words(component)}) ?){{1,2}}")
    # "Transverse" is consistent with every transverse component, so it does not outweigh a specific name.
    specific_names = [name for name in names if name != "transverse"] or names
    if specific_names and not any(map(consistent.fullmatch, specific_names)):
        table.reject(f'"{specific_names[0]}" in its title is not a {component} impedance; if it is, {ADVICE}')


def _convert_from_elegant(table: ColumnTable, component: Component, values: np.ndarray) -> np.ndarray:
    """elegant's ZTRANSVERSE takes -j times the impedance, so a dipolar ZImag is never positive."""
    if component not in DIPOLAR:
        table.reject(
            'a transverse SDDS table may be in either convention; give columns = ["frequency", "imaginary", '
            '"-real"] for that of elegant, or ["frequency", "real", "imaginary"]'
        )
    return 1j * values if _find_active_row(1j * values) is None else values


def _find_active_row(values: np.ndarray) -> int | None:
    """Return the row with the most negative real part, unless all negative ones are ripple."""
    limit = np.maximum(MAX_RIPPLE_OF_PEAK * values.real.max(), MAX_RIPPLE_OF_MODULUS * abs(values))
    excess = -values.real - limit
    return int(excess.argmax()) if excess.max() > 0 else None


def _validate_convention(table: ColumnTable, component: Component, samples: Samples) -> None:
    """Reject values that fit another convention, or another order of columns, better than ours."""
    values = samples.values
    as_written = 'or ["frequency", "real", "imaginary"] to take it as written'
    if (
        component in DIPOLAR
        and (row := _find_active_row(values)) is not None
        and -values.real.min() > values.real.max()
    ):
        table.reject_row(
            table.columns[0],
            samples.rows[row],
            'the dipolar Re Z is negative; give columns = ["frequency", "-real", "-imaginary"] for the '
            f"opposite sign convention, {as_written}",
        )
    is_real_at_zero = samples.frequency[0] == 0 and abs(values[0].real) > 10 * abs(values[0].imag)
    if component.is_transverse and is_real_at_zero and abs(values[0]) > 0.01 * abs(values).max():
        table.reject_row(
            table.columns[0],
            samples.rows[0],
            'a transverse Z is imaginary at 0 Hz; give columns = ["frequency", "imaginary", "-real"] for a '
            f"table without the factor j, {as_written}",
        )
    area = (values.conj() * np.roll(values, -1)).imag.sum() / 2
    extent = max(np.ptp(values.real), np.ptp(values.imag))
    if (
        len(values) >= MIN_ROWS_FOR_ORIENTATION
        and area > MAX_COUNTERCLOCKWISE_AREA * extent**2 > 1e-18 * abs(values[0]) ** 2
    ):
        table.reject(
            "its resonances are capacitive below their frequency, as for fields that vary as exp(-iωt); give "
            f'columns = ["frequency", "real", "-imaginary"] for that convention, {as_written}'
        )
