"""Regenerate every figure, with its numbers beside it.

python -m figures [--quick]
"""

from pathlib import Path
from typing import Annotated

import typer

from . import drawings
from .study import ChamberRuns

FIGURES_DIRECTORY = Path(__file__).parent


def main(
    quick: Annotated[
        bool, typer.Option(help="Three frequencies and few iterations, into figures/quick.")
    ] = False,
) -> None:
    """Finished runs are kept in figures/runs and reused; delete that directory to train afresh."""
    output_directory = FIGURES_DIRECTORY / "quick" if quick else FIGURES_DIRECTORY
    chambers = [ChamberRuns(shape, output_directory / "runs", quick) for shape in ("ellipse", "rectangle")]
    for runs in chambers:
        runs.per_frequency.write(output_directory / f"{runs.shape}_frequencies.csv")
        runs.costs.write(output_directory / f"{runs.shape}_costs.csv")
        drawings.save_figure(drawings.draw_impedance(runs), output_directory / f"2_impedance_{runs.shape}")
        drawings.save_figure(drawings.draw_iterations(runs), output_directory / f"3_iterations_{runs.shape}")
    drawings.save_figure(drawings.draw_network(), output_directory / "1_network")
    drawings.save_figure(
        drawings.draw_error_against_time(chambers), output_directory / "4_error_against_time"
    )


if __name__ == "__main__":
    typer.run(main)
