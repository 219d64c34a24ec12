"""Messages for values beyond a limit name the key, the value and the limit."""

import pytest

import impedance_xde as xde
from tests.helpers import CIRCLE, POINT, build_case_tables

LAYER = {"material": "copper", "thickness": 1e-3}
RESONATOR = {"shunt_impedance": 1, "frequency": 1e9, "quality": 1}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"wall": {"layers": [LAYER] * 31}}, "wall.layers: must have at most 30 values (got 31)"),
        (
            {"wall": {"patches": [CIRCLE | {"layers": []}] * 51}},
            "wall.patches: must have at most 50 values (got 51)",
        ),
        (
            {"regions": [CIRCLE | {"material": "copper"}] * 60},
            "regions: must have at most 50 values (got 60)",
        ),
        (
            {"beam": POINT | {"gamma": [2] * 10_001}},
            "beam.gamma: must have at most 10,000 values (got 10,001)",
        ),
        ({"beam": POINT | {"offset": [0, 0, 0]}}, "beam.offset: must have at most 2 values (got 3)"),
        ({"beam": POINT | {"offset": [0]}}, "beam.offset: needs two values, [x, y] (got [0])"),
        ({"output": {"fields": [1e9] * 101}}, "output.fields: must have at most 100 values (got 101)"),
        ({"output": {"components": []}}, "output.components: must have at least 1 value (got 0)"),
        ({"solver": {"hidden_layers": [4] * 9}}, "solver.hidden_layers: must have at most 8 values (got 9)"),
        ({"solver": {"hidden_layers": [513]}}, "solver.hidden_layers: must be at most 512 (got 513"),
        ({"solver": {"seed": 1.5}}, "solver.seed: must be a whole number (got 1.5)"),
        ({"solver": {"seed": 2**33}}, "solver.seed: must be at most 4,294,967,296 (got 8589934592"),
        ({"solver": {"seed": 1e30}}, "solver.seed: must be a whole number of at most 18 digits (got 1e+30)"),
        ({"format": "two"}, "format: must be a whole number (got two)"),
        ({"materials": [1]}, "materials: must be a table (got [1])"),
        ({"wall": {"layers": {"material": 304}}}, "wall.layers.0.material: must be text in quotes (got 304)"),
        (
            {"wall": {"layers": [LAYER, LAYER | {"thickness": -1}]}},
            "wall.layers.1.thickness: must be above 0",
        ),
        (
            {"elements": [{"match": "x" * 201, "resonators": RESONATOR}]},
            "elements.0.match: must have at most 200 characters (got 201)",
        ),
        (
            {"elements": [{"match": "", "resonators": RESONATOR}]},
            "elements.0.match: must have at least 1 character (got 0)",
        ),
        (
            {"elements": [{"match": "a", "resonators": RESONATOR}] * 1001},
            "elements: must have at most 1,000 values (got 1,001)",
        ),
        (
            {"elements": [{"match": "a", "resonators": [RESONATOR] * 1001}]},
            "elements.0.resonators: must have at most 1,000 values (got 1,001)",
        ),
    ],
)
def test_limit_message_names_key_value_and_limit(changes, message):
    with pytest.raises(xde.InputError) as error:
        xde.Case(**build_case_tables(CIRCLE, POINT) | changes)
    assert str(error.value).startswith(message)
