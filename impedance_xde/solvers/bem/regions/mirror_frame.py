"""The mirror symmetries of a section. They apply to any beam position, since a field is a sum of parities."""

from typing import NamedTuple

import numpy as np

from ....physics.components import Order
from ....physics.section import Section
from ...symmetry import Mirrors, Parity, compute_images


class MirrorFrame(NamedTuple):
    """The coordinates of the mesh, whose axes are the mirror axes of the section."""

    mirrors: Mirrors
    beam_position: complex

    @classmethod
    def from_section(cls, section: Section) -> MirrorFrame:
        """Find each mirror axis of `section` through the beam, or otherwise through the chamber's centre."""
        centre = section.outline.centre
        x_at_beam, y_at_beam = mirrors_at_beam = section.interfaces.mirrors
        if all(mirrors_at_beam):
            return cls(mirrors_at_beam, 0j)
        x_at_centre, y_at_centre = section.interfaces.transform_coordinates(centre).mirrors
        origin = complex(
            centre.real * (x_at_centre and not x_at_beam), centre.imag * (y_at_centre and not y_at_beam)
        )
        return cls((x_at_beam or x_at_centre, y_at_beam or y_at_centre), -origin)

    @property
    def reflection_count(self) -> int:
        """1, 2 or 4, including the identity."""
        return 2 ** sum(self.mirrors)

    def list_parities(self, order: Order) -> list[Parity]:
        """Return the parities that occur in the derivative `order` of the beam's field."""
        offsets = self.beam_position.real, self.beam_position.imag
        x_parities, y_parities = (
            [0] if not has_mirror else [0, 1] if offset else [axis_order % 2]
            for has_mirror, offset, axis_order in zip(self.mirrors, offsets, order, strict=True)
        )
        return [(x, y) for x in x_parities for y in y_parities]

    def unfold_to_beam_frame(self, z: np.ndarray) -> np.ndarray:
        """Return all images of the mesh points `z` relative to the beam, as (reflection, *z.shape)."""
        return compute_images(z, self.mirrors) - self.beam_position
