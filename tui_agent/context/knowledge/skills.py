"""Skills in the Agent Skills format. Only a name, a description and a path are in context until one is used."""

import re
import textwrap
from collections.abc import Sequence
from pathlib import Path

from tui_agent.base.data import data
from tui_agent.base.errors import AgentError, UsageError
from tui_agent.base.events import Emit, Notice
from tui_agent.base.files import entry_named, read_text
from tui_agent.base.project import Document
from tui_agent.base.text import one_line, well_formed

FOLDERS = (".claude/skills", ".agents/skills")
FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)
# Other fields are for other programs, and are often no YAML at all, as in `argument-hint: [file] [format]`.
OUR_FIELDS = re.compile(r"^(?:name|description|disable-model-invocation) *:.*(?:\n(?![\w-]+ *:|#).*)*", re.M | re.I)
# Published skills often have a colon or a # in an unquoted value, where YAML would fail or see a comment.
QUOTED = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*')\s*$"""
UNQUOTED = re.compile(rf"^(description):(?:\s*\n)?[ \t]+((?![|>\s]|{QUOTED}).*(?:\n[ \t]+.*)*)", re.M | re.I)


@data
class Skill:
    name: str
    description: str
    path: str
    is_users: bool  # It is in the home folder, and not in the project.
    is_offered: bool = True  # To the model. Otherwise only the user can call it up.


def users_skill_files() -> list[Path]:
    folders = (folder for name in FOLDERS for folder in sorted((Path.home() / name).glob("*/")))
    return [path for folder in folders if (path := entry_named(folder, "SKILL.md"))]


def read_skills(users: list[Path], projects: Sequence[Document | Notice], emit: Emit) -> dict[str, Skill]:
    """The project's beat the user's. A skill grants nothing, whatever its fields say."""
    skills = {}
    for source in (*users, *projects):
        try:
            if isinstance(source, Notice):
                emit(source)
            else:
                document = Document(well_formed(str(source)), read_text(source)) if isinstance(source, Path) else source
                skill = _parse(document, is_users=isinstance(source, Path))
                skills[skill.name] = skill
        except AgentError as error:
            emit(Notice(f"Skipped a skill. {error}"))
    return skills


def _parse(document: Document, is_users: bool) -> Skill:
    import yaml

    path = Path(document.path)
    if not (front := FRONT_MATTER.match(document.text)):
        raise UsageError(f"{path} must start with a name and a description between two --- lines.")
    ours = "\n".join(OUR_FIELDS.findall(textwrap.dedent(front[1])))
    mended = UNQUOTED.sub(lambda found: f"{found[1]}: >-\n  {' '.join(found[2].split())}", ours)
    try:
        fields = yaml.load(mended, yaml.BaseLoader)  # Strings only.
    except (yaml.YAMLError, RecursionError) as error:
        raise UsageError(f"{path} has broken YAML: {one_line(str(error), 120)}.") from None
    fields = {str(key).lower(): value for key, value in fields.items()} if isinstance(fields, dict) else {}
    name, description = fields.get("name") or path.parent.name, fields.get("description")
    if not isinstance(description, str) or not description.strip():
        raise UsageError(f"{path} has no description.")
    name = re.sub(r"[ .]+", "-", name.strip()) if isinstance(name, str) else ""
    if not re.fullmatch(r"[\w-]{1,64}", name):
        raise UsageError(f"{path} needs a name of up to 64 letters, digits and hyphens.")
    is_offered = str(fields.get("disable-model-invocation")).lower() not in ("true", "yes", "on")
    return Skill(name.lower(), one_line(description, 1024), document.path, is_users, is_offered)
