"""The transverse modes against intensity and chromaticity, and the equilibrium of a bunch."""

from typing import cast

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from scipy.interpolate import CubicSpline

from ..results.data import ResultData
from .layout import create_panels

CURVE_POINT_COUNT = 400


def draw_mode_coupling(result: ResultData) -> Figure:
    """Draw the tune shifts and the growth rates of a single bunch at zero chromaticity."""
    table, effects, fill = result["mode_coupling"], _get_figures(result), result.case.fill
    assert fill
    planes = list(dict.fromkeys(table.plane))
    figure, all_axes = create_panels(2 * len(planes), columns=len(planes), height=3.2)
    for plane, upper, lower in zip(planes, all_axes, all_axes[len(planes) :], strict=False):
        rows = table.plane == plane
        upper.plot(
            table.intensity[rows], table.tune_shift[rows] / effects["synchrotron_tune"], ".", markersize=2
        )
        lower.plot(table.intensity[rows], table.growth_rate_per_s[rows], ".", markersize=2, color="C3")
        upper.set(ylabel="Tune shift / $Q_s$", title=f"One bunch in {plane}, at zero chromaticity")
        lower.set(xlabel="Particles in the bunch", ylabel="Growth rate (1/s)")
        if threshold := effects[f"mode_coupling_intensity_{plane}"]:
            for axes in (upper, lower):
                axes.axvline(
                    threshold, color="k", linestyle="--", linewidth=1, label=f"threshold: {threshold:.3g}"
                )
            lower.legend(fontsize="small")
    return figure


def draw_chromaticity(result: ResultData) -> Figure:
    table, fill = result["chromaticity"], result.case.fill
    assert fill
    planes = list(dict.fromkeys(table.plane))
    figure, all_axes = create_panels(len(planes))
    for axes, plane in zip(all_axes, planes, strict=True):
        index, rows = "xy".index(plane), table.plane == plane
        chromaticity, rates = table.chromaticity[rows], table.growth_rate_per_s[rows]
        axes.errorbar(chromaticity, rates, table.error[rows], color="0.6", linewidth=1, zorder=1)
        for number in np.unique(numbers := table.azimuthal_number[rows]):
            axes.plot(
                chromaticity[numbers == number],
                rates[numbers == number],
                "o",
                color=f"C{int(number) % 10}",
                label=f"head-tail mode {number:g}",
            )
        axes.plot(
            fill.chromaticity[index],
            _get_figures(result)[f"growth_rate_{plane}_per_s"],
            "k*",
            markersize=11,
            label="this case",
        )
        if fill.damping_times and rates.max() > 0.2 / fill.damping_times[index]:
            axes.axhline(
                1 / fill.damping_times[index], color="k", linestyle="--", linewidth=1, label="damping"
            )
        axes.set(xlabel=f"Chromaticity $Q'_{plane}$", ylabel="Largest growth rate (1/s)")
        axes.legend(fontsize="small")
    return figure


def draw_equilibrium(result: ResultData) -> Figure:
    table, duration = result["equilibrium"], result.case.bunch_duration
    assert duration
    figure, (axes,) = create_panels(1, 6.0)
    natural = np.exp(-((table.time_s / duration) ** 2) / 2)
    natural *= table.current_a.sum() / natural.sum()
    is_visible = np.maximum(natural, table.current_a) > 1e-4 * table.current_a.max()
    times = np.linspace(table.time_s[is_visible][0], table.time_s[is_visible][-1], CURVE_POINT_COUNT)
    axes.plot(times, CubicSpline(table.time_s, natural)(times), "--", color="0.5", label="at zero current")
    axes.plot(times, CubicSpline(table.time_s, table.current_a)(times), label="in its own wake")
    axes.xaxis.set_major_formatter(EngFormatter("s"))
    axes.set(
        xlabel="Time behind the synchronous particle",
        ylabel="Current (A)",
        title="The most intense bunch",
    )
    axes.legend(fontsize="small")
    return figure


def _get_figures(result: ResultData) -> dict[str, float]:
    return cast(dict[str, float], result.effects)
