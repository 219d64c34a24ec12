"""The named particles."""

from scipy import constants

ELECTRON_MASS, MUON_MASS, PROTON_MASS, DEUTERON_MASS = (  # Rest energies, in eV.
    1e6 * constants.value(f"{name} mass energy equivalent in MeV")
    for name in ("electron", "muon", "proton", "deuteron")
)
H_MINUS_BINDING_ENERGY = 13.598 + 0.754  # Of its two electrons, in eV.
PARTICLES = {  # Rest energy in eV, and charge in units of e.
    "electron": (ELECTRON_MASS, -1),
    "positron": (ELECTRON_MASS, 1),
    "muon": (MUON_MASS, -1),
    "proton": (PROTON_MASS, 1),
    "antiproton": (PROTON_MASS, -1),
    "h-": (PROTON_MASS + 2 * ELECTRON_MASS - H_MINUS_BINDING_ENERGY, -1),
    "deuteron": (DEUTERON_MASS, 1),
}
