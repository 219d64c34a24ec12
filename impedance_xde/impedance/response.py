"""The response of a device to the beam. That of a machine is the weighted sum of its devices' responses."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..physics.components import Component
from .broadband import BroadbandImpedance
from .component_array import Impedance, Wake
from .spectrum import Spectrum
from .timing import WakeKind


@dataclass(frozen=True, eq=False)
class Response:
    impedance: Impedance
    wakes: dict[WakeKind, Wake] = field(default_factory=dict)
    lossy_spectrum: Spectrum | None = None  # Of the sum of the lossy parts, if there is a bunch or a wake.
    broadband: BroadbandImpedance | None = None  # If there is a fill.

    @property
    def has_lossy_part(self) -> bool:
        return any(part.is_lossy for part in self.impedance.parts)

    @property
    def exceeds_tolerance(self) -> bool:
        return len(self.impedance.missed_frequencies) > 0 or any(
            wake.missed_components for wake in self.wakes.values()
        )

    def __add__(self, other: Response) -> Response:
        """The operands must have the same rows. The sum keeps what is known of both."""
        spectra = [response.lossy_spectrum for response in (self, other) if response.has_lossy_part]
        known = [spectrum for spectrum in spectra if spectrum]
        return Response(
            self.impedance + other.impedance,
            {kind: wake + other.wakes[kind] for kind, wake in self.wakes.items() if kind in other.wakes},
            sum(known[1:], known[0]) if known and len(known) == len(spectra) else None,
            self.broadband + other.broadband if self.broadband and other.broadband else None,
        )

    def __mul__(self, factor: float) -> Response:
        return self.scale_components(dict.fromkeys(Component, factor))

    def scale_components(self, factors: Mapping[Component, float]) -> Response:
        return Response(
            self.impedance.scale_components(factors),
            {kind: wake.scale_components(factors) for kind, wake in self.wakes.items()},
            self.lossy_spectrum and self.lossy_spectrum.scale_components(factors),
            self.broadband and self.broadband.scale_components(factors),
        )
