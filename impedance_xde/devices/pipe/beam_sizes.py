"""The sizes of a beam along one kind of pipe, and the Gaussian mixture that represents them all.

Away from its tails, the field of a Gaussian is exp(½σx²∂x² + ½σy²∂y²) applied to that of a point charge.
Since ∂x² + ∂y² = κ² there, what the chamber adds depends on the size only through Δ = σx² - σy², but for a
factor near 1. A mixture with the same mean and variance of Δ is therefore exact to second order in Δ/d²,
where d is the beam's distance from the wall.
"""

from dataclasses import dataclass

import numpy as np

from ...physics.beams import Gaussian, GaussianMixture
from ...physics.components import Component, Order

# The third-order term over |Δ/d²|³. It is 6.6 for the dipolar wall part of a flat wall, and more at an edge.
THIRD_ORDER_COEFFICIENT = 20.0
TAIL_COEFFICIENT = 30.0  # The relative change of a dipolar term, over the relative density on the wall.
MIN_RELATIVE_SPREAD = 1e-12  # Variances that differ by less are equal.
MAX_RELATIVE_SPREAD = 0.9  # Of a variance, so that the narrower member of the mixture keeps a size.


@dataclass(frozen=True, eq=False)
class BeamSizes:
    """The beam in each segment of the lattice that has this pipe. Lengths are in metres."""

    variances: np.ndarray  # With the shape (plane, segment).
    wall_densities: np.ndarray  # The largest density on the wall, over that at the centre, for each segment.
    weights: dict[Order, np.ndarray]  # Of each segment, by the `derivatives` of a component.
    wall_points: np.ndarray  # x + jy, from the centre of the beam.

    @classmethod
    def create(
        cls, variances: np.ndarray, weights: dict[Order, np.ndarray], wall_points: np.ndarray
    ) -> BeamSizes:
        return cls(variances, _compute_wall_densities(variances, wall_points), weights, wall_points)

    def select_segments(self, indices: np.ndarray) -> BeamSizes:
        weights = {derivatives: values[indices] for derivatives, values in self.weights.items()}
        return BeamSizes(self.variances[:, indices], self.wall_densities[indices], weights, self.wall_points)

    def build_mixture(self, component: Component, is_averaged: bool) -> Gaussian:
        """Return the beam that represents all sizes for `component`.

        A witness that `is_averaged` over the beam sees the sum of two members, which halves their variance.
        """
        weights = self.weights[component.derivatives]
        mean, deviations = self._compute_deviations(weights)
        sigma_x, sigma_y = np.sqrt(mean).tolist()
        delta = deviations[0] - deviations[1]
        rms_delta = np.sqrt(np.average(delta**2, weights=weights))
        if rms_delta <= MIN_RELATIVE_SPREAD * mean.max():
            return Gaussian(sigma_x, sigma_y)
        spread = (
            np.average(deviations * delta, axis=1, weights=weights) / rms_delta * np.sqrt(1 + is_averaged)
        )
        spread *= min(1, MAX_RELATIVE_SPREAD / (abs(spread) / mean).max())
        return GaussianMixture(sigma_x, sigma_y, *spread.tolist())

    def estimate_mixture_error(
        self, component: Component, is_averaged: bool, distance: float, kappa: np.ndarray
    ) -> np.ndarray:
        """Return the error of `build_mixture` at each `kappa`, relative to what the chamber adds."""
        weights = self.weights[component.derivatives]
        mixture = self.build_mixture(component, is_averaged)
        _, deviations = self._compute_deviations(weights)
        deviation_x, deviation_y = deviations * (1 + is_averaged) / distance**2
        spread_x, spread_y = (mixture.variances[:, 0] - mixture.variances[:, -1]) / 2 / distance**2

        def compute_mean(values: np.ndarray) -> float:
            return float(np.average(values, weights=weights))

        delta = deviation_x - deviation_y
        variance_mismatch = abs(compute_mean(delta**2) - (1 + is_averaged) * (spread_x - spread_y) ** 2)
        shape_error = THIRD_ORDER_COEFFICIENT * (compute_mean(abs(delta) ** 3) + variance_mismatch / 2)
        size_error = compute_mean((deviation_x + deviation_y) ** 2) * kappa**2 * (1 + kappa**2) / 8
        mixture_density = _compute_wall_densities(mixture.variances, self.wall_points).mean()
        tail_error = TAIL_COEFFICIENT * abs(compute_mean(self.wall_densities) - mixture_density)
        return shape_error * (1 + kappa / 4) ** 6 + size_error + tail_error

    def split_segments(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of the segments below and above the middle of the wider range of variances."""
        variances = self.variances[np.ptp(self.variances, axis=1).argmax()]
        is_narrow = variances <= (variances.min() + variances.max()) / 2
        return np.flatnonzero(is_narrow), np.flatnonzero(~is_narrow)

    def _compute_deviations(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean variances, and the deviation of each segment's from those."""
        mean = np.average(self.variances, axis=1, weights=weights)
        return mean, self.variances - mean[:, None]


def _compute_wall_densities(variances: np.ndarray, wall_points: np.ndarray) -> np.ndarray:
    squared_distances = np.column_stack([wall_points.real, wall_points.imag]) ** 2 @ (1 / variances)
    return np.exp(-np.minimum(squared_distances.min(axis=0), 200) / 2)
