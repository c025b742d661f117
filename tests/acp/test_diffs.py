from hypothesis import given
from hypothesis import strategies as st

from tui_agent.acp.content import GAP, of_diff, verbatim
from tui_agent.workspace.files.diffs import unified

LINES = ["a\n", "b\n", "\n", "-- x\n", "++ x\n", "@@ -1,1 +1,1 @@\n", "\\ No newline at end of file\n", "\u2028\x0c\n"]
TEXTS = st.builds(
    lambda lines, end: "".join(lines) + end, st.lists(st.sampled_from(LINES), max_size=40), st.just("") | st.just("z")
)


@given(TEXTS, TEXTS)
def test_the_hunks_turn_the_old_text_into_the_new(old, new):
    (shown,) = of_diff(unified("f", old.encode(), new.encode()), "/p")["content"]
    hunks = zip(shown["oldText"].split(GAP), shown["newText"].split(GAP), strict=True)

    def outcomes(text, hunks):
        """Of replacing each in order, wherever it fits."""
        if not hunks:
            return {text}
        (before, after), *rest = hunks
        places = (at for at in range(len(text) + 1) if text.startswith(before, at))
        return {text[:at] + after + end for at in places for end in outcomes(text[at + len(before) :], rest)}

    assert new in outcomes(old, list(hunks))


def test_changes_far_apart_are_one_pair():
    middle = b"1\n2\n3\n4\n5\n6\n7\n"
    (shown,) = of_diff(unified("f", b"a\n" + middle + b"b", b"A\n" + middle + b"B"), "/p")["content"]

    assert (shown["oldText"], shown["newText"]) == ("a\n1\n2\n3\n⋯\n5\n6\n7\nb", "A\n1\n2\n3\n⋯\n5\n6\n7\nB")


def test_files_that_are_new_deleted_empty_or_outside():
    diff = unified("new", None, b"a\n") + unified("/etc/gone", b"b\n", None) + unified("empty", None, b"")

    assert [(one["path"], one["oldText"], one["newText"]) for one in of_diff(diff, "/p")["content"]] == [
        ("/p/new", None, "a\n"),
        ("/etc/gone", "b\n", ""),
        ("/p/empty", None, ""),
    ]


def test_what_is_not_all_hunks_is_shown_whole():
    for diff in ("Binary files differ\n", unified("a", b"a\n", b"b\n") + "and more\n"):
        assert of_diff(diff, "/p") == {"content": [verbatim(diff, "diff")]}
