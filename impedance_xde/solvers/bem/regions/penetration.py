"""The interfaces that the field reaches at each frequency, and the propagating waves along them."""

from functools import cached_property
from itertools import permutations

import numpy as np

from ....physics.interfaces import BEAM, CONDUCTOR, Interfaces
from ....physics.materials import compute_radial_wavenumber
from ....physics.operating_point import OperatingPoints
from ....physics.round_pipe import MAX_DAMPING_EXPONENT

MAX_RESONANT_DAMPING = (
    0.02  # Nepers per radian. With less, a resonance may be too narrow for a sweep to find.
)
MIN_RESONANT_PHASE = 1.0  # Radians across a medium. This is below the lowest resonance, a quarter wave.


class FieldPenetration:
    """Estimates the attenuation up to each group of interfaces. A group separates the same two media."""

    def __init__(self, interfaces: Interfaces, max_skin_depths: float) -> None:
        """A group of `interfaces` is active if fewer than `max_skin_depths` separate it from the beam."""
        self.interfaces = interfaces
        self.max_skin_depths = max_skin_depths
        self.group_media = np.unique(np.sort(interfaces.sides, axis=1), axis=0)  # Shape (group, 2).

    def get_group_indices(self, panels: Interfaces) -> np.ndarray:
        """Return the index of the group of each of `panels`."""
        return (np.sort(panels.sides, axis=1)[:, None] == self.group_media).all(axis=2).argmax(axis=1)

    @cached_property
    def _group_distances(self) -> dict[tuple[int, int, int], float]:
        """The distance between two groups that bound one medium, keyed by (group, group, medium)."""
        group_indices = self.get_group_indices(self.interfaces)
        edges = [self.interfaces.edges[group_indices == group] for group in range(len(self.group_media))]
        distances: dict[tuple[int, int, int], float] = {}
        for first, second in permutations(range(len(edges)), 2):
            for medium in set(self.group_media[first]) & set(self.group_media[second]) - {BEAM, CONDUCTOR}:
                samples = edges[first].evaluate(np.linspace(0, 1, 5)).ravel()
                _, _, sample_distances = edges[second].find_nearest(samples)
                distance = min(sample_distances.min(), distances.get((first, second, medium), np.inf))
                distances[first, second, medium] = distances[second, first, medium] = distance
        return distances

    def compute_radial_wavenumbers(self, operating_points: OperatingPoints) -> np.ndarray:
        """Return ν, with shape (medium, operating point)."""
        frequency, kappa, k0 = operating_points.frequency, operating_points.kappa, operating_points.k0
        return np.array(
            [
                compute_radial_wavenumber(*medium.evaluate_properties(frequency), kappa, k0)
                for medium in self.interfaces.media
            ]
        )

    def find_active_groups(self, operating_points: OperatingPoints) -> np.ndarray:
        """Return a mask of shape (group, operating point), from the least attenuated path from the beam."""
        decay_rates = self.compute_radial_wavenumbers(operating_points).real
        bounds_beam = (self.group_media == BEAM).any(axis=1)
        skin_depths = np.where(bounds_beam, 0.0, np.inf)[:, None] + np.zeros(len(operating_points))
        for _ in self.group_media:  # The Bellman-Ford algorithm for shortest paths.
            for (first, second, medium), distance in self._group_distances.items():
                path_depths = skin_depths[first] + distance * decay_rates[medium]
                skin_depths[second] = np.minimum(skin_depths[second], path_depths)
        return skin_depths < self.max_skin_depths

    def compute_propagating_wavenumbers(
        self, operating_points: OperatingPoints, max_damping: float = MAX_DAMPING_EXPONENT
    ) -> np.ndarray:
        """Return the larger Im ν of the two media of each active group, as (group, operating point).

        A medium counts only if its Re ν/Im ν is below `max_damping`. The result is 0 if neither counts.
        """
        nu = self.compute_radial_wavenumbers(operating_points)
        propagating = np.where(nu.real < max_damping * nu.imag, nu.imag, 0)
        by_medium = np.vstack([propagating, np.zeros(len(operating_points))])  # The last row is CONDUCTOR.
        return by_medium[self.group_media].max(axis=1) * self.find_active_groups(operating_points)

    def compute_total_phase(self, operating_points: OperatingPoints) -> np.ndarray:
        """Return the phase in radians of the propagating waves along all interfaces, per operating point."""
        group_lengths = np.bincount(self.get_group_indices(self.interfaces), self.interfaces.edges.lengths)
        return group_lengths @ self.compute_propagating_wavenumbers(operating_points)

    def detect_resonances(self, operating_points: OperatingPoints) -> np.ndarray:
        """Return whether a narrow resonance is possible at each of `operating_points`."""
        group_indices = self.get_group_indices(self.interfaces)
        starts = self.interfaces.edges.start
        vertices = [starts[group_indices == group] for group in range(len(self.group_media))]
        diameters = np.array([2 * abs(z - z.mean()).max() for z in vertices])
        wavenumbers = self.compute_propagating_wavenumbers(operating_points, MAX_RESONANT_DAMPING)
        return (diameters[:, None] * wavenumbers > MIN_RESONANT_PHASE).any(axis=0)
