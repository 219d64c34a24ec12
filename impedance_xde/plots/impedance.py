"""The impedance against frequency."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..physics.components import Component
from ..results.data import ResultData
from .layout import COLOURS, create_panels, format_modulus_label, get_unit_symbol, select_rows, set_log_scale

MAX_DRAWN_ENERGIES = 6
MAX_MARKED_ROWS = 14
MIN_PART_FRACTION = 1e-3  # A real or imaginary part that stays below this fraction of |Z| is left out.


def draw_impedance(result: ResultData) -> Figure:
    count = len(result.components)
    figure, all_axes = create_panels(count, width=6.4 if count == 1 else 5.2, height=4)
    frequency = result.sweep_frequency
    for axes, name in zip(all_axes, result.components, strict=True):
        if (abs(result[name].total) <= result[name].error).all():
            axes.text(0.5, 0.5, "Zero within its error", ha="center", transform=axes.transAxes)
        else:
            _draw_component(axes, result, name, select_rows(frequency, result[name].total[: len(frequency)]))
        axes.set(
            xscale="log",
            xlim=(frequency.min() / 1.4, frequency.max() * 1.4),
            xlabel="Frequency (Hz)",
            ylabel=f"Z ({get_unit_symbol(name)})",
            title=f"{name}, {result.length:.6g} m",
        )
        axes.grid(alpha=0.3)
    return figure


def _curves(result: ResultData, name: Component, rows: np.ndarray) -> list[tuple[str, str, np.ndarray, bool]]:
    """Label, colour and values: of each part, or in a ramp of the total at some energies."""
    table = result[name]
    gammas = result.case.beam.gammas
    if len(gammas) == 1:
        parts = [part for part in COLOURS if part in table]
        parts = parts[1:] if len(parts) == 2 else parts  # A single part is the total.
        return [(part, COLOURS[part], table[part][rows], part == "total") for part in parts]
    totals = table.total.reshape(len(gammas), -1)
    shown = np.unique(np.linspace(0, len(gammas) - 1, MAX_DRAWN_ENERGIES).round().astype(int))
    label = "total"
    return [
        (f"{label}, γ = {gammas[energy]:.4g}", f"C{i}", totals[energy, rows], False)
        for i, energy in enumerate(shown)
    ]


def _draw_component(axes: Axes, result: ResultData, name: Component, rows: np.ndarray) -> None:
    frequency = result.frequency[rows]
    marker = "o" if len(rows) <= MAX_MARKED_ROWS else None
    curves = []
    for label, colour, z, is_total in _curves(result, name, rows):
        # The real part of the total is that of the lossy parts, which are drawn.
        for piece, values, style in [("Im", z.imag, "-"), ("Re", z.real, "--")][: 1 if is_total else 2]:
            if (abs(values) > MIN_PART_FRACTION * abs(z)).any():
                curves.append(
                    (format_modulus_label(f"{piece} {label}", values), abs(values), style, colour, is_total)
                )
    if not curves:
        return
    set_log_scale(axes, [values for _, values, *_ in curves])
    bottom, _ = axes.get_ylim()
    for label, values, style, colour, is_total in curves:
        text = label if values.max() > bottom else f"{label}: below the axis"
        width = 2.2 if is_total else 1.3
        axes.plot(frequency, values, style, color=colour, marker=marker, label=text, lw=width)
    for column, colour in (("error", "0.5"), ("model_error", "C9")):
        if column in result[name] and (result[name][column][rows] > bottom).any():
            axes.plot(
                frequency, result[name][column][rows], ":", color=colour, label=column.replace("_", " ")
            )
    axes.legend(fontsize="small")
