"""Where a call and its key would go. Nothing here connects to anything."""

import pytest

from flipgate.errors import InputError
from flipgate.llm.endpoint import OFFICIAL, resolve
from flipgate.suite.model_settings import ModelSettings
from support.llm_server import clear_model_variables

LOCAL, OTHER = "http://127.0.0.1:1/v1", "http://127.0.0.1:2/v1"


@pytest.fixture
def endpoint(monkeypatch):
    """Arguments in capitals are variables, and the others settings."""
    clear_model_variables(monkeypatch)

    def make(model="m", named=None, **given):
        for name in [name for name in given if name.isupper()]:
            monkeypatch.setenv(name, given.pop(name))
        return resolve(ModelSettings(model=model, **given), "judge", named)

    return make


@pytest.mark.parametrize(
    ("given", "provider", "base"),
    [
        ({"model": "claude-x"}, "anthropic", OFFICIAL["anthropic"]),
        ({"model": "gpt-x"}, "openai", OFFICIAL["openai"]),
        ({"model": "claude-x", "api_base": f"{LOCAL}/chat/completions/"}, "openai", LOCAL),
        ({"api_base": f"{OFFICIAL['anthropic']}/v1/"}, "anthropic", OFFICIAL["anthropic"]),
        ({"LLM_PROVIDER": "Anthropic", "LLM_API_BASE": LOCAL}, "anthropic", LOCAL.removesuffix("/v1")),
        ({"model": "gpt-x", "OPENAI_BASE_URL": LOCAL, "LLM_API_BASE": ""}, "openai", LOCAL),
    ],
)
def test_the_provider_and_address(endpoint, given, provider, base):
    found = endpoint(**given)
    assert (found.provider, found.base) == (provider, base)


@pytest.mark.parametrize(
    ("given", "key"),
    [
        ({"api_base": LOCAL, "LLM_API_KEY": "k"}, "k"),
        ({"LLM_API_BASE": LOCAL, "LLM_API_KEY": "sk-ant-k"}, "sk-ant-k"),
        ({"model": "claude-x", "LLM_API_KEY": "sk-ant-k"}, "sk-ant-k"),
        ({"model": "claude-x", "ANTHROPIC_API_KEY": "a", "OPENAI_API_KEY": "o"}, "a"),
        ({"model": "gpt-x", "LLM_API_KEY": "sk-ant-k", "OPENAI_API_KEY": "o"}, "o"),
        ({"api_base": LOCAL, "OPENAI_BASE_URL": LOCAL, "OPENAI_API_KEY": "o"}, "o"),
        ({"api_base": LOCAL, "OPENAI_API_KEY": "o", "named": "OPENAI_API_KEY"}, "o"),
        ({"api_base": LOCAL, "OPENAI_API_KEY": "o"}, None),
        ({"api_base": LOCAL, "LLM_API_KEY": "sk-proj-k"}, None),
        ({"api_base": OTHER, "LLM_API_BASE": LOCAL, "LLM_API_KEY": "k"}, None),
        ({"model": "gpt-x", "LLM_API_KEY": "sk-or-k"}, None),
        ({"model": "claude-x", "LLM_API_KEY": "sk-0123"}, None),
        ({"model": "gpt-x", "LLM_API_KEY": "a-gateways-key"}, None),
        ({"api_base": OFFICIAL["openai"], "OPENAI_BASE_URL": LOCAL, "OPENAI_API_KEY": "o"}, None),
        ({"api_base": OFFICIAL["openai"].replace("https", "http"), "OPENAI_API_KEY": "o"}, None),
        ({"api_base": OFFICIAL["openai"].replace("https", "http"), "LLM_API_KEY": "sk-proj-k"}, None),
    ],
)
def test_a_key_goes_only_where_it_is_meant_to(endpoint, given, key):
    found = endpoint(**given)
    assert found.key == key
    assert bool(key) or "--api-key-env" in found.withheld


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"model": " "}, "no model is named"),
        ({"model": "llama3"}, "not clear who serves"),
        ({"model": "gpt-oss:20b"}, "not clear who serves"),
        ({"LLM_PROVIDER": "ollama"}, "LLM_PROVIDER is"),
        ({"api_base": "localhost:1"}, "not a web address"),
        ({"api_base": "http://127.0.0.1:hidden"}, "not a web address"),
        ({"api_base": "http://me:hidden@127.0.0.1:1"}, "cannot hold a password"),
        ({"api_base": f"{LOCAL}?key=hidden"}, "cannot hold a password"),
        ({"api_base": LOCAL, "named": "hidden"}, "takes the name of a variable"),
        ({"api_base": LOCAL, "LLM_API_KEY": "hidden\nkey"}, "Copy it again"),
    ],
)
def test_a_bad_setting_is_explained_without_repeating_a_secret(endpoint, given, said):
    with pytest.raises(InputError, match=said) as caught:
        endpoint(**given)
    assert "hidden" not in str(caught.value)


def test_the_key_is_not_in_the_repr(endpoint):
    assert "hidden" not in repr(endpoint(api_base=LOCAL, LLM_API_KEY="hidden"))
