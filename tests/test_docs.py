"""The manual's examples run, and the targets of its links exist."""

import re
import shlex
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.helpers import ROOT, run_impxde

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def extract_code_blocks(page):
    return re.findall(
        r"^```(toml|sh|python)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize(
    "page", [page for page in PAGES if extract_code_blocks(page)], ids=lambda page: page.stem
)
def test_examples_run(page):
    """A TOML block is written to the file named in its first line. Only `impxde` commands are run."""
    namespace = {}
    for language, text in extract_code_blocks(page):
        if language == "toml":
            Path(text.split()[1]).write_text(text, encoding="utf-8")
        elif language == "python" and ("xwakes" not in text or find_spec("xwakes")):
            exec(text, namespace)
        for line in text.splitlines():
            if language == "sh" and line.startswith("impxde "):
                run = run_impxde(*shlex.split(line, comments=True)[1:])
                assert run.exit_code == 0, run.output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_link_targets_exist(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in path.read_text(encoding="utf-8").lower()
