"""Filling patterns and LHC filling schemes."""

import json
from pathlib import Path

import numpy as np
import pytest

from impedance_xde import InputError
from tests.helpers import POINT, create_case

LHC_CSV = """Tot number of B1 bunches(probe/Nominal) : 0/3

HEAD ON COLLISIONS FOR B1
B1 bucket number,IP1,IP2,IP5,IP8
1,1,-,1,-
21,-,-,-,-
35631,35631,-,35631,-

HEAD ON COLLISIONS FOR B2
B2 bucket number,IP1,IP2,IP5,IP8
1,1,-,1,-
41,-,-,-,-
"""
OLDER_LHC_CSV = """BEAM 1
RFbucket,Slot,Head-On IP1
1,0,1
21,2,0
35631,3563,1

BEAM 2
RFbucket,Slot,Head-On IP1
1,0,1
41,4,0
"""
FILLED_SLOTS = {1: [0, 2, 3563], 2: [0, 4]}
LHC_JSON = json.dumps(
    {f"beam{beam}": np.bincount(slots, minlength=3564).tolist() for beam, slots in FILLED_SLOTS.items()}
)


def read_fill(text, slots=200, **keys):
    Path("pattern.txt").write_text(text, encoding="utf-8")
    fill = {"intensity": 1e11, "circumference": 1e4, "tunes": 6.3, "slots": slots, "pattern": "pattern.txt"}
    return list(
        create_case(beam=POINT | {"particle": "proton", "bunch_length": 0.1})
        .replace(fill=fill | keys)
        .fill.pattern
    )


@pytest.mark.parametrize(
    "text",
    [
        "1\n0.5\n0\n1\n",
        "Scheme B\n\nintensity\n1\n0.5\n\n0\n1 # the last\n",
        "1, 0.5, 0, 1",
        "1,\n0.5,\n0,\n1",
        "[1,0.5,0,1]",
        "[\n 1,\n 0.5,\n 0,\n 1\n]",
        "[1.  0.5\n 0.  1. ]",
        "1;0,5;0;1",
        "slot;intensity\n0;1\n1;0,5\n2;0\n3;1\n",
        "0,1\n1,0.5\n2,0\n3,1\n",
        "Slot\tIntensity\n0\t1\n1\t0.5\n3\t1\n",
        "0\n1.0\n0.5\n0.0\n1.0\n",
        ",0\n0,1.0\n1,0.5\n2,0.0\n3,1.0\n",
        ",intensity\n0,1.0\n1,0.5\n2,0.0\n3,1.0\n",
        ",slot,intensity\n0,0,1.0\n1,1,0.5\n2,3,1.0\n",
        "index,slot,Bunch intensity [1e11 ppb]\n0,0,1.0\n1,1,0.5\n2,3,1.0\n",
        "intensity,remark,slot\n1,last,3\n1,first,0\n0.5,,1\n",
    ],
)
def test_pattern_variants_read_like_a_clean_file(text):
    assert read_fill(text) == [1, 0.5, 0, 1]


@pytest.mark.parametrize("text", ["slot,intensity\n100,1", "slot\n100", "intensity;slot\n1;100"])
def test_single_row_is_one_bunch(text):
    assert read_fill(text) == [0] * 100 + [1]


@pytest.mark.parametrize(
    "text",
    [
        "slot,state\n0,full\n1,empty\n2,Full",
        "slot,filled\n0,True\n1,False\n2,True",
        ",slot\n0,0\n1,2",
        "[true, false, true]",
        "[ True False  True]",
        "filled\nTrue\nFalse\nTrue",
        "0\n1\n0\n1",
    ],
)
def test_states_and_booleans_are_intensities(text):
    assert read_fill(text, slots=3) == [1, 0, 1]


def test_leading_zero_of_integer_pattern_is_an_empty_slot():
    assert read_fill("0\n1\n0\n1") == [0, 1, 0, 1]


def test_slots_may_count_from_one():
    assert read_fill("slot;intensity\n1;1\n2;0\n3;0,5", slots=3) == [1, 0, 0.5]


@pytest.mark.parametrize("text", [LHC_JSON, LHC_CSV, OLDER_LHC_CSV], ids=["JSON", "CSV", "older CSV"])
def test_lhc_scheme_gives_the_selected_beam(text):
    for beam, slots in FILLED_SLOTS.items():
        assert np.flatnonzero(read_fill(text, 3564, beam=beam)).tolist() == slots
    with pytest.raises(InputError, match=r"fill\.beam"):
        read_fill(text, 3564)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\n0,5\n0\n1", "line 2: its commas may be decimal marks"),
        ("1\n#REF!\n1", "line 2"),
        ("1 1 0\n0 1 1", "write one intensity a line"),
        ("0\n1\n5\n6", "seems to list slots"),
        ("100,1", "a slot and its intensity"),
        ("1,,0,1", "column 2 must be a number"),
        ("1\n1\n\n1\n1", "line 3: an empty cell"),
        ('1\n0\n""\n1', "line 3: an empty cell"),
        ("slot,intensity\n0,1\n1,\n2,1", "line 3: column 2 must be a number; it is empty"),
        ("slot,intensity\n0,1\n1,\n2,\n3,", "line 3: column 2 must be a number; it is empty"),
        ("slot,intensity\n0,1\n0,1", "line 3: 0 is listed twice"),
        ("slot\n0\n200", "line 3: 200 is beyond fill.slots"),
        (LHC_JSON, "3564 slots, but fill.slots is 200"),
        ("0\n1.0\n0.5", "line 1: .* default header of pandas"),
        ("0\n0\n5\n6", "seems to list slots"),
        ("slot;intensity\n0;950\n1;1,200", "line 3: 1,200 may have a thousands separator"),
        ("slot,state\n0,full\n1,probe", "line 3: column 2 must be a number"),
        ("slot,kind\n0,full\n1,empty", 'line 2: column 2, "kind", is not understood'),
        ("0,full\n1,empty\n2,full", "line 1: column 2"),
        ("slot,length\n0,72\n80,72", '"length" is not a known'),
        ("slot,intensity,count\n0,1,72\n80,1,72", '"count", is not understood'),
        ("bunch,slot\n1,3\n2,7", '"bunch" is not a known'),
        (",0\n0,3\n1,7\n2,9", "seems to list slots"),
        ("empty slots\n3\n5", '"empty" is not a known'),
        ("[[0, 1], [5, 1]]", "holds 2 lists"),
        ("Scheme B", "holds no numbers"),
    ],
    ids=lambda value: value[:30],
)
def test_ambiguous_pattern_is_rejected_with_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        read_fill(text)
