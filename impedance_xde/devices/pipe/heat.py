"""The distribution of a fill's power over the materials and the wall of a cross-section.

The distribution varies slowly with frequency. The fields are therefore solved at a few frequencies only: the
nodes of the Gauss rule whose weight function is the spectrum of the power.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from ...fill.fill import Fill
from ...fill.lines import LineSet
from ...geometry.shapes import build_rectangle
from ...impedance.broadband import BroadbandImpedance
from ...impedance.error_budget import HEAT_TOLERANCE
from ...impedance.spectrum import Spectrum
from ...numerics.quadrature import build_discrete_gauss_rule
from ...numerics.underflow import UNDERFLOW_THRESHOLD
from ...physics.components import Component, Part
from ...physics.materials import Patch
from ...physics.problem import WALL, WallModel
from ...physics.section import Section
from ...solvers.bem.regions.solver import RegionElements
from ...solvers.protocol import Absorption
from ...solvers.settings import Settings
from ..heat_distribution import HeatDistribution
from .model import PipeModel

NODE_COUNTS = (5, 3)  # Of two Gauss rules, whose difference is the error.
SINGLE_MATERIAL_NODE_COUNTS = (2,)  # With one material, only the distribution along the wall is computed.
BINS_PER_DECADE = 200
PLATE_EDGE_FRACTION = 0.8  # Of the rectangle that represents plates. The power beyond counts as error.
POINT_CHUNK_SIZE = 500


def compute_heat_distribution(pipe: PipeModel, fill: Fill, spectrum: Spectrum) -> HeatDistribution:
    """`spectrum` is that of the wall part. Past the limits of the solver, all materials form one entry."""
    materials = pipe.section.materials
    names = [material.name or str(material) for material in materials]
    undivided = HeatDistribution(np.array([" and ".join(names)]), np.ones(1), np.zeros(1))
    closed_pipe = replace(pipe, section=_close_plates(pipe.section))
    problem = closed_pipe.build_problem((Component.LONGITUDINAL,), False, WallModel.EXACT)
    solver = RegionElements(problem, Settings(HEAT_TOLERANCE))
    log_frequency, power = _compute_power_spectrum(fill, spectrum)
    if solver.get_unsupported_reason() or not len(power):
        return undivided
    node_counts = NODE_COUNTS if len(materials) > 1 else SINGLE_MATERIAL_NODE_COUNTS
    rules = [build_discrete_gauss_rule(log_frequency, power, count) for count in node_counts]
    points = closed_pipe.build_operating_points(
        np.exp(np.concatenate([nodes for nodes, _ in rules])), spectrum.beta_gamma
    )
    if not solver.can_resolve(points).all():
        return undivided

    absorptions = []
    relative_errors = []
    mesh = None
    for row in range(len(points)):
        solution = solver.solve(points.get_point(row), _compute_resistance_tolerance, mesh)
        assert solution.absorption
        mesh = solution.state
        absorptions.append(solution.absorption())
        relative_errors.append(
            solution.errors[WALL].item() / (abs(solution.values[WALL].imag.item()) + UNDERFLOW_THRESHOLD)
        )

    node_fractions = np.array(
        [[absorption.by_material.get(material, 0.0) for material in materials] for absorption in absorptions]
    )
    node_fractions /= node_fractions.sum(axis=1, keepdims=True) + UNDERFLOW_THRESHOLD
    weights = rules[0][1]
    node_count = len(weights)
    fractions = weights @ node_fractions[:node_count]
    z, lengths, density = _average_wall_density(absorptions[:node_count], weights)
    errors = np.zeros(1)
    if len(materials) > 1:
        is_at_edge = pipe.section.is_plates & (abs(z.real) > PLATE_EDGE_FRACTION * abs(z.real).max())
        quadrature_error = abs(fractions - rules[1][1] @ node_fractions[node_count:])
        errors = (
            quadrature_error + weights @ relative_errors[:node_count] + (density * lengths * is_at_edge).sum()
        )
    distance = pipe.wall_distance
    return HeatDistribution(
        np.array(names),
        fractions,
        errors,
        pipe.beam_centre + distance * z,
        distance * lengths,
        density / distance,
    )


def _compute_resistance_tolerance(values: np.ndarray) -> np.ndarray:
    """The wall part's tolerance is relative to Im u, which is proportional to Re Z."""
    indirect, wall = values
    return HEAT_TOLERANCE * np.array([abs(indirect), abs(wall.imag) + HEAT_TOLERANCE * abs(wall)])


def _close_plates(section: Section) -> Section:
    """Return plates as the wide rectangle that is their outline, and any other section unchanged."""
    if section.lower_layers is None:
        return section
    if section.lower_layers == section.layers:
        return replace(section, lower_layers=None)
    outline = section.outline
    half_size = 10 * outline.size.real
    lower_half = build_rectangle(half_size, half_size).transform_coordinates(
        1j * half_size - outline.centre, 1
    )
    return Section(outline, section.layers, (Patch(lower_half, section.lower_layers),))


def _compute_power_spectrum(fill: Fill, spectrum: Spectrum) -> tuple[np.ndarray, np.ndarray]:
    """Return the natural logarithm of the frequency, and the power per metre, of narrow bins of lines."""
    wall = BroadbandImpedance({Part.WALL: spectrum})
    pattern_spectrum = fill.bunch_current**2 * fill.compute_pattern_spectrum()
    power_by_bin: dict[int, float] = defaultdict(float)
    for frequency, weight, parts in LineSet(
        wall, Component.LONGITUDINAL, fill, fill.slot_count
    ).generate_lines():
        power = 2 * weight * fill.compute_bunch_spectrum(frequency) * parts[Part.WALL].value.real
        power *= pattern_spectrum.reshape(-1, power.shape[1]).sum(
            axis=0
        )  # An integral's nodes serve all modes.
        is_positive = frequency > 0
        bins, inverse = np.unique(
            np.rint(BINS_PER_DECADE * np.log10(frequency[is_positive])), return_inverse=True
        )
        for index, bin_power in zip(bins, np.bincount(inverse, power[is_positive]), strict=True):
            power_by_bin[index] += bin_power
    bins, powers = np.array([*power_by_bin.items()]).reshape(-1, 2).T
    is_significant = powers > 1e-7 * powers.sum()
    return bins[is_significant] * np.log(10) / BINS_PER_DECADE, powers[is_significant]


def _average_wall_density(
    absorptions: list[Absorption], weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the points and lengths of the last and finest mesh, and the mean fraction per length there."""
    finest = absorptions[-1]
    chunks = np.array_split(finest.z, len(finest.z) // POINT_CHUNK_SIZE + 1)
    density = np.zeros(len(finest.z))
    for absorption, weight in zip(absorptions, weights, strict=True):
        nearest = np.concatenate([abs(chunk[:, None] - absorption.z).argmin(axis=1) for chunk in chunks])
        density += (
            weight
            * (absorption.power_fractions / absorption.lengths)[nearest]
            / (absorption.power_fractions.sum() + UNDERFLOW_THRESHOLD)
        )
    return finest.z, finest.lengths, density
