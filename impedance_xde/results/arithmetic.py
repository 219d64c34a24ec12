"""Sums and multiples of results. `Response` does the arithmetic; this module updates the case and record."""

from dataclasses import replace

import numpy as np

from ..case.beam import Beam
from ..case.bunch_profile import ProfileTable
from ..case.case import Case
from ..errors import InputError
from ..impedance.response import Response
from ..impedance.timing import WakeKind
from .data import ResultData
from .notes import DERIVED_RESULT_NOTE, describe_response
from .run_record import RunRecord, Term
from .tabulation import extract_bunch_factors, list_units

MAX_DENSITY_DIFFERENCE = 1e-6  # Of the peak, between profiles that count as the same.


def build_terms(result: ResultData) -> list[tuple[float, Case]]:
    """Return the factors and the cases that reproduce `result`. It is empty if they were not recorded."""
    if "terms" not in result.run:
        return [(1.0, result.case)]
    return [(term["factor"], Case(**term["case"])) for term in result.run["terms"]]


def scale_result[Data: ResultData](result: Data, factor: float) -> Data:
    """Return `result` with its impedances, wakes and length multiplied by `factor`."""
    response = result.get_response() * factor
    terms = [Term(factor=factor * term["factor"], case=term["case"]) for term in _get_stored_terms(result)]
    return _derive_result(
        result,
        result.case,
        response,
        result.run | {"combined_length_m": result.length * factor, "terms": terms},
    )


def add_results[Data: ResultData](left: Data, right: Data) -> Data:
    """Return the sum, with the case of `left`. It keeps the wakes and bunch factors common to both."""
    responses = [left.get_response(), right.get_response()]
    if set(left.components) != set(right.components):
        raise InputError(
            "only results with the same components can be added, but output.components are "
            f"{list(left.components)} and {list(right.components)}"
        )
    if not _are_close(left.sweep_frequency, right.sweep_frequency):
        raise InputError(
            "only results at the same frequencies can be added, but [frequency] gives "
            f"{_describe_values(left.sweep_frequency)} Hz and {_describe_values(right.sweep_frequency)} Hz"
        )
    if not _are_close(left.case.beam.beta_gammas, right.case.beam.beta_gammas):
        raise InputError(
            "only results at the same energies can be added, but beam.gamma has "
            f"{_describe_values(left.case.beam.gammas)} and {_describe_values(right.case.beam.gammas)}"
        )
    case = _intersect_cases(left, right)
    response = _drop_unrequested_wakes(responses[0], case) + _drop_unrequested_wakes(responses[1], case)
    terms = [_get_stored_terms(left), _get_stored_terms(right)]
    methods = list(dict.fromkeys(left.methods + right.methods))
    run = left.run | {
        "method": " and ".join(methods) or left.run["method"],
        "methods": methods,
        "tolerance": max(left.run["tolerance"], right.run["tolerance"]),
        "caveats": list(dict.fromkeys(left.run["caveats"] + right.run["caveats"])),
        "missed_hz": sorted({*left.missed, *right.missed}),
        "missed_wakes": list(dict.fromkeys(left.run["missed_wakes"] + right.run["missed_wakes"])),
        "seconds": left.run["seconds"] + right.run["seconds"],
        "combined_length_m": 0.0
        if np.isclose(left.length, -right.length, 1e-12, 0)
        else left.length + right.length,
        "terms": terms[0] + terms[1] if all(terms) else [],
    }
    return _derive_result(left, case, response, run)


def have_same_bunch(left: Case, right: Case) -> bool:
    """Return whether the bunches have the same rms length and shape. Their charges may differ."""
    if not _are_close(np.array([left.beam.bunch_length or 0]), np.array([right.beam.bunch_length or 0])):
        return False
    first, second = left.beam.build_bunch_profile(), right.beam.build_bunch_profile()
    if not (first and second):
        return first is second
    densities = [profile.compute_density(first.reported_times) for profile in (first, second)]
    return bool(abs(densities[0] - densities[1]).max() <= MAX_DENSITY_DIFFERENCE * densities[0].max())


def have_same_wake_times(left: Case, right: Case) -> bool:
    return _are_close(left.wake_times, right.wake_times)


def _intersect_cases(left: ResultData, right: ResultData) -> Case:
    """Return the case of `left`, without a wake, a bunch or a charge that `right` does not share."""
    case = left.case
    update: dict[str, object] = {}
    if not have_same_wake_times(case, right.case):
        update["wake"] = None
    if not have_same_bunch(case, right.case):
        update |= {
            "beam": case.beam.model_copy(update={"bunch_length": None, "bunch_profile": None}),
            "fill": None,
        }
    if not case.frequency and (update or right.case.frequency):  # Its rows no longer follow from the case.
        case = case.with_frequencies(left.sweep_frequency)
    energies = [np.array([result.case.beam.energy_per_potential or 0]) for result in (left, right)]
    if "beam" not in update and all(energies) and not _are_close(*energies):
        update["beam"] = _remove_charge(case.beam)
    return case.model_copy(update=update)


def _remove_charge(beam: Beam) -> Beam:
    """Return `beam` without the charge from which an energy change follows."""
    profile = beam.bunch_profile
    if isinstance(profile, ProfileTable):
        profile = profile.model_copy(update={"is_current": False})
    return beam.model_copy(update={"charge": None, "bunch_profile": profile})


def _drop_unrequested_wakes(response: Response, case: Case) -> Response:
    has_times, has_bunch = case.wake is not None, case.beam.bunch_length is not None
    is_requested = {WakeKind.WAKE: has_times, WakeKind.FACTOR: has_bunch}
    wakes = {
        kind: wake for kind, wake in response.wakes.items() if is_requested.get(kind, has_times and has_bunch)
    }
    return replace(
        response, wakes=wakes, lossy_spectrum=response.lossy_spectrum if has_times or has_bunch else None
    )


def _derive_result[Data: ResultData](original: Data, case: Case, response: Response, run: RunRecord) -> Data:
    run = run | {
        "case": case.to_json(),
        "units": list_units(response),
        "bunch_factors": extract_bunch_factors(response),
        "notes": [*describe_response(case, response), DERIVED_RESULT_NOTE],
        "trained": [],
    }
    return type(original)(case, run, response)


def _get_stored_terms(result: ResultData) -> list[Term]:
    return result.run.get("terms", [Term(factor=1.0, case=result.run["case"])])


def _describe_values(values: np.ndarray) -> str:
    if len(values) == 1:
        return f"{values[0]:.10g}"
    return f"{len(values)} values from {values[0]:.10g} to {values[-1]:.10g}"


def _are_close(left: np.ndarray, right: np.ndarray) -> bool:
    return left.shape == right.shape and np.allclose(left, right, rtol=1e-9, atol=0)
