"""Fixed features beside the last hidden layer, for what smooth units cannot represent.

At a corner of interior angle α the field has terms ρ^ν exp(jνθ) with ν = mπ/α (Grisvard, Elliptic
Problems in Nonsmooth Domains, 1985), and near a close wall it looks like the beam's mirror image.
`weights.Feature` gives their form. None depends on κ or solves the equation: each is trained like any unit.

Stored weights rely on the choice made here, numbers included. Changing it changes their format.
The features for a surface impedance serve only to open the networks of format 1.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely

from ....geometry.outline import Outline, convert_to_xy
from ....physics.beams import Gaussian
from ...symmetry import MirroredProblem
from ..weights import Feature

# Chosen for the fewest steps on the survey's chambers. Lengths are in units of d.
MAX_FEATURES = 700
MANDATORY_FRACTION = 9.0  # A fraction that passes every threshold.
LOGARITHM_STEP = 1e-3  # (w^(n + ε) - w^n)/ε stands in for w^n log w.
NEAR_INTEGER_DISTANCE = 0.2  # The nearest integer power is subtracted from an exponent this close to it.
EXPONENT_TOLERANCE = 0.03
MAX_SINGULAR_EXPONENT = 5  # Units can fit a corner whose first exponent is above this.
MIN_IMAGE_EXTENT = 2.5  # In a chamber that vectors this far, the nearest wall acts as a mirror.
MAX_NARROW_SIGMA = 0.15
MIN_SHARP_ANGLE = 0.1  # Radians. At sharper corners a surface impedance has a boundary layer.
CORNER_RATIO = 12
FEATURES_PER_RATIO = (
    3  # Features for each factor of `CORNER_RATIO` in the distance from a corner of a surface impedance.
)
MIN_MAGNITUDE = 1e-6


class Candidate(NamedTuple):
    fraction: float  # Its expected fraction of the field.
    feature: Feature


def select_features(problem: MirroredProblem, threshold: float, depth: int) -> tuple[Feature, ...]:
    """Return the features whose expected fraction of the field is above `threshold`.

    A surface impedance's boundary layer is followed into each corner for `depth` factors of `CORNER_RATIO`.
    """
    candidates = [*_generate_image_features(problem.problem.outline), *_generate_tail_features(problem)]
    for corner in _find_corners(problem):
        candidates += _generate_power_features(corner, threshold, problem.problem.has_wall_part)
        candidates += _generate_boundary_layer_features(corner, threshold, depth)
    fractions = sorted(candidate.fraction for candidate in candidates)
    cutoff = fractions[-MAX_FEATURES] if len(fractions) > MAX_FEATURES else 0.0
    return tuple(feature for fraction, feature in candidates if fraction > max(cutoff, threshold))


def _build_pair(fraction: float, position: complex, cut: complex, nu: float, k: int = 0) -> list[Candidate]:
    """Return the cosine and the sine term of the exponent `nu`."""
    n = round(nu)
    is_near_integer = abs(nu - n) < NEAR_INTEGER_DISTANCE and n >= 0
    if is_near_integer and abs(nu - n) < LOGARITHM_STEP:
        nu = n + LOGARITHM_STEP
    amplitude = 1 / (nu - n) if is_near_integer else 1.0
    return [
        Candidate(
            fraction, Feature(position, cut, phase * amplitude, k, nu, is_near_integer, n * is_near_integer)
        )
        for phase in (1, -1j)
    ]


def _generate_image_features(outline: Outline) -> Iterator[Candidate]:
    """Yield multipoles at the beam's image in the nearest wall, if that is well clear of the chamber."""
    if abs(outline.start).max() < MIN_IMAGE_EXTENT:
        return
    nearest = complex(np.round(outline.find_nearest(0), 5))  # So that one on an axis lies exactly there.
    image = 2 * nearest
    cut = _find_branch_cut(outline, image, -nearest, 4.0)
    if outline.compute_distance(np.array([image])).item() > 0.7 and abs(cut) > 0.9:
        monopole, _ = _build_pair(MANDATORY_FRACTION, image, cut, 0)
        yield monopole
        for order in (1, 2, 3):
            yield from _build_pair(MANDATORY_FRACTION, image, cut, -order)


def _generate_tail_features(problem: MirroredProblem) -> Iterator[Candidate]:
    """Yield multipoles behind each point at which the narrow tail of a flat beam crosses the wall."""
    outline, beam = problem.problem.outline, problem.problem.source
    if not isinstance(beam, Gaussian) or (sigma := min(beam.sigma_x, beam.sigma_y)) > MAX_NARROW_SIGMA:
        return
    axis = int(beam.sigma_y > beam.sigma_x)
    for direction in np.array([1, -1][: 2 - problem.mirrors[axis]]) * 1j**axis:
        tail = shapely.linestrings(
            convert_to_xy(np.array([0, 6 * max(beam.sigma_x, beam.sigma_y) * direction]))
        )
        for crossing in shapely.get_coordinates(tail.intersection(outline.polygon.exterior))[:1] @ [1, 1j]:
            for position in crossing + direction * sigma * np.array([2, 6]):
                if not outline.contains(position) and (
                    cut := _find_branch_cut(outline, position, -direction, 1.0)
                ):
                    for order in (1, 2, 3, 4):
                        yield from _build_pair(MANDATORY_FRACTION, position, cut, -order)


class Corner(NamedTuple):
    position: complex
    inward: complex  # The unit vector that halves its angle.
    cut: complex
    angle: float
    exponent: float  # π/α, the first.
    side: float  # How far from it the wall stays the same.
    strength: float  # How far the exponent is from an integer, from 0 to 1.
    curvature: float  # How curved its sides are, from 0 to 1.


class PowerTerm(NamedTuple):
    """A term of the series at a corner."""

    nu: float
    k: int
    amplitude: float  # Its expected size.
    m: int = 0  # The index of the exponent mπ/α, if it is one of those.


def _find_corners(problem: MirroredProblem) -> Iterator[Corner]:
    """Yield those that units cannot fit, one of each set of mirror images."""
    outline = problem.problem.outline
    curvature_before = np.roll(outline.compute_curvature(1.0)[:, 0], 1)
    curvature_after = outline.compute_curvature(0.0)[:, 0]
    sides = outline.shorter_side_lengths
    is_fundamental = ((convert_to_xy(outline.start) > -1e-9) | ~np.array(problem.mirrors)).all(axis=1)
    for i in np.flatnonzero(is_fundamental):
        position = outline.start[i]
        angle = outline.exterior_angles[i]
        exponent = np.pi / (np.pi - angle)
        side = min(sides[i], abs(position))
        before, after = curvature_before[i], curvature_after[i]
        curvature = min(1.0, side * (abs(before) + abs(after) if angle else abs(before - after)))
        strength = min(1.0, 2 * abs(exponent - round(exponent)))
        if strength + curvature < MIN_MAGNITUDE or exponent > MAX_SINGULAR_EXPONENT:
            continue
        inward = outline.velocity[i] / abs(outline.velocity[i]) * np.exp(0.5j * (np.pi - angle))
        cut = _find_branch_cut(outline, position, inward, 2 * abs(position))
        if abs(cut) >= MIN_MAGNITUDE:
            yield Corner(position, inward, cut, angle, exponent, side, strength, curvature)


def _generate_power_features(corner: Corner, threshold: float, has_wall_part: bool) -> Iterator[Candidate]:
    position, _, cut, angle, first, side, strength, curvature = corner
    # They are driven by the angle itself, by the bending of w and of the sides, and by κ².
    series = [PowerTerm(m * first, 0, strength, m) for m in range(1, 7)]
    series += [PowerTerm(m * first + j, 0, (strength + curvature) / 2) for m in (1, 2) for j in (1, 2)]
    series += [PowerTerm(first + 1, 1, strength / 4), PowerTerm(first + 2, 1, strength / 8)]
    selected: list[float] = []
    for nu, k, amplitude, m in sorted(series, key=lambda power: (power.nu, power.k)):
        fraction = amplitude * (side / abs(position) / 3) ** (nu + k) / abs(position)
        if has_wall_part:  # p goes as the gradient of u.
            fraction *= 3 * abs(position) / side
        label = nu + 9 * k
        if fraction < threshold or any(abs(label - other) < EXPONENT_TOLERANCE for other in selected):
            continue
        selected.append(label)
        if not has_wall_part:  # The leading term vanishes on both sides, so it has no sine.
            yield from _build_pair(fraction, position, cut, nu, k)[: 1 if m == 1 else 2]
            continue
        yield from _build_pair(fraction, position, cut, nu, k)
        if m == 1 and angle < -MIN_SHARP_ANGLE:
            yield from _build_pair(fraction, position, cut, nu)
        if len(selected) == 1 or (m == 2 and nu < 2):
            yield from _build_pair(fraction, position, cut, nu - 1)


def _generate_boundary_layer_features(corner: Corner, threshold: float, depth: int) -> Iterator[Candidate]:
    """A surface impedance rounds a sharp corner off within a skin depth, as if it lay further offset."""
    if abs(corner.angle) <= MIN_SHARP_ANGLE:
        return
    for index in range(1, FEATURES_PER_RATIO * depth + 1):
        offset = min(corner.side, abs(corner.cut)) / CORNER_RATIO ** (index / FEATURES_PER_RATIO)
        is_strong = corner.angle * offset ** (corner.exponent - 0.5) > 20 * threshold * abs(corner.position)
        if corner.angle < 0 or is_strong:
            shift = offset * corner.inward
            yield from _build_pair(1 / index, corner.position - shift, corner.cut - shift, corner.exponent)


def _find_branch_cut(outline: Outline, position: complex, inward: complex, max_length: float) -> complex:
    """Return the max_length branch cut from `position` that stays outside and ends clear of the wall."""
    vectors = inward * max_length / 2.0 ** np.arange(12)
    ends = position - vectors
    lines = shapely.linestrings(convert_to_xy(np.stack([position - vectors / 100, ends], axis=1)))
    clearance = outline.compute_distance(ends) / abs(vectors) * ~shapely.intersects(outline.polygon, lines)
    is_clear = clearance > 0.4 * min(clearance.max(), 1.0)
    return complex(vectors[is_clear.argmax()]) if is_clear.any() else 0j
