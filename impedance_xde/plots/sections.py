"""Cross-sections: the walls, the beam and the field."""

from collections.abc import Iterator

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse
from matplotlib.path import Path
from scipy import ndimage
from shapely.plotting import plot_polygon

from ..case.beam import Beam
from ..devices.field_map import FieldMap
from ..devices.pipe.uniform_pipe import UniformPipe
from ..geometry.outline import Outline, convert_to_xy
from ..machine.placement import Placement
from ..physics.materials import PERFECT, VACUUM, Material, add_backing
from ..physics.section import Section
from ..results.data import ResultData
from ..results.summary import format_with_prefix
from .layout import create_panels, escape_mathtext

MAX_FIELD_MAP_COUNT = 12
MAX_LEGEND_ENTRIES = 10
VIEW_MARGIN_FRACTION = 0.02  # The margin around a section, relative to its bounding box's perimeter.
THIN_LAYER_FRACTION = 0.002  # A layer thinner than this fraction of the view's perimeter is drawn as a line.


def draw_wall(
    axes: Axes, outline: Outline, colour: str = "k", label: str | None = None, is_background: bool = False
) -> None:
    """Draw `outline` in mm. With `is_background`, other outlines are drawn over it."""
    wall = 1e3 * outline.build_polyline()
    axes.fill(
        wall.real,
        wall.imag,
        fill=False,
        color=colour,
        lw=1.5,
        label=label,
        zorder=1 if is_background else 2,
    )
    axes.set(aspect="equal", xlabel="x (mm)", ylabel="y (mm)")


def draw_field(axes: Axes, field: FieldMap, outline: Outline) -> QuadMesh:
    """Draw |E_z| of `field`, clipped to `outline`. Pixels on the wall take their neighbours' values."""
    modulus = abs(field.ez)
    distance, nearest = ndimage.distance_transform_edt(np.isnan(modulus), return_indices=True)
    modulus = np.where(distance < 2, modulus[tuple(nearest)], np.nan)
    mesh = axes.pcolormesh(1e3 * field.x, 1e3 * field.y, modulus, cmap="magma", vmin=0, rasterized=True)
    wall = 1e3 * convert_to_xy(outline.build_polyline())
    mesh.set_clip_path(Path(np.vstack([wall, wall[:1]]), closed=True), axes.transData)
    axes.use_sticky_edges = False
    draw_wall(axes, outline)
    return mesh


def draw_fields(result: ResultData) -> Figure:
    """Return a figure of the first `MAX_FIELD_MAP_COUNT` field maps of `result`."""
    figure, all_axes = create_panels(min(len(result.fields), MAX_FIELD_MAP_COUNT), height=3.2)
    for axes, field in zip(all_axes, result.fields, strict=False):
        figure.colorbar(
            draw_field(axes, field, result.case.build_section().outline), label="$|E_z|$ (V)", shrink=0.8
        )
        axes.set_title(format_with_prefix(field.frequency, "Hz"))
    return figure


def _build_polygon(outline: Outline) -> shapely.Polygon:
    return shapely.Polygon(1e3 * convert_to_xy(outline.build_polyline()))


def _generate_material_areas(
    section: Section, view: shapely.Polygon
) -> Iterator[tuple[shapely.Geometry, Material, float]]:
    """Yield each area of `section` within `view`, in mm, with its material and layer thickness in metres.

    Later areas replace earlier ones.
    """
    chamber = _build_polygon(section.outline)
    wall_sections = [
        (view, section.layers),
        *((_build_polygon(patch.outline), patch.layers) for patch in section.patches),
    ]
    if section.lower_layers is not None:
        left, bottom, right, _ = view.bounds
        _, chamber_bottom, _, chamber_top = chamber.bounds
        chamber = shapely.box(2 * left - right, chamber_bottom, 2 * right - left, chamber_top)
        wall_sections.append(
            (shapely.box(left, bottom, right, (chamber_bottom + chamber_top) / 2), section.lower_layers)
        )
    for extent, layers in wall_sections:
        stack = add_backing(layers)
        depths = 1e3 * np.cumsum([layer.thickness for layer in stack])
        for layer, depth in reversed(list(zip(stack, depths, strict=True))):
            yield (
                extent & chamber.buffer(depth) if np.isfinite(depth) else extent,
                layer.material,
                layer.thickness,
            )
    yield chamber, VACUUM, np.inf
    for region in section.regions:
        yield _build_polygon(region.outline), region.material, np.inf


def draw_materials(axes: Axes, section: Section) -> None:
    """Draw the materials of `section` in mm. A layer that is too thin to be visible is drawn as a line."""
    outlines = [section.outline, *(region.outline for region in section.regions)]
    depth = max(
        sum(layer.thickness for layer in stack if np.isfinite(layer.thickness)) for stack in section.stacks
    )
    content = (
        shapely.union_all([_build_polygon(outline) for outline in outlines]).buffer(1e3 * depth).envelope
    )
    view = content.buffer(VIEW_MARGIN_FRACTION * content.length).envelope
    colours = {PERFECT: "0.6"} | {material: f"C{index}" for index, material in enumerate(section.materials)}
    left, bottom, right, top = view.bounds
    labels: dict[str, Material] = {}
    areas = list(_generate_material_areas(section, view))
    for index, (area, material, thickness) in enumerate(areas):
        visible = area - shapely.union_all([later_area for later_area, _, _ in areas[index + 1 :]])
        if material == VACUUM or visible.is_empty:
            continue
        is_thin = visible.area < THIN_LAYER_FRACTION * view.length * visible.length
        style = {"facecolor": colours[material], "edgecolor": colours[material], "lw": 1.5 * is_thin}
        plot_polygon(visible, axes, add_points=False, zorder=1 + is_thin, **style)
        suffix = f"; {format_with_prefix(thickness, 'm')}" if np.isfinite(thickness) else ""
        labels[f"{material}{suffix}"] = material
    for label, material in reversed(labels.items()):
        axes.fill([], [], color=colours[material], label=escape_mathtext(label))
    axes.set(aspect="equal", xlim=(left, right), ylim=(bottom, top), xlabel="x (mm)", ylabel="y (mm)")


def _group_pipes(placements: list[Placement[UniformPipe]]) -> dict[str, tuple[Outline, float]]:
    """Return the outline and the total length, in metres, of `placements` by name, longest first."""
    pipes: dict[str, tuple[Outline, float]] = {}
    for placement in placements:
        _, length = pipes.get(placement.name, (None, 0.0))
        pipes[placement.name] = placement.device.model.section.outline, length + placement.length
    return dict(sorted(pipes.items(), key=lambda item: -item[1][1]))


def draw_chambers(placements: list[Placement[UniformPipe]], beam: Beam) -> Figure:
    """Return a figure of `beam` in the section, or for a ring in the outlines of all `placements`."""
    figure, (axes,) = create_panels(1, 6.4, 6)
    pipes = _group_pipes(placements)
    if len(pipes) == 1:
        draw_materials(axes, placements[0].device.model.section)
    outline_handles = {}
    for index, (name, (outline, length)) in enumerate(pipes.items() if len(pipes) > 1 else []):
        is_labelled = index < MAX_LEGEND_ENTRIES
        draw_wall(axes, outline, f"C{index}" if is_labelled else "0.8", is_background=not is_labelled)
        if is_labelled:
            outline_handles[escape_mathtext(f"{name}, {length:.4g} m")] = axes.patches[-1]
    x, y = 1e3 * np.array(beam.offset)
    axes.plot(x, y, "+", color="k", label="beam" + (": 1, 2 and 3 σ" if beam.sigma else ""))
    sizes = [np.multiply(beam.sigma, n) for n in (1, 2, 3)] if beam.sigma else [np.full(2, beam.radius or 0)]
    for size in sizes:
        axes.add_patch(
            Ellipse(
                (x, y),
                *2e3 * size,
                color="k",
                alpha=0.25 if beam.profile != "ring" else 1,
                fill=beam.profile != "ring",
            )
        )
    if not pipes:
        axes.set(aspect="equal", xlabel="x (mm)", ylabel="y (mm)", title="The case has no pipe")
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(
        [*outline_handles.values(), *handles],
        [*outline_handles, *labels],  # Automatic legends omit labels that start with "_".
        loc="outside lower center",
        fontsize="small",
        ncols=1 if len(pipes) == 1 else 2,
    )
    return figure
