"""The complete case, from a TOML file or from Python."""

import tomllib
from collections import Counter
from collections.abc import Sequence
from math import prod
from os import PathLike
from pathlib import Path
from typing import Annotated, Self, cast

import numpy as np
from pydantic import Field, JsonValue, ValidationError, model_validator

from ..errors import InputError
from ..geometry.outline import Outline
from ..physics.components import Component
from ..physics.section import Section
from .beam import Beam
from .deepxde_geometry import convert_geometry
from .entries import MAX_ENTRIES, Entry
from .file_keys import resolve_paths
from .fill import FillTable
from .lattice import Lattice
from .materials import MaterialTable
from .output import Output
from .pipe import Pipe
from .ranges import MAX_ROWS, Frequencies, Times
from .readers.files import read_text
from .scan import convert_to_cell, replace_value_at
from .scan_axes import TOGETHER_KEY, KeyGroup, list_axes
from .scan_expansion import expand_scan
from .shapes import Chamber
from .solver import AUTO, NETWORK_KEYS, SolverTable
from .table import ONE_OR_MANY, CaseTable, Keys, format_validation_error
from .wall import Regions, Wall

MIN_WAKE_TIME, MAX_WAKE_TIME = 1e-21, 1e3  # Seconds.
MAX_QUOTED_LINE_LENGTH = 60
FORMAT = 3  # Earlier formats have fewer keys, and need no migration.


class Case(CaseTable):
    """Each argument is a table of the case file, as a dict. Bad input raises `InputError`."""

    format: Annotated[int, Field(ge=1, le=FORMAT)] = FORMAT
    chamber: Chamber | None = None
    beam: Beam
    frequency: Frequencies | None = None
    wall: Wall = Field(default_factory=Wall)
    regions: Regions = ()
    materials: dict[str, MaterialTable] = Field(default_factory=dict)
    solver: SolverTable = Field(default_factory=SolverTable)
    output: Output = Field(default_factory=Output)
    wake: Times | None = None
    lattice: Lattice | None = None
    elements: Annotated[tuple[Entry, ...], Field(max_length=MAX_ENTRIES), ONE_OR_MANY] = ()
    fill: FillTable | None = None
    # With a scan, the other tables have the values of its first combination.
    # `scan` holds the values of each key, and under "together" any groups of keys.
    scan: dict[str, tuple[JsonValue, ...]] | None = None

    def __init__(self, /, **tables: object) -> None:
        try:
            super().__init__(**tables)
        except ValidationError as error:
            raise InputError(format_validation_error(error)) from None

    @classmethod
    def preprocess_keys(cls, keys: Keys) -> Keys:
        """Convert the ranges of a scan to lists, and write its first values into the other tables."""
        scan = keys.pop("scan", {})
        if scan and "chamber" in keys:  # A scan may set keys of a chamber that is a DeepXDE geometry.
            try:
                keys["chamber"] = convert_geometry(keys["chamber"])
            except ValueError as error:
                raise ValueError(f"chamber: {error}") from None
        try:
            return expand_scan(scan, keys, cls.model_fields)
        except ValidationError as error:
            raise ValueError(f"scan: {format_validation_error(error)}") from None
        except ValueError as error:
            raise ValueError(f"scan: {error}") from None

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        self._validate_materials()
        section = self.build_section()
        self._validate_elements()
        self._validate_machine()
        if self.lattice:
            if self.output.fields or self.output.length != 1:
                raise ValueError("output.fields and output.length do not apply to a lattice")
        elif self.chamber:
            self.beam.compute_clearance(section)
        else:
            self._validate_without_chamber()
        self._validate_energy_count()
        self._validate_wake_times()
        self._validate_rows()
        if self.scan and self.output.fields:
            raise ValueError("output.fields: does not apply to a scan")
        return self

    def _validate_materials(self) -> None:
        for name, table in self.materials.items():
            try:
                table.build_material(
                    {key: material for key, material in self.materials.items() if key != name}
                )
            except ValueError as error:
                raise ValueError(f"materials.{name}: {error}") from None

    def _validate_elements(self) -> None:
        label_counts = Counter(entry.label.strip().casefold() for entry in self.elements)
        for entry in self.elements:
            if entry.match and not self.lattice:
                raise ValueError(
                    f'elements: needs a [lattice] for match = "{entry.label}"; '
                    "an element that is in no lattice takes name instead"
                )
            if entry.name and label_counts[entry.name.strip().casefold()] > 1:
                raise ValueError(f'elements.name: "{entry.name}" is also the name or match of another entry')
            if entry.length and not (entry.chamber or self.chamber):
                raise ValueError(
                    f'elements: "{entry.name}" has length = {entry.length:g} m, and so needs a chamber, '
                    "or a [chamber] as the default"
                )
            try:
                self.build_section(entries=[entry])
            except ValueError as error:
                raise ValueError(f'elements: "{entry.label}": {error}') from None
        if self.named_entries and self.output.fields:
            raise ValueError("output.fields: does not apply to a case with [[elements]]")

    def _validate_without_chamber(self) -> None:
        """Validate a case with neither `chamber` nor `lattice`, which consists of its named elements."""
        if not self.elements:
            raise ValueError("chamber: is missing")
        if self.output.length != 1:
            raise ValueError(f"output.length: {self.output.length:g} m needs a [chamber] of that length")
        for key, is_given in (("wall", self.wall.layers or self.wall.patches), ("regions", self.regions)):
            if is_given and not any(entry.length for entry in self.elements):
                raise ValueError(f"{key}: needs a [chamber], or an entry of [[elements]] with a length")

    def _validate_machine(self) -> None:
        """Validate the keys that depend on `lattice` or `fill`."""
        beam = self.beam
        if self.fill:
            if not (beam.particle and beam.bunch_length):
                raise ValueError("fill: needs beam.particle and beam.bunch_length")
            if beam.build_bunch_profile():
                raise ValueError("fill: needs a Gaussian bunch; replace beam.bunch_profile by bunch_length")
            if self.lattice and self.fill.circumference:
                raise ValueError("fill.circumference: does not apply with a [lattice], which determines it")
            if not (self.lattice or (self.fill.circumference and self.fill.tunes)):
                raise ValueError("fill: needs circumference and tunes, or a [lattice]")
        if beam.emittance and not (self.lattice or self.fill):
            raise ValueError(
                "beam.emittance: needs the β of a [lattice], or of a [fill]'s circumference and tunes"
            )
        if beam.momentum_spread and not self.lattice:
            raise ValueError("beam.momentum_spread: needs the dispersion of a [lattice]")

    def _validate_energy_count(self) -> None:
        energy_count = len(self.beam.gammas)
        needs_one_energy = self.wake or self.output.fields or self.beam.bunch_length or self.beam.emittance
        if energy_count > 1 and needs_one_energy:
            raise ValueError(
                "wake, beam.bunch_length, beam.emittance and output.fields need one energy, not a ramp "
                f"(got {energy_count:,} energies)"
            )

    def _validate_wake_times(self) -> None:
        try:
            times = self.wake_times
        except ValueError as error:
            raise ValueError(f"wake: {error}") from None
        is_invalid = (abs(times) > MAX_WAKE_TIME) | ((times != 0) & (abs(times) < MIN_WAKE_TIME))
        if is_invalid.any():
            raise ValueError(
                f"wake: times must be 0, or between {MIN_WAKE_TIME:g} s and {MAX_WAKE_TIME:g} s in magnitude "
                f"(got {times[is_invalid][0]:g} s)"
            )

    def _validate_rows(self) -> None:
        if not (self.frequency or self.beam.bunch_length or self.wake_times.any()):
            raise ValueError("frequency: is missing; only a case with a [wake] or a bunch_length may omit it")
        frequency_count = len(self.frequency.compute_frequencies()) if self.frequency else 1
        row_count = len(self.beam.gammas) * frequency_count * prod(self.scan_shape)
        if row_count > MAX_ROWS:
            raise ValueError(
                f"frequency.points times energies and combinations may be at most {MAX_ROWS:,} "
                f"(got {row_count:,})"
            )

    def build_pipe(self, entries: Sequence[Entry] = ()) -> Pipe:
        """Return the pipe's tables, each from the last of `entries` that has it, or else from the case."""
        pipe = Pipe(self.chamber, self.wall, self.regions)
        for entry in entries:
            pipe = pipe._replace(
                **{key: table for key in Pipe._fields if (table := getattr(entry, key)) is not None}
            )
        return pipe

    def build_section(self, aperture: Outline | None = None, entries: Sequence[Entry] = ()) -> Section:
        """Return the section of `build_pipe(entries)`, with `aperture` instead of its chamber if given."""
        return self.build_pipe(entries).build_section(aperture, self.materials, self.beam.centre)

    @property
    def is_machine(self) -> bool:
        """Whether the case has a lattice or named elements, rather than a single pipe."""
        return bool(self.lattice or self.elements)

    @property
    def has_pipe(self) -> bool:
        """Whether the case has any length of pipe, rather than only lumped devices."""
        return bool(self.lattice or self.chamber or any(entry.length for entry in self.elements))

    @property
    def named_entries(self) -> list[Entry]:
        """The entries of `elements` that are in no lattice."""
        return [entry for entry in self.elements if entry.name]

    @property
    def base_length(self) -> float:
        """The length without the named elements, in metres. This reads the lattice."""
        if self.lattice:
            return self.lattice.optics.circumference
        return self.output.length if self.chamber else 0.0

    @property
    def sections(self) -> list[Section]:
        """The default section, and that of each entry of `elements` that overrides it."""
        return [
            self.build_section(),
            *(self.build_section(entries=[entry]) for entry in self.elements if entry.overrides_pipe),
        ]

    @property
    def known_band(self) -> tuple[float, float]:
        """The band, in Hz, that all measured materials and impedance tables cover."""
        tables = [table.rows for entry in self.elements for table in entry.tables.values()]
        bands = [
            *(section.band for section in self.sections),
            *((rows[0][0], rows[-1][0]) for rows in tables),
        ]
        return max(low for low, _ in bands), min(high for _, high in bands)

    @property
    def has_materials(self) -> bool:
        """Whether any section is not perfectly conducting, so that the impedance has a wall part."""
        return not all(section.is_perfect for section in self.sections)

    @property
    def components(self) -> tuple[Component, ...]:
        return tuple(dict.fromkeys(self.output.components))

    @property
    def speed(self) -> float:
        """βc at the first energy, in m/s."""
        return self.beam.speed

    @property
    def wake_times(self) -> np.ndarray:
        """The times of `[wake]`, in seconds behind the source. It is empty without that table."""
        return self.wake.compute_times(self.speed) if self.wake else np.empty(0)

    @property
    def last_wake_time(self) -> float:
        """The largest magnitude of `wake_times`, in seconds, or 0."""
        return float(abs(self.wake_times).max(initial=0))

    @property
    def bunch_duration(self) -> float | None:
        """The rms duration of the bunch, in seconds."""
        return self.beam.bunch_length / self.speed if self.beam.bunch_length else None

    @property
    def bunch_slice_duration(self) -> float | None:
        """The usual length of a tracking code's slices for this bunch, in seconds."""
        return bunch.slice_duration if (bunch := self.beam.bunch) else None

    @property
    def wake_step(self) -> float | None:
        """The step of `wake_times` in seconds, if they are equally spaced and cover the source."""
        times = np.unique(self.wake_times)
        steps = np.diff(times)
        is_equally_spaced = len(steps) > 1 and np.ptp(steps) < 1e-6 * steps[0]
        return float(steps.mean()) if is_equally_spaced and times[0] <= 0 < times[-1] else None

    def replace(self, **tables: object) -> Case:
        """Return a copy with the keys in `tables` changed, as in `case.replace(solver={"method": "bem"})`.

        A value of None removes its key or table.
        """
        data = self.model_dump(exclude_unset=True)
        for name, keys in tables.items():
            table = getattr(self, name, None)
            data[name] = (
                table.merge_keys(keys) if isinstance(keys, dict) and isinstance(table, CaseTable) else keys
            )
        return Case(**data)

    @property
    def scan_values(self) -> dict[str, tuple[JsonValue, ...]]:
        """The values of each scanned key. It is empty without a scan."""
        return {key: values for key, values in (self.scan or {}).items() if key != TOGETHER_KEY}

    @property
    def scan_axes(self) -> list[KeyGroup]:
        """The keys of each axis of the scan. The last axis changes fastest."""
        groups = cast(Sequence[list[str]], (self.scan or {}).get(TOGETHER_KEY, ()))
        return list_axes(list(self.scan_values), list(map(tuple, groups)))

    @property
    def scan_shape(self) -> tuple[int, ...]:
        """The number of values along each axis of the scan."""
        return tuple(len(self.scan_values[keys[0]]) for keys in self.scan_axes)

    def get_value_indices(self, index: Sequence[int]) -> dict[str, int]:
        """Return the index of each scanned key's value, for an `index` with one entry for each axis."""
        indices = {key: item for keys, item in zip(self.scan_axes, index, strict=True) for key in keys}
        return {key: indices[key] for key in self.scan_values}

    def build_combination(self, index: Sequence[int]) -> Case:
        """Return one combination as a case without a scan. `index` has one value index for each axis."""
        try:
            return self.with_scan_values(self.get_value_indices(index))
        except InputError as error:
            raise InputError(f"{self.describe_combination(index)}: {error}") from None

    def with_scan_values(self, value_indices: dict[str, int]) -> Case:
        """Return a case without a scan, in which each scanned key has the value at its index."""
        scanned_tables = {key.partition(".")[0] for key in value_indices}
        tables = {name: getattr(self, name) for name in self.model_fields_set - {"scan"}}
        tables |= self.model_dump(include=scanned_tables, exclude_unset=True)
        for key, value in self._select_scan_values(value_indices).items():
            tables = replace_value_at(tables, key, value)
        return Case(**tables)

    def describe_combination(self, index: Sequence[int]) -> str:
        """Return the scanned keys and their values at `index`, as the prefix of an error message."""
        values = self._select_scan_values(self.get_value_indices(index))
        return "scan: at " + ", ".join(f"{key} = {convert_to_cell(value)}" for key, value in values.items())

    def _select_scan_values(self, value_indices: dict[str, int]) -> Keys:
        return {key: values[value_indices[key]] for key, values in self.scan_values.items()}

    def with_method(self, method: str) -> Case:
        """Return a copy whose `solver.method` is `method`, without validating the other tables again."""
        return self.model_copy(update={"solver": self.solver.model_copy(update={"method": method})})

    def with_frequencies(self, frequency: np.ndarray) -> Case:
        """Return a copy whose rows are `frequency`, in Hz, without validating the other tables again."""
        return self.model_copy(update={"frequency": Frequencies(values=tuple(frequency.tolist()))})

    def to_json(self) -> Keys:
        """Return every setting as JSON data, in SI units."""
        # When the data is loaded, any network key would change the method from "auto" to "pinn".
        excluded = {"solver": NETWORK_KEYS} if self.solver.method == AUTO else None
        return self.model_dump(mode="json", exclude_none=True, exclude=excluded) | {"format": FORMAT}


def load_case(path: str | PathLike[str]) -> Case:
    """Read the TOML file `path`. File names in it are relative to its directory."""
    path = Path(path)
    try:
        tables = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        line = error.doc.split("\n")[error.lineno - 1].strip()[:MAX_QUOTED_LINE_LENGTH]
        excerpt = f", in `{line}`" if line else ""
        raise InputError(
            f'{path.name} is not valid TOML: {error}{excerpt}; quantities need quotes, as in "1 mm"'
        ) from None
    except RecursionError:
        raise InputError(
            f"{path.name} is not valid TOML: its lists or tables are nested too deeply"
        ) from None
    return Case(**cast(Keys, resolve_paths(tables, path.parent)))
