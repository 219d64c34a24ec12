"""Tables of a measured permittivity or permeability."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.constants import epsilon_0

from impedance_xde import InputError
from impedance_xde.case.readers.material_table import read_material_table

EXPECTED = [[1e6, 400, 20], [1e9, 200, 50]]


def read_text_as(text, quantity="permeability"):
    Path("material.txt").write_text(text, encoding="utf-8")
    return read_material_table(Path("material.txt"), quantity)


@pytest.mark.parametrize(
    "text",
    [
        "1e6 400 20\n1e9 200 50",
        "Ferrite permeability\n1e9 200 -50\n1e6 400 -20",
        "Frequency,mu'',mu'\n1e6,20,400\n1e9,50,200",
        'f [MHz];μ";μ′\n1;20;400\n1000;50;200',
        "real,frequency,loss\n400,1e6,20\n200,1e9,50",
        "Frequency [Hz]\tmu_second\tmu_prime\n1e6 -20 400\n1e9 -50 200",
        "f,mu_r,tan delta\n1e6,400,0.05\n1e9,200,0.25",
        "f,loss tangent,Re(mu)\n1e6,0.05,400\n1e9,0.25,200",
        "f,eps',eps'',mu',mu''\n1e6,12,1,400,20\n1e9,12,1,200,50",
        "f,|mu|,phase [deg]\n1e6,400.499687890,-2.86240522611\n1e9,206.155281281,-14.0362434679",
        "0,1,2\n1e6,400.0,20.0\n1e9,200.0,50.0",
        "f,μ′/μ₀,μ″/μ′\n1e6,400,0.05\n1e9,200,0.25",
        "f,Relative permeability (real part),mu_r_imag [-]\n1e6,400,20\n1e9,200,50",
        "1e6 400-20j\n1e9 200-50j",
    ],
)
def test_permeability_variants_read_like_a_clean_file(text):
    assert_allclose(read_text_as(text), EXPECTED)


def test_conductivity_column_becomes_the_loss_part():
    rows = "\n".join(f"{f},{real},{2e3 * np.pi * f * epsilon_0 * loss}" for f, real, loss in EXPECTED)
    assert_allclose(read_text_as(f"f,eps_r,sigma [mS/m]\n{rows}", "permittivity"), EXPECTED)


def test_row_at_zero_frequency_extends_the_table_linearly():
    frequency, real, loss = read_text_as("0 500 0\n1e6 400 -20\n1e9 200 -50").T
    assert 0 < frequency[0] < 1e-3
    assert_allclose(real[:-1], 500 - 1e-4 * frequency[:-1])
    assert_allclose(loss[:-1], 2e-5 * frequency[:-1])


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("f,eps',eps''", "are a permittivity, not a permeability"),
        ("f,chi',chi''", "lack the real part"),
        ("f,mu' [H/m],mu'' [H/m]", "not a known unit"),
        ("f,mu',tan d [%]", "not a known unit"),
        ("f,mu'-1,mu''", '"-" is not a known'),
        ("f,mu',tan d/mu", '"/" is not a known'),
        ("f,mu',loss_dB", "decibels"),
        ("f,mu',phase", "lack the real part or the loss"),
        ("f,mu',sigma", "lack the real part or the loss"),
        ("# The third column is the loss tangent.", "not by column"),
    ],
)
def test_other_quantities_are_rejected(header, message):
    with pytest.raises(InputError, match=message):
        read_text_as(f"{header}\n1e6,400,20\n1e9,200,50")


def test_gain_is_rejected_with_its_line():
    with pytest.raises(InputError, match=r"line 2: .* gain"):
        read_text_as("1e6 400 20\n1e7 400 -1\n1e9 200 50")
