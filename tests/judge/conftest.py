import pytest

from support.judging import Bench, answer
from support.llm_server import LLMServer, clear_model_variables


@pytest.fixture
def bench(tmp_path, monkeypatch):
    clear_model_variables(monkeypatch)
    monkeypatch.chdir(tmp_path)
    with LLMServer(answer()) as server:
        yield Bench(tmp_path, server)
