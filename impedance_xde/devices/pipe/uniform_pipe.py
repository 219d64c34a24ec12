"""The device for an infinitely long pipe of constant cross-section."""

import logging
from collections.abc import Hashable, Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np

from ...errors import Rejection, require
from ...impedance.component_array import Impedance, create_empty_terms
from ...impedance.response import Response
from ...impedance.timing import build_frequency_grid
from ...physics.problem import WallModel
from ...sampling.records import build_record
from ...sampling.sampler import Sampler, SolverFallback
from ...solvers.methods import AUTO, BEM, METHODS, Method
from ...solvers.protocol import Solver, TrainableSolver
from ..device import Device, DeviceResult, RunContext, SolverReport
from ..request import ResponseRequest
from .evaluator import PipeEvaluator
from .field_maps import compute_field_maps
from .heat import compute_heat_distribution
from .model import PipeModel
from .model_error import (
    add_material_table_error,
    add_surface_impedance_error,
    build_perturbed_pipes,
    check_model_error,
    check_round_pipe_model,
)
from .solver_selection import check_frequencies, create_solver, find_spectrum_band, select_methods

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class UniformPipe(Device):
    model: PipeModel

    is_distributed = True
    needs_solver = True

    @property
    def group_key(self) -> Hashable:
        """Equal for pipes that pose the same problem at the same κ. With materials, the scale matters too."""
        model = self.model
        if model.has_varying_beam:
            return self
        beam = model.beam.to_units_of(model.wall_distance)
        sizes = [*astuple(beam), 1 if model.section.is_perfect else model.wall_distance]  # type: ignore[call-overload]
        return (
            model.scaled_section.fingerprint,
            model.requested_wall_model,
            *(f"{size:.11g}" for size in sizes),
        )

    @property
    def similarity_coordinates(self) -> np.ndarray:
        outline = self.model.scaled_section.outline
        width, height = outline.size.real, outline.size.imag
        return np.r_[np.log([width, height, outline.polygon.area / width / height]), outline.mirrors]

    def check_request(self, request: ResponseRequest) -> Rejection | None:
        return _check_pipe(self.model, request)

    def compute_response(self, request: ResponseRequest, context: RunContext) -> DeviceResult | Rejection:
        results = self.compute_group_responses([self], request, context)
        return results if isinstance(results, Rejection) else results[0]

    @classmethod
    def compute_group_responses(
        cls, group: Sequence[UniformPipe], request: ResponseRequest, context: RunContext
    ) -> list[DeviceResult] | Rejection:
        """The pipes share one sweep. With materials they are equal, so the first represents all."""
        first = group[0].model
        pipes = [pipe.model for pipe in group] if first.section.is_perfect else [first]
        previous = context.previous_report
        methods = [METHODS[previous.method]] if previous else require(select_methods(first, request))
        responses, sampler = _evaluate_with_fallback(pipes, request, methods, context)
        solver = sampler.solver
        if solver.problem.wall is WallModel.SURFACE_IMPEDANCE:
            responses = [add_surface_impedance_error(responses[0], _compute_exact_response(first, request))]
            if rejection := check_model_error(responses[0], request.budget):
                return rejection
        if perturbed_pipes := build_perturbed_pipes(first):
            perturbed = _compute_perturbed_responses(perturbed_pipes, request, METHODS[solver.name])
            responses = [add_material_table_error(responses[0], perturbed, first, request)]
        if request.field_frequencies and not any(solution.field for solution in sampler.solutions.values()):
            return Rejection(f'output.fields: "{solver.name}" gives no fields')
        heat = None
        if request.fill and (spectrum := responses[0].lossy_spectrum):
            heat = compute_heat_distribution(first, request.fill, spectrum)
        report = _build_report(first, request, sampler)
        return [DeviceResult(response, heat, report) for response in responses] * (len(group) // len(pipes))

    def compute_direct_part(self, request: ResponseRequest) -> Impedance:
        empty = Impedance(create_empty_terms(request.components), *request.rows)
        return self.model.add_direct_part(empty, request.is_averaged)

    def has_unknown_resonances(self, request: ResponseRequest) -> bool:
        if self.model.section.is_perfect or isinstance(
            methods := select_methods(self.model, request), Rejection
        ):
            return False
        grid = build_frequency_grid(request.frequency.min(), request.frequency.max())
        points = self.model.build_operating_points(grid, request.beta_gammas[0])
        return bool(create_solver(self.model, request, methods[0]).detect_resonances(points).any())


def _check_pipe(pipe: PipeModel, request: ResponseRequest) -> Rejection | None:
    if isinstance(methods := select_methods(pipe, request), Rejection):
        return methods
    solver = create_solver(pipe, request, methods[0])
    if rejection := check_frequencies(pipe, request, solver):
        return rejection
    if request.timings and isinstance(band := find_spectrum_band(pipe, request, solver), Rejection):
        return band
    return (
        check_round_pipe_model(pipe, request) if solver.problem.wall is WallModel.SURFACE_IMPEDANCE else None
    )


def _evaluate_with_fallback(
    pipes: list[PipeModel], request: ResponseRequest, methods: list[Method], context: RunContext
) -> tuple[list[Response], Sampler]:
    """Use the first of `methods`. If that is a network and misses the tolerance, use the next."""
    method, *fallbacks = methods
    has_fallback = method.is_trainable and bool(fallbacks)
    solver = create_solver(pipes[0], request, method)
    logger.info(
        'Solving with "%s" (%s), to a tolerance of %.3g',
        method.name,
        type(solver).__name__,
        solver.settings.tolerance,
    )
    method.import_backend()
    sampler = Sampler(
        solver,
        context.open_journal(solver, pipes[0].build_operating_points) if context.open_journal else None,
        solver.convert_initial_state(context.initial_state) if isinstance(solver, TrainableSolver) else None,
        context.progress,
        has_fallback,
        context.previous_report.solutions if context.previous_report else (),
    )
    try:
        responses = PipeEvaluator(pipes, request, sampler).compute_responses()
        if not (has_fallback and any(response.exceeds_tolerance for response in responses)):
            return responses, sampler
        reason = "missed the tolerance after interpolation"
    except SolverFallback as fallback:
        reason = str(fallback)
    logger.info('Falling back to "%s", because "%s" %s', fallbacks[0].name, method.name, reason)
    return _evaluate_with_fallback(pipes, request, fallbacks, context)


def _compute_exact_response(pipe: PipeModel, request: ResponseRequest) -> Response | None:
    """Return the response with the fields solved inside the wall, unless that is past a limit."""
    pipe = replace(pipe, requested_wall_model=WallModel.EXACT)
    request = replace(
        request,
        budget=request.budget.allocate_to_model_reference(),
        method=AUTO,
        allows_interpolation=True,
        is_in_lattice=False,
        field_frequencies=(),
    )
    if rejection := _check_pipe(pipe, request):
        logger.info("The model error is unknown, because the exact wall is rejected: %s", rejection.reason)
        return None
    logger.info("Solving the wall exactly, for the model error of the surface impedance")
    (response,), _ = _evaluate_with_fallback(
        [pipe], request, require(select_methods(pipe, request)), RunContext()
    )
    return response


def _compute_perturbed_responses(
    pipes: list[PipeModel], request: ResponseRequest, method: Method
) -> list[Response]:
    """Return the responses of those `pipes` whose perturbed materials are within the limits of `method`."""
    logger.info("Solving with the measured materials shifted by their interpolation error")
    request = replace(request, field_frequencies=())
    responses = []
    for pipe in pipes:
        solver = create_solver(pipe, request, method)
        if check_frequencies(pipe, request, solver) or (
            request.timings and isinstance(find_spectrum_band(pipe, request, solver), Rejection)
        ):
            continue
        responses += _evaluate_with_fallback([pipe], request, [method], RunContext())[0]
    return responses


def _build_report(pipe: PipeModel, request: ResponseRequest, sampler: Sampler) -> SolverReport:
    solutions = list(sampler.solutions.values())
    weights = sampler.journal.weights if sampler.journal else {}
    method = sampler.solver.name
    return SolverReport(
        method,
        [build_record(solution, method, weights.get(solution.operating_point.key)) for solution in solutions],
        _list_convergence_hints(sampler.solver),
        solutions,
        compute_field_maps(pipe, solutions, request.field_frequencies, request.charge),
    )


def _list_convergence_hints(solver: Solver) -> list[str]:
    can_use_bem = solver.name != BEM.name and not solver.problem.section.is_plates
    hints = [f'method = "{BEM.name}"'] if can_use_bem else []
    return hints + (solver.get_convergence_hints() if isinstance(solver, TrainableSolver) else [])
