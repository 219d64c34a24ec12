"""Quantities: a number followed by a unit, or a bare number in SI."""

import math
import re
import unicodedata
from functools import partial
from typing import Annotated

from pydantic import BeforeValidator, Field
from scipy import constants

PREFIXES = {"f": -15, "p": -12, "n": -9, "u": -6, "μ": -6, "m": -3, "c": -2, "": 0}
PREFIXES |= {"k": 3, "M": 6, "G": 9, "T": 12, "P": 15}


def _build_prefixed_units(*symbols: str) -> dict[str, float]:
    """Return the size in SI units of each of `symbols` with each prefix."""
    return {prefix + symbol: float(f"1e{power}") for symbol in symbols for prefix, power in PREFIXES.items()}


_PREFIX_NAMES = {"": 1.0, "kilo": 1e3, "centi": 1e-2, "milli": 1e-3, "micro": 1e-6, "nano": 1e-9}
_METRE_NAMES = {
    prefix + name + plural: size
    for prefix, size in _PREFIX_NAMES.items()
    for name in ("meter", "metre")
    for plural in ("", "s")
}
_MICRONS = dict.fromkeys(["micron", "microns"], constants.micron)
_INCHES = dict.fromkeys(["in", "inch", "inches"], constants.inch)
_OHM_METRES = [ohm + dot + "m" for ohm in ("Ω", "Ohm", "ohm") for dot in ("", "*", ".", "·")]
_MM_MRAD = {f"mm{dot}mrad": 1e-6 for dot in ("", ".", "*", "-")}
ATOMIC_MASS = 1e6 * constants.value("atomic mass constant energy equivalent in MeV")
UNITS = {
    "length": _build_prefixed_units("m") | _METRE_NAMES | _MICRONS | _INCHES,
    "frequency": _build_prefixed_units("Hz"),
    "time": _build_prefixed_units("s"),
    "charge": _build_prefixed_units("C"),
    "current": _build_prefixed_units("A"),
    "energy": _build_prefixed_units("eV"),
    "conductivity": _build_prefixed_units("S/m"),
    "resistivity": _build_prefixed_units(*_OHM_METRES)
    | {name[:-1] + "cm": size / 100 for name, size in _build_prefixed_units(*_OHM_METRES).items()},
    "impedance": _build_prefixed_units(*(ohm + per for ohm in ("Ω", "Ohm") for per in ("", "/m"))),
    "emittance": _build_prefixed_units(*("m" + rad for rad in ("", "rad", ".rad", "*rad", "-rad")))
    | _MICRONS
    | _MM_MRAD,
    "mass": _build_prefixed_units("eV") | dict.fromkeys(["u", "amu", "Da"], ATOMIC_MASS),
    "temperature": {"K": 1.0, "kelvin": 1.0},
    "magnetic field": _build_prefixed_units("T"),
    "number": {},
}
EXAMPLES = {
    "length": '"1.5 mm"',
    "frequency": '"10 GHz"',
    "time": '"27 fs"',
    "charge": '"1 pC"',
    "current": '"400 mA"',
    "energy": '"160 MeV"',
    "conductivity": '"58 MS/m"',
    "resistivity": '"17 nOhm m"',
    "impedance": '"3 kOhm"',
    "emittance": '"2.5 um"',
    "mass": '"193.7 GeV" or "207.98 u"',
    "temperature": '"20 K"',
    "magnetic field": '"8.3 T"',
    "number": "100",
}
MAX_QUANTITY_LENGTH = 80  # Characters.
MAX_MASS_EXCESS = 0.25  # In u: how far the mass of an ion may lie from its mass number.
_SPECIFIC_ENERGY = re.compile(
    r"(?P<number>.*[\d.])\s*(?P<prefix>A)?[\s*·]*(?P<unit>[kMGT]?eV)\s*(?:/\s*(?P<divisor>u|amu|n|nucleon|A)\s*)?",
    re.IGNORECASE,
)
_QUANTITY = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*([^\d\s,.][^\d]*)?")


def get_unit_size_in_si(unit: str, kind: str) -> float:
    """Return the size in SI units of `unit`, for the quantity `kind` in `UNITS`.

    Letter case is ignored unless it distinguishes milli from mega, or pico from peta.
    """
    unit, units = "".join(unicodedata.normalize("NFKC", unit).split()), UNITS[kind]
    if unit in units:
        return units[unit]
    matches = {name: size for name, size in units.items() if name.casefold() == unit.casefold()}
    same_prefix = {size for name, size in matches.items() if name[0] == unit[0] == "M" and kind != "length"}
    sizes = same_prefix or {size for size in matches.values() if kind != "length" or size <= 1e3}
    if len(sizes) == 1:
        return sizes.pop()
    if matches:
        raise ValueError(f'the unit "{unit}" is ambiguous; write {" or ".join(matches)}')
    raise ValueError(f'"{unit}" is not a unit of {kind}; write for example {EXAMPLES[kind]}')


def parse_quantity(value: object, kind: str, infinite: bool = False) -> float:
    """Return `value`, a number or text with a unit of `kind`, in SI units. `infinite` allows infinity."""
    if isinstance(value, str):
        if infinite and value.strip().lower() in ("inf", "infinite", "infinity"):
            return math.inf
        match = (
            _QUANTITY.fullmatch(value.replace("−", "-").rstrip())
            if len(value) < MAX_QUANTITY_LENGTH
            else None
        )
        if not match:
            hint = "use a decimal point, as in" if "," in value else "write one number, as in"
            raise ValueError(f'cannot read "{value[:40]}"; {hint} {EXAMPLES[kind]}')
        # Rounding makes "1.8 cm" and "18 mm" the same number.
        value = (
            float(f"{float(match[1]) * get_unit_size_in_si(match[2], kind):.15g}") if match[2] else match[1]
        )
    elif isinstance(value, bool) or not hasattr(value, "__float__") or getattr(value, "ndim", False):
        raise ValueError(f"expected one {kind} such as {EXAMPLES[kind]}")
    number = float(str(value))
    if math.isnan(number) or (math.isinf(number) and not infinite):
        raise ValueError(f"must be a finite number (got {number})")
    return number


def convert_specific_energy(value: object, mass: float | None) -> object:
    """Return the total energy in eV if `value` is per atomic mass unit or per nucleon, and else `value`.

    `mass` is the particle's rest energy in eV, or None if the case gives no particle.
    """
    match = (
        _SPECIFIC_ENERGY.fullmatch(value)
        if isinstance(value, str) and len(value) < MAX_QUANTITY_LENGTH
        else None
    )
    if not match or bool(match["prefix"]) == bool(match["divisor"]):
        return value
    if mass is None:
        raise ValueError(
            f'kinetic_energy "{value}" needs particle, as in {{ mass = "207.94 u", charge = 54 }}'
        )
    multiplier = mass / ATOMIC_MASS
    if (match["divisor"] or "").lower() not in ("u", "amu"):
        mass_number = round(multiplier)
        if mass_number < 1 or abs(multiplier - mass_number) > MAX_MASS_EXCESS:
            raise ValueError(
                f'kinetic_energy "{value}" is per nucleon, and a mass of {multiplier:.5g} u is not that of a '
                'nucleus; give the total energy, or "MeV/u"'
            )
        multiplier = mass_number
    return multiplier * parse_quantity(f"{match['number']} {match['unit']}", "energy")


def is_number(text: str) -> bool:
    """Return whether `text` is a number without a unit."""
    match = _QUANTITY.fullmatch(text.rstrip())
    return bool(match and not match[2])


def build_quantity_validator(kind: str, infinite: bool = False) -> BeforeValidator:
    return BeforeValidator(partial(parse_quantity, kind=kind, infinite=infinite))


Number = Annotated[float, build_quantity_validator("number")]
Integer = Annotated[int, build_quantity_validator("number")]
Position = Annotated[float, Field(ge=-1e4, le=1e4), build_quantity_validator("length")]
Extent = Annotated[float, Field(ge=0, le=1e4), build_quantity_validator("length")]
Length = Annotated[float, Field(gt=0, le=1e6), build_quantity_validator("length")]
Frequency = Annotated[float, Field(ge=1e-9, le=1e18), build_quantity_validator("frequency")]
