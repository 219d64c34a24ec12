"""A Gaussian bunch, tracked through each export by the real code, against the thick wall's closed forms.

The codes are the `tracking` extra. elegant is used if it is on the path.
"""

import shutil
import subprocess
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import constants, special

import impedance_xde as xde
from impedance_xde.physics.components import Component
from tests.helpers import (
    CIRCLE,
    COPPER,
    ELLIPSE,
    MAIN_COMPONENTS,
    POINT,
    Z_0,
    C,
    solve,
)

RADIUS, CONDUCTIVITY, DURATION = 0.02, 5.8e7, 1e-10
SLICE_DURATION, SLICE_COUNT = DURATION / 10, 100
PARTICLE_COUNT, INTENSITY, OFFSET = 200_000, 1e9, 1e-4
CHARGE = INTENSITY * constants.e
TIMES = DURATION * special.ndtri((np.arange(PARTICLE_COUNT) + 0.5) / PARTICLE_COUNT)  # The tail comes later.
PROTON_MASS_EV = constants.value("proton mass energy equivalent in MeV") * 1e6
WALL_COEFFICIENT = np.sqrt(Z_0 / (2 * CONDUCTIVITY * C))
LOSS_FACTOR = special.gamma(0.75) * WALL_COEFFICIENT / (4 * np.pi**2 * RADIUS * DURATION**1.5)
KICK_FACTOR = special.gamma(0.25) * C * WALL_COEFFICIENT / (2 * np.pi**2 * RADIUS**3 * DURATION**0.5)
# Between plates, over those of the round pipe (Yokoya, Part. Accel. 41, 221, 1993).
DIPOLAR_X, DIPOLAR_Y, QUADRUPOLAR_Y = np.pi**2 / 24, np.pi**2 / 12, np.pi**2 / 24
GAMMA = 1000
ENERGY = GAMMA * PROTON_MASS_EV
WAKES = {
    "even": ({"start": 0, "stop": 150 * SLICE_DURATION, "points": 151, "spacing": "linear"}, None, None),
    "bunch length": ({"start": 1e-12, "stop": 1e-7, "points": 50}, DURATION * C, None),
    "option": ({"start": 1e-12, "stop": 1e-7, "points": 50}, None, "3 mm"),
}
PARAMETRIZE_SLICE_SOURCE = pytest.mark.parametrize("slice_source", WAKES)


@cache
def solve_plates(slice_source):
    wake, bunch_length, _ = WAKES[slice_source]
    chamber = {"shape": "rectangle", "width": 16 * RADIUS, "height": 2 * RADIUS}
    beam = POINT | {"gamma": GAMMA, "bunch_length": bunch_length}
    frequency = {"start": 1e6, "stop": 1 / (2 * SLICE_DURATION), "points": 200}
    return solve(
        chamber, beam, frequency, MAIN_COMPONENTS, wall=COPPER, wake=wake, method="bem", tolerance=1e-4
    )


def export_plates(slice_source, target):
    return xde.export(solve_plates(slice_source), target, "out", slice_length=WAKES[slice_source][2])


def assert_loss_and_kicks(delta, xp, yp):
    """Check a bunch that is offset in x and y. The dipolar and quadrupolar kicks cancel in x."""
    voltage_scale = ENERGY / CHARGE
    assert_allclose(-np.mean(delta) * voltage_scale, LOSS_FACTOR, rtol=0.02)
    assert_allclose(
        np.mean(yp) * voltage_scale / OFFSET, (DIPOLAR_Y + QUADRUPOLAR_Y) * KICK_FACTOR, rtol=0.02
    )
    assert abs(np.mean(xp)) * voltage_scale / OFFSET < 0.02 * DIPOLAR_X * KICK_FACTOR
    head, tail = np.array_split(yp, 2)
    assert np.mean(tail) > 1.5 * np.mean(head) > 0


def track_in_xwakes(wake, slice_count=SLICE_COUNT, gamma=GAMMA):
    xt = pytest.importorskip("xtrack")
    speed = C * np.sqrt(1 - gamma**-2)
    wake.configure_for_tracking(
        zeta_range=(-5 * DURATION * speed, 5 * DURATION * speed), num_slices=slice_count
    )
    bunch = xt.Particles(
        gamma0=gamma, zeta=-speed * TIMES, x=OFFSET, y=OFFSET, weight=INTENSITY / PARTICLE_COUNT
    )
    wake.track(bunch)
    return bunch.delta, bunch.px, bunch.py


@pytest.mark.parametrize(
    ("slice_source", "slice_count"),
    [*((slice_source, SLICE_COUNT) for slice_source in WAKES), ("even", 57), ("even", 333)],
)
def test_xwakes_tracks_headtail_table(slice_source, slice_count):
    xw = pytest.importorskip("xwakes")
    export_plates(slice_source, "xwakes")
    wake = xw.WakeFromTable(xw.read_headtail_file("out/wake_impxde.dat", ["time", *MAIN_COMPONENTS]))
    assert_loss_and_kicks(*track_in_xwakes(wake, slice_count))


@PARAMETRIZE_SLICE_SOURCE
def test_xwakes_tracks_iw2d_directory(slice_source):
    interface = pytest.importorskip("xwakes.wit.interface")
    from xwakes.basewake import Wake

    export_plates(slice_source, "iw2d")
    recipes = [recipe for recipe in interface.import_data_iw2d("out", "_impxde") if not recipe[0]]
    components = [interface.create_component_from_data(*recipe, GAMMA) for recipe in recipes]
    assert_loss_and_kicks(*track_in_xwakes(Wake(components)))


def test_xwakes_matches_all_factors_of_slow_offset_beam():
    xw = pytest.importorskip("xwakes")
    gamma, names = 1.2, [component.value for component in Component]
    beta = np.sqrt(1 - gamma**-2)
    beam = POINT | {"gamma": gamma, "offset": [0.006, 0.008], "bunch_length": DURATION * beta * C}
    result = solve(
        CIRCLE | {"radius": RADIUS},
        beam,
        [1e9],
        names,
        wall=COPPER,
        wake={"values": [1e-9]},
        method="analytic",
    )
    xde.export(result, "headtail", "out")
    table = xw.read_headtail_file("out/wake_impxde.dat", ["time", *names])
    for component in Component:
        delta, xp, yp = track_in_xwakes(xw.WakeFromTable(table, [component.value]), gamma=gamma)
        tracked_factor = (
            np.mean(xp + yp - delta)
            * gamma
            * PROTON_MASS_EV
            * beta**2
            / CHARGE
            / OFFSET ** (component.order == 2)
        )
        assert_allclose(tracked_factor, result.bunch_factors[component]["wall"], rtol=0.02)


@PARAMETRIZE_SLICE_SOURCE
def test_pyheadtail_matches_loss_and_kicks(slice_source):
    pytest.importorskip("PyHEADTAIL")
    from PyHEADTAIL.impedances.wakes import WakeField, WakeTable
    from PyHEADTAIL.particles.particles import Particles
    from PyHEADTAIL.particles.slicing import UniformBinSlicer

    (description,) = export_plates(slice_source, "headtail").values()
    table = WakeTable("out/wake_impxde.dat", description.partition("in PyHEADTAIL: ")[2].split())
    zeros = np.zeros(PARTICLE_COUNT)
    coordinates = {"x": zeros + OFFSET, "y": zeros + OFFSET, "z": -C * TIMES} | {
        name: zeros.copy() for name in ("xp", "yp", "dp")
    }
    bunch = Particles(
        PARTICLE_COUNT, INTENSITY / PARTICLE_COUNT, constants.e, constants.m_p, 100, GAMMA, coordinates
    )
    WakeField(UniformBinSlicer(SLICE_COUNT, z_cuts=(-5 * DURATION * C, 5 * DURATION * C)), table).track(bunch)
    assert_loss_and_kicks(bunch.dp, bunch.xp, bunch.yp)


@PARAMETRIZE_SLICE_SOURCE
def test_mbtrack2_matches_loss_and_kicks(slice_source):
    pytest.importorskip("mbtrack2")
    from mbtrack2 import Bunch, Optics, Proton, Synchrotron, WakePotential
    from mbtrack2.utilities import read_IW2D_folder

    export_plates(slice_source, "mbtrack2")
    model = read_IW2D_folder("out", "_impxde.dat")
    assert_allclose(model.Zlong.loss_factor(DURATION), LOSS_FACTOR, rtol=0.02)
    optics = Optics(local_beta=np.ones(2), local_alpha=np.zeros(2), local_dispersion=np.zeros(4))
    ring = Synchrotron(
        h=10, optics=optics, particle=Proton(), L=100, E0=ENERGY, ac=1e-3, tune=np.full(2, 0.3)
    )
    bunch = Bunch(ring, mp_number=PARTICLE_COUNT, current=CHARGE / ring.T0)
    bunch["tau"], bunch["x"], bunch["y"] = TIMES, OFFSET, OFFSET
    WakePotential(ring, model, n_bin=round(np.ptp(TIMES) / SLICE_DURATION)).track(bunch)
    assert_loss_and_kicks(bunch["delta"], bunch["xp"], bunch["yp"])


@PARAMETRIZE_SLICE_SOURCE
def test_blond_matches_loss_factor(slice_source):
    pytest.importorskip("blond")
    from blond.beam.beam import Beam, Proton
    from blond.beam.profile import CutOptions, Profile
    from blond.impedances.impedance import InducedVoltageFreq, InducedVoltageTime, TotalInducedVoltage
    from blond.impedances.impedance_sources import InputTable
    from blond.input_parameters.ring import Ring

    export_plates(slice_source, "blond")
    for name, induced in (
        ("wake", InducedVoltageTime),
        ("impedance", partial(InducedVoltageFreq, frequency_resolution=1e7)),
    ):
        beam = Beam(Ring(100, 1e-3, ENERGY, Proton(), 1), PARTICLE_COUNT, INTENSITY)
        beam.dt[:] = TIMES + 5 * DURATION
        profile = Profile(beam, cut_options=CutOptions(0, 10 * DURATION, SLICE_COUNT))
        profile.track()
        table = InputTable(*np.loadtxt(f"out/wall_{name}_impxde.dat").T)
        TotalInducedVoltage(beam, profile, [induced(beam, profile, [table])]).track()
        assert_allclose(-beam.dE.mean() / CHARGE, LOSS_FACTOR, rtol=0.02)


ELEGANT_RUN = """
&run_setup lattice = ring.lte, use_beamline = ring, p_central = {momentum}, output = out.sdds &end
&run_control &end
&sdds_beam input = in.sdds &end
&track &end
"""


def track_in_elegant(element, gamma):
    """Return each particle's loss in V/C and vertical kick in V/C/m, after the elegant `element`."""
    pysdds = pytest.importorskip("pysdds")
    momentum, times = np.sqrt(gamma**2 - 1), TIMES[5::10]
    lines = [
        "SDDS1",
        *(f"&column name={name}, {unit}type=double &end" for name, unit in ELEGANT_COLUMNS.items()),
    ]
    rows = (f"0 0 {OFFSET} 0 {time!r} {momentum}" for time in times.tolist())
    Path("in.sdds").write_text("\n".join([*lines, "&data mode=ascii &end", str(len(times)), *rows, ""]))
    charge = 1e-13  # Electrons are light.
    Path("ring.lte").write_text(f"Q: CHARGE, TOTAL={charge}\nZ: {element}\nRING: LINE=(Q, Z)\n")
    Path("run.ele").write_text(ELEGANT_RUN.format(momentum=momentum))
    Path("defns.rpn").touch()
    subprocess.run(["elegant", "run.ele", "-rpnDefns=defns.rpn"], check=True, capture_output=True)
    tracked = pysdds.read("out.sdds")
    voltage_scale = constants.value("electron mass energy equivalent in MeV") * 1e6 / charge
    loss = (gamma - np.hypot(1, tracked.col("p").data[0])) * voltage_scale
    return loss, tracked.col("yp").data[0] * momentum**2 / gamma * voltage_scale / OFFSET


ELEGANT_COLUMNS = {
    "x": "units=m, ",
    "xp": "",
    "y": "units=m, ",
    "yp": "",
    "t": "units=s, ",
    "p": 'units="m$be$nc", ',
}


@pytest.mark.skipif(not shutil.which("elegant"), reason="elegant is not installed")
@pytest.mark.parametrize(("gamma", "points"), [(1000, 128), (1000, 4096), (2, 128)])
def test_elegant_matches_factors_and_potentials(gamma, points):
    beam = POINT | {"gamma": gamma, "bunch_length": DURATION * C * np.sqrt(1 - gamma**-2)}
    frequency = {
        "start": 1 / (2 * SLICE_DURATION * points),
        "stop": 1 / (2 * SLICE_DURATION),
        "points": points,
        "spacing": "linear",
    }
    wake = {"start": -DURATION, "stop": DURATION, "points": 3, "spacing": "linear"}
    result = solve(
        ELLIPSE, beam, frequency, MAIN_COMPONENTS, wall=COPPER, wake=wake, method="bem", tolerance=1e-4
    )
    written = xde.export(result, "elegant", "out")
    indices = np.searchsorted(TIMES[5::10], wake["start"] * np.array([1, 0, -1]))
    table = "out/longitudinal_impxde.sdds=Frequency"
    files = f'ZREAL="{table}+ZReal", ZIMAG="{table}+ZImag"'
    loss, _ = track_in_elegant(f"ZLONGIT, INTERPOLATE=1, {files}", gamma)
    assert_allclose(loss.mean(), result.bunch_factors["longitudinal"]["wall"], rtol=0.02)
    assert_allclose(loss[indices], result["potential_longitudinal"].wall, atol=0.02 * abs(loss).max())
    for name in ("dipolar_y", "quadrupolar_y"):
        path = Path(f"out/{name}_impxde.sdds")
        columns = f'INPUTFILE="{path}", FREQCOLUMN="Frequency", ZYREAL="ZReal", ZYIMAG="ZImag"'
        _, kick = track_in_elegant(
            f"ZTRANSVERSE, INTERPOLATE=1, {columns}, {written[path].partition('set ')[2]}", gamma
        )
        assert_allclose(kick.mean(), result.bunch_factors[name]["total"], rtol=0.02)
        assert_allclose(kick[indices], result[f"potential_{name}"].total, atol=0.02 * abs(kick).max())
