"""`budget_summary.csv`: the figures of a design review, for each kind of element."""

from collections import defaultdict

import numpy as np

from ..effects.report import add_samples
from ..effects.rigid import compute_z_over_n
from ..impedance.timing import WakeKind
from ..machine.placement import Placement
from ..physics.components import CHAMBER_PARTS, DIPOLAR, Component
from ..study.study import StudyResult
from .table import Table

FACTOR_COLUMNS = {
    Component.LONGITUDINAL: "loss_factor_v_per_c",
    DIPOLAR[0]: "kick_factor_x_v_per_c_m",
    DIPOLAR[1]: "kick_factor_y_v_per_c_m",
}
Z_OVER_N_COLUMN, POWER_COLUMN = "z_over_n_ohm", "power_w"


def tabulate_budget_summary(outcome: StudyResult) -> Table | None:
    """Return one row for the placements of each name. It needs a bunch length."""
    if WakeKind.FACTOR not in outcome.response.wakes:
        return None
    groups: dict[str, list[Placement]] = defaultdict(list)
    for placement in outcome.contributions:
        groups[placement.name].append(placement)
    rows = [_summarize_placements(outcome, placements) for placements in groups.values()]
    return Table(
        pipe=np.array(list(groups)), **{key: np.array([row[key] for row in rows]) for key in rows[0]}
    )


def _summarize_placements(outcome: StudyResult, placements: list[Placement]) -> dict[str, float]:
    # Several devices may stand at the same segments, which then count once.
    segments = {segment: placement for placement in placements for segment in placement.segments}
    row: dict[str, float] = defaultdict(float)
    row["count"] = sum(placement.count for placement in segments.values())
    row["length_m"] = sum(segment.length for segment in segments)
    for placement in placements:
        for column, (value, error) in _compute_figures(outcome, placement).items():
            row[column] += value
            row[f"{column}_error"] += error
    return row


def _compute_figures(outcome: StudyResult, placement: Placement) -> dict[str, np.ndarray]:
    """Return each weighted figure with its error, by column."""
    contribution, fill = outcome.contributions[placement], outcome.study.request.fill
    factors = contribution.bunch_factors
    assert factors
    weights = placement.compute_total_weights((Component.LONGITUDINAL, *DIPOLAR))
    figures = {}
    for component, column in FACTOR_COLUMNS.items():
        if component in factors.components:
            total = factors.compute_total(component)
            figures[column] = weights[component] * np.r_[total.value, total.total_error]
    if fill and contribution.longitudinal:
        z_over_n = add_samples(
            compute_z_over_n(contribution.longitudinal.select_parts(CHAMBER_PARTS), fill).values()
        )
        for column, samples in {
            Z_OVER_N_COLUMN: z_over_n,
            POWER_COLUMN: outcome.powers.get(placement, add_samples([])),
        }.items():
            figures[column] = weights[Component.LONGITUDINAL] * np.real([samples.value, samples.error])
    return figures
