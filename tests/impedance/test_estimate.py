"""Error propagation of `Estimate`, against values computed by hand."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from impedance_xde.impedance.estimate import Estimate


def build_estimate(*arrays):
    return Estimate(*map(np.array, arrays))


def list_fields(estimate):
    return [array.tolist() for array in (estimate.value, estimate.error, estimate.allowed_error)]


def test_errors_add_linearly_when_values_cancel():
    estimate = build_estimate([1 + 2j, 3], [1, 2], [4, 8], [0.5, 0.25])
    difference = estimate + estimate * -1
    assert list_fields(difference) == [[0, 0], [2, 4], [8, 16]]
    assert difference.model_error.tolist() == [1, 0.5]


def test_product_scales_errors_by_modulus_of_each_factor():
    product = build_estimate([1, 1j], [1, 2], [4, 8], [0.5, 0.25]) * np.array([3 + 4j, -2])
    assert list_fields(product) == [[3 + 4j, -2j], [5, 4], [20, 16]]
    assert product.model_error.tolist() == [2.5, 0.5]


def test_unknown_model_error_propagates_and_is_excluded_from_total_error():
    unknown = build_estimate([1, 1], [1, 2], [4, 8], np.nan)
    known = build_estimate([1, 1], [1, 2], [4, 8], [10, 20])
    assert np.isnan((unknown * 2)[1].model_error)
    assert np.isnan((unknown + known).model_error).all()
    assert unknown.total_error.tolist() == [1, 2]
    assert known.total_error.tolist() == [11, 22]


def test_exceeds_tolerance_accepts_equality_and_rejects_nan():
    estimate = build_estimate([0, 0, 0, 0], [0.5, 1, 1.5, np.nan], [1, 1, 1, 1], [9, 9, 9, 9])
    assert estimate.exceeds_tolerance.tolist() == [False, False, True, True]
    assert estimate.scale_allowed_error(2).exceeds_tolerance.tolist() == [False, False, False, True]


def test_input_error_increases_error_without_changing_convergence():
    estimate = build_estimate([0, 0], [1, 3], [2, 2]).add_input_error(np.array([100, 100]))
    assert estimate.error.tolist() == [101, 103]
    assert estimate.exceeds_tolerance.tolist() == [False, True]


def test_closed_form_has_rounding_error_and_relative_tolerance():
    estimate = Estimate.from_closed_form(np.array([3 + 4j, 0]), 1e-3)
    assert_allclose([estimate.error, estimate.allowed_error], [[5e-12, 0], [5e-3, 0]])
    assert_array_equal(estimate.model_error, 0)


def test_indexing_summation_and_concatenation_apply_to_errors():
    estimate = build_estimate([1, -2, 4], [1, 2, 3], [10, 20, 30], [5, 6, 7])
    assert list_fields(estimate[1:]) == [[-2, 4], [2, 3], [20, 30]]
    assert estimate[1:].model_error.tolist() == [6, 7]
    assert list_fields(estimate.sum_rows()) == [3, 6, 60]
    assert estimate.sum_rows().model_error == 18
    assert list_fields(Estimate.concatenate([estimate[2:], estimate[:1]])) == [[4, 1], [3, 1], [30, 10]]
