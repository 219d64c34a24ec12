"""The solver that a request's method means for a pipe, and what prevents it from solving the request."""

import logging
from functools import partial

import numpy as np

from ...errors import Rejection
from ...impedance.timing import POWER_SPECTRUM_CUTOFF, Timing
from ...physics.components import MAIN_COMPONENTS
from ...physics.problem import WallModel
from ...sampling.grid import can_interpolate
from ...solvers.methods import AUTO, AUTO_METHODS, METHODS, Method
from ...solvers.protocol import Solver
from ...solvers.settings import Settings
from ...wakes.spectrum_sampling import find_solvable_band
from ..request import ResponseRequest
from .model import PipeModel

MAX_UNINTERPOLATED_ENERGIES = 20  # A shorter ramp gains nothing from interpolating between tighter solves.

logger = logging.getLogger(__name__)


def interpolates_energies(pipe: PipeModel, request: ResponseRequest) -> bool:
    """With perfect walls, one sweep over κ serves every energy without that."""
    energies = request.beta_gammas.tolist()
    is_long_ramp = len(energies) > MAX_UNINTERPOLATED_ENERGIES and can_interpolate(energies)
    return is_long_ramp and request.allows_interpolation and not pipe.section.is_perfect


def create_solver(pipe: PipeModel, request: ResponseRequest, method: Method) -> Solver:
    """Return the solver of `method` for `pipe`, whether or not it supports the problem."""
    tolerance = request.budget.compute_solver_tolerance(
        request.is_in_lattice, interpolates_energies(pipe, request)
    )
    problem = pipe.build_problem(
        request.components, request.is_averaged, _select_wall_model(pipe, method.wall_models)
    )
    return method.create_solver(problem, Settings(tolerance, request.network))


def select_methods(pipe: PipeModel, request: ResponseRequest) -> list[Method] | Rejection:
    """Return the methods to try, in order. A method that the user names is never replaced."""
    is_auto = request.method == AUTO
    candidates = (
        AUTO_METHODS[_select_wall_model(pipe, frozenset(WallModel))] if is_auto else [METHODS[request.method]]
    )
    reasons = {method: create_solver(pipe, request, method).get_unsupported_reason() for method in candidates}
    descriptions = [f'"{method.name}" {reason}' for method, reason in reasons.items() if reason]
    if supported := [method for method in candidates if not reasons[method]]:
        logger.debug("Methods not supported: %s", "; ".join(descriptions) or "none")
        return supported
    if is_auto:
        return Rejection(f"solver.method: no method takes this case: {'; '.join(descriptions)}")
    alternatives = [
        f'"{name}"'
        for name, method in METHODS.items()
        if not create_solver(pipe, request, method).get_unsupported_reason()
    ]
    advice = f"; or use method = {' or '.join(alternatives)}" if alternatives else ""
    return Rejection(f"solver.method: {descriptions[0]}{advice}")


def check_frequencies(pipe: PipeModel, request: ResponseRequest, solver: Solver) -> Rejection | None:
    """Reject frequencies at which a material is not known, or which `solver` cannot resolve."""
    frequency, beta_gamma = request.rows
    extra = list(request.field_frequencies)
    if fill := request.fill:
        extra += [
            *map(fill.compute_lowest_line, MAIN_COMPONENTS),
            fill.compute_max_frequency(POWER_SPECTRUM_CUTOFF),
        ]
    points = pipe.build_operating_points(
        np.r_[frequency, extra], np.r_[beta_gamma, [beta_gamma[0]] * len(extra)]
    )
    low, high = points.frequency.min(), points.frequency.max()
    known_low, known_high = pipe.section.band
    if not (known_low * (1 - 1e-9) <= low and high <= known_high * (1 + 1e-9)):
        return Rejection(
            f"frequency: a measured material is known only from {known_low:.4g} Hz to {known_high:.4g} Hz, "
            f"and the case needs {low:.4g} Hz to {high:.4g} Hz"
        )
    if not (is_resolved := solver.can_resolve(points)).all():
        return Rejection(
            f"frequency: from {points.frequency[~is_resolved].min():.3g} Hz the waves in a dielectric are "
            "too short "
            "for the size of the section; give a [frequency] that stops below that"
        )
    return None


def list_spectrum_timings(request: ResponseRequest, solver: Solver) -> list[Timing]:
    """Return the timings that the pipe's spectra must cover. It is empty if the request needs no spectrum."""
    timings = [timing for timing in request.timings.values() if not timing.is_error_relative_to_peak]
    if solver.problem.has_wall_part:
        timings += request.export_timings
    if request.fill_band:
        timings.append(Timing.from_cutoff(request.fill_band[1]))
    return timings


def find_spectrum_band(
    pipe: PipeModel, request: ResponseRequest, solver: Solver
) -> tuple[float, float] | Rejection:
    """Return the band, in Hz, over which `solver` samples the spectra for wakes and a fill."""
    min_frequency = request.fill_band[0] if request.fill_band else np.inf
    build_points = partial(pipe.build_operating_points, beta_gamma=request.beta_gammas[0])
    return find_solvable_band(solver, build_points, list_spectrum_timings(request, solver), min_frequency)


def _select_wall_model(pipe: PipeModel, supported: frozenset[WallModel]) -> WallModel:
    """A method that has only a surface impedance uses it, unless the exact wall is requested."""
    if pipe.section.is_perfect:
        return WallModel.PERFECT
    default = WallModel.EXACT if WallModel.EXACT in supported else WallModel.SURFACE_IMPEDANCE
    wall_model = pipe.requested_wall_model or default
    return wall_model if wall_model in supported else WallModel.EXACT
