"""Evaluating a solution's E_z on a grid over the beam's vacuum."""

from collections.abc import Sequence

import numpy as np

from ...physics.constants import EPSILON_0
from ...solvers.protocol import Solution
from ..field_map import FieldMap
from .model import PipeModel

PIXEL_COUNT = 12_000


def compute_field_maps(
    pipe: PipeModel, solutions: Sequence[Solution], frequencies: Sequence[float], charge: float
) -> list[FieldMap]:
    """Return a map at each of `frequencies`, in Hz, for a bunch of `charge` in coulombs.

    `solutions` must include one with a field at each of those frequencies.
    """
    with_field = [solution for solution in solutions if solution.field]
    solved_frequencies = np.array([solution.operating_point.frequency for solution in with_field])
    return [
        _compute_field_map(pipe, with_field[abs(solved_frequencies - frequency).argmin()], charge)
        for frequency in frequencies
    ]


def _compute_field_map(pipe: PipeModel, solution: Solution, charge: float) -> FieldMap:
    assert solution.field
    point = solution.operating_point
    wall = pipe.beam_centre + pipe.wall_distance * pipe.scaled_section.vacuum_boundary.evaluate(
        np.linspace(0, 1, 41)
    )
    aspect_ratio = np.ptp(wall.real) / np.ptp(wall.imag)
    x = _compute_pixel_centres(wall.real.min(), wall.real.max(), np.sqrt(PIXEL_COUNT * aspect_ratio))
    y = _compute_pixel_centres(wall.imag.min(), wall.imag.max(), np.sqrt(PIXEL_COUNT / aspect_ratio))
    z = (x + 1j * y[:, None] - pipe.beam_centre) / pipe.wall_distance
    is_inside = pipe.scaled_section.contains(z) & (abs(z) > 1e-9)
    beam = pipe.beam.to_units_of(pipe.wall_distance)
    u = np.full(z.shape, np.nan, complex)
    u[is_inside] = beam.evaluate_full_field(z[is_inside], point.kappa) + solution.field(z[is_inside])
    volts_per_unit = 1j * point.kappa / pipe.wall_distance * charge / (EPSILON_0 * point.gamma)
    return FieldMap(float(point.frequency), x, y, volts_per_unit * u)


def _compute_pixel_centres(low: float, high: float, approximate_count: float) -> np.ndarray:
    """The count is even, so that no pixel lies on a centred point beam."""
    count = 2 * int(approximate_count / 2) + 2
    return np.linspace(low, high, 2 * count + 1)[1::2]
