"""The targets of an export, each with the function that yields its files."""

from collections.abc import Callable, Iterator

from . import blond, elegant, headtail, iw2d, mbtrack2, xwakes
from .request import ExportRequest, File, Omission

TARGETS: dict[str, Callable[[ExportRequest], Iterator[File | Omission]]] = {
    "iw2d": iw2d.generate_files,
    "xwakes": xwakes.generate_files,
    "mbtrack2": mbtrack2.generate_files,
    "headtail": headtail.generate_files,
    "blond": blond.generate_files,
    "elegant": elegant.generate_files,
}
WAKE_ONLY_TARGETS = {"headtail"}
# These resample the rows and extrapolate them to 0 Hz, so they get further rows only if their table fails.
RESAMPLING_TARGETS = {"elegant"}
