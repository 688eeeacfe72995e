"""A small process that runs the server for as long as any lane needs it: `keeper FOLDER PID_FILE PULSE COMMAND...`.

The server cannot be a lane's child, since any lane may be killed while others work. Nor can a lane that is killed
stop it. So each lane holds the lock on a file in FOLDER, and the keeper ends the server once none is held.
"""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from lucille.system import kill_process_tree, start_tied_to_this_process
from lucille_tika.locks import held_files, lock


def keep(folder: Path, pid_file: Path, pulse_seconds: float, command: list[str]) -> None:
    server = start_tied_to_this_process(command)

    def kill(*_: object) -> None:
        # The whole group, since Tika runs programs such as Tesseract.
        kill_process_tree(server.pid)

    signal.signal(signal.SIGTERM, kill)
    pid_file.write_text(str(os.getpid()))
    with ExitStack() as last_steps:
        try:
            while server.returncode is None:
                # A lane that holds the folder's lock may be waiting for this process to end.
                with suppress(BlockingIOError), ExitStack() as attempt:
                    attempt.enter_context(lock(folder, wait=False))
                    if not held_files(folder, ".lane"):
                        last_steps.enter_context(attempt.pop_all())
                        last_steps.callback(shutil.rmtree, folder, ignore_errors=True)
                        break
                with suppress(subprocess.TimeoutExpired):
                    server.wait(pulse_seconds)
        finally:
            kill()
            server.wait()


if __name__ == "__main__":
    keep(Path(sys.argv[1]), Path(sys.argv[2]), float(sys.argv[3]), sys.argv[4:])
