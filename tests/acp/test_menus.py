import pytest

from tests.acp.editor import Refused, menu
from tests.support.server import ModelServer, run
from tests.support.system import unused_url, write_config
from tui_agent.base.settings import MODES


def lists(server, *names):
    server.pages["/v1/models"] = {"data": [{"id": name, "max_model_len": 100_000} for name in names]}


async def test_every_mode_is_offered_and_a_change_holds(asking, server, project):
    assert [mode["id"] for mode in asking.opened["modes"]["availableModes"]] == list(MODES)
    assert menu(asking.opened, "mode") == ("ask", list(MODES))
    server.script(run("touch a"))
    await asking.call("set_mode", modeId="yolo")
    await asking.prompt("go")

    assert (project / "a").exists()
    assert menu(asking.updates("config_option_update")[-1], "mode")[0] == "yolo"
    assert menu(await asking.call("set_config_option", configId="mode", value="ask"), "mode")[0] == "ask"
    assert [one["currentModeId"] for one in asking.updates("current_mode_update")] == ["yolo", "ask"]


async def test_a_mode_that_does_not_work_here_is_refused(start, tmp_path):
    thread = await (await start("--mode", "yolo", PATH=str(tmp_path))).new()

    with pytest.raises(Refused, match="The mode is ask"):
        await thread.call("set_mode", modeId="auto")
    assert thread.updates("current_mode_update")[-1]["currentModeId"] == "ask"
    with pytest.raises(Refused, match="Did you mean yolo"):
        await thread.call("set_mode", modeId="yol")
    with pytest.raises(Refused, match="mode or model"):
        await thread.call("set_config_option", configId="colour", value="red")


async def test_a_servers_only_model_is_the_current_one(thread):
    await thread.prompt("go")

    assert menu(thread.opened, "model") == ("mock", ["mock"])
    assert not thread.updates("config_option_update")


async def test_a_model_picked_just_before_a_prompt_answers_it_and_comes_back_with_the_session(start, server):
    lists(server, "small", "big")
    thread = await (await start()).new()
    assert menu(thread.opened, "model") == ("none", ["none", "small", "big"])
    with pytest.raises(Refused, match=r"has 2 models.*model menu"):
        await thread.prompt("go")
    picked, turn = thread.call("set_config_option", configId="model", value="big"), thread.begin("go")

    assert menu(await picked, "model") == ("big", ["small", "big"])
    assert (await turn, server.last.body["model"]) == ({"stopReason": "end_turn"}, "big")
    await thread.call("close")
    assert menu((await thread.editor.load(thread.name)).opened, "model")[0] == "big"


async def test_with_no_model_it_says_how_to_choose_and_the_choice_is_remembered(start, server):
    editor = await start(url=None, local_servers=[server.origin])
    thread = await editor.new()
    with pytest.raises(Refused, match=r"^No model is chosen. Pick one in the editor's model menu.*--url or --local"):
        await thread.prompt("go")
    assert not server.requests and "model menu" in thread.text()
    await thread.prompt("/model mock")

    assert await thread.prompt("go") == "end_turn"
    assert menu((await editor.new()).opened, "model") == ("mock", ["mock"])


async def test_another_server_is_contacted_only_once_it_is_picked(start):
    with ModelServer() as other:
        lists(other, "mock", "large")
        write_config(f'[endpoints.work]\nurl = "{other.url}"\nkey = "sk-private"\n')
        thread = await (await start()).new()
        assert (menu(thread.opened, "model"), other.seen_headers) == (("mock", ["mock", "work"]), [])

        listed = await thread.call("set_config_option", configId="model", value="work")
        twin = f"mock on 127.0.0.1:{other.server_port}"
        assert menu(listed, "model") == ("mock", ["mock", twin, "large"])
        assert menu(await thread.call("set_config_option", configId="model", value=twin), "model")[0] == twin
        await thread.prompt("go")

    assert other.last.body["model"] == "mock"
    assert "sk-private" not in str(thread.editor.messages)


async def test_a_server_that_is_down_holds_up_only_a_prompt(start):
    thread = await (await start(url=unused_url())).new()

    with pytest.raises(Refused, match=r"127\.0\.0\.1"):
        await thread.prompt("go")


async def test_bad_settings_are_told_to_the_editor_and_can_be_mended_meanwhile(start):
    write_config("mode = 'wild'")
    editor = await start()
    with pytest.raises(Refused, match=r"config\.toml, mode must be one of"):
        await editor.new()
    write_config("mode = 'yolo'")

    assert (await editor.new()).opened["modes"]["currentModeId"] == "yolo"
