"""Which keys of a case name files."""

import re
from pathlib import Path

from .units import is_number

FILE_KEY = re.compile(
    r"materials\..+\.(permittivity|permeability)"
    r"|elements(\.\d+)?\.tables\.[^.]+(\.file)?"
    r"|(?!materials\.|.*\.tables\.).+\.(file|permittivity|permeability|pattern|resonators|initial_weights)",
    re.DOTALL,
)


def is_file(key: str, value: object) -> bool:
    """Return whether `value` is a file name. `key` is dotted and lowercase; list indices are optional."""
    if key == "beam.bunch_profile":  # Text without a suffix or a directory is the name of a shape.
        return isinstance(value, str) and bool(re.search(r"[./\\]", value))
    return isinstance(value, str) and not is_number(value) and bool(FILE_KEY.fullmatch(key))


def resolve_paths(value: object, directory: Path, key: str = "") -> object:
    """Return a copy of `value`, the TOML data at `key`, with each file name resolved against `directory`."""
    if isinstance(value, list):
        return [resolve_paths(item, directory, key) for item in value]
    if isinstance(value, dict):
        return {name: resolve_paths(item, directory, _join_key(key, name)) for name, item in value.items()}
    return directory / Path(str(value)).expanduser() if is_file(key.removeprefix("scan."), value) else value


def _join_key(parent: str, name: str) -> str:
    """Return the key of `name` in the table `parent`. The `values` of a scan belong to the scanned key."""
    name = name.strip().lower()
    if name == "values" and parent.startswith("scan.") and parent != "scan.materials":
        return parent
    return f"{parent}.{name}" if parent else name
