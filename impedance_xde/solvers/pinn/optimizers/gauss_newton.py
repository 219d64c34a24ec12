"""Gauss-Newton with variable projection (Golub and Pereyra, Inverse Problems 19, R1, 2003).

An iteration linearizes the residuals about the present field. It solves for the output layer, if that lowers
the loss. Otherwise it takes a Levenberg-Marquardt step of the dense layers, along a Jacobian from which the
output layer's span is projected out (Kaufman, BIT 15, 49, 1975).
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from ....errors import InputError
from ....numerics.underflow import SQUARE_UNDERFLOW_THRESHOLD, norm
from ...symmetry import list_reflections, reflect_points
from ..autodiff import list_orders
from ..backend import dde
from ..network.basis import Basis
from ..pde import BeamPipe
from ..problem import Collocation
from ..weights import Weights
from .output_layer import OutputLayerFit, linearize_residuals
from .protocol import Minimizer, Reporter
from .residuals import Residual, ResidualEvaluator

# Chosen for the least time on the survey's chambers.
STEPPED_WEIGHT_COUNT = 400  # A step moves the first layer and this many other weights. It costs their square.
INITIAL_DAMPING = 3.0  # Relative to the loss.
REJECTED_STEP_FACTOR = 5.0  # On the damping.
FAILED_FACTORIZATION_FACTOR = 10.0
MIN_DAMPING_FACTOR = 0.2
MAX_TRIALS = 8
OUTPUT_STEP_THRESHOLD = (
    0.9  # The output layer is solved alone if that leaves at most this fraction of the norm.
)
SYMMETRY_TOLERANCE = 1e-6


class Iterate(NamedTuple):
    weights: Weights
    derivatives: np.ndarray  # Of the outputs at the training points.
    residuals: list[Residual]
    term_norms: np.ndarray  # The root of each term of the loss, before `loss_weights`.


class GaussNewton(Minimizer):
    def __init__(self, model: dde.Model) -> None:
        self.model = model
        self.evaluator = ResidualEvaluator(model.data, len(model.net.problem.output_parities))
        self.priorities: np.ndarray | float = 1.0  # Factors on each term's residual, which are not reported.
        self._basis: Basis | None = None

    def minimize(self, max_iterations: int, report_losses: Reporter) -> None:
        if self.evaluator.data is not self.model.data:
            self.evaluator = ResidualEvaluator(self.model.data, self.evaluator.output_count)
        weights = self.model.net.export_state()
        if any(weights.mirrors) and not self._is_original:
            self._validate_symmetry(weights)
        iterate = self.evaluate_weights(weights)
        roots = np.resize(np.sqrt(self.model.term_weights), len(iterate.term_norms))  # A user may add terms.
        self._scales = roots * np.resize(self.priorities, len(roots))
        self._scales = self._scales / (self._compute_norm(iterate) + SQUARE_UNDERFLOW_THRESHOLD)
        steps = self._generate_steps(iterate)
        iteration = 0
        while not report_losses((iterate.term_norms * roots) ** 2) and iteration < max_iterations:
            if not (step := next(steps, None)):
                return
            iterate, iteration = step, iteration + 1
            self.model.net.load_state(iterate.weights)

    def prioritize_loss(self, losses: np.ndarray) -> float:
        """Return the loss that is minimized, from the reported `losses` of its terms."""
        return float(losses @ np.resize(self.priorities, len(losses)) ** 2)

    def evaluate_weights(self, weights: Weights) -> Iterate:
        """Return the residuals of `weights`, in the problem that the model's data now states."""
        data, evaluator, basis = self.model.data, self.evaluator, self._basis
        evaluator.update(not weights.hidden and isinstance(data, BeamPipe) and data.has_original_pde)
        is_current = basis and basis.network is self.model.net and basis.max_order == evaluator.max_order
        if not (basis and is_current and np.array_equal(basis.z, evaluator.z)):
            self._basis = Basis(self.model.net, evaluator.z, evaluator.max_order)
        return self._evaluate(weights)

    @property
    def _is_original(self) -> bool:
        return isinstance(self.model.data, BeamPipe) and self.model.data.is_original

    def _evaluate(self, weights: Weights) -> Iterate:
        assert self._basis
        derivatives = self._basis.differentiate_outputs(weights)
        residuals = self.evaluator.evaluate(derivatives)
        term_norms = np.zeros(residuals[-1].term + 1)
        for residual in residuals:
            term_norms[residual.term] = np.hypot(term_norms[residual.term], norm(residual.values))
        return Iterate(weights, derivatives, residuals, term_norms)

    def _compute_norm(self, iterate: Iterate) -> float:
        return float(norm(iterate.term_norms * self._scales))

    def _generate_steps(self, iterate: Iterate) -> Iterator[Iterate]:
        """Yield iterates of decreasing loss, until no step lowers it."""
        assert self._basis
        problem = self.model.net.problem
        # In the original problem u drives p, and p does not act on u.
        is_dependent = self._is_original & (
            np.arange(self.evaluator.output_count) >= 2 * problem.source_count
        )
        self._random = np.random.default_rng(0)
        self._damping = 0.0
        while True:
            self._stages = linearize_residuals(
                iterate.residuals, iterate.derivatives, self._scales, self._basis, is_dependent
            )
            fit = OutputLayerFit(self._basis, iterate.weights, self._stages)
            step = None
            if fit.norm < OUTPUT_STEP_THRESHOLD * self._compute_norm(iterate) or not fit.weights.hidden:
                step = self._step_output_layer(iterate, fit)
            if not step and fit.weights.hidden:
                step = self._step_hidden_layers(iterate, fit)
            if not step:
                return
            iterate = step
            yield iterate

    def _step_output_layer(self, iterate: Iterate, fit: OutputLayerFit) -> Iterate | None:
        """Move toward `fit`. With nonlinear residuals, the step is halved until the loss falls."""
        assert iterate.weights.output is not None and fit.weights.output is not None
        for fraction in 0.5 ** np.arange(MAX_TRIALS):
            output = fraction * fit.weights.output + (1 - fraction) * iterate.weights.output
            trial = self._evaluate(replace(iterate.weights, output=output))
            if self._compute_norm(trial) < self._compute_norm(iterate):
                return trial
        return None

    def _step_hidden_layers(self, iterate: Iterate, fit: OutputLayerFit) -> Iterate | None:
        assert self._basis
        sizes = np.cumsum([layer.size for layer in fit.weights.hidden])
        others = self._random.permutation(sizes[-1] - sizes[0])[:STEPPED_WEIGHT_COUNT]
        stepped = np.r_[: sizes[0], sizes[0] + np.sort(others)]
        hessian, gradient = self._assemble_normal_equations(fit, stepped)
        loss = self._compute_norm(iterate) ** 2
        self._damping = self._damping or INITIAL_DAMPING * loss
        for _ in range(MAX_TRIALS):
            try:
                factor = cho_factor(hessian + self._damping * np.eye(len(hessian)), check_finite=False)
            except LinAlgError:
                self._damping *= FAILED_FACTORIZATION_FACTOR
                continue
            step = -cho_solve(factor, gradient, check_finite=False)
            changes = np.split(np.bincount(stepped, step, sizes[-1]), sizes[:-1])
            hidden = (
                layer + change.reshape(layer.shape)
                for layer, change in zip(fit.weights.hidden, changes, strict=True)
            )
            trial = self._evaluate(
                OutputLayerFit(self._basis, replace(fit.weights, hidden=tuple(hidden)), self._stages).weights
            )
            if (gain := loss - self._compute_norm(trial) ** 2) > 0:
                # The rule is Nielsen's (report IMM-REP-1999-05, Technical University of Denmark).
                predicted = self._damping * step @ step - gradient @ step
                self._damping *= max(MIN_DAMPING_FACTOR, 1 - (2 * min(gain / predicted, 1) - 1) ** 3)
                return trial
            self._damping *= REJECTED_STEP_FACTOR
        return None

    def _assemble_normal_equations(
        self, fit: OutputLayerFit, stepped: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return JᵀJ and Jᵀr for the hidden weights with the indices `stepped`."""
        hessian, gradient = np.zeros((len(stepped), len(stepped))), np.zeros(len(stepped))
        for factorization, blocks in fit.factorizations:
            for block, residual in zip(blocks, factorization.residual.T, strict=True):
                if residual.any():
                    rows = np.vstack(
                        [self._compute_jacobian(fit.weights, row, stepped) for row in block.rows]
                    )
                    jacobian = factorization.project_columns(rows * block.scale)
                    hessian += jacobian.T @ jacobian
                    gradient += jacobian.T @ (residual * block.scale)
        return hessian, gradient

    def _compute_jacobian(self, weights: Weights, row: Residual, stepped: np.ndarray) -> np.ndarray:
        assert self._basis and weights.output is not None
        missing_count = len(list_orders(self._basis.max_order)) - len(row.coefficients)
        coefficients = np.pad(row.coefficients, [(0, missing_count), (0, 0), (0, 0)])
        jacobian = np.zeros((len(row.values), len(stepped)))
        for output in np.flatnonzero(coefficients.any(axis=(0, 1)) & weights.output.any(axis=0)).tolist():
            jacobian += self._basis.compute_hidden_jacobian(
                weights, output, row.points, coefficients[..., output]
            )[:, stepped]
        return jacobian

    def _validate_symmetry(self, weights: Weights) -> None:
        """The points cover a half or a quarter. A random field must have equal residuals in the rest."""
        data = self.model.data
        if not isinstance(data, BeamPipe):
            return
        assert weights.output is not None
        probe = replace(weights, output=np.random.default_rng(0).normal(size=weights.output.shape))
        points = data.points._replace(interior=data.train_x_all @ [1, 1j])
        moduli = []
        for reflection in reversed(list_reflections(weights.mirrors)):  # The last is the identity.
            data.set_points(Collocation(*(z if z is None else reflect_points(z, reflection) for z in points)))  # type: ignore[arg-type]
            moduli.append([abs(residual.values) for residual in self.evaluate_weights(probe).residuals])
        for original, *images in zip(*reversed(moduli), strict=True):
            tolerance = SYMMETRY_TOLERANCE * (1 + original.max())
            if any(
                len(image) != len(original) or abs(image - original).max() > tolerance for image in images
            ):
                raise InputError(
                    "this problem lacks the mirror symmetry that is built into the network; "
                    "solve the case with symmetry = false"
                )
