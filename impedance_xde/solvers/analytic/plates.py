"""The scattered field between two infinite plates with separate layers, as a Fourier integral over k_x.

For each k_x, the image currents of perfectly conducting plates drive a TM and a TE wave, for which the gap
and each stack are transmission lines (compare Mounet, EPFL thesis 5305, 2012). The integration path is
rotated off the real axis, away from the poles of guided waves, so a lossless dielectric needs no more points.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ...numerics.quadrature import build_gauss_rule
from ...physics.beams import GAUSSIAN_EXTENT_IN_SIGMAS, BeamProfile, Gaussian, HardEdgedProfile
from ...physics.materials import Layer, split_vacuum_gap
from ...physics.operating_point import OperatingPoint, OperatingPoints
from ...physics.problem import INDIRECT, SourceTerm, WallModel
from ...physics.round_pipe import detect_propagating_waves
from ...physics.section import Feature
from ..protocol import Capabilities, Solution, Solver, TerminationReason, ToleranceFunction
from .planar_stack import compute_stack_impedances, compute_wave_impedances

PATH_ANGLE = np.pi / 8  # The error of the trapezoid rule is then exp(-2π PATH_ANGLE/step).
TRAPEZOID_STEPS = (0.12, 0.06, 0.03)  # In log k_x, tried in this order.
FIELD_MAP_STEP = 0.01  # Field maps are integrated along the real axis, which needs many more points.
MAX_DECAY_EXPONENT = 45.0  # Integrands fall as exp(-2k_x). The path extends at least to this exponent.
MISSING_PLATE_DISTANCE = 1e30  # The finite distance that represents a missing plate.
RELATIVE_ROUNDING_ERROR = 1e-11
TAIL_GAUSS_POINT_COUNT = 64  # Per interval in y, for a Gaussian beam that overlaps a plate.


class Plate(NamedTuple):
    distance: float  # From the beam.
    layers: list[Layer]


class Excitation(NamedTuple):
    """The Fourier transforms of a source term's fields on the plates, each with shape (plate, k_x)."""

    free_field: np.ndarray  # In free space.
    image_current: np.ndarray  # On perfectly conducting plates.


class Plates(Solver[None]):
    """Integrates over k_x by the trapezoid rule, and halves its step until the tolerance is met."""

    name = "analytic"
    capabilities = Capabilities(
        wall_models=frozenset({WallModel.PERFECT, WallModel.EXACT}),
        features=frozenset({Feature.PLATES, Feature.GAP}),
        max_solve_count=20_000,
        has_discrete_resonances=False,
    )

    @property
    def plates(self) -> list[Plate]:
        """The upper and the lower plate, without any initial layers of vacuum."""
        section = self.problem.section
        assert section.lower_layers is not None
        stacks = [split_vacuum_gap(layers)[1] for layers in (section.layers, section.lower_layers)]
        return [
            Plate(min(distance, MISSING_PLATE_DISTANCE), stack)
            for distance, stack in zip(section.plate_distances, stacks, strict=True)
        ]

    def solve(
        self,
        operating_point: OperatingPoint,
        tolerance_function: ToleranceFunction,
        initial_state: None = None,
    ) -> Solution[None]:
        """Evaluate the integrals. The error estimate compares them with the rule of twice the step."""
        evaluate_field = partial(self._evaluate_field, operating_point)
        for step in TRAPEZOID_STEPS:
            kx, weights = self._build_quadrature(operating_point.kappa, step, PATH_ANGLE)
            terms = self._compute_weighted_integrands(operating_point, kx, weights)
            values = terms.sum(axis=-1)
            rounding_errors = RELATIVE_ROUNDING_ERROR * self.problem.compute_error_scale(values)
            coarse_errors = abs(values - 2 * terms[..., ::2].sum(axis=-1))
            values[INDIRECT] = values[INDIRECT].real
            # Halving the step gains a factor exp(-π PATH_ANGLE/step). Only its square root is assumed.
            errors = coarse_errors * np.exp(-np.pi * PATH_ANGLE / step / 2) + rounding_errors
            if (errors <= tolerance_function(values)).all():
                return Solution(operating_point, values, errors, field=evaluate_field)
        return Solution(operating_point, values, errors, TerminationReason.STALLED, field=evaluate_field)

    def detect_resonances(self, operating_points: OperatingPoints) -> np.ndarray:
        return np.any(
            [detect_propagating_waves(plate.layers, operating_points) for plate in self.plates], axis=0
        )

    def compute_resonance_indicator(self, operating_points: OperatingPoints) -> np.ndarray:
        """Return the TM impedance of each stack at k_x = 0, where each guided wave has its cutoff."""
        return np.column_stack(
            [
                compute_stack_impedances(plate.layers, operating_points, np.zeros(1))[0]
                for plate in self.plates
            ]
        )

    def _build_quadrature(self, kappa: float, step: float, angle: float) -> tuple[np.ndarray, np.ndarray]:
        """Return nodes k_x and weights for 1/2π times the integral of an even function over all k_x.

        The nodes lie on the ray with argument `angle`, at intervals of `step` in a sinh substitution.
        """
        beam = self.problem.source
        decay_length = (
            1 - beam.radius if isinstance(beam, HardEdgedProfile) else min(1.0, 5 * _get_overlap_width(beam))
        )
        scale = min(kappa, 1.0)
        max_kx = MAX_DECAY_EXPONENT / decay_length + np.sqrt(MAX_DECAY_EXPONENT * kappa)
        u = np.arange(0, np.arcsinh(max_kx / scale), step)
        direction = np.exp(1j * angle) if angle else 1.0
        weights = direction * scale * np.cosh(u) * step / np.pi
        weights[0] /= 2
        return direction * scale * np.sinh(u), weights

    def _compute_weighted_integrands(
        self, operating_point: OperatingPoint, kx: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Return the integrands at `kx` times `weights`, with shape (part, component, k_x)."""
        problem = self.problem
        excitations = [
            self._compute_excitation(term, operating_point.kappa, kx) for term in problem.source_terms
        ]
        response = self._compute_wall_response(operating_point, kx) if problem.has_wall_part else None
        terms = np.zeros((len(problem.parts), len(problem.components), len(kx)), complex)
        for index, component in enumerate(problem.components):
            source = excitations[problem.pairs.source[index]]
            witness = excitations[problem.pairs.witness[index]]
            (source_x_order, _), (witness_x_order, _) = component.source, component.witness
            if (source_x_order + witness_x_order) % 2 == 0:  # An odd integrand contributes nothing.
                x_factor = (-1j * kx) ** source_x_order * (1j * kx) ** witness_x_order * weights
                parts = [-(source.free_field * witness.image_current).sum(axis=0)]
                if response is not None:
                    parts.append(
                        np.einsum("ik,ijk,jk->k", witness.image_current, response, source.image_current)
                    )
                terms[:, index] = x_factor * parts
        return terms

    def _compute_excitation(self, source_term: SourceTerm, kappa: float, kx: np.ndarray) -> Excitation:
        """Return the excitation by `source_term`, without the factors for its derivatives in x."""
        profile, (_, y_order) = source_term
        nu = np.sqrt(kappa**2 + kx**2)
        if isinstance(profile, HardEdgedProfile):
            form_factor = profile.compute_form_factor(kappa)
            line_charge = self._compute_line_excitations(nu, np.zeros(1), y_order, kappa * profile.radius)
            return Excitation(*(form_factor * transform[..., 0] for transform in line_charge))
        assert isinstance(profile, Gaussian)
        members = [self._compute_gaussian_excitation(member, y_order, nu, kx) for member in profile.members]
        return Excitation(*np.mean(members, axis=0))

    def _compute_gaussian_excitation(
        self, profile: Gaussian, y_order: int, nu: np.ndarray, kx: np.ndarray
    ) -> Excitation:
        """Return the excitation by the derivative `y_order` of `profile`, where `nu`² = κ² + `kx`²."""
        sigma = profile.sigma_y
        x_exponent = -((profile.sigma_x * kx) ** 2) / 2
        if (
            sigma < 1 / GAUSSIAN_EXTENT_IN_SIGMAS
        ):  # The beam does not overlap the plates, and acts as a scaled line charge.
            # Where |ν|σ² ≥ 1, the field on a plate comes from the tail, and is below the rounding error.
            exponent = x_exponent + (sigma * np.where(abs(nu) * sigma**2 < 1, nu, 0)) ** 2 / 2
            line_charge = self._compute_line_excitations(nu, np.zeros(1), y_order, exponent[:, None])
            return Excitation(*(transform[..., 0] for transform in line_charge))
        upper, lower = (plate.distance for plate in self.plates)
        breakpoints = np.unique(
            np.clip(
                [-np.inf, -lower, 0, upper, np.inf],
                -GAUSSIAN_EXTENT_IN_SIGMAS * sigma,
                GAUSSIAN_EXTENT_IN_SIGMAS * sigma,
            )
        )
        t, dt = build_gauss_rule(TAIL_GAUSS_POINT_COUNT)
        y = (breakpoints[:-1, None] + np.diff(breakpoints)[:, None] * t).ravel()
        (density,) = profile.evaluate_density(1j * y, [(0, y_order)]) * np.sqrt(2 * np.pi) * profile.sigma_x
        charges = (-1) ** y_order * density * np.outer(np.diff(breakpoints), dt).ravel()
        free_field, image_current = self._compute_line_excitations(nu, y, 0, x_exponent[:, None])
        return Excitation(free_field @ charges, image_current @ (charges * (-lower < y) * (y < upper)))

    def _compute_line_excitations(
        self, nu: np.ndarray, y: np.ndarray, y_order: int, exponent: np.ndarray | float
    ) -> Excitation:
        """Return exp(`exponent`) times the excitations by the derivative `y_order` of line charges at `y`.

        The arrays have shape (plate, k_x, charge). `exponent` is applied inside to avoid an overflow.
        """
        upper, lower = (plate.distance for plate in self.plates)
        nu = nu[:, None]
        distances = np.array([upper - y, lower + y])[:, None]
        derivative_factor = (np.array([1, -1])[:, None, None] * nu) ** y_order
        incident = np.exp(exponent - nu * abs(distances)) * derivative_factor
        round_trip_minus_one = np.expm1(-2 * nu * abs(distances[::-1]))  # To the opposite plate and back.
        reflection_factor = 2 + round_trip_minus_one if y_order % 2 else -round_trip_minus_one
        image_current = incident * reflection_factor / -np.expm1(-2 * nu * (upper + lower))
        return Excitation(incident / (2 * nu), image_current)

    def _compute_wall_response(self, operating_point: OperatingPoint, kx: np.ndarray) -> np.ndarray:
        """Return the wall part of u on each plate per image current on each, as (plate, plate, k_x)."""
        operating_points = OperatingPoints.from_points([operating_point])
        nu = np.sqrt(operating_point.kappa**2 + kx**2)
        gap = sum(plate.distance for plate in self.plates)
        csch = 2 * np.exp(-nu * gap) / -np.expm1(-2 * nu * gap)  # Of ν times the gap.
        coth = csch + np.tanh(nu * gap / 2)
        admittance = 1 / compute_wave_impedances(1, 1, nu, operating_points.k0)
        upper, lower = (compute_stack_impedances(plate.layers, operating_points, kx) for plate in self.plates)
        coupling = upper * lower * admittance
        matrix = np.array(
            [[upper + coupling * coth, coupling * csch], [coupling * csch, lower + coupling * coth]]
        )
        matrix /= 1 + admittance * (coth * (upper + lower) + coupling)
        k = operating_point.k
        polarisation_weights = np.array([np.full(len(kx), k**2), kx**2]) / (k**2 + kx**2)
        return operating_point.u_per_zeta * (matrix * polarisation_weights).sum(axis=2)

    def _evaluate_field(self, operating_point: OperatingPoint, z: np.ndarray) -> np.ndarray:
        """Return the beam's scattered field at the points `z`."""
        kappa = operating_point.kappa
        kx, weights = self._build_quadrature(kappa, FIELD_MAP_STEP, 0.0)
        excitation = self._compute_excitation(self.problem.source_terms[0], kappa, kx)
        plate_values = -excitation.free_field
        if self.problem.has_wall_part:
            response = self._compute_wall_response(operating_point, kx)
            plate_values = plate_values + np.einsum("ijk,jk->ik", response, excitation.image_current)
        x, column = np.unique(z.real, return_inverse=True)
        y, row = np.unique(z.imag, return_inverse=True)
        # By reciprocity, the image current of a line charge at y carries a plate's value to that height.
        y_profiles = self._compute_line_excitations(np.hypot(kappa, kx), y, 0, 0.0).image_current
        spectrum = (plate_values[..., None] * y_profiles).sum(axis=0)
        return (np.cos(np.outer(x, kx)) * weights @ spectrum)[column, row]


def _get_overlap_width(beam: BeamProfile) -> float:
    """Return σ_x if `beam` is a Gaussian whose tail overlaps a plate, and infinity otherwise."""
    return (
        beam.sigma_x
        if isinstance(beam, Gaussian) and beam.sigma_y >= 1 / GAUSSIAN_EXTENT_IN_SIGMAS
        else np.inf
    )
