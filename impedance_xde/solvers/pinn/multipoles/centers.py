"""The initial positions of the multipoles, and those that refinement adds.

Centers cluster geometrically toward corners, as in the lightning solver (Gopal and Trefethen, SIAM J. Numer.
Anal. 57, 2074, 2019).
"""

from typing import NamedTuple

import numpy as np

from ....geometry.outline import Outline, convert_to_xy
from ...symmetry import Mirrors, compute_images
from ..weights import MultipoleCenters
from .wall import Wall

# Chosen for the least time on the survey's chambers. They change the work, and not the error bar.
INITIAL_SPACING = 0.8  # Over the length on which the free field varies.
INITIAL_DEPTH = 0.9  # Over the spacing.
MIN_CENTER_COUNT = 6  # Around the whole wall.
REFINED_DEPTH = 0.4  # Of a new center, over the distance to the nearest existing one.
GRADING_RATIO = 0.3  # Of the depths of consecutive centers behind a corner.
MAX_GRADING_RANGE = 7.0  # In log depth, for one refinement.
MIN_WEDGE_SINE = 0.05  # Of half the sharpest wedge that the grading follows.
MIN_SEPARATION = 1.6  # Of a new center from any other, over its depth.
MAX_POLLUTION_FRACTION = 0.6  # Up to this fraction of the error may lie away from corners and be due to them.
MIN_SHARP_ANGLE = 0.3  # In radians. Such a corner is singular however short its sides are.
MIN_DEPTH = 1e-10  # Over the distance from the beam. Rounding blurs anything nearer to the wall.
AXIS_TOLERANCE = 1e-4  # Over the depth.
TRIAL_DEPTH_FRACTIONS = 0.7 ** np.arange(4)  # The one with the most clearance is taken.


class RefinementMarkers(NamedTuple):
    """Wall points at which the error is too large, in decreasing order of that."""

    z: np.ndarray
    normal: np.ndarray
    wavelength: np.ndarray  # Of the mismatch.
    error_ratio: np.ndarray  # The point's part of the error, over the target for the whole error.


def create_centers(wall: Wall, order: int) -> MultipoleCenters:
    panels = wall.panels
    ends = np.r_[0, np.cumsum(panels.lengths / (INITIAL_SPACING * wall.estimate_length_scale(panels.middle)))]
    count = int(np.ceil(max(ends[-1], MIN_CENTER_COUNT / 2 ** sum(wall.mirrors))))
    index, t = np.divmod(
        np.interp((np.arange(count) + 0.5) / count * ends[-1], ends, np.arange(len(ends))), 1
    )
    pieces = panels[index.astype(int)]
    z, tangent = pieces.evaluate(t[:, None])[:, 0], pieces.evaluate_tangent(t[:, None])[:, 0]
    target_depths = INITIAL_DEPTH * INITIAL_SPACING * wall.estimate_length_scale(z)
    positions, depths = _place_behind_wall(wall, z, -1j * tangent / abs(tangent), target_depths)
    is_kept = depths >= min(REFINED_DEPTH, (depths / target_depths).max()) * target_depths * (1 - 1e-9)
    return MultipoleCenters(positions[is_kept], depths[is_kept], order)


def transfer_centers(
    wall: Wall, initial: MultipoleCenters, previous: MultipoleCenters, mirrors: Mirrors
) -> MultipoleCenters:
    """Add to `initial` those `previous` centers, of a chamber with `mirrors`, that lie behind `wall`."""
    positions = compute_images(previous.positions, mirrors).ravel()
    previous_depths = np.resize(previous.depths, len(positions))
    depths = np.minimum(previous_depths, wall.outline.compute_distance(positions))
    is_valid = ~wall.outline.contains(positions) & (depths > previous_depths / 2)
    initial = MultipoleCenters(initial.positions, initial.depths, max(initial.order, previous.order))
    return _append_separated(wall, initial, positions[is_valid], depths[is_valid])


def add_centers(
    wall: Wall, centers: MultipoleCenters, markers: RefinementMarkers, skin_depth: float
) -> MultipoleCenters:
    """Add centers behind `markers`. `skin_depth` is infinite if the wall part already meets its tolerance."""
    existing = compute_images(centers.positions, wall.mirrors).ravel()
    distance = abs(markers.z[:, None] - existing).min(axis=1)
    scale = np.minimum.reduce([distance, wall.estimate_length_scale(markers.z), markers.wavelength])
    corner_indices = _find_singular_corners(wall.outline, markers.z, scale)
    is_smooth = corner_indices < 0
    corners = list(dict.fromkeys(corner_indices[~is_smooth]))
    rays = [
        _grade_corner(
            wall.outline,
            corner,
            existing,
            markers.error_ratio[corner_indices == corner].sum() * len(corners),
            skin_depth,
        )
        for corner in corners
    ]
    if markers.error_ratio[is_smooth].sum() > MAX_POLLUTION_FRACTION * markers.error_ratio.sum():
        rays.append((markers.z[is_smooth], markers.normal[is_smooth], REFINED_DEPTH * scale[is_smooth]))
    return _append_separated(
        wall, centers, *_place_behind_wall(wall, *map(np.concatenate, zip(*rays, strict=True)))
    )


def _append_separated(
    wall: Wall, centers: MultipoleCenters, positions: np.ndarray, depths: np.ndarray
) -> MultipoleCenters:
    """Append, in order, each candidate that is separated from all centers so far and from their images."""

    def is_separated_from(others: np.ndarray) -> np.ndarray:
        images = compute_images(others, wall.mirrors).ravel()
        return abs(positions[:, None] - images).min(axis=1) > MIN_SEPARATION * depths

    is_available = (depths > MIN_DEPTH * abs(positions)) & is_separated_from(centers.positions)
    selected = []
    while is_available.any():
        selected.append(index := is_available.argmax())
        is_available &= is_separated_from(positions[[index]])
    return MultipoleCenters(
        np.r_[centers.positions, positions[selected]], np.r_[centers.depths, depths[selected]], centers.order
    )


def _place_behind_wall(
    wall: Wall, z: np.ndarray, outward: np.ndarray, max_depths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a position in the metal on each ray from `z` along `outward`, and its distance from the wall."""
    thickness = wall.cast_rays(z + MIN_DEPTH * abs(z) * outward, outward, through_vacuum=False)
    offsets = np.minimum(max_depths, thickness / 2)[:, None] * TRIAL_DEPTH_FRACTIONS
    positions = z[:, None] + outward[:, None] * offsets
    clearance = np.minimum(wall.outline.compute_distance(positions), offsets) * ~wall.outline.contains(
        positions
    )
    best = np.arange(len(z)), clearance.argmax(axis=1)
    # On a mirror axis, half of a center's units cancel with their images, and they must do so exactly.
    x, y = (
        values * (abs(values) > AXIS_TOLERANCE * clearance[best])
        for values in convert_to_xy(positions[best]).T
    )
    return x + 1j * y, clearance[best]


def _find_singular_corners(outline: Outline, z: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Return, for each of `z`, the index of a corner that is likely to cause its error, or -1."""
    curvature_jump = abs(outline.compute_curvature(0.0) - np.roll(outline.compute_curvature(1.0), 1))[:, 0]
    angles, sides = outline.exterior_angles, outline.shorter_side_lengths
    is_singular = (angles != 0) | (curvature_jump * sides > 1e-6)
    is_isolated = (abs(angles) > MIN_SHARP_ANGLE) | (sides > scale[:, None] / 3)
    distance = np.where(is_singular & is_isolated, abs(z[:, None] - outline.start), np.inf)
    return np.where(distance.min(axis=1) < scale / 2, distance.argmin(axis=1), -1)


def _grade_corner(
    outline: Outline, corner: int, existing: np.ndarray, error_ratio: float, skin_depth: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return rays along the bisector of `corner`, with enough depths to divide its error by `error_ratio`."""
    z, angle = outline.start[corner], outline.exterior_angles[corner]
    outward = -1j * outline.velocity[corner] / abs(outline.velocity[corner]) * np.exp(-0.5j * angle)
    step = -np.log(GRADING_RATIO) * max(np.cos(min(angle, 0) / 2), MIN_WEDGE_SINE)  # A thin wedge needs more.
    depths = min(abs(existing - z).min(), abs(z)) * np.exp(-np.arange(step, MAX_GRADING_RANGE, step))
    # At an exponent ν the error goes as depth^2ν. A wall part, which goes with the gradient, has one power
    # less until the skin depth rounds the corner off.
    exponent = np.pi / (np.pi - angle) if angle else 2.0
    log_reductions = np.cumsum(step * (2 * exponent - (depths > skin_depth)))
    depths = depths[: np.searchsorted(log_reductions, np.log(error_ratio)) + 1]
    return np.full(len(depths), z), np.full(len(depths), outward), depths
