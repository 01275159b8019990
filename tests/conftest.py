import pytest
from hypothesis import settings
from support.server import Server

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder, since steps keep their cache in the current one."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
