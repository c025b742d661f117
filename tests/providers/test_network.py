"""Certificates and proxies."""

import socket
import ssl
import sys
import threading

import pytest
import truststore._openssl

from tests.support.network import SocksProxy, TlsServer
from tests.support.system import unused_url
from tui_agent.base.errors import AgentError

REMOTE = "http://models.invalid/v1"


@pytest.fixture
def secure(monkeypatch, tmp_path):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    with TlsServer() as server:
        server.authority.cert_pem.write_to_path(tmp_path / "company.pem")
        yield server


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the store is not a file that a test can stand in for")
async def test_an_authority_in_the_systems_store_is_trusted(make_agent, secure, monkeypatch, tmp_path):
    nowhere = ssl.get_default_verify_paths()._replace(cafile=None, capath=None)
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: nowhere)
    monkeypatch.setattr(truststore._openssl, "_CA_FILE_CANDIDATES", [str(tmp_path / "company.pem")])

    assert (await (await make_agent(url=secure.url)).send("go")).text == "done"


async def test_an_authority_in_ssl_cert_file_is_trusted(make_agent, secure, monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "company.pem"))
    monkeypatch.setenv("ALL_PROXY", "socks4://127.0.0.1:1")

    assert (await (await make_agent(url=secure.url)).send("go")).text == "done"


async def test_an_unknown_authority_is_named_as_the_problem(make_agent, secure):
    with pytest.raises(AgentError, match=r"certificate of 127.0.0.1:\d+ is not trusted \(.+\).*SSL_CERT_FILE"):
        await (await make_agent(url=secure.url, key="secret")).send("go")
    assert not secure.seen_headers


async def test_https_to_a_plain_server_says_so(make_agent, server):
    with pytest.raises(AgentError, match="http://"):
        await (await make_agent(url=server.url.replace("http:", "https:"))).send("go")


async def test_a_socks_proxy_carries_a_remote_server(make_agent, server, monkeypatch):
    with SocksProxy(server) as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.url)

        assert (await (await make_agent(url=REMOTE)).send("go")).text == "done"
    assert set(proxy.hosts) == {"models.invalid"}


async def test_a_proxy_does_not_capture_loopback(make_agent, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", unused_url())
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:1")

    assert (await (await make_agent()).send("go")).text == "done"


@pytest.mark.parametrize("scheme", ["http", "socks5", "socks4"])
async def test_a_proxy_that_is_down_or_unknown_is_pointed_at(make_agent, monkeypatch, scheme):
    monkeypatch.setenv("ALL_PROXY", unused_url().replace("http", scheme))

    with pytest.raises(AgentError, match="ALL_PROXY"):
        await (await make_agent(url=REMOTE)).send("go")


async def test_a_proxy_that_does_not_speak_socks_is_pointed_at(make_agent, monkeypatch):
    def answer_in_http():
        with listener.accept()[0] as connection:
            connection.recv(100)
            connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer_in_http, daemon=True).start()
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{listener.getsockname()[1]}")

        with pytest.raises(AgentError, match="ALL_PROXY"):
            await (await make_agent(url=REMOTE)).send("go")
