"""The data of a result. The public `Result` adds the methods that solve or write."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from ..case.case import Case
from ..devices.field_map import FieldMap
from ..effects.report import Effects
from ..errors import InputError
from ..impedance.response import Response
from ..impedance.space_charge import compute_g_factor, compute_z_over_n
from ..physics.components import CHAMBER_PARTS, Component, Part
from ..sampling.records import SolveRecord
from ..solvers.methods import METHODS
from ..solvers.protocol import Solution
from .run_record import BunchFactors, RunRecord
from .table import Table
from .tabulation import tabulate_response


@dataclass(eq=False, repr=False)
class ResultData:
    case: Case
    run: RunRecord
    response: Response | None  # Of the reported components. A scan has none, but only tables.
    # The tables that are not computed from `response`: reports, those of a scan, and those read from files.
    fixed_tables: dict[str, Table] = field(default_factory=dict)
    fields: list[FieldMap] = field(default_factory=list)
    effects: Effects | None = None  # Of a fill, as in `effects.json`.
    # These three are not stored.
    solutions: list[Solution] = field(default_factory=list)  # Of a single pipe.
    convergence_advice: str = ""  # Settings to try if the tolerance was missed.
    directory: Path | None = None  # To which it was written, or from which it was read.

    @cached_property
    def tables(self) -> dict[str, Table]:
        computed = tabulate_response(self.response, self.case.beam) if self.response else {}
        return computed | self.fixed_tables

    def __getitem__(self, name: str) -> Table:
        """Return the columns of `<name>.csv`, with impedances as complex numbers."""
        if name not in self.tables:
            raise KeyError(f"this result has no {name!r}, only {', '.join(self.tables)}")
        return self.tables[name]

    def __repr__(self) -> str:
        return f"<Result by {self.run['method']}: {len(self.frequency)} rows; {', '.join(self.tables)}>"

    def get_response(self) -> Response:
        """Return the response of the one design. A scan raises `InputError`."""
        if self.response is None:
            raise InputError(
                "a scan holds many designs; run the one that you choose, or take result.combination(n)"
            )
        return self.response

    @property
    def components(self) -> tuple[Component, ...]:
        return self.case.components

    @property
    def frequency(self) -> np.ndarray:
        """The frequency of each row, in Hz."""
        return self[self.components[0]].frequency_hz

    @property
    def sweep_frequency(self) -> np.ndarray:
        """The frequencies at one energy. A ramp repeats them for each."""
        return self.frequency[: len(self.frequency) // len(self.case.beam.gammas)]

    @property
    def length(self) -> float:
        """The length of the pipe or the ring, in metres."""
        self.get_response()
        if self.is_derived:
            return self.run["combined_length_m"]
        return float(self["elements"].length_m.sum()) if self.case.is_machine else self.case.output.length

    @property
    def is_derived(self) -> bool:
        """Whether it is a sum, a multiple or a design of a scan, and so has no budget, fields or weights."""
        return "combined_length_m" in self.run

    @property
    def missed(self) -> list[float]:
        """The frequencies, in Hz, at which the tolerance was missed."""
        return self.run["missed_hz"]

    @property
    def converged(self) -> bool:
        return not self.missed and not self.run["missed_wakes"]

    @property
    def trained(self) -> list[SolveRecord]:
        """The iterations, loss, termination reason and time of each solved frequency, in order of solving."""
        return self.run["trained"]

    @property
    def methods(self) -> list[str]:
        return self.run["methods"]

    @property
    def is_trained(self) -> bool:
        """Whether a network computed any of it."""
        return any(METHODS[method].is_trainable for method in self.methods)

    @property
    def bunch_factors(self) -> BunchFactors:
        """With a bunch length: the loss factor under "longitudinal", and each kick factor, by part."""
        return self.run["bunch_factors"]

    @property
    def has_space_charge(self) -> bool:
        return Part.DIRECT in self.tables.get(Component.LONGITUDINAL, ())

    def sum_chamber_parts(self, component: Component) -> np.ndarray:
        """Return the impedance of `component` at each row without the direct part, in its unit."""
        table = self[component]
        return np.sum([table[part] for part in CHAMBER_PARTS if part in table], axis=0)

    def compute_space_charge(self) -> np.ndarray:
        """Return the longitudinal direct plus indirect impedance at each row, in Ω."""
        if not self.has_space_charge:
            raise InputError(
                "space charge needs the longitudinal component and a beam with a size, not a point"
            )
        return self[Component.LONGITUDINAL].direct + self[Component.LONGITUDINAL].indirect

    def g_factor(self) -> np.ndarray:
        """Return the g-factor at each row: 1 + 2 ln(b/a) at the centre of a uniform beam in a round pipe."""
        if not self.length:
            raise InputError("the g-factor and Z/n are for a unit length, and this difference has no length")
        impedance = self.get_response().impedance
        return compute_g_factor(
            self.compute_space_charge() / self.length, impedance.frequency, impedance.beta_gamma
        )

    def z_over_n(self) -> np.ndarray:
        """Return Im Z/n of space charge at each row, in Ω, of a ring made wholly of this pipe."""
        return compute_z_over_n(self.g_factor(), self.get_response().impedance.beta_gamma)
