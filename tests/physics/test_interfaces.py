"""The interfaces between the media of simple sections, against their known perimeters."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from impedance_xde.errors import InputError
from impedance_xde.geometry import shapes
from impedance_xde.physics.interfaces import BEAM, build_interfaces
from impedance_xde.physics.materials import PERFECT, VACUUM, Layer, Material, Patch, Region

STEEL = Material(1e6, name="steel")
CIRCLE = shapes.build_ellipse(1, 1)


def test_exterior_vacuum_is_separate_from_beam_vacuum():
    interfaces = build_interfaces(CIRCLE, (Layer(STEEL, 0.5),), (), ())
    assert interfaces.media[BEAM] == VACUUM
    perimeters = [interfaces.extract_boundary(index).lengths.sum() / np.pi for index in range(3)]
    assert_allclose(sorted(perimeters), [2, 3, 5])
    assert_allclose(perimeters[interfaces.media.index(STEEL)], 5)


def test_vacuum_slot_joins_exterior_to_beam_vacuum():
    slot = Region(shapes.build_rectangle(1, 0.1).transform_coordinates(-1.5, 1), VACUUM)
    interfaces = build_interfaces(CIRCLE, (Layer(STEEL, 0.5),), (), (slot,))
    assert interfaces.media == (VACUUM, STEEL)
    assert interfaces.mirrors == (False, True)


def test_perfect_conductor_shields_outer_layers():
    interfaces = build_interfaces(CIRCLE, (Layer(PERFECT, 0.5), Layer(STEEL)), (), ())
    assert interfaces.media == (VACUUM,)
    assert_allclose(interfaces.edges.lengths.sum(), 2 * np.pi)


@pytest.mark.parametrize(
    ("layers", "patches", "regions", "message"),
    [
        ((Layer(STEEL, 1e-9),), (), (), "1e-09 times the section's size is thinner than the limit, 1e-08"),
        (
            (),
            (Patch(shapes.build_ellipse(0.5, 0.5), (Layer(STEEL),)),),
            (),
            "patch 1: .* does not intersect the wall",
        ),
        (
            (),
            (),
            (Region(shapes.build_ellipse(0.5, 0.5), STEEL),),
            r"beam.offset: .* inside region 1 \(steel",
        ),
    ],
)
def test_build_interfaces_rejects_invalid_section(layers, patches, regions, message):
    with pytest.raises(InputError, match=message):
        build_interfaces(CIRCLE, layers, patches, regions)
