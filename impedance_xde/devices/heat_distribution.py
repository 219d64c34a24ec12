"""Where in a device the power of a fill is absorbed."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

_create_empty_array = partial(np.empty, 0)


@dataclass(frozen=True, eq=False)
class HeatDistribution:
    """Fractions of a device's power, by material and along the boundary of the beam's vacuum."""

    material_names: np.ndarray
    fractions: np.ndarray  # One for each material.
    fraction_errors: np.ndarray
    wall_points: np.ndarray = field(default_factory=_create_empty_array)  # x + jy, in metres.
    wall_lengths: np.ndarray = field(default_factory=_create_empty_array)  # That each point represents.
    wall_density: np.ndarray = field(default_factory=_create_empty_array)  # The fraction per metre there.
