"""The named materials of beam pipes. To add a material, list it in `CATALOGUE` with its source."""

from typing import NamedTuple

import numpy as np
from scipy import constants

from .materials import PERFECT, VACUUM, Material

ROOM_TEMPERATURE = 293.15  # In K.
DEFAULT_RRR = 70.0  # The residual resistance ratio of oxygen-free copper.
COPPER_RESISTIVITY_AT_273_K = 15.5e-9  # In Ω m, without impurities.
COPPER_ELECTRON_DENSITY = 8.5e28  # In 1/m³: one conduction electron per atom.
# log₁₀(Δρ/ρ) as a polynomial in log₁₀(Bρ(273 K)/ρ), highest power first.
KOHLER_COEFFICIENTS = (0.029497, 0.905634, -2.361416)


def build_copper(
    temperature: float = ROOM_TEMPERATURE, rrr: float = DEFAULT_RRR, magnetic_field: float = 0.0
) -> Material:
    """Return copper with the residual resistance ratio `rrr`.

    `temperature` is in K, and the transverse `magnetic_field` is in T.

    The resistivity is that of Hust and Lankford (NBSIR 84-3007, 1984). The magnetoresistance is the fit
    in Xwakes to the upper curve of Simon, Drexler and Reed (NIST Monograph 177, 1992, figure 8.14).
    """

    def compute_resistivity(kelvin: float) -> float:
        residual = COPPER_RESISTIVITY_AT_273_K / rrr
        power_law = 1.171e-17 * kelvin**4.49
        ideal = power_law / (1 + 3.841e10 * power_law * kelvin**-1.14 * np.exp(-((50 / kelvin) ** 6.428)))
        return residual + ideal + 0.4531 * ideal * residual / (ideal + residual)

    rho = compute_resistivity(temperature)
    if magnetic_field:
        reduced_field = max(magnetic_field * compute_resistivity(273) / rho, 1e-6)
        rho *= 1 + 10 ** np.polyval(KOHLER_COEFFICIENTS, np.log10(reduced_field))
    relaxation_time = constants.m_e / (COPPER_ELECTRON_DENSITY * constants.e**2 * rho)
    return Material(conductivity=float(1 / rho), relaxation_time=float(relaxation_time))


class CatalogueEntry(NamedTuple):
    """A material, and the citation for its properties."""

    material: Material
    source: str


XWAKES_CITATION = "as listed in Xwakes"
CRC_CITATION = f"CRC Handbook of Chemistry and Physics, 103rd edition, {XWAKES_CITATION}"

CATALOGUE = {
    "vacuum": CatalogueEntry(VACUUM, "No matter"),
    "perfect": CatalogueEntry(PERFECT, "A perfect conductor"),
    "copper": CatalogueEntry(
        build_copper(), "At 20 °C and RRR 70. Hust and Lankford, NBSIR 84-3007; NIST Monograph 177"
    ),
    "aluminium": CatalogueEntry(Material(1 / 2.65e-8, 8e-15), f"Pure. {CRC_CITATION}"),
    "stainless-steel": CatalogueEntry(Material(1 / 7.2e-7), f"304L. {CRC_CITATION}"),
    "inconel": CatalogueEntry(
        Material(1 / 1.2e-6), f"X-750. Phys. Rev. Accel. Beams 19, 041001, {XWAKES_CITATION}"
    ),
    "titanium": CatalogueEntry(Material(1 / 4.3e-7), CRC_CITATION),
    "molybdenum": CatalogueEntry(Material(1 / 5.35e-8, 1e-14), CRC_CITATION),
    "tungsten": CatalogueEntry(Material(1 / 5.4e-8, 5e-15), CRC_CITATION),
    "graphite": CatalogueEntry(
        Material(1 / 1.5e-5, 1.3e-12), f"SGL R4550. Mounet, EPFL thesis 5305, {XWAKES_CITATION}"
    ),
    "getter-film": CatalogueEntry(
        Material(1 / 1e-6), f"Ti-Zr-V. Koukovini-Platia et al., IPAC 2014, WEPME050, {XWAKES_CITATION}"
    ),
    "alumina": CatalogueEntry(
        Material(1e-12, permittivity=10),
        f"HA-997. Handbook of Accelerator Physics and Engineering, {XWAKES_CITATION}",
    ),
    "kicker-ferrite": CatalogueEntry(
        Material(1e-6, permittivity=12, permeability=461, permeability_cutoff=20e6),
        "The usual model of NiZn ferrite 4A4, after Tsutsui, CERN-SL-2000-004",
    ),
}
ALIASES = {
    "cu": "copper",
    "aluminum": "aluminium",
    "steel": "stainless-steel",
    "stainless": "stainless-steel",
    "getter": "getter-film",
    "neg": "getter-film",
    "ferrite": "kicker-ferrite",
    "pec": "perfect",
}
