"""Reports of a fill's power by material, by element, and along the wall."""

from collections import defaultdict

import numpy as np

from ..effects.report import Effects
from ..physics.components import Component
from ..study.study import StudyResult
from .table import Table

MAX_TABULATED_PIPES = 6


def report_power(outcome: StudyResult) -> Effects:
    """A device without a distribution of heat is listed among the materials by the name of its lossy part."""
    by_material: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))  # Each a power and its error.
    by_element: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))
    for placement, samples in outcome.powers.items():
        contribution = outcome.contributions[placement]
        unweighted = np.real([samples.value, samples.error])
        weights = placement.compute_segment_weights(Component.LONGITUDINAL)
        for segment, weight in zip(placement.segments, weights, strict=True):
            by_element[segment.name] += weight * unweighted
        power, error = weights.sum() * unweighted
        if heat := contribution.heat:
            for name, fraction, fraction_error in zip(
                heat.material_names.tolist(), heat.fractions, heat.fraction_errors, strict=True
            ):
                by_material[name] += fraction * power, fraction * error + fraction_error * power
        elif lossy_parts := [part for part in contribution.impedance.parts if part.is_lossy]:
            by_material[" and ".join(lossy_parts)] += power, error
    return _rank_powers("power_by_material_w", by_material) | _rank_powers("power_by_element_w", by_element)


def tabulate_wall_heat(outcome: StudyResult) -> Table | None:
    """Return `heat.csv`: the power per area around the pipes that absorb the most per metre."""
    candidates = [
        (float(power.value.real), placement.name, heat)
        for placement, power in outcome.powers.items()
        if (heat := outcome.contributions[placement].heat) and len(heat.wall_points)
    ]
    pieces: dict[str, dict[str, np.ndarray]] = {}
    for power, name, heat in sorted(candidates, key=lambda candidate: -candidate[0]):
        if name not in pieces and len(pieces) < MAX_TABULATED_PIPES:
            pieces[name] = {
                "pipe": np.full(len(heat.wall_points), name),
                "x_m": heat.wall_points.real,
                "y_m": heat.wall_points.imag,
                "length_m": heat.wall_lengths,
                "power_w_per_m2": heat.wall_density * power,
            }
    if not pieces:
        return None
    return Table(
        {
            key: np.concatenate([piece[key] for piece in pieces.values()])
            for key in next(iter(pieces.values()))
        }
    )


def _rank_powers(key: str, powers: dict[str, np.ndarray]) -> Effects:
    ranked = sorted(
        ((name, pair.tolist()) for name, pair in powers.items() if pair.any()), key=lambda item: -item[1][0]
    )
    return {
        key: {name: power for name, (power, _) in ranked},
        f"{key}_error": {name: error for name, (_, error) in ranked},
    }
