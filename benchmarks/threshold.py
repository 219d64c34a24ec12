"""The mode-coupling threshold by impxde, against a bisection by tracking in Xsuite, after imports.

python -m benchmarks.threshold [--rounds 3]
"""

from dataclasses import replace

import numpy as np
import typer

from .measure import print_comparison, print_table_header, time_function
from .tracking import Ring, compute_effects, track_vertical_growth_rate

RING = Ring(component="dipolar_y", shunt_impedance=1e7, frequency=2e8, quality=1, intensity=1e11)
SYNCHROTRON_TUNES = (0.02, 0.004)
# The tracking gets this bracket of intensity / synchrotron_tune at no cost.
BRACKET = (1.5e13, 6e13)
TOLERANCE = 0.025
# With 8 synchrotron periods, beating between modes counts as growth for some seeds.
PARTICLE_COUNT, SLICE_COUNT, SYNCHROTRON_PERIOD_COUNT = 1024, 50, 12


def is_unstable(ring: Ring) -> bool:
    """Return whether the tracked growth rate exceeds impxde's criterion, 1% of 2πf₀Q_s."""
    turn_count = round(SYNCHROTRON_PERIOD_COUNT / ring.synchrotron_tune)
    growth_rate = track_vertical_growth_rate(ring, turn_count, PARTICLE_COUNT, SLICE_COUNT)
    return growth_rate > 0.01 * 2 * np.pi * ring.revolution_frequency * ring.synchrotron_tune


def bisect_threshold(ring: Ring) -> tuple[float, float]:
    """Return a stable and an unstable intensity, each within TOLERANCE of their geometric mean."""
    stable, unstable = (bound * ring.synchrotron_tune for bound in BRACKET)
    while unstable / stable > (1 + TOLERANCE) ** 2:
        intensity = np.sqrt(stable * unstable)
        if is_unstable(replace(ring, intensity=intensity)):
            unstable = intensity
        else:
            stable = intensity
    return stable, unstable


def compare_thresholds(ring: Ring, rounds: int) -> str:
    """Print a table row with both times, and return a sentence with both thresholds."""
    thresholds: list[float] = []
    brackets: list[tuple[float, float]] = []
    job = f"Q_s = {ring.synchrotron_tune}"
    print_comparison(
        job,
        time_function(lambda: thresholds.append(compute_effects(ring)["mode_coupling_intensity_y"])),
        time_function(lambda: brackets.append(bisect_threshold(ring))),
        rounds,
    )
    stable, unstable = brackets[-1]
    return (
        f"At {job}, the threshold is {thresholds[-1]:.3g} particles by impxde, "
        f"and between {stable:.3g} and {unstable:.3g} by tracking."
    )


def main(rounds: int = 3) -> None:
    compute_effects(RING)
    track_vertical_growth_rate(RING, 4, PARTICLE_COUNT, SLICE_COUNT)
    print_table_header("Mode-coupling threshold, after imports", "impxde", "Bisection in Xsuite")
    sentences = [
        compare_thresholds(replace(RING, synchrotron_tune=tune), rounds) for tune in SYNCHROTRON_TUNES
    ]
    print("", *sentences, sep="\n")


if __name__ == "__main__":
    typer.run(main)
