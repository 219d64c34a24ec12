"""The designs of a scan, solved or interpolated."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..errors import Rejection, require
from ..impedance.component_array import ComponentArray, Impedance, Wake
from ..impedance.response import Response
from ..physics.components import CHAMBER_PARTS
from ..sampling.array_interpolation import interpolate_arrays
from ..sampling.grid import Index, list_corner_indices
from .executor import Executor
from .run import plan_studies, run_studies
from .study import Study, StudyResult

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scan:
    designs: dict[Index, Study]  # In the order of the result. The last index changes fastest.
    descriptions: dict[Index, str]  # The values of the scanned keys, for error messages.
    # The interpolation variable along each axis, with None for the values of an axis that is solved. It is
    # None if all designs are solved. Otherwise each design has one placement, and all have the same rows and
    # parts.
    interpolation_axes: list[Sequence[object]] | None = None

    def select_studies(self, indices: Sequence[Index]) -> dict[Study, str]:
        """Return the studies to solve at `indices`, each with the prefix of its error messages."""
        studies = [replace(self.designs[index], has_diagnostics=False) for index in indices]
        _share_fill_bands(studies)
        if self.interpolation_axes:
            studies = [
                replace(
                    study,
                    request=replace(study.request, budget=study.request.budget.allocate_to_scan_node()),
                    has_automatic_rows=False,
                )
                for study in studies
            ]
        return {study: f"{self.descriptions[index]}: " for study, index in zip(studies, indices, strict=True)}


def _share_fill_bands(studies: list[Study]) -> None:
    """Give `studies` of equal bunch length one band, so that those which differ in the fill share jobs."""
    bands: dict[float | None, list[float]] = defaultdict(list)
    for study in studies:
        bands[study.request.bunch_duration] += study.request.fill_band or ()
    for index, study in enumerate(studies):
        if limits := bands[study.request.bunch_duration]:
            studies[index] = replace(
                study, request=replace(study.request, fill_band=(min(limits), max(limits)))
            )


def check_scan(scan: Scan) -> Rejection | None:
    """Plan every design, or the corners of an interpolated scan, and return the first rejection."""
    indices = list_corner_indices(scan.interpolation_axes) if scan.interpolation_axes else list(scan.designs)
    plans = plan_studies(scan.select_studies(indices))
    return plans if isinstance(plans, Rejection) else None


def run_scan(scan: Scan, executor: Executor) -> list[StudyResult]:
    """Return the result of each design. A rejected design raises `InputError`."""
    if not scan.interpolation_axes:
        return require(run_studies(scan.select_studies(list(scan.designs)), executor))
    nodes: dict[Index, StudyResult] = {}

    def compute_nodes(indices: list[Index]) -> list[list[ComponentArray]]:
        nodes.update(zip(indices, require(run_studies(scan.select_studies(indices), executor)), strict=True))
        return [_extract_arrays(nodes[index], scan.designs[index]) for index in indices]

    arrays = interpolate_arrays(scan.interpolation_axes, compute_nodes)
    logger.info("Solved %d of %d designs, and interpolated the others", len(nodes), len(scan.designs))
    return [
        StudyResult(
            study,
            _build_response(study, arrays[index]),
            solver_reports=nodes[index].solver_reports if index in nodes else [],
            is_interpolated=index not in nodes,
        )
        for index, study in scan.designs.items()
    ]


def _extract_arrays(node: StudyResult, design: Study) -> list[ComponentArray]:
    """Return what is interpolated of `node`, with the allowed errors of `design`.

    The direct part is left out, because it is a closed form and nearly cancels the indirect part.
    """
    node_budget, budget = node.study.request.budget, design.request.budget
    impedance = node.response.impedance.select_parts(CHAMBER_PARTS)
    wake_factor = budget.wake_tolerance / node_budget.wake_tolerance
    wakes = [wake.scale_allowed_error(wake_factor) for wake in node.response.wakes.values()]
    return [impedance.scale_allowed_error(budget.tolerance / node_budget.tolerance), *wakes]


def _build_response(study: Study, arrays: list[ComponentArray]) -> Response:
    """The inverse of `_extract_arrays`."""
    request = study.request
    impedance = Impedance(arrays[0].terms, *request.rows)
    (placement,) = study.placements
    if direct := placement.device.compute_direct_part(request):
        impedance += direct.scale_components(placement.compute_total_weights(request.components))
    wakes = {
        kind: Wake(array.terms, timing.times)
        for (kind, timing), array in zip(request.timings.items(), arrays[1:], strict=True)
    }
    return Response(impedance, wakes)
