"""Converts an IW2D input file, round or flat, for impedances or wakes, into the tables of a case."""

import math
from enum import IntEnum
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...physics.components import MAIN_COMPONENTS
from ..table import Keys
from .iw2d_parameters import (
    DISTANCE_PARAMETERS,
    FREQUENCY_PARAMETERS,
    NO_LAYER,
    PARAMETERS,
    WAKE_SOLVER_PARAMETERS,
    InputFile,
)

MAX_SCAN_POINTS = 1_000_000
MAX_LAYER_COUNT = 1000
MAX_EXPONENT = 30
MAX_ORDER = 2  # Of the dipolar and quadrupolar terms.
SYMMETRY_VALUES = {"yes": True, "y": True, "1": True, "no": False, "n": False, "0": False}
LOWER_PLATE_KEYS = ("lower_layer_count", "lower_half_gap")
FLAT_KEYS = ("upper_layer_count", "upper_half_gap", *LOWER_PLATE_KEYS)
# IW2D stops if a layer has the first parameter together with any of the others.
EXCLUSIVE_KEYS = {
    "loss_tangent": ("resistivity", "relaxation_time"),
    "permittivity_file": ("resistivity", "relaxation_time", "permittivity", "loss_tangent"),
    "permeability_file": ("susceptibility", "permeability_cutoff"),
}
# The size in SI units of each layer parameter that a line "... for all layers" repeats.
SUMMARY_UNITS = {
    "resistivity": 1.0,
    "relaxation_time": 1e-12,
    "permittivity": 1.0,
    "susceptibility": 1.0,
    "permeability_cutoff": 1e6,
}


class ScanType(IntEnum):
    LOGARITHMIC = 0
    LINEAR = 1
    BOTH = 2


def read_iw2d(path: Path) -> Keys:
    """Return the tables of the case that the file at `path` describes.

    The names of material files in them resolve from the working directory.
    """
    source = InputFile(path)
    if not source.has_any("radius", *FLAT_KEYS):
        raise InputError(
            f'{path.name} is not an IW2D input file: it has no line "Layer 1 inner radius" '
            'or "Layer 1 inner half gap"'
        )
    source.get_integer("max_order", 0, MAX_ORDER)
    _validate_summaries(source)
    chamber, wall, offset = _convert_round(source) if source.has_any("radius") else _convert_flat(source)
    beam: Keys = {"profile": "point", "gamma": source.get_number("gamma")}
    if offset:
        beam["offset"] = ["0 mm", f"{offset:.12g} mm"]
    tables: Keys = {"chamber": chamber, "beam": beam, "wall": wall}
    has_frequencies = source.has_any(*FREQUENCY_PARAMETERS)
    has_wake = source.has_any(*DISTANCE_PARAMETERS) or (
        source.has_any(*WAKE_SOLVER_PARAMETERS) and not has_frequencies
    )
    if has_frequencies or not has_wake:
        tables["frequency"] = _convert_frequencies(source)
    if has_wake:
        tables["wake"] = {"values": [f"{distance:.12g} m" for distance in _convert_distances(source)]}
    components = [component.value for component in MAIN_COMPONENTS] + (
        ["constant_y"] if "lower_layers" in wall else []
    )
    return tables | {"output": {"components": components, "length": source.get_number("length")}}


def _convert_round(source: InputFile) -> tuple[Keys, Keys, float]:
    """Return the tables `chamber` and `wall` of a round input, and the beam's vertical offset in mm."""
    for key in FLAT_KEYS:
        if source.has_any(key):
            raise source.build_error(key, NO_LAYER, "is for a flat chamber, and the file gives a radius")
    if not _is_symmetric(source):
        raise source.build_error(
            "symmetry", NO_LAYER, "must be yes in a round chamber, which has no lower layers"
        )
    if source.get_numbers("yokoya_factors") != [1, 1, 1, 0, 0]:
        raise InputError(
            f"{source.path.name} has Yokoya factors, which represent another shape. Set them to 1 1 1 0 0, "
            "then give that shape in the case's [chamber]"
        )
    if not source.has_layer(1):
        raise source.build_error("resistivity", 1, "is missing")
    chamber: Keys = {"shape": "circle", "radius": f"{source.get_number('radius'):.12g} mm"}
    return chamber, {"layers": _convert_layers(source, "layer_count", 1)}, 0.0


def _convert_flat(source: InputFile) -> tuple[Keys, Keys, float]:
    """Return the tables `chamber` and `wall` of a flat input, and the beam's vertical offset in mm."""
    if source.has_any("layer_count"):
        raise source.build_error(
            "layer_count", NO_LAYER, 'is for a round chamber; write "Number of upper layers"'
        )
    wall: Keys = {"layers": _convert_layers(source, "upper_layer_count", 1)}
    if _is_symmetric(source):
        upper_half_gap = lower_half_gap = source.get_number("upper_half_gap")
    else:
        wall["lower_layers"] = _convert_layers(source, "lower_layer_count", -1)
        # A side without layers has no half gap, so it takes that of the other side.
        upper_key = "upper_half_gap" if source.get_number("upper_layer_count") else "lower_half_gap"
        lower_key = "lower_half_gap" if source.get_number("lower_layer_count") else upper_key
        upper_half_gap, lower_half_gap = source.get_number(upper_key), source.get_number(lower_key)
    return (
        {"shape": "plates", "height": f"{upper_half_gap + lower_half_gap:.12g} mm"},
        wall,
        (lower_half_gap - upper_half_gap) / 2,
    )


def _is_symmetric(source: InputFile) -> bool:
    if not source.has_any("symmetry"):
        return not (source.has_any(*LOWER_PLATE_KEYS) or source.has_layer(-1))
    text = source.get_string("symmetry")
    if text.lower() not in SYMMETRY_VALUES:
        raise source.build_error(
            "symmetry", NO_LAYER, f'must be one of {", ".join(SYMMETRY_VALUES)}, and is "{text[:40]}"'
        )
    return SYMMETRY_VALUES[text.lower()]


def _validate_summaries(source: InputFile) -> None:
    """Reject a line "... for all layers" that contradicts the lines of the layers."""
    for key, unit in SUMMARY_UNITS.items():
        for layer, value in enumerate(
            source.get_numbers(f"all_{key}") if source.has_any(f"all_{key}") else [], 1
        ):
            if not math.isclose(value, unit * source.get_number(key, layer), rel_tol=1e-6):
                problem = (
                    f'contradicts "Layer {layer} {PARAMETERS[key].label}", which is the line that IW2D reads'
                )
                raise source.build_error(f"all_{key}", NO_LAYER, problem)


def _convert_layers(source: InputFile, count_key: str, sign: int) -> list[Keys]:
    """Return the layers of one wall, whose count is the parameter `count_key`.

    `sign` is that of the layer numbers: -1 for the lower plate, else 1.
    """
    layer_count = source.get_integer(count_key, 0, MAX_LAYER_COUNT)
    layers = []
    for layer in range(sign, sign * (layer_count + 1), sign):
        layers.append(_convert_material(source, layer))
        # IW2D takes the last layer as infinitely thick, whatever its line states.
        is_last = abs(layer) == layer_count or not (
            ("thickness", layer) in source.values or source.has_layer(layer + sign)
        )
        if is_last or math.isinf(thickness := source.get_number("thickness", layer)):
            break
        layers[-1]["thickness"] = f"{thickness:.12g} mm"
    return layers or [{"material": "vacuum"}]


def _convert_material(source: InputFile, layer: int) -> Keys:
    """Return the material keys of the layer with IW2D's number `layer`."""
    if source.get_string("conductivity_file", layer):
        problem = "is not supported; give a file of the complex permittivity, with the loss part σ/(2πfε₀)"
        raise source.build_error("conductivity_file", layer, problem)
    for key, excluded_keys in EXCLUSIVE_KEYS.items():
        is_given = (
            source.get_string(key, layer) if key.endswith("_file") else not source.is_default(key, layer)
        )
        for excluded in excluded_keys:
            if is_given and not source.is_default(excluded, layer):
                raise source.build_error(key, layer, f'excludes "{PARAMETERS[excluded].label}", as in IW2D')

    resistivity = source.get_number("resistivity", layer)
    if resistivity == 0:
        return {"material": "perfect"}
    material: Keys = {"conductivity": 0} if resistivity == math.inf else {"resistivity": resistivity}
    if relaxation_time := source.get_number("relaxation_time", layer):
        material["relaxation_time"] = f"{relaxation_time:.12g} ps"
    for key in ("permittivity", "loss_tangent"):
        if not source.is_default(key, layer):
            material[key] = source.get_number(key, layer)
    if susceptibility := source.get_number("susceptibility", layer):
        material["permeability"] = 1 + susceptibility
        if not source.is_default("permeability_cutoff", layer):
            material["permeability_cutoff"] = f"{source.get_number('permeability_cutoff', layer):.12g} MHz"
    for key in ("permittivity", "permeability"):
        if source.get_string(f"{key}_file", layer):
            material[key] = _locate_material_file(source, f"{key}_file", layer)
    return material


def _locate_material_file(source: InputFile, key: str, layer: int) -> str:
    """Return the path that `key` of `layer` names: relative inside the working directory, else absolute."""
    name = source.get_string(key, layer)
    working_directory = Path.cwd().resolve()
    for directory in (source.path.parent, working_directory):
        if (directory / name).is_file():
            path = (directory / name).resolve()
            return (
                path.relative_to(working_directory) if path.is_relative_to(working_directory) else path
            ).as_posix()
    raise source.build_error(
        key, layer, f"names {name}, which is neither beside the input nor in the working directory"
    )


def _convert_frequencies(source: InputFile) -> Keys:
    """Return the table `frequency` of the case, in Hz."""
    scan_type = source.get_integer("frequency_scan", min(ScanType), max(ScanType))
    start, stop = (_get_exponent(source, key) for key in ("start_exponent", "stop_exponent"))
    if scan_type == ScanType.LINEAR:
        step = 10 ** _get_exponent(source, "step_exponent")
        values = _build_grid(source, "frequency_scan", 10**start, 10**stop, step)
    else:
        step = 1 / source.get_integer("frequencies_per_decade", 1, MAX_SCAN_POINTS)
        values = 10 ** _build_grid(source, "frequency_scan", start, stop, step)
    added_frequencies = source.get_numbers("added_frequencies")
    if scan_type == ScanType.BOTH:
        refinement_start, refinement_stop = (
            1e12 * source.get_number(key) for key in ("refinement_start", "refinement_stop")
        )
        added_frequencies += np.linspace(
            refinement_start,
            refinement_stop,
            source.get_integer("refinement_step_count", 0, MAX_SCAN_POINTS) + 1,
        ).tolist()
    if added_frequencies or len(values) == 1:
        return {"values": _sort_unique([*values, *added_frequencies])}
    spacing = "linear" if scan_type == ScanType.LINEAR else "log"
    return {"start": float(values[0]), "stop": float(values[-1]), "points": len(values), "spacing": spacing}


def _convert_distances(source: InputFile) -> list[float]:
    """Return the wake's distances behind the source, in metres."""
    scan_type = source.get_integer("distance_scan", min(ScanType), max(ScanType))
    distances = source.get_numbers("added_distances")
    if scan_type != ScanType.LOGARITHMIC:
        start, stop, step = map(source.get_number, ("distance_start", "distance_stop", "distance_step"))
        distances += _build_grid(source, "distance_scan", start, stop, step).tolist()
    if scan_type != ScanType.LINEAR:
        start, stop = (
            _get_exponent(source, key) for key in ("distance_start_exponent", "distance_stop_exponent")
        )
        step = 1 / source.get_integer("distances_per_decade", 1, MAX_SCAN_POINTS)
        distances += (10 ** _build_grid(source, "distance_scan", start, stop, step)).tolist()
    return _sort_unique(distances)


def _get_exponent(source: InputFile, key: str) -> float:
    if abs(exponent := source.get_number(key)) > MAX_EXPONENT:
        raise source.build_error(
            key, NO_LAYER, f"is a power of 10 and must lie within ±{MAX_EXPONENT}, not {exponent:g}"
        )
    return exponent


def _build_grid(source: InputFile, key: str, start: float, stop: float, step: float) -> np.ndarray:
    """Return equal steps from `start` up to the first point at or beyond `stop`, as IW2D does.

    `key` names the scan in an error.
    """
    if not (0 < step < math.inf and 0 <= (stop - start) / step < MAX_SCAN_POINTS):
        problem = (
            f"needs a positive step, a stop at or above its start, and at most {MAX_SCAN_POINTS:,} points; "
            f"it has start {start:g}, stop {stop:g} and step {step:g}"
        )
        raise source.build_error(key, NO_LAYER, problem)
    values = start + step * np.arange(math.ceil((stop - start) / step - 1e-9) + 1)
    # Remove the rounding error of a grid point at 0.
    return np.where(abs(values) < 1e-9 * min(step, abs(start)), 0.0, values)


def _sort_unique(values: list[float]) -> list[float]:
    """Return `values` in ascending order, without those that repeat to 12 digits."""
    return sorted({float(f"{value:.12g}") for value in values})
