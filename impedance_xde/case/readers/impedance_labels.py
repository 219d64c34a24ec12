"""The words and units that impedance tables and resonator lists have in common."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...physics.components import Component
from .columns import Column, ColumnTable
from .label_units import Unit, UnitKind
from .labels import LOGARITHMIC_SCALE, Role, RolePatterns

IMPEDANCE_KINDS = (UnitKind.IMPEDANCE, UnitKind.IMPEDANCE_PER_LENGTH)
R_OVER_Q = r"\br ?(?:s|sh|shunt|t|perp|⊥|∥)? ?(?:(?:/|-|over|upon|on|by|o) ?| )q(?: ?[0l])?\b"
QUALITY_PATTERNS: RolePatterns = (
    (Role.R_OVER_Q, R_OVER_Q),
    (Role.QUALITY, r"^q(?:[0le]|ext|loaded)?\b|\bquality\b|\b(?:(?:un)?loaded|external) q\b"),
)
UNSUPPORTED_QUANTITIES = (
    LOGARITHMIC_SCALE,
    (
        r"\b(?:re|im)?z[^\s/]*(?: [^\s/]{1,12})?\s*(?:/|\bover\b)\s*[np]\b",
        "it holds Z/n, not Z; multiply each row by its frequency over the revolution frequency",
    ),
    (
        r"\bper[ -](?:unit[ -](?:of )?)?(?:length|met(?:er|re))\b|\bper m\b|\bz ?/ ?l\b"
        r"|§ ?/ ?[cm]?m(?:\^?2)?\b",
        "it holds an impedance per length; multiply the values by the length, and remove that statement",
    ),
)

LONGITUDINAL_WORDS = r"longitudinal|long|l|parallel|par|∥|\|\||z"
TRANSVERSE_WORDS = "transverse|trans|tr|t|perp|⊥"
PLANE_WORDS = {"x": "x|horizontal|hor|h", "y": "y|vertical|vert|ver|v", "xy": "xy", "yx": "yx"}
TERM_WORDS = {
    "dipolar": "dipolar|dipole|dip|driving",
    "quadrupolar": "quadrupolar|quadrupole|quad|detuning",
    "constant": "constant|const|cst",
}


@dataclass(frozen=True)
class TableOptions:
    """What the case states about a file."""

    frequency_unit: str | None = None
    unit: str | None = None
    source_offset: float | None = None  # In metres.
    columns: Sequence[str] | None = None


def get_component_words(component: Component) -> str:
    """Return a regular expression for the words and subscripts that are consistent with `component`."""
    if not component.is_transverse:
        return LONGITUDINAL_WORDS
    term, plane = component.split("_")
    return f"{TERM_WORDS[term]}|{PLANE_WORDS[plane]}|{TRANSVERSE_WORDS}"


def get_impedance_unit(table: ColumnTable, column: Column, options: TableOptions) -> Unit | None:
    """Return the unit of `column`, or else of another impedance column, since a header may state it once."""
    if not column.label.unit:
        units = (other.label.unit for other in table.columns)
        shared = next((unit for unit in units if unit and unit.kind in IMPEDANCE_KINDS), None)
        column = replace(column, fallback_unit=shared)
    return table.get_unit(column, IMPEDANCE_KINDS, "unit", options.unit)


def compute_unit_size(
    table: ColumnTable, unit: Unit | None, component: Component, options: TableOptions
) -> float:
    """Return the factor from values in `unit` to the unit of `component`, which is Ω or Ω/m."""
    size = unit.size if unit else 1.0
    is_per_length = unit.kind is UnitKind.IMPEDANCE_PER_LENGTH if unit else None
    if options.source_offset is not None:
        if component.order != 2 or is_per_length:
            table.reject("`source_offset` applies only to a dipolar or quadrupolar impedance in Ohm")
        return size / options.source_offset
    if unit and is_per_length != (component.order == 2):
        advice = "multiply it by the length" if is_per_length else "give `source_offset` to divide it by"
        table.reject(f"it states {unit.text}, but {component} is in {component.unit}; {advice}")
    return size
