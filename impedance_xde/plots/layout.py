"""The layout, colours and axis scales that all plots share."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..physics.components import Component, Part

COLOURS = {"total": "k"} | {part.value: f"C{index}" for index, part in enumerate(Part)}
MAX_POINT_COUNT = 3000


def create_panels(
    panel_count: int,
    width: float = 5.2,
    height: float = 3.7,
    columns: int = 3,
    has_fixed_columns: bool = False,
) -> tuple[Figure, Sequence[Axes]]:
    """Return a figure and its `panel_count` axes, each of `width` by `height` inches, in `columns` columns.

    Four panels in three columns become two by two, unless `has_fixed_columns` is set.
    """
    columns = 2 if panel_count == 4 and columns == 3 and not has_fixed_columns else min(panel_count, columns)
    row_count = -(-panel_count // columns)
    figure = Figure((width * columns, height * row_count), dpi=120, layout="constrained")
    return figure, [figure.add_subplot(row_count, columns, index + 1) for index in range(panel_count)]


def select_rows(frequency: np.ndarray, impedance: np.ndarray) -> np.ndarray:
    """Return about `MAX_POINT_COUNT` row indices, by increasing frequency, that keep every peak."""
    rows = frequency.argsort()
    if len(rows) <= MAX_POINT_COUNT:
        return rows
    selected = [rows[0], rows[-1]]
    for group in np.array_split(rows, MAX_POINT_COUNT // 3):
        values = impedance[group]
        selected += group[[abs(values.real).argmax(), values.imag.argmax(), values.imag.argmin()]].tolist()
    return rows[np.isin(rows, selected)]


def escape_mathtext(label: str) -> str:
    """Return `label` with its dollar signs escaped, since Matplotlib parses them as math delimiters."""
    return label.replace("$", r"\$")


def get_unit_symbol(component: Component) -> str:
    """Return the impedance unit of `component`, with Ω for Ohm."""
    return component.unit.replace("Ohm", "Ω")


def format_modulus_label(label: str, values: np.ndarray) -> str:
    """Return the label of |`values`|: `label` itself, negated or in bars, depending on their signs."""
    if (values >= 0).all():
        return label
    return f"−{label}" if (values <= 0).all() else f"|{label}|"


def set_log_scale(
    axes: Axes, curves: Sequence[np.ndarray], span: float = 1e6, min_peak_fraction: float = 1e-4
) -> None:
    """Set a logarithmic y axis that shows each of `curves` down to its peak divided by `span`.

    A curve whose peak is below `min_peak_fraction` of the highest peak does not affect the limits.
    """
    maximum = max((curve.max() for curve in curves), default=0.0)
    if maximum > 0:
        visible_curves = [curve for curve in curves if curve.max() >= min_peak_fraction * maximum]
        minimum = min(
            max(np.quantile(curve[curve > 0], 0.02), curve.max() / span) for curve in visible_curves
        )
        axes.set(yscale="log", ylim=(max(minimum, maximum / span / 100) / 2, 3 * maximum))
