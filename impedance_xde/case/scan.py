"""The `[scan]` table: lists of values for any keys of the other tables."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import numpy as np
from pydantic import JsonValue
from pydantic_core import to_json

from .file_keys import is_file
from .materials import MaterialTable
from .ranges import Range
from .scan_axes import TOGETHER_KEY
from .shapes import SHAPE_KEYS
from .table import Keys, normalize_name

FIXED_KEYS = ("format", "scan", "output.components", "output.fields")
CONTENTS_KEY = "held"  # In a stored scan value, the key of the data that was read from its file.
POSITION_KEYS = ("offset", "centre")  # Their default is [0, 0].
MATERIAL_KEY = re.compile(
    rf"materials\.(.+)\.((?:{'|'.join(MaterialTable.model_fields)})(?:\.\d+)*)", re.DOTALL
)
# Keys that validation consumes while it reads a file, and replaces by the file's contents.
POLYGON_INPUT_KEY = re.compile(r"(?!materials\.|lattice\.|.*\.tables\.)(.+)\.(?:file|unit|layer)")
TABLE_INPUT_KEY = re.compile(r"(elements\.\d+\.tables)\.([^.]+)\.(?!name$|rows\b).+")
RESONATOR_INPUT_KEY = re.compile(
    r"(elements\.\d+)\.resonators(?:\.\d+)?\.(?:file|unit|frequency_unit|source_offset|columns)"
)
Axis = list[JsonValue] | Range[JsonValue]


def generate_axes(table: object, prefix: str = "") -> Iterator[tuple[str, Axis]]:
    """Yield each lowercase dotted key of `table` with its axis. Unquoted TOML keys are nested tables."""
    if not isinstance(table, dict):
        raise ValueError('must be a table, with lines such as "chamber.height" = ["6 mm", "8 mm"]')
    for name, values in table.items():
        key = prefix + str(name).strip().lower()
        if key == TOGETHER_KEY:
            continue
        if isinstance(values, dict) and not _is_range(values):
            yield from generate_axes(values, f"{key}.")
        elif any(f"{key}.".startswith(f"{fixed}.") for fixed in FIXED_KEYS) or key == "output":
            raise ValueError(f'"{key}" must be the same in every combination')
        else:
            yield key, _parse_axis(key, values)


def _is_range(table: Keys) -> bool:
    return any(
        str(name).lower() in ("start", "values") and not isinstance(table[name], dict) for name in table
    )


def _parse_axis(key: str, values: object) -> Axis:
    values = _convert_to_json(values)
    if isinstance(values, dict):
        value_range = Range[JsonValue].model_validate(values)
        return value_range if value_range.values is None else list(value_range.values)
    if not isinstance(values, list) or not values:
        raise ValueError(f'"{key}" needs a list of values, or start, stop and points')
    return values


def _convert_to_json(value: object) -> JsonValue:
    """Return `value` with only JSON types, since a result stores its case."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, dict):
        return {str(key): _convert_to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_convert_to_json(item) for item in value]
    return str(value) if isinstance(value, Path) else value  # type: ignore[return-value]


def split_key(key: str, tables: Keys) -> list[str]:
    """Split `key` at its dots, except within the name of a material, which `tables` may define."""
    if match := MATERIAL_KEY.fullmatch(key):
        return ["materials", match[1], *match[2].split(".")]
    segments = key.split(".")
    if segments[0] == "materials" and isinstance(materials := tables.get("materials"), dict):
        for end in range(len(segments), 1, -1):
            if normalize_name(name := ".".join(segments[1:end])) in map(normalize_name, materials):
                return ["materials", name, *segments[end:]]
    return segments


class _Entry:
    """The entry `name` of a table or a list. `key` is the whole dotted key, for error messages."""

    def __init__(self, container: object, name: str, key: str) -> None:
        if isinstance(container, list | tuple):
            if not (name.isdecimal() and int(name) < len(container)):
                raise ValueError(f'"{key}" needs an index from 0 to {len(container) - 1} instead of "{name}"')
            self.siblings: Keys = {str(index): item for index, item in enumerate(container)}
            name = str(int(name))
        elif isinstance(container, dict):
            self.siblings = dict(container)
        else:
            raise ValueError(f'"{key}" indexes a single value; give that value as a list, [x, y]')
        self.is_in_list = not isinstance(container, dict)
        # Of several spellings of one name, the last takes effect.
        matches = [sibling for sibling in self.siblings if normalize_name(sibling) == normalize_name(name)]
        self.name = matches[-1] if matches else name
        self.value = self.siblings.get(self.name)

    def replace_value(self, value: object) -> object:
        """Return a copy of the table or list in which this entry is `value`."""
        entries = self.siblings | {self.name: value}
        return list(entries.values()) if self.is_in_list else entries


def _resolve_key(tables: Keys, key: str) -> list[_Entry]:
    """Return the entries on the path from `tables` to `key`."""
    path: list[_Entry] = []
    container: object = tables
    segments = split_key(key, tables)
    for depth, name in enumerate(segments):
        is_material_name = depth == 1 and segments[0] == "materials"
        if name.isdecimal() and not is_material_name:
            if container is None and path[-1].name in POSITION_KEYS:
                container = [0.0, 0.0]
            if not container:
                raise ValueError(f'"{key}" names an entry of a list that the case does not give')
            if isinstance(container, dict):  # One table is equivalent to a list of length 1.
                container = [container]
        elif name in SHAPE_KEYS and not is_material_name and _has_nested_shape(container):
            path.append(_Entry(container, "shape", key))
            container = path[-1].value
        path.append(_Entry({} if container is None else container, name, key))
        container = path[-1].value
    return path


def _has_nested_shape(container: object) -> bool:
    """Return whether `container` is a validated region or patch, whose shape is a nested table."""
    return isinstance(container, dict) and isinstance(container.get("shape"), dict)


def replace_value_at(tables: Keys, key: str, value: object) -> Keys:
    """Return a copy of `tables` with `key` set to `value`, which may come from `attach_file_contents`."""
    if isinstance(value, dict) and CONTENTS_KEY in value:
        parent, _ = locate_file_contents(key)
        for name, contents in value[CONTENTS_KEY].items():
            tables = replace_value_at(tables, f"{parent}.{name}", contents)
        return tables
    for entry in reversed(_resolve_key(tables, key)):
        value = entry.replace_value(value)
    return cast(Keys, value)


def get_value_at(tables: Keys, key: str) -> object:
    """Return the value of `key` in `tables`, or None if it is not set."""
    return _resolve_key(tables, key)[-1].value


def locate_file_contents(key: str) -> tuple[str, tuple[str, ...]]:
    """Return the table, and the names in it, under which a validated case stores what `key` determines."""
    if key.startswith("beam.bunch_profile."):
        return "beam", ("bunch_profile",)
    if match := RESONATOR_INPUT_KEY.fullmatch(key):
        return match[1], ("resonators",)
    if match := POLYGON_INPUT_KEY.fullmatch(key):
        return match[1], ("vertices", "unit", "file", "layer")
    if match := TABLE_INPUT_KEY.fullmatch(key):
        return match[1], (match[2],)
    if key == "fill.beam":
        return "fill", ("pattern", "beam")
    parent, _, name = key.rpartition(".")
    return parent, (name,)


def is_reader_input(key: str) -> bool:
    """Return whether validation consumes `key` while it reads a file, as it does a polygon's `unit`."""
    return locate_file_contents(key)[1] != (key.rpartition(".")[2],)


def needs_file(key: str, value: object) -> bool:
    """Return whether `value` at `key` is a file name or a reader's option, without attached contents."""
    is_loaded = isinstance(value, dict) and CONTENTS_KEY in value
    return not is_loaded and (is_file(key, value) or is_reader_input(key))


def attach_file_contents(validated: Keys, key: str, value: object) -> JsonValue:
    """Return `value` with the file contents from `validated`, so that a stored scan needs no files."""
    parent, names = locate_file_contents(key)
    label = Path(str(value)).name if is_file(key, value) else str(value)
    return _convert_to_json(
        {"file": label, CONTENTS_KEY: {name: get_value_at(validated, f"{parent}.{name}") for name in names}}
    )


def convert_to_cell(value: object) -> float | str:
    """Return `value`, from a validated case, as a table cell: a number in SI units, or else text."""
    if isinstance(value, dict) and CONTENTS_KEY in value:
        return str(value["file"])
    if isinstance(value, list | tuple) and len(cells := {convert_to_cell(item) for item in value}) == 1:
        return cells.pop()
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    return value if isinstance(value, str) else to_json(value).decode()
