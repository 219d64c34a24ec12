"""Collocation points that are also a quadrature rule, inside the chamber and on its wall."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse


@dataclass(frozen=True, eq=False)
class Points:
    """With mirror symmetry, the points cover a half or a quarter and their weights the whole."""

    interior: np.ndarray
    area: np.ndarray
    depth: np.ndarray  # The distance from the wall.
    wall: np.ndarray
    length: np.ndarray
    normal: np.ndarray  # Outward.
    wedge: np.ndarray | None = None  # The index of the edge in whose fan each interior point lies.

    @property
    def z(self) -> np.ndarray:
        return np.concatenate([self.interior, self.wall])

    @cached_property
    def wedge_integrals(self) -> sparse.csr_array:
        """The matrix that integrates values at the interior points over each wedge."""
        return sparse.csr_array((self.area, (self.wedge, np.arange(len(self.area)))))

    def subsample(self, count: int, beam_scale: float) -> Points:
        """Keep about `count` of the interior points, most where the field varies fastest."""
        if len(self.interior) <= count:
            return self
        importance = np.sqrt(self.area / (beam_scale**2 + abs(self.interior) ** 2))
        probability = np.minimum(importance * count / importance.sum(), 1)
        is_kept = np.random.default_rng(0).random(len(probability)) < probability
        area = (self.area / probability)[is_kept]
        return replace(
            self, interior=self.interior[is_kept], area=area, depth=self.depth[is_kept], wedge=None
        )
