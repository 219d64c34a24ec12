"""The scattered field in a round pipe, as a series of the modes I_m(κr) exp(jmθ) about its centre."""

from typing import NamedTuple

import numpy as np
from scipy import special

from ...numerics.underflow import UNDERFLOW_THRESHOLD
from ...physics.materials import split_vacuum_gap
from ...physics.operating_point import OperatingPoint, OperatingPoints
from ...physics.problem import INDIRECT, Problem
from ...physics.round_pipe import MIN_ASYMPTOTIC_ARGUMENT, BesselRatios, compute_exact_response
from ...physics.section import Section

MIN_MODE_COUNT = 8  # Enough for the quadrupolar terms of a centred beam.
MAX_RESOLVED_KAPPA = 400  # Beyond this κ the scattered field underflows, so the mode count stops growing.
MAX_FIELD_MAP_MODE = 200  # The pixels of a field map resolve no higher |m|.
MAX_INDICATOR_MODE = 30  # The highest m of a resonance indicator.
MIN_INDICATOR_COUPLING = 1e-6  # Relative to m = 0. The indicator omits modes that are driven more weakly.


class Circle(NamedTuple):
    centre: complex
    radius: float


def find_wall_circle(section: Section) -> Circle | None:
    """Return the wall's circle, outside any initial layers of vacuum, or None if `section` is not round."""
    outline = section.outline
    if not outline.sweep.all():
        return None
    centres = outline.start + outline.acceleration / outline.sweep**2
    radii = abs(outline.evaluate([0, 0.25, 0.5, 0.75]) - centres[0])
    vacuum_thickness, _ = split_vacuum_gap(section.layers)
    is_round = np.ptp(radii) < 1e-12 * radii.mean()
    return Circle(centres[0], radii.mean() + vacuum_thickness) if is_round else None


def compute_driven_mode_responses(problem: Problem, operating_points: OperatingPoints) -> np.ndarray:
    """Return the wall's response in each mode that the beam drives, with shape (operating point, m)."""
    circle = find_wall_circle(problem.section)
    assert circle
    coupling_ratio = (
        max(abs(circle.centre) / circle.radius, UNDERFLOW_THRESHOLD) ** 2
    )  # Between consecutive modes.
    max_mode = 1 + int(np.log(MIN_INDICATOR_COUPLING) / np.log(max(coupling_ratio, UNDERFLOW_THRESHOLD)))
    _, layers = split_vacuum_gap(problem.section.layers)
    return compute_exact_response(layers, operating_points, min(max_mode, MAX_INDICATOR_MODE), circle.radius)


class RoundModes:
    """A truncated series for the round pipe. Its `values` have shape (part, component)."""

    MAX_MODE_COUNT = 30_000  # Refinement stops once it is exceeded.

    def __init__(self, problem: Problem, operating_point: OperatingPoint, refinement_factor: int) -> None:
        """Solve `problem` at `operating_point`, with `refinement_factor` times the initial mode count."""
        self.centre, self.radius = find_wall_circle(problem.section) or (0j, 1.0)
        self.kappa = kappa = operating_point.kappa
        # A centred round beam drives only |m| ≤ 2, so the truncation omits nothing.
        self.is_exact = abs(self.centre) < 1e-12 and problem.source.is_round
        self.mode_count = mode_count = (
            MIN_MODE_COUNT * refinement_factor * round(self._estimate_bandwidth_factor(problem))
        )
        self.m = np.r_[: mode_count // 2, -mode_count // 2 : 0]

        # The Fourier coefficients on the wall have shape (mode, source term).
        normals = np.exp(2j * np.pi * np.arange(mode_count) / mode_count)
        samples = problem.compute_free_fields_and_gradients(self.centre + self.radius * normals, kappa)
        free_field = np.fft.fft(samples.value, axis=0) / mode_count
        normal_derivative = np.fft.fft(samples.compute_directional_derivative(normals), axis=0) / mode_count
        x = np.array([kappa * self.radius + 0j])
        bessel_ratios = (
            BesselRatios.from_argument(x, mode_count // 2, x.real > MIN_ASYMPTOTIC_ARGUMENT)
            .i_ratio[0][abs(self.m)]
            .real
        )
        log_derivatives = kappa * bessel_ratios + abs(self.m) / self.radius  # Of I_m(κr), at the wall.
        image_current = log_derivatives[:, None] * free_field - normal_derivative
        if self.is_exact:
            self._remove_rounding_errors(problem, free_field, image_current, bessel_ratios[0])

        fields_by_part = [-free_field]
        if problem.has_wall_part:
            _, layers = split_vacuum_gap(problem.section.layers)
            response = compute_exact_response(
                layers, OperatingPoints.from_points([operating_point]), mode_count // 2, self.radius
            )
            fields_by_part.append(operating_point.u_per_zeta * response.T[abs(self.m)] * image_current)
        source, witness = problem.pairs
        values = np.array(
            [(field[:, source] * image_current[:, witness].conj()).sum(axis=0) for field in fields_by_part]
        )
        values[INDIRECT] = values[INDIRECT].real
        self.values = 2 * np.pi * self.radius * values
        self.wall_coefficients = np.sum(fields_by_part, axis=0)[:, 0]  # Of the beam's scattered field.

    def _estimate_bandwidth_factor(self, problem: Problem) -> float:
        """Return how many times more modes the image current needs than that of a centred round beam."""
        factor = 1 + abs(self.centre) * (1 + np.sqrt(min(self.kappa, MAX_RESOLVED_KAPPA)) / 2)
        if not problem.source.is_round:  # The tail of a flat beam causes a narrow peak on the wall.
            wall_points = self.centre + self.radius * np.exp(2j * np.pi * np.arange(4096) / 4096)
            factor = max(
                factor, min(2 * self.radius / problem.source.estimate_length_scale(wall_points).min(), 4000)
            )
        return factor

    def _remove_rounding_errors(
        self, problem: Problem, free_field: np.ndarray, image_current: np.ndarray, bessel_ratio: float
    ) -> None:
        """Zero the modes of `free_field` and `image_current` that a centred beam does not drive, in place.

        The m = 0 mode of a quadrupole is κ²/2 times that of a monopole. At high γ that is far below the
        rounding error of its m = 2 mode, so it is computed separately, from `bessel_ratio` = I₁/I₀.
        """
        kappa = self.kappa
        wall_point = np.array([self.radius + 0j])
        for term_index, (profile, order) in enumerate(problem.source_terms):
            is_undriven = abs(self.m) != sum(order)
            free_field[is_undriven, term_index] = 0
            image_current[is_undriven, term_index] = 0
            if order in ((2, 0), (0, 2)):
                u, du_dr = profile.evaluate_field(wall_point, kappa, [(0, 0), (1, 0)])[:, 0]
                density, density_slope = profile.evaluate_density(wall_point, [(0, 0), (1, 0)])[:, 0]
                image_current[0, term_index] = (
                    kappa * bessel_ratio * (kappa**2 * u - density) - kappa**2 * du_dr + density_slope
                ) / 2

    def evaluate_field(self, z: np.ndarray) -> np.ndarray:
        """Return the beam's scattered field at the points `z`."""
        is_resolved = abs(self.m) < MAX_FIELD_MAP_MODE
        m = abs(self.m[is_resolved])
        r = abs(z - self.centre)[:, None]
        wall_bessel = special.ive(m, self.kappa * self.radius)
        radial = special.ive(m, self.kappa * r) * np.exp(self.kappa * (r - self.radius))
        radial = np.where(
            wall_bessel > UNDERFLOW_THRESHOLD,
            radial / np.maximum(wall_bessel, UNDERFLOW_THRESHOLD),
            (r / self.radius) ** m,
        )
        angular = np.exp(1j * self.m[is_resolved] * np.angle(z - self.centre)[:, None])
        return (radial * angular) @ self.wall_coefficients[is_resolved]
