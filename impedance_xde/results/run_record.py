"""The contents of `run.json`. Every key is part of the stored format."""

from typing import NotRequired, TypedDict

from ..case.table import Keys
from ..sampling.records import SolveRecord

FORMAT = 3

type BunchFactors = dict[str, dict[str, float]]  # By component, and then by the column of a wake table.


class Term(TypedDict):
    """One operand of a sum of results."""

    factor: float
    case: Keys


class RunRecord(TypedDict):
    format: int
    versions: dict[str, str]
    case: Keys
    method: str  # `methods` as text, as in "pinn and bem".
    methods: list[str]  # The pipes of a lattice may differ in their method.
    tolerance: float
    units: dict[str, str]  # Of each table of impedances or wakes.
    notes: list[str]
    caveats: list[str]  # Limitations of the values, which plots and exports repeat.
    missed_hz: list[float]
    missed_wakes: list[str]
    bunch_factors: BunchFactors
    seconds: float
    trained: list[SolveRecord]  # By any method.
    combined_length_m: NotRequired[float]  # Only in a result that is derived from others.
    # The cases that reproduce the result, if `case` alone does not. Empty if they were not recorded.
    terms: NotRequired[list[Term]]
    network_case: NotRequired[Keys]  # The case on which the weights were trained, if that is not `case`.
    # The contents of the output directory, once it is written.
    row_count: int | None  # Of each impedance table.
    tables: NotRequired[list[str]]
    fields: NotRequired[list[str]]
    files: NotRequired[list[str]]
