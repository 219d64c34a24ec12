"""A user's network and callbacks: every input is either honoured or rejected."""

import logging

import numpy as np
import pytest
from numpy.testing import assert_allclose

import impedance_xde as xde
from impedance_xde.solvers.pinn.backend import dde
from tests.helpers import POINT, create_case

SMALL = {"domain_points": 60, "boundary_points": 20, "max_iterations": 5}


def build_fnn(input_count, output_count, width=6, activation="tanh", regularization=None):
    dde.config.set_random_seed(0)
    return dde.nn.FNN([input_count, width, output_count], activation, "Glorot uniform", regularization)


def train_network(out=None, network=build_fnn, callbacks=(), **solver):
    case = create_case(beam=POINT, **SMALL | solver)
    return xde.solve(case, out, network=network, callbacks=callbacks, strict=False, plots=False)


@pytest.fixture(scope="module")
def stored_result(tmp_path_factory):
    return xde.load_result(train_network(tmp_path_factory.mktemp("network") / "out").directory)


class PointRecorder(dde.callbacks.Callback):
    """Records the interior points at each iteration, and the last loss in two ways."""

    def __init__(self):
        super().__init__()
        self.points = []

    def on_epoch_begin(self):
        self.points.append(self.model.data.train_x[sum(self.model.data.num_bcs) :])

    def on_train_end(self):
        model = self.model
        self.reported_loss = model.train_state.loss_train
        _, losses = model.outputs_losses_train(model.data.train_x, None, None)
        self.expected_loss = losses.numpy() * model.term_weights


@pytest.mark.parametrize("optimizer", ["lbfgs", "adam"])
def test_resampler_replaces_interior_points_at_its_period(optimizer):
    recorder = PointRecorder()
    result = train_network(callbacks=[dde.callbacks.PDEPointResampler(2), recorder], optimizer=optimizer)
    points = np.array(recorder.points)
    assert points.shape == (6, 60, 2)
    assert np.diff(points, axis=0).any(axis=(1, 2)).tolist() == [False, True, False, True, False]
    assert result.trained[0]["iterations"] == 5
    assert_allclose(recorder.reported_loss, recorder.expected_loss)


@pytest.mark.parametrize(
    ("solver", "options", "message"),
    [
        ({}, {}, "PDEPointResampler.*gauss-newton"),
        ({"optimizer": "adam"} | SMALL, {"bc_points": True}, "bc_points=True"),
    ],
)
def test_unsupported_resampler_is_rejected(solver, options, message):
    with pytest.raises(xde.InputError, match=message):
        xde.solve(create_case(**solver), callbacks=[dde.callbacks.PDEPointResampler(**options)])


def test_restored_model_continues_training_for_given_iterations(stored_result):
    model = stored_result.model(1e11, network=build_fnn)
    history, _ = model.train(iterations=2, verbose=0)
    losses = np.sum(history.loss_train, axis=1)
    assert history.steps == [0, 1, 2]
    assert losses[0] == pytest.approx(stored_result.trained[0]["loss"])
    assert losses[2] < losses[0]

    model.data.bcs[1:] = [dde.icbc.DirichletBC(model.data.geom, lambda x: 1e3, lambda x, on: on and x[1] > 0)]
    history, _ = model.train(iterations=0, verbose=0)
    assert len(history.loss_train[-1]) == len(history.loss_train[0]) // 2 + 2
    assert history.loss_train[-1][-1] > 1e3


def test_regularizer_has_its_own_history_column(stored_result):
    history = train_network(network=lambda *counts: build_fnn(*counts, regularization=["l2", 10.0]))[
        "history"
    ]
    assert history.loss_wall[0] == stored_result["history"].loss_wall[0]
    assert history.loss_regularizer[0] > 1
    assert_allclose(history.loss, history.loss_pde + history.loss_wall + history.loss_regularizer, rtol=1e-5)
    assert "loss_regularizer" not in stored_result["history"]


@pytest.mark.parametrize(
    ("solver", "message"),
    [
        ({"activation": "sin"}, "solver.activation does not apply"),
        ({"activation": "swish", "optimizer": "adam"}, "solver.activation does not apply"),
        ({"hidden_layers": [8]}, "solver.hidden_layers does not apply"),
        ({"seed": 1}, "solver.seed does not apply"),
        ({"optimizer": "gauss-newton"}, 'optimizer = "gauss-newton" needs the built-in network'),
    ],
)
def test_key_of_built_in_network_is_rejected(solver, message):
    with pytest.raises(xde.InputError, match=message):
        train_network(**solver)


@pytest.mark.parametrize(
    ("options", "message"), [({"width": 7}, "have the shapes"), ({"activation": "sin"}, "other outputs")]
)
def test_wrong_factory_is_rejected_for_stored_weights(stored_result, options, message):
    with pytest.raises(xde.InputError, match=message):
        stored_result.model(1e11, network=lambda *counts: build_fnn(*counts, **options))


def test_factory_is_rejected_for_built_in_weights():
    with pytest.raises(xde.InputError, match="built-in network"):
        xde.solve(create_case(method="pinn")).model(1e11, network=build_fnn)


def test_training_logs_no_autograph_warning(caplog):
    with caplog.at_level(logging.WARNING, "tensorflow"):
        train_network()
    assert "AutoGraph" not in caplog.text
