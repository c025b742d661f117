import stat

from tests.support.front_end import YES


def state_of(*folders):
    """Every entry under them, with its content and mode."""

    def content(path):
        if path.is_symlink():
            return path.readlink()
        return path.is_dir() or path.read_bytes(), oct(stat.S_IMODE(path.stat().st_mode))

    return {str(path): content(path) for folder in folders for path in folder.rglob("*") if ".git" not in path.parts}


async def undo(agent, answer=YES, turns=1):
    agent.user.decisions.append(answer)
    return await agent.undo(turns)


async def redo(agent):
    agent.user.decisions.append(YES)
    return await agent.redo()


def offered(agent):
    """The rows of the last preview, as they are shown."""
    return [f"[{'x' if one.is_chosen else ' '}] {one.label} {one.note}".strip() for one in agent.user.asked[-1].choices]


def remarks(agent):
    return agent.user.asked[-1].subject
