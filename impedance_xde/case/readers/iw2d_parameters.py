"""The syntax of IW2D's input files: lines of a label, a colon or a tab, and a value."""

import math
import re
from pathlib import Path
from typing import NamedTuple

from ...errors import InputError
from .files import read_text


class Parameter(NamedTuple):
    """A kind of line. `label` is IW2D's; the unit in `suffix` may be left out."""

    label: str
    suffix: str = ""
    default: str | None = None  # IW2D's value if the line is absent. None means that the line is required.


GENERAL_PARAMETERS = {
    "gamma": Parameter("Relativistic Gamma", default="479.6"),
    "length": Parameter("Impedance Length", "in m", "1"),
    "layer_count": Parameter("Number of layers", default="2"),
    "upper_layer_count": Parameter("Number of upper layers", "in the chamber wall", "2"),
    "lower_layer_count": Parameter("Number of lower layers", "in the chamber wall", "2"),
    "radius": Parameter("Layer 1 inner radius", "in mm"),
    "upper_half_gap": Parameter("Layer 1 inner half gap", "in mm"),
    "lower_half_gap": Parameter("Layer -1 inner half gap", "in mm"),
    "symmetry": Parameter("Top bottom symmetry", "(yes or no)"),
    "yokoya_factors": Parameter("Yokoya factors", "long, xdip, ydip, xquad, yquad", "1 1 1 0 0"),
    "max_order": Parameter("Maximum order of non-linear terms", default="0"),
    # These set only the names of IW2D's output files and its arithmetic.
    "machine": Parameter("Machine"),
    "comments": Parameter("Comments for the output files names"),
    "precision": Parameter("Precision of the calculation", "(default 15)"),
}
FREQUENCY_PARAMETERS = {
    "frequency_scan": Parameter("linear (1) or logarithmic (0) or both (2) frequency scan", default="0"),
    "start_exponent": Parameter("start frequency exponent", "(10^) in Hz", "2"),
    "stop_exponent": Parameter("stop frequency exponent", "(10^) in Hz", "13"),
    "step_exponent": Parameter("sampling frequency exponent", "(10^) in Hz (for linear)", "8"),
    "frequencies_per_decade": Parameter("Number of points per decade (for log)", default="10"),
    "refinement_start": Parameter("when both, fmin of the refinement", "(in THz)", "1"),
    "refinement_stop": Parameter("when both, fmax of the refinement", "(in THz)", "2"),
    "refinement_step_count": Parameter("when both, number of points in the refinement", default="100"),
    "added_frequencies": Parameter("added frequencies", "(Hz)", ""),
}
DISTANCE_PARAMETERS = {
    "distance_scan": Parameter("linear (1) or logarithmic (0) or both (2) scan in z", "for the wake", "0"),
    "distance_step": Parameter("sampling distance in m", "for the linear sampling", "0.01"),
    "distance_start": Parameter("zmin in m", "of the linear sampling", "0.01"),
    "distance_stop": Parameter("zmax in m", "of the linear sampling", "1"),
    "distances_per_decade": Parameter(
        "Number of points per decade for the logarithmic sampling", default="10"
    ),
    "distance_start_exponent": Parameter(
        "exponent (10^) of zmin", "(in m) of the logarithmic sampling", "-2"
    ),
    "distance_stop_exponent": Parameter("exponent (10^) of zmax", "(in m) of the logarithmic sampling", "6"),
    "added_distances": Parameter("added z", "(m)", ""),
}
WAKE_SOLVER_PARAMETERS = {  # These set only the accuracy of IW2D's Fourier transform.
    "error_weight": Parameter("factor weighting the longitudinal impedance error"),
    "wake_tolerance": Parameter("tolerance (in wake units) to achieve"),
    "bisection_frequency": Parameter("frequency above which the mesh bisecting is linear", "(Hz)"),
}
LAYER_PARAMETERS = {  # Each label follows "Layer N".
    "resistivity": Parameter("DC resistivity", "(Ohm.m)", "inf"),
    "relaxation_time": Parameter("relaxation time for resistivity", "(ps)", "0"),
    "permittivity": Parameter("real part of dielectric constant", default="1"),
    "loss_tangent": Parameter("dielectric tan(delta)", default="0"),
    "susceptibility": Parameter("magnetic susceptibility", default="0"),
    "permeability_cutoff": Parameter("relaxation frequency of permeability", "(MHz)", "inf"),
    "thickness": Parameter("thickness", "in mm"),
    "permittivity_file": Parameter("frequency dependent relative complex permittivity", default=""),
    "permeability_file": Parameter("frequency dependent relative complex permeability", default=""),
    "conductivity_file": Parameter("frequency dependent conductivity", default=""),
}
SUMMARY_PARAMETERS = {  # Some files repeat the layers' values as lists in SI units, which IW2D does not read.
    "all_resistivity": Parameter("Resistivities for all layers"),
    "all_relaxation_time": Parameter("Relaxation time for all layers"),
    "all_permittivity": Parameter("Dielectric constant epsilon_b for all layers"),
    "all_susceptibility": Parameter("Magnetic susceptibility chi_m=mu_r-1 for all layers"),
    "all_permeability_cutoff": Parameter("Magnetic relaxation frequency for all layers"),
}
PARAMETERS = (
    GENERAL_PARAMETERS
    | FREQUENCY_PARAMETERS
    | DISTANCE_PARAMETERS
    | WAKE_SOLVER_PARAMETERS
    | LAYER_PARAMETERS
    | SUMMARY_PARAMETERS
)
NO_LAYER = 0  # The layer number of a line that belongs to no layer. Lower layers have negative numbers.


def _normalize_label(label: str) -> str:
    return "".join(label.lower().replace("[", "(").replace("]", ")").split())


def _identify_label(label: str) -> tuple[str, int] | None:
    """Return the key in `PARAMETERS` and the layer number of `label`, or None if it is unknown."""
    label = _normalize_label(label)
    layer_match = re.fullmatch(r"layer(-?[1-9]\d{0,5})(\D.*)", label)
    for key, parameter in PARAMETERS.items():
        spellings = map(_normalize_label, (parameter.label, parameter.label + parameter.suffix))
        if key not in LAYER_PARAMETERS and label in spellings:
            return key, NO_LAYER
        if key in LAYER_PARAMETERS and layer_match and layer_match[2] in spellings:
            return key, int(layer_match[1])
    return None


class InputFile:
    """The values in the file at `path`, by their key in `PARAMETERS` and their layer number."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.values: dict[tuple[str, int], str] = {}
        for line_number, line in enumerate(map(str.strip, read_text(path).splitlines()), 1):
            label, *remainder = re.split(r"\s*:|\t", line, maxsplit=1)
            # IW2D has no comment syntax: it reads a label and a value even after a #.
            if not line or (line.startswith("#") and not _identify_label(label.lstrip("#"))):
                continue
            location = f'{path.name}, line {line_number}: "{label[:80]}"'
            if not (identifier := _identify_label(label)):
                raise InputError(
                    f"{location} is not a known label of an IW2D input file; correct or delete it"
                )
            value = "".join(remainder).strip()
            if self.values.setdefault(identifier, value) != value:
                raise InputError(f"{location} is given twice, with different values")

    def has_any(self, *keys: str) -> bool:
        """Return whether the file has a line for any of `keys`."""
        return any(key in keys for key, _ in self.values)

    def has_layer(self, layer: int) -> bool:
        """Return whether the file gives any property of `layer`."""
        return any(number == layer for _, number in self.values)

    def build_error(self, key: str, layer: int, problem: str) -> InputError:
        """Return an error that names the line of `key` and `layer`, followed by `problem`."""
        prefix = "" if layer == NO_LAYER else f"Layer {layer} "
        return InputError(f'{self.path.name}: "{prefix}{PARAMETERS[key].label}" {problem}')

    def get_string(self, key: str, layer: int = NO_LAYER) -> str:
        """Return the value of that line, or IW2D's default."""
        value = self.values.get((key, layer), PARAMETERS[key].default)
        if value is None:
            raise self.build_error(key, layer, "is missing")
        return value

    def get_numbers(self, key: str, layer: int = NO_LAYER) -> list[float]:
        text = self.get_string(key, layer)
        try:
            numbers = [float(word.lower().replace("d", "e")) for word in text.split()]
        except ValueError:
            numbers = [math.nan]
        if any(map(math.isnan, numbers)):
            raise self.build_error(key, layer, f'must be numeric, and is "{text[:40]}"')
        return numbers

    def get_number(self, key: str, layer: int = NO_LAYER) -> float:
        if len(numbers := self.get_numbers(key, layer)) != 1:
            raise self.build_error(
                key, layer, f'must be one number, and is "{self.get_string(key, layer)[:40]}"'
            )
        return numbers[0]

    def get_integer(self, key: str, minimum: int, maximum: int) -> int:
        number = self.get_number(key)
        if not (minimum <= number <= maximum and number.is_integer()):
            raise self.build_error(
                key, NO_LAYER, f"must be an integer from {minimum} to {maximum}, and is {number:g}"
            )
        return int(number)

    def is_default(self, key: str, layer: int) -> bool:
        """Return whether that numeric line is absent or has IW2D's default value."""
        return self.get_number(key, layer) == float(PARAMETERS[key].default or "nan")
