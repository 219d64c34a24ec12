"""Values that carry their errors through sums and products."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

type Factor = complex | np.ndarray

ROUNDING_ERROR = 1e-12  # Relative, of a closed form.


@dataclass(frozen=True, eq=False)
class Estimate:
    """Arrays of one shape. Errors are absolute and add linearly, since they need not be independent."""

    value: np.ndarray
    error: np.ndarray  # Numerical.
    allowed_error: np.ndarray  # The numerical error that the tolerance allows.
    # An array like the others, or a scalar for all: 0 if there is no model error, and NaN if it is unknown.
    model_error: np.ndarray = field(default_factory=lambda: np.zeros(()))

    @classmethod
    def from_closed_form(cls, value: np.ndarray, tolerance: float = ROUNDING_ERROR) -> Estimate:
        """Return `value` with the error of rounding. `tolerance` is relative."""
        return cls(value, ROUNDING_ERROR * abs(value), tolerance * abs(value))

    @classmethod
    def concatenate(cls, estimates: Iterable[Estimate]) -> Estimate:
        """Join `estimates` along their first axis, without their model errors."""
        arrays = zip(*((item.value, item.error, item.allowed_error) for item in estimates), strict=True)
        return cls(*map(np.concatenate, arrays))

    def __add__(self, other: Estimate) -> Estimate:
        return Estimate(
            self.value + other.value,
            self.error + other.error,
            self.allowed_error + other.allowed_error,
            self.model_error + other.model_error,
        )

    def __mul__(self, factor: Factor) -> Estimate:
        modulus = abs(factor)
        model_error = self.model_error * modulus if self.model_error.ndim else self.model_error
        return Estimate(self.value * factor, self.error * modulus, self.allowed_error * modulus, model_error)

    def __getitem__(self, index: int | np.ndarray | slice | tuple[slice | int | list[int], ...]) -> Estimate:
        model_error = self.model_error[index] if self.model_error.ndim else self.model_error
        return Estimate(self.value[index], self.error[index], self.allowed_error[index], model_error)

    def scale_allowed_error(self, factor: float) -> Estimate:
        return replace(self, allowed_error=self.allowed_error * factor)

    def add_input_error(self, error: np.ndarray) -> Estimate:
        """Add an `error` that is due to the input. The tolerance allows it, since no solver can reduce it."""
        return replace(self, error=self.error + error, allowed_error=self.allowed_error + error)

    def sum_rows(self) -> Estimate:
        return Estimate(*map(np.sum, (self.value, self.error, self.allowed_error, self.model_error)))

    @property
    def total_error(self) -> np.ndarray:
        """The numerical error plus the model error, where that is known."""
        return self.error + np.nan_to_num(self.model_error)

    @property
    def exceeds_tolerance(self) -> np.ndarray:
        """Where the error is larger than allowed, or is NaN."""
        return ~(self.error <= self.allowed_error)
