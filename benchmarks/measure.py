"""Timing of two programs in alternation, and the ratio of their times."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Cost(NamedTuple):
    seconds: float
    megabytes: float | None = None


Measurement = Callable[[], Cost]


def time_function(function: Callable[..., Any], *arguments: Any) -> Measurement:
    """Return a measurement of `function(*arguments)` in this process, without the time of imports."""

    def measure_cost() -> Cost:
        start_time = time.perf_counter()
        function(*arguments)
        return Cost(time.perf_counter() - start_time)

    return measure_cost


# A child's peak memory starts at its parent's, so a small intermediate process measures it.
_MEASURE_SOURCE = """
import resource, subprocess, sys, time
start_time = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def time_python_process(*arguments: object) -> Measurement:
    """Return a measurement of a new Python process with the command line `arguments`."""

    def measure_cost() -> Cost:
        command = [sys.executable, "-c", _MEASURE_SOURCE, sys.executable, *map(str, arguments)]
        environment = os.environ | {"DDE_BACKEND": "tensorflow"}
        return Cost(*map(float, subprocess.check_output(command, env=environment).split()))

    return measure_cost


def write_case(path: Path, tables: dict[str, Any]) -> Path:
    def format_value(value: Any) -> str:
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key} = {format_value(item)}" for key, item in value.items()) + "}"
        return f"[{', '.join(map(format_value, value))}]" if isinstance(value, list) else json.dumps(value)

    path.write_text("".join(f"{name} = {format_value(table)}\n" for name, table in tables.items() if table))
    return path


def time_impxde_run(directory: Path, tables: dict[str, Any], *options: str) -> Measurement:
    """Return a measurement of `impxde run` with `options`, on a case of `tables` written to `directory`."""
    path = write_case(directory / f"case_{len(list(directory.glob('*.toml')))}.toml", tables)
    return time_python_process("-m", "impedance_xde", "run", path, "--out", path.with_suffix(""), *options)


def print_table_header(title: str, subject: str, baseline: str) -> None:
    print(f"\n### {title}\n\n| Job | {subject} | {baseline} | Ratio (range) |\n|---|---|---|---|", flush=True)


def print_comparison(job: str, subject: Measurement, baseline: Measurement, rounds: int) -> None:
    """Print one table row with the median costs of `subject` and `baseline` over `rounds` runs of each."""
    costs = [(subject(), baseline()) for _ in range(rounds)]
    ratios = [left.seconds / right.seconds for left, right in costs]

    def format_cost(index: int) -> str:
        seconds, megabytes = np.median([pair[index].seconds for pair in costs]), costs[-1][index].megabytes
        return f"{seconds:.3g} s" + (f", {megabytes:.0f} MB" if megabytes else "")

    ratio_range = f" ({min(ratios):.2g} to {max(ratios):.2g})" if rounds > 1 else ""
    print(
        f"| {job} | {format_cost(0)} | {format_cost(1)} | **{np.median(ratios):.2g}**{ratio_range} |",
        flush=True,
    )
