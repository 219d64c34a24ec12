"""Files of a bunch's current or line density, and the keys that go with them."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import impedance_xde as xde
from tests.helpers import CIRCLE, C

# A gamma distribution of shape 6, with a steep head and a long tail. Its peak is one scale ahead of its mean.
X = np.linspace(0, 30, 301)
DENSITY = X**5 * np.exp(-X) / 120
SPEED = 0.5 * C


def build_case(profile, tables=None, **beam):
    beam = {"profile": "point", "beta": 0.5, "bunch_profile": profile} | beam
    return xde.Case(chamber=CIRCLE, beam=beam, **(tables or {}))


def write_rows(header, x=X, density=DENSITY, separator=","):
    lines = [f"{a:.12g}{separator}{b:.12g}" for a, b in zip(x, density, strict=True)]
    text = "\n".join([header, *np.random.default_rng(0).permutation(lines)])
    Path("bunch.csv").write_text(text.replace(".", ",") if separator == ";" else text, encoding="utf-8")
    return {"file": "bunch.csv"}


@pytest.mark.parametrize(
    ("header", "separator", "keys", "sign", "scale", "current"),
    [
        ("time [ps],current [A]", ",", {}, 1, 1e-12, 1),
        ("t (fs);I (kA)", ";", {}, 1, 1e-15, 1e3),
        ("# t/ns  I/mA", " ", {}, 1, 1e-9, 1e-3),
        ("time_ps,current_A", ",", {}, 1, 1e-12, 1),
        ("Time in ps\tLine density [1/ps]", "\t", {}, 1, 1e-12, None),
        ("time,counts\n[ps],[-]", ",", {}, 1, 1e-12, None),
        ("t ps I kA", " ", {}, 1, 1e-12, 1e3),
        ("t [s],I(t) [A]", ",", {}, 1, 1, 1),
        ("z [µm],I [kA]", ",", {"head": "high"}, -1, 1e-6 / SPEED, 1e3),
        ("s [mm],lambda [pC/mm]", ",", {"head": "low"}, 1, 1e-3 / SPEED, None),
        ("t [ps],I [a.u.]", ",", {"head": "high"}, -1, 1e-12, None),
        ("", " ", {"columns": ["time [ps]", "current [A]"]}, 1, 1e-12, 1),
        ("x [ps],y [kA]", ",", {"columns": ["time", "current"]}, 1, 1e-12, 1e3),
    ],
)
def test_units_direction_and_charge(header, separator, keys, sign, scale, current):
    scale, stretch = (1e-12, 1e-12) if scale == 1 else (scale, 1)
    case = build_case(write_rows(header, stretch * (sign * X + 1000), separator=separator) | keys)
    assert_allclose(case.bunch_duration, np.sqrt(6) * scale, rtol=1e-4)
    assert_allclose(case.beam.bunch_length, np.sqrt(6) * scale * SPEED, rtol=1e-4)
    assert_allclose(scale * case.beam.bunch.compute_density(scale * (X - 6)), DENSITY, atol=1e-4)
    assert case.beam.energy_per_potential == (current and pytest.approx(-current * scale, rel=1e-4, abs=0))


@pytest.mark.parametrize(
    ("header", "keys", "density", "message"),
    [
        ("z [mm],I [A]", {}, DENSITY, 'head = "high"'),
        ("t [mm],I [A]", {}, DENSITY, 'head = "high"'),
        ("z [fs],I [A]", {}, DENSITY, 'head = "high"'),
        ("# The head is on the right\nt [fs],I [A]", {}, DENSITY, 'head = "high"'),
        ("", {}, DENSITY, "columns ="),
        ("time,current", {}, DENSITY, "has no unit"),
        ("t [ps],I [dB]", {}, DENSITY, "not a known unit"),
        ("t [ps],I [A]", {"columns": ["time [ns]", "current"]}, DENSITY, "different units"),
        ("t [ps],I [A]", {}, -DENSITY, r"line \d+: .* negative .*-current"),
        ("t [ps],I [A]", {}, DENSITY - 0.01, "negative beyond its noise"),
        ("t [ps],I [A]", {}, 0 * DENSITY, "0 in every row"),
    ],
)
def test_ambiguous_file_is_rejected(header, keys, density, message):
    with pytest.raises(xde.InputError, match=message):
        build_case(write_rows(header, density=density) | keys)


def test_repeated_or_too_few_rows_are_rejected():
    with pytest.raises(xde.InputError, match="same time"):
        build_case(write_rows("t [ps],I [A]", X.round()))
    with pytest.raises(xde.InputError, match="at least 8"):
        build_case(write_rows("t [ps],I [A]", X[::100], DENSITY[::100]))


def test_negative_noise_and_a_negated_column_are_accepted():
    noisy = DENSITY + np.random.default_rng(1).normal(0, 0.002, len(X))
    profile = write_rows("t [ps],I [A]", density=-noisy) | {"columns": ["time", "-current"]}
    centroid = np.trapezoid(X * noisy) / np.trapezoid(noisy)
    variance = np.trapezoid((X - centroid) ** 2 * noisy) / np.trapezoid(noisy)
    assert_allclose(build_case(profile).bunch_duration, np.sqrt(variance) * 1e-12, rtol=5e-3)


def test_conflicting_keys_are_rejected():
    profile = write_rows("t [ps],I [A]")
    with pytest.raises(xde.InputError, match="bunch_length does not apply"):
        build_case(profile, bunch_length="1 mm")
    with pytest.raises(xde.InputError, match="needs bunch_length"):
        build_case("parabolic")
    with pytest.raises(xde.InputError, match='did you mean "parabolic"'):
        build_case("parabola", bunch_length="1 mm")
    fill = {"fill": {"intensity": 1e10, "circumference": 100, "tunes": [3.2, 3.3]}}
    with pytest.raises(xde.InputError, match="fill: needs a Gaussian bunch"):
        build_case(profile, fill, particle="proton")
    build_case("gaussian", fill, particle="proton", bunch_length="1 m")


@pytest.mark.parametrize("keys", ['"bunch.csv"', '{ file = "bunch.csv" }', '"parabolic"\nbunch_length = 1'])
def test_case_file_resolves_the_path_and_keeps_the_duration(keys):
    write_rows("t [ps],I [A]")
    Path("cases").mkdir()
    Path("bunch.csv").rename("cases/bunch.csv")
    Path("cases/case.toml").write_text(
        f'chamber = {{ shape = "circle", radius = 1 }}\n'
        f'[beam]\nprofile = "point"\nbeta = 0.5\nbunch_profile = {keys}'
    )
    case = xde.load_case("cases/case.toml")
    assert xde.Case(**case.to_json()) == case
    slower = case.replace(beam={"beta": 0.25})
    assert_allclose(slower.bunch_duration, case.bunch_duration * (2 if "parabolic" in keys else 1))
