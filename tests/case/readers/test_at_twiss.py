"""Accelerator Toolbox lattices, built and saved by pyAT."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose

import impedance_xde as xde
from impedance_xde.case.lattice import Lattice
from impedance_xde.machine.apertures import Aperture

at = pytest.importorskip("at")

ENERGY, CELL_COUNT, HARMONIC_NUMBER = 3e9, 16, 160
CELL_LENGTH = 5.8
FREQUENCY = HARMONIC_NUMBER * 299792458 / (CELL_COUNT * CELL_LENGTH)
PIPE = {"EApertures": [0.035, 0.02]}


def build_cavity(voltage=1e5, harmonic=1, length=0, **attributes):
    return at.RFCavity(
        "CAV", length, voltage, harmonic * FREQUENCY, harmonic * HARMONIC_NUMBER, ENERGY, **attributes
    )


def build_cell(*extra_elements, strength=1.2, periodicity=CELL_COUNT, **properties):
    """The cell of data/fodo_cell.lte, followed by `extra_elements`."""
    drift = at.Drift("D", 0.5, **PIPE)
    bend = at.Dipole("B", 1.5, np.pi / CELL_COUNT, EntranceAngle=0.1, ExitAngle=0.1, NumIntSteps=40, **PIPE)
    focusing, defocusing = (
        at.Quadrupole(name, 0.4, sign * strength, NumIntSteps=40, **PIPE)
        for name, sign in [("QF", 1), ("QD", -1)]
    )
    elements = [
        at.Monitor("BPM"),
        focusing,
        drift,
        bend,
        drift,
        defocusing,
        drift,
        bend,
        drift,
        *extra_elements,
    ]
    return at.Lattice(elements, **{"energy": ENERGY, "periodicity": periodicity} | properties)


def read_saved(lattice, suffix=".json", **keys):
    lattice.save(f"ring{suffix}")
    return Lattice(file=f"ring{suffix}", **keys).twiss


def compute_row_means(twiss, compute_mean):
    return compute_mean(*np.array([[row.start, row.end] for row in twiss.rows]).T)


def test_thin_lens_cell_matches_closed_form():
    half_length, focal_length = 5.0, 4.0
    lenses = [at.ThinMultipole("Q", [0, 0], [0, sign / focal_length]) for sign in (1, -1)]
    drift = at.Drift("D", half_length)
    twiss = read_saved(at.Lattice([lenses[0], drift, lenses[1], drift], energy=ENERGY, periodicity=7))
    sine = half_length / (2 * focal_length)
    advance = 2 * np.arcsin(sine)
    assert_allclose(twiss.tunes, 7 * advance / (2 * np.pi))
    assert (twiss.optics.circumference, len(twiss.rows)) == (70, 28)
    means = compute_row_means(twiss, twiss.optics.compute_mean_beta)
    assert_allclose(means[:, -4], 2 * half_length * np.array([1 + sine, 1 - sine]) / np.sin(advance))
    assert_allclose(means[:, -1], 2 * half_length * (1 - sine**2 / 3) / np.sin(advance))
    assert twiss.header.synchrotron_tune is None


@pytest.mark.parametrize("suffix", [".mat", ".m", ".json"])
def test_saved_cell_matches_elegant(suffix):
    cell = build_cell(build_cavity())
    cell.enable_6d()
    twiss = read_saved(cell, suffix)
    expected = Lattice(file=Path(__file__).with_name("data") / "fodo_cell.twi", periodicity=CELL_COUNT).twiss
    assert_allclose(twiss.tunes, expected.tunes, rtol=1e-6)
    assert twiss.header.compaction == pytest.approx(expected.header.compaction, rel=1e-5)
    assert (twiss.header.particle, twiss.header.gamma) == ("electron", pytest.approx(ENERGY / 510998.95))
    assert [row.name for row in twiss.rows] == [element.FamName for element in cell] * CELL_COUNT
    assert twiss.rows[-2].aperture == Aperture("ellipse", (0.035, 0.02))
    for method in ("compute_mean_beta", "compute_mean_dispersion"):
        means, expected_means = (
            compute_row_means(twiss, getattr(each.optics, method)) for each in (twiss, expected)
        )
        assert_allclose(means, expected_means, rtol=1e-5, atol=1e-9)


def test_long_elements_have_mean_optics_of_their_slices():
    bend = {"EntranceAngle": 0.3, "ExitAngle": 0.1, "NumIntSteps": 200}
    elements = [
        at.Dipole("BF", 4, 0.3, 0.13, **bend),
        at.Drift("D", 1),
        at.Dipole("BD", 4, 0.3, -0.12, **bend),
    ]
    cell = at.Lattice(elements, energy=ENERGY, periodicity=1)
    twiss = read_saved(cell)
    sliced_cell = at.Lattice(
        [part for element in cell for part in element.divide([0.005] * 200)], energy=ENERGY
    )
    *_, data = sliced_cell.get_optics(refpts=at.All)
    for values, compute_mean, tolerance in [
        (data.beta, twiss.optics.compute_mean_beta, 1e-4),
        (data.dispersion[:, ::2], twiss.optics.compute_mean_dispersion, 1e-2),
    ]:
        expected = ((values[1:] + values[:-1]) / 2).reshape(3, 200, 2).mean(axis=1).T
        assert_allclose(compute_row_means(twiss, compute_mean), expected, rtol=tolerance)


def test_impedance_equals_that_of_tfs_table():
    cell = build_cell()
    cell.save("ring.mat")
    ring = cell.repeat(CELL_COUNT).slice(size=0.05)
    *_, data = ring.get_optics(refpts=at.All)
    lines = [f"@ Q{plane + 1} %le {data.mu[-1, plane] / (2 * np.pi)}" for plane in (0, 1)]
    lines.append("* NAME S L BETX BETY APERTYPE APER_1 APER_2")
    for element, s, (beta_x, beta_y) in zip(ring, data.s_pos[1:], data.beta[1:], strict=True):
        lines.append(f"{element.FamName} {s} {element.Length} {beta_x} {beta_y} ellipse 0.035 0.02")
    Path("ring.tfs").write_text("\n".join(lines))
    keys = {
        "beam": {"gamma": 5870, "profile": "point"},
        "wall": {"layers": [{"material": "copper"}]},
        "frequency": {"values": [1e8]},
        "solver": {"method": "bem"},
        "output": {"components": ["longitudinal", "dipolar_x", "dipolar_y"]},
    }
    result, expected = (
        xde.solve(xde.Case(lattice={"file": file}, **keys)) for file in ("ring.mat", "ring.tfs")
    )
    for name in ("longitudinal", "dipolar_x", "dipolar_y"):
        assert_allclose(result[name].total, expected[name].total, rtol=3e-4)


@pytest.mark.parametrize("is_6d", [False, True])
@pytest.mark.parametrize(
    "cavities",
    [[(7e4, 1, 0)], [(4e4, 1, 0), (5e4, 1, 0.05)], [(1e5, 1, 0), (1e4, 3, 0.02)]],
    ids=["single", "dephased", "harmonic"],
)
def test_synchrotron_tune_matches_6d_tracking(cavities, is_6d):
    cell = build_cell(*(build_cavity(voltage, harmonic, TimeLag=lag) for voltage, harmonic, lag in cavities))
    tracked_cell = cell.enable_6d(copy=True)
    expected = CELL_COUNT * tracked_cell.get_optics()[1].tune[2]
    twiss = read_saved(tracked_cell if is_6d else cell.disable_6d(copy=True))
    assert twiss.header.synchrotron_tune == pytest.approx(expected, rel=2e-3)


@pytest.mark.filterwarnings("ignore:AT tracking still assumes")
def test_slow_protons_have_synchrotron_tune_without_radiation_loss():
    cavity = at.RFCavity("CAV", 0, 1e3, 0.6 * FREQUENCY, HARMONIC_NUMBER, 0)
    energy = 1.25 * 938.272089e6
    header = read_saved(build_cell(cavity, particle="proton", energy=energy)).header
    squared_tune = (
        (0.64 - header.compaction) * HARMONIC_NUMBER * CELL_COUNT * 1e3 / (2 * np.pi * 0.36 * energy)
    )
    assert (header.gamma, header.synchrotron_tune) == pytest.approx((1.25, np.sqrt(squared_tune)))


def test_voltage_below_energy_loss_gives_no_synchrotron_tune():
    assert read_saved(build_cell(build_cavity(1e4))).header.synchrotron_tune is None


def test_identity_map_with_length_keeps_beta():
    twiss = read_saved(build_cell(at.Drift("GAP", 0.3, PassMethod="IdentityPass")))
    assert_allclose(compute_row_means(twiss, twiss.optics.compute_mean_beta)[:, -1], twiss.optics.beta[:, 0])


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"EApertures": [0.02, 0.02]}, "circle 20"),
        ({"RApertures": [-0.02, 0.04, -0.01, 0.01]}, "rectangle 30 10 at (10, 0)"),
        ({"RApertures": [-1, 1, -0.002, 0.004]}, "rectangle 20 3 at (0, 1)"),
        ({"RApertures": [-1, 1, -1, 1]}, "None"),
        (PIPE | {"RApertures": [-0.04, 0.05, -1, 1]}, "ellipse 35 20"),
        (PIPE | {"RApertures": [-0.01, 0.02, -0.01, 0.01]}, "rectangle 15 10 at (5, 0)"),
        (PIPE | {"RApertures": [-1, 1, -0.01, 0.01]}, "rectellipse 35 10 35 20"),
    ],
)
def test_aperture_attributes(attributes, expected):
    assert str(read_saved(build_cell(at.Marker("A", **attributes)), ".m").rows[-1].aperture) == expected


def test_aperture_element_is_marker():
    row = read_saved(build_cell(at.Aperture("A", [-0.03, 0.02, -0.01, 0.01])), ".mat").rows[-1]
    assert (row.is_thin, str(row.aperture)) == (True, "rectangle 25 10 at (-5, 0)")


@pytest.mark.parametrize("attributes", [{}, {"EApertures": [0.03, 0.012]}])
def test_displaced_aperture_contains_particles_that_pyat_transmits(attributes):
    element = at.Drift("A", 1e-4, RApertures=[-0.01, 0.025, -0.008, 0.015], **attributes)
    element.transform(dx=0.003, dy=-0.002, tilt=0.4)
    row = read_saved(build_cell(element)).rows[-1]
    particles = np.zeros((6, 2000), order="F")
    particles[[0, 2]] = np.random.default_rng(0).uniform(-0.03, 0.03, (2, 2000))
    is_inside = shapely.contains_xy(row.aperture.build_outline().polygon, particles[0], particles[2])
    assert row.tilt == pytest.approx(0.4)
    assert np.array_equal(is_inside, np.isfinite(element.track(particles)[0]))


@pytest.mark.parametrize(
    ("cell", "keys", "message"),
    [
        (build_cell(strength=9), {}, "unstable"),
        (at.Lattice([at.Drift("D", 1)], energy=ENERGY), {}, "unstable"),
        (build_cell(), {"periodicity": 8}, "periodicity of 16 contradicts lattice.periodicity = 8"),
        (build_cell(periodicity=1), {}, "22.5°.*set the file's periodicity to 16"),
        (build_cell(at.Drift("BACK", -0.1)), {}, "BACK has a negative length"),
        (build_cell(at.Marker("A", RApertures=[0.01, 0.02, -1, 1])), {}, "A: RApertures.*enclose"),
        (build_cell(at.Marker("A", PassMethod="pyIdentityPass")), {}, "A: the PassMethod"),
        (build_cell(at.Quadrupole("A", 0.1, 0, NumIntSteps=10**9)), {}, "A: NumIntSteps"),
        (at.Lattice([at.Dipole("B", 10, 2 * np.pi, -0.1)], energy=ENERGY), {}, "phase advance of B"),
    ],
)
def test_invalid_lattice_is_rejected(cell, keys, message):
    with pytest.raises(xde.InputError, match=f"^lattice.file: .*{message}"):
        read_saved(cell, **keys)


@pytest.mark.parametrize("suffix", [".mat", ".m", ".json"])
@pytest.mark.parametrize("fraction", [0, 0.3, 0.7])
def test_truncated_file_is_rejected_in_one_line(suffix, fraction):
    path = Path(f"ring{suffix}")
    build_cell().save(path)
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    with pytest.raises(xde.InputError, match=r"\Alattice.file: .*ring\..*\Z"):
        _ = Lattice(file=path).twiss


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("0.5", "open('executed', 'w').write('')"),
        ("0.5", "1/2"),
        ("};", "};\nring(2) = [];"),
        ("atdrift", "atpipe"),
    ],
)
def test_m_file_with_code_is_rejected(old, new):
    path = Path("ring.m")
    build_cell().save(path)
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(xde.InputError, match=r"line \d+"):
        _ = Lattice(file=path).twiss
    assert not Path("executed").exists()


def test_library_output_is_discarded():
    build_cell(at.Drift("GAP", 0.3, PassMethod="IdentityPass")).save("ring.mat")  # pyAT warns about GAP.
    script = "from impedance_xde.case.lattice import Lattice; Lattice(file='ring.mat').twiss"
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert process.stdout + process.stderr == b""
