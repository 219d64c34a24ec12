"""The network as a solver: which kind it is, the transfer of its weights, and their storage."""

import hashlib
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...errors import InputError
from ...physics.beams import Gaussian
from ...physics.components import Component
from ...physics.operating_point import OperatingPoint
from ...physics.problem import WallModel
from ..protocol import Audit, Capabilities, Solution, StoredWeights, ToleranceFunction, TrainableSolver
from ..settings import Formulation, NetworkFactory, Optimizer, Readout
from .problem import NetworkProblem
from .weights import MultipoleCenters, RefinementLevel, Weights

if TYPE_CHECKING:
    from .model import Model
    from .trainer import Trainer

MAX_DENSE_VERTICES = 600
MIN_TOTAL_SIGMA = 0.0499  # σ/d for the total formulation. It is a twentieth, less rounding.
ERROR_FLOOR_DIVISOR = (
    10  # No error is reported below the tolerance over this, since training did not aim lower.
)


class NetworkSolver(TrainableSolver[Weights]):
    name = "pinn"
    capabilities = Capabilities(wall_models=frozenset({WallModel.PERFECT, WallModel.SURFACE_IMPEDANCE}))

    @property
    def uses_gauss_newton(self) -> bool:
        return self.settings.network.optimizer is Optimizer.GAUSS_NEWTON

    @property
    def is_dense(self) -> bool:
        """Whether it trains dense layers instead of multipoles."""
        is_requested = self.settings.network.dense or self.controls_total_only or not self.uses_gauss_newton
        return is_requested and not self.problem.has_wall_part

    @property
    def controls_total_only(self) -> bool:
        return self.settings.network.formulation is Formulation.TOTAL

    def get_convergence_hints(self) -> list[str]:
        if not self.uses_gauss_newton:
            return ["a lower loss_threshold", 'optimizer = "gauss-newton"']
        return ["a higher max_iterations", "another seed"] if self.is_dense else []

    def get_unsupported_reason(self) -> str | None:
        problem, beam = self.problem, self.problem.source
        if problem.has_wall_part and not self.uses_gauss_newton:
            return 'trains walls of finite conductivity with optimizer = "gauss-newton" only'
        if reason := super().get_unsupported_reason():
            return reason
        if self.is_dense and len(problem.outline) > MAX_DENSE_VERTICES:
            return f"with dense layers takes outlines of up to {MAX_DENSE_VERTICES} vertices"
        if self.controls_total_only:
            prefix = 'needs formulation = "scattered" unless'
            if not isinstance(beam, Gaussian) or problem.is_averaged or problem.has_wall_part:
                return f"{prefix} the walls are perfect and a Gaussian beam is observed at its centre"
            if problem.sources:
                return f"{prefix} the beam has one size in each pipe"
            if min(beam.sigma_x, beam.sigma_y) < MIN_TOTAL_SIGMA:
                return f"{prefix} sigma is at least a twentieth of the half-gap"
        if self.settings.network.readout is Readout.PLAIN:
            if problem.components != (Component.LONGITUDINAL,) or problem.is_averaged:
                return (
                    'with readout = "plain" gives only the longitudinal impedance at the centre of the beam'
                )
            if problem.has_wall_part:
                return 'with readout = "plain" needs perfect walls'
        return None

    @cached_property
    def network_problem(self) -> NetworkProblem:
        """The paper's network has neither built-in mirrors nor radial inputs."""
        has_mirrors = self.settings.network.symmetry and self.uses_gauss_newton
        mirrors = self.problem.outline.mirrors if has_mirrors else (False, False)
        is_total = self.controls_total_only
        return NetworkProblem(
            self.problem, mirrors, is_total, has_radial_inputs=is_total and self.uses_gauss_newton
        )

    @cached_property
    def trainer(self) -> Trainer:
        return self._create_trainer(self.is_dense)

    def solve(
        self,
        operating_point: OperatingPoint,
        tolerance_function: ToleranceFunction,
        initial_state: Weights | None = None,
    ) -> Solution[Weights]:
        """Restore the weights of the nearest frequency, train them at this one, and return a copy of them."""
        if not (initial_state and self.settings.network.transfer):
            initial_state = self.trainer.create_weights(self._find_earlier_weights(operating_point))
        self.trainer.clear_history()
        weights, values, errors, loss, reason = self.trainer.train(
            initial_state, operating_point, tolerance_function
        )
        target = np.minimum(
            tolerance_function(values), self.settings.tolerance * self.problem.compute_error_scale(values)
        )
        errors = np.maximum(errors, target / ERROR_FLOOR_DIVISOR)
        field = partial(self._evaluate_field, weights)
        if self.settings.network.readout is Readout.PLAIN:
            plain = field(np.zeros(1, complex)).reshape(1, 1)
            values, errors = plain, errors + abs(plain - values)
        history = self.trainer.history
        return Solution(
            operating_point, values, errors, reason, len(history) - 1, loss, weights, field, history=history
        )

    def convert_initial_state(self, state: object) -> Weights | None:
        """Multipole centers are not carried between the pipes of a ring, where few are ever added."""
        is_usable = isinstance(state, Weights) and state.hidden and self.is_dense and self.uses_gauss_newton
        return self.trainer.create_weights(state) if is_usable else None  # type: ignore[arg-type]

    def build_model(self, solution: Solution[Weights], factory: NetworkFactory | None) -> Model:
        weights = solution.state
        assert weights
        if factory and not weights.custom_variables:
            raise InputError("network: this result has the weights of the built-in network; omit network=")
        model = self._get_trainer(weights).build_user_model(
            replace(weights, factory=factory or weights.factory)
        )
        model.load_history(solution.history)
        return model

    def audit_loss(self, state: Weights) -> Audit | None:
        """It covers the beam's own field. The loss of the other optimizers is DeepXDE's already."""
        if not self.uses_gauss_newton:
            return None
        assert state.operating_point
        model = self._get_trainer(state).build_model(state, source_indices=[0])
        scale = model.data.compute_source_norms()[0]
        by_optimizer = np.linalg.norm(model.opt.evaluate_weights(state).term_norms / scale)
        return Audit(
            state.operating_point.frequency, model.compute_residual_norm() / scale, float(by_optimizer)
        )

    def save_weights(self, state: Weights, stem: Path) -> StoredWeights:
        model = self._create_storage_model(state)
        # HDF5 crashes the process on a full disk, so a plain file of that size is written first.
        stem.write_bytes(bytes(2**16 + 8 * model.net.count_params()))
        stem.unlink()
        path = Path(model.save(str(stem)))
        stored = StoredWeights(
            file=path.name, sha256=_compute_digest(path), level=list(state.level), widths=state.widths
        )
        if state.centers:
            stored |= {"sites": len(state.centers), "order": state.centers.order}
        if state.custom_variables:
            stored["shapes"] = [list(variable.shape) for variable in state.custom_variables]
        if state.probe_outputs is not None:
            stored["probe_outputs"] = state.probe_outputs.tolist()
        return stored

    def restore_weights(
        self, stored: StoredWeights, directory: Path, operating_point: OperatingPoint
    ) -> Weights:
        path = directory.resolve() / Path(stored["file"]).name
        if not path.is_file() or _compute_digest(path) != stored["sha256"]:
            raise InputError(
                f"the weights {path} are missing, damaged or of another case; run without --resume"
            )
        sizes = [2 + len(self.network_problem.radial_scales), *stored["widths"]]
        count = stored.get("sites", 0)
        blank = Weights(
            tuple(np.zeros((inputs + 1, units)) for inputs, units in pairwise(sizes)),
            self.settings.network.activation,
            RefinementLevel(*stored["level"]),
            centers=MultipoleCenters(np.zeros(count, complex), np.zeros(count), stored.get("order", 0)),
            custom_variables=tuple(map(np.zeros, stored.get("shapes", ()))),
            probe_outputs=np.array(stored["probe_outputs"]) if "probe_outputs" in stored else None,
            operating_point=operating_point,
        )
        model = self._create_storage_model(self._get_trainer(blank).add_features(blank))
        model.restore(str(path))
        return model.net.export_state()

    def _create_trainer(self, is_dense: bool) -> Trainer:
        """The imports are here because they load TensorFlow."""
        from .dense.training import DenseTrainer
        from .gradient_training import GradientTrainer
        from .multipoles.training import MultipoleTrainer

        if not self.uses_gauss_newton:
            return GradientTrainer(self.network_problem, self.settings)
        return (DenseTrainer if is_dense else MultipoleTrainer)(self.network_problem, self.settings)

    def _get_trainer(self, weights: Weights) -> Trainer:
        """Format 1 stores dense layers for cases that now take multipoles."""
        return self._create_trainer(is_dense=True) if weights.hidden and not self.is_dense else self.trainer

    def _create_storage_model(self, weights: Weights) -> Model:
        from .model import Model
        from .network.custom import VariableList
        from .network.network import Network

        return Model(
            None,
            VariableList(weights) if weights.custom_variables else Network(self.network_problem, weights),
        )

    def _find_earlier_weights(self, point: OperatingPoint) -> Weights | None:
        """Return those of `initial_weights` at the nearest frequency."""

        def measure_distance(weights: Weights) -> float:
            assert weights.operating_point
            return abs(np.log(weights.operating_point.frequency / point.frequency))

        return min(self.settings.network.initial_states, key=measure_distance, default=None)

    def _evaluate_field(self, weights: Weights, z: np.ndarray) -> np.ndarray:
        """Return what the chamber adds to the beam's u at the points `z`."""
        assert weights.operating_point
        problem, point = self.network_problem, weights.operating_point
        outputs = self.trainer.build_network(weights).differentiate_outputs(
            z, int(self.problem.has_wall_part)
        )
        u = problem.extract_potentials(outputs[0])[:, 0]
        if problem.is_total_formulation:
            return u - self.problem.source.evaluate_full_field(z, point.kappa)
        if not self.problem.has_wall_part:
            return u
        _, by_x, by_y = np.ascontiguousarray(outputs).view(complex)
        return u + point.wall_unit * (by_x[:, problem.source_count] + by_y[:, 2 * problem.source_count])


def _compute_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
