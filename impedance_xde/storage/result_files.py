"""Writing a result's files, and reading them back with validation."""

import csv
import json
from math import prod
from pathlib import Path

import numpy as np

from ..case.case import Case
from ..errors import InputError, require
from ..impedance.timing import WakeKind
from ..physics.components import Part
from ..results.data import ResultData
from ..results.run_record import FORMAT, RunRecord
from ..results.table import Table
from ..results.tabulation import get_wake_table_name, parse_response
from ..solvers.methods import METHODS
from .archives import READ_ERRORS, read_field_map, read_spectrum, write_field_map, write_spectrum
from .commit import (
    COMMITTED_DIRECTORY,
    RUN_FILE,
    UNFINISHED_DIRECTORY,
    complete_pending_commit,
    lock_directory,
)
from .run_file import read_run

SPECTRUM_FILE, EFFECTS_FILE = "wall_spectrum.npz", "effects.json"
MAX_ROUNDING_ERROR = 1e-4  # Relative. A spreadsheet may have rounded the values.


def write_result_files(result: ResultData, directory: Path) -> RunRecord:
    """Write all files but `run.json` and the plots into `directory`, and return the record that lists
    them.
    """
    for name, table in result.tables.items():
        table.write(directory / f"{name}.csv")
    field_files = [f"field_{number}.npz" for number in range(1, len(result.fields) + 1)]
    for name, field_map in zip(field_files, result.fields, strict=True):
        write_field_map(directory / name, field_map)
    if result.response and result.response.lossy_spectrum:
        write_spectrum(directory / SPECTRUM_FILE, result.response.lossy_spectrum)
    if result.effects:
        (directory / EFFECTS_FILE).write_text(
            json.dumps(result.effects, indent=1, ensure_ascii=False), "utf-8"
        )
    return result.run | {
        "format": FORMAT,
        "row_count": len(result.frequency),
        "tables": list(result.tables),
        "fields": field_files,
    }


def read_result(path: Path) -> ResultData:
    """Read the result in the directory `path`, of any format. A damaged one raises `InputError`."""
    if (path / COMMITTED_DIRECTORY).exists():
        with lock_directory(path, is_blocking=True):
            complete_pending_commit(path)
    if not (path / RUN_FILE).is_file():
        hint = (
            "; its run was interrupted, so finish it with --resume"
            if (path / UNFINISHED_DIRECTORY).exists()
            else ""
        )
        raise InputError(f"the directory {path} holds no result{hint}")
    run = require(read_run(path / RUN_FILE))
    try:
        if unknown := set(run["methods"]) - set(METHODS):
            raise ValueError(f"the method {unknown.pop()!r} is unknown")
        case = Case(**run["case"])
        tables = {name: _read_table(path / f"{name}.csv") for name in run["tables"]}
        fields = [read_field_map(path / name) for name in run["fields"]]
        effects = json.loads((path / EFFECTS_FILE).read_bytes()) if EFFECTS_FILE in run["files"] else None
        response = None
        if case.scan:
            _validate_scan_tables(case, tables)
        else:
            _validate_tables(case, run, tables)
            spectrum = read_spectrum(path / SPECTRUM_FILE) if SPECTRUM_FILE in run["files"] else None
            response = parse_response(
                tables, run["bunch_factors"], case.components, case.beam.beta_gammas, spectrum
            )
    except READ_ERRORS as error:
        raise InputError(f"cannot read the result in {path}: {error}") from None
    return ResultData(case, run, response, tables, fields, effects, directory=path)


def _read_table(path: Path) -> Table:
    try:
        return Table.read(path)
    except (ValueError, KeyError, csv.Error) as error:
        raise ValueError(f"{path.name} is damaged ({error})") from None


def _validate_scan_tables(case: Case, tables: dict[str, Table]) -> None:
    assert case.scan
    numbers = set(range(prod(case.scan_shape)))
    for name in (*case.components, "scan"):
        if set(tables[name]["combination"]) != numbers:
            raise ValueError(f"{name}.csv has lost some of the scan's {len(numbers)} combinations")


def _validate_tables(case: Case, run: RunRecord, tables: dict[str, Table]) -> None:
    """Each table must have the case's rows and parts, and a total that is the sum of its parts."""
    if case.frequency:
        frequency = np.tile(case.frequency.compute_frequencies(), len(case.beam.gammas))
    else:
        frequency = np.sort(tables[case.components[0]]["frequency_hz"])
    if run["row_count"] not in (None, len(frequency)):
        raise ValueError(f"{case.components[0]}.csv has {len(frequency)} of its {run['row_count']} rows")
    required = [
        Part.INDIRECT if case.has_pipe else Part.LUMPED,
        *([Part.WALL] if case.has_materials and not case.elements else []),
        "total",
        "error",
    ]
    for component in case.components:
        axes = {component.value: ("frequency_hz", frequency)}
        if case.wake:
            axes[get_wake_table_name(WakeKind.WAKE, component)] = ("time_s", case.wake_times)
        for name, (axis, expected) in axes.items():
            table = tables[name]
            if missing := [column for column in (axis, *required) if column not in table]:
                raise ValueError(f"{name}.csv has lost its column {missing[0]}")
            if len(table[axis]) != len(expected) or not np.allclose(table[axis], expected, rtol=1e-5, atol=0):
                raise ValueError(f"{name}.csv has lost rows, or their order")
            parts = np.array([table[part] for part in Part if part in table])
            if not (
                abs(table.total - parts.sum(axis=0)) <= MAX_ROUNDING_ERROR * abs(parts).sum(axis=0)
            ).all():
                raise ValueError(f"{name}.csv is damaged: its parts do not add up to its total")
    if case.is_machine and "combined_length_m" not in run and "length_m" not in tables["elements"]:
        raise ValueError("elements.csv has lost its column length_m")
