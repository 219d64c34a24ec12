"""The notes of a result, which its summary prints. Nothing reads them back."""

from collections.abc import Sequence

import numpy as np

from ..case.case import Case
from ..impedance.response import Response
from ..machine.lattice import ApertureOrigin
from ..machine.placement import Placement
from ..physics.components import Part

DERIVED_RESULT_NOTE = "This result was added or scaled, so it has no budget, fields or effects."


def describe_response(case: Case, response: Response) -> list[str]:
    """Return the notes on parts and model errors that `response` lacks for `case`."""
    impedance = response.impedance
    notes = []
    without_direct = [
        component for component in impedance.components if Part.DIRECT not in impedance[component]
    ]
    if not case.has_pipe and impedance.parts == [Part.LUMPED]:
        return ["The case has no pipe, so total is the lumped part."]
    if case.beam.profile == "point":
        notes.append("A point beam has no direct part, so total is not space charge.")
    elif without_direct:
        notes.append(
            f"No direct part exists for {', '.join(without_direct)}: the force jumps at a ring's edge. "
            "Total leaves it out."
        )
    if any(
        np.isnan(impedance.compute_total(component).model_error).any() for component in impedance.components
    ):
        notes.append("The model error of the wall is unknown: no exact method takes this case.")
    return notes


def describe_apertures(placements: Sequence[Placement]) -> list[str]:
    """Return a note on how much of a machine's length takes its aperture from each source, if it has any."""
    pipes = [placement for placement in placements if placement.device.is_distributed]
    if not pipes:
        return []
    lengths = dict.fromkeys(ApertureOrigin, 0.0)
    for placement in pipes:
        for segment in placement.segments:
            lengths[segment.origin] += segment.length
    total = sum(lengths.values())
    sources = [
        f"{length:.6g} m ({length / total:.0%}) from {origin}" for origin, length in lengths.items() if length
    ]
    pipe_count = len({placement.name for placement in pipes})
    return [f"{pipe_count} pipe{'s' * (pipe_count > 1)} over {total:.6g} m. Apertures: {', '.join(sources)}."]
