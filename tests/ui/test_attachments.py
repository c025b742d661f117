import base64
import io
import os
import random
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.support.server import tool
from tests.support.system import write
from tui_agent.base.errors import AgentError
from tui_agent.base.mentions import defused, dropped_in, mentions_in, written

NAMES = st.text(st.sampled_from([*"ab /.'\"\\@(&é\u202f"]), min_size=1, max_size=8)


def picture(path, size=(4, 4), is_noise=False):
    data = random.Random(1).randbytes(size[0] * size[1] * 3) if is_noise else bytes(size[0] * size[1] * 3)
    Image.frombytes("RGB", size, data).save(path, compress_level=0 if is_noise else 6)
    return path


def sent(agent):
    return [file.path for message in agent.messages for file in getattr(message, "attachments", ())]


@given(NAMES)
def test_any_name_can_be_written_as_a_mention(name):
    assert name in mentions_in(f"see {written(name)} now")[0].spellings


@given(NAMES)
def test_a_path_is_known_as_terminals_escape_it(name):
    path = f"/{name}"
    for spelled in ("".join(f"\\{c}" if c in " '\"\\(&" else c for c in path), "'" + path.replace("'", "'\\''") + "'"):
        assert [path in one.spellings for one in dropped_in(f"{spelled} ")] == [True]


@given(st.lists(NAMES, max_size=4).map(" ".join))
def test_defused_text_names_nothing(text):
    assert mentions_in(defused(text)) == []


@pytest.mark.parametrize("form", ["{escaped}", "{quoted}", "@{escaped}", "@{quoted}", "file://{url}"])
@pytest.mark.parametrize("name", ["Screen Shot.png", "my notes.txt"])
@pytest.mark.parametrize("is_pasted", [True, False])
async def test_a_dropped_path_is_shown_and_attached(start, project, form, name, is_pasted):
    path = str(picture(project.parent / name) if "png" in name else write(project.parent / name, "text"))
    text = form.format(escaped=path.replace(" ", "\\ "), quoted=shlex.quote(path), url=path.replace(" ", "%20"))
    async with start() as screen:
        await screen.type("see ")
        await (screen.paste if is_pasted else screen.type)(text)
        await screen.shows(f"+ {name} (")
        await screen.turn(" please")

        assert sent(screen.app.controller.agent) == [path]


async def test_a_path_in_passing_a_secret_and_a_binary_stay_text(start, project):
    plain, secret = write(project / "a.py", "x"), write(project / "my app/.env", "KEY=1")
    binary = write(project / "b c", b"\0")
    async with start() as screen:
        for text in (f'File "{plain}", line 1', f"'{secret}'", f"'{binary}'"):
            await screen.paste(text)
            assert screen.app.prompt.text == text
            await screen.turn("")
        await screen.type("!cat ")
        await screen.paste(str(plain))

        assert (sent(screen.app.controller.agent), screen.app.prompt.text) == ([], f"!cat {plain}")


async def test_what_cannot_be_attached_is_pointed_out_before_sending(start, project):
    write(project / "blob", b"\0")
    async with start() as screen:
        await screen.type("see @missing.py and @blob now")

        await screen.shows("@missing.py is not a file", "✗ blob: it is neither")


@pytest.mark.parametrize(("size", "is_noise"), [((3000, 1500), True), ((9000, 90), False)])
async def test_a_large_image_is_scaled_down(make_agent, use, project, size, is_noise):
    picture(project / "big.png", size, is_noise)
    await (agent := await make_agent()).send("see @big.png")
    await use(tool("read", path="big.png"), agent=agent)

    for image in (agent.messages[0].images[0], agent.messages[-2].image):
        data = base64.b64decode(image.base64)
        opened = Image.open(io.BytesIO(data))
        assert (opened.size, opened.get_format_mimetype()) == ((2000, 2000 * size[1] // size[0]), image.media_type)
        assert len(data) <= 3_900_000


async def test_a_small_image_is_untouched_and_a_large_broken_one_is_refused(make_agent, project):
    small = picture(project / "small.png")
    write(project / "broken.png", b"\x89PNG\r\n" + bytes(5_000_000))
    await (agent := await make_agent()).send("see @small.png")

    assert base64.b64decode(agent.messages[0].images[0].base64) == small.read_bytes()
    with pytest.raises(AgentError, match="too damaged"):
        await agent.send("see @broken.png")


async def test_ctrl_v_attaches_the_clipboards_image(start, project, monkeypatch):
    clipboard, tools = project.parent / "clipboard.png", project.parent / "bin"
    write(tools / "wl-paste", f"#!/bin/sh\ncat {clipboard}").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tools}:{os.environ['PATH']}")
    monkeypatch.setenv("WAYLAND_DISPLAY", "none")
    monkeypatch.delenv("SSH_CONNECTION", raising=False)
    async with start() as screen:
        await screen.type("look")
        await screen.press("ctrl+v")
        await screen.shows("holds no image")
        picture(clipboard)
        await screen.press("ctrl+v")
        await screen.shows("look [Image #1]", "(image, ")
        await screen.turn("")

        assert base64.b64decode(screen.app.controller.agent.messages[0].images[0].base64) == clipboard.read_bytes()


async def test_tab_unfolds_a_paste_in_place(start):
    lines = "\n".join(map(str, range(30)))
    async with start() as screen:
        await screen.type("before ")
        await screen.paste(lines)
        await screen.shows("[Pasted #1: 30 lines]", "Unfold")
        await screen.press("tab")

        assert (screen.app.prompt.text, screen.app.focused) == (f"before {lines}", screen.app.prompt)
