"""Scans, against single runs and scaling laws."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import impedance_xde as xde
from impedance_xde.study.job import run_job
from tests.helpers import (
    CIRCLE,
    COPPER,
    ELLIPSE,
    GAUSSIAN,
    MAIN_COMPONENTS,
    POINT,
    ROOT,
    assert_within_errors,
    create_case,
    run_impxde,
    solve,
)

COATED = {"layers": [{"conductivity": 1e6, "thickness": 1e-6}, {"conductivity": 5.8e7}]}
RADII = {"chamber.radius": {"start": "4 mm", "stop": "2 cm", "points": 30}}


def test_interpolated_combinations_agree_with_single_runs_within_their_errors():
    scan = RADII | {
        "wall": {"layers": {"0": {"thickness": {"start": "0.1 um", "stop": "5 um", "points": 12}}}}
    }
    beam = GAUSSIAN | {"sigma": 5e-4, "bunch_length": 0.01}
    base_case = create_case(
        CIRCLE, beam, [1e8, 1e10], MAIN_COMPONENTS[:2], {"length": 2}, wall=COATED, tolerance=1e-3
    )
    xde.solve(base_case.replace(scan=scan), "out")
    result = xde.load_result("out")
    table = result["scan"]
    assert_allclose(table["chamber.radius"], np.repeat(np.geomspace(0.004, 0.02, 30), 12))
    assert table.solved.sum() < 0.5 * len(table.solved)
    for index in np.random.default_rng(0).choice(np.flatnonzero(table.solved == 0), 6):
        design = result.combination(index)
        single = xde.solve(design.case.replace(solver={"tolerance": 1e-7}))
        assert design.case.wall.layers[0].thickness == table["wall.layers.0.thickness"][index]
        assert_within_errors(design, single)
        assert_allclose(design["dipolar_x"].wall, single["dipolar_x"].wall, rtol=1e-3)
        assert (
            abs(table.loss_factor[index] - single.bunch_factors["longitudinal"]["total"])
            < table.loss_factor_error[index]
        )
    assert {"scan.png", "impedance.png"} < {path.name for path in Path("out").iterdir()}


def test_dipolar_wall_impedance_of_plates_scales_with_inverse_cube_of_gap():
    scan = xde.load_case(ROOT / "cases" / "scan.toml")
    result = xde.solve(scan.replace(chamber={"shape": "plates", "width": None}, frequency={"values": 1e9}))
    wall = result["dipolar_y"].wall.reshape(20, 20) * result["scan"]["chamber.height"].reshape(20, 20) ** 3
    assert_allclose(wall, np.broadcast_to(wall[0], wall.shape), rtol=5e-3)


def test_scan_accepts_names_list_indices_and_keys_absent_from_case():
    jaw = {"shape": "rectangle", "width": 0.004, "centre": [0, 0.004]}
    scan = {
        "regions.0.material": ["copper", "perfect"],
        "Regions.0.Height": ["1 mm"],
        "beam.offset.1": [0, "1 mm"],
    }
    scanned_case = xde.Case(chamber=ELLIPSE, beam=POINT, regions=[jaw], frequency={"values": 1e9}, scan=scan)
    xde.solve(scanned_case, "out")
    table = xde.load_result("out")["longitudinal"]
    assert table["regions.0.material"].tolist() == ["copper", "copper", "perfect", "perfect"]
    assert table["beam.offset.1"].tolist() == [0, 1e-3, 0, 1e-3]
    assert (table.wall != 0).tolist() == [True, True, False, False]
    regions = [jaw | {"material": "copper", "height": 1e-3}]
    single = xde.solve(
        xde.Case(
            chamber=ELLIPSE, beam=POINT | {"offset": [0, 1e-3]}, regions=regions, frequency={"values": 1e9}
        )
    )
    assert table.total[1] == single["longitudinal"].total[0]


def test_power_scales_with_square_of_scanned_intensity():
    beam = POINT | {"particle": "proton", "bunch_length": 0.1}
    fill = {"circumference": 100, "tunes": 2.3}
    scan = create_case(CIRCLE, beam, wall=COPPER).replace(fill=fill, scan={"fill.intensity": [1e10, 3e10]})
    table = xde.solve(scan, "out")["scan"]
    assert table.power_w[1] == pytest.approx(9 * table.power_w[0])
    assert table.growth_rate_y_per_s[1] == pytest.approx(3 * table.growth_rate_y_per_s[0])


def test_dense_layers_start_from_the_nearest_combination():
    wide = {"shape": "rectangle", "width": 0.03, "height": 0.01}
    scan = create_case(wide, frequency=[1e9], formulation="total", tolerance=1e-5).replace(
        scan={"chamber.width": [0.03, 0.0302]}
    )
    first, second = (record["iterations"] for record in xde.solve(scan).trained)
    assert 3 * second < first


def test_resumed_scan_runs_only_remaining_jobs(monkeypatch):
    scan = create_case(CIRCLE, POINT, wall=COPPER).replace(scan=RADII)

    def interrupt(done, planned):
        if done == 3:
            raise KeyboardInterrupt

    expected = xde.solve(scan)
    for output_directory in ("serial", "parallel"):
        with pytest.raises(KeyboardInterrupt):
            xde.solve(scan, output_directory, progress=interrupt)
    parallel = xde.solve(scan, "parallel", resume=True, jobs=2, plots=False)
    executed_jobs = []
    monkeypatch.setattr(
        "impedance_xde.study.worker.run_job",
        lambda job, context: executed_jobs.append(job) or run_job(job, context),
    )
    xde.solve(scan, "serial", resume=True, plots=False)
    assert len(executed_jobs) == expected["scan"].solved.sum() - 3
    assert np.array_equal(parallel["longitudinal"].total, expected["longitudinal"].total)


@pytest.mark.parametrize(
    ("scan", "message"),
    [
        ({"beam.offset.0": [0, "2 mm", "7 mm"]}, r"scan: at beam.offset.0 = 7 mm: beam.offset: .* outside"),
        ({"chamber.radios": [0.01]}, 'did you mean "radius"'),
        ({"chamber.radius": {"start": "1 mm", "stop": "2 Hz", "points": 3}}, "chamber.radius = 2 Hz"),
        ({"wall.layers.3.thickness": [1e-6]}, "an index from 0 to 0"),
        ({"chamber.radius": "5 mm"}, "needs a list of values"),
        ({"output.components": ["dipolar_x"]}, "must be the same"),
        ({"chamber.radius": {"start": 0.01, "stop": 0.02, "points": 10_001}}, "at most 10,000 combinations"),
    ],
)
def test_invalid_scan_is_rejected_before_solving(scan, message, monkeypatch):
    monkeypatch.delattr("impedance_xde.study.worker.run_job")
    with pytest.raises(xde.InputError, match=message):
        xde.solve(create_case(CIRCLE, POINT, wall=COPPER).replace(scan=scan))


def test_scanned_file_names_resolve_against_case_directory():
    Path("cases").mkdir()
    for name, size in (("a", 5), ("b", 10)):
        Path(f"cases/{name}.csv").write_text(
            "x [mm],y [mm]\n"
            + "\n".join(f"{x * size},{y * size}" for x, y in [(1, 1), (-1, 1), (-1, -1), (1, -1)])
        )
    Path("cases/files.toml").write_text(
        'chamber.shape = "polygon"\nbeam = { profile = "point", gamma = 100 }\nfrequency.values = [1e6]\n'
        'solver.method = "bem"\noutput.components = "dipolar_x"\nscan."chamber.file" = ["a.csv", "b.csv"]'
    )
    assert "2 combinations" in run_impxde("check", "cases/files.toml").output
    assert run_impxde("run", "cases/files.toml").exit_code == 0
    shutil.rmtree("cases")
    result = xde.load_result("results/files")
    small, large = result["dipolar_x"].total
    assert small == pytest.approx(4 * large)
    assert result["scan"]["chamber.file"].tolist() == ["a.csv", "b.csv"]
    assert result.combination(1).case.chamber.vertices[0] == (0.01, 0.01)
    assert run_impxde("export", "results/files", "--to", "iw2d").exit_code == 2


def test_long_ramp_with_finite_conductivity_is_interpolated_between_energies():
    ramp = create_case(
        CIRCLE, GAUSSIAN | {"gamma": np.geomspace(1.2, 30, 100)}, [1e5, 1e9], MAIN_COMPONENTS[:2], wall=COPPER
    )
    result = xde.solve(ramp)
    assert len({record["gamma"] for record in result.trained}) < 50
    assert_within_errors(
        result,
        solve(
            CIRCLE,
            GAUSSIAN | {"gamma": ramp.beam.gamma},
            [1e5, 1e9],
            MAIN_COMPONENTS[:2],
            wall=COPPER,
            interpolate=False,
            tolerance=1e-9,
        ),
    )


def test_scan_accepts_tables_as_values():
    chambers = [CIRCLE, {"shape": "plates", "height": "10 mm"}]
    xde.solve(
        create_case(CIRCLE, POINT, [1e9], wall=COPPER).replace(scan={"chamber": chambers}), "out", plots=False
    )
    table = xde.load_result("out")["longitudinal"]
    assert "plates" in table["chamber"][1]
    assert table.wall[1] == pytest.approx(table.wall[0], rel=1e-3)  # Yokoya's factor is 1.


@pytest.mark.filterwarnings("error")
def test_interpolated_wakes_agree_with_single_runs():
    wake = {"start": 1e-11, "stop": 1e-8, "points": 20}
    result = xde.solve(create_case(CIRCLE, POINT, [1e9], wall=COPPER, wake=wake).replace(scan=RADII))
    design = result.combination(np.flatnonzero(result["scan"].solved == 0)[3])
    table, single = design["wake_longitudinal"], xde.solve(design.case)["wake_longitudinal"]
    assert (abs(table.total - single.total) < table.error + single.error).all()


def test_scanned_particle_needs_listed_energies_per_nucleon():
    ions = [{"mass": "40 u", "charge": 18}, {"mass": "208 u", "charge": 54}]
    beam = {"profile": "point", "kinetic_energy": "100 MeV/u"}
    tables = {"chamber": CIRCLE, "beam": beam, "frequency": {"values": 1e6}}
    with pytest.raises(xde.InputError, match="list an energy per nucleon"):
        xde.Case(**tables, scan={"beam.particle": ions})
    scan = xde.Case(**tables, scan={"beam.particle": ions, "beam.kinetic_energy": ["100 MeV/u"]})
    assert_allclose(
        [scan.build_combination([index, 0]).beam.gammas for index in range(2)], 1 + 100 / 931.494, 1e-6
    )


def test_automatic_rows_of_a_scan_resolve_the_resonance_of_each_wall():
    lining = {"permittivity": 4, "loss_tangent": 1e-2}
    beam = POINT | {"bunch_length": 2e-3}
    scan = {"wall.layers.0.thickness": [1e-3, 2e-3]}
    result = xde.solve(
        xde.Case(chamber=CIRCLE, beam=beam, wall={"layers": [lining, *COPPER["layers"]]}, scan=scan)
    )
    for index, expected in enumerate(result["scan"].loss_factor):
        design = result.combination(index)
        weight = np.exp(-((2 * np.pi * design.frequency * design.case.bunch_duration) ** 2))
        loss_factor = 2 * np.trapezoid(design["longitudinal"].wall.real * weight, design.frequency)
        assert loss_factor == pytest.approx(expected, rel=0.015)
