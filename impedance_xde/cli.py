"""The `impxde` command. Each command imports what it needs, so that help and input errors are quick."""

import gc
import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import Annotated, NoReturn

import typer

import impedance_xde as xde

from .errors import InputError

EXIT_BAD_INPUT, EXIT_TOLERANCE_MISSED, EXIT_INTERRUPTED = 2, 3, 130
SHAPE_TOLERANCE = 1e-3  # Enough for the digits that the summary prints.

app = typer.Typer(
    help="The impedance of an accelerator beam pipe, by a physics-informed neural network on DeepXDE and "
    "TensorFlow, or faster by boundary elements (--method bem), which also solve real materials.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
CaseFile = Annotated[Path, typer.Argument(metavar="CASE", help="A TOML case file.")]


def _exit_with_error(message: object, status: int) -> NoReturn:
    typer.echo(f"impxde: {message}", err=True)
    raise typer.Exit(status)


@contextmanager
def _report_errors(resume_hint: str = "") -> Iterator[None]:
    """Convert input errors, write errors and interrupts to one line on standard error and an exit status.

    `resume_hint` is appended to the message of a write error or an interrupt.
    """
    try:
        yield
    except InputError as error:
        _exit_with_error(error, EXIT_BAD_INPUT)
    except KeyboardInterrupt:
        _exit_with_error(f"interrupted{resume_hint}", EXIT_INTERRUPTED)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        _exit_with_error(
            f"cannot write {error.filename or 'the result'}: {reason}{resume_hint}", EXIT_BAD_INPUT
        )


@contextmanager
def _open_progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    """Yield a progress callback, or None if standard error is not a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False, redirect_stderr=False
    ) as bar:
        task = bar.add_task("Planning", total=None)
        yield lambda done, planned: bar.update(task, description="Solving", completed=done, total=planned)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"impxde {xde.__version__}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def _configure_logging(verbosity: int) -> int:
    """Log to standard error: each choice of method with `--verbose`, and each solve if it is given twice."""
    if verbosity:
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("impxde: %(message)s"))
        logger = logging.getLogger(__package__)
        logger.handlers = [handler]
        logger.setLevel(logging.INFO if verbosity == 1 else logging.DEBUG)
    return verbosity


Verbosity = Annotated[
    int,
    typer.Option(
        "--verbose",
        "-v",
        count=True,
        callback=_configure_logging,
        show_default=False,
        metavar="",
        help="Log each choice of method; twice, each solve.",
    ),
]


@app.command()
def run(
    case_file: CaseFile,
    out: Annotated[
        Path | None, typer.Option(help="The result directory. Default: results/<case name>.")
    ] = None,
    method: Annotated[str | None, typer.Option(help="A method, such as bem, instead of the case's.")] = None,
    plots: Annotated[bool, typer.Option(help="Draw the result.")] = True,
    resume: Annotated[bool, typer.Option("--resume", help="Continue an interrupted run.")] = False,
    jobs: Annotated[
        int | None,
        typer.Option(
            min=1, max=1024, help="Local processes for a machine or a scan. Default: up to 4, if long."
        ),
    ] = None,
    scheduler: Annotated[str | None, typer.Option(help="A Dask cluster for a machine or a scan.")] = None,
    verbose: Verbosity = 0,
) -> None:
    """Solve a case and write its result directory."""
    with _report_errors("; any earlier result is intact, and --resume continues this run"):
        case = xde.load_case(case_file)
        out = out or Path("results", case_file.stem)
        case = case.replace(solver={"method": method}) if method else case
        from .results.summary import summarize_result

        with _open_progress_bar() as progress:
            result = xde.solve(
                case,
                out,
                resume=resume,
                plots=plots,
                jobs=jobs,
                scheduler=scheduler,
                progress=progress,
                strict=False,
            )
        shape = result.shape_factors(SHAPE_TOLERANCE) if result.has_shape_factors else None
        typer.echo("\n".join([*summarize_result(result, shape), f"Written to {out}"]))
        if not result.converged:
            _exit_with_error(xde.ToleranceMissed(result), EXIT_TOLERANCE_MISSED)


@app.command()
def compare(
    case_file: CaseFile,
    out: Annotated[
        Path | None,
        typer.Option(help="The directory for the table and plot. Default: results/<case name>-compare."),
    ] = None,
    verbose: Verbosity = 0,
) -> None:
    """Solve a case by every method that applies, and tabulate differences and times."""
    with _report_errors():
        comparison = xde.compare(xde.load_case(case_file))
        from .plots.comparison import draw_comparison
        from .results.summary import summarize_comparison

        lines = list(summarize_comparison(comparison))
        typer.echo("\n".join(lines))
        out = out or Path("results", f"{case_file.stem}-compare")
        out.mkdir(parents=True, exist_ok=True)
        (out / "comparison.txt").write_text("\n".join([*lines, ""]), encoding="utf-8")
        draw_comparison(comparison).savefig(out / "comparison.png")
        typer.echo(f"Written to {out}")
        if not comparison.agrees:
            _exit_with_error(
                "two methods differ by more than their errors allow, or the audit of the network has failed",
                EXIT_TOLERANCE_MISSED,
            )
        for result in comparison.results.values():
            if not result.converged:
                _exit_with_error(
                    f"{result.run['method']}: {xde.ToleranceMissed(result)}", EXIT_TOLERANCE_MISSED
                )


@app.command()
def check(
    case_file: CaseFile,
    out: Annotated[
        Path | None, typer.Option(help="The image file. Default: results/<case name>-check.png.")
    ] = None,
) -> None:
    """Validate a case and draw its materials and beam to scale, without solving."""
    with _report_errors():
        case = xde.load_case(case_file)
        out = out or Path("results", f"{case_file.stem}-check.png")
        from .api.solve import prepare_task
        from .case.build_scan import LabelledScan
        from .plots.sections import draw_chambers

        if isinstance(study := prepare_task(case), LabelledScan):
            typer.echo(f"{len(study.scan.designs)} combinations. The first:")
            study = next(iter(study.scan.designs.values()))
        pipes = [placement for placement in study.placements if placement.device.is_distributed]
        for name, pipe in {placement.name: placement.device.model for placement in pipes}.items():
            size = 1e3 * pipe.section.outline.size
            length = sum(placement.length for placement in pipes if placement.name == name)
            typer.echo(
                f"{name}: {size.real:.5g} mm by {size.imag:.5g} mm, {length:.5g} m long; "
                f"the wall is {1e3 * pipe.wall_distance:.5g} mm from the beam"
            )
        for entry in case.named_entries:
            if entry.is_lumped:
                typer.echo(f"{entry.name}: lumped, count {entry.count or 1}")
        out = out if out.suffix.lower() in (".png", ".pdf", ".svg") else out / "check.png"
        out.parent.mkdir(parents=True, exist_ok=True)
        draw_chambers(pipes, case.beam).savefig(out)
        typer.echo(f"The case is valid. Drawn in {out}")


@app.command()
def init(
    example: Annotated[str, typer.Argument(help="Which example; an unknown name lists them.")] = "starter",
    source: Annotated[
        Path | None, typer.Option("--from", help="An IW2D input file, instead of an example.")
    ] = None,
) -> None:
    """Write a commented case to start from, in the current directory."""
    with _report_errors():
        files = _convert_iw2d_input(source) if source else _read_example_files(example)
        if existing := [name for name in files if Path(name).exists()]:
            raise InputError(f"{existing[0]} exists already; rename or remove it first")
        for name, content in files.items():
            Path(name).write_bytes(content)
        case_file = next(name for name in files if name.endswith(".toml"))
        typer.echo(f"Wrote {' and '.join(sorted(files))}. Next: impxde run {case_file}")


def _read_example_files(example: str) -> dict[str, bytes]:
    """Return the contents of the packaged files of `example`, by file name."""
    files = {file.name: file for file in resources.files("impedance_xde_cases").iterdir() if file.is_file()}
    examples = sorted(name.removesuffix(".toml") for name in files if name.endswith(".toml"))
    example = example.lower().removesuffix(".toml")
    if example not in examples:
        raise InputError(f'unknown example "{example}"; choose from {", ".join(examples)}')
    return {name: file.read_bytes() for name, file in files.items() if Path(name).stem == example}


def _convert_iw2d_input(source: Path) -> dict[str, bytes]:
    """Return the contents of the case file for the IW2D input file `source`, by file name."""
    import tomli_w

    from .case.readers.iw2d import read_iw2d

    tables = read_iw2d(source)
    xde.Case(**tables)
    return {f"{source.stem}.toml": f"# From an IW2D input file.\n\n{tomli_w.dumps(tables)}".encode()}


@app.command()
def materials() -> None:
    """List the built-in materials, with their sources."""
    from .physics.catalogue import CATALOGUE

    for name, (material, source) in CATALOGUE.items():
        typer.echo(f"{name:<17}{'' if material.name else material}\n{'':<17}{source}")


@app.command()
def export(
    result_directory: Annotated[Path, typer.Argument(metavar="DIR", help="A result directory.")],
    to: Annotated[
        str, typer.Option(help="A tracking code or format, such as xwakes; an unknown name lists them.")
    ],
    out: Annotated[Path | None, typer.Option(help="Where to write. Default: DIR/<target>.")] = None,
    slice_length: Annotated[
        str | None,
        typer.Option(
            "--slice",
            help='The slices of the tracking code, as in "1 ps" or "0.3 mm". Default: from the case.',
        ),
    ] = None,
    verbose: Verbosity = 0,
) -> None:
    """Write a stored result for a tracking code."""
    with _report_errors():
        result = xde.load_result(result_directory)
        out = out or result_directory / to.lower()
        written = xde.export(result, to, out, result_directory.resolve().name, slice_length)
        typer.echo("\n".join(f"{path}: {description}" for path, description in written.items()))


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(20_000)  # Imports make millions of objects and no garbage.
    try:
        app()
    finally:
        gc.freeze()  # This skips the garbage collection of those objects at exit.
