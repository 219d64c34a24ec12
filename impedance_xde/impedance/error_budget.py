"""The tolerances of a study, and the fraction of them that each approximation may use."""

from dataclasses import dataclass, replace

# The default tolerance with materials or with beam sizes from the optics.
MATERIALS_TOLERANCE = 1e-4
MIN_WAKE_TOLERANCE = 0.01  # Relative to a wake's envelope.
WAKE_ERROR_AMPLIFICATION = 300  # Of the spectrum's error, at the worst times of a thick wall.
MODEL_REFERENCE_TOLERANCE = 1e-4  # Of the exact solution from which a model error is measured.
HEAT_TOLERANCE = 2e-3  # Of Re Z, at the frequencies from which the distribution of heat is computed.

# Fractions of the tolerance. Interpolation amplifies the error of a node, and adds an error of its own.
SOLVED_ROW_FRACTION = 0.9  # For a frequency that is solved and is not a node.
SWEEP_NODE_FRACTION = 1 / 4  # For a node of the interpolation over frequency.
GRID_NODE_FRACTION = 1 / 8  # For a node of the interpolation over energies or designs.
# For a pipe in a lattice, since the pipes' larger dipolar terms may lie in different planes.
LATTICE_PIPE_FRACTION = 1 / 3
BEAM_SIZE_FRACTION = 1 / 3  # For representing the beam sizes along a pipe by one mixture.


@dataclass(frozen=True)
class ErrorBudget:
    """All tolerances are relative."""

    tolerance: float  # Of impedances.
    wake_tolerance: float  # Of wakes and of a fill's effects.
    model_tolerance: float  # The largest model error of a surface impedance that is accepted.

    @classmethod
    def create(
        cls, requested: float | None, method_default: float, has_materials: bool, model_tolerance: float
    ) -> ErrorBudget:
        """Return the budget for the user's `requested` tolerance, or else the default one."""
        default = max(method_default, MATERIALS_TOLERANCE) if has_materials else method_default
        budget = cls(default, MIN_WAKE_TOLERANCE, model_tolerance)
        return budget.with_tolerance(requested) if requested else budget

    def with_tolerance(self, tolerance: float) -> ErrorBudget:
        wake_tolerance = max(WAKE_ERROR_AMPLIFICATION * tolerance, MIN_WAKE_TOLERANCE)
        return replace(self, tolerance=tolerance, wake_tolerance=wake_tolerance)

    def allocate_to_scan_node(self) -> ErrorBudget:
        """Return the budget of a design between which others are interpolated."""
        return self.with_tolerance(GRID_NODE_FRACTION * self.tolerance)

    def allocate_to_model_reference(self) -> ErrorBudget:
        """Return the budget of the exact solution from which a model error is measured."""
        return self.with_tolerance(max(self.tolerance, MODEL_REFERENCE_TOLERANCE))

    def compute_solver_tolerance(self, is_in_lattice: bool, is_energy_node: bool) -> float:
        """Return the tolerance of one pipe's sweep."""
        lattice_fraction = LATTICE_PIPE_FRACTION if is_in_lattice else 1
        return self.tolerance * lattice_fraction * (GRID_NODE_FRACTION if is_energy_node else 1)

    @property
    def beam_size_tolerance(self) -> float:
        return BEAM_SIZE_FRACTION * self.tolerance
