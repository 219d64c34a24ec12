"""The panels on the interfaces, each with a polynomial order, and the operations that refine them.

With mirror symmetry, the panels cover only the fundamental domain.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from ....geometry.arrangement import label_components
from ....geometry.curves import Curves
from ....physics.beams import BeamProfile
from ....physics.interfaces import RESOLUTION, Interfaces
from ...symmetry import Mirrors
from .mirror_frame import MirrorFrame

MIN_ORDER = 3  # The error estimate uses the two highest degrees.
CORNER_ORDER = 4  # The highest order of a panel that has just been graded towards a corner.
MAX_PANEL_ANGLE = np.pi / 3  # The angle by which the tangent may turn along an initial panel.
THIN_LAYER_RATIO = 0.1  # Distance over panel length, below which two interfaces get matching panels.
MIN_PANEL_FRACTION = 1000 * RESOLUTION  # Of the section's size. Shorter panels are not split.
MAX_CORNER_LENGTH_RATIO = 6.0  # Between the panels that meet at a graded corner.

# Thresholds for `InterfaceMesh.corner_angles`, in radians. The mesh is graded geometrically towards shallow
# and sharp corners (Gui and Babuška, 1986).
MIN_SINGULAR_ANGLE = 1e-4  # At a smaller angle, the singularity of the fields is negligible.
MIN_SHALLOW_CORNER_ANGLE = 0.02
MIN_SHARP_CORNER_ANGLE = 0.3
SHALLOW_GRADING_RATIO = 0.03
SHARP_GRADING_RATIO = 0.2


@dataclass(frozen=True, eq=False)
class InterfaceMesh:
    """Panels and their orders. Arrays of shape (panel, 2) describe the start and the end of each panel."""

    panels: Interfaces
    orders: np.ndarray  # The degree of E_z and H_z on each panel. That of H_τ and E_τ is one less.
    corner_angles: np.ndarray  # (panel, 2): |α - π|, for the widest angle α between interfaces at the node.
    is_junction: np.ndarray  # (panel, 2): whether three or more interfaces meet at the node.

    @classmethod
    def build_initial(
        cls, interfaces: Interfaces, frame: MirrorFrame, beam: BeamProfile, unknown_count: int, max_order: int
    ) -> InterfaceMesh:
        """Mesh `interfaces` finely enough to resolve the field of `beam`, in the coordinates of `frame`.

        The uniform order is at most `max_order`, and aims at `unknown_count` unknowns per field.
        """
        has_x_mirror, has_y_mirror = frame.mirrors
        panels = _cut_at_mirror_axes(interfaces.transform_coordinates(-frame.beam_position), frame.mirrors)
        mesh = cls(panels, np.full(len(panels), MIN_ORDER), *_classify_nodes(panels))
        midpoints = panels.edges.middle
        mesh = mesh[((midpoints.real > 0) | (not has_x_mirror)) & ((midpoints.imag > 0) | (not has_y_mirror))]

        def compute_max_length(z: np.ndarray) -> np.ndarray:
            return 2 * beam.estimate_length_scale(frame.unfold_to_beam_frame(z)).min(axis=0)

        while (is_too_long := mesh.curves.find_oversized(compute_max_length, MAX_PANEL_ANGLE)).any():
            mesh = mesh.bisect_panels(np.flatnonzero(is_too_long))
        mesh = mesh.align_thin_layers()
        return mesh.with_orders(np.full(len(mesh), np.clip(unknown_count // len(mesh), MIN_ORDER, max_order)))

    def __len__(self) -> int:
        return len(self.panels)

    def __getitem__(self, index: np.ndarray) -> InterfaceMesh:
        return InterfaceMesh(
            self.panels[index], self.orders[index], self.corner_angles[index], self.is_junction[index]
        )

    @property
    def curves(self) -> Curves:
        return self.panels.edges

    @property
    def polynomial_count(self) -> int:
        """The number of Legendre polynomials that the highest order needs."""
        return int(self.orders.max()) + 1

    @property
    def is_singular(self) -> np.ndarray:
        """Whether each end of each panel is a corner or a junction, with shape (panel, 2)."""
        return (self.corner_angles > 0) | self.is_junction

    @property
    def is_sharp(self) -> np.ndarray:
        """Whether each end of each panel is a sharp corner or a junction, with shape (panel, 2)."""
        return (self.corner_angles > MIN_SHARP_CORNER_ANGLE) | self.is_junction

    def with_orders(self, orders: np.ndarray) -> InterfaceMesh:
        """Return the mesh with `orders`. Panels on opposite faces of a thin layer get their highest order."""
        labels = self._thin_layer_labels
        max_orders = np.zeros(len(self), int)
        np.maximum.at(max_orders, labels, orders)
        mesh = InterfaceMesh(self.panels, max_orders[labels], self.corner_angles, self.is_junction)
        vars(mesh)["_thin_layer_labels"] = labels  # The panels are the same, so the cached value holds.
        return mesh

    @cached_property
    def _thin_layer_labels(self) -> np.ndarray:
        """A label for each panel, which is equal for panels on opposite faces of a thin layer."""
        midpoints = self.curves.middle
        lengths = self.curves.lengths
        is_close = abs(midpoints[:, None] - midpoints) < THIN_LAYER_RATIO * np.minimum.outer(lengths, lengths)
        return label_components(len(self), *np.nonzero(is_close))

    def cut_panels(self, indices: np.ndarray, t: np.ndarray) -> InterfaceMesh:
        """Return the mesh with a new node at each parameter `t` of the panels `indices`, which may repeat."""
        panels, parent = self.panels.cut(indices, t)
        is_existing_node = panels.nodes == self.panels.nodes[parent]
        return InterfaceMesh(
            panels,
            self.orders[parent],
            self.corner_angles[parent] * is_existing_node,
            self.is_junction[parent] & is_existing_node,
        )

    def bisect_panels(self, indices: np.ndarray) -> InterfaceMesh:
        return self.cut_panels(indices, np.full(len(indices), 0.5))

    def refine_panels(self, is_marked: np.ndarray, level_counts: np.ndarray) -> InterfaceMesh:
        """Bisect the panels where `is_marked`, or grade them towards a corner at which they end.

        A sharp corner gets the panel's value of `level_counts` cuts, and a shallow corner one. Much longer
        panels at that corner are graded too, since their outer Gauss rules could not resolve the short ones.
        """
        lengths = self.curves.lengths
        nodes = self.panels.nodes
        is_marked = is_marked & (lengths > MIN_PANEL_FRACTION * self.panels.size)
        ratios = np.where(self.is_sharp, SHARP_GRADING_RATIO, SHALLOW_GRADING_RATIO)
        is_corner = self.corner_angles > MIN_SHALLOW_CORNER_ANGLE
        cut_counts = is_marked[:, None] * np.where(self.is_sharp, level_counts[:, None], is_corner)
        min_lengths = np.full(nodes.max() + 1, np.inf)  # At each node, after grading.
        np.minimum.at(min_lengths, nodes, np.where(cut_counts, lengths[:, None] * ratios**cut_counts, np.inf))
        excess_ratios = np.maximum(lengths[:, None] / min_lengths[nodes] / MAX_CORNER_LENGTH_RATIO, 1)
        cut_counts = np.maximum(cut_counts, np.ceil(np.log(excess_ratios) / -np.log(ratios)))
        indices, t = [], []
        for panel in np.flatnonzero(is_marked | cut_counts.any(axis=1)):
            start_offsets, end_offsets = (
                ratio ** np.arange(1, count + 1)
                for ratio, count in zip(ratios[panel], cut_counts[panel], strict=True)
            )
            cuts = [*start_offsets, *(1 - end_offsets)] or [0.5]
            indices += [panel] * len(cuts)
            t += cuts
        mesh = self.cut_panels(np.array(indices, int), np.array(t)).align_thin_layers()
        is_graded = np.isin(mesh.panels.nodes, nodes[cut_counts > 0]).any(axis=1)
        return mesh.with_orders(np.where(is_graded, np.minimum(mesh.orders, CORNER_ORDER), mesh.orders))

    def align_thin_layers(self) -> InterfaceMesh:
        """Return the mesh with each node projected onto the panels that pass close to it.

        The fields on the two faces of a thin layer are nearly equal, and only matching panels represent that.
        """
        mesh = self
        while True:
            curves = mesh.curves
            _, first_occurrence = np.unique(mesh.panels.nodes.T, return_index=True)
            positions = np.r_[curves.start, curves.end][first_occurrence]
            node, panel = curves.find_nearby_pairs(positions, THIN_LAYER_RATIO * curves.lengths)
            t, distance = curves[panel].project_points(positions[node])
            lengths = curves.lengths[panel]
            min_spacing = np.maximum(2 * distance, MIN_PANEL_FRACTION * self.panels.size / 10) / lengths
            is_interior = np.minimum(t, 1 - t) > min_spacing
            cuts = np.flatnonzero((distance < THIN_LAYER_RATIO * lengths) & is_interior)
            cuts = cuts[np.lexsort([t[cuts], panel[cuts]])]
            if not len(cuts):
                return mesh
            spacing = np.diff(2 * panel[cuts] + t[cuts])  # At least 1 between different panels.
            is_distinct = spacing > np.maximum(min_spacing[cuts][1:], min_spacing[cuts][:-1])
            cuts = cuts[np.r_[True, is_distinct]]
            mesh = mesh.cut_panels(panel[cuts], t[cuts])


def _cut_at_mirror_axes(interfaces: Interfaces, mirrors: Mirrors) -> Interfaces:
    """Cut `interfaces` where they cross an axis of `mirrors`, by Newton's method, starting on the chord."""
    min_distance = 3 * RESOLUTION * interfaces.size
    for normal in compress((1, 1j), mirrors):
        start, end = (interfaces.edges.start / normal).real, (interfaces.edges.end / normal).real
        indices = np.flatnonzero((start * end < 0) & (np.minimum(abs(start), abs(end)) > min_distance))
        t = (start[indices] / (start - end)[indices])[:, None]
        for _ in range(6):
            z, tangent = interfaces.edges[indices].evaluate_with_tangent(t)
            t = t - (z / normal).real / (tangent / normal).real
        interfaces, _ = interfaces.cut(indices, t[:, 0])
    return interfaces


def _classify_nodes(interfaces: Interfaces) -> tuple[np.ndarray, np.ndarray]:
    """Return the arrays `corner_angles` and `is_junction` of a mesh whose panels are `interfaces`."""
    nodes = interfaces.nodes.ravel()
    directions = np.angle(
        interfaces.edges.evaluate_tangent([0.0, 1.0]) * [1, -1]
    ).ravel()  # Away from the node.
    permutation = np.lexsort([directions, nodes])
    nodes, directions = nodes[permutation], directions[permutation]
    is_last = np.diff(nodes, append=-1) != 0
    next_index = np.where(is_last, np.searchsorted(nodes, nodes), np.arange(len(nodes)) + 1)
    max_angles = np.zeros(nodes.max() + 1)
    np.maximum.at(max_angles, nodes, directions[next_index] - directions + 2 * np.pi * is_last)
    corner_angles = abs(max_angles - np.pi)
    corner_angles = np.where(corner_angles > MIN_SINGULAR_ANGLE, corner_angles, 0)
    return corner_angles[interfaces.nodes], (np.bincount(nodes) > 2)[interfaces.nodes]
