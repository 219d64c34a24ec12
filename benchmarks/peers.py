"""The peers, each as a function from a job's name and a number of points to u at every frequency."""

import numpy as np

from impedance_xde import Case
from impedance_xde.case.build import build_study
from impedance_xde.devices.pipe.solver_selection import create_solver
from impedance_xde.physics.components import MAIN_COMPONENTS, Component
from impedance_xde.physics.operating_point import OperatingPoint
from impedance_xde.sampling.sampler import Sampler
from impedance_xde.sampling.sweep import run_sweep
from impedance_xde.solvers.methods import BEM
from impedance_xde.solvers.protocol import Solution, Solver, ToleranceFunction

from . import fem

CHAMBERS = {
    "ellipse": {"shape": "ellipse", "width": 0.018, "height": 0.01},
    "rectangle": {"shape": "rectangle", "width": 0.04, "height": 0.01},
    "screen": {
        "shape": "rectellipse",
        "width": 0.0465,
        "height": 0.0369,
        "ellipse_width": 0.0465,
        "ellipse_height": 0.0465,
    },
    "stepped": {"shape": "polygon", "unit": "m", "vertices": (0.031 * np.array(fem.STEPPED)).tolist()},
}


def build_tables(name: str, points: int, method: str = "pinn") -> dict[str, dict]:
    """Return the tables of the case that poses a finite-element job to impxde, with the default
    formulation and tolerance.
    """
    job = fem.JOBS[name]
    size = {"sigma": job.sigma * job.distance} if job.sigma else {"profile": "point"}
    return {
        "chamber": CHAMBERS[name],
        "beam": size | {"gamma": job.gamma},
        "frequency": {"start": job.band[0], "stop": job.band[1], "points": points},
        "solver": {"method": method},
        "output": {"components": ["longitudinal"] if job.sigma else list(MAIN_COMPONENTS)},
    }


class FiniteElementSolver(Solver[None]):
    peer: fem.Peer

    def solve(
        self,
        operating_point: OperatingPoint,
        tolerance_function: ToleranceFunction,
        initial_state: None = None,
    ) -> Solution:
        direct = self.problem.compute_direct_terms(np.array([operating_point.kappa])).get(
            Component.LONGITUDINAL, 0.0
        )
        values = (self.peer(operating_point.kappa) - direct)[None]
        # Finite elements have no error bar. A total field's error does not decay with the wall's part.
        return Solution(
            operating_point, values, np.full(values.shape, 3e-7 * direct * (operating_point.kappa > 2))
        )


def solve_interpolated_elements(name: str, points: int) -> np.ndarray:
    """Return u by finite elements that are tuned to the default tolerance, in impxde's adaptive sweep."""
    study = build_study(Case(**build_tables(name, points)))
    pipe = study.placements[0].device.model
    reference_solver = create_solver(pipe, study.request, BEM)
    solver = FiniteElementSolver(reference_solver.problem, reference_solver.settings)
    solver.peer = fem.Peer(fem.TUNED[name])
    impedance = run_sweep(Sampler(solver), pipe.build_operating_points(*study.request.rows))
    return np.column_stack(
        [impedance.compute_total(component).value.real for component in impedance.components]
    )


def solve_stock_deepxde(iterations: int) -> float:
    """Return u at the beam, by the paper's recipe at its lowest frequency in unmodified DeepXDE."""
    from impedance_xde.solvers.pinn.backend import dde, tf

    job = fem.JOBS["ellipse"]
    assert job.sigma
    variance, kappa = job.sigma**2, float(fem.compute_wavenumbers(job, np.array(job.band[0])))
    scale = 0.3 * 2 * np.pi * variance  # So that the field and the source both peak near 1.

    def pde(x: tf.Tensor, y: tf.Tensor) -> list[tf.Tensor]:
        gaussian = tf.exp(-tf.reduce_sum(x**2, 1, keepdims=True) / (2 * variance))
        laplacians = [
            sum(dde.grad.hessian(y, x, component=component, i=i, j=i) for i in (0, 1)) for component in (0, 1)
        ]
        return [
            scale * (laplacians[index] - kappa**2 * y[:, index, None]) - index * gaussian for index in (0, 1)
        ]

    geometry = dde.geometry.Ellipse([0, 0], 1.8, 1)
    walls = [
        dde.icbc.DirichletBC(geometry, lambda x: 0, lambda _, on: on, component=component)
        for component in (0, 1)
    ]
    model = dde.Model(
        dde.data.PDE(geometry, pde, walls, 2000, 200),
        dde.nn.FNN([2, 30, 30, 30, 2], "swish", "Glorot normal"),
    )
    dde.optimizers.set_LBFGS_options(maxiter=iterations, gtol=0)
    model.compile("L-BFGS", verbose=0)
    model.train(verbose=0)
    return float(-0.3 * model.predict(np.zeros((1, 2)))[0, 1])
