"""The public `Result`: the data of a result, with arithmetic, storage and access to its network."""

from dataclasses import replace
from functools import cached_property
from numbers import Real
from os import PathLike
from pathlib import Path

import numpy as np

from ..case.build import build_study
from ..case.case import Case
from ..devices.pipe.model import PipeModel
from ..devices.pipe.shape_factors import ShapeFactors, compute_shape_factors
from ..devices.pipe.solver_selection import create_solver
from ..devices.request import ResponseRequest
from ..errors import InputError
from ..physics.section import Feature
from ..results.arithmetic import add_results, scale_result
from ..results.data import ResultData
from ..results.scans import extract_design
from ..sampling.records import build_record, restore_solution
from ..solvers.methods import METHODS
from ..solvers.protocol import Audit, Solution, TrainableSolver
from ..solvers.settings import NetworkFactory
from ..storage.checkpoints import OutputDirectory
from ..storage.commit import WEIGHTS_DIRECTORY, list_job_files
from ..storage.result_files import read_result, write_result_files
from .completion import align_automatic_rows


class Result(ResultData):
    """`result["dipolar_x"]` is a table with the columns of `dipolar_x.csv`, with complex impedances."""

    __array_ufunc__ = None  # NumPy's scalars then leave a product to `__rmul__`.

    @classmethod
    def from_data(cls, data: ResultData) -> Result:
        return cls(**{name: getattr(data, name) for name in data.__dataclass_fields__})

    def __add__(self, other: Result) -> Result:
        return (
            add_results(*align_automatic_rows(self, other)) if isinstance(other, Result) else NotImplemented
        )

    def __radd__(self, zero: int) -> Result:
        """`sum` starts with 0."""
        return self if zero == 0 else NotImplemented

    def __sub__(self, other: Result) -> Result:
        return self + -1 * other

    def __mul__(self, factor: float) -> Result:
        is_valid = isinstance(factor, Real) and np.isfinite(factor)
        return scale_result(self, float(factor)) if is_valid else NotImplemented

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> Result:
        return self * (1 / divisor)

    def combination(self, number: int) -> Result:
        """Return the result of one design of a scan: row `number` of `scan.csv`, counted from 0."""
        return extract_design(self, number)

    @property
    def has_shape_factors(self) -> bool:
        return self._is_single_pipe and self.case.build_section().features <= {Feature.PLATES}

    def shape_factors(self, tolerance: float = 1e-5) -> ShapeFactors:
        """Return the chamber's Yokoya factors and Laslett coefficients, to the relative `tolerance`."""
        if not self.has_shape_factors:
            raise InputError("shape factors belong to one chamber with one wall all around")
        pipe, _ = self._pipe_and_request
        return compute_shape_factors(pipe, self.components, tolerance)

    def model(self, frequency: float, network: NetworkFactory | None = None) -> object:
        """Return the `dde.Model` as trained at the solved frequency nearest to `frequency`, in Hz.

        A stored result of a user's own network needs its factory, `network`, again.
        """
        self._require_weights()
        nearest = np.argmin([abs(np.log(record["frequency_hz"] / frequency)) for record in self.trained])
        return self._network.build_model(self._load_solution(int(nearest)), network)

    def load_states(self) -> tuple[object, ...]:
        """Return the network's weights at each trained frequency."""
        self._require_weights()
        return tuple(self._load_solution(index).state for index in range(len(self.trained)))

    def audits(self) -> list[Audit]:
        """Return DeepXDE's evaluation of the network with the highest loss, if there is a network."""
        if not self._has_weights:
            return []
        worst = np.argmax([record["loss"] or 0.0 for record in self.trained])
        return [audit] if (audit := self._network.audit_loss(self._load_solution(int(worst)).state)) else []

    def save(self, out: str | PathLike[str], plots: bool = True) -> None:
        """Write the result, with its weights and optionally its plots, into the directory `out`."""
        with OutputDirectory(Path(out), self.case, resume=False) as directory:
            if self._has_weights:
                pipe, _ = self._pipe_and_request
                journal = directory.open_journal(self._network, pipe.build_operating_points)
                solutions = list(map(self._load_solution, range(len(self.trained))))
                for solution in solutions:
                    journal.append_solution(solution)
                self.run["trained"] = [
                    build_record(solution, self._network.name, journal.weights[solution.operating_point.key])
                    for solution in solutions
                ]
            if self.directory:
                for name in list_job_files(self.directory):
                    directory.copy_checkpoint(self.directory, name)
            commit_result(self, directory, plots)

    @property
    def _is_single_pipe(self) -> bool:
        return not (self.case.is_machine or self.case.scan or self.is_derived)

    @property
    def _has_weights(self) -> bool:
        return self.is_trained and self._is_single_pipe and bool(self.trained)

    @cached_property
    def _pipe_and_request(self) -> tuple[PipeModel, ResponseRequest]:
        study = build_study(Case(**self.run["network_case"]) if "network_case" in self.run else self.case)
        (placement,) = study.placements
        return placement.device.model, study.request

    @cached_property
    def _network(self) -> TrainableSolver:
        solver = create_solver(*self._pipe_and_request, METHODS[self.methods[0]])
        assert isinstance(solver, TrainableSolver)
        return solver

    def _require_weights(self) -> None:
        if not self._has_weights:
            raise InputError('only a single chamber solved by method = "pinn" keeps a network')

    def _load_solution(self, index: int) -> Solution:
        """Return the solution of the record `trained[index]`, with its weights."""
        if self.solutions:
            return self.solutions[index]
        pipe, _ = self._pipe_and_request
        record = self.trained[index]
        solution = restore_solution(record, pipe.build_operating_points)
        if not (record["weights"] and self.directory):
            raise InputError(f"this result has no weights for {record['frequency_hz']:.4g} Hz")
        return replace(
            solution,
            state=self._network.restore_weights(
                record["weights"], self.directory / WEIGHTS_DIRECTORY, solution.operating_point
            ),
        )


def commit_result(result: ResultData, directory: OutputDirectory, plots: bool) -> None:
    """Replace the result in `directory` by `result`."""
    staging = directory.create_staging_directory()
    run = write_result_files(result, staging)
    if plots:
        from ..plots.result import draw_result  # Matplotlib is a slow import.

        draw_result(result, staging)
    directory.commit_result(run, staging)
    result.directory = directory.path


def load_result(folder: str | PathLike[str]) -> Result:
    """Read the result in the directory `folder`."""
    return Result.from_data(read_result(Path(folder)))
