"""Wakes and wake potentials against time."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from ..impedance.bunch import Bunch
from ..impedance.timing import WakeKind
from ..physics.components import Component, Part
from ..results.data import ResultData
from ..results.table import ENERGY_COLUMN, Table
from .layout import COLOURS, MAX_POINT_COUNT, create_panels, set_log_scale

SYMLOG_PEAK_RATIO = 30.0  # A wake whose peak is this many times its median gets a symmetric log scale.
VISIBLE_ERROR = 0.01  # Of the peak. A potential along the bunch with a larger error gets an error band.
LONG_RANGE_SIGMAS = 10.0  # A potential that extends beyond this many σ gets a second panel.


def _extract_curves(table: Table) -> tuple[np.ndarray, dict[str, np.ndarray], np.ndarray]:
    """Return the increasing times of `table` in seconds, its nonzero parts by name, and its errors."""
    rows = table.time_s.argsort()[:: len(table.time_s) // (10 * MAX_POINT_COUNT) + 1]
    parts = {part.value: table[part][rows] for part in Part if part in table and table[part].any()}
    return table.time_s[rows], parts, table.error[rows]


def _draw_logarithmic(axes: Axes, table: Table) -> None:
    """Draw the parts of `table` on logarithmic axes, omitting values that are zero within their error."""
    times, parts, error = _extract_curves(table)
    significant_values = []
    for part, wake in parts.items():
        for sign, style, sign_label in ((1, "-", "positive"), (-1, "--", "negative")):
            if (is_significant := sign * wake > error).any():
                label = f"{part}, {sign_label}"
                axes.plot(
                    times,
                    np.where(is_significant, sign * wake, np.nan),
                    style,
                    color=COLOURS[part],
                    label=label,
                )
                significant_values.append(abs(wake[is_significant]))
    axes.plot(times, error, ":", color="0.5", label="error")
    axes.set(xscale="log", xlim=times[[0, -1]] * [0.8, 1.25])
    set_log_scale(axes, significant_values or [error], span=1e12, min_peak_fraction=1e-8)


def _draw_linear(axes: Axes, table: Table) -> None:
    """Draw the parts of `table` against a linear time axis."""
    times, parts, error = _extract_curves(table)
    for part, wake in parts.items():
        axes.plot(times, wake, color=COLOURS[part], label=part, marker="o" * (len(times) < 15))
    modulus = np.max([abs(wake) for wake in parts.values()] or [error], axis=0)
    if modulus.max() > SYMLOG_PEAK_RATIO * (median := np.median(np.maximum(modulus, error))):
        axes.set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(max(median, modulus.max() / 1e6))))
    axes.axhline(0, color="0.5", lw=0.6)
    axes.xaxis.set_major_formatter(EngFormatter("s"))
    axes.locator_params("x", nbins=5)


def _draw_wake_table(axes: Axes, table: Table, component: Component, quantity_label: str) -> None:
    times = np.sort(table.time_s)
    is_logarithmic = bool(times[0] > 0 and np.median(times) < times[-1] / 10)
    (_draw_logarithmic if is_logarithmic else _draw_linear)(axes, table)
    axes.set(
        xlabel=f"Time behind the source{' (s)' * is_logarithmic}",
        ylabel=f"{quantity_label} ({component.wake_unit})",
        title=component,
    )
    axes.grid(alpha=0.3)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize="small")


def draw_wakes(result: ResultData) -> Figure:
    """Return a figure of the point-charge wake of each component of `result`."""
    figure, all_axes = create_panels(len(result.components))
    for axes, component in zip(all_axes, result.components, strict=True):
        _draw_wake_table(axes, result[f"{WakeKind.WAKE}_{component}"], component, "Wake")
    return figure


def _draw_bunch(axes: Axes, result: ResultData, component: Component, bunch: Bunch) -> None:
    """Draw the potential of `component` along `bunch`."""
    table = result[f"{WakeKind.BUNCH}_{component}"]
    times, parts, error = _extract_curves(table)
    peak = max((abs(potential).max() for potential in parts.values()), default=1.0)
    density = bunch.compute_density(times)
    axes.fill_between(times, peak * density / density.max(), color="0.88", label="the bunch")
    for part, potential in parts.items():
        axes.plot(times, potential, color=COLOURS[part], label=part)
    if error.max() > VISIBLE_ERROR * peak:
        total = np.sum([np.zeros(len(times)), *parts.values()], axis=0)
        axes.fill_between(
            times, total - error, total + error, color="tab:red", alpha=0.3, lw=0, label="total ± error"
        )
    if ENERGY_COLUMN in table and (scale := result.case.beam.energy_per_potential):
        energy_axis = axes.secondary_yaxis(
            "right", (partial(np.multiply, scale), partial(np.multiply, 1 / scale))
        )
        energy_axis.set_ylabel("Energy change")
        energy_axis.yaxis.set_major_formatter(EngFormatter("eV"))
    axes.set(
        xlabel="Time behind the bunch's centre; the head is on the left",
        ylabel=f"Potential ({component.wake_unit})",
        title=component,
    )
    axes.xaxis.set_major_formatter(EngFormatter("s"))
    axes.locator_params("x", nbins=5)
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small")


def draw_potentials(result: ResultData) -> Figure:
    """Return a figure of the potentials along the bunch, and at the case's times if those extend further."""
    bunch = result.case.beam.bunch
    assert bunch
    has_bunch = f"{WakeKind.BUNCH}_{result.components[0]}" in result.tables
    has_long_range = result.case.last_wake_time > LONG_RANGE_SIGMAS * bunch.duration or not has_bunch
    panels_per_component = has_bunch + has_long_range
    figure, all_axes = create_panels(
        panels_per_component * len(result.components),
        columns=3 if panels_per_component == 1 else 2 if len(result.components) < 4 else 4,
    )
    for index, component in enumerate(result.components):
        if has_bunch:
            _draw_bunch(all_axes[panels_per_component * index], result, component, bunch)
        if has_long_range:
            _draw_wake_table(
                all_axes[panels_per_component * index + has_bunch],
                result[f"{WakeKind.POTENTIAL}_{component}"],
                component,
                "Potential",
            )
    return figure
