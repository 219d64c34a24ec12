"""Finding the header among the lines above a table's rows, and splitting it into one label per column."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import starmap, zip_longest

from .label_units import UNIT, normalize_text, parse_unit
from .labels import RolePatterns, parse_label
from .sheet import Line, Sheet, split_cells

MAX_HEADER_LINES = 200  # Only the last lines of a longer preamble are examined.
MAX_SYMBOL_LENGTH = 3
# A word with what belongs to it: brackets, a divisor, or "in" and a unit.
WORD = re.compile(r"(?:\s*[\[(][^\])]*[\])]|\s*/\s*|\s+in\s+|[^\s,;])+")
# The number of a column in a legend: "column 1:", "col. 2 =", "column 3", or "1:" before a word.
LEGEND_KEY = re.compile(
    r"(?i)\bcol(?:umn|\.)? ?#?(\d{1,3})\b\)? ?(?:[:=.]|- )?|(?<![^\s,;])(\d{1,3})[:)](?= ?\D)"
)
HEADER_PREFIX = re.compile(r"(?i)^\s*(?:columns?|format|fields)\s*[:=]\s*")


@dataclass(frozen=True)
class Header:
    labels: list[str]  # One for each column.
    line_numbers: tuple[int, ...]


def find_header(sheet: Sheet, patterns: RolePatterns) -> Header | None:
    """Return the header line, the legend, or both joined. `patterns` identify the roles in labels."""
    preamble = sheet.preamble[-MAX_HEADER_LINES:]
    legend = _parse_legend(sheet, preamble)
    lines = [line for line in preamble if not (legend and line.number in legend.line_numbers)]
    header = _find_header_line(sheet, lines, patterns)
    if not (header and _count_roles(header.labels, patterns)):
        return legend or header
    if not (legend and _count_roles(legend.labels, patterns)):
        return header
    labels = list(starmap(_join_labels, zip_longest(header.labels, legend.labels, fillvalue="")))
    return Header(labels, header.line_numbers + legend.line_numbers)


def _join_labels(label: str, description: str) -> str:
    """Append a legend's `description` to `label`, without a unit that both state."""
    if (unit := parse_label(label).unit) and unit == parse_label(description).unit:
        description = re.sub(r"(?:\bin |/ ?)?§", "", UNIT.sub("§", normalize_text(description), count=1))
    return f"{label} {description}".strip()


def _parse_legend(sheet: Sheet, lines: list[Line]) -> Header | None:
    """Return the labels from `lines` such as "column 1: f in Hz", if they cover all numeric columns."""
    labels: dict[int, str] = {}
    line_numbers = []
    for line in lines:
        text = HEADER_PREFIX.sub("", line.uncommented_text).strip()
        if not LEGEND_KEY.match(text):
            continue
        line_numbers.append(line.number)
        keys = list(LEGEND_KEY.finditer(text))
        for key, end in zip(keys, [*(key.start() for key in keys[1:]), len(text)], strict=True):
            label = text[key.end() : end].strip(" \t,;")
            if labels.setdefault(int(key[1] or key[2]), label) != label:
                sheet.reject_line(line, f"the legend describes column {key[1] or key[2]} twice")
    first_number = 0 if 0 in labels else 1
    if not all(column + first_number in labels for column in sheet.numeric_columns):
        return None
    numbers = range(first_number, max(labels) + 1)
    return Header([labels.get(number, "") for number in numbers], tuple(line_numbers))


def _find_header_line(sheet: Sheet, lines: list[Line], patterns: RolePatterns) -> Header | None:
    """Return the one of `lines` that names the most roles, joined with any line of units below it."""
    candidates = [
        (line, labels)
        for line in lines
        if re.search(r"\w", line.text) and (labels := _split_into_labels(sheet, line, patterns))
    ]
    if not candidates:
        return None
    role_counts = [_count_roles(labels, patterns) for _, labels in candidates]
    best = max(reversed(range(len(candidates))), key=role_counts.__getitem__)
    (line, labels), *following = candidates[best:]
    if not role_counts[best] and _is_title(sheet, labels):
        return None
    line_numbers = [line.number]
    for unit_line, units in following:
        if any(parse_label(unit).unit or unit.startswith(("[", "(")) for unit in units):
            labels = [
                f"{label} [{unit.strip('[]()')}]" if unit else label
                for label, unit in zip(labels, units, strict=False)
            ] + labels[len(units) :]
            line_numbers.append(unit_line.number)
    return Header(labels, tuple(line_numbers))


def _count_roles(labels: list[str], patterns: RolePatterns) -> int:
    return sum(parse_label(label).find_role(patterns) is not None for label in labels)


def _is_title(sheet: Sheet, words: list[str]) -> bool:
    """Whether words without a role are a title that happens to have one word for each column."""
    are_symbols = all(len(word) <= MAX_SYMBOL_LENGTH for word in words)
    has_brackets = any("[" in word for word in words)
    return len(words) == 1 or (sheet.separator == " " and not are_symbols and not has_brackets)


def _split_into_labels(sheet: Sheet, line: Line, patterns: RolePatterns) -> list[str] | None:
    """Return the first way to split a line that gives one label per column, if there is one."""
    min_count = sheet.numeric_columns[-1] + 1
    # Columns of text may follow the numbers.
    max_count = max(len(row.cells) for row in sheet.body[:MAX_HEADER_LINES])
    text = HEADER_PREFIX.sub("", line.uncommented_text).strip(" ")
    for attempt, labels in enumerate(_generate_splits(sheet, text, patterns)):
        is_delimited = attempt == 0 and sheet.separator != " "
        has_unnamed_index = is_delimited and not labels[0] and len(labels) == min_count
        # A spreadsheet pads a title with empty cells.
        if sum(map(bool, labels)) + has_unnamed_index < min(2, min_count):
            continue
        if min_count <= len(labels) and (is_delimited or len(labels) <= max_count):
            return labels
    return None


def _generate_splits(sheet: Sheet, text: str, patterns: RolePatterns) -> Iterator[list[str]]:
    """Yield the possible splits of `text`, since a header often has another separator than the rows."""
    if sheet.separator != " ":
        yield split_cells(text, sheet.separator)
    for separator in ("\t", ";", ","):
        if separator in text:
            yield [cell for cell in split_cells(text, separator) if cell]
    if text.startswith('"'):
        yield split_cells(text, " ")
    yield re.split(r"\s{2,}", text.strip())
    words: list[str] = []
    for word in map(str.strip, WORD.findall(text)):
        if words and parse_unit(word) and not parse_unit(words[-1]):
            words[-1] += f" {word}"
        else:
            words.append(word)
    yield _group_by_role(words, patterns)
    yield words


def _group_by_role(words: list[str], patterns: RolePatterns) -> list[str]:
    """Join each word without a role to the label before it, as in "Re Z Im Z"."""
    labels: list[str] = []
    has_role = False
    for word in words:
        is_role = parse_label(word).find_role(patterns) is not None
        if labels and not (is_role and has_role):
            labels[-1] += f" {word}"
        else:
            labels.append(word)
        has_role |= is_role
    return labels
