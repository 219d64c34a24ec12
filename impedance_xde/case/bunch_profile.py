"""`beam.bunch_profile`: a named shape, or the rows of a file."""

from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from ..impedance.bunch import BunchProfile
from ..impedance.profile_fit import build_interpolant, fit_profile
from .file_keys import is_file
from .readers.bunch_profile import MIN_ROW_COUNT, read_bunch_profile
from .table import ONE_OR_MANY, CaseTable, build_name_validator, match_name
from .units import Number

GAUSSIAN = "gaussian"
SHAPES: dict[str, Callable[[np.ndarray], np.ndarray]] = {  # The density from -1 to 1.
    "parabolic": lambda x: 1 - x**2,
    "cosine-squared": lambda x: np.cos(np.pi * x / 2) ** 2,
}
SHAPE_ROW_COUNT = 4001
MAX_ROW_COUNT = 200_000


class ProfileFile(CaseTable):
    """A profile's `file`, with the column names and the direction that the file does not state."""

    file: Path
    columns: Annotated[tuple[str, ...], Field(min_length=2)] | None = None
    head: Annotated[str, build_name_validator("low", "high")] | None = None


class ProfileTable(CaseTable):
    """`rows` of (time or distance in SI units, density), from head to tail. A stored case contains them."""

    name: str = "rows"
    axis: Annotated[str, build_name_validator("time", "length")] = "time"
    is_current: bool = False  # Whether the density is in amperes.
    rows: Annotated[
        tuple[tuple[Number, Number], ...],
        Field(min_length=MIN_ROW_COUNT, max_length=MAX_ROW_COUNT),
        ONE_OR_MANY,
    ]

    @model_validator(mode="after")
    def _validate_rows(self) -> Self:
        axis, density = np.array(self.rows).T
        if (np.diff(axis) <= 0).any() or density.sum() <= 0:
            raise ValueError(f"{self.name} needs an increasing {self.axis} and a positive density")
        return self

    @cached_property
    def unscaled_profile(self) -> BunchProfile:
        """The profile in the unit of `axis`."""
        axis, density = np.array(self.rows).T
        try:
            return fit_profile(axis, density)
        except ValueError as error:
            raise ValueError(f"bunch_profile: in {self.name}, {error}") from None

    def build_profile(self, speed: float) -> BunchProfile:
        """Return the profile in seconds, at `speed` in m/s."""
        profile = self.unscaled_profile
        return profile if self.axis == "time" else profile.scale_time(1 / speed)

    def compute_charge(self, speed: float) -> float | None:
        """Return the integral of the current in coulombs, at `speed` in m/s, if the rows are a current."""
        if not self.is_current:
            return None
        axis, current = np.array(self.rows).T
        integral = build_interpolant(axis, current).integrate(axis[0], axis[-1])
        return float(integral if self.axis == "time" else integral / speed)


def parse_bunch_profile(value: object) -> ProfileTable | str:
    """Return the name of a shape, or the table that `value` holds or whose file it names."""
    if isinstance(value, Path) or is_file("beam.bunch_profile", value):
        value = {"file": value}
    if not isinstance(value, dict | ProfileTable):
        return match_name(value, [GAUSSIAN, *SHAPES])
    if isinstance(value, ProfileTable) or "rows" in value:
        return ProfileTable.model_validate(value)
    source = ProfileFile.model_validate(value)
    rows, axis, is_current = read_bunch_profile(source.file, source.columns, source.head)
    return ProfileTable(name=source.file.name, axis=axis, is_current=is_current, rows=rows.tolist())


@cache
def build_unit_shape(name: str) -> BunchProfile:
    """Return the profile of `SHAPES[name]` with an rms duration of 1."""
    x = np.linspace(-1, 1, SHAPE_ROW_COUNT)
    profile = fit_profile(x, SHAPES[name](x), is_exact=True)
    return profile.scale_time(1 / profile.duration)
