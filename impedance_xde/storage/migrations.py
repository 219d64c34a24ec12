"""Migration of the `run.json` of an earlier format to the current format."""

from typing import Any  # The contents are not yet validated.

type RawRun = dict[str, Any]

FORM_FACTOR_CAVEAT = "The wall part is approximate, by form factors."
# In format 2, only this note distinguishes a sum from one combination of a scan. Stored files fix its text.
FORMAT_2_SUM_MARKER = "This result was added or scaled"
FORMAT_2_DEFAULT_CHARGE = 1e-12  # In coulombs.


def migrate_run(run: RawRun) -> RawRun:
    if run["format"] == 1:
        run = _migrate_format_1(run)
    if run["format"] == 2:
        run = _migrate_format_2(run)
    return run


def _migrate_format_1(run: RawRun) -> RawRun:
    """Write out the defaults of format 1, which have changed since."""
    case = run["case"]
    wall = dict(case["wall"])
    is_approximate = wall["model"] == "form-factor"
    if run["method"] == "analytic" or not wall["layers"]:
        del wall["model"]
    tolerance = {"tolerance": run["tolerance"]} if wall["layers"] else {}
    solver = case["solver"] | tolerance
    if (solver["optimizer"], solver["activation"]) == ("gauss-newton", "tanh"):
        del solver["activation"]  # It was a default, and would now select dense layers.
    return run | {
        "format": 2,
        "case": case | {"format": 2, "wall": wall, "solver": solver},
        "trained": [record | {"method": run["method"]} for record in run["trained"]],
        "approximate": is_approximate,
    }


def _migrate_format_2(run: RawRun) -> RawRun:
    """Add the keys that format 2 lacks. It has its methods in one string, and no operands of a sum."""
    case = run["case"] | {"format": 3}
    if case["beam"].get("charge") == FORMAT_2_DEFAULT_CHARGE:  # A default must not give energy changes.
        case["beam"] = {key: value for key, value in case["beam"].items() if key != "charge"}
    migrated: RawRun = run | {
        "format": 3,
        "case": case,
        "methods": run["method"].split(" and "),
        "caveats": [],
        "row_count": None,
    }
    if run.get("approximate"):
        # Its network was trained on a perfect wall, so solving it again needs another method.
        exact_case = case | {"solver": {"tolerance": run["tolerance"]}}
        migrated |= {
            "caveats": [FORM_FACTOR_CAVEAT],
            "network_case": case | {"wall": {}},
            "terms": [{"factor": 1.0, "case": exact_case}],
        }
    if any(note.startswith(FORMAT_2_SUM_MARKER) for note in run["notes"]):
        migrated["terms"] = []
    return migrated
