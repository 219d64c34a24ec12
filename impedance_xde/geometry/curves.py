"""Unordered sets of lines, elliptic arcs and their offset curves, with nearest-point and winding queries."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .outline import CHORDS_PER_RADIAN, Outline, ParametricCurves, compute_segment_distance, cross

NEWTON_ITERATION_COUNT = 8  # This suffices to project onto a curve that turns by at most π/2.
PAIR_CHUNK_SIZE = 2_000_000  # The number of (point, curve) pairs in one array.


@dataclass(frozen=True, eq=False)
class Curves(ParametricCurves):
    """Curves that each lie at the distance `offset`, shape (curve,), to the right of a piece of `base`.

    The offset curve of an elliptic arc is not elliptic, so an `Outline` cannot represent it.
    """

    base: Outline
    offset: np.ndarray

    @classmethod
    def from_outline(cls, outline: Outline, offset: float = 0.0) -> Curves:
        """Return the pieces of `outline`, each displaced to its right by `offset`."""
        return cls(outline, np.full(len(outline), offset))

    @classmethod
    def from_dilation(cls, outline: Outline, distance: float) -> Curves:
        """Return curves that contain every point at `distance` outside the closed `outline`.

        Convex corners become circular arcs. Near re-entrant corners the curves cross and are not trimmed.
        """
        is_convex = outline.exterior_angles > 0
        angles = outline.exterior_angles[is_convex]
        incoming_tangents = np.roll(outline.evaluate_tangent(1.0)[:, 0], 1)[is_convex]
        radial = -1j * distance * incoming_tangents / abs(incoming_tangents)
        corners = Outline(
            outline.start[is_convex] + radial, 1j * radial * angles, -radial * angles**2, angles
        )
        return cls.join([cls.from_outline(outline, distance), cls.from_outline(corners)])

    @classmethod
    def join(cls, parts: Iterable[Curves]) -> Curves:
        """Return the curves of all `parts`, in order."""
        parts = list(parts)
        return cls(Outline.join(part.base for part in parts), np.concatenate([part.offset for part in parts]))

    def __len__(self) -> int:
        return len(self.offset)

    def __getitem__(self, index: np.ndarray | slice) -> Curves:
        return Curves(self.base[index], self.offset[index])

    def evaluate_with_tangent(self, t: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Return z and dz/dt at `t`, each with shape (curve, sample). This is faster than two calls."""
        base = self.base
        velocity = base.velocity[:, None]
        acceleration = base.acceleration[:, None]
        if not base.sweep.any():
            tangent = velocity + np.zeros_like(t)
            point = base.start[:, None] + velocity * t
        else:
            sweep_angle = np.maximum(base.sweep, 1e-30)[:, None]  # A line is an arc of negligible angle.
            half_angle = sweep_angle * t / 2
            sine = np.sin(half_angle)
            velocity_factor = 2 * sine * np.cos(half_angle) / sweep_angle
            acceleration_factor = 2 * (sine / sweep_angle) ** 2
            point = base.start[:, None] + velocity * velocity_factor + acceleration * acceleration_factor
            tangent = velocity * (1 - 2 * sine**2) + acceleration * velocity_factor
        if not self.offset.any():
            return point, tangent
        speed = abs(tangent)
        scaled_offset = self.offset[:, None] / speed
        speed_ratio = 1 + scaled_offset * cross(velocity, acceleration) / speed**2
        return point - 1j * scaled_offset * tangent, tangent * speed_ratio

    def evaluate(self, t: ArrayLike) -> np.ndarray:
        point, _ = self.evaluate_with_tangent(t)
        return point

    def evaluate_tangent(self, t: ArrayLike) -> np.ndarray:
        _, tangent = self.evaluate_with_tangent(t)
        return tangent

    def compute_curvature(self, t: ArrayLike) -> np.ndarray:
        """Return the curvature at `t`, positive for a left turn, with shape (curve, sample)."""
        base_curvature = self.base.compute_curvature(t)
        return base_curvature / (1 + self.offset[:, None] * base_curvature)

    def extract_interval(self, begin: ArrayLike, end: ArrayLike) -> Curves:
        return Curves(self.base.extract_interval(begin, end), self.offset * np.sign(np.subtract(end, begin)))

    def transform_coordinates(self, origin: complex, unit: float) -> Curves:
        return Curves(self.base.transform_coordinates(origin, unit), self.offset / abs(unit))

    @cached_property
    def start(self) -> np.ndarray:
        return self.evaluate(0.0)[:, 0]

    def subdivide_arcs(
        self, chords_per_radian: float = CHORDS_PER_RADIAN
    ) -> tuple[Curves, np.ndarray, np.ndarray]:
        """Divide each arc equally into nearly straight pieces, at least `chords_per_radian` per radian.

        Return the pieces, the index of each piece's parent curve, and the parent's t at the piece's start.
        """
        counts = np.maximum(np.ceil(self.base.sweep * chords_per_radian), 1).astype(int)
        parent_indices = np.repeat(np.arange(len(self)), counts)
        local_indices = np.arange(len(parent_indices)) - (np.cumsum(counts) - counts)[parent_indices]
        begin = local_indices / counts[parent_indices]
        end = (local_indices + 1) / counts[parent_indices]
        return self[parent_indices].extract_interval(begin, end), parent_indices, begin

    def cut(self, curve_indices: np.ndarray, t: np.ndarray) -> tuple[Curves, np.ndarray]:
        """Cut curve `curve_indices[i]` at `t[i]`. Return all pieces in order, and their parents' indices."""
        parent_indices = np.r_[np.arange(len(self)), curve_indices]
        begin = np.r_[np.zeros(len(self)), t]
        order = np.lexsort([begin, parent_indices])
        parent_indices = parent_indices[order]
        begin = begin[order]
        end = np.where(np.diff(parent_indices, append=-1) == 0, np.roll(begin, -1), 1.0)
        return self[parent_indices].extract_interval(begin, end), parent_indices

    def project_points(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the t at which curve i is nearest to the point `z[i]`, and the distance, for every i."""
        if not self.base.sweep.any():
            t = np.clip(((z - self.start) / self.base.velocity).real, 0, 1)
            return t, abs(z - self.start - t * self.base.velocity)
        grid = np.linspace(0, 1, 5)
        t = grid[abs(self.evaluate(grid) - z[:, None]).argmin(axis=1)][:, None]
        for _ in range(NEWTON_ITERATION_COUNT):
            point, tangent = self.evaluate_with_tangent(t)
            local_offset = (z[:, None] - point) / tangent
            # The second derivative of the squared distance vanishes at the centre of curvature. Its lower
            # limit bounds the Newton step there.
            convexity = np.maximum(1 - local_offset.imag * abs(tangent) * self.compute_curvature(t), 0.3)
            t = np.clip(t + local_offset.real / convexity, 0, 1)
        return t[:, 0], abs(z - self.evaluate(t)[:, 0])

    def find_nearby_pairs(
        self, z: np.ndarray, cutoff_distance: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices into `z` and into the curves of all pairs within `cutoff_distance`.

        `cutoff_distance` broadcasts to (point, curve). The result may also include more distant pairs.
        """
        sagitta = abs(self.evaluate(np.linspace(0, 1, 5)) - np.linspace(self.start, self.end, 5).T).max(
            axis=1
        )
        cutoff_distance = np.broadcast_to(cutoff_distance, (len(z), len(self)))
        pair_chunks = []
        for rows in np.array_split(np.arange(len(z)), len(z) * len(self) // PAIR_CHUNK_SIZE + 1):
            min_distances = compute_segment_distance(z[rows, None], self.start, self.end) - 1.2 * sagitta
            point_indices, curve_indices = np.nonzero(min_distances <= cutoff_distance[rows])
            pair_chunks.append((rows[point_indices], curve_indices))
        point_indices, curve_indices = map(np.concatenate, zip(*pair_chunks, strict=True))
        return point_indices, curve_indices

    def find_nearest(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return, for each of the points `z`, the index of the nearest curve, its t, and the distance."""
        from scipy.spatial import KDTree

        samples = self.evaluate(np.linspace(0, 1, 5)).ravel()
        upper_bounds, _ = KDTree(np.column_stack([samples.real, samples.imag])).query(
            np.column_stack([z.real, z.imag])
        )
        cutoff_distance = upper_bounds[:, None] * (1 + 1e-9) + 1e-12 * abs(samples).max()
        point_indices, curve_indices = self.find_nearby_pairs(z, cutoff_distance)
        t, distance = self[curve_indices].project_points(z[point_indices])
        order = np.lexsort([distance, point_indices])
        nearest_pairs = order[np.searchsorted(point_indices[order], np.arange(len(z)))]
        return curve_indices[nearest_pairs], t[nearest_pairs], distance[nearest_pairs]

    def compute_winding_numbers(
        self, z: np.ndarray, chords_per_radian: float = CHORDS_PER_RADIAN
    ) -> np.ndarray:
        """Return the anticlockwise winding number about each of the points `z`.

        The curves must form closed loops, in any order. Arcs are approximated by `chords_per_radian` chords.
        """
        chords, _, _ = self.subdivide_arcs(chords_per_radian)
        chunks = np.array_split(z[:, None], len(z) * len(chords) // PAIR_CHUNK_SIZE + 1)
        angles = [np.angle((chords.end - chunk) * np.conj(chords.start - chunk)) for chunk in chunks]
        return np.rint(np.concatenate([angle.sum(axis=1) for angle in angles]) / (2 * np.pi)).astype(int)


def compute_signed_distance(outline: Outline, z: np.ndarray) -> np.ndarray:
    """Return the distance of the points `z` from the closed `outline`, negative inside, to rounding error."""
    pieces = outline.refine(lambda z: np.full(z.shape, np.inf), np.pi / 8)
    indices, t, distance = Curves.from_outline(pieces).find_nearest(z)
    nearest_points = pieces[indices].evaluate(t[:, None])[:, 0]
    direction = _normalise_vectors(pieces[indices].evaluate_tangent(t[:, None])[:, 0])
    # At a corner, the sum of the two unit tangents determines the side.
    direction += (t < 1e-12) * _normalise_vectors(pieces.evaluate_tangent(1.0)[indices - 1, 0])
    direction += (t > 1 - 1e-12) * _normalise_vectors(pieces.velocity[(indices + 1) % len(pieces)])
    return np.where(cross(direction, z - nearest_points) > 0, -distance, distance)


def _normalise_vectors(z: np.ndarray) -> np.ndarray:
    return z / abs(z)
