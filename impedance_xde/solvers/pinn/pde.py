"""The paper's problem as DeepXDE data: a geometry, an equation, and conditions on the wall.

    -∇²u + κ²u = λ inside the pipe,    u = 0 on the wall

The inputs are x and y from the beam, in units of its distance from the wall. `problem.py` defines the
outputs. A surface impedance adds a vector field p, whose components obey the same equation without a source.
The image current J = -∂ₙu drives it through two conditions on the wall:

    div p - η ∂_τ curl p + a pₙ = J,    p_τ - η curl p = 0
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np

from ...errors import InputError
from ...geometry.outline import convert_to_xy
from ...numerics.underflow import SQUARE_UNDERFLOW_THRESHOLD, norm
from ...physics.beams import Gaussian
from ...physics.operating_point import OperatingPoint
from .backend import dde, tf
from .geometry import build_geometry
from .problem import Collocation, NetworkProblem, PointWeights

FIXED_WALL_POINTS_MESSAGE = "bc_points=True is not supported; only the interior points can be resampled"


class WallCondition:
    """A condition that takes every wall point. DeepXDE's own drop those that fail a loose geometric test."""

    def collocation_points(self, points: np.ndarray) -> np.ndarray:
        return points


class WallDirichletBC(WallCondition, dde.icbc.DirichletBC):
    pass


class WallOperatorBC(WallCondition, dde.icbc.OperatorBC):
    index: int  # 0 for the first condition of a surface impedance, and 1 for the second.


class BeamPipe(dde.data.PDE):
    """`set_points` and `set_operating_point` change the points and the frequency without a new trace."""

    def __init__(self, problem: NetworkProblem, source_indices: Sequence[int] | None = None) -> None:
        """With `source_indices`, the loss covers only the u of those source terms."""
        self.problem = problem
        self.kappa = tf.Variable(np.ones(()))
        self.surface_coupling = tf.Variable(np.zeros((), complex))  # The coefficient a of pₙ.
        self.eta = tf.Variable(np.zeros((), complex))
        self.points = Collocation(np.empty(0, complex), np.empty(0, complex))
        self._get_free_fields = lru_cache(4)(self._compute_free_fields)

        geometry = build_geometry(problem.problem.outline)
        sources = source_indices or range(problem.source_count)
        self.output_indices = [
            2 * source + part for source in sources for part in (0, 1)
        ]  # Those in the loss.
        conditions = [
            WallDirichletBC(geometry, self._build_wall_value(output), is_on_wall, component=output)
            for output in self.output_indices
        ]
        condition_sources = [output // 2 for output in self.output_indices]
        if problem.problem.has_wall_part and not source_indices:
            self.output_indices = list(range(len(problem.output_parities)))
            for source in sources:
                for index, operator in enumerate(
                    [self.compute_current_residual, self.compute_tangential_residual]
                ):
                    conditions.append(WallOperatorBC(geometry, partial(operator, source), is_on_wall))
                    conditions[-1].index = index
                    condition_sources.append(source)
        # The source term to which each term of the loss belongs.
        self.term_sources = np.r_[
            np.array(self.output_indices) // 2 % problem.source_count, condition_sources
        ]
        self._original = (self.compute_helmholtz_residual, list(conditions))
        super().__init__(geometry, self.compute_helmholtz_residual, conditions)

    def compute_helmholtz_residual(self, x: tf.Tensor, y: tf.Tensor) -> list[tf.Tensor]:
        """Return the residual of each output."""
        residuals = []
        for output in self.output_indices:
            u = y[:, output : output + 1]
            u_xx = dde.grad.hessian(y, x, component=output, i=0, j=0)
            u_yy = dde.grad.hessian(y, x, component=output, i=1, j=1)
            residuals.append(-u_xx - u_yy + self.kappa**2 * u - self._evaluate_source(x, output))
        return residuals

    def compute_current_residual(self, source: int, x: tf.Tensor, y: tf.Tensor, _: np.ndarray) -> tf.Tensor:
        """Return the real and imaginary parts of div p - η ∂_τ curl p + a pₙ - J."""
        nx, ny = self._get_normal(x)
        (ju_x, ju_y), (px_x, px_y), (py_x, py_y) = (
            compute_complex_gradient(y, x, field) for field in self._list_fields(source)
        )
        px, py = (get_complex_field(y, field) for field in self._list_fields(source)[1:])
        curl_x, curl_y = compute_complex_gradient(split_complex(py_x - px_y), x, 0)
        free_normal_derivative = evaluate_at_run_time(
            partial(self._compute_free_normal_derivative, source), x, 1
        )
        current = 1j * (nx * ju_x + ny * ju_y) - tf.cast(free_normal_derivative, tf.complex128)
        left_side = (
            px_x + py_y - self.eta * (nx * curl_y - ny * curl_x) + self.surface_coupling * (nx * px + ny * py)
        )
        return split_complex(left_side - current)

    def compute_tangential_residual(
        self, source: int, x: tf.Tensor, y: tf.Tensor, _: np.ndarray
    ) -> tf.Tensor:
        """Return the real and imaginary parts of p_τ - η curl p."""
        nx, ny = self._get_normal(x)
        fields = self._list_fields(source)[1:]
        px, py = (get_complex_field(y, field) for field in fields)
        px_y, py_x = (
            compute_complex_gradient(y, x, fields[0])[1],
            compute_complex_gradient(y, x, fields[1])[0],
        )
        return split_complex(nx * py - ny * px - self.eta * (py_x - px_y))

    @property
    def has_original_pde(self) -> bool:
        return self.pde == self._original[0]

    @property
    def is_original(self) -> bool:
        """Whether neither `pde` nor any of `bcs` has been replaced."""
        return (self.pde, list(self.bcs)) == self._original

    def set_points(self, points: Collocation) -> None:
        self.points = points
        self.replace_with_anchors(convert_to_xy(points.interior))
        self.test_x = self.train_x

    def resample_train_points(self, pde_points: bool = True, bc_points: bool = False) -> None:
        """With `pde_points`, replace the interior points by as many pseudorandom ones.

        DeepXDE's `PDEPointResampler` calls this. The wall points are fixed, so `bc_points` must be False.
        """
        if bc_points:
            raise InputError(FIXED_WALL_POINTS_MESSAGE)
        if pde_points:
            interior = self.geom.random_points(len(self.points.interior), "pseudo") @ [1, 1j]
            self.set_points(self.points._replace(interior=interior))
            self.point_weights: PointWeights | None = None  # They were quadrature weights of the old points.

    def set_operating_point(self, point: OperatingPoint, point_weights: PointWeights | None = None) -> None:
        """Without `point_weights`, each term of the loss is a mean square."""
        self.operating_point = point
        self.point_weights = point_weights
        self.kappa.assign(np.float64(point.kappa))
        if self.problem.problem.has_wall_part:
            self.surface_coupling.assign(np.complex128(point.surface_coupling))
            self.eta.assign(np.complex128(point.eta))

    def bc_points(self) -> np.ndarray:
        """Let each condition select from the wall points, which DeepXDE would also give to `pde`."""
        selected = [condition.collocation_points(convert_to_xy(self.points.wall)) for condition in self.bcs]
        self.num_bcs = list(map(len, selected))
        self.train_x_bc = np.vstack([np.empty((0, 2)), *selected])
        return self.train_x_bc

    def compute_source_norms(self) -> np.ndarray:
        """Return the root of the loss that a network of zero has in the u of each source term."""
        assert self.point_weights
        wall_norms = norm(self._compute_wall_values(convert_to_xy(self.points.wall)), self.point_weights.wall)
        interior_norms = norm(
            self.problem.evaluate_density(self.points.interior), self.point_weights.interior
        )
        return np.hypot(wall_norms, interior_norms) + SQUARE_UNDERFLOW_THRESHOLD

    def _list_fields(self, source: int) -> range:
        """Return the indices of the complex fields ju, p_x and p_y of a source term."""
        return range(source, 3 * self.problem.source_count, self.problem.source_count)

    def _evaluate_source(self, x: tf.Tensor, output: int) -> tf.Tensor | float:
        """Return jλ in the imaginary output of a total field, and otherwise 0."""
        source, is_imaginary = divmod(output, 2)
        if not (self.problem.is_total_formulation and is_imaginary and self.problem.is_total[source]):
            return 0.0
        beam, order = self.problem.problem.source_terms[source]
        assert isinstance(beam, Gaussian)
        variances = np.array([[beam.sigma_x], [beam.sigma_y]]) ** 2
        density = tf.exp(x**2 @ (-0.5 / variances)) / (2 * np.pi * beam.sigma_x * beam.sigma_y)
        return density * (x @ (np.array(order)[:, None] / variances)) if any(order) else density

    def _build_wall_value(self, output: int) -> Callable[[np.ndarray], tf.Tensor | float]:
        source, is_imaginary = divmod(output, 2)

        def compute_source_column(x: np.ndarray) -> np.ndarray:
            return self._compute_wall_values(x)[:, [source]]

        # AutoGraph cannot find the source of a function that DeepXDE wraps, if that function is a lambda.
        def evaluate_wall_value(x: np.ndarray) -> tf.Tensor | float:
            return evaluate_at_run_time(compute_source_column, x, 1) if is_imaginary else 0.0

        return evaluate_wall_value

    def _compute_wall_values(self, x: np.ndarray) -> np.ndarray:
        """Return the network's part of u that cancels the background, as (point, source term)."""
        return -self._get_free_fields(x.tobytes(), self.operating_point.kappa)[0] * ~self.problem.is_total

    def _compute_free_normal_derivative(self, source: int, x: np.ndarray) -> np.ndarray:
        gradient = self._get_free_fields(x.tobytes(), self.operating_point.kappa)[1:, :, source]
        return np.vecdot(gradient.T, self._compute_normals(x))[:, None]

    def _compute_free_fields(self, x: bytes, kappa: float) -> np.ndarray:
        """Return them as (derivative, point, source term). A surface impedance adds the gradients."""
        problem, z = self.problem.problem, np.frombuffer(x, complex)
        if problem.has_wall_part:
            return np.array(problem.compute_free_fields_and_gradients(z, kappa))
        return problem.compute_free_fields(z, kappa)[None]

    def _compute_normals(self, x: np.ndarray) -> np.ndarray:
        is_known = self.points.normal is not None and np.array_equal(x @ [1, 1j], self.points.wall)
        return convert_to_xy(self.points.normal) if is_known else self.geom.boundary_normal(x)  # type: ignore[arg-type]

    def _get_normal(self, x: tf.Tensor) -> list[tf.Tensor]:
        return tf.split(tf.cast(evaluate_at_run_time(self._compute_normals, x, 2), tf.complex128), 2, axis=1)


def is_on_wall(x: np.ndarray, on_boundary: bool) -> bool:
    return on_boundary


def evaluate_at_run_time(
    function: Callable[[np.ndarray], np.ndarray], x: np.ndarray | tf.Tensor, column_count: int
) -> tf.Tensor:
    """Return `function(x)` such that a traced graph calls it anew, and so follows the frequency."""
    if tf.executing_eagerly():
        return tf.constant(function(np.asarray(x)))
    return tf.ensure_shape(
        tf.numpy_function(function, [tf.stop_gradient(x)], tf.float64), [None, column_count]
    )


def get_complex_field(y: tf.Tensor, field: int) -> tf.Tensor:
    return tf.complex(y[:, 2 * field, None], y[:, 2 * field + 1, None])


def compute_complex_gradient(y: tf.Tensor, x: tf.Tensor, field: int) -> list[tf.Tensor]:
    """Return the derivatives by x and y of the complex field in columns 2 `field` and 2 `field` + 1."""
    real, imaginary = (dde.grad.jacobian(y, x, i=2 * field + part) for part in (0, 1))
    return tf.split(tf.complex(real, imaginary), 2, axis=1)


def split_complex(values: tf.Tensor) -> tf.Tensor:
    return tf.concat([tf.math.real(values), tf.math.imag(values)], axis=1)
