"""A ring with one resonator, as a case of impxde and as macroparticle tracking in Xsuite.

It needs the `tracking` extra. The tracking uses Xtrack's one-turn map and Xwakes' resonator, and no result
of impxde.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import xobjects as xo
import xtrack as xt
import xwakes as xw
from scipy import constants, stats

import impedance_xde as xde

CIRCUMFERENCE = 600.0
TUNES = (6.21, 6.28)
BETA_X, BETA_Y = (CIRCUMFERENCE / (2 * np.pi * tune) for tune in TUNES)
SLICED_HALF_WIDTH = 6  # In units of `bunch_length`.


@dataclass(frozen=True, kw_only=True)
class Ring:
    """The parameters of a proton ring, with the names and the SI units of a case's keys."""

    component: str
    shunt_impedance: float
    frequency: float
    quality: float
    intensity: float
    gamma: float = 30.0
    bunch_length: float = 0.3
    slip_factor: float = 0.02
    synchrotron_tune: float = 0.02
    chromaticity: float = 0.0
    pattern: tuple[float, ...] = (1.0,)

    @property
    def revolution_frequency(self) -> float:
        return constants.c * np.sqrt(1 - self.gamma**-2) / CIRCUMFERENCE

    @property
    def beta_z(self) -> float:
        """The ratio of `bunch_length` to the momentum spread, with the sign of `slip_factor`."""
        return self.slip_factor * CIRCUMFERENCE / (2 * np.pi * self.synchrotron_tune)


def compute_effects(ring: Ring) -> dict[str, Any]:
    """Return impxde's effects for `ring`."""
    resonator = {key: getattr(ring, key) for key in ("component", "shunt_impedance", "frequency", "quality")}
    fill = {
        key: getattr(ring, key) for key in ("intensity", "slip_factor", "synchrotron_tune", "chromaticity")
    }
    case = xde.Case(
        elements=[{"name": "resonator", "resonators": [resonator]}],
        beam={
            "profile": "point",
            "particle": "proton",
            "gamma": ring.gamma,
            "bunch_length": ring.bunch_length,
        },
        fill=fill
        | {
            "circumference": CIRCUMFERENCE,
            "tunes": TUNES,
            "slots": len(ring.pattern),
            "pattern": ring.pattern,
        },
        output={"components": [ring.component]},
    )
    return xde.solve(case).effects


def create_particles(ring: Ring, particle_count: int, seed: int) -> xt.Particles:
    """Return `particle_count` macroparticles for each filled slot, ordered by slot.

    The bunches are matched at zero current and have no transverse emittance. A Sobol sequence gives a quiet
    start, and needs a power of 2 for `particle_count`.
    """
    slots = np.flatnonzero(ring.pattern)
    radial, angular = stats.qmc.Sobol(2, rng=seed).random(particle_count).T
    phase_space = ring.bunch_length * np.sqrt(-2 * np.log(radial)) * np.exp(2j * np.pi * angular)
    return xt.Particles(
        _context=xo.ContextCpu(),
        mass0=xt.PROTON_MASS_EV,
        gamma0=ring.gamma,
        zeta=(phase_space.real - slots[:, None] * CIRCUMFERENCE / len(ring.pattern)).ravel(),
        pzeta=np.tile(phase_space.imag / ring.beta_z, len(slots)),
        weight=np.repeat(np.take(ring.pattern, slots), particle_count) * ring.intensity / particle_count,
    )


def track_turns(
    ring: Ring, particles: xt.Particles, slice_count: int, wake_turn_count: int = 1, **map_options: float
) -> Iterator[xt.Particles]:
    """Yield `particles` after each turn, without end. The wake lasts for `wake_turn_count` turns."""
    context = particles._context
    wake = xw.WakeResonator(kind=ring.component, r=ring.shunt_impedance, q=ring.quality, f_r=ring.frequency)
    bunch_spacing = CIRCUMFERENCE / len(ring.pattern)
    half_width = SLICED_HALF_WIDTH * ring.bunch_length
    wake.configure_for_tracking(
        zeta_range=(-half_width, half_width),
        num_slices=slice_count,
        num_turns=wake_turn_count,
        circumference=CIRCUMFERENCE,
        bunch_spacing_zeta=bunch_spacing,
        filling_pattern=np.sign(ring.pattern).astype(int),
        _context=context,
    )
    one_turn_map = xt.LineSegmentMap(
        length=CIRCUMFERENCE,
        betx=BETA_X,
        bety=BETA_Y,
        qx=TUNES[0],
        qy=TUNES[1],
        dqy=ring.chromaticity,
        longitudinal_mode="linear_fixed_qs",
        qs=ring.synchrotron_tune,
        bets=ring.beta_z,
        _context=context,
        **map_options,
    )
    # The map has one bucket, around zeta = 0.
    bucket_centres = bunch_spacing * np.round(particles.zeta / bunch_spacing)
    while True:
        wake.track(particles)
        particles.zeta -= bucket_centres
        one_turn_map.track(particles)
        particles.zeta += bucket_centres
        # The first turn has loaded all kernels. Xsuite would otherwise search for them on every turn.
        context.allow_prebuilt_kernels = False
        yield particles


def fit_growth_rate(ring: Ring, amplitudes: list[float]) -> float:
    """Return the growth rate in 1/s of `amplitudes`, one for each turn, from their second half."""
    logarithms = np.log(amplitudes[len(amplitudes) // 2 :])
    return np.polyfit(np.arange(len(logarithms)), logarithms, 1)[0] * ring.revolution_frequency


def track_vertical_growth_rate(
    ring: Ring,
    turn_count: int,
    particle_count: int,
    slice_count: int,
    wake_turn_count: int = 1,
    seed: int = 1,
) -> float:
    """Return the growth rate in 1/s of the rms betatron amplitude, which every mode contributes to."""
    particles = create_particles(ring, particle_count, seed)
    # An offset and a tilt of each bunch excite the even and the odd head-tail modes.
    offsets, tilts = np.random.default_rng(seed).normal(size=(2, np.count_nonzero(ring.pattern), 1))
    particles.y = 1e-12 * (offsets + tilts * particles.zeta[:particle_count] / ring.bunch_length).ravel()
    amplitudes = [
        np.hypot(np.linalg.norm(particles.y), BETA_Y * np.linalg.norm(particles.py))
        for _ in islice(track_turns(ring, particles, slice_count, wake_turn_count), turn_count)
    ]
    return fit_growth_rate(ring, amplitudes)
