"""The output layer that minimizes the linearized residuals, for given hidden layers.

Outputs that no residual couples are independent least-squares problems. Those with the same matrix, such as
the real and imaginary parts of one field, share its factorization.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ....numerics.least_squares import LeastSquares, solve_normal_equations
from ..network.basis import Basis
from ..weights import Weights
from .residuals import Residual


class Block(NamedTuple):
    """Some outputs, and the linearized residuals that determine them. Their `values` are the targets."""

    outputs: np.ndarray
    rows: list[Residual]
    scale: float  # Of the rows in the loss.


class OutputLayerFit:
    """`weights` has the new output layer, and `norm` is the root of the linearized loss."""

    def __init__(self, basis: Basis, weights: Weights, stages: list[list[list[Block]]]) -> None:
        """`stages` are solved in order. Each lists groups of blocks that have one matrix."""
        assert weights.output is not None
        self.weights = replace(weights, output=(output := weights.output.copy()))
        self.factorizations: list[tuple[LeastSquares, list[Block]]] = []  # Only with dense layers.
        norms = []
        for index, stage in enumerate(stages):
            derivatives = basis.differentiate_outputs(self.weights) if index else None
            for blocks in stage:
                matrix = _assemble_matrix(basis, weights, blocks[0])
                targets = np.column_stack([_assemble_targets(block, derivatives) for block in blocks])
                if weights.hidden:  # Dense units are nearly dependent, and need the accuracy of QR.
                    self.factorizations.append((LeastSquares(matrix, targets), blocks))
                    solution = self.factorizations[-1][0].solution
                else:
                    solution = solve_normal_equations(matrix, targets)
                norms.append(
                    np.linalg.norm((matrix @ solution - targets) * [block.scale for block in blocks])
                )
                for block, column in zip(blocks, solution.T, strict=True):
                    output[:, block.outputs] = column.reshape(len(block.outputs), -1).T
        self.norm = float(np.linalg.norm(norms))


def linearize_residuals(
    residuals: list[Residual],
    derivatives: np.ndarray,
    scales: np.ndarray,
    basis: Basis,
    is_dependent: np.ndarray,
) -> list[list[list[Block]]]:
    """Return the stages of an `OutputLayerFit`, about the field whose outputs have these `derivatives`.

    `scales` multiplies each term. The outputs marked in `is_dependent` are solved after the others.
    """
    rows = []
    for residual in residuals:
        count = len(residual.coefficients)
        linear_part = np.einsum("dpo,dpo->p", residual.coefficients, derivatives[:count, residual.points])
        rows.append(residual._replace(values=linear_part - residual.values))
    uses_output = np.array([row.coefficients.any(axis=(0, 1)) for row in rows])
    is_late = uses_output @ is_dependent
    stages = []
    for unknowns in (uses_output * ~is_late[:, None], uses_output * is_dependent):
        groups = defaultdict(list)
        for outputs in _find_coupled_outputs(unknowns):
            selected = [rows[index] for index in np.flatnonzero(unknowns[:, outputs].any(axis=1))]
            scale = max(scales[row.term] for row in selected)
            if scale:
                block = Block(outputs, [_scale_row(row, scales[row.term] / scale) for row in selected], scale)
                matrix = ((row.points, row.coefficients[..., outputs].tobytes()) for row in block.rows)
                groups[(*basis.parity_indices[outputs], *matrix)].append(block)
        stages += [list(groups.values())] if groups else []
    return stages


def _find_coupled_outputs(uses_output: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the connected sets of outputs. `uses_output` is Boolean, with the shape (residual, output)."""
    is_connected = np.linalg.matrix_power(uses_output.T @ uses_output, uses_output.shape[1])
    for connected in dict.fromkeys(map(tuple, is_connected)):
        if any(connected):
            yield np.flatnonzero(connected)


def _scale_row(row: Residual, factor: float) -> Residual:
    return row._replace(values=row.values * factor, coefficients=row.coefficients * factor)


def _assemble_matrix(basis: Basis, weights: Weights, block: Block) -> np.ndarray:
    """Return it with a row for each point of each residual, and a column for each function of each output."""
    functions = basis.evaluate(weights)
    ends = np.cumsum([len(row.values) for row in block.rows])
    transposed = np.zeros((len(block.outputs), weights.basis_count, ends[-1]))
    for row, end in zip(block.rows, ends, strict=True):
        for derivative, index in np.argwhere(row.coefficients[..., block.outputs].any(axis=1)):
            output = block.outputs[index]
            values = functions[derivative, basis.parity_indices[output], :, row.points]
            transposed[index, :, end - len(row.values) : end] += (
                values * row.coefficients[derivative, :, output]
            )
    return transposed.reshape(-1, ends[-1]).T


def _assemble_targets(block: Block, solved: np.ndarray | None) -> np.ndarray:
    """`solved` holds the derivatives of the outputs of an earlier stage, if there is one."""
    targets = []
    for row in block.rows:
        targets.append(row.values)
        if solved is not None:
            known = solved[: len(row.coefficients), row.points]
            targets[-1] = row.values - np.delete(row.coefficients * known, block.outputs, axis=2).sum(
                axis=(0, 2)
            )
    return np.concatenate(targets)
