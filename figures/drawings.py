"""The four figures."""

from itertools import pairwise, product
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from impedance_xde.plots.sections import draw_field
from impedance_xde.results.summary import format_with_prefix

from .study import ChamberRuns

mpl.rcParams.update({"font.family": "STIXGeneral", "mathtext.fontset": "stix", "font.size": 11})
WITH = {
    "color": "#D55E00",
    "marker": "o",
    "markerfacecolor": "none",
    "markersize": 8,
    "label": "PINN with transfer",
}
WITHOUT = {"color": "#0072B2", "marker": "x", "label": "PINN without transfer"}


def save_figure(figure: Figure, stem: Path) -> None:
    figure.savefig(stem.with_suffix(".png"), dpi=200)
    figure.savefig(stem.with_suffix(".pdf"), dpi=300, metadata={"CreationDate": None})


def draw_network() -> Figure:
    figure = Figure((9, 3.9))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.6, 12.3), ylim=(-2.75, 2.45))
    axes.set_axis_off()
    hidden = [1.4, 0.7, 0, -1.4]
    layers = [
        [(x, y) for y in ys]
        for x, ys in zip((0, 1.2, 2.3, 3.4, 4.7), [[0.6, -0.6], *[hidden] * 3, [0.6, -0.6]], strict=True)
    ]
    for first, second in pairwise(layers):
        for start, end in product(first, second):
            axes.plot(*zip(start, end, strict=True), color="0.7", lw=0.6, zorder=0)
    for layer in layers[1:-1]:
        axes.scatter(*zip(*layer, strict=True), s=330, facecolor="#DCE9F5", edgecolor="k", lw=0.8)
        axes.text(layer[0][0], -0.7, r"$\vdots$", ha="center", va="center")
    for place, label in zip(layers[0] + layers[-1], ["$x$", "$y$", r"Re$\,E_z$", r"Im$\,E_z$"], strict=True):
        axes.scatter(*place, s=1150 if "E" in label else 600, facecolor="#FBE5D6", edgecolor="k", lw=0.8)
        axes.text(*place, label, ha="center", va="center")
    axes.text(2.3, 2.0, r"3 layers of 30, Swish; weights $\theta$", ha="center")

    def draw_box(x: float, y: float, text: str) -> None:
        axes.text(
            x,
            y,
            text,
            ha="center",
            va="center",
            bbox={"boxstyle": "round,pad=0.5", "fc": "0.96"},
            linespacing=1.7,
        )

    def draw_arrow(start: tuple[float, float], end: tuple[float, float]) -> None:
        axes.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": "k", "lw": 0.9})

    draw_box(7.75, 0.85, "Inside\n" r"$r=\nabla^2E_z-\kappa^2E_z+jk\rho/\varepsilon_0\gamma^2$")
    draw_box(7.75, -0.85, "On the wall\n$b=E_z$")
    draw_box(11.05, 0, "Loss\n" r"$\langle|r|^2\rangle+\langle|b|^2\rangle$")
    draw_box(11.05, -2.1, r"L-BFGS to $10^{-6}$")
    for sign in (1, -1):
        draw_arrow((5.15, 0), (6.4 if sign > 0 else 7.05, 0.8 * sign))
        draw_arrow((9.1 if sign > 0 else 8.45, 0.8 * sign), (10.3, 0.25 * sign))
    draw_arrow((11.05, -0.52), (11.05, -1.8))
    axes.plot([10.2, 2.3], [-2.1, -2.1], "k", lw=0.9)
    draw_arrow((2.3, -2.13), (2.3, -1.62))
    axes.text(
        6.1,
        -2.5,
        r"Transfer: $\theta$ is saved at frequency $f_n$ and restored as the start at $f_{n+1}$",
        ha="center",
    )
    return figure


def draw_impedance(runs: ChamberRuns) -> Figure:
    figure = Figure((6.4, 4.6), layout="constrained")
    axes, table = figure.add_subplot(), runs.per_frequency
    axes.plot(runs.curve.frequency, -runs.curve["longitudinal"].total.imag, "k", lw=1, label="BEM")
    axes.plot(table.frequency_hz, -table.z_transfer.imag, ls="", **WITH)
    axes.plot(table.frequency_hz, -table.z_cold.imag, ls="", **WITHOUT)
    axes.set(
        xscale="log",
        yscale="log",
        xlabel="Frequency (Hz)",
        ylabel=r"$-\mathrm{Im}\,Z_\parallel$ per metre ($\Omega$/m)",
        title=runs.shape.title(),
    )
    axes.legend(loc="upper left", frameon=False)
    assert runs.recipe.chamber
    peak = max(np.nanmax(abs(field.ez)) for field in runs.transfer.fields)
    for i, field in enumerate(runs.transfer.fields):
        inset = axes.inset_axes((0.37 + 0.31 * i, 0.15, 0.3, 0.27))
        mesh = draw_field(inset, field, runs.recipe.chamber.outline)
        mesh.set_clim(0, peak)
        inset.set_axis_off()
        inset.set_title(format_with_prefix(field.frequency, "Hz"), fontsize=10, pad=1)
    bar = figure.colorbar(mesh, axes.inset_axes((0.45, 0.12, 0.45, 0.02)), orientation="horizontal")
    bar.set_label("$|E_z|$ (V)", fontsize=9, labelpad=0)
    bar.ax.tick_params(labelsize=8, pad=1)
    return figure


def draw_iterations(runs: ChamberRuns) -> Figure:
    figure = Figure((6.4, 3.8), layout="constrained")
    axes, table = figure.add_subplot(), runs.per_frequency
    axes.plot(table.frequency_hz, table.iterations_cold, lw=1, **WITHOUT)
    axes.plot(table.frequency_hz, table.iterations_transfer, lw=1, clip_on=False, **WITH)
    axes.set(xscale="log", xlabel="Frequency (Hz)", ylabel="L-BFGS iterations", title=runs.shape.title())
    axes.set_ylim(0, 1.3 * table.iterations_cold.max())
    axes.legend(frameon=False, ncols=2, loc="upper center")
    return figure


def draw_error_against_time(chambers: list[ChamberRuns]) -> Figure:
    figure = Figure((9, 4.4), layout="constrained")
    for axes, runs in zip(figure.subplots(1, 2, sharex=True, sharey=True), chambers, strict=True):
        costs = runs.costs
        for method, marker in zip(dict.fromkeys(costs.method), "xo^sDv*P", strict=False):
            is_selected = costs.method == method
            axes.loglog(
                costs.seconds[is_selected], costs.error[is_selected], marker=marker, lw=1, label=method
            )
        axes.set(xlabel=f"Time for {len(runs.reference.frequency)} frequencies (s)", title=runs.shape.title())
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel(r"Largest relative error of $Z_\parallel$")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return figure
