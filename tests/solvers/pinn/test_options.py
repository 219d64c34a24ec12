"""A researcher's options: earlier weights, a network, an activation, callbacks and the loss history."""

import csv
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import impedance_xde as xde
from impedance_xde.solvers.pinn.backend import dde
from tests.helpers import (
    ELLIPSE,
    MAIN_COMPONENTS,
    POINT,
    STEPPED,
    assert_within_errors,
    create_case,
    run_impxde,
    solve,
    write_case,
)

NARROW = {"formulation": "total", "tolerance": 1e-5, "hidden_layers": [8, 40]}
SMALL = {"domain_points": 200, "boundary_points": 50, "loss_threshold": 1e-5, "tolerance": 0.05}
X = np.array([[0.1, 0.2], [1.2, -0.3]])


def count_iterations(result):
    return sum(record["iterations"] for record in result.trained)


def build_fnn(input_count, output_count):
    dde.config.set_random_seed(0)
    return dde.nn.FNN([input_count, 12, output_count], "tanh", "Glorot uniform")


def test_dense_weights_of_another_chamber_shorten_training(tmp_path):
    xde.solve(create_case(**NARROW), tmp_path / "study" / "first", plots=False)
    wider = ELLIPSE | {"width": 0.0185}
    path = write_case(tmp_path / "study" / "case.toml", wider, initial_weights="first", **NARROW)
    assert run_impxde("run", path, "--out", "second", "--no-plots").exit_code == 0
    warm, cold = xde.load_result("second"), solve(wider, **NARROW)
    assert count_iterations(solve(initial_weights="study/first", **NARROW)) == 0
    assert count_iterations(warm) < count_iterations(cold)
    assert_within_errors(warm, cold)


def test_multipoles_of_earlier_run_need_no_refinement_and_suit_any_chamber():
    stepped = create_case(STEPPED, POINT, components=MAIN_COMPONENTS)
    cold = xde.solve(stepped, "first", plots=False)
    warm = xde.solve(stepped.replace(solver={"initial_weights": "first"}))
    assert count_iterations(warm) < count_iterations(cold) - 1
    assert_within_errors(warm, cold)
    assert_within_errors(solve(initial_weights="first"), solve(method="bem"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"initial_weights": "absent"}, "initial_weights.*absent holds no result"),
        ({"initial_weights": "first", "formulation": "total"}, "initial_weights.*no built-in dense layers"),
        ({"initial_weights": "first", "method": "bem"}, 'initial_weights needs method = "pinn"'),
        ({"learning_rate": 0.01}, 'learning_rate needs optimizer = "adam"'),
        ({"activation": "relu"}, "activation.*relu"),
    ],
)
def test_unusable_option_is_rejected(settings, message):
    xde.solve(create_case(), "first", plots=False)
    with pytest.raises(xde.InputError, match=message):
        solve(**settings)


@pytest.mark.parametrize("activation", ["swish", "sin", "sigmoid"])
def test_activation_meets_tolerance(activation):
    assert_within_errors(solve(activation=activation, tolerance=1e-4), solve(method="bem"))


def test_user_network_is_trained_stored_and_restored():
    run = create_case(beam=POINT, frequency=[1e11, 1.2e11], **SMALL)
    result = xde.solve(run, "out", network=build_fnn, plots=False)
    cold, warm = result.trained
    assert (cold["stop"], warm["stop"]) == ("loss", "loss")
    assert 3 * warm["iterations"] < cold["iterations"]
    assert_within_errors(result, xde.solve(run.with_method("bem")))
    xde.load_result("out").save("copy", plots=False)
    stored = xde.load_result("copy")
    model = stored.model(1e11, network=build_fnn)
    assert isinstance(model.net.network, dde.nn.FNN)
    assert np.array_equal(model.predict(X), result.model(1e11).predict(X))
    with pytest.raises(xde.InputError, match="network="):
        stored.model(1e11)


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (lambda inputs, outputs: build_fnn(inputs, 7), "4 outputs"),
        (lambda inputs, outputs: None, "dde.nn.NN"),
        (3, "function"),
    ],
)
def test_unusable_network_is_rejected(network, message):
    with pytest.raises(xde.InputError, match=message):
        xde.solve(create_case(), network=network)


def test_callback_sees_each_iteration_and_can_stop_training():
    class StopAfterThree(dde.callbacks.Callback):
        losses = ()

        def on_epoch_end(self):
            self.losses += (sum(self.model.train_state.loss_train),)
            self.model.stop_training = len(self.losses) == 3

    callback = StopAfterThree()
    result = xde.solve(create_case(**NARROW), callbacks=[callback], strict=False)
    assert (result.trained[0]["stop"], count_iterations(result)) == ("callback", 2)
    assert_allclose(result["history"].loss, callback.losses[:3], rtol=1e-5)


def test_history_is_stored_and_plotted():
    result = xde.solve(create_case(frequency=[1e11, 1e12], **NARROW), "out")
    with Path("out/history.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == count_iterations(result) + 2 > 2
    first = [float(row["loss"]) for row in rows if float(row["frequency_hz"]) == 1e11]
    assert first[-1] == pytest.approx(result.trained[0]["loss"], rel=1e-5)
    assert first[-1] < first[0] / 10
    stored = xde.load_result("out")
    assert [float(f"{sum(terms):.6g}") for terms in stored.model(1e11).losshistory.loss_train] == first
    assert [row["iteration"] for row in rows[:2]] == ["0", "1"]
    assert stored["history"].iteration.dtype == int
    assert Path("out/iterations.png").exists()
