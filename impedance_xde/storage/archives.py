"""Spectra, field maps and job results as NumPy archives, with keys such as `terms/dipolar_x/wall/value`.

The keys are written out here, so that renaming a field does not change the stored format.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any  # A tree's nodes are arrays or further trees.
from zipfile import BadZipFile

import numpy as np

from ..devices.device import SolverReport
from ..devices.field_map import FieldMap
from ..devices.heat_distribution import HeatDistribution
from ..impedance.broadband import BroadbandImpedance
from ..impedance.component_array import Impedance, Terms, Wake, create_empty_terms
from ..impedance.estimate import Estimate
from ..impedance.resonances import Resonances
from ..impedance.response import Response
from ..impedance.spectrum import Spectrum
from ..impedance.timing import WakeKind
from ..physics.components import Component, Part
from ..study.job import JobResult
from ..study.study import Contribution
from .run_file import parse_solve_records

READ_ERRORS = (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile)  # What a damaged file raises.

type Tree = dict[str, Any]


def write_spectrum(path: Path, spectrum: Spectrum) -> None:
    _write_tree(path, _encode_spectrum(spectrum))


def read_spectrum(path: Path) -> Spectrum:
    return _decode_spectrum(_read_tree(path))


def write_field_map(path: Path, field_map: FieldMap) -> None:
    _write_tree(
        path, {"frequency": field_map.frequency, "x": field_map.x, "y": field_map.y, "ez": field_map.ez}
    )


def read_field_map(path: Path) -> FieldMap:
    tree = _read_tree(path)
    return FieldMap(float(tree["frequency"]), tree["x"], tree["y"], tree["ez"])


def write_job_result(path: Path, result: JobResult) -> None:
    response, report = result.response, result.solver_report
    assert report
    tree = {
        "impedance": _encode_impedance(response.impedance),
        "wakes": {
            kind: {"terms": _encode_terms(wake.terms), "times": wake.times}
            for kind, wake in response.wakes.items()
        },
        "lossy_spectrum": response.lossy_spectrum and _encode_spectrum(response.lossy_spectrum),
        "broadband": response.broadband and _encode_broadband(response.broadband),
        "contributions": dict(enumerate(map(_encode_contribution, result.contributions))),
        "method": report.method,
        "records": "\n".join(map(json.dumps, report.records)).encode(),
        "hints": np.array(report.convergence_hints, str),
    }
    _write_tree(path, tree)


def read_job_result(path: Path) -> JobResult:
    tree = _read_tree(path)
    response = Response(
        _decode_impedance(tree["impedance"]),
        {
            WakeKind(kind): Wake(_decode_terms(wake["terms"]), wake["times"])
            for kind, wake in tree.get("wakes", {}).items()
        },
        _decode_spectrum(tree["lossy_spectrum"]) if "lossy_spectrum" in tree else None,
        _decode_broadband(tree["broadband"]) if "broadband" in tree else None,
    )
    records = parse_solve_records(tree["records"].item().decode().splitlines())
    report = SolverReport(str(tree["method"]), records, tree["hints"].tolist())
    return JobResult(response, list(map(_decode_contribution, tree["contributions"].values())), report)


def _encode_estimate(estimate: Estimate) -> Tree:
    return {
        "value": estimate.value,
        "error": estimate.error,
        "allowed": estimate.allowed_error,
        "model_error": estimate.model_error,
    }


def _decode_estimate(tree: Tree) -> Estimate:
    return Estimate(tree["value"], tree["error"], tree["allowed"], tree["model_error"])


def _encode_terms(terms: Terms) -> Tree:
    return {
        component: {part: _encode_estimate(estimate) for part, estimate in parts.items()}
        for component, parts in terms.items()
    }


def _decode_terms(tree: Tree) -> Terms:
    return {
        Component(component): {Part(part): _decode_estimate(estimate) for part, estimate in parts.items()}
        for component, parts in tree.items()
    }


def _encode_impedance(impedance: Impedance) -> Tree:
    return {
        "terms": _encode_terms(impedance.terms),
        "frequency": impedance.frequency,
        "beta_gamma": impedance.beta_gamma,
    }


def _decode_impedance(tree: Tree) -> Impedance:
    return Impedance(_decode_terms(tree["terms"]), tree["frequency"], tree["beta_gamma"])


def _encode_spectrum(spectrum: Spectrum) -> Tree:
    """The remainder is stored as the wall part of an impedance, although it holds all lossy parts."""
    beta_gamma = np.full(len(spectrum.frequency), spectrum.beta_gamma)
    remainder = Impedance(create_empty_terms(spectrum.components), spectrum.frequency, beta_gamma)
    resonances = {
        component: {
            "poles": poles.poles,
            "amplitudes": poles.amplitudes,
            "pole_errors": poles.pole_errors,
            "amplitude_errors": poles.amplitude_errors,
        }
        for component, poles in spectrum.resonances.items()
    }
    return {
        "remainder": _encode_impedance(remainder.with_part(Part.WALL, spectrum.remainder)),
        "resonances": resonances,
        "is_cut_short": spectrum.is_truncated,
    }


def _decode_spectrum(tree: Tree) -> Spectrum:
    remainder = _decode_impedance(tree["remainder"])
    resonances = {}
    for component in remainder.components:
        poles = tree["resonances"][component]
        resonances[component] = Resonances(
            poles["poles"], poles["amplitudes"], poles["pole_errors"], poles["amplitude_errors"]
        )
    beta_gamma = float(remainder.beta_gamma[0])
    return Spectrum(
        remainder.frequency,
        remainder.stack_part(Part.WALL),
        resonances,
        beta_gamma,
        bool(tree["is_cut_short"]),
    )


def _encode_broadband(broadband: BroadbandImpedance) -> Tree:
    """Only the jobs of solvers are stored, and those have no closed forms."""
    return {
        part: _encode_spectrum(spectrum) | {"model_error": spectrum.remainder.model_error}
        for part, spectrum in broadband.spectra.items()
    }


def _decode_broadband(tree: Tree) -> BroadbandImpedance:
    spectra = {}
    for part, branch in tree.items():
        spectrum = _decode_spectrum(branch)
        spectra[Part(part)] = replace(
            spectrum, remainder=replace(spectrum.remainder, model_error=branch["model_error"])
        )
    return BroadbandImpedance(spectra)


def _encode_contribution(contribution: Contribution) -> Tree:
    heat = contribution.heat
    return {
        "impedance": _encode_impedance(contribution.impedance),
        "bunch_factors": contribution.bunch_factors and _encode_terms(contribution.bunch_factors.terms),
        "longitudinal": contribution.longitudinal and _encode_broadband(contribution.longitudinal),
        "heat": heat
        and {
            "materials": heat.material_names,
            "fractions": heat.fractions,
            "errors": heat.fraction_errors,
            "points": heat.wall_points,
            "lengths": heat.wall_lengths,
            "density": heat.wall_density,
        },
    }


def _decode_contribution(tree: Tree) -> Contribution:
    heat_keys = ("materials", "fractions", "errors", "points", "lengths", "density")
    return Contribution(
        _decode_impedance(tree["impedance"]),
        Wake(_decode_terms(tree["bunch_factors"]), np.zeros(1)) if "bunch_factors" in tree else None,
        _decode_broadband(tree["longitudinal"]) if "longitudinal" in tree else None,
        HeatDistribution(*(tree["heat"][key] for key in heat_keys)) if "heat" in tree else None,
    )


def _write_tree(path: Path, tree: Tree) -> None:
    with path.open("wb") as file:
        np.savez(file, allow_pickle=False, **dict(_flatten_tree(tree)))


def _flatten_tree(tree: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """Yield each leaf that is not None, with its path."""
    for name, node in tree.items():
        if isinstance(node, Mapping):
            yield from _flatten_tree(node, f"{prefix}{name}/")
        elif node is not None:
            yield f"{prefix}{name}", np.asarray(node)


def _read_tree(path: Path) -> Tree:
    tree: Tree = {}
    with np.load(path) as archive:
        for key, array in archive.items():
            *parents, name = key.split("/")
            node = tree
            for parent in parents:
                node = node.setdefault(parent, {})
            node[name] = array
    return tree
