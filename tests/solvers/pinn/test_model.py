"""A run solves the problem that the DeepXDE objects state, with the network that TensorFlow evaluates."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import impedance_xde as xde
from impedance_xde.solvers.pinn.backend import dde, tf
from impedance_xde.solvers.pinn.network.network import Network
from impedance_xde.solvers.pinn.pde import BeamPipe
from tests.helpers import COPPER_SURFACE, ELLIPSE, POINT, RECTANGLE, STEPPED, create_case, solve

X = np.array([[0.0, 0.0], [0.5, 0.2], [-0.9, -0.3]])
MULTIPOLES = create_case()
DENSE = create_case(formulation="total", tolerance=1e-4, max_iterations=0)


def on_wall(x, on_boundary):
    return on_boundary


def evaluate_exact(x):
    """The solution of the modified problems below. It has no mirror symmetry."""
    return np.sin(2 * x[:, :1] + x[:, 1:] + 1)


def compute_laplacian(y, x, component):
    return sum(dde.grad.hessian(y, x, component=component, i=axis, j=axis) for axis in (0, 1))


class ModifyData(dde.callbacks.Callback):
    """Applies `modify` once to the data of a sweep's model."""

    def __init__(self, modify):
        super().__init__()
        self.modify = modify

    def on_train_begin(self):
        if self.modify:
            self.modify(self.model.data)
            self.modify = None


def predict_after_sweep(run, modify=None):
    result = xde.solve(run, callbacks=[ModifyData(modify)], strict=False)
    return result.model(1e11).predict(X), result


@pytest.mark.parametrize("run", [MULTIPOLES, DENSE], ids=["multipoles", "dense"])
def test_run_fails_if_network_call_raises(run, monkeypatch):
    assert xde.solve(run).methods == ["pinn"]

    def raise_error(self, inputs, training=False):
        raise ZeroDivisionError

    monkeypatch.setattr(Network, "call", raise_error)
    with pytest.raises(ZeroDivisionError):
        xde.solve(run)


def test_impedance_is_read_from_network_call(monkeypatch):
    call = Network.call
    monkeypatch.setattr(Network, "call", lambda self, inputs, training=False: 1.001 * call(self, inputs))
    run = create_case(beam=POINT, readout="plain", max_iterations=0)
    scaled = xde.solve(run, strict=False)
    assert not scaled.converged
    assert_allclose(
        scaled["longitudinal"].total, 1.001 * solve(beam=POINT, method="bem")["longitudinal"].total, rtol=1e-4
    )


@pytest.mark.parametrize(
    "run", [MULTIPOLES.replace(solver={"max_iterations": 0}), DENSE], ids=["multipoles", "dense"]
)
def test_sweep_solves_replaced_dirichlet_condition(run):
    """cosh(κx) solves the source-free equation, so as a wall value it is also the field."""

    def replace_condition(data):
        kappa = float(data.kappa)
        data.bcs[0] = dde.icbc.DirichletBC(
            data.geom, lambda x: np.cosh(kappa * x[:, :1]), on_wall, component=0
        )

    outputs, result = predict_after_sweep(run, replace_condition)
    assert_allclose(outputs[:, 0], np.cosh(result.solutions[0].operating_point.kappa * X[:, 0]), atol=1e-3)
    assert not result.converged


def test_dense_sweep_solves_replaced_pde():
    def double_source(data):
        original = data.pde
        data.pde = lambda x, y: [2 * residual for residual in original(x, y / 2)]

    assert_allclose(
        predict_after_sweep(DENSE, double_source)[0][:, 1], 2 * predict_after_sweep(DENSE)[0][:, 1], atol=1e-4
    )


def test_multipole_sweep_accepts_equivalent_pde_and_rejects_another():
    def replace_pde(data, source=0.0):
        data.pde = lambda x, y: [
            -compute_laplacian(y, x, index) + data.kappa**2 * y[:, index : index + 1] - source
            for index in range(4)
        ]

    assert_allclose(
        predict_after_sweep(MULTIPOLES, replace_pde)[0], predict_after_sweep(MULTIPOLES)[0], atol=1e-9
    )
    with pytest.raises(xde.InputError, match="multipoles cannot solve this pde"):
        predict_after_sweep(MULTIPOLES, lambda data: replace_pde(data, source=1e-3))


def test_sweep_solves_replaced_surface_impedance_condition(monkeypatch):
    run = create_case(beam=POINT, wall=COPPER_SURFACE, method="pinn", max_iterations=0, model_tolerance=1e9)
    expected = xde.solve(run).model(1e11).predict(X)
    original = BeamPipe.compute_current_residual
    monkeypatch.setattr(  # This halves p in the condition that drives it.
        BeamPipe,
        "compute_current_residual",
        lambda self, source, x, y, points: original(self, source, x, y * [1, 1, 0.5, 0.5, 0.5, 0.5], points),
    )
    outputs = xde.solve(run, strict=False).model(1e11).predict(X)
    assert_allclose(outputs, expected * [1, 1, 2, 2, 2, 2], atol=1e-3 * abs(expected[:, 2:]).max())


@pytest.mark.parametrize(
    ("settings", "geometry"),
    [
        ({"chamber": ELLIPSE, "formulation": "total", "tolerance": 1e-5}, dde.geometry.Ellipse),
        ({"chamber": ELLIPSE | {"height": 0.03}}, dde.geometry.Ellipse),
        ({"chamber": RECTANGLE, "beam": POINT | {"offset": [0.001, 0]}}, dde.geometry.Rectangle),
        ({"chamber": STEPPED, "tolerance": 1e-4, "hidden_layers": [8, 60]}, dde.geometry.Geometry),
    ],
)
def test_deepxde_losses_equal_optimizer_loss(settings, geometry):
    result = solve(**settings)
    data = result.model(1e11).data
    assert isinstance(data, dde.data.PDE)
    assert isinstance(data.geom, geometry)
    assert all(isinstance(condition, dde.icbc.DirichletBC) for condition in data.bcs)
    assert data.geom.inside(data.train_x_all).all()
    assert data.geom.on_boundary(data.train_x_bc).all()
    outward = data.train_x_bc + 1e-4 * data.geom.boundary_normal(data.train_x_bc)
    assert not result._network.problem.outline.contains(outward @ [1, 1j]).any()
    (audit,) = result.audits()
    assert 0 < audit.by_autodiff < 1e-2
    assert_allclose(audit.by_autodiff, audit.by_optimizer, rtol=1e-3)


def test_outputs_cancel_free_fields_on_whole_wall():
    """The free fields of a point charge and of its dipoles are K₀ and K₁."""
    result = solve(beam=POINT, components=["longitudinal", "dipolar_x"])
    z = 1.8 * np.cos(angles := np.linspace(0, 2 * np.pi, 17)) + 1j * np.sin(angles)
    kappa = result.solutions[0].operating_point.kappa
    dipole = kappa * special.k1(kappa * abs(z)) * z / abs(z)
    free = np.column_stack([special.k0(kappa * abs(z)), dipole.real, dipole.imag]) / (2 * np.pi)
    assert_allclose(
        result.model(1e11).predict(np.column_stack([z.real, z.imag])).view(complex), -1j * free, atol=2e-4
    )


def test_surface_impedance_conditions_hold_in_deepxde_loss():
    model = solve(beam=POINT, frequency=[1e12], wall=COPPER_SURFACE).model(1e12)
    assert [isinstance(condition, dde.icbc.OperatorBC) for condition in model.data.bcs] == [0, 0, 1, 1]

    def compute_condition_loss():
        return model.outputs_losses_train(model.data.train_x, None, None)[1].numpy()[-2:].sum()

    trained_loss = compute_condition_loss()
    output = model.net.kernels[-1]
    output.assign(output.numpy() * [1, 1, 0, 0, 0, 0])
    assert trained_loss < 1e-6 * compute_condition_loss()


@pytest.mark.parametrize("formulation", ["total", "scattered"])
def test_training_after_restore_does_not_raise_loss(formulation):
    xde.solve(create_case(formulation=formulation, tolerance=1e-4), "out", plots=False)
    model = xde.load_result("out").model(1e11)
    before = model.predict(X)
    history, _ = model.train(iterations=3, verbose=0)
    losses = np.sum(history.loss_train, axis=1)
    assert losses[-1] <= losses[0] * (0.5 if formulation == "total" else 1)
    assert_allclose(model.predict(X), before, atol=1e-4)


@pytest.mark.parametrize(
    ("compute_term", "compute_exact_term"),
    [
        (lambda x, u: 0, lambda phase: 0),
        (lambda x, u: 3 * u**3, lambda phase: 3 * tf.sin(phase) ** 3),
        (lambda x, u: tf.minimum(u, 0), lambda phase: tf.minimum(tf.sin(phase), 0)),
        (
            lambda x, u: 0.05 * dde.grad.jacobian(dde.grad.hessian(u, x, i=0, j=0), x, j=0),
            lambda phase: -0.05 * 8 * tf.cos(phase),
        ),
    ],
    ids=["linear", "cubic", "minimum", "third order"],
)
def test_gauss_newton_solves_added_term(compute_term, compute_exact_term):
    model = solve(beam=POINT).model(1e11)
    original = model.data.pde

    def pde(x, y):
        real, imaginary = original(x, y)
        phase = 2 * x[:, :1] + x[:, 1:] + 1
        source = (5 + model.data.kappa**2) * tf.sin(phase) + compute_exact_term(phase)
        return [real, imaginary + compute_term(x, y[:, 1:]) - source]

    model.data.pde = pde
    model.data.bcs[1] = dde.icbc.DirichletBC(model.data.geom, evaluate_exact, on_wall, component=1)
    model.train(iterations=6, verbose=0)
    assert_allclose(model.predict(X)[:, 1:], evaluate_exact(X), atol=1e-5)


def test_neumann_condition_on_half_of_ellipse_is_solved():
    """exp(κ(0.6x + 0.8y)) solves the source-free equation."""
    model = solve(beam=POINT, frequency=[1e12], tolerance=1e-9).model(1e12)
    geometry, wavevector = model.data.geom, float(model.data.kappa) * np.array([[0.6], [0.8]])

    def compute_slope(x):
        normal = x / [1.8**2, 1]
        return normal @ wavevector / np.linalg.norm(normal, axis=1)[:, None] * np.exp(x @ wavevector)

    model.data.bcs[1:] = [
        dde.icbc.DirichletBC(geometry, lambda x: np.exp(x @ wavevector), lambda x, on: on and x[0] < 0, 1),
        dde.icbc.NeumannBC(geometry, compute_slope, lambda x, on: on and x[0] > 0, 1),
    ]
    model.train(iterations=2, verbose=0)
    assert_allclose(model.predict(X)[:, 1:], np.exp(X @ wavevector), atol=1e-5)


def test_stock_adam_trains_multipole_model():
    model = solve(beam=POINT).model(1e11)
    model.data.bcs[0] = dde.icbc.DirichletBC(model.data.geom, lambda x: 1, on_wall, component=0)
    model.compile("adam", lr=1e-3, verbose=0)
    history, _ = model.train(iterations=10, verbose=0)
    assert history.loss_train[0][2] == pytest.approx(1)
    assert history.loss_train[-1][2] < 0.9


def test_symmetric_network_rejects_asymmetric_condition():
    model = solve(formulation="total", tolerance=1e-3).model(1e11)
    model.data.bcs[1] = dde.icbc.DirichletBC(model.data.geom, lambda x: x[:, :1], on_wall, 1)
    with pytest.raises(xde.InputError, match="symmetry = false"):
        model.train(verbose=0)
