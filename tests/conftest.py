import pytest


@pytest.fixture(autouse=True)
def _own_ledger(tmp_path_factory, monkeypatch):
    """No test may touch the ledger of whoever runs it."""
    monkeypatch.setenv("CORTEC_HOME", str(tmp_path_factory.mktemp("home")))
