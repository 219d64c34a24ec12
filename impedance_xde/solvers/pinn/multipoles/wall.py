"""The wall as the multipoles need it: its panels, quadrature points on them, and the space on either side."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ....geometry.outline import Outline, cross
from ....numerics.quadrature import build_gauss_rule
from ...symmetry import MirroredProblem, compute_images, fold_outline
from ..weights import MultipoleCenters

# The error of an n-point Gauss rule falls as exp(-2 n rate). The rate is the log of the largest Bernstein
# ellipse that is free of singularities (Trefethen, Approximation Theory and Approximation Practice, chapter
# 19).
MIN_CONVERGENCE_RATE = 0.6  # A panel with a lower rate is bisected.
MAX_PANEL_LENGTH = 1.5  # Over the length on which the free field varies.
MIN_LENGTH_SCALE = 1e-3
PAIR_CHUNK_SIZE = 500_000


class WallPoints(NamedTuple):
    """A quadrature rule. With mirrors, its points cover a half or a quarter and its weights the whole."""

    z: np.ndarray
    length: np.ndarray
    normal: np.ndarray  # Outward.
    panel: np.ndarray  # The index of each point's panel.


class Wall:
    """`panels` cover a half or a quarter of it, if `problem` has mirrors."""

    def __init__(self, problem: MirroredProblem) -> None:
        self.outline = problem.problem.outline
        self.mirrors = problem.mirrors
        self.beam = problem.problem.source
        panels = self.outline.refine(lambda z: MAX_PANEL_LENGTH * self.estimate_length_scale(z), np.pi / 3)
        self.panels = fold_outline(panels, self.mirrors)

    def estimate_length_scale(self, z: np.ndarray) -> np.ndarray:
        return np.maximum(self.beam.estimate_length_scale(z), MIN_LENGTH_SCALE)

    def refine_panels(self, centers: MultipoleCenters) -> tuple[Outline, np.ndarray]:
        """Return panels that resolve the multipoles and the free field, and the convergence rate of each."""
        positions = compute_images(centers.positions, self.mirrors).ravel()
        accepted, accepted_rates = [], []
        panels = self.panels
        while True:
            rates = self._estimate_convergence_rates(panels, positions)
            is_slow = rates < MIN_CONVERGENCE_RATE
            accepted.append(panels[~is_slow])
            accepted_rates.append(rates[~is_slow])
            if not is_slow.any():
                return Outline.join(accepted), np.concatenate(accepted_rates)
            panels = panels[is_slow].split(np.ones(is_slow.sum(), bool))

    def build_points(self, panels: Outline, counts: np.ndarray) -> WallPoints:
        """Return the Gauss rule with `counts` points on each of `panels`."""
        t, weights = np.hstack([build_gauss_rule(count) for count in counts])
        panel = np.repeat(np.arange(len(panels)), counts)
        pieces = panels[panel]
        tangent = pieces.evaluate_tangent(t[:, None])[:, 0]
        length = abs(tangent) * weights * 2 ** sum(self.mirrors)
        return WallPoints(pieces.evaluate(t[:, None])[:, 0], length, -1j * tangent / abs(tangent), panel)

    def cast_rays(self, z: np.ndarray, direction: np.ndarray, through_vacuum: bool) -> np.ndarray:
        """Return the distance from each of `z` along `direction` to the end of the vacuum or metal."""
        start, side = self._sides
        distances = []
        for rows in np.array_split(np.arange(len(z)), len(z) * len(start) // PAIR_CHUNK_SIZE + 1):
            offset = start - z[rows, None]
            facing = cross(direction[rows, None], side)
            is_hit = facing > 0 if through_vacuum else facing < 0
            facing = np.where(is_hit, facing, 1)
            along_ray = cross(offset, side) / facing
            along_side = cross(offset, direction[rows, None]) / facing
            is_hit &= (along_ray > 0) & (abs(along_side - 0.5) <= 0.5 + 1e-9)
            distances.append(np.where(is_hit, along_ray, np.inf).min(axis=1))
        return np.concatenate(distances)

    def _estimate_convergence_rates(self, panels: Outline, positions: np.ndarray) -> np.ndarray:
        chords = abs(panels.end - panels.start)
        focal_sums = abs(panels.start[:, None] - positions) + abs(panels.end[:, None] - positions)
        multipole_rates = np.arccosh(np.maximum(focal_sums.min(axis=1, initial=np.inf) / chords, 1))
        beam_rates = np.arcsinh(2 * self.estimate_length_scale(panels.middle) / chords)
        return np.minimum(multipole_rates, np.maximum(beam_rates, MIN_CONVERGENCE_RATE))

    @cached_property
    def _sides(self) -> tuple[np.ndarray, np.ndarray]:
        start = self.outline.build_polyline()
        return start, np.roll(start, -1) - start
