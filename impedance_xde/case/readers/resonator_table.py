"""Lists of resonators: one row for each mode, with its frequency, its Q, and R or R/Q."""

import re
from pathlib import Path

import numpy as np

from ...physics.components import DIPOLAR, Component
from ..table import Keys, match_name
from .columns import Column, ColumnTable, read_columns
from .frequency_table import parse_frequencies
from .impedance_labels import (
    QUALITY_PATTERNS,
    R_OVER_Q,
    UNSUPPORTED_QUANTITIES,
    TableOptions,
    compute_unit_size,
    get_component_words,
    get_impedance_unit,
)
from .label_units import UnitKind
from .labels import (
    DIMENSIONLESS_WORDS,
    FREQUENCY_PATTERNS,
    FREQUENCY_WORDS,
    REMARK_WORDS,
    UNCERTAINTY,
    UNCERTAINTY_PATTERNS,
    Role,
    RolePatterns,
    Vocabulary,
)

PATTERNS: RolePatterns = (
    *UNCERTAINTY_PATTERNS,
    *QUALITY_PATTERNS,
    *FREQUENCY_PATTERNS,
    (Role.SHUNT_IMPEDANCE, r"^r(s|sh|t|l|x|y|shunt)?\b|\bshunt\b"),
    (Role.COMPONENT, r"\b(component|plane|type|direction)\b"),
    (Role.AZIMUTHAL_ORDER, r"^m$|\bazimuthal\b"),
)
ADVICE = 'name them in a header, or with `columns`, as in ["frequency", "shunt impedance", "Q", "ignore"]'
LINAC_DEFINITION = (
    r"\b(?:linac|accelerator)\W+(?:def|conv|value|§)|\(linac\)|\bv ?\^?2 ?/ ?p\b"
    r"|(?:§|\b(?:r|rs|rsh|q|impedance|definition|convention))\W*linac\b",
    "it names the linac definition of R, which is twice the circuit value that impxde takes; halve the "
    "values, and remove that statement",
)
# The labels of columns that cannot change a resonator.
INFORMATIONAL_LABEL = re.compile(
    rf"^(?:(?:mode|hom) ?)?(?:|#|n|nr|no\.?|i|id|index|number|unnamed: 0|{REMARK_WORDS})$"
    rf"|{UNCERTAINTY}|\b(?:loss|kick) factor\b"
)
# In a title or a mode's name. The first digit of TM110 is the azimuthal order.
TRANSVERSE_MODE = re.compile(
    r"(?i)\b(?:dipol(?:e|ar)|quadrupol(?:e|ar)|transverse|horizontal|vertical|(?:t[em]|hem)[ _]?[1-9]\d)"
)
COMPONENT_ALIASES = {"x": "dipolar_x", "y": "dipolar_y", "z": "longitudinal", "long": "longitudinal"}
MAX_SHUNT_MISMATCH = 0.05  # Between the columns R and (R/Q)·Q, relative. It allows for rounding.


def read_resonator_table(path: Path, component: Component | None, options: TableOptions) -> list[Keys]:
    """Return the keys of one resonator for each row. `component` is the case's, if it gives one."""
    table = read_columns(path, _build_vocabulary(None))
    table = table.with_labels(options.columns) if options.columns else table
    quality_column = table.find_column(Role.QUALITY)
    strength_columns = list(filter(None, map(table.find_column, (Role.SHUNT_IMPEDANCE, Role.R_OVER_Q))))
    if not (quality_column and strength_columns):
        table.reject(f"it needs columns of frequency, shunt impedance or R/Q, and Q; {ADVICE}")
    _validate_unused_columns(table)
    frequency = parse_frequencies(table, "frequency_unit", options.frequency_unit)
    table.get_unit(quality_column, [])  # Q has none.
    quality = table.parse_values(quality_column)
    if (is_invalid := np.minimum(frequency, quality) <= 0).any():
        table.reject_row(quality_column, int(is_invalid.argmax()), "the frequency and Q must be above 0")
    components = _parse_components(table, strength_columns[0], component, options)
    _validate_azimuthal_order(table, components)
    shunt_impedance, *alternatives = (
        _parse_shunt_impedances(table, column, quality, components, options) for column in strength_columns
    )
    for product in alternatives:
        if (is_mismatch := ~np.isclose(product, shunt_impedance, rtol=MAX_SHUNT_MISMATCH, atol=0)).any():
            row = int(is_mismatch.argmax())
            cause = f"R is {shunt_impedance[row]:g}, but R/Q times Q is {product[row]:g}; {ADVICE}"
            table.reject_row(quality_column, row, cause)
    keys = ("component", "frequency", "shunt_impedance", "quality")
    rows = zip(components, frequency, shunt_impedance, quality, strict=True)
    return [dict(zip(keys, row, strict=True)) for row in rows]


def _build_vocabulary(component: Component | None) -> Vocabulary:
    """The label of R may have the subscripts of `component`, or of any component if that is None."""
    subscripts = "|".join(map(get_component_words, [component] if component else Component))
    strength = rf"r(?:s|sh|shunt)?(?:{subscripts})?|s|sh|shunt|impedance|resistance|circuit|{subscripts}"
    words: dict[Role | None, str] = {
        Role.FREQUENCY: FREQUENCY_WORDS,
        Role.QUALITY: rf"q(?:0|l|loaded)?|0|l|(?:un)?loaded|quality|factor|{DIMENSIONLESS_WORDS}",
        Role.SHUNT_IMPEDANCE: strength,
        Role.R_OVER_Q: f"{R_OVER_Q}|{strength}",
    }
    quantity = f"a quantity of a {component or ''} resonator".replace("  ", " ")
    return Vocabulary(quantity, PATTERNS, words, ADVICE, (*UNSUPPORTED_QUANTITIES, LINAC_DEFINITION))


def _validate_unused_columns(table: ColumnTable) -> None:
    """Reject a column without a role, such as a count or a coupling factor, unless it is informational."""
    for column in table.columns:
        if not (column.label.find_role(PATTERNS) or INFORMATIONAL_LABEL.search(column.label.name)):
            table.reject(f'column {column.index + 1}, "{column.label.text}", is not understood; {ADVICE}')


def _parse_components(
    table: ColumnTable, strength_column: Column, component: Component | None, options: TableOptions
) -> list[Component]:
    """Return the component of each row: from its column, or the case's `component`, or longitudinal."""
    if column := table.find_column(Role.COMPONENT):
        return [_parse_component(table, column, row, component) for row in range(len(column.cells))]
    if component is None:
        unit = get_impedance_unit(table, strength_column, options)
        if (unit and unit.kind is UnitKind.IMPEDANCE_PER_LENGTH) or re.search(
            r"⊥|\b(r?[txy]|perp|trans\w*)\b", strength_column.label.name
        ):
            table.reject(
                f'"{strength_column.label.text}" is transverse; give its plane, as in component = "dipolar_y"'
            )
        cells = (cell for column in table.columns if not column.is_numeric for cell in column.cells)
        if match := next(filter(None, map(TRANSVERSE_MODE.search, [*table.titles, *cells])), None):
            table.reject(
                f'"{match.string.strip()[:40]}" may denote transverse modes; give a column "component", or '
                'the key, as in component = "dipolar_y" or "longitudinal"'
            )
    return [component or Component.LONGITUDINAL] * len(strength_column.cells)


def _parse_component(table: ColumnTable, column: Column, row: int, expected: Component | None) -> Component:
    try:
        component = Component(match_name(column.cells[row], Component, COMPONENT_ALIASES))
    except ValueError as error:
        table.reject_row(column, row, str(error))
    if expected not in (None, component):
        table.reject_row(column, row, f"the component is {component}, but `component` is {expected}")
    return component


def _validate_azimuthal_order(table: ColumnTable, components: list[Component]) -> None:
    if column := table.find_column(Role.AZIMUTHAL_ORDER):
        for row, (order, component) in enumerate(zip(table.parse_values(column), components, strict=True)):
            if not ((order == 0 and not component.is_transverse) or (order == 1 and component in DIPOLAR)):
                cause = (
                    f"the azimuthal order is {order:g}, but the component is {component}; order 0 is "
                    'longitudinal, and order 1 needs a column "component", or component = "dipolar_y" or '
                    '"dipolar_x"'
                )
                table.reject_row(column, row, cause)


def _parse_shunt_impedances(
    table: ColumnTable,
    column: Column,
    quality: np.ndarray,
    components: list[Component],
    options: TableOptions,
) -> np.ndarray:
    """Return R of each row in the unit of its component, from a `column` of R or of R/Q."""
    unit = get_impedance_unit(table, column, options)
    sizes = {}
    for component in dict.fromkeys(components):
        table.validate_label(column, _build_vocabulary(component))
        sizes[component] = compute_unit_size(table, unit, component, options)
    values = table.parse_values(column) * [sizes[component] for component in components]
    return values * quality if column.label.find_role(PATTERNS) is Role.R_OVER_Q else values
