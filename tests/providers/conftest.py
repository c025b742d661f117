import contextlib
from urllib.parse import urlsplit

import pytest

from tests.support.network import SocksProxy, TlsServer


@pytest.fixture
def service(monkeypatch, tmp_path):
    """Makes a scripted server that answers as a hosted service, through a proxy on loopback."""
    with contextlib.ExitStack() as cleanup:

        def pose_as(url):
            server = cleanup.enter_context(TlsServer(urlsplit(url).hostname))
            server.url, server.pages = url, {}
            server.authority.cert_pem.write_to_path(tmp_path / "authority.pem")
            monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
            monkeypatch.setenv("ALL_PROXY", cleanup.enter_context(SocksProxy(server)).url)
            return server

        yield pose_as
