"""The paper's claim in under a minute: the loss history of a small network, with and without transfer.

python -m figures.transfer
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import impedance_xde as xde

from .drawings import save_figure
from .study import CASES_DIRECTORY


def main() -> None:
    case = xde.load_case(CASES_DIRECTORY / "transfer.toml")
    reference = xde.solve(case.replace(solver=None).replace(solver={"method": "bem"}))["longitudinal"].total
    figure = Figure((7, 4), dpi=120, layout="constrained")
    axes = figure.add_subplot(yscale="log", xlabel="L-BFGS iterations, over five frequencies", ylabel="Loss")
    for label, has_transfer in (("Without transfer", False), ("With transfer", True)):
        result = xde.solve(case.replace(solver={"transfer": has_transfer}))
        iterations = [record["iterations"] for record in result.trained]
        error = abs(result["longitudinal"].total / reference - 1).max()
        print(f"{label}: {sum(iterations):,} iterations {iterations}; largest error {error:.1e}")
        history = result["history"]
        axes.plot(np.cumsum(history.iteration > 0), history.loss, label=label)
    axes.legend()
    save_figure(figure, Path(__file__).parent / "5_transfer")


if __name__ == "__main__":
    main()
