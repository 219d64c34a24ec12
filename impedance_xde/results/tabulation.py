"""The conversion between a `Response` and the tables that users see."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..case.beam import Beam
from ..impedance.component_array import ComponentArray, Impedance, Wake
from ..impedance.estimate import Estimate
from ..impedance.response import Response
from ..impedance.spectrum import Spectrum
from ..impedance.timing import WakeKind
from ..physics.components import Component, Part
from .run_record import BunchFactors
from .table import ENERGY_COLUMN, Table

TABULATED_WAKE_KINDS = tuple(kind for kind in WakeKind if kind is not WakeKind.FACTOR)


def get_wake_table_name(kind: WakeKind, component: Component) -> str:
    return f"{kind}_{component}"


def tabulate_response(response: Response, beam: Beam) -> dict[str, Table]:
    """Return the table of each impedance and wake by its name."""
    impedance, gammas = response.impedance, beam.gammas
    axes = {"frequency_hz": impedance.frequency}
    if len(gammas) > 1:
        axes["gamma"] = np.repeat(gammas, len(impedance.frequency) // len(gammas))
    tables = {
        component.value: Table(axes | _build_columns(impedance, component))
        for component in impedance.components
    }
    for kind, wake in response.wakes.items():
        for component in wake.components if kind in TABULATED_WAKE_KINDS else ():
            tables[get_wake_table_name(kind, component)] = Table(
                time_s=wake.times, **_build_columns(wake, component)
            )
    if (energy_per_potential := beam.energy_per_potential) is not None:
        for kind in (WakeKind.POTENTIAL, WakeKind.BUNCH):
            if table := tables.get(get_wake_table_name(kind, Component.LONGITUDINAL)):
                table[ENERGY_COLUMN] = energy_per_potential * table.total
    return tables


def list_units(response: Response) -> dict[str, str]:
    """Return the unit of each table of `tabulate_response`."""
    components = response.impedance.components
    kinds = [kind for kind in response.wakes if kind in TABULATED_WAKE_KINDS]
    return {component.value: component.unit for component in components} | {
        get_wake_table_name(kind, component): component.wake_unit
        for kind in kinds
        for component in components
    }


def extract_bunch_factors(response: Response) -> BunchFactors:
    """Return the loss factor and the kick factors. An unknown model error is left out."""
    if (factors := response.wakes.get(WakeKind.FACTOR)) is None:
        return {}
    return {
        component.value: {
            key: value.item()
            for key, value in _build_columns(factors, component).items()
            if np.isfinite(value)
        }
        for component in factors.components
    }


def parse_response(
    tables: Mapping[str, Table],
    bunch_factors: BunchFactors,
    components: Sequence[Component],
    beta_gammas: np.ndarray,
    lossy_spectrum: Spectrum | None = None,
) -> Response:
    """Return the response that `tables` and `bunch_factors` hold. It has no broadband impedance."""
    frequency = tables[components[0]]["frequency_hz"]
    beta_gamma = np.repeat(beta_gammas, len(frequency) // len(beta_gammas))
    impedance = Impedance(
        {component: _parse_columns(tables[component]) for component in components}, frequency, beta_gamma
    )
    wakes: dict[WakeKind, Wake] = {}
    for kind in TABULATED_WAKE_KINDS:
        if first := tables.get(get_wake_table_name(kind, components[0])):
            terms = {
                component: _parse_columns(tables[get_wake_table_name(kind, component)])
                for component in components
            }
            wakes[kind] = Wake(terms, first["time_s"])
    if bunch_factors:
        terms = {
            component: _parse_columns(
                {key: np.array([value]) for key, value in bunch_factors[component].items()}
            )
            for component in components
        }
        wakes[WakeKind.FACTOR] = Wake(terms, np.zeros(1))
    return Response(impedance, wakes, lossy_spectrum)


def _build_columns(array: ComponentArray, component: Component) -> dict[str, np.ndarray]:
    parts = array[component]
    total = array.compute_total(component)
    columns = {"total": total.value, **{part.value: parts[part].value for part in Part if part in parts}}
    columns["error"] = total.error
    if Part.WALL in parts:
        columns["model_error"] = total.model_error + np.zeros_like(total.error)
    return columns


def _parse_columns(columns: Mapping[str, np.ndarray]) -> dict[Part, Estimate]:
    """A table holds only the errors of the total, so those are assigned to the last part."""
    error = columns["error"]
    zeros = np.zeros_like(error)
    parts = {part: Estimate(columns[part], zeros, zeros) for part in Part if part in columns}
    model_error = columns.get("model_error", zeros + (np.nan if Part.WALL in parts else 0))
    last = list(parts)[-1]
    return parts | {last: Estimate(columns[last], error, error, model_error)}
