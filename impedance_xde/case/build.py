"""The one conversion from a `Case` to a `Study`. It reads the lattice, and may raise `InputError`."""

from ..devices.request import ResponseRequest
from ..impedance.error_budget import ErrorBudget
from ..solvers.methods import BEM, METHODS
from ..study.study import Study
from .case import Case
from .frequencies import build_frequencies
from .placements import build_placements


def build_study(case: Case) -> Study:
    """Return the study of `case`. For a scan, that is its first combination."""
    request = build_request(case)
    placements = build_placements(case, request)
    length = case.base_length + sum(entry.total_length for entry in case.named_entries)
    return Study(placements, request, length, has_automatic_rows=case.frequency is None)


def build_request(case: Case) -> ResponseRequest:
    solver, beam = case.solver, case.beam
    method_default = METHODS.get(solver.method, BEM).default_tolerance
    has_materials = case.has_materials or beam.emittance is not None
    slice_durations = (case.bunch_slice_duration, case.wake_step) if case.wake else ()
    fill = case.fill.build_fill(beam, case.lattice) if case.fill else None
    return ResponseRequest(
        frequency=build_frequencies(case),
        beta_gammas=beam.beta_gammas,
        reported_components=case.components,
        budget=ErrorBudget.create(solver.tolerance, method_default, has_materials, solver.model_tolerance),
        is_averaged=case.output.observe == "average",
        is_in_lattice=case.is_machine,
        wake_times=case.wake_times if case.wake else None,
        bunch_duration=case.bunch_duration,
        bunch_profile=beam.build_bunch_profile(),
        slice_durations=tuple(filter(None, slice_durations)),
        fill_band=fill.band if fill else None,
        fill=fill,
        field_frequencies=case.output.fields,
        charge=beam.field_charge,
        method=solver.method,
        network=solver.network,
        allows_interpolation=solver.interpolate,
    )
