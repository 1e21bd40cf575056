import pytest

from tests.training.helpers import create_example_corpus, run_mock_server


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return create_example_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture
def server(tmp_path, monkeypatch):
    with run_mock_server(tmp_path / "served", monkeypatch) as running:
        yield running
