"""A device at some segments of a machine. A single pipe is a machine of one placement with one segment."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..devices.device import Device
from ..devices.pipe.beam_sizes import BeamSizes
from ..devices.pipe.uniform_pipe import UniformPipe
from ..devices.request import ResponseRequest
from ..physics.components import Component
from ..sampling.absolute_tolerance import DECAY_ONSET_KAPPA
from .lattice import LatticeSegment


@dataclass(frozen=True, eq=False)
class Placement[DeviceType: Device]:
    name: str  # Placements with one name form one row of the budget.
    device: DeviceType
    segments: tuple[LatticeSegment, ...]
    count: int = 1  # The number of identical elements in each segment, whose length is their total.
    is_heated: bool = True  # Whether the device counts towards the beam-induced power.
    error_prefix: str = ""  # Locates the placement in the case, for error messages.

    @property
    def length(self) -> float:
        """The total length of the segments, in metres."""
        return sum(segment.length for segment in self.segments)

    def compute_segment_weights(self, component: Component) -> np.ndarray:
        """Return the factor on the device's response for each segment.

        It is √(β/β_ref) for each derivative by a position in that plane, times the length if distributed,
        or else times `count`.
        """
        is_distributed = self.device.is_distributed
        return np.array(
            [
                segment.compute_weight(component) * (segment.length if is_distributed else self.count)
                for segment in self.segments
            ]
        )

    def compute_total_weights(self, components: tuple[Component, ...]) -> dict[Component, float]:
        return {component: self.compute_segment_weights(component).sum() for component in components}


def split_by_beam_size(
    placement: Placement[UniformPipe], sizes: BeamSizes, request: ResponseRequest
) -> Iterator[Placement[UniformPipe]]:
    """Yield placements that cover the segments of `placement`, each with a mixture for its part of `sizes`.

    The segments are split until the error of each mixture is within its fraction of the tolerance.
    """
    pipe = placement.device.model
    points = pipe.build_operating_points(np.array([request.max_frequency]), request.beta_gammas[0])
    kappa = np.minimum(points.kappa, DECAY_ONSET_KAPPA)  # Above that, the tolerance itself relaxes.
    distinct_components = {component.derivatives: component for component in request.components}.values()
    error = max(
        sizes.estimate_mixture_error(component, request.is_averaged, pipe.wall_distance, kappa).item()
        for component in distinct_components
    )
    halves = sizes.split_segments()
    if error <= request.budget.beam_size_tolerance or not all(map(len, halves)):
        beam = sizes.build_mixture(Component.LONGITUDINAL, request.is_averaged)
        yield replace(placement, device=UniformPipe(replace(pipe, beam=beam, beam_sizes=sizes)))
        return
    for indices in halves:
        segments = tuple(placement.segments[index] for index in indices)
        yield from split_by_beam_size(
            replace(placement, segments=segments), sizes.select_segments(indices), request
        )
