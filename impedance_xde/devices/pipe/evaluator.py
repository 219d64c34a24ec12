"""The responses of pipes that share one solver, from its sweeps."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...errors import require
from ...impedance.broadband import BroadbandImpedance, extend_to_zero_frequency
from ...impedance.component_array import Impedance, Wake, create_empty_terms
from ...impedance.error_budget import GRID_NODE_FRACTION
from ...impedance.estimate import Estimate
from ...impedance.resonances import Resonances
from ...impedance.response import Response
from ...impedance.spectrum import Spectrum
from ...impedance.timing import build_frequency_grid
from ...physics.components import MAIN_COMPONENTS, Component, Part, compute_error_scale
from ...sampling.array_interpolation import interpolate_arrays
from ...sampling.grid import MAX_UNINTERPOLATED_VALUES, Index
from ...sampling.sampler import Sampler
from ...sampling.sweep import run_sweep
from ...wakes.spectrum_sampling import SpectrumSource, sample_spectra, split_impedance
from ...wakes.transform import compute_wake
from ..request import ResponseRequest
from .model import PipeModel
from .solver_selection import find_spectrum_band, interpolates_energies, list_spectrum_timings

# In Hz. The limit at 0 Hz, on which a fill's direct current acts, is evaluated above this frequency.
MIN_STATIC_FREQUENCY = 1e-4
MAX_UNINTERPOLATED_LATTICE_ROWS = 12  # A lattice has many pipes, so even a fast solver is interpolated.
# Away from resonances, a part falls with the wall distance d no faster than d⁻ⁿ exp(-2κ), with this n.
MAX_WALL_DISTANCE_EXPONENT = 4


class PipeEvaluator:
    """Computes responses per metre for `pipes`, which pose the problem of `sampler` at different scales."""

    def __init__(self, pipes: Sequence[PipeModel], request: ResponseRequest, sampler: Sampler) -> None:
        self.pipes = pipes
        self.request = request
        self.sampler = sampler
        self.solver = sampler.solver
        self.reference = pipes[0]  # The frequencies of the solutions are those of this pipe.
        self.beta_gamma = float(request.beta_gammas[0])

    def compute_responses(self) -> list[Response]:
        return list(map(self._compute_response, self.pipes, self._compute_impedances(), strict=True))

    def _compute_impedances(self) -> list[Impedance]:
        """Return the impedance of each pipe at the rows of the request."""
        frequency, beta_gamma = self.request.rows
        max_solved_rows = self.solver.capabilities.max_uninterpolated_rows
        if self.request.is_in_lattice:
            max_solved_rows = MAX_UNINTERPOLATED_LATTICE_ROWS
        if not interpolates_energies(self.reference, self.request):
            return self._sweep_rows(frequency, beta_gamma, max_solved_rows)
        # With materials, the pipes of a group are equal, and the solver has the tolerance of a grid node.
        if self.solver.detect_resonances(self.reference.build_operating_points(frequency, beta_gamma)).any():
            impedance = self._sweep_rows(frequency, beta_gamma, max_solved_rows)[0].scale_allowed_error(
                1 / GRID_NODE_FRACTION
            )
        else:
            impedance = self._interpolate_ramp()
        return [impedance] * len(self.pipes)

    def _interpolate_ramp(self) -> Impedance:
        """Return the impedance at all energies, from sweeps at some of them."""
        frequency, energies = self.request.frequency, self.request.beta_gammas
        parts = self.solver.problem.parts

        def compute_node(index: Index) -> list[Impedance]:
            impedance = self._sweep_rows(
                frequency, np.full(len(frequency), energies[index]), MAX_UNINTERPOLATED_VALUES
            )[0]
            return [impedance.select_parts(parts).scale_allowed_error(1 / GRID_NODE_FRACTION)]

        by_energy = interpolate_arrays([energies.tolist()], lambda indices: list(map(compute_node, indices)))
        terms = {
            component: {
                part: Estimate.concatenate(arrays[0][component][part] for arrays in by_energy.values())
                for part in parts
            }
            for component in self.request.components
        }
        return self.reference.add_direct_part(Impedance(terms, *self.request.rows), self.request.is_averaged)

    def _sweep_rows(
        self, frequency: np.ndarray, beta_gamma: np.ndarray, max_solved_rows: int
    ) -> list[Impedance]:
        """Return the impedance of each pipe, from one sweep that also solves the field maps' frequencies.

        Up to `max_solved_rows` rows, none is interpolated.
        """
        scales = [pipe.wall_distance / self.reference.wall_distance for pipe in self.pipes]
        field_frequencies = self.request.field_frequencies
        row_count = len(frequency) * len(scales)
        points = self.reference.build_operating_points(
            np.r_[np.outer(scales, frequency).ravel(), field_frequencies],
            np.r_[np.tile(beta_gamma, len(scales)), np.full(len(field_frequencies), beta_gamma[0])],
        )
        must_solve = not self.request.allows_interpolation or row_count <= max_solved_rows
        swept = run_sweep(self.sampler, points, must_solve, needs_field=np.arange(len(points)) >= row_count)
        return [
            self._convert_to_ohms(pipe, swept.select_rows(slice(start, start + len(frequency))), frequency)
            for pipe, start in zip(self.pipes, range(0, row_count, len(frequency)), strict=True)
        ]

    def _sweep_pipe(self, pipe: PipeModel, frequency: np.ndarray, must_solve: np.ndarray) -> Impedance:
        """Return the impedance of one pipe at the first energy."""
        scale = pipe.wall_distance / self.reference.wall_distance
        points = self.reference.build_operating_points(frequency * scale, self.beta_gamma)
        return self._convert_to_ohms(pipe, run_sweep(self.sampler, points, must_solve), frequency)

    def _convert_to_ohms(self, pipe: PipeModel, swept: Impedance, frequency: np.ndarray) -> Impedance:
        units = pipe.compute_impedance_units(frequency, swept.beta_gamma, swept.components)
        impedance = replace(swept, frequency=frequency).scale_components(units)
        if pipe.section.outline.fit_error:
            impedance = self._add_outline_error(pipe, impedance)
        return self._account_for_beam_sizes(pipe, impedance) if pipe.beam_sizes else impedance

    def _add_outline_error(self, pipe: PipeModel, impedance: Impedance) -> Impedance:
        """Add, as input error, the change of `impedance` if the wall moves by its outline's `fit_error`."""
        kappa = pipe.build_operating_points(impedance.frequency, impedance.beta_gamma).kappa
        displacement = pipe.section.outline.fit_error / pipe.wall_distance
        relative_error = displacement * (MAX_WALL_DISTANCE_EXPONENT + 2 * kappa[:, None])
        for part in self.solver.problem.parts:
            estimate = impedance.stack_part(part)
            error = relative_error * compute_error_scale(estimate.value, impedance.components)
            impedance = impedance.with_part(part, estimate.add_input_error(error))
        return impedance

    def _account_for_beam_sizes(self, pipe: PipeModel, impedance: Impedance) -> Impedance:
        """Add the error of the mixture of sizes to `impedance`, and average its direct part over segments."""
        assert pipe.beam_sizes
        is_averaged, components = self.request.is_averaged, impedance.components
        kappa = pipe.build_operating_points(impedance.frequency, self.beta_gamma).kappa
        relative_errors = np.column_stack(
            [
                pipe.beam_sizes.estimate_mixture_error(component, is_averaged, pipe.wall_distance, kappa)
                for component in components
            ]
        )
        for part in self.solver.problem.parts:
            estimate = impedance.stack_part(part)
            scale = compute_error_scale(estimate.value, components)
            absolute_tolerance = np.maximum(
                self.request.budget.beam_size_tolerance * scale, estimate.allowed_error
            )
            estimate = Estimate(
                estimate.value,
                estimate.error + relative_errors * scale,
                estimate.allowed_error + absolute_tolerance,
            )
            impedance = impedance.with_part(part, estimate)
        return pipe.add_direct_part(impedance, is_averaged)

    def _compute_response(self, pipe: PipeModel, impedance: Impedance) -> Response:
        request = self.request
        if not request.timings:
            return Response(impedance)
        build_points = partial(pipe.build_operating_points, beta_gamma=self.beta_gamma)
        spectra = sample_spectra(
            SpectrumSource(self.solver, build_points, partial(self._sweep_pipe, pipe)),
            list_spectrum_timings(request, self.solver),
            require(find_spectrum_band(pipe, request, self.solver)),
        )
        wakes = {}
        for kind, timing in request.timings.items():
            wakes[kind] = Wake(create_empty_terms(request.components), timing.times)
            for part, spectrum in spectra.items():
                wake = compute_wake(
                    spectrum, timing, request.budget.wake_tolerance, is_lossless=not part.is_lossy
                )
                wakes[kind] = wakes[kind].with_part(part, wake)
        has_direct_part = request.fill_band and Part.DIRECT in impedance[Component.DIPOLAR_X]
        broadband = self._build_broadband(pipe, spectra, bool(has_direct_part)) if request.fill_band else None
        return Response(impedance, wakes, spectra.get(Part.WALL), broadband)

    def _build_broadband(
        self, pipe: PipeModel, spectra: dict[Part, Spectrum], has_direct_part: bool
    ) -> BroadbandImpedance:
        assert self.request.fill_band
        static_limits = self._compute_static_limits(pipe, spectra)
        if has_direct_part:  # It extends to higher frequencies than what the chamber adds.
            grid = build_frequency_grid(spectra[Part.INDIRECT].frequency[0], self.request.fill_band[1])
            empty = Impedance(create_empty_terms(MAIN_COMPONENTS), grid, np.full(len(grid), self.beta_gamma))
            direct = pipe.add_direct_part(empty, self.request.is_averaged).stack_part(Part.DIRECT)
            resonances = dict.fromkeys(MAIN_COMPONENTS, Resonances())
            spectra = spectra | {Part.DIRECT: Spectrum(grid, direct, resonances, self.beta_gamma)}
            static_limits[Part.DIRECT] = direct[0]
        return BroadbandImpedance(
            {
                part: extend_to_zero_frequency(spectrum, static_limits[part])
                for part, spectrum in spectra.items()
            }
        )

    def _compute_static_limits(self, pipe: PipeModel, spectra: dict[Part, Spectrum]) -> dict[Part, Estimate]:
        """Return the remainder of each of `spectra` at 0 Hz, by component.

        The frequency decreases by decades until Im Z of the quadrupolar components converges.
        """
        budget, components = self.request.budget, self.request.components
        is_quadrupolar = np.isin(components, [Component.QUADRUPOLAR_X, Component.QUADRUPOLAR_Y])
        min_frequency = max(MIN_STATIC_FREQUENCY, pipe.section.band[0])
        grid = spectra[Part.INDIRECT].frequency
        resonances = spectra.get(Part.WALL, spectra[Part.INDIRECT]).resonances
        frequency = grid[:1]
        previous = {
            part: spectrum.remainder[int(grid.searchsorted(10 * grid[0]))]
            for part, spectrum in spectra.items()
        }
        limits = {part: spectrum.remainder[0] for part, spectrum in spectra.items()}
        while True:
            changes = {part: abs(limits[part].value.imag - previous[part].value.imag) for part in limits}
            scales = {part: compute_error_scale(limit.value, components) for part, limit in limits.items()}
            is_converged = np.sum([*changes.values()], axis=0) <= budget.tolerance * np.sum(
                [*scales.values()], axis=0
            )
            if is_converged[is_quadrupolar].all() or frequency[0] / 10 < min_frequency:
                break
            frequency = frequency / 10
            lower = split_impedance(self._sweep_pipe(pipe, frequency, np.ones(1, bool)), resonances)
            previous, limits = limits, {part: spectrum.remainder[0] for part, spectrum in lower.items()}
        return {
            part: Estimate(limit.value, limit.error + changes[part], budget.wake_tolerance * scales[part])
            for part, limit in limits.items()
        }
