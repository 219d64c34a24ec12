"""The dimensionless boundary-value problem that is the input of every solver.

Lengths are in units of d, the beam's distance from the wall, and the beam is at the origin. With
k = ω/βc and κ = k/γ, the field E_z = jkQu/(ε₀γ²) of a beam with profile λ obeys

    -∇²u + κ²u = λ inside,    u = 0 on a perfectly conducting wall.

A solver returns the chamber's contribution to u at the witness, with shape (part, component).
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..geometry.outline import Outline
from ..numerics.underflow import MAX_EXPONENT_ARGUMENT
from .beams import GAUSSIAN_EXTENT_IN_SIGMAS, BeamProfile, Gaussian, HardEdgedProfile, Point
from .components import Component, Order, Part, compute_error_scale
from .section import Section

INDIRECT, WALL = 0, 1  # The row indices in an array of shape (part, component).


class WallModel(Enum):
    """How a solver represents the wall's materials."""

    PERFECT = auto()  # As a perfect conductor.
    EXACT = auto()  # By solving for the fields inside them.
    SURFACE_IMPEDANCE = auto()  # By an impedance boundary condition.
    GOOD_CONDUCTOR = auto()  # By that condition in the limit Z_s → 0, which defines the Yokoya factors.


class SourceTerm(NamedTuple):
    """A right-hand side of the equation: the derivative `order` of `profile` with respect to its position."""

    profile: BeamProfile
    order: Order

    @property
    def sign(self) -> int:
        """The ratio of the derivative by the charge's position to that by the observation point."""
        return (-1) ** sum(self.order)


class TermPairs(NamedTuple):
    """For each component, the indices of its source and its witness in `Problem.source_terms`."""

    source: np.ndarray
    witness: np.ndarray


class FreeFields(NamedTuple):
    """Free-space fields and their derivatives by x and y, each with shape (point, source term)."""

    value: np.ndarray
    by_x: np.ndarray
    by_y: np.ndarray

    def compute_directional_derivative(self, direction: np.ndarray) -> np.ndarray:
        """Return the derivative along the complex vectors `direction`, which have shape (point,)."""
        return direction.real[:, None] * self.by_x + direction.imag[:, None] * self.by_y


@dataclass(frozen=True, eq=False)
class Problem:
    """A section and a beam in dimensionless coordinates, and the impedance components to compute."""

    section: Section
    source: BeamProfile
    components: tuple[Component, ...] = (Component.LONGITUDINAL,)
    is_averaged: bool = False  # Whether the witness is the beam's profile, and not a point at its centre.
    wall: WallModel = WallModel.PERFECT
    # Overrides of `source` by component, since components weight the beam sizes along a ring differently.
    sources: Mapping[Component, BeamProfile] = field(default_factory=dict)

    @property
    def outline(self) -> Outline:
        return self.section.outline

    @property
    def witness(self) -> BeamProfile:
        return self.source if self.is_averaged else Point()

    @property
    def has_wall_part(self) -> bool:
        return self.wall is not WallModel.PERFECT

    @property
    def parts(self) -> tuple[Part, ...]:
        """The parts of the impedance that a solver returns."""
        return (Part.INDIRECT, Part.WALL) if self.has_wall_part else (Part.INDIRECT,)

    @property
    def has_tails(self) -> bool:
        """Whether the beam has charge beyond the wall that must be excluded from the image current."""
        beams = [beam for beam in (self.source, *self.sources.values()) if isinstance(beam, Gaussian)]
        overlaps_wall = any(beam.variances.max() > GAUSSIAN_EXTENT_IN_SIGMAS**-2 for beam in beams)
        return overlaps_wall and (self.is_averaged or self.has_wall_part)

    @cached_property
    def source_terms(self) -> list[SourceTerm]:
        """The distinct source terms of all components. The first is the beam's profile itself.

        By reciprocity a witness is also a source term, and each component couples the fields of two terms.
        """
        terms = [term for component in self.components for term in self._get_term_pair(component)]
        return list(dict.fromkeys([SourceTerm(self.source, (0, 0)), *terms]))

    @cached_property
    def pairs(self) -> TermPairs:
        indices = [
            [*map(self.source_terms.index, self._get_term_pair(component))] for component in self.components
        ]
        return TermPairs(*np.transpose(indices))

    def _get_term_pair(self, component: Component) -> tuple[SourceTerm, SourceTerm]:
        """Return the source terms of the source and of the witness of `component`."""
        source = self.sources.get(component, self.source)
        witness = source if self.is_averaged else Point()
        return SourceTerm(source, component.source), SourceTerm(witness, component.witness)

    def compute_free_fields(self, z: np.ndarray, kappa: float) -> np.ndarray:
        """Return the free-space fields at the points `z`, with shape (point, source term)."""
        (values,) = self._compute_free_derivatives(z, kappa, [(0, 0)])
        return values

    def compute_free_fields_and_gradients(self, z: np.ndarray, kappa: float) -> FreeFields:
        """Return the free-space fields and their gradients at the points `z`."""
        return FreeFields(*self._compute_free_derivatives(z, kappa, [(0, 0), (1, 0), (0, 1)]))

    def _compute_free_derivatives(self, z: np.ndarray, kappa: float, orders: list[Order]) -> np.ndarray:
        """Return the derivatives `orders` of the free-space fields at `z`, as (order, point, source term)."""
        fields = np.empty((len(orders), len(z), len(self.source_terms)))
        for profile in {term.profile for term in self.source_terms}:
            terms = {index: term for index, term in enumerate(self.source_terms) if term.profile == profile}
            total_orders = [(x + dx, y + dy) for _, (x, y) in terms.values() for dx, dy in orders]
            values = profile.evaluate_field(z, kappa, total_orders).reshape(len(terms), len(orders), len(z))
            for (index, term), value in zip(terms.items(), values, strict=True):
                fields[..., index] = term.sign * value
        return fields

    def compute_direct_terms(self, kappa: np.ndarray) -> dict[Component, np.ndarray]:
        """Return the free-space part of u at each `kappa`, for the components in which it is finite."""
        return select_direct_terms(self.source.compute_self_field(kappa, self.is_averaged), self.components)

    def compute_averaging_gain(self, kappa: float) -> float:
        """Return the ratio of a source-free field's mean over a hard-edged witness to its central value."""
        assert isinstance(self.witness, HardEdgedProfile)
        exponent = min(kappa * self.witness.radius, MAX_EXPONENT_ARGUMENT)
        return float(self.witness.compute_form_factor(kappa) * np.exp(exponent))

    def compute_tail_correction(self, kappa: float) -> np.ndarray:
        """Return the contribution to the direct part of a Gaussian witness's charge beyond the wall.

        The result has shape (part, component). It must be subtracted from the solver's values.
        """
        correction = np.zeros((len(self.parts), len(self.components)))
        if self.is_averaged and isinstance(self.source, Gaussian):
            z, weights = self.source.build_exterior_quadrature(self.section.vacuum_boundary)
            if len(z):
                density = np.column_stack(
                    [
                        term.sign * term.profile.evaluate_density(z, [term.order])[0]
                        for term in self.source_terms
                    ]
                )
                source, witness = self.pairs
                correction[INDIRECT] = weights @ (
                    self.compute_free_fields(z, kappa)[:, source] * density[:, witness]
                )
        return correction

    def estimate_decay_exponent(self, kappa: np.ndarray) -> np.ndarray:
        """Return an estimate of -log of the chamber's contribution that is a smooth function of `kappa`."""
        return self.source.estimate_decay_exponent(kappa) + self.witness.estimate_decay_exponent(kappa)

    def compute_error_scale(self, values: np.ndarray) -> np.ndarray:
        """Return the magnitude to which the error of each of `values`, (..., component), is relative."""
        return compute_error_scale(values, self.components)


def select_direct_terms(
    self_field: dict[Order, np.ndarray], components: tuple[Component, ...]
) -> dict[Component, np.ndarray]:
    """Return the finite direct parts of `components`, given a profile's `self_field` by derivative order."""
    if (2, 0) in self_field:  # Odd derivatives vanish by symmetry.
        self_field = self_field | dict.fromkeys([(1, 0), (0, 1), (1, 1)], np.zeros_like(self_field[2, 0]))
    return {
        component: (-1) ** sum(component.source) * self_field[component.derivatives]
        for component in components
        if component.derivatives in self_field
    }
