"""The options of the network that a case file cannot hold: earlier weights, a user's network and
callbacks.
"""

from collections.abc import Sequence
from dataclasses import replace

from ..case.build_scan import LabelledScan
from ..case.case import Case
from ..case.solver import SolverTable
from ..errors import InputError
from ..solvers.methods import AUTO, PINN
from ..solvers.settings import NetworkFactory, Optimizer
from ..study.study import Study
from .result import load_result


def select_network_method(case: Case, factory: NetworkFactory | None, callbacks: Sequence[object]) -> Case:
    """Return `case` with the method, and the optimizer, that a `factory` or `callbacks` need."""
    if not (factory or callbacks):
        return case
    key = "network" if factory else "callbacks"
    if case.solver.method not in (AUTO, PINN.name):
        raise InputError(f'{key}: needs solver.method = "pinn", not "{case.solver.method}"')
    if case.is_machine or case.scan:
        raise InputError(
            f"{key}: serves a single chamber, and this case has [[elements]], a [lattice] or a [scan]"
        )
    if factory:
        _validate_factory(factory, case.solver)
    needs_gradient_method = factory and case.solver.optimizer is Optimizer.GAUSS_NEWTON
    return case.replace(
        solver={"method": PINN.name} | ({"optimizer": Optimizer.LBFGS} if needs_gradient_method else {})
    )


def apply_network_options[Task: Study | LabelledScan](
    task: Task, case: Case, factory: NetworkFactory | None, callbacks: Sequence[object]
) -> Task:
    """Return `task` with these options, and the weights of `solver.initial_weights`, in each of its
    studies.
    """
    states = _load_initial_states(case)

    def apply_to_study(study: Study) -> Study:
        settings = replace(
            study.request.network, initial_states=states, factory=factory, callbacks=tuple(callbacks)
        )
        return replace(study, request=replace(study.request, network=settings))

    if isinstance(task, LabelledScan):
        designs = {index: apply_to_study(study) for index, study in task.scan.designs.items()}
        return replace(task, scan=replace(task.scan, designs=designs))
    return apply_to_study(task)  # type: ignore[return-value]


def _validate_factory(factory: NetworkFactory, solver: SolverTable) -> None:
    """Reject a `factory` that is not a function, and the keys of `solver` that it would override."""
    if not callable(factory) or hasattr(factory, "trainable_variables"):
        raise InputError(
            "network: must be a function from the numbers of inputs and outputs to a new DeepXDE network"
        )
    for key in ("hidden_layers", "activation", "seed"):
        if getattr(solver, key):
            raise InputError(
                f"network: solver.{key} does not apply, because the factory creates the layers and their "
                "initial weights; remove the key"
            )
    if solver.optimizer is Optimizer.GAUSS_NEWTON and "optimizer" in solver.model_fields_set:
        raise InputError(
            'network: solver.optimizer = "gauss-newton" needs the built-in network; use "lbfgs" or "adam"'
        )


def _load_initial_states(case: Case) -> tuple[object, ...]:
    if not (directory := case.solver.initial_weights):
        return ()
    try:
        return load_result(directory).load_states()
    except InputError as error:
        raise InputError(f"solver.initial_weights: {error}") from None
