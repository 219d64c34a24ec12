"""The current or line density of a bunch against time or position."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...impedance.profile_fit import estimate_noise
from ..units import PREFIXES, get_unit_size_in_si
from .columns import Column, ColumnTable, read_columns
from .label_units import normalize_text
from .labels import UNCERTAINTY_PATTERNS, Role, RolePatterns, Vocabulary, parse_label

MIN_ROW_COUNT = 8
# A negative value is noise within this many standard deviations plus this fraction of the peak.
NOISE_LIMIT_IN_SIGMAS, NOISE_LIMIT_FRACTION = 5.0, 0.005
SIGMA_OVER_MEDIAN = 1.483  # Of the modulus of a normal variable.

PATTERNS: RolePatterns = (
    *UNCERTAINTY_PATTERNS,
    (
        Role.LINE_DENSITY,
        r"λ|^\W*i\b|\b(current|density|lambda|rho|counts?|intensity|profile|charge|weights?)\b",
    ),
    (Role.TIME, r"^\W*(d?t|tau|τ)\b|\b(time|delay)\b"),
    (Role.POSITION, r"^\W*(d?z|s|ct|zeta|ζ)\b|\bposition\b"),
)
_AXIS_WORDS = "bin|cent(?:er|re)s?|slice|longitudinal|relative|arrival"
WORDS: dict[Role | None, str] = {
    Role.TIME: f"d?t|tau|τ|time|delay|{_AXIS_WORDS}",
    Role.POSITION: f"d?z|s|ct|zeta|ζ|position|{_AXIS_WORDS}",
    Role.LINE_DENSITY: (
        "λ|i|current|density|lambda|rho|counts?|intensity|profile|charge|weights?|line|linear|beam|bunch"
        "|slice|particles?|normali[sz]ed|[tzs]"
    ),
}
ADVICE = (
    "name the columns with their units, as in "
    'bunch_profile = { file = "...", columns = ["time [ps]", "current [A]"] }'
)
VOCABULARY = Vocabulary("a column of a bunch profile", PATTERNS, WORDS, ADVICE)
# The ways to write a unit after a name: in brackets, or after "in", a slash, an underscore or a space.
UNIT_SUFFIXES = (r"(.*?)\s*[\[(]([^\[(]*)[\])]", r"(.*?)(?:\s+in\s+|\s*/\s*)(.+)", r"(.*)[\s_](\S+)")
CURRENT_UNIT = re.compile(r"(?P<prefix>[pnuμmkM]?)(?:A|[aA]mp(?:ere)?s?)|(?P<lowercase>k?)a")
# The units of a density whose scale is not used.
SHAPE_UNIT = re.compile(
    r"(?i)a\.? ?u\.?|arb(?:\.|itrary)?(?: ?u(?:\.|nits?))?|[-1%]"
    r"|(?:1|[fpnuμm]?C|counts?)(?: ?/ ?(?:[fpnuμmc]?[sm]|bin))?"
)


class ProfileRows(NamedTuple):
    rows: np.ndarray  # Of (time in seconds or distance in metres, density), from the head to the tail.
    axis: str  # "time" or "length".
    is_current: bool  # Whether the density is in amperes.


class _Unit(NamedTuple):
    kind: str  # "time", "length", "current", or "shape" for a density without a scale.
    size: float  # In SI units.


def read_bunch_profile(path: Path, columns: Sequence[str] | None, head: str | None) -> ProfileRows:
    """`columns` replace the header's names. `head` is "low" or "high": the end of the axis that leads."""
    table = read_columns(path, VOCABULARY)
    table = table.with_labels(columns) if columns else table
    axis_column = table.find_column(Role.TIME) or table.find_column(Role.POSITION)
    density_column = table.find_column(Role.LINE_DENSITY)
    if not (axis_column and density_column):
        table.reject(f"it needs a column of time or position, and one of current or line density; {ADVICE}")
    axis_unit = _get_unit(table, axis_column, ("time", "length"))
    density_unit = _get_unit(table, density_column, ("current", "shape")) or _Unit("shape", 1.0)
    if not axis_unit:
        table.reject(f'"{axis_column.label.text}" has no unit of time or length; {ADVICE}')
    is_time = axis_unit.kind == "time" and table.get_role(axis_column) is Role.TIME
    if not head and (not is_time or re.search(r"(?i)\b(head|tail)\b", " ".join(table.titles))):
        table.reject(
            f'the direction of "{axis_column.label.text}" is ambiguous; write bunch_profile = '
            '{ file = "...", head = "high" } if the bunch\'s head is at its highest values, or head = "low"'
        )
    axis = table.parse_values(axis_column) * axis_unit.size * (-1 if head == "high" else 1)
    density = table.parse_values(density_column) * density_unit.size
    unique_axis, rows, inverse = np.unique(axis, return_index=True, return_inverse=True)
    if (is_conflict := density != density[rows][inverse]).any():
        cause = f"an earlier row has the same {table.get_role(axis_column)} and another density"
        table.reject_row(axis_column, int(is_conflict.argmax()), cause)
    if len(rows) < MIN_ROW_COUNT:
        table.reject(f"a bunch profile needs at least {MIN_ROW_COUNT} distinct rows (got {len(rows)})")
    _validate_sign(table, density_column, unique_axis, density[rows], rows)
    return ProfileRows(
        np.column_stack([unique_axis, density[rows]]), axis_unit.kind, density_unit.kind == "current"
    )


def _validate_sign(
    table: ColumnTable, column: Column, axis: np.ndarray, density: np.ndarray, rows: np.ndarray
) -> None:
    """Reject a `density` that is zero, or negative beyond its noise. `rows` are its indices in `column`."""
    if not density.any():
        table.reject(f'"{column.label.text}" is 0 in every row')
    noise = SIGMA_OVER_MEDIAN * np.median(abs(estimate_noise(axis, density)))
    if density.min() < -NOISE_LIMIT_IN_SIGMAS * noise - NOISE_LIMIT_FRACTION * abs(density).max():
        row = int(rows[density.argmin()])
        advice = (
            'if the sign is that of the charge, write "-current" in `columns`'
            if density.sum() < 0
            else "subtract the baseline, or remove the rows outside the bunch"
        )
        cause = f'"{column.label.text}" is negative beyond its noise (got {column.cells[row]}); {advice}'
        table.reject_row(column, row, cause)


def _get_unit(table: ColumnTable, column: Column, kinds: Sequence[str]) -> _Unit | None:
    """Return the unit of `column`, one of `kinds`, from `columns` or the header. Other words are rejected."""
    name, unit = _split_unit(column.label.text, kinds)
    if unknown_words := VOCABULARY.find_unknown_words(parse_label(name)):
        table.reject(f'"{unknown_words}" in "{column.label.text}" is not a known unit or word; {ADVICE}')
    table.validate_label(Column(column.index, parse_label(name), [], []), VOCABULARY)
    header = column.replaced_label.text if column.replaced_label else ""
    _, header_unit = _split_unit(header, kinds)
    if unit and header_unit and unit != header_unit:
        table.reject(f'"{header}" in the file and "{column.label.text}" in `columns` have different units')
    return unit or header_unit


def _split_unit(label: str, kinds: Sequence[str]) -> tuple[str, _Unit | None]:
    """Return `label` without its unit, and that unit if it is one of `kinds`."""
    for pattern in UNIT_SUFFIXES:
        match = re.fullmatch(pattern, label.strip())
        if match and (unit := _parse_unit(match[2].strip(), kinds)):
            return match[1], unit
    return label, None


def _parse_unit(text: str, kinds: Sequence[str]) -> _Unit | None:
    text = text.replace("\N{MICRO SIGN}", "μ")
    if "current" in kinds:
        if match := CURRENT_UNIT.fullmatch(text):
            return _Unit("current", 10.0 ** PREFIXES[match["prefix"] or match["lowercase"] or ""])
        return _Unit("shape", 1.0) if SHAPE_UNIT.fullmatch(text) else None
    for kind in kinds:
        with suppress(ValueError):
            return _Unit(kind, get_unit_size_in_si(normalize_text(text).replace("mu ", "u") or "?", kind))
    return None
