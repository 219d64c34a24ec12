"""Complete rings from MAD-X tables."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import impedance_xde as xde
from tests.helpers import (
    CIRCLE,
    COPPER,
    ELLIPSE,
    MAIN_COMPONENTS,
    POINT,
    RECTANGLE,
    compute_round_indirect,
    create_case,
    plan_case,
    solve,
)

COLUMNS = "NAME S L BETX BETY APERTYPE APER_1 APER_2 APER_3 APER_4"
ROWS = [
    '"START" 0 0 2 8 "CIRCLE" 0 0 0 0',
    '"A" 2 2 6 4 "CIRCLE" 0.005 9 9 9',
    '"B" 3 1 2 2 "NONE" 0 0 0 0',
    '"C" 7 4 4 6 "ELLIPSE" 0.01 0.01 0 0',
]
FREQUENCIES = [1e6, 1e11]


def build_ring_case(
    rows=ROWS,
    columns=COLUMNS,
    chamber=CIRCLE | {"radius": 0.02},
    beam=POINT,
    components=MAIN_COMPONENTS[:3],
    **settings,
):
    Path("ring.tfs").write_text(
        "\n".join(["@ Q1 %le 0.5", "@ Q2 %le 0.25", f"* {columns}", "$ %s", *rows, ""])
    )
    return create_case(
        chamber, beam, FREQUENCIES, components, lattice={"file": "ring.tfs"}, **{"method": "bem"} | settings
    )


def test_round_pipes_are_weighted_by_length_and_mean_beta_in_one_job():
    result, reference = xde.solve(build_ring_case()), 7 / (2 * np.pi * np.array([0.5, 0.25]))
    lengths, radii = np.array([2, 1, 4]), (0.005, 0.02, 0.01)
    weights = [lengths, lengths * [4, 4, 3] / reference[0], lengths * [6, 3, 4] / reference[1]]
    for name, m, weight in zip(MAIN_COMPONENTS, (0, 1, 1), weights, strict=False):
        assert_allclose(
            result[name].total,
            weight @ [compute_round_indirect(FREQUENCIES, 100, r, m) for r in radii],
            rtol=1e-6,
        )
        assert_allclose(result["budget"][name].reshape(3, 2).sum(axis=0), result[name].total)
        assert_allclose(result["elements"][name].sum(), result[name].total[0])
    assert len(plan_case(result.case)) == 1
    assert "1 m (14%) from [chamber]" in result.run["notes"][-1]


@pytest.mark.parametrize(
    ("aperture", "chamber"),
    [
        ('"ELLIPSE" 0.009 0.005 7 7', ELLIPSE),
        ('"rectangle" 0.009 0.005 0 0', RECTANGLE),
        (
            '"RECTCIRCLE" 0.009 0.005 0.008 1',
            RECTANGLE | {"shape": "rectellipse", "ellipse_width": 0.016, "ellipse_height": 0.016},
        ),
        ('"LHCSCREEN" 0.009 0.005 0.1 0', RECTANGLE),
        ('"RECTELLIPSE" 0.009 0.005 0.009 0.005', ELLIPSE),
        (
            '"RACETRACK" 0.009 0.005 0.002 0.003',
            RECTANGLE | {"shape": "racetrack", "corner_radius": [0.002, 0.003]},
        ),
        (
            f'"OCTAGON" 0.009 0.005 {np.arctan2(3, 9)} {np.arctan2(5, 6)}',
            RECTANGLE | {"shape": "octagon", "corner_cut": [0.003, 0.002]},
        ),
    ],
)
def test_aperture_type_matches_equivalent_chamber_with_component_weights(aperture, chamber):
    beam, names = (
        POINT | {"offset": [0.001, 0.001]},
        ["longitudinal", "constant_x", "quadrupolar_y", "dipolar_xy"],
    )
    ring_result = xde.solve(
        build_ring_case([f'"A" 3 3 4 9 {aperture}'], chamber=None, beam=beam, components=names).replace(
            lattice={"reference_beta": 1}
        )
    )
    pipe_result = solve(chamber, beam, FREQUENCIES, names, method="bem")
    for name, weight in zip(names, 3 * np.array([1, 2, 9, 6]), strict=True):
        assert (
            abs(ring_result[name].total - weight * pipe_result[name].total)
            <= ring_result[name].error + weight * pipe_result[name].error
        ).all()


def test_wall_wakes_are_weighted_by_length_over_radius():
    wake = {"values": [1e-11, 1e-9]}
    ring_result = xde.solve(build_ring_case(wall=COPPER, wake=wake, tolerance=1e-4))["wake_longitudinal"].wall
    pipe_result = solve(CIRCLE, POINT, FREQUENCIES, wall=COPPER, wake=wake, method="bem", tolerance=1e-4)[
        "wake_longitudinal"
    ].wall
    assert_allclose(ring_result[1], pipe_result[1] * (2 + 1 / 4 + 4 / 2), rtol=2e-3)


def test_column_order_letter_case_and_missing_drifts_do_not_change_result():
    expected = xde.solve(build_ring_case())
    rows = [" ".join(['"a b"', *row.lower().split()[::-1]]) for row in ROWS]
    assert_allclose(
        xde.solve(build_ring_case(rows, " ".join(["comment", *COLUMNS.lower().split()[::-1]])))[
            "dipolar_x"
        ].total,
        expected["dipolar_x"].total,
    )
    assert_allclose(
        xde.solve(build_ring_case(ROWS[:2] + ROWS[3:]))["longitudinal"].total, expected["longitudinal"].total
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"chamber": None}, r"at B: no aperture over 1 m"),
        ({"beam": {"sigma": 0.002, "gamma": 2}}, r"at A: beam.sigma"),
        ({"columns": COLUMNS.replace("BETY", "DX")}, r"no column BETY.*select, flag=twiss, column="),
        ({"rows": [*ROWS, '"D" 8 1 1 1 "HEXAGON" 1 1 1 1']}, "D: the unknown APERTYPE"),
        ({"rows": [*ROWS, '"D" 8 1 1 1 "ELLIPSE" 1 0 0 0']}, "at D: 1 0 are not the half-sizes"),
        ({"rows": [*ROWS, '"D" 8 2 1 1 "NONE" 0 0 0 0']}, "D starts at S = 6"),
        ({"rows": [*ROWS, '"D" 8 1 nan 1 "NONE" 0 0 0 0']}, "BETX of D"),
    ],
)
def test_invalid_lattice_is_rejected_with_element_name(changes, message):
    with pytest.raises(xde.InputError, match=message):
        xde.solve(build_ring_case(**changes))


def test_offset_apertures_have_separate_budget_rows():
    rows = ['"A" 1 1 1 1 "CIRCLE" 0.02 0 0 0 0.001', '"B" 2 1 1 1 "CIRCLE" 0.02 0 0 0 0.012']
    result = xde.solve(build_ring_case(rows, COLUMNS + " APOFF_1"))
    pipe_result = solve(
        CIRCLE | {"radius": 0.02}, POINT | {"offset": [-0.012, 0]}, FREQUENCIES[:1], method="bem"
    )
    assert_allclose(result["elements"].longitudinal[1], pipe_result["longitudinal"].total[0], rtol=2e-6)
    assert_allclose(result["elements"].dipolar_x.sum(), result["dipolar_x"].total[0])
