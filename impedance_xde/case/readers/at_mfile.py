"""Parses the .m files that Accelerator Toolbox writes. pyAT's own loader passes them to `eval`."""

import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from .files import read_text

TOKEN = re.compile(r"'(?:[^']|'')*'|\"[^\"]*\"|[\w.+-]+|%.*|\S")
CELL_ARRAY_START = re.compile(r"\s*\w+\s*=\s*\{\s*(\.\.\.)?\s*")
CONSTANTS = {"true": True, "false": False, "none": None}


class ElementCall(NamedTuple):
    """A line such as `atdrift('D1', 0.5);...`."""

    line_number: int
    class_name: str  # The function's name without "at".
    arguments: list


def read_element_calls(path: Path) -> Iterator[ElementCall]:
    """Yield the calls in the cell array of `path`, which has one on each line, with literal arguments."""
    lines = enumerate(read_text(path).splitlines(), 1)
    for _, line in lines:
        if CELL_ARRAY_START.fullmatch(line):
            break
        if not re.match(r"\s*(%|function\b|$)", line):
            raise InputError(
                f"{path.name} is a MATLAB program, which is not executed; save the lattice as .mat"
            )
    for line_number, line in lines:
        tokens = deque(token for token in TOKEN.findall(line) if token[0] != "%" and token != "...")
        if tokens and tokens[0] == "}":
            _reject_statements(path, lines)
            return
        if tokens:
            try:
                yield _parse_call(line_number, tokens)
            except ValueError, IndexError, TypeError, RecursionError:
                raise InputError(
                    f"line {line_number} of {path.name} is not an element with literal arguments; "
                    "save the lattice as .mat"
                ) from None
    raise InputError(f"{path.name} ends before its cell array of elements is complete")


def _reject_statements(path: Path, lines: Iterator[tuple[int, str]]) -> None:
    """Raise `InputError` if the `lines` after the cell array could modify the lattice."""
    for line_number, line in lines:
        if re.match(r"\s*function\b", line):
            return
        if not re.match(r"\s*(%|end\b|$)", line):
            raise InputError(
                f"line {line_number} of {path.name} is a statement, which is not executed; "
                "save the lattice as .mat"
            )


def _parse_call(line_number: int, tokens: deque[str]) -> ElementCall:
    function_name = tokens.popleft()
    if not function_name.startswith("at") or tokens.popleft() != "(":
        raise ValueError(function_name)
    arguments = _parse_sequence(tokens, ")")
    if set(tokens) - {";", ","}:
        raise ValueError(tokens)
    return ElementCall(line_number, function_name.removeprefix("at"), arguments)


def _parse_sequence(tokens: deque[str], closing_bracket: str) -> list:
    """Consume comma-separated values and `closing_bracket`."""
    values: list[object] = []
    while tokens[0] != closing_bracket:
        if values and tokens.popleft() != ",":
            raise ValueError(tokens)
        values.append(_parse_value(tokens))
    tokens.popleft()
    return values


def _parse_value(tokens: deque[str]) -> object:
    token = tokens.popleft()
    if token[0] in "'\"" and len(token) > 1:
        return token[1:-1].replace("''", "'")
    if token == "[":
        return _parse_matrix(tokens)
    if token == "{":
        return _parse_sequence(tokens, "}")
    if token == "struct" and tokens.popleft() == "(":
        values = _parse_sequence(tokens, ")")
        return dict(zip(values[::2], values[1::2], strict=True))
    if token.lower() in CONSTANTS:
        return CONSTANTS[token.lower()]
    return int(token) if token.isdecimal() else float(token)


def _parse_matrix(tokens: deque[str]) -> np.ndarray:
    """Consume a matrix after its opening bracket. Each row may have its own brackets."""
    rows: list[list[float]] = [[]]
    depth = 1
    while depth:
        token = tokens.popleft()
        depth += (token == "[") - (token == "]")
        if token == ";":
            rows.append([])
        elif token not in ("[", "]", ","):
            rows[-1].append(float(token))
    return np.array(rows).squeeze()
