"""The dispersion, momentum compaction and tunes that a case takes from an optics table.

The constants are the output of MAD-X 5.09.03 for one ring of 160 MeV protons. PTC with `time=false` gave
`DISPERSION_PER_DELTA`. `twiss`, PTC with `time=true` and MAD-NG 1.2.0 gave `DISPERSION_PER_PT`.
"""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import impedance_xde as xde
from impedance_xde.case.build import build_request
from tests.helpers import list_pipe_placements

DISPERSION_PER_PT, DISPERSION_PER_DELTA = 5.875877828, 3.054004169
GAMMA, COMPACTION, SLIP_FACTOR = 1.170526134, 0.1363378275, -0.5935191613
BETA, EMITTANCE, MOMENTUM_SPREAD = 6.0, 1e-6, 1e-3
MADX = {"ORIGIN": '"5.09.03 Linux 64"', "PARTICLE": '"PROTON"', "GAMMA": GAMMA}
MADNG = {"origin": '"MAD 1.2.0 Linux 64"', "particle": '"proton"', "energy": 1.098272}
PTC = MADX | {"ALPHA_C": COMPACTION}
XSUITE = {"XTRACK_VERSION": "0.119.2", "GAMMA0": GAMMA}
PER_PT, PER_DELTA = {"DX": DISPERSION_PER_PT}, {"DX": DISPERSION_PER_DELTA}
SIZED_BEAM = {"emittance": EMITTANCE, "momentum_spread": MOMENTUM_SPREAD}


def build_case(header, columns=PER_PT, beam=SIZED_BEAM, fill=None, **lattice):
    header = {"Q1": 2.9, "Q2": 2.3} | header
    s = 0 if "XTRACK_VERSION" in header else 100
    lines = [
        *(f"@ {key} %s {value}" for key, value in header.items()),
        f"* NAME S L BETX BETY {' '.join(columns)}",
        f"ARC {s} 100 {BETA} {BETA} {' '.join(map(str, columns.values()))}",
    ]
    Path("ring.tfs").write_text("\n".join(lines))
    return xde.Case(
        lattice={"file": "ring.tfs"} | lattice,
        chamber={"shape": "circle", "radius": 0.1},
        beam={"gamma": GAMMA, "particle": "proton"} | beam,
        frequency={"values": [1e6]},
        fill=fill and {"intensity": 1e11} | fill,
    )


def build_fill(header, gamma=GAMMA, lattice=None, **fill):
    beam = {"profile": "point", "bunch_length": 1, "gamma": gamma}
    return build_request(build_case(header, beam=beam, fill=fill, **lattice or {})).fill


@pytest.mark.parametrize(
    ("header", "columns", "dispersion", "gamma"),
    [
        (MADX, PER_PT, None, GAMMA),
        (MADNG, PER_PT, None, GAMMA),
        ({"MASS": 0.9382720882, "PC": 0.5708299874}, PER_PT, None, GAMMA),
        (PTC, {"DX": 0, "DISP1": DISPERSION_PER_PT}, "pt", GAMMA),
        (PTC, {"DISP1": DISPERSION_PER_DELTA}, "delta", GAMMA),
        (PTC | {"GAMMA": 7000}, {"DISP1": DISPERSION_PER_DELTA}, None, 480),
        (XSUITE, PER_DELTA, None, 3),
        ({}, PER_DELTA, None, GAMMA),
        ({}, PER_PT, "pt", GAMMA),
        (MADX, PER_PT, "pt", 3),
    ],
)
def test_beam_size_uses_dispersion_per_delta(header, columns, dispersion, gamma):
    case = build_case(header | {"LENGTH": 100}, columns, SIZED_BEAM | {"gamma": gamma}, dispersion=dispersion)
    (element,) = list_pipe_placements(case)
    betatron_variance = EMITTANCE * BETA / np.sqrt(gamma**2 - 1)
    expected = [betatron_variance + (DISPERSION_PER_DELTA * MOMENTUM_SPREAD) ** 2, betatron_variance]
    assert_allclose(element.device.model.beam_sizes.variances[:, 0], expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("header", "columns", "beam", "dispersion", "message"),
    [
        (PTC, {"DISP1": 3}, {}, None, "lattice.dispersion: is missing.*time flag"),
        ({"ORIGIN": MADX["ORIGIN"]}, PER_PT, {}, None, "lattice.dispersion: is missing.*speed"),
        (MADX, PER_PT, {"gamma": 2}, None, "proton at gamma = 1.17"),
        (MADNG, PER_PT, {"gamma": None, "kinetic_energy": 160e6, "particle": "muon"}, None, "particle"),
        (MADX, PER_PT, {}, "delta", "from MAD-X"),
        (XSUITE | {"LENGTH": 100}, PER_DELTA, {}, "pt", "from Xsuite"),
        (PTC | {"ALPHA_C": -1000000}, {"DISP1": 0}, {}, "pt", "icase=5"),
    ],
)
def test_undetermined_dispersion_is_rejected_at_planning(header, columns, beam, dispersion, message):
    case = build_case(header, columns, SIZED_BEAM | beam, dispersion=dispersion)
    with pytest.raises(xde.InputError, match=message):
        list_pipe_placements(case)


@pytest.mark.parametrize("beam", [{"profile": "point", "gamma": [2, 30]}, {"emittance": 1e-6, "gamma": 30}])
def test_table_energy_is_unused_without_momentum_spread(beam):
    assert list_pipe_placements(build_case(PTC, beam=beam))[0].length == 100


@pytest.mark.parametrize("gamma", [GAMMA, 20])
@pytest.mark.parametrize(
    "header",
    [
        MADX | {"ALFA": COMPACTION},
        MADNG | {"alfap": COMPACTION},
        PTC,
        XSUITE | {"CIRCUMFERENCE": 100, "MOMENTUM_COMPACTION_FACTOR": COMPACTION},
        XSUITE | {"LINE_LENGTH": 100, "SLIP_FACTOR": SLIP_FACTOR},
    ],
)
def test_slip_factor_follows_compaction_and_case_energy(header, gamma):
    fill = build_fill(header, gamma, chromaticity=1)
    assert fill.revolution_frequency == pytest.approx(2.99792458e6 * np.sqrt(1 - gamma**-2))
    expected = SLIP_FACTOR + GAMMA**-2 - gamma**-2
    assert fill.revolution_frequency / fill.chromatic_frequencies[0] == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("header", [{"ALPHA_C": -1000000}, {"SLIP_FACTOR": 0.02}])
def test_unknown_compaction_needs_slip_factor(header):
    with pytest.raises(xde.InputError, match="slip_factor"):
        build_fill(header, chromaticity=1)


@pytest.mark.parametrize("tunes", [[0.9, 0.3], [2.9, 0.31], [6.2, 2.3]])
def test_tunes_that_contradict_lattice_are_rejected(tunes):
    with pytest.raises(xde.InputError, match=r"fill\.tunes.*contradict"):
        build_fill({}, tunes=tunes)


def test_tunes_may_move_working_point_or_complete_header():
    assert build_fill({}, tunes=[3.1, 2.2]).tunes == (3.1, 2.2)
    fractional, lattice = {"Q1": 0.9, "Q2": 0.3}, {"reference_beta": BETA}
    assert build_fill(fractional, lattice=lattice, tunes=[2.9, 2.3]).tunes == (2.9, 2.3)
    with pytest.raises(xde.InputError, match=r"fill\.tunes.*integer parts"):
        build_fill(fractional, lattice=lattice, tunes=[0.9, 0.3])


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (PTC | {"QS": 0.9965}, 0.0035),
        (XSUITE | {"LINE_LENGTH": 100, "QS": 0.0035}, 0.0035),
        (MADNG | {"q3": -0.0035}, 0.0035),
        *((PTC | {"QS": value}, None) for value in (-1000000, 0, 1, 1e-17, "nan")),
        (MADX, None),
    ],
)
def test_synchrotron_tune_is_distance_from_integer(header, expected):
    assert build_case(header).lattice.twiss.header.synchrotron_tune == pytest.approx(expected)


def build_smooth_ring(**fill):
    beam = {"emittance": 1e-6, "gamma": 3, "particle": "proton", "bunch_length": 0.5}
    return xde.Case(chamber={"shape": "circle", "radius": 0.02}, beam=beam, fill={"intensity": 1e9} | fill)


@pytest.mark.parametrize("build", [list_pipe_placements, build_request])
@pytest.mark.parametrize(("circumference", "tunes"), [(26659, [0.27, 0.295]), (78.5, [1.82, 0.72])])
def test_fractional_tunes_without_lattice_are_rejected_at_planning(build, circumference, tunes):
    case = build_smooth_ring(circumference=circumference, tunes=tunes)
    with pytest.raises(xde.InputError, match=r"fill\.tunes.*integer parts"):
        build(case)


@pytest.mark.parametrize("fill", [{"circumference": 44.7}, {"circumference": 172, "tunes_below_one": True}])
def test_weak_focusing_ring_keeps_tunes_below_one(fill):
    assert build_request(build_smooth_ring(tunes=[0.94, 0.34], **fill)).fill.tunes == (0.94, 0.34)
