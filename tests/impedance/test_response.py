"""Sums and multiples of a `Response`, against values computed by hand."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from impedance_xde.impedance.component_array import Impedance, Wake
from impedance_xde.impedance.estimate import Estimate
from impedance_xde.impedance.resonances import Resonances
from impedance_xde.impedance.response import Response
from impedance_xde.impedance.spectrum import Spectrum
from impedance_xde.impedance.timing import WakeKind
from impedance_xde.physics.components import Component, Part

COMPONENTS = (Component.LONGITUDINAL, Component.DIPOLAR_X)
FREQUENCY = np.geomspace(1e6, 1e9, 8)


def build_response(value, part=Part.WALL, error=0.0):
    """Return a response in which every value of `part` is `value`, with an allowed error of 1."""

    def build_estimate(*shape):
        return Estimate(np.full(shape, value + 0j), np.full(shape, error), np.ones(shape))

    terms = {component: {part: build_estimate(1)} for component in COMPONENTS}
    resonances = dict.fromkeys(COMPONENTS, Resonances())
    return Response(
        Impedance(terms, FREQUENCY[:1], np.ones(1)),
        {kind: Wake(terms, np.ones(1)) for kind in (WakeKind.WAKE, WakeKind.FACTOR)},
        Spectrum(FREQUENCY, build_estimate(len(FREQUENCY), 2), resonances, 1.0) if part.is_lossy else None,
    )


def assert_totals(response, expected):
    """`expected` has one value for each of `COMPONENTS`."""
    for array in (response.impedance, *response.wakes.values()):
        assert [array.compute_total(component).value.item() for component in COMPONENTS] == expected
    assert_allclose(response.lossy_spectrum.evaluate(np.array([5e7])), [expected])


def test_linear_combination_applies_to_every_field():
    response = build_response(2) * 3 + build_response(10, Part.LUMPED)
    assert list(response.wakes) == [WakeKind.WAKE, WakeKind.FACTOR]
    assert_totals(response, [16, 16])
    assert_totals(response.scale_components(dict(zip(COMPONENTS, (2, -1), strict=True))), [32, -16])


def test_sum_omits_fields_that_one_operand_lacks():
    complete = build_response(2)
    partial = Response(complete.impedance, {WakeKind.FACTOR: complete.wakes[WakeKind.FACTOR]})
    for total in (complete + partial, partial + complete):
        assert (list(total.wakes), total.lossy_spectrum) == ([WakeKind.FACTOR], None)


def test_lossless_operand_needs_no_spectrum():
    lossy, lossless = build_response(2), build_response(5, Part.INDIRECT)
    for total in (lossy + lossless, lossless + lossy):
        assert_allclose(total.lossy_spectrum.evaluate(np.array([5e7])), [[2, 2]])
    assert (lossless + lossless).lossy_spectrum is None


@pytest.mark.parametrize("field", ["impedance", "wakes"])
def test_error_in_any_field_exceeds_tolerance(field):
    converged, unconverged = build_response(1, error=1.0), build_response(1, error=1.5)
    assert not converged.exceeds_tolerance
    assert replace(converged, **{field: getattr(unconverged, field)}).exceeds_tolerance
