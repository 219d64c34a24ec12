"""The result of a scan: the stacked tables of its designs, and one design from those."""

from collections.abc import Mapping
from dataclasses import replace
from typing import cast

import numpy as np

from ..case.build_scan import Cell, LabelledScan
from ..case.case import Case
from ..errors import InputError
from ..physics.components import Component, Part
from ..study.study import StudyResult
from .assembly import (
    build_convergence_advice,
    build_run_record,
    list_missed_frequencies,
    list_missed_wakes,
    select_reported_components,
)
from .data import ResultData
from .table import Table, stack_rows
from .tabulation import extract_bunch_factors, list_units, parse_response, tabulate_response


def assemble_scan(case: Case, scan: LabelledScan, outcomes: list[StudyResult]) -> ResultData:
    """`outcomes` are in the order of the scan's designs."""
    pieces: dict[str, list[Mapping[str, Cell | np.ndarray]]] = {}
    summary_rows = []
    for number, (index, outcome) in enumerate(zip(scan.scan.designs, outcomes, strict=True)):
        labels = {key: scan.cells[key][item] for key, item in case.get_value_indices(index).items()}
        labels["combination"] = float(number)
        summary_rows.append(labels | _summarize_design(outcome))
        # The key "wall" has a column only in `scan.csv`, because the other tables have a part of that name.
        row_labels = {key: cell for key, cell in labels.items() if key != Part.WALL}
        for name, table in tabulate_response(select_reported_components(outcome), scan.beams[index]).items():
            pieces.setdefault(name, []).append(row_labels | table)
    tables = {name: stack_rows(rows) for name, rows in pieces.items()} | {
        "scan": stack_rows(summary_rows, np.nan)
    }
    return ResultData(
        case,
        build_run_record(case, outcomes),
        None,
        tables,
        convergence_advice=build_convergence_advice(outcomes),
    )


def extract_design[Data: ResultData](result: Data, number: int) -> Data:
    """Return the design in row `number` of `scan.csv`, counted from 0."""
    if not result.case.scan or not 0 <= number < len(result["scan"].combination):
        raise InputError(f"this result has no combination {number}")
    case = result.case.build_combination(
        [int(index) for index in np.unravel_index(number, result.case.scan_shape)]
    )
    tables = {}
    for name in result.run["units"]:
        if (is_selected := result[name].combination == number).any():
            tables[name] = Table({key: values[is_selected] for key, values in result[name].items()})
    response = parse_response(tables, {}, case.components, case.beam.beta_gammas)
    is_converged = result["scan"].converged[number]
    run = result.run | {
        "case": case.to_json(),
        "units": list_units(response),
        "trained": [],
        "combined_length_m": result["scan"].length_m[number].item(),
        "missed_hz": [] if is_converged else result.missed,
        "missed_wakes": [] if is_converged else result.run["missed_wakes"],
    }
    return replace(result, case=case, run=run, response=response, fixed_tables={}, directory=None)


def _summarize_design(outcome: StudyResult) -> dict[str, Cell]:
    """Return a row of `scan.csv`. Each figure has a column for its error."""
    row: dict[str, Cell] = {
        "solved": float(not outcome.is_interpolated),
        "converged": float(not (list_missed_frequencies(outcome) or list_missed_wakes(outcome))),
        "length_m": outcome.study.length,
    }
    for name, factor in extract_bunch_factors(select_reported_components(outcome)).items():
        key = f"kick_factor_{name}" if Component(name).is_transverse else "loss_factor"
        row |= {key: factor["total"], f"{key}_error": factor["error"] + factor.get("model_error", 0.0)}
    for key, value in outcome.effects.values.items() if outcome.effects else ():
        if isinstance(value, dict):
            row |= {key: cast(float, value["total"]), f"{key}_error": cast(float, value["error"])}
        elif not isinstance(value, str):
            row[key] = np.nan if value is None else float(cast(float, value))
    return row
