"""The conversion from a `Case` with a `[scan]` to the studies of its combinations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..sampling.grid import Index, can_interpolate
from ..study.scan import Scan
from ..study.study import Study
from .beam import Beam
from .build import build_study
from .case import Case
from .scan import convert_to_cell, get_value_at, is_reader_input
from .scan_axes import KeyGroup
from .scan_keys import validate_scan_keys
from .smoothness import ENERGY_KEY, has_smooth_wall, is_smooth_key

type Cell = float | str


@dataclass(frozen=True)
class LabelledScan:
    scan: Scan
    cells: dict[str, list[Cell]]  # The values of each key in SI units, or as text unless all are numbers.
    beams: dict[Index, Beam]  # Of each design.


def build_scan(case: Case) -> LabelledScan:
    """An invalid combination raises `InputError`, with its values."""
    assert case.scan
    cases = {index: case.build_combination(index) for index in np.ndindex(case.scan_shape)}
    descriptions = {index: case.describe_combination(index) for index in cases}
    studies = {}
    for index, design in cases.items():
        try:
            studies[index] = build_study(design)
        except InputError as error:
            raise InputError(f"{descriptions[index]}: {error}") from None
    validate_scan_keys(case, cases, studies)
    cells = {
        key: _list_cells(key, case.scan_values[key], _select_along_axis(cases, axis))
        for axis, keys in enumerate(case.scan_axes)
        for key in keys
    }
    axes = None
    if case.solver.interpolate and not (case.is_machine or case.fill):
        axes = _build_interpolation_axes(case.scan_axes, cells, cases)
        if not (any(map(can_interpolate, axes)) and _are_designs_smooth(cases, studies)):
            axes = None
    beams = {index: design.beam for index, design in cases.items()}
    return LabelledScan(Scan(studies, descriptions, axes), cells, beams)


def _select_along_axis(cases: Mapping[Index, Case], axis: int) -> list[Case]:
    """Return the combinations that vary along `axis`, at the first index of every other axis."""
    return [case for index, case in cases.items() if not any(index[:axis] + index[axis + 1 :])]


def _list_cells(key: str, values: Sequence[object], cases: list[Case]) -> list[Cell]:
    if not is_reader_input(key):
        cells = [
            convert_to_cell(get_value_at(case.model_dump(include={key.partition(".")[0]}), key))
            for case in cases
        ]
        if all(isinstance(cell, float) for cell in cells):
            return cells
    return [str(convert_to_cell(value)) for value in values]


def _build_interpolation_axes(
    keys_by_axis: list[KeyGroup], cells: dict[str, list[Cell]], cases: Mapping[Index, Case]
) -> list[Sequence[object]]:
    """Return the interpolation variable of each axis: its values, βγ for an energy, or None to solve all."""
    axes: list[Sequence[object]] = []
    for axis, (key, *other_keys) in enumerate(keys_by_axis):
        values = cells[key]
        if other_keys or not (can_interpolate(values) and is_smooth_key(key, cases.values())):
            axes.append([None] * len(values))
        elif ENERGY_KEY.fullmatch(key):
            axes.append([float(case.beam.beta_gammas[0]) for case in _select_along_axis(cases, axis)])
        else:
            axes.append(values)
    return axes


def _are_designs_smooth(cases: Mapping[Index, Case], studies: Mapping[Index, Study]) -> bool:
    """Return whether all designs have one energy, the same rows and parts, and no narrow peaks."""
    layouts = set()
    for index, case in cases.items():
        request = studies[index].request
        if len(request.beta_gammas) > 1 or not has_smooth_wall(case, request):
            return False
        layouts.add(
            (
                request.frequency.tobytes(),
                case.wake_times.tobytes(),
                case.has_materials,
                tuple(request.timings),
            )
        )
    return len(layouts) == 1
