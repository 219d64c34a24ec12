"""Both formats that Xwakes reads: the IW2D directory, and the HEADTAIL table that it uses for tracking."""

from collections.abc import Iterator

from . import headtail, iw2d
from .request import ExportRequest, File, Omission


def generate_files(request: ExportRequest) -> Iterator[File | Omission]:
    """Yield the IW2D files of `request.result`, and the HEADTAIL table if the case has a `[wake]`."""
    if iw2d.list_components(request):
        yield from iw2d.generate_files(request)
    if request.result.case.wake:
        yield from headtail.generate_files(request)
