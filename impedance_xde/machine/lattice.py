"""Partition of a ring into segments of constant aperture, from the rows of its optics table.

Positions and lengths are in metres along the ring.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..physics.components import Component
from .apertures import Aperture
from .optics import Optics
from .rows import Row, RowGroup

MIN_UNKNOWN_APERTURE_LENGTH = 0.002  # A shorter span without an aperture is attributed to rounding.
MAX_MARKER_DISTANCE = 50.0  # Markers that are further apart do not determine the aperture between them.
JAW_GAP_RATIO = 4  # An aperture that is this many times narrower than the reference aperture is a jaw.
# The reference is the ring's median aperture, or its widest for a half gap below this many metres.
MAX_SLIT_HALF_GAP = 0.01
# Up to these distances, jaw markers with equal or unequal apertures are the ends of one device.
MAX_UNIFORM_JAW_LENGTH, MAX_TAPERED_JAW_LENGTH = 6.0, 1.5


class ApertureOrigin(StrEnum):
    """The source of a segment's aperture."""

    ELEMENT = "elements"
    SLICES = "thin slices"
    MARKERS = "markers"
    CHAMBER = "[chamber]"
    ENTRY = "[[elements]]"
    NAMED_ENTRY = "named [[elements]]"  # The segment is in no lattice.


@dataclass(frozen=True)
class LatticeSegment:
    """A length of pipe with a constant aperture, and the mean optics along it."""

    name: str
    end: float
    length: float
    beta_x: float  # The mean β, divided by the reference β.
    beta_y: float
    aperture: Aperture | None
    origin: ApertureOrigin
    dispersion: tuple[float, float] = (0.0, 0.0)  # The mean in x and y, per δ or per PT as in the table.
    tilt: float = 0.0  # The rotation of the element `name`, in radians.

    def compute_weight(self, component: Component) -> float:
        """Return the weight of `component`: a factor √β for each of its derivatives, in that plane."""
        x_order, y_order = component.derivatives
        return self.beta_x ** (x_order / 2) * self.beta_y ** (y_order / 2)


class Span(NamedTuple):
    """An interval of the ring and its aperture, if that is known: a segment without optics."""

    start: float
    end: float
    name: str
    aperture: Aperture | None = None
    origin: ApertureOrigin = ApertureOrigin.CHAMBER
    tilt: float = 0.0

    def shift_position(self, distance: float) -> Span:
        return self._replace(start=self.start + distance, end=self.end + distance)


class JawLimits(NamedTuple):
    """The settings of the case that distinguish jaws from pipes, in metres."""

    chamber_half_gap: float = 0.0  # Of `[chamber]`, or 0 if the case has none.
    max_length: float | None = None  # `lattice.max_jaw_length`


def build_segments(
    rows: list[Row],
    groups: list[RowGroup],
    optics: Optics,
    is_selected: Callable[[str], bool],
    jaw_limits: JawLimits,
) -> list[LatticeSegment]:
    """Return segments that partition the ring. An element keeps its extent and name if `is_selected(name)`.

    `rows` are in order along the ring and do not overlap. `groups` are the elements that they form.
    """
    tolerance = optics.position_tolerance
    thick_spans = list(_generate_thick_spans(rows, optics))
    sliced_elements = [(group, _build_sliced_span(group)) for group in groups if group.thin_slices]
    sliced_spans = _sort_spans(span for _, span in sliced_elements if span.aperture)
    spans = _overlay_spans(thick_spans, sliced_spans, tolerance)
    markers = [
        row for group in groups if not group.thin_slices for row in group.rows if row.is_thin and row.aperture
    ]
    spans = _overlay_spans(spans, list(_generate_marker_spans(spans, markers, optics, jaw_limits)), tolerance)
    element_spans = [*thick_spans, *(span for group, span in sliced_elements if group.is_thin)]
    selected_spans = _sort_spans(span for span in element_spans if is_selected(span.name))
    spans = _overlay_spans(spans, selected_spans, tolerance, names_only=True)
    return attach_optics(_fill_short_gaps(spans), optics)


def attach_optics(spans: list[Span], optics: Optics) -> list[LatticeSegment]:
    """Return a segment for each of `spans`, with the means of `optics` along it."""
    start, end = np.array([[span.start, span.end] for span in spans]).T
    relative_betas = (
        optics.compute_mean_beta(start, end) / np.array(optics.reference_beta)[:, None]
    ).T.tolist()
    dispersions = optics.compute_mean_dispersion(start, end).T.tolist()
    return [
        LatticeSegment(
            span.name,
            span.end,
            span.end - span.start,
            beta_x,
            beta_y,
            span.aperture,
            span.origin,
            tuple(dispersion),
            span.tilt,
        )
        for span, (beta_x, beta_y), dispersion in zip(spans, relative_betas, dispersions, strict=True)
    ]


def _sort_spans(spans: Iterable[Span]) -> list[Span]:
    return sorted(spans, key=lambda span: span.start)


def _fill_short_gaps(spans: list[Span]) -> list[Span]:
    """Return `spans`, where each very short one without an aperture has that of its predecessor."""
    filled_spans = spans[:1]
    for span in spans[1:]:
        previous = filled_spans[-1]
        if span.end - span.start < MIN_UNKNOWN_APERTURE_LENGTH and not span.aperture and previous.aperture:
            span = span._replace(aperture=previous.aperture, origin=previous.origin)
        filled_spans.append(span)
    return filled_spans


def _generate_thick_spans(rows: list[Row], optics: Optics) -> Iterator[Span]:
    """Yield a span for each of `rows` that has a length, and for each gap that these leave in the ring."""
    position = 0.0
    for row in rows:
        if row.end > row.start:
            if row.start > position + optics.position_tolerance:
                yield Span(position, row.start, f"the gap before {row.name}")
            origin = ApertureOrigin.ELEMENT if row.aperture else ApertureOrigin.CHAMBER
            yield Span(row.start, row.end, row.name, row.aperture, origin, row.tilt)
            position = row.end
    if optics.circumference > position + optics.position_tolerance:
        yield Span(position, optics.circumference, "the gap at the end")


def _build_sliced_span(group: RowGroup) -> Span:
    """Return the extent that `group` had before slicing, with the aperture and tilt of its slices."""
    slices = group.thin_slices
    aperture = next((row.aperture for row in (*slices, *group.rows) if row.aperture), None)
    return Span(*group.extent, group.name, aperture, ApertureOrigin.SLICES, slices[0].tilt)


def _generate_marker_spans(
    spans: list[Span], markers: list[Row], optics: Optics, jaw_limits: JawLimits
) -> Iterator[Span]:
    """Yield the spans between each of `markers` and the adjacent marker, or adjacent one of `spans`.

    A span has the aperture of its two ends if they are equal. Between two different markers it has the wider
    aperture, so that a jaw or a flange with a single marker does not become metres long. Two jaw markers
    are joined only if `jaw_limits` allow them to be the ends of one device.
    """
    known_spans = [span for span in spans if span.aperture]
    known_spans += [
        Span(row.start, row.end, row.name, row.aperture, ApertureOrigin.MARKERS, row.tilt) for row in markers
    ]
    if not known_spans:
        return
    known_spans.sort(key=lambda span: round((span.start + span.end) / 2 / optics.position_tolerance))
    jaws = _find_jaws([span.aperture for span in known_spans if span.aperture], jaw_limits.chamber_half_gap)
    periodic_spans = [
        known_spans[-1].shift_position(-optics.circumference),
        *known_spans,
        known_spans[0].shift_position(optics.circumference),
    ]
    position = -np.inf
    jaw_length = 0.0  # Summed over consecutive intervals between jaw markers.
    for upstream, downstream in pairwise(periodic_spans):
        position = max(position, upstream.end)
        distance = downstream.start - position
        wider_span = max(
            upstream, downstream, key=lambda span: min(span.aperture.half_sizes) if span.aperture else 0
        )
        if wider_span.aperture not in jaws or distance > MAX_MARKER_DISTANCE:
            jaw_length = 0.0
        is_marker = [span.origin is ApertureOrigin.MARKERS for span in (upstream, downstream)]
        is_determined = all(is_marker) or (any(is_marker) and upstream.aperture == downstream.aperture)
        if not (is_determined and optics.position_tolerance < distance <= MAX_MARKER_DISTANCE):
            continue
        if wider_span.aperture in jaws:
            jaw_length += distance
            if not _is_single_jaw(upstream, downstream, distance, jaw_length, jaw_limits.max_length):
                continue
        yield wider_span._replace(start=position, end=downstream.start, origin=ApertureOrigin.MARKERS)


def _find_jaws(apertures: list[Aperture], chamber_half_gap: float) -> set[Aperture]:
    """Return those of `apertures` that are far narrower than the rest, or than `chamber_half_gap`."""
    half_gaps = sorted(min(aperture.half_sizes) for aperture in apertures)
    jaws = set()
    for aperture in set(apertures):
        half_gap = min(aperture.half_sizes)
        is_slit = half_gap < MAX_SLIT_HALF_GAP
        reference_half_gap = (
            max(half_gaps[-1], chamber_half_gap) if is_slit else half_gaps[len(half_gaps) // 2]
        )
        if JAW_GAP_RATIO * half_gap < reference_half_gap:
            jaws.add(aperture)
    return jaws


def _is_single_jaw(
    upstream: Span, downstream: Span, distance: float, jaw_length: float, max_length: float | None
) -> bool:
    """Return whether the jaws `upstream` and `downstream`, `distance` apart, belong to one device.

    `jaw_length` is that device's length up to `downstream`. Without `max_length`, an ambiguous pair raises
    `InputError`.
    """
    if max_length is not None:
        return distance <= max_length
    is_uniform = upstream.aperture == downstream.aperture
    if jaw_length > MAX_UNIFORM_JAW_LENGTH or (not is_uniform and distance > MAX_TAPERED_JAW_LENGTH):
        raise InputError(
            f"lattice.file: {upstream.name} and {downstream.name} mark narrow apertures "
            f"{distance:.4g} m apart, which may be two jaws or the ends of one; give each jaw a length in "
            "the table, or give lattice.max_jaw_length, the greatest distance between two markers of one jaw"
        )
    return True


def _overlay_spans(
    spans: list[Span], overlays: list[Span], tolerance: float, names_only: bool = False
) -> list[Span]:
    """Return `spans`, with `overlays` replacing the parts that they overlap of those without an aperture.

    Both lists are sorted by position. Positions within `tolerance` are equal. With `names_only`, the overlaps
    of all spans take the names and tilts of `overlays`, and keep their apertures.
    """
    starts = [overlay.start for overlay in overlays]
    ends = np.maximum.accumulate([overlay.end for overlay in overlays]).tolist() if overlays else []
    merged_spans = []
    for span in spans:
        position = span.start
        candidates = overlays[bisect_right(ends, span.start) : bisect_left(starts, span.end)]
        for overlay in [] if span.aperture and not names_only else candidates:
            start, end = max(overlay.start, position), min(overlay.end, span.end)
            if end > start + tolerance:
                if start > position + tolerance:
                    merged_spans.append(span._replace(start=position, end=start))
                    position = start
                end = span.end if end > span.end - tolerance else end
                template = span if names_only else overlay
                merged_spans.append(
                    template._replace(start=position, end=end, name=overlay.name, tilt=overlay.tilt)
                )
                position = end
        if position < span.end:
            merged_spans.append(span._replace(start=position))
    return merged_spans
