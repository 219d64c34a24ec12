"""The `[solver]` table."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import Field, StrictBool, model_validator

from ..solvers.methods import AUTO, METHODS, PINN
from ..solvers.settings import Activation, Formulation, NetworkSettings, Optimizer, Readout
from .table import CaseTable, Keys, build_name_validator
from .units import Integer, Number

MAX_WEIGHTS = 20_000
PAPER_DEFAULTS: Keys = {"loss_threshold": 1e-6, "max_iterations": 30_000}
NETWORK_KEYS = {key.name for key in fields(NetworkSettings)} - {
    "dense",
    "initial_states",
    "factory",
    "callbacks",
}
DENSE_KEYS = ("hidden_layers", "activation", "domain_points", "boundary_points")
DEFAULT = NetworkSettings()
Width = Annotated[Integer, Field(ge=1, le=512)]


class SolverTable(CaseTable):
    method: Annotated[str, build_name_validator(AUTO, *METHODS)] = AUTO
    tolerance: Annotated[Number, Field(ge=1e-16, le=0.5)] | None = None
    interpolate: StrictBool = True
    model_tolerance: Annotated[Number, Field(gt=0)] = 0.05

    formulation: Annotated[Formulation, build_name_validator(*Formulation)] = DEFAULT.formulation
    transfer: StrictBool = DEFAULT.transfer
    optimizer: Annotated[Optimizer, build_name_validator(*Optimizer, aliases={"l-bfgs": "lbfgs"})] = (
        DEFAULT.optimizer
    )
    readout: Annotated[Readout, build_name_validator(*Readout)] = DEFAULT.readout
    symmetry: StrictBool = DEFAULT.symmetry
    hidden_layers: Annotated[tuple[Width, ...], Field(min_length=1, max_length=8)] | None = None
    activation: Annotated[Activation, build_name_validator(*Activation, aliases={"silu": "swish"})] | None = (
        None
    )
    domain_points: Annotated[Integer, Field(ge=1, le=20_000)] | None = None
    boundary_points: Annotated[Integer, Field(ge=1, le=5_000)] | None = None
    loss_threshold: Annotated[Number, Field(ge=0)] = DEFAULT.loss_threshold
    max_iterations: Annotated[Integer, Field(ge=0, le=1_000_000)] = DEFAULT.max_iterations
    learning_rate: Annotated[Number, Field(gt=0, le=1)] | None = None
    initial_weights: Path | None = None
    seed: Annotated[Integer, Field(ge=0, le=2**32)] = DEFAULT.seed

    @classmethod
    def preprocess_keys(cls, keys: Keys) -> Keys:
        """Any key of the network selects that method, and the paper's optimizers bring the paper's
        defaults.
        """
        if str(keys.get("method", AUTO)).strip().lower() == AUTO and {
            *NETWORK_KEYS,
            "initial_weights",
        } & set(keys):
            keys = keys | {"method": PINN.name}
        is_default = str(keys.get("optimizer", "gauss")).strip().lower().startswith("gauss")
        return keys if is_default else PAPER_DEFAULTS | keys

    def merge_keys(self, keys: Keys) -> Keys:
        defaults = {} if self.optimizer is Optimizer.GAUSS_NEWTON else PAPER_DEFAULTS
        return {
            key: value for key, value in super().merge_keys({}).items() if defaults.get(key) != value
        } | keys

    @model_validator(mode="after")
    def _validate_network(self) -> Self:
        widths = np.array([2, *(self.hidden_layers or ())])
        if widths[:-1] @ widths[1:] > MAX_WEIGHTS:
            raise ValueError(
                f"hidden_layers has {widths[:-1] @ widths[1:]:,} weights, and the limit is {MAX_WEIGHTS:,}"
            )
        if self.learning_rate and self.optimizer is not Optimizer.ADAM:
            raise ValueError(f'learning_rate needs optimizer = "adam", not "{self.optimizer}"')
        if self.initial_weights and self.method != PINN.name:
            raise ValueError(f'initial_weights needs method = "pinn", not "{self.method}"')
        return self

    @property
    def network(self) -> NetworkSettings:
        given = {key: value for key in NETWORK_KEYS if (value := getattr(self, key)) is not None}
        if self.optimizer is not Optimizer.GAUSS_NEWTON:
            given.setdefault("activation", Activation.SWISH)  # The paper's.
        return NetworkSettings(**given, dense=any(key in given for key in DENSE_KEYS))
