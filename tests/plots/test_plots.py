"""The curves and axis limits of the wake plots."""

import numpy as np

from impedance_xde.plots.wakes import draw_potentials, draw_wakes
from tests.helpers import CIRCLE, COPPER, POINT, solve


def test_wake_plot_separates_signs_and_potential_plot_includes_bunch_head():
    wake = {"start": 1e-15, "stop": 1e-9, "points": 60}
    result = solve(CIRCLE, POINT | {"gamma": 1e4, "bunch_length": 0.003}, [1e9], wall=COPPER, wake=wake)
    lines = {line.get_label(): line.get_ydata() for line in draw_wakes(result).axes[0].lines}
    wall = result["wake_longitudinal"].wall
    assert lines["wall, positive"][0] == wall[0]
    assert lines["wall, negative"][-1] == -wall[-1]
    assert np.isnan(lines["wall, positive"][-1])
    assert draw_potentials(result).axes[0].get_xlim()[0] < -3 * result.case.bunch_duration
