"""The four layer potentials of the Legendre polynomials on a set of panels, at a set of target points.

If a target is close to a panel, a sinh substitution grades the rule about the panel's nearest point (Johnston
and Elliott, Int. J. Numer. Meth. Eng. 62, 564, 2005). That resolves the singularity, an arbitrarily thin
layer, and a kernel that decays within a skin depth.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ....geometry.curves import Curves
from ....geometry.outline import cross
from ....numerics.bessel import tabulate_green_function
from ....numerics.quadrature import build_gauss_rule, build_logarithmic_weights, evaluate_legendre

OPERATOR_COUNT = 4
# The indices of the operators V, N, C and K, which `equations` defines.
SINGLE_LAYER, NORMAL_NORMAL, TANGENT_NORMAL, DOUBLE_LAYER = range(OPERATOR_COUNT)
BAND_RATIO = 8.0  # One set of rules serves all wavenumbers within this ratio.
MIN_FAR_RATIO = 1.0  # Distance over panel length, from which a standard Gauss rule is sufficient.
POINTS_PER_DIGIT = 0.4  # Per unit of the range of the sinh substitution, for ν with the phase of a metal.
MAX_SERIES_STEP = 1e-4  # In t. Closer to a target on the same panel, a series avoids cancellation in x - y.
POINT_COUNT_MULTIPLE = 8  # Graded rules are rounded up to a multiple of this many points.


class WavenumberBand(NamedTuple):
    """The rounded properties of ν that determine the quadrature rules."""

    max_modulus: float  # An upper bound of |ν|.
    cutoff_distance: float  # Beyond this distance, the kernel is negligible.
    panel_phase: int  # Radians of a propagating wave along the longest panel.

    @classmethod
    def from_wavenumber(
        cls, nu: complex, diameter: float, panel_phase: float, digits: float
    ) -> WavenumberBand:
        """Return the band of `nu` for `digits` digits. All |ν| below 1/`diameter` of the medium share one."""
        modulus_exponent = np.ceil(np.log(max(abs(nu) * diameter, 1)) / np.log(BAND_RATIO))
        decay_exponent = np.floor(np.log(max(nu.real * diameter, 1)) / np.log(BAND_RATIO))
        min_decay_rate = BAND_RATIO**decay_exponent / diameter
        return cls(
            BAND_RATIO**modulus_exponent / diameter,
            np.log(10) * (digits + 1) / min_decay_rate,
            4 * int(np.ceil(panel_phase / 4 - 0.25)),
        )


class Targets(NamedTuple):
    """The points at which the potentials are evaluated. Each array has shape (target,)."""

    z: np.ndarray
    tangent: np.ndarray  # dz/dt, oriented with the medium on its left.
    panel: np.ndarray  # The index of the panel that contains the target, or -1.
    t: np.ndarray  # The target's parameter on that panel.


class QuadratureRule(NamedTuple):
    """Rules with equal numbers of nodes, for pairs of a target and a panel."""

    target: np.ndarray  # Indices, with shape (pair,).
    panel: np.ndarray  # Indices, with shape (pair,).
    r: np.ndarray  # Distances, with shape (pair, node).
    log_r: np.ndarray
    # The factors of G in the kernels of N and C, and of -r dG/dr in that of K, with shape (3, pair, node).
    geometry_factors: np.ndarray
    # Weights times polynomials, with shape (pair, node, degree), or (node, degree) if all pairs share them.
    weights: np.ndarray


class LayerPotentials:
    """The quadrature rules from a set of panels to a set of targets, for one band of wavenumbers."""

    def __init__(
        self,
        targets: Targets,
        panels: Curves,
        orientation: np.ndarray,
        polynomial_count: int,
        band: WavenumberBand,
        digits: float,
    ) -> None:
        """Build rules for `polynomial_count` polynomials on each of `panels`, accurate to `digits` digits.

        `orientation` is 1 for a panel that has the medium on its left, and otherwise -1.
        """
        self.targets = targets
        self.panels = panels
        self.orientation = orientation
        self.polynomial_count = polynomial_count
        self.digits = digits
        lengths = panels.lengths
        is_near = np.zeros((len(targets.z), len(panels)), bool)
        is_near[
            panels.find_nearby_pairs(targets.z, np.minimum(MIN_FAR_RATIO * lengths, band.cutoff_distance))
        ] = True
        is_within_cutoff = abs(targets.z[:, None] - panels.middle) < band.cutoff_distance + lengths / 2
        is_within_cutoff &= MIN_FAR_RATIO * lengths < band.cutoff_distance
        node_count = max(polynomial_count + 1, int(digits / 1.5 + polynomial_count / 2) + 1)
        node_count += band.panel_phase // 2
        rules = [
            self._build_standard_rule(is_within_cutoff & ~is_near, node_count),
            *self._generate_graded_rules(is_near, band, node_count),
        ]
        self.rules = [rule for rule in rules if len(rule.target)]
        self.min_distance = min(rule.r.min() for rule in self.rules)
        self.max_distance = max(rule.r.max() for rule in self.rules)

    def _build_standard_rule(self, is_selected: np.ndarray, node_count: int) -> QuadratureRule:
        """Return Gauss rules of `node_count` nodes for the mask `is_selected`, of shape (target, panel)."""
        target, panel = np.nonzero(is_selected)
        t, dt = build_gauss_rule(node_count)
        z, tangent = self.panels.evaluate_with_tangent(t)
        r, factors = self._compute_geometry(target, panel, z[panel], tangent[panel])
        weights = dt[:, None] * evaluate_legendre(t, self.polynomial_count)
        return QuadratureRule(target, panel, r, np.log(r), factors, weights)

    def _generate_graded_rules(
        self, is_selected: np.ndarray, band: WavenumberBand, min_node_count: int
    ) -> Iterator[QuadratureRule]:
        """Yield graded rules for the mask `is_selected`, of shape (target, panel), grouped by node count.

        Each pair has a rule on either side of the panel's nearest point to the target.
        """
        target, panel = np.nonzero(is_selected)
        nearest_t, distance = self.panels[panel].project_points(self.targets.z[target])
        is_on_panel = self.targets.panel[target] == panel
        nearest_t[is_on_panel] = self.targets.t[target[is_on_panel]]
        lengths = self.panels.lengths[panel]
        # For a target on the panel, grading down to this length gives an error of 10^-digits.
        min_length = 10 ** (1.5 - 0.7 * self.digits) * np.minimum(lengths, 1 / band.max_modulus)
        t_scale = np.where(is_on_panel, min_length, np.maximum(distance, 1e-3 * min_length)) / lengths

        pair_of_side = np.tile(np.arange(len(panel)), 2)
        direction = np.repeat([-1.0, 1.0], len(panel))
        t_range = np.minimum(
            np.r_[nearest_t, 1 - nearest_t], 2 * band.cutoff_distance / lengths[pair_of_side]
        )
        sinh_range = np.arcsinh(t_range / t_scale[pair_of_side])
        node_counts = min_node_count + POINTS_PER_DIGIT * self.digits * np.maximum(sinh_range - 0.5, 0)
        node_counts = POINT_COUNT_MULTIPLE * np.ceil(node_counts / POINT_COUNT_MULTIPLE).astype(int)
        node_counts *= t_range > 0
        for node_count in np.unique(node_counts[node_counts > 0]):
            sides = np.flatnonzero(node_counts == node_count)
            pairs = pair_of_side[sides]
            u, du = build_gauss_rule(node_count)
            du = np.where(is_on_panel[pairs, None], build_logarithmic_weights(node_count), du)
            argument = sinh_range[sides, None] * u
            t_step = (direction[sides] * t_scale[pairs])[:, None] * np.sinh(argument)
            t = nearest_t[pairs, None] + t_step
            z, tangent = self.panels[panel[pairs]].evaluate_with_tangent(t)
            needs_series = is_on_panel[pairs, None] & (abs(t_step) < MAX_SERIES_STEP)
            r, factors = self._compute_geometry(target[pairs], panel[pairs], z, tangent, needs_series, t_step)
            dt = (t_scale[pairs] * sinh_range[sides])[:, None] * np.cosh(argument) * du
            weights = dt[..., None] * evaluate_legendre(t, self.polynomial_count)
            yield QuadratureRule(target[pairs], panel[pairs], r, np.log(r), factors, weights)

    def _compute_geometry(
        self,
        target: np.ndarray,
        panel: np.ndarray,
        z: np.ndarray,
        tangent: np.ndarray,
        needs_series: np.ndarray | None = None,
        t_step: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return `r` and `geometry_factors` of a rule whose nodes `z` and `tangent` have shape (pair, node).

        Where `needs_series` is set, they are expanded in `t_step`, the node's offset from the target.
        """
        displacement = self.targets.z[target, None] - z
        tangent_x = self.targets.tangent[target, None]
        tangent_y = tangent * self.orientation[panel, None]
        r = abs(displacement)
        if needs_series is not None and t_step is not None:
            r = np.where(needs_series, abs(t_step * (tangent_x + tangent_y)) / 2, r)
        product = tangent_x.conj() * tangent_y
        factors = np.array([product.real, product.imag, cross(displacement, tangent_y) / r**2])
        if needs_series is not None and needs_series.any():
            curvature = (
                self.panels[panel].compute_curvature(self.targets.t[target, None])
                * self.orientation[panel, None]
            )
            np.copyto(factors[DOUBLE_LAYER - 1], -curvature * abs(tangent_y) / 2, where=needs_series)
        return r, factors

    def evaluate(self, nu: complex) -> np.ndarray:
        """Return the potentials at the wavenumber `nu`, with shape (operator, target, panel, degree)."""
        green_function = tabulate_green_function(nu, self.min_distance, self.max_distance, self.digits)
        dtype = complex if nu.imag else float
        target_count, panel_count = len(self.targets.z), len(self.panels)
        result = np.zeros((OPERATOR_COUNT, target_count * panel_count, self.polynomial_count), dtype)
        for rule in self.rules:
            green, radial_derivative = green_function(rule.r, rule.log_r)
            factors = rule.geometry_factors
            kernels = np.empty((OPERATOR_COUNT, *rule.r.shape), dtype)
            kernels[SINGLE_LAYER] = green
            np.multiply(factors[: DOUBLE_LAYER - 1], green, out=kernels[NORMAL_NORMAL:DOUBLE_LAYER])
            np.multiply(factors[DOUBLE_LAYER - 1], radial_derivative, out=kernels[DOUBLE_LAYER])
            pairs = rule.target * panel_count + rule.panel
            if rule.weights.ndim == 2:
                integrals = kernels.reshape(-1, len(rule.weights)) @ rule.weights
                result[:, pairs] = integrals.reshape(OPERATOR_COUNT, len(pairs), -1)
            else:  # A pair may occur twice, once for each side.
                np.add.at(result.transpose(1, 0, 2), pairs, kernels.transpose(1, 0, 2) @ rule.weights)
        return result.reshape(OPERATOR_COUNT, target_count, panel_count, self.polynomial_count)
