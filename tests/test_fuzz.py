"""Parsers of what a model, a command or another machine wrote. Whatever they are given, they answer or refuse."""

import contextlib
import json

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tui_agent.base.errors import AgentError
from tui_agent.base.messages import Result
from tui_agent.base.project import Tenancy
from tui_agent.sessions import catalogue
from tui_agent.workspace import mentions
from tui_agent.workspace.guidance import feedback, glimpses
from tui_agent.workspace.policy import Policy
from tui_agent.workspace.remote import codec
from tui_agent.workspace.sandbox import needs

in_one_project = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
PIECES = [
    *"'\"`\\$(){}[]*?;&|<>~/\n\t ",
    "git ",
    "-C ",
    "cd ",
    "commit",
    "sed -i s/",
    "..",
    "~x",
    "é",
    "<<E\n",
    "a" * 300,
]
COMMANDS = st.lists(st.sampled_from([*PIECES, "Permission denied", ": ", "xargs "]), max_size=20).map("".join)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["text", "run", "inner", "type", "seen"]), inner),
    max_leaves=8,
)


def policy_of(project):
    return Policy(Tenancy(str(project), "logs", "journal", str(project.parent / "state")), project.parent / "logs")


@in_one_project
@given(COMMANDS, COMMANDS)
def test_any_command_and_output_can_be_examined(project, command, output):
    policy = policy_of(project)
    with contextlib.suppress(AgentError):
        assert all(rule.startswith("write:") for rule in needs.foreseen(command, policy))
    assert all(path.is_absolute() for path in mentions.plain_paths_in(command, project))
    assert not any(rule.endswith(":") for rule in needs.suspected(output, policy, policy.zones()))
    assert policy.secrets_named(command, {}) == []
    assert not feedback.after_command(Result(output), command, [], list, policy).effects.changed


@in_one_project
@given(st.binary(max_size=40), st.integers(1, 500))
def test_a_glimpse_of_any_file_is_short_text(project, line, times):
    (project / "f.csv").write_bytes(line * times)

    assert all(len(file.text.encode()) < 6000 for file in glimpses.glimpses(["f.csv"], policy_of(project)))


@given(JSON)
def test_what_another_machine_sends_is_what_was_asked_for_or_is_refused(value):
    with contextlib.suppress(codec.Malformed):
        result = codec.decode(value, Result)
        assert isinstance(result, Result) and isinstance(result.text, str)


@in_one_project
@given(st.text(min_size=1), st.integers(1, 900), st.booleans())
def test_a_title_is_the_start_of_the_first_message(project, words, times, is_ascii):
    said = json.dumps({"text": words * times, "type": "user"}, separators=(",", ":"), ensure_ascii=is_ascii)
    (project / "s.jsonl").write_text(f'{{"project":"p"}}\n{said}\n', encoding="utf-8")
    (listing,) = catalogue.newest_first(project)

    assert listing.title and (words * times).startswith(listing.title[:-1])
