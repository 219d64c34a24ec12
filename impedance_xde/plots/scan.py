"""A scan: curves for one axis, and maps for two."""

import textwrap
from collections.abc import Iterator

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from ..case.scan_axes import KeyGroup
from ..physics.components import LOSSY_PARTS, Component
from ..results.data import ResultData
from ..results.summary import format_cell, format_with_prefix, select_scan_metrics
from .layout import (
    MAX_POINT_COUNT,
    create_panels,
    escape_mathtext,
    format_modulus_label,
    get_unit_symbol,
    set_log_scale,
)

MAX_CURVE_COUNT = 10
MAX_PANEL_COUNT = 12
MAX_LABEL_LENGTH = 40
MIN_LOG_SCALE_RATIO = 8.0  # A positive quantity that spans this ratio gets a logarithmic scale.


def _generate_quantities(result: ResultData) -> Iterator[tuple[Component, str, np.ndarray]]:
    """Yield the component, label and values of Re and Im of the lossy parts, or else of Im of the total."""
    for component in result.components:
        table = result[component]
        if lossy := [part for part in LOSSY_PARTS if part in table]:
            z = np.sum([table[part] for part in lossy], axis=0)
            yield component, f"Re {' + '.join(lossy)}", z.real
            yield component, f"Im {' + '.join(lossy)}", z.imag
        else:
            yield component, "Im total", table.total.imag


def _collect_metrics(result: ResultData) -> dict[str, np.ndarray]:
    """Return arrays with one value for each combination of the scan, by panel title."""
    metrics = select_scan_metrics(result["scan"])
    if result.case.frequency or not metrics:
        _, first_rows = np.unique(result[result.components[0]].combination, return_index=True)
        frequencies = set(result.frequency[first_rows])
        frequency_label = (
            format_with_prefix(frequencies.pop(), "Hz") if len(frequencies) == 1 else "the first frequency"
        )
        metrics |= {
            f"{component}: {quantity_label} at {frequency_label} ({get_unit_symbol(component)})": values[
                first_rows
            ]
            for component, quantity_label, values in _generate_quantities(result)
        }
    return dict(list(metrics.items())[:MAX_PANEL_COUNT])


def _format_label(value: float | str) -> str:
    text = format_cell(value)
    return escape_mathtext(text if len(text) <= MAX_LABEL_LENGTH else f"{text[: MAX_LABEL_LENGTH - 1]}…")


def _configure_axis(axes: Axes, axis_name: str, keys: KeyGroup, values: np.ndarray) -> np.ndarray:
    """Set up the axis `axis_name`, "x" or "y", for the `values` of `keys[0]`. Return their positions."""
    axis = axes.xaxis if axis_name == "x" else axes.yaxis
    key, *other_keys = keys
    label = f"{key} (SI units)" if values.dtype.kind == "f" else key
    if other_keys:
        label += "\n" + textwrap.fill(f"with {', '.join(other_keys)}", MAX_LABEL_LENGTH)
    axis.set_label_text(escape_mathtext(label))
    if values.dtype.kind != "f" or np.isinf(values).any() or len(set(values)) < len(values):
        axis.set_ticks(range(len(values)), map(_format_label, values.tolist()))
        return np.arange(len(values))
    if values.max() > MIN_LOG_SCALE_RATIO * values.min() > 0:
        axes.set(**{f"{axis_name}scale": "log"})
        axis.set_minor_formatter(NullFormatter())
    axis.set_major_formatter("{x:g}")
    return values


def draw_scan(result: ResultData) -> Figure:
    """Return a figure of the metrics against the first one or two varying axes.

    Any other keys have their first values.
    """
    shape = result.case.scan_shape
    plotted_axes = [axis for axis, count in enumerate(shape) if count > 1][:2] or [0]
    selection = tuple(slice(None) if axis in plotted_axes else 0 for axis in range(len(shape)))
    keys = [result.case.scan_axes[axis] for axis in plotted_axes]
    grids = [result["scan"][group[0]].reshape(shape)[selection] for group in keys]
    metrics = _collect_metrics(result)
    figure, all_axes = create_panels(len(metrics), 5.4, 3.8, columns=2 if len(metrics) < 5 else 3)
    for axes, (title, values) in zip(all_axes, metrics.items(), strict=True):
        values = values.reshape(shape)[selection]
        axes.set_title(title, fontsize="medium")
        if len(keys) == 1:
            x = _configure_axis(axes, "x", keys[0], grids[0])
            axes.plot(x[x.argsort()], values[x.argsort()], "o-", ms=4)
            axes.set_yscale("log" if values.max() > MIN_LOG_SCALE_RATIO * values.min() > 0 else "linear")
            axes.grid(alpha=0.3)
        else:
            x, y = (
                _configure_axis(axes, "x", keys[0], grids[0][:, 0]),
                _configure_axis(axes, "y", keys[1], grids[1][0]),
            )
            norm = LogNorm() if values.max() > MIN_LOG_SCALE_RATIO * values.min() > 0 else None
            ordered = values[np.ix_(x.argsort(), y.argsort())].T
            figure.colorbar(axes.pcolormesh(np.sort(x), np.sort(y), ordered, norm=norm, shading="nearest"))
    if fixed_labels := [
        f"{escape_mathtext(key)} = {_format_label(result['scan'][key][0].item())}"
        for key in result.case.scan_values
        if not any(key in group for group in keys)
    ]:
        figure.suptitle(", ".join(fixed_labels))
    return figure


def draw_curves(result: ResultData) -> Figure:
    """Return a figure of the impedance against frequency, for up to `MAX_CURVE_COUNT` combinations."""
    table = result["scan"]
    keys = list(result.case.scan_values)
    combinations = np.unique(np.linspace(0, len(table.combination) - 1, MAX_CURVE_COUNT).round().astype(int))
    labels = [", ".join(_format_label(table[key][index].item()) for key in keys) for index in combinations]
    quantities = list(_generate_quantities(result))[:MAX_PANEL_COUNT]
    figure, all_axes = create_panels(len(quantities), 5.4, 3.8, columns=2 if len(quantities) < 7 else 4)
    for axes, (component, quantity_label, values) in zip(all_axes, quantities, strict=True):
        curves = []
        for combination, colour in zip(
            combinations, colormaps["viridis"](np.linspace(0, 0.9, len(combinations))), strict=True
        ):
            rows = np.flatnonzero(result[component].combination == combination)
            if "gamma" in result[component]:  # Of a ramp, the first energy.
                rows = rows[result[component].gamma[rows] == result[component].gamma[rows[0]]]
            rows = rows[result.frequency[rows].argsort()][:: len(rows) // MAX_POINT_COUNT + 1]
            axes.plot(result.frequency[rows], abs(values[rows]), color=colour)
            curves.append(abs(values[rows]))
        set_log_scale(axes, curves)
        axes.set(
            xscale="log",
            xlabel="Frequency (Hz)",
            ylabel=f"{format_modulus_label(quantity_label, values)} ({get_unit_symbol(component)})",
            title=component,
        )
        axes.grid(alpha=0.3)
    figure.legend(
        axes.lines,
        labels,  # Automatic legends omit labels that start with "_".
        loc="outside lower center",
        ncols=5,
        title=escape_mathtext(", ".join(keys)),
        fontsize="small",
    )
    return figure
