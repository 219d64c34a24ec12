"""From studies to their results."""

import logging
from collections.abc import Mapping
from functools import reduce
from itertools import islice
from operator import add

from ..errors import Rejection
from .executor import Executor
from .frequencies import resolve_spectrum
from .job import Job, JobResult
from .plan import plan_jobs
from .study import Study, StudyResult

logger = logging.getLogger(__name__)


def run_study(study: Study, executor: Executor) -> StudyResult | Rejection:
    results = run_studies({study: ""}, executor)
    return results if isinstance(results, Rejection) else results[0]


def plan_studies(studies: Mapping[Study, str]) -> list[list[Job]] | Rejection:
    """Return the jobs of each study. `studies` maps each to the prefix of its error messages."""
    plans = []
    for study, prefix in studies.items():
        if isinstance(jobs := plan_jobs(study), Rejection):
            return Rejection(prefix + jobs.reason)
        plans.append(jobs)
    return plans


def run_studies(studies: Mapping[Study, str], executor: Executor) -> list[StudyResult] | Rejection:
    """Run `studies` as one batch. It maps each to the prefix of its error messages.

    A study with automatic rows runs a second time if its spectrum shows resonances between those rows.
    """
    if isinstance(results := _run_batch(studies, executor), Rejection):
        return results
    refined = {index: study for index, result in enumerate(results) if (study := _refine_rows(result))}
    if not refined:
        return _add_effects(results, executor)
    logger.info("Adding frequencies to resolve resonances, in %d of %d designs", len(refined), len(results))
    prefixes = list(studies.values())
    repeated = _run_batch({study: prefixes[index] for index, study in refined.items()}, executor)
    if isinstance(repeated, Rejection):
        return repeated
    replacements = dict(zip(refined, repeated, strict=True))
    return _add_effects([replacements.get(index, result) for index, result in enumerate(results)], executor)


def _add_effects(results: list[StudyResult], executor: Executor) -> list[StudyResult]:
    if not any(result.study.request.fill for result in results):
        return results
    from .effects import add_effects  # It imports SciPy's optimizers and FFTs, which takes 0.1 s.

    return add_effects(results, executor.progress)


def _run_batch(studies: Mapping[Study, str], executor: Executor) -> list[StudyResult] | Rejection:
    if isinstance(plans := plan_studies(studies), Rejection):
        return plans
    if isinstance(job_results := executor.run_jobs([job for jobs in plans for job in jobs]), Rejection):
        return job_results
    remaining = iter(job_results)
    return [
        _combine_results(study, jobs, list(islice(remaining, len(jobs))))
        for study, jobs in zip(studies, plans, strict=True)
    ]


def _combine_results(study: Study, jobs: list[Job], results: list[JobResult]) -> StudyResult:
    placements = (placement for job in jobs for placement in job.placements)
    contributions = (contribution for result in results for contribution in result.contributions)
    return StudyResult(
        study,
        reduce(add, (result.response for result in results)),
        dict(zip(placements, contributions, strict=True)),
        [result.solver_report for result in results if result.solver_report],
    )


def _refine_rows(result: StudyResult) -> Study | None:
    """Return the study with further rows, if its automatic ones miss a resonance."""
    request, spectrum = result.study.request, result.response.lossy_spectrum
    if not (result.study.has_automatic_rows and spectrum):
        return None
    duration = bunch.band_duration if (bunch := request.bunch) else None
    frequency = resolve_spectrum(
        request.frequency,
        spectrum,
        request.reported_components,
        duration,
    )
    return result.study.with_frequencies(frequency) if len(frequency) > len(request.frequency) else None
