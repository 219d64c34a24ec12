"""The three tables that define a cross-section, from the case or from entries of `[[elements]]`."""

from dataclasses import replace
from typing import NamedTuple

from ..geometry.outline import Outline
from ..geometry.shapes import build_ellipse
from ..machine.apertures import compute_rotation
from ..physics.materials import Patch
from ..physics.section import Section
from .shapes import Plates, Shape
from .wall import Materials, RegionTable, Wall, build_stack


class Pipe(NamedTuple):
    chamber: Shape | None
    wall: Wall
    regions: tuple[RegionTable, ...]

    def build_section(self, aperture: Outline | None, materials: Materials, beam_centre: complex) -> Section:
        """Return the section around `aperture`, or else around the chamber.

        `materials` is the case's `[materials]`. Plates are centred in x on `beam_centre`, in metres.
        """
        has_plates = isinstance(self.chamber, Plates)
        if self.wall.lower_layers is not None and not has_plates:
            raise ValueError('wall.lower_layers: applies to shape = "plates"')
        outline = aperture or (self.chamber.outline if self.chamber else build_ellipse(1, 1))
        layers = build_stack(self.wall.layers, materials, "wall.layers")
        if aperture is None and has_plates:
            if self.regions or self.wall.patches:
                raise ValueError(
                    "chamber: infinitely wide plates cannot have patches or regions; use a wide rectangle"
                )
            lower_layers = self.wall.layers if self.wall.lower_layers is None else self.wall.lower_layers
            truncated_outline = outline.transform_coordinates(-beam_centre.real, 1)
            return Section(
                truncated_outline,
                layers,
                lower_layers=build_stack(lower_layers, materials, "wall.lower_layers"),
            )
        regions = tuple(table.build_region(materials, number) for number, table in enumerate(self.regions, 1))
        return Section(outline, layers, self.wall.build_patches(materials), regions)


def rotate_section(section: Section, tilt: float, fields: set[str]) -> Section:
    """Return `section` with its `fields` rotated about the origin by `tilt`, in radians from x towards y.

    `fields` is a subset of "outline", "patches" and "regions".
    """
    x_axis = compute_rotation(-tilt)
    if section.lower_layers is not None:
        if x_axis.imag:
            raise ValueError(
                f'shape = "plates" is always horizontal, and the row has TILT = {tilt:.5g}; '
                "use a wide rectangle, which is rotated with the row"
            )
        return (
            section
            if x_axis == 1
            else replace(section, layers=section.lower_layers, lower_layers=section.layers)
        )
    if "outline" in fields:
        section = replace(section, outline=section.outline.transform_coordinates(0, x_axis))
    if "patches" in fields:
        patches = (
            Patch(patch.outline.transform_coordinates(0, x_axis), patch.layers) for patch in section.patches
        )
        section = replace(section, patches=tuple(patches))
    if "regions" in fields:
        regions = (
            replace(region, outline=region.outline.transform_coordinates(0, x_axis))
            for region in section.regions
        )
        section = replace(section, regions=tuple(regions))
    return section
