"""The transverse stability of a fill in one plane: its fastest mode, and how that varies."""

from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise

import numpy as np
from scipy import optimize

from ..fill.lines import LineSet
from ..impedance.broadband import Samples
from ..physics.components import Part
from .bunch_coupling import BunchCoupling
from .fastest_mode import ROUGH_TARGET_FRACTION, ModeSolver
from .head_tail import MAX_ORDER, compute_moments, scale_frequency
from .mode import Mode
from .report import PLANE_NAMES, TOLERANCE, EffectsReport, add_samples, weight_modes

MAX_CHROMATIC_SHIFT = 3.0  # In x. Beyond it, the modes that low frequencies drive exceed `MAX_ORDER`.
CURVE_POINT_COUNT = 9
CURVE_ORDERS = (8, 11, 14, 18, 24)  # Each point's error has the change at the next order.
CURVE_TOLERANCE = 0.15
MAX_THRESHOLD_RATIO = 1e4  # Of a threshold current to the fill's, with mode coupling.
FIRST_THRESHOLD_ORDER = 11
THRESHOLD_TOLERANCE = TOLERANCE / 10  # Relative, of the root search.


class TransverseStability:
    def __init__(self, lines: LineSet, plane: int, rigid_modes: dict[Part, Samples]) -> None:
        """`rigid_modes` is the result of `rigid.sum_rigid_modes`."""
        self.lines = lines
        self.fill = fill = lines.fill
        self.plane = plane
        self.name = PLANE_NAMES[plane]
        self.rigid_modes = add_samples(rigid_modes.values())
        self.rate_per_shift = -2 * np.pi * fill.revolution_frequency  # Times Im ΔQ.
        self.coupling = BunchCoupling(fill.pattern)
        (self.moments,) = compute_moments(self.lines, plane, fill.chromatic_frequencies[[plane]], MAX_ORDER)
        solver = self._create_solver(self.moments)
        self.mode, self.order = solver.solve()
        is_resolved = (
            abs(scale_frequency(fill.chromatic_frequencies[plane], fill.bunch_duration)) < MAX_CHROMATIC_SHIFT
        )
        self.is_converged = bool(is_resolved and self.mode.error.imag <= solver.compute_tolerance(self.mode))
        self.parts, self.impedance_error = self._evaluate_mode(self.mode)

    def report_fastest_mode(self, report: EffectsReport, quadrupolar: dict[Part, Samples]) -> None:
        """`quadrupolar` is the mean tune shift that the quadrupolar term adds."""
        mode, name, count = self.mode, self.name, self.coupling.mode_count
        error = abs(self.rate_per_shift) * (mode.error.imag + self.impedance_error)
        report.add_value(
            f"growth_rate_{name}_per_s", self.rate_per_shift * mode.eigenvalue.imag, error, self.is_converged
        )
        number = int(abs(self.coupling.transform(mode.amplitudes)).argmax())
        lowest_line = (number + self.fill.tunes[self.plane] + count / 2) % count - count / 2
        report.values |= {
            f"fastest_mode_{name}": number,
            f"fastest_mode_{name}_azimuthal_number": mode.azimuthal_number,
            f"fastest_mode_{name}_lowest_line_hz": lowest_line * self.fill.revolution_frequency,
            f"mode_order_{name}": self.order,
        }
        parts = {part: add_samples([term, quadrupolar[part]]) for part, term in self.parts.items()}
        remainder = (mode.tune_shift - add_samples(self.parts.values()).value).real
        report.add_parts(
            f"coherent_tune_shift_{name}", parts, mode.error.real, mode_coupling=float(remainder)
        )

    def report_threshold_current(self, report: EffectsReport, damping_time: float) -> None:
        """Report the lowest current of this pattern at which the growth rate reaches 1/`damping_time`."""
        key, damping = f"threshold_current_{self.name}_a", 1 / (damping_time * abs(self.rate_per_shift))
        if not (self.fill.synchrotron_tune and self.moments.any()):
            # In the weak-beam limit, the growth is proportional to the current.
            error = self.mode.error.imag + self.impedance_error
            report.add_threshold(key, self.fill.current * damping, self.mode.growth, error, self.is_converged)
            return
        scale, order = 1.0, min(self.order, FIRST_THRESHOLD_ORDER)
        tune: float | None = self.fill.synchrotron_tune
        while True:  # Each pass has the order that the previous threshold needed.
            compute_growth = cache(partial(self._compute_growth, order=order, synchrotron_tune=tune))
            if not (scale := _find_threshold(compute_growth, damping, scale)):
                report.add_value(key, None, None)
                return
            mode, needed_order = self._create_solver(scale * self.moments).solve()
            if needed_order <= order:
                break
            order, tune = needed_order, mode.basis.synchrotron_tune
        slope = abs(compute_growth(scale * (1 + TOLERANCE)) - compute_growth(scale)) / TOLERANCE
        numerical_error = mode.error.imag + abs(compute_growth(scale) - mode.growth)
        relative_error = (
            numerical_error + scale * self._evaluate_mode(mode)[1]
        ) / slope + THRESHOLD_TOLERANCE
        threshold = scale * self.fill.current
        report.add_value(key, threshold, threshold * relative_error, numerical_error <= TOLERANCE * slope)

    def report_chromaticity_curve(self, report: EffectsReport) -> None:
        """Tabulate the growth rate up to x_ξ = ±1, or up to the fill's own chromaticity if that is larger."""
        fill = self.fill
        assert fill.slip_factor
        if not self.moments.any():
            return
        limit = max(
            1 / scale_frequency(np.ones(()), fill.bunch_duration), abs(fill.chromatic_frequencies[self.plane])
        )
        frequencies = np.linspace(-limit, limit, CURVE_POINT_COUNT) * np.sign(fill.slip_factor)
        for frequency, moments in zip(
            frequencies, compute_moments(self.lines, self.plane, frequencies, CURVE_ORDERS[-1]), strict=True
        ):
            solver = self._create_solver(moments)
            for orders in pairwise(CURVE_ORDERS):
                mode = solver.solve_order(orders[0], ROUGH_TARGET_FRACTION)
                order_error = 2 * solver.estimate_order_error(mode, *orders)
                if order_error <= CURVE_TOLERANCE / TOLERANCE * solver.compute_tolerance(mode):
                    break
            error = mode.error.imag + order_error + self.impedance_error
            report.append_rows(
                "chromaticity",
                plane=np.array([self.name]),
                chromaticity=frequency * fill.slip_factor / fill.revolution_frequency,
                growth_rate_per_s=np.array(self.rate_per_shift * mode.eigenvalue.imag + 0),
                error=np.array(abs(self.rate_per_shift) * error),
                azimuthal_number=np.array(mode.azimuthal_number),
            )

    def _create_solver(self, moments: np.ndarray) -> ModeSolver:
        return ModeSolver(moments, self.coupling, self.fill.synchrotron_tune)

    def _compute_growth(self, scale: float, order: int, synchrotron_tune: float | None) -> float:
        """Return -Im ΔQ of the fastest mode, at `scale` times the fill's current."""
        return ModeSolver(scale * self.moments, self.coupling, synchrotron_tune).solve_order(order).growth

    def _evaluate_mode(self, mode: Mode) -> tuple[dict[Part, Samples], float]:
        """Return each part's share of the tune shift of `mode`, and the error of its growth."""
        fill, coupling = self.fill, self.coupling
        factor = 1j * fill.tune_shift_factors[self.plane] * fill.slot_count

        def compute_kernel(frequency: np.ndarray) -> np.ndarray:
            x = scale_frequency(frequency - fill.chromatic_frequencies[self.plane], fill.bunch_duration)
            return factor * mode.basis.evaluate_squared_spectrum(mode.vector, x)

        sums = self.lines.sum_parts(compute_kernel)
        reduced = {part: Samples(*map(coupling.reduce_kernels, samples)) for part, samples in sums.items()}
        parts = weight_modes(reduced, abs(coupling.transform(mode.amplitudes)) ** 2)
        errors = [add_samples(parts.values()).error.imag]
        for value, error, _ in (add_samples(sums.values()), self.rigid_modes):  # Another mode may be faster.
            growth, error = -coupling.reduce_kernels(value.imag), coupling.reduce_kernels(error.imag)
            peak = coupling.intensities.max()
            errors.append(peak * (growth + error).max() - max(peak * growth.max(), -mode.eigenvalue.imag))
        return parts, float(max(errors))


def _find_threshold(compute_growth: Callable[[float], float], damping: float, scale: float) -> float:
    """Return the multiple of the current near `scale` at which the growth equals `damping`, or else 0."""
    is_unstable = (growth := compute_growth(scale)) > damping
    while scale < MAX_THRESHOLD_RATIO:
        # The step to the threshold, if the growth were proportional to the current.
        ratio = damping / max(growth, damping / 10)
        previous, scale = scale, scale * float(np.clip(ratio * (0.95 if is_unstable else 1.05), 0.5, 1.6))
        if ((growth := compute_growth(scale)) > damping) != is_unstable:
            return optimize.brentq(
                lambda scale: compute_growth(scale) - damping, previous, scale, rtol=THRESHOLD_TOLERANCE
            )
    return 0.0
