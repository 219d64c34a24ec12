"""The keys that describe a material, in `[materials]`, a layer or a region."""

import math
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from ..physics.catalogue import ALIASES, CATALOGUE, build_copper
from ..physics.materials import PERFECT, VACUUM, Material, MeasuredProperty
from .readers.material_table import Quantity, read_material_table
from .table import CaseTable, match_name, normalize_name
from .units import Number, build_quantity_validator, is_number, parse_quantity

MAX_RELATIVE_PROPERTY = 1e9  # Relative permittivity or permeability.
PropertyRows = tuple[tuple[float, float, float], ...]  # Frequency in Hz, real part and loss part.
COPPER_STATE_KEYS = ("temperature", "rrr", "magnetic_field")


def _build_property_validator(name: Quantity, minimum: float) -> BeforeValidator:
    """Return a validator for the property `name`: a number of at least `minimum`, rows, or a file.

    A file is replaced by its rows, so that a stored case needs no file.
    """

    def parse_property(value: object) -> object:
        if isinstance(value, Path) or (isinstance(value, str) and not is_number(value)):
            value = read_material_table(Path(value), name)
        if not isinstance(value, list | tuple | np.ndarray):
            if not minimum <= (number := parse_quantity(value, "number")) <= MAX_RELATIVE_PROPERTY:
                raise ValueError(
                    f"must be between {minimum:g} and {MAX_RELATIVE_PROPERTY:g} (got {number:g})"
                )
            return number
        rows = np.array(value, float)
        if rows.ndim != 2 or rows.shape[1] != 3 or len(rows) < 2 or not np.isfinite(rows).all():
            raise ValueError("needs at least two rows of frequency, real part and loss part")
        frequency, _, loss = rows.T
        if frequency[0] <= 0 or (np.diff(frequency) <= 0).any():
            raise ValueError("its frequencies must be above zero and increasing, and each given once")
        if (loss < 0).any():
            raise ValueError(
                f"the loss part is negative at {frequency[loss.argmin()]:g} Hz, which would be a gain"
            )
        return rows.tolist()

    return BeforeValidator(parse_property)


class MaterialTable(CaseTable):
    """A named `material`, or else vacuum. The other keys override its properties."""

    material: str | None = None
    conductivity: Annotated[float, Field(ge=0, le=1e20), build_quantity_validator("conductivity")] | None = (
        None
    )
    resistivity: (
        Annotated[float, Field(ge=1e-20), build_quantity_validator("resistivity", infinite=True)] | None
    ) = None
    relaxation_time: Annotated[float, Field(ge=0, le=1), build_quantity_validator("time")] | None = None
    permittivity: Annotated[float | PropertyRows, _build_property_validator("permittivity", 1)] | None = None
    loss_tangent: Annotated[Number, Field(ge=0, le=1e3)] | None = None
    permeability: Annotated[float | PropertyRows, _build_property_validator("permeability", 1e-9)] | None = (
        None
    )
    permeability_cutoff: (
        Annotated[float, Field(gt=0), build_quantity_validator("frequency", infinite=True)] | None
    ) = None
    temperature: Annotated[float, Field(ge=1, le=1300), build_quantity_validator("temperature")] | None = None
    rrr: Annotated[Number, Field(ge=2, le=1e4)] | None = None
    magnetic_field: (
        Annotated[float, Field(ge=0, le=50), build_quantity_validator("magnetic field")] | None
    ) = None

    @model_validator(mode="after")
    def _validate_keys(self) -> Self:
        if self.conductivity is not None and self.resistivity is not None:
            raise ValueError("give conductivity or resistivity, not both")
        if not set(self._collect_given_values()) & {
            "material",
            "conductivity",
            "permittivity",
            "permeability",
        }:
            raise ValueError("give material, conductivity or resistivity")
        for property_key, model_key in (
            ("permittivity", "loss_tangent"),
            ("permeability", "permeability_cutoff"),
        ):
            if isinstance(getattr(self, property_key), tuple) and getattr(self, model_key) is not None:
                raise ValueError(f"{model_key} does not apply to a measured {property_key}")
        return self

    def _collect_given_values(self) -> dict[str, object]:
        """Return the keys that are set, with `resistivity` converted to `conductivity`."""
        given = {
            key: value for key in MaterialTable.model_fields if (value := getattr(self, key)) is not None
        }
        if (resistivity := self.resistivity) is not None:
            del given["resistivity"]
            given["conductivity"] = 0.0 if math.isinf(resistivity) else 1 / resistivity
        return given

    def build_material(self, case_materials: Mapping[str, MaterialTable]) -> Material:
        """Return the material. A name in `case_materials` takes precedence over one in the catalogue."""
        keys = self._collect_given_values()
        label = name = self.material
        remaining = {normalize_name(key): table for key, table in case_materials.items()}
        while name is not None and normalize_name(name) in remaining:
            table = remaining.pop(normalize_name(name))
            keys = table._collect_given_values() | keys
            name = table.material
        if name is not None:
            name = match_name(name, [*CATALOGUE, *remaining], ALIASES)
        state = {key: float(str(keys[key])) for key in COPPER_STATE_KEYS if key in keys}
        if state and (name != "copper" or "conductivity" in keys):
            raise ValueError(
                f'{next(iter(state))} applies to material = "copper", without conductivity or resistivity'
            )
        base = build_copper(**state) if state else CATALOGUE[name].material if name else VACUUM
        changes = {key.name: keys[key.name] for key in fields(Material) if key.name in keys}
        if changes and base == PERFECT:
            raise ValueError(f"{next(iter(changes))} does not apply to a perfect conductor")
        changes = {
            key: MeasuredProperty(value) if isinstance(value, tuple) else value
            for key, value in changes.items()
        }
        return replace(base, **changes, name=label or "")  # type: ignore[arg-type]
