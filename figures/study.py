"""The runs behind the figures, for one of the paper's chambers."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import impedance_xde as xde
from impedance_xde.results.table import Table

CASES_DIRECTORY = Path(__file__).parent.parent / "cases"
ADAM_ITERATIONS = 600  # For each frequency. It is about what L-BFGS needs from a cold start.


class ChamberRuns:
    def __init__(self, shape: str, directory: Path, is_quick: bool) -> None:
        self.shape, self.directory, self.is_quick = shape, directory, is_quick
        self.recipe = xde.load_case(CASES_DIRECTORY / f"paper_{shape}.toml")
        if is_quick:
            reduced_settings = {"max_iterations": 10, "domain_points": 200, "boundary_points": 40}
            self.recipe = self.recipe.replace(
                frequency={"points": 3}, solver=reduced_settings, output={"fields": ["10 GHz", "10 THz"]}
            )
        self.default_case = self.recipe.replace(solver=None).replace(solver={"interpolate": False})

    def load_or_solve(self, name: str, case: xde.Case) -> xde.Result:
        """Return the stored result of `case` if there is one. An interrupted run is resumed."""
        directory = self.directory / re.sub(r"\W+", "_", f"{self.shape} {name}")
        if (directory / "run.json").exists() and (
            stored := xde.load_result(directory)
        ).case.to_json() == case.to_json():
            return stored
        print("Solving", directory.name, flush=True)
        return xde.solve(
            case, directory, resume=not (directory / "run.json").exists(), plots=False, strict=False
        )

    @cached_property
    def transfer(self) -> xde.Result:
        return self.load_or_solve("transfer", self.recipe)

    @cached_property
    def cold(self) -> xde.Result:
        return self.load_or_solve("cold", self.recipe.replace(solver={"transfer": False}))

    @cached_property
    def reference(self) -> xde.Result:
        return self.load_or_solve(
            "reference", self.default_case.replace(solver={"method": "bem", "tolerance": 1e-10})
        )

    @cached_property
    def curve(self) -> xde.Result:
        return self.load_or_solve(
            "curve", self.default_case.replace(solver={"method": "bem"}, frequency={"points": 200})
        )

    def compute_errors(self, result: xde.Result) -> np.ndarray:
        return abs(result["longitudinal"].total / self.reference["longitudinal"].total - 1)

    @cached_property
    def per_frequency(self) -> Table:
        table = Table(frequency_hz=self.reference.frequency, z_bem=self.reference["longitudinal"].total)
        for name, result in (("transfer", self.transfer), ("cold", self.cold)):
            table |= {f"z_{name}": result["longitudinal"].total, f"error_{name}": self.compute_errors(result)}
            table |= {
                f"{key}_{name}": np.array([record[key] for record in result.trained])
                for key in ("iterations", "loss", "seconds")
            }
        return table

    @cached_property
    def costs(self) -> Table:
        """The largest true error and the time of solving, without imports and files."""
        series: dict[str, tuple[dict[str, Any], list[float]]] = {
            "Gauss-Newton, dense layers": ({"formulation": "total"}, [1e-3, 1e-4, 1e-5]),
            "Gauss-Newton, multipoles": ({}, [1e-4, 1e-6, 1e-7, 1e-8]),
            "BEM": ({"method": "bem"}, [1e-4, 1e-6, 1e-8]),
            "FD": ({"method": "fd"}, [1e-4, 1e-5, 1e-6]),
        }
        if self.shape == "rectangle":
            series["Series"] = ({"method": "analytic"}, [1e-8])
        adam = {"optimizer": "adam", "max_iterations": 10 if self.is_quick else ADAM_ITERATIONS}
        runs = [
            ("L-BFGS, no transfer", self.cold),
            ("L-BFGS, transfer", self.transfer),
            ("Adam, transfer", self.load_or_solve("adam", self.recipe.replace(solver=adam))),
        ]
        for label, (settings, tolerances) in series.items():
            for tolerance in tolerances[: 1 if self.is_quick else None]:
                case = self.default_case.replace(solver=settings | {"tolerance": tolerance})
                runs.append((label, self.load_or_solve(f"{label} {tolerance:g}", case)))
        return Table(
            method=np.array([label for label, _ in runs]),
            tolerance=np.array([result.run["tolerance"] for _, result in runs]),
            error=np.array([self.compute_errors(result).max() for _, result in runs]),
            iterations=np.array(
                [sum(record["iterations"] for record in result.trained) for _, result in runs]
            ),
            seconds=np.array([sum(record["seconds"] for record in result.trained) for _, result in runs]),
        )
