"""The tables that show where a ring's impedance comes from, at the first energy."""

from collections import defaultdict
from collections.abc import Mapping
from functools import reduce
from operator import add

import numpy as np

from ..case.placements import format_names
from ..devices.pipe.model import PipeModel
from ..devices.pipe.uniform_pipe import UniformPipe
from ..impedance.component_array import Impedance
from ..machine.lattice import ApertureOrigin
from ..machine.placement import Placement
from ..physics.components import Component, Part
from ..study.study import Contribution, StudyResult
from .table import Table, stack_rows

MAX_NAMES_PER_ROW = 8


def tabulate_budget(
    contributions: Mapping[Placement, Contribution], components: tuple[Component, ...]
) -> Table:
    """Return `budget.csv`: what the placements of each name add to each part, against frequency."""
    placements_by_name: dict[str, list[Placement]] = defaultdict(list)
    for placement in contributions:
        placements_by_name[placement.name].append(placement)

    def compute_total(placement: Placement) -> Impedance:
        impedance = contributions[placement].impedance
        return impedance.scale_components(placement.compute_total_weights(impedance.components))

    totals = [reduce(add, map(compute_total, placements)) for placements in placements_by_name.values()]
    # Several devices may stand at the same segments, which then count once.
    segments_by_name = [
        sorted(
            dict.fromkeys(segment for placement in placements for segment in placement.segments),
            key=lambda segment: segment.end,
        )
        for placements in placements_by_name.values()
    ]
    frequency = totals[0].frequency
    element_names = [
        format_names((segment.name for segment in segments), MAX_NAMES_PER_ROW)
        for segments in segments_by_name
    ]
    table = Table(
        pipe=np.repeat(list(placements_by_name), len(frequency)),
        elements=np.repeat(element_names, len(frequency)),
        length_m=np.repeat(
            [sum(segment.length for segment in segments) for segments in segments_by_name], len(frequency)
        ),
        frequency_hz=np.tile(frequency, len(totals)),
    )
    for component in components:
        values = {
            part: np.concatenate([_get_values(total, component, part) for total in totals])
            for part in _list_parts(totals, component)
        }
        table |= _build_columns(component, values)
    return table


def tabulate_segments(outcome: StudyResult) -> Table:
    """Return `elements.csv`: what each segment adds at the first frequency, and the power in it.

    The lumped devices of each named element form one row, without length.
    """
    contributions = outcome.contributions
    lumped_by_name: dict[str, dict[Placement, Contribution]] = defaultdict(dict)
    for placement, contribution in contributions.items():
        if not placement.device.is_distributed and placement.segments[0].origin is ApertureOrigin.NAMED_ENTRY:
            lumped_by_name[placement.name][placement] = contribution
    has_pipe = any(placement.device.is_distributed for placement in contributions)
    table = stack_rows(
        [
            *([_tabulate_pipe_segments(outcome)] if has_pipe else []),
            *(_build_lumped_row(group, outcome) for group in lumped_by_name.values()),
        ]
    )
    order = table.end_m.argsort(kind="stable")
    return Table({name: values[order] for name, values in table.items()})


def _build_lumped_row(
    contributions: Mapping[Placement, Contribution], outcome: StudyResult
) -> dict[str, float | str | np.ndarray]:
    """Return the row of `elements.csv` for `contributions`, which are of one named element."""
    placement = next(iter(contributions))
    (segment,) = placement.segments
    row: dict[str, float | str | np.ndarray] = {
        "name": segment.name,
        "pipe": placement.name,
        "end_m": segment.end,
        "length_m": 0.0,
        "half_width_m": 0.0,
        "half_height_m": 0.0,
        "aperture_from": segment.origin.value,
    }
    total = reduce(add, (item.impedance.select_rows(slice(1)) for item in contributions.values()))
    total = total.scale_components(placement.compute_total_weights(total.components))
    for component in outcome.study.request.reported_components:
        row |= _build_columns(component, {part: term.value for part, term in total[component].items()})
    if outcome.effects:
        row["power_w"] = placement.count * sum(map(outcome.get_power, contributions))
    return row


def _tabulate_pipe_segments(outcome: StudyResult) -> Table:
    contributions, request = outcome.contributions, outcome.study.request
    pipes = {
        placement: placement.device.model
        for placement in contributions
        if isinstance(placement.device, UniformPipe)
    }
    segments = [segment for placement in pipes for segment in placement.segments]
    segment_counts = [len(placement.segments) for placement in pipes]
    sizes = np.repeat([pipe.section.outline.size for pipe in pipes.values()], segment_counts)
    table = Table(
        name=np.array([segment.name for segment in segments]),
        pipe=np.repeat([placement.name for placement in pipes], segment_counts),
        end_m=np.array([segment.end for segment in segments]),
        length_m=np.array([segment.length for segment in segments]),
        half_width_m=sizes.real / 2,
        half_height_m=sizes.imag / 2,
        aperture_from=np.array([segment.origin.value for segment in segments]),
    )
    if variances := [pipe.beam_sizes.variances for pipe in pipes.values() if pipe.beam_sizes]:
        table["sigma_x_m"], table["sigma_y_m"] = np.sqrt(np.hstack(variances))
    first_rows = [contributions[placement].impedance.select_rows(slice(1)) for placement in pipes]
    for component in request.reported_components:
        weights = [placement.compute_segment_weights(component) for placement in pipes]
        values = {
            part: np.concatenate(
                [
                    _compute_segment_values(pipe, row, component, part, request.is_averaged) * weight
                    for pipe, row, weight in zip(pipes.values(), first_rows, weights, strict=True)
                ]
            )
            for part in _list_parts(first_rows, component)
        }
        table |= _build_columns(component, values)
    if outcome.effects:
        table["power_w"] = table.length_m * np.repeat([*map(outcome.get_power, pipes)], segment_counts)
    return table


def _compute_segment_values(
    pipe: PipeModel, row: Impedance, component: Component, part: Part, is_averaged: bool
) -> np.ndarray:
    """Return one `row` of a part per metre. The direct part has a value for the beam of each segment."""
    if part is Part.DIRECT and pipe.beam_sizes:
        direct = pipe.compute_direct_impedance(
            row.frequency, row.beta_gamma, component, is_averaged, per_segment=True
        )
        assert direct is not None
        return direct[0]
    return _get_values(row, component, part)


def _get_values(impedance: Impedance, component: Component, part: Part) -> np.ndarray:
    parts = impedance[component]
    return parts[part].value if part in parts else np.zeros(len(impedance.frequency), complex)


def _list_parts(impedances: list[Impedance], component: Component) -> list[Part]:
    return [part for part in Part if any(part in impedance[component] for impedance in impedances)]


def _build_columns(component: Component, values: dict[Part, np.ndarray]) -> dict[str, np.ndarray]:
    total = sum(values.values(), np.zeros(1))
    return {component.value: total} | {f"{component}_{part}": column for part, column in values.items()}
