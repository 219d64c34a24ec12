"""The `[fill]` table."""

from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator
from scipy import constants

from ..errors import InputError
from ..fill.fill import Fill
from ..physics.particles import PARTICLES
from .beam import Beam
from .lattice import Lattice, compute_smooth_beta
from .readers.pattern import read_pattern
from .table import ONE_OR_MANY, ONE_OR_PAIR, CaseTable, Keys
from .units import Integer, Length, Number, build_quantity_validator, is_number, parse_quantity

MAX_SLOTS = 200_000
MAX_HARMONICS = 4e7
ENERGY_TOLERANCE = 0.01
INTEGER_TUNE_TOLERANCE = 1e-4
MAX_SMALL_RING_CIRCUMFERENCE = 50.0  # Metres. In a larger ring, a tune below 1 needs `tunes_below_one`.
Duration = Annotated[float, build_quantity_validator("time"), Field(ge=1e-9, le=1e9)]
Tune = Annotated[Number, Field(gt=0, le=1e4)]


def _require_three_times(value: object) -> object:
    if isinstance(value, str) or np.size(np.array(value, object)) != 3:
        raise ValueError(f"needs three values, [x, y, z] (got {str(value)[:40]})")
    return value


class FillTable(CaseTable):
    intensity: Annotated[Number, Field(ge=1, le=1e18)] | None = None
    current: Annotated[float, build_quantity_validator("current"), Field(ge=1e-15, le=1e4)] | None = None
    slots: Annotated[Integer, Field(ge=1, le=MAX_SLOTS)] = 1
    pattern: Annotated[tuple[Annotated[Number, Field(ge=0, le=1e3)], ...], ONE_OR_MANY] | None = None
    beam: None = None  # It selects one beam of a pattern file, and is consumed when that is read.
    chromaticity: Annotated[tuple[Number, Number], ONE_OR_PAIR] = (0.0, 0.0)
    slip_factor: Annotated[Number, Field(ge=-1, le=1)] | None = None
    synchrotron_tune: Annotated[Number, Field(ge=1e-8, lt=0.5)] | None = None
    damping_times: (
        Annotated[tuple[Duration, Duration, Duration], BeforeValidator(_require_three_times)] | None
    ) = None
    circumference: Length | None = None
    tunes: Annotated[tuple[Tune, Tune], ONE_OR_PAIR] | None = None
    tunes_below_one: bool | None = None

    @classmethod
    def preprocess_keys(cls, keys: Keys) -> Keys:
        """Read a pattern file, so that a stored case needs none."""
        pattern, beam = keys.get("pattern"), keys.pop("beam", None)
        if not (isinstance(pattern, Path) or (isinstance(pattern, str) and not is_number(pattern))):
            if beam is not None:
                raise ValueError("beam selects one beam of a filling scheme, so pattern must be a file")
            return keys
        if str(beam) not in ("None", "1", "2"):
            raise ValueError(f"beam must be 1 or 2 (got {str(beam)[:40]})")
        slot_count = int(np.clip(parse_quantity(keys.get("slots", 1), "number"), 1, MAX_SLOTS))
        return keys | {"pattern": read_pattern(Path(pattern), slot_count, int(str(beam)) if beam else None)}

    @model_validator(mode="after")
    def _validate_pattern(self) -> Self:
        self.require_exactly_one("intensity", "current")
        if self.pattern is not None and len(self.pattern) > self.slots:
            raise ValueError(f"the pattern has {len(self.pattern)} entries, and slots is {self.slots}")
        if self.pattern is not None and not any(self.pattern):
            raise ValueError("the pattern has no bunch")
        return self

    def build_fill(self, beam: Beam, lattice: Lattice | None) -> Fill:
        """Return the fill in SI units, with the bunch of `beam` and the optics of `lattice`, if any."""
        assert beam.bunch_length
        circumference = lattice.optics.circumference if lattice else self.circumference
        assert circumference
        tunes = self.resolve_tunes(lattice)
        (gamma,) = beam.gammas
        (beta,) = beam.beta_gammas / gamma
        revolution_frequency = beta * constants.c / circumference
        charge_number = abs(beam.species.charge)
        pattern = self.pattern or (1.0,) * self.slots
        particle_current = charge_number * constants.e * revolution_frequency * sum(pattern)
        intensity = self.intensity or (self.current or 0) / particle_current
        fill = Fill(
            intensity=float(intensity),
            charge=float(intensity * charge_number * constants.e),
            pattern=pattern + (0.0,) * (self.slots - len(pattern)),
            bunch_duration=float(beam.bunch_length / (beta * constants.c)),
            speed=float(beta * constants.c),
            revolution_frequency=float(revolution_frequency),
            energy_per_charge=float(beta**2 * gamma * beam.species.mass / charge_number),
            reference_beta=lattice.optics.reference_beta
            if lattice
            else compute_smooth_beta(circumference, tunes),
            tunes=tunes,
            chromaticity=self.chromaticity,
            slip_factor=self._resolve_slip_factor(gamma, lattice),
            synchrotron_tune=self.synchrotron_tune or _get_lattice_synchrotron_tune(beam, lattice),
            damping_times=self.damping_times,
        )
        if beam.bunch_length > circumference / self.slots / 2:
            raise InputError(
                f"beam.bunch_length: {beam.bunch_length:.4g} m is over half the "
                f"{circumference / self.slots:.4g} m between slots"
            )
        if (harmonic_count := fill.compute_max_frequency() / revolution_frequency) > MAX_HARMONICS:
            raise InputError(
                f"fill: the bunch spectrum covers {harmonic_count:.2e} harmonics, over the limit of "
                f"{MAX_HARMONICS:.0e}; check beam.bunch_length, and chromaticity over slip_factor"
            )
        return fill

    def resolve_tunes(self, lattice: Lattice | None) -> tuple[float, float]:
        """Return the validated tunes, with their integer parts: `tunes`, or else those of `lattice`."""
        tunes = self.tunes or (lattice and lattice.twiss.tunes)
        if not tunes:
            raise InputError(
                "fill.tunes: is missing, and the lattice's header lacks them or their integer parts"
            )
        for plane, key, tune in zip("xy", ("Q1", "Q2"), tunes, strict=True):
            if abs(tune - round(tune)) < INTEGER_TUNE_TOLERANCE:
                name = f"fill.tunes: the {plane} tune" if self.tunes else f"lattice.file: its {key}"
                raise InputError(f"{name}, {tune:g}, lies on an integer, where no orbit is stable")
        if self.tunes:
            self._validate_integer_parts(np.array(self.tunes), lattice)
        return float(tunes[0]), float(tunes[1])

    def _validate_integer_parts(self, tunes: np.ndarray, lattice: Lattice | None) -> None:
        """Reject `tunes` that lack their integer parts, or that belong to other optics than `lattice`."""
        prefix = f"fill.tunes: {tunes[0]:g} and {tunes[1]:g}"
        if lattice and lattice.twiss.tunes:
            table_tunes = np.array(lattice.twiss.tunes)
            is_fractional = (tunes < 1) & (table_tunes - tunes > 0.5) & (table_tunes > 1)
            if (is_fractional | (abs(tunes - table_tunes) > 1 - INTEGER_TUNE_TOLERANCE)).any():
                raise InputError(
                    f"{prefix} contradict the lattice's {table_tunes[0]:g} and {table_tunes[1]:g}; "
                    "include the integer parts, and stay less than 1 from the lattice's tunes"
                )
        elif self.tunes_below_one:
            return
        elif lattice and lattice.optics.detect_fractional_tunes(tunes).any():
            raise InputError(f"{prefix} are too small for the lattice's β; include the integer parts")
        elif self.circumference and self.circumference > MAX_SMALL_RING_CIRCUMFERENCE and tunes.min() < 1:
            mean_beta = max(compute_smooth_beta(self.circumference, self.tunes))
            raise InputError(
                f"{prefix} give a mean β of {mean_beta:.4g} m; "
                "include the integer parts, or set fill.tunes_below_one = true if an integer part is 0"
            )

    def _resolve_slip_factor(self, gamma: float, lattice: Lattice | None) -> float | None:
        """Return `slip_factor`, or that of `lattice` at `gamma`, or None."""
        compaction = lattice.twiss.header.compaction if lattice else None
        slip_factor = compaction - gamma**-2 if self.slip_factor is None and compaction else self.slip_factor
        if any(self.chromaticity) and not slip_factor:
            raise InputError(
                "fill.slip_factor: chromaticity needs one that is not 0, or a lattice with ALFA "
                "or another computed momentum compaction"
            )
        return slip_factor or None


def _get_lattice_synchrotron_tune(beam: Beam, lattice: Lattice | None) -> float | None:
    """The tune in the header holds only for the header's particle and energy."""
    if not lattice:
        return None
    header, (gamma,), mass = lattice.twiss.header, beam.gammas, beam.species.mass
    header_mass, _ = PARTICLES.get(header.particle or "", (mass, None))
    deviation = max(abs((header.gamma or gamma) / gamma - 1), abs(header_mass / mass - 1))
    return header.synchrotron_tune if deviation < ENERGY_TOLERANCE else None
