"""The slash commands that an editor offers. Each returns its answer as Markdown, if it has one."""

import os
import re
from collections.abc import Awaitable, Callable

from tui_agent.acp import content
from tui_agent.acp.cards import Cards
from tui_agent.acp.menus import Menus
from tui_agent.acp.updates import Updates, escaped
from tui_agent.agent.agent import Agent
from tui_agent.base.data import data
from tui_agent.base.errors import AgentError, UsageError
from tui_agent.base.messages import Json
from tui_agent.base.text import did_you_mean, fenced, one_line


@data
class Stage:
    """What a command has to work with."""

    agent: Agent
    menus: Menus
    cards: Cards
    updates: Updates


async def compact(stage: Stage, focus: str) -> str:
    """Summarise the earlier work now"""
    await stage.agent.compact(focus)
    return ""


async def undo(stage: Stage, turns: str) -> str:
    """Take back the last turn, files and conversation"""
    if not re.fullmatch(r"([1-9][0-9]{0,8})?", turns):
        raise UsageError("/undo takes a number of turns, as in /undo 2.")
    if not (first := await stage.agent.undo(int(turns or 1))):
        return "Nothing was undone."
    start = escaped(one_line(first.as_typed, 50))
    return f"The model no longer sees “{start}” or what followed it. /redo brings it back."


async def redo(stage: Stage, _: str) -> str:
    """Bring back what was undone"""
    return "" if await stage.agent.redo() else "Nothing was redone."


async def diff(stage: Stage, _: str) -> str:
    """Show what this session has changed"""
    for file in (files := await stage.agent.diffs()):
        shown = content.of_diff(file.text, stage.agent.project.folder)
        stage.cards.add(f"{one_line(file.name)} +{file.added:,} −{file.removed:,}", "edit", "completed", **shown)
    return "" if files else "This session has changed no files that snapshots cover."


async def rules(stage: Stage, rule: str) -> str:
    """List the allow rules, or remove one"""
    known = {one.rule: one.scope for one in stage.agent.rules()}
    if rule and rule not in known:
        raise UsageError(f"There is no rule {one_line(rule)}. {did_you_mean(rule, known)}")
    if rule:
        await stage.agent.remove_rule(rule)
        return f"Removed {escaped(rule)}."
    listed = "\n".join(f"{rule}  (this {scope})" for rule, scope in known.items())
    return fenced(listed) if known else "There are no allow rules."


async def mode(stage: Stage, name: str) -> str:
    """Change what needs approval"""
    await stage.menus.set_mode(name or stage.agent.mode)
    return f"The mode is {stage.agent.mode}."


async def model(stage: Stage, name: str) -> str:
    """List the models, or switch to one"""
    if not name:
        return fenced(stage.menus.models_as_text())
    return escaped(await stage.menus.set_model(name) or f"Using {name}.")


async def effort(stage: Stage, level: str) -> str:
    """Change how hard the model thinks"""
    stage.agent.set_effort(level)
    return f"The effort is {level}."


async def until(stage: Stage, command: str) -> str:
    """Go on until a command succeeds; with none, stop checking"""
    return escaped(stage.agent.go_on_until(command))


async def add_dir(stage: Stage, name: str) -> str:
    """Count another folder as part of the project"""
    return escaped(await stage.agent.add_folder(name))


async def rename(stage: Stage, title: str) -> str:
    """Give the session a title"""
    if not (title := one_line(title)):
        raise UsageError("/rename takes a title, as in /rename Fix the parser.")
    stage.agent.give_title(title)
    stage.updates.give_title(title)
    return f"The session's title is now “{escaped(title)}”."


async def export(stage: Stage, name: str) -> str:
    """Write the conversation to a Markdown file"""
    return f"Wrote {escaped(await stage.agent.export(name))}"


Command = Callable[[Stage, str], Awaitable[str]]
HINTS: dict[Command, str] = {  # Of what may follow the name.
    compact: "what matters",
    undo: "how many turns",
    redo: "",
    diff: "",
    rules: "the rule to remove",
    mode: "name",
    model: "name",
    effort: "level",
    until: "command",
    add_dir: "folder",
    rename: "title",
    export: "file",
}
COMMANDS = {command.__name__.replace("_", "-"): command for command in HINTS}


def listed(agent: Agent) -> list[Json]:
    own = {name: (command.__doc__, HINTS[command]) for name, command in COMMANDS.items()}
    skills = {name: (description, "the task") for name, description in agent.skills.items() if name not in own}
    return [
        {"name": name, "description": description or "", "input": {"hint": hint} if hint else None}
        for name, (description, hint) in (own | skills).items()
    ]


async def run(stage: Stage, text: str) -> bool:
    """False for a message, which may start with a skill's name or with a folder such as /tmp."""
    if not (typed := re.fullmatch(r"/([\w-]+)(?:\s+(.*))?", text.strip(), re.DOTALL)):
        return False
    if (name := typed[1]) not in COMMANDS and (name in stage.agent.skills or os.path.isdir(f"/{name}")):
        return False
    try:
        answer = await _named(name, stage.agent)(stage, typed[2] or "")
    except AgentError as error:  # As an error, some editors would take it for a broken installation.
        answer = escaped(str(error))
    if answer:
        stage.updates.say(answer)
    return True


def _named(name: str, agent: Agent) -> Command:
    if name not in COMMANDS:
        known = [f"/{one}" for one in (*COMMANDS, *agent.skills)]
        raise UsageError(f"There is no command /{one_line(name, 40)}. {did_you_mean(f'/{name}', known)}")
    return COMMANDS[name]
