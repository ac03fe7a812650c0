from importlib import import_module

import pytest

from cortec.model.fit import fit_declared
from cortec.release.model import as_json
from tests.decode.llm.wards import release_file

_fitted = {}


def _fit_once(release):
    if (text := as_json(release)) not in _fitted:
        _fitted[text] = fit_declared(release)
    return _fitted[text]


@pytest.fixture(scope="session")
def paper(tmp_path_factory):
    return release_file(tmp_path_factory.mktemp("paper"), "paper")


@pytest.fixture(scope="session")
def linked(tmp_path_factory):
    return release_file(tmp_path_factory.mktemp("linked"), "linked")


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CORTEC_API_KEY", raising=False)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    # The client's own back-off. A server's Retry-After is still waited out.
    monkeypatch.setattr("openai._base_client.INITIAL_RETRY_DELAY", 0.001)
    # Neither is under test here, and together they would take most of the time.
    monkeypatch.setattr(import_module("cortec.api.decode"), "fit_declared", _fit_once)
    monkeypatch.setattr("ssl.SSLContext.load_verify_locations", lambda *_, **__: None)
