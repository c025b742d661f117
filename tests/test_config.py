import pytest

from tests.support.system import write_config
from tui_agent.base.errors import UsageError
from tui_agent.base.settings import Endpoint
from tui_agent.config import remembered
from tui_agent.config.resolve import load_settings

NAMED = """
[endpoints.work]
url = "https://work.example/v1"
key_env = "WORK_KEY"
model = "big"
effort = "high"
headers = { X-Team = "tools" }
"""


def test_options_beat_variables_which_beat_the_file(monkeypatch):
    write_config('max_iter = 1\nmodel = "file"\nmode = "yolo"')
    monkeypatch.setenv("AGENT_MAX_ITER", "2")
    monkeypatch.setenv("AGENT_MODEL", "variable")
    settings = load_settings(model="option")

    assert (settings.endpoint.model, settings.max_iter, settings.mode) == ("option", 2, "yolo")


def test_a_named_endpoint_brings_its_key_headers_and_effort(monkeypatch):
    write_config(NAMED)
    monkeypatch.setenv("WORK_KEY", "secret")
    endpoint = load_settings(endpoint="work").endpoint

    assert (endpoint.key, endpoint.headers, endpoint.effort) == ("secret", {"x-team": "tools"}, "high")
    assert "secret" not in repr(endpoint)


def test_a_key_stays_with_its_own_host(monkeypatch):
    write_config('url = "https://a.example/v1"\nkey = "for-a"\nheaders = { token = "for-a" }')
    monkeypatch.setenv("AGENT_API_URL", "https://b.example/v1")
    monkeypatch.setenv("AGENT_API_KEY", "for-b")
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")

    def sent_to(url):
        endpoint = load_settings(url=url).endpoint
        return endpoint.key, endpoint.headers

    assert sent_to(None) == ("for-b", {})
    assert sent_to("a.example") == ("for-a", {"token": "for-a"})
    assert sent_to("api.openai.com") == ("for-openai", {})
    assert sent_to("http://api.openai.com") == ("", {})
    assert sent_to("c.example") == ("", {})


def test_a_key_alone_picks_no_service(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")

    assert load_settings().endpoint == Endpoint()


def test_the_remembered_model_is_used_last_and_gets_no_stray_key(monkeypatch):
    remembered.remember(Endpoint("https://a.example/v1", model="picked"))
    monkeypatch.setenv("AGENT_API_KEY", "for-another")

    assert load_settings().endpoint == Endpoint("https://a.example/v1", model="picked")
    assert load_settings(url="b.example").endpoint.model is None


@pytest.mark.parametrize(
    ("given", "url"),
    [
        ("localhost:8080", "http://localhost:8080"),
        ("192.168.1.5", "http://192.168.1.5"),
        ("[::1]:8080/v1", "http://[::1]:8080/v1"),
        ("gpu.lan:8000", "http://gpu.lan:8000"),
        ("100.64.0.7:8000", "http://100.64.0.7:8000"),
        ("llm.example.com:8443", "https://llm.example.com:8443"),
        ("34.1.2.3", "https://34.1.2.3"),
        ("api.example.com/v1", "https://api.example.com/v1"),
    ],
)
def test_a_bare_host_gets_a_scheme(given, url):
    assert load_settings(url=given).endpoint.url == url


def test_a_file_as_windows_saves_it_reads_the_same():
    write_config('\ufeff\r\nMode = "YOLO"\r\n\r\nmax-iter = 7\r\n')

    assert (load_settings().mode, load_settings().max_iter) == ("yolo", 7)


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ('modle = "x"', "modle is not a setting. Did you mean mode or model?"),
        ('max_iter = "many"', "must be a whole number"),
        ("max_iter = true", "must be a whole number"),
        ('allow = "ls"', "must be a list"),
        ('url = "ftp://x"', "must be an address"),
        ('url = "http://x:port"', "must be an address"),
        ('key = "clé"', "plain ASCII"),
        ("url = ", "not valid TOML"),
        ('endpoint = "wrok"' + NAMED, "Did you mean work?"),
        ('[endpoints.a]\nmodel = "m"', "needs a url"),
        ('mode = "ask"'.encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_bad_setting_is_named(content, advice):
    write_config(content)

    with pytest.raises(UsageError) as raised:
        load_settings()
    assert advice in str(raised.value)


def test_a_remembered_endpoint_follows_its_entry_to_a_new_host(monkeypatch):
    remembered.remember(Endpoint("https://old.example/v1", model="picked", name="work"))
    write_config(NAMED)
    endpoint = load_settings().endpoint

    assert (endpoint.host, endpoint.model) == ("work.example", "picked")


def test_a_named_endpoints_key_cannot_be_pointed_at_another_url():
    write_config(NAMED)

    with pytest.raises(UsageError, match="not both"):
        load_settings(endpoint="work", url="other.example")


def test_naming_another_model_does_not_use_the_remembered_service():
    remembered.remember(Endpoint("https://hosted.example/v1", model="picked"))

    assert [load_settings(model=name).endpoint.host for name in ("picked", "local-one")] == ["hosted.example", ""]


def test_the_config_may_have_capitals():
    write_config('Endpoint = "work"\n[Endpoints.work]\nURL = "https://work.test/v1"', "Config.toml")

    assert load_settings().endpoint.host == "work.test"
