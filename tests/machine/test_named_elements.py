"""Elements that are in no lattice, against closed forms and pipes that are solved alone."""

from pathlib import Path

import numpy as np
import pytest
import tomli_w
from numpy.testing import assert_allclose
from scipy import constants

import impedance_xde as xde
from impedance_xde.case.build import build_study
from impedance_xde.exports.targets import TARGETS
from impedance_xde.plots.ring import draw_along_ring, draw_budget
from impedance_xde.plots.sections import draw_chambers
from tests.helpers import (
    CIRCLE,
    COPPER,
    ELLIPSE,
    MAIN_COMPONENTS,
    POINT,
    THIN_STEEL,
    list_pipe_placements,
    run_impxde,
    solve,
)
from tests.machine.test_machine import build_ring_case

FREQUENCY = np.array([1e8, 2e9])
COMPONENTS = ["longitudinal", "dipolar_x", "dipolar_y"]
MODE = {"shunt_impedance": 2000, "frequency": 1e9, "quality": 3}
CAVITY = {"name": "cavity", "resonators": [MODE | {"component": name} for name in COMPONENTS]}
BUNCH = POINT | {"particle": "proton", "bunch_length": 0.05}
FILL = {"intensity": 1e11, "slots": 10, "circumference": 100, "tunes": [4.2, 2.3]}
REFERENCE_BETA = 100 / (2 * np.pi * np.array([4.2, 2.3]))


def build_tables(*elements, **tables):
    return {
        "elements": list(elements),
        "beam": POINT,
        "frequency": {"values": FREQUENCY.tolist()},
        "output": {"components": COMPONENTS},
        "solver": {"method": "bem"},
    } | tables


def build_case(*elements, **tables):
    return xde.Case(**build_tables(*elements, **tables))


def compute_resonator(component, frequency=FREQUENCY):
    ratio = frequency / 1e9
    return 2000 / (1 + 3j * (ratio - 1 / ratio)) / (1 if component == "longitudinal" else ratio)


def test_resonators_scale_with_count_and_beta_over_reference_beta_of_fill():
    case = build_case(CAVITY | {"count": 7, "beta": ["20 m", "3 m"]}, beam=BUNCH, fill=FILL)
    xde.solve(case, "out")
    result = xde.load_result("out")
    for name, weight in zip(COMPONENTS, [1, *([20, 3] / REFERENCE_BETA)], strict=True):
        expected = 7 * weight * compute_resonator(name)
        assert_allclose(result[name].total, expected)
        assert_allclose(result["budget"][name], expected)
        assert_allclose(result["elements"][name], expected[:1])
    revolution_frequency = constants.c * np.sqrt(1 - 1e-4) / 100
    lines = 10 * revolution_frequency * np.arange(1, 1000)
    spectrum = np.exp(-((2 * np.pi * lines * 0.05 / (100 * revolution_frequency)) ** 2))
    current = 10 * 1e11 * constants.e * revolution_frequency
    power = 7 * 2 * current**2 * spectrum @ compute_resonator("longitudinal", lines).real
    assert_allclose([result.effects["power_w"], *result["elements"].power_w], power, rtol=1e-6)
    assert result.length == 0
    assert Path("out/budget.png").exists()


def test_named_pipes_add_to_chamber_and_equal_pipes_solved_alone():
    case = build_case(
        {"name": "insert", "count": 3, "length": 2, "chamber": ELLIPSE},
        CAVITY | {"length": 0.5, "count": 2, "wall": THIN_STEEL},
        chamber=CIRCLE,
        wall=COPPER,
        output={"components": COMPONENTS, "length": 10},
    )
    result = xde.solve(case)
    pipes = sum(
        solve(chamber, POINT, FREQUENCY, COMPONENTS, {"length": length}, wall, method="bem")
        for chamber, wall, length in [(CIRCLE, COPPER, 10), (ELLIPSE, COPPER, 6), (CIRCLE, THIN_STEEL, 1)]
    )
    for name in COMPONENTS:
        assert_allclose(result[name].wall, pipes[name].wall, rtol=2e-4)
        assert_allclose(result[name].indirect, pipes[name].indirect, rtol=2e-4)
        assert_allclose(result[name].lumped, 2 * compute_resonator(name))
        assert_allclose(result["elements"][name].sum(), result[name].total[0])
    assert list(result["elements"].name) == ["pipe", "insert", "cavity", "cavity"]
    assert list(result["elements"].length_m) == [10, 6, 1, 0]
    assert result.length == build_study(case).length == 17


def test_named_elements_add_to_lattice_with_its_reference_beta():
    ring_case = build_ring_case([], wall=COPPER).replace(lattice={"reference_beta": [2, 5]})
    result = xde.solve(ring_case.replace(elements=[CAVITY | {"name": "KICK", "beta": 10, "length": 3}]))
    ring = xde.solve(ring_case)
    pipe = solve(CIRCLE, POINT, FREQUENCY, COMPONENTS, {"length": 3}, COPPER, method="bem")
    for name, weight in zip(COMPONENTS, (1, 5, 2), strict=True):
        assert_allclose(result[name].wall, ring[name].wall + weight * pipe[name].wall, rtol=2e-4)
        assert_allclose(result[name].lumped, weight * compute_resonator(name))
    assert result.length == 9


def test_beam_size_in_named_pipe_follows_its_beta():
    beam = {"gamma": 100, "particle": "proton", "bunch_length": 0.05, "emittance": 1e-6}
    case = build_case(
        {"name": "insert", "length": 1, "beta": [9, 4], "chamber": CIRCLE}, beam=beam, fill=FILL
    )
    (placement,) = build_study(case).placements
    variances = placement.device.model.beam_sizes.variances
    assert_allclose(variances.ravel(), np.array([9, 4]) * 1e-6 / np.sqrt(100**2 - 1))


def test_heating_applies_only_to_devices_of_its_entry():
    entries = [
        {"match": "KICK", "resonators": [MODE], "wall": THIN_STEEL, "heating": False},
        {"match": "KI*", "tables": {"longitudinal": [[0, 1, 0], [1e10, 1, 0]]}},
        CAVITY | {"length": 1, "heating": False},
        CAVITY | {"name": "monitor"},
    ]
    placements = build_study(build_ring_case(entries)).placements
    assert [
        (item.segments[0].name, type(item.device).__name__) for item in placements if not item.is_heated
    ] == [
        ("KICK", "UniformPipe"),
        ("KICK", "ResonatorSet"),
        ("cavity", "UniformPipe"),
        ("cavity", "ResonatorSet"),
    ]
    assert len(placements) == 7


def test_unheated_element_has_no_power_in_elements_table():
    case = build_case(
        CAVITY | {"length": 1, "heating": False}, chamber=CIRCLE, wall=COPPER, beam=BUNCH, fill=FILL
    )
    assert list(xde.solve(case)["elements"].power_w > 0) == [True, False, False]


def test_ring_plot_of_perfect_pipe_shows_total_and_no_lumped_row():
    figure = draw_along_ring(xde.solve(build_case(CAVITY, chamber=CIRCLE)))
    assert "ring, total" in figure.axes[0].get_title()
    assert list(figure.axes[0].lines[0].get_ydata()) == [5, 5]


def test_compare_rejects_machine_without_pipe():
    with pytest.raises(xde.InputError, match="compare needs a pipe"):
        xde.compare(build_case(CAVITY))


def test_scan_over_count_scales_resonator():
    result = xde.solve(build_case(CAVITY, scan={"elements.0.count": [1, 4]}), "out", plots=False)
    expected = np.outer([1, 4], compute_resonator("dipolar_x"))
    assert_allclose(result["dipolar_x"].total, expected.ravel())
    assert_allclose(xde.load_result("out").combination(1)["dipolar_x"].total, expected[1])


def test_scan_over_chamber_with_named_elements_is_not_interpolated():
    scan = {"chamber.radius": {"start": 0.005, "stop": 0.006, "points": 12}}
    result = xde.solve(build_case(CAVITY, chamber=CIRCLE, solver={"method": "analytic"}, scan=scan))
    assert result["scan"].solved.all()
    assert_allclose(result.combination(5)["dipolar_y"].lumped, compute_resonator("dipolar_y"))


def test_sum_with_another_bunch_is_stored_and_loaded():
    machine = xde.solve(build_case(CAVITY | {"beta": 5}, beam=BUNCH, fill=FILL))
    pipe = solve(CIRCLE, POINT, FREQUENCY, COMPONENTS, method="bem")
    (2 * machine + pipe).save("sum", plots=False)
    expected = 2 * compute_resonator("longitudinal") + pipe["longitudinal"].total
    assert_allclose(xde.load_result("sum")["longitudinal"].total, expected)


@pytest.mark.parametrize("target", TARGETS)
def test_machine_without_pipe_is_exported(target):
    wake = {"start": "-1 ns", "stop": "5 ns", "points": 61, "spacing": "linear"}
    case = build_case(CAVITY, beam=BUNCH, frequency=None, wake=wake, output={"components": MAIN_COMPONENTS})
    xde.solve(case, "out", plots=False)
    assert xde.export(xde.load_result("out"), target, "exported")


@pytest.mark.parametrize("pipe", [{}, {"length": 2, "chamber": CIRCLE}])
def test_command_checks_runs_and_resumes(pipe, monkeypatch):
    Path("case.toml").write_text(tomli_w.dumps(build_tables(CAVITY | pipe | {"count": 3})))
    output = run_impxde("check", "case.toml").output
    assert "cavity: lumped, count 3" in output
    assert ("6 m long" in output) == bool(pipe)
    assert run_impxde("run", "case.toml", "--out", "out").exit_code == 0
    assert Path("out/ring.png").exists() == bool(pipe)
    monkeypatch.setattr("impedance_xde.study.executor.run_job", None)
    assert run_impxde("run", "case.toml", "--out", "out", "--resume", "--no-plots").exit_code == 0


def test_names_stay_text_in_tables_and_legends():
    names = ["=1+1", "007", r"_a $\b$", 'x,"y"']
    case = build_case(*({"name": name, "length": 1} for name in names), chamber=CIRCLE)
    xde.solve(case, "out")
    result = xde.load_result("out")
    assert list(result["elements"].name[1:]) == names
    assert "\n'=1+1," in Path("out/elements.csv").read_text("utf-8")
    for figure in (draw_budget(result), draw_chambers(list_pipe_placements(case), case.beam)):
        assert any(text.get_text().startswith(r"_a \$") for text in figure.legends[0].get_texts())


@pytest.mark.parametrize(
    ("elements", "tables", "message"),
    [
        ([CAVITY | {"match": "Q*"}], {}, r'name = "cavity" and match = "Q\*"'),
        ([{"resonators": [MODE]}], {}, "needs name, or match"),
        ([{"match": "Q", "resonators": [MODE]}], {}, r'needs a \[lattice\] for match = "Q"'),
        ([{"match": "Q", "wall": THIN_STEEL, "count": 2}], {}, 'count = 2 does not apply to match = "Q"'),
        ([{"match": "Q", "wall": THIN_STEEL, "beta": 2}], {}, r"beta = \[2.0, 2.0\] does not apply"),
        ([{"match": "Q", "wall": THIN_STEEL, "length": 2}], {}, "length = 2.0 does not apply"),
        ([CAVITY | {"wall": THIN_STEEL}], {}, '"cavity" has wall, and so needs the length'),
        ([CAVITY, CAVITY | {"name": "Cavity"}], {}, 'elements.name: "cavity" is also'),
        ([{"name": "empty", "resonators": []}], {}, '"empty" adds nothing'),
        ([CAVITY | {"name": "a\nb"}], {}, "name must be printable"),
        ([CAVITY | {"count": 0}], {}, r"count: must be at least 1 \(got 0"),
        ([CAVITY | {"count": 1.5}], {}, "count: must be a whole number"),
        ([CAVITY | {"beta": 3}], {}, r"beta = \[3.0, 3.0\] m .* fill.circumference and fill.tunes"),
        ([CAVITY | {"length": 3}], {}, "length = 3 m, and so needs a chamber"),
        ([CAVITY], {"output": {"length": 4}}, r"output.length: 4 m needs a \[chamber\]"),
        ([CAVITY], {"wall": THIN_STEEL}, r"wall: needs a \[chamber\]"),
        ([CAVITY], {"chamber": CIRCLE, "output": {"fields": 1e9}}, "output.fields: does not apply"),
        (
            [{"name": "slit", "length": 1, "chamber": CIRCLE}],
            {"beam": POINT | {"offset": [0.01, 0]}},
            'elements: "slit": beam',
        ),
        (
            [{"name": "flat", "length": 1, "chamber": ELLIPSE, "wall": THIN_STEEL}],
            {"solver": {"method": "analytic"}},
            'elements: "flat": ',
        ),
    ],
)
def test_invalid_entry_is_rejected(elements, tables, message):
    with pytest.raises(xde.InputError, match=message):
        xde.solve(build_case(*elements, **tables))
