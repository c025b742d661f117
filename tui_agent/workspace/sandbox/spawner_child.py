"""Runs inside the sandbox, and forks each command that the agent sends over its standard input.

Landlock lets a process reach only the Unix sockets that were made under the same restriction. So a session's commands
can reach each other's sockets, and none of the host's, only because they all descend from this one process.
"""

import ctypes
import marshal
import os
import signal
import socket
import struct
import sys
from typing import NoReturn

HELLO, OPEN_TERMINAL, START = b"\0", b"t", b"s"
CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446  # Landlock's system calls.
ASK_VERSION, FIRST_VERSION_WITH_SOCKETS, PATH_BENEATH = 1, 9, 1
REFER, RESOLVE_UNIX = 1 << 13, 1 << 16
IGNORED = (signal.SIGCHLD, signal.SIGHUP, signal.SIGINT, signal.SIGTERM)  # No zombies, and `pkill python` is harmless.

_syscall = ctypes.CDLL(None).syscall


def can_bar_sockets() -> bool:
    return bool(_syscall(CREATE_RULESET, None, 0, ASK_VERSION) >= FIRST_VERSION_WITH_SOCKETS)


def bar_outside_sockets() -> None:
    ruleset = _syscall(CREATE_RULESET, struct.pack("Q", RESOLVE_UNIX | REFER), 8, 0)
    # Any ruleset forbids moving a file between folders, unless a rule allows it.
    moves_anywhere = struct.pack("=Qi", REFER, os.open("/", os.O_RDONLY))
    if _syscall(ADD_RULE, ruleset, PATH_BENEATH, moves_anywhere, 0) or _syscall(RESTRICT_SELF, ruleset, 0):
        sys.exit("Landlock refused to bar the host's sockets")


def serve(agent: socket.socket) -> None:
    for number in IGNORED:
        signal.signal(number, signal.SIG_IGN)
    agent.send(HELLO)
    with agent.makefile("rb") as requests:
        while True:
            request, descriptors, _, _ = socket.recv_fds(agent, 1, 2)
            if request == OPEN_TERMINAL:
                descriptors = list(os.openpty())
                socket.send_fds(agent, [HELLO], descriptors)
            elif request == START:
                launch = marshal.load(requests)
                if not os.fork():
                    become(agent, descriptors, *launch)
            else:
                return
            for descriptor in descriptors:
                os.close(descriptor)


def become(
    agent: socket.socket, descriptors: list[int], argv: list[bytes], folder: bytes, environment: dict[bytes, bytes]
) -> NoReturn:
    try:
        os.setsid()
        agent.send(HELLO)  # With it the kernel gives our id, as the agent's namespace knows it.
        for standard, descriptor in enumerate((*descriptors, descriptors[1])):
            os.dup2(descriptor, standard)
        os.closerange(3, max(descriptors) + 1)
        for number in (*IGNORED, signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.chdir(folder)
        os.execvpe(argv[0], argv, environment)
    except (OSError, ValueError) as error:
        print(error, file=sys.stderr, flush=True)
    os._exit(127)


if __name__ == "__main__":
    if "--bar-sockets" in sys.argv:
        bar_outside_sockets()
    serve(socket.socket(fileno=0))
