"""The fastest transverse mode of a pattern of bunches, each of which has head-tail modes.

The whole matrix has a row for each mode of each bunch, which is far too many for thousands of bunches. But
its eigenvectors are nearly products of a vector over the bunches and one over the modes, because a long-range
wake hardly varies along a bunch. So the search alternates between those two small eigenproblems, from several
head-tail modes. `davidson.py` then finds the eigenvalue of the whole matrix.
"""

from collections import defaultdict

import numpy as np
from scipy import special

from .bunch_coupling import BunchCoupling, rank_growth
from .davidson import refine_modes
from .head_tail import MAX_COUPLED_ORDER, MAX_ORDER, ModeBasis, build_bases
from .mode import Mode
from .report import TOLERANCE

ORDERS = (4, 6, 8, 11, 14, 18, 24, MAX_COUPLED_ORDER, MAX_ORDER)
COUPLED_ORDERS = tuple(order for order in ORDERS if order <= MAX_COUPLED_ORDER)
TARGET_FRACTION = 0.2  # Of the tolerance, for each truncation.
CONVERGING_TARGET_FRACTION = 0.7  # For a change that is under half of the previous one.
ROUGH_TARGET_FRACTION = 3.0  # For the lowest order, and for curves.
# Tune shifts over Q_s. Below the first, the weak-beam limit holds, and avoids the rounding errors of l Q_s.
# Below the second, it supplies the orders above `COMPARED_ORDER`, if it agrees with mode coupling there.
MAX_WEAK_SHIFT, MAX_NEARLY_WEAK_SHIFT = 1e-5, 0.05
COMPARED_ORDER = 18
STARTS_PER_RANKING = 2
MAX_ALTERNATIONS = 4
CANDIDATE_MARGIN = 0.2  # Products within this fraction of the fastest growth are also refined.
MAX_CANDIDATES = 5
# A growth rate is resolved down to these fractions of the rigid modes' largest rate and largest tune shift.
MIN_RATE_FRACTION, MIN_SHIFT_FRACTION = 0.05, 1e-4


class ModeSolver:
    """`moments` has the shape (moment, coupled-bunch mode), for a full ring of relative intensity 1."""

    def __init__(self, moments: np.ndarray, coupling: BunchCoupling, synchrotron_tune: float | None) -> None:
        self.moments = coupling.reduce_kernels(moments)
        self.coupling = coupling
        self.peak_intensity = coupling.intensities.max()
        rigid = self._estimate_shifts(self.moments[0], coupling.filled_fraction)
        self.max_shift = self.peak_intensity * abs(self.moments[0]).max()
        is_weak = self.max_shift < MAX_WEAK_SHIFT * (synchrotron_tune or 0)
        self.synchrotron_tune = None if is_weak else synchrotron_tune
        self.min_scale = MIN_RATE_FRACTION * abs(rigid.imag).max() + MIN_SHIFT_FRACTION * abs(rigid).max()

    def compute_tolerance(self, mode: Mode) -> float:
        """Return the error that the imaginary part of `mode` may have."""
        return TOLERANCE * max(abs(mode.eigenvalue.imag), self.min_scale)

    def solve(self) -> tuple[Mode, int]:
        """Return the fastest mode, and the order at which it has converged."""
        if not self.synchrotron_tune:
            return self._raise_order(MAX_ORDER)
        if self.max_shift < MAX_NEARLY_WEAK_SHIFT * self.synchrotron_tune:
            coupled, order = self._raise_order(COMPARED_ORDER)
            tolerance = CONVERGING_TARGET_FRACTION * self.compute_tolerance(coupled)
            if coupled.error.imag <= tolerance:
                return coupled, order
            weak_solver = ModeSolver(self.moments, self.coupling, None)
            change = coupled.tune_shift - weak_solver.solve_order(order).tune_shift
            if abs(change.imag) <= tolerance / 2:
                mode, order = weak_solver.solve()
                return mode._replace(error=mode.error + abs(change.real) + 1.5j * abs(change.imag)), order
        return self._raise_order(MAX_COUPLED_ORDER)

    def _raise_order(self, max_order: int) -> tuple[Mode, int]:
        """As `solve`. The error includes the change from the previous order."""
        previous, previous_change = self.solve_order(ORDERS[0], ROUGH_TARGET_FRACTION), 0.0
        for order in ORDERS[1 : ORDERS.index(max_order) + 1]:
            mode = self.solve_order(order)
            change = mode.tune_shift - previous.tune_shift
            omitted_growth = self._estimate_omitted_growth(order) - max(mode.growth, 0)
            error = abs(change.real) + 1j * max(abs(change.imag), omitted_growth)
            tolerance = self.compute_tolerance(mode)
            if error.imag <= TARGET_FRACTION * tolerance + mode.error.imag:
                break
            is_converging = order >= COMPARED_ORDER and error.imag < previous_change / 2
            if is_converging and (mode.error + error).imag <= CONVERGING_TARGET_FRACTION * tolerance:
                break
            previous, previous_change = mode, abs(change.imag)
        return mode._replace(error=mode.error + error), order

    def solve_order(self, order: int, target_fraction: float = TARGET_FRACTION) -> Mode:
        """Return the fastest mode up to `order`, to `target_fraction` of the tolerance."""
        modes = self._search_products(order)
        target = target_fraction * self.compute_tolerance(modes[0])
        if self.coupling.is_uniform or not target:
            return modes[0]
        groups: dict[ModeBasis, list[Mode]] = defaultdict(list)
        for mode in modes[:MAX_CANDIDATES]:
            groups[mode.basis].append(mode)
        best = None
        for group in groups.values():
            if not best or group[0].growth > best.growth - CANDIDATE_MARGIN * abs(best.growth):
                refined = refine_modes(group, self.moments, self.coupling, target)
                best = max(best or refined, refined, key=lambda mode: mode.score)
        assert best
        return best

    def _search_products(self, order: int) -> list[Mode]:
        """Return modes up to `order` whose eigenvectors are products, the fastest first."""
        bases = build_bases(order, self.synchrotron_tune)
        if self.coupling.mode_count == 1:
            modes = [self._solve_modes(basis, np.ones(1)) for basis in bases]
            return sorted(modes, key=lambda mode: -mode.score)
        if self.synchrotron_tune and order > COMPARED_ORDER:
            return self._search_large_basis(bases[0], order)
        modes = [self._alternate(bases[0], np.arange(len(bases[0].orders)) == 0)]
        # Start from the modes of a single bunch, and then from those of the fastest bunch vector so far.
        for is_single_bunch in (True, False):
            single_bunch = self.moments.mean(axis=1) * self.peak_intensity
            moments = single_bunch if is_single_bunch else self._project_moments(modes[0].amplitudes)
            for bound, basis, vector in self._rank_starts(bases, moments):
                if bound > modes[0].growth + TARGET_FRACTION * self.compute_tolerance(modes[0]):
                    modes = sorted([*modes, self._alternate(basis, vector)], key=lambda mode: -mode.score)
        return modes

    def _search_large_basis(self, basis: ModeBasis, order: int) -> list[Mode]:
        """As `_search_products`, with the bunch vectors of a lower order and of the weak-beam limit."""
        weak_solver = ModeSolver(self.moments, self.coupling, None)
        starts = self._search_products(COMPARED_ORDER)[0], weak_solver._search_products(order)[0]
        modes = [self._solve_modes(basis, start.amplitudes)._replace(error=start.error) for start in starts]
        return sorted(modes, key=lambda mode: -mode.score)

    def estimate_order_error(self, mode: Mode, order: int, higher_order: int) -> float:
        """Return how much the fastest growth with the bunch vector of `mode` changes between two orders."""
        lower, higher = (
            max(
                self._solve_modes(basis, mode.amplitudes).growth
                for basis in build_bases(limit, self.synchrotron_tune)
            )
            for limit in (order, higher_order)
        )
        return abs(higher - lower)

    def _alternate(self, basis: ModeBasis, vector: np.ndarray) -> Mode:
        """Solve for the bunch vector and for the head-tail vector in turn, starting from the latter."""
        moments, best = self.moments[: basis.moment_count], None
        for _ in range(MAX_ALTERNATIONS):
            (sensitivities,) = basis.compute_sensitivities(vector[None] + 0j)
            kernel = sensitivities @ moments
            if best:
                weights = abs(self.coupling.transform(best.amplitudes)) ** 2
                target = TARGET_FRACTION * self.compute_tolerance(best)
            bunches = self.coupling.find_fastest_mode(kernel)
            if best and (kernel @ weights - bunches.tune_shift).imag <= target:
                break
            mode = self._solve_modes(basis, bunches.amplitudes)._replace(error=1j * bunches.error)
            if best and mode.score <= best.score:
                break
            best, vector = mode, mode.vector
        assert best
        return best

    def _solve_modes(self, basis: ModeBasis, amplitudes: np.ndarray) -> Mode:
        eigenvalues, vectors = np.linalg.eig(basis.build_matrix(self._project_moments(amplitudes)))
        shifts = eigenvalues - basis.get_azimuthal_numbers(vectors.T) * basis.synchrotron_tune
        fastest = rank_growth(shifts).argmax()
        return Mode(eigenvalues[fastest], basis, vectors[:, fastest], amplitudes)

    def _project_moments(self, amplitudes: np.ndarray) -> np.ndarray:
        return self.moments @ abs(self.coupling.transform(amplitudes)) ** 2

    def _rank_starts(
        self, bases: list[ModeBasis], moments: np.ndarray
    ) -> list[tuple[float, ModeBasis, np.ndarray]]:
        """Return the eigenvectors for `moments` that may grow fastest, with their growth in a full ring."""
        starts, rankings = [], []
        for basis in bases:
            eigenvalues, vectors = np.linalg.eig(basis.build_matrix(moments))
            sensitivities = basis.compute_sensitivities(vectors.T)
            offsets = (eigenvalues - sensitivities @ moments[: basis.moment_count]).imag[:, None]
            kernels = (
                sensitivities.real @ self.moments.imag[: basis.moment_count]
                + sensitivities.imag @ self.moments.real[: basis.moment_count]
            )
            single, extreme = kernels.mean(axis=1, keepdims=True), kernels.min(axis=1, keepdims=True)
            fractions = np.array([1, self.coupling.filled_fraction, 0])
            rankings.append(-(offsets + self.peak_intensity * (single + fractions * (extreme - single))))
            starts += [(basis, vector) for vector in vectors.T]
        growth = np.vstack(rankings)
        selected = dict.fromkeys(np.argsort(-growth, axis=0)[:STARTS_PER_RANKING].ravel())
        return [(growth[index, 0], *starts[index]) for index in selected]

    def _estimate_shifts(self, kernels: np.ndarray, fraction: float) -> np.ndarray:
        """Return `kernels` for the peak intensity, with `fraction` of the coupling between bunches."""
        single = kernels.mean(axis=-1, keepdims=True)
        return self.peak_intensity * (single + fraction * (kernels - single))

    def _estimate_omitted_growth(self, order: int) -> float:
        """Return the growth of the modes that `order` does not resolve.

        A narrow line drives a sum of about √(πk/2) radial modes, around the order k = 2x². Resolving it takes
        the order k + 3√k.
        """
        k = np.arange(MAX_COUPLED_ORDER + 1)
        weights = np.sqrt(1 + np.pi * k / 2) / (special.factorial(k // 2) * special.factorial(k - k // 2))
        growth = (
            -self._estimate_shifts(self.moments[2 * k], self.coupling.filled_fraction).imag.min(axis=1)
            * weights
        )
        return float(growth[k + 3 * np.sqrt(k) > order].max())
