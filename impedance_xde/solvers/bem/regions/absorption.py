"""The power that each material absorbs, and its distribution on the wall, from the flux of E × H*."""

from collections import defaultdict

import numpy as np

from ....numerics.quadrature import build_gauss_rule, evaluate_legendre
from ....physics.interfaces import BEAM
from ....physics.materials import Material
from ....physics.operating_point import OperatingPoint
from ...protocol import Absorption
from ...symmetry import Parity, build_sign_matrix
from .boundary import MediumBoundary
from .mirror_frame import MirrorFrame
from .unknowns import MediumBasis, Unknowns

GAUSS_POINT_COUNT = 20  # Per panel. This integrates the product of any two of its polynomials exactly.


def compute_absorption(
    unknowns: Unknowns,
    bases: dict[int, MediumBasis],
    wall: MediumBoundary,
    frame: MirrorFrame,
    operating_point: OperatingPoint,
    fields: dict[Parity, np.ndarray],
) -> Absorption:
    """Return the absorbed powers, as contributions to the longitudinal Im u.

    `fields` holds the values of all `unknowns` for each parity of the beam's field. `bases` is keyed by the
    index of the medium, and `wall` is the boundary of the beam's vacuum.
    """
    power_scale = operating_point.beta_gamma**2
    power_by_material: dict[Material, float] = defaultdict(float)
    for medium in bases.keys() - {BEAM}:
        material = unknowns.mesh.panels.media[medium]
        for field in fields.values():  # Different parities are orthogonal, so their powers add.
            e, h, h_tau, e_tau = _extract_boundary_fields(unknowns, bases[medium], field)
            flux = np.vdot(h_tau, e) - np.vdot(h, e_tau)
            power_by_material[material] += float(power_scale * frame.reflection_count * flux.real)

    t, weights = build_gauss_rule(GAUSS_POINT_COUNT)
    z, _ = wall.curves.evaluate_with_tangent(t)
    lengths = wall.curves.lengths[:, None] * weights
    coefficients = np.array(
        [_extract_boundary_fields(unknowns, bases[BEAM], field) for field in fields.values()]
    )
    values = (
        coefficients.reshape(len(fields), 4, len(z), -1) @ evaluate_legendre(t, unknowns.polynomial_count).T
    )
    signs = build_sign_matrix(frame.mirrors, fields)
    e, h, h_tau, e_tau = np.tensordot(signs.T, values, 1).swapaxes(0, 1)
    outward_power = -power_scale * (h_tau.conj() * e - h.conj() * e_tau).real * weights
    return Absorption(
        dict(power_by_material),
        frame.unfold_to_beam_frame(z).ravel(),
        np.tile(lengths.ravel(), frame.reflection_count),
        outward_power.ravel(),
    )


def _extract_boundary_fields(unknowns: Unknowns, basis: MediumBasis, field: np.ndarray) -> list[np.ndarray]:
    """Return the Legendre coefficients of e, h, H_τ and E_τ on `basis`, from all unknowns in `field`."""
    offsets = np.cumsum([len(basis.axial_indices), len(basis.axial_indices), len(basis.density_indices)])
    e, h, h_tau, e_tau = np.split(field[unknowns.get_global_indices(basis)], offsets)
    return [basis.axial @ e, basis.axial @ h, basis.density @ h_tau, basis.density @ e_tau]
