"""The DeepXDE model, which also trains with the optimizers of this package."""

from collections.abc import Callable, Sequence
from typing import Any  # DeepXDE's own arguments pass through.

import numpy as np

from ...errors import InputError
from ...numerics.underflow import norm
from ..settings import Optimizer
from .backend import dde, tf
from .network.network import Network
from .optimizers.gauss_newton import GaussNewton
from .optimizers.gradient import GradientMinimizer
from .optimizers.protocol import Minimizer
from .pde import FIXED_WALL_POINTS_MESSAGE

DEFAULT_ITERATIONS = 20  # Of a `Minimizer`.


class Model(dde.Model):
    """`compile` also takes "gauss-newton". With any optimizer of DeepXDE's, it is an ordinary `dde.Model`."""

    def __init__(self, data: dde.data.PDE, net: dde.nn.NN) -> None:
        super().__init__(data, net)
        self.opt: Any = None  # A `Minimizer`, unless the optimizer is one of DeepXDE's.
        self.term_weights = np.ones(1)  # The `loss_weights` of a `Minimizer`, which need no new trace.
        self._has_sweep_history = False
        self._compiled_problem: tuple[object, ...] = ()  # `data.pde` and `data.bcs` at the last `compile`.

    def compile(self, optimizer: Any, *arguments: Any, **options: Any) -> None:
        if optimizer != Optimizer.GAUSS_NEWTON:
            self.opt = None
            self.data.replace_with_anchors(self.data.train_x_all)  # A new condition selects its points.
            self.data.test_x = None
            super().compile(optimizer, *arguments, **options)
            self._compiled_problem = (self.data.pde, *self.data.bcs)
            return
        if arguments or set(options) - {"verbose"}:
            raise InputError('"gauss-newton" has no learning rate, and weights its own loss')
        if not isinstance(self.net, Network):
            raise InputError('"gauss-newton" needs the built-in network; compile with "adam" or "L-BFGS"')
        previous = self.opt
        super().compile("L-BFGS", verbose=0)  # It gives `predict`, and traces nothing until that is called.
        self.opt_name = Optimizer.GAUSS_NEWTON.value
        self.opt = previous if isinstance(previous, GaussNewton) else GaussNewton(self)

    def compute_residual_norm(self) -> float:
        """Return the root of the loss of Gauss-Newton, by DeepXDE's own evaluation of `data` on `net`."""
        data, weights = self.data, self.data.point_weights

        @tf.function(autograph=False)
        def compute_residuals(x: tf.Tensor) -> list[tf.Tensor]:
            return data.losses(None, self.net(x), lambda _, residual: residual, x, self)

        point_weights = [weights.interior] * len(data.output_indices) + [weights.wall] * len(data.bcs)
        residuals = map(np.ravel, compute_residuals(data.train_x))
        return float(norm(np.array([*map(norm, residuals, point_weights, strict=True)])))

    def load_history(self, history: Sequence[Sequence[float]]) -> None:
        """Show the losses of a sweep in `losshistory`, until `train` starts a new one."""
        for step, losses in enumerate(np.array(history)):
            self.losshistory.append(step, losses, losses, [])
        self._has_sweep_history = True

    def train(self, iterations: int | None = None, *arguments: Any, **options: Any) -> tuple[Any, Any]:
        if self._has_sweep_history:
            self.losshistory, self._has_sweep_history = dde.model.LossHistory(), False
        if isinstance(self.opt, Minimizer):
            self._minimize(iterations, *arguments, **options)
            return self.losshistory, self.train_state
        return super().train(iterations, *arguments, **options)

    def _minimize(
        self,
        iterations: int | None,
        *,
        display_every: int = 1,
        callbacks: Sequence[dde.callbacks.Callback] | None = None,
        model_restore_path: str | None = None,
        model_save_path: str | None = None,
        epochs: int = DEFAULT_ITERATIONS,
        verbose: int = 1,
    ) -> None:
        """The parameters are those of `dde.Model.train`. The history has every iteration."""
        self._validate_resamplers(callbacks or ())
        state = self.train_state
        first_entry = len(self.losshistory.steps)
        self.callbacks = dde.callbacks.CallbackList(list(callbacks or ()))
        self.callbacks.set_model(self)

        def report_losses(losses: np.ndarray) -> bool:
            has_stepped = len(self.losshistory.steps) > first_entry
            state.step += has_stepped
            state.iteration += has_stepped
            state.loss_train, state.loss_test, state.metrics_test = losses, losses, []
            state.update_best()
            self.losshistory.append(state.step, losses, losses, [])
            if verbose and state.step % display_every == 0:
                dde.display.training_display(state)
            if has_stepped:
                self.callbacks.on_batch_end()
                self.callbacks.on_epoch_end()
            self.callbacks.on_epoch_begin()
            self.callbacks.on_batch_begin()
            return self.stop_training

        if model_restore_path:
            self.restore(model_restore_path)
        self.stop_training = False
        self.callbacks.on_train_begin()
        self._recompile_changed_problem()
        self.opt.minimize(epochs if iterations is None else iterations, report_losses)
        self.callbacks.on_train_end()
        if model_save_path:
            self.save(model_save_path, verbose=verbose)

    def _validate_resamplers(self, callbacks: Sequence[dde.callbacks.Callback]) -> None:
        """Reject an unsupported `PDEPointResampler` in `callbacks`, even if its period is never reached."""
        for callback in callbacks:
            if not isinstance(callback, dde.callbacks.PDEPointResampler):
                continue
            if isinstance(self.opt, GaussNewton):
                raise InputError(
                    'callbacks: PDEPointResampler needs the optimizer "lbfgs" or "adam", because '
                    '"gauss-newton" trains on quadrature points'
                )
            if callback.bc_points:
                raise InputError(f"callbacks: PDEPointResampler: {FIXED_WALL_POINTS_MESSAGE}")

    def _recompile_changed_problem(self) -> None:
        """Compile a gradient method's loss again if `data.pde` or `data.bcs` changed since `compile`."""
        minimizer = self.opt
        if isinstance(minimizer, GradientMinimizer) and self._compiled_problem != (
            self.data.pde,
            *self.data.bcs,
        ):
            self.compile("L-BFGS", verbose=0)
            self.opt = minimizer
            minimizer.discard_trace()


class StopWhen(dde.callbacks.Callback):
    """Ends the training once `is_done` returns True. It receives the terms of the loss at each iteration."""

    def __init__(self, is_done: Callable[[np.ndarray], bool]) -> None:
        super().__init__()
        self.is_done = is_done
        self.has_stopped = False

    def on_epoch_begin(self) -> None:
        if self.is_done(self.model.train_state.loss_train) and not self.model.stop_training:
            self.model.stop_training = self.has_stopped = True
