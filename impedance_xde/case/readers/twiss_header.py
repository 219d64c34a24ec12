"""The header of an optics table: the program that wrote it, its beam and its longitudinal parameters."""

import re
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from ...errors import InputError
from ...physics.particles import PARTICLES
from .tfs import Tfs

EV_PER_GEV = 1e9
MIN_SYNCHROTRON_TUNE = 1e-9  # A smaller value is the rounding error of a 0 or of an integer.
PARTICLE_ALIASES = {"posmuon": "muon", "negmuon": "muon"}


class Program(StrEnum):
    MAD_X = "MAD-X"
    PTC = "PTC"
    MAD_NG = "MAD-NG"
    XSUITE = "Xsuite"
    AT = "Accelerator Toolbox"
    ELEGANT = "elegant"


@dataclass(frozen=True)
class TwissHeader:
    """A field is None if the table does not state it."""

    program: Program | None
    madx_version: tuple[int, ...] | None
    particle: str | None
    gamma: float | None  # Of the beam for which the optics were computed.
    compaction: float | None  # (dC/C)/δ in every program, whatever its longitudinal variable.
    synchrotron_tune: float | None = None  # Positive.

    @property
    def relativistic_beta(self) -> float | None:
        return float(np.sqrt(1 - self.gamma**-2)) if self.gamma else None


def read_header(table: Tfs) -> TwissHeader:
    """Interpret the header of `table`."""
    version = re.search(r"\b(\d)\.(\d\d)\.(\d\d)\b", table.header.get("ORIGIN", ""))
    particle = table.header.get("PARTICLE", "").lower() or None
    gamma = _read_gamma(table, particle)
    return TwissHeader(
        _detect_program(table, has_madx_version=version is not None),
        tuple(map(int, version.groups())) if version else None,
        particle,
        gamma,
        _read_compaction(table, gamma),
        _read_synchrotron_tune(table),
    )


def _detect_program(table: Tfs, has_madx_version: bool) -> Program | None:
    keys = table.header.keys()
    origin = table.header.get("ORIGIN", "").upper()
    if keys & {"XTRACK_VERSION", "MOMENTUM_COMPACTION_FACTOR"} or "_end_point" in table.get_strings("NAME"):
        return Program.XSUITE
    if table.header.get("NAME", "").upper() == "PTC_TWISS" or "ALPHA_C" in keys:
        return Program.PTC
    if has_madx_version or "MAD-X" in origin or "GAMMA" in keys:
        return Program.MAD_X
    if origin.startswith("MAD ") or "ALFAP" in keys or table.has_column("BETA11"):
        return Program.MAD_NG
    return Program.MAD_X if keys & {"ENERGY", "PC"} else None


def _read_gamma(table: Tfs, particle: str | None) -> float | None:
    """Return the Lorentz factor, from the header's own value or from its energy and rest mass in GeV."""
    gamma = table.get_header_number("GAMMA", "GAMMA0")
    if not gamma:
        mass = table.get_header_number("MASS")
        particle = PARTICLE_ALIASES.get(particle or "", particle)
        if not mass and particle in PARTICLES:
            mass = PARTICLES[particle][0] / EV_PER_GEV
        if mass and (energy := table.get_header_number("ENERGY")):
            gamma = energy / mass
        elif mass and (momentum := table.get_header_number("PC")):
            gamma = float(np.hypot(1, momentum / mass))
    if gamma and gamma <= 1:
        raise InputError(f"the header's GAMMA, or ENERGY over the mass, is {gamma:g} and must be above 1")
    return gamma or None


def _read_compaction(table: Tfs, gamma: float | None) -> float | None:
    """Return the momentum compaction. A 0 counts as absent: MAD-X writes it for an open line."""
    if compaction := table.get_header_number("ALFA", "ALPHA_C", "ALFAP", "MOMENTUM_COMPACTION_FACTOR"):
        return compaction
    slip_factor = table.get_header_number("SLIP_FACTOR")
    return slip_factor + gamma**-2 if slip_factor and gamma else None


def _read_synchrotron_tune(table: Tfs) -> float | None:
    """Return the distance of QS (PTC, Xsuite) or Q3 (MAD-NG) from the nearest integer, unless that is 0.

    The programs differ in the sense of the rotation: 0.0035, -0.0035 and 0.9965 are the same tune.
    """
    for key in ("QS", "Q3"):
        if table.header.get(key, "").lower().lstrip("+-") == "nan":
            continue
        tune = table.get_header_number(key) or 0.0
        if (distance := abs(tune - round(tune))) >= MIN_SYNCHROTRON_TUNE:
            return distance
    return None
