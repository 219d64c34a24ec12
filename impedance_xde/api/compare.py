"""Solving a case by every method that applies."""

import time

from ..case.build import build_request, build_study
from ..case.case import Case
from ..errors import InputError, Rejection
from ..results.assembly import assemble_result
from ..results.comparison import Comparison
from ..solvers.methods import BEM, METHODS
from ..study.executor import create_executor
from ..study.plan import plan_jobs
from ..study.run import run_study
from .result import Result


def compare(case: Case) -> Comparison[Result]:
    """Solve the impedances of `case` by each method. Finite differences aim no lower than 1e-4."""
    if case.scan:
        raise InputError("scan: compare takes one case; leave out [scan]")
    if not case.has_pipe:
        raise InputError("elements: compare needs a pipe to solve, and the case has only lumped elements")
    request = build_request(case)
    case = case.replace(
        frequency=case.frequency or {"values": request.frequency}, wake=None, output={"fields": None}
    )
    needs_reference_beta = case.beam.emittance or any(entry.beta for entry in case.elements)
    if case.lattice or not needs_reference_beta:  # Otherwise the fill gives the reference β.
        case = case.replace(fill=None, beam={"bunch_length": None, "bunch_profile": None})
    comparison = Comparison[Result]({}, {}, {}, [])
    for name, method in METHODS.items():
        variant = case.with_method(name)
        if request.budget.tolerance < method.min_comparison_tolerance:
            variant = variant.replace(solver={"tolerance": method.min_comparison_tolerance})
        study = build_study(variant)
        if not isinstance(plan_jobs(study), Rejection):
            method.import_backend()
        start_time = time.perf_counter()
        if isinstance(outcome := run_study(study, create_executor(study)), Rejection):
            comparison.skipped[name] = outcome.reason
            continue
        result = comparison.results[name] = Result.from_data(assemble_result(variant, outcome))
        comparison.seconds[name] = result.run["seconds"] = time.perf_counter() - start_time
        comparison.audits.extend(result.audits())
    if not comparison.results:
        raise InputError(comparison.skipped[BEM.name])
    return comparison
