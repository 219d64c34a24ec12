"""The `[frequency]` and `[wake]` tables."""

from typing import Annotated, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from .table import ONE_OR_MANY, CaseTable, build_name_validator
from .units import UNITS, Frequency, Integer, parse_quantity

MAX_ROWS = 1_000_000
Spacing = Annotated[
    str, build_name_validator("log", "linear", aliases={"logarithmic": "log", "lin": "linear"})
]


class Range[Value](CaseTable):
    """`start`, `stop`, `points` and `spacing`; or `values`."""

    start: Value | None = None
    stop: Value | None = None
    points: Annotated[Integer, Field(ge=1, le=MAX_ROWS)] | None = None
    spacing: Spacing | None = None
    values: Annotated[tuple[Value, ...], Field(min_length=1, max_length=MAX_ROWS), ONE_OR_MANY] | None = None

    @model_validator(mode="after")
    def _validate_keys(self) -> Self:
        required = ("start", "stop", "points")
        keys = (*required, "spacing")
        if self.values is None:
            self.validate_key_usage("a range without values", keys, required, optional=["spacing"])
        elif any(getattr(self, key) is not None for key in keys):
            raise ValueError("give either values, or start, stop and points")
        return self

    def build_values(self, start: float, stop: float) -> np.ndarray:
        """Return `points` values from `start` to `stop`, which are the ends of the range in SI units."""
        assert self.points
        if self.points == 1 and start != stop:
            raise ValueError(f"points must be at least 2 for a range from {start:g} to {stop:g} (got 1)")
        if self.spacing == "linear":
            return np.linspace(start, stop, self.points)
        if start * stop <= 0:
            raise ValueError(
                f'the range from {start:g} to {stop:g} includes zero, and needs spacing = "linear"'
            )
        return np.geomspace(start, stop, self.points)


class Frequencies(Range[Frequency]):
    @model_validator(mode="after")
    def _validate_range(self) -> Self:
        self.compute_frequencies()
        return self

    def compute_frequencies(self) -> np.ndarray:
        return self.build_values(self.start, self.stop) if self.start and self.stop else np.array(self.values)


def parse_time_or_length(value: object) -> float | str:
    """Return a time in seconds, or a length as text, since its conversion needs the beam's speed."""
    if isinstance(value, str) and value.strip().lower().endswith((*UNITS["length"],)):
        return f"{parse_quantity(value, 'length')!r} m"
    return parse_quantity(value, "time")


def convert_to_seconds(delay: float | str, speed: float) -> float:
    """Return `delay`, from `parse_time_or_length`, in seconds at `speed`, in m/s."""
    return parse_quantity(delay, "length") / speed if isinstance(delay, str) else delay


Delay = Annotated[float | str, BeforeValidator(parse_time_or_length)]


class Times(Range[Delay]):
    def compute_times(self, speed: float) -> np.ndarray:
        """Return the times in seconds. Lengths are divided by `speed`, in m/s."""
        times = [convert_to_seconds(delay or 0.0, speed) for delay in self.values or (self.start, self.stop)]
        return np.array(times) if self.values else self.build_values(*times)
