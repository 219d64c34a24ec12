"""The shapes of a chamber, a patch or a region. To add one, write a `Shape` and list it in `SHAPES`."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, ClassVar, Self, cast

import numpy as np
from pydantic import AfterValidator, BeforeValidator, SerializeAsAny, model_validator

from ..geometry import shapes
from ..geometry.outline import Outline
from .deepxde_geometry import convert_geometry
from .readers.vertices import read_vertices
from .table import ONE_OR_PAIR, CaseTable, Keys, match_name
from .units import Extent, Length, get_unit_size_in_si, parse_quantity

MAX_VERTICES = 2500
MAX_ASPECT_RATIO = 1000
MAX_COORDINATE = 1e4  # Metres.
DEFAULT_SIDE = (0.0, 1.0, 0.0)  # The bulge, axis ratio and axis angle of a polygon's side.
PLATES_OUTLINE_ASPECT_RATIO = 8  # Width over height.
ExtentPair = Annotated[tuple[Extent, Extent], ONE_OR_PAIR]


class Shape(CaseTable):
    """A closed outline, in metres. The fields of a subclass are its keys."""

    name: ClassVar[str]  # The value of `shape` that selects this class.
    shape: str

    @abstractmethod
    def build_outline(self) -> Outline: ...

    @cached_property
    def outline(self) -> Outline:
        return self.build_outline()

    @model_validator(mode="after")
    def _validate_outline(self) -> Self:
        assert len(self.outline)
        return self


class Circle(Shape):
    name = "circle"
    radius: Length

    def build_outline(self) -> Outline:
        return shapes.build_ellipse(self.radius, self.radius)


class Box(Shape):
    """A shape with an overall width and height."""

    width: Length
    height: Length

    def validate_corner(self, key: str, corner: tuple[float, float]) -> tuple[float, float]:
        if (2 * np.array(corner) > np.array([self.width, self.height]) * (1 + 1e-12)).any():
            raise ValueError(
                f"{key} may be at most half the width and half the height, {self.width / 2:g} m and "
                f"{self.height / 2:g} m (got {corner[0]:g} m and {corner[1]:g} m)"
            )
        return corner


class Ellipse(Box):
    name = "ellipse"

    def build_outline(self) -> Outline:
        return shapes.build_ellipse(self.width / 2, self.height / 2)


class Rectangle(Box):
    name = "rectangle"

    def build_outline(self) -> Outline:
        return shapes.build_rectangle(self.width / 2, self.height / 2)


class Rectellipse(Box):
    name = "rectellipse"
    ellipse_width: Length
    ellipse_height: Length

    def build_outline(self) -> Outline:
        return shapes.build_rectellipse(
            self.width / 2, self.height / 2, self.ellipse_width / 2, self.ellipse_height / 2
        )


class Racetrack(Box):
    name = "racetrack"
    corner_radius: ExtentPair

    def build_outline(self) -> Outline:
        return shapes.build_racetrack(
            self.width / 2, self.height / 2, *self.validate_corner("corner_radius", self.corner_radius)
        )


class Octagon(Box):
    name = "octagon"
    corner_cut: ExtentPair

    def build_outline(self) -> Outline:
        return shapes.build_octagon(
            self.width / 2, self.height / 2, *self.validate_corner("corner_cut", self.corner_cut)
        )


class Polygon(Shape):
    """Its `file` is read into `vertices`, in metres, so that a stored case needs no file.

    A row of `vertices` is [x, y], [x, y, bulge] or [x, y, bulge, axis_ratio, axis_angle]. The last form
    starts an elliptic arc: the bulge refers to its eccentric angle, the first axis is at `axis_angle` radians
    from x towards y, and the second axis is `axis_ratio` times as long.
    """

    name = "polygon"
    takes_inner_contour: ClassVar[bool] = True
    vertices: tuple[tuple[float, ...], ...]
    unit: str
    file: Path | None = None
    layer: str | None = None
    fit_error: Extent | None = None  # The largest distance of the sides from the curve that they approximate.

    @classmethod
    def preprocess_keys(cls, keys: Keys) -> Keys:
        if ("file" in keys) == ("vertices" in keys):
            raise ValueError("a polygon needs either vertices or file")
        if "layer" in keys and "file" not in keys:
            raise ValueError("layer selects a layer of a DXF file, so it needs file")
        try:
            unit = get_unit_size_in_si(str(keys["unit"]), "length") if "unit" in keys else None
        except ValueError as error:
            raise ValueError(f"unit: {error}") from None
        if "file" in keys:
            layer = str(keys.pop("layer")) if "layer" in keys else None
            vertices, fit_error = read_vertices(
                Path(str(keys.pop("file"))), unit, layer, cls.takes_inner_contour
            )
            if fit_error and cls.takes_inner_contour:
                keys.setdefault("fit_error", fit_error)
        else:
            vertices = _parse_vertices(cast("list[list[object]]", keys["vertices"]), unit)
        if not np.isfinite(vertices).all() or abs(vertices).max(initial=0) > MAX_COORDINATE:
            raise ValueError(
                f"vertices must be finite numbers, within {MAX_COORDINATE / 1e3:g} km of the origin"
            )
        rows = [_shorten_vertex(row) for row in vertices.tolist()]
        return keys | {"vertices": rows, "unit": "m"}

    def merge_keys(self, keys: Keys) -> Keys:
        """New vertices in `keys` inherit neither the stored `unit`, which is metres, nor `fit_error`."""
        outline_keys = {"vertices", "file", "unit", "layer"}
        dropped: Keys = dict.fromkeys({*outline_keys, "fit_error"}) if outline_keys & set(keys) else {}
        return super().merge_keys(dropped | keys)

    def build_outline(self) -> Outline:
        if len(self.vertices) > 20 * MAX_VERTICES:  # Most may be collinear, but merging them takes time.
            raise ValueError(f"vertices: {len(self.vertices)} are too many; the limit is {MAX_VERTICES}")
        x, y, bulges, ratios, angles = np.reshape(list(map(_complete_vertex, self.vertices)), (-1, 5)).T
        try:
            outline = shapes.build_polygon(
                x + 1j * y, bulges, (1 - ratios) / (1 + ratios) * np.exp(2j * angles)
            )
        except ValueError as error:
            raise ValueError(f"vertices: {error}") from None
        if len(outline) > MAX_VERTICES:
            raise ValueError(f"vertices: {len(outline)} are too many; the limit is {MAX_VERTICES}")
        return replace(outline, fit_error=self.fit_error or 0.0)


class Plates(Shape):
    """Two parallel plates, infinitely wide in x. `outline` is a wide rectangle that approximates them."""

    name = "plates"
    height: Length

    def build_outline(self) -> Outline:
        return shapes.build_rectangle(PLATES_OUTLINE_ASPECT_RATIO * self.height / 2, self.height / 2)


class RegionPolygon(Polygon):
    """The polygon of a patch or a region, for which the inner of two nested contours is not the outline."""

    takes_inner_contour = False

    @classmethod
    def preprocess_keys(cls, keys: Keys) -> Keys:
        if "fit_error" in keys:
            raise ValueError("fit_error applies only to the polygon of a chamber")
        return super().preprocess_keys(keys)


SHAPES: dict[str, type[Shape]] = {
    shape.name: shape
    for shape in (Circle, Ellipse, Rectangle, Rectellipse, Racetrack, Octagon, Polygon, Plates)
}
REGION_SHAPES = {name: shape for name, shape in SHAPES.items() if shape is not Plates} | {
    Polygon.name: RegionPolygon
}
SHAPE_KEYS = {key for shape in SHAPES.values() for key in shape.model_fields}


def build_shape(keys: object, shape_classes: dict[str, type[Shape]] = SHAPES) -> object:
    """Return the shape that the table `keys` describes. Any other value is left for Pydantic to reject."""
    if not isinstance(keys, dict):
        return keys
    size_keys = {key: value for key, value in keys.items() if str(key).strip().lower() != "shape"}
    names = [value for key, value in keys.items() if key not in size_keys and value is not None]
    if len(names) != 1:
        raise ValueError(f"give one shape, of {', '.join(shape_classes)}")
    try:
        name = match_name(names[0], shape_classes, aliases={"round": "circle"})
    except ValueError as error:
        raise ValueError(f"shape: {error}") from None
    return shape_classes[name].model_validate(size_keys | {"shape": name})


def _validate_aspect_ratio(shape: Shape) -> Shape:
    outline = shape.outline
    if outline.lengths.sum() ** 2 > 4 * MAX_ASPECT_RATIO * outline.polygon.area:
        sizes = " and ".join(sorted(shape.model_fields_set - {"shape"}, reverse=True))
        raise ValueError(
            f"the outline is over {MAX_ASPECT_RATIO} times longer than it is wide; check {sizes}"
        )
    return shape


Chamber = Annotated[
    SerializeAsAny[Shape],
    BeforeValidator(lambda value: build_shape(convert_geometry(value))),
    AfterValidator(_validate_aspect_ratio),
]
RegionShape = Annotated[SerializeAsAny[Shape], BeforeValidator(lambda keys: build_shape(keys, REGION_SHAPES))]


def _complete_vertex(row: Sequence[float]) -> list[float]:
    """Return `row` as [x, y, bulge, axis_ratio, axis_angle]."""
    return [*row, *DEFAULT_SIDE[len(row) - 2 :]]


def _shorten_vertex(row: Sequence[float]) -> list[float]:
    """Return `row` without the numbers that have no effect on its side."""
    x, y, bulge, axis_ratio, axis_angle = _complete_vertex(row)
    if not bulge:
        return [x, y]
    return [x, y, bulge] if axis_ratio == 1 else [x, y, bulge, axis_ratio, axis_angle]


def _parse_vertices(rows: Iterable[Iterable[object]], unit: float | None) -> np.ndarray:
    """Return the `rows` of a `Polygon` in metres, with the shape (vertex, 5).

    `unit` is the size in metres of the unit of bare numbers, or None if the case gives none.
    """

    def parse_coordinate(value: object) -> float:
        if isinstance(value, str) and value.strip()[-1:].isalpha():
            return parse_quantity(value, "length")
        if unit is None:
            raise ValueError('bare numbers need a unit, such as unit = "mm"')
        return parse_quantity(value, "number") * unit

    def parse_row(row: Iterable[object]) -> list[float]:
        x, y, *side = row
        if len(side) not in (0, 1, 3):
            raise ValueError(f"a vertex has 2, 3 or 5 numbers (got {2 + len(side)})")
        numbers = _complete_vertex(
            [parse_coordinate(x), parse_coordinate(y), *(parse_quantity(item, "number") for item in side)]
        )
        if not 1 / MAX_ASPECT_RATIO <= (axis_ratio := numbers[3]) <= MAX_ASPECT_RATIO:
            raise ValueError(
                f"the axis ratio of an arc must be positive, from {1 / MAX_ASPECT_RATIO:g} to "
                f"{MAX_ASPECT_RATIO} (got {axis_ratio:g})"
            )
        return numbers

    try:
        return np.reshape(list(map(parse_row, rows)), (-1, 5))
    except (TypeError, ValueError) as error:
        raise ValueError(f"vertices: expected [[x, y], ...]; {error}") from None
