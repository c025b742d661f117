import asyncio
import socket
import time

import psutil

from tui_agent.base.storage import FOLDERS


async def until(holds, describe=lambda: ""):
    deadline = time.monotonic() + 20
    while not (result := holds()):
        assert time.monotonic() < deadline, f"never came true\n{describe()}"
        await asyncio.sleep(0.01)
    return result


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def pids_in(path, count):
    await until(lambda: path.exists() and len(path.read_text().split()) >= count)
    return [int(pid) for pid in path.read_text().split()]


def unused_url():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"http://127.0.0.1:{listener.getsockname()[1]}"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def write_config(content, name="config.toml"):
    return write(FOLDERS.user_config_path / name, content)


def everything_stored():
    folders = (FOLDERS.user_state_path, FOLDERS.user_data_path, FOLDERS.user_cache_path)
    return b"".join(path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file())


# Three processes that ignore TERM: a child, an orphan, and one in a session of its own.
STUBBORN = """
trap '' TERM HUP
sleep 100 & echo $! >> pids
(sleep 100 & echo $! >> pids)
python3 -c 'import os; os.fork() and os._exit(0); os.setsid(); os.system(f"echo {os.getpid()} >> pids; sleep 100")'
"""

GIT_INIT = "git init -q -b main; git config user.name Me; git config user.email me@example.com"
