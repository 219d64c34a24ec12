"""All effects of a machine's impedance on a fill, apart from the power. The manual defines each key."""

from collections.abc import Callable

from ..fill.fill import Fill
from ..impedance.broadband import BroadbandImpedance
from .haissinski import report_equilibrium
from .longitudinal import report_coupled_bunch_growth, report_microwave_threshold
from .mode_coupling import report_mode_coupling
from .report import PLANE_NAMES, EffectsReport
from .rigid import compute_z_over_n, report_rigid_effects, select_dipolar_lines, sum_rigid_modes
from .transverse import TransverseStability

STEP_COUNT = 3  # One for each plane.
LONGITUDINAL_KEYS = ("growth_rate_z_per_s", "equilibrium_bunch_length_m", "microwave_intensity")


def compute_effects(
    impedance: BroadbandImpedance, fill: Fill, has_curves: bool, finish_step: Callable[[], None]
) -> EffectsReport:
    """With `has_curves`, it also tabulates the modes against intensity and chromaticity."""
    report = EffectsReport()
    report.values |= {
        "revolution_frequency_hz": fill.revolution_frequency,
        "current_a": fill.current,
        "synchrotron_tune": fill.synchrotron_tune,
        "transverse_model": "mode coupling" if fill.synchrotron_tune else "weak beam",
        "modes_are_of_a_full_ring": False,
    }
    report.add_parts("effective_z_over_n_ohm", compute_z_over_n(impedance, fill))
    for plane in range(len(PLANE_NAMES)):
        _report_transverse_effects(report, impedance, fill, plane, has_curves)
        finish_step()
    if missing := [
        f"fill.{key}"
        for key, value in {"slip_factor": fill.slip_factor, "synchrotron_tune": fill.synchrotron_tune}.items()
        if not value
    ]:
        keys = LONGITUDINAL_KEYS + ("threshold_current_z_a",) * bool(fill.damping_times)
        report.missing_inputs |= dict.fromkeys(keys, " and ".join(missing))
    else:
        report_coupled_bunch_growth(report, impedance, fill)
        report_equilibrium(report, impedance, fill)
        report_microwave_threshold(report, impedance, fill)
    finish_step()
    return report


def _report_transverse_effects(
    report: EffectsReport, impedance: BroadbandImpedance, fill: Fill, plane: int, has_curves: bool
) -> None:
    lines = select_dipolar_lines(impedance, fill, plane, fill.slot_count)
    rigid_modes = sum_rigid_modes(lines, plane)
    stability = TransverseStability(lines, plane, rigid_modes)
    stability.report_fastest_mode(report, report_rigid_effects(report, impedance, fill, plane, rigid_modes))
    if fill.damping_times:
        stability.report_threshold_current(report, fill.damping_times[plane])
    if fill.synchrotron_tune:
        report_mode_coupling(report, impedance, fill, plane, has_curves)
    else:
        report.missing_inputs[f"mode_coupling_intensity_{PLANE_NAMES[plane]}"] = "fill.synchrotron_tune"
    if has_curves and fill.slip_factor:
        stability.report_chromaticity_curve(report)
    elif has_curves:
        report.missing_inputs["chromaticity.csv"] = "fill.slip_factor"
