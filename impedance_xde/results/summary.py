"""Text summaries of a result and of a comparison, for the terminal."""

from collections.abc import Iterator

import numpy as np

from ..devices.pipe.shape_factors import ShapeFactors
from ..physics.components import DIPOLAR, LOSSY_PARTS, MAIN_COMPONENTS, Component, Part
from .comparison import Comparison
from .data import ResultData
from .effects_summary import summarize_budget_table, summarize_effects
from .table import Table

MAX_LISTED_ITEMS = 3
SCAN_METRIC_PREFIXES = (
    *("growth_rate", "threshold_current", "mode_coupling_intensity", "power_w"),
    *("loss_factor", "kick_factor_dipolar", "equilibrium_bunch_length", "coherent_tune_shift"),
)
SI_PREFIXES = {-5: "f", -4: "p", -3: "n", -2: "u", -1: "m", 0: "", 1: "k", 2: "M", 3: "G", 4: "T", 5: "P"}


def format_with_prefix(value: float, unit: str) -> str:
    """Return `value` to four digits, with the SI prefix that suits it on `unit`."""
    power = int(np.clip(np.log10(abs(value) * 1.0001) // 3, -5, 5)) if value else 0
    return f"{value / 1000.0**power:.4g} {SI_PREFIXES[power]}{unit}"


def summarize_result(result: ResultData, shape: ShapeFactors | None) -> Iterator[str]:
    """Yield the summary lines of `result`, with the Laslett and Yokoya factors of `shape` if given."""
    run = result.run
    gammas = result.case.beam.gammas
    statistics = f"{len(result.trained)} solved"
    if result.is_trained:
        statistics += f" in {sum(record['iterations'] for record in result.trained)} iterations"
    statistics += f", {run['seconds']:.2f} s"
    status = _format_tolerance_status(result)
    yield f"{run['method']}: {len(result.frequency)} rows, {statistics}; tolerance {status}"
    if result.case.scan:
        yield from _summarize_scan(result)
        yield from run["notes"]
        return
    if len(gammas) > 1:
        yield f"{len(gammas)} energies; the figures below are for gamma = {gammas[0]:.6g}"
    frequency = result.sweep_frequency
    lowest_row = int(frequency.argmin())
    for component in result.components:
        for row in dict.fromkeys([lowest_row, int(frequency.argmax())]):
            yield _format_impedance_row(result, component, row)
    if result.has_space_charge and result.length:
        space_charge = (
            f"g-factor {result.g_factor()[lowest_row]:.5g}, Im Z/n {result.z_over_n()[lowest_row]:.5g} Ohm"
        )
        yield f"Space charge at {format_with_prefix(frequency[lowest_row], 'Hz')}: {space_charge}"
    for name, factor in result.bunch_factors.items():
        component = Component(name)
        label = f"Kick factor, {name}" if component.is_transverse else "Loss factor"
        parts = ", ".join(f"{part} {factor[part] + 0:.5g}" for part in Part if part in factor)
        error = _format_error(
            factor["error"], factor.get("model_error", np.nan if Part.WALL in factor else 0)
        )
        yield f"{label}: {parts} {component.wake_unit} {error}"
    if "budget_summary" in result.tables:
        yield from summarize_budget_table(result["budget_summary"])
    elif "budget" in result.tables:
        yield from _summarize_budget(result)
    if result.effects:
        yield from summarize_effects(result.effects)
    if shape:
        yield f"Shape, against a round pipe of radius {format_with_prefix(shape.distance, 'm')} (by BEM):"
        yield f"  Laslett {_format_shape_factors(shape.laslett, shape.indirect_error)}"
        yokoya: dict[str, float] = {name: shape.yokoya[name] for name in MAIN_COMPONENTS}
        yield f"  Yokoya  {_format_shape_factors(yokoya, shape.yokoya_error)}"
    yield from run["notes"]


def select_scan_metrics(table: Table) -> dict[str, np.ndarray]:
    """Return the main figures of `scan.csv`, by importance. If any of them varies, only those that do."""
    metrics = {
        name: values
        for prefix in SCAN_METRIC_PREFIXES
        for name, values in table.items()
        if name.startswith(prefix) and f"{name}_error" in table and not np.isnan(values).all()
    }
    return {
        name: values for name, values in metrics.items() if not np.allclose(values, values[0], 1e-6, 0)
    } or metrics


def _summarize_scan(result: ResultData) -> Iterator[str]:
    """Yield the minimum and maximum of each metric of a scan, with the scanned values at each."""
    table = result["scan"]
    interpolated_count = len(table.solved) - int(table.solved.sum())
    yield f"{len(table.solved)} combinations" + f", of which {interpolated_count} are interpolated" * bool(
        interpolated_count
    )
    metrics = select_scan_metrics(table)
    for component in result.components:
        _, first_rows = np.unique(result[component].combination, return_index=True)
        metrics[f"|{component}| at the first frequency ({component.unit})"] = abs(
            result[component].total[first_rows]
        )
    for name, values in metrics.items():
        yield name
        for row in dict.fromkeys([np.nanargmin(values), np.nanargmax(values)]):
            cells = (f"{key} = {format_cell(table[key][row].item())}" for key in result.case.scan_values)
            yield f"  {values[row]:>12.5g} at {', '.join(cells)}"


def format_cell(value: float | str) -> str:
    """Return the scanned `value` as text, with four digits if it is a number."""
    return value if isinstance(value, str) else f"{value:.4g}"


def _summarize_budget(result: ResultData) -> Iterator[str]:
    """Yield the pipes with the largest lossy parts. Space charge is omitted, since it scales with length."""
    table = result["budget"]
    for component in (
        candidate for candidate in result.components if candidate in (Component.LONGITUDINAL, *DIPOLAR)
    ):
        if lossy := [table[key] for part in LOSSY_PARTS if (key := f"{component}_{part}") in table]:
            modulus = abs(np.sum(lossy, axis=0))
            for frequency in dict.fromkeys([table.frequency_hz.min(), table.frequency_hz.max()]):
                rows = np.flatnonzero(table.frequency_hz == frequency)
                if total := modulus[rows].sum():
                    ranked_rows = rows[np.argsort(-modulus[rows])[:MAX_LISTED_ITEMS]]
                    fractions = "; ".join(
                        f"{table.pipe[row]} {modulus[row] / total:.0%}" for row in ranked_rows
                    )
                    frequency_label = format_with_prefix(frequency, "Hz")
                    yield f"Largest {component} at {frequency_label}, space charge apart: {fractions}"


def _format_tolerance_status(result: ResultData) -> str:
    missed = result.run["missed_wakes"]
    if result.missed or not missed:
        return f"{result.run['tolerance']:g} {'met' if result.converged else 'MISSED'}"
    return f"{result.run['tolerance']:g} met in the impedance, and MISSED in {', '.join(missed)}"


def _format_impedance_row(result: ResultData, component: Component, row: int) -> str:
    table = result[component]
    z = table.total[row] + 0  # Adding 0 converts -0 to 0.
    frequency_label = format_with_prefix(result.frequency[row], "Hz")
    line = f"  {component:<15}{frequency_label:>10}  {z.real:>13.6g} {z.imag:>+13.6g}j {component.unit:<6}"
    model_error = table.model_error[row] if "model_error" in table else 0
    return f"{line} {_format_error(table.error[row], model_error)}"


def _format_error(error: float, model_error: float) -> str:
    """Return the sum of the numerical `error` and `model_error` as text. A NaN `model_error` is unknown."""
    if np.isnan(model_error):
        return f"+/- {error:.1g} (and an unknown model error)"
    return f"+/- {error + model_error:.1g}" + (
        f", of which the model {model_error:.1g}" if model_error else ""
    )


def _format_shape_factors(values: dict[str, float], error: float) -> str:
    """Return `values` by name, rounded to the decimals that their absolute `error` allows."""
    digits = int(np.clip(-np.log10(error + 1e-9), 1, 4))
    return ", ".join(f"{name} {round(value, digits) + 0:.{digits}f}" for name, value in values.items())


def summarize_comparison(comparison: Comparison) -> Iterator[str]:
    """Yield the run time of each method in `comparison`, and the difference of each pair."""
    yield f"{'method':<16}{'seconds':>9}  tolerance"
    for method, result in comparison.results.items():
        yield f"{method:<16}{comparison.seconds[method]:>9.3f}  {_format_tolerance_status(result)}"
    for method, reason in comparison.skipped.items():
        yield f"{method:<16}  skipped: {reason}"
    yield ""
    yield f"{'pair':<16}{'relative difference':>21}{'over their errors':>19}"
    for difference in comparison.differences:
        pair = " - ".join(difference.methods)
        yield f"{pair:<16}{difference.relative:>21.1e}{difference.over_errors:>19.2g}"
    for audit in comparison.audits:
        yield ""
        yield (
            f"The network's relative residual at {format_with_prefix(audit.frequency, 'Hz')}: "
            f"{audit.by_autodiff:.3e} by DeepXDE's autodiff, {audit.by_optimizer:.3e} by the optimizer"
        )
