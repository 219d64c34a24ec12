"""An output directory while a run writes to it. Its `unfinished/` holds what `--resume` continues from."""

import hashlib
import json
import shutil
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
from filelock import Timeout

from ..case.case import Case
from ..errors import InputError
from ..results.run_record import RunRecord
from ..sampling.records import OperatingPointFactory, build_record, restore_solution
from ..solvers.protocol import Solution, Solver, StoredWeights, TrainableSolver
from ..study.job import JobResult
from .archives import READ_ERRORS, read_job_result, write_job_result
from .commit import (
    CASE_FILE,
    COMMITTED_DIRECTORY,
    JOBS_DIRECTORY,
    JOURNAL_FILE,
    RUN_FILE,
    SCRATCH_DIRECTORY,
    UNFINISHED_DIRECTORY,
    WEIGHTS_DIRECTORY,
    complete_pending_commit,
    find_run,
    list_checkpoint_files,
    lock_directory,
    move_file,
    remove_unfinished_work,
)
from .run_file import parse_solve_records


class OutputDirectory:
    """A context manager that locks the directory `path` for one run of `case`. It is a `CheckpointStore`."""

    def __init__(self, path: Path, case: Case, resume: bool) -> None:
        self.path = path
        self.case = case
        self.resume = resume
        self.unfinished = path / UNFINISHED_DIRECTORY
        self._exit_stack = ExitStack()

    def __enter__(self) -> Self:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._validate_ownership()
            with ExitStack() as stack:
                stack.enter_context(lock_directory(self.path, is_blocking=False))
                complete_pending_commit(self.path)
                self._prepare_unfinished_work()
                self._exit_stack = stack.pop_all()
        except Timeout:
            raise InputError(
                f"another run is writing to the directory {self.path}; wait, or choose another --out"
            ) from None
        except OSError as error:
            raise InputError(f"cannot write to the directory {self.path}: {error.strerror}") from None
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()

    def open_journal(self, solver: Solver, build_points: OperatingPointFactory) -> FileJournal:
        return FileJournal(self, solver, build_points)

    def load_job_result(self, digest: str) -> JobResult | None:
        try:
            return read_job_result(self._get_job_path(digest))
        except READ_ERRORS:  # An absent or damaged job is run again.
            return None

    def save_job_result(self, digest: str, result: JobResult) -> None:
        temporary = self.create_scratch_path("job")
        write_job_result(temporary, result)
        move_file(temporary, self._get_job_path(digest))

    def create_scratch_path(self, name: str) -> Path:
        """Return a path at which to write a file that is renamed when it is complete."""
        (self.unfinished / SCRATCH_DIRECTORY).mkdir(parents=True, exist_ok=True)
        return self.unfinished / SCRATCH_DIRECTORY / name

    def write_atomically(self, name: str, text: str) -> None:
        temporary = self.create_scratch_path("text")
        temporary.write_text(text)
        temporary.replace(self.unfinished / name)

    def copy_checkpoint(self, source_directory: Path, name: str) -> None:
        """Copy weights or a job result, at the relative path `name`, from another result."""
        temporary = self.create_scratch_path("copy")
        shutil.copyfile(source_directory / name, temporary)
        move_file(temporary, self.unfinished / name)

    def create_staging_directory(self) -> Path:
        """Return an empty directory for the files of the result."""
        shutil.rmtree(self.create_scratch_path(""))
        staging = self.create_scratch_path("result")
        staging.mkdir()
        return staging

    def commit_result(self, run: RunRecord, staging: Path) -> None:
        """Make `run`, the files in `staging` and the checkpoints so far the directory's result."""
        run = run | {"files": sorted(entry.name for entry in staging.iterdir())}
        (staging / RUN_FILE).write_text(json.dumps(run, indent=1))
        staging.rename(self.path / COMMITTED_DIRECTORY)
        complete_pending_commit(self.path)

    def _get_job_path(self, digest: str) -> Path:
        return self.unfinished / JOBS_DIRECTORY / f"{digest[:16]}.npz"

    def _validate_ownership(self) -> None:
        if (
            (self.unfinished / CASE_FILE).exists()
            or (self.path / COMMITTED_DIRECTORY).exists()
            or find_run(self.path)
        ):
            return
        names = {entry.name for entry in self.path.iterdir() if not entry.name.startswith(".")}
        if names - ({UNFINISHED_DIRECTORY} if (self.unfinished / SCRATCH_DIRECTORY).exists() else set()):
            damaged = f", or one whose {RUN_FILE} is damaged" if RUN_FILE in names else ""
            raise InputError(
                f"the directory {self.path} holds other files and no impxde result{damaged}; choose another "
                "--out"
            )

    def _prepare_unfinished_work(self) -> None:
        stored_run = find_run(self.path)
        was_interrupted = (self.unfinished / CASE_FILE).exists()
        if self.resume and (was_interrupted or stored_run):
            self._validate_same_case(None if was_interrupted else stored_run)
        if self.resume and was_interrupted:
            return
        remove_unfinished_work(self.unfinished)
        if self.resume and stored_run:
            for name in list_checkpoint_files(self.path, stored_run):
                self.copy_checkpoint(self.path, name)
            self.write_atomically(
                JOURNAL_FILE, "".join(json.dumps(record) + "\n" for record in stored_run["trained"])
            )
        self.write_atomically(CASE_FILE, json.dumps(self.case.to_json()))

    def _validate_same_case(self, stored_run: RunRecord | None) -> None:
        """Compare with the case of `stored_run`, or else with that of the unfinished work."""
        try:
            stored_case = Case(
                **(
                    stored_run["case"]
                    if stored_run
                    else json.loads((self.unfinished / CASE_FILE).read_bytes())
                )
            )
        except ValueError, TypeError:
            raise InputError(
                f"--resume: the case stored in {self.path} is damaged; run without --resume"
            ) from None
        # The lattice file may have moved, since jobs are identified by their content.
        stored, current = (
            case.model_dump(exclude={"format": True, "lattice": {"file"}})
            for case in (stored_case, self.case)
        )
        if changed := [name for name in stored if stored[name] != current[name]]:
            raise InputError(
                f"--resume: the work and weights in {self.path} are of another case "
                f"({', '.join(changed)} differs); run without --resume"
            )


@dataclass
class FileJournal:
    """The `Journal` of one solver, in the unfinished work of `directory`."""

    directory: OutputDirectory
    solver: Solver
    build_points: OperatingPointFactory
    weights: dict[tuple[float, float], StoredWeights] = field(default_factory=dict)

    def load_solutions(self) -> list[Solution]:
        path = self.directory.unfinished / JOURNAL_FILE
        shape = len(self.solver.problem.parts), len(self.solver.problem.components)
        try:
            *lines, _ = path.read_text().split("\n") if path.exists() else [""]  # The last may be incomplete.
            records = [
                record for record in parse_solve_records(lines) if record["method"] == self.solver.name
            ]
            solutions = [restore_solution(record, self.build_points) for record in records]
            if any(solution.values.shape != shape for solution in solutions):
                raise ValueError
        except ValueError:
            raise InputError(
                f"--resume: the record of solutions in {self.directory.path} is damaged; run without --resume"
            ) from None
        self.directory.write_atomically(JOURNAL_FILE, "".join(line + "\n" for line in lines))
        for index, (record, solution) in enumerate(zip(records, solutions, strict=True)):
            if (weights := record["weights"]) and isinstance(self.solver, TrainableSolver):
                state = self.solver.restore_weights(
                    weights, self.directory.unfinished / WEIGHTS_DIRECTORY, solution.operating_point
                )
                solutions[index] = replace(solution, state=state)
                self.weights[solution.operating_point.key] = weights
        return solutions

    def append_solution(self, solution: Solution) -> None:
        key = solution.operating_point.key
        if isinstance(self.solver, TrainableSolver):
            suffix = hashlib.sha256(np.array(key)).hexdigest()[:6]  # It separates the energies of a ramp.
            stem = self.directory.create_scratch_path(f"{solution.operating_point.frequency:.6e}Hz-{suffix}")
            self.weights[key] = weights = self.solver.save_weights(solution.state, stem)
            move_file(
                stem.with_name(weights["file"]),
                self.directory.unfinished / WEIGHTS_DIRECTORY / weights["file"],
            )
        with (self.directory.unfinished / JOURNAL_FILE).open("a") as journal:
            journal.write(json.dumps(build_record(solution, self.solver.name, self.weights.get(key))) + "\n")
