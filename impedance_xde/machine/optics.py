"""A ring's β function and dispersion, interpolated between the rows of its table and averaged."""

from dataclasses import dataclass

import numpy as np

# The mean of β is never below the circumference over 2π times the tune. A tune that requires this many
# times the tabulated mean has lost its integer part.
MAX_BETA_RATIO = 1.5


@dataclass(frozen=True)
class Optics:
    """Optical functions at the positions `s`, each with shape (plane, position). Lengths are in metres."""

    circumference: float
    s: np.ndarray  # Non-decreasing.
    beta: np.ndarray
    alpha: np.ndarray | None = None
    dispersion: np.ndarray | None = None
    reference_beta: tuple[float, float] = (1.0, 1.0)  # Transverse impedances are weighted by β over this.

    @property
    def position_tolerance(self) -> float:
        """The distance in metres below which positions are equal, since tables print about eight digits."""
        return 1e-6 + 2e-7 * self.circumference

    def compute_mean_beta(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Return the mean of β from each of the positions `start` to `end`, with shape (plane, interval).

        Between two rows, β is a cubic Hermite polynomial if `alpha` is known, and otherwise linear.
        """
        return self._compute_mean(self.beta, None if self.alpha is None else -2 * self.alpha, start, end)

    def detect_fractional_tunes(self, tunes: np.ndarray) -> np.ndarray:
        """Return, for each plane, whether its entry of `tunes` is below 1 and too small for this β."""
        mean_beta = self.compute_mean_beta(np.zeros(1), np.array([self.circumference]))[:, 0]
        return (tunes < 1) & (2 * np.pi * tunes * mean_beta * MAX_BETA_RATIO <= self.circumference)

    def compute_mean_dispersion(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Return the mean dispersion from `start` to `end`, as (plane, interval), or 0 if it is unknown."""
        if self.dispersion is None:
            return np.zeros((2, len(start)))
        return self._compute_mean(self.dispersion, None, start, end)

    def _compute_mean(
        self, values: np.ndarray, slopes: np.ndarray | None, start: np.ndarray, end: np.ndarray
    ) -> np.ndarray:
        """Return the mean from `start` to `end` of the interpolant of `values` with the derivatives `slopes`.

        The interpolant is constant outside `s`. An interval of zero length gives the linear interpolant.
        """
        s = np.r_[min(self.s[0], start.min()), self.s, max(self.s[-1], end.max())]
        steps = np.diff(s)
        padded_values = np.pad(values, ((0, 0), (1, 1)), "edge")
        increments = np.diff(padded_values)
        # The cubic is the straight line plus t (1 - t) ((1 - t) entry_excess - t exit_excess).
        entry_excess, exit_excess = np.zeros((2, *increments.shape))
        if slopes is not None:
            entry_excess[:, 1:-1] = slopes[:, :-1] * steps[1:-1] - increments[:, 1:-1]
            exit_excess[:, 1:-1] = slopes[:, 1:] * steps[1:-1] - increments[:, 1:-1]

        def integrate_steps(indices: np.ndarray, t: np.ndarray | float) -> np.ndarray:
            """Return the integral over the first fraction `t` of the steps `indices`."""
            entry_term = entry_excess[:, indices] * (1 / 2 - 2 * t / 3 + t * t / 4)
            cubic_term = entry_term - exit_excess[:, indices] * (t / 3 - t * t / 4)
            return (
                steps[indices]
                * t
                * (padded_values[:, indices] + t * (increments[:, indices] / 2 + cubic_term))
            )

        step_integrals = integrate_steps(np.arange(len(steps)), 1.0)
        cumulative_integrals = np.cumsum(np.pad(step_integrals, ((0, 0), (1, 0))), axis=1)

        def evaluate_antiderivative(positions: np.ndarray) -> np.ndarray:
            indices = np.clip(s.searchsorted(positions) - 1, 0, len(steps) - 1)
            t = (positions - s[indices]) / np.where(steps[indices], steps[indices], 1)
            return cumulative_integrals[:, indices] + integrate_steps(indices, t)

        lengths = end - start
        integrals = evaluate_antiderivative(end) - evaluate_antiderivative(start)
        start_values = np.array([np.interp(start, self.s, plane_values) for plane_values in values])
        return np.where(lengths, integrals / np.where(lengths, lengths, 1), start_values)
