"""Writing a result for a tracking code."""

import re
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path

from ..case.ranges import convert_to_seconds, parse_time_or_length
from ..case.table import match_name
from ..errors import InputError
from ..exports.contents import CONTENTS, write_export
from ..exports.request import ExportRequest, File, Omission
from ..exports.targets import RESAMPLING_TARGETS, TARGETS, WAKE_ONLY_TARGETS
from ..results.data import ResultData
from .completion import add_spectrum, resolve_factor_rows, resolve_rows


def export(
    result: ResultData,
    target: str,
    out: str | PathLike[str],
    name: str = "impxde",
    slice_length: float | str | None = None,
) -> dict[Path, str]:
    """Write the files that `target` reads into the directory `out`, and return a description of each.

    `slice_length` is the tracking code's, as a time or a length. A bare number is in seconds.
    """
    try:
        target = match_name(target, TARGETS)
    except ValueError as error:
        raise InputError(f"--to: {error}") from None
    result.get_response()
    slice_duration = _parse_slice_length(slice_length, result)
    stored_row_count = len(set(result.sweep_frequency))
    result = add_spectrum(result)
    label = re.sub(r"[^\w-]+", "_", name) or "_"
    if target not in WAKE_ONLY_TARGETS:
        result = resolve_rows(result)
    result, outputs = _generate_outputs(ExportRequest(result, target, label, slice_duration))
    files = [item for item in outputs if isinstance(item, File)]
    caveats = list(
        dict.fromkeys(f"No {item.name}: {item.reason}." for item in outputs if isinstance(item, Omission))
    )
    if not files:
        raise InputError(" ".join(caveats) or f"{target} takes none of these components without a [wake]")
    if added_row_count := len(set(result.sweep_frequency)) - stored_row_count:
        caveats.append(
            f"{added_row_count} frequencies were added, to resolve the resonances and the bunch's band."
        )
    caveats += result.run["caveats"]
    if not result.converged:
        caveats.append("The run missed its tolerance; see the errors of the result.")
    directory = Path(out)
    write_export(directory, f"[{target} {label}]", files, caveats)
    written = {directory / file.name: file.description for file in files}
    return written | {directory / CONTENTS: " ".join(caveats)} if caveats else written


def _generate_outputs(request: ExportRequest) -> tuple[ResultData, list[File | Omission]]:
    """Return the result at the rows that its bunch factors need, and the outputs of `request.target`."""
    generate = TARGETS[request.target]
    if request.target in RESAMPLING_TARGETS:
        with suppress(InputError):  # The second attempt raises it again, unless further rows fix it.
            return request.result, list(generate(request))
    if request.target not in WAKE_ONLY_TARGETS:
        request = replace(request, result=resolve_factor_rows(request.result))
    return request.result, list(generate(request))


def _parse_slice_length(slice_length: float | str | None, result: ResultData) -> float | None:
    """Return `slice_length`, a time or a length, in seconds."""
    if slice_length is None:
        return None
    try:
        seconds = convert_to_seconds(parse_time_or_length(slice_length), result.case.speed)
    except ValueError as error:
        raise InputError(f"--slice: {error}") from None
    if not 0 < seconds <= result.case.last_wake_time:
        raise InputError(
            "--slice: must be above 0, and shorter than the case's [wake] of "
            f"{result.case.last_wake_time:.3g} s, "
            f"but is {seconds:.3g} s; a bare number is in seconds"
        )
    return seconds
