"""The network's fields, its optimizers, and transfer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import impedance_xde as xde
from impedance_xde.geometry.outline import convert_to_xy
from tests.helpers import (
    CIRCLE,
    COPPER,
    ELLIPSE,
    GAUSSIAN,
    MAIN_COMPONENTS,
    MU_0,
    POINT,
    RECTANGLE,
    ROOT,
    STEPPED,
    C,
    assert_within_errors,
    create_case,
    solve,
)


@pytest.mark.parametrize("chamber", [ELLIPSE, RECTANGLE], ids=["ellipse", "rectangle"])
@pytest.mark.parametrize("formulation", ["total", "scattered"])
@pytest.mark.parametrize(("symmetry", "tolerance"), [(True, 1e-9), (False, 1e-3)], ids=["built in", "learnt"])
def test_field_has_mirror_symmetries_of_chamber(chamber, formulation, symmetry, tolerance):
    ez = (
        solve(chamber, output={"fields": [1e11]}, formulation=formulation, symmetry=symmetry, tolerance=1e-4)
        .fields[0]
        .ez
    )
    for mirrored in (ez[::-1], ez[:, ::-1]):
        assert np.nanmax(abs(ez - mirrored)) < tolerance * np.nanmax(abs(ez))


def test_in_phase_field_equals_wall_resistance_times_current():
    """At high γ it is uniform over a round pipe, and is the thick wall's resistance times the current."""
    result = solve(
        CIRCLE, POINT | {"gamma": 1e4}, [1e9], output={"fields": [1e9]}, wall=COPPER, tolerance=1e-5
    )
    resistance = np.sqrt(np.pi * 1e9 * MU_0 / 5.8e7) / (2 * np.pi * 0.005)
    ez = result.fields[0].ez
    assert_allclose(ez.real[~np.isnan(ez)], -resistance * 1e-12 * C, rtol=3e-3)


def test_field_at_beam_equals_minus_impedance_times_current():
    result = solve(beam=GAUSSIAN | {"charge": "2 nC"}, output={"fields": [1e11]}, formulation="total")
    peak = np.nanmin(result.fields[0].ez.imag), np.nanmax(result.fields[0].ez.imag)
    assert_allclose(sum(peak), -result["longitudinal"].total.imag * 2e-9 * result.case.speed, rtol=2e-3)


def test_transfer_needs_five_times_fewer_iterations():
    paper = xde.load_case(ROOT / "cases" / "ellipse.toml").replace(
        solver={"hidden_layers": [8, 48]}, frequency={"points": 16}
    )
    warm, cold = (xde.solve(paper.replace(solver={"transfer": transfer})) for transfer in (True, False))
    assert [record["frequency_hz"] for record in warm.trained] == pytest.approx(sorted(warm.frequency))
    assert (
        0
        < 5 * sum(record["iterations"] for record in warm.trained)
        <= sum(record["iterations"] for record in cold.trained)
    )
    assert_within_errors(warm, cold)


def test_added_multipoles_transfer_to_next_frequency():
    stepped = create_case(STEPPED, POINT, np.geomspace(1e9, 1e12, 8), MAIN_COMPONENTS)
    warm, cold = (xde.solve(stepped.replace(solver={"transfer": transfer})) for transfer in (True, False))
    assert (
        0
        < 5 * sum(record["iterations"] for record in warm.trained)
        <= sum(record["iterations"] for record in cold.trained)
    )
    assert_within_errors(warm, cold)


@pytest.mark.parametrize("formulation", ["total", "scattered"])
def test_restored_weights_give_same_field(tmp_path, formulation):
    result = xde.solve(create_case(frequency=[1e10, 1e12], formulation=formulation, tolerance=1e-4))
    result.save(tmp_path / "saved", plots=False)
    x, stored = convert_to_xy(np.array([0.1 + 0.2j, 1.2 - 0.3j])), xde.load_result(tmp_path / "saved")
    assert np.array_equal(stored.model(1e12).predict(x), result.model(1e12).predict(x))
    assert not np.allclose(stored.model(1e10).predict(x), result.model(1e12).predict(x))


def test_lbfgs_stops_at_threshold_and_sooner_with_transfer():
    small = {"hidden_layers": [12, 12], "domain_points": 300, "boundary_points": 60, "loss_threshold": 1e-4}
    recipe = {"optimizer": "lbfgs", "formulation": "total", "readout": "plain", "tolerance": 0.1} | small
    result = solve(frequency=[1e11, 1.2e11], **recipe)
    cold, warm = result.trained
    assert cold["stop"] == warm["stop"] == "loss"
    assert max(cold["loss"], warm["loss"]) < 1e-4
    assert 5 * warm["iterations"] < cold["iterations"]
    assert_within_errors(result, solve(frequency=[1e11, 1.2e11], method="bem"))


def test_adam_follows_learning_rate_and_reports_missed_tolerance():
    def compute_losses(**settings):
        with pytest.raises(xde.ToleranceMissed, match=r"1e\+11 Hz") as missed:
            solve(
                optimizer="adam",
                max_iterations=200,
                hidden_layers=[10],
                domain_points=100,
                boundary_points=30,
                **settings,
            )
        result = missed.value.result
        assert (result.trained[0]["stop"], result.trained[0]["iterations"]) == ("iterations", 200)
        assert_within_errors(result, solve(method="bem"))
        return result["history"].loss

    default, faster = compute_losses(), compute_losses(learning_rate=1e-2)
    assert default[-1] < 0.8 * default[0]
    assert faster[-1] < 0.5 * default[-1]


def test_dense_layers_and_multipoles_give_same_impedance():
    assert_within_errors(
        solve(components=MAIN_COMPONENTS), solve(components=MAIN_COMPONENTS, activation="tanh")
    )
