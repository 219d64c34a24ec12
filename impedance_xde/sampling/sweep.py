"""The dimensionless impedance at any operating points, from as few solves as the tolerance allows."""

import numpy as np

from ..impedance.component_array import Impedance, create_empty_terms
from ..impedance.estimate import Estimate
from ..physics.components import Part
from ..physics.operating_point import OperatingPoints
from .absolute_tolerance import compute_absolute_tolerance
from .sampler import Sampler
from .series import Series

DIRECT_ERROR = 1e-13  # Relative. The direct part is a closed form, or a rule that converges to rounding.
KAPPA_DIGITS = 13  # Points whose log κ agree to this many digits are solved once.


def run_sweep(
    sampler: Sampler,
    points: OperatingPoints,
    must_solve: np.ndarray | bool = False,
    needs_field: np.ndarray | bool = False,
) -> Impedance:
    """Return the dimensionless impedance at `points`.

    The points marked in `must_solve` or `needs_field` are not interpolated, and the latter keep their field.
    """
    solver = sampler.solver
    problem = solver.problem
    point_count = len(points)
    needs_field = np.broadcast_to(needs_field, point_count)
    must_solve = must_solve | needs_field
    if not must_solve.all():  # Earlier solutions in this range are nodes at no cost.
        known = OperatingPoints.from_points(
            [solution.operating_point for solution in sampler.solutions.values()]
        )
        known = known[(known.kappa > points.kappa.min()) & (known.kappa < points.kappa.max())]
        points = points.concatenate(known)
        must_solve = np.r_[must_solve, np.ones(len(known), bool)]
        needs_field = np.r_[needs_field, np.zeros(len(known), bool)]

    direct = problem.compute_direct_terms(points.kappa)
    direct_columns = np.column_stack(
        [direct.get(component, np.zeros(len(points))) for component in problem.components]
    )
    values = np.zeros((len(points), len(problem.parts), len(problem.components)), complex)
    errors = np.zeros(values.shape)
    # With perfect walls, frequency and energy matter only through κ, so all energies form one series.
    series_keys = points.beta_gamma if problem.has_wall_part else np.zeros(len(points))
    for series_key in np.unique(series_keys[:point_count]):
        rows = np.flatnonzero(series_keys == series_key)
        rows = rows[
            np.lexsort([rows < point_count, ~needs_field[rows]])
        ]  # The first of equal rows is solved.
        log_kappa = np.round(np.log(points.kappa[rows]), KAPPA_DIGITS)
        _, first, inverse = np.unique(log_kappa, return_index=True, return_inverse=True)
        distinct = rows[first]
        series = Series(sampler, points[distinct], direct_columns[distinct], needs_field[distinct])
        series.compute_rows(must_solve=np.bincount(inverse, must_solve[rows]) > 0)
        values[rows] = series.values[inverse]
        errors[rows] = series.errors[inverse]

    terms = create_empty_terms(problem.components)
    for component, value in direct.items():
        terms[component][Part.DIRECT] = build_direct_estimate(value)
    impedance = Impedance(terms, points.frequency, points.beta_gamma)
    estimate = Estimate(
        values, errors, compute_absolute_tolerance(solver, points.kappa, values, direct_columns)
    )
    for index, part in enumerate(problem.parts):
        impedance = impedance.with_part(part, estimate[:, index])
    return impedance.select_rows(slice(point_count))


def build_direct_estimate(value: np.ndarray) -> Estimate:
    return Estimate(value, DIRECT_ERROR * abs(value), DIRECT_ERROR * abs(value))
