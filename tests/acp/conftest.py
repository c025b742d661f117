import pytest

from tests.acp.editor import Editor


@pytest.fixture
async def start(server):
    """Each editor must see its agent quit cleanly."""
    editors = []

    async def start_editor(*arguments, url=server.url, abilities=None, **options):
        editors.append(editor := await Editor.start(*(["--url", url] if url else []), *arguments, **options))
        editor.greeting = await editor.call("initialize", protocolVersion=1, clientCapabilities=abilities or {})
        return editor

    yield start_editor
    for editor in editors:
        assert await editor.quit() == (0, "")


@pytest.fixture
async def thread(start):
    return await (await start("--mode", "yolo")).new()


@pytest.fixture
async def asking(start):
    return await (await start()).new()
