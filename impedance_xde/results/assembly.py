"""From the outcome of a study to the data of a result."""

import sys
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..case.case import Case
from ..impedance.response import Response
from ..study.study import StudyResult
from ..version import __version__
from .budget import tabulate_budget, tabulate_segments
from .budget_summary import tabulate_budget_summary
from .data import ResultData
from .heating import report_power, tabulate_wall_heat
from .history import tabulate_history
from .notes import describe_apertures, describe_response
from .run_record import FORMAT, RunRecord
from .table import Table
from .tabulation import extract_bunch_factors, get_wake_table_name, list_units

RECORDED_LIBRARIES = ("numpy", "scipy", "deepxde", "tensorflow")
CLOSED_FORM_LABEL = "closed form"  # The method of a machine that needs no solver.


def assemble_result(case: Case, outcome: StudyResult) -> ResultData:
    response = select_reported_components(outcome)
    request = outcome.study.request
    run = build_run_record(case, [outcome])
    run["bunch_factors"] = extract_bunch_factors(response)
    result = ResultData(case, run, response, convergence_advice=build_convergence_advice([outcome]))
    if request.is_in_lattice:
        run["notes"] += describe_apertures(outcome.study.placements)
        result.fixed_tables["budget"] = tabulate_budget(outcome.contributions, case.components)
        result.fixed_tables["elements"] = tabulate_segments(outcome)
        if summary := tabulate_budget_summary(outcome):
            result.fixed_tables["budget_summary"] = summary
    elif outcome.solver_reports:
        result.fields = outcome.solver_reports[0].field_maps
        result.solutions = outcome.solver_reports[0].solutions
        if history := tabulate_history(run["trained"]):
            result.fixed_tables["history"] = history
    if report := outcome.effects:
        result.effects = {
            "format": FORMAT,
            **report.values,
            **report_power(outcome),
            "not_computed": dict(report.missing_inputs),
        }
        result.fixed_tables |= {name: Table(columns) for name, columns in report.tables.items()}
        if table := tabulate_wall_heat(outcome):
            result.fixed_tables["heat"] = table
    return result


def select_reported_components(outcome: StudyResult) -> Response:
    """Return the response without the components that were solved only to scale errors or for a fill."""
    response, components = outcome.response, outcome.study.request.reported_components
    wakes = {kind: wake.select_components(components) for kind, wake in response.wakes.items()}
    return replace(
        response, impedance=response.impedance.select_components(components), wakes=wakes, broadband=None
    )


def list_missed_frequencies(outcome: StudyResult) -> list[float]:
    return np.unique(outcome.response.impedance.missed_frequencies).tolist()


def list_missed_wakes(outcome: StudyResult) -> list[str]:
    """Return the names of the effects, wakes and bunch factors that missed their tolerance."""
    response, reported = outcome.response, outcome.study.request.reported_components
    names = list(outcome.effects.missed) if outcome.effects else []
    for kind, wake in response.wakes.items():
        names += [
            get_wake_table_name(kind, component)
            for component in wake.missed_components
            if component in reported
        ]
    return names


def build_run_record(case: Case, outcomes: Sequence[StudyResult]) -> RunRecord:
    """Return the record of one study, or of all designs of a scan, without bunch factors."""
    reports = [report for outcome in outcomes for report in outcome.solver_reports]
    methods = list(dict.fromkeys(report.method for report in reports))
    responses = list(map(select_reported_components, outcomes))
    libraries = {name: sys.modules[name].__version__ for name in RECORDED_LIBRARIES if name in sys.modules}
    return {
        "format": FORMAT,
        "versions": {"impedance_xde": __version__, "python": sys.version.split()[0], **libraries},
        "case": case.to_json(),
        "method": " and ".join(methods) or CLOSED_FORM_LABEL,
        "methods": methods,
        "tolerance": outcomes[0].study.request.budget.tolerance,
        "units": {name: unit for response in responses for name, unit in list_units(response).items()},
        "notes": list(
            dict.fromkeys(note for response in responses for note in describe_response(case, response))
        ),
        "caveats": [],
        "missed_hz": sorted(
            {frequency for outcome in outcomes for frequency in list_missed_frequencies(outcome)}
        ),
        "missed_wakes": list(
            dict.fromkeys(name for outcome in outcomes for name in list_missed_wakes(outcome))
        ),
        "bunch_factors": {},
        "seconds": 0.0,
        "trained": [record for report in reports for record in report.records],
        "row_count": None,
    }


def build_convergence_advice(outcomes: Sequence[StudyResult]) -> str:
    """Return what to try after a missed tolerance, or "" if it was met."""
    if missed := [outcome for outcome in outcomes if list_missed_frequencies(outcome)]:
        hints = (
            hint
            for outcome in missed
            for report in outcome.solver_reports
            for hint in report.convergence_hints
        )
        return f"Try {' or '.join(dict.fromkeys(['a looser tolerance', *hints]))}"
    if any(outcome.effects and outcome.effects.missed for outcome in outcomes):
        return (
            "These effects have not converged to 1%, and effects.json has their errors. A long bunch needs "
            "too many modes if its chromaticity is high, or if the impedance peaks far above its spectrum"
        )
    if missed := [outcome for outcome in outcomes if list_missed_wakes(outcome)]:
        return (
            f"The limit is {missed[0].study.request.budget.wake_tolerance:.0%} of the envelope. "
            "Try a tighter tolerance, or leave out the earliest or the latest times"
        )
    return ""
