"""A measured relative permittivity or permeability against frequency."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from ...physics.constants import EPSILON_0
from .columns import Column, ColumnTable, read_columns
from .frequency_table import (
    apply_default_labels,
    list_labels,
    parse_complex_values,
    parse_frequencies,
    sort_samples,
)
from .label_units import UnitKind
from .labels import (
    COMPLEX_PATTERNS,
    DIMENSIONLESS_WORDS,
    FREQUENCY_WORDS,
    PART_WORDS,
    UNCERTAINTY_PATTERNS,
    Role,
    RolePatterns,
    Vocabulary,
)

type Quantity = Literal["permittivity", "permeability"]

SYMBOLS = {
    "permittivity": r"ε|\b(eps|permittivity|dielectric|dk\b|er?\b)",
    "permeability": r"μ|\b(mu|permeability|ur?\b)",
}
PATTERNS: RolePatterns = (
    *UNCERTAINTY_PATTERNS,
    (None, r"χ|\b(chi|susceptibility)\b"),
    (Role.LOSS_TANGENT, r"\b(tan|tg|df\b|dissipation)|''.*/"),
    (Role.CONDUCTIVITY, r"σ|\b(sigma|conductivity)\b"),
    (Role.IMAGINARY, r"''|\b(loss|second|pp|double prime|(mu|eps|epsilon) ?(2|i|im|pp))\b"),
    *COMPLEX_PATTERNS,
    (Role.REAL, rf"'|\bprime\b|{'|'.join(SYMBOLS.values())}"),
)
_SYMBOL = r"(?:ε|epsilon|eps|e|μ|mu|u)"
# The index s denotes the series model of ferrite data sheets, which is impxde's.
_QUANTITY = (
    rf"/ ?{_SYMBOL} ?0|\( ?(?:f|w|omega)\)|{_SYMBOL}[rs]?|r|s|rel|relative|complex|permittivity|permeability"
    rf"|dielectric|electric|magnetic|constant|measured|data|{DIMENSIONLESS_WORDS}"
)
WORDS: dict[Role | None, str] = {
    Role.FREQUENCY: FREQUENCY_WORDS,
    Role.REAL: rf"{_SYMBOL}?r?(?:1|p|prime|{PART_WORDS[Role.REAL]})|'|dk|{_QUANTITY}",
    Role.IMAGINARY: (
        rf"{_SYMBOL}?r?(?:2|i|pp|{PART_WORDS[Role.IMAGINARY]})|''|loss|factor|second|double|prime|{_QUANTITY}"
    ),
    Role.MAGNITUDE: rf"{PART_WORDS[Role.MAGNITUDE]}|\||{_QUANTITY}",
    Role.PHASE: rf"{PART_WORDS[Role.PHASE]}|{_QUANTITY}",
    Role.LOSS_TANGENT: (
        rf"'' ?/ ?{_SYMBOL} ?r? ?'(?!')|(?:tan|tg)?(?:δ|delta|d)[emμε]?|tan|tg|tangent|m|loss|df|dissipation"
        rf"|factor|{_QUANTITY}"
    ),
    Role.CONDUCTIVITY: "σ|sigma|conductivity|electric|electrical|ac|eff|effective",
    None: _QUANTITY,
}
ADVICE = "write a header such as f [Hz], real, loss"
# The fractions of the first positive frequency at which the line from a row at 0 Hz is sampled.
LOW_FREQUENCY_FRACTIONS = np.geomspace(1e-10, 1, 41)[:-1]


def read_material_table(path: Path, quantity: Quantity) -> np.ndarray:
    """Return rows of (frequency in Hz, real part, loss part), by increasing frequency above 0."""
    table = read_columns(path, Vocabulary(f"a relative {quantity}", PATTERNS, WORDS, ADVICE))
    table = apply_default_labels(_select_quantity(table, quantity))
    frequency = parse_frequencies(table)
    samples = sort_samples(table, frequency, _parse_values(table, quantity, frequency))
    frequency, real, loss = samples.frequency, samples.values.real, samples.values.imag
    loss = loss if loss.sum() >= 0 else -loss  # The sign of the imaginary part is a convention.
    if (loss < 0).any():
        cause = "the loss part has the opposite sign to the other rows, which would be a gain"
        table.reject_row(table.columns[0], samples.rows[loss.argmin()], cause)
    rows = np.column_stack([frequency, real, loss + 0.0])
    if frequency[0] == 0:  # The interpolation is in log f, which cannot reach 0 Hz.
        rows = np.vstack([rows[0] + np.outer(LOW_FREQUENCY_FRACTIONS, rows[1] - rows[0]), rows[1:]])
    return rows


def _select_quantity(table: ColumnTable, quantity: Quantity) -> ColumnTable:
    """Drop the columns of the other quantity, since one measurement often gives both."""
    (other,) = set(SYMBOLS) - {quantity}
    kept = [column for column in table.columns if not re.search(SYMBOLS[other], column.label.name)]
    if len(kept) < min(2, len(table.columns)):
        table.reject(f"its columns {list_labels(table)} are a {other}, not a {quantity}")
    return replace(table, columns=kept)


def _parse_values(table: ColumnTable, quantity: Quantity, frequency: np.ndarray) -> np.ndarray:
    def get_unit_size(column: Column) -> float:
        table.get_unit(column, [])  # A relative value has none.
        return 1.0

    if (values := parse_complex_values(table, get_unit_size)) is not None:
        return values
    real_column, tangent_column, conductivity_column = (
        table.find_column(role) for role in (Role.REAL, Role.LOSS_TANGENT, Role.CONDUCTIVITY)
    )
    if real_column and tangent_column:
        real, tangent = (
            table.parse_values(column) * get_unit_size(column) for column in (real_column, tangent_column)
        )
        return real * (1 + 1j * tangent)
    if not (real_column and conductivity_column and quantity == "permittivity"):
        table.reject(
            f"the columns {list_labels(table)} lack the real part or the loss of a {quantity}; {ADVICE}"
        )
    if not frequency.all():
        cause = "a conductivity has no loss part at 0 Hz; remove the row"
        table.reject_row(conductivity_column, int(abs(frequency).argmin()), cause)
    unit = table.get_unit(conductivity_column, [UnitKind.CONDUCTIVITY])
    conductivity = table.parse_values(conductivity_column) * (unit.size if unit else 1)
    real = table.parse_values(real_column) * get_unit_size(real_column)
    return real + 1j * conductivity / (2 * np.pi * frequency * EPSILON_0)
