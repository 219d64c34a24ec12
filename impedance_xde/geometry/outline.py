"""Outlines: chains of straight lines and elliptic arcs. Points and vectors are complex numbers x + jy."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import shapely
from numpy.typing import ArrayLike

from ..numerics.quadrature import build_gauss_rule

MIN_CORNER_ANGLE = 1e-9  # In radians. A smaller turning angle between two pieces is rounding error.
CHORDS_PER_RADIAN = 40  # In the polygonal approximation of an arc, whose error is then 1e-4 of the radius.


class ParametricCurves(ABC):
    """An array of smooth curves z(t) for t in [0, 1], called pieces.

    A parameter `t` broadcasts to the shape (piece, sample), which is also the shape of the result.
    """

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, index: np.ndarray | slice) -> Self: ...

    @abstractmethod
    def evaluate(self, t: ArrayLike) -> np.ndarray:
        """Return z at `t`."""

    @abstractmethod
    def evaluate_tangent(self, t: ArrayLike) -> np.ndarray:
        """Return dz/dt at `t`."""

    @abstractmethod
    def extract_interval(self, begin: ArrayLike, end: ArrayLike) -> Self:
        """Return each piece from t = `begin` to t = `end`, reversed if `end` is the smaller."""

    @abstractmethod
    def transform_coordinates(self, origin: complex, unit: float) -> Self:
        """Return the pieces in the coordinates (z - `origin`)/`unit`."""

    def split(self, marked: np.ndarray, t: ArrayLike = 0.5) -> Self:
        """Return all pieces in order, with those of the Boolean mask `marked` cut in two at `t`."""
        parent_indices = np.repeat(np.arange(len(self)), 1 + marked)
        is_second = np.diff(parent_indices, prepend=-1) == 0
        split_t = np.where(marked, t, 1.0)[parent_indices]
        return self[parent_indices].extract_interval(
            np.where(is_second, split_t, 0.0), np.where(is_second, 1.0, split_t)
        )

    def find_oversized(self, max_length: Callable[[np.ndarray], np.ndarray], max_angle: float) -> np.ndarray:
        """Return a mask of the pieces that exceed `max_length(z)`, or turn by over `max_angle` radians."""
        t = np.linspace(0, 1, 5)
        tangent = self.evaluate_tangent(t)
        angles = abs(np.angle(tangent[:, 1:] / tangent[:, :-1])).sum(axis=1)
        return (
            np.maximum(self.lengths / max_length(self.evaluate(t)).min(axis=1), angles / max_angle) > 1 + 1e-9
        )

    def refine(self, max_length: Callable[[np.ndarray], np.ndarray], max_angle: float) -> Self:
        """Return the pieces, bisected until none exceeds `max_length(z)` or turns by over `max_angle` rad."""
        pieces = self
        while (marked := pieces.find_oversized(max_length, max_angle)).any():
            pieces = pieces.split(marked)
        return pieces

    @cached_property
    def middle(self) -> np.ndarray:
        return self.evaluate(0.5)[:, 0]

    @cached_property
    def end(self) -> np.ndarray:
        return self.evaluate(1.0)[:, 0]

    @cached_property
    def lengths(self) -> np.ndarray:
        """The arc length of each piece, by a six-point Gauss rule."""
        t, weights = build_gauss_rule(6)
        return abs(self.evaluate_tangent(t)) @ weights


@dataclass(frozen=True, eq=False)
class Outline(ParametricCurves):
    """Pieces z(t) = start + velocity sin(Δt)/Δ + acceleration (1 - cos Δt)/Δ² for t in [0, 1].

    Δ is `sweep`, the eccentric angle that an arc covers, and is 0 for a line. Each array has shape
    (piece,). The pieces of a chamber form a closed anticlockwise chain.
    """

    start: np.ndarray
    velocity: np.ndarray
    acceleration: np.ndarray
    sweep: np.ndarray
    fit_error: float = 0.0  # The largest distance of a chamber's outline from the curve that it approximates.

    @classmethod
    def from_lines(cls, start: ArrayLike, end: ArrayLike) -> Outline:
        """Return the straight lines from the points `start` to the points `end`."""
        starts, ends = np.atleast_1d(np.asarray(start, complex), np.asarray(end, complex))
        return cls(starts, ends - starts, np.zeros_like(starts), np.zeros(len(starts)))

    @classmethod
    def from_arc(cls, centre: complex, a: complex, b: complex, begin: float, end: float) -> Outline:
        """Return the elliptic arc `centre` + `a` cos θ + `b` sin θ from θ = `begin` to θ = `end`."""
        radial = a * np.cos(begin) + b * np.sin(begin)
        tangential = b * np.cos(begin) - a * np.sin(begin)
        sweep_angle = end - begin
        start, velocity, acceleration = np.array(
            [[centre + radial], [tangential * sweep_angle], [-radial * sweep_angle**2]], complex
        )
        return cls(start, velocity, acceleration, np.array([abs(sweep_angle)]))

    @classmethod
    def from_vertices(
        cls, vertices: np.ndarray, bulges: np.ndarray | float = 0.0, distortions: np.ndarray | complex = 0.0
    ) -> Outline:
        """Return the closed chain through the complex `vertices`.

        Side i is a circular arc if `bulges[i]` is not zero. A bulge is the tangent of a quarter of the arc's
        angle, positive anticlockwise. If μ = `distortions[i]` is not zero, the side is elliptic: the image of
        a circular arc with that bulge under z → z + μ conj(z).
        """
        angle = 4 * np.arctan(np.broadcast_to(bulges, len(vertices)))
        chords = np.roll(vertices, -1) - vertices
        chords = (chords - distortions * chords.conj()) / (
            1 - np.abs(distortions) ** 2
        )  # Of the circular arcs.
        tangent = chords * np.exp(-0.5j * angle) / np.sinc(angle / (2 * np.pi))
        velocity, acceleration = (z + distortions * z.conj() for z in (tangent, 1j * angle * tangent))
        return cls(vertices + 0j, velocity, acceleration, abs(angle))

    def compute_arc_parameters(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the `bulges` and `distortions` with which `from_vertices` reproduces each piece."""
        angle = self.sweep * np.sign(cross(self.velocity, self.acceleration))
        # With w the tangent of the circular arc, these are 2j angle w and -2j angle μ conj(w).
        circular, distorted = (self.acceleration + sign * 1j * angle * self.velocity for sign in (1, -1))
        distortions = np.divide(distorted, circular.conj(), out=np.zeros_like(distorted), where=angle != 0)
        return np.tan(angle / 4), distortions

    @classmethod
    def join(cls, parts: Iterable[Outline]) -> Outline:
        """Return the pieces of all `parts`, in order."""
        rows = ((part.start, part.velocity, part.acceleration, part.sweep) for part in parts)
        start, velocity, acceleration, sweep = map(np.concatenate, zip(*rows, strict=True))
        return cls(start, velocity, acceleration, sweep)

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, index: np.ndarray | slice) -> Outline:
        return Outline(self.start[index], self.velocity[index], self.acceleration[index], self.sweep[index])

    def evaluate_tangent(self, t: ArrayLike) -> np.ndarray:
        angle = self.sweep[:, None] * t
        acceleration_factor = np.sinc(angle / np.pi) * t
        return self.velocity[:, None] * np.cos(angle) + self.acceleration[:, None] * acceleration_factor

    def compute_chord(self, t: ArrayLike, step: ArrayLike) -> np.ndarray:
        """Return z(`t` + `step`) - z(`t`), to full relative precision even for a very small `step`."""
        half_step = np.asarray(step) / 2
        return self.evaluate_tangent(t + half_step) * (
            2 * half_step * np.sinc(self.sweep[:, None] * half_step / np.pi)
        )

    def evaluate(self, t: ArrayLike) -> np.ndarray:
        return self.start[:, None] + self.compute_chord(0.0, t)

    def extract_interval(self, begin: ArrayLike, end: ArrayLike) -> Outline:
        t = np.broadcast_to(begin, len(self))
        span = np.asarray(end) - t
        angle = self.sweep * t
        acceleration = self.acceleration * np.cos(angle) - self.velocity * self.sweep * np.sin(angle)
        start = self.evaluate(t[:, None])[:, 0]
        velocity = self.evaluate_tangent(t[:, None])[:, 0]
        return Outline(start, velocity * span, acceleration * span**2, self.sweep * abs(span))

    def reverse(self) -> Outline:
        """Return the same chain, traversed in the opposite direction."""
        return self[::-1].extract_interval(1.0, 0.0)

    def transform_coordinates(self, origin: complex, unit: complex) -> Outline:
        """Return the outline in the coordinates (z - `origin`)/`unit`. A complex `unit` also rotates it."""
        return replace(
            self,
            start=(self.start - origin) / unit,
            velocity=self.velocity / unit,
            acceleration=self.acceleration / unit,
            fit_error=self.fit_error / abs(unit),
        )

    @cached_property
    def exterior_angles(self) -> np.ndarray:
        """π minus the interior angle at the start of each piece. It is negative at a re-entrant corner."""
        angles = np.angle(self.velocity / np.roll(self.evaluate_tangent(1.0)[:, 0], 1))
        return np.where(abs(angles) > MIN_CORNER_ANGLE, angles, 0.0)

    @property
    def shorter_side_lengths(self) -> np.ndarray:
        """The length of the shorter of the two pieces that meet at the start of each piece."""
        return np.minimum(self.lengths, np.roll(self.lengths, 1))

    def compute_curvature(self, t: ArrayLike) -> np.ndarray:
        """Return the curvature at `t`, positive for a left turn, with shape (piece, sample)."""
        # The eccentric angle sweeps equal areas in equal steps, so z' × z'' is constant.
        return cross(self.velocity, self.acceleration)[:, None] / abs(self.evaluate_tangent(t)) ** 3

    def build_polyline(self, chords_per_radian: float = CHORDS_PER_RADIAN) -> np.ndarray:
        """Return the vertices of an inscribed polygon with at least `chords_per_radian` sides on its arcs."""
        counts = np.maximum(np.ceil(self.sweep * chords_per_radian), 1).astype(int)
        t = np.concatenate([np.arange(count) / count for count in counts])
        return self[np.repeat(np.arange(len(self)), counts)].evaluate(t[:, None])[:, 0]

    @cached_property
    def polygon(self) -> shapely.Polygon:
        """The polygonal approximation of the closed outline, at `CHORDS_PER_RADIAN`."""
        return shapely.Polygon(convert_to_xy(self.build_polyline()))

    @cached_property
    def size(self) -> complex:
        """The width + j height of the bounding box."""
        left, bottom, right, top = self.polygon.bounds
        return complex(right - left, top - bottom)

    @property
    def centre(self) -> complex:
        """The centre of the bounding box."""
        left, bottom, right, top = self.polygon.bounds
        return complex(left + right, bottom + top) / 2

    def contains(self, z: ArrayLike) -> np.ndarray:
        """Return whether each of the points `z` lies inside the polygonal approximation."""
        return shapely.contains_xy(self.polygon, np.real(z), np.imag(z))

    def compute_distance(self, z: np.ndarray) -> np.ndarray:
        """Return the distance of each of the points `z` from the boundary of the polygonal approximation."""
        return shapely.distance(self.polygon.exterior, shapely.points(convert_to_xy(z)))

    def find_nearest(self, z: complex) -> complex:
        """Return the point of the outline that is nearest to `z`. Its distance is exact to rounding error."""
        best_t = np.full((len(self), 1), 0.5)
        search_radius = 0.5
        for _ in range(7):  # Each iteration divides the error of t by 16, and that of the distance by 256.
            t = np.clip(best_t + search_radius * np.linspace(-1, 1, 33), 0, 1)
            best_t = np.take_along_axis(t, abs(self.evaluate(t) - z).argmin(axis=1)[:, None], axis=1)
            search_radius /= 16
        points = self.evaluate(best_t)[:, 0]
        return complex(points[abs(points - z).argmin()])

    @property
    def _defining_points(self) -> np.ndarray:
        """Four points of each piece. With the start of the next piece, they determine an elliptic arc."""
        return self.evaluate(np.arange(4) / 4).ravel()

    @cached_property
    def fingerprint(self) -> bytes:
        """A key that is equal for outlines that differ only by rounding error or in their first piece."""
        return (np.sort(np.round(self._defining_points, 11)) + 0).tobytes()

    @cached_property
    def mirrors(self) -> tuple[bool, bool]:
        """Whether x → -x and y → -y each map the outline onto itself."""
        points = self._defining_points
        points = np.round(points / abs(points).max(), 10)
        x, y = (np.array_equal(np.sort(points), np.sort(sign * points.conj())) for sign in (-1, 1))
        return x, y


def convert_to_xy(z: np.ndarray) -> np.ndarray:
    """Return the complex points `z` as real (x, y) pairs, with shape (*z.shape, 2)."""
    return np.stack([z.real, z.imag], axis=-1)


def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the scalar cross product of the plane vectors `a` and `b`."""
    return (np.conj(a) * b).imag


def compute_segment_distance(z: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Return the distance of the points `z` from the line segments from `start` to `end`, broadcast."""
    t = np.clip(((z - start) / (end - start)).real, 0, 1)
    return abs(z - start - t * (end - start))
