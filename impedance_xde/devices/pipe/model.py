"""A cross-section with a beam in it, and the conversion between SI units and its dimensionless problem."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...impedance.component_array import Impedance
from ...physics.beams import BeamProfile, compute_gaussian_self_fields
from ...physics.components import Component, Part
from ...physics.constants import LIGHT_SPEED, MU_0
from ...physics.materials import compute_surface_impedance
from ...physics.operating_point import OperatingPoints
from ...physics.problem import Problem, WallModel, select_direct_terms
from ...physics.section import Section
from ...sampling.sweep import build_direct_estimate
from .beam_sizes import BeamSizes


@dataclass(frozen=True, eq=False)
class PipeModel:
    """Lengths are in metres, and frequencies in Hz."""

    section: Section
    beam: BeamProfile
    beam_centre: complex  # x + jy.
    wall_distance: float  # From the beam's centre. It is the problem's unit of length, d.
    requested_wall_model: WallModel | None = None  # None leaves the choice to the method.
    beam_sizes: BeamSizes | None = None  # If the size follows the optics. `beam` is then their mixture.

    @cached_property
    def scaled_section(self) -> Section:
        """The section with the beam at the origin, in units of `wall_distance`."""
        return self.section.transform_coordinates(self.beam_centre, self.wall_distance)

    @property
    def has_varying_beam(self) -> bool:
        return self.beam_sizes is not None and self.beam_sizes.variances.shape[1] > 1

    def build_problem(
        self, components: tuple[Component, ...], is_averaged: bool, wall_model: WallModel
    ) -> Problem:
        sources = {}
        if self.beam_sizes and self.has_varying_beam:  # Each component weights the sizes differently.
            sources = {
                component: self.beam_sizes.build_mixture(component, is_averaged).to_units_of(
                    self.wall_distance
                )
                for component in components
            }
        source = self.beam.to_units_of(self.wall_distance)
        return Problem(self.scaled_section, source, components, is_averaged, wall_model, sources)

    def build_operating_points(
        self, frequency: np.ndarray, beta_gamma: np.ndarray | float
    ) -> OperatingPoints:
        frequency, beta_gamma = np.broadcast_arrays(frequency, beta_gamma)
        kappa = 2 * np.pi * frequency * self.wall_distance / (LIGHT_SPEED * beta_gamma)
        layers = self.scaled_section.layers
        zeta = (
            compute_surface_impedance(layers, frequency, kappa * beta_gamma)
            if layers
            else np.zeros_like(kappa)
        )
        return OperatingPoints(frequency, beta_gamma, kappa, zeta)

    def compute_impedance_units(
        self, frequency: np.ndarray, beta_gamma: np.ndarray, components: Sequence[Component]
    ) -> dict[Component, np.ndarray]:
        """Return the impedance per metre that a dimensionless value of 1 represents, at each row."""
        omega = 2 * np.pi * frequency
        longitudinal = -1j * omega * MU_0 / beta_gamma**2
        transverse = longitudinal * LIGHT_SPEED * beta_gamma / (omega * np.hypot(1, beta_gamma))  # Over k.
        return {
            component: transverse / self.wall_distance**component.order
            if component.is_transverse
            else longitudinal
            for component in components
        }

    def compute_direct_impedance(
        self,
        frequency: np.ndarray,
        beta_gamma: np.ndarray,
        component: Component,
        is_averaged: bool,
        per_segment: bool = False,
    ) -> np.ndarray | None:
        """Return the direct part per metre at each row, or None if it is not finite.

        With `beam_sizes` it is the weighted mean over the segments, or `per_segment` has a column for each.
        """
        kappa = self.build_operating_points(frequency, beta_gamma).kappa
        if self.beam_sizes:
            weights = self.beam_sizes.weights[component.derivatives]
            variances = self.beam_sizes.variances / self.wall_distance**2
            self_field = compute_gaussian_self_fields(
                variances, kappa, is_averaged, None if per_segment else weights / weights.sum()
            )
        else:
            self_field = self.beam.to_units_of(self.wall_distance).compute_self_field(kappa, is_averaged)
        if (values := select_direct_terms(self_field, (component,)).get(component)) is None:
            return None
        return (values.T * self.compute_impedance_units(frequency, beta_gamma, [component])[component]).T

    def add_direct_part(self, impedance: Impedance, is_averaged: bool) -> Impedance:
        """Return `impedance`, which is per metre, with this beam's direct part wherever that is finite."""
        terms = {}
        for component, parts in impedance.terms.items():
            value = self.compute_direct_impedance(
                impedance.frequency, impedance.beta_gamma, component, is_averaged
            )
            terms[component] = parts if value is None else parts | {Part.DIRECT: build_direct_estimate(value)}
        return replace(impedance, terms=terms)
