"""Loads an Accelerator Toolbox lattice with pyAT, without executing anything that its file names."""

import json
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import TYPE_CHECKING

from ...errors import InputError
from .at_mfile import ElementCall, read_element_calls
from .files import read_text
from .tfs import MAX_ROWS

if TYPE_CHECKING:
    import at

AT_SUFFIXES = (".mat", ".m", ".json")
MAX_INTEGRATION_STEPS = 10_000


def load_lattice(path: Path) -> at.Lattice:
    """Return the lattice at `path`. For a damaged file, pyAT raises exceptions of many types."""
    try:
        import at
    except ImportError:
        raise InputError(
            'an Accelerator Toolbox lattice needs pyAT: install with pip install ".[at]"'
        ) from None

    match path.suffix.lower():
        case ".mat":
            lattice = at.load_mat(path)
        case ".m":
            lattice = at.load_var([_build_attributes(call) for call in read_element_calls(path)])
        case _:
            if "atjson" not in json.loads(read_text(path)):
                raise InputError(f'{path.name} has no key "atjson", so it is no Accelerator Toolbox lattice')
            lattice = at.load_json(path, from_at=True)
    if not 0 < len(lattice) <= MAX_ROWS:
        raise InputError(f"{path.name} has {len(lattice)} elements, and must have 1 to {MAX_ROWS}")
    if not (lattice.periodicity >= 1 and lattice.periodicity == int(lattice.periodicity)):
        raise InputError(f"its periodicity is {lattice.periodicity}, and must be a positive integer")
    if not 1 < lattice.gamma < float("inf"):
        raise InputError(f"its energy is {lattice.energy:g} eV, and must exceed the particle's rest energy")
    return lattice


def validate_integrators(lattice: at.Lattice) -> None:
    """Allow only pyAT's compiled pass methods, since it imports any other as a Python module."""
    import at

    files = Path(at.__file__).with_name("integrators").iterdir()
    pass_methods = {
        file.name.split(".")[0] for file in files if file.name.endswith(tuple(EXTENSION_SUFFIXES))
    }
    for element in lattice:
        if element.PassMethod not in pass_methods:
            raise InputError(
                f'{element.FamName}: the PassMethod "{element.PassMethod}" is not compiled into pyAT'
            )
        if getattr(element, "NumIntSteps", 0) > MAX_INTEGRATION_STEPS:
            raise InputError(f"{element.FamName}: NumIntSteps is over the limit of {MAX_INTEGRATION_STEPS}")


def _build_attributes(call: ElementCall) -> dict[str, object]:
    """Return the attributes of the element that `call` constructs."""
    import at

    element_class = at.load.utils._CLASS_MAP.get(call.class_name.lower())
    if element_class is None:
        raise InputError(f"line {call.line_number}: pyAT has no element for at{call.class_name}")
    names = list(element_class._BUILD_ATTRIBUTES)
    if len(call.arguments) > len(names) and str(call.arguments[len(names)]).endswith("Pass"):
        names.append("PassMethod")
    options = call.arguments[len(names) :]
    if len(call.arguments) < len(names) or len(options) % 2:
        raise InputError(f"line {call.line_number}: at{call.class_name} lacks an argument")
    attributes = dict(
        zip([*names, *options[::2]], [*call.arguments[: len(names)], *options[1::2]], strict=True)
    )
    if call.class_name == "rbend":
        attributes = (
            dict.fromkeys(["EntranceAngle", "ExitAngle"], attributes["BendingAngle"] / 2) | attributes
        )
    return attributes | {"Class": call.class_name}
