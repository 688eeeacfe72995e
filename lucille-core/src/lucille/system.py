"""The calls that depend on the operating system, so that no other module or plugin has to ask which it is.

It imports only the standard library, because a guard also runs this file as a program (see `guard_programs`).
"""

import atexit
import contextlib
import errno
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

IS_POSIX = os.name == "posix"
"""Whether paths start with a slash, and lanes can have processes of their own."""

_GUARD_VARIABLE = "LUCILLE_GUARD"
_PROC = Path("/proc")
_CONTROL_GROUPS = Path("/sys/fs/cgroup")
_PR_SET_PDEATHSIG = 1
_HAS_BIRTH_TIME = hasattr(os.stat_result, "st_birthtime")


# Processors and memory


def available_cores() -> int:
    """How many cores this process may use, within its container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for group in _control_groups("cpu"):
        quota = _numbers_in(group / "cpu.max") or [
            *_numbers_in(group / "cpu.cfs_quota_us"),
            *_numbers_in(group / "cpu.cfs_period_us"),
        ]
        if len(quota) == 2:  # Without a quota, only the period is a number.
            cores = min(cores, max(1, int(quota[0] / quota[1] + 0.5)))
    return cores


def memory_limit() -> str:
    """The limit on this process's memory in words, such as `the limit of 2,048 MB (ulimit -v)`, for a message."""
    limits = _memory_limits()
    if not limits:
        return "the limit of the machine's memory"
    lowest = min(limits, key=limits.__getitem__)
    return f"the limit of {limits[lowest] // 2**20:,} MB ({lowest})"


def memory_limit_bytes() -> int | None:
    """The lowest limit on this process's memory, if any is known."""
    return min(_memory_limits().values(), default=None)


def _memory_limits() -> dict[str, int]:
    limits: dict[str, int] = {}
    if sys.platform != "win32":
        import resource

        for name, kind in {"ulimit -v": resource.RLIMIT_AS, "ulimit -d": resource.RLIMIT_DATA}.items():
            soft, _ = resource.getrlimit(kind)
            if soft != resource.RLIM_INFINITY:
                limits[name] = soft
        limits["the machine's memory"] = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if of_groups := [limit for limit, _ in _limited_memory_groups()]:
        limits["the container's memory"] = min(of_groups)
    return limits


def free_memory_bytes() -> int | None:
    """How much more memory this process and its children can take together, if that is known."""
    room = [1024 * kilobytes for kilobytes in _numbers_in(_PROC / "meminfo", "MemAvailable:")]
    if not room and sys.platform != "win32":
        room = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2]  # The rest is left to other programs.
    for limit, group in _limited_memory_groups():
        used = _numbers_in(group / "memory.current") or _numbers_in(group / "memory.usage_in_bytes")
        # The use includes cached files, which the kernel gives up when it must.
        stat = group / "memory.stat"
        cached = _numbers_in(stat, "total_inactive_file", "total_active_file")
        cached = cached or _numbers_in(stat, "inactive_file", "active_file")
        room.append(limit - sum(used) + sum(cached))
    return min(room, default=None)


def _limited_memory_groups() -> Iterator[tuple[int, Path]]:
    for group in _control_groups("memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            yield from ((limit, group) for limit in _numbers_in(group / name))


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and of those above it, in version 1 or 2. Any of them may set a limit.

    In a container, only the topmost may exist.
    """
    for line in _lines_of(_PROC / "self/cgroup"):
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            top = _CONTROL_GROUPS / controller if controllers else _CONTROL_GROUPS
            yield from (top / each for each in (own, *own.parents))


def _numbers_in(file: Path, *labels: str) -> list[int]:
    """The numbers from 0 up in one of the kernel's files, or in those of its lines that start with a label."""
    rows = [line.split() for line in _lines_of(file)]
    return [int(word) for row in rows if row and (not labels or row[0] in labels) for word in row if word.isdecimal()]


def _lines_of(file: Path) -> list[str]:
    try:
        return os.fsdecode(file.read_bytes()).splitlines()
    except OSError:
        return []


class Usage(NamedTuple):
    """What a process takes, together with the programs that it has started."""

    memory_bytes: int
    cpu_seconds: float


def usage_of(pids: Iterable[int]) -> list[Usage]:
    """The usage of each of these processes that is still there, as far as the system tells."""
    children: dict[int, list[int]] = {}
    own: dict[int, Usage] = {}
    for pid, parent, usage in _processes_in_proc() if sys.platform == "linux" else _processes_from_ps():
        children.setdefault(parent, []).append(pid)
        own[pid] = usage
    totals = []
    for root in filter(own.__contains__, pids):
        tree = [root]
        for pid in tree:
            tree += children.pop(pid, [])
        totals.append(Usage(sum(own[pid].memory_bytes for pid in tree), sum(own[pid].cpu_seconds for pid in tree)))
    return totals


def _processes_in_proc() -> Iterator[tuple[int, int, Usage]]:
    page, ticks = os.sysconf("SC_PAGE_SIZE"), os.sysconf("SC_CLK_TCK")
    for folder in _PROC.glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            fields = (folder / "stat").read_bytes().rpartition(b")")[2].split()  # proc(5) numbers these from 3.
            usage = Usage(int(fields[21]) * page, sum(map(int, fields[11:15])) / ticks)
            yield int(folder.name), int(fields[1]), usage


def _processes_from_ps() -> Iterator[tuple[int, int, Usage]]:
    command = ["ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "rss=", "-o", "time="]
    with contextlib.suppress(OSError):
        for line in subprocess.run(command, capture_output=True, text=True, check=False).stdout.splitlines():
            pid, parent, kilobytes, time = line.split()
            parts = reversed(time.replace("-", ":").split(":"))  # It is [[days-]hours:]minutes:seconds.
            seconds = sum(float(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86400), strict=False))
            yield int(pid), int(parent), Usage(1024 * int(kilobytes), seconds)


def trim_heap() -> None:
    """Gives freed memory back to the system, where the C library would keep it."""
    if sys.platform == "linux":
        import ctypes  # A short run is spared its import.

        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # Only glibc has it.
            trim(ctypes.c_size_t(0))


# Files


def path_of_descriptor(descriptor: int) -> Path | None:
    """The path by which this user's other processes can open a file that this one has open, if the system has one."""
    path = _PROC / str(os.getpid()) / "fd" / str(descriptor)
    return path if path.exists() else None


def names_a_descriptor(path: Path) -> bool:
    """Whether the path, such as `/dev/stdout`, stands for a file that a process has open."""
    return str(path).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/"))


@contextlib.contextmanager
def scan_folder(path: str) -> Iterator[Iterator[os.DirEntry[str]]]:
    """Like `os.scandir`, but `stat` need not follow each entry's whole path. Use an entry's `name`, not its `path`."""
    with contextlib.ExitStack() as stack:
        folder: int | str = path
        if os.scandir in os.supports_fd:
            folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, folder)
        yield stack.enter_context(os.scandir(folder))


def creation_time_ns(status: os.stat_result) -> int:
    """When a file was made, or last modified where the system does not keep that."""
    if _HAS_BIRTH_TIME:
        return int(getattr(status, "st_birthtime", 0) * 1e6) * 1000
    return status.st_mtime_ns


def path_from_uri_path(path: str) -> str:
    """The local path that the percent-encoded path of a `file:` URI stands for."""
    if os.name == "nt":
        from urllib.request import url2pathname  # It is slow to import, and on POSIX loses undecodable bytes.

        return url2pathname(path)
    return os.fsdecode(unquote_to_bytes(path))


def read_access_list(path: str) -> bytes | None:
    """A file's POSIX access control list as Linux stores it, or None if it has only its mode. Raises OSError."""
    if sys.platform != "linux":
        return None
    try:
        return os.getxattr(path, "system.posix_acl_access")
    except OSError as error:
        if error.errno in (errno.ENODATA, errno.ENOTSUP):
            return None
        raise


def change_owner(path: Path, uid: int, gid: int) -> None:
    """Gives a file, or a link itself, to a user and a group. -1 leaves either as it is. Raises OSError."""
    if sys.platform != "win32":
        os.lchown(path, uid, gid)


def own_uid() -> int | None:
    """The number of the user as whom this process acts, or None where users have no numbers."""
    return None if sys.platform == "win32" else os.geteuid()


def uid_and_gid(user: str) -> tuple[int, int]:
    """The numbers of a user and of that user's first group. Raises KeyError if there is no such account."""
    if sys.platform == "win32":
        raise KeyError(user)
    import pwd

    account = pwd.getpwnam(user)
    return account.pw_uid, account.pw_gid


def user_account(uid: int) -> tuple[str, list[int]] | None:
    """A user's name and groups, or None for a number that has no account."""
    if sys.platform == "win32":
        return None
    import pwd

    try:
        account = pwd.getpwuid(uid)
    except KeyError:
        return None
    return account.pw_name, os.getgrouplist(account.pw_name, account.pw_gid)


def group_name(gid: int) -> str | None:
    """A group's name, or None for a number that has none."""
    if sys.platform == "win32":
        return None
    import grp

    try:
        return grp.getgrgid(gid).gr_name
    except KeyError:
        return None


# Processes


def kill_process_tree(pid: int) -> None:
    """Kills a program that was started with `start_new_session=True`, and all that it started. Then wait for it."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True, check=False)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def signal_process_tree(pid: int, number: int) -> None:
    """Like `kill_process_tree`, but with a signal that asks them to end. Windows has none, and kills them."""
    if sys.platform == "win32":
        kill_process_tree(pid)
    else:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(pid, number)


def with_memory_limit(command: list[str], max_bytes: int) -> list[str]:
    """A command that runs `command` with at most this much address space, and no core dump. Linux enforces that."""
    if not IS_POSIX:
        return command
    # Popen's `preexec_fn` could set the limits too, but it may deadlock in a process that has threads.
    return [sys.executable, "-I", "-S", "-c", _LIMIT_AND_RUN, str(max_bytes), *command]


_LIMIT_AND_RUN = """
import os, resource, sys

for kind, most in (resource.RLIMIT_CORE, 0), (resource.RLIMIT_AS, int(sys.argv[1])):
    soft, hard = resource.getrlimit(kind)
    if soft == resource.RLIM_INFINITY or soft > most:
        try:
            resource.setrlimit(kind, (most, hard))
        except (OSError, ValueError):  # macOS does not let a process limit its memory.
            pass
os.execvp(sys.argv[2], sys.argv[2:])
"""


def can_fork() -> bool:
    """Whether a copy of this process would be sound: only on Linux, and only while it has a single thread."""
    return sys.platform == "linux" and threading.active_count() == 1


def start_in_own_session(
    command: Sequence[str],
    descriptors: Iterable[int],
    *,
    output: int | None = None,
    env: Mapping[str, str] | None = None,
) -> subprocess.Popen[bytes]:
    """Starts a program that inherits some open files, and that Ctrl-C does not reach. It needs a POSIX system.

    `output` is the descriptor that gets all that it prints.
    """
    return subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        pass_fds=tuple(descriptors),
        start_new_session=True,
        env=env,
    )


def start_tied_to_this_process(command: Sequence[str]) -> subprocess.Popen[bytes]:
    """Starts a program in a process group of its own. On Linux it dies with the caller, which must have one thread."""
    return subprocess.Popen(command, process_group=0, preexec_fn=die_with_parent)


def fork_session() -> int:
    """Like `os.fork`, but the copy has a session of its own and reads no input, as with `start_new_session=True`."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If it is inherited as ignored, no exit status is kept.
    pid = os.fork()
    if not pid:
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return pid


def exit_code_of(pid: int) -> int | None:
    """The exit code of a forked process, which can be taken once, or None while it runs."""
    ended, status = os.waitpid(pid, os.WNOHANG)
    return os.waitstatus_to_exitcode(status) if ended else None


def kill_forked(pid: int) -> None:
    """Kills a forked process, even one that has not got as far as making its session."""
    os.kill(pid, signal.SIGKILL)


def die_with_parent() -> None:
    """On Linux, has the kernel kill this process when the thread that started it ends."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))


def guard_programs(*, whole_group: bool = False) -> None:
    """Sees to it that the programs which this process starts from now on end with it, if it is killed or crashes.

    The guard is a shell that waits for a line from this process. If the pipe closes without one, it kills each
    program that has inherited a mark in its environment (on Linux) and, with `whole_group`, this process's group.
    """
    if not IS_POSIX:
        return
    mark = os.urandom(16).hex()
    group = os.getpid() if whole_group else 0
    sweep = [sys.executable, "-I", "-S", __file__, mark, str(group)]
    try:
        guard = subprocess.Popen(
            ["/bin/sh", "-c", 'read line || exec "$@"', "lucille-guard", *sweep],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=unguarded_environment(),
            start_new_session=True,
        )
    except OSError:
        return  # An image without a shell still runs its pipelines.
    os.environ[_GUARD_VARIABLE] = mark
    pipe = guard.stdin
    assert pipe is not None

    def dismiss() -> None:
        if not pipe.closed:
            guard.communicate(b"\n")

    os.register_at_fork(after_in_child=pipe.close)  # A forked copy would hold the pipe open.
    atexit.register(dismiss)


def unguarded_environment() -> dict[str, str]:
    """The `env` for a program that must outlive its lane, such as a server that all lanes share.

    Start it with `start_new_session=True` too. It is then up to the program to end.
    """
    return {name: value for name, value in os.environ.items() if name != _GUARD_VARIABLE}


def _kill_guarded_programs(mark: str, group: int) -> None:
    if group:
        kill_process_tree(group)
    killed: set[int] = set()
    while found := set(_processes_with(f"{_GUARD_VARIABLE}={mark}".encode())) - killed:
        for pid in found:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        killed |= found


def _processes_with(variable: bytes) -> Iterator[int]:
    for folder in _PROC.glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if variable in (folder / "environ").read_bytes().split(b"\0"):
                yield int(folder.name)


if __name__ == "__main__":
    _kill_guarded_programs(sys.argv[1], int(sys.argv[2]))
