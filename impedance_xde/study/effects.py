"""The effects of each study's fill, once the response of its whole machine is known."""

from dataclasses import replace
from itertools import count

import numpy as np

from ..effects.effects import STEP_COUNT, compute_effects
from ..effects.report import add_samples
from ..effects.rigid import compute_power
from ..impedance.broadband import Samples
from ..physics.components import Component
from ..sampling.sampler import ProgressCallback
from .job import limit_blas_threads
from .study import StudyResult


def add_effects(results: list[StudyResult], progress: ProgressCallback | None) -> list[StudyResult]:
    """`progress` starts again, and counts the planes of each study that has a fill."""
    planned_count = STEP_COUNT * sum(result.study.request.fill is not None for result in results)
    finished_counts = count(1)

    def finish_step() -> None:
        if progress:
            progress(next(finished_counts), planned_count)

    def add_to_result(result: StudyResult) -> StudyResult:
        if not ((fill := result.study.request.fill) and (impedance := result.response.broadband)):
            return result
        report = compute_effects(impedance, fill, result.study.has_diagnostics, finish_step)
        powers = {
            placement: compute_power(contribution.longitudinal, fill)
            for placement, contribution in result.contributions.items()
            if placement.is_heated and contribution.longitudinal
        }
        weights = (placement.compute_segment_weights(Component.LONGITUDINAL).sum() for placement in powers)
        total = add_samples(
            Samples(*np.multiply(power, weight))
            for power, weight in zip(powers.values(), weights, strict=True)
        )
        report.add_value(
            "power_w", float(total.value.real), float(total.error.real), bool(total.margin.real >= 0)
        )
        return replace(result, effects=report, powers=powers)

    with limit_blas_threads():
        return list(map(add_to_result, results))
