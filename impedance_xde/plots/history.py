"""The loss history of a network."""

import numpy as np
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from ..results.data import ResultData
from .layout import create_panels

MAX_MARKED_ITERATIONS = 200
MIN_LOG_AXIS_RATIO = 20  # Of the highest to the lowest frequency. The labels of a shorter log axis overlap.
LOSS_LABELS = {"loss_pde": "equation", "loss_wall": "wall", "loss_regularizer": "regularizer"}


def draw_history(result: ResultData) -> Figure:
    """Draw the loss in order of training, and the final terms of the loss against frequency."""
    history, solver = result["history"], result.case.solver
    figure, (by_iteration, by_frequency) = create_panels(2)
    frequency = history.frequency_hz
    low, high = frequency.min(), frequency.max()
    is_logarithmic = high >= MIN_LOG_AXIS_RATIO * low
    colors = ScalarMappable((LogNorm if is_logarithmic else Normalize)(low / 1.01, high * 1.01), "viridis")
    starts = np.flatnonzero(history.iteration == 0)
    iteration_count = len(frequency) - len(starts)
    marker = "o" if iteration_count <= MAX_MARKED_ITERATIONS else None
    for rows in np.split(np.arange(len(frequency)), starts[1:]):
        by_iteration.plot(
            rows, history.loss[rows], marker=marker, markersize=3, color=colors.to_rgba(frequency[rows[0]])
        )
    title = f"{solver.optimizer}, {'with' if solver.transfer else 'without'} transfer"
    by_iteration.set(
        yscale="log", xlabel="Training step, over all frequencies", ylabel="Relative loss", title=title
    )
    by_iteration.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))

    ends = np.r_[starts[1:], len(frequency)] - 1
    ends = ends[frequency[ends].argsort()]
    for column, label in LOSS_LABELS.items():
        if column in history and history[column][ends].any():  # Multipoles solve the equation exactly.
            by_frequency.plot(frequency[ends], history[column][ends], "o-", markersize=3, label=label)
    title = (
        f"{iteration_count:,} {'iteration' if iteration_count == 1 else 'iterations'} "
        f"at {len(starts):,} {'frequency' if len(starts) == 1 else 'frequencies'}"
    )
    by_frequency.set(
        xscale="log" if is_logarithmic else "linear",
        yscale="log",
        xlabel="Frequency (Hz)",
        ylabel="Final relative loss",
        title=title,
    )
    by_frequency.legend(fontsize="small")
    if not is_logarithmic:
        _set_linear_frequency_ticks(by_frequency.xaxis)
    if high > low:
        colorbar = figure.colorbar(colors, ax=by_iteration, label="Frequency (Hz)")
        if not is_logarithmic:
            _set_linear_frequency_ticks(colorbar.ax.yaxis)
    return figure


def _set_linear_frequency_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(EngFormatter(unit="Hz"))
    axis.set_label_text("Frequency")
