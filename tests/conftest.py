import os

import pytest

# Tests run side by side, so each keeps its numerical libraries to one thread.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def _own_ledger(tmp_path_factory, monkeypatch):
    """No test may touch the ledger of whoever runs it."""
    monkeypatch.setenv("CORTEC_HOME", str(tmp_path_factory.mktemp("home")))
