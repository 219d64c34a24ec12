"""The base class of devices whose impedance is a known function of frequency."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from ..impedance.broadband import BroadbandImpedance
from ..impedance.component_array import Impedance, Wake, create_empty_terms
from ..impedance.estimate import Estimate
from ..impedance.response import Response
from ..impedance.spectrum import Spectrum
from ..impedance.timing import Timing
from ..physics.components import Component, Part
from ..wakes.transform import compute_wake
from .device import Device, DeviceResult, RunContext
from .request import ResponseRequest


class LumpedDevice(Device):
    """Frequencies are in Hz, and impedances in the unit of their component."""

    @property
    @abstractmethod
    def components(self) -> set[Component]:
        """The components whose impedance is not zero."""

    @abstractmethod
    def evaluate(self, component: Component, frequency: np.ndarray) -> np.ndarray:
        """Return the impedance at `frequency`."""

    @abstractmethod
    def build_spectrum(self, request: ResponseRequest, timings: Sequence[Timing]) -> Spectrum:
        """Return the spectrum of the components of `request`, over the band of `timings`."""

    @abstractmethod
    def build_resolving_grid(self, low: float, high: float) -> np.ndarray:
        """Return frequencies between which the impedance is linear to 1%, at least from `low` to `high`."""

    def list_resonance_frequencies(self, components: Sequence[Component]) -> list[float]:
        """Return the frequencies that automatic rows and exports of `components` must reach."""
        return []

    def compute_error_bound(self, component: Component, frequency: np.ndarray) -> np.ndarray | None:
        """Return the error of Re Z plus j times that of Im Z, or None if `evaluate` is exact."""
        return None

    def compute_wake(self, request: ResponseRequest, timing: Timing) -> Estimate:
        """Return the wake, with the shape (time, component)."""
        return compute_wake(self.build_spectrum(request, [timing]), timing, request.budget.wake_tolerance)

    def compute_response(self, request: ResponseRequest, context: RunContext) -> DeviceResult:
        frequency, beta_gamma = request.rows
        impedance = Impedance(create_empty_terms(request.components), frequency, beta_gamma)
        for component, parts in impedance.terms.items():
            bound = self.compute_error_bound(component, frequency)
            estimate = Estimate.from_closed_form(
                self.evaluate(component, frequency), request.budget.tolerance
            )
            parts[Part.LUMPED] = estimate if bound is None else estimate.add_input_error(abs(bound))
        timings = request.timings
        wakes = {
            kind: Wake(create_empty_terms(request.components), timing.times).with_part(
                Part.LUMPED, self.compute_wake(request, timing)
            )
            for kind, timing in timings.items()
        }
        spectrum = (
            self.build_spectrum(request, [*timings.values(), *request.export_timings]) if timings else None
        )
        broadband = BroadbandImpedance({}, ((self, dict.fromkeys(request.components, 1.0)),))
        return DeviceResult(Response(impedance, wakes, spectrum, broadband if request.fill_band else None))
