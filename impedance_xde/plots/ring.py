"""The contributions of a ring's elements to its impedance."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ..case.placements import format_names
from ..machine.lattice import ApertureOrigin
from ..numerics.underflow import UNDERFLOW_THRESHOLD
from ..physics.components import LOSSY_PARTS, Component, Part
from ..results.data import ResultData
from ..results.summary import format_with_prefix
from ..results.table import Table
from .layout import create_panels, escape_mathtext, get_unit_symbol

MAX_LEGEND_ENTRIES = 10
MAX_LABEL_LENGTH = 70


def _compute_budget_moduli(result: ResultData, component: Component) -> dict[str, np.ndarray]:
    """Return |Re Z| and |Im Z| of the parts of `component` at each budget row, by panel title."""
    table = result["budget"]
    quantities = {}
    if lossy := [part for part in LOSSY_PARTS if f"{component}_{part}" in table]:
        z = np.sum([table[f"{component}_{part}"] for part in lossy], axis=0)
        quantities = {f"Re {' + '.join(lossy)}": z.real, f"Im {' + '.join(lossy)}": z.imag}
    quantities |= {
        part.value: table[key].imag
        for part in reversed(Part)
        if not part.is_lossy and (key := f"{component}_{part}") in table
    }
    return {title: abs(values) for title, values in quantities.items()}


def _format_budget_label(name: str, length: float, element_names: str) -> str:
    """Return the legend entry of a budget row. It omits a `length` of 0, and names that `name` repeats."""
    label = f"{name}, {length:.4g} m" if length else name
    return label if name.startswith(f"{element_names}: ") else f"{label}: {element_names}"


def draw_budget(result: ResultData) -> Figure:
    """Return a figure of each pipe's percentage of each part of `result`, against frequency."""
    table = result["budget"]
    pipe_count = len(set(table.pipe))
    frequency, *_ = table.frequency_hz.reshape(pipe_count, -1)
    order = frequency.argsort()
    moduli = {
        (component, title): values.reshape(pipe_count, -1)[:, order]
        for component in result.components
        for title, values in _compute_budget_moduli(result, component).items()
    }
    fractions = {
        key: modulus / (modulus.sum(axis=0) + UNDERFLOW_THRESHOLD) for key, modulus in moduli.items()
    }
    # The legend ranks the pipes by the first two panels of each row, on which a design has most influence.
    titles = list(dict.fromkeys(title for _, title in fractions))
    weight = np.sum(
        [
            fraction.mean(axis=1) + fraction.max(axis=1)
            for (_, title), fraction in fractions.items()
            if title in titles[:2]
        ],
        axis=0,
    )
    labelled_pipes = np.argsort(-weight)[:MAX_LEGEND_ENTRIES]
    colours = [*(f"C{index}" for index in range(len(labelled_pipes))), "0.85"]
    x_values = frequency[order] if len(frequency) > 1 else frequency * [0.8, 1.25]

    figure, all_axes = create_panels(
        len(result.components) * len(titles), 3.6, 2.4, columns=len(titles), has_fixed_columns=True
    )
    figure.set_size_inches(
        max(figure.get_figwidth(), 10), figure.get_figheight() + 0.12 * len(labelled_pipes) + 0.6
    )
    for axes, (component, title) in zip(
        all_axes, [(component, title) for component in result.components for title in titles], strict=True
    ):
        fraction = np.broadcast_to(
            fractions.get((component, title), np.zeros((pipe_count, 1))), (pipe_count, len(x_values))
        )
        axes.stackplot(
            x_values,
            100
            * np.vstack(
                [fraction[labelled_pipes], fraction.sum(axis=0) - fraction[labelled_pipes].sum(axis=0)]
            ),
            colors=colours,
        )
        axes.set(
            xscale="log",
            xlim=x_values[[0, -1]],
            ylim=(0, 100),
            title=f"{component}: {title}",
            xlabel="Frequency (Hz)",
        )
        axes.title.set_fontsize("medium")
    for axes in all_axes[:: len(titles)]:
        axes.set_ylabel("Share of Σ|Z| (%)")
    labels = [
        _format_budget_label(table.pipe[row], table.length_m[row], table.elements[row])
        for row in labelled_pipes * len(frequency)
    ]
    labels = [
        escape_mathtext(label if len(label) <= MAX_LABEL_LENGTH else label[: MAX_LABEL_LENGTH - 1] + "…")
        for label in labels
    ]
    labels += ["the rest"] * (pipe_count > len(labelled_pipes))
    handles = [Patch(color=colour) for colour in colours[: len(labels)]]
    figure.legend(
        handles,
        labels,  # Automatic legends omit labels that start with "_".
        loc="outside lower center",
        ncols=2,
        fontsize="small",
        title="Half-sizes in mm" if result.case.lattice else None,
    )
    return figure


def _extend_to_edges(values: np.ndarray) -> np.ndarray:
    """Return `values`, one for each segment, at the segments' edges. Matplotlib's `stairs` is far slower."""
    return np.r_[values[0], values]


def draw_along_ring(result: ResultData) -> Figure:
    """Return a figure of the aperture, Im Z per metre and power per metre against the position s."""
    is_pipe = result["elements"].length_m > 0
    table = Table({name: values[is_pipe] for name, values in result["elements"].items()})
    edges = np.r_[0, table.end_m]
    frequency_label = format_with_prefix(result.frequency[0], "Hz")
    pipe_parts = (part for part in LOSSY_PARTS if part is not Part.LUMPED)
    lossy = [part for part in pipe_parts if f"{result.components[0]}_{part}" in table]
    part = lossy[0] if lossy else "total"
    figure, (aperture_axes, *all_axes) = create_panels(
        1 + len(result.components) + ("power_w" in table), 11, 2, columns=1
    )
    for side in ("width", "height"):
        aperture_axes.plot(
            edges,
            _extend_to_edges(1e3 * table[f"half_{side}_m"]),
            drawstyle="steps",
            lw=1,
            label=f"half-{side}",
        )
    aperture_axes.set(
        ylabel="Aperture (mm)",
        xlim=edges[[0, -1]],
        title=f"Im Z per metre of ring, {part}, at {frequency_label}",
    )
    aperture_axes.legend(fontsize="small", ncols=2, loc="upper right")
    for axes, component in zip(all_axes, result.components, strict=False):
        axes.fill_between(
            edges,
            _extend_to_edges(table[f"{component}_{part}" if lossy else component].imag / table.length_m),
            step="pre",
        )
        axes.set(ylabel=f"{component}\n({get_unit_symbol(component)} per m)", xlim=edges[[0, -1]])
    if "power_w" in table:
        all_axes[-1].fill_between(
            edges, _extend_to_edges(table.power_w / table.length_m), step="pre", color="C3"
        )
        all_axes[-1].set(ylabel="Power (W/m)", xlim=edges[[0, -1]])
    is_named = table.aperture_from == ApertureOrigin.NAMED_ENTRY.value
    if is_named.any():
        for axes in (aperture_axes, *all_axes):
            axes.axvspan(edges[is_named.argmax()], edges[-1], color="0.9", zorder=0)
    named_label = f"; shaded: {escape_mathtext(format_names(table.name[is_named]))}, in the case's order"
    all_axes[-1].set_xlabel("s (m)" + named_label * bool(is_named.any()))
    return figure
