"""The conversion of a `[scan]` table, as the user gave it, to lists of values that need no files."""

import re
from collections.abc import Mapping
from math import prod
from typing import cast

from pydantic import JsonValue, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from .ranges import Range
from .scan import (
    Axis,
    attach_file_contents,
    convert_to_cell,
    generate_axes,
    get_value_at,
    needs_file,
    replace_value_at,
)
from .scan_axes import TOGETHER_KEY, list_axes, parse_key_groups
from .table import Keys, format_validation_error, suggest_name

MAX_COMBINATIONS = 10_000
VERTICES_KEY = re.compile(r"(?!materials\.).+\.vertices\b")
ENERGY_PER_NUCLEON = re.compile(r"(?i)eV\s*/\s*[una]|[\d.]\s*A[\s*·]*[kMGT]?eV")

type TableFields = Mapping[str, FieldInfo]  # The Pydantic field of each table of a case.


def expand_scan(scan: object, tables: Keys, fields: TableFields) -> Keys:
    """Return `tables` at the first combination of `scan`, with its values and groups under "scan"."""
    axes = dict(generate_axes(scan))
    counts = {key: len(axis) if isinstance(axis, list) else axis.points or 1 for key, axis in axes.items()}
    together = {str(key).strip().lower(): value for key, value in cast(Keys, scan).items()}.get(TOGETHER_KEY)
    groups = parse_key_groups([] if together is None else together, counts)
    keys_by_axis = list_axes(list(axes), groups)
    count = prod(counts[keys[0]] for keys in keys_by_axis)
    if count > MAX_COMBINATIONS:
        raise ValueError(f"may have at most {MAX_COMBINATIONS:,} combinations (got {count:,})")
    _validate_particle_scan(tables, axes)
    tables = _replace_values(tables, axes, 0)
    expanded: dict[str, list[JsonValue]] = {}
    for keys in keys_by_axis:
        expanded |= _expand_group(tables, fields, {key: axis for key, axis in axes.items() if key in keys})
    values_by_key = {key: expanded[key] for key in axes}
    for key, values in values_by_key.items():
        if not VERTICES_KEY.match(key):  # Listed vertices are in metres, but the table keeps its `unit`.
            tables = replace_value_at(tables, key, values[0])
    if groups:
        values_by_key[TOGETHER_KEY] = [list(group) for group in groups]
    return tables | {"scan": values_by_key} if values_by_key else tables


def _replace_values(tables: Keys, axes: Mapping[str, Axis], index: int) -> Keys:
    """Return `tables` with each key of `axes` at its value `index`."""
    for key, axis in axes.items():
        tables = replace_value_at(tables, key, _get_axis_value(axis, index))
    return tables


def _get_axis_value(axis: Axis, index: int) -> JsonValue:
    """Return the value `index` of `axis`. For a range, `index` is 0 or -1."""
    return (axis if isinstance(axis, list) else [axis.start, axis.stop])[index]


def _expand_group(tables: Keys, fields: TableFields, axes: dict[str, Axis]) -> dict[str, list[JsonValue]]:
    """Return the values of `axes`, which change in step: ranges in SI units, files with their contents."""

    def validate_table(key: str, group: Mapping[str, Axis], index: int) -> Keys:
        value = _get_axis_value(group[key], index)
        return _validate_table_with_value(_replace_values(tables, group, index), fields, key, value)

    def expand_range(key: str, axis: Range[JsonValue]) -> list[JsonValue]:
        start, stop = (convert_to_cell(get_value_at(validate_table(key, axes, end), key)) for end in (0, -1))
        if isinstance(start, str) or isinstance(stop, str):
            raise ValueError(
                f'"{key}" is not numeric, so it needs a list of values instead of start and stop'
            )
        return [float(f"{value:.12g}") for value in axis.build_values(start, stop)]

    lists = {key: axis if isinstance(axis, list) else expand_range(key, axis) for key, axis in axes.items()}

    def load_value(key: str, index: int) -> JsonValue:
        value = lists[key][index]
        if not isinstance(axes[key], list):
            return value
        if VERTICES_KEY.match(key):
            return cast(JsonValue, to_jsonable_python(get_value_at(validate_table(key, lists, index), key)))
        if needs_file(key, value):
            return attach_file_contents(validate_table(key, lists, index), key, value)
        return value

    return {key: [load_value(key, index) for index in range(len(values))] for key, values in lists.items()}


def _validate_table_with_value(tables: Keys, fields: TableFields, key: str, value: object) -> Keys:
    """Return only the table that contains the dotted `key`, validated with `key` set to `value`."""
    name, *_ = key.split(".")
    if name not in fields:
        raise ValueError(f'unknown table "{name}"; {suggest_name(name, fields)}')
    adapter: TypeAdapter[object] = TypeAdapter(fields[name].rebuild_annotation())
    try:
        table = adapter.validate_python(replace_value_at(tables, key, value)[name])
    except ValidationError as error:
        raise ValueError(f"{key} = {value}: {format_validation_error(error)}") from None
    return {name: adapter.dump_python(table)}


def _validate_particle_scan(tables: Keys, axes: dict[str, Axis]) -> None:
    """A case stores the total energy of its first particle, unless the scan lists the energies as text."""
    energies = axes.get("beam.kinetic_energy", tables.get("beam"))
    is_particle_scanned = any(key.startswith("beam.particle") for key in axes)
    if is_particle_scanned and not isinstance(energies, list) and ENERGY_PER_NUCLEON.search(str(energies)):
        raise ValueError('with beam.particle, list an energy per nucleon as "beam.kinetic_energy" = [...]')
