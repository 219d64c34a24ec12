"""The layout of an output directory, and the atomic replacement of its result.

An earlier result stays whole until its successor is complete. Renaming the staged result to `.committed/` is
the one step that commits a run. Its files are then moved to their final paths, `run.json` last. The next
process that opens the directory completes a move that was interrupted.

Only files that impxde wrote are deleted. The user's files may be anywhere among them.
"""

import errno
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from ..errors import Rejection
from ..results.run_record import RunRecord
from .run_file import read_run

RUN_FILE, LOCK_FILE = "run.json", ".lock"
COMMITTED_DIRECTORY, UNFINISHED_DIRECTORY = ".committed", "unfinished"
WEIGHTS_DIRECTORY, JOBS_DIRECTORY = "weights", "pipes"
CASE_FILE, JOURNAL_FILE, SCRATCH_DIRECTORY = "case.json", "journal.jsonl", ".scratch"  # In `unfinished/`.
HEX_DIGIT = "[0-9a-f]"
WEIGHTS_PATTERN = f"{WEIGHTS_DIRECTORY}/[0-9].*Hz-{HEX_DIGIT * 6}-*.weights.h5"
JOB_PATTERN = f"{JOBS_DIRECTORY}/{HEX_DIGIT * 16}.npz"
LOCKS_UNSUPPORTED = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.EINVAL)


@contextmanager
def lock_directory(path: Path, is_blocking: bool) -> Iterator[None]:
    """Hold the lock of the directory `path`, unless its file system lacks `flock`.

    With `is_blocking`, it waits for a lock that another process holds, instead of raising `Timeout`.
    A marker file is no substitute there, because it outlives a crash and would block `--resume`.
    """
    with ExitStack() as stack:
        try:
            stack.enter_context(
                FileLock(path / LOCK_FILE, timeout=-1 if is_blocking else 0, fallback_to_soft=False)
            )
        except NotImplementedError:
            pass
        except OSError as error:
            if error.errno not in LOCKS_UNSUPPORTED:
                raise
        yield


def complete_pending_commit(path: Path) -> None:
    """Replace the result in the directory `path` by the committed one, if there is one."""
    committed = path / COMMITTED_DIRECTORY
    if new_run := find_run(committed):
        if old_run := find_run(path):
            for name in [*_list_result_files(old_run), *list_checkpoint_files(path, old_run), RUN_FILE]:
                _remove_file(path / name)
        for name in list_checkpoint_files(path / UNFINISHED_DIRECTORY, new_run):
            move_file(path / UNFINISHED_DIRECTORY / name, path / name)
        _remove_empty_directories(path / WEIGHTS_DIRECTORY, path / JOBS_DIRECTORY)
        for name in _list_result_files(new_run):
            if (committed / name).exists():
                _move_without_overwriting(committed / name, path / name)
        remove_unfinished_work(path / UNFINISHED_DIRECTORY)
        _move_without_overwriting(committed / RUN_FILE, path / RUN_FILE)
    _remove_empty_directories(committed)


def find_run(path: Path) -> RunRecord | None:
    """Return the record in the directory `path`, unless it is absent or damaged."""
    run = read_run(path / RUN_FILE)
    return None if isinstance(run, Rejection) else run


def list_checkpoint_files(path: Path, run: RunRecord) -> list[str]:
    """Return the relative paths of the weights and job results of `run` that are in the directory `path`."""
    weights = [
        f"{WEIGHTS_DIRECTORY}/{Path(record['weights']['file']).name}"
        for record in run["trained"]
        if record["weights"]
    ]
    return [*(name for name in weights if (path / name).is_file()), *list_job_files(path)]


def list_job_files(path: Path) -> list[str]:
    return [str(file.relative_to(path)) for file in path.glob(JOB_PATTERN)]


def remove_unfinished_work(unfinished: Path) -> None:
    scratch = unfinished / SCRATCH_DIRECTORY
    if (unfinished / CASE_FILE).exists() or scratch.exists():
        scratch.mkdir(exist_ok=True)  # Until the end, it marks the directory as impxde's.
        for file in [
            unfinished / CASE_FILE,
            unfinished / JOURNAL_FILE,
            *unfinished.glob(WEIGHTS_PATTERN),
            *unfinished.glob(JOB_PATTERN),
        ]:
            _remove_file(file)
        shutil.rmtree(scratch)
        _remove_empty_directories(unfinished / WEIGHTS_DIRECTORY, unfinished / JOBS_DIRECTORY, unfinished)


def move_file(source: Path, target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    shutil.move(source, target)


def _list_result_files(run: RunRecord) -> list[str]:
    return [Path(name).name for name in run.get("files", [])]


def _move_without_overwriting(source: Path, target: Path) -> None:
    """An existing `target` is the user's file, and gets the suffix `.kept`."""
    if target.exists():
        _move_without_overwriting(target, target.with_name(f"{target.name}.kept"))
    source.replace(target)


def _remove_file(path: Path) -> None:
    if path.is_file():
        path.unlink()


def _remove_empty_directories(*directories: Path) -> None:
    for directory in directories:
        with suppress(OSError):
            directory.rmdir()
