import pytest

from mrid.errors import MridError
from mrid.reversal.llm.server import permitted_host
from tests.settings import reversal_params


def host(url, allow_remote=False):
    return permitted_host(reversal_params(base_url=url, allow_remote=allow_remote))


@pytest.mark.parametrize(
    ("name", "expected"), [("127.0.0.1", "127.0.0.1"), ("LocalHost", "localhost"), ("[::1]", "::1")]
)
def test_loopback_needs_no_permission(name, expected):
    assert host(f"http://{name}:9/v1") == expected


@pytest.mark.parametrize("name", ["gpu.invalid", "192.0.2.1", "0.0.0.0", "localhost.invalid", "127.0.0.1.invalid"])
def test_any_other_host_needs_it(name):
    with pytest.raises(MridError, match="allow_remote"):
        host(f"https://{name}/v1")
    assert host(f"https://{name}/v1", allow_remote=True) == name


@pytest.mark.parametrize(
    "url",
    [
        "",
        "127.0.0.1:9/v1",
        "http://127.0.0.1:99999/v1",
        "http://127.0.0.1@gpu.invalid/v1",
        "http://gpu.invalid\\@127.0.0.1/v1",
        "http://me:hunter2@127.0.0.1/v1",
        "http://127.0.0.1/v1?key=hunter2",
    ],
)
def test_an_unclear_address_is_refused_and_not_repeated(url):
    with pytest.raises(MridError, match="not a plain address") as error:
        host(url, allow_remote=True)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("name", ["api.openai.com", "EU.api.openai.com."])
def test_openais_cloud_is_refused_even_with_permission(name):
    with pytest.raises(MridError, match="OpenAI's cloud"):
        host(f"https://{name}/v1", allow_remote=True)


@pytest.mark.parametrize("model", ["gpt-oss:120b-cloud", "glm-4.6:cloud"])
def test_a_model_that_ollama_runs_in_its_cloud_is_remote(model):
    with pytest.raises(MridError, match="cloud models"):
        permitted_host(reversal_params(model=model))
    assert permitted_host(reversal_params(model=model, allow_remote=True)) == "127.0.0.1"
