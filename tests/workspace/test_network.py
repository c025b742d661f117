"""`net:` grants. Every name here ends in .test, and is resolved by the test to its own server."""

import asyncio
import shutil
import socket

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.front_end import NO, YES
from tests.support.network import Site, SocksProxy
from tests.support.server import run, tool
from tests.support.system import until, unused_url
from tui_agent.base.errors import UsageError
from tui_agent.base.events import Decision, PortsChanged
from tui_agent.base.grants import Host

pytestmark = pytest.mark.skipif(not shutil.which("bwrap") or not shutil.which("curl"), reason="needs bwrap and curl")


@pytest.fixture(autouse=True)
def looked_up(monkeypatch):
    names, real = [], socket.getaddrinfo

    def resolve(name, *rest, **options):
        if str(name).endswith(".test"):
            names.append(name)
            if name.startswith("far"):
                raise socket.gaierror("unknown")
        return real("127.0.0.1" if name in names else name, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return names


@pytest.fixture
def site():
    with Site() as served:
        yield served


@pytest.mark.parametrize("way", ["", "--proxytunnel"])
async def test_a_connection_waits_for_the_user_who_is_asked_once(use, confined, site, looked_up, way):
    def agree():
        assert (site.seen, looked_up) == ([], [])
        return YES

    url = f"http://index.test:{site.port}"
    agent = await confined(agree, NO, allow=["net:127.0.0.1"])
    first, second = await use(
        f"curl -s {way} {url}/a & curl -s {way} {url}/b; wait", f"curl -fs {way} {url}", agent=agent
    )

    assert "served /a" in first and "served /b" in first
    assert [request.rule for request in agent.user.asked] == [f"net:index.test:{site.port}"] * 2
    assert second.endswith(f"[net:index.test:{site.port} was declined.]")
    assert len(site.seen) == 2


async def test_a_rule_that_is_kept_asks_no_more(use, confined, site):
    keep = Decision(True, rule="net:*.test", rule_scope="project")
    await use(f"curl -s a.test:{site.port}", agent=(first := await confined(keep, allow=["net:127.0.0.1"])))
    results = await use(f"curl -s b.test:{site.port}/x", agent=await confined(allow=["net:127.0.0.1"]))

    assert first.user.asked[0].fits("net:*.test") and not first.user.asked[0].fits("net:other.test")
    assert "served /x" in results[0]


async def test_a_name_that_leads_to_a_private_address_needs_a_rule_for_that(use, confined, site):
    agent = await confined(allow=["net:inner.test", "net:2130706433"])
    results = await use(*(f"curl -s --noproxy '' {name}:{site.port}" for name in ("inner.test",)), agent=agent)

    assert results[0].endswith(f"needs the rule net:127.0.0.1:{site.port}.]")
    assert not site.seen


def test_with_no_terminal_the_model_and_stderr_are_told_the_rule(cli, server, outside):
    server.script(run("curl -sS https://index.test/simple"), "done")
    done = cli("-p", "go", "--mode", "auto")

    assert "--allow net:index.test" in done.stderr
    assert "--allow net:index.test" in server.results[0]


@pytest.mark.parametrize("body", ["-d hello", "-d hello -H 'Transfer-Encoding: chunked'"])
async def test_a_body_goes_through(use, confined, site, body):
    agent = await confined(allow=["net:a.test", "net:127.0.0.1"])

    assert (await use(f"curl -s {body} a.test:{site.port}/p?q", agent=agent))[0].endswith("served /p?q hello")


async def test_the_users_own_proxy_is_used_and_its_login_stays_outside(use, confined, site, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"http://me:hunter2@127.0.0.1:{site.port}")
    smuggle = r"GET http://far.test/1 HTTP/1.1\r\n\r\nGET http://far-other.test/ HTTP/1.1\r\n\r\n"
    results = await use(
        "curl -s --proxytunnel far.test:443/0; env | grep -c hunter",
        f"exec 3<>/dev/tcp/127.0.0.1/${{http_proxy##*:}}; printf '{smuggle}' >&3; timeout 0.5 cat <&3",
        agent=await confined(allow=["net:far.test"]),
    )
    login = "Basic bWU6aHVudGVyMg=="

    assert "served /0 0" in results[0]
    assert site.seen == [
        ("CONNECT far.test:443 HTTP/1.1", login),
        ("GET /0 HTTP/1.1", None),
        ("GET http://far.test/1 HTTP/1.1", login),
    ]


async def test_a_socks_proxy_is_used_too(use, confined, site, monkeypatch):
    with SocksProxy(site) as socks:
        monkeypatch.setenv("ALL_PROXY", socks.url)
        results = await use("curl -s far.test/x", agent=await confined(allow=["net:far.test"]))

    assert (socks.hosts, results[0].split("\n")[1]) == (["far.test"], "served /x ")


async def test_esc_takes_back_the_question(confined, server):
    agent, withdrawn = await confined(), asyncio.Event()

    async def never(request):
        agent.user.asked.append(request)
        try:
            await asyncio.Future()
        finally:
            withdrawn.set()

    agent.user.ask = never
    server.script(run("curl -s a.test"))
    agent.submit("go")
    await until(lambda: agent.user.asked)
    agent.interrupt()
    await until(lambda: withdrawn.is_set() and not agent.is_busy)

    assert agent.messages[-1].status in ("interrupted", "ok")


async def test_a_port_of_this_machine_is_asked_for_when_a_command_connects(use, confined, site, monkeypatch):
    monkeypatch.setenv("INDEX_URL", f"http://localhost:{site.port}/simple")
    agent = await confined(NO, YES, YES)
    results = await use(
        "true",
        "curl -s $INDEX_URL",
        f"curl -s 127.0.0.1:{site.port}/named",
        tool("bash", command=f": <>/dev/tcp/127.0.0.1/{site.port}", allow=[f"net:localhost:{site.port}"]),
        agent=agent,
    )

    assert ["succeeded" in result for result in results] == [True, False, True, True]
    assert [request.rule for request in agent.user.asked] == [f"net:localhost:{site.port}"] * 3
    assert [line for line, _ in site.seen] == ["GET /named HTTP/1.1"]


async def test_a_rule_opens_one_port_and_a_refused_one_is_named(use, confined, site, server):
    connect = "curl -sS 127.0.0.1:$(echo {})/x"
    agent = await confined(allow=[f"net:localhost:{site.port}"])
    allowed, other = await use(connect.format(site.port), connect.format(server.server_port), agent=agent)

    assert "served /x" in allowed
    assert f"It would take net:localhost:{server.server_port}" in other


async def test_a_server_in_the_sandbox_is_reached_once_the_user_says_so(use, confined, project):
    (project / "page").write_text("hello")
    port, agent = int(unused_url().rpartition(":")[2]), await confined()
    await use(tool("bash", command=f"python3 -m http.server {port}", background=True), agent=agent)
    await until(lambda: agent.user.saw(PortsChanged))
    async with httpx.AsyncClient() as browser:
        with pytest.raises(httpx.ConnectError):
            await browser.get(f"http://127.0.0.1:{port}/page")

        assert (await browser.get(f"{await agent.publish(port)}page")).text == "hello"

    await agent.stop_command(1)
    await until(lambda: len(agent.user.saw(PortsChanged)) == 2)

    assert [event.ports for event in agent.user.saw(PortsChanged)] == [(port,), ()]


@pytest.mark.parametrize(
    "rule", ["net:", "net:*", "net:https://a.test", "net:a.test:70000", "write:.git/hooks", "read:"]
)
async def test_a_rule_that_names_nothing_is_refused(make_agent, rule):
    with pytest.raises(UsageError, match="not an allow rule"):
        await make_agent(allow=[rule])


@pytest.mark.parametrize(
    ("rule", "host", "is_covered"),
    [
        ("Example.com", "example.com.:22", True),
        ("*.example.com", "a.b.example.com:443", True),
        ("*.example.com", "badexample.com:443", False),
        ("example.com", "example.com.evil.test:443", False),
        ("example.com:443", "example.com:22", False),
        ("localhost:5432", "[0:0::1]:5432", True),
    ],
)
def test_what_a_rule_covers(rule, host, is_covered):
    assert Host.parse(rule).covers(Host.parse(host)) == is_covered


@given(st.text("a1.:*[]-% /@\n", max_size=12))
def test_a_host_is_read_back_as_it_is_shown(text):
    host = Host.parse(text)

    assert host is None or Host.parse(str(host)) == host
