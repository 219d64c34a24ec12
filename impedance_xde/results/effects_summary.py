"""The lines of a summary that give a machine's budget and the effects of its fill."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any  # The effects are JSON.

import numpy as np

from ..physics.components import Part
from .budget_summary import FACTOR_COLUMNS, POWER_COLUMN, Z_OVER_N_COLUMN
from .table import Table

MAX_LISTED_POWERS, MAX_BUDGET_ROWS, MAX_NAME_LENGTH = 3, 12, 36
BUDGET_HEADINGS = {  # With the factor from SI units.
    "count": ("Count", 1),
    "length_m": ("Length m", 1),
    **dict(
        zip(
            FACTOR_COLUMNS.values(),
            [("Loss V/pC", 1e-12), ("Kick x V/pC/m", 1e-12), ("Kick y V/pC/m", 1e-12)],
            strict=True,
        )
    ),
    Z_OVER_N_COLUMN: ("Z/n mOhm", 1e3),
    POWER_COLUMN: ("Power W", 1),
}


def summarize_budget_table(table: Table) -> Iterator[str]:
    """Yield the rows of `budget_summary.csv` that hold the largest fraction of any figure, and the total."""
    columns = {key: table[key] * factor for key, (_, factor) in BUDGET_HEADINGS.items() if key in table}
    values = np.column_stack([*columns.values()])
    fractions = abs(values[:, 2:]) / (abs(values[:, 2:]).sum(axis=0) + 1e-300)
    order = np.argsort(-fractions.max(axis=1, initial=0))
    rows = {str(table.pipe[index]): values[index] for index in order[:MAX_BUDGET_ROWS]}
    lines = list(rows.items())
    if len(others := order[MAX_BUDGET_ROWS:]):
        lines.append((f"{len(others)} others", values[others].sum(axis=0)))
    # An element with a pipe and lumped devices has two rows, so counts and lengths have no total.
    lines.append(("Total", np.r_[np.nan, np.nan, values[:, 2:].sum(axis=0)]))
    width = min(max(len(name) for name, _ in lines), MAX_NAME_LENGTH)
    headings = [BUDGET_HEADINGS[key][0] for key in columns]
    yield f"{'Element':<{width}}" + "".join(f"  {heading:>9}" for heading in headings)
    for name, row in lines:
        cells = (
            f"  {value + 0:>{max(len(heading), 9)}.4g}" for value, heading in zip(row, headings, strict=True)
        )
        yield f"{name[:width]:<{width}}{''.join(cells).replace('nan', '   ')}"


def summarize_effects(effects: Mapping[str, Any]) -> Iterator[str]:
    """`effects` is the content of `effects.json`."""

    def format_parts(key: str) -> str:
        effect = effects[key]
        terms = [f"{name} {effect[name]:.4g}" for name in (*Part, "mode_coupling", "total") if name in effect]
        return f"{', '.join(terms)} +/- {effect['error']:.1g}"

    def format_value(key: str, unit: str) -> str:
        if lower_bound := effects.get(f"{key}_lower_bound"):
            return f"none below {lower_bound:.2g} {unit}"
        if effects[key] is None:
            return "none found"
        return f"{effects[key]:.4g} +/- {effects[f'{key}_error']:.1g} {unit}"

    def generate_optional(key: str, label: str, unit: str) -> Iterator[str]:
        if key in effects:
            yield f"{label}: {format_value(key, unit)}"

    yield f"Current: {effects['current_a']:.4g} A. Power: {format_value('power_w', 'W')}"
    for key in ("material", "element"):
        if len(powers := effects[f"power_by_{key}_w"]) > 1:
            yield f"  by {key}: " + "; ".join(
                f"{name} {power:.4g} W" for name, power in islice(powers.items(), MAX_LISTED_POWERS)
            )
    yield f"Effective Im Z/n: {format_parts('effective_z_over_n_ohm')} Ohm"
    for plane in "xy":
        if not any(effects[f"{kind}_tune_shift_{plane}"]["error"] for kind in ("incoherent", "coherent")):
            yield f"There is no impedance in {plane}."
            continue
        yield (
            f"Growth rate in {plane}: {format_value(f'growth_rate_{plane}_per_s', '1/s')}, "
            f"of head-tail mode {effects[f'fastest_mode_{plane}_azimuthal_number']} "
            f"and coupled-bunch mode {effects[f'fastest_mode_{plane}']} ({effects['transverse_model']} model)"
        )
        for kind in ("incoherent", "coherent", "single_bunch"):
            yield f"  {kind.replace('_', '-')} tune shift: {format_parts(f'{kind}_tune_shift_{plane}')}"
        yield f"  effective Im Z: {format_parts(f'effective_z_{plane}_ohm_per_m')} Ohm/m"
        yield from generate_optional(
            f"mode_coupling_intensity_{plane}", "  mode-coupling threshold", "particles"
        )
        yield from generate_optional(f"threshold_current_{plane}_a", "  threshold against damping", "A")
    if "growth_rate_z_per_s" in effects:
        rate = format_value("growth_rate_z_per_s", "1/s")
        yield f"Growth rate in z: {rate}, of dipole mode {effects['fastest_mode_z']}"
        yield from generate_optional("threshold_current_z_a", "  threshold against damping", "A")
        yield f"  bunch length (Haissinski): {format_value('equilibrium_bunch_length_m', 'm')}"
        threshold = format_value("microwave_intensity", "particles")
        yield f"  microwave threshold ({effects['microwave_criterion']}): {threshold}"
    if not effects["synchrotron_tune"]:
        yield (
            "The weak beam model holds while tune shifts are well below the synchrotron tune. "
            "That of a lattice is used only for its own particle and energy."
        )
    names_by_input = defaultdict(list)
    for name, needed in effects["not_computed"].items():
        names_by_input[needed].append(name)
    for needed, names in names_by_input.items():
        yield f"Without {needed}, there is no {', '.join(names)}."
