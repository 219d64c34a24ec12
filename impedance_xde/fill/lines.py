"""Sums of an impedance over the lines (pM + μ + Q) f₀ of each coupled-bunch mode μ of M slots.

A large ring has tens of millions of lines. Where the impedance is smooth over their spacing M f₀, their sum
equals an integral, which is the same for every μ (Poisson's summation formula). So a smooth window selects
the lines near 0 Hz, near narrow resonances and within dense tables, and a Gauss rule integrates the
remainder.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from ..impedance.broadband import BroadbandImpedance, Samples
from ..numerics.quadrature import build_gauss_rule
from ..physics.components import Component, Part
from .fill import Fill

CHUNK_SIZE = 50_000  # Lines.
MAX_KEPT_LINE_COUNT = 2_000_000  # Each takes about 100 bytes.
# These are in units of the spacing of the lines. The window's errors are then below 1e-8.
MAX_ROUGH_STEP = 0.5  # Lines are summed where a grid that resolves the impedance is finer than this.
EDGE_WIDTH = 1.5  # Of the error function at each edge of the window.
EDGE_EXTENT = 4 * EDGE_WIDTH  # On either side of that edge.
MIN_INTEGRATED_BAND = 40  # A narrower band is summed whole.
OUTWARD = np.array([-1, 1])  # From the two ends of an interval.
GAUSS_POINT_COUNT = 4
MAX_BUNCH_STEP = 0.3  # Of the Gauss rule's intervals, in ωσ.


class Lines(NamedTuple):
    """Arrays of shape (line, mode). An integral's nodes have one column, which serves every mode."""

    frequency: np.ndarray  # In Hz, of either sign.
    weight: np.ndarray
    impedance: dict[Part, Samples]


@dataclass(frozen=True, eq=False)
class LineSet:
    """The lines of one `component` of `impedance`, over the band of `fill` at both signs."""

    impedance: BroadbandImpedance
    component: Component
    fill: Fill
    slot_count: int  # M.
    tune: float = 0.0  # Q.
    _kept_lines: list[Lines] = field(default_factory=list)

    @property
    def spacing(self) -> float:
        return self.slot_count * self.fill.revolution_frequency

    def generate_lines(self) -> Iterator[Lines]:
        """The lines are kept for further sums, unless they are too many."""
        if self._kept_lines:
            yield from self._kept_lines
            return
        kept: list[Lines] = []
        count = 0
        for frequency, weight in self._generate_nodes():
            yield (lines := Lines(frequency, weight, self.impedance.evaluate(self.component, frequency)))
            count += frequency.size
            kept = [*kept, lines] if count <= MAX_KEPT_LINE_COUNT else []
        self._kept_lines.extend(kept)

    def sum_parts(self, compute_kernel: Callable[[np.ndarray], np.ndarray]) -> dict[Part, Samples]:
        """Return Σ kernel(f) Z(f) for each part, with one value for each mode."""
        sums = {part: np.zeros((3, self.slot_count), complex) for part in self.impedance.parts}
        for frequency, weight, parts in self.generate_lines():
            kernel = weight * compute_kernel(frequency)
            real, imaginary, modulus = abs(kernel.real), abs(kernel.imag), abs(kernel)
            for part, (value, error, margin) in parts.items():
                sums[part][0] += (kernel * value).sum(axis=0)
                sums[part][1] += (real * error).sum(axis=0) + 1j * (imaginary * error).sum(axis=0).conj()
                sums[part][2] += (modulus * margin).sum(axis=0)
        return {part: Samples(value, error, margin.real) for part, (value, error, margin) in sums.items()}

    def _generate_nodes(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield frequencies and weights, as for `Lines`."""
        offsets = (np.arange(self.slot_count) + self.tune) * self.fill.revolution_frequency
        extents = np.minimum(self._edges + OUTWARD * EDGE_EXTENT * self.spacing, self._high)
        signed = np.vstack([-extents[:0:-1, ::-1], [-extents[0, 1], extents[0, 1]], extents[1:]])
        ranges = np.floor((signed - offsets[0]) / self.spacing).astype(int)
        p = np.unique(np.concatenate([np.arange(first, last + 1) for first, last in ranges]))
        for chunk in np.array_split(p, len(p) * self.slot_count // CHUNK_SIZE + 1):
            frequency = chunk[:, None] * self.spacing + offsets
            yield frequency, self._evaluate_window(abs(frequency))

        transitions = self._edges.reshape(-1, 1) + np.arange(-EDGE_EXTENT, EDGE_EXTENT + 1) * self.spacing
        frequency, weight = build_integration_rule(
            [*self._grids, transitions], self._high, MAX_BUNCH_STEP / (2 * np.pi * self.fill.bunch_duration)
        )
        weight = weight * (1 - self._evaluate_window(frequency)) / self.spacing
        frequency, weight = frequency[weight > 0, None], weight[weight > 0, None]
        for start in range(0, len(frequency), CHUNK_SIZE):
            rows = slice(start, start + CHUNK_SIZE)
            yield np.vstack([-frequency[rows], frequency[rows]]), np.vstack([weight[rows]] * 2)

    @cached_property
    def _high(self) -> float:
        return self.fill.compute_max_frequency()

    @cached_property
    def _grids(self) -> list[np.ndarray]:
        return self.impedance.list_grids(self.component, self.fill.band[0], self._high)

    @cached_property
    def _edges(self) -> np.ndarray:
        """The positive frequencies at which the window rises and falls, as (interval, 2).

        The first covers 0 Hz.
        """
        spacing = self.spacing
        is_narrow = self._high - abs(self.fill.chromatic_frequencies).max() < MIN_INTEGRATED_BAND * spacing
        rough = [np.array([[0, self._high if is_narrow else 0]])]
        for grid in self._grids:
            rough.append(np.column_stack([grid[:-1], grid[1:]])[np.diff(grid) < MAX_ROUGH_STEP * spacing])
            rough.append(np.tile(grid[-1:, None], 2))  # A table ends with a step.
        intervals = np.vstack(rough)
        intervals = intervals[intervals[:, 0] < 0.999 * self._high]
        starts, ends = intervals[intervals[:, 0].argsort()].T
        ends = np.maximum.accumulate(ends)
        is_separate = starts[1:] - ends[:-1] > 4 * EDGE_EXTENT * spacing
        merged = np.column_stack([starts[np.r_[True, is_separate]], ends[np.r_[is_separate, True]]])
        return merged + OUTWARD * EDGE_EXTENT * spacing

    def _evaluate_window(self, frequency: np.ndarray) -> np.ndarray:
        """Return the weight of the summed lines at the positive `frequency`. The nearest edge decides it."""
        edges = self._edges.ravel()[1:]
        nearest = np.searchsorted((edges[1:] + edges[:-1]) / 2, frequency)
        distance = (frequency - edges[nearest]) * np.where(nearest % 2, -1, 1) / self.spacing
        return np.where(abs(distance) < EDGE_EXTENT, special.erfc(distance / EDGE_WIDTH) / 2, distance < 0)


def build_integration_rule(
    grids: list[np.ndarray], high: float, max_step: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes and weights of a Gauss rule from 0 to `high`, with intervals split at `grids`."""
    ends = np.concatenate([np.linspace(0, high, int(high / max_step) + 2), *(grid.ravel() for grid in grids)])
    ends = np.unique(np.clip(ends, 0, high))
    t, weights = build_gauss_rule(GAUSS_POINT_COUNT)
    steps = np.diff(ends)[:, None]
    return (ends[:-1, None] + steps * t).ravel(), (steps * weights).ravel()
