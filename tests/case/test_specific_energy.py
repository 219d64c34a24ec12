"""Kinetic energies per atomic mass unit and per nucleon."""

import pytest
from numpy.testing import assert_allclose

import impedance_xde as xde
from tests.helpers import CIRCLE, create_case

LEAD = {"mass": "207.947 u", "charge": 54}
ATOMIC_MASS_MEV = 931.494103  # CODATA


def build_case(kinetic_energy, particle=LEAD):
    return create_case(
        CIRCLE, {"profile": "point", "particle": particle, "kinetic_energy": kinetic_energy}, [1e6]
    )


@pytest.mark.parametrize(
    ("text", "multiplier"),
    [
        *((text, 207.947) for text in ("4.2 MeV/u", "4200keV/u", "4.2e-3 GeV / amu")),
        *((text, 208) for text in ("4.2 AMeV", "0.0042 A GeV", "4.2 MeV/n", "4.2 MeV/nucleon")),
        ("4.2 MeV", 1),
    ],
)
def test_stored_energy_is_total(text, multiplier):
    assert build_case(text).to_json()["beam"]["kinetic_energy"] == [pytest.approx(4.2e6 * multiplier)]


@pytest.mark.parametrize("particle", [LEAD, "deuteron"])
def test_ramp_gamma_is_independent_of_mass(particle):
    gammas = build_case(["4.2 MeV/u", "5.9 GeV/u"], particle).beam.gammas
    assert_allclose(gammas - 1, [4.2 / ATOMIC_MASS_MEV, 5900 / ATOMIC_MASS_MEV], rtol=1e-8)


@pytest.mark.parametrize(
    "axis", [["4 MeV/u", "72 MeV/u"], {"start": "4 MeV/u", "stop": "72 MeV/u", "points": 2}]
)
def test_scan_values_survive_storage(axis):
    scan = build_case("1 MeV/u").replace(scan={"beam.kinetic_energy": axis})
    assert_allclose(xde.Case(**scan.to_json()).build_combination([1]).beam.gammas, 1 + 72 / ATOMIC_MASS_MEV)


@pytest.mark.parametrize(
    ("text", "particle", "message"),
    [
        ("4 MeV/u", None, "needs particle"),
        ("4 MeV/u", "lead", "beam.particle"),
        ("4 AMeV", "muon", "nucleus"),
        ("4 MeV/c", LEAD, "not a unit"),
    ],
)
def test_invalid_specific_energy_is_rejected(text, particle, message):
    with pytest.raises(xde.InputError, match=message):
        build_case(text, particle)
