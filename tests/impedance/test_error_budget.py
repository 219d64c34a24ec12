"""The default tolerances, and the fractions of them that are allocated to each approximation."""

import pytest

from impedance_xde.impedance.error_budget import ErrorBudget


@pytest.mark.parametrize(
    ("requested", "method_default", "has_materials", "tolerance", "wake_tolerance"),
    [
        (None, 1e-6, False, 1e-6, 0.01),
        (None, 1e-6, True, 1e-4, 0.01),
        (None, 1e-3, True, 1e-3, 0.01),
        (1e-8, 1e-6, True, 1e-8, 0.01),
        (1e-3, 1e-6, False, 1e-3, 0.3),
    ],
)
def test_create_selects_tolerances(requested, method_default, has_materials, tolerance, wake_tolerance):
    budget = ErrorBudget.create(requested, method_default, has_materials, 0.05)
    actual = budget.tolerance, budget.wake_tolerance, budget.model_tolerance
    assert actual == pytest.approx((tolerance, wake_tolerance, 0.05))


def test_solver_tolerance_tightens_for_lattice_and_energy_nodes():
    budget = ErrorBudget.create(24e-4, 1e-6, False, 0.05)
    actual = [
        budget.compute_solver_tolerance(is_in_lattice, is_energy_node)
        for is_in_lattice in (False, True)
        for is_energy_node in (False, True)
    ]
    assert actual == pytest.approx([24e-4, 3e-4, 8e-4, 1e-4])


def test_lattice_errors_of_both_planes_and_beam_sizes_fit_within_tolerance():
    budget = ErrorBudget.create(1e-3, 1e-6, False, 0.05)
    total = 2 * budget.compute_solver_tolerance(True, False) + budget.beam_size_tolerance
    assert total <= 1e-3 * (1 + 1e-12)


def test_scan_node_has_tighter_impedance_and_wake_tolerances():
    node = ErrorBudget.create(8e-4, 1e-6, False, 0.05).allocate_to_scan_node()
    assert (node.tolerance, node.wake_tolerance, node.model_tolerance) == pytest.approx((1e-4, 0.03, 0.05))


@pytest.mark.parametrize(("requested", "expected"), [(1e-8, 1e-4), (1e-2, 1e-2)])
def test_model_reference_tolerance_has_lower_limit(requested, expected):
    assert ErrorBudget.create(requested, 1e-6, True, 0.05).allocate_to_model_reference().tolerance == expected
