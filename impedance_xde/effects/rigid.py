"""The power, the effective impedances and the tune shifts of rigid Gaussian bunches."""

from collections.abc import Callable

import numpy as np

from ..fill.fill import Fill
from ..fill.lines import LineSet
from ..impedance.broadband import BroadbandImpedance, Samples
from ..physics.components import CHAMBER_PARTS, DIPOLAR, LOSSY_PARTS, Component, Part
from .report import PLANE_NAMES, EffectsReport, add_samples, weight_modes

QUADRUPOLAR = (Component.QUADRUPOLAR_X, Component.QUADRUPOLAR_Y)


def compute_power(impedance: BroadbandImpedance, fill: Fill) -> Samples:
    """Return (qf₀)² Σ |Λ_p|² h Z over all p. Its real part is the power that the beam loses, in watts."""
    lines = LineSet(impedance.select_parts(LOSSY_PARTS), Component.LONGITUDINAL, fill, fill.slot_count)
    if not lines.impedance.parts:
        return add_samples([])
    sums = lines.sum_parts(lambda frequency: fill.compute_bunch_spectrum(frequency) * (frequency != 0))
    return add_samples(weight_modes(sums, fill.bunch_current**2 * fill.compute_pattern_spectrum()).values())


def compute_z_over_n(impedance: BroadbandImpedance, fill: Fill) -> dict[Part, Samples]:
    """Return the mean of Z/jp with the weight p²h of a bunch's dipole mode. Its real part is Im Z/n."""
    lines, f0 = LineSet(impedance, Component.LONGITUDINAL, fill, 1), fill.revolution_frequency
    sums = lines.sum_parts(lambda frequency: -1j * frequency / f0 * fill.compute_bunch_spectrum(frequency))
    return weight_modes(
        sums, np.array([1 / sum_weights(fill, lambda f: (f / f0) ** 2 * fill.compute_bunch_spectrum(f))])
    )


def sum_weights(fill: Fill, compute_weight: Callable[[np.ndarray], np.ndarray], tune: float = 0.0) -> float:
    """Return the sum of `compute_weight` over the lines of one bunch."""
    lines = LineSet(BroadbandImpedance(), Component.LONGITUDINAL, fill, 1, tune).generate_lines()
    return sum(float((weight * compute_weight(frequency)).sum()) for frequency, weight, _ in lines)


def select_dipolar_lines(impedance: BroadbandImpedance, fill: Fill, plane: int, slot_count: int) -> LineSet:
    """Direct space charge does not move a bunch as a whole, and is left out."""
    return LineSet(impedance.select_parts(CHAMBER_PARTS), DIPOLAR[plane], fill, slot_count, fill.tunes[plane])


def sum_rigid_modes(lines: LineSet, plane: int) -> dict[Part, Samples]:
    """Return the complex tune shift of each mode of a full ring, with bunches of relative intensity 1."""
    fill = lines.fill
    factor, shift = 1j * fill.tune_shift_factors[plane] * fill.slot_count, fill.chromatic_frequencies[plane]
    return lines.sum_parts(lambda frequency: factor * fill.compute_bunch_spectrum(frequency - shift))


def report_rigid_effects(
    report: EffectsReport, impedance: BroadbandImpedance, fill: Fill, plane: int, modes: dict[Part, Samples]
) -> dict[Part, Samples]:
    """Report the figures of one plane, and return the quadrupolar tune shift averaged over all particles.

    `modes` is the result of `sum_rigid_modes`.
    """
    name, count, factor = PLANE_NAMES[plane], fill.slot_count, fill.tune_shift_factors[plane]
    lines = LineSet(impedance, QUADRUPOLAR[plane], fill, count)
    at_centre = lines.sum_parts(
        lambda frequency: 1j * factor * np.sqrt(fill.compute_bunch_spectrum(frequency))
    )
    over_bunch = lines.sum_parts(lambda frequency: 1j * factor * fill.compute_bunch_spectrum(frequency))
    pattern_weights = fill.compute_pattern_spectrum() / sum(fill.pattern)
    report.add_parts(f"incoherent_tune_shift_{name}", weight_modes(at_centre, pattern_weights))

    def add_quadrupolar(dipolar: dict[Part, Samples], weights: np.ndarray) -> dict[Part, Samples]:
        quadrupolar = weight_modes(over_bunch, weights)
        return {part: add_samples([term, quadrupolar[part]]) for part, term in dipolar.items()}

    single_bunch = weight_modes(modes, np.full(count, 1 / count))
    report.add_parts(f"single_bunch_tune_shift_{name}", add_quadrupolar(single_bunch, np.ones(count)))
    shift = fill.chromatic_frequencies[plane]
    total_weight = factor * sum_weights(
        fill, lambda f: fill.compute_bunch_spectrum(f - shift), fill.tunes[plane]
    )
    effective = {
        part: Samples(-value / total_weight, error / total_weight, margin)
        for part, (value, error, margin) in single_bunch.items()
    }
    report.add_parts(f"effective_z_{name}_ohm_per_m", effective)

    total = add_samples(modes.values())
    rates, errors = 2 * np.pi * fill.revolution_frequency * np.array([-total.value.imag, total.error.imag])
    slow_wave_mode = -int(np.ceil(fill.tunes[plane])) % count  # It is reported unless another grows faster.
    mode = int(rates.argmax()) if rates.max() > rates[slow_wave_mode] else slow_wave_mode
    # Within the errors, any mode may be fastest.
    report.add_value(f"rigid_growth_rate_{name}_per_s", rates[mode], (rates + errors).max() - rates[mode])
    report.values[f"rigid_fastest_mode_{name}"] = mode
    selected = weight_modes(modes, np.arange(count) == mode)
    report.add_parts(f"rigid_tune_shift_{name}", add_quadrupolar(selected, count * (np.arange(count) == 0)))
    return weight_modes(over_bunch, pattern_weights)
