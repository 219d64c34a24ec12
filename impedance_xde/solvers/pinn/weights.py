"""The state of a network as NumPy arrays, which a sweep carries from one frequency to the next."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...physics.operating_point import OperatingPoint
from ..settings import Activation, NetworkFactory
from ..symmetry import Mirrors


class RefinementLevel(NamedTuple):
    """How often points and features have been added for dense layers."""

    everywhere: int = 0
    at_corners: int = 0  # It selects further features in the networks for surface impedances of format 1.


class Feature(NamedTuple):
    """Re[phase conj(w)^k (w^ν - s wⁿ)], with w = ζ/(ζ + 1) and ζ = (z - position)/cut.

    Its branch cut runs from `position` to `position - cut`, outside the chamber.
    """

    position: complex
    cut: complex
    phase: complex
    k: int  # 0 or 1.
    nu: float
    s: int  # 0 or 1.
    n: int


@dataclass(frozen=True, eq=False)
class MultipoleCenters:
    """With mirrors, each center also stands for its images."""

    positions: np.ndarray  # x + jy, behind the wall.
    depths: np.ndarray  # Their distances from the wall.
    order: int  # The highest azimuthal order.

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def unit_count(self) -> int:
        return len(self) * (2 * self.order + 1)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, MultipoleCenters)
            and self.order == other.order
            and np.array_equal(self.positions, other.positions)
        )

    def __hash__(self) -> int:
        return hash((self.positions.tobytes(), self.order))


NO_CENTERS = MultipoleCenters(np.empty(0, complex), np.empty(0), 0)


@dataclass(frozen=True, eq=False)
class Weights:
    """The output layer combines the last dense layer, a constant, the features and the multipoles."""

    hidden: tuple[np.ndarray, ...] = ()  # Each dense layer as (input + 1, unit). The last row is the bias.
    activation: Activation = Activation.TANH
    level: RefinementLevel = field(default_factory=RefinementLevel)
    features: tuple[Feature, ...] = ()
    centers: MultipoleCenters = NO_CENTERS
    kappa: float = 1.0  # Of the multipoles.
    output: np.ndarray | None = None  # With shape (basis function, output). None stands for zeros.
    # A user's own network has these three instead of all the above.
    custom_variables: tuple[np.ndarray, ...] = ()
    probe_outputs: np.ndarray | None = None  # At fixed points, as (point, output). They identify the network.
    factory: NetworkFactory | None = None  # It is not stored.
    # Where they were trained.
    operating_point: OperatingPoint | None = None
    mirrors: Mirrors = (False, False)

    @property
    def widths(self) -> list[int]:
        return [layer.shape[1] for layer in self.hidden]

    @property
    def dense_count(self) -> int:
        """The number of basis functions from the dense layers, with the constant."""
        return self.widths[-1] + 1 if self.hidden else 0

    @property
    def basis_count(self) -> int:
        return self.dense_count + len(self.features) + self.centers.unit_count
