"""The distribution of a fill's power over the wall."""

import numpy as np
from matplotlib.figure import Figure

from ..results.data import ResultData
from .layout import create_panels, escape_mathtext

COLOUR_LIMIT_QUANTILE = 0.998  # The power density is unbounded at a sharp edge.


def draw_heat(result: ResultData) -> Figure:
    """Return a figure of the power density, in W/m², along the wall of each pipe of `result`."""
    table = result["heat"]
    pipes = list(dict.fromkeys(table.pipe))
    figure, all_axes = create_panels(len(pipes), 5.6, 3.9)
    for axes, pipe in zip(all_axes, pipes, strict=True):
        rows = np.flatnonzero(table.pipe == pipe)
        rows = rows[table.power_w_per_m2[rows].argsort()]  # The highest densities are drawn last.
        density = table.power_w_per_m2[rows]
        length = table.length_m[rows]
        colour_limit = density[np.searchsorted(np.cumsum(length), COLOUR_LIMIT_QUANTILE * length.sum())]
        x, y = 1e3 * table.x_m[rows], 1e3 * table.y_m[rows]
        markers = axes.scatter(x, y, c=density, s=22, cmap="plasma", vmin=0, vmax=colour_limit, lw=0)
        axes.plot(*1e3 * np.array(result.case.beam.offset), "k+")
        axes.set(
            xlabel="x (mm)", ylabel="y (mm)", title=escape_mathtext(f"{pipe}: {density @ length:.4g} W/m")
        )
        axes.set_aspect("equal", adjustable="datalim")
        figure.colorbar(markers, label="Power into the wall (W/m²)")
    return figure
