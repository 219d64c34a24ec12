"""Estimates by component and part: impedances and wakes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import reduce
from operator import add
from typing import Self

import numpy as np

from ..physics.components import Component, Part
from .estimate import Estimate, Factor

type Terms = dict[Component, dict[Part, Estimate]]


def create_empty_terms(components: Sequence[Component]) -> Terms:
    return {component: {} for component in components}


@dataclass(frozen=True, eq=False)
class ComponentArray:
    """`array[component][part]` is a 1D `Estimate`. The further fields of a subclass label its rows."""

    terms: Terms

    @property
    def axes(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)[1:]}

    @property
    def components(self) -> tuple[Component, ...]:
        return tuple(self.terms)

    @property
    def parts(self) -> list[Part]:
        """The parts that any component has."""
        return [part for part in Part if any(part in parts for parts in self.terms.values())]

    def __getitem__(self, component: Component) -> dict[Part, Estimate]:
        return self.terms[component]

    def __add__(self, other: Self) -> Self:
        """Both operands must have the same rows and components. A part that one lacks is zero there."""
        terms = {component: dict(parts) for component, parts in self.terms.items()}
        for component, parts in terms.items():
            for part, estimate in other[component].items():
                parts[part] = parts[part] + estimate if part in parts else estimate
        return replace(self, terms=terms)

    def __mul__(self, factor: Factor) -> Self:
        return self._map_estimates(lambda _, estimate: estimate * factor)

    def compute_total(self, component: Component) -> Estimate:
        return reduce(add, self.terms[component].values())

    def scale_components(self, factors: Mapping[Component, Factor]) -> Self:
        """Multiply each component by its factor, which is a scalar or has one value for each row."""
        return self._map_estimates(lambda component, estimate: estimate * factors[component])

    def scale_allowed_error(self, factor: float) -> Self:
        return self._map_estimates(lambda _, estimate: estimate.scale_allowed_error(factor))

    def select_rows(self, index: np.ndarray | slice) -> Self:
        axes = {name: values[index] for name, values in self.axes.items()}
        return replace(self._map_estimates(lambda _, estimate: estimate[index]), **axes)  # type: ignore[arg-type]

    def select_components(self, components: Sequence[Component]) -> Self:
        return replace(self, terms={component: self.terms[component] for component in components})

    def select_parts(self, selected: Sequence[Part]) -> Self:
        terms = {
            component: {part: estimate for part, estimate in parts.items() if part in selected}
            for component, parts in self.terms.items()
        }
        return replace(self, terms=terms)

    def stack_part(self, part: Part) -> Estimate:
        """Return one part with the shape (row, component), without its model error."""
        estimates = [parts[part] for parts in self.terms.values()]
        return Estimate(
            np.column_stack([estimate.value for estimate in estimates]),
            np.column_stack([estimate.error for estimate in estimates]),
            np.column_stack([estimate.allowed_error for estimate in estimates]),
        )

    def with_part(self, part: Part, stacked: Estimate) -> Self:
        """Return a copy in which `part` is `stacked`, which has the shape (row, component)."""
        terms = {
            component: parts | {part: stacked[:, index]}
            for index, (component, parts) in enumerate(self.terms.items())
        }
        return replace(self, terms=terms)

    def _map_estimates(self, transform: Callable[[Component, Estimate], Estimate]) -> Self:
        terms = {
            component: {part: transform(component, estimate) for part, estimate in parts.items()}
            for component, parts in self.terms.items()
        }
        return replace(self, terms=terms)


@dataclass(frozen=True, eq=False)
class Impedance(ComponentArray):
    """One row for each frequency and energy. It is in Ω or Ω/m, or dimensionless as a sweep returns it."""

    frequency: np.ndarray  # In Hz.
    beta_gamma: np.ndarray

    @property
    def missed_frequencies(self) -> np.ndarray:
        """The frequencies at which the error of any part exceeds the tolerance."""
        rows = [estimate.exceeds_tolerance for parts in self.terms.values() for estimate in parts.values()]
        return self.frequency[np.any(rows, axis=0)]


@dataclass(frozen=True, eq=False)
class Wake(ComponentArray):
    """One row for each time, in V/C or V/C/m."""

    times: np.ndarray  # In seconds behind the source.

    @property
    def missed_components(self) -> list[Component]:
        """The components whose total error exceeds the tolerance at any time."""
        return [
            component for component in self.terms if self.compute_total(component).exceeds_tolerance.any()
        ]
