import shutil
import subprocess
import sys

import psutil
import pytest

from lucille import system

PARENT = """
import subprocess, sys
from lucille import system
system.guard_programs(whole_group=True)
wait = [sys.executable, "-c", "import time; time.sleep(120)"]
print(subprocess.Popen(wait, stdout=subprocess.DEVNULL, {options}).pid, flush=True)
input()
"""


def start_parent(options):
    command = [sys.executable, "-c", PARENT.format(options=options)]
    parent = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
    return parent, psutil.Process(int(parent.stdout.readline()))


def wait_until_ended(process):
    for _ in range(600):
        try:
            if process.status() != psutil.STATUS_ZOMBIE:
                process.wait(0.1)
            return
        except psutil.NoSuchProcess:
            return
        except psutil.TimeoutExpired:
            continue
    pytest.fail("it still runs")


@pytest.mark.parametrize("options", ["", "env={}", "start_new_session=True"])
def test_a_program_ends_with_the_killed_process_that_started_it(options):
    parent, program = start_parent(options)
    with parent:
        parent.kill()
    wait_until_ended(program)


def test_an_unguarded_program_goes_on():
    parent, program = start_parent("start_new_session=True, env=system.unguarded_environment()")
    (guard,) = [child for child in psutil.Process(parent.pid).children() if child != program]
    with parent:
        parent.kill()
    wait_until_ended(guard)
    assert program.status() != psutil.STATUS_ZOMBIE
    program.kill()


def test_killing_a_tree_ends_what_its_root_started():
    command = ["sh", "-c", "sleep 120 & echo $!; wait"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as root:
        child = psutil.Process(int(root.stdout.readline()))
        system.kill_process_tree(root.pid)
    wait_until_ended(child)


def test_the_memory_limit_is_the_lowest_one():
    code = (
        "import resource; from lucille import system; resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29));"
        "print(system.memory_limit())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "the limit of 512 MB (ulimit -v)\n"


MB = 2**20


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    """Lays out the kernel's files for a machine with 16 cores and 8,000 MB to spare."""
    monkeypatch.setattr(system, "_PROC", tmp_path / "proc")
    monkeypatch.setattr(system, "_CONTROL_GROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(system.os, "sched_getaffinity", lambda pid: range(16), raising=False)

    def lay_out(membership, files):
        files = {f"cgroup/{name}": text for name, text in files.items()}
        files |= {"proc/self/cgroup": membership, "proc/meminfo": "MemFree: 1 kB\nMemAvailable: 8192000 kB"}
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return lay_out


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("0::/", {"cpu.max": "400000 100000"}, 4),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("0::/", {"cpu.max": "6400000 100000"}, 16),
        ("0::/jobs/a", {"jobs/cpu.max": "200000 100000", "jobs/a/cpu.max": "800000 100000"}, 2),
        ("3:cpuset:/\n2:cpu,cpuacct:/docker/a", {"cpu/cpu.cfs_quota_us": 150000, "cpu/cpu.cfs_period_us": 50000}, 3),
        ("2:cpu:/\n0::/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 16),
    ],
)
def test_the_cores_are_within_the_cpu_quota(kernel, membership, files, cores):
    kernel(membership, files)
    assert system.available_cores() == cores


@pytest.mark.parametrize(
    ("membership", "files", "megabytes"),
    [
        ("0::/", {"memory.max": "max", "memory.current": 100 * MB}, 8000),
        (
            "0::/jobs/a",
            {
                "jobs/a/memory.max": "max",
                "jobs/memory.max": 512 * MB,
                "jobs/memory.current": 500 * MB,
                "jobs/memory.stat": f"anon {200 * MB}\ninactive_file {250 * MB}\nactive_file {50 * MB}",
            },
            312,
        ),
        (
            "4:memory:/docker/a",
            {
                "memory/memory.limit_in_bytes": 1024 * MB,
                "memory/memory.usage_in_bytes": 600 * MB,
                "memory/memory.stat": f"inactive_file {MB}\ntotal_inactive_file {100 * MB}\ntotal_active_file 0",
            },
            524,
        ),
    ],
)
def test_free_memory_is_what_the_tightest_limit_leaves(kernel, membership, files, megabytes):
    kernel(membership, files)
    assert system.free_memory_bytes() == megabytes * MB


HUNGRY = "import time\nheld = b'x' * 100 * 2**20\nwhile time.process_time() < 1.1: pass\nprint(flush=True)\ninput()"


@pytest.mark.parametrize("platform", [sys.platform, "darwin"])
def test_the_usage_of_a_process_includes_the_programs_that_it_started(monkeypatch, platform):
    if platform != "linux" and not shutil.which("ps"):
        pytest.skip("there is no ps")
    command = ["sh", "-c", '"$@"; true', "sh", sys.executable, "-c", HUNGRY]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        shell.stdout.readline()
        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", platform)
            (usage,) = system.usage_of([shell.pid])
        shell.communicate(b"\n")
    assert 100 * MB < usage.memory_bytes < 200 * MB
    assert 1 <= usage.cpu_seconds < 3
    assert system.usage_of([shell.pid]) == []
