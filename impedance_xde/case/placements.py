"""The placements of a case: its pipes and lumped devices, at their segments of the machine."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from ..devices.pipe.beam_sizes import BeamSizes
from ..devices.pipe.model import PipeModel
from ..devices.pipe.uniform_pipe import UniformPipe
from ..devices.request import ResponseRequest
from ..errors import InputError
from ..machine.apertures import Aperture
from ..machine.lattice import ApertureOrigin, JawLimits, LatticeSegment, Span, attach_optics, build_segments
from ..machine.placement import Placement, split_by_beam_size
from ..machine.rows import RowGroup
from ..physics.beams import Gaussian
from ..physics.components import Component
from ..physics.section import Section
from .beam import MAX_EXTERIOR_CHARGE_FRACTION, is_beam_inside
from .case import Case
from .entries import Entry, is_pipe_heated, select_lumped_devices
from .lattice import compute_smooth_beta
from .pipe import rotate_section
from .table import find_similar_name

MAX_APERTURES = 2000
MAX_LISTED_NAMES = 5
WALL_SAMPLE_COUNT = 200

type EntryIndices = tuple[int, ...]  # Of the entries of `[[elements]]` that apply.


def build_placements(case: Case, request: ResponseRequest) -> tuple[Placement, ...]:
    """Return the placements of the lattice or else of the chamber, and then those of the named elements."""
    placements: list[Placement] = (
        [*_build_lattice_pipe_placements(case, request), *_build_lattice_lumped_placements(case)]
        if case.lattice
        else [*_generate_chamber_placements(case, request)]
    )
    end = case.base_length
    for entry in case.named_entries:
        end += entry.total_length
        placements += _build_named_placements(case, request, entry, end)
    return tuple(placements)


def _generate_chamber_placements(case: Case, request: ResponseRequest) -> Iterator[Placement[UniformPipe]]:
    """Yield the placements of `[chamber]` over `output.length`, if the case has a chamber."""
    if case.chamber:
        length = case.output.length
        name = "[chamber]" if any(entry.name == "pipe" for entry in case.elements) else "pipe"
        segment = LatticeSegment(name, length, length, 1, 1, None, ApertureOrigin.CHAMBER)
        yield from _generate_placements(
            case, request, case.chamber.shape, case.build_section(), [], [segment]
        )


def _build_named_placements(
    case: Case, request: ResponseRequest, entry: Entry, end: float
) -> list[Placement]:
    """Return the pipe and the lumped devices of a named `entry`, at one segment that ends at `end` metres."""
    prefix = f'elements: "{entry.label}": '
    beta_x = beta_y = 1.0
    if entry.beta:
        if not (case.lattice or case.fill):
            raise InputError(
                f"{prefix}beta = {list(entry.beta)} m needs a reference β; "
                "give fill.circumference and fill.tunes, or a [lattice]"
            )
        beta_x, beta_y = np.divide(entry.beta, _compute_reference_beta(case)).tolist()
    segment = LatticeSegment(
        entry.label, end, entry.total_length, beta_x, beta_y, None, ApertureOrigin.NAMED_ENTRY
    )
    placements: list[Placement] = []
    if entry.length:
        chamber = case.build_pipe([entry]).chamber
        assert chamber
        name, section = f"{entry.label}: {chamber.shape}", case.build_section(entries=[entry])
        try:
            placements += _generate_placements(case, request, name, section, [entry], [segment])
        except ValueError as error:
            raise InputError(f"{prefix}{error}") from None
    placements += [
        Placement(f"{entry.label}: lumped", device, (segment,)) for device in entry.build_lumped_devices()
    ]
    return [
        replace(placement, count=entry.count or 1, is_heated=entry.heating, error_prefix=prefix)
        for placement in placements
    ]


def _build_lattice_pipe_placements(case: Case, request: ResponseRequest) -> list[Placement[UniformPipe]]:
    """Return the placements of each kind of pipe in the lattice."""
    groups = _group_segments(case)
    if len(groups) > MAX_APERTURES:
        raise InputError(
            f"lattice.file: {len(groups)} different apertures are over the limit of {MAX_APERTURES}"
        )
    # Several aperture types may describe one outline. `[chamber]` stays separate, so that it is reported.
    pipes: dict[tuple[bytes, EntryIndices, float], tuple[Aperture | None, list[LatticeSegment]]] = {}
    placements: list[Placement[UniformPipe]] = []
    try:
        for (aperture, indices, tilt), segments in groups.items():
            key = aperture.build_outline().fingerprint if aperture else b"", indices, tilt
            pipes.setdefault(key, (aperture, []))[1].extend(segments)
        for (_, indices, tilt), (aperture, segments) in pipes.items():
            entries = [case.elements[index] for index in indices]
            chamber = case.build_pipe(entries).chamber
            if not (aperture or chamber):
                length = sum(segment.length for segment in segments)
                raise InputError(f"no aperture over {length:.5g} m; add a [chamber] as the default")
            is_from_entry = segments[0].origin is ApertureOrigin.ENTRY
            shape = chamber.shape if chamber and is_from_entry else str(aperture or ApertureOrigin.CHAMBER)
            name = f"{entries[-1].label}: {shape}" if entries else shape
            section = case.build_section(aperture.build_outline() if aperture else None, entries)
            if tilt:
                section = rotate_section(section, tilt, _find_tilted_fields(case, entries))
                name += f", TILT {tilt:.5g} rad"
            placements += [
                replace(
                    placement,
                    is_heated=is_pipe_heated(entries),
                    error_prefix=f"lattice: at {placement.segments[0].name}: ",
                )
                for placement in _generate_placements(case, request, name, section, entries, segments)
            ]
    except ValueError as error:
        raise InputError(
            f"lattice: at {format_names(segment.name for segment in segments)}: {error}"
        ) from None
    return placements


def format_names(names: Iterable[str], max_count: int = MAX_LISTED_NAMES) -> str:
    """Return the first `max_count` distinct names, and the number of the others."""
    distinct = list(dict.fromkeys(names))
    remainder = f" and {len(distinct) - max_count} more" if len(distinct) > max_count else ""
    return ", ".join(distinct[:max_count]) + remainder


def _group_segments(case: Case) -> dict[tuple[Aperture | None, EntryIndices, float], list[LatticeSegment]]:
    """Group the lattice's segments by aperture, by matching entries and by the tilt of those entries."""
    lattice = case.lattice
    assert lattice

    @cache
    def find_entry_indices(name: str) -> EntryIndices:
        names = {name, lattice.parent_names.get(name, name)}
        return tuple(
            index
            for index, entry in enumerate(case.elements)
            if entry.overrides_pipe and any(map(entry.matches, names))
        )

    @cache
    def is_tilt_used(indices: EntryIndices) -> bool:
        return bool(_find_tilted_fields(case, [case.elements[index] for index in indices]))

    chamber_size = case.chamber.outline.size if case.chamber else 0j
    jaw_limits = JawLimits(min(chamber_size.real, chamber_size.imag) / 2, lattice.max_jaw_length)
    segments = build_segments(
        lattice.twiss.rows,
        lattice.row_groups,
        lattice.optics,
        lambda name: bool(find_entry_indices(name)),
        jaw_limits,
    )
    _validate_matches(case, {segment.name for segment in segments})
    groups = defaultdict(list)
    for segment in segments:
        indices = find_entry_indices(segment.name)
        if any(case.elements[index].chamber for index in indices):
            segment = replace(segment, aperture=None, origin=ApertureOrigin.ENTRY)
        groups[segment.aperture, indices, segment.tilt if is_tilt_used(indices) else 0.0].append(segment)
    return groups


def _find_tilted_fields(case: Case, entries: list[Entry]) -> set[str]:
    """Return the fields of the section that a row's TILT rotates: those that `entries` define.

    All patches and regions rotate with an entry's chamber. The table's aperture is already rotated.
    """
    pipe = case.build_pipe(entries)
    has_chamber = any(entry.chamber for entry in entries)
    is_tilted = {
        "outline": has_chamber and pipe.chamber and pipe.chamber.shape != "circle",
        "patches": pipe.wall.patches and (has_chamber or any(entry.wall for entry in entries)),
        "regions": pipe.regions and (has_chamber or any(entry.regions for entry in entries)),
    }
    return {field for field, value in is_tilted.items() if value}


def _validate_matches(case: Case, names_with_length: set[str]) -> None:
    assert case.lattice
    parent_names = case.lattice.parent_names
    names = {*parent_names, *parent_names.values()}
    names_with_length = names_with_length | {parent_names.get(name, name) for name in names_with_length}
    for entry in case.elements:
        for text, pattern in zip(entry.match or (), entry.patterns, strict=True):
            if not any(map(pattern.match, names if entry.is_lumped else names | names_with_length)):
                similar_name = find_similar_name(text.upper(), names)
                hint = f'; did you mean "{similar_name}"?' if similar_name else ""
                raise InputError(f'elements.match: "{text}" matches no NAME in the lattice{hint}')
            if entry.overrides_pipe and not any(map(pattern.match, names_with_length)):
                raise InputError(
                    f'elements.match: "{text}" matches only rows without length, which have no wall'
                )


def _generate_placements(
    case: Case,
    request: ResponseRequest,
    name: str,
    section: Section,
    entries: list[Entry],
    segments: list[LatticeSegment],
) -> Iterator[Placement[UniformPipe]]:
    """Yield one placement, or several if one mixture cannot represent all the beam's sizes."""
    beam = case.beam
    pipe = PipeModel(
        section,
        beam.distribution,
        beam.centre,
        beam.compute_clearance(section),
        case.build_pipe(entries).wall.wall_model,
    )
    placement = Placement(name, UniformPipe(pipe), tuple(segments))
    if not beam.emittance:
        yield placement
        return
    centred_section = section.transform_coordinates(beam.centre, 1)
    wall = centred_section.vacuum_boundary
    wall_points = wall.evaluate(np.linspace(0, 1, WALL_SAMPLE_COUNT // len(wall) + 2)).ravel()
    distinct_components = {
        component.derivatives: component for component in (Component.LONGITUDINAL, *request.components)
    }
    weights = {
        derivatives: placement.compute_segment_weights(component)
        for derivatives, component in distinct_components.items()
    }
    sizes = BeamSizes.create(_compute_beam_variances(case, segments), weights, wall_points)
    critical_index = int(sizes.wall_densities.argmax())
    critical_beam = Gaussian(*np.sqrt(sizes.variances[:, critical_index]))
    if not is_beam_inside(critical_beam, centred_section, pipe.wall_distance):
        raise InputError(
            f"beam.emittance: at {segments[critical_index].name} σ is {1e3 * critical_beam.sigma_x:.3g} by "
            f"{1e3 * critical_beam.sigma_y:.3g} mm, and over {MAX_EXTERIOR_CHARGE_FRACTION:.0%} of the "
            "charge is "
            "outside the chamber"
        )
    yield from split_by_beam_size(placement, sizes, request)


def _compute_reference_beta(case: Case) -> tuple[float, float]:
    """Return the β in x and y, in metres, that has a weight of 1. The case needs a lattice or a fill."""
    if case.lattice:
        return case.lattice.optics.reference_beta
    assert case.fill and case.fill.circumference
    return compute_smooth_beta(case.fill.circumference, case.fill.resolve_tunes(None))


def _compute_beam_variances(case: Case, segments: list[LatticeSegment]) -> np.ndarray:
    """Return σ² = εβ/(βγ) + (Dδ)², in m², with the shape (plane, segment)."""
    beam = case.beam
    momentum_spread = beam.momentum_spread or 0.0
    dispersion = np.array([segment.dispersion for segment in segments])
    if case.lattice and momentum_spread:
        dispersion *= case.lattice.compute_dispersion_scale(beam.beta_gammas[0] / beam.gammas[0])
    beta = np.array([[segment.beta_x, segment.beta_y] for segment in segments]) * _compute_reference_beta(
        case
    )
    return (beta * beam.emittance / beam.beta_gammas[0] + (dispersion * momentum_spread) ** 2).T


def _match_lumped_entries(group: RowGroup, entries: list[Entry]) -> Iterator[tuple[EntryIndices, Span]]:
    """Yield the indices of the `entries` that apply to the element `group`, with its extent.

    The element counts once, however many of its rows match. Only entries that name different rows of it,
    and not the element, count separately.
    """

    def find_indices(names: set[str]) -> EntryIndices:
        return tuple(index for index, entry in enumerate(entries) if any(map(entry.matches, names)))

    element_span = Span(*group.extent, group.name, origin=ApertureOrigin.ENTRY)
    row_names = {row.name for row in group.rows}
    if find_indices({group.name}) or len(row_names) == 1:
        if indices := find_indices({group.name, *row_names}):
            yield indices, element_span
        return
    rows_by_indices = defaultdict(list)
    for row in group.rows:
        if indices := find_indices({row.name}):
            rows_by_indices[indices].append(row)
    for indices, (row, *other_rows) in rows_by_indices.items():
        yield (
            indices,
            element_span if other_rows else Span(row.start, row.end, row.name, origin=ApertureOrigin.ENTRY),
        )


def _build_lattice_lumped_placements(case: Case) -> list[Placement]:
    """Return a placement for the resonators, and one for each table, of each set of matching entries."""
    entries = [entry for entry in case.elements if entry.match and entry.is_lumped]
    if not (case.lattice and entries):
        return []
    spans_by_entries: dict[EntryIndices, list[Span]] = defaultdict(list)
    for group in case.lattice.row_groups:
        for indices, span in _match_lumped_entries(group, entries):
            spans_by_entries[indices].append(span)
    placements: list[Placement] = []
    for indices, spans in spans_by_entries.items():
        name = f"{entries[indices[-1]].label}: lumped"
        segments = tuple(attach_optics(spans, case.lattice.optics))
        placements += [
            Placement(name, device, segments, is_heated=entry.heating)
            for device, entry in select_lumped_devices([entries[index] for index in indices])
        ]
    return placements
