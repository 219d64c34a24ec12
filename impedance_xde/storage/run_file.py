"""Reading and validating `run.json` and the journal of solved frequencies."""

from pathlib import Path

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from ..case.table import format_validation_error
from ..errors import Rejection
from ..results.run_record import FORMAT, RunRecord
from ..sampling.records import SolveRecord
from .migrations import migrate_run


def read_run(path: Path) -> RunRecord | Rejection:
    """Return the record in the present format, or why the file cannot be read."""
    try:
        content = from_json(path.read_bytes())
        version = content.get("format") if isinstance(content, dict) else None
        if isinstance(version, int) and version > FORMAT:
            return Rejection(f"cannot read {path}: its format {version} needs a newer impxde")
        return TypeAdapter(RunRecord).validate_python(migrate_run(content))
    except ValidationError as error:
        return Rejection(f"{path} is damaged: {format_validation_error(error)}")
    except (LookupError, TypeError, AttributeError) as error:
        return Rejection(f"{path} is damaged: {error!r}")
    except (OSError, ValueError) as error:
        return Rejection(f"cannot read {path}: {error}")


def parse_solve_records(lines: list[str]) -> list[SolveRecord]:
    """Each line is one record as JSON."""
    return TypeAdapter(list[SolveRecord]).validate_python([from_json(line) for line in lines])
