"""Makes a message of what the user typed, with the files, the skill and the memories that go with it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from tui_agent.base.errors import AgentError
from tui_agent.base.events import Notice
from tui_agent.base.files import read_text
from tui_agent.base.messages import Attachment, Recalled, User
from tui_agent.base.storage import memory_file
from tui_agent.base.text import well_formed
from tui_agent.context.conversation import Conversation
from tui_agent.context.knowledge.attachments import attachments_in
from tui_agent.context.knowledge.skills import Skill
from tui_agent.tools.tool import Caller


class Composer:
    def __init__(self, conversation: Conversation, caller: Caller, skills: Mapping[str, Skill]) -> None:
        self._conversation, self._caller, self._skills = conversation, caller, skills
        self._workspace, self._is_bare = caller.workspace, caller.is_bare

    async def compose(self, text: str, piped: str = "", attached: Sequence[Attachment] = ()) -> User:
        """Only what the user wrote can name a skill or attach a file. Piped text may be anyone's."""
        named, given = await attachments_in(text, self._workspace, self._conversation.emit), {a.path for a in attached}
        attachments = (*(one for one in named if one.path not in given), *attached)  # An editor's copy may be unsaved.
        if text.startswith("/") and (skill := self._skills.get(text.split()[0][1:])):
            attachments = (await self._attachment_of(skill), *attachments)
        if self._caller.is_guided() and not self._is_bare:
            known = {one.path for one in attachments}
            attachments += tuple(one for one in await self._workspace.glimpses(text) if one.path not in known)
        whole = well_formed("\n\n".join(filter(str.strip, (text, piped))))
        self._conversation.check_fits(User(whole, attachments))
        return User(whole, attachments, await self._recall(whole), briefing=await self.briefing())

    async def briefing(self) -> str | None:
        """The first message carries a picture of the project."""
        is_first = not any(isinstance(one, User) and one.is_typed for one in self._conversation.view.values())
        return await self._workspace.picture() if is_first and not self._is_bare else None

    async def _attachment_of(self, skill: Skill) -> Attachment:
        if skill.is_users:
            return Attachment(skill.path, read_text(Path(skill.path)))
        if isinstance(document := await self._workspace.document(skill.path), Notice):
            raise AgentError(document.text)
        return Attachment(document.path, document.text)

    async def _recall(self, text: str) -> tuple[Recalled, ...]:
        if self._is_bare or not memory_file().exists():
            return ()
        from tui_agent.context.knowledge.memory import Memories

        sent = (one for one in self._conversation.timeline.messages if isinstance(one, User))
        try:
            return await Memories(self._workspace).recall(text, {memory.id for one in sent for memory in one.memories})
        except AgentError as error:
            self._conversation.emit(Notice(str(error)))
            return ()
