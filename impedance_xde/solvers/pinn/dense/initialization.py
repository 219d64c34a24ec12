"""The initial weights of dense layers, and how the layers grow."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ....geometry.outline import convert_to_xy
from ...settings import Activation, NetworkSettings
from ..backend import tf
from ..network.dense import evaluate_inputs
from ..problem import NetworkProblem
from ..weights import Weights
from .points import Points

# Chosen for the fewest steps on the survey's chambers.
SLOPES = {  # Of new units, times their distance from the beam.
    Activation.TANH: 0.6,
    Activation.SIGMOID: 1.2,
    Activation.SIN: 0.8,
    Activation.SWISH: 1.1,
}
RADIAL_SLOPE = 1.5  # The standard deviation of their slopes in the radial inputs.
DISTANCE_EXPONENT = 1.5  # The density of units along the wall falls with this power of its distance.
LAST_LAYER_GROWTH = 1.5
ADDED_UNIT_COUNT = 3  # To each other layer.


def create_layers(
    problem: NetworkProblem,
    wall: np.ndarray,
    length: np.ndarray,
    widths: list[int],
    settings: NetworkSettings,
) -> tuple[np.ndarray, ...]:
    """First-layer units switch at random points between beam and `wall`, more steeply near the beam."""
    rng = np.random.default_rng(settings.seed)
    count = widths[0]
    probability = length / abs(wall) ** DISTANCE_EXPONENT
    fractions = (np.arange(count) + rng.random(count)) / count
    ends = rng.choice(wall, count, p=probability / probability.sum())
    positions = ends * (problem.beam_scale / 2 / abs(ends)) ** (1 - fractions)
    angles = np.pi * rng.permutation(np.arange(count) + rng.random(count)) / count
    planar = np.array([np.cos(angles), np.sin(angles)]) / np.maximum(abs(positions), 1)
    radial = rng.normal(0, RADIAL_SLOPE, (len(problem.radial_scales), count)) * (np.arange(count) % 2)
    slopes = SLOPES[settings.activation] * np.vstack([planar, radial])
    inputs = evaluate_inputs(tf.constant(convert_to_xy(positions)), problem.mirrors, problem.radial_scales)
    later = [rng.normal(0, 1 / np.sqrt(fan_in), (fan_in + 1, units)) for fan_in, units in pairwise(widths)]
    return np.vstack([slopes, -np.einsum("ij,ji->j", slopes, inputs)]), *later


def widen_layers(
    weights: Weights, problem: NetworkProblem, points: Points, settings: NetworkSettings
) -> Weights:
    """Add units to each layer, without changing what the existing ones compute."""
    *first, last = weights.widths
    widths = [*(width + ADDED_UNIT_COUNT for width in first), int(last * LAST_LAYER_GROWTH)]
    fresh = create_layers(problem, points.wall, points.length, widths, replace(settings, seed=sum(widths)))
    layers = []
    for old, new in zip(weights.hidden, fresh, strict=True):
        added = np.random.default_rng(0).permutation(new.shape[1])[old.shape[1] :]
        layers.append(np.hstack([resize_inputs(old, len(new) - 1), new[:, added]]))
    return replace(weights, hidden=tuple(layers), output=None)


def resize_inputs(layer: np.ndarray, input_count: int) -> np.ndarray:
    """Return `layer` without its further inputs, or with zero weights for new ones."""
    kept = layer[:-1][:input_count]
    return np.vstack([kept, np.zeros((input_count - len(kept), layer.shape[1])), layer[-1]])
