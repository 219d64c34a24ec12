"""L-BFGS and Adam on the loss that DeepXDE compiles. Its own versions have no threshold or loss history."""

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from ..backend import dde, keras, tf
from .protocol import Minimizer, Reporter

# Both as in DeepXDE.
LBFGS_CORRECTION_COUNT = 100
MAX_LINE_SEARCH_STEPS = 50


class GradientMinimizer(Minimizer):
    def __init__(self, model: dde.Model) -> None:
        self.model = model
        self.variables = [variable.value for variable in model.net.trainable_variables]
        self.losses = np.empty(0)  # Of the latest evaluation.
        self.discard_trace()

    def discard_trace(self) -> None:
        """Make the next evaluation trace the model's loss again."""
        self._evaluate = tf.function(self._compute_losses_and_gradient, autograph=False)

    def flatten_variables(self) -> np.ndarray:
        return np.concatenate([variable.numpy().ravel() for variable in self.variables])

    def evaluate(self, vector: np.ndarray) -> tuple[float, np.ndarray]:
        """Assign `vector` to the variables, and return the loss and its gradient."""
        weights = np.asarray(self.model.term_weights)
        self.losses, gradient = map(np.array, self._evaluate(vector, self.model.data.train_x, weights))
        return float(self.losses.sum()), gradient

    def _compute_losses_and_gradient(
        self, vector: tf.Tensor, x: tf.Tensor, weights: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        pieces = tf.split(vector, [variable.shape.num_elements() for variable in self.variables])
        for variable, values in zip(self.variables, pieces, strict=True):
            variable.assign(tf.reshape(values, variable.shape))
        with tf.GradientTape() as tape:
            _, losses = self.model.outputs_losses_train(x, None, None)
            # A user may add or remove terms. A regularizer is the last term, and has a weight of 1.
            regularizer_count = int(self.model.net.regularizer is not None)
            indices = np.arange(losses.shape[0] - regularizer_count) % weights.shape[0]
            losses *= tf.pad(tf.gather(weights, indices), [[0, regularizer_count]], constant_values=1)
        gradients = tape.gradient(losses, self.variables, unconnected_gradients="zero")
        return losses, tf.concat([tf.reshape(gradient, [-1]) for gradient in gradients], 0)


class Lbfgs(GradientMinimizer):
    """SciPy's L-BFGS-B, which is also several times faster than that of TensorFlow Probability."""

    def minimize(self, max_iterations: int, report_losses: Reporter) -> None:
        self.evaluate(self.flatten_variables())
        remaining_count = 0 if report_losses(self.losses) else max_iterations
        while remaining_count:
            remaining_count = self._minimize_on_current_points(remaining_count, report_losses)

    def _minimize_on_current_points(self, max_iterations: int, report_losses: Reporter) -> int:
        """Return how many of `max_iterations` remain if a callback replaces the points, and otherwise 0.

        New points change the loss, so the line search and the curvature estimate must restart.
        """
        points = self.model.data.train_x
        remaining_count, needs_restart = max_iterations, False

        def handle_scipy_iteration(intermediate_result: OptimizeResult) -> None:
            nonlocal remaining_count, needs_restart
            remaining_count -= 1
            is_stopped = report_losses(self.losses)
            needs_restart = not is_stopped and self.model.data.train_x is not points
            if is_stopped or needs_restart:
                raise StopIteration

        vector = self.flatten_variables()
        options = {
            "maxiter": max_iterations,
            "maxfun": MAX_LINE_SEARCH_STEPS * max_iterations,
            "maxcor": LBFGS_CORRECTION_COUNT,
            "maxls": MAX_LINE_SEARCH_STEPS,
            "ftol": 0,
            "gtol": 0,
        }
        result = minimize(
            self.evaluate,
            vector,
            method="L-BFGS-B",
            jac=True,
            callback=handle_scipy_iteration,
            options=options,
        )
        self.evaluate(result.x)  # A failed line search ends elsewhere.
        return remaining_count if needs_restart else 0


class Adam(GradientMinimizer):
    def __init__(self, model: dde.Model, learning_rate: float) -> None:
        super().__init__(model)
        self.learning_rate = learning_rate

    def minimize(self, max_iterations: int, report_losses: Reporter) -> None:
        vector = keras.Variable(self.flatten_variables(), dtype="float64")
        optimizer = keras.optimizers.Adam(self.learning_rate)
        for _ in range(max_iterations + 1):
            _, gradient = self.evaluate(vector.numpy())
            if report_losses(self.losses):
                return
            optimizer.apply([tf.constant(gradient)], [vector])
