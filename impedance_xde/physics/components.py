"""The two labels of an impedance: its part and its component."""

from collections.abc import Sequence
from enum import StrEnum

import numpy as np

Order = tuple[int, int]  # The orders of the derivatives by x and by y.


class Label(StrEnum):
    """An enumeration whose members are shown as their values, which are their names in files."""

    def __repr__(self) -> str:
        return repr(self.value)


class Part(Label):
    """A term of the total impedance. Tables, effects, budgets, plots and exports follow this enumeration."""

    DIRECT = "direct"  # The beam in free space.
    INDIRECT = "indirect"  # What a perfectly conducting chamber adds.
    WALL = "wall"  # What materials of finite conductivity add to that.
    LUMPED = "lumped"  # Resonators and tables, as of cavities and monitors.

    @property
    def is_lossy(self) -> bool:
        """Whether the part can absorb energy. Space charge is purely imaginary."""
        return self not in (Part.DIRECT, Part.INDIRECT)


LOSSY_PARTS = tuple(part for part in Part if part.is_lossy)
CHAMBER_PARTS = tuple(part for part in Part if part is not Part.DIRECT)  # What the surroundings add.


class Component(Label):
    """A derivative of the longitudinal impedance by the positions of source and witness."""

    source: Order
    witness: Order

    def __new__(cls, name: str, source: Order = (0, 0), witness: Order = (0, 0)) -> Component:
        member = str.__new__(cls, name)
        member._value_ = name
        member.source = source
        member.witness = witness
        return member

    LONGITUDINAL = "longitudinal", (0, 0), (0, 0)
    DIPOLAR_X = "dipolar_x", (1, 0), (1, 0)
    DIPOLAR_Y = "dipolar_y", (0, 1), (0, 1)
    QUADRUPOLAR_X = "quadrupolar_x", (0, 0), (2, 0)
    QUADRUPOLAR_Y = "quadrupolar_y", (0, 0), (0, 2)
    CONSTANT_X = "constant_x", (0, 0), (1, 0)
    CONSTANT_Y = "constant_y", (0, 0), (0, 1)
    DIPOLAR_XY = "dipolar_xy", (0, 1), (1, 0)
    DIPOLAR_YX = "dipolar_yx", (1, 0), (0, 1)
    QUADRUPOLAR_XY = "quadrupolar_xy", (0, 0), (1, 1)
    QUADRUPOLAR_YX = "quadrupolar_yx", (0, 0), (1, 1)

    @property
    def derivatives(self) -> Order:
        """The orders by x and by y, of source and witness together."""
        return self.source[0] + self.witness[0], self.source[1] + self.witness[1]

    @property
    def order(self) -> int:
        return sum(self.derivatives)

    @property
    def is_transverse(self) -> bool:
        return self.order > 0

    @property
    def unit(self) -> str:
        return "Ohm/m" if self.order == 2 else "Ohm"

    @property
    def wake_unit(self) -> str:
        return "V/C/m" if self.order == 2 else "V/C"


DIPOLAR = (Component.DIPOLAR_X, Component.DIPOLAR_Y)
MAIN_COMPONENTS = (Component.LONGITUDINAL, *DIPOLAR, Component.QUADRUPOLAR_X, Component.QUADRUPOLAR_Y)


def add_error_scale_components(components: tuple[Component, ...]) -> tuple[Component, ...]:
    """Return `components` with the dipolar terms, if any is transverse. They scale all transverse errors."""
    transverse = any(component.is_transverse for component in components)
    return tuple(dict.fromkeys(components + (DIPOLAR if transverse else ())))


def compute_error_scale(values: np.ndarray, components: Sequence[Component]) -> np.ndarray:
    """Return the magnitude relative to which each error is measured, in the shape of `values`.

    `values` has the shape (..., len(components)). A transverse term is measured by the larger dipolar term.
    """
    modulus = abs(values)
    transverse = [component.is_transverse for component in components]
    if not any(transverse):
        return modulus
    dipolar = modulus[..., [components.index(component) for component in DIPOLAR]]
    return np.where(transverse, dipolar.max(axis=-1, keepdims=True), modulus)
