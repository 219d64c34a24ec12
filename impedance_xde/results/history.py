"""The loss history of a network, as a table."""

from collections.abc import Sequence

import numpy as np

from ..sampling.records import SolveRecord
from .table import Table

# Only a user's network can have a regularizer, and so the last column.
COLUMNS = ("frequency_hz", "iteration", "loss", "loss_pde", "loss_wall", "loss_regularizer")


def tabulate_history(records: Sequence[SolveRecord]) -> Table | None:
    """Return one row for each iteration of each frequency, in order of training, unless there is none.

    The total loss has six significant digits, like its parts in `records`.
    """
    rows = [
        (record["frequency_hz"], iteration, float(f"{sum(losses):.6g}"), *losses)
        for record in records
        for iteration, losses in enumerate(record.get("history", ()))
    ]
    return Table(zip(COLUMNS, map(np.array, zip(*rows, strict=True)), strict=False)) if rows else None
