"""The ticks of the plot of the loss history."""

from itertools import pairwise

import pytest

from impedance_xde.plots.history import draw_history
from tests.helpers import solve


@pytest.mark.parametrize("frequency", [[1e11], [1e11, 1.2e11], [1e11, 3e11, 6e11], [1e9, 2.1e10]])
def test_steps_are_integers_and_frequency_labels_do_not_overlap(frequency):
    figure = draw_history(solve(frequency=frequency, method="pinn"))
    figure.draw_without_rendering()
    by_iteration, by_frequency = figure.axes[:2]
    low, high = by_iteration.get_xlim()
    assert all(step.is_integer() for step in by_iteration.get_xticks() if low <= step <= high)
    labels = [label for label in by_frequency.get_xticklabels(which="both") if label.get_text()]
    extents = sorted(tuple(label.get_window_extent().intervalx) for label in labels)
    assert all(left[1] < right[0] for left, right in pairwise(extents))
