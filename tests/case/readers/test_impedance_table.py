"""Impedance tables and resonator lists give the values of a clean file, or a message with the cause."""

from pathlib import Path

import numpy as np
import pandas as pd
import pysdds
import pytest
from numpy.testing import assert_allclose

from impedance_xde import Case, InputError
from tests.helpers import POINT, ROOT

FREQUENCY = np.linspace(0, 2e9, 41)
LONGITUDINAL = 500 * FREQUENCY / (FREQUENCY + 2j * (FREQUENCY**2 / 1e9 - 1e9))
TRANSVERSE = 5e3 * 1e9 / (FREQUENCY + 2j * (FREQUENCY**2 / 1e9 - 1e9))
R_OVER_Q_LABELS = ("r_q", "R_Q", "R-Q", "R_upon_Q", "RoverQ", "RoQ", "Rs/Q0", "R/Q (circuit)")
RE, IM = LONGITUDINAL.real, LONGITUDINAL.imag


def write_table(header, *columns, separator=" ", name="z.txt"):
    rows = (separator.join(map(str, row)) for row in zip(*columns, strict=True))
    Path(name).write_text("\n".join([header, *rows, ""]), encoding="utf-8")
    return name


def build_entry(**keys):
    tables = {"lattice": {"file": "ring.tfs"}, "beam": POINT, "frequency": {"values": 1e9}}
    (entry,) = Case(**tables, elements=[{"match": "A"} | keys]).elements
    return entry


def assert_reads_as(source, expected=LONGITUDINAL, component="longitudinal"):
    frequency, real, imaginary = np.transpose(build_entry(tables={component: source}).tables[component].rows)
    assert_allclose(frequency, FREQUENCY)
    assert_allclose(real + 1j * imaginary, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("header", "columns", "separator"),
    [
        ("", (FREQUENCY, RE, IM), " "),
        ("# A made-up monitor", (FREQUENCY, RE, IM), " "),
        ("The 400 MHz cavity, Re and Im", (FREQUENCY, RE, IM), "\t"),
        ("# frequency in GHz, impedance in kOhm", (FREQUENCY / 1e9, RE / 1e3, IM / 1e3), " "),
        ("f,ImZ,ReZ", (FREQUENCY, IM, RE), ","),
        ("F;IMZ;REZ", (FREQUENCY, IM, RE), ";"),
        ("f X R", (FREQUENCY, IM, RE), " "),
        ("Z'',Z',freq", (IM, RE, FREQUENCY), ","),
        ("reactance (Ω)|resistance (Ω)|Frequency", (IM, RE, FREQUENCY), "|"),
        ("Frequency Im Z Re Z", (FREQUENCY, IM, RE), " "),
        ("Frequency [Hz]\tRe(Zlong) [Ohm]\tIm(Zlong) [Ohm]", (FREQUENCY, RE, IM), " "),
        ("# Frequency [Hz] Re Z [Ohm] Im Z [Ohm] (wall + lumped)", (FREQUENCY, RE, IM), " "),
        ("# f (GHz)  Im[Z] (kOhm)  Re[Z] (mΩ)", (FREQUENCY / 1e9, IM / 1e3, RE * 1e3), " "),
        (r"f [GHz],Re Z [k$\Omega$],Im Z [k$\Omega$]", (FREQUENCY / 1e9, RE / 1e3, IM / 1e3), ","),
        ("freqMHz,ZReal_kOhm,ZImag_kOhm", (FREQUENCY / 1e6, RE / 1e3, IM / 1e3), ","),
        ("f in MHz,Re Z in kiloohm,Im Z", (FREQUENCY / 1e6, RE / 1e3, IM / 1e3), ","),
        ("Probe;;\nf;Re;Im\nGHz;kOhm;kOhm", (FREQUENCY / 1e9, RE / 1e3, IM / 1e3), ";"),
        ("f Re Im\n[GHz] [kOhm] [kOhm]", (FREQUENCY / 1e9, RE / 1e3, IM / 1e3), " "),
        ("omega [rad/s],Re Z,Im Z", (2 * np.pi * FREQUENCY, RE, IM), ","),
        ("ω,Re Z,-Im Z", (2 * np.pi * FREQUENCY, RE, -IM), ","),
        ("w [Grad/s] Re Im", (2e-9 * np.pi * FREQUENCY, RE, IM), " "),
        ("f,|Z|,Re Z,Im Z,Re Z error", (FREQUENCY, abs(LONGITUDINAL), RE, IM, RE / 9), ","),
        (",f,re,im,note", (range(41), FREQUENCY, RE, IM, ["ok"] * 41), ","),
        ("f,|Z| [Ohm],phase [deg]", (FREQUENCY, abs(LONGITUDINAL), np.angle(LONGITUDINAL, deg=True)), ","),
        ("f,arg(Z) [rad],abs(Z)", (FREQUENCY, np.angle(LONGITUDINAL), abs(LONGITUDINAL)), ","),
        ("# f [GHz] Z [kOhm]", (FREQUENCY / 1e9 + 0j, LONGITUDINAL / 1e3), " "),
        ("", (FREQUENCY, [f"{z.real} {'+-'[int(z.imag < 0)]} {abs(z.imag)}i" for z in LONGITUDINAL]), ","),
        (
            '#Parameters = {a=1; b=2}\n#"Frequency / GHz"\t"Z [Re / Ohm]"\t"Z [Im / Ohm]"\n#---',
            (FREQUENCY / 1e9, RE, IM),
            "\t",
        ),
        ("f [1e9 Hz],Re Z [10³ Ω],Im Z [10^3 Ohm]", (FREQUENCY / 1e9, RE / 1e3, IM / 1e3), ","),
        ("f_mhz,ReZkOhm,ImZMOhm", (FREQUENCY / 1e6, RE / 1e3, IM / 1e6), ","),
        ("f,Re Z [V/A],Im Z [kV/A]", (FREQUENCY, RE, IM / 1e3), ","),
        ("f,Z [Ohm],phi [deg]", (FREQUENCY, abs(LONGITUDINAL), np.angle(LONGITUDINAL, deg=True)), ","),
        ("f [Hz] Z [Ohm] phi [rad]", (FREQUENCY, abs(LONGITUDINAL), np.angle(LONGITUDINAL)), " "),
        (r"Freq.,Re $Z_\parallel(\omega)$,Im Z||(f)", (FREQUENCY, RE, IM), ","),
        ("# Longitudinal impedance, 20 dB attenuator\n# Columns: f Im Re", (FREQUENCY, IM, RE), " "),
        (
            "# column 1: frequency in GHz\n# column 2: imaginary part of the impedance in kOhm\n"
            "# column 3: Re Z in Ohm",
            (FREQUENCY / 1e9, IM / 1e3, RE),
            " ",
        ),
        ("# 1: f [MHz], 2: Im Z, 3: Re Z", (FREQUENCY / 1e6, IM, RE), ","),
        ("# col 0 = f\n# col 1 = Im Z\n# col 2 = Re Z", (FREQUENCY, IM, RE), "\t"),
        (
            "# 1: frequency in GHz, 2: Im Z in kOhm, 3: Re Z\nf/GHz,Im,Re/Ohm",
            (FREQUENCY / 1e9, IM / 1e3, RE),
            ",",
        ),
        ("0,1,2", (FREQUENCY, RE, IM), ","),
        (",0,1,2", (range(41), FREQUENCY, RE, IM), ","),
        (
            "frequency_hz,total_re,total_im,wall_re,wall_im,error",
            (FREQUENCY, RE, IM, RE / 2, IM / 2, RE),
            ",",
        ),
        ("", (np.r_[FREQUENCY, FREQUENCY[5:9]], np.r_[RE, RE[5:9]], np.r_[IM, IM[5:9]]), " "),
        ("", (np.r_[-FREQUENCY[::-1], FREQUENCY], np.r_[RE[::-1], RE], np.r_[-IM[::-1], IM]), " "),
    ],
)
def test_table_variants_read_like_a_clean_file(header, columns, separator):
    assert_reads_as(write_table(header, *columns, separator=separator))


def write_cst_blocks(*blocks):
    header = '#Parameters = {{d=2}}\n#"Frequency / GHz"\t"{}"\n#------'
    texts = [
        Path(write_table(header.format(label), FREQUENCY / 1e9, values)).read_text()
        for label, values in blocks
    ]
    Path("z.txt").write_text("".join(texts))
    return "z.txt"


def test_cst_blocks_are_further_columns():
    assert_reads_as(write_cst_blocks(("Z [Imaginary Part]", IM), ("Z [Real Part]", RE)))
    sweep = write_cst_blocks(("Z [Re]", 2 * RE), ("Z [Im]", 2 * IM), ("Z [Re]", RE), ("Z [Im]", IM))
    with pytest.raises(InputError, match=r"columns 2 .* and 4 .* `columns`"):
        assert_reads_as(sweep)
    assert_reads_as({"file": sweep, "columns": ["frequency", "ignore", "ignore", "real", "imaginary"]})


def test_cst_transverse_export_needs_its_source_offset():
    in_ohms = 0.002 * TRANSVERSE
    name = write_cst_blocks(("Y [Re]", in_ohms.real), ("Y [Im]", in_ohms.imag))
    assert_reads_as({"file": name, "source_offset": "2 mm"}, TRANSVERSE, "dipolar_y")
    with pytest.raises(InputError, match="source_offset"):
        assert_reads_as(name, component="dipolar_y")
    with pytest.raises(InputError, match="is not a longitudinal impedance"):
        assert_reads_as(name)


@pytest.mark.parametrize("mode", ["ascii", "binary"])
@pytest.mark.parametrize(
    ("component", "factor", "expected"), [("longitudinal", 1, LONGITUDINAL), ("dipolar_x", -1j, TRANSVERSE)]
)
def test_sdds_table_is_in_the_convention_of_elegant(mode, component, factor, expected):
    frame = pd.DataFrame(
        {"ZImag": (factor * expected).imag, "f": FREQUENCY, "ZReal": (factor * expected).real}
    )
    pysdds.write(pysdds.SDDSFile.from_df([frame], mode=mode), "z.sdds")
    assert_reads_as("z.sdds", expected, component)


def test_case_keys_supply_what_the_file_does_not_state():
    name = write_table("a,b,c,d", -IM / 1e3, FREQUENCY / 1e6, RE, RE / 1e3, separator=",")
    columns = ["-imaginary", "frequency", "ignore", "real"]
    assert_reads_as({"file": name, "frequency_unit": "MHz", "unit": "kOhm", "columns": columns})
    with pytest.raises(InputError, match="MHz and GHz"):
        assert_reads_as({"file": write_table("f [MHz] Re Im", FREQUENCY, RE, IM), "frequency_unit": "GHz"})


@pytest.mark.parametrize(
    ("header", "columns", "message"),
    [
        ("f,Re Z/n,Im Z/n", (FREQUENCY, RE, IM), "line 1: it holds Z/n"),
        ("# Z/n of the kicker", (FREQUENCY, RE, IM), "Z/n"),
        ("f,Re Z [a.u.],Im Z [a.u.]", (FREQUENCY, RE, IM), '"a.u.".*`unit`'),
        ("f,Re Z / 1000,Im Z / 1000", (FREQUENCY, RE, IM), "not a known unit or factor"),
        ("f,Re Z [Ohm/m],Im Z [Ohm/m]", (FREQUENCY, RE, IM), "states Ohm/m, but longitudinal is in Ohm"),
        ("f [mhz],Re,Im", (FREQUENCY, RE, IM), "`frequency_unit`"),
        ("f_r [Hz],R_s [Ohm],Q", (FREQUENCY, RE, RE), "`resonators`"),
        ("f,Magnitude,Phase", (FREQUENCY, RE, IM / 1e3), "degrees or radians"),
        ("f,S2_1 real,S21 imag", (FREQUENCY, RE, IM), "is not a longitudinal impedance"),
        ("s [mm],Wx,Wy", (FREQUENCY, RE, IM), "no column is the frequency"),
        ("# column 2: Im Z\n# column 3: Re Z", (FREQUENCY, IM, RE), "not by column"),
        ("", (FREQUENCY, RE, IM, RE), "line 2: it has 4 columns.*`columns`"),
        ("f,Re Z [mohm],Im Z [mohm]", (FREQUENCY, RE, IM), "milli or mega.*`unit`"),
        ("# frequency in mhz", (FREQUENCY, RE, IM), "milli or mega.*`frequency_unit`"),
        ("# GHz S RI R 50", (FREQUENCY, RE, IM), "line 1: a Touchstone file"),
        ("! Probe\n# GHz Z RI R 50", (FREQUENCY, RE, IM), "line 2: a Touchstone file"),
        ("# Impedance per unit length\nf,Re Z,Im Z", (FREQUENCY, RE, IM), "per length"),
        ("# Transverse impedance\nf,Re Z,Im Z", (FREQUENCY, RE, IM), '"transverse" in its title'),
        ("# S21 of a probe\nf,Re,Im", (FREQUENCY, RE, IM), 'mention "s21"'),
        ("# Values divided by 1000\nf,Re Z,Im Z", (FREQUENCY, RE, IM), 'mention "divided by"'),
        ("# col 1: f\n# col 2: Re Z/Z0\n# col 3: Im Z/Z0\nf,Re,Im", (FREQUENCY, RE, IM), '"/z0" is not'),
        ("# Admittance of the probe", (FREQUENCY, RE, IM), 'mention "admittance"'),
        ("# The columns are f, ReZ/Z0 and ImZ/Z0 of a probe", (FREQUENCY, RE, IM), "ReZ/Z0"),
        ("f,Z [Ohm],phi [deg]", (FREQUENCY, IM, RE), "magnitude must not be negative"),
        ("0,1,2", ([10, 20], [1, 2], [3, 4]), "line 1: .* default header of pandas"),
        ("", ([1, 2], ["kHz", "MHz"], [1, 2], [3, 4]), 'line 2: the unit "kHz" is in a row'),
        ("f,Re,Im", (FREQUENCY, -RE, -IM), "line 22: Re Z is -500 Ohm"),
        ("f,Re,Im", (FREQUENCY, RE, -IM), "-imaginary"),
        ("f,Re,Im", ([0, 1, 1], [1, 2, 3], [0, 0, 0]), "line 4: .* contradicts .* line 3"),
        ("f,Re,Im", ([0, 1, 2], [1, "", 3], [0, 0, 0]), "line 3: column 2 must be a number"),
    ],
)
def test_ambiguous_table_is_rejected_with_the_cause(header, columns, message):
    with pytest.raises(InputError, match=message):
        assert_reads_as(write_table(header, *columns, separator=","))


@pytest.mark.parametrize("keys", [{}, {"unit": "Ohm"}], ids=["no unit", "unit"])
@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("f,|Z| [dB],phase [deg]", "decibels"),
        ("f,Mag_dBOhm,Phase_deg", "decibels"),
        ("f,ReZ_over_n,ImZ_over_n", "Z/n"),
        ("f,Re Z/Z0,Im Z/Z0", '"/z0" is not a known'),
        ("f,Re Z^2,Im Z^2", r'"\^2" is not a known'),
        ("f,Re Z,Im(-Z)", '"-" is not a known'),
        ("f,Re Zt,Im Zt", '"zt" is not a known'),
        ("f,Re Zx,Im Zx", '"zx" is not a known'),
        ("f,ReZ_y,ImZ_y", '"y" is not a known'),
        ("f,Re admittance,Im admittance", '"admittance" is not a known'),
        ("frequency offset,Re Z,Im Z", 'not a frequency .* "offset"'),
    ],
)
def test_unknown_word_in_used_label_is_rejected(header, message, keys):
    with pytest.raises(InputError, match=f"line 1: .*{message}"):
        assert_reads_as({"file": write_table(header, FREQUENCY, RE, IM, separator=",")} | keys)


def test_columns_replace_unknown_words_but_not_units():
    columns = ["frequency", "real", "imaginary"]
    name = write_table("omega,ReZ_kicker_kOhm,ImZ_kicker_Ohm", 2 * np.pi * FREQUENCY, RE / 1e3, IM)
    assert_reads_as({"file": name, "columns": columns})
    name = write_table("f,Re Z [a.u.],Im Z [a.u.]", FREQUENCY, RE, IM)
    assert_reads_as({"file": name, "columns": columns, "unit": "Ohm"})
    with pytest.raises(InputError, match="`unit`"):
        assert_reads_as({"file": name, "columns": columns})
    name = write_table("f,Re Z/n,Im Z/n", FREQUENCY, RE, IM)
    with pytest.raises(InputError, match="Z/n"):
        assert_reads_as({"file": name, "columns": columns, "unit": "Ohm"})


@pytest.mark.parametrize(
    "header", ["f [1e9 Hz],Re [mohm],Im [mohm]", "# Frequency in units of 1e9 Hz, and impedance in mohm"]
)
def test_unit_keys_must_agree_with_header_and_titles(header):
    keys = {"file": write_table(header, FREQUENCY / 1e9, RE * 1e3, IM * 1e3), "unit": "mOhm"}
    assert_reads_as(keys | {"frequency_unit": "GHz"})
    for conflict in ({"frequency_unit": "MHz"}, {"unit": "kOhm"}):
        with pytest.raises(InputError, match="more than one unit"):
            assert_reads_as(keys | conflict)


@pytest.mark.parametrize(
    ("label", "unit_size"),
    [("Zxdip [Ohm mm^-1]", 1e3), ("Z⊥ [kΩ·m⁻¹]", 1e3), ("Z_t_Ohm_per_m", 1), ("Zx [V/A/mm]", 1e3)],
)
def test_dipolar_labels_and_units(label, unit_size):
    values = TRANSVERSE / unit_size
    name = write_table(f"f,Re {label},Im {label}", FREQUENCY, values.real, values.imag, separator=",")
    assert_reads_as(name, TRANSVERSE, "dipolar_x")


@pytest.mark.parametrize(
    ("header", "name"),
    [
        ("f,Re(Zxquad),Im(Zxquad)", "z.txt"),
        ("f,Re(Zydip),Im(Zydip)", "z.txt"),
        ("f,Re(Zlong),Im(Zlong)", "z.txt"),
        ("# The transverse quadrupolar impedance", "z.txt"),
        ("frequency_hz,total_re,total_im", "quadrupolar_x.csv"),
    ],
)
def test_table_of_another_component_needs_columns(header, name):
    write_table(header, FREQUENCY, TRANSVERSE.real, TRANSVERSE.imag, separator=",", name=name)
    with pytest.raises(InputError, match=r"is not a dipolar_x impedance.*`columns`"):
        assert_reads_as(name, TRANSVERSE, "dipolar_x")
    assert_reads_as({"file": name, "columns": ["frequency", "real", "imaginary"]}, TRANSVERSE, "dipolar_x")


def test_stored_result_reads_as_its_total():
    path = ROOT / "tests" / "stored" / "format_2_ring" / "dipolar_y.csv"
    expected = pd.read_csv(path)[["frequency_hz", "total_re", "total_im"]]
    assert_allclose(build_entry(tables={"dipolar_y": path}).tables["dipolar_y"].rows, expected)


@pytest.mark.parametrize(
    ("factor", "columns"), [(-1, ["f", "-real", "-imaginary"]), (-1j, ["f", "imaginary", "-real"])]
)
def test_other_transverse_conventions_need_columns(factor, columns):
    name = write_table("", FREQUENCY, (factor * TRANSVERSE).real, (factor * TRANSVERSE).imag)
    with pytest.raises(InputError, match=f'"{columns[1]}", "{columns[2]}"'):
        assert_reads_as(name, component="dipolar_x")
    assert_reads_as({"file": name, "columns": columns}, TRANSVERSE, "dipolar_x")


@pytest.mark.parametrize(
    ("text", "keys", "component"),
    [
        ("# Fit\n# f_r [Hz]\t\tR_s [Ohm]\t\tQ\n2e8 1500 30", {}, "longitudinal"),
        ("mode;Q0;Rsh (kOhm);Frequency (MHz)\n1;30;1,5;200", {}, "longitudinal"),
        ("f [GHz],R/Q [Ohm],Q\n0.2,50,30", {}, "longitudinal"),
        *((f"f,{name},Q\n2e8,50,30", {}, "longitudinal") for name in R_OVER_Q_LABELS),
        ("f r_q Q\n2e8 50 30", {"unit": "Ohm"}, "longitudinal"),
        ("name,m,f,R,R/Q,Q_L [-]\nTM010,0,2e8,1500,50,30", {}, "longitudinal"),
        ("m,f,R_t_Ohm_per_m,Q\n1,2e8,1500,30", {"component": "dipolar_y"}, "dipolar_y"),
        ("f,R,Q0,Qext\n2e8,1500,9e3,30", {"columns": ["f", "R", "ignore", "Q"]}, "longitudinal"),
        ("f [GHz];R [kOhm];Q\n0,200;1,500;30", {}, "longitudinal"),
        ("f [MHz] R [kOhm] Q\n200.000 1.500 30.000", {}, "longitudinal"),
        ("plane,f,Shunt impedance [kOhm/m],quality\ny,2e8,1.5,30", {}, "dipolar_y"),
        ("f Rt [Ohm/mm] Q\n2e8 1.5 30", {"component": "dipolar_x"}, "dipolar_x"),
        (
            "30 200 1500",
            {"columns": ["Q", "frequency", "shunt impedance"], "frequency_unit": "MHz"},
            "longitudinal",
        ),
    ],
)
def test_resonator_file_is_identified_by_its_header(text, keys, component):
    Path("modes.txt").write_text(text)
    (resonator,) = build_entry(resonators={"file": "modes.txt"} | keys if keys else "modes.txt").resonators
    assert resonator.component == component
    assert_allclose([resonator.frequency, resonator.shunt_impedance, resonator.quality], [2e8, 1500, 30])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2e8 1500 30", "`columns`"),
        ("f,Rt,Q\n1,2,3", "component ="),
        ('f,R,Q\n2e8,"25,000",30', "line 2: 25,000 may have a thousands separator"),
        ("f;R;Q\n2e8;25.000;30", "line 2: 25.000 may have a thousands separator"),
        ("f;R;Q\n2e8;25.000;1,5", "line 2: .* both decimal points and decimal commas"),
        ("f\tR\tQ\n1e8\t950\t3\n2e8\t1,200\t3\n3e8\t980\t3", "line 3: 1,200 may have a thousands"),
        ("f\tR\tQ\n1e8\t950\t3\n2e8\t1.200\t3\n3e8\t980\t3", "line 3: 1.200 may have a thousands"),
        ("f,R/Q (linac),Q\n1,2,3", "linac definition"),
        ("f,R_linac,Q\n1,2,3", "linac definition"),
        ("# Shunt impedances in the linac definition\nf,R,Q\n1,2,3", "linac definition"),
        ("f,R_eff,Q\n1,2,3", '"eff" is not a known'),
        ("f,R*Q,Q\n1,2,3", r'"\*q" is not a known'),
        ("f,R,Q0,Qext\n1,2,3,4", "could each be the quality factor.*`columns`"),
        ("f,R,Q_ext\n1,2,3", '"ext" is not a known'),
        ("f,R,Q,m\n1,2,3,0\n4,5,6,1", "line 3: the azimuthal order is 1"),
        ("f,R,Q,count\n1,2,3,4", '"count", is not understood.*`columns`'),
        ("f,R,R/Q,Q\n1,6,4,3", "line 2: R is 6, but R/Q times Q is 12"),
        ("mode,f,R,Q\nTM110,1,2,3", "may denote transverse modes"),
        ("plane,f,Rx,Q\ny,1,2,3", '"rx" is not a known'),
    ],
)
@pytest.mark.parametrize("keys", [{}, {"unit": "Ohm"}], ids=["no unit", "unit"])
def test_ambiguous_resonator_file_is_rejected(text, message, keys):
    Path("modes.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        build_entry(resonators={"file": "modes.txt"} | keys if keys else "modes.txt")


def test_resonator_file_in_ohms_per_metre_needs_component():
    Path("modes.txt").write_text("f,R [Ohm/m],Q\n1,2,3")
    with pytest.raises(InputError, match="component ="):
        build_entry(resonators="modes.txt")


def test_negative_resonator_is_accepted_only_in_a_passive_sum():
    broad = {"frequency": 5e8, "shunt_impedance": 1000, "quality": 1}
    dip = {"frequency": 5.1e8, "shunt_impedance": -900, "quality": 1e5}
    assert len(build_entry(resonators=[broad, dip]).resonators) == 2
    with pytest.raises(InputError, match=r"Re Z = -10\d.\d Ohm at 5.1e\+08 Hz"):
        build_entry(resonators=[broad, dip | {"shunt_impedance": -1100}])
