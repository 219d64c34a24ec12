"""Model errors of the wall part, from its difference to a response with another model of the wall."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import methodcaller

import numpy as np

from ...errors import Rejection
from ...impedance.broadband import BroadbandImpedance
from ...impedance.component_array import ComponentArray
from ...impedance.error_budget import ErrorBudget
from ...impedance.estimate import Estimate
from ...impedance.response import Response
from ...impedance.spectrum import Spectrum
from ...impedance.timing import Timing, WakeKind
from ...numerics.underflow import UNDERFLOW_THRESHOLD
from ...physics.components import Part, compute_error_scale
from ...physics.materials import MeasuredProperty
from ...physics.round_pipe import compute_exact_response, compute_surface_impedance_response
from ...wakes.transform import compute_signal
from ..request import ResponseRequest
from .model import PipeModel

# Where a round pipe's model error is this many times the limit, that of any shape exceeds the limit.
ROUND_PIPE_MARGIN = 3.0


def add_surface_impedance_error(response: Response, exact: Response | None) -> Response:
    """Add the difference from `exact`, plus its numerical error. If `exact` is None, the error is unknown."""

    def compute_error(wall: Estimate, references: list[Estimate]) -> np.ndarray:
        return abs(wall.value - references[0].value) + references[0].error

    return _add_model_error(response, [exact] if exact else [], compute_error)


def build_perturbed_pipes(pipe: PipeModel) -> list[PipeModel]:
    """Return two copies of `pipe` with its material tables shifted by their interpolation errors.

    The first increases every table. The second decreases every other table, so that the effects of two
    tables cannot cancel in both. The list is empty if no table has an interpolation error.
    """
    tables = _list_inexact_tables(pipe)
    if not tables:
        return []
    increased = {table: table.perturb(is_increased=True) for table in tables}
    alternating = {table: table.perturb(is_increased=index % 2 == 1) for index, table in enumerate(tables)}
    return [
        replace(pipe, section=pipe.section.map_materials(methodcaller("replace_tables", replacements)))
        for replacements in (increased, alternating)
    ]


def add_material_table_error(
    response: Response, perturbed: Sequence[Response], pipe: PipeModel, request: ResponseRequest
) -> Response:
    """Add the error due to the material tables of `pipe`, from the responses of its `perturbed` copies.

    If `perturbed` is empty, the error is unknown.
    """

    def compute_error(wall: Estimate, references: list[Estimate]) -> np.ndarray:
        return np.max([abs(wall.value - reference.value) for reference in references], axis=0)

    result = _add_model_error(response, perturbed, compute_error)
    spectra = [reference.lossy_spectrum for reference in perturbed if reference.lossy_spectrum]
    if not (response.lossy_spectrum and spectra):
        return result
    tables = _list_inexact_tables(pipe)
    wakes = {}
    for kind, wake in response.wakes.items():
        timing = request.timings[kind]
        errors = [_estimate_wake_error(response.lossy_spectrum, other, timing, tables) for other in spectra]
        terms = {}
        for (component, parts), error in zip(wake.terms.items(), np.max(errors, axis=0).T, strict=True):
            wall = parts[Part.WALL]
            terms[component] = parts | {Part.WALL: replace(wall, model_error=wall.model_error + error)}
        wakes[kind] = replace(wake, terms=terms)
    return replace(result, wakes=wakes)


def check_round_pipe_model(pipe: PipeModel, request: ResponseRequest) -> Rejection | None:
    """Reject a surface impedance that is far from exact in a round pipe of the same clearance."""
    points = pipe.build_operating_points(*request.rows)
    errors = abs(
        compute_surface_impedance_response(points, 1)
        / compute_exact_response(pipe.scaled_section.layers, points, 1)
        - 1
    )
    errors = errors[:, sorted({int(component.is_transverse) for component in request.components})].max(axis=1)
    if errors.max() > ROUND_PIPE_MARGIN * request.budget.model_tolerance:
        return _build_rejection(
            "frequency", f"{points.frequency[errors.argmax()]:.3g} Hz", errors.max(), request.budget
        )
    return None


def check_model_error(response: Response, budget: ErrorBudget) -> Rejection | None:
    """Reject a response whose model error exceeds `budget.model_tolerance` at any frequency or time."""
    impedance = response.impedance
    errors = _compute_relative_errors(
        impedance, compute_error_scale(impedance.stack_part(Part.WALL).value, impedance.components)
    )
    if errors.max() > budget.model_tolerance:
        return _build_rejection(
            "frequency", f"{impedance.frequency[errors.argmax()]:.3g} Hz", errors.max(), budget
        )
    for kind, wake in response.wakes.items():
        errors = _compute_relative_errors(
            wake, wake.stack_part(Part.WALL).allowed_error / budget.wake_tolerance
        )
        if errors.max() > budget.model_tolerance and kind is WakeKind.FACTOR:
            return _build_rejection("beam.bunch_length", "this length", errors.max(), budget)
        if errors.max() > budget.model_tolerance:
            return _build_rejection("wake", f"{wake.times[errors.argmax()]:.3g} s", errors.max(), budget)
    return None


def _add_model_error(
    response: Response,
    references: Sequence[Response],
    compute_error: Callable[[Estimate, list[Estimate]], np.ndarray],
) -> Response:
    """Add `compute_error` of each component's wall part in `response` and in all `references`.

    Without `references`, the model error is NaN, which means unknown.
    """

    def add_to_array[Array: ComponentArray](array: Array, reference_arrays: list[Array]) -> Array:
        terms = {}
        for component, parts in array.terms.items():
            wall = parts[Part.WALL]
            reference_walls = [reference[component][Part.WALL] for reference in reference_arrays]
            error = compute_error(wall, reference_walls) if references else np.array(np.nan)
            terms[component] = parts | {Part.WALL: replace(wall, model_error=wall.model_error + error)}
        return replace(array, terms=terms)

    def add_to_broadband(broadband: BroadbandImpedance) -> BroadbandImpedance:
        wall = broadband.spectra[Part.WALL]
        spectra = [
            wall,
            *(reference.broadband.spectra[Part.WALL] for reference in references if reference.broadband),
        ]
        total, *others = (
            replace(spectrum.resample_remainder(wall.frequency), value=spectrum.evaluate(wall.frequency))
            for spectrum in spectra
        )
        model_error = wall.remainder.model_error + (compute_error(total, others) if others else np.nan)
        wall = replace(wall, remainder=replace(wall.remainder, model_error=np.asarray(model_error)))
        return replace(broadband, spectra={**broadband.spectra, Part.WALL: wall})

    return replace(
        response,
        impedance=add_to_array(response.impedance, [reference.impedance for reference in references]),
        wakes={
            kind: add_to_array(wake, [reference.wakes[kind] for reference in references])
            for kind, wake in response.wakes.items()
        },
        broadband=response.broadband and add_to_broadband(response.broadband),
    )


def _list_inexact_tables(pipe: PipeModel) -> list[MeasuredProperty]:
    """Return the distinct material tables of `pipe` that have an interpolation error."""
    tables = (table for material in pipe.section.materials for table in material.measured_properties)
    return [table for table in dict.fromkeys(tables) if table.error_bounds.any()]


def _estimate_wake_error(
    spectrum: Spectrum, perturbed: Spectrum, timing: Timing, tables: list[MeasuredProperty]
) -> np.ndarray:
    """Return the error of the wake of `spectrum` due to `tables`, with the shape (time, component).

    The difference of the complex signal of `perturbed` covers an error of one sign, and has no zero
    crossings. An error whose sign alternates between rows decays later: that of an interval of width h is a
    parabola, whose transform falls as 24/(2πht)². Those terms have unrelated phases, and add in quadrature.
    """
    errors = [abs(compute_signal(spectrum, timing) - compute_signal(perturbed, timing))]
    grid = spectrum.frequency
    density = abs(spectrum.evaluate(grid) - perturbed.evaluate(grid)) * timing.evaluate_filter(grid)[:, None]
    cumulative = np.cumsum(2 * density * np.gradient(grid)[:, None], axis=0)
    for table in tables:
        nodes = np.array(table.rows)[:, 0]
        areas = np.column_stack([np.diff(np.interp(nodes, grid, column)) for column in cumulative.T])
        decay_times = np.sqrt(24) / (2 * np.pi * np.diff(nodes))
        order = decay_times.argsort()
        squares, decay_times = areas[order] ** 2, decay_times[order]
        times = np.maximum(abs(timing.times), decay_times[0])
        decayed_count = decay_times.searchsorted(times)
        decayed = np.cumsum(np.pad(squares * decay_times[:, None] ** 4, ((1, 0), (0, 0))), axis=0)
        remaining = np.cumsum(np.pad(squares, ((0, 1), (0, 0)))[::-1], axis=0)[::-1]
        errors.append(np.sqrt(decayed[decayed_count] / times[:, None] ** 4 + remaining[decayed_count]))
    return np.max(errors, axis=0)


def _compute_relative_errors(array: ComponentArray, scale: np.ndarray) -> np.ndarray:
    """Return the largest model error over `scale` in each row. `scale` has the shape (row, component)."""
    errors = [parts[Part.WALL].model_error + np.zeros(len(scale)) for parts in array.terms.values()]
    return np.nan_to_num(np.column_stack(errors) / (scale + UNDERFLOW_THRESHOLD)).max(axis=1)


def _build_rejection(key: str, location: str, error: float, budget: ErrorBudget) -> Rejection:
    amount = f"{error:.1%}" if error < 1 else "over 100%"
    return Rejection(
        f"{key}: at {location} a surface impedance is off by {amount}, and model_tolerance is "
        f"{budget.model_tolerance:g}. "
        "The field penetrates the wall too deeply; leave out method and [wall] model for the exact solution"
    )
