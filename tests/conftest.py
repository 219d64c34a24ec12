import os

import pytest

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The test processes already occupy the cores.


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
