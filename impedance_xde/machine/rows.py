"""The rows of an optics table, and their grouping into the elements that existed before slicing."""

import re
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from .apertures import Aperture


@dataclass(frozen=True)
class Row:
    """A row of the table. Positions are in metres along the ring."""

    name: str
    start: float
    end: float
    aperture: Aperture | None
    replaced_length: float = 0.0  # LRAD: the length that a thin slice represents, if the table has it.
    is_repeat: bool = False  # Whether it continues the element of the previous row.
    tilt: float = 0.0  # TILT: the element's rotation about the beam axis, in radians from x towards y.

    @property
    def is_thin(self) -> bool:
        return self.end == self.start


class SliceRole(IntEnum):
    """The part of a sliced element that a row is, in order along the element."""

    ENTRY_MARKER = 0
    ENTRY_EDGE = 1
    FIRST_THICK_SLICE = 2
    BODY = 3
    LAST_THICK_SLICE = 4
    EXIT_EDGE = 5
    EXIT_MARKER = 6


# The names that MAD-X's makethin and Xsuite's slicing derive from the name of an element.
DERIVED_NAME_PATTERNS = [
    (re.compile(pattern, re.IGNORECASE), role)
    for pattern, role in [
        (r"(.+?)(?:_den|\.\.entry_map(?:_\d+)?)", SliceRole.ENTRY_EDGE),
        (r"(.+?)(?:_dex|\.\.exit_map(?:_\d+)?)", SliceRole.EXIT_EDGE),
        (r"drift_(\D.*?)(?:\.\.\d+)+", SliceRole.BODY),
        (r"(.+?)(?:_aper(?:\.\.\d+)?|_bo)", SliceRole.BODY),
        (r"(.+)_entry", SliceRole.ENTRY_MARKER),
        (r"(.+)_exit", SliceRole.EXIT_MARKER),
        (r"(.+)_en", SliceRole.FIRST_THICK_SLICE),
        (r"(.+)_ex", SliceRole.LAST_THICK_SLICE),
    ]
]
NUMBERED_SLICE_PATTERN = re.compile(r"(.+?)((?:\.\.\d+)+)")  # QF..1, or QF..1..0 if that slice was cut again.
OCCURRENCE_SUFFIX_PATTERN = re.compile(r"::\d+$")  # Xsuite numbers the repetitions of a name: qf::0, qf::1.


class ParsedName(NamedTuple):
    """The information that slicing encodes in the name of a row."""

    parent: str  # The name of the element before slicing.
    role: SliceRole = SliceRole.BODY
    slice_index: tuple[int, ...] = ()  # Only a numbered slice has one.
    is_derived: bool = True  # False if the row has the unmodified name of the element.


def parse_row_name(name: str) -> ParsedName:
    """Return the parent, role and slice index of the row `name`, assuming that slicing produced it."""
    name = OCCURRENCE_SUFFIX_PATTERN.sub("", name)
    for pattern, role in DERIVED_NAME_PATTERNS:
        if match := pattern.fullmatch(name):
            return ParsedName(match[1], role)
    if match := NUMBERED_SLICE_PATTERN.fullmatch(name):
        return ParsedName(match[1], slice_index=tuple(map(int, match[2].split("..")[1:])))
    return ParsedName(name, is_derived=False)


@dataclass
class RowGroup:
    """One occurrence of an element, with all the rows that slicing or interpolation made of it."""

    name: str
    rows: list[Row] = field(default_factory=list)
    parsed_names: list[ParsedName] = field(default_factory=list)  # One for each row.

    @property
    def is_thin(self) -> bool:
        return all(row.is_thin for row in self.rows)

    @property
    def thin_slices(self) -> list[Row]:
        """The rows without length that represent a part of the element's length."""
        return [
            row
            for row, parsed in zip(self.rows, self.parsed_names, strict=True)
            if row.is_thin and (parsed.slice_index or row.replaced_length)
        ]

    @property
    def extent(self) -> tuple[float, float]:
        """The positions of the element's entry and exit before slicing."""
        slices = self.thin_slices
        has_both_ends = self.parsed_names[0].role < SliceRole.BODY < self.parsed_names[-1].role
        replaced_length = sum(row.replaced_length for row in slices)
        if not (slices and self.is_thin) or (has_both_ends and not replaced_length):
            return self.rows[0].start, self.rows[-1].end
        first, last = slices[0].start, slices[-1].start
        # The outer two of n slices in the default "teapot" style lie n/(n + 1) of the length apart.
        length = replaced_length or (last - first) * (1 + 1 / len(slices))
        return (first + last - length) / 2, (first + last + length) / 2

    def append(self, row: Row, parsed: ParsedName) -> None:
        """Add `row`, whose name was parsed as `parsed`, to the end of the group."""
        self.rows.append(row)
        self.parsed_names.append(parsed)

    def can_append(self, parsed: ParsedName) -> bool:
        """Return whether a row named `parsed` continues this occurrence, and does not begin the next."""
        last_role = self.parsed_names[-1].role
        if parsed.role is not SliceRole.BODY or last_role is not SliceRole.BODY:
            return parsed.role > last_role
        if not parsed.is_derived:
            return all(earlier.is_derived for earlier in self.parsed_names)
        indices = (earlier.slice_index for earlier in reversed(self.parsed_names) if earlier.slice_index)
        return not parsed.slice_index or parsed.slice_index > next(indices, ())

    def is_single_element(self, tolerance: float) -> bool:
        """Return False for separate elements with the names of slices, such as BPM_entry and BPM_exit.

        The rows must cover their extent to within `tolerance` metres, unless they are slices or edges.
        """
        edges = (SliceRole.ENTRY_EDGE, SliceRole.EXIT_EDGE)
        if any(parsed.slice_index or parsed.role in edges for parsed in self.parsed_names):
            return True
        length = sum(row.end - row.start or row.replaced_length for row in self.rows)
        has_body = length > 0 or not all(parsed.is_derived for parsed in self.parsed_names)
        return has_body and length >= self.rows[-1].end - self.rows[0].start - tolerance


def group_rows(rows: list[Row], tolerance: float) -> list[RowGroup]:
    """Return one group for each occurrence of an element, in order along the ring.

    `rows` are in that order too. Positions that differ by less than `tolerance` metres are equal.
    """
    candidates: list[RowGroup] = []
    latest_by_name: dict[str, RowGroup] = {}
    for row in rows:
        parsed = parse_row_name(row.name)
        group = latest_by_name.get(parsed.parent)
        if group is None or not (row.is_repeat or group.can_append(parsed)):
            group = latest_by_name[parsed.parent] = RowGroup(parsed.parent)
            candidates.append(group)
        group.append(row, parsed)

    groups = []
    for candidate in candidates:
        has_several_rows = sum(not row.is_repeat for row in candidate.rows) > 1
        if candidate.thin_slices[:1] == candidate.rows or (
            has_several_rows and candidate.is_single_element(tolerance)
        ):
            groups.append(candidate)
            continue
        for row in candidate.rows:
            name = OCCURRENCE_SUFFIX_PATTERN.sub("", row.name)
            if not row.is_repeat:
                groups.append(RowGroup(name))
            groups[-1].append(row, ParsedName(name, is_derived=False))
    return sorted(groups, key=lambda group: group.rows[0].start)
