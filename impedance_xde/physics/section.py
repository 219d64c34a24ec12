"""The cross-section of a pipe: a chamber, its wall layers, and the patches and regions that override them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property

import numpy as np

from ..geometry.curves import Curves
from ..geometry.outline import Outline
from .interfaces import Interfaces, build_interfaces
from .materials import PERFECT, VACUUM, Material, Patch, Region, Stack, split_vacuum_gap


class Feature(Enum):
    """A property of a section that only some solvers support. The value describes it in error messages."""

    REGIONS = "patches or regions"
    PLATES = "plates"
    GAP = "a first layer of vacuum"


@dataclass(frozen=True, eq=False)
class Section:
    """The geometry and materials of a pipe's cross-section.

    Each of `layers` consists of the points in a range of distances outside `outline`. Without layers, the
    wall is a perfect conductor. Each of `patches`, and then each of `regions`, overrides all earlier entries.
    Distances, `interfaces` and the beam's vacuum refer to a beam at the origin.
    """

    outline: Outline
    layers: Stack = ()
    patches: tuple[Patch, ...] = ()
    regions: tuple[Region, ...] = ()
    # Only for infinitely wide plates. `outline` is then a part of the gap, and `layers` are the upper plate.
    lower_layers: Stack | None = None

    def transform_coordinates(self, origin: complex, unit: float) -> Section:
        """Return the section in the coordinates (z - `origin`)/`unit`."""
        return Section(
            self.outline.transform_coordinates(origin, unit),
            _rescale_stack(self.layers, unit),
            tuple(
                Patch(patch.outline.transform_coordinates(origin, unit), _rescale_stack(patch.layers, unit))
                for patch in self.patches
            ),
            tuple(
                replace(region, outline=region.outline.transform_coordinates(origin, unit))
                for region in self.regions
            ),
            None if self.lower_layers is None else _rescale_stack(self.lower_layers, unit),
        )

    def map_materials(self, transform: Callable[[Material], Material]) -> Section:
        """Return the same geometry with `transform` applied to every material."""

        def map_stack(layers: Stack) -> Stack:
            return tuple(replace(layer, material=transform(layer.material)) for layer in layers)

        return Section(
            self.outline,
            map_stack(self.layers),
            tuple(replace(patch, layers=map_stack(patch.layers)) for patch in self.patches),
            tuple(replace(region, material=transform(region.material)) for region in self.regions),
            None if self.lower_layers is None else map_stack(self.lower_layers),
        )

    @property
    def is_plates(self) -> bool:
        return self.lower_layers is not None

    @property
    def stacks(self) -> list[Stack]:
        """The layers of the wall, of each patch, and of the lower plate if it has any."""
        return [self.layers, *(patch.layers for patch in self.patches), *filter(None, [self.lower_layers])]

    @property
    def materials(self) -> list[Material]:
        """The distinct materials that are neither vacuum nor a perfect conductor."""
        materials = [
            *(layer.material for stack in self.stacks for layer in stack),
            *(region.material for region in self.regions),
        ]
        return [material for material in dict.fromkeys(materials) if material not in (VACUUM, PERFECT)]

    @property
    def is_perfect(self) -> bool:
        return not self.materials

    @property
    def band(self) -> tuple[float, float]:
        """The lowest and highest frequencies, in Hz, that the tables of all measured materials cover."""
        lower_limits, upper_limits = zip(
            (0.0, np.inf),
            *(table.band for material in self.materials for table in material.measured_properties),
            strict=True,
        )
        return max(lower_limits), min(upper_limits)

    @property
    def features(self) -> set[Feature]:
        presence = {
            Feature.REGIONS: self.patches or self.regions,
            Feature.PLATES: self.is_plates,
            Feature.GAP: any(
                stack and stack[0].material == VACUUM for stack in (self.layers, self.lower_layers)
            ),
        }
        return {feature for feature, is_present in presence.items() if is_present}

    @property
    def is_plain(self) -> bool:
        """Whether `outline` is closed and is the surface of the same stack of layers everywhere."""
        return not self.features

    @property
    def plate_distances(self) -> tuple[float, float]:
        """The distances of the upper and lower plates from the origin; infinite for a plate of vacuum."""
        assert self.lower_layers is not None
        heights = self.outline.start.imag
        upper_gap, _ = split_vacuum_gap(self.layers)
        lower_gap, _ = split_vacuum_gap(self.lower_layers)
        return heights.max() + upper_gap, lower_gap - heights.min()

    @property
    def clearance(self) -> float:
        """The distance from the origin to the nearest material."""
        if self.is_plates:
            return min(self.plate_distances)
        if self.is_plain:
            return abs(self.outline.find_nearest(0))
        _, _, (distance,) = self.interfaces.vacuum_boundary.find_nearest(np.zeros(1, complex))
        return float(distance)

    def contains(self, z: np.ndarray) -> np.ndarray:
        """Return whether each of the points `z` lies in the beam's vacuum. Chords approximate arcs."""
        wall = self.vacuum_boundary
        if isinstance(wall, Outline):
            return wall.contains(z)
        winding_numbers = wall.compute_winding_numbers(z.ravel()).reshape(z.shape)
        return winding_numbers == wall.compute_winding_numbers(np.zeros(1, complex))

    @cached_property
    def interfaces(self) -> Interfaces:
        return build_interfaces(self.outline, self.layers, self.patches, self.regions)

    @property
    def vacuum_boundary(self) -> Outline | Curves:
        """The boundary of the beam's vacuum, with that vacuum on its left."""
        return self.outline if self.is_plain or self.is_plates else self.interfaces.vacuum_boundary

    @property
    def fingerprint(self) -> bytes:
        """A key that is equal for sections with equal materials and, to rounding error, equal shapes."""
        outlines = [
            self.outline,
            *(patch.outline for patch in self.patches),
            *(region.outline for region in self.regions),
        ]
        stacks = [[(layer.material, f"{layer.thickness:.11g}") for layer in stack] for stack in self.stacks]
        contents = [stacks, [region.material for region in self.regions], self.is_plates]
        return b"|".join([*(outline.fingerprint for outline in outlines), repr(contents).encode()])


def _rescale_stack(layers: Stack, unit: float) -> Stack:
    return tuple(layer.to_units_of(unit) for layer in layers)
