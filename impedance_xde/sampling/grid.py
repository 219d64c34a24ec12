"""Adaptive interpolation on a grid of designs or energies, from solutions on a subgrid of nodes."""

from collections.abc import Callable, Sequence
from itertools import product
from operator import methodcaller

import numpy as np

from ..impedance.estimate import Estimate
from ..numerics.interpolation import Interpolant
from ..numerics.underflow import UNDERFLOW_THRESHOLD

Index = tuple[int, ...]
# Each result is 1D, and its `allowed_error` is the full tolerance.
Solve = Callable[[list[Index]], list[Estimate]]

MAX_UNINTERPOLATED_VALUES = 8  # An axis with at most this many values is not interpolated.
MIN_NODE_COUNT = 5
# The largest ratio of two adjacent nodes that have an interpolated value between them.
MAX_NODE_RATIO = 2.1
ERROR_MARGIN = 10.0  # The factor on an interpolated value's error,
MAX_MARGIN_FRACTION = 0.9  # up to this fraction of the tolerance.
# Powers of a parameter that are tried besides its logarithm: a thin film acts linearly.
CANDIDATE_EXPONENTS = (0.5, 1.0)


def can_interpolate(values: Sequence[object]) -> bool:
    """Return whether `values` are over `MAX_UNINTERPOLATED_VALUES` distinct, positive, finite floats."""
    are_positive = all(isinstance(value, float) and 0 < value < np.inf for value in values)
    return (
        are_positive
        and len(np.unique(np.log(np.array(values, float)))) == len(values) > MAX_UNINTERPOLATED_VALUES
    )


def list_corner_indices(axes: Sequence[Sequence[object]]) -> list[Index]:
    """Return the indices that combine both ends of each interpolated axis with all values of the others."""
    ends = [
        range(len(values))
        if (coordinate := _compute_coordinates(values)) is None
        else (int(coordinate.argmin()), int(coordinate.argmax()))
        for values in axes
    ]
    return list(product(*ends))


def interpolate_grid(axes: Sequence[Sequence[object]], solve: Solve) -> Estimate:
    """Return the estimate at every grid point, with shape (*axis_lengths, quantity_count).

    Each of `axes` for which `can_interpolate` holds is interpolated. The caller must ensure that the
    quantities are analytic in the logarithm of its values, with no feature narrower than `MAX_NODE_RATIO`.
    `solve` is called with each index at most once.
    """
    coordinates = {
        axis: coordinate
        for axis, values in enumerate(axes)
        if (coordinate := _compute_coordinates(values)) is not None
    }
    nodes = [
        _select_initial_nodes(coordinates[axis]) if axis in coordinates else np.arange(len(values))
        for axis, values in enumerate(axes)
    ]
    solutions: dict[Index, Estimate] = {}

    def solve_cached(indices: list[Index]) -> Estimate:
        if missing := [index for index in indices if index not in solutions]:
            solutions.update(zip(missing, solve(missing), strict=True))
        joined = Estimate.concatenate(solutions[index] for index in indices)
        return _map_arrays(joined, methodcaller("reshape", len(indices), -1))

    while True:
        solved = solve_cached(list(product(*(axis_nodes.tolist() for axis_nodes in nodes))))
        grid = _map_arrays(solved, methodcaller("reshape", *map(len, nodes), -1))
        for completed_count, (axis, coordinate) in enumerate(coordinates.items(), 1):
            grid = _interpolate_axis(grid, axis, coordinate, nodes[axis])
            error_ratio = (
                np.moveaxis(_compute_error_ratio(grid), axis, 0).reshape(len(coordinate), -1).max(axis=1)
            )
            node_count = len(nodes[axis])
            nodes[axis] = _refine_nodes(
                coordinate, nodes[axis], error_ratio * len(coordinates) / completed_count
            )
            if len(nodes[axis]) > node_count:
                break
        else:
            _add_error_margin(grid, solutions)
            if len(solutions) == grid.value[..., 0].size or _verify_worst_point(
                grid, solutions, solve_cached
            ):
                return grid
            nodes = [np.arange(len(values)) for values in axes]


def _add_error_margin(grid: Estimate, solutions: dict[Index, Estimate]) -> None:
    """Multiply the errors of `grid` by up to `ERROR_MARGIN`, except at `solutions`.

    Refinement stops at the tolerance, so a term far below it may be unresolved and its error underestimated.
    """
    is_interpolated = np.ones(grid.error.shape, bool)
    is_interpolated[tuple(np.transpose(list(solutions)))] = False
    widened = np.maximum(
        grid.error, np.minimum(ERROR_MARGIN * grid.error, grid.allowed_error * MAX_MARGIN_FRACTION)
    )
    grid.error[is_interpolated] = widened[is_interpolated]


def _verify_worst_point(
    grid: Estimate, solutions: dict[Index, Estimate], solve: Callable[[list[Index]], Estimate]
) -> bool:
    """Solve the interpolated point with the largest error ratio, and store the solution in `grid`.

    Return whether the interpolated value agreed with the solution within their errors.
    """
    error_ratio = _compute_error_ratio(grid).max(axis=-1)
    error_ratio[tuple(np.transpose(list(solutions)))] = -1
    index = tuple(map(int, np.unravel_index(error_ratio.argmax(), error_ratio.shape)))
    solution = solve([index])[0]
    interpolated = _map_arrays(grid[index], np.copy)
    grid.value[index], grid.error[index] = solution.value, solution.error
    return bool((abs(interpolated.value - solution.value) <= interpolated.error + solution.error).all())


def _compute_error_ratio(estimate: Estimate) -> np.ndarray:
    return estimate.error / (estimate.allowed_error + UNDERFLOW_THRESHOLD)


def _compute_coordinates(values: Sequence[object]) -> np.ndarray | None:
    """Return the interpolation variable log(`values`), or None if the axis is not interpolated."""
    return np.log(np.array(values, float)) if can_interpolate(values) else None


def _select_initial_nodes(coordinate: np.ndarray) -> np.ndarray:
    """Return indices in order of `coordinate`: those nearest to Chebyshev points, bisected as needed."""
    targets = coordinate.min() + np.ptp(coordinate) * np.sin(np.linspace(0, np.pi / 2, MIN_NODE_COUNT)) ** 2
    selected: list[int] = []
    for target in targets[[0, -1, *range(1, MIN_NODE_COUNT - 1)]]:
        selected.append(
            int(
                np.where(np.isin(range(len(coordinate)), selected), np.inf, abs(coordinate - target)).argmin()
            )
        )
    nodes = np.array(sorted(selected, key=coordinate.__getitem__))
    while True:
        interval_width = np.r_[0, np.diff(coordinate[nodes])][np.searchsorted(coordinate[nodes], coordinate)]
        refined = _refine_nodes(coordinate, nodes, interval_width / np.log(MAX_NODE_RATIO))
        if len(refined) == len(nodes):
            return nodes
        nodes = refined


def _refine_nodes(coordinate: np.ndarray, nodes: np.ndarray, error_ratio: np.ndarray) -> np.ndarray:
    """Return `nodes` and the midpoints of the worst third of the intervals where `error_ratio` exceeds 1."""
    failing = np.setdiff1d(np.flatnonzero(~(error_ratio <= 1)), nodes)
    interval_indices = np.searchsorted(coordinate[nodes], coordinate)
    intervals = list(dict.fromkeys(interval_indices[failing[np.argsort(-error_ratio[failing])]]))
    midpoints = []
    for interval in intervals[: -(-len(intervals) // 3)]:
        interior = np.setdiff1d(np.flatnonzero(interval_indices == interval), nodes)
        midpoints.append(
            interior[
                abs(coordinate[interior] - coordinate[nodes[interval - 1 : interval + 1]].mean()).argmin()
            ]
        )
    return np.array(sorted([*nodes, *midpoints], key=coordinate.__getitem__))


def _map_arrays(estimate: Estimate, function: Callable[[np.ndarray], np.ndarray]) -> Estimate:
    return Estimate(function(estimate.value), function(estimate.error), function(estimate.allowed_error))


def _interpolate_axis(grid: Estimate, axis: int, coordinate: np.ndarray, nodes: np.ndarray) -> Estimate:
    """Expand `axis` of `grid` from `nodes` to all of `coordinate`, in the variable with the least error."""
    other_lengths = np.delete(grid.value.shape, axis)
    at_nodes = _map_arrays(grid, lambda array: np.moveaxis(array, axis, 0).reshape(len(nodes), -1))
    # `allowed_error` scales with a quantity's magnitude, so its end values give a power law to divide out.
    log_scale = np.log(at_nodes.allowed_error + UNDERFLOW_THRESHOLD)
    slope = (
        (log_scale[-1] - log_scale[0])
        / np.ptp(coordinate)
        * (log_scale[[0, -1]] > np.log(2 * UNDERFLOW_THRESHOLD)).all(axis=0)
    )
    power_law = np.exp(np.clip(np.outer(coordinate - coordinate[nodes[0]], slope), -200, 200))
    candidates = [_interpolate_detrended(at_nodes, nodes, coordinate, power_law)]  # One for each variable.
    for exponent in CANDIDATE_EXPONENTS:
        variable = np.exp(exponent * (coordinate - coordinate.min())) / exponent
        trends = (power_law, np.ones_like(power_law))
        variants = [_interpolate_detrended(at_nodes, nodes, variable, trend) for trend in trends]
        candidates.append(_sort_columns(variants)[0])
    best, second_best, *_ = _sort_columns(candidates)
    # The smallest of several error estimates is biased low, so the disagreement is added to it.
    result = Estimate(best.value, best.error + abs(best.value - second_best.value), best.allowed_error)
    return _map_arrays(
        result, lambda array: np.moveaxis(array.reshape(len(coordinate), *other_lengths), 0, axis)
    )


def _sort_columns(candidates: list[Estimate]) -> list[Estimate]:
    """Return `candidates`, reordered separately for each column by rising maximum error ratio."""
    ranking = np.argsort([_compute_error_ratio(estimate).max(axis=0) for estimate in candidates], axis=0)
    arrays = [
        [getattr(estimate, name) for estimate in candidates] for name in ("value", "error", "allowed_error")
    ]
    return [Estimate(*(np.choose(choices, array) for array in arrays)) for choices in ranking]


def _interpolate_detrended(
    at_nodes: Estimate, nodes: np.ndarray, coordinate: np.ndarray, trend: np.ndarray
) -> Estimate:
    """Interpolate `at_nodes` / `trend` in `coordinate`, times `trend`. Each column is one quantity."""
    detrended = at_nodes * (1 / trend[nodes])
    interpolant = Interpolant(
        coordinate[nodes], detrended.value, detrended.error, detrended.allowed_error + UNDERFLOW_THRESHOLD
    )
    interval = interpolant.find_intervals(coordinate)
    allowed = np.minimum(detrended.allowed_error[interval], detrended.allowed_error[interval + 1])
    result = (
        Estimate(interpolant(coordinate), (interpolant.truncation + interpolant.noise)[interval], allowed)
        * trend
    )
    result.value[nodes], result.error[nodes] = at_nodes.value, at_nodes.error
    result.allowed_error[nodes] = at_nodes.allowed_error
    return result
