"""The contents of an output directory, and its integrity after interrupts, write errors and damage."""

import csv
import errno
import fcntl
import json
import shutil
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

import impedance_xde as xde
from impedance_xde.results.table import Table
from impedance_xde.storage import commit
from tests.helpers import (
    CIRCLE,
    COPPER,
    MAIN_COMPONENTS,
    POINT,
    ROOT,
    assert_within_errors,
    create_case,
    run_impxde,
    write_case,
)

OUTPUT_DIRECTORY = Path("out")
SWEEP = {"start": 1e10, "stop": 1e13, "points": 40}
FILE_LIST_KEYS = ["tables", "fields", "files"]  # The keys of `run.json` that `--resume` does not need.


def read_output_files():
    return {
        path: path.read_bytes()
        for path in OUTPUT_DIRECTORY.rglob("*")
        if path.is_file() and "unfinished" not in path.parts
    }


def build_interrupting_callback(solve_count):
    def progress(done, planned):
        if done >= solve_count:
            raise KeyboardInterrupt

    return progress


def test_load_result_restores_full_precision():
    wake = {"values": [1e-12, "3 mm"]}
    original_case = create_case(
        beam=POINT | {"bunch_length": 0.01},
        frequency=[2e9, 1e9],
        components=MAIN_COMPONENTS[:2],
        wall=COPPER,
        wake=wake,
        output={"fields": [1e9]},
        method="bem",
    )
    result, stored = (
        xde.solve(original_case, OUTPUT_DIRECTORY, plots=False),
        xde.load_result(OUTPUT_DIRECTORY),
    )
    with (OUTPUT_DIRECTORY / "dipolar_x.csv").open() as file:
        header = next(csv.reader(file))
    assert (
        ",".join(header)
        == "frequency_hz,total_re,total_im,indirect_re,indirect_im,wall_re,wall_im,error,model_error"
    )
    assert stored.case.to_json() == original_case.to_json()
    assert list(stored.tables) == list(result.tables)
    for name, table in result.tables.items():
        assert all(np.array_equal(stored[name][column], values) for column, values in table.items())
    assert np.array_equal(stored.fields[0].ez, result.fields[0].ez, equal_nan=True)


def test_load_result_does_not_need_outline_file(tmp_path):
    (tmp_path / "wall.csv").write_text("9 5\n-9 5\n0 -9\n")
    xde.solve(
        create_case({"shape": "polygon", "file": "wall.csv", "unit": "mm"}, method="bem"),
        OUTPUT_DIRECTORY,
        plots=False,
    )
    (tmp_path / "wall.csv").unlink()
    assert len(xde.load_result(OUTPUT_DIRECTORY).case.chamber.outline) == 3


def test_format_1_result_and_weights_load():
    stored = xde.load_result(ROOT / "tests" / "stored" / "format_1")
    assert stored["longitudinal"].total.imag == pytest.approx([-22.26651], rel=1e-5)
    weights = stored.trained[0]
    scattered = stored.model(1e11).predict(np.zeros((1, 2)))[0, 1]
    assert scattered == pytest.approx(weights["scaled"][0][0][0], rel=1e-3)


def test_format_1_surface_impedance_network_reproduces_recorded_outputs():
    stored = xde.load_result(ROOT / "tests" / "stored" / "format_1_real_wall")
    stored.save(OUTPUT_DIRECTORY, plots=False)
    expected = [0, -6.24484170e-01, 2.15577059e-02, -8.98531158e-07, -5.34369982e-03, 3.06717894e-07]
    np.testing.assert_allclose(
        xde.load_result(OUTPUT_DIRECTORY).model(1e10).predict(np.array([[0.3, -0.2]]))[0], expected
    )


def test_format_2_result_and_multipole_weights_load():
    stored = xde.load_result(ROOT / "tests" / "stored" / "format_2")
    assert_within_errors(stored, xde.solve(stored.case.replace(solver={"method": "bem", "tolerance": 1e-9})))
    value_at_beam = stored.model(1e11).predict(np.zeros((1, 2)))[0, 1]
    assert value_at_beam == pytest.approx(stored.trained[0]["scaled"][0][0][0], rel=1e-3)


def test_form_factor_result_keeps_values_and_caveat():
    stored = xde.load_result(ROOT / "tests" / "stored" / "format_1_form_factor")
    stored.save(OUTPUT_DIRECTORY, plots=False)
    for result in (stored, xde.load_result(OUTPUT_DIRECTORY)):
        assert result["longitudinal"].wall == 5.603745357443727e-7 + 0.0004431449230873714j
        assert result.run["caveats"] == ["The wall part is approximate, by form factors."]


@pytest.mark.parametrize("interpolate", [True, False])
def test_resumed_sweep_matches_uninterrupted_sweep_without_retraining(interpolate):
    sweep = create_case(
        frequency=SWEEP,
        formulation="total",
        tolerance=1e-5,
        interpolate=interpolate,
        output={"fields": [1e10]},
    )
    with pytest.raises(KeyboardInterrupt):
        xde.solve(sweep, OUTPUT_DIRECTORY, progress=build_interrupting_callback(9))
    with pytest.raises(xde.InputError, match="--resume"):
        xde.load_result(OUTPUT_DIRECTORY)
    before = [
        json.loads(line)
        for line in (OUTPUT_DIRECTORY / "unfinished" / "journal.jsonl").read_text().splitlines()
    ]
    resumed, expected = xde.solve(sweep, OUTPUT_DIRECTORY, resume=True, plots=False), xde.solve(sweep)
    assert resumed.trained[:9] == before
    np.testing.assert_allclose(resumed["longitudinal"].total, expected["longitudinal"].total, rtol=1e-12)
    np.testing.assert_allclose(resumed.fields[0].ez, expected.fields[0].ez, atol=1e-12)
    assert len(list((OUTPUT_DIRECTORY / "weights").iterdir())) == len(resumed.trained)
    assert xde.solve(sweep, OUTPUT_DIRECTORY, resume=True, plots=False).trained == resumed.trained


def test_resume_rejects_different_case_and_damaged_weights():
    xde.solve(create_case(), OUTPUT_DIRECTORY, plots=False)
    with pytest.raises(xde.InputError, match=r"another case \(beam"):
        xde.solve(create_case(beam=POINT), OUTPUT_DIRECTORY, resume=True)
    (weights,) = (OUTPUT_DIRECTORY / "weights").iterdir()
    *prefix, last_byte = weights.read_bytes()
    weights.write_bytes(bytes([*prefix, last_byte ^ 1]))
    before = read_output_files()
    with pytest.raises(xde.InputError, match="damaged"):
        xde.solve(create_case(), OUTPUT_DIRECTORY, resume=True)
    assert read_output_files() == before
    assert xde.solve(create_case(), OUTPUT_DIRECTORY, plots=False).converged


def test_interrupt_and_full_disk_preserve_previous_result(tmp_path, monkeypatch):
    xde.solve(create_case(method="bem"), OUTPUT_DIRECTORY, plots=False)
    before = read_output_files()
    with pytest.raises(KeyboardInterrupt):
        xde.solve(
            create_case(frequency=SWEEP, method="bem"),
            OUTPUT_DIRECTORY,
            progress=build_interrupting_callback(3),
        )

    def raise_disk_full(self, path):
        path.write_text("frequency_")
        raise OSError(errno.ENOSPC, "", str(path))

    write_case(tmp_path / "case.toml", frequency=SWEEP, method="bem")
    with monkeypatch.context() as patch:
        patch.setattr(Table, "write", raise_disk_full)
        run = run_impxde("run", "case.toml", "--out", OUTPUT_DIRECTORY, "--resume")
    assert (run.exit_code, "No space left" in run.stderr) == (2, True)
    assert read_output_files() == before
    assert run_impxde("run", "case.toml", "--out", OUTPUT_DIRECTORY, "--resume", "--no-plots").exit_code == 0
    assert len(xde.load_result(OUTPUT_DIRECTORY).frequency) == 40


@pytest.mark.parametrize("completed_step_count", range(9))
def test_load_result_completes_interrupted_commit(completed_step_count, monkeypatch):
    xde.solve(create_case(components=MAIN_COMPONENTS[:2], method="bem"), OUTPUT_DIRECTORY, plots=False)
    steps = count()

    def wrap_with_interrupt(step):
        def wrapped(*paths):
            if (OUTPUT_DIRECTORY / commit.COMMITTED_DIRECTORY).exists() and next(
                steps
            ) == completed_step_count:
                raise KeyboardInterrupt
            step(*paths)

        return wrapped

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        for name in ("_remove_file", "_move_without_overwriting"):
            patch.setattr(commit, name, wrap_with_interrupt(getattr(commit, name)))
        xde.solve(
            create_case(frequency=[1e9, 2e9], components=MAIN_COMPONENTS[2:], method="bem"),
            OUTPUT_DIRECTORY,
            plots=False,
        )
    assert list(xde.load_result(OUTPUT_DIRECTORY).tables) == MAIN_COMPONENTS[2:]
    assert sorted(path.name for path in OUTPUT_DIRECTORY.glob("[!.]*")) == [
        f"{name}.csv" for name in MAIN_COMPONENTS[2:]
    ] + ["run.json"]


def test_solve_rejects_unrelated_unwritable_and_locked_directories():
    OUTPUT_DIRECTORY.mkdir()
    (OUTPUT_DIRECTORY / "run.json").write_text("{}")
    with pytest.raises(xde.InputError, match="holds other files"):
        xde.solve(create_case(method="bem"), OUTPUT_DIRECTORY)
    assert read_output_files() == {OUTPUT_DIRECTORY / "run.json": b"{}"}
    with pytest.raises(xde.InputError, match="cannot write"):
        xde.solve(create_case(method="bem"), OUTPUT_DIRECTORY / "run.json" / "below")
    shutil.rmtree(OUTPUT_DIRECTORY)
    with FileLock(OUTPUT_DIRECTORY / commit.LOCK_FILE), pytest.raises(xde.InputError, match="another run"):
        xde.solve(create_case(method="bem"), OUTPUT_DIRECTORY)


def test_load_result_rejects_truncated_table_and_newer_format():
    xde.solve(create_case(frequency=[1e9, 2e9], method="bem"), OUTPUT_DIRECTORY, plots=False)
    table = OUTPUT_DIRECTORY / "longitudinal.csv"
    table.write_text("\n".join(table.read_text().splitlines()[:2]))
    with pytest.raises(xde.InputError, match="lost rows"):
        xde.load_result(OUTPUT_DIRECTORY)
    (OUTPUT_DIRECTORY / "run.json").write_text('{"format": 99}')
    with pytest.raises(xde.InputError, match="newer impxde"):
        xde.load_result(OUTPUT_DIRECTORY)


def test_new_result_replaces_previous_result_and_preserves_user_files():
    xde.solve(create_case(components=MAIN_COMPONENTS[:2]), OUTPUT_DIRECTORY, plots=False)
    user_files = [
        "notes.txt",
        "weights/best.weights.h5",
        "pipes/a.npz",
        "unfinished/draft",
        "finished/run.json",
    ]
    for name in [*user_files, "dipolar_y.csv"]:
        (OUTPUT_DIRECTORY / name).parent.mkdir(exist_ok=True)
        (OUTPUT_DIRECTORY / name).write_text("user data")
    with pytest.raises(KeyboardInterrupt):
        xde.solve(create_case(frequency=SWEEP), OUTPUT_DIRECTORY, progress=build_interrupting_callback(2))
    xde.solve(create_case(components=["dipolar_y"], method="bem"), OUTPUT_DIRECTORY, plots=False)
    files = {
        str(path.relative_to(OUTPUT_DIRECTORY)): path.read_text()
        for path in OUTPUT_DIRECTORY.rglob("[!.]*")
        if path.is_file()
    }
    assert {name for name in files if files[name] == "user data"} == {*user_files, "dipolar_y.csv.kept"}
    assert {name for name in files if files[name] != "user data"} == {"dipolar_y.csv", "run.json"}


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_solve_writes_result_without_flock(code, monkeypatch):
    def raise_unsupported(*_):
        raise OSError(code, "no locks")

    monkeypatch.setattr(fcntl, "flock", raise_unsupported)
    xde.solve(create_case(method="bem"), OUTPUT_DIRECTORY, plots=False)
    assert xde.load_result(OUTPUT_DIRECTORY).converged


def test_stale_lock_marker_does_not_block_resume_without_flock(monkeypatch):
    def raise_unsupported(*_):
        raise OSError(errno.ENOSYS, "no flock")

    monkeypatch.setattr(fcntl, "flock", raise_unsupported)
    sweep = create_case(frequency=SWEEP, method="bem")
    with pytest.raises(KeyboardInterrupt):
        xde.solve(sweep, OUTPUT_DIRECTORY, progress=build_interrupting_callback(2))
    # The soft lock of filelock leaves this file after a crash.
    (OUTPUT_DIRECTORY / commit.LOCK_FILE).write_text("12345\nanother-host\n")
    assert xde.solve(sweep, OUTPUT_DIRECTORY, resume=True, plots=False).converged


def generate_syntax_errors(text):
    """Yield invalid contents for a JSON or CSV file whose valid contents are `text`."""
    yield from ["", text[: len(text) // 2], "[1]", "\0" * 9]


def generate_damaged_tables(text):
    yield from generate_syntax_errors(text)
    header, *rows = text.splitlines()
    for column in header.split(",")[:-1]:
        yield text.replace(column, "other", 1)
    yield "\n".join([header, *rows[::-1]])
    yield "\n".join([header, rows[0], *(row.replace(",", ",1", 2) for row in rows[1:])])


def generate_damaged_run_files(text):
    yield from generate_syntax_errors(text)
    record = json.loads(text)
    for key in record:
        if key not in FILE_LIST_KEYS:
            yield json.dumps({name: value for name, value in record.items() if name != key})
        yield json.dumps(record | {key: [[]]})


@pytest.fixture
def intact_directory():
    """Return the output directory of `case.toml`, which has an impedance, a wake and a spectrum."""
    settings = {"wall": COPPER, "wake": {"values": [1e-9, 1e-8]}, "method": "analytic"}
    write_case(Path("case.toml"), CIRCLE, POINT, [1e8, 1e9], **settings)
    assert run_impxde("run", "case.toml", "--out", "intact", "--no-plots").exit_code == 0
    return Path("intact")


def copy_with_damage(directory, name, text):
    """Copy `directory` to `OUTPUT_DIRECTORY`, with `text` as the contents of the file `name`."""
    shutil.rmtree(OUTPUT_DIRECTORY, ignore_errors=True)
    shutil.copytree(directory, OUTPUT_DIRECTORY)
    (OUTPUT_DIRECTORY / name).write_text(text)


def export_result():
    return run_impxde("export", OUTPUT_DIRECTORY, "--to", "iw2d", "--out", "exported")


def resume_run():
    return run_impxde("run", "case.toml", "--out", OUTPUT_DIRECTORY, "--resume", "--no-plots")


def assert_rejected(run, message, damage):
    assert (run.exit_code, run.stderr.count("\n")) == (2, 1), damage
    assert message in run.stderr, damage


@pytest.mark.parametrize("name", ["longitudinal.csv", "wake_longitudinal.csv", "wall_spectrum.npz"])
def test_damaged_data_file_is_rejected_by_export_and_rewritten_by_resume(name, intact_directory):
    path = intact_directory / name
    expected = xde.load_result(intact_directory)
    for text in ["", "PK"] if path.suffix == ".npz" else generate_damaged_tables(path.read_text()):
        copy_with_damage(intact_directory, name, text)
        assert_rejected(export_result(), "cannot read the result", text)
        assert not Path("exported").exists()
        resumed = resume_run()
        assert (resumed.exit_code, resumed.stderr) == (0, ""), text
        result = xde.load_result(OUTPUT_DIRECTORY)
        for table_name in ("longitudinal", "wake_longitudinal"):
            np.testing.assert_allclose(result[table_name].total, expected[table_name].total, rtol=1e-9)


def test_damaged_run_file_is_rejected_by_export_and_resume(intact_directory):
    for text in generate_damaged_run_files((intact_directory / "run.json").read_text()):
        copy_with_damage(intact_directory, "run.json", text)
        before = read_output_files()
        assert_rejected(export_result(), str(OUTPUT_DIRECTORY), text)
        assert not Path("exported").exists()
        assert_rejected(resume_run(), "damaged", text)
        assert read_output_files() == before


@pytest.mark.parametrize("key", FILE_LIST_KEYS)
def test_run_file_without_file_list_is_rejected_by_export_and_rewritten_by_resume(key, intact_directory):
    record = json.loads((intact_directory / "run.json").read_text())
    expected = record.pop(key)
    copy_with_damage(intact_directory, "run.json", json.dumps(record))
    assert_rejected(export_result(), key, key)
    resumed = resume_run()
    assert (resumed.exit_code, resumed.stderr) == (0, "")
    assert xde.load_result(OUTPUT_DIRECTORY).run[key] == expected


@pytest.mark.parametrize("values", [[[[1]]], [[[1]]] * 3], ids=["no imaginary part", "wrong shape"])
def test_damaged_solve_record_is_ignored_by_export_and_rejected_by_resume(values, intact_directory):
    record = json.loads((intact_directory / "run.json").read_text())
    record["trained"] = [record["trained"][0] | {"scaled": values}]
    copy_with_damage(intact_directory, "run.json", json.dumps(record))
    before = read_output_files()
    exported = export_result()
    assert (exported.exit_code, exported.stderr) == (0, "")
    assert_rejected(resume_run(), "record of solutions", record["trained"])
    assert read_output_files() == before
