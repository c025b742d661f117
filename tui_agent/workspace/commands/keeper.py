"""The spawner and the keepers: the processes that start commands, and see to it that none outlives the agent.

The spawner is a small Python process, in a sandbox or out of it. For each socket that the agent sends it, it forks a
keeper. The keeper runs one command on a new terminal, and adopts whatever that command leaves behind, so a daemon stays
its descendant however it detaches. When the socket closes, as it does even after `kill -9`, the keeper ends them all.

The keeper also leads the command's session, or the kernel would hang up on `server &` as soon as bash exits.

Only this file's code is sent to the spawner. It uses the C modules behind `socket` and `signal`, which saves 2 MB in
each process and a third of the spawner's start.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import ctypes
import fcntl
import marshal
import os
import select
import sys
import termios
import time

HELLO = b"\0"  # From the spawner, once it is ready.
TERMINAL, EXITED, ALL_GONE, ATTENTION, UNREAD = b"t", b"x", b"g", b"a", b"u"  # From a keeper, each with one more byte.
KEEPER = b"k"  # From the agent. Any other byte asks for a socket of that family.
OWN_TERMINAL = b"{terminal}"  # Stands for the terminal's name in any argument but the last.
MARKER = b"TUI_AGENT_COMMAND"
GRACE_SECONDS = 0.5
IGNORED = (
    *(_signal.SIGHUP, _signal.SIGINT, _signal.SIGQUIT, _signal.SIGTERM, _signal.SIGPIPE, _signal.SIGXFSZ),
    *(_signal.SIGTSTP, _signal.SIGTTIN, _signal.SIGTTOU),
)

SET_CHILD_SUBREAPER = 36
CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446  # Landlock's system calls.
ASK_VERSION, FIRST_VERSION_WITH_SOCKETS, PATH_BENEATH = 1, 9, 1
REFER, RESOLVE_UNIX = 1 << 13, 1 << 16

_libc = ctypes.CDLL(None)
_prctl = _libc.prctl if sys.platform == "linux" and "--no-adoption" not in sys.argv else None


class Attention:
    """How a thread stands to our terminal. It reads it, watches it among other things, or polls we know not what."""

    BUSY, POLLS, WATCHES, READS = range(4)


def serve(agent: _socket.socket) -> None:
    keepers: set[int] = set()
    changes = watch_children()
    adopt_orphans()
    agent.send(HELLO)
    while True:
        if changes in select.select([agent.fileno(), changes], [], [])[0]:
            os.read(changes, 512)
            tend(keepers)
            continue
        wanted, notes, _, _ = agent.recvmsg(1, _socket.CMSG_SPACE(4))
        if not notes:
            return
        line = _socket.socket(fileno=int.from_bytes(notes[0][2], sys.byteorder))
        if wanted != KEEPER:
            lend_socket(line, family=wanted[0])
            continue
        if not (pid := os.fork()):
            try:
                keep(line)
            finally:
                os._exit(0)
        keepers.add(pid)
        line.close()


def lend_socket(line: _socket.socket, family: int) -> None:
    """It belongs to our network wherever it is then bound or connected."""
    try:
        made = _socket.socket(family)
        line.sendmsg([HELLO], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, made.fileno().to_bytes(4, sys.byteorder))])
        made.close()
    except OSError:
        pass
    line.close()


def tend(keepers: set[int]) -> None:
    """A command may stop its own keeper, or kill it."""
    for pid, status in reaped(os.WUNTRACED):
        if os.WIFSTOPPED(status):
            send({pid}, _signal.SIGCONT)
        elif pid in keepers:
            keepers.remove(pid)
            if os.WIFSIGNALED(status):
                end_family(spared=keepers)


def keep(line: _socket.socket) -> None:
    os.setsid()
    os.set_inheritable(line.fileno(), False)
    changes = watch_children()
    adopt_orphans()
    try:
        watch(line, changes, *start(line))
    finally:
        end_family(spared=set())


def start(line: _socket.socket) -> tuple[int, bool]:
    """The process, and whether it is the user's own."""
    size = int.from_bytes(line.recv(4, _socket.MSG_WAITALL), "big")
    argv, folder, environment, rows_and_columns, is_users = marshal.loads(line.recv(size, _socket.MSG_WAITALL))
    master, slave = os.openpty()
    fcntl.ioctl(slave, termios.TIOCSCTTY, 0)
    fcntl.ioctl(slave, termios.TIOCSWINSZ, rows_and_columns)
    modes = termios.tcgetattr(slave)
    if not is_users:
        modes[0] |= termios.PARMRK  # It does nothing to text, and is gone once a program asks for raw output itself.
        modes[1] &= ~termios.OPOST  # Leaves newlines alone, and moves short lines five times faster.
    modes[6][termios.VSUSP] = bytes([os.fpathconf(slave, "PC_VDISABLE")])  # No shell could resume it.
    termios.tcsetattr(slave, termios.TCSANOW, modes)
    line.sendmsg([TERMINAL + b"\0"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, master.to_bytes(4, sys.byteorder))])
    os.close(master)
    for standard in range(3):
        os.dup2(slave, standard)
    argv = [word.replace(OWN_TERMINAL, os.fsencode(os.ttyname(0))) for word in argv[:-1]] + argv[-1:]
    marked = environment | {MARKER: b"%d" % os.getpid()}
    try:
        os.chdir(folder)
        return os.posix_spawn(argv[0], [os.path.basename(argv[0]), *argv[1:]], marked, setsigdef=IGNORED), is_users
    except OSError as error:
        os.write(2, f"{error}\n".encode(errors="replace"))
        line.send(EXITED + bytes([127]) + ALL_GONE + b"\0")
        return 0, is_users


def watch(line: _socket.socket, changes: int, shell: int, is_users: bool) -> None:
    """Reports to the agent until it closes the line. Any byte from it asks whether the command waits for input."""
    patience = None
    while True:
        ready = select.select([line.fileno(), changes], [], [], patience)[0]
        if line.fileno() in ready:
            if not line.recv(64):
                if is_users and shell:  # An interactive shell ignores TERM, and would go on to its next command.
                    send({shell}, _signal.SIGHUP)
                return
            members = family(set())
            if is_users:  # An editor stops itself at Ctrl+Z, and there is no prompt to type `fg` at.
                send({pid for pid in members if state_of(str(pid)) == b"T"}, _signal.SIGCONT)
            line.send(ATTENTION + bytes([max(map(attention_of, threads_of(members)), default=Attention.POLLS)]))
            continue
        if ready:
            os.read(changes, 512)
        news = b""
        for pid, status in reaped():
            if pid == shell:
                code = os.waitstatus_to_exitcode(status)
                shell, news = 0, EXITED + bytes([code if code >= 0 else 128 - code])
        has_family = shell or (has_children() if _prctl else family(set()))
        patience = 0.25 if has_family and not shell and not _prctl else None  # Only a parent is told of an exit.
        if news and is_users and not has_family:
            news = b"".join(UNREAD + bytes([one]) for one in unread_input()) + news
        line.sendall(news + (b"" if has_family else ALL_GONE + b"\0"))


def unread_input() -> bytes:
    """What was typed ahead, with any line that is not finished."""
    modes = termios.tcgetattr(0)
    raw = [*modes[:3], modes[3] & ~termios.ICANON, *modes[4:6], list(modes[6])]
    raw[6][termios.VMIN] = raw[6][termios.VTIME] = 0
    try:
        os.tcsetpgrp(0, os.getpgrp())
        termios.tcsetattr(0, termios.TCSANOW, raw)
        return os.read(0, 4096)
    except (OSError, termios.error):
        return b""


def end_family(spared: set[int]) -> None:
    """Asks with TERM, then insists with KILL. More can be forked meanwhile."""
    if _prctl and not has_children():
        return
    send(family(spared), _signal.SIGTERM, _signal.SIGCONT)
    insist_at = time.monotonic() + GRACE_SECONDS
    while (left := family(spared)) and time.monotonic() < insist_at + 2:  # One that sudo started cannot be ended.
        if time.monotonic() > insist_at:
            send(left, _signal.SIGKILL)
        time.sleep(0.01)


def family(spared: set[int]) -> set[int]:
    """This process's live descendants, but for those spared and theirs."""
    children: dict[int, list[int]] = {}
    for pid, parent in parents_in_proc() if _prctl else parents_by_ps():
        children.setdefault(parent, []).append(pid)
    found, unvisited = set(), [os.getpid()]
    while unvisited:
        new = [pid for pid in children.pop(unvisited.pop(), []) if pid not in spared]
        found.update(new)
        unvisited += new
    return found


def parents_in_proc() -> list[tuple[int, int]]:
    rows = (
        (int(name), fact(name, "stat").rpartition(b")")[2].split()) for name in os.listdir("/proc") if name.isdigit()
    )
    return [(pid, int(fields[1])) for pid, fields in rows if fields and (fields[0] != b"Z" or fields[17] != b"1")]


def parents_by_ps() -> list[tuple[int, int]]:
    """Where nothing can be adopted, a process in our session or with our marker counts as our child."""
    me, found = os.getpid(), []
    source, sink = os.pipe()
    argv = ["/bin/ps", "axeww", "-o", "pid=,ppid=,stat=,command="]
    ps = os.posix_spawn(argv[0], argv, {}, file_actions=[(os.POSIX_SPAWN_DUP2, sink, 1)])
    os.close(sink)
    with open(source, "rb") as listing:
        for pid, parent, state, *words in filter(None, map(bytes.split, listing)):
            if pid.isdigit() and int(pid) not in (me, ps) and not state.startswith(b"Z"):
                is_ours = b"%b=%d" % (MARKER, me) in words or session_of(int(pid)) == me
                found.append((int(pid), me if is_ours else int(parent)))
    os.waitpid(ps, 0)
    return found


def threads_of(pids: set[int]) -> list[str]:
    """As folders of /proc, where there is one."""
    found = []
    for pid in pids:
        try:
            found += [f"{pid}/task/{thread}" for thread in os.listdir(f"/proc/{pid}/task")]
        except OSError:
            continue
    return found


def attention_of(thread: str) -> int:
    place = fact(thread, "wchan")
    if place in (b"", b"0"):  # It runs, or is another user's, as sudo is.
        return Attention.POLLS if state_of(thread) == b"S" else Attention.BUSY
    is_polling = b"poll" in place or b"select" in place
    try:
        first_argument = int(fact(thread, "syscall").split()[1], 16)
        if place in (b"wait_woken", b"n_tty_read") and is_our_terminal(thread, first_argument):
            return Attention.READS
        if is_polling and first_argument == 1 and is_our_terminal(thread, 0):  # A `select` on standard input alone.
            return Attention.WATCHES
        watched = [row.split() for row in fact(thread, f"fdinfo/{first_argument}").splitlines()] if is_polling else []
        if any(row[0] == b"tfd:" and int(row[3], 16) & 1 and is_our_terminal(thread, int(row[1])) for row in watched):
            return Attention.WATCHES
    except (OSError, ValueError, IndexError):
        return Attention.POLLS if is_polling or place == b"wait_woken" else Attention.BUSY
    return Attention.POLLS if is_polling else Attention.BUSY


def is_our_terminal(thread: str, descriptor: int) -> bool:
    return os.readlink(f"/proc/{thread}/fd/{descriptor}") in (os.ttyname(0), "/dev/tty")


def state_of(folder: str) -> bytes:
    return fact(folder, "stat").rpartition(b")")[2][1:2]


def fact(folder: str, name: str) -> bytes:
    try:
        with open(f"/proc/{folder}/{name}", "rb", buffering=0) as file:
            return file.read(4096)
    except OSError:
        return b""


def session_of(pid: int) -> int:
    try:
        return os.getsid(pid)
    except OSError:
        return 0


def send(pids: set[int], *signals: int) -> None:
    for pid in pids:
        try:
            for number in signals:
                os.kill(pid, number)
        except OSError:  # It has just ended, or is another user's.
            continue


def reaped(options: int = 0) -> list[tuple[int, int]]:
    found = []
    try:
        while (child := os.waitpid(-1, os.WNOHANG | options))[0]:
            found.append(child)
    except ChildProcessError:
        pass
    return found


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def watch_children() -> int:
    """A descriptor that can be read once a child has ended or stopped."""
    source, sink = os.pipe()
    os.set_blocking(sink, False)
    _signal.signal(_signal.SIGCHLD, lambda *_: None)
    _signal.set_wakeup_fd(sink, warn_on_full_buffer=False)
    return source


def adopt_orphans() -> None:
    if _prctl:
        _prctl(SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def can_bar_sockets() -> bool:
    return bool(_libc.syscall(CREATE_RULESET, None, 0, ASK_VERSION) >= FIRST_VERSION_WITH_SOCKETS)


def bar_outside_sockets() -> None:
    """Landlock lets a process reach only the Unix sockets that were made under the same restriction.

    So a session's commands reach each other's, and none of the host's, because they all descend from the spawner.
    """
    ruleset = _libc.syscall(CREATE_RULESET, (RESOLVE_UNIX | REFER).to_bytes(8, sys.byteorder), 8, 0)
    # Any ruleset forbids moving a file between folders, unless a rule allows it.
    anywhere = REFER.to_bytes(8, sys.byteorder) + os.open("/", os.O_RDONLY).to_bytes(4, sys.byteorder)
    if _libc.syscall(ADD_RULE, ruleset, PATH_BENEATH, anywhere, 0) or _libc.syscall(RESTRICT_SELF, ruleset, 0):
        sys.exit("Landlock refused to bar the host's sockets")


if __name__ == "__main__":
    for ignored in IGNORED:  # So that Ctrl+C, `kill 0` and `pkill python` are harmless.
        _signal.signal(ignored, _signal.SIG_IGN)
    if "--bar-sockets" in sys.argv:
        bar_outside_sockets()
    serve(_socket.socket(fileno=1))
