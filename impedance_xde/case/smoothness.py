"""The keys of a scan along which the response is analytic and free of narrow features."""

import re
from collections.abc import Collection

import numpy as np

from ..devices.request import ResponseRequest
from ..physics.constants import LIGHT_SPEED
from ..physics.materials import VACUUM, Material, compute_surface_impedance
from ..physics.problem import WallModel
from ..physics.section import Section
from ..solvers.methods import METHODS
from .case import Case

SIZE_KEY = re.compile(r"chamber\.(radius|width|height)")
ENERGY_KEY = re.compile(r"beam\.(gamma|beta|kinetic_energy)(\.0)?")
SCALE_KEY = re.compile(
    r"wall\.(lower_)?layers\.\d+\.(thickness|conductivity|resistivity)"
    r"|materials\..+\.(conductivity|resistivity)"
    r"|output\.length"
)
# The other shapes gain or lose sides as their sizes change.
FIXED_TOPOLOGY_SHAPES = ("circle", "ellipse", "rectangle", "plates")
MIN_CLEARANCE_IN_SIGMAS = 6.0  # Closer than this, the charge beyond the wall varies steeply with the size.

MAX_WAKE_FREQUENCY = 1e13  # Hz. The spectrum of a point charge's wake is unbounded.
SAMPLES_PER_DECADE = 8
MIN_METAL_PERMITTIVITY = 100.0  # |ε|, relative.
# Of a layer's radial wavenumber: 45° for the skin effect, 90° for a wave.
MAX_DIFFUSIVE_PHASE = np.radians(80)
MAX_DAMPED_PHASE = np.radians(60)  # Of the surface impedance ζ. A wall resonance then has Q < 1.
MAX_WALL_COUPLING = 0.5  # k₀ |ζ| times the half-size. The lowest wall resonance is at about 2.


def is_smooth_key(key: str, cases: Collection[Case]) -> bool:
    """Return whether `key` may be interpolated among `cases`, provided that each `has_smooth_wall`."""
    if SIZE_KEY.fullmatch(key):
        return all(map(_is_smooth_in_size, cases))
    return bool(ENERGY_KEY.fullmatch(key) or SCALE_KEY.fullmatch(key))


def _is_smooth_in_size(case: Case) -> bool:
    """Return whether the shape has a fixed topology, and the beam is far from the singularity at the wall."""
    assert case.chamber
    beam = case.beam
    if case.chamber.shape not in FIXED_TOPOLOGY_SHAPES or beam.emittance:
        return False
    clearance = beam.compute_clearance(case.build_section())
    return clearance >= max(abs(beam.centre), MIN_CLEARANCE_IN_SIGMAS * max(beam.sigma or [0.0]))


def has_smooth_wall(case: Case, request: ResponseRequest) -> bool:
    """Return whether the wall of `case` is uniform metal with no resonance in the band that it uses."""
    section = case.build_section()
    method = METHODS.get(request.method)
    is_exact = case.wall.wall_model is not WallModel.SURFACE_IMPEDANCE and not (
        method and WallModel.EXACT not in method.wall_models
    )
    if not (is_exact or section.is_perfect):  # Model errors are not interpolated.
        return False
    if (
        section.patches
        or section.regions
        or any(material.measured_properties for material in section.materials)
    ):
        return False
    layers = [layer for stack in section.stacks for layer in stack]
    if any(layer.material == VACUUM and np.isfinite(layer.thickness) for layer in layers):
        return False
    frequency = _sample_frequencies(request)
    are_metals = all(_is_metal(material, frequency) for material in section.materials)
    return are_metals and not _detect_wall_resonance(section, frequency)


def _sample_frequencies(request: ResponseRequest) -> np.ndarray:
    """Return frequencies in Hz that cover the rows of `request` and the spectra of its wakes."""
    lowest = request.frequency.min()
    highest = max(request.frequency.max(), min(request.max_frequency, MAX_WAKE_FREQUENCY))
    if request.timings:
        lowest = min(lowest, 1.0)
    return np.geomspace(lowest, highest, int(SAMPLES_PER_DECADE * np.log10(highest / lowest)) + 2)


def _is_metal(material: Material, frequency: np.ndarray) -> bool:
    """Return whether fields diffuse into `material` at every `frequency`, so that no layer resonates."""
    epsilon, mu = material.evaluate_properties(frequency)
    is_diffusive = abs(np.angle(np.sqrt(-epsilon * mu))) <= MAX_DIFFUSIVE_PHASE
    return bool((is_diffusive & (abs(epsilon) >= MIN_METAL_PERMITTIVITY)).all())


def _detect_wall_resonance(section: Section, frequency: np.ndarray) -> bool:
    """Return whether a wall's inductance can resonate with the chamber's capacitance at any `frequency`."""
    k0 = 2 * np.pi * frequency / LIGHT_SPEED
    size = section.outline.size
    half_size = size.imag if section.is_plates else max(size.real, size.imag) / 2
    zeta = np.array([compute_surface_impedance(stack, frequency, k0) for stack in section.stacks])
    is_reactive = abs(np.angle(zeta)) > MAX_DAMPED_PHASE
    return bool((is_reactive & (k0 * abs(zeta) * half_size > MAX_WALL_COUPLING)).any())
