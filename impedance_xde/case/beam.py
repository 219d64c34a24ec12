"""The `[beam]` table."""

from typing import Annotated, Self

import numpy as np
from pydantic import BeforeValidator, Field, field_serializer, model_validator

from ..errors import InputError
from ..impedance.bunch import Bunch, BunchProfile, GaussianBunch
from ..physics.beams import BeamProfile, Gaussian, Point, Ring, Uniform
from ..physics.constants import LIGHT_SPEED
from ..physics.particles import PARTICLES
from ..physics.section import Feature, Section
from .bunch_profile import SHAPES, ProfileTable, build_unit_shape, parse_bunch_profile
from .table import ONE_OR_MANY, ONE_OR_PAIR, CaseTable, Keys, build_name_validator, match_name
from .units import Integer, Length, Number, Position, build_quantity_validator, convert_specific_energy

DEFAULT_FIELD_CHARGE = 1e-12  # In coulombs.
MAX_EXTERIOR_CHARGE_FRACTION = 0.01  # Of a Gaussian beam, beyond the wall.
SAFE_CLEARANCE_IN_SIGMAS = 3.1  # At this distance from the wall, that fraction cannot be exceeded.
MIN_RELATIVE_CLEARANCE = 2e-4  # Of the chamber's size.
MIN_RELATIVE_BEAM_SIZE = 1e-9  # Of the distance from the wall.
PROFILE_SIZE_KEYS = {"gaussian": ("sigma",), "uniform": ("radius",), "ring": ("radius",), "point": ()}
Emittance = Annotated[float, Field(ge=1e-15, le=1e-2), build_quantity_validator("emittance")]
ENERGY_COUNT_LIMITS = Field(min_length=1, max_length=10_000)


class Particle(CaseTable):
    """`mass` is the rest energy in eV, and `charge` is in units of e."""

    mass: Annotated[float, Field(ge=1e5, le=1e15), build_quantity_validator("mass")]
    charge: Annotated[Integer, Field(ge=-1000, le=1000)]

    @model_validator(mode="after")
    def _validate_charge(self) -> Self:
        if not self.charge:
            raise ValueError("charge must not be 0")
        return self


def _parse_particle(value: object) -> Particle | str:
    """Return `value` as a `Particle` if it is a table, and else as a name in `PARTICLES`."""
    return (
        Particle.model_validate(value) if isinstance(value, dict | Particle) else match_name(value, PARTICLES)
    )


def _resolve_particle(particle: object) -> Particle:
    """Return the mass and charge of `particle`, which is a name or a table."""
    if isinstance(resolved := _parse_particle(particle), Particle):
        return resolved
    mass, charge = PARTICLES[resolved]
    return Particle(mass=mass, charge=charge)


class Beam(CaseTable):
    profile: Annotated[str, build_name_validator(*PROFILE_SIZE_KEYS)] = "gaussian"
    sigma: Annotated[tuple[Length, Length], ONE_OR_PAIR] | None = None
    radius: Length | None = None
    gamma: (
        Annotated[tuple[Annotated[Number, Field(gt=1, le=1e9)], ...], ENERGY_COUNT_LIMITS, ONE_OR_MANY] | None
    ) = None
    beta: (
        Annotated[tuple[Annotated[Number, Field(ge=1e-6, lt=1)], ...], ENERGY_COUNT_LIMITS, ONE_OR_MANY]
        | None
    ) = None
    kinetic_energy: (
        Annotated[
            tuple[Annotated[float, Field(gt=0, le=1e15), build_quantity_validator("energy")], ...],
            ENERGY_COUNT_LIMITS,
            ONE_OR_MANY,
        ]
        | None
    ) = None
    particle: Annotated[str | Particle, BeforeValidator(_parse_particle)] | None = None
    emittance: Annotated[tuple[Emittance, Emittance], ONE_OR_PAIR] | None = None
    momentum_spread: Annotated[Number, Field(ge=0, le=0.2)] | None = None
    offset: tuple[Position, Position] = (0.0, 0.0)
    charge: Annotated[float, build_quantity_validator("charge")] | None = None
    bunch_length: Length | None = None  # Rms. Validation derives it from the rows of a `bunch_profile`.
    bunch_profile: Annotated[str | ProfileTable, BeforeValidator(parse_bunch_profile)] | None = None

    @classmethod
    def preprocess_keys(cls, keys: Keys) -> Keys:
        """Convert a `kinetic_energy` per atomic mass unit or per nucleon to the particle's total."""
        if "kinetic_energy" not in keys:
            return keys
        try:
            mass = _resolve_particle(keys["particle"]).mass if "particle" in keys else None
        except ValueError:  # Validating the field reports this error, under its key.
            return keys | {"kinetic_energy": None}
        energies = keys["kinetic_energy"]
        energies = energies.tolist() if isinstance(energies, np.ndarray) else energies
        if isinstance(energies, list | tuple):
            return keys | {"kinetic_energy": [convert_specific_energy(energy, mass) for energy in energies]}
        return keys | {"kinetic_energy": convert_specific_energy(energies, mass)}

    @model_validator(mode="after")
    def _validate_keys(self) -> Self:
        size_keys = ("sigma", "radius", "emittance", "momentum_spread")
        if self.profile == "gaussian" and self.emittance:
            self.validate_key_usage(
                "a beam from its emittance", size_keys, ["emittance"], optional=["momentum_spread"]
            )
        else:
            self.validate_key_usage(f'profile "{self.profile}"', size_keys, PROFILE_SIZE_KEYS[self.profile])
        self.require_exactly_one("gamma", "beta", "kinetic_energy")
        if self.kinetic_energy and not self.particle:
            raise ValueError(f"kinetic_energy needs particle, one of {', '.join(PARTICLES)}")
        return self

    @model_validator(mode="after")
    def _resolve_bunch_length(self) -> Self:
        if isinstance(self.bunch_profile, ProfileTable):
            if "bunch_length" in self.model_fields_set:
                raise ValueError("bunch_length does not apply to a bunch_profile file, which determines it")
            # The model is frozen, and the key must stay unset.
            vars(self)["bunch_length"] = self.bunch_profile.build_profile(self.speed).duration * self.speed
        elif self.bunch_profile and not self.bunch_length:
            raise ValueError(f'bunch_profile "{self.bunch_profile}" needs bunch_length, its rms length')
        return self

    @field_serializer("bunch_length")
    def _omit_derived_length(self, length: float | None) -> float | None:
        return None if isinstance(self.bunch_profile, ProfileTable) else length

    @property
    def speed(self) -> float:
        """βc at the first energy, in m/s."""
        return float(LIGHT_SPEED * self.beta_gammas[0] / self.gammas[0])

    @property
    def bunch(self) -> Bunch | None:
        """The longitudinal distribution, in seconds."""
        if not self.bunch_length:
            return None
        return self.build_bunch_profile() or GaussianBunch(self.bunch_length / self.speed)

    def build_bunch_profile(self) -> BunchProfile | None:
        """Return the longitudinal distribution in seconds, unless it is Gaussian."""
        if isinstance(self.bunch_profile, ProfileTable):
            return self.bunch_profile.build_profile(self.speed)
        if self.bunch_length and self.bunch_profile in SHAPES:
            return build_unit_shape(self.bunch_profile).scale_time(self.bunch_length / self.speed)
        return None

    @property
    def field_charge(self) -> float:
        """The charge that scales field maps, in coulombs."""
        return DEFAULT_FIELD_CHARGE if self.charge is None else self.charge

    @property
    def energy_per_potential(self) -> float | None:
        """A particle's energy change in eV for a potential of 1 V/C, if the bunch's charge is given."""
        charge = self.charge
        if charge is None and isinstance(self.bunch_profile, ProfileTable):
            charge = self.bunch_profile.compute_charge(self.speed)
        return None if charge is None else -abs(charge * (self.species.charge if self.particle else 1))

    @property
    def species(self) -> Particle:
        return _resolve_particle(self.particle)

    @property
    def beta_gammas(self) -> np.ndarray:
        """βγ at each energy."""
        if self.beta:
            beta = np.array(self.beta)
            return beta / np.sqrt((1 - beta) * (1 + beta))
        if self.gamma:
            kinetic = np.array(self.gamma) - 1
        else:
            kinetic = np.array(self.kinetic_energy) / self.species.mass
        return np.sqrt(kinetic * (kinetic + 2))

    @property
    def gammas(self) -> np.ndarray:
        return np.array(self.gamma) if self.gamma else np.hypot(1, self.beta_gammas)

    @property
    def centre(self) -> complex:
        """`offset` as x + jy, in metres."""
        return complex(*self.offset)

    @property
    def distribution(self) -> BeamProfile:
        if self.sigma:
            return Gaussian(*self.sigma)
        if self.radius:
            return (Uniform if self.profile == "uniform" else Ring)(self.radius)
        return Point()

    def compute_clearance(self, section: Section) -> float:
        """Return the distance, in metres, from the beam's centre to the nearest material of `section`.

        A beam that does not fit into `section` raises `InputError`.
        """
        section = section.transform_coordinates(self.centre, 1)
        is_inside = Feature.REGIONS in section.features or section.outline.contains(0)
        if not is_inside or (distance := section.clearance) < MIN_RELATIVE_CLEARANCE * abs(
            section.outline.size
        ):
            x, y = 1e3 * np.array(self.offset)
            raise InputError(
                f"beam.offset: the beam at ({x:g}, {y:g}) mm is outside the chamber or on its wall"
            )
        if np.isinf(distance):
            raise InputError("wall: the beam has nothing but vacuum around it")
        wall_description = (
            f"the wall is {1e3 * distance:.4g} mm from the beam's offset (a bare number is in metres)"
        )
        if self.radius and self.radius >= distance * (1 - 1e-9):
            raise InputError(
                f"beam.radius: an edge at {1e3 * self.radius:.4g} mm reaches the wall; {wall_description}"
            )
        if (min_size := min(self.sigma or [self.radius or distance])) < MIN_RELATIVE_BEAM_SIZE * distance:
            raise InputError(
                f"beam.{'sigma' if self.sigma else 'radius'}: {min_size:.4g} m is below "
                f"{MIN_RELATIVE_BEAM_SIZE:g} "
                f'of the {distance:.4g} m to the wall; use profile = "point"'
            )
        if self.sigma and not is_beam_inside(Gaussian(*self.sigma), section, distance):
            raise InputError(
                f"beam.sigma: at {1e3 * max(self.sigma):.4g} mm, over {MAX_EXTERIOR_CHARGE_FRACTION:.0%} of "
                "the "
                f"charge is outside the chamber; {wall_description}"
            )
        return distance


def is_beam_inside(beam: Gaussian, section: Section, distance: float) -> bool:
    """Return whether at most `MAX_EXTERIOR_CHARGE_FRACTION` of `beam` is beyond the wall of `section`.

    The origin of `section` is the beam's centre, and its nearest material is at `distance`, in metres.
    """
    if max(beam.sigma_x, beam.sigma_y) <= distance / SAFE_CLEARANCE_IN_SIGMAS:
        return True
    if beam.sigma_x > section.outline.size.real / 4 or beam.sigma_y > section.outline.size.imag / 4:
        return False
    z, weights = beam.build_exterior_quadrature(section.vacuum_boundary)
    (density,) = beam.evaluate_density(z, [(0, 0)])
    return float(density @ weights) <= MAX_EXTERIOR_CHARGE_FRACTION
