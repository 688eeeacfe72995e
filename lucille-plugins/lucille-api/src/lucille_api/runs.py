"""The server's runs: a queue, and a process for each that has its turn. All of it lives on the event loop."""

import asyncio
import os
import pickle
import sys
import time
import uuid
from asyncio.subprocess import PIPE, Process
from collections import deque
from contextlib import suppress

from fastapi import HTTPException

from lucille.provisional import StoredConfig
from lucille_api.reports import Outcome, RunDetails, Update
from lucille_api.settings import PASSWORD_VARIABLE
from lucille_api.summary import failure

MAX_RUNS = 10_000
"""How many finished runs are kept, and how many may wait."""
_SHUTDOWN_SECONDS = 30
_LONGEST_UPDATE = 2**26


class Run:
    def __init__(self, config_id: str, config: StoredConfig, turns: asyncio.Semaphore) -> None:
        self.details = RunDetails(run_id=str(uuid.uuid4()), config_id=config_id, start_time=time.time())
        self._process: Process | None = None
        self._outcome: Outcome | None = None
        self.task = asyncio.create_task(self._carry_out(config, turns))

    def cancel(self) -> None:
        """Stops the run. The first call lets the documents in flight finish, and the second kills its process."""
        if self.details.state == "queued":
            self.task.cancel()
            self.details.state = "cancelling"
            self._end("The run was cancelled before it started.")
        elif self.details.state == "running":
            self.details.state = "cancelling"
            self._ask_to_stop()
        elif self._process is not None:
            with suppress(ProcessLookupError):
                self._process.kill()  # Its lanes die with it.

    async def _carry_out(self, config: StoredConfig, turns: asyncio.Semaphore) -> None:
        async with turns:
            self.details.state, self.details.run_type = "running", "LOCAL"
            try:
                code = await self._follow_process(config)
                ending = f"was killed by signal {-code}" if code < 0 else f"exited with {code}"
                reason = f"The run's process {ending}."
            except OSError as error:
                reason = f"The run's process cannot start: {error.strerror}."
            self._end(reason)

    async def _follow_process(self, config: StoredConfig) -> int:
        self._process = process = await asyncio.create_subprocess_exec(
            sys.executable,
            "-P",
            "-m",
            "lucille_api.run_process",
            stdin=PIPE,
            stdout=PIPE,
            env={name: value for name, value in os.environ.items() if name != PASSWORD_VARIABLE},
            limit=_LONGEST_UPDATE,
            start_new_session=True,  # Ctrl-C is for the server, which then stops its runs in order.
        )
        assert process.stdin is not None
        assert process.stdout is not None
        process.stdin.write(pickle.dumps((self.details.run_id, config)))
        if self.details.state == "cancelling":
            self._ask_to_stop()
        while (line := await process.stdout.readline()).endswith(b"\n"):
            update = Update.model_validate_json(line)
            self.details.connectors, self._outcome = update.connectors, update.outcome
        return await process.wait()

    def _ask_to_stop(self) -> None:
        if self._process is not None and self._process.stdin is not None:
            self._process.stdin.close()

    def _end(self, reason_if_no_outcome: str) -> None:
        details = self.details
        details.run_result = self._outcome or failure(details.run_id, reason_if_no_outcome)
        if details.run_result.status:
            details.state = "completed"
        else:
            details.state = "cancelled" if details.state == "cancelling" else "failed"
        details.end_time, details.done, self._process = time.time(), True, None


class Runs:
    def __init__(self, at_once: int, *, one_per_config: bool) -> None:
        self._turns = asyncio.Semaphore(at_once)
        self._one_per_config = one_per_config
        self._by_id: dict[str, Run] = {}
        self._finished: deque[str] = deque()

    def start(self, config_id: str, config: StoredConfig) -> RunDetails:
        active = [run.details for run in self._active()]
        for other in active:
            if self._one_per_config and other.config_id == config_id:
                raise HTTPException(409, f"configId {config_id} is locked, in use by run {other.run_id}")
        if len(active) >= MAX_RUNS:
            raise HTTPException(429, f"{MAX_RUNS:,} runs are waiting already.")
        run = Run(config_id, config, self._turns)
        self._by_id[run.details.run_id] = run
        run.task.add_done_callback(lambda _: self._retire(run.details.run_id))
        return run.details

    def all(self) -> list[RunDetails]:
        return [run.details for run in self._by_id.values()]

    def get(self, run_id: str) -> Run:
        if run_id not in self._by_id:
            raise HTTPException(404, f"No run has the id {run_id}.")
        return self._by_id[run_id]

    async def shut_down(self) -> None:
        while active := self._active():
            for run in active:
                run.cancel()
            await asyncio.wait([run.task for run in active], timeout=_SHUTDOWN_SECONDS)

    def _active(self) -> list[Run]:
        return [run for run in self._by_id.values() if not run.details.done]

    def _retire(self, run_id: str) -> None:
        self._finished.append(run_id)
        if len(self._finished) > MAX_RUNS:
            del self._by_id[self._finished.popleft()]
