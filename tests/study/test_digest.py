"""A digest identifies a stored job: it depends on every value, and on nothing else."""

import hashlib
from dataclasses import dataclass, make_dataclass
from enum import Enum

import numpy as np
import pytest

from impedance_xde.study.digest import compute_digest
from tests.helpers import CIRCLE, COPPER, GAUSSIAN, create_case, plan_case


@dataclass
class Rectangle:
    width: float
    height: float


class Plane(Enum):
    X = 1
    Y = 2


def compute_job_digest(**changes):
    (job,) = plan_case(create_case(**{"chamber": CIRCLE, "wall": COPPER} | changes))
    return job.digest


def test_digest_is_sha256_of_fixed_encoding():
    """Stored jobs are found by their digest, so the encoding is part of the stored format."""
    encoding = b"l3:s2:ab0n" + bytes.fromhex("000000000000f03f" + "00" * 8)
    assert compute_digest(["ab", None, 1]) == hashlib.sha256(encoding).hexdigest()


def test_different_values_have_different_digests():
    values = [
        *(None, 0, 1, 1j, np.nextafter(1, 2), "", "0", "1"),
        *(["ab", "c"], ["a", "bc"], [[1], 2], [[1, 2]], [], [[]], {"a": 1}, {"a": 2}, {"b": 1}),
        *(np.array([1.0, 2.0]), np.array([2.0, 1.0]), Rectangle(1, 2), Rectangle(2, 1), Plane.Y),
    ]
    assert len(set(map(compute_digest, values))) == len(values)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (1, np.float64(1)),
        ([1, 2], (1.0, 2.0)),
        (Plane.X, 1),
        (Rectangle(1, 2), make_dataclass("Renamed", ["x", "y"])(1, 2)),
        (np.arange(6.0)[::2], np.array([0.0, 2.0, 4.0])),
    ],
)
def test_digest_ignores_names_number_types_and_memory_layout(left, right):
    assert compute_digest(left) == compute_digest(right)


def test_unsupported_type_is_rejected():
    with pytest.raises(TypeError, match="digest of a set"):
        compute_digest([{1, 2}])


def test_job_digest_is_independent_of_input_units():
    assert compute_job_digest(chamber=CIRCLE | {"radius": "0.5 cm"}) == compute_job_digest()


@pytest.mark.parametrize(
    "changes",
    [
        {"chamber": CIRCLE | {"radius": 0.006}},
        {"wall": {"layers": [{"conductivity": 5.9e7}]}},
        {"beam": GAUSSIAN | {"sigma": 5e-4}},
        {"beam": GAUSSIAN | {"gamma": 101}},
        {"beam": GAUSSIAN | {"offset": [1e-4, 0]}},
        {"frequency": [2e11]},
        {"components": ["dipolar_x"]},
        {"output": {"length": 2}},
        {"wake": {"values": [1e-9]}},
        {"tolerance": 1e-5},
        {"method": "bem"},
    ],
    ids=str,
)
def test_job_digest_depends_on_each_input(changes):
    assert compute_job_digest(**changes) != compute_job_digest()
