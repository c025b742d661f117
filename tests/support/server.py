"""A scripted model on loopback that speaks all four protocols."""

import json
import re
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import dialects
from tests.support.strictness import Rejected, turns_of

PATHS = {"/v1/chat/completions": "chat", "/v1/responses": "responses", "/v1/messages": "anthropic"}
APIS = ["chat", "responses", "anthropic", "ollama"]


@dataclass
class Say:
    """A reply. A call is a shell command, or a tool's name and its arguments."""

    text: str = ""
    calls: list = field(default_factory=list)
    reasoning: str = ""
    cut: bool = False
    drop_after: int | None = None  # Events to send before hanging up.
    pause_after: int = 0  # Events to send before waiting for `until`.
    until: threading.Event | None = None
    delay: float = 0  # Between events.


@dataclass
class Raw:
    """Exactly these bytes. A list is sent as separate packets."""

    body: bytes | list | dict
    status: int = 200
    headers: dict = field(default_factory=dict)


def run(*commands, text=""):
    return Say(text, list(commands))


def call(name, **arguments):
    return Say("", [(name, arguments)])


def tool(name, **arguments):
    return name, arguments


def refusal(message, status=400, **fields):
    return Raw({"error": {"message": message, **fields}}, status)


def sse(*events):
    return Raw(b"".join(frame("chat", event) for event in events))


def frame(api, event):
    data = event if isinstance(event, str) else json.dumps(event)
    return (f"{data}\n" if api == "ollama" else f"data: {data}\n\n").encode()


@dataclass
class Request:
    api: str
    raw: bytes
    headers: dict
    turns: list
    path: str = ""

    @property
    def body(self):
        return json.loads(self.raw)

    def texts(self, kind):
        """Without the picture of the project."""
        return [re.sub(r"(?s)<project>.*?</project>\n\n", "", turn.text) for turn in self.turns if turn.kind == kind]


class ModelServer(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/v1"
        self.replies = deque()
        self.answer = lambda request: self.replies.popleft() if self.replies else Say("done")
        self.requests = []
        self.rejections = []
        self.count = 0
        self.is_strict = True  # Benchmarks turn off the reading of requests, which would be timed too.
        self.seen_headers = []
        self.paths = PATHS | {"/api/chat": "ollama"}
        self.pages = {"/v1/models": {"data": [{"id": "mock", "max_model_len": 100_000}]}}
        self.count_tokens = lambda request: len(request.raw) // 4
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def script(self, *replies):
        self.replies += (Say(reply) if isinstance(reply, str) else reply for reply in replies)

    def refuse(self, rules):
        """From now on, a request that holds one of these byte strings gets its answer."""
        otherwise = self.answer
        self.answer = lambda request: (
            next((rules[key] for key in rules if key in request.raw), None) or otherwise(request)
        )

    def events(self, api, tools, say, request=None):
        shell = "sh" if any(tool.get("function", tool)["name"] == "sh" for tool in tools) else "bash"
        named = [(shell, {"command": one}) if isinstance(one, str) else one for one in say.calls]
        calls = [
            (f"call_{self.count}_{n}", name, given if isinstance(given, str) else json.dumps(given))
            for n, (name, given) in enumerate(named)
        ]
        custom = [tool["name"] for tool in tools if tool.get("type") == "custom"]
        return getattr(dialects, api)(
            say, calls, self.count_tokens(request) if request else 1, *[custom] * bool(custom)
        )

    def prepared(self, say):
        """The reply encoded beforehand, so that sending it costs nothing."""
        return sse(*self.events("chat", [], say))

    def pose_as_ollama(self, capabilities=("completion", "tools", "thinking", "vision")):
        self.pages |= {
            "/api/version": {"version": "0.24.0"},
            "/api/tags": {"models": [{"name": "mock"}]},
            "/api/show": {"capabilities": capabilities, "model_info": {"llama.context_length": 131_072}},
        }

    def pose_as_llama_cpp(self, parameters=8_000_000_000, **template):
        entry = {"id": "mock", "owned_by": "llamacpp", "meta": {"n_params": parameters}}
        facts = {"default_generation_settings": {"n_ctx": 100_000}, "chat_template_caps": template}
        self.pages |= {"/v1/models": {"data": [entry]}, "/props": facts}

    @property
    def last(self):
        return self.requests[-1]

    @property
    def results(self):
        return self.last.texts("result")

    def handle_error(self, *_):
        """Clients hang up when they are interrupted."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.seen_headers.append(dict(self.headers))
        page = self.server.pages.get(self.path.partition("?")[0], Raw({"error": {"message": "not found"}}, 404))
        page = page(self) if callable(page) else page
        self.send_raw(page if isinstance(page, Raw) else Raw(page))

    do_HEAD = do_GET

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["content-length"]))
        if len(raw) < int(self.headers["content-length"]):  # The client was killed or interrupted.
            return None
        api = self.server.paths.get(self.path.partition("?")[0])
        if not api:
            self.body = raw
            return self.do_GET()
        try:
            turns = turns_of(api, json.loads(raw)) if self.server.is_strict else []
            request = Request(api, raw, dict(self.headers), turns, self.path)
        except (Rejected, ValueError, KeyError) as problem:
            self.server.rejections.append(repr(problem))
            return self.send_raw(Raw({"error": {"message": str(problem)}}, 400))
        self.server.requests += [request] * self.server.is_strict
        self.server.count += 1
        reply = self.server.answer(request)
        return self.send_raw(reply) if isinstance(reply, Raw) else self.send_stream(request, reply)

    def send_raw(self, raw):
        body = json.dumps(raw.body).encode() if isinstance(raw.body, dict) else raw.body
        packets = body if isinstance(body, list) else [body]
        self.begin(raw.status, {"content-length": sum(map(len, packets))} | raw.headers)
        for packet in packets if self.command != "HEAD" else []:
            self.wfile.write(packet)
            time.sleep(0.002 * (len(packets) > 1))

    def send_stream(self, request, say):
        events = self.server.events(
            request.api, request.body.get("tools", []) if self.server.is_strict else [], say, request
        )
        self.begin(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for index, event in enumerate(events):
            if index == say.drop_after:
                self.close_connection = True
                return
            if say.until and index == say.pause_after:
                say.until.wait(60)
            if say.delay:
                time.sleep(say.delay)
            data = frame(request.api, event)
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
