"""Arithmetic and selection by component and part, against values computed by hand."""

import numpy as np

from impedance_xde.impedance.component_array import Impedance, Wake
from impedance_xde.impedance.estimate import Estimate
from impedance_xde.physics.components import Component, Part

LONGITUDINAL, DIPOLAR_X = Component.LONGITUDINAL, Component.DIPOLAR_X


def build_estimate(values, errors=(0, 0)):
    """Return an estimate of two rows, each with an allowed error of 1."""
    return Estimate(np.array(values), np.array(errors), np.ones(2))


def build_impedance(longitudinal, dipolar):
    """Each argument maps parts to their two values."""
    terms = {
        component: {part: build_estimate(values) for part, values in parts.items()}
        for component, parts in ((LONGITUDINAL, longitudinal), (DIPOLAR_X, dipolar))
    }
    return Impedance(terms, np.array([1e6, 1e9]), np.array([2.0, 3.0]))


def list_values(array, component):
    return {part: estimate.value.tolist() for part, estimate in array[component].items()}


def test_sum_treats_missing_part_as_zero_and_preserves_operands():
    pipe = build_impedance({Part.WALL: [1, 2], Part.INDIRECT: [3j, 4j]}, {Part.WALL: [5, 6]})
    cavity = build_impedance({Part.LUMPED: [10, 20], Part.WALL: [30, 40]}, {})
    total = pipe + cavity
    expected = {Part.INDIRECT: [3j, 4j], Part.WALL: [31, 42], Part.LUMPED: [10, 20]}
    assert list_values(total, LONGITUDINAL) == expected
    assert list_values(total, DIPOLAR_X) == {Part.WALL: [5, 6]}
    assert total.parts == [Part.INDIRECT, Part.WALL, Part.LUMPED]
    assert total.compute_total(LONGITUDINAL).value.tolist() == [41 + 3j, 62 + 4j]
    assert list_values(pipe, LONGITUDINAL) == {Part.WALL: [1, 2], Part.INDIRECT: [3j, 4j]}


def test_scale_components_applies_scalar_or_row_factors():
    impedance = build_impedance({Part.WALL: [1, 2]}, {Part.WALL: [5, 6]})
    scaled = impedance.scale_components({LONGITUDINAL: 3, DIPOLAR_X: np.array([10, -1])}) * 2
    assert scaled.stack_part(Part.WALL).value.tolist() == [[6, 100], [12, -12]]


def test_selection_keeps_axes_aligned_with_values():
    impedance = build_impedance({Part.WALL: [1, 2]}, {Part.WALL: [5, 6], Part.DIRECT: [7, 8]})
    selected = impedance.select_rows(np.array([1])).select_components([DIPOLAR_X]).select_parts([Part.DIRECT])
    assert selected.components == (DIPOLAR_X,)
    assert list_values(selected, DIPOLAR_X) == {Part.DIRECT: [8]}
    assert (selected.frequency.tolist(), selected.beta_gamma.tolist()) == ([1e9], [3])


def test_with_part_assigns_one_column_to_each_component():
    impedance = build_impedance({Part.WALL: [1, 2]}, {Part.LUMPED: [5, 6]})
    updated = impedance.with_part(Part.LUMPED, Estimate.from_closed_form(np.array([[10, 20], [30, 40]])))
    assert list_values(updated, LONGITUDINAL) == {Part.WALL: [1, 2], Part.LUMPED: [10, 30]}
    assert list_values(updated, DIPOLAR_X) == {Part.LUMPED: [20, 40]}


def test_tolerance_applies_to_impedance_parts_and_wake_totals():
    def build_terms(direct_error, wall_error):
        parts = {
            Part.DIRECT: build_estimate([1, 1], [0, direct_error]),
            Part.WALL: build_estimate([1, 1], [0, wall_error]),
        }
        return {LONGITUDINAL: parts, DIPOLAR_X: {Part.WALL: build_estimate([1, 1])}}

    axis = np.array([1.0, 2.0])
    assert Impedance(build_terms(0, 1), axis, axis).missed_frequencies.tolist() == []
    assert Impedance(build_terms(0, 1.5), axis, axis).missed_frequencies.tolist() == [2]
    assert Wake(build_terms(0, 1.5), axis).missed_components == []
    assert Wake(build_terms(1, 1.5), axis).missed_components == [LONGITUDINAL]
