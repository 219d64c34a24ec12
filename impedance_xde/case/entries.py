"""`[[elements]]`: pipes and lumped devices, of named elements or of the lattice elements that match."""

import fnmatch
import re
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from ..devices.impedance_table import TabulatedImpedance
from ..devices.lumped import LumpedDevice
from ..devices.resonators import Resonator, ResonatorSet
from ..devices.sampled_impedance import SampledImpedance
from ..physics.components import Component
from .pipe import Pipe
from .readers.impedance_labels import TableOptions
from .readers.impedance_table import read_impedance_table
from .readers.resonator_table import read_resonator_table
from .shapes import Chamber
from .table import ONE_OR_MANY, ONE_OR_PAIR, CaseTable, Keys, build_name_validator, match_name
from .units import Frequency, Integer, Length, Number, Position, build_quantity_validator
from .wall import Regions, Wall

MAX_ENTRIES = MAX_RESONATORS = 1000
MAX_TABLE_ROWS = 200_000
MAX_ELEMENT_COUNT = 1_000_000
MAX_NEGATIVE_RESISTANCE = 1e-3  # Relative to the largest |Re Z|. It allows for the rounding of a fit.
ComponentName = Annotated[Component, build_name_validator(*Component)]
ElementName = Annotated[str, Field(min_length=1, max_length=200)]


class ResonatorTable(CaseTable):
    component: ComponentName = Component.LONGITUDINAL
    shunt_impedance: Annotated[float, Field(ge=-1e18, le=1e18), build_quantity_validator("impedance")]
    frequency: Frequency
    quality: Annotated[Number, Field(ge=1e-3, le=1e12)]

    @classmethod
    def preprocess_keys(cls, keys: Keys) -> Keys:
        unit = Component(match_name(keys.get("component", Component.LONGITUDINAL), Component)).unit
        impedance_text = str(keys.get("shunt_impedance")).strip().lower()
        if (
            impedance_text[-1:].isalpha()
            and impedance_text != "none"
            and ("/" in impedance_text) != ("/" in unit)
        ):
            raise ValueError(
                f'the shunt_impedance of this component is in {unit}, and is "{keys["shunt_impedance"]}"'
            )
        return keys

    def build_resonator(self) -> Resonator:
        return Resonator(self.component, self.shunt_impedance, self.frequency, self.quality)


class TableFile(CaseTable):
    """A table's `file`, with the units, source offset and column names that the file does not state."""

    file: Path
    frequency_unit: str | None = None
    unit: str | None = None
    source_offset: Position | None = None
    columns: Annotated[tuple[str, ...], Field(min_length=2)] | None = None

    @classmethod
    def preprocess_keys(cls, keys: Keys) -> Keys:
        columns = keys.get("columns", [])
        if not (isinstance(columns, list | tuple) and all(isinstance(name, str) for name in columns)):
            raise ValueError(
                'columns must name each column in order, as in ["frequency", "imaginary", "real"]'
            )
        return keys

    @model_validator(mode="after")
    def _validate_source_offset(self) -> Self:
        if self.source_offset == 0:
            raise ValueError("source_offset must not be 0")
        return self

    @property
    def options(self) -> TableOptions:
        return TableOptions(self.frequency_unit, self.unit, self.source_offset, self.columns)


class ResonatorFile(TableFile):
    component: ComponentName | None = None


class ImpedanceTable(CaseTable):
    """`rows` of (frequency in Hz, Re Z, Im Z) in Ω or Ω/m. A stored case contains them, and needs no file."""

    name: str
    rows: Annotated[tuple[tuple[Number, Number, Number], ...], Field(max_length=MAX_TABLE_ROWS), ONE_OR_MANY]

    @model_validator(mode="after")
    def _validate_frequencies(self) -> Self:
        frequency = np.array([row[0] for row in self.rows])
        if len(frequency) < 2 or frequency[0] < 0 or (np.diff(frequency) <= 0).any():
            raise ValueError(f"{self.name} needs two or more frequencies, each given once and none negative")
        return self

    def build_device(self, component: Component) -> TabulatedImpedance:
        frequency, real, imaginary = np.array(self.rows).T
        return TabulatedImpedance(component, self.name, SampledImpedance(frequency, real + 1j * imaginary))


def _get_file_keys(value: object) -> Keys | None:
    """Return the keys of a `TableFile`, if `value` is a file name or a table with the key `file`."""
    if isinstance(value, str | Path):
        return {"file": value}
    if isinstance(value, dict) and not {"rows", "frequency", "shunt_impedance", "quality"} & {
        str(key).strip().lower() for key in value
    }:
        return value
    return None


def _read_tables(tables: object) -> object:
    """Key `tables` by `Component`, and replace each file by the keys of an `ImpedanceTable`."""
    if not isinstance(tables, dict):
        raise ValueError('name the component, as in tables.longitudinal = "monitor.dat"')
    tables_by_component = {}
    for key, value in tables.items():
        component = Component(match_name(key, Component))
        if (file_keys := _get_file_keys(value)) is not None:
            source = TableFile.model_validate(file_keys)
            rows = read_impedance_table(source.file, component, source.options)
            value = {"name": source.file.name, "rows": rows}
        elif not isinstance(value, dict):
            value = {"name": component.value, "rows": value}
        tables_by_component[component] = value
    return tables_by_component


def _read_resonators(items: list[object]) -> list[object]:
    """Replace each file in `items` by its resonators, so that a stored case needs no file."""
    resonators: list[object] = []
    for item in items:
        if (file_keys := _get_file_keys(item)) is None:
            resonators.append(item)
        else:
            source = ResonatorFile.model_validate(file_keys)
            resonators += read_resonator_table(source.file, source.component, source.options)
    return resonators


class Entry(CaseTable):
    """One `[[elements]]` table.

    `match` holds case-insensitive glob patterns for the names of a lattice's elements. An entry with a `name`
    instead is `count` elements that are in no lattice, each with a pipe if it has a `length`.
    """

    match: Annotated[tuple[ElementName, ...], Field(min_length=1), ONE_OR_MANY] | None = None
    name: ElementName | None = None
    count: Annotated[Integer, Field(ge=1, le=MAX_ELEMENT_COUNT)] | None = None
    beta: Annotated[tuple[Length, Length], ONE_OR_PAIR] | None = None
    length: Length | None = None
    heating: bool = True
    chamber: Chamber | None = None
    wall: Wall | None = None
    regions: Regions | None = None
    resonators: (
        Annotated[
            tuple[ResonatorTable, ...],
            Field(max_length=MAX_RESONATORS),
            BeforeValidator(_read_resonators),
            ONE_OR_MANY,
        ]
        | None
    ) = None
    tables: Annotated[dict[Component, ImpedanceTable], BeforeValidator(_read_tables)] = Field(
        default_factory=dict
    )

    @model_validator(mode="after")
    def _validate_keys(self) -> Self:
        if self.name is not None:
            self._validate_named_keys(self.name)
        elif self.match:
            self._validate_matched_keys()
        else:
            raise ValueError("needs name, or match for the elements of a [lattice]")
        return self

    def _validate_named_keys(self, name: str) -> None:
        if not (name.strip() and name.isprintable()):
            raise ValueError(f"name must be printable text on one line, and not blank (got {name!r})")
        if self.match:
            raise ValueError(f'name = "{name}" and match = "{", ".join(self.match)}" exclude each other')
        if self.length is None and self.pipe_keys:
            raise ValueError(f'"{name}" has {self.pipe_keys[0]}, and so needs the length of its pipe')
        if self.length is None and not (self.resonators or self.tables):
            raise ValueError(f'"{name}" adds nothing; it needs resonators, tables, or the length of a pipe')

    def _validate_matched_keys(self) -> None:
        for key in ("count", "beta", "length"):
            if (value := getattr(self, key)) is not None:
                raise ValueError(
                    f"{key} = {list(value) if key == 'beta' else value} does not apply to match = "
                    f'"{self.label}", because the lattice determines it; remove it, or use name instead'
                )
        if not (self.overrides_pipe or self.is_lumped):
            raise ValueError(f'"{self.label}" needs a chamber, wall, regions, resonators or tables')

    @model_validator(mode="after")
    def _validate_passivity(self) -> Self:
        """Reject longitudinal resonators whose sum has Re Z < 0. A single term of a fit may be negative."""
        resonators = [
            table.build_resonator() for table in self.resonators or () if not table.component.is_transverse
        ]
        if any(resonator.shunt_impedance < 0 for resonator in resonators):
            device = ResonatorSet(tuple(resonators))
            pole_frequencies = np.concatenate(
                [abs(resonator.compute_resonances().poles) for resonator in resonators]
            ) / (2 * np.pi)
            frequency = device.build_resolving_grid(
                pole_frequencies.min() / 100, pole_frequencies.max() * 100
            )
            resistance = device.evaluate(Component.LONGITUDINAL, frequency).real
            if resistance.min() < -MAX_NEGATIVE_RESISTANCE * abs(resistance).max():
                raise ValueError(
                    f'the longitudinal resonators of "{self.label}" add up to Re Z = {resistance.min():.4g} '
                    f"Ohm at {frequency[resistance.argmin()]:.4g} Hz; a shunt_impedance may be negative "
                    "only if "
                    "the sum is not"
                )
        return self

    @property
    def label(self) -> str:
        return self.name or ", ".join(self.match or ())

    @property
    def total_length(self) -> float:
        """The length of the pipes of all `count` named elements, in metres."""
        return (self.count or 1) * (self.length or 0.0)

    @property
    def pipe_keys(self) -> list[str]:
        """The keys of a cross-section that this entry gives."""
        return [key for key in Pipe._fields if getattr(self, key) is not None]

    @property
    def overrides_pipe(self) -> bool:
        return bool(self.pipe_keys)

    @property
    def is_lumped(self) -> bool:
        return self.resonators is not None or bool(self.tables)

    @cached_property
    def patterns(self) -> list[re.Pattern[str]]:
        return [re.compile(fnmatch.translate(glob.strip()), re.IGNORECASE) for glob in self.match or ()]

    def matches(self, name: str) -> bool:
        return any(pattern.match(name) for pattern in self.patterns)

    def build_lumped_devices(self) -> list[LumpedDevice]:
        devices: list[LumpedDevice] = [
            table.build_device(component) for component, table in self.tables.items()
        ]
        if self.resonators is not None:
            devices.insert(0, ResonatorSet(tuple(table.build_resonator() for table in self.resonators)))
        return devices


def select_lumped_devices(entries: list[Entry]) -> list[tuple[LumpedDevice, Entry]]:
    """Return the resonators and each table, with the last of `entries` that gives them."""
    devices = {
        device.component if isinstance(device, TabulatedImpedance) else None: (device, entry)
        for entry in entries
        for device in entry.build_lumped_devices()
    }
    return list(devices.values())


def is_pipe_heated(entries: list[Entry]) -> bool:
    """Return whether `heating` is true in the last of `entries` to give each key of a cross-section."""
    sources = {key: entry for entry in entries for key in entry.pipe_keys}
    return all(entry.heating for entry in sources.values())
