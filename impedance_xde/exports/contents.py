"""Writing an export into a directory that may contain other exports and the user's files.

`CONTENTS.txt` has a section for each export. Only the export that lists a file replaces or deletes it.
"""

import re
from pathlib import Path

from ..errors import InputError
from .request import File

CONTENTS = "CONTENTS.txt"
HEADING = re.compile(r"\[[\w-]+ [\w-]+\]")
LISTED_FILE = re.compile(r"([\w-]+\.\w+): ")


def write_export(output_directory: Path, heading: str, files: list[File], caveats: list[str]) -> None:
    """Write `files` into `output_directory`, and list them and `caveats` under `heading` in `CONTENTS`."""
    sections = _read_sections(output_directory / CONTENTS)
    previous_names = _parse_file_names(sections.pop(heading, []))
    names = {file.name for file in files}
    # A file that is listed above the first heading belongs to any export that writes it.
    previous_names |= _parse_file_names(sections[""]) & names
    sections[""] = [line for line in sections[""] if not _parse_file_names([line]) & names]
    other_export_names = _parse_file_names([line for lines in sections.values() for line in lines])
    for file in files:
        path = output_directory / file.name
        if (
            path.exists()
            and file.name not in previous_names - other_export_names
            and path.read_bytes() != file.content
        ):
            owner = "another target" if file.name in other_export_names else "someone else"
            raise InputError(f"{path} was written by {owner}, and would be lost; choose another --out")

    output_directory.mkdir(parents=True, exist_ok=True)
    for stale_name in previous_names - names - other_export_names:  # Readers load every file.
        (output_directory / stale_name).unlink(missing_ok=True)
    sections[heading] = [*(f"{file.name}: {file.description}" for file in files), *caveats]
    lines = [
        line
        for title, section_lines in sections.items()
        for line in ([title] if title else []) + section_lines
    ]
    # `CONTENTS` is written first, so that an interrupted export can be repeated.
    for file in [File(CONTENTS, "", "\n".join([*lines, ""]).encode()), *files]:
        (output_directory / ".partial").write_bytes(file.content)
        (output_directory / ".partial").replace(output_directory / file.name)


def _read_sections(path: Path) -> dict[str, list[str]]:
    """Return the lines of the file `path` by heading. Those above the first heading have the empty key."""
    sections: dict[str, list[str]] = {"": []}
    lines = sections[""]
    for line in path.read_text("utf-8", "replace").splitlines() if path.is_file() else []:
        if HEADING.fullmatch(line):
            lines = sections.setdefault(line, [])
        else:
            lines.append(line)
    return sections


def _parse_file_names(lines: list[str]) -> set[str]:
    """Return the names of the files that `lines` of `CONTENTS` list."""
    return {match[1] for line in lines if (match := LISTED_FILE.match(line))}
