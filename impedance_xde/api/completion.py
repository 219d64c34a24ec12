"""Solving a result's cases again, for rows or a spectrum that an export or a sum needs."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from ..case.build import build_study
from ..case.case import Case
from ..case.frequencies import generate_lumped_devices
from ..devices.request import ResponseRequest
from ..errors import InputError, require
from ..impedance.bunch import Bunch
from ..impedance.response import Response
from ..impedance.spectrum import Spectrum
from ..impedance.timing import POWER_SPECTRUM_CUTOFF
from ..physics.components import Component, Part
from ..results.arithmetic import build_terms, have_same_bunch, have_same_wake_times
from ..results.data import ResultData
from ..study.executor import create_executor
from ..study.frequencies import (
    find_lossless_resonance,
    integrate_rows,
    resolve_bunch_factors,
    resolve_lumped_devices,
    resolve_spectrum,
)
from ..study.run import run_study

MIN_METAL_CONDUCTIVITY = 100.0  # S/m. Its conduction current dominates up to 2 THz.
MAX_FACTOR_ERROR = (
    0.012  # Rows are added if they integrate to a loss or kick factor with a larger relative error.
)
MAX_FACTOR_REFINEMENTS = 3  # The indirect part is known only at the rows, so one refinement may not suffice.


def add_spectrum[Data: ResultData](result: Data) -> Data:
    """Add the spectrum from which wake tables are made, if a result with a `[wake]` lacks it."""
    return _complete_spectrum(result, "its wakes") if result.case.wake else result


def resolve_rows[Data: ResultData](result: Data) -> Data:
    """Return a result whose impedances resolve every resonance, over the bunch's band."""
    response, bunch = result.get_response(), result.case.beam.bunch
    duration = bunch.band_duration if bunch else None
    cases = _list_cases(result)
    devices = [device for case in cases for device in generate_lumped_devices(case)]
    stored = np.unique(result.sweep_frequency)
    frequency = resolve_lumped_devices(
        stored, devices, result.components, duration, _compute_known_band(cases)
    )
    if spectrum := response.lossy_spectrum or _search_wall_resonances(result, cases, frequency):
        if lossless := find_lossless_resonance(spectrum, result.components, duration, frequency[-1]):
            raise InputError(
                f"the resonance at {lossless:.6g} Hz has no damping, so no impedance table can hold it; "
                "give the dielectric a loss_tangent, or export the wake with --to headtail"
            )
        result = replace(result, response=replace(response, lossy_spectrum=spectrum))
        frequency = resolve_spectrum(frequency, spectrum, result.components, duration)
    return result if len(frequency) == len(stored) else _recompute_impedance(result, frequency)


def resolve_factor_rows[Data: ResultData](result: Data) -> Data:
    """Return a result whose rows integrate to its loss and kick factors, as far as its known band allows."""
    if not (bunch := result.case.beam.bunch):
        return result
    for _ in range(MAX_FACTOR_REFINEMENTS):
        stored, order = np.unique(result.frequency, return_index=True)
        if len(stored) < 2 or not _list_unresolved_components(result, bunch):
            break
        result = _complete_spectrum(result, "the spectrum of its bunch")
        components = [
            component for component in result.components if _has_significant_factor(result, component)
        ]
        zeros = np.zeros(len(result.frequency), complex)  # A machine without pipes has no indirect part.
        indirect = np.column_stack([result[name].get(Part.INDIRECT, zeros)[order] for name in components])
        spectrum, limits = result.get_response().lossy_spectrum, _compute_known_band(_list_cases(result))
        if spectrum and spectrum.is_truncated:
            limits = limits[0], min(limits[1], spectrum.frequency[-1])
        frequency = resolve_bunch_factors(stored, indirect, spectrum, components, bunch, limits)
        if len(frequency) == len(stored):
            break
        result = _recompute_impedance(result, frequency)
    return result


def align_automatic_rows[Data: ResultData](left: Data, right: Data) -> tuple[Data, Data]:
    """Return both results at the union of their rows, if those are automatic and the cases comparable."""
    cases = left.case, right.case
    is_automatic = not any(case.frequency or case.scan for case in cases)
    is_comparable = (
        have_same_bunch(*cases)
        and have_same_wake_times(*cases)
        and set(left.components) == set(right.components)
    )
    if not (
        is_automatic
        and is_comparable
        and np.array_equal(left.case.beam.beta_gammas, right.case.beam.beta_gammas)
    ):
        return left, right
    frequency = np.union1d(left.frequency, right.frequency)
    left, right = (
        result if len(result.frequency) == len(frequency) else _recompute_impedance(result, frequency)
        for result in (left, right)
    )
    return left, right


def _list_cases(result: ResultData) -> list[Case]:
    """Return the cases of the terms of a sum, or else the case of `result`."""
    return [case for _, case in build_terms(result)] or [result.case]


def _compute_known_band(cases: list[Case]) -> tuple[float, float]:
    """Return the band, in Hz, that the measured materials and impedance tables of all `cases` cover."""
    lows, highs = zip(*(case.known_band for case in cases), strict=True)
    return max(lows), min(highs)


def _has_significant_factor(result: ResultData, component: Component) -> bool:
    """Return whether the factor of `component` exceeds its error. One that is zero by symmetry does not."""
    factors = result.bunch_factors.get(component)
    return factors is not None and abs(factors["total"]) > factors["error"]


def _list_unresolved_components(result: ResultData, bunch: Bunch) -> list[Component]:
    """Return the components whose rows miss their factor for `bunch`."""
    frequency, order = np.unique(result.frequency, return_index=True)
    unresolved = []
    for component in result.components:
        if _has_significant_factor(result, component):
            impedance = result.sum_chamber_parts(component)[order, None]
            values = impedance.imag if component.is_transverse else impedance.real
            ratios = (
                integrate_rows(frequency, values, bunch).sum(axis=1)
                / result.bunch_factors[component]["total"]
            )
            if abs(ratios - 1).max() > MAX_FACTOR_ERROR:
                unresolved.append(component)
    return unresolved


def _complete_spectrum[Data: ResultData](result: Data, purpose: str) -> Data:
    """Return `result` with the spectrum of its lossy parts. `purpose` names it in an error message."""
    response = result.get_response()
    if response.lossy_spectrum or not response.has_lossy_part:
        return result
    recomputed = _recompute_response(result, result.sweep_frequency[:1], lambda request: request, purpose)
    return replace(result, response=replace(response, lossy_spectrum=recomputed.lossy_spectrum))


def _recompute_impedance[Data: ResultData](result: Data, frequency: np.ndarray) -> Data:
    """Return `result` with its impedances solved at `frequency`, in Hz. Its wakes and reports stay."""
    purpose = (
        f"the impedance from {frequency[0]:.3g} Hz to {frequency[-1]:.3g} Hz with every resonance resolved"
    )
    impedance = _recompute_response(
        result, frequency, lambda request: request.with_impedance_only(frequency), purpose
    ).impedance
    return replace(
        result,
        response=replace(result.get_response(), impedance=impedance.select_components(result.components)),
        run=result.run | {"missed_hz": np.unique(impedance.missed_frequencies).tolist()},
        fixed_tables={
            name: table for name, table in result.fixed_tables.items() if name not in result.components
        },
    )


def _search_wall_resonances(result: ResultData, cases: list[Case], frequency: np.ndarray) -> Spectrum | None:
    """Return the spectrum over the band of `frequency`, if a wall can resonate there."""
    if len(frequency) < 2 or len(result.case.beam.gammas) > 1:
        return None
    studies = (build_study(case.with_frequencies(frequency)) for case in cases if _has_non_metal(case))
    if not any(
        placement.device.has_unknown_resonances(study.request)
        for study in studies
        for placement in study.placements
    ):
        return None

    def request_spectrum(request: ResponseRequest) -> ResponseRequest:
        """Return `request` with a bunch, because a spectrum is sampled over the band of a bunch."""
        bunch = request.bunch
        duration = bunch.band_duration if bunch else POWER_SPECTRUM_CUTOFF / (2 * np.pi * frequency[-1])
        return replace(request.with_impedance_only(request.frequency), bunch_duration=duration)

    return _recompute_response(
        result, frequency[:1], request_spectrum, "the resonances of the wall"
    ).lossy_spectrum


def _has_non_metal(case: Case) -> bool:
    """Return whether a wall has a dielectric, or a gap of vacuum. This needs no lattice file."""
    materials = [layer.material for section in case.sections for stack in section.stacks for layer in stack]
    materials += [region.material for section in case.sections for region in section.regions]
    return any(material.conductivity < MIN_METAL_CONDUCTIVITY for material in materials)


def _recompute_response(
    result: ResultData,
    frequency: np.ndarray,
    modify: Callable[[ResponseRequest], ResponseRequest],
    purpose: str,
) -> Response:
    """Solve each term of `result` at `frequency`, with its request changed by `modify`, and add them."""
    if not (terms := build_terms(result)):
        raise InputError(
            f"this needs {purpose}, and the sum does not record its operands; add the results again"
        )
    responses = []
    for factor, case in terms:
        try:
            study = build_study(case.with_frequencies(frequency))
            study = replace(study, request=modify(study.request))
            response = require(run_study(study, create_executor(study))).response
        except InputError as error:
            raise InputError(f"this needs {purpose}, and solving the case for that fails: {error}") from None
        responses.append(
            Response(response.impedance.select_components(result.components), {}, response.lossy_spectrum)
            * factor
        )
    return reduce(add, responses)
