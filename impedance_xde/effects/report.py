"""What the calculations of effects hand back."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
from pydantic import JsonValue

from ..impedance.broadband import Samples
from ..physics.components import Part

type Effects = dict[str, JsonValue]

PLANE_NAMES = ("x", "y")
TOLERANCE = 0.01  # Relative, of the truncation of modes, and of each iterative solution.


@dataclass
class EffectsReport:
    values: Effects = field(default_factory=dict)  # The entries of `effects.json`.
    tables: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)  # Columns, by the table's name.
    missed: list[str] = field(default_factory=list)  # The keys of the values that have not converged.
    missing_inputs: dict[str, str] = field(default_factory=dict)  # The key that each absent value needs.

    def add_value(
        self, key: str, value: float | None, error: float | None, is_converged: bool = True
    ) -> None:
        """None stands for a threshold that does not exist, or a value that could not be computed."""
        self.values |= {
            key: None if value is None else float(value) + 0,
            f"{key}_error": error and float(error),
        }
        self.missed += [] if is_converged else [key]

    def add_threshold(
        self, key: str, numerator: float, drive: float, error: float, is_converged: bool = True
    ) -> None:
        """Add `numerator`/`drive`, or None if `drive` is not above its `error`."""
        threshold = numerator / drive if drive > error else None
        self.add_value(key, threshold, threshold and threshold * error / (drive - error), is_converged)

    def add_parts(
        self, key: str, parts: Mapping[Part, Samples], further_error: float = 0.0, **further_terms: float
    ) -> None:
        """Add the real part of each scalar in `parts` by name, with the total and its error."""
        total = add_samples(parts.values())
        terms = {
            part.value: float(parts[part].value.real) + 0 for part in Part if part in parts
        } | further_terms
        self.values[key] = {
            **terms,
            "total": sum(terms.values()),
            "error": float(total.error.real + further_error),
        }
        self.missed += [key] if total.margin < 0 else []

    def append_rows(self, name: str, **columns: np.ndarray) -> None:
        table = self.tables.setdefault(name, {})
        for key, values in zip(columns, np.broadcast_arrays(*columns.values()), strict=True):
            table[key] = np.concatenate([table[key], values]) if key in table else values


def add_samples(terms: Iterable[Samples]) -> Samples:
    zero = Samples(np.zeros((), complex), np.zeros((), complex), np.zeros(()))
    return Samples(*map(sum, zip(zero, *terms, strict=True)))  # type: ignore[arg-type]


def weight_modes(parts: Mapping[Part, Samples], weights: np.ndarray) -> dict[Part, Samples]:
    """Return the sum of each part over the coupled-bunch modes, with `weights` that are not negative."""
    return {part: Samples(*(array @ weights for array in samples)) for part, samples in parts.items()}
