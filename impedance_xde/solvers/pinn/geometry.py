"""The chamber as a DeepXDE geometry."""

from functools import lru_cache

import numpy as np

from ...geometry.curves import Curves
from ...geometry.outline import Outline, convert_to_xy
from .backend import dde

BOUNDARY_TOLERANCE = 1e-4  # Relative to the diameter. Distances are measured from an inscribed polygon.


class Chamber(dde.geometry.Geometry):
    """Any outline. DeepXDE's `Polygon` has no arcs, and misplaces points on short edges."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        super().__init__(2, tuple(np.reshape(outline.polygon.bounds, (2, 2))), abs(outline.size))

    def inside(self, x: np.ndarray) -> np.ndarray:
        return self.outline.contains(x @ [1, 1j]) | self.on_boundary(x)

    def on_boundary(self, x: np.ndarray) -> np.ndarray:
        return self.outline.compute_distance(x @ [1, 1j]) < BOUNDARY_TOLERANCE * self.diam

    def boundary_normal(self, x: np.ndarray) -> np.ndarray:
        index, t, _ = Curves.from_outline(self.outline, 0.0).find_nearest(x @ [1, 1j])
        tangent = self.outline[index].evaluate_tangent(t[:, None])[:, 0]
        return convert_to_xy(-1j * tangent / abs(tangent))

    def random_points(self, n: int, random: str = "pseudo") -> np.ndarray:
        box = dde.geometry.Rectangle(*self.bbox)
        x = box.random_points(int(1.2 * n * box.area / self.outline.polygon.area) + 50, random)
        return np.random.default_rng(0).permutation(x[self.outline.contains(x @ [1, 1j])])[:n]

    def random_boundary_points(self, n: int, random: str = "pseudo") -> np.ndarray:
        fractions = dde.geometry.sample(n, 1, random).ravel()
        ends = np.r_[0, np.cumsum(self.outline.lengths)] / self.outline.lengths.sum()
        index, t = np.divmod(np.interp(fractions, ends, np.arange(len(ends))), 1)
        return convert_to_xy(self.outline[index.astype(int) % len(self.outline)].evaluate(t[:, None])[:, 0])


class Ellipse(dde.geometry.Ellipse):
    """DeepXDE's ellipse, with the normal that a `NeumannBC` needs. Its axes lie along x and y."""

    def __init__(self, center: np.ndarray, a: float, b: float) -> None:
        super().__init__(center, max(a, b), min(a, b), np.pi / 2 * (b > a))
        self.semi_axes = np.array([a, b])

    def boundary_normal(self, x: np.ndarray) -> np.ndarray:
        direction = np.angle(((x - self.center) / self.semi_axes**2) @ [1, 1j])
        return convert_to_xy(np.exp(1j * direction))


@lru_cache(1)
def build_geometry(outline: Outline) -> dde.geometry.Geometry:
    """Return DeepXDE's own rectangle or ellipse if `outline` is one, and otherwise a `Chamber`."""
    low, high = np.reshape(outline.polygon.bounds, (2, 2))
    a, b = (high - low) / 2
    area_fraction = outline.polygon.area / (4 * a * b)
    if len(outline) == 4 and area_fraction > 1 - 1e-12:
        return dde.geometry.Rectangle(low, high)
    center = (low + high) / 2
    points = convert_to_xy(outline.evaluate([0, 0.25, 0.5, 0.75]))
    if len(outline) == 4 and np.allclose(np.linalg.norm((points - center) / [a, b], axis=-1), 1, 0, 1e-10):
        return Ellipse(center, a, b)
    return Chamber(outline)
