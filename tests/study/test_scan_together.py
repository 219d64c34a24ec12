"""Scanned keys that change in step, against single runs."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import impedance_xde as xde
from impedance_xde.case.build_scan import build_scan
from impedance_xde.plots.scan import draw_scan
from impedance_xde.results.summary import summarize_result
from tests.helpers import CIRCLE, COPPER, POINT, create_case

RAMP_KEYS = ["beam.gamma", "beam.bunch_length"]
RAMP = {"beam.gamma": [28, 100, 480], "beam.bunch_length": ["30 cm", "20 cm", "10 cm"]}


def build_case(scan, **tables):
    case = create_case(CIRCLE, POINT, [1e8], wall=COPPER, method="analytic")
    return case.replace(scan=scan, **tables)


def test_fill_along_ramp_equals_single_runs():
    scan = {"beam.gamma": RAMP["beam.gamma"], "chamber.radius": [0.02, 0.03]} | RAMP
    fill = {"intensity": 1e11, "slots": 4, "circumference": 100, "tunes": [4.2, 2.3]}
    beam = {"particle": "proton", "bunch_length": 1}
    xde.solve(build_case(scan | {"together": [RAMP_KEYS]}, beam=beam, fill=fill), "out")
    result = xde.load_result("out")
    rows = [(*pair, radius) for pair in [(28, 0.3), (100, 0.2), (480, 0.1)] for radius in (0.02, 0.03)]
    for name in ("scan", "longitudinal"):
        assert_allclose(np.transpose([result[name][key] for key in (*RAMP_KEYS, "chamber.radius")]), rows)
    for number in (1, 4):
        gamma, bunch_length, radius = rows[number]
        single_beam = beam | {"gamma": gamma, "bunch_length": bunch_length}
        single = xde.solve(build_case(None, beam=single_beam, chamber={"radius": radius}, fill=fill))
        assert_allclose(result["scan"].power_w[number], single.effects["power_w"])
        assert_allclose(result.combination(number)["longitudinal"].total, single["longitudinal"].total)
        assert result.combination(number).case.beam == single.case.beam
    assert "beam.gamma = 480, chamber.radius = 0.02, beam.bunch_length = 0.1" in "".join(
        summarize_result(result, None)
    )
    axes = draw_scan(result).axes[0]
    assert axes.get_xlabel() == "beam.gamma (SI units)\nwith beam.bunch_length"
    assert axes.get_ylabel() == "chamber.radius (SI units)"


def test_group_is_solved_and_other_axis_is_interpolated():
    scan = {
        "beam.gamma": {"start": 10, "stop": 12, "points": 10},
        "output.length": {"start": 2, "stop": 1, "points": 10},
        "chamber.radius": {"start": 0.005, "stop": 0.006, "points": 12},
        "Together": ["Beam.Gamma", "output.length"],
    }
    group_axis, radius_axis = build_scan(build_case(scan)).scan.interpolation_axes
    assert group_axis == [None] * 10
    assert_allclose(radius_axis, np.geomspace(0.005, 0.006, 12))


def test_group_counts_once_towards_combination_limit():
    values = {"start": 2, "stop": 3, "points": 200}
    scan = {"beam.gamma": values, "output.length": values, "together": ["beam.gamma", "output.length"]}
    assert build_case(scan).scan_shape == (200,)
    with pytest.raises(xde.InputError, match="got 40,000"):
        build_case(scan | {"chamber.radius": values})


def test_values_need_to_be_valid_only_in_step():
    Path("short.txt").write_text("1\n1\n")
    Path("long.txt").write_text("1\n0\n1\n1\n")
    scan = {"fill.pattern": ["short.txt", "long.txt"], "fill.slots": {"start": 2, "stop": 4, "points": 2}}
    fill = {"intensity": 1e11, "circumference": 100, "tunes": [4.2, 2.3]}
    beam = {"particle": "proton", "bunch_length": 0.1}
    case = build_case(scan | {"together": list(scan)}, fill=fill, beam=beam)
    designs = build_scan(xde.Case(**case.to_json())).scan.designs
    assert [study.request.fill.pattern for study in designs.values()] == [(1, 1), (1, 0, 1, 1)]


def test_resume_reuses_jobs_and_rejects_other_grouping(monkeypatch):
    case = build_case(RAMP | {"together": RAMP_KEYS})
    first = xde.solve(case, "out", plots=False)
    monkeypatch.setattr("impedance_xde.study.executor.run_job", None)
    resumed = xde.solve(case, "out", resume=True, plots=False)
    assert_allclose(resumed["scan"].loss_factor, first["scan"].loss_factor)
    with pytest.raises(xde.InputError, match="scan differs"):
        xde.solve(build_case(RAMP), "out", resume=True)


@pytest.mark.parametrize(
    ("scan", "message"),
    [
        ({"together": RAMP_KEYS, "beam.gamma": [2, 3]}, r"equal numbers of values \(got 2 and 3\)"),
        ({"together": ["beam.gama", "beam.bunch_length"]}, '"beam.gama" has no .* mean "beam.gamma"'),
        ({"together": [RAMP_KEYS, RAMP_KEYS]}, '"beam.gamma" is listed twice'),
        ({"together": ["beam.gamma"]}, "at least 2 keys"),
        ({"together": "beam.gamma"}, "must be lists of scanned keys"),
        ({"together": [RAMP_KEYS, "beam.gamma"]}, "must be lists of scanned keys"),
        ({"together": [*RAMP_KEYS, "beam.charge"], "beam.charge": [1, 2, 3]}, '"beam.charge" has no effect'),
    ],
)
def test_invalid_group_is_rejected(scan, message):
    with pytest.raises(xde.InputError, match=message):
        build_scan(build_case(RAMP | scan))
