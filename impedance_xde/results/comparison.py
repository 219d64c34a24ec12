"""The results of several methods for one case, and their differences."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..numerics.underflow import UNDERFLOW_THRESHOLD
from ..physics.components import Component
from ..solvers.protocol import Audit
from .data import ResultData

MODEL_ERROR_MARGIN = 1.01  # A model error is itself an estimate.


@dataclass(frozen=True)
class Difference:
    """The largest difference between two methods, over all rows and components."""

    methods: tuple[str, str]
    relative: float
    over_errors: float  # The difference over the sum of the two methods' errors.


@dataclass(frozen=True)
class Comparison[Data: ResultData]:
    results: dict[str, Data]
    seconds: dict[str, float]  # The run time of each method, excluding imports.
    skipped: dict[str, str]  # The reason for each method that does not apply.
    audits: list[Audit]  # The checks of the network's residual.

    def compute_scale(self, component: Component) -> np.ndarray:
        """Return the scale of differences in `component` at each row, in its unit.

        It is |Z| of the longitudinal component, or the largest |Z| of the transverse components.
        """
        result = next(iter(self.results.values()))
        same_kind = [
            candidate for candidate in result.components if candidate.is_transverse == component.is_transverse
        ]
        return np.max([abs(result[candidate].total) for candidate in same_kind], axis=0) + UNDERFLOW_THRESHOLD

    @property
    def differences(self) -> list[Difference]:
        return [self._compute_difference(*methods) for methods in combinations(self.results, 2)]

    def _compute_difference(self, left_method: str, right_method: str) -> Difference:
        relative = over_errors = 0.0
        for component in self.results[left_method].components:
            left = self.results[left_method][component]
            right = self.results[right_method][component]
            difference = abs(left.total - right.total)
            # Methods with the same model of the wall share its error.
            model_error = np.nan_to_num(abs(left.get("model_error", 0) - right.get("model_error", 0)))
            error_bound = left.error + right.error + MODEL_ERROR_MARGIN * model_error
            relative = max(relative, (difference / self.compute_scale(component)).max())
            over_errors = max(over_errors, (difference / (error_bound + UNDERFLOW_THRESHOLD)).max())
        return Difference((left_method, right_method), float(relative), float(over_errors))

    @property
    def agrees(self) -> bool:
        """Whether all differences are within the methods' errors, and all audits pass."""
        within_errors = all(difference.over_errors <= 1 for difference in self.differences)
        return within_errors and all(audit.agrees for audit in self.audits)
