"""The impedance of an accelerator beam pipe, by physics-informed neural networks."""

from importlib import import_module
from typing import TYPE_CHECKING

from .version import __version__ as __version__

if TYPE_CHECKING:
    from .api.compare import compare
    from .api.export import export
    from .api.result import Result, load_result
    from .api.solve import ToleranceMissed, solve
    from .case.case import Case, load_case
    from .errors import InputError

__all__ = [
    "Case",
    "InputError",
    "Result",
    "ToleranceMissed",
    "compare",
    "export",
    "load_case",
    "load_result",
    "solve",
]

_MODULES = {
    "Case": "case.case",
    "InputError": "errors",
    "Result": "api.result",
    "ToleranceMissed": "api.solve",
    "compare": "api.compare",
    "export": "api.export",
    "load_case": "case.case",
    "load_result": "api.result",
    "solve": "api.solve",
}


def __getattr__(name: str) -> object:
    """Import on first use, so that `impxde --help` needn't wait for SciPy."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
