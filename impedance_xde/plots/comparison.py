"""The differences and times of several methods."""

import numpy as np
from matplotlib.figure import Figure

from ..results.comparison import Comparison
from .layout import MAX_POINT_COUNT, create_panels

LOG_AXIS_FLOOR = 1e-17  # Keeps zeros on the logarithmic axis.


def draw_comparison(comparison: Comparison) -> Figure:
    """Return a figure of the relative errors and differences of each component, and of the run times."""
    results = comparison.results
    # The method with the smallest median error is the reference.
    reference = min(
        results, key=lambda method: np.median(results[method][results[method].components[0]].error)
    )
    reference_result = results[reference]
    figure, (*all_axes, timing_axes) = create_panels(len(reference_result.components) + 1)
    rows = reference_result.frequency.argsort()[:: len(reference_result.frequency) // MAX_POINT_COUNT + 1]
    for axes, component in zip(all_axes, reference_result.components, strict=True):
        scale = comparison.compute_scale(component)
        for index, (method, result) in enumerate(results.items()):
            axes.plot(
                reference_result.frequency[rows],
                (result[component].error / scale)[rows] + LOG_AXIS_FLOOR,
                ":",
                color=f"C{index}",
                label=f"{method}, error",
            )
            if method != reference:
                difference = abs(result[component].total - reference_result[component].total) / scale
                axes.plot(
                    reference_result.frequency[rows],
                    difference[rows] + LOG_AXIS_FLOOR,
                    ".-",
                    color=f"C{index}",
                    label=f"{method} − {reference}",
                )
        axes.set(
            xscale="log", yscale="log", xlabel="Frequency (Hz)", ylabel="Relative to |Z|", title=component
        )
        axes.legend(fontsize="x-small", ncols=2)
    timing_axes.bar(
        list(comparison.seconds),
        list(comparison.seconds.values()),
        color=[f"C{index}" for index in range(len(comparison.seconds))],
        log=True,
    )
    timing_axes.set(ylabel="Seconds, after imports")
    return figure
