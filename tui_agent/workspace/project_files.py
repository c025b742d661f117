"""The project's files as the model and the user reach them, under the policy. Every call here blocks."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tui_agent.base.data import data
from tui_agent.base.errors import AgentError, reason
from tui_agent.base.events import Notice
from tui_agent.base.messages import Attachment, Result
from tui_agent.base.project import Edit, FileError, Guarded, NamedFile, Proposal, Reading, Refusal
from tui_agent.base.text import byte_size, well_formed
from tui_agent.workspace.files import edits, listing, near_names
from tui_agent.workspace.files.diffs import unified
from tui_agent.workspace.files.disk import fingerprint, open_regular, real, replace_file
from tui_agent.workspace.files.reading import EDIT_LIMIT, examine, read_attachment, read_page
from tui_agent.workspace.files.spelling import as_shown, decode
from tui_agent.workspace.git import Repository, names_in
from tui_agent.workspace.policy import Policy, Zones

if TYPE_CHECKING:
    from tui_agent.workspace.sandbox.boundary import Sandbox


@data
class FileDraft:
    """A change that has been worked out, and not yet made."""

    path: Path
    before: bytes | None
    after: bytes
    result: Result
    is_free: bool


class ProjectFiles:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self.sandbox: Sandbox | None = None

    def read(self, reading: Reading, approved: str) -> Result | Guarded:
        path, named = self._locate(reading.name)
        if well_formed(str(path)) != approved and not self._may_read(path, named):
            return self._guarded(path, named)
        try:
            return read_page(path, reading)
        except FileNotFoundError:
            raise FileError(f"There is no file {reading.name}. {self._near(path) or 'Check the path.'}") from None
        except OSError as error:
            raise FileError(f"Cannot read {reading.name}: {reason(error)}.") from None

    def draft(
        self, edit: Edit, seen: dict[str, str], approved: str, pending: Mapping[Path, bytes] = {}
    ) -> FileDraft | Guarded:
        """Whether an edit fits says something of the file, so that waits until the file may be read."""
        if self._policy.mode == "plan":
            raise Refusal("Not run: in plan mode no file can be changed. Put the change in your plan.")
        path, named = self._locate(edit.name)
        key, label = well_formed(str(path)), well_formed(self._policy.label(path))
        is_known = key in seen or key == approved or (edit.old is None and not os.path.lexists(path))
        if not is_known and not self._may_read(path, named):
            return self._guarded(path, named)
        before = pending[path] if path in pending else _current(path, label)
        if before is not None and seen.get(key) not in (None, fingerprint(before)):
            raise FileError(f"{label} has changed since you read it, so it was left alone. Read it again.")
        if before is None and edit.old is not None:
            raise FileError(f"There is no file {edit.name}. {self._near(path) or 'To create it, use write.'}")
        if edit.guided_task is not None and edit.old is None and before:
            from tui_agent.workspace.files.fragments import as_whole_file

            edit = replace(edit, new=as_whole_file(as_shown(decode(before)), edit.new, label, edit.guided_task))
        after, summary = _edited(before or b"", edit)
        result = Result(summary, diff=unified(label, before, after), seen={key: fingerprint(after)})
        return FileDraft(path, before, after, result, self._policy.may_write(path, named, self._zones))

    def rehearse(
        self, changes: list[Edit | None], seen: dict[str, str]
    ) -> tuple[list[Proposal | None], list[Proposal]]:
        """What each would propose once those before it were made, and what they would come to for each file."""
        steps: list[Proposal | None] = []
        wholes: dict[Path, FileDraft] = {}
        for change in changes:
            try:
                draft = change and self.draft(change, seen, "", {path: one.after for path, one in wholes.items()})
            except FileError:
                draft = None
            if isinstance(draft, FileDraft) and not draft.is_free:
                seen = seen | (draft.result.seen or {})
                wholes[draft.path] = replace(draft, before=wholes.get(draft.path, draft).before)
                steps.append(self.proposal(draft))
            else:
                steps.append(None)
        files = [(self.proposal(one), one) for one in wholes.values()]
        return steps, [replace(file, diff=unified(file.label, one.before, one.after)) for file, one in files]

    def proposal(self, draft: FileDraft) -> Proposal:
        path, before = draft.path, None if draft.before is None else fingerprint(draft.before)
        label = well_formed(self._policy.label(path))
        return Proposal(well_formed(str(path)), label, before, draft.result.diff or "", self._policy.is_ordinary(path))

    def write(self, draft: FileDraft) -> None:
        label, project = well_formed(self._policy.label(draft.path)), self._policy.project
        if draft.path.is_relative_to(project) and not os.path.isdir(project):
            raise FileError(f"The project's folder, {project}, has been moved or deleted. Tell the user.")
        if _current(draft.path, label) != draft.before:
            raise FileError(f"{label} changed while waiting for approval, so it was left alone. Read it again.")
        try:
            replace_file(draft.path, draft.after)
        except OSError as error:
            raise FileError(f"Cannot write {label}: {reason(error)}.") from None

    def attachment(self, spellings: list[str]) -> Attachment | Notice | None:
        """The first of these names that is a file. None if they look like no path at all."""
        for name in spellings:
            if os.path.isfile(named := self._policy.project / os.path.expanduser(name)):
                path = real(named)
                if self._policy.is_secret(path) and not self._policy.is_secret(Path(os.path.normpath(named))):
                    raise AgentError(
                        well_formed(f"{name} links to {path}, which may hold secrets. To send it, name that.")
                    )
                return read_attachment(path, well_formed(name))
        has_folder = "/" in (name := spellings[0]) and os.path.isdir(
            (self._policy.project / os.path.expanduser(name)).parent
        )
        if has_folder or re.fullmatch(r"[\w./-]+\.[a-z]{1,4}[.,;:!?)]*", name):
            return Notice(f"@{name[:200]} is not a file, so it is sent as plain text.")
        return None

    def describe(self, spellings: tuple[str, ...]) -> NamedFile | None:
        for name in (one for one in spellings if "\0" not in one):
            if os.path.isfile(named := self._policy.project / os.path.expanduser(name)):
                size, is_image, objection = examine(path := real(named))
                return NamedFile(well_formed(name), size, is_image, self._policy.is_secret(path, named), objection)
        return None

    def names(self, patience: float = listing.PATIENCE) -> list[str]:
        project = self._policy.project
        repository = Repository.around(project)
        known = repository and repository.ask("ls-files", "-z", "-co", "--exclude-standard", inside=project)
        return (names_in(known) if known else listing.walk(project, patience))[: listing.MOST_FILES]

    def stamps(self, names: list[str]) -> dict[str, str]:
        """By whole path, something that differs once the file has changed."""
        found = {}
        for path, _ in map(self._locate, names):
            try:
                with open_regular(path) as file:
                    found[str(path)] = fingerprint(file.read(1 << 22) + str(file.seek(0, os.SEEK_END)).encode())
            except OSError:
                found[str(path)] = ""
        return found

    def create(self, name: str, text: str) -> str:
        """For the user. It never overwrites, and returns the whole path."""
        path = self._policy.project / os.path.expanduser(name)
        try:
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
        except (OSError, ValueError) as error:
            raise AgentError(well_formed(f"Cannot write {path}: {reason(error)}. Name another file.")) from None
        return well_formed(str(path))

    @property
    def _zones(self) -> Zones:
        return self.sandbox.zones if self.sandbox else {}

    def _may_read(self, path: Path, named: Path) -> bool:
        if self.sandbox and self._policy.hides_more:  # The last command may have moved what a pattern hides.
            self.sandbox.all_zones(afresh=True)
        return self._policy.may_read(path, named, self._zones)

    def _near(self, missing: Path) -> str:
        found = near_names.nearest(self._policy.label(missing), self.names(listing.GLANCE))
        return well_formed(f"Did you mean {' or '.join(found)}?") if found else ""

    def _guarded(self, path: Path, named: Path) -> Guarded:
        return Guarded(
            well_formed(str(path)), well_formed(self._policy.label(path)), self._policy.is_secret(path, named)
        )

    def _locate(self, name: str) -> tuple[Path, Path]:
        """The file that a command would reach by this name: with its links resolved, and as it is named."""
        if not name or "\0" in name:
            raise FileError("A path cannot be empty or hold a NUL character.")
        named = self._policy.project / os.path.expanduser(name)  # Path's version raises on an unknown user.
        return real(self.sandbox.on_host(named) if self.sandbox else named), named


def _edited(before: bytes, edit: Edit) -> tuple[bytes, str]:
    """The new bytes, and what to tell the model."""
    if edit.old is None:
        after = edits.rewrite(before, edit.new)
        return after, f"Wrote {edit.name} ({byte_size(len(after))})."
    after, where = edits.edit(before, edit.old, edit.new, edit.everywhere)
    return after, f"Edited {edit.name} {where}"


def _current(path: Path, label: str) -> bytes | None:
    try:
        with open_regular(path) as file:
            data = file.read(EDIT_LIMIT + 1)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise FileError(f"Cannot change {label}: {reason(error)}.") from None
    if len(data) > EDIT_LIMIT:
        raise FileError(f"{label} is over {byte_size(EDIT_LIMIT)}. Change it with a command.")
    if not os.access(path, os.W_OK):
        raise FileError(f"Cannot change {label}: it is read-only.")
    return data
