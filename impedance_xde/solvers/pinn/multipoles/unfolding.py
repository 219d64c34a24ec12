"""The model that a user gets of multipoles.

It has no mirrors, and has dense layers that can learn a source.
"""

from dataclasses import replace

import numpy as np

from ...settings import NetworkSettings, Optimizer
from ...symmetry import build_sign_matrix, compute_images, list_reflections
from ..dense.initialization import create_layers
from ..dense.readout import compute_interior_weights
from ..model import Model
from ..network.network import Network
from ..pde import BeamPipe
from ..problem import Collocation, NetworkProblem, PointWeights
from ..weights import MultipoleCenters, Weights
from .discretization import Discretization

DENSE_WIDTHS = [12, 80]
INTERIOR_POINT_COUNT = 1000
MIN_WALL_POINT_COUNT = 300  # With fewer, the dense layers would meet the conditions only at the points.


def build_unfolded_model(
    folded: NetworkProblem, discretization: Discretization, weights: Weights, settings: NetworkSettings
) -> Model:
    """Return a compiled model with the same field as `weights`."""
    assert weights.operating_point
    problem, outline = replace(folded, mirrors=(False, False)), folded.problem.outline
    image_count = 2 ** sum(folded.mirrors)
    counts = discretization.training_counts
    rule = discretization.build_rule(counts * -(-MIN_WALL_POINT_COUNT // (image_count * counts.sum())))
    wall, normal = (compute_images(z, folded.mirrors).ravel() for z in (rule.points.z, rule.points.normal))
    _, wall_weights, of_conditions = rule.compute_point_weights(
        weights.operating_point, folded.problem.has_wall_part
    )
    wall_weights, *surface_impedance = (
        np.tile(item, image_count) / image_count for item in (wall_weights, *of_conditions)
    )

    data = BeamPipe(problem)
    interior = data.geom.random_points(INTERIOR_POINT_COUNT, "Hammersley") @ [1, 1j]
    area = outline.polygon.area / len(interior)
    inside = compute_interior_weights(outline, outline.compute_distance(interior), area, weights.kappa)
    data.set_points(Collocation(interior, wall, normal))
    data.set_operating_point(
        weights.operating_point, PointWeights(inside, wall_weights, tuple(surface_impedance))
    )

    centers, output = _unfold_multipoles(folded, weights)
    hidden = create_layers(problem, wall, np.tile(rule.points.length, image_count), DENSE_WIDTHS, settings)
    output = np.pad(output, [(DENSE_WIDTHS[-1] + 1, 0), (0, 0)])
    model = Model(
        data,
        Network(
            problem,
            replace(weights, hidden=hidden, activation=settings.activation, centers=centers, output=output),
        ),
    )
    model.compile(Optimizer.GAUSS_NEWTON)
    return model


def _unfold_multipoles(problem: NetworkProblem, weights: Weights) -> tuple[MultipoleCenters, np.ndarray]:
    """Return the centers with their images as further centers, and the output layer for those."""
    centers = weights.centers
    m = (np.arange(2 * centers.order + 1) + 1) // 2
    is_sine = np.diff(m, prepend=-1) == 0
    output_signs = build_sign_matrix(problem.mirrors, problem.output_parities).T
    blocks = [
        weights.output * np.outer(np.tile(x**m * np.where(is_sine, x * y, 1), len(centers)), signs)
        for (x, y), signs in zip(list_reflections(problem.mirrors), output_signs, strict=True)
    ]
    positions = compute_images(centers.positions, problem.mirrors).ravel()
    return MultipoleCenters(positions, np.tile(centers.depths, len(blocks)), centers.order), np.vstack(blocks)
