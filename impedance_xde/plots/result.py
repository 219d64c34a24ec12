"""All the figures of a result."""

from collections.abc import Iterator
from pathlib import Path

from matplotlib.figure import Figure

from ..impedance.timing import WakeKind
from ..results.data import ResultData
from .heat import draw_heat
from .history import draw_history
from .impedance import draw_impedance
from .ring import draw_along_ring, draw_budget
from .scan import draw_curves, draw_scan
from .sections import draw_fields
from .stability import draw_chromaticity, draw_equilibrium, draw_mode_coupling
from .wakes import draw_potentials, draw_wakes


def draw_result(result: ResultData, directory: Path) -> None:
    """Write every figure of `result` into `directory`, with the result's caveats as its title."""
    for name, figure in _generate_figures(result):
        if caveats := result.run["caveats"]:
            figure.suptitle(" ".join(caveats), fontsize="medium")
        figure.savefig(directory / f"{name}.png")


def _generate_figures(result: ResultData) -> Iterator[tuple[str, Figure]]:
    if result.case.scan:
        yield "scan", draw_scan(result)
        if len(set(result.frequency)) > 1:
            yield "impedance", draw_curves(result)
        return
    yield "impedance", draw_impedance(result)
    if "history" in result.tables and result["history"].loss.any():
        yield "iterations", draw_history(result)
    if result.fields:
        yield "fields", draw_fields(result)
    for kind, draw in ((WakeKind.WAKE, draw_wakes), (WakeKind.POTENTIAL, draw_potentials)):
        if kind in result.get_response().wakes:
            yield kind, draw(result)
    for name, draw in {
        "heat": draw_heat,
        "mode_coupling": draw_mode_coupling,
        "chromaticity": draw_chromaticity,
        "equilibrium": draw_equilibrium,
    }.items():
        if name in result.tables:
            yield name, draw(result)
    if "budget" in result.tables:
        yield "budget", draw_budget(result)
        if result.case.has_pipe:
            yield "ring", draw_along_ring(result)
