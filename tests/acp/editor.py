"""An editor that runs the real program over real pipes, and holds each message to the protocol's schema."""

import asyncio
import itertools
import json
import os
import sys
from collections import deque
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator

from tests.support.system import until

DEFINITIONS = json.loads((Path(__file__).parent / "schema/v1.json").read_text())["$defs"]
# A session with no model looks for local servers, and no test may go to their usual ports.
PROGRAM = """
from tui_agent.base.settings import Endpoint
from tui_agent.providers import discovery, model
discovery.LOCAL_SERVERS, model.FIRST_WAIT = [Endpoint(url) for url in {local_servers!r}], 0.001
{prelude}
from tui_agent.cli import main
main()
"""


class Refused(Exception):
    def __init__(self, error):
        super().__init__(error["message"])
        self.code = error["code"]


@cache
def validator(name):
    return Draft202012Validator({"$defs": DEFINITIONS, "$ref": f"#/$defs/{name}"})


@cache
def definition_of(method, is_response):
    named = (name for name, one in DEFINITIONS.items() if one.get("x-method") == method)
    return next(name for name in named if name.endswith("Response") == is_response)


def keys_in(value):
    if isinstance(value, dict):
        return {*value, *(key for name, item in value.items() if name != "rawInput" for key in keys_in(item))}
    return {key for item in value for key in keys_in(item)} if isinstance(value, list) else set()


KNOWN_KEYS = keys_in(DEFINITIONS) | {"rawInput"}


def check(value, name):
    validator(name).validate(value)
    assert keys_in(value) <= KNOWN_KEYS  # The schema lets a misspelt optional field through.


class Editor:
    def __init__(self, process, is_strict=True):
        self.process = process
        self.messages = []
        self.answers = deque()  # To permission requests: an option's id, a whole response, or None for silence.
        self._is_strict = is_strict
        self._awaited = {}
        self._ids = itertools.count(1)
        self._reader = asyncio.create_task(self._read())

    @staticmethod
    async def start(*arguments, local_servers=(), prelude="", is_strict=True, **variables):
        program = PROGRAM.format(local_servers=local_servers, prelude=prelude)
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-Pc", program, "--acp", *arguments, **pipes, env=os.environ | variables, limit=1 << 26
        )
        return Editor(process, is_strict)

    async def quit(self):
        """Returns the exit code and stderr."""
        self.process.stdin.close()
        await self._reader
        return await self.process.wait(), (await self.process.stderr.read()).decode()

    def send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def call(self, method, **params):
        """It is sent at once. Await what this returns for the result."""
        number, answer = next(self._ids), asyncio.get_running_loop().create_future()
        self._awaited[number] = method, answer
        self.send(id=number, method=method, params=params)
        return answer

    async def new(self, folder=None, **params):
        opened = await self.call("session/new", **{"cwd": str(folder or Path.cwd()), "mcpServers": []} | params)
        return Thread(self, opened["sessionId"], opened)

    async def load(self, name, folder=None, method="session/load"):
        return Thread(self, name, await self.call(method, sessionId=name, cwd=str(folder or Path.cwd()), mcpServers=[]))

    def sent(self, method):
        return [message["params"] for message in self.messages if message.get("method") == method]

    async def _read(self):
        try:
            while (line := await self.process.stdout.readline()).endswith(b"\n"):
                assert len(line.decode().splitlines()) == 1
                self._take(json.loads(line))
        finally:
            for _, answer in self._awaited.values():
                answer.cancel()

    def _take(self, message):
        self.messages.append(message)
        assert message["jsonrpc"] == "2.0"
        if "method" in message:
            self._check(message["params"], definition_of(message["method"], False))
            if "id" in message and (answer := self.answers.popleft() if self.answers else None):
                chosen = {"result": {"outcome": {"outcome": "selected", "optionId": answer}}}
                self.send(id=message["id"], **(answer if isinstance(answer, dict) else chosen))
            return
        method, answer = self._awaited.get(message["id"], (None, None))
        if "error" in message:
            self._check(message["error"], "Error")
        elif method:
            self._check(message["result"], definition_of(method, True))
        if answer:
            del self._awaited[message["id"]]
            answer.set_exception(Refused(message["error"])) if "error" in message else answer.set_result(
                message["result"]
            )

    def _check(self, value, name):
        if self._is_strict:
            check(value, name)


class Thread:
    """One session, as the editor would show it."""

    def __init__(self, editor, name, opened):
        self.editor, self.name, self.opened = editor, name, opened

    def call(self, method, **params):
        return self.editor.call(f"session/{method}", sessionId=self.name, **params)

    def begin(self, *blocks):
        return self.call("prompt", prompt=[{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks])

    async def prompt(self, *blocks):
        return (await self.begin(*blocks))["stopReason"]

    def cancel(self):
        self.editor.send(method="session/cancel", params={"sessionId": self.name})

    def updates(self, *kinds):
        own = (one["update"] for one in self.editor.sent("session/update") if one["sessionId"] == self.name)
        return [update for update in own if not kinds or update["sessionUpdate"] in kinds]

    def text(self, kind="agent_message_chunk"):
        return "".join(update["content"].get("text", "") for update in self.updates(kind))

    @property
    def asked(self):
        return [one for one in self.editor.sent("session/request_permission") if one["sessionId"] == self.name]

    @property
    def cards(self):
        cards = {}
        for update in self.updates("tool_call", "tool_call_update"):
            assert (update["toolCallId"] in cards) == (update["sessionUpdate"] == "tool_call_update")
            cards.setdefault(update["toolCallId"], {}).update(update)
        return list(cards.values())

    async def shows(self, text):
        await until(lambda: any(text in text_of(card) for card in self.cards), lambda: str(self.cards))


def text_of(card):
    return "\n".join(one["content"].get("text", "") for one in card.get("content", ()) if one["type"] == "content")


def menu(holder, name):
    """The current value, and all of them."""
    found = next(option for option in holder["configOptions"] if option["id"] == name)
    return found["currentValue"], [option["value"] for option in found["options"]]
