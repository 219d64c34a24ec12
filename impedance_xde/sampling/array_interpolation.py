"""Interpolating whole impedances and wakes between energies or designs."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..impedance.component_array import ComponentArray, create_empty_terms
from ..impedance.estimate import Estimate
from .grid import Index, interpolate_grid


def interpolate_arrays[Array: ComponentArray](
    axes: Sequence[Sequence[object]], compute_nodes: Callable[[list[Index]], list[list[Array]]]
) -> dict[Index, list[Array]]:
    """Return the arrays at every index of the grid `axes`, of which `compute_nodes` computes a subset.

    The arrays of all nodes must have the same structure, and the `allowed_error` of the full tolerance. The
    returned arrays have the row labels of the first node, and no model errors.
    """
    templates: list[Array] = []

    def compute_flat_nodes(indices: list[Index]) -> list[Estimate]:
        nodes = compute_nodes(indices)
        templates[:] = templates or nodes[0]
        return list(map(_flatten_arrays, nodes))

    grid = interpolate_grid(axes, compute_flat_nodes)
    return {index: _unflatten_arrays(grid[index], templates) for index in np.ndindex(*map(len, axes))}


def _flatten_arrays(arrays: Sequence[ComponentArray]) -> Estimate:
    return Estimate.concatenate(
        estimate for array in arrays for parts in array.terms.values() for estimate in parts.values()
    )


def _unflatten_arrays[Array: ComponentArray](flat: Estimate, templates: list[Array]) -> list[Array]:
    arrays = []
    start = 0
    for template in templates:
        terms = create_empty_terms(template.components)
        for component, parts in template.terms.items():
            for part, original in parts.items():
                estimate = flat[start : start + len(original.value)]
                start += len(original.value)
                is_complex = np.iscomplexobj(original.value)
                terms[component][part] = (
                    estimate if is_complex else replace(estimate, value=estimate.value.real)
                )
        arrays.append(replace(template, terms=terms))
    return arrays
