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
