"""The finite-element peer: order 6, assembled once, one sparse factorisation per frequency.

python benchmarks/fem.py JOB POINTS     a separate process, which imports nothing of impxde
"""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import ngsolve as ng
import numpy as np
from netgen import occ
from scipy import sparse, special
from scipy.sparse.linalg import splu

# Two re-entrant corners, like an injection absorber's tank. In units of the beam's distance from the wall.
STEPPED = [(-1, -1.3), (1, -1.3), (1, -1.95), (2.2, -1.95), (3.2, -1.7), (3.9, -1), (4.2, 0)]
STEPPED += [(x, -y) for x, y in STEPPED[-2::-1]]


class Job(NamedTuple):
    face: Callable[[], Any]
    distance: float  # Metres.
    gamma: float
    band: tuple[float, float]
    sigma: float | None  # A Gaussian beam's total longitudinal term; otherwise a point's five indirect terms.
    maxh: float
    corner_levels: int = 0
    order: int = 6


def build_polygon(vertices: list[tuple[float, float]]) -> Any:
    plane = occ.WorkPlane().MoveTo(*vertices[0])
    for vertex in vertices[1:]:
        plane.LineTo(*vertex)
    return plane.Close().Face()


def build_rectangle(half_width: float, half_height: float) -> Any:
    return build_polygon([(x * half_width, y * half_height) for x, y in [(-1, -1), (1, -1), (1, 1), (-1, 1)]])


JOBS = {
    "ellipse": Job(lambda: occ.WorkPlane().Ellipse(1.8, 1).Face(), 5e-3, 100, (1e10, 1e13), 0.2, 0.7),
    "rectangle": Job(lambda: build_rectangle(4, 1), 5e-3, 100, (1e10, 1e13), 0.2, 1.0),
    "screen": Job(
        lambda: occ.WorkPlane().Circle(0, 0, 46.5 / 36.9).Face() * build_rectangle(2, 1),
        18.45e-3,
        479.6,
        (1e6, 2e12),
        None,
        0.8,
        1,
    ),
    "stepped": Job(lambda: build_polygon(STEPPED), 31e-3, 479.6, (1e6, 5e11), None, 0.9, 4),
}


# The fastest that are within 1e-6, from a scan of orders 4 to 10, of five mesh sizes, and of corner levels.
TUNED = {
    "ellipse": JOBS["ellipse"]._replace(order=7, maxh=1.4),
    "rectangle": JOBS["rectangle"]._replace(order=7, maxh=2.0),
    "screen": JOBS["screen"]._replace(order=4, maxh=0.5, corner_levels=2),
    "stepped": JOBS["stepped"]._replace(order=5, maxh=0.5, corner_levels=3),
}


def compute_wavenumbers(job: Job, frequency: np.ndarray) -> np.ndarray:
    """Return κ times `job.distance` at each `frequency`, in Hz."""
    return 2 * np.pi * frequency * job.distance / (299792458 * np.sqrt(job.gamma**2 - 1))


class Peer:
    """-∇²u + κ²u = λ, or for a point beam the scattered field with its wall values projected."""

    def __init__(self, job: Job) -> None:
        self.job, face = job, job.face()
        face.edges.name = "wall"
        if job.corner_levels:
            face.vertices.hpref = 1
        if job.sigma:
            core = occ.WorkPlane().Circle(0, 0, 2.25 * job.sigma).Face()
            core.maxh = 1.25 * job.sigma
            face = occ.Glue([face - core, core])
        self.mesh = ng.Mesh(
            occ.OCCGeometry(face, dim=2).GenerateMesh(maxh=job.maxh, curvaturesafety=1, grading=0.9)
        )
        if job.corner_levels:
            self.mesh.RefineHP(job.corner_levels, 0.2)
        self.mesh.Curve(job.order)
        self.space = ng.H1(self.mesh, order=job.order, dirichlet="wall")
        trial, test = self.space.TnT()
        self.inner = np.array(list(self.space.FreeDofs()))
        self.stiffness, self.mass = (
            self._assemble_matrix(ng.grad(trial) * ng.grad(test) * ng.dx),
            self._assemble_matrix(trial * test * ng.dx),
        )
        self.inner_matrices = [
            matrix[self.inner][:, self.inner].tocsc() for matrix in (self.stiffness, self.mass)
        ]
        if job.sigma:
            density = ng.exp(-(ng.x**2 + ng.y**2) / (2 * job.sigma**2)) / (2 * np.pi * job.sigma**2)
            self.load = (
                ng.LinearForm(density * test * ng.dx(bonus_intorder=6))
                .Assemble()
                .vec.FV()
                .NumPy()[self.inner]
            )
            probe = ng.LinearForm(self.space)
            probe += test(0, 0)
            self.probe = probe.Assemble().vec.FV().NumPy()[self.inner]
        else:
            self._sample_wall()

    def _assemble_matrix(self, form: Any) -> sparse.csr_matrix:
        assembled = ng.BilinearForm(form).Assemble()
        return sparse.csr_matrix(tuple(np.array(array) for array in assembled.mat.CSR()))

    def _sample_wall(self) -> None:
        """Compute Gauss points on the wall, and the projection from them onto the wall's basis functions."""
        rule = ng.IntegrationRule(ng.SEGM, 2 * self.job.order + 4)
        points = self.mesh.MapToAllElements(rule, ng.BND)
        self.z = ng.x(points).ravel() + 1j * ng.y(points).ravel()
        self.normal = ng.specialcf.normal(2)(points) @ [1, 1j]
        self.weights = (
            np.resize(list(rule.weights), len(points))
            * ng.Norm(ng.specialcf.JacobianMatrix(2, 1))(points).ravel()
        )
        function, columns = ng.GridFunction(self.space), []
        for dof in np.flatnonzero(~self.inner):
            function.vec[:] = 0
            function.vec[int(dof)] = 1
            columns.append(function(points).ravel())
        basis = np.array(columns)
        self.project = np.linalg.solve(basis * self.weights @ basis.T, basis * self.weights)

    def __call__(self, kappa: float) -> np.ndarray:
        stiffness, mass = self.inner_matrices
        factors = splu(stiffness + kappa**2 * mass, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        if self.job.sigma:
            return np.array([self.probe @ factors.solve(self.load)])
        rho, phase = abs(self.z), self.z / abs(self.z)
        poles = np.array([kappa**m * special.kv(m, kappa * rho) * phase**m for m in range(4)]) / (2 * np.pi)
        free_fields = np.array([poles[0].real, poles[1].real, poles[1].imag, poles[2].real / 2])
        x_derivatives = [
            -poles[1].real,
            -(poles[2] + kappa**2 * poles[0]).real / 2,
            -poles[2].imag / 2,
            -(poles[3] + kappa**2 * poles[1]).real / 4,
        ]
        y_derivatives = [
            -poles[1].imag,
            -poles[2].imag / 2,
            (poles[2] - kappa**2 * poles[0]).real / 2,
            -(poles[3] - kappa**2 * poles[1]).imag / 4,
        ]
        normal_derivatives = (
            np.array(x_derivatives) * self.normal.real + np.array(y_derivatives) * self.normal.imag
        )
        fields, matrix = np.zeros((len(self.inner), 4)), self.stiffness + kappa**2 * self.mass
        fields[~self.inner] = -self.project @ free_fields.T
        fields[self.inner] = -factors.solve((matrix @ fields)[self.inner])
        reaction = free_fields * self.weights @ normal_derivatives.T - fields.T @ (
            matrix @ fields
        )  # The variational read-out.
        mean = kappa**2 / 2 * reaction[0, 0]
        return np.array(
            [reaction[0, 0], reaction[1, 1], reaction[2, 2], mean + reaction[0, 3], mean - reaction[0, 3]]
        )


def solve_sweep(name: str, points: int) -> np.ndarray:
    """Solve `JOBS[name]` at `points` frequencies. The result has the shape (points, component)."""
    job = JOBS[name]
    peer = Peer(job)
    return np.array([peer(kappa) for kappa in compute_wavenumbers(job, np.geomspace(*job.band, points))])


if __name__ == "__main__":
    solve_sweep(sys.argv[1], int(sys.argv[2]))
