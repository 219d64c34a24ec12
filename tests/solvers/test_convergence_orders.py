"""Tests of the convergence orders of finite differences and boundary elements."""

import numpy as np
import pytest

from impedance_xde.solvers.bem.solver import Discretisation
from impedance_xde.solvers.fd import Grid
from tests.helpers import (
    CIRCLE,
    ELLIPSE,
    POINT,
    RECTANGLE,
    build_pipe_and_solver,
    create_case,
)


def solve_reference_problem(chamber):
    """Return the problem, operating point, solver and accurate values for an offset beam in `chamber`."""
    reference_case = create_case(chamber, POINT | {"offset": [0.001, 0.0005]}, method="bem", tolerance=1e-11)
    pipe, solver = build_pipe_and_solver(reference_case, "bem")
    operating_point = pipe.build_operating_points(np.array([5e11]), 100).get_point(0)
    return (
        solver.problem,
        operating_point,
        solver,
        solver.solve(operating_point, lambda values: 1e-10 * abs(values)).values,
    )


@pytest.mark.parametrize("chamber", [ELLIPSE, RECTANGLE], ids=["ellipse", "rectangle"])
def test_finite_differences_converge_at_second_order(chamber):
    problem, operating_point, _, expected = solve_reference_problem(chamber)
    grids = [Grid(problem.outline, step_count) for step_count in (12, 24, 48)]
    errors = [
        abs(
            grid.evaluate_components(problem, grid.solve_scattered_fields(problem, operating_point.kappa))
            - expected
        ).item()
        for grid in grids
    ]
    assert 1.8 < -np.polyfit(np.log([12, 24, 48]), np.log(errors), 1)[0] < 2.2


@pytest.mark.parametrize("order", [2, 3])
def test_boundary_elements_converge_at_twice_order_plus_one(order):
    problem, operating_point, solver, expected = solve_reference_problem(CIRCLE)
    panels, errors = problem.outline.refine(lambda z: np.full(z.shape, np.inf), np.pi / 4), []
    for _ in range(3):
        values = solver.solve(operating_point, lambda values: np.inf, Discretisation(panels, order)).values
        errors.append(abs(values - expected).item())
        panels = panels.split(np.ones(len(panels), bool))
    assert 2 * order + 0.5 < -np.polyfit(range(3), np.log2(errors), 1)[0] < 2 * order + 1.5
