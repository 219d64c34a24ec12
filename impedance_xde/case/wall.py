"""The `[wall]` table with its layers and patches, and `[[regions]]`."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import Field

from ..geometry.outline import Outline
from ..physics.materials import PERFECT, Layer, Patch, Region, Stack
from ..physics.problem import WallModel
from .materials import MaterialTable
from .migrations import migrate_wall
from .shapes import SHAPE_KEYS, RegionShape
from .table import ONE_OR_MANY, CaseTable, Keys, build_name_validator
from .units import Position, build_quantity_validator

MAX_LAYERS, MAX_PATCHES, MAX_REGIONS = 30, 50, 50
WALL_MODELS = {"exact": WallModel.EXACT, "surface-impedance": WallModel.SURFACE_IMPEDANCE}
Materials = Mapping[str, MaterialTable]


class LayerTable(MaterialTable):
    thickness: Annotated[float, Field(gt=0), build_quantity_validator("length", infinite=True)] | None = None


Layers = Annotated[tuple[LayerTable, ...], Field(max_length=MAX_LAYERS), ONE_OR_MANY]


def build_stack(tables: Sequence[LayerTable], materials: Materials, key: str) -> Stack:
    """Return the layers of `tables`, from the beam outwards. `key` is the prefix of error messages."""
    layers = []
    for number, table in enumerate(tables, 1):
        try:
            material = table.build_material(materials)
        except ValueError as error:
            raise ValueError(f"{key}: layer {number}: {error}") from None
        thickness = math.inf if material == PERFECT else table.thickness or math.inf
        if number < len(tables) and math.isinf(thickness):
            cause = (
                "is perfect, so nothing can lie"
                if material == PERFECT
                else "needs a thickness, since another lies"
            )
            raise ValueError(f"{key}: layer {number} {cause} behind it")
        layers.append(Layer(material, thickness))
    return tuple(layers)


class PositionedShape(CaseTable):
    """A shape, translated to `centre`. The user gives the shape's keys in this table, without nesting."""

    shape: RegionShape
    centre: tuple[Position, Position] = (0.0, 0.0)

    @classmethod
    def regroup_keys(cls, keys: Keys) -> Keys:
        keys = {"centre" if key == "center" else key: value for key, value in keys.items()}
        if isinstance(keys.get("shape"), dict):
            return keys
        table_keys = {key: value for key, value in keys.items() if key != "shape" and key not in SHAPE_KEYS}
        return table_keys | {"shape": {key: value for key, value in keys.items() if key not in table_keys}}

    @property
    def outline(self) -> Outline:
        return self.shape.outline.transform_coordinates(-complex(*self.centre), 1)


class PatchTable(PositionedShape):
    layers: Layers


class RegionTable(PositionedShape, MaterialTable):
    def build_region(self, materials: Materials, number: int) -> Region:
        """Return the region. `number` counts from 1, and identifies it in error messages."""
        try:
            return Region(self.outline, self.build_material(materials))
        except ValueError as error:
            raise ValueError(f"regions: region {number}: {error}") from None


Regions = Annotated[tuple[RegionTable, ...], Field(max_length=MAX_REGIONS), ONE_OR_MANY]


class Wall(CaseTable):
    layers: Layers = ()
    lower_layers: Layers | None = None
    patches: Annotated[tuple[PatchTable, ...], Field(max_length=MAX_PATCHES), ONE_OR_MANY] = ()
    model: Annotated[str, build_name_validator(*WALL_MODELS)] | None = None

    @classmethod
    def preprocess_keys(cls, keys: Keys) -> Keys:
        return migrate_wall(keys)

    @property
    def wall_model(self) -> WallModel | None:
        return WALL_MODELS[self.model] if self.model else None

    def build_patches(self, materials: Materials) -> tuple[Patch, ...]:
        return tuple(
            Patch(patch.outline, build_stack(patch.layers, materials, f"wall.patches: patch {number}"))
            for number, patch in enumerate(self.patches, 1)
        )
