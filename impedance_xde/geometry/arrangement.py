"""The planar arrangement of curves that cross, touch or overlap: edges that meet only at their endpoints.

Throughout, `resolution` is the distance below which two points are treated as identical.
"""

import numpy as np
import shapely
from scipy import sparse

from .curves import Curves
from .outline import convert_to_xy, cross

NEWTON_ITERATION_COUNT = 10
MIN_CROSSING_ANGLE = 1e-6  # In radians. Curves that meet at a smaller angle touch or overlap.


def build_arrangement(curves: Curves, resolution: float) -> tuple[Curves, np.ndarray]:
    """Return the distinct edges of `curves`, and the indices of their start and end nodes as (edge, 2)."""
    curves = curves[curves.lengths > resolution].refine(lambda z: np.full(z.shape, np.inf), np.pi / 2)
    vertices = np.r_[curves.start, curves.end, _find_crossings(curves, resolution)]
    _, distinct_vertices = np.unique(cluster_points(vertices, resolution), return_index=True)
    edges = _cut_at_points(curves, vertices[distinct_vertices], resolution)
    labels = cluster_points(np.r_[edges.start, edges.end, edges.middle], 3 * resolution).reshape(3, -1).T
    nodes, midpoint_labels = labels[:, :2], labels[:, 2]
    edge_keys = np.column_stack([np.sort(nodes, axis=1), midpoint_labels])
    _, distinct_edges = np.unique(edge_keys, axis=0, return_index=True)
    distinct_edges = distinct_edges[nodes[distinct_edges, 0] != nodes[distinct_edges, 1]]
    return edges[distinct_edges], nodes[distinct_edges]


def _cut_at_points(curves: Curves, z: np.ndarray, resolution: float) -> Curves:
    """Return `curves`, cut wherever one of the points `z` lies on a curve and not at an endpoint."""
    point_indices, curve_indices = curves.find_nearby_pairs(z, resolution)
    points = z[point_indices]
    t, distance = curves[curve_indices].project_points(points)
    endpoint_distance = np.minimum(
        abs(points - curves.start[curve_indices]), abs(points - curves.end[curve_indices])
    )
    is_cut = (distance < resolution) & (endpoint_distance > resolution)
    edges, _ = curves.cut(curve_indices[is_cut], t[is_cut])
    return edges


def cluster_points(z: np.ndarray, resolution: float) -> np.ndarray:
    """Return a cluster label for each of the points `z`. Points within `resolution` have the same label."""
    from scipy.spatial import KDTree

    pairs = KDTree(convert_to_xy(z)).query_pairs(resolution, output_type="ndarray")
    return label_components(len(z), pairs[:, 0], pairs[:, 1])


def label_components(node_count: int, start_nodes: np.ndarray, end_nodes: np.ndarray) -> np.ndarray:
    """Return the label of the connected component of each of the `node_count` nodes of an undirected graph.

    Edge i joins the nodes `start_nodes[i]` and `end_nodes[i]`.
    """
    adjacency = sparse.coo_array(
        (np.ones(len(start_nodes)), (start_nodes, end_nodes)), (node_count, node_count)
    )
    _, labels = sparse.csgraph.connected_components(adjacency, directed=False)
    return labels


def _find_crossings(curves: Curves, resolution: float) -> np.ndarray:
    """Return the points at which `curves` cross, by Newton's method from each pair of nearby chords."""
    pieces, parent_indices, _ = curves.subdivide_arcs()
    chords = shapely.linestrings(convert_to_xy(np.stack([pieces.start, pieces.end], axis=1)))
    sagitta = abs(pieces.middle - (pieces.start + pieces.end) / 2)
    first_indices, second_indices = shapely.STRtree(chords).query(chords, "dwithin", 3 * sagitta + resolution)
    has_distinct_parents = parent_indices[first_indices] != parent_indices[second_indices]
    first_pieces = pieces[first_indices[has_distinct_parents]]
    second_pieces = pieces[second_indices[has_distinct_parents]]
    s, t = np.full((2, len(first_pieces), 1), 0.5)
    for _ in range(NEWTON_ITERATION_COUNT):
        x, dx = first_pieces.evaluate_with_tangent(s)
        y, dy = second_pieces.evaluate_with_tangent(t)
        is_crossing = abs(cross(dx, dy)) > MIN_CROSSING_ANGLE * abs(dx * dy)
        determinant = np.where(is_crossing, cross(dx, dy), np.inf)
        s = np.clip(s + cross(y - x, dy) / determinant, 0, 1)
        t = np.clip(t + cross(y - x, dx) / determinant, 0, 1)
    # At a tangency, Newton's method converges only linearly. Scaling by the angle rejects such points.
    has_converged = abs(y - x) < resolution * np.minimum(abs(cross(dx, dy) / (dx * dy)), 1)
    return x[is_crossing & has_converged]
