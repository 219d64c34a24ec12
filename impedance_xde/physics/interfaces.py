"""The planar graph of the interfaces between the media of a cross-section, with the beam at the origin.

The chamber's interior, each layer of the wall, each layer of a patch and each region is a material region.
Later material regions override earlier ones where they overlap. A face is a connected area of one material
region. A medium is all the faces of one material, except that the beam's vacuum is a separate medium.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..geometry.arrangement import build_arrangement, label_components
from ..geometry.curves import Curves, compute_signed_distance
from ..geometry.outline import CHORDS_PER_RADIAN, Outline, cross
from .materials import PERFECT, VACUUM, Material, Patch, Region, Stack, add_backing

BEAM = 0  # The medium index of the beam's vacuum.
CONDUCTOR = -1  # The medium index of every perfect conductor, and of whatever it shields.
RESOLUTION = 1e-10  # Points closer than this fraction of the section's size are identical.
MIN_RELATIVE_THICKNESS = 100 * RESOLUTION
SIDE_PROBE_OFFSET = 10  # In resolutions: the distance from an edge at which its two sides are sampled.


@dataclass(frozen=True, eq=False)
class Interfaces:
    """The edges between different media, without those that perfect conductors shield from the beam."""

    edges: Curves
    nodes: np.ndarray  # Shape (edge, 2): the indices of the start and end nodes.
    sides: np.ndarray  # Shape (edge, 2): the indices into `media` on the left and on the right.
    media: tuple[Material, ...]

    def __len__(self) -> int:
        return len(self.edges)

    def __getitem__(self, index: np.ndarray) -> Interfaces:
        return Interfaces(self.edges[index], self.nodes[index], self.sides[index], self.media)

    def transform_coordinates(self, origin: complex) -> Interfaces:
        """Return the interfaces in the coordinates z - `origin`."""
        return Interfaces(self.edges.transform_coordinates(origin, 1), self.nodes, self.sides, self.media)

    def get_orientation(self, medium: int) -> np.ndarray:
        """Return, for each edge, 1 if the index `medium` is on its left, -1 if on its right, and else 0."""
        return (self.sides == medium) @ np.array([1, -1])

    def extract_boundary(self, medium: int) -> Curves:
        """Return the edges that bound the index `medium`, oriented so that it is on their left."""
        orientation = self.get_orientation(medium)
        is_reversed = orientation[orientation != 0] < 0
        return self.edges[orientation != 0].extract_interval(1.0 * is_reversed, 1.0 * ~is_reversed)

    @cached_property
    def vacuum_boundary(self) -> Curves:
        """The boundary of the beam's vacuum, with that vacuum on its left."""
        return self.extract_boundary(BEAM)

    def cut(self, edge_indices: np.ndarray, t: np.ndarray) -> tuple[Interfaces, np.ndarray]:
        """Cut edge `edge_indices[i]` at `t[i]`. Return the new graph and each edge's parent index."""
        edges, parent_indices = self.edges.cut(edge_indices, t)
        nodes = self.nodes[parent_indices]
        cut_indices = np.flatnonzero(np.diff(parent_indices) == 0)
        nodes[cut_indices, 1] = nodes[cut_indices + 1, 0] = self.nodes.max() + 1 + np.arange(len(cut_indices))
        return Interfaces(edges, nodes, self.sides[parent_indices], self.media), parent_indices

    @cached_property
    def size(self) -> float:
        """The greatest distance from the origin to the start of an edge."""
        return float(abs(self.edges.start).max())

    @cached_property
    def mirrors(self) -> tuple[bool, bool]:
        """Whether x → -x and y → -y each map every interface onto one between the same media."""
        t = np.array([0.1, 0.5, 0.9])
        z = self.edges.evaluate(t).ravel()
        left_media = np.repeat(self.sides[:, 0], len(t))
        right_media = np.repeat(self.sides[:, 1], len(t))
        tangent = self.edges.evaluate_tangent(t).ravel()
        symmetries = []
        for sign in (-1, 1):
            image_edges, image_t, distance = self.edges.find_nearest(sign * z.conj())
            is_parallel = (
                self.edges[image_edges].evaluate_tangent(image_t[:, None])[:, 0] * sign * tangent
            ).real > 0
            sides = np.where(is_parallel[:, None], self.sides[image_edges, ::-1], self.sides[image_edges])
            has_same_media = (sides[:, 0] == left_media) & (sides[:, 1] == right_media)
            symmetries.append(bool((has_same_media & (distance < 3 * RESOLUTION * self.size)).all()))
        return symmetries[0], symmetries[1]


class MaterialRegion(NamedTuple):
    """The chamber's interior, one layer of the wall or of a patch, or a region."""

    material: Material
    key: str = ""  # For a patch or a region, its case key and number, as error messages show them.


class _RegionLayout:
    """The material regions of a section in order of increasing precedence, and the curves that bound them."""

    def __init__(
        self, chamber: Outline, layers: Stack, patches: tuple[Patch, ...], regions: tuple[Region, ...]
    ) -> None:
        self.chamber = chamber
        self.patches = patches
        self.regions = regions
        stacks = [add_backing(layers), *(add_backing(patch.layers) for patch in patches)]
        # For each stack: the depths of the boundaries between its layers, and the index of its first layer.
        self.stack_depths = [np.cumsum([layer.thickness for layer in stack[:-1]]) for stack in stacks]
        self.stack_start_indices = []
        self.material_regions = [MaterialRegion(VACUUM)]
        for stack_index, stack in enumerate(stacks):
            self.stack_start_indices.append(len(self.material_regions))
            key = f"wall.patches: patch {stack_index}" if stack_index else ""
            self.material_regions += [MaterialRegion(layer.material, key) for layer in stack]
        self.material_regions += [
            MaterialRegion(region.material, f"regions: region {index + 1}")
            for index, region in enumerate(regions)
        ]

        outlines = [chamber, *(patch.outline for patch in patches), *(region.outline for region in regions)]
        depths = np.unique(np.concatenate(self.stack_depths))
        self.curves = Curves.join(
            [*map(Curves.from_outline, outlines), *(Curves.from_dilation(chamber, depth) for depth in depths)]
        )
        section_size = abs(self.curves.start).max()
        self.resolution = RESOLUTION * section_size
        widths = [min(outline.size.real, outline.size.imag) for outline in outlines]
        min_thickness = min([*widths, *(layer.thickness for stack in stacks for layer in stack)])
        if min_thickness < MIN_RELATIVE_THICKNESS * section_size:
            raise InputError(
                f"wall.layers, wall.patches or regions: a thickness of {min_thickness / section_size:.3g} "
                f"times the section's size is thinner than the limit, {MIN_RELATIVE_THICKNESS:g}"
            )
        # Chords then deviate from their arcs by less than a tenth of `min_thickness`.
        self.chords_per_radian = max(CHORDS_PER_RADIAN, 1.2 * np.sqrt(section_size / min_thickness))

    def locate_points(self, z: np.ndarray) -> np.ndarray:
        """Return the index into `material_regions` of the one that applies at each of the points `z`."""
        depth = compute_signed_distance(self.chamber, z)
        masks = [
            np.ones(len(z), bool),
            *(compute_signed_distance(patch.outline, z) < 0 for patch in self.patches),
        ]
        indices = np.zeros(len(z), int)
        for mask, start_index, depths in zip(masks, self.stack_start_indices, self.stack_depths, strict=True):
            indices = np.where(mask & (depth > 0), start_index + np.searchsorted(depths, depth), indices)
        for index, region in enumerate(self.regions, len(self.material_regions) - len(self.regions)):
            indices[compute_signed_distance(region.outline, z) < 0] = index
        return indices


def build_interfaces(
    chamber: Outline, layers: Stack, patches: tuple[Patch, ...], regions: tuple[Region, ...]
) -> Interfaces:
    """Return the interfaces of `chamber` with the wall `layers`, overridden by `patches` and then `regions`.

    Raise `InputError` if the origin is not in vacuum, if no field reaches a patch or a region, or if the
    section has no interface.
    """
    layout = _RegionLayout(chamber, layers, patches, regions)
    region_graph = _build_region_graph(layout)
    faces = _label_faces(region_graph, layout.chords_per_radian)
    face_regions = np.zeros(faces.max() + 1, int)
    face_regions[faces] = region_graph.sides
    face_materials = [region_graph.media[index] for index in face_regions]
    beam_face = _find_beam_face(region_graph, faces, layout)
    is_vacuum = np.array([material == VACUUM for material in face_materials])
    is_penetrable = np.array([material != PERFECT for material in face_materials])
    is_beam_vacuum = _find_connected_faces(faces, is_vacuum, beam_face)
    has_field = _find_connected_faces(faces, is_penetrable, beam_face)
    _validate_exposure(layout, region_graph.sides[has_field[faces].any(axis=1)].ravel())

    materials = list(
        dict.fromkeys(face_materials[face] for face in np.flatnonzero(has_field & ~is_beam_vacuum))
    )
    face_media = np.array([
        BEAM if is_beam_vacuum[face] else 1 + materials.index(material) if has_field[face] else CONDUCTOR
        for face, material in enumerate(face_materials)
    ])  # fmt: skip
    sides = face_media[faces]
    interfaces = replace(region_graph, sides=sides, media=(VACUUM, *materials))[sides[:, 0] != sides[:, 1]]
    if not len(interfaces):
        raise InputError("wall: the beam has nothing but vacuum around it")
    return interfaces


def _build_region_graph(layout: _RegionLayout) -> Interfaces:
    """Return the graph in which each material region of `layout` is a separate medium."""
    edges, nodes = build_arrangement(layout.curves, layout.resolution)
    midpoints, tangents = edges.evaluate_with_tangent(0.5)
    probes = midpoints + SIDE_PROBE_OFFSET * layout.resolution * tangents / abs(tangents) * [1j, -1j]
    sides = layout.locate_points(probes.ravel()).reshape(-1, 2)
    materials = tuple(region.material for region in layout.material_regions)
    return Interfaces(edges, nodes, sides, materials)[sides[:, 0] != sides[:, 1]]


def _validate_exposure(layout: _RegionLayout, exposed_indices: np.ndarray) -> None:
    """Reject a patch or region of `layout` that has no material region among `exposed_indices`."""
    exposed_keys = {layout.material_regions[index].key for index in exposed_indices}
    for region in layout.material_regions:
        if region.key and region.key not in exposed_keys:
            patch_cause = ", or does not intersect the wall" if region.key.startswith("wall") else ""
            raise InputError(
                f"{region.key}: no field can reach it. It is entirely overridden by later entries, "
                f"or lies in or behind a perfect conductor{patch_cause}"
            )


def _label_faces(graph: Interfaces, chords_per_radian: float) -> np.ndarray:
    """Return the index of the face on the left and on the right of each edge of `graph`, as (edge, 2)."""
    faces = np.zeros_like(graph.sides)
    face_count = 0
    for region_index in np.unique(graph.sides):
        edge_indices, side_indices = np.nonzero(graph.sides == region_index)
        boundary = graph.extract_boundary(region_index)
        start_nodes, end_nodes = graph.nodes[edge_indices].T
        node_labels = label_components(graph.nodes.max() + 1, start_nodes, end_nodes)
        _, edge_loops = np.unique(node_labels[start_nodes], return_inverse=True)
        chords, parent_indices, _ = boundary.subdivide_arcs(chords_per_radian)
        areas = np.bincount(edge_loops[parent_indices], cross(chords.start, chords.end))
        # A clockwise loop is a hole in the smallest anticlockwise loop around it, or in the unbounded face.
        outer_loops = np.where(areas > 0, np.arange(len(areas)), len(areas))
        holes = np.flatnonzero(areas <= 0)
        hole_points = np.array([boundary.middle[edge_loops == hole][0] for hole in holes], complex)
        for loop in sorted(np.flatnonzero(areas > 0), key=lambda loop: -areas[loop]):
            is_enclosed = (
                boundary[edge_loops == loop].compute_winding_numbers(hole_points, chords_per_radian) > 0
            )
            outer_loops[holes[is_enclosed]] = loop
        _, loop_faces = np.unique(outer_loops, return_inverse=True)
        faces[edge_indices, side_indices] = face_count + loop_faces[edge_loops]
        face_count += int(loop_faces.max()) + 1
    return faces


def _find_beam_face(graph: Interfaces, faces: np.ndarray, layout: _RegionLayout) -> int:
    """Return the index of the face that contains the origin. Raise `InputError` unless it is vacuum."""
    origin = np.zeros(1, complex)
    (region_index,) = layout.locate_points(origin)
    region = layout.material_regions[region_index]
    if region.material != VACUUM:
        raise InputError(
            f"beam.offset: the beam lies inside {region.key.partition(': ')[2] or 'the wall'} "
            f"({region.material}), but must lie in vacuum"
        )
    edge_indices, side_indices = np.nonzero(graph.sides == region_index)
    (nearest_index,), _, _ = graph.edges[edge_indices].find_nearest(origin)
    return int(faces[edge_indices[nearest_index], side_indices[nearest_index]])


def _find_connected_faces(faces: np.ndarray, is_included: np.ndarray, start_face: int) -> np.ndarray:
    """Return a mask of the faces that connect to `start_face` through those of the mask `is_included`."""
    left_faces, right_faces = faces[is_included[faces].all(axis=1)].T
    labels = label_components(len(is_included), left_faces, right_faces)
    return labels == labels[start_face]
