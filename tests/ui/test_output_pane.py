from tests.support.server import run
from tests.support.system import everything_stored


async def test_scroll_search_and_jump_through_all_the_output(start, server):
    server.script(run("seq 1 200000"))
    async with start() as screen:
        await screen.turn("go")
        await screen.shows("200000▕ 200000", "200,000 lines")
        await screen.press("ctrl+o")
        await screen.send("/100000")
        await screen.shows("100000  100000", "more below")
        await screen.send(":54321")
        await screen.shows("54321  54321")
        await screen.press("g")
        await screen.shows(" 1▕ 1 ")
        await screen.send("/absent")

        await screen.shows("no match")


async def test_the_end_of_a_huge_line_can_be_found(start):
    async with start() as screen:
        await screen.turn(r"!head -c 5000000 /dev/zero | tr '\0' x; echo NEE''DLE; seq 100; head -c 9999 /dev/urandom")
        await screen.press("ctrl+o")
        await screen.send("/NEEDLE")

        await screen.until(lambda: "xNEEDLE" in "".join(row.line.text for _, row in screen.app.output.shown))


async def test_output_is_live_and_in_colour(start):
    async with start() as screen:
        await screen.send(r"!printf '\033[31mr%sd\033[0m\n1%%' e; read; printf '\r2%%'; sleep 100")
        await screen.shows("1  red", "2  1%")
        await screen.press("ctrl+d")
        await screen.shows("2  2%")

        assert screen.app.output.shown[0][1].line.spans[0][2].color.number == 1


async def test_a_password_reaches_the_command_and_nothing_else(start, server):
    server.script(run("read -sp Password: word </dev/tty; echo ${#word} letters"))
    async with start() as screen:
        await screen.send("go")
        await screen.shows("Waiting for input?")
        await screen.press("ctrl+t")
        await screen.turn("hunter2")

        assert server.results[0].endswith("7 letters")
        assert b"hunter2" not in everything_stored() + server.last.raw + screen.text.encode()
        assert screen.app.focused is screen.app.prompt


async def test_the_rest_of_a_password_is_swallowed_when_the_command_ends(start, server):
    server.script(run("read -s -n 3 -p Password:"))
    async with start() as screen:
        await screen.send("go")
        await screen.shows("Waiting for input?")
        await screen.press("ctrl+t")
        await screen.type("hun")
        await screen.idle()
        await screen.turn("ter2")

        assert (screen.app.prompt.text, server.last.texts("user")) == ("", ["go"])


async def test_a_job_is_visible_and_a_key_stops_it(start, server):
    server.script(run("sleep 100 & echo started"))
    async with start() as screen:
        await screen.turn("go")
        await screen.shows("1 job running")
        await screen.press("ctrl+o", "x")
        await screen.shows("stopped")
        await screen.press("escape")
        await screen.turn("and?")

        assert "was stopped by the user" in server.last.texts("user")[1]


async def test_a_card_opens_its_output_which_can_be_copied_and_maximised(start, server):
    server.script(run(r"printf '\033[1ma\tb\033[0m\n'", "echo other"))
    async with start() as screen:
        await screen.turn("go")
        await screen.press("tab", "[", "[", "enter")
        await screen.shows("Output 1/2")
        await screen.press("y", "m")

        await screen.until(lambda: "Conversation" not in screen.text)
        assert screen.app.clipboard == "a\tb\n"


async def test_a_password_typed_in_the_prompt_by_mistake_goes_nowhere(start, server):
    server.script(run("read -sp Password:"))
    async with start() as screen:
        await screen.send("go")
        await screen.shows("Waiting for input?")
        await screen.send("hunter2")
        await screen.shows("Not sent")
        await screen.press("ctrl+c")

        assert (screen.queued, b"hunter2" in everything_stored()) == ([], False)


async def test_a_key_leaves_a_command_running_as_a_job(start, server):
    server.script(run("sleep 99"))
    async with start() as screen:
        await screen.send("go")
        await screen.shows("Output 1/1")
        await screen.press("ctrl+o", "b")
        await screen.idle()

        assert "now as background job 1" in server.results[0]


async def test_leaving_a_maximised_pane_brings_the_conversation_back(start):
    async with start() as screen:
        await screen.press("ctrl+o", "m")
        await screen.until(lambda: "Conversation" not in screen.text)
        await screen.press("ctrl+o")

        await screen.shows("Conversation")
